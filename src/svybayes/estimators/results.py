"""The class of each kind of model's fit, and the forms in which they are saved."""

from svybayes.answers.fit import Fit
from svybayes.estimators.glm.result import RegressionFit
from svybayes.estimators.joint.model import JointModel
from svybayes.estimators.joint.result import JointFit
from svybayes.estimators.mixed.model import MultilevelModel
from svybayes.estimators.mixed.result import MultilevelFit
from svybayes.estimators.program.outputs import ProgramModel
from svybayes.estimators.program.result import StanFit
from svybayes.estimators.survival.families import Cox, Weibull
from svybayes.estimators.survival.result import CoxFit, SurvivalFit
from svybayes.inference.posterior import Posterior
from svybayes.inference.settings import Settings
from svybayes.models import Family, Parameters

_BY_MODEL: dict[type[Parameters], type[Fit]] = {
    JointModel: JointFit,
    MultilevelModel: MultilevelFit,
    ProgramModel: StanFit,
}
_BY_FAMILY: dict[type[Family], type[Fit]] = {Cox: CoxFit, Weibull: SurvivalFit}

SAVED_FORMS = [RegressionFit._saved_form, SurvivalFit._saved_form]
SAVED_FORMS += [each._saved_form for each in _BY_MODEL.values()]


def as_fit(settings: Settings, posteriors: tuple[Posterior, ...]) -> Fit:
    """Wrap the posterior of each imputation in the class that suits their model."""
    first = posteriors[0]
    if (kind := _BY_MODEL.get(type(first.model))) is None:
        kind = _BY_FAMILY.get(type(first.regression.family), RegressionFit)
    return kind(settings, posteriors)
