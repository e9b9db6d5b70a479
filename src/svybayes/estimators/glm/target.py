"""A regression as a target: standardise it, find its maximum, and see what it cannot identify."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import override

import numpy as np
from scipy.linalg import block_diag

from svybayes.adjust import Expansion, Influence, score_variance
from svybayes.engine import Sampler
from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.estimators.glm import identification, scale_profile
from svybayes.estimators.glm.coordinates import stan_coordinates
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.scaling import Standardised, standardise
from svybayes.estimators.quantile import kinks
from svybayes.estimators.survival.cox import PartialPosterior
from svybayes.inference.sample import Sample
from svybayes.inference.target import Target
from svybayes.models import Model, ModelMatrix, PriorChoice
from svybayes.models.priors import DEFAULT_SD, Prior, build_prior, mixed_normal_centres
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import symmetric
from svybayes.numerics.newton import Mode, find_mode

_WEAK_SD = 10 * DEFAULT_SD  # of the prior that keeps the likelihood's own maximum finite
_CLEAR_EFFECT = 3  # in standard errors
_NEAR = 0.05**2  # a squared distance, in standard deviations, that one Newton step covers exactly
_VAGUE = 0.2  # the standard deviation of its logarithm at which a scale may be near zero
_MOST_T_SHAPES = 3  # with more t priors, each coefficient gets its mean and variance, but no skew


@dataclass(frozen=True, eq=False)
class Regression(Target):
    """A regression's pseudo-posterior, on the standardised scale.

    Attributes
    ----------
    scale
        The way back to the user's scale.
    posterior, mode, curvature
        The pseudo-posterior, its mode, and H there. For a quantile, the last two are those of the
        closest normal approximation.
    maximum
        The likelihood's derivatives at its own maximum, or as near as any penalties allow.
    separated, unidentified
        Columns that span the directions in which the likelihood has no maximum, and the part of
        those in which the user set no prior.
    """

    model: Model
    scale: Standardised
    posterior: PseudoPosterior
    mode: Floats
    curvature: Floats
    maximum: Mode
    separated: Floats
    unidentified: Floats

    @cached_property
    def sampled(self) -> PseudoPosterior:
        """What Stan samples: `posterior`, held still in the unidentified directions."""
        return identification.hold_still(self.posterior, self.mode, self.unidentified)

    @cached_property
    def metric(self) -> Floats:
        """The inverse of its curvature."""
        held = self.sampled.prior_curvature(self.mode) - self.posterior.prior_curvature(self.mode)
        return symmetric(np.linalg.inv(self.curvature + held))

    @override
    def draw(self, sampler: Sampler, rng: np.random.Generator) -> tuple[Floats, str]:
        density = self.sampled.merged()
        transport = partial(density.transport, self.mode, self.metric)
        if found := self._without_stan(sampler, rng, transport):
            return self.scale.to_natural(found[0]), found[1]
        stan = stan_coordinates(density, self.mode, self.metric)

        def natural(values: Floats) -> Floats:
            return self.scale.to_natural(stan.theta(values))

        program = density.family.program
        return self._nuts(sampler, rng, program, stan.data, stan.start, stan.metric, natural)

    @override
    def influence(self, sample: Sample) -> Influence:
        posterior, (theta, gradient, H), curvature = self.posterior, self.maximum, self.curvature
        scores, extra = posterior.scores(theta), 0 * H
        if posterior.family.has_kink:
            J = score_variance(scores, sample.design, sample.rows)
            curvature = kinks.curvature_for_design(posterior, theta, curvature, J)
            H = curvature - posterior.prior_curvature(theta)
            extra = kinks.tie_variance(posterior, theta)

        information, count = posterior.information(theta), posterior.n_coefficients
        if posterior.prior.penalties and len(H) > count and not posterior.family.has_ridge:
            # What a penalty's pull adds to the terms that cross with a scale is no information.
            # On a ridge those terms nearly cancel the others, so they must be left to match.
            H, cross = H.copy(), information.totals(np.arange(len(scores)))[0][:count, count:]
            H[:count, count:], H[count:, :count] = cross, cross.T

        def padded(directions: Floats) -> Floats:
            return np.pad(directions, [(0, len(H) - len(directions)), (0, 0)])

        # The weak prior stays wherever the likelihood has no maximum, and counts as a part of it.
        U, location = padded(self.separated), padded(posterior.prior.location[:, None])[:, 0]
        weak = U @ U.T / _WEAK_SD**2
        exact = self._without_pull_on_unidentified()
        expansion = exact.with_likelihood(theta, gradient + weak @ (location - theta), H + weak)
        stated = posterior.prior.stated
        heavy = np.linalg.norm(stated[:, ~posterior.prior.free], axis=1) > 1 - 1e-12
        shaped = np.linalg.norm(stated @ self.separated, axis=1) > 0.05
        skewed = padded(stated[shaped | heavy & (heavy.sum() <= _MOST_T_SHAPES)].T).T
        marginals = []
        if posterior.family.has_ridge and not len(skewed):
            marginals = scale_profile.scale_marginals(exact, self.mode, curvature, sample)
        if posterior.family.can_vanish and np.linalg.inv(curvature)[-1, -1] > _VAGUE**2:
            expansion, last = _with_last_prior_in_likelihood(expansion), np.eye(len(H))[-1:]
            # Held off zero only by the logarithm's Jacobian, it has a curvature of 2 and no score.
            skewed, extra = np.vstack([skewed, last]), extra + 2 * last.T @ last
        elif posterior.prior.scale.inverse_scale:
            skewed = np.vstack([skewed, np.eye(len(H))[-1]])
        inversion = kinks.inversion(posterior, expansion) if posterior.family.has_kink else None
        return Influence(
            expansion=expansion,
            scores=scores,
            information=information,
            mode=self.mode,
            model_curvature=curvature,
            shift=self.scale.shift,
            slope=self.scale.slope,
            separated=U,
            unidentified=padded(self.unidentified),
            # The score's own inverse knows what a cell whose rows are all tied can say.
            constant=None if inversion else padded(self.constant_directions()),
            extra_variance=extra,
            exact=None if posterior.family.has_kink else exact,
            skewed=None if marginals else skewed,
            marginals=marginals,
            inversion=inversion,
        )

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw θ, on the user's scale, from the prior alone."""
        prior, size = self.posterior.prior, (count, self.model.family.n_auxiliary)
        return self.scale.to_natural(
            np.hstack([prior.draw(count, rng), prior.scale.draw(size, rng)])
        )

    def constant_directions(self) -> Floats:
        """Give columns that span the coefficients whose rows are all fitted without error."""
        posterior, theta = self.posterior, self.maximum.theta
        if posterior.family.has_kink:
            posterior, theta = kinks.rounded_off(posterior, theta)
        return identification.constant_directions(posterior, theta, self.separated)

    def _without_pull_on_unidentified(self) -> PseudoPosterior:
        """Weaken the prior there, so that the fitted values of separated rows stay at the limit."""
        U = self.unidentified
        others = np.eye(len(U)) - U @ U.T
        precision = others @ self.posterior.prior.precision @ others + U @ U.T / _WEAK_SD**2
        return self.posterior.with_prior(precision=precision)


def regression(model: Model, sample: Sample, choice: PriorChoice) -> Regression:
    """Build the pseudo-posterior of a sample."""
    columns = sample.columns
    rows = model.matrices(columns), model.outcome(columns), sample.weights
    return prepare(model, *rows, choice, takes_scale_prior=not model.has_kink)


def prepare(
    model: Model,
    matrices: Sequence[ModelMatrix],
    y: Floats,
    weights: Floats,
    choice: PriorChoice,
    takes_scale_prior: bool = False,
) -> Regression:
    """Build the pseudo-posterior of some rows, given their weights on any scale."""
    weights = weights / weights.mean()
    centres = mixed_normal_centres(choice, model)
    scale, X, standard, offset = standardise(matrices, y, weights, model.family, centres)
    family, outcome = model.family.in_units_of(scale.unit), model.formula.outcome.text
    penalised = block_diag(*(matrix.penalised for matrix in matrices)).astype(bool)
    prior_of = partial(build_prior, choice, model, penalised, scale)
    density = PartialPosterior if family.is_partial else PseudoPosterior
    posterior = density(family, prior_of(DEFAULT_SD), X, standard, offset, weights)
    posterior.refuse_uninformed(model.coefficients, scale.slope)
    if posterior.prior.scale.inverse_scale and not takes_scale_prior:
        raise InputError(f"In this kind of model, {listed(family.scales)} keeps its default prior.")
    weak = replace(posterior, prior=prior_of(_WEAK_SD, weak=True))
    start = np.pad(scale.baseline, (0, family.n_auxiliary))

    weak, top = kinks.smoothed_mode(weak, start) if family.has_kink else weak.climb(start)
    if family.can_part:
        identification.refuse_parting_cutpoints(posterior, top)
    separated = identification.separated_directions(weak, top)
    if not family.has_kink:
        sd = _default_sd(weak.prior, top, separated)
        posterior = replace(posterior, prior=prior_of(sd))
        weak, top = _released(weak, top, separated)
    heavy = sum(each.is_t_prior for each in posterior.prior.penalties)  # they come last
    posterior = posterior.with_prior(precisions=np.append(weak.prior.precisions, np.ones(heavy)))
    if heavy:
        climb = kinks.smoothed_mode if family.has_kink else PseudoPosterior.climb
        posterior = posterior.with_prior(precisions=climb(posterior, top.theta)[0].prior.precisions)

    unidentified = identification.not_held_by_stated_priors(posterior, separated)
    if 0 < unidentified.shape[1] == posterior.prior.free.sum():
        raise InputError(
            f"The model is not estimable because of complete separation: the predictors tell "
            f"{outcome} without error. Remove the term that does, or set informative priors."
        )
    if unidentified.size and choice == "flat":
        raise InputError(
            f"The model is not estimable under a flat prior because of separation: {outcome} "
            "never varies in some group of rows. Use the default prior."
        )
    maximum = weak.likelihood_at(top)
    mode, curvature = _posterior_mode(posterior, maximum)
    return Regression(model, scale, posterior, mode, curvature, maximum, separated, unidentified)


def _released(weak: PseudoPosterior, top: Mode, separated: Floats) -> tuple[PseudoPosterior, Mode]:
    """Drop the weak prior wherever the likelihood has a maximum, and move to that maximum."""
    loose, theta = weak.with_prior(precision=separated @ separated.T / _WEAK_SD**2), top.theta
    gradient = top.gradient - weak.prior_gradient(theta) + loose.prior_gradient(theta)
    curvature = top.curvature - weak.prior_curvature(theta) + loose.prior_curvature(theta)
    step = np.linalg.solve(curvature, gradient)
    if len(weak.y) > 20_000 and np.abs(step).max() < 1e-6:  # too short to be worth another pass
        return loose, Mode(theta + step, 0 * gradient, curvature)
    return loose, find_mode(loose, theta + step, 1e-8)


def _default_sd(prior: Prior, top: Mode, separated: Floats) -> float:
    """Widen the default prior in step with effects that are large and clear.

    A skewed predictor can have a standardised coefficient of 10 or more, which a fixed prior would
    move by several standard errors. Effects that the data leave in doubt stay regularised.
    """
    count = len(prior.location)
    effect = (top.theta[:count] - prior.location) * prior.free
    effect -= separated @ (effect @ separated)
    size = float(np.linalg.norm(effect))
    variance = effect @ np.linalg.inv(top.curvature)[:count, :count] @ effect
    return DEFAULT_SD * (size if size > 1.25 and size**2 > _CLEAR_EFFECT * np.sqrt(variance) else 1)


def _posterior_mode(posterior: PseudoPosterior, maximum: Mode) -> tuple[Floats, Floats]:
    """Move from the likelihood's maximum to the pseudo-posterior's mode, and give H there."""
    theta, gradient, curvature = maximum
    gradient = gradient + posterior.prior_gradient(theta)
    curvature = curvature + posterior.prior_curvature(theta)
    step = np.linalg.solve(curvature, gradient)
    if abs(step @ gradient) < _NEAR:
        return theta + step, curvature
    mode = mode_of(posterior, theta)
    return mode.theta, mode.curvature


def mode_of(posterior: PseudoPosterior, start: Floats) -> Mode:
    """Find a density's mode; or, if it has a kink, that of the closest normal approximation."""
    if posterior.family.has_kink:
        return kinks.smoothed_mode(posterior, start)[1]
    return find_mode(posterior, start)


def _with_last_prior_in_likelihood(expansion: Expansion) -> Expansion:
    """Count the last parameter's prior with the likelihood, so that it is not weighed again."""
    assert expansion.prior_gradient is not None
    assert expansion.prior_curvature is not None
    last = np.eye(len(expansion.centre))[-1]
    slope, bend = last * expansion.prior_gradient, np.diag(last) * expansion.prior_curvature
    return replace(
        expansion,
        gradient=expansion.gradient + slope,
        curvature=expansion.curvature + bend,
        prior_gradient=expansion.prior_gradient - slope,
        prior_curvature=expansion.prior_curvature - bend,
    )
