"""Estimates with their influence functions, from which the design gives a variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svybayes.descriptive.statistics import Statistic, linearised
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design


@dataclass(frozen=True, eq=False)
class Functional:
    """An estimate that varies, to first order, as the weighted mean of each row's influence.

    Attributes
    ----------
    reason
        Why it cannot be estimated, if it cannot.
    """

    estimate: float
    influence: Floats
    reason: str = ""

    @classmethod
    def mean(cls, values: Floats, shares: Floats) -> "Functional":
        """Give the mean of some values, under weights that sum to 1."""
        estimate = float(values[0] if values.min() == values.max() else shares @ values)
        return cls(estimate, values - estimate)

    @classmethod
    def unknown(cls, count: int, cause: str) -> "Functional":
        """Stand in for an estimate that `count` rows cannot give."""
        return cls(np.nan, np.zeros(count), f"not estimable: {cause}")

    def __sub__(self, other: "Functional") -> "Functional":
        return Functional(self.estimate - other.estimate, self.influence - other.influence)

    def __truediv__(self, other: "Functional") -> "Functional":
        ratio = self.estimate / other.estimate
        return Functional(ratio, (self.influence - ratio * other.influence) / other.estimate)


def shares_of(design: Design, rows: Ints) -> Floats:
    """Give the rows' weights, scaled to sum to 1."""
    weights = design.weights[rows]
    return np.asarray(weights / weights.sum())


def as_statistic(design: Design, rows: Ints, parts: Sequence[Functional]) -> Statistic:
    """Take the design's variance of several estimates from the same rows.

    As in a mean, each replicate's change is scaled for its change in the sum of the weights.
    """
    weights = design.weights[rows]
    influence = np.column_stack([part.influence for part in parts])
    simple = weights @ influence**2 / (weights.sum() * len(rows))
    estimates = np.array([part.estimate for part in parts])
    jacobian = np.eye(len(parts)) / weights.sum()
    ones = partial(np.ones, (len(rows), 1))
    found = linearised(design, rows, estimates, influence, jacobian, simple, ones)
    return replace(found, own_reasons={j: x.reason for j, x in enumerate(parts) if x.reason})
