"""Linear regression."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np
import pandas as pd

from svybayes.models.columns import numbers
from svybayes.models.families.base import Family, diagonal, side_by_side, two_by_two
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True)
class Gaussian(Family):
    """A normal outcome with standard deviation ``sigma``."""

    name = "gaussian"
    measure = "density"
    titles: ClassVar[dict[Link, str]] = {IDENTITY: "linear regression"}
    auxiliary = "sigma"
    in_outcome_units = True
    smoothing_rate = 0.2  # a standardised row's information is about 1
    is_linear = True

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        return numbers(values, f"The outcome {name}")

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return -np.log(aux) - ((y - eta[:, 0]) / aux) ** 2 / 2

    @override
    def log_constant(self, y: Floats) -> float:
        return -np.log(2 * np.pi) / 2

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        z = (y - eta[:, 0]) / aux
        return side_by_side(z / aux, z**2 - 1)

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        return np.array([np.average(y - offset, weights=weights)])

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        z = (y - eta[:, 0]) / aux
        return two_by_two(np.broadcast_to(aux**-2, z.shape), 2 / aux * z, 2 * z**2)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return np.broadcast_to(diagonal(aux**-2, 2), (len(y), 2, 2))

    @override
    def latent_variance(self, aux: Floats) -> Floats | None:
        return aux[:, 0] ** 2

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(eta[:, 0], aux)
