"""The saved form of a mixed model."""

from svybayes.answers.storage import SavedForm, Stored, attributes, entries
from svybayes.estimators.glm.saved import (
    describe_part,
    describe_regression,
    rebuild_part,
    rebuild_regression,
)
from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.mixed.model import GroupTerm, MultilevelModel, by_grouping
from svybayes.estimators.mixed.weights.scheme import Scheme
from svybayes.inference.settings import Settings
from svybayes.models.stated import prior_from_plain

_GROUPING = ("basis", "moments", "count", "crossing", "sampled", "in_doubt", "weights")
_MULTILEVEL = ("pair_share", "attrition_over", "exactly_repeatable")


def _describe(model: MultilevelModel) -> Stored:
    groupings = [
        attributes(term, _GROUPING)
        | {"parts": list(map(describe_part, term.parts)), "sizes": term.covariance.sizes}
        for term in model.groupings
    ]
    return describe_regression(model) | attributes(model, _MULTILEVEL) | {"groupings": groupings}


def _rebuild(settings: Settings, part: Stored) -> MultilevelModel:
    flat, options = rebuild_regression(settings, part), settings.options
    terms = zip(by_grouping(flat.formula).items(), part["groupings"], strict=True)
    groupings = tuple(
        GroupTerm(
            groups,
            tuple(rebuild_part(f, p) for (f, _), p in zip(effects, each["parts"], strict=True)),
            covariance=Covariance(tuple(each["sizes"])),
            **entries(each, _GROUPING),
        )
        for (groups, effects), each in terms
    )
    return MultilevelModel.of(
        flat,
        groupings=groupings,
        scheme=Scheme(options["group_weights"], options["weighting"], options["groups_are"]),
        prior=prior_from_plain(settings.prior),
        **entries(part, _MULTILEVEL),
    )


SAVED_MULTILEVEL = SavedForm("multilevel", _describe, _rebuild)
