"""Regression for counts, with a log link."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, override

import numpy as np
import pandas as pd
from scipy.special import betaln, digamma, expit, gammaln, log_expit, polygamma

from svybayes.models.columns import numbers
from svybayes.models.families.base import LogLinear, diagonal, refuse_outcome
from svybayes.models.links import LOG, Link, log1p_exp
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True)
class Poisson(LogLinear):
    """A count whose variance equals its mean.

    The adjustment does not rely on that, so any outcome of 0 or more will do, as in R's
    ``quasipoisson``. `fractional` says that it is not a count.
    """

    _: KW_ONLY
    fractional: bool = False

    name = "poisson"
    measure = "probability"
    can_separate = True
    links: ClassVar[dict[Link, str | None]] = {LOG: "rate ratio"}

    @property
    @override
    def simulates(self) -> bool:
        return not self.fractional

    @override
    def learn(self, values: pd.Series, name: str) -> Self:
        return replace(self, fractional=bool((self.read(values, name) % 1).any()))

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        y = numbers(values, f"The outcome {name}")
        remedy = "Leave out codes for a missing answer with a domain."
        refuse_outcome(y < 0, values, name, f"0 or more in the {self.name} family", remedy)
        return y

    @override
    def notes(self, name: str) -> list[str]:
        return [f"{name} is not a count, so only its mean is modelled."] * self.fractional

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return y * eta[:, 0] - np.exp(eta[:, 0])

    @override
    def log_constant(self, y: Floats) -> Floats | float:
        return -gammaln(y + 1)

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return y[:, None] - np.exp(eta)

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return np.exp(eta)[:, None]

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return rng.poisson(np.exp(eta[:, 0])).astype(np.float64)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """A Poisson count whose rate is gamma, with coefficient of variation ``cv``."""

    name = "negative_binomial"
    auxiliary = "cv"

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        y = super().read(values, name)
        remedy = (
            "For a rate, model the count with + offset(log(exposure)); for an amount, use the "
            "poisson family."
        )
        refuse_outcome(y % 1 != 0, values, name, f"a count in the {self.name} family", remedy)
        return y

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        phi = aux**-2
        log_odds = eta[:, 0] - np.log(phi)
        _, first, count_of = np.unique(y.ravel(), return_index=True, return_inverse=True)
        counts = y[first]  # betaln is slow, and most counts repeat
        # betaln keeps its precision as phi grows, where a difference of two gammaln would not.
        choose = -betaln(phi, counts + 1) - np.log(counts + phi)
        return choose[count_of] - y * log1p_exp(-log_odds) - phi * log1p_exp(log_odds)

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        phi = aux**-2
        log_odds = eta[:, 0] - np.log(phi)
        by_eta = y - (y + phi) * expit(log_odds)
        counts, count_of = np.unique(y, return_inverse=True)
        rising = (digamma(counts + phi) - digamma(phi))[count_of]
        return np.column_stack([by_eta, -2 * (phi * (rising + log_expit(-log_odds)) - by_eta)])

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        phi, (by_eta, by_log_cv) = aux**-2, self.derivatives(y, eta, aux).T
        p = expit(eta[:, 0] - np.log(phi))
        counts, count_of = np.unique(y, return_inverse=True)
        rising = (polygamma(1, counts + phi) - polygamma(1, phi))[count_of]
        by_log_phi = phi**2 * rising + phi * p + (1 - p) * by_eta - by_log_cv / 2
        entries = [(y + phi) * p * (1 - p), 2 * p * by_eta, 2 * p * by_eta, -4 * by_log_phi]
        return np.column_stack(entries).reshape(-1, 2, 2)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        # That of the cv has no closed form, so its squared score stands in.
        return diagonal(1 / (np.exp(-eta[:, 0]) + aux**2), self.derivatives(y, eta, aux)[:, 1] ** 2)

    @override
    def log_constant(self, y: Floats) -> float:
        return 0.0

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        counts, count_of = np.unique(y, return_inverse=True)
        return {"D": len(counts), "counts": counts, "count_of": count_of + 1}

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        rates = rng.gamma(aux**-2, np.exp(eta[:, 0]) * aux**2)
        return rng.poisson(rates).astype(np.float64)
