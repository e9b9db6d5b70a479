"""The posterior of a scale that shares a curved ridge with the coefficients.

Counts that are truncated at zero fit almost as well when ``cv`` rises and the intercept falls, all
the way to Fisher's log series. Towards the Poisson the intercept settles instead. A straight line
through the mode leaves that ridge at both ends, and so cuts off both of the scale's tails.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from svybayes.adjust import score_variance
from svybayes.adjust.influence import Marginal
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import find_mode

_SHARP = 0.08  # the standard deviation of the scale's logarithm below which a normal curve will do
_CANCELLED = 1e-6  # a design effect so small leaves no spread to shape
_DEEPEST = 7.0  # the fall in log density at which a walk ends
_LONGEST, _GROWTH = 0.5, 1.3  # the first stride at most, and each one's ratio to the last
_MOST_STEPS = 12
_NEAR = 0.5  # a rise in log density that one Newton step measures well enough
_POINTS = 1000


def scale_marginals(
    density: PseudoPosterior, mode: Floats, H: Floats, sample: Sample
) -> list[Marginal]:
    """Integrate the coefficients out of θ's last entry, unless it is sharply determined.

    `mode` and `H` are the pseudo-posterior's mode and its curvature there.
    """
    own = np.linalg.inv(H)[-1]
    pushes = density.scores(mode) @ own[:, None]
    # Near zero the curvature is the logarithm's doing, and only the scores show the information.
    independent = min(density.weights @ pushes[:, 0] ** 2, own[-1])
    deff = float(score_variance(pushes, sample.design, sample.rows)[0, 0] / independent)
    sharp = own[-1] * max(deff, 1) < _SHARP**2 and not density.prior.scale.inverse_scale
    if sharp or not deff > _CANCELLED:
        return []
    from scipy.interpolate import CubicSpline  # slow to import

    # The likelihood is divided by the design effect, which the priors must survive.
    density = density.with_prior(precision=deff * density.prior.precision).merged()
    top = _Crest.near(density, find_mode(density, mode, 1e-4).theta, deff)
    stride = min(np.sqrt(deff * own[-1]), _LONGEST)
    down, up = (_walk(density, top, deff, way * stride) for way in (-1, 1))
    crests = [*down[::-1], top, *up]
    moves = np.array([crest.theta for crest in crests]) - top.theta
    # How far along their tangent the coefficients have gone, in the metric of their curvature.
    pull = top.H[:-1, :-1] @ top.tangent[:-1]
    reach = moves[:, :-1] @ pull / (top.tangent[:-1] @ pull)

    offsets = np.linspace(moves[0, -1], moves[-1, -1], _POINTS)
    known = np.column_stack([[crest.height for crest in crests], reach])
    heights, reach = CubicSpline(moves[:, -1], known)(offsets).T
    heights = heights + density.prior.scale.log_density(top.theta[-1] + offsets)
    return [Marginal(len(mode) - 1, offsets, softmax(heights), reach, top.theta[-1])]


class _Crest(NamedTuple):
    """The best coefficients for one scale, and the log of Laplace's integral over them."""

    theta: Floats
    H: Floats
    height: float

    @classmethod
    def near(cls, density: PseudoPosterior, theta: Floats, deff: float) -> Self:
        """Climb to it from a point with that scale. Its height leaves out the scale's prior."""
        for _ in range(_MOST_STEPS):
            height, gradient, H = density.expansion(theta)
            step = np.linalg.solve(H[:-1, :-1], gradient[:-1])
            theta, rise = theta + np.append(step, 0), step @ gradient[:-1] / 2
            if not abs(rise) > _NEAR * deff:
                break
        height += rise - density.prior.scale.log_density(theta[-1:])[0]
        return cls(theta, H, height / deff - np.linalg.slogdet(H[:-1, :-1])[1] / 2)

    @property
    def tangent(self) -> Floats:
        """How θ moves along the ridge for each unit of the scale's logarithm."""
        return np.append(-np.linalg.solve(self.H[:-1, :-1], self.H[:-1, -1]), 1)


def _walk(density: PseudoPosterior, crest: _Crest, deff: float, stride: float) -> list[_Crest]:
    """Follow the ridge one way, in lengthening strides, until no mass is left."""
    crests, highest = [], -np.inf
    for _ in range(_MOST_STEPS):
        crest = _Crest.near(density, crest.theta + stride * crest.tangent, deff)
        crests.append(crest)
        height = crest.height + density.prior.scale.log_density(crest.theta[-1:])[0]
        highest, stride = max(highest, height), _GROWTH * stride
        if height < highest - _DEEPEST:
            break
    return crests
