"""Sets of rows that each have an estimate of their own, and are corrected all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import crossed


@dataclass(frozen=True, eq=False)
class Domains:
    """A fit has one domain, and a table of means has one for each of its groups.

    An array by row lists the first domain's rows, then the second's, and so on.

    Attributes
    ----------
    rows
        Each domain's positions in the design. No domain is empty, and they may overlap.
    """

    rows: Sequence[Ints]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def sizes(self) -> Ints:
        """Each domain's number of rows."""
        return np.array([len(each) for each in self.rows])

    @cached_property
    def spans(self) -> list[slice]:
        """Each domain's part of an array by row."""
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    def joined[T: np.generic](self, parts: Sequence[NDArray[T]]) -> NDArray[T]:
        """Make an array by row from each domain's part."""
        return parts[0] if len(self) == 1 else np.concatenate(parts)

    def by_row[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Give each row its domain's value."""
        if len(self) == 1:
            return np.broadcast_to(values, self.sizes)
        return np.repeat(values, self.sizes)

    def units(self, design: Design) -> tuple[Ints, Ints, Ints]:
        """Give each row's variance unit, numbered on from domain to domain.

        Each unit's domain and its label in the design follow. That is −1 if it adds no variance.
        """
        labels = self.joined([design.variance_units(rows) for rows in self.rows]) + 1
        owners = self.by_row(np.arange(len(self)))
        units, domain, label = crossed(owners, labels, int(labels.max()) + 1)
        return units, domain, label - 1

    def sums(self, values: Floats) -> Floats:
        """Add up an array by row within each domain."""
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes)

    def means(self, values: Floats) -> Floats:
        """Average an array by row within each domain."""
        return self.sums(values) / self.sizes
