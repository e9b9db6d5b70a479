"""The normal approximation to a user's program, where it has one."""

from dataclasses import dataclass

import numpy as np

from svybayes.engine.evaluator import Evaluator
from svybayes.errors import ConvergenceError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import inverse_root
from svybayes.numerics.newton import find_mode

STEP = 1e-3
"""The step of every numerical derivative, in posterior standard deviations."""

_RESCALINGS = 4
_MAX_SHIFT, _MAX_STRETCH = 1.0, 1.6  # of the draws' mean and spread, in its standard deviations


@dataclass(frozen=True, eq=False)
class NormalApproximation:
    """A mode, and the lower Cholesky factor of H⁻¹ there."""

    mode: Floats
    root: Floats

    def whiten(self, theta: Floats) -> Floats:
        """Map θ, with a row per point, to coordinates in which this is a standard normal."""
        return np.linalg.solve(self.root, (theta - self.mode).T).T

    def describes(self, draws: Floats, shift: float = _MAX_SHIFT) -> bool:
        """Tell whether draws are near enough to this normal for its curvature to speak for them."""
        z = self.whiten(draws)
        stretch = np.maximum(z.std(axis=0), 1 / z.std(axis=0))
        return bool(np.abs(z.mean(axis=0)).max() < shift and stretch.max() < _MAX_STRETCH)


def curvature(evaluator: Evaluator, centre: Floats, root: Floats) -> Floats:
    """Give the negative Hessian of the log density by z, where θ = centre + root z."""
    down, up = (evaluator.density(centre + sign * STEP * root.T)[1] for sign in (-1, 1))
    hessian = (down - up) @ root / (2 * STEP)
    return (hessian + hessian.T) / 2


def climb(evaluator: Evaluator, start: Floats) -> Floats:
    """Go most of the way to a mode, using gradients alone."""
    from scipy.optimize import minimize  # slow to import, and no other kind of fit needs it

    def depth(theta: Floats) -> tuple[float, Floats]:
        (height,), (gradient,) = evaluator.density(theta[None])
        finite = np.isfinite(height) and np.isfinite(gradient).all()
        return (-height, -gradient) if finite else (np.inf, np.zeros(len(theta)))

    with np.errstate(all="ignore"):
        return minimize(depth, start, jac=True, method="L-BFGS-B", options={"maxfun": 2000}).x


@dataclass
class _Differenced:
    """A program's density. Each curvature sets the next one's steps, so units do not matter."""

    evaluator: Evaluator
    root: Floats

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        (height,), (gradient,) = self.evaluator.density(theta[None])
        for _ in range(_RESCALINGS):
            hessian = curvature(self.evaluator, theta, root := self.root)
            if not (np.isfinite(hessian).all() and np.isfinite(gradient).all() and hessian.any()):
                return -np.inf, gradient, np.full_like(hessian, np.nan)
            values, vectors = np.linalg.eigh(hessian)
            sizes = np.maximum(np.abs(values), 1e-12 * np.abs(values).max())
            self.root = root @ vectors / np.sqrt(sizes)
            if np.allclose(np.log(sizes), 0, atol=1):
                break
        inverse = np.linalg.inv(root)
        return height, gradient, inverse.T @ hessian @ inverse


def approximate(evaluator: Evaluator, theta: Floats) -> NormalApproximation | None:
    """Finish the climb by Newton's method. Return None if there is no mode to be found."""
    try:
        with np.errstate(all="ignore"):
            mode = find_mode(
                _Differenced(evaluator, 1e-3 * np.eye(len(theta))), theta, 1e-8, steps=30
            )
        triangle = np.linalg.qr(inverse_root(mode.curvature).T, mode="r").T
    except (ConvergenceError, np.linalg.LinAlgError):
        return None
    return NormalApproximation(mode.theta, triangle * np.sign(np.diag(triangle)))
