"""A mixed model as a target."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from svybayes.adjust import Expansion, Influence
from svybayes.adjust.combine import Combination
from svybayes.adjust.marginals import Marginal, Marginals, shaped_spread, with_marginals
from svybayes.engine import Sampler
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.mixed.information import grouped_information
from svybayes.estimators.mixed.likelihood.estimation import Solution
from svybayes.estimators.mixed.likelihood.profiles import Profile, profiles
from svybayes.estimators.mixed.likelihood.variance import effects_variance
from svybayes.estimators.mixed.model import MultilevelModel
from svybayes.inference.sample import Sample
from svybayes.inference.target import Target
from svybayes.models.penalties import penalty_diagonal
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.blocks import block_diagonal
from svybayes.numerics.matrices import symmetric


@dataclass(frozen=True, eq=False)
class Multilevel(Target):
    """The pseudo-posterior of a mixed model's coefficients and variances.

    Its θ is on the standardised scale, with the groupings in the order of `solution`, and without
    the splines' precisions.

    Attributes
    ----------
    flat
        The single-level model, which sets the scale and the prior, and finds what is not estimable.
    order
        Which of the model's groupings each of the solution's terms is.
    score_variance
        The variance of the score total by the solution's orthogonal parameters.
    """

    model: MultilevelModel
    flat: Regression
    solution: Solution
    order: list[int]
    score_variance: Floats

    @cached_property
    def centre(self) -> Floats:
        """The mode."""
        state = self.solution.mode.state
        return np.append(state.coefficients, state.hyperparameters)[: self.model.dimension]

    @cached_property
    def slope(self) -> Floats:
        """θ on the user's scale is ``shift + slope @ θ``."""
        own = np.eye(self.model.dimension - len(self.flat.scale.slope))
        return np.asarray(block_diagonal(self.flat.scale.slope, own)[np.argsort(self.positions)])

    @cached_property
    def shift(self) -> Floats:
        """See `slope`."""
        shift = np.pad(self.flat.scale.shift, (0, len(self.slope) - len(self.flat.scale.shift)))
        for term, place in zip(self.model.groupings, self.model.places, strict=True):
            shift[place][: term.covariance.width] = np.log(self.flat.scale.unit)
        return shift

    @property
    def estimate(self) -> Floats:
        """The mode, on the user's scale."""
        return self.shift + self.slope @ self.centre

    @property
    def mean_less_mode(self) -> Floats:
        """How far skew puts each standard deviation's posterior mean above `estimate`, in logs."""
        gaps = np.zeros(self.model.dimension)
        for each in self._profiles:
            shift = each.masses(self.design_effects[each.place]) @ each.reach
            is_log = self.solution.mode.model.is_log[each.place]
            gaps[self.model.n_coefficients + each.place] = np.log1p(shift) if is_log else shift
        return self.slope @ gaps

    @cached_property
    def standard_errors(self) -> Floats:
        """The plain sandwich's standard errors of `estimate`."""
        size = self.model.dimension
        gain = self.slope @ np.linalg.solve(self._curvature, self._to_orthogonal.T)
        return np.sqrt(np.diag(gain @ self._variance[:size, :size] @ gain.T))

    @cached_property
    def scores(self) -> Floats:
        """Each row's score by θ, which goes with the survey's weights scaled to average 1."""
        weights = self.solution.rows.weights
        scores = self.solution.scores[:, : self.model.dimension] @ self._to_orthogonal
        return np.asarray(scores * (weights.mean() / weights)[:, None])

    def coefficient_covariance(self, adjusted: bool) -> Floats:
        """Give the standardised coefficients' covariance, for fixed hyperparameters."""
        own = np.s_[: self.model.n_coefficients, : self.model.n_coefficients]
        bread = np.linalg.inv(self.solution.mode.curvature[own])
        return symmetric(bread @ self._variance[own] @ bread) if adjusted else bread

    @override
    def draw(self, sampler: Sampler, rng: np.random.Generator) -> tuple[Floats, str]:
        (mean, covariance, skewed, shapes), count = self._unadjusted, sampler.chains * sampler.draws
        theta = mean + shaped_spread(covariance, skewed, shapes, count, rng)
        return self.shift + theta @ self.slope.T, "quadrature"

    @override
    def influence(self, sample: Sample) -> Influence:
        mode, count, size = self.solution.mode, self.model.n_coefficients, self.model.dimension
        prior, weight = self.flat.posterior.prior, mode.model.fixed_weight

        def padded(matrix: Floats, square: bool = False) -> Floats:
            return np.pad(matrix, [(0, size - count), (0, square * (size - count))])

        # The coefficients' priors and penalties are weighed again, against the design. The
        # variances' priors count with the likelihood.
        identified = np.eye(count) - self.flat.separated @ self.flat.separated.T
        prior_curvature = padded(identified @ prior.precision @ identified, square=True)
        prior_gradient = prior_curvature @ (np.pad(prior.location, (0, size - count)) - self.centre)
        precisions = np.exp(mode.state.hyperparameters[size - count :])
        penalty = np.diag(penalty_diagonal(prior.penalties, precisions, size))
        # The mode's curvature and variance hold those priors' shares, which are taken out here.
        of_priors = prior_curvature + penalty
        unseen = (self._variance - self.score_variance)[:size, :size] - weight**2 * of_priors
        extra = self._to_orthogonal.T @ unseen @ self._to_orthogonal
        inner = self.solution.rows.terms[0]
        return Influence(
            expansion=Expansion(
                centre=self.centre,
                gradient=weight * (penalty @ self.centre - prior_gradient),
                curvature=self._curvature - weight * of_priors,
                prior_gradient=prior_gradient,
                prior_curvature=prior_curvature,
                penalties=prior.penalties,
                precisions=precisions,
            ),
            scores=self.scores,
            information=grouped_information(self.solution, self._to_orthogonal),
            model_curvature=np.linalg.inv(self._unadjusted[1]),
            shift=self.shift,
            slope=self.slope,
            separated=padded(self.flat.separated),
            unidentified=padded(self.flat.unidentified),
            constant=padded(self.flat.constant_directions()),
            extra_variance=extra + self._uncertain_scales(self.design_effects, weighted=True),
            df=min(sample.df, inner.n_groups - 1) if inner.sampled else None,
            refine=Marginals(self._marginals(self.design_effects)),
        )

    @cached_property
    def positions(self) -> Ints:
        """Where each entry of θ is in the model's own θ."""
        every, places = np.arange(self.model.dimension), self.model.places
        return np.concatenate([every[: places[0].start], *(every[places[k]] for k in self.order)])

    @cached_property
    def _to_orthogonal(self) -> Floats:
        """The derivatives of the orthogonal parameters by θ."""
        count, jacobian = self.model.n_coefficients, np.eye(self.model.dimension)
        jacobian[:count, count:] = -self.solution.mode.slope[:, : len(jacobian) - count]
        return jacobian

    @cached_property
    def _curvature(self) -> Floats:
        size = self.model.dimension
        return symmetric(
            self._to_orthogonal.T @ self.solution.mode.curvature[:size, :size] @ self._to_orthogonal
        )

    @cached_property
    def _variance(self) -> Floats:
        """The variance of the score total by the orthogonal parameters, the priors' share too."""
        return self.score_variance + self.solution.unseen_variance

    @cached_property
    def design_effects(self) -> Floats:
        """The factors by which the likelihood overstates what is known of the hyperparameters."""
        count, mode = self.model.n_coefficients, self.solution.mode
        bread = np.linalg.inv(mode.hyper_curvature)
        found = np.diag(bread @ self._variance[count:, count:] @ bread) / np.diag(bread)
        for place, stated in mode.model.prior.scales.items():
            found[place] = stated.weight  # which was found before that prior moved the mode
        return found

    @cached_property
    def _profiles(self) -> list[Profile]:
        return profiles(self.solution, self.design_effects)

    def _marginals(self, design_effects: Floats) -> list[Marginal]:
        count = self.model.n_coefficients
        return [
            Marginal(count + p.place, p.offsets, p.masses(design_effects[p.place]), p.reach)
            for p in self._profiles
        ]

    @cached_property
    def _unadjusted(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The pseudo-posterior's mean and covariance, its skewed directions and their shapes."""
        bread, ones = np.linalg.inv(self._curvature), np.ones(len(self.design_effects))
        J = self._curvature + self._uncertain_scales(ones, weighted=False)
        estimate = Combination(self.centre, bread, 0 * bread, np.zeros(0))
        estimate, directions, shapes = with_marginals(estimate, self._marginals(ones), J)
        return estimate.mean, estimate.covariance(J), directions, shapes

    def _uncertain_scales(self, design_effects: Floats, weighted: bool) -> Floats:
        """Give the variance that the coefficients' score gains because a domain's τ may be larger.

        A sampled group's is left to the design's degrees of freedom, if those are used.
        """
        mode, count = self.solution.mode, self.model.n_coefficients
        growth = np.zeros(len(design_effects))
        for each in self._profiles:
            masses = each.masses(design_effects[each.place])
            growth[each.place] = masses @ np.exp(2 * np.minimum(each.offsets, 3)) - 1
        total = np.zeros((count, count))
        terms = zip(self.solution.rows.terms, mode.model.layout.terms, strict=True)
        for k, (term, weights) in enumerate(terms):
            if not (weighted and term.sampled):
                factors = np.maximum(growth[mode.model.places[k]][: weights.width], 0)
                total += effects_variance(mode, k, factors) / (
                    weights.typical_weight ** (not weighted)
                )
        size = self.model.dimension - count
        return np.asarray(self._to_orthogonal.T @ np.pad(total, (0, size)) @ self._to_orthogonal)
