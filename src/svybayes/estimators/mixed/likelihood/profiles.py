"""The marginal density of each variance parameter that is far from normal."""

from dataclasses import dataclass

import numpy as np

from svybayes.errors import ConvergenceError
from svybayes.estimators.mixed.likelihood.estimation import Solution
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.weights.pairs import overlap
from svybayes.numerics.arrays import Floats, Ints

# A parameter's skew is left out below the first standard deviation, and is whole from the second.
_VAGUE = (0.06, 0.1)
_STRIDES = (1.3, 1.6, 2.0, 3.0, 4.5)  # in standard deviations
_DROP = 6.0  # in log density, after which the walk stops
_TOLERANCE = 3e-3


@dataclass(frozen=True, eq=False)
class Profile:
    """The weighted log-likelihood along one hyperparameter, and the log prior, on a fine grid.

    It is given the hyperparameters that were profiled before it, with the rest at their best. Those
    follow its standard deviation or correlation, whose change is `reach` in units of the offsets.

    Where the parameter is nearly normal, only a `share` of the profile counts, and the rest is the
    parabola of its `curvature`. So no estimate jumps when a parameter is first profiled.
    """

    place: int
    offsets: Floats
    likelihood: Floats
    prior: Floats
    reach: Floats
    curvature: float
    share: float

    def masses(self, design_effect: float) -> Floats:
        """Give the posterior probabilities, when the likelihood is worth so many times less."""
        heights = self.likelihood / design_effect + self.prior
        parabola = -self.curvature * self.offsets**2 / (2 * design_effect)
        heights = self.share * heights + (1 - self.share) * parabola
        mass = np.exp(heights - heights.max())
        return np.asarray(mass / mass.sum())


def profiles(solution: Solution, design_effects: Floats) -> list[Profile]:
    """Profile the hyperparameters that are vague or have a stated prior, given design effects."""
    mode = solution.mode
    model, centre, found = mode.model, mode.state.hyperparameters, []
    variances = np.diag(np.linalg.inv(mode.hyper_curvature)) * design_effects
    free = np.ones(len(centre), dtype=bool)
    shares = np.interp(np.sqrt(variances[: model.n_reported]), _VAGUE, (0, 1))
    shares[list(model.prior.scales)] = 1
    for place in np.flatnonzero(shares).tolist():
        from scipy.interpolate import CubicSpline  # slow to import, and large fits need none

        covariance = np.linalg.inv(mode.hyper_curvature[np.ix_(free, free)])
        curvature = 1 / np.diag(covariance)[free[:place].sum()]
        free[place] = False
        offsets, heights = _walk(mode, place, np.flatnonzero(free), design_effects[place])
        fine = np.linspace(3 * offsets[0], 2 * offsets[-1], 801)
        points = centre + np.outer(np.append(offsets, fine), np.eye(len(centre))[place])
        at_nodes, prior = np.split(model.log_priors(points)[0][:, place], [len(offsets)])
        curve = CubicSpline(offsets, heights - model.prior_weights[place] * at_nodes)
        inside = fine.clip(offsets[0], offsets[-1])
        # Beyond the walk the likelihood levels off, or goes on falling.
        beyond = np.minimum(curve(inside, 1) * (fine - inside), 0)
        heights = curve(inside) + beyond
        if solution.blocks is not None and place == model.n_auxiliary:
            # A quasi-likelihood: each step counts by the design effect that it would have there.
            growth = overlap(solution.whole, fine) ** solution.pair_share
            heights = np.cumsum(np.diff(heights, prepend=heights[0]) / growth)
        angle = centre[place]
        turned = (np.tanh(angle + fine) - np.tanh(angle)) * np.cosh(angle) ** 2
        reach = np.expm1(np.minimum(fine, 2)) if model.is_log[place] else turned
        found.append(Profile(place, fine, heights, prior, reach, curvature, shares[place]))
    return found


def _walk(mode: Mode, place: int, others: Ints, deff: float) -> tuple[Floats, Floats]:
    """Step out from the mode on either side, keeping the `others` near their best values."""
    H, centre = mode.hyper_curvature, mode.state
    inverse = np.linalg.inv(H[np.ix_(others, others)])
    slope = -inverse @ H[others, place]
    sd = min(np.sqrt(deff / (H[place, place] + H[place, others] @ slope)), 0.7)
    heights = {0.0: 0.0}
    for sign in (-1, 1):
        state, point, rate, offset = centre, centre.hyperparameters, slope, 0.0
        earlier = None
        for stride in sign * sd * np.array(_STRIDES):
            moved, offset = point.copy(), offset + stride
            moved[place] += stride
            moved[others] += rate * stride
            try:
                state, earlier = mode.model.solve(moved, state, _TOLERANCE, earlier), state
            except ConvergenceError:  # the effects are by now implausibly large
                heights[offset] = min(heights.values()) - 2 * _DROP * deff
                break
            correction = np.clip(inverse @ state.gradient[others], -1, 1)
            rise = correction @ state.gradient[others] / 2
            heights[offset] = state.log_density + float(rise) - centre.log_density
            if heights[offset] < -_DROP * deff:
                break
            best = moved.copy()
            best[others] += correction
            # The others depend on a variance itself, so they settle as its logarithm falls.
            rate, point = (best - point)[others] / stride * np.exp(min(2 * stride, 0)), best
    offsets = np.array(sorted(heights))
    return offsets, np.array([heights[offset] for offset in offsets])
