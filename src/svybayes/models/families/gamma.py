"""Gamma regression."""

from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np
import pandas as pd
from scipy.special import digamma, gammaln, polygamma

from svybayes.models.columns import numbers
from svybayes.models.families.base import LogLinear, diagonal, refuse_outcome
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
        return np.column_stack([shape * residual, -2 * by_log_shape])

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        # What the outcome adds to the information is linear in its scores.
        by_eta, by_log_cv = self.derivatives(y, eta, aux).T
        added = np.column_stack([by_eta, 2 * by_eta, 2 * by_eta, 2 * by_log_cv])
        return self.information(y, eta, aux) + added.reshape(-1, 2, 2)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        shape = aux**-2
        one = diagonal(shape, 4 * shape * (shape * polygamma(1, shape) - 1))
        return np.broadcast_to(one, (len(y), 2, 2))

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return rng.gamma(aux**-2, np.exp(eta[:, 0]) * aux**2)
