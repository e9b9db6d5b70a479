"""Regression for counts, with a log link."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, override

import numpy as np
import pandas as pd
from scipy.special import betaln, digamma, gammaln, zeta

from svybayes.models.columns import numbers
from svybayes.models.families.base import (
    LogLinear,
    diagonal,
    has_fractions,
    refuse_outcome,
    side_by_side,
    two_by_two,
)
from svybayes.models.links import LOG, LOGIT, Link, log1p_exp
from svybayes.numerics.arrays import Floats, Ints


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
        return replace(self, fractional=has_fractions(self.read(values, name)))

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
        refuse_outcome(y != np.floor(y), values, name, f"a count in the {self.name} family", remedy)
        return y

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        phi = aux**-2
        log_odds = eta[:, 0] - np.log(phi)
        counts, count_of = _distinct(y.ravel())
        counts = counts.reshape(-1, *y.shape[1:])
        # betaln keeps its precision as phi grows, where a difference of two gammaln would not.
        choose = -betaln(phi, counts + 1) - np.log(counts + phi)
        return choose[count_of] + y * log_odds - (y + phi) * log1p_exp(log_odds)

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        phi = aux**-2
        log_odds = eta[:, 0] - np.log(phi)
        by_eta = y - (y + phi) * LOGIT.hazards(log_odds)[1]
        counts, count_of = _distinct(y)
        rising = (digamma(counts + phi) - digamma(phi))[count_of]
        return side_by_side(by_eta, -2 * (phi * (rising - log1p_exp(log_odds)) - by_eta))

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        phi, (by_eta, by_log_cv) = aux**-2, self.derivatives(y, eta, aux).T
        q, p = LOGIT.hazards(eta[:, 0] - np.log(phi))
        counts, count_of = _distinct(y)
        rising = (zeta(2, counts + phi) - zeta(2, phi))[count_of]  # of the trigamma function
        by_log_phi = phi**2 * rising + phi * p + q * by_eta - by_log_cv / 2
        return two_by_two((y + phi) * p * q, 2 * p * by_eta, -4 * by_log_phi)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        # That of the cv has no closed form, so its squared score stands in.
        return diagonal(1 / (np.exp(-eta[:, 0]) + aux**2), self.derivatives(y, eta, aux)[:, 1] ** 2)

    @override
    def log_constant(self, y: Floats) -> float:
        return 0.0

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        counts, count_of = _distinct(y)
        return {"D": len(counts), "counts": counts, "count_of": count_of + 1}

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        rates = rng.gamma(aux**-2, np.exp(eta[:, 0]) * aux**2)
        return rng.poisson(rates).astype(np.float64)


def _distinct(y: Floats) -> tuple[Floats, Ints]:
    """Give the counts that occur, and each row's place among them.

    Special functions are slow, and most counts repeat. Small ones are found without sorting.
    """
    if not y.max(initial=0) < 8 * len(y) or has_fractions(y):
        return np.unique(y, return_inverse=True)
    whole = y.astype(np.intp)
    occurs = np.bincount(whole) > 0
    return np.flatnonzero(occurs).astype(np.float64), (np.cumsum(occurs) - 1)[whole]
