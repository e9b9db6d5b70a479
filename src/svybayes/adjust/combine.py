"""Combine priors with the information that the design really has.

In the pseudo-posterior a prior competes with H, the information of n independent rows. The design
supplies H J⁻¹ H, which may be fifty times less or fifty times more.
"""

from dataclasses import dataclass, replace

import numpy as np

from svybayes.adjust.influence import Expansion
from svybayes.models.penalties import penalty_diagonal, typical_precisions
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import symmetric

_POINTS = 64  # over which the penalties' precisions are averaged
_DF_PER_DIRECTION = 6  # with as many for each direction that a prior holds, J is half trusted


@dataclass(frozen=True, eq=False)
class Combination:
    """A posterior mean, whose error is ``gain @ (the score total)`` plus the priors' own.

    Attributes
    ----------
    prior_variance
        The covariance of that second part.
    precisions
        Each penalty's typical λ.
    """

    mean: Floats
    gain: Floats
    prior_variance: Floats
    precisions: Floats

    def covariance(self, score_variance: Floats) -> Floats:
        """Give the sandwich, for some variance of the score total."""
        return symmetric(self.gain @ score_variance @ self.gain.T + self.prior_variance)

    def mapped(self, matrix: Floats, shift: Floats) -> "Combination":
        """Move the mean, and pass the error through a matrix."""
        variance = matrix @ self.prior_variance @ matrix.T
        return replace(
            self, mean=self.mean + shift, gain=matrix @ self.gain, prior_variance=variance
        )


def combine(expansion: Expansion, J: Floats, working: Floats, df: int) -> Combination:
    """Apply the penalties and then the priors, given the design's and the working variance."""
    estimate = _penalised(expansion, working)
    precision, gradient = expansion.prior_curvature, expansion.prior_gradient
    if precision is None or gradient is None:
        return estimate
    V, identity = (
        _weighing(estimate.covariance(J), estimate.covariance(working), precision, df),
        np.eye(len(J)),
    )
    # Kalman's form of the precision-weighted mean, which inverts neither V nor the prior.
    keep = np.linalg.inv(identity + V @ precision)
    pull = gradient - precision @ (estimate.mean - expansion.centre)
    updated = estimate.mapped(keep, keep @ V @ pull)
    own = keep @ V @ precision @ V @ keep.T
    return replace(updated, prior_variance=updated.prior_variance + own)


def _weighing(design: Floats, working: Floats, precision: Floats, df: int) -> Floats:
    """Give the covariance to weigh priors against.

    The design's is right whatever the working model, but too noisy to weigh many priors at once.
    """
    size = len(design)
    held = size - np.trace(np.linalg.inv(np.eye(size) + working @ precision))
    trust = df**4 / max(df**4 + (_DF_PER_DIRECTION * held) ** 4, 1)
    root = np.linalg.cholesky(working)
    ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, design).T))
    # Noise seldom takes a ratio far below Marchenko and Pastur's edge, so such a one is real.
    edge = max(1 - np.sqrt(size / max(df, 1)), 0) ** 2
    believed = np.clip(3 * ratios / edge, 0, 1) if edge else 1
    return (root @ axes * (trust * ratios + (1 - trust) * believed)) @ (root @ axes).T


def _penalised(expansion: Expansion, working: Floats) -> Combination:
    """Give the estimate under the penalties alone, averaged over their precisions."""
    H, centre, penalties = expansion.curvature, expansion.centre, expansion.penalties
    if not penalties:
        bread = np.linalg.inv(H)
        return Combination(centre + bread @ expansion.gradient, bread, 0 * H, np.zeros(0))

    tempering = np.linalg.solve(working, H).T
    information = symmetric(tempering @ H)
    pull = tempering @ expansion.gradient + information @ centre
    typical = typical_precisions(penalties, information, pull, expansion.precisions)

    def covariance(precisions: Floats) -> Floats:
        return np.linalg.inv(information + np.diag(penalty_diagonal(penalties, precisions, len(H))))

    # A Latin hypercube of each λ's own quantiles. It is the same whatever the fit's seed.
    at, rng, columns = covariance(typical), np.random.default_rng(0), []
    for penalty, current in zip(penalties, typical, strict=True):
        grid, mass = penalty.posterior(current, at @ pull, at)
        marks = (rng.permutation(_POINTS) + 0.5) / _POINTS
        columns.append(np.exp(np.interp(marks, np.cumsum(mass) - mass / 2, grid)))
    within, means = 0 * H, []
    for each in map(covariance, np.transpose(columns)):
        within += each / _POINTS
        means.append(each @ pull)
    total = within + np.cov(np.transpose(means), ddof=0)
    prior_variance = symmetric(total - within @ information @ within)
    return Combination(np.mean(means, axis=0), within @ tempering, prior_variance, typical)
