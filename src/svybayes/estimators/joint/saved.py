"""The saved form of a joint model."""

from svybayes.answers.storage import SavedForm, Stored, attributes, entries
from svybayes.estimators.glm.saved import describe_regression, rebuild_regression
from svybayes.estimators.joint.model import JointModel, selection_formula
from svybayes.inference.settings import Settings

_JOINT = ("selection_columns", "selection_splines", "products", "kappa_columns", "comparison")


def _describe(model: JointModel) -> Stored:
    return describe_regression(model) | attributes(model, _JOINT)


def _rebuild(settings: Settings, part: Stored) -> JointModel:
    outcome = rebuild_regression(settings, part)
    selection = selection_formula(outcome.formula, settings.options["selection"])
    return JointModel.of(outcome, selection=selection, **entries(part, _JOINT))


SAVED_JOINT = SavedForm("joint", _describe, _rebuild)
