"""What a design needs from an estimate, whether a mean or a mixed model's coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svybayes.models.penalties import Penalty, penalty_diagonal
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import weighted_product
from svybayes.numerics.products import weights_in
from svybayes.numerics.scaled_rows import ScaledRows
from svybayes.survey.grouping import add_rows, dense

if TYPE_CHECKING:
    from svybayes.adjust.refinement import Refinement


@dataclass(frozen=True, eq=False)
class Information:
    """What each row says about θ: the variance of its score, if the model is right.

    A row depends on θ through a few numbers, such as a linear predictor and log σ. Each is linear
    in its own run of θ.

    Attributes
    ----------
    blocks
        For each such number, its derivative by that run, with a row per row.
    per_row
        Each row's information about those numbers, of shape (rows, blocks, blocks).
    weights
        Each row's weight in the likelihood.
    n_linear
        How many blocks, from the first, are linear predictors, which a PSU's own effect may shift.
    shift_factors
        For each row and linear predictor, a factor for how far such an effect moves its score.
    square_factors
        For each row, a factor for its squared weight, if heavy rows have the larger residuals at
        some fitted values and not at others.
    is_linear
        Whether the model is a linear one with symmetric errors, so that its likelihood has none of
        the skew that they may really have.
    """

    blocks: Sequence[Floats]
    per_row: Floats
    weights: Floats
    n_linear: int = 0
    shift_factors: Floats | None = field(default=None, kw_only=True)
    square_factors: Floats | None = field(default=None, kw_only=True)
    is_linear: bool = field(default=False, kw_only=True)

    @classmethod
    def of_scores(cls, scores: Floats, weights: Floats) -> "Information":
        """Take each row's squared score for its information, where there is nothing better."""
        return cls([scores], np.ones((len(scores), 1, 1)), weights)

    @cached_property
    def runs(self) -> list[slice]:
        """The part of θ that each block belongs to."""
        ends = np.cumsum([0, *(block.shape[1] for block in self.blocks)])
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def n_coefficients(self) -> int:
        """The length of the linear predictors' part of θ; or of all θ, if there are none."""
        return self.runs[self.n_linear - 1].stop

    def totals(self, rows: Ints) -> Floats:
        """Sum some rows' information twice: by their weights, and by their squared weights.

        For a table of rows, as `sum_by_group` makes, each of the two has a matrix for each line.
        """
        runs, weights = self.runs, self.weights_and_squares(rows)
        parts = [block.take(rows, axis=0) for block in self.blocks]
        totals = np.empty((*weights.shape[:-1], runs[-1].stop, runs[-1].stop))
        for a, b in combinations_with_replacement(range(len(runs)), 2):
            product = weighted_product(parts[a], parts[b], weights * self.per_row[:, a, b][rows])
            totals[..., runs[a], runs[b]] = product
            if a != b:
                totals[..., runs[b], runs[a]] = product.mT
        return totals

    def weights_and_squares(self, rows: Ints) -> Floats:
        """Stack some rows' weights on their squares."""
        weights = weights_in(rows, self.weights)
        factors = 1 if self.square_factors is None else self.square_factors[rows]
        return np.array([weights, weights**2 * factors])

    def completed(self, totals: Floats, groups: Ints) -> Floats:
        """Add to each group's `totals` any information that is not one row's own."""
        return totals

    def shifts(self, units: Ints) -> list[Floats]:
        """For each linear predictor, give how each unit's score total moves as it rises by 1."""

        def total(a: int, b: int) -> Floats:
            rates = self.weights * self.per_row[:, a, b]
            if self.shift_factors is not None:
                rates = rates * self.shift_factors[:, a]
            return dense(add_rows(self.blocks[b], units, count, rates))

        every, count = range(len(self.blocks)), int(units.max()) + 1
        return [np.hstack([total(a, b) for b in every]) for a in range(self.n_linear)]


@dataclass(frozen=True, eq=False)
class Expansion:
    """The weighted log-likelihood to second order about a point, and the priors there.

    Attributes
    ----------
    centre
        The point: the likelihood's own maximum, or near it.
    gradient, curvature
        The log-likelihood's gradient and negative Hessian H there.
    prior_gradient, prior_curvature
        Those of the log prior, less the penalties; None for a flat one.
    penalties, precisions
        The penalised terms, and the λ of each with which the centre was found.
    """

    centre: Floats
    gradient: Floats
    curvature: Floats
    prior_gradient: Floats | None = None
    prior_curvature: Floats | None = None
    penalties: Sequence[Penalty] = ()
    precisions: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def is_flat(self) -> bool:
        """Whether there is no prior at all."""
        return self.prior_curvature is None and not self.penalties

    def with_priors(self) -> tuple[Floats, Floats]:
        """Give the curvature and the gradient of the likelihood and the priors, less penalties."""
        if self.prior_curvature is None or self.prior_gradient is None:
            return self.curvature, self.gradient
        return self.curvature + self.prior_curvature, self.gradient + self.prior_gradient

    @property
    def penalised_curvature(self) -> Floats:
        """The curvature of the likelihood and the penalties together."""
        precisions = self.precisions * [not each.is_t_prior for each in self.penalties]
        return self.curvature + np.diag(
            penalty_diagonal(self.penalties, precisions, len(self.centre))
        )


class Held(NamedTuple):
    """How priors hold an expansion's centre back from a maximum that would follow single rows.

    Attributes
    ----------
    share
        How far they do, from 0 to 1.
    curvature
        What they and any penalties add to H there.
    directions
        Columns that span the shifts and stretches of the linear predictors.
    shortfall
        The factor by which that leaves the squared scores short of their information.
    square_factors
        As in `Information`.
    """

    share: float
    curvature: Floats
    directions: Floats
    shortfall: float
    square_factors: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Influence:
    """An estimate of θ, and how each row moves it. Weights are scaled to average 1 throughout.

    Attributes
    ----------
    expansion
        The likelihood and the priors.
    scores
        The gradient of each row's log-likelihood at the centre, without its weight.
    information
        The information of any set of rows.
    mode, model_curvature
        The pseudo-posterior's mode and curvature, if a prior sets them apart from the expansion's.
    shift, slope
        θ on the user's scale is ``shift + slope @ θ``, if it is not θ itself.
    separated, unidentified
        Columns that span the directions in which the likelihood has no maximum, and those of them
        that no stated prior holds.
    constant
        Columns that span the directions whose rows are all fitted without error.
    single_unit
        Columns that span any directions which rest on one independent unit that is not a PSU.
    held
        How priors hold the centre, if they do.
    hidden_variance
        Any variance of the score total that a penalty's pull on the residuals hides from J.
    extra_variance
        Any variance of the score total that the design cannot see.
    df
        The degrees of freedom, if they are fewer than the design's.
    refine
        What the target knows beyond its expansion, if a normal likelihood may not do.
    """

    expansion: Expansion
    scores: Floats | ScaledRows
    information: Information
    mode: Floats | None = None
    model_curvature: Floats | None = None
    shift: Floats | None = None
    slope: Floats | None = None
    separated: Floats | None = None
    unidentified: Floats | None = None
    constant: Floats | None = None
    single_unit: Floats | None = None
    held: Held | None = None
    hidden_variance: Floats | None = None
    extra_variance: Floats | None = None
    df: int | None = None
    refine: "Refinement | None" = None

    @property
    def fitted_curvature(self) -> Floats:
        """The curvature of all that decides the centre, and so of how it follows each row."""
        if self.held is None:
            return self.expansion.penalised_curvature
        return self.expansion.curvature + self.held.curvature
