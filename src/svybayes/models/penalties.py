"""The prior of a penalised term, such as a spline's departures from its polynomial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svybayes.numerics.arrays import Bools, Floats

_LOG_PRECISIONS = np.linspace(-14, 14, 281)
_SETTLED, _MAX_ROUNDS = 1e-3, 100


@dataclass(frozen=True, eq=False)
class Penalty:
    """Coefficients that are independent normals about zero, with a shared Gamma precision λ.

    Attributes
    ----------
    members
        Which coefficients they are. The coefficients come first in θ.
    shape, rate
        The prior of λ. Stan's programs read both as data. The customary shape of 1 flattens a
        curve that the data show only faintly, and its band then covers too seldom.
    is_t_prior
        Whether it stands for one coefficient's t prior, and so had no part in the estimate that
        the design's variance is taken at.
    """

    members: Bools
    shape: float = 0.25
    rate: float = 1.0
    is_t_prior: bool = False

    def log_prior(self, log_precision: Floats) -> Floats:
        """Give the log density of log λ, up to a constant."""
        return self.shape * log_precision - self.rate * np.exp(log_precision)

    def log_marginal(self, beta: Floats) -> Floats:
        """Give the log density of each row of θ with λ integrated out, up to a constant."""
        roughness = np.sum(beta[..., np.flatnonzero(self.members)] ** 2, axis=-1)
        return -(self.shape + self.members.sum() / 2) * np.log(self.rate + roughness / 2)

    def posterior(self, current: float, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Give a grid of log λ and its probabilities, from θ's normal posterior at one λ."""
        # On the members' principal axes, the likelihood with the rest of θ integrated out is a
        # product, so it is in closed form at every λ.
        own = np.flatnonzero(self.members)
        variances, axes = np.linalg.eigh(covariance[np.ix_(own, own)])
        information = np.maximum(1 / variances - current, 0)
        pulls = mean[own] @ axes / variances
        grid = _LOG_PRECISIONS + np.log(self.shape / self.rate) - 8
        totals = information + np.exp(grid)[:, None]
        heights = np.sum(grid[:, None] - np.log(totals) + pulls**2 / totals, axis=1) / 2
        heights += self.log_prior(grid)
        mass = np.exp(heights - heights.max())
        return grid, mass / mass.sum()


def penalty_diagonal(penalties: Sequence[Penalty], precisions: Floats, size: int) -> Floats:
    """Give the precision that the penalties lend each entry of θ."""
    lent = np.zeros(size)
    for penalty, precision in zip(penalties, precisions, strict=True):
        lent[np.flatnonzero(penalty.members)] += precision
    return lent


def typical_precisions(
    penalties: Sequence[Penalty], information: Floats, pull: Floats, start: Floats
) -> Floats:
    """Find each λ's geometric posterior mean, given the others'.

    The rest of the log density must be ``pull @ θ − θ @ information @ θ / 2``. Maximising over θ
    and λ together instead would flatten every spline to its polynomial.
    """
    precisions = start.copy()
    for _ in range(_MAX_ROUNDS):
        covariance = np.linalg.inv(
            information + np.diag(penalty_diagonal(penalties, precisions, len(pull)))
        )
        grids = (
            penalty.posterior(current, covariance @ pull, covariance)
            for penalty, current in zip(penalties, precisions, strict=True)
        )
        change = np.array([grid @ mass for grid, mass in grids]) - np.log(precisions)
        # Half steps keep two curves that can stand in for each other from swapping for ever.
        precisions *= np.exp(change / min(len(penalties), 2))
        if np.abs(change).max(initial=0) < _SETTLED:
            break
    return precisions


def stan_data(penalties: Sequence[Penalty], size: int) -> dict[str, Any]:
    """Give the penalties on `size` coefficients as the Stan programs read them."""
    members = [penalty.members for penalty in penalties]
    return {
        "S": len(penalties),
        "penalised": np.array(members, dtype=int).reshape(-1, size),
        "penalty_prior": np.array([[each.shape, each.rate] for each in penalties]).reshape(-1, 2),
    }
