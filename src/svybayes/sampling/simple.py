"""Simple random sampling and Poisson sampling."""

from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.allocation import SizedPlan, proportional
from svybayes.sampling.groups import Groups
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units


@dataclass(frozen=True)
class SimpleRandom(SizedPlan):
    """Simple random sampling without replacement.

    Parameters
    ----------
    n
        The sample size, or a column giving that of each row's stratum or cluster.
    """

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        return _SimpleRandom(self.allocate(units, groups), groups)


@dataclass(frozen=True)
class Poisson(SizedPlan):
    """Select each unit independently of the others, so that the sample size is random.

    Parameters
    ----------
    n
        The expected sample size, or a column giving that of each row's stratum or cluster.
    size
        The column to which probabilities are proportional. By default they are equal.
    """

    size: str | None = None

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        pi = proportional(units.sizes(self.size), self.allocate(units, groups), groups)
        return Independent(pi, groups)


class _SimpleRandom(Selection):
    def __init__(self, n: Ints, groups: Groups) -> None:
        self._n, self._count = n[groups.codes], groups.counts[groups.codes]
        super().__init__(self._n / self._count, groups)

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        return self.groups.rank(rng.random(len(self.pi))) < self._n

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        return self.pi[i] * (self._n[i] - 1) / (self._count[i] - 1)


class Independent(Selection):
    """A separate Bernoulli trial for each unit."""

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        """Mark the selected units."""
        return rng.random(len(self.pi)) < self.pi

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        """Return π_i π_j."""
        return self.pi[i] * self.pi[j]
