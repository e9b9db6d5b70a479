"""A linear regression as a target. Least squares puts its search at the mode from the start."""

from typing import override

import numpy as np

from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.target import Regression
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import Mode, find_mode


class LinearRegression(Regression):
    """A regression of a normal outcome."""

    @staticmethod
    @override
    def climb(density: PseudoPosterior, start: Floats) -> tuple[PseudoPosterior, Mode]:
        if density.prior.penalties:
            return density.climb(start)
        (X,), y, weights = density.X, density.y, density.weights
        total = weights.sum()
        beta = (weights * y) @ X / total  # all columns but those with t priors are orthonormal
        variance = weights @ (y - X @ beta) ** 2 / total
        # The scale's prior moves its logarithm by one Newton step.
        log_sigma = np.log([variance]) / 2
        log_sigma += density.prior.scale.derivatives(log_sigma)[0] / (2 * total)
        return density, find_mode(density, np.append(beta, log_sigma), 1e-8)
