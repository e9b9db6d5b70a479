"""A program's likelihood and prior near a point, told apart by running it on doubled weights.

Derivatives are by z, where θ = centre + root z, so that every step is a sensible one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np

from svybayes.engine.evaluator import Evaluator
from svybayes.estimators.program.contract import Program
from svybayes.estimators.program.normal import STEP, NormalApproximation, curvature
from svybayes.numerics.arrays import Floats, Ints

_WIDE_STEP = 0.01  # for second differences, which lose twice the digits


class Quadratic(NamedTuple):
    """A log density's value, gradient and negative Hessian."""

    height: float
    gradient: Floats
    curvature: Floats


class Surface(Protocol):
    """The log posterior of θ, with any latent parameters integrated out."""

    def parts(self, centre: Floats, root: Floats) -> tuple[Quadratic, Quadratic]:
        """Expand the weighted log-likelihood, and the log prior."""

    def scores(self, centre: Floats, root: Floats) -> Floats:
        """Give each row's score."""

    def curvatures(self, centre: Floats, root: Floats) -> Floats:
        """Give each PSU's part of the likelihood's curvature."""


@dataclass(frozen=True, eq=False)
class Plain:
    """The surface of a program with no latent parameters. `units` numbers its rows' PSUs from 0."""

    program: Program
    once: Evaluator
    twice: Evaluator
    units: Ints

    def parts(self, centre: Floats, root: Floats) -> tuple[Quadratic, Quadratic]:
        """Expand the weighted log-likelihood, and the log prior."""
        whole, doubled = (_expanded(each, centre, root) for each in (self.once, self.twice))
        likelihood = _less(doubled, whole)
        return likelihood, _less(whole, likelihood)

    def scores(self, centre: Floats, root: Floats) -> Floats:
        """Give each row's score."""
        return slopes(lambda at: self.program.log_lik(self.once, at[None])[0], centre, root, STEP)

    def curvatures(self, centre: Floats, root: Floats) -> Floats:
        """Give each PSU's part of the likelihood's curvature."""
        weights = self.program.weights[self.program.rows]

        def totals(at: Floats) -> Floats:
            return np.bincount(self.units, weights * self.program.log_lik(self.once, at[None])[0])

        return differenced(totals, centre, root)[2]


def averaged_prior(
    once: Evaluator, twice: Evaluator, draws: Floats, frame: NormalApproximation
) -> Quadratic:
    """Give the quadratic whose gradient best fits the log prior's over the posterior's draws.

    It is exact for a normal prior. By Stein's identity, the likelihood's own would make up the
    rest of the draws' precision, however far from normal they are.
    """
    gradients = (2 * once.density(draws)[1] - twice.density(draws)[1]) @ frame.root
    slopes = np.linalg.lstsq(frame.whiten(draws), gradients - gradients.mean(axis=0))[0]
    return Quadratic(0.0, gradients.mean(axis=0), -(slopes + slopes.T) / 2)


def slopes(
    function: Callable[[Floats], Floats], centre: Floats, root: Floats, step: float = _WIDE_STEP
) -> Floats:
    """Give the gradient of each of a function's values, as a row."""
    rises = [function(centre + each) - function(centre - each) for each in step * root.T]
    return np.transpose(rises) / (2 * step)


def differenced(
    function: Callable[[Floats], Floats], centre: Floats, root: Floats
) -> tuple[Floats, Floats, Floats]:
    """Give a function's values, and the gradient and negative Hessian of each."""
    steps, values, size = _WIDE_STEP * root.T, function(centre), root.shape[1]
    up, down = (np.array([function(centre + s * each) for each in steps]) for s in (1, -1))
    bends = up + down - 2 * values
    hessians = bends.T[:, :, None] * np.eye(size)
    for a, b in combinations(range(size), 2):
        both = sum(function(centre + s * (steps[a] + steps[b])) - values for s in (1, -1))
        hessians[:, a, b] = hessians[:, b, a] = (both - bends[a] - bends[b]) / 2
    return values, (up - down).T / (2 * _WIDE_STEP), -hessians / _WIDE_STEP**2


def _expanded(evaluator: Evaluator, centre: Floats, root: Floats) -> Quadratic:
    (height,), (gradient,) = evaluator.density(centre[None])
    return Quadratic(height, gradient @ root, curvature(evaluator, centre, root))


def _less(a: Quadratic, b: Quadratic) -> Quadratic:
    return Quadratic(a.height - b.height, a.gradient - b.gradient, a.curvature - b.curvature)
