"""Correct a sampler's draws of the pseudo-posterior for the design.

The closed form says how the design changes the posterior's mean and covariance. The draws are moved
by that much, and keep whatever the closed form lacks: their skew, their tails, and the effect of
any change to the program that made them. If the design changes nothing, nor does this.
"""

from dataclasses import dataclass

import numpy as np

from svybayes.adjust.points import Points
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.numerics.arrays import Floats

_NOISE_SEED = 25_000_000_000  # one that no sampler's own draws are likely to share


@dataclass(frozen=True, eq=False)
class Sampled:
    """A refinement by draws of θ, whose normal approximation has this mode and curvature."""

    theta: Floats
    method: str
    mode: Floats
    curvature: Floats

    def __call__(self, closed: ClosedForm) -> Refined:
        """Move the draws to the closed form."""
        covariance = closed.estimate.covariance(closed.variance)
        errors = corrected(self.theta - self.mode, np.linalg.inv(self.curvature), covariance)
        points = Points(
            plain=errors, tailed=errors, covariance=covariance, method=self.method, size=len(errors)
        )
        return Refined(closed.estimate, points)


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
