"""Indices of inequality in one group's incomes, each with its influence function.

All are those of the weighted distribution itself, so none depends on the scale of the weights or on
the order of tied rows, and none needs a density.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from svybayes.descriptive.intervals import Distribution
from svybayes.descriptive.measures.influence import Functional
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Incomes:
    """Amounts with a positive mean.

    Attributes
    ----------
    relative
        Each row's amount over that mean.
    shares
        The rows' weights, which sum to 1.
    ranking
        What the concentration index ranks the rows by.
    """

    relative: Floats
    shares: Floats
    ranking: Floats | None

    def gini(self) -> Functional:
        """Give half the mean absolute difference of two incomes, over their mean."""
        return self._concentration(self.relative)

    def concentration(self) -> Functional:
        """Give twice the covariance of the amount with the fractional rank, over its mean."""
        assert self.ranking is not None
        return self._concentration(self.ranking)

    def share(self, lower: float, upper: float) -> Functional:
        """Give the share of the total that goes to those between two quantiles."""
        return self._held(lower, upper) / self._mean

    def lorenz(self, probability: float) -> Functional:
        """Give the share of the total that goes to those below a quantile."""
        return self.share(0, probability)

    def quintile_share(self) -> Functional:
        """Give the richest fifth's total over the poorest fifth's."""
        return self._top_over_bottom(0.2, 0.2)

    def palma(self) -> Functional:
        """Give the richest tenth's total over that of the poorest four tenths."""
        return self._top_over_bottom(0.1, 0.4)

    def theil(self) -> Functional:
        """Give Theil's T, the mean of r log r for relative incomes r. Its limit at 0 is 0."""
        terms = np.asarray(xlogy(self.relative, self.relative), dtype=np.float64)
        found = Functional.mean(terms, self.shares)
        through_mean = (found.estimate + 1) * self._mean.influence
        return Functional(found.estimate, found.influence - through_mean)

    def mean_log_deviation(self) -> Functional:
        """Give Theil's L, the mean of −log r."""
        found = Functional.mean(-np.log(self.relative), self.shares)
        return Functional(found.estimate, found.influence + self._mean.influence)

    def atkinson(self, aversion: float) -> Functional:
        """Give 1 less the power mean of r, of order 1 − `aversion`."""
        if aversion == 1:
            deviation = self.mean_log_deviation()
            log_equivalent, influence = -deviation.estimate, -deviation.influence
        else:
            power = 1 - aversion
            moment = Functional.mean(self.relative**power, self.shares)
            log_equivalent = np.log(moment.estimate) / power
            influence = moment.influence / (power * moment.estimate) - self._mean.influence
        return Functional(0 - np.expm1(log_equivalent), -np.exp(log_equivalent) * influence)

    @cached_property
    def _mean(self) -> Functional:
        return Functional(1, self.relative - 1)

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution.of(self.relative, self.shares, np.zeros(0))

    def _concentration(self, ranking: Floats) -> Functional:
        _, tier = np.unique(ranking, return_inverse=True)
        people = np.bincount(tier, self.shares)
        amounts = np.bincount(tier, self.shares * self.relative)
        # Tied rows have their middle rank, and count one another as half above and half below.
        rank, above = np.cumsum(people) - people / 2, 1 - np.cumsum(amounts) + amounts / 2
        product = float(amounts @ rank)
        # A row moves the mean of amount times rank by its own term, and by raising those above it.
        influence = self.relative * rank[tier] + above[tier] - 2 * product
        found = Functional(2 * product, 2 * influence) / self._mean
        return Functional(found.estimate - 1, found.influence)

    def _held(self, lower: float, upper: float) -> Functional:
        return self._held_below(upper) - self._held_below(lower)

    def _held_below(self, probability: float) -> Functional:
        """Integrate the quantile function from 0. A row on the boundary counts in part."""
        if probability in (0, 1):
            return Functional(probability, probability * self._mean.influence)
        (quantile,) = self._distribution.inverse(np.array([probability]))
        below = Functional.mean(np.minimum(self.relative - quantile, 0), self.shares)
        return Functional(below.estimate + probability * quantile, below.influence)

    def _top_over_bottom(self, top: float, bottom: float) -> Functional:
        poorest = self._held_below(bottom)
        if poorest.estimate <= 0:
            cause = f"the poorest {bottom:.0%} have no positive total"
            return Functional.unknown(len(self.shares), cause)
        return self._held(1 - top, 1) / poorest
