"""The definition of the adjusted posterior, for any likelihood and any prior.

The design effects δ solve W v = δ H v, where W is the variance of the score total and the v are
orthonormal under the curvature H. One of them, δ₀, is that of the least normal direction.

1. The rows inform a parameter t, through their exact likelihood with the weights divided by δ₀.
2. Where δ > δ₀ the design knows less. There t is θ plus normal noise of covariance
   Σ (δ − δ₀) v v′: what the sampled PSUs say differs from the population's value.
3. Where δ < δ₀ it knows more. There the likelihood's quadratic expansion is added, times
   1/δ − 1/δ₀.
4. The prior is on θ.

If every δ is 1, this is the ordinary posterior. If the likelihood is normal, it is the closed form.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh

from svybayes.adjust import Expansion
from svybayes.errors import ConvergenceError
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.likelihood import Likelihood
from svybayes.models.penalties import typical_precisions
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import covariance_map, power, quadratic, symmetric
from svybayes.numerics.newton import Mode, find_mode

_FLOOR = 1e-7  # of the mean curvature: directions with less have the design effect δ₀
_MOST_ROUNDS = 12
_SETTLED = 0.02**2  # a squared move of t, in standard deviations


@dataclass(frozen=True, eq=False)
class DesignEffects:
    """The δ, their directions under the curvature `H` at the likelihood's maximum, and δ₀."""

    values: Floats
    axes: Floats
    H: Floats
    floor: Floats
    typical: float

    @classmethod
    def of(cls, weighing: Floats, H: Floats, typical: float) -> Self:
        """Find them from the variance of the score total."""
        floor = _FLOOR * np.abs(np.diag(H)).mean() * np.eye(len(H))
        H = power(H, 1) + floor
        values, axes = eigh(weighing + typical * floor, H)
        return cls(values, axes, H, floor, typical)

    def at(self, H: Floats) -> Self:
        """Carry them to a point with another curvature.

        They are not measured again there. A prior that disagrees with the data leaves large
        residuals, which would pass for a large design effect, and so excuse the prior.
        """
        H = _positive(H) + self.floor
        return replace(self, axes=np.linalg.solve(covariance_map(self.H, H).T, self.axes), H=H)

    @property
    def weighing(self) -> Floats:
        """The variance of the score total."""
        return symmetric(self.tempering(self.values) @ self.H)

    def tempering(self, powers: Floats) -> Floats:
        """Give the matrix that multiplies a score by some power in each direction."""
        return self.H @ self.axes * powers @ self.axes.T


@dataclass(frozen=True, eq=False)
class Tempered:
    """The joint density of θ and of the standard normal e for which t = θ + ``noise @ e``.

    Attributes
    ----------
    priors
        Any density that has the prior of θ.
    further
        The quadratic that is added where the design knows more.
    """

    likelihood: Likelihood
    priors: PseudoPosterior
    effects: DesignEffects
    noise: Floats
    further: Mode

    @classmethod
    def about(
        cls, t: Floats, likelihood: Likelihood, priors: PseudoPosterior, effects: DesignEffects
    ) -> Self:
        """Build it with the likelihood's curvature at some t."""
        _, gradient, H = likelihood.expansion(t)
        effects = effects.at(H)
        deffs, typical = effects.values, effects.typical
        noise = effects.axes * np.sqrt(np.maximum(deffs - typical, 0))
        more = effects.tempering(np.maximum(1 / deffs - 1 / typical, 0))
        further = Mode(t, more @ gradient, symmetric(more @ effects.H))
        return cls(likelihood, priors, effects, noise, further)

    @cached_property
    def to_t(self) -> Floats:
        """The matrix that gives t from θ and e, laid end to end."""
        return np.hstack([np.eye(len(self.noise)), self.noise])

    @cached_property
    def _along_axes(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The map from a move in t to the δ's axes, and the quadratics on those axes.

        They are the slopes and the curvatures of `further`, which has no cross terms there, and
        the curvature of the likelihood's `rest`.
        """
        axes, (_, slope, bend) = self.effects.axes, self.further
        rest = symmetric(axes.T @ self.likelihood.rest.curvature @ axes)
        return self.effects.H @ axes, slope @ axes, quadratic(axes.T, bend), rest

    def log_densities(self, points: Floats) -> Floats:
        """Evaluate it at each row, with the penalties' precisions integrated out."""
        (theta, e), t = np.hsplit(points, 2), points @ self.to_t.T
        (to_axes, slopes, bends, rest), effects = self._along_axes, self.effects
        gaps, errors = (t - self.further.theta) @ to_axes, np.sqrt(effects.values)
        # However slight, a quadratic would cut off a heavy tail or blow it up. So one is followed
        # for one standard error if it is slight, and for seven if it is nearly all that is known.
        reach = errors * (1 + 6 * np.sqrt(np.maximum(1 - effects.values / effects.typical, 0)))
        held, near = gaps.clip(-reach, reach), gaps.clip(-4 * errors, 4 * errors)
        beyond = np.vecdot((gaps - near) @ rest, gaps + near) / 2
        data = (self.likelihood.values(t) + beyond) / effects.typical
        data += held @ slopes - held**2 @ bends / 2
        return data + self.priors.log_priors(theta) - np.vecdot(e, e) / 2

    def expansion(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Give its value at the prior's current precisions, its gradient and its curvature."""
        (theta, e), size = np.split(point, 2), len(self.noise)
        height, gradient, curvature = self.of_t(self.to_t @ point)
        height += self.priors.prior_height(theta) - float(e @ e) / 2
        gradient = gradient @ self.to_t + np.append(self.priors.prior_gradient(theta), -e)
        curvature = self.to_t.T @ curvature @ self.to_t
        curvature[:size, :size] += self.priors.prior_curvature(theta)
        curvature[size:, size:] += np.eye(size)
        return float(height), gradient, curvature

    def of_t(self, t: Floats) -> tuple[float, Floats, Floats]:
        """Expand what the data say of t."""
        height, gradient, curvature = self.likelihood.expansion(t)
        (centre, slope, bend), typical = self.further, self.effects.typical
        gap = t - centre
        height = height / typical + float(gap @ slope - gap @ bend @ gap / 2)
        return height, gradient / typical + slope - bend @ gap, curvature / typical + bend

    def of_theta(self, point: Floats) -> Expansion:
        """Expand what the data say of θ at a mode, with the noise integrated out."""
        _, gradient, curvature = self.of_t(self.to_t @ point)
        curvature = _positive(curvature)
        blur = np.eye(len(curvature)) + curvature @ self.noise @ self.noise.T
        information = symmetric(np.linalg.solve(blur, curvature))
        return self.priors.with_likelihood(np.split(point, 2)[0], gradient, information)


def at_its_mode(
    likelihood: Likelihood, priors: PseudoPosterior, effects: DesignEffects, start: Floats
) -> tuple[Tempered, Floats]:
    """Give the density that is built about its own mode, and that mode.

    A prior can hold θ so far from the data that the likelihood is not concave there, and its
    quadratic expansion then leads nowhere. The design effects are drawn towards δ₀ until it does.
    """
    for kept in (1, 0.5):
        values = effects.typical * (effects.values / effects.typical) ** kept
        with suppress(ConvergenceError, np.linalg.LinAlgError):
            return _settled(likelihood, priors, replace(effects, values=values), start)
    alike = replace(effects, values=np.full(len(start), effects.typical))
    return _settled(likelihood, priors, alike, start)


def _settled(
    likelihood: Likelihood, priors: PseudoPosterior, effects: DesignEffects, start: Floats
) -> tuple[Tempered, Floats]:
    """Build the density and find its mode in turn, with the penalties' typical precisions."""
    t = theta = start
    for _ in range(_MOST_ROUNDS):
        density = Tempered.about(t, likelihood, priors, effects)
        point = find_mode(density, np.append(theta, 0 * theta), 1e-4, steps=80).theta
        expansion, move = density.of_theta(point), density.to_t @ point - t
        t, theta, prior = t + move, expansion.centre, priors.prior
        precision, gradient = expansion.with_priors()
        pull = gradient + precision @ theta
        precisions = typical_precisions(prior.penalties, precision, pull, prior.precisions)
        distance = move @ density.effects.H @ move / effects.typical
        if distance < _SETTLED and np.allclose(precisions, prior.precisions, rtol=0.05):
            break
        priors = priors.with_prior(precisions=precisions)
    if not distance < 1 and np.ptp(effects.values):
        raise ConvergenceError("The adjusted posterior's mode did not settle.")
    return density, point


def _positive(curvature: Floats) -> Floats:
    """Take a negative curvature for its size, since none at all would leave a slope unchecked."""
    values, vectors = np.linalg.eigh(curvature)
    return vectors * np.abs(values) @ vectors.T
