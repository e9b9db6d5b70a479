"""A design's sampling weights, the steps that changed them, and the variance that follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import override

import numpy as np

from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.replicates.variance import Replicates
from svybayes.survey.weighting.equations import Equations
from svybayes.survey.weighting.step import Weighting

type Variance = Linearisation | Replicates


@dataclass(frozen=True)
class Chain:
    """Weighting steps in their order.

    Attributes
    ----------
    start, variance
        The weights and their variance, before any step and after the last.
    steps
        The steps.
    """

    start: Variance
    variance: Variance
    steps: tuple[Weighting, ...] = ()

    @classmethod
    def of(cls, start: Variance, steps: Sequence[Weighting] = ()) -> "Chain":
        """Take some steps from a start."""
        return reduce(cls.then, steps, cls(start, start))

    def then(self, step: Weighting) -> "Chain":
        """Take one more step: in the linearisation, or afresh in every replicate."""
        start, variance = self.start, self.variance
        if isinstance(variance, Linearisation):
            return Chain(start, variance.after(step), (*self.steps, step))
        assert isinstance(start, Replicates)
        if start.has_fpc and step.kept:
            raise InputError(
                "Replicates with a finite-population correction would leave out part of the "
                "variance from nonresponse or a second phase. Call with_replicates last, which "
                "then leaves the correction out, or do without it."
            )
        return Chain(start, variance.after(step, start), (*self.steps, step))


class Pooling(Weighting):
    """Each cycle's own steps on its own rows, and then its share of the period."""

    def __init__(self, cycles: Sequence[Chain], shares: Floats) -> None:
        self.cycles, self.shares = cycles, shares
        self.before = np.concatenate([cycle.start.weights for cycle in cycles])
        scaled = zip(cycles, shares, strict=True)
        self.after = np.concatenate([share * cycle.variance.weights for cycle, share in scaled])
        self.rows = np.arange(len(self.before))
        kept = dict.fromkeys(step.kept for cycle in cycles for step in cycle.steps if step.kept)
        self.kept = "; ".join(kept) or None

    @property
    def shared(self) -> Floats:
        """The sampling weights times their cycles' shares."""
        return self.before * np.repeat(self.shares, [len(c.start.weights) for c in self.cycles])

    @property
    def ineligible(self) -> Bools:
        """The rows that a cycle's step gave no weight because they were outside its domain."""
        marks = [np.zeros(len(cycle.start.weights), dtype=bool) for cycle in self.cycles]
        for own, cycle in zip(marks, self.cycles, strict=True):
            for step in cycle.steps:
                dropped = (step.before > 0) & (step.after == 0)
                dropped[step.rows] = False
                own |= dropped
        return np.concatenate(marks)

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        pooled, first = np.empty(len(weights)), 0
        for cycle, share in zip(self.cycles, self.shares, strict=True):
            rows = slice(first, first + len(cycle.start.weights))
            own, first = weights[rows], rows.stop
            for step in cycle.steps:
                own = step.repeat(own, counts[rows], replicate)
            pooled[rows] = share * own
        return pooled

    @override
    def linearise(self, earlier: Equations) -> Equations:
        parts = []
        for cycle in self.cycles:
            assert isinstance(cycle.variance, Linearisation)
            parts.append(cycle.variance.equations or Equations.none(cycle.variance.unseen))
        return Equations.stacked(parts)
