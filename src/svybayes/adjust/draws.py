"""Adjusted draws of θ: the sandwich's own, or the pseudo-posterior's stretched as published."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtrit

from svybayes.adjust.sandwich import Sandwich
from svybayes.adjust.shape import even_quantiles
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import covariance_map, power

_JITTER = 0.1
_FINE = 40_000  # draws, with which an interval's end errs by 0.013 standard deviations at most


@dataclass(frozen=True, eq=False)
class AdjustedDraws:
    """Draws of θ, with a row per draw.

    Attributes
    ----------
    plain
        The draws with the sandwich's covariance. Means are taken from these: with t tails, that
        of an odds ratio or a standard deviation would be infinite.
    tailed
        The same draws with t tails, which give the intervals.
    tails
        For each draw, the quantile of χ² that stretched it; None when there are no t tails.
    constrained
        Whether the columns may share a constraint, as a program's probabilities do.
    """

    plain: Floats
    tailed: Floats
    tails: Floats | None
    constrained: bool = False

    @classmethod
    def without_tails(cls, theta: Floats) -> "AdjustedDraws":
        """Wrap draws that are to be reported as they are."""
        return cls(theta, theta, None)


def draw(sandwich: Sandwich, count: int, rng: np.random.Generator) -> AdjustedDraws:
    """Draw from the adjusted posterior. In closed form, its mean and covariance are exact."""
    normal = rng.standard_normal((count, len(sandwich.covariance)))
    normal -= normal.mean(axis=0)
    spread = normal @ power(normal.T @ normal / count, -0.5) @ power(sandwich.covariance, 0.5)
    if (points := sandwich.points) is not None:
        floor = 1e-12 * np.trace(points.covariance) * np.eye(len(points.covariance))
        z = points.plain @ covariance_map(points.covariance + floor, sandwich.covariance).T
        if points.method == "nuts":  # Stan's first run stays in its chains
            spread = z[:count]
        elif len(z) == count and points.masses is None:
            spread = z if points.departures is None else rng.permutation(z)
        else:  # a little normal noise parts those that are taken twice
            masses = np.full(len(z), 1 / len(z)) if points.masses is None else points.masses
            taken = np.searchsorted(np.cumsum(masses[:-1]), rng.permutation(even_quantiles(count)))
            spread = np.sqrt(1 - _JITTER**2) * z[taken] + _JITTER * spread
    tails = rng.permutation(even_quantiles(count))
    tailed = spread * t_factors(tails, np.array([max(sandwich.df, 1.0)]))
    return AdjustedDraws(sandwich.restore(spread), sandwich.restore(tailed), tails)


def points_for(sandwich: Sandwich, gradient: Floats, variance: float, df: float) -> Floats:
    """Give many points z of the multivariate t in which one function has this variance and df.

    Along its gradient they are even quantiles, so only its curvature leaves any Monte Carlo error,
    and that is the same whatever the fit's seed.
    """
    rng, root = np.random.default_rng(0), power(sandwich.covariance, 0.5)
    axis = root @ gradient
    length = max(float(np.linalg.norm(axis)), np.finfo(float).tiny)
    axis /= length
    across = rng.standard_normal((_FINE, len(root)))
    across -= np.outer(across @ axis, axis)
    along = stdtrit(df, even_quantiles(_FINE))
    # Given one coordinate of a multivariate t, the others are t with one more degree of freedom.
    factors = np.sqrt((df + along**2) / rng.chisquare(df + 1, _FINE))
    root *= np.sqrt(variance) / length if variance else 1
    return (across * factors[:, None] + np.outer(along, axis)) @ root


def rescale_as_published(
    theta: Floats, sandwich: Sandwich, score_variance: Floats
) -> AdjustedDraws:
    """Apply Williams and Savitsky's adjustment, (θ − θ̄) R₂⁻¹ R₁ + θ̄, with Cholesky roots.

    It has no term for the prior and no t tails. `score_variance` is their estimate of J, whitened.
    """
    if np.linalg.matrix_rank(score_variance, rtol=1e-10) < len(score_variance):
        raise InputError(
            "The half-sample variance is singular: there are too many parameters for the design. "
            "Use the default adjustment."
        )
    z = sandwich.whiten(theta)
    mean = z.mean(axis=0)
    spread = (z - mean) @ np.linalg.cholesky(score_variance).T
    return AdjustedDraws.without_tails(sandwich.restore(mean + spread))


def t_factors(tails: Floats, df: Floats) -> Floats:
    """Give the factors √(df / χ²) that turn normal draws into t draws: a column for each df."""
    # Inverting χ² is slow, and neighbouring degrees of freedom differ by little.
    rounded = np.where(df < 30, np.round(df, 1), 1 / np.maximum(np.round(1 / df, 3), 1e-4))
    distinct, index = np.unique(rounded, return_inverse=True)
    return np.sqrt(distinct / chdtri(distinct, tails[:, None]))[:, index]
