"""The variance of a total from replicate weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast, override

import numpy as np
from scipy.sparse import csr_array

from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.blocks import row_blocks
from svybayes.survey.grouping import Values, blocks
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.replicates.patterns import sample_factors, spread
from svybayes.survey.replicates.storage import Stored
from svybayes.survey.replicates.units import Singles, moving_together
from svybayes.survey.weighting.step import Weighting

# This many rows of 80 replicates stay in the processor's cache.
_BLOCK = 2_048
_LONG_BLOCK = 8_192  # of rows, when the replicates are taken a few at a time


class Replicates(ABC):
    """Variance from the spread of replicate totals around the full-sample total.

    Attributes
    ----------
    weights
        The full sample's weights.
    multipliers, label
        Each replicate's multiplier, and their name.
    """

    weights: Floats
    multipliers: Floats
    label: str

    @property
    @abstractmethod
    def replicates(self) -> Floats:
        """The replicate weights as one matrix, which is built only for those who ask."""

    @property
    @abstractmethod
    def has_fpc(self) -> bool:
        """Whether they are known to hold a finite-population correction at every stage."""

    @abstractmethod
    def each(self) -> Iterator[Floats]:
        """Give each replicate's weights in turn."""

    @abstractmethod
    def deviations(self, values: Values, rows: Ints) -> Floats:
        """Return tᵣ − t, with a row for each replicate."""

    @abstractmethod
    def degrees_of_freedom(self, rows: Ints) -> int:
        """Count the degrees of freedom among some rows."""

    @abstractmethod
    def variance_units(self, rows: Ints) -> Ints:
        """Label each row by the independent unit from which its variance is estimated."""

    def after(self, step: Weighting, start: "Replicates") -> "Replication":
        """Take a weighting step afresh in each replicate; `start` has them before any step."""
        per_weight = 1 / np.where(start.weights > 0, start.weights, np.inf)
        replicates = np.empty((len(self.weights), len(self.multipliers)), order="F")
        for r, (before, first) in enumerate(zip(self.each(), start.each(), strict=True)):
            replicates[:, r] = step.repeat(before, first * per_weight, r)
        return Replication(replicates, step.after, self.multipliers, self.label, self._plainest())

    def total_variance(self, values: Values, rows: Ints) -> Floats:
        """Sum cᵣ (tᵣ − t)(tᵣ − t)′ over replicates."""
        root = self.variance_root(values, rows)
        return root.T @ root

    def variance_root(self, values: Values, rows: Ints) -> Floats:
        """Return √cᵣ (tᵣ − t), with a row for each replicate."""
        return self.deviations(values, rows) * np.sqrt(self.multipliers)[:, None]

    def half_sample_variance(
        self, values: Floats, rows: Ints, rng: np.random.Generator, replicates: int
    ) -> Floats:
        """Use the survey's own replicates: with no PSUs to halve, they take the halves' place."""
        return self.total_variance(values, rows)

    def describe(self) -> str:
        """Count and name the replicates."""
        return self.label

    def _plainest(self) -> "Linearisation | Replicates":
        """Give the design that shows the variance units most plainly."""
        return self


@dataclass(frozen=True)
class Replication(Replicates):
    """Replicate weights that are held in full.

    Attributes
    ----------
    stored
        The weights, with a column for each replicate.
    origin
        The design from which these replicates were made or adjusted, if any. It shows the
        variance units and the degrees of freedom plainly, which these weights may not.
    """

    stored: Stored
    weights: Floats
    multipliers: Floats
    label: str
    origin: Linearisation | Replicates | None = None

    @cached_property
    @override
    def replicates(self) -> Floats:
        return self.stored[:]

    @property
    @override
    def has_fpc(self) -> bool:
        if isinstance(self.origin, Linearisation):
            return bool(self.origin.unseen.any())
        return self.origin is not None and self.origin.has_fpc

    @override
    def each(self) -> Iterator[Floats]:
        return (np.asarray(column, dtype=np.float64) for column in self.stored.T)

    @override
    def deviations(self, values: Values, rows: Ints) -> Floats:
        deviations = np.zeros((len(self.multipliers), values.shape[1]))
        if isinstance(values, csr_array):
            chosen, by_group = _run(rows), values.T
            weights = self.weights[chosen]
            for deviation, replicate in zip(deviations, self.stored.T, strict=True):
                deviation[:] = by_group @ (replicate[chosen] - weights)
            return deviations
        for block in blocks(len(rows), _LONG_BLOCK):
            chosen, own = _run(rows[block]), values[block]
            weights = self.weights[chosen]
            for some in row_blocks(len(deviations), len(own)):
                replicates = self.stored.T[some]
                changes = np.empty((len(replicates), len(own)))
                for change, replicate in zip(changes, replicates, strict=True):
                    np.subtract(replicate[chosen], weights, out=change)
                deviations[some] += changes @ own
        return deviations

    @override
    def degrees_of_freedom(self, rows: Ints) -> int:
        """Return the rank of the rows' replicate weights less 1, as R does."""
        if self.origin is not None:
            return min(self.origin.degrees_of_freedom(rows), len(self.multipliers) - 1)
        return max(int(self._remembered(self._rank, rows)) - 1, 0)

    @override
    def variance_units(self, rows: Ints) -> Ints:
        """Group rows whose factors move together; those that barely move are certainties."""
        if self.origin is not None:
            return self.origin.variance_units(rows)
        return np.array(self._remembered(self._units, rows))

    @override
    def _plainest(self) -> Linearisation | Replicates:
        return self.origin or self

    @cached_property
    def _last(self) -> dict[str, tuple[Ints, Any]]:
        return {}

    @cached_property
    def _least_spread(self) -> float:
        usual = spread(sample_factors(self.stored, self.weights), self.multipliers)
        return float(0.02 * np.quantile(usual, 0.9))

    def _remembered[T](self, method: Callable[[Ints], T], rows: Ints) -> T:
        """Call a method, unless its last call was for these rows, as for each plausible value."""
        last = self._last.get(method.__name__)
        if last is None or not np.array_equal(last[0], rows):
            last = self._last[method.__name__] = rows.copy(), method(rows)
        return cast(T, last[1])

    def _units(self, rows: Ints) -> Ints:
        moves, multipliers = self.weights[rows] > 0, self.multipliers.astype(np.float32)

        def moving_factors() -> Iterator[Singles]:
            """Give the factors of the rows that move, and unmark the others."""
            for block in blocks(len(rows), _BLOCK):
                weighted = block.start + np.flatnonzero(moves[block])
                some = self._factors(rows[weighted]).astype(np.float32)
                moves[weighted] = moving = multipliers @ np.square(some - 1) > self._least_spread
                if moving.any():
                    yield some if moving.all() else some[:, moving]

        found, labels = moving_together(moving_factors(), self.multipliers), np.full(len(rows), -1)
        labels[moves] = found
        return labels

    def _rank(self, rows: Ints) -> int:
        """Return the rank of the rows' replicate weights, capped at their number of units.

        The rank cannot exceed the number of variance units, except through the noise of
        calibration and rounding, which is no information about variance.
        """
        count = len(self.multipliers)
        # In a large sample a few rows usually show that the rank is full and the units enough.
        samples = [rows[:: len(rows) // n] for n in (8 * count, 128 * count) if len(rows) > 2 * n]
        for some in (*samples[:1], rows):
            gram = np.zeros((count, count))
            for block in blocks(len(some), _BLOCK):
                factors = self._factors(some[block])
                gram += factors @ factors.T
            # R's tolerance of 1e-5 on the matrix is 1e-10 on its square.
            values, vectors = np.linalg.eigh(gram)
            rank = int(np.sum(values > 1e-10 * values[-1]))
            if rank == count or some is rows:
                break
            # Or they span all the others: no row reaches into the directions that they leave out.
            probes = (
                np.random.default_rng(0).normal(size=(4, count - rank)) @ vectors.T[: count - rank]
            )
            reach = (probes @ self._factors(rows[block]) for block in blocks(len(rows), _BLOCK))
            if sum(np.vdot(each, each) for each in reach) < 1e-12 * values[-1]:
                break
        for some in (*samples, rows):
            if (units := len(np.unique(self._units(some)))) >= rank:
                break
        return min(rank, units)

    def _factors(self, rows: Ints) -> Floats:
        """Return the rows' replicate weights over their main ones, a row for each replicate."""
        chosen = _run(rows)
        return np.array([replicate[chosen] for replicate in self.stored.T]) / self.weights[chosen]


def _run(rows: Ints) -> Ints | slice:
    """Return consecutive positions as a slice, which copies nothing."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and (np.diff(rows) == 1).all() else rows
