"""Mixed models: regressions with normal effects that vary by group.

`solving` takes a formula to a `target`, and `result` answers questions of it. `weights/` sets every
weight, and `likelihood/` integrates the effects out.
"""

from svybayes.estimators.mixed.grouping import refuse_unsupported
from svybayes.estimators.mixed.model import GroupTerm, MultilevelModel, by_grouping
from svybayes.estimators.mixed.solving import multilevel
from svybayes.estimators.mixed.target import Multilevel
from svybayes.estimators.mixed.weights.scheme import GroupKinds, GroupWeights, Scheme, Weighting

__all__ = [
    "GroupKinds",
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
