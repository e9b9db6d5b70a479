"""The shape of a continuous outcome's residuals, which may be skewed or have long tails."""

from dataclasses import dataclass, replace

import numpy as np

from svybayes.numerics.arrays import Floats

_BINS = 20  # to a unit, near zero
_NARROWEST = 0.4  # a component's standard deviation, so that none shrinks onto a heap of ties
_FIRST_STEPS, _LATER_STEPS = 20, 3  # of the EM algorithm; a chain carries on where it left off


@dataclass(frozen=True, eq=False)
class ResidualShape:
    """A mixture of three normal densities, for residuals whose mean absolute value is 1.

    Attributes
    ----------
    shares, centres, sds
        The components.
    power
        The power of the density at which its score and the residual have a covariance of 1, as
        the true density's have. Slopes are then kept even if the mixture fits badly.
    """

    shares: Floats
    centres: Floats
    sds: Floats
    power: float = 1.0

    @classmethod
    def fitted(
        cls, residuals: Floats, weights: Floats, start: "ResidualShape | None"
    ) -> "ResidualShape":
        """Fit the mixture to a fine histogram of the residuals."""
        bins = np.round(_BINS * np.arcsinh(residuals)).astype(np.intp)
        bins -= bins.min()
        totals = np.bincount(bins, weights)
        points = np.bincount(bins, weights * residuals)[totals > 0] / totals[totals > 0]
        masses = totals[totals > 0] / totals.sum()

        shape = start or cls(np.array([0.45, 0.45, 0.1]), np.r_[-0.5, 0.5, 0], np.r_[1, 1, 2.0])
        for _ in range(_FIRST_STEPS if start is None else _LATER_STEPS):
            parts = shape._memberships(points) * masses
            shares = np.maximum(parts.sum(axis=1), 1e-12)
            centres = parts @ points / shares
            variances = np.vecdot(parts, (points - centres[:, None]) ** 2) / shares
            shape = cls(shares, centres, np.maximum(np.sqrt(variances), _NARROWEST))
        slopes = (points - shape.centres[:, None]) / shape.sds[:, None] ** 2
        scores = np.sum(shape._memberships(points) * slopes, axis=0)
        return replace(shape, power=1 / float(masses @ (scores * (points - masses @ points))))

    def log_density(self, residuals: Floats) -> Floats:
        """Give the log density, up to a constant."""
        logs = self._logs(residuals)
        top = logs.max(axis=0)
        return np.asarray(self.power * (top + np.log(np.exp(logs - top).sum(axis=0))))

    def _logs(self, residuals: Floats) -> Floats:
        z = (residuals - self.centres[:, None]) / self.sds[:, None]
        return np.asarray(np.log(self.shares / self.sds)[:, None] - z**2 / 2)

    def _memberships(self, residuals: Floats) -> Floats:
        logs = self._logs(residuals)
        densities = np.exp(logs - logs.max(axis=0))
        return np.asarray(densities / densities.sum(axis=0))
