"""Systematic sampling, and its special case of one unit per group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.allocation import SizedPlan, proportional
from svybayes.sampling.groups import Groups
from svybayes.sampling.plan import Plan
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units


@dataclass(frozen=True)
class Systematic(SizedPlan):
    """Select at a fixed interval, which may be fractional, from a random start.

    Parameters
    ----------
    n
        The sample size, or a column giving that of each row's stratum or cluster.
    size
        The column to which probabilities are proportional. By default they are equal.
    order
        The column to sort by first; ties, and by default all units, keep the frame's order.
        Clusters sort by the value that their rows share or, where it varies, by its sum.
    """

    size: str | None = None
    order: str | None = None

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        pi = proportional(units.sizes(self.size), self.allocate(units, groups), groups)
        keys = [] if self.order is None else [units.sort_key(self.order)]
        return Intervals(pi, groups, np.lexsort([units.places, *keys, groups.codes]))


@dataclass(frozen=True)
class OnePerGroup(Plan):
    """Select one unit from each group, such as one person per household.

    Parameters
    ----------
    group
        The column that labels the groups.
    size
        The column to which probabilities are proportional. By default they are equal.
    """

    group: str
    size: str | None = None

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        return one_from_each(groups.split(units.labels(self.group)), units.sizes(self.size))


def one_from_each(groups: Groups, sizes: Floats) -> Selection:
    """Return the selection of one unit per group, with probability proportional to size."""
    return Intervals(proportional(sizes, np.ones_like(groups.counts), groups), groups, groups.order)


class Intervals(Selection):
    """Units laid end to end as intervals of length π, and hit by the points u, u + 1, u + 2, ….

    `order` lists the units by group, and within a group as they are laid out.
    """

    def __init__(self, pi: Floats, groups: Groups, order: Ints) -> None:
        super().__init__(pi, groups)
        # Summing group by group keeps one group's rounding error out of the next.
        ends = pd.Series(pi[order]).groupby(groups.codes[order]).cumsum().to_numpy(copy=True)
        last = groups.starts + groups.counts - 1
        ends[last] = np.round(ends[last])
        starts = np.roll(ends, 1)
        starts[groups.starts] = 0
        self._start, self._end = np.empty_like(pi), np.empty_like(pi)
        self._start[order], self._end[order] = starts, ends

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        """Mark the units whose interval holds a point."""
        u = rng.random(len(self.groups.counts))[self.groups.codes]
        return np.ceil(self._end - u) > np.ceil(self._start - u)

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        """Return the overlap of two intervals, wrapped round a circle of circumference 1."""
        pi_i, pi_j = self.pi[i], self.pi[j]
        gap = (self._start[j] - self._start[i]) % 1
        overlap: Floats = np.clip(pi_i - gap, 0, pi_j) + np.clip(gap + pi_j - 1, 0, pi_i)
        # Intervals that merely touch exclude each other, whatever rounding says.
        overlap[overlap < 1e-9 * np.minimum(pi_i, pi_j)] = 0
        return overlap
