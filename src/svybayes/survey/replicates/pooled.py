"""The replicates of independent samples side by side, in no more memory than they had apart."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import override

import numpy as np

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.grouping import Values
from svybayes.survey.replicates.variance import Replicates


class PooledReplicates(Replicates):
    """Each replicate perturbs one cycle, and leaves the others at their main weights."""

    def __init__(self, cycles: Sequence[Replicates], shares: Floats) -> None:
        self._cycles, self._shares = cycles, shares
        self._edges = np.cumsum([0, *(len(cycle.weights) for cycle in cycles)])
        scaled = zip(cycles, shares, strict=True)
        self.weights = np.concatenate([share * cycle.weights for cycle, share in scaled])
        self.multipliers = np.concatenate([cycle.multipliers for cycle in cycles])
        self.label = f"{len(self.multipliers):,} replicates"

    @property
    @override
    def has_fpc(self) -> bool:
        return any(cycle.has_fpc for cycle in self._cycles)

    @cached_property
    @override
    def replicates(self) -> Floats:
        replicates = np.empty((len(self.weights), len(self.multipliers)), order="F")
        for r, weights in enumerate(self.each()):
            replicates[:, r] = weights
        return replicates

    @override
    def each(self) -> Iterator[Floats]:
        for cycle, share, first in zip(self._cycles, self._shares, self._edges, strict=False):
            for own in cycle.each():
                weights = self.weights.copy()
                weights[first : first + len(own)] = share * own
                yield weights

    @override
    def deviations(self, values: Values, rows: Ints) -> Floats:
        parts = zip(self._split(rows), self._shares, strict=True)
        return np.vstack(
            [share * cycle.deviations(values[places], own) for (cycle, places, own), share in parts]
        )

    @override
    def degrees_of_freedom(self, rows: Ints) -> int:
        return sum(cycle.degrees_of_freedom(own) for cycle, _, own in self._split(rows) if len(own))

    @override
    def variance_units(self, rows: Ints) -> Ints:
        labels, count = np.empty(len(rows), dtype=np.intp), 0
        for cycle, places, own in self._split(rows):
            if len(own):
                units = cycle.variance_units(own)
                labels[places] = np.where(units < 0, -1, units + count)
                count += int(units.max()) + 1
        return labels

    def _split(self, rows: Ints) -> Iterator[tuple[Replicates, Ints, Ints]]:
        """Give each cycle, the places of its rows among `rows`, and their positions in it."""
        for cycle, first, end in zip(self._cycles, self._edges, self._edges[1:], strict=False):
            places = np.flatnonzero((first <= rows) & (rows < end))
            yield cycle, places, rows[places] - first
