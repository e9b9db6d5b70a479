"""The estimating equations of a chain of weighting steps, which give its linearised variance.

Each step estimates some parameters from the sample: a calibration's multipliers, a response
model's coefficients, the factor by which trimming restores the sum. Stacked, they solve
Σ ψᵢ(θ) = 0. A weighted total Σ aᵢ, with aᵢ = wᵢ(θ) yᵢ, then varies as the total of the residuals
aᵢ − ψᵢ′B, where A′B = Σ aᵢ ∂ log wᵢ/∂θ and A = Σ ∂ψᵢ/∂θ. For one calibration, B is the slope of
the usual regression on its variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import block_array, block_diag, csr_array, hstack
from scipy.sparse.linalg import splu

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.grouping import Matrix, dense, scale_rows


@dataclass(frozen=True)
class Selection:
    """A step that keeps only some rows: the respondents, or a second phase.

    Attributes
    ----------
    chance
        Each kept row's probability of being kept; 1 for every other row.
    jumps
        How much being kept adds to the row's terms of the step's own equations.
    small_sample
        The part of the row's variance that residuals from its class's mean hide, 1/(n − 1).
    """

    chance: Floats
    jumps: csr_array
    small_sample: Floats | float = 0.0


@dataclass(frozen=True)
class SelectionVariance:
    """The variance of a `Selection` that the spread between PSUs does not show.

    That spread holds all of it if PSUs are drawn with replacement, and none in a census. The rest
    is Σ shareᵢ (aᵢ − jumpsᵢ′B)², for rows that are kept independently.
    """

    share: Floats
    jumps: csr_array


@dataclass(frozen=True)
class Equations:
    """The stacked equations of the steps so far. Matrices have a row for each row of the sample.

    Attributes
    ----------
    scores
        Each row's terms ψ.
    sensitivities
        The derivatives of the log of its latest weight.
    system
        A′, which is block triangular because no step depends on a later one.
    unseen
        The share of a row's own noise that finite-population corrections take out of the variance.
    selections
        What steps that keep only some rows add to the variance.
    """

    scores: csr_array
    sensitivities: csr_array
    system: csr_array
    unseen: Floats
    selections: tuple[SelectionVariance, ...] = ()

    @classmethod
    def none(cls, unseen: Floats) -> Self:
        """Start a chain."""
        empty = csr_array((len(unseen), 0))
        return cls(empty, empty, csr_array((0, 0)), unseen)

    @classmethod
    def stacked(cls, parts: Sequence["Equations"]) -> Self:
        """Join the equations of samples that were weighted separately, one below another."""

        def diagonal(blocks: Sequence[csr_array]) -> csr_array:
            return csr_array(block_diag(blocks, format="csr"))

        selections = []
        for part in parts:
            for own in part.selections:
                shares = [own.share if each is part else 0 * each.unseen for each in parts]
                jumps = [own.jumps if each is part else _zeros(each.scores) for each in parts]
                selections.append(SelectionVariance(np.concatenate(shares), diagonal(jumps)))
        return cls(
            diagonal([part.scores for part in parts]),
            diagonal([part.sensitivities for part in parts]),
            diagonal([part.system for part in parts]),
            np.concatenate([part.unseen for part in parts]),
            tuple(selections),
        )

    @property
    def is_empty(self) -> bool:
        """Whether the weights vary only as the sampling weights do."""
        return not (self.system.shape[0] or self.selections)

    def extended(
        self,
        scores: csr_array,
        sensitivities: csr_array,
        system: Matrix,
        *,
        elasticity: Floats | None = None,
        dependence: csr_array | None = None,
        selection: Selection | None = None,
    ) -> "Equations":
        """Add one step's equations.

        Parameters
        ----------
        scores, sensitivities, system
            The step's own.
        elasticity
            The derivative of each log weight after the step in that before it; by default 1.
        dependence
            The derivative of `scores` in the log weight before the step. By default they are
            proportional to that weight.
        selection
            How the step chose the rows that it keeps, if it does not keep all.
        """
        earlier = self.sensitivities
        crossed = earlier.T @ (scores if dependence is None else dependence)
        if elasticity is not None:
            earlier = csr_array(scale_rows(earlier, elasticity))
        # A row that an earlier step had not kept would have had no terms in this one's equations.
        selections = [SelectionVariance(s.share, _beside(s.jumps, scores)) for s in self.selections]
        unseen = self.unseen
        if selection is not None:
            share = (1 - selection.chance) * (unseen + selection.small_sample)
            unseen = unseen * selection.chance
            if share.any():
                jumps = _beside(_zeros(self.scores), selection.jumps)
                selections.append(SelectionVariance(share, jumps))
        return Equations(
            _beside(self.scores, scores),
            _beside(earlier, sensitivities),
            csr_array(block_array([[self.system, crossed], [None, csr_array(system)]])),
            unseen,
            tuple(selections),
        )

    def slopes(self, values: Matrix, rows: Ints) -> Floats:
        """Give B for weighted values, which are zero outside `rows`."""
        changes = dense(self.sensitivities[rows].T @ values)
        return splu(self.system.tocsc()).solve(changes) if len(changes) else changes

    def residuals(self, values: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """Give every row's weighted residuals, and terms whose squares sum to the selections'."""
        slopes, spread = self.slopes(values, rows), np.zeros((len(self.unseen), values.shape[1]))
        np.add.at(spread, rows, values)
        kept = [
            (spread - each.jumps @ slopes) * np.sqrt(each.share)[:, None]
            for each in self.selections
        ]
        return spread - self.scores @ slopes, np.vstack([spread[:0], *kept])


def in_rows(values: Matrix, rows: Ints, count: int) -> csr_array:
    """Lay out the values of some rows, which are in order, among `count` rows of zeros."""
    own = csr_array(values)
    lengths = np.zeros(count + 1, dtype=np.intp)
    lengths[rows + 1] = np.diff(own.indptr)
    return csr_array((own.data, own.indices, np.cumsum(lengths)), (count, own.shape[1]))


def _beside(left: csr_array, right: csr_array) -> csr_array:
    return csr_array(hstack([left, right], format="csr")) if left.shape[1] else right


def _zeros(like: csr_array) -> csr_array:
    return csr_array(like.shape)
