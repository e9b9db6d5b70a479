"""Combine priors with the information that the design really has, in closed form.

In the pseudo-posterior a prior competes with H, the information of n independent rows. The design
supplies H W⁻¹ H, where W is the variance of the score total. That may be fifty times less or fifty
times more.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from svybayes.adjust.influence import Expansion
from svybayes.models.penalties import penalty_diagonal, typical_precisions
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import symmetric

_POINTS = 64  # over which the penalties' precisions are averaged
_SCORES = np.array([-2.0, -1, 1, 2])  # at which that average is compared with a normal


@dataclass(frozen=True, eq=False)
class Combination:
    """A posterior mean, whose error is ``gain @ (the score total)`` plus the priors' own.

    Attributes
    ----------
    prior_variance
        The covariance of that second part.
    precisions
        Each penalty's typical λ.
    departures
        How far from normal the uncertainty in those leaves each entry of θ, if there are any.
    """

    mean: Floats
    gain: Floats
    prior_variance: Floats
    precisions: Floats
    departures: Floats | None = None

    def covariance(self, score_variance: Floats) -> Floats:
        """Give the sandwich, for some variance of the score total."""
        return symmetric(self.gain @ score_variance @ self.gain.T + self.prior_variance)

    def mapped(self, matrix: Floats, shift: Floats) -> "Combination":
        """Move the mean, and pass the error through a matrix."""
        variance = matrix @ self.prior_variance @ matrix.T
        return replace(
            self, mean=self.mean + shift, gain=matrix @ self.gain, prior_variance=variance
        )


def combine(expansion: Expansion, weighing: Floats) -> Combination:
    """Apply the priors to a normal likelihood whose score total has the variance `weighing`."""
    tempering = np.linalg.solve(weighing, expansion.curvature).T
    tempered = replace(
        expansion,
        gradient=tempering @ expansion.gradient,
        curvature=symmetric(tempering @ expansion.curvature),
    )
    estimate = normal_posterior(tempered)
    return replace(estimate, gain=estimate.gain @ tempering)


def normal_posterior(expansion: Expansion) -> Combination:
    """Apply Bayes's rule to an expansion as it stands, averaging over the penalties' precisions."""
    information, penalties = expansion.curvature, expansion.penalties
    precision, gradient = expansion.with_priors()
    if not penalties:
        covariance = np.linalg.inv(precision)
        from_priors = symmetric(covariance @ (precision - information) @ covariance)
        mean = expansion.centre + covariance @ gradient
        return Combination(mean, covariance, from_priors, np.zeros(0))

    pull = gradient + precision @ expansion.centre
    typical = typical_precisions(penalties, precision, pull, expansion.precisions)

    def given(precisions: Floats) -> Floats:
        return np.linalg.inv(
            precision + np.diag(penalty_diagonal(penalties, precisions, len(pull)))
        )

    # A Latin hypercube of each λ's own quantiles. It is the same whatever the fit's seed.
    at, rng, columns = given(typical), np.random.default_rng(0), []
    for penalty, current in zip(penalties, typical, strict=True):
        grid, mass = penalty.posterior(current, at @ pull, at)
        marks = (rng.permutation(_POINTS) + 0.5) / _POINTS
        columns.append(np.exp(np.interp(marks, np.cumsum(mass) - mass / 2, grid)))
    within, (means, variances) = 0 * precision, np.empty((2, _POINTS, len(pull)))
    for k, each in enumerate(map(given, np.transpose(columns))):
        within += each / _POINTS
        means[k], variances[k] = each @ pull, np.diag(each)
    total = within + np.cov(means.T, ddof=0)
    from_priors = symmetric(total - within @ information @ within)
    departures = _mixture_departures(means, variances)
    return Combination(means.mean(axis=0), within, from_priors, typical, departures)


def _mixture_departures(means: Floats, variances: Floats) -> Floats:
    """Compare each column's even mixture of normals with one normal of the same moments."""
    sds = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    marks = means.mean(axis=0) + _SCORES[:, None, None] * sds
    below = ndtr((marks - means) / np.sqrt(variances)).mean(axis=1)
    # As in `points.NEGLIGIBLE`, a departure is half as much again as the error in a quantile.
    return 1.5 * np.abs(ndtri(below.clip(1e-6, 1 - 1e-6)) - _SCORES[:, None]).max(axis=0)
