"""Fixed-size sampling without replacement, with probability proportional to size."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.allocation import SizedPlan, proportional
from svybayes.sampling.groups import Groups
from svybayes.sampling.sampford import SampfordJoint, draw_sampford
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units


@dataclass(frozen=True)
class Brewer(SizedPlan):
    """Brewer's draw-by-draw method.

    Its joint probabilities have no closed form beyond two draws, so Sampford's stand in for them.
    The two methods coincide when at most two units are drawn besides the certainties; otherwise
    the result is labelled approximate.

    Parameters
    ----------
    n
        The sample size, or a column giving that of each row's stratum or cluster.
    size
        The column to which probabilities are proportional.
    """

    size: str

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        return _Brewer(units.sizes(self.size), self.allocate(units, groups), groups)


@dataclass(frozen=True)
class Sampford(SizedPlan):
    """Sampford's method, whose joint probabilities are exact.

    Parameters
    ----------
    n
        The sample size, or a column giving that of each row's stratum or cluster.
    size
        The column to which probabilities are proportional.
    """

    size: str

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        return _Sampford(units.sizes(self.size), self.allocate(units, groups), groups)


class _GroupByGroup(Selection):
    """Sets the certainties aside, and hands the rest of each group to a method."""

    def __init__(self, sizes: Floats, n: Ints, groups: Groups) -> None:
        super().__init__(proportional(sizes, n, groups), groups)
        self._draws = n - np.bincount(groups.codes[self.pi == 1], minlength=len(n))
        self._joints: dict[int, SampfordJoint] = {}

    @abstractmethod
    def _draw_group(self, pi: Floats, n: int, rng: np.random.Generator) -> Bools:
        """Mark `n` units, given probabilities below 1 that sum to `n`."""

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        selected: Bools = self.pi == 1
        for group in np.unique(self.groups.codes[eligible & ~selected]).tolist():
            units = self._uncertain(group)
            selected[units] = self._draw_group(self.pi[units], int(self._draws[group]), rng)
        return selected

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        joint = np.zeros(len(i))
        present, codes = np.unique(self.groups.codes[i], return_inverse=True)
        pairs_by_group = Groups(codes)
        for index, group in enumerate(present.tolist()):
            if self._draws[group] < 2:
                continue
            if group not in self._joints:
                self._joints[group] = SampfordJoint(self.pi[self._uncertain(group)])
            pairs = pairs_by_group.members(index)
            joint[pairs] = self._joints[group](self.pi[i[pairs]], self.pi[j[pairs]])
        return joint

    def _uncertain(self, group: int) -> Ints:
        units = self.groups.members(group)
        return units[self.pi[units] < 1]


class _Brewer(_GroupByGroup):
    def __init__(self, sizes: Floats, n: Ints, groups: Groups) -> None:
        super().__init__(sizes, n, groups)
        self.exact = bool(self._draws.max() <= 2)

    def _draw_group(self, pi: Floats, n: int, rng: np.random.Generator) -> Bools:
        waiting = pi.copy()
        mass = float(n)
        for left, u in zip(range(n, 0, -1), rng.random(n), strict=True):
            chances = np.cumsum(waiting * (mass - waiting) / (mass - left * waiting))
            unit = chances.searchsorted(u * chances[-1], side="right")
            mass -= waiting[unit]
            waiting[unit] = 0
        return np.equal(waiting, 0)


class _Sampford(_GroupByGroup):
    def _draw_group(self, pi: Floats, n: int, rng: np.random.Generator) -> Bools:
        return draw_sampford(pi, n, rng)
