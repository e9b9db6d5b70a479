"""Mixed models: regressions with normal effects that vary by group."""

from svybayes.estimators.mixed.grouping import GroupWeights, Scheme, refuse_unsupported
from svybayes.estimators.mixed.likelihood.estimation import Weighting
from svybayes.estimators.mixed.model import GroupTerm, MultilevelModel, by_grouping
from svybayes.estimators.mixed.target import Multilevel, multilevel

__all__ = [
    "GroupTerm",
    "GroupWeights",
    "Multilevel",
    "MultilevelModel",
    "Scheme",
    "Weighting",
    "by_grouping",
    "multilevel",
    "refuse_unsupported",
]
