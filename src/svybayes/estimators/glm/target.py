"""A regression as a target: standardise it, find its maximum, and see what it cannot identify."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import ClassVar, Self, override

import numpy as np

from svybayes.adjust import Influence, Information
from svybayes.adjust.influence import Held
from svybayes.adjust.sampled import Sampled
from svybayes.engine import Sampler
from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.estimators.glm import identification
from svybayes.estimators.glm.anchor import anchor
from svybayes.estimators.glm.coordinates import Coordinates
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.exact import Exact
from svybayes.estimators.glm.likelihood import Likelihood
from svybayes.estimators.glm.scaling import Standardised, standardise
from svybayes.inference.sample import Sample
from svybayes.inference.target import Target
from svybayes.models import Model, ModelMatrix, PriorChoice
from svybayes.models.priors import DEFAULT_SD, Prior, build_prior, mixed_normal_centres
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import block_diagonal
from svybayes.numerics.matrices import symmetric
from svybayes.numerics.newton import Mode, find_mode
from svybayes.numerics.scaled_rows import ScaledRows

_WEAK_SD = 10 * DEFAULT_SD  # of the prior that keeps the likelihood's own maximum finite
_CLEAR_EFFECT = (2.0, 3.5)  # the standard errors at which an effect begins to be clear, and is so
_NEAR = 0.05**2  # a squared distance, in standard deviations, that one Newton step covers exactly


@dataclass(frozen=True, eq=False)
class Regression(Target):
    """A regression's pseudo-posterior, on the standardised scale.

    It serves any smooth likelihood. A family that needs more has a subclass.

    Attributes
    ----------
    scale
        The way back to the user's scale.
    posterior, mode, curvature
        The pseudo-posterior, its mode, and H there.
    maximum, held
        The likelihood's derivatives at its own maximum, or as near as any penalties allow; and how
        the priors hold that point back, if the maximum would follow single rows.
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
    held: Held | None

    density_class: ClassVar[type[PseudoPosterior]] = PseudoPosterior

    @classmethod
    def prepare(
        cls,
        model: Model,
        matrices: Sequence[ModelMatrix],
        y: Floats,
        weights: Floats,
        choice: PriorChoice,
        takes_scale_prior: bool,
    ) -> Self:
        """Build the pseudo-posterior of some rows, given their weights on any scale."""
        weights = weights / weights.mean()
        centres = mixed_normal_centres(choice, model)
        scale, X, standard, offset = standardise(matrices, y, weights, model.family, centres)
        family = model.family.in_units_of(scale.unit)
        penalised = block_diagonal(*(matrix.penalised for matrix in matrices)).astype(bool)
        prior_of = cache(partial(build_prior, choice, model, penalised, scale))
        every_row = cls.density_class(family, prior_of(DEFAULT_SD), X, standard, offset, weights)
        posterior = cls._for_search(every_row)
        posterior.refuse_uninformed(model.coefficients, scale.slope)
        if posterior.prior.scale.inverse_scale and not takes_scale_prior:
            raise InputError(
                f"In this kind of model, {listed(family.scales)} keeps its default prior."
            )

        # Under a very weak prior there is always a mode, which shows what the rows cannot tell.
        weak = replace(posterior, prior=prior_of(_WEAK_SD, weak=True))
        weak, top = cls.climb(weak, np.append(scale.baseline, np.zeros(family.n_auxiliary)))
        separated = cls._separated_directions(posterior, weak, top)
        posterior = replace(posterior, prior=prior_of(cls._default_sd(weak.prior, top, separated)))
        weak, top = cls._released(weak, top, separated)
        posterior = cls._with_typical_precisions(posterior, weak.prior.precisions, top.theta)

        unidentified = identification.not_held_by_stated_priors(posterior, separated)
        _refuse_separation(model, posterior, unidentified, choice)
        maximum = weak.likelihood_at(top)
        mode, curvature = cls._posterior_mode(posterior, maximum)
        posterior = replace(every_row, prior=posterior.prior)
        maximum, held = anchor(posterior, weak.prior, maximum, mode)
        return cls(model, scale, posterior, mode, curvature, maximum, separated, unidentified, held)

    @staticmethod
    def _for_search(density: PseudoPosterior) -> PseudoPosterior:
        """Give the same density in the form whose mode is quickest to find."""
        return density.condensed()

    @staticmethod
    def climb(density: PseudoPosterior, start: Floats) -> tuple[PseudoPosterior, Mode]:
        """Find a density's mode, and the density with its penalties' typical precisions there."""
        return density.climb(start)

    @staticmethod
    def mode_of(density: PseudoPosterior, start: Floats) -> Mode:
        """Find a density's mode, from a point near it."""
        return find_mode(density, start)

    @property
    def exact_mode(self) -> Floats:
        """The highest point of the pseudo-posterior itself, if `mode` is that of a stand-in."""
        return self.mode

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
        density = self._merged
        transport = partial(density.transport, self.mode, self.metric)
        if found := self._without_stan(sampler, rng, transport):
            return self.scale.to_natural(found[0]), found[1]
        stan = self.stan_coordinates(density)

        def natural(values: Floats) -> Floats:
            return self.scale.to_natural(stan.theta(values))

        program = density.family.program
        return self._nuts(sampler, rng, program, stan.data, stan.start, stan.metric, natural)

    @override
    def tempered(self, deff: float) -> Self:
        posterior = replace(self.posterior, weights=self.posterior.weights / deff)
        found, mode = self._for_search(posterior).climb(self.mode)
        theta, gradient, curvature = self.maximum
        return replace(
            self,
            posterior=replace(posterior, prior=found.prior),
            mode=mode.theta,
            curvature=mode.curvature,
            maximum=Mode(theta, gradient / deff, curvature / deff),
        )

    @override
    def stan_log_densities(self, theta: Floats) -> Floats | None:
        from svybayes.engine.short_runs import log_densities  # which imports Stan's own packages

        # NumPy's density would not do: a control variate from it would undo an edit to the program.
        standardised = np.linalg.solve(self.scale.slope, (theta - self.scale.shift).T).T
        return log_densities(self._merged.family.program, self._merged.stan_data(), standardised)

    def stan_coordinates(self, density: PseudoPosterior) -> Coordinates:
        """Choose the coordinates in which Stan samples a density like this one."""
        start = density.family.stan_parameters(*density.split(self.mode))
        return Coordinates(density.stan_data(), start, self.metric, np.eye(density.n_coefficients))

    @override
    def influence(self, sample: Sample) -> Influence:
        scores = self.posterior.unstored_scores(self.maximum.theta)
        linear = self._linearised(scores, self.maximum.curvature, self.curvature)
        density = self._without_pull_on_unidentified()
        # The exact likelihood takes the weak prior's place where a stated prior holds θ. Where
        # nothing does, the weak one stays, as in the expansion.
        (theta, gradient, curvature), expansion = self.maximum, linear.expansion
        separated, free = self._padded(self.separated), self._padded(self.unidentified)
        weak = free @ free.T / _WEAK_SD**2
        gradient = gradient + free @ free.T @ (expansion.gradient - gradient)
        H = expansion.curvature - separated @ separated.T / _WEAK_SD**2 + weak
        maximum = Mode(theta, gradient, curvature + weak)
        exact = Exact(density, self.mode, maximum, H, linear.information, self.unidentified)
        return replace(
            linear,
            constant=self._padded(self.constant_directions()),
            hidden_variance=identification.hidden_by_penalties(
                self.posterior, scores, linear.information
            ),
            refine=exact,
        )

    @override
    def following(self, influence: Influence, theta: Floats, method: str) -> Influence:
        sampled, n_scales = Sampled.of(influence, theta, method), self.model.family.n_auxiliary
        return replace(influence, refine=replace(sampled, own=influence.refine, n_scales=n_scales))

    def check_divisible(self) -> None:
        """Refuse to be fitted in subsets, if the likelihood is not a product over rows."""

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw θ, on the user's scale, from the prior alone."""
        prior, size = self.posterior.prior, (count, self.model.family.n_auxiliary)
        return self.scale.to_natural(
            np.hstack([prior.draw(count, rng), prior.scale.draw(size, rng)])
        )

    def constant_directions(self) -> Floats:
        """Give columns that span the coefficients whose rows are all fitted without error."""
        theta = self.maximum.theta
        return identification.constant_directions(self.posterior, theta, self.separated)

    @cached_property
    def _merged(self) -> PseudoPosterior:
        """What the samplers are given."""
        return self._with_jeffreys_term(self.sampled.merged())

    def _with_jeffreys_term(self, density: PseudoPosterior) -> PseudoPosterior:
        """Put that part of the default prior, which is linear, into the prior's location."""
        theta, count = self.maximum.theta, density.n_coefficients
        information = self.posterior.information(theta)
        likelihood = Likelihood.of(
            self.posterior, self.maximum, information, self.metric, self.unidentified
        )
        tilt, prior = (
            likelihood.jeffreys_tilt(self.mode, self.metric, np.eye(len(theta))),
            density.prior,
        )
        location = prior.location + np.linalg.lstsq(prior.precision, tilt[:count])[0]
        # Near the mode, a change in a scale's rate does as much as a term in its logarithm.
        rate = prior.scale.rate - float(np.sum(tilt[count:] / np.exp(self.mode[count:])))
        return density.with_prior(location=location, scale=replace(prior.scale, rate=max(rate, 0)))

    def _linearised(
        self, scores: Floats | ScaledRows, H: Floats, model_curvature: Floats
    ) -> Influence:
        """Expand about the likelihood's maximum, where its scores and curvature are these."""
        posterior, (theta, gradient, _) = self.posterior, self.maximum
        information = identification.clustered_as_others(
            posterior, posterior.information(theta), self.separated
        )
        if self.held is not None:
            information = replace(information, square_factors=self.held.square_factors)
        if (posterior.prior.penalties or self.held) and posterior.family.n_auxiliary:
            H = self._under_penalties(H, information)
        # The weak prior stays wherever the likelihood has no maximum, and counts as a part of it.
        separated = self._padded(self.separated)
        location = self._padded(posterior.prior.location[:, None])[:, 0]
        weak = separated @ separated.T / _WEAK_SD**2
        expansion = self._without_pull_on_unidentified().with_likelihood(
            theta, gradient + weak @ (location - theta), H + weak
        )
        return Influence(
            expansion=expansion,
            scores=scores,
            information=information,
            mode=self.mode,
            model_curvature=model_curvature,
            shift=self.scale.shift,
            slope=self.scale.slope,
            separated=separated,
            unidentified=self._padded(self.unidentified),
            held=self.held,
        )

    def _under_penalties(self, H: Floats, information: Information) -> Floats:
        """Put expected values in H's terms that cross the coefficients with a scale.

        The observed ones hold the penalty's pull on the coefficients, which is no information.
        """
        count, H = self.posterior.n_coefficients, H.copy()
        cross = information.totals(np.arange(len(self.posterior.y)))[0][:count, count:]
        H[:count, count:], H[count:, :count] = cross, cross.T
        return H

    def _padded(self, directions: Floats) -> Floats:
        """Extend columns over the coefficients to all of θ."""
        return block_diagonal(directions, np.zeros((len(self.mode) - len(directions), 0)))

    def _without_pull_on_unidentified(self) -> PseudoPosterior:
        """Weaken the prior there, so that the fitted values of separated rows stay at the limit."""
        U = self.unidentified
        others = np.eye(len(U)) - U @ U.T
        precision = others @ self.posterior.prior.precision @ others + U @ U.T / _WEAK_SD**2
        return self.posterior.with_prior(precision=precision)

    @staticmethod
    def _separated_directions(
        posterior: PseudoPosterior, weak: PseudoPosterior, top: Mode
    ) -> Floats:
        """Find where the likelihood has no maximum, given the mode under the weak prior."""
        return identification.separated_directions(weak, top)

    @staticmethod
    def _default_sd(prior: Prior, top: Mode, separated: Floats) -> float:
        """Widen the default prior in step with effects that are large and clear.

        A skewed predictor can have a standardised coefficient of 10 or more, which a fixed prior
        would move by several standard errors. Effects left in doubt stay regularised.
        """
        count = len(prior.location)
        effect = (top.theta[:count] - prior.location) * prior.free
        effect -= separated @ (effect @ separated)
        size = float(np.linalg.norm(effect))
        variance = effect @ np.linalg.inv(top.curvature)[:count, :count] @ effect
        clearness = size**2 / max(float(np.sqrt(variance)), 1e-300)
        return DEFAULT_SD * max(size, 1) ** float(np.interp(clearness, _CLEAR_EFFECT, [0, 1]))

    @staticmethod
    def _released(
        weak: PseudoPosterior, top: Mode, separated: Floats
    ) -> tuple[PseudoPosterior, Mode]:
        """Drop the weak prior wherever the likelihood has a maximum, and move to that maximum."""
        loose, theta = weak.with_prior(precision=separated @ separated.T / _WEAK_SD**2), top.theta
        gradient = top.gradient - weak.prior_gradient(theta) + loose.prior_gradient(theta)
        curvature = top.curvature - weak.prior_curvature(theta) + loose.prior_curvature(theta)
        step = np.linalg.solve(curvature, gradient)
        if len(weak.y) > 20_000 and np.abs(step).max() < 1e-6:  # too short to be worth another pass
            return loose, Mode(theta + step, 0 * gradient, curvature)
        return loose, find_mode(loose, theta + step, 1e-8)

    @classmethod
    def _with_typical_precisions(
        cls, posterior: PseudoPosterior, of_splines: Floats, start: Floats
    ) -> PseudoPosterior:
        """Give the splines' penalties these precisions, and find those of any t priors."""
        count = sum(each.is_t_prior for each in posterior.prior.penalties)  # they come last
        posterior = posterior.with_prior(precisions=np.append(of_splines, np.ones(count)))
        if not count:
            return posterior
        return posterior.with_prior(precisions=cls.climb(posterior, start)[0].prior.precisions)

    @classmethod
    def _posterior_mode(cls, posterior: PseudoPosterior, maximum: Mode) -> tuple[Floats, Floats]:
        """Move from the likelihood's maximum to the pseudo-posterior's mode, and give H there."""
        theta, gradient, curvature = maximum
        gradient = gradient + posterior.prior_gradient(theta)
        curvature = curvature + posterior.prior_curvature(theta)
        step = np.linalg.solve(curvature, gradient)
        if abs(step @ gradient) < _NEAR:
            return theta + step, curvature
        mode = cls.mode_of(posterior, theta)
        return mode.theta, mode.curvature


def _refuse_separation(
    model: Model, posterior: PseudoPosterior, unidentified: Floats, choice: PriorChoice
) -> None:
    outcome = model.formula.outcome.text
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
