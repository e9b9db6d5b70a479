"""The coordinates in which Stan samples a pseudo-posterior, and the way back to θ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svybayes.numerics.arrays import Floats


@dataclass(frozen=True)
class Coordinates:
    """A pseudo-posterior as its family's Stan program takes it.

    Attributes
    ----------
    data, start
        The program's data, and the value of each parameter at the mode.
    metric
        The covariance of the parameters, on Stan's unconstrained scale.
    basis
        The standardised coefficients are ``basis @ beta``, for the program's ``beta``.
    n_latent
        The number of parameters, declared before ``beta``, that are no part of θ.
    """

    data: dict[str, Any]
    start: dict[str, Any]
    metric: Floats
    basis: Floats
    n_latent: int = 0

    def theta(self, values: Floats) -> Floats:
        """Map the program's parameters, in the last axis, to rows of the standardised θ."""
        table = values.reshape(-1, values.shape[-1])[:, self.n_latent :]
        beta, aux = np.hsplit(table, [len(self.basis)])
        return np.hstack([beta @ self.basis.T, np.log(aux)])
