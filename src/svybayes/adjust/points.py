"""Points that stand for a posterior which is not normal, and give any quantity its `Shape`."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from svybayes.adjust.shape import UNBOUNDED, Shape, even_quantiles
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power, quadratic
from svybayes.numerics.steps import smooth_step

NEGLIGIBLE, PLAIN = 0.08, 0.14
"""A departure from the normal that is left out, and one that is followed in full.

It is how far the density's contour at two standard deviations lies from a normal's, in standard
deviations. An interval's end errs by about two thirds of that. For a log rate, these are the
departures at 70 and at 23 events. Between them the correction comes in smoothly.
"""

HEAVIEST_TAILS = 5.0
"""The fewest degrees of freedom for points' tails. Heavier ones would waste most of them."""

# A point's escape makes a quantity infinite only if their cosine is above this. In a small sample
# the normal score often overshoots in some direction, and that says little of the others.
_ALONG = 0.9
_NORMAL_POINTS = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Points:
    """Deviations of θ from its centre, with a row for each point.

    Attributes
    ----------
    plain, tailed, df
        The points; and the same with the tails of a t on so many degrees of freedom.
    covariance
        That of the normal posterior which they refine. A quantity's own variance and degrees of
        freedom may differ, and then decide how far along its map an interval reaches.
    linear
        Where that normal posterior puts each of the `tailed` points, if they are paired with it.
    masses, linear_masses
        Their probabilities under the posterior, or else under that normal one, if they are unequal.
    departures
        Columns F such that a quantity departs from the normal by |gradient F|² over its variance.
        None if every quantity follows the points.
    share
        How far any quantity follows them, from 0 to 1.
    size
        The number of independent draws that would leave as much noise.
    method
        How they were found.
    stepped
        As in `Shape`.
    escapes
        For each point, any direction in which it stands for one that is infinitely far.
    """

    plain: Floats
    tailed: Floats
    covariance: Floats
    method: str
    df: float = np.inf
    linear: Floats | None = None
    masses: Floats | None = None
    linear_masses: Floats | None = None
    departures: Floats | None = None
    share: float = 1.0
    size: float = np.inf
    stepped: bool = False
    escapes: Floats | None = None

    @classmethod
    def normal(cls, covariance: Floats) -> Self:
        """Give those of a normal posterior, for a function of θ that is not linear."""
        z = normal_points(_NORMAL_POINTS, len(covariance)) @ power(covariance, 0.5)
        return cls(plain=z, tailed=z, linear=z, covariance=covariance, method="closed")

    def mapped(self, matrix: Floats) -> Self:
        """Pass them through a matrix."""
        return replace(
            self,
            plain=self.plain @ matrix.T,
            tailed=self.tailed @ matrix.T,
            covariance=matrix @ self.covariance @ matrix.T,
            linear=None if self.linear is None else self.linear @ matrix.T,
            escapes=None if self.escapes is None else self.escapes @ matrix.T,
            departures=None if self.departures is None else matrix @ self.departures,
        )

    def with_tails(self, df: float) -> Self:
        """Give paired points t tails, so that they reach as far as intervals do.

        To a sampler's own draws, which have no pairs, the tails would add as much noise as reach.
        """
        if self.linear is None or np.isfinite(self.df):
            return self
        factors = paired_factors(len(self.plain), df)
        return replace(self, tailed=self.plain * factors, linear=self.linear * factors, df=df)

    def shares(self, gradients: Floats) -> Floats:
        """Tell how far each quantity follows the points, from 0 to 1."""
        if self.departures is None:
            return np.ones(len(gradients))
        along = np.sum((gradients @ self.departures) ** 2, axis=1)
        return self.share * followed(
            along / np.maximum(quadratic(gradients, self.covariance), 1e-300)
        )

    def shape(self, gradients: Floats, errors: Floats, variance: Floats) -> Shape:
        """Give quantities' maps, from their errors at the `tailed` points and their variance."""
        if self.escapes is not None:
            along = self.escapes @ gradients.T
            lengths = np.outer(
                *(np.linalg.norm(each, axis=1) for each in (self.escapes, gradients))
            )
            errors = np.where(np.abs(along) > _ALONG * lengths, np.sign(along) * UNBOUNDED, errors)
        if self.linear is not None:
            linear = self.linear @ gradients.T
            shape = Shape.of_pairs(linear, errors, variance, self.masses, self.linear_masses)
        else:
            own = quadratic(gradients, self.covariance)
            shape = Shape.of_draws(errors, own).rescaled(variance)
        return replace(shape, size=self.size, stepped=self.stepped)


def followed(departures: Floats | float) -> Floats:
    """Give the share of each departure from the normal that is followed: a smooth step."""
    return smooth_step((departures - NEGLIGIBLE) / (PLAIN - NEGLIGIBLE))


@lru_cache(maxsize=8)
def normal_points(count: int, size: int) -> Floats:
    """Give standard normal points that are the same for every seed, and less noisy than draws.

    The second half are the opposites of the first, and each coordinate takes even quantiles.
    """
    rng, half = np.random.default_rng(0), count // 2
    points = rng.standard_normal((size, half)).T
    if half > 2 * size:
        points = points @ power(points.T @ points / half, -0.5)
    ranks = np.abs(points).argsort(axis=0).argsort(axis=0)
    points = np.sign(points) * ndtri((1 + even_quantiles(half)) / 2)[ranks]
    points = np.vstack([points, -points])
    points.flags.writeable = False
    return points


def paired_factors(count: int, df: float) -> Floats:
    """Give a column of factors √(df / χ²), which is the same for the two of an opposite pair."""
    half = -(-count // 2)
    # Inverting χ² is slow, and the factor is smooth in the normal score.
    nodes = np.linspace(-4, 4, 33)
    logs = np.log(df / chdtri(df, ndtr(nodes))) / 2
    scores = np.random.default_rng(1).permutation(ndtri(even_quantiles(half)))
    return np.exp(np.resize(np.interp(scores, nodes, logs), count))[:, None]
