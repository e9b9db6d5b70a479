"""Adjusted draws of θ: from the sandwich alone, or by stretching the pseudo-posterior's."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from svybayes.adjust.sandwich import Sandwich
from svybayes.adjust.skew import SCORES
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power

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
    """

    plain: Floats
    tailed: Floats
    tails: Floats | None

    @classmethod
    def without_tails(cls, theta: Floats) -> "AdjustedDraws":
        """Wrap draws that are to be reported as they are."""
        return cls(theta, theta, None)

    def shuffled(self, rng: np.random.Generator) -> "AdjustedDraws":
        """Give the same draws in a random order."""
        order = rng.permutation(len(self.plain))
        tails = None if self.tails is None else self.tails[order]
        return AdjustedDraws(self.plain[order], self.tailed[order], tails)


def draw(sandwich: Sandwich, count: int, rng: np.random.Generator) -> AdjustedDraws:
    """Draw from the adjusted posterior in closed form, with its exact mean and covariance."""
    spread = shaped_spread(sandwich.covariance, sandwich.skewed, sandwich.shapes, count, rng)
    return _with_tails(sandwich, 0, spread, rng)


def shaped_spread(
    covariance: Floats, skewed: Floats, shapes: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Draw about zero, normally except along the `skewed` directions."""
    root = power(covariance, 0.5)
    normal = rng.standard_normal((count, len(root)))
    normal -= normal.mean(axis=0)
    normal = normal @ power(normal.T @ normal / count, -0.5)
    spread = normal @ root
    for direction, shape in zip(skewed.T, shapes, strict=True):
        along = normal @ np.linalg.lstsq(root, direction)[0]
        bent = np.interp(ndtri(even_quantiles(count)), SCORES, shape)[along.argsort().argsort()]
        spread += np.outer(bent - along, direction)
    return spread


def fixed_points(sandwich: Sandwich, count: int) -> Floats:
    """Give points z, in opposite pairs, that stand for the sandwich's t whatever the seed."""
    rng, half = np.random.default_rng(0), count // 2
    normal = rng.standard_normal((half, len(sandwich.covariance)))
    if half > 2 * normal.shape[1]:
        normal = normal @ power(normal.T @ normal / half, -0.5)
    # Heavier tails than these would spend the points where no interval ends.
    factors = t_factors(even_quantiles(half), np.array([max(sandwich.df, 5.0)]))
    points = normal * factors @ power(sandwich.covariance, 0.5)
    return np.vstack([points, -points])


def draw_along(sandwich: Sandwich, gradient: Floats, variance: float, df: float) -> AdjustedDraws:
    """Draw finely for one function of θ, given its own variance and degrees of freedom.

    Along its gradient the draws are even quantiles, so only its curvature leaves any Monte Carlo
    error, and that is the same whatever the fit's seed.
    """
    rng, root = np.random.default_rng(0), power(sandwich.covariance, 0.5)
    axis, marks = root @ gradient, even_quantiles(_FINE)
    length = max(float(np.linalg.norm(axis)), np.finfo(float).tiny)
    axis /= length
    across = rng.standard_normal((_FINE, len(root)))
    across -= np.outer(across @ axis, axis)
    along = stdtrit(df, marks)
    # Given one coordinate of a multivariate t, the others are t with one more degree of freedom.
    factors = np.sqrt((df + along**2) / rng.chisquare(df + 1, _FINE))
    root *= np.sqrt(variance) / length if variance else 1
    plain = (across + np.outer(ndtri(marks), axis)) @ root
    tailed = (across * factors[:, None] + np.outer(along, axis)) @ root
    return AdjustedDraws(sandwich.restore(plain), sandwich.restore(tailed), marks)


def rescale(theta: Floats, sandwich: Sandwich, rng: np.random.Generator) -> AdjustedDraws:
    """Give the pseudo-posterior's draws the sandwich's centre and covariance, keeping their shape.

    The symmetric root of the whitened covariance is the identity when the design adds nothing,
    reflects nothing, and does not depend on the order or units of the parameters.
    """
    z = sandwich.whiten(theta)
    mean = z.mean(axis=0)
    values, vectors = np.linalg.eigh(sandwich.covariance)
    stretch = np.sqrt(np.maximum(values, 0))
    # Skewness puts the mean some way from the mode. Where the draws are narrowed, that gap must
    # narrow with them, or the interval would close in on a point away from the estimate.
    gap = (mean - sandwich.whiten(sandwich.mode[None])[0]) @ vectors * np.minimum(stretch, 1)
    return _with_tails(sandwich, gap @ vectors.T, (z - mean) @ (vectors * stretch) @ vectors.T, rng)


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


def even_quantiles(count: int) -> Floats:
    """Give evenly spaced probabilities, which add less noise than random ones."""
    return (np.arange(count) + 0.5) / count


def t_factors(tails: Floats, df: Floats) -> Floats:
    """Give the factors √(df / χ²) that turn normal draws into t draws: a column for each df."""
    # Inverting χ² is slow, and neighbouring degrees of freedom differ by little.
    rounded = np.where(df < 30, np.round(df, 1), 1 / np.maximum(np.round(1 / df, 3), 1e-4))
    distinct, index = np.unique(rounded, return_inverse=True)
    return np.sqrt(distinct / chdtri(distinct, tails[:, None]))[:, index]


def _with_tails(
    sandwich: Sandwich, mean: Floats | float, spread: Floats, rng: np.random.Generator
) -> AdjustedDraws:
    tails = rng.permutation(even_quantiles(len(spread)))
    tailed = spread * t_factors(tails, np.array([max(sandwich.df, 1.0)]))
    return AdjustedDraws(sandwich.restore(mean + spread), sandwich.restore(mean + tailed), tails)
