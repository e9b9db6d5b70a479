"""A linear regression as a target. Least squares puts its search at the mode from the start."""

from dataclasses import replace
from typing import override

import numpy as np

from svybayes.adjust import Influence
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.target import Regression
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import quadratic
from svybayes.numerics.newton import Mode, find_mode

_LEVERAGES = (0.005, 0.01)  # mean ones, at which their differences begin to count, and do in full
_MOST_LEVERAGE = 0.5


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

    @override
    def influence(self, sample: Sample) -> Influence:
        influence = super().influence(sample)
        if not (lost := self._lost_by_heavy_rows(influence)):
            return influence
        hidden = np.zeros_like(self.curvature)
        hidden[-1, -1] = lost
        if influence.hidden_variance is not None:
            hidden += influence.hidden_variance
        return replace(influence, hidden_variance=hidden)

    def _lost_by_heavy_rows(self, influence: Influence) -> float:
        """Give what the variance of σ's score lacks because the fit follows heavy rows closest.

        Each residual is put at the mean leverage, which the likelihood allows for by itself.
        """
        (X,), weights, count = (
            self.posterior.X,
            self.posterior.weights,
            self.posterior.n_coefficients,
        )
        share = float(np.interp(count * (weights @ weights) / len(X) ** 2, _LEVERAGES, [0, 1]))
        if not share:
            return 0.0
        bread = np.linalg.inv(influence.fitted_curvature[:count, :count])
        leverages = weights * influence.information.per_row[:, 0, 0] * quadratic(X, bread)
        kept = 1 - np.minimum(leverages, _MOST_LEVERAGE)
        scores = self.posterior.derivatives(self.maximum.theta)[:, -1]  # squared residuals, less 1
        restored = (scores + 1) * (np.average(kept, weights=weights) / kept) ** 2 - 1
        return share * max(float(weights**2 @ (restored**2 - scores**2)), 0)
