"""Give the closed form the marginal posteriors that a target has integrated by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from svybayes.adjust.combine import Combination
from svybayes.adjust.points import Points, normal_points
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.adjust.shape import even_quantiles
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power

SCORES = np.linspace(-4.5, 4.5, 91)
"""The normal scores at which a skewed direction's quantiles are recorded."""

_POINTS = 4000
_DEPARTURE = 10  # so that a quantity follows a direction that holds a hundredth of its variance


@dataclass(frozen=True, eq=False)
class Marginal:
    """The adjusted posterior of one entry of θ, on a grid of `offsets` from the centre.

    The other entries follow it as if it had moved by `reach`. They settle as log τ falls, say.
    """

    place: int
    offsets: Floats
    masses: Floats
    reach: Floats


@dataclass(frozen=True, eq=False)
class Marginals:
    """A refinement by the posteriors of some entries of θ, each given the ones before it."""

    marginals: Sequence[Marginal]

    def __call__(self, closed: ClosedForm) -> Refined:
        """Reshape the closed form along each."""
        estimate, skewed, shapes = with_marginals(closed.estimate, self.marginals, closed.variance)
        return Refined(estimate, points_along(estimate.covariance(closed.variance), skewed, shapes))


def points_along(covariance: Floats, skewed: Floats, shapes: Floats) -> Points | None:
    """Give points that are normal except along any `skewed` directions, which have `shapes`."""
    if not skewed.size:
        return None
    root = power(covariance, 0.5)
    normal = normal_points(_POINTS, len(root))
    exact = _bent_along(normal, root, skewed, shapes)
    return Points(
        plain=exact,
        tailed=exact,
        linear=normal @ root,
        covariance=covariance,
        departures=np.sqrt(_DEPARTURE) * skewed,
        method="quadrature",
    )


def shaped_spread(
    covariance: Floats, skewed: Floats, shapes: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Draw about zero, normally except along the `skewed` directions."""
    root = power(covariance, 0.5)
    normal = rng.standard_normal((count, len(root)))
    normal -= normal.mean(axis=0)
    return _bent_along(normal @ power(normal.T @ normal / count, -0.5), root, skewed, shapes)


def _bent_along(normal: Floats, root: Floats, skewed: Floats, shapes: Floats) -> Floats:
    spread, scores = normal @ root, ndtri(even_quantiles(len(normal)))
    for direction, shape in zip(skewed.T, shapes, strict=True):
        along = normal @ np.linalg.lstsq(root, direction)[0]
        bent = np.interp(scores, SCORES, shape)[along.argsort().argsort()]
        spread += np.outer(bent - along, direction)
    return spread


def with_marginals(
    estimate: Combination, marginals: Sequence[Marginal], J: Floats
) -> tuple[Combination, Floats, Floats]:
    """Give the estimate the marginals' moments; and give their directions and shapes."""
    covariance, shapes = estimate.covariance(J), []
    directions, duals = list[Floats](), list[Floats]()
    for marginal in marginals:
        function = np.eye(len(J))[marginal.place]
        variance = function @ covariance @ function
        step = covariance @ function / np.sqrt(variance)
        covariance = covariance - np.outer(step, step)  # so later directions are independent of it
        unit, mass = step[marginal.place], marginal.masses
        fine, reach = marginal.offsets / unit, marginal.reach / unit
        mean, followed = fine @ mass, reach @ mass
        sd, spread = np.sqrt(np.square([fine - mean, reach - followed]) @ mass)
        own = function * unit
        direction = sd * own + spread * (step - own)
        # The stretch must leave the earlier directions alone.
        dual = function - sum((function @ d) * e for d, e in zip(directions, duals, strict=True))
        stretch = np.eye(len(step)) + np.outer(direction - step, dual) / np.sqrt(variance)
        directions.append(direction)
        duals.append(dual / (function @ direction))
        estimate = estimate.mapped(stretch, mean * own + followed * (step - own))
        shapes.append((np.interp(ndtr(SCORES), np.cumsum(mass) - mass / 2, fine) - mean) / sd)
    count = len(directions)
    return (
        estimate,
        np.reshape(directions, (count, len(J))).T,
        np.reshape(shapes, (count, len(SCORES))),
    )
