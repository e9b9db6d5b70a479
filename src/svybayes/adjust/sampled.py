"""Correct a sampler's draws of the pseudo-posterior for the design.

The closed form says how the design changes the posterior's mean and covariance. The draws are moved
by that much, and keep whatever the closed form lacks: their skew, their tails, and the effect of
any change to the program that made them. If the design changes nothing, nor does this.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from svybayes.adjust.influence import Influence
from svybayes.adjust.points import Points
from svybayes.adjust.refinement import ClosedForm, Refined, Refinement
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import quadratic

_EVEN = 0.7  # the share of the draws that must stay effective when they are weighted to a normal
_IN_TAILS, _GAPS = 5, 160  # at the end of a 95% interval
_NOISE_SEED = 25_000_000_000  # one that no sampler's own draws are likely to share


@dataclass(frozen=True, eq=False)
class Sampled:
    """A refinement by draws of θ, whose normal approximation has this mode and curvature.

    A target with a better `normal` approximation gives it both with and without the design.
    With their `log_densities`, the same draws can be weighted to stand for that normal, whose
    quantiles are known. It is a control variate, which cancels most of their Monte Carlo error.
    """

    theta: Floats
    method: str
    mode: Floats
    curvature: Floats
    log_densities: Floats | None = None
    normal: Refinement | None = None

    @classmethod
    def of(cls, influence: Influence, theta: Floats, method: str) -> Self:
        """Take draws that are on the user's scale to that of an influence."""
        assert influence.slope is not None
        assert influence.shift is not None
        assert influence.model_curvature is not None
        own = np.linalg.solve(influence.slope, (theta - influence.shift).T).T
        mode = influence.expansion.centre if influence.mode is None else influence.mode
        return cls(own, method, mode, influence.model_curvature)

    def __call__(self, closed: ClosedForm) -> Refined:
        """Move the draws to the closed form."""
        own, centre, before = Refined(closed.estimate), self.mode, np.linalg.inv(self.curvature)
        if self.normal is not None:
            plain = closed.without_design()
            own, unadjusted = self.normal(closed), self.normal(plain).estimate
            centre, before = unadjusted.mean, unadjusted.covariance(plain.weighing)
        covariance = own.estimate.covariance(closed.weighing)
        errors = corrected(self.theta - centre, before, covariance)
        points = Points(
            plain=errors, tailed=errors, covariance=covariance, method=self.method, size=len(errors)
        )
        points = self._controlled(points)
        noise = 0 if points.linear_masses is None else points.linear_masses @ errors
        shift = errors.mean(axis=0) - noise
        estimate = replace(own.estimate, mean=own.estimate.mean + shift)
        points = replace(points, plain=errors - shift, tailed=errors - shift)
        return Refined(estimate, points, None if own.peak is None else own.peak + shift)

    def _controlled(self, points: Points) -> Points:
        if self.log_densities is None:
            return points
        masses = softmax(
            -quadratic(self.theta - self.mode, self.curvature) / 2 - self.log_densities
        )
        unevenness = len(masses) * float(masses @ masses) - 1
        if not 1 / (1 + unevenness) > _EVEN:
            return points
        # The weights vary most in the tails, where the gaps between draws leave some noise too.
        size = len(masses) / (_IN_TAILS * unevenness + _GAPS / len(masses))
        return replace(points, linear=points.plain, linear_masses=masses, size=size)


def corrected(errors: Floats, before: Floats, after: Floats) -> Floats:
    """Take deviations that stand for one covariance to another, whatever θ's order and units.

    Where the design knows less than the rows suggest, they are stretched. Where it knows more, they
    are updated by that further information, as in an ensemble Kalman filter. That thins out their
    skew, which in such a direction is the weights' doing and not the data's.
    """
    root = np.linalg.cholesky(before)
    whiten = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(whiten @ after @ whiten.T)
    ratios = np.maximum(ratios, 0)
    kept = np.minimum(ratios, np.sqrt(ratios))
    z = errors @ whiten.T
    # The further information's own error is borrowed from no sampler, so it is the same each time.
    noise = np.random.default_rng(_NOISE_SEED).standard_normal(z.shape)
    noise -= noise.mean(axis=0)
    moved = z @ axes * kept + noise @ axes * np.sqrt(np.maximum(ratios - kept**2, 0))
    return moved @ (root @ axes).T
