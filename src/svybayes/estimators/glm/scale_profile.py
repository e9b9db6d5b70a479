"""Negative binomial regressions, whose ``cv`` can be far from normal on the log scale.

Counts that are truncated at zero fit almost as well when ``cv`` rises and the intercept falls, all
the way to Fisher's log series. Towards the Poisson the intercept settles instead. A straight line
through the mode leaves that ridge at both ends, and so cuts off both of the scale's tails.
"""

from dataclasses import replace
from typing import NamedTuple, Self, override

import numpy as np
from scipy.special import softmax

from svybayes.adjust import Expansion, Influence, Information, score_variance
from svybayes.adjust.marginals import Marginal
from svybayes.adjust.skew import Profiled
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.target import Regression
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import find_mode

_VAGUE = 0.2  # the standard deviation of its logarithm at which a scale may be near zero
_SHARP = 0.08  # the standard deviation of the scale's logarithm below which a normal curve will do
_CANCELLED = 1e-6  # a design effect so small leaves no spread to shape
_DEEPEST = 7.0  # the fall in log density at which a walk ends
_LONGEST, _GROWTH = 0.5, 1.3  # the first stride at most, and each one's ratio to the last
_MOST_STEPS = 12
_NEAR = 0.5  # a rise in log density that one Newton step measures well enough
_POINTS = 1000


class NegativeBinomialRegression(Regression):
    """A regression whose likelihood can keep rising as its scale goes to zero."""

    @override
    def influence(self, sample: Sample) -> Influence:
        influence = super().influence(sample)
        if np.linalg.inv(self.curvature)[-1, -1] <= _VAGUE**2:
            return influence
        refine = influence.refine
        assert isinstance(refine, Profiled)
        last = np.eye(len(self.mode))[-1:]
        others = refine.skewed[refine.skewed[:, -1] == 0]
        return replace(
            influence,
            expansion=_with_last_prior_in_likelihood(influence.expansion),
            refine=replace(refine, skewed=np.vstack([others, last])),
            # Near cv = 0 the likelihood is flat in log cv, so add the curvature of 2 that the
            # logarithm's Jacobian induces.
            extra_variance=2 * last.T @ last,
        )


class TruncatedNegativeBinomialRegression(NegativeBinomialRegression):
    """A hurdle model, whose coefficients can make up for a change in ``cv``, along a ridge."""

    @override
    def influence(self, sample: Sample) -> Influence:
        influence = super().influence(sample)
        refine = influence.refine
        assert isinstance(refine, Profiled)
        if refine.skewed[:, :-1].any():  # a coefficient's own skew comes first
            return influence
        density = self._without_pull_on_unidentified()
        marginals = scale_marginals(density, self.mode, self.curvature, sample)
        return replace(influence, refine=replace(refine, marginals=marginals))

    @override
    def _under_penalties(self, H: Floats, information: Information) -> Floats:
        return H  # on a ridge the cross terms nearly cancel the others, so they must match them


def _with_last_prior_in_likelihood(expansion: Expansion) -> Expansion:
    """Count the last parameter's prior with the likelihood, so that it is not weighed again."""
    assert expansion.prior_gradient is not None
    assert expansion.prior_curvature is not None
    last = np.eye(len(expansion.centre))[-1]
    slope, bend = last * expansion.prior_gradient, np.diag(last) * expansion.prior_curvature
    return replace(
        expansion,
        gradient=expansion.gradient + slope,
        curvature=expansion.curvature + bend,
        prior_gradient=expansion.prior_gradient - slope,
        prior_curvature=expansion.prior_curvature - bend,
    )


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
    top = _ProfilePoint.near(density, find_mode(density, mode, 1e-4).theta, deff)
    stride = min(np.sqrt(deff * own[-1]), _LONGEST)
    down, up = (_walk(density, top, deff, way * stride) for way in (-1, 1))
    points = [*down[::-1], top, *up]
    moves = np.array([point.theta for point in points]) - top.theta
    # How far along their tangent the coefficients have gone, in the metric of their curvature.
    pull = top.H[:-1, :-1] @ top.tangent[:-1]
    reach = moves[:, :-1] @ pull / (top.tangent[:-1] @ pull)

    offsets = np.linspace(moves[0, -1], moves[-1, -1], _POINTS)
    known = np.column_stack([[point.height for point in points], reach])
    heights, reach = CubicSpline(moves[:, -1], known)(offsets).T
    heights = heights + density.prior.scale.log_density(top.theta[-1] + offsets)
    return [Marginal(len(mode) - 1, offsets, softmax(heights), reach, top.theta[-1])]


class _ProfilePoint(NamedTuple):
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


def _walk(
    density: PseudoPosterior, point: _ProfilePoint, deff: float, stride: float
) -> list[_ProfilePoint]:
    """Follow the ridge one way, in lengthening strides, until no mass is left."""
    points, highest = [], -np.inf
    for _ in range(_MOST_STEPS):
        point = _ProfilePoint.near(density, point.theta + stride * point.tangent, deff)
        points.append(point)
        height = point.height + density.prior.scale.log_density(point.theta[-1:])[0]
        highest, stride = max(highest, height), _GROWTH * stride
        if height < highest - _DEEPEST:
            break
    return points
