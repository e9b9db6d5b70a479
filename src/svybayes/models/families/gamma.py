"""Gamma regression."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np
import pandas as pd
from scipy.special import digamma, gammaln, zeta

from svybayes.models.columns import numbers
from svybayes.models.families.base import (
    LogLinear,
    diagonal,
    refuse_outcome,
    side_by_side,
    two_by_two,
)
from svybayes.models.links import LOG, Link
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True)
class Gamma(LogLinear):
    """A positive outcome with coefficient of variation ``cv``, and a log link."""

    name = "gamma"
    measure = "density"
    auxiliary = "cv"
    links: ClassVar[dict[Link, str | None]] = {LOG: "ratio of means"}

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        y = numbers(values, f"The outcome {name}")
        remedy = f'Model the positive values alone, with the domain "{name} > 0".'
        refuse_outcome(y <= 0, values, name, "positive in the gamma family", remedy)
        return y

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        shape, log_ratio = aux**-2, np.log(y) - eta[:, 0]
        return shape * (np.log(shape) + log_ratio - np.exp(log_ratio)) - gammaln(shape)

    @override
    def log_constant(self, y: Floats) -> Floats:
        return -np.log(y)

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        shape, log_ratio = aux**-2, np.log(y) - eta[:, 0]
        residual = np.expm1(log_ratio)
        by_log_shape = shape * (np.log(shape) - digamma(shape) + log_ratio - residual)
        return side_by_side(shape * residual, -2 * by_log_shape)

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        # What the outcome adds to the information is linear in its scores.
        by_eta, by_log_cv = self.derivatives(y, eta, aux).T
        of_eta, of_log_cv = _information(aux)
        return two_by_two(of_eta + by_eta, 2 * by_eta, of_log_cv + 2 * by_log_cv)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return np.broadcast_to(diagonal(*_information(aux)), (len(y), 2, 2))

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return rng.gamma(aux**-2, np.exp(eta[:, 0]) * aux**2)


def _information(cv: Floats) -> tuple[Floats, Floats]:
    """Give any row's information about its linear predictor, and about log cv."""
    shape = cv**-2
    return shape, 4 * shape * (shape * zeta(2, shape) - 1)  # ζ(2, x) is the trigamma function
