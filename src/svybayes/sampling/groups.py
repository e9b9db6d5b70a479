"""Groups of units, strata or clusters, that are each sampled independently."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of the units.

    Plans work on every group at once, so that a stage with thousands of households costs a few
    array operations and no loop.

    Attributes
    ----------
    codes
        Each unit's group, numbered from 0 without gaps.
    """

    codes: Ints

    @cached_property
    def counts(self) -> Ints:
        """The number of units in each group."""
        return np.bincount(self.codes)

    @cached_property
    def starts(self) -> Ints:
        """Where each group begins, once the units are sorted by group."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def order(self) -> Ints:
        """The units sorted by group, and otherwise left in frame order."""
        return np.argsort(self.codes, kind="stable")

    def members(self, group: int) -> Ints:
        """Return the units of one group."""
        return self.order[self.starts[group] : self.starts[group] + self.counts[group]]

    def first[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Return the value of each group's first unit."""
        return values[self.order[self.starts]]

    def is_constant(self, values: NDArray[np.generic]) -> bool:
        """Tell whether the units of every group share one value."""
        return bool(np.array_equal(self.first(values)[self.codes], values))

    def total(self, values: Floats) -> Floats:
        """Return each group's sum."""
        return np.bincount(self.codes, weights=values).astype(np.float64)

    def rank(self, key: Floats | Ints) -> Ints:
        """Return each unit's place in its group, from 0 by rising key; ties keep frame order."""
        rank = np.empty_like(self.codes)
        rank[np.lexsort((key, self.codes))] = np.arange(len(rank))
        return rank - self.starts[self.codes]

    def split(self, labels: Ints) -> "Groups":
        """Divide each group by non-negative labels, which may recur from group to group."""
        nested = self.codes * (labels.max() + 1) + labels
        return Groups(np.unique(nested, return_inverse=True)[1])
