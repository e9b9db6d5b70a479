"""The sorted partition: a plan whose dependence never attenuates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.groups import Groups
from svybayes.sampling.plan import Plan
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units

type Half = Literal["high", "low"]


@dataclass(frozen=True)
class SortedPartition(Plan):
    """Sort by size and take the top or the bottom half, each with probability ½.

    No sample can estimate this plan's variance. Its design names each unit as a PSU, as an
    analyst unaware of the partition would, so intervals from it are too narrow.

    Parameters
    ----------
    size
        The column to sort by. Of an odd number of units, the middle one is in the bottom half.
    half
        ``"high"`` or ``"low"`` to see that outcome of the draw. The inclusion probabilities are
        still those of the random plan.
    """

    size: str
    half: Half | None = None

    def __post_init__(self) -> None:
        if self.half not in (None, "high", "low"):
            raise InputError(f"half is {self.half!r}. Give 'high' or 'low', or leave it out.")

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        high = 2 * groups.rank(units.sizes(self.size)) >= groups.counts[groups.codes]
        return _Halves(high, groups, self.half)


class _Halves(Selection):
    def __init__(self, high: Bools, groups: Groups, half: Half | None) -> None:
        super().__init__(np.full(len(high), 0.5), groups)
        self._high, self._half = high, half

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        if self._half is not None:
            return self._high if self._half == "high" else ~self._high
        heads = rng.random(len(self.groups.counts)) < 0.5
        return np.equal(self._high, heads[self.groups.codes])

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        return np.where(self._high[i] == self._high[j], 0.5, 0.0)
