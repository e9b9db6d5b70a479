"""Find the mode of any smooth density."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import splu

from svybayes.errors import ConvergenceError
from svybayes.numerics.arrays import Floats


class Smooth(Protocol):
    """A density with two derivatives."""

    def expansion(self, theta: Floats) -> tuple[float, Floats, Any]:
        """Give the log density up to a constant, its gradient, and its negative Hessian.

        The Hessian of a concave density may be a `csr_array`.
        """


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
    for _ in range(steps if _is_finite(curvature) else 0):
        step = _newton_step(gradient, curvature)
        if gradient @ step < tolerance:
            return Mode(theta, gradient, curvature)
        step *= min(longest / np.abs(step).max(), 1)
        while True:
            with np.errstate(all="ignore"):
                reached, gradient, curvature = density.expansion(theta + step)
            uphill = reached >= height - 1e-13 * abs(height) and _is_finite(curvature)
            if uphill or not step.any():
                break
            step = np.nan_to_num(step) / 2
        theta, height = theta + step, reached
    raise ConvergenceError(
        "The search for the pseudo-posterior's mode did not converge. Look for extreme values "
        "in the outcome and the predictors, or simplify the model."
    )


def _newton_step(gradient: Floats, curvature: Any) -> Floats:
    if isinstance(curvature, csr_array):
        return splu(csc_array(curvature)).solve(gradient)
    units = 1 / np.sqrt(np.maximum(np.abs(np.diag(curvature)), 1e-300))
    values, vectors = np.linalg.eigh(curvature * units * units[:, None])
    # Far from the mode the density need not be concave; absolute values keep the step uphill.
    step: Floats = vectors @ (units * gradient @ vectors / np.maximum(np.abs(values), 1e-14))
    return np.asarray(units * step)


def _is_finite(curvature: Any) -> bool:
    numbers = curvature.data if isinstance(curvature, csr_array) else curvature
    return bool(np.isfinite(numbers).all())
