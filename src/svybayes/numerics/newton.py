"""Find the mode of any smooth density."""

from typing import NamedTuple, Protocol

import numpy as np

from svybayes.errors import ConvergenceError
from svybayes.numerics.arrays import Floats


class Smooth(Protocol):
    """A density with two derivatives."""

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give the log density up to a constant, its gradient, and its negative Hessian."""


class Mode(NamedTuple):
    """A mode, with what is left of the gradient there, and the negative Hessian."""

    theta: Floats
    gradient: Floats
    curvature: Floats


def find_mode(
    density: Smooth,
    start: Floats,
    tolerance: float = 1e-10,
    longest: float = np.inf,
    steps: int = 200,
) -> Mode:
    """Climb to the mode by Newton's method.

    `tolerance` bounds the squared distance left, in posterior standard deviations, and `longest`
    the change of any coordinate in one step.
    """
    theta, (height, gradient, curvature) = start, density.expansion(start)
    for _ in range(steps if np.isfinite(curvature).all() else 0):
        units = 1 / np.sqrt(np.maximum(np.abs(np.diag(curvature)), 1e-300))
        values, vectors = np.linalg.eigh(curvature * units * units[:, None])
        # Far from the mode the density need not be concave; absolute values keep the step uphill.
        step = units * (vectors @ (units * gradient @ vectors / np.maximum(np.abs(values), 1e-14)))
        if gradient @ step < tolerance:
            return Mode(theta, gradient, curvature)
        step *= min(longest / np.abs(step).max(), 1)
        while True:
            with np.errstate(all="ignore"):
                reached, gradient, curvature = density.expansion(theta + step)
            uphill = reached >= height - 1e-13 * abs(height) and np.isfinite(curvature).all()
            if uphill or not step.any():
                break
            step = np.nan_to_num(step) / 2
        theta, height = theta + step, reached
    raise ConvergenceError(
        "The search for the pseudo-posterior's mode did not converge. Look for extreme values "
        "in the outcome and the predictors, or simplify the model."
    )
