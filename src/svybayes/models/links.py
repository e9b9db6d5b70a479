"""Links: how a linear predictor η becomes a fitted value μ. They know nothing of families."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from svybayes.numerics.arrays import Floats, Support

_TINY = 1e-15  # keeps a fitted value that has rounded to its bound off infinity


@dataclass(frozen=True)
class Link(ABC):
    """An increasing function from μ to η, with its inverse and that inverse's derivatives."""

    name: ClassVar[str]
    support: ClassVar[Support]
    """Where μ lies."""
    latent_variance: ClassVar[float | None] = None
    """If μ is a distribution function of η, that distribution's variance."""

    @abstractmethod
    def __call__(self, mu: Floats) -> Floats:
        """Give η."""

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats:
        """Give μ."""

    @abstractmethod
    def log_slope(self, eta: Floats) -> Floats:
        """Give log dμ/dη."""

    @abstractmethod
    def bend(self, eta: Floats) -> Floats:
        """Differentiate `log_slope`."""

    def log_inverse(self, eta: Floats) -> Floats:
        """Give log μ. A link overrides this if it can keep more precision in the tails."""
        return np.log(self.inverse(eta))

    def log_complement(self, eta: Floats) -> Floats:
        """Give log(1 − μ), likewise."""
        return np.log1p(-self.inverse(eta))

    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        """Give the derivatives of log μ and of −log(1 − μ)."""
        slope = self.log_slope(eta)
        return np.exp(slope - self.log_inverse(eta)), np.exp(slope - self.log_complement(eta))


class Identity(Link):
    """μ = η."""

    name, support = "identity", "real"

    @override
    def __call__(self, mu: Floats) -> Floats:
        return mu

    @override
    def inverse(self, eta: Floats) -> Floats:
        return eta

    @override
    def log_slope(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)

    @override
    def bend(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)


class Log(Link):
    """μ = exp η."""

    name, support = "log", "positive"

    @override
    def __call__(self, mu: Floats) -> Floats:
        return np.log(np.maximum(mu, np.finfo(float).tiny))

    @override
    def inverse(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):  # a t tail with very few degrees of freedom
            return np.exp(eta)

    @override
    def log_slope(self, eta: Floats) -> Floats:
        return eta

    @override
    def bend(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    @override
    def log_inverse(self, eta: Floats) -> Floats:
        return eta


class Logit(Link):
    """η is the log odds of μ."""

    name, support, latent_variance = "logit", "probability", np.pi**2 / 3

    @override
    def __call__(self, mu: Floats) -> Floats:
        mu = np.clip(mu, _TINY, 1 - _TINY)
        return np.log(mu / (1 - mu))

    @override
    def inverse(self, eta: Floats) -> Floats:
        # Worked in one array, this takes a fifth as long as SciPy's expit.
        against = np.asarray(-1.0 * eta)
        with np.errstate(over="ignore"):
            np.exp(against, out=against)
        against += 1
        return np.divide(1, against, out=against)

    @override
    def log_slope(self, eta: Floats) -> Floats:
        return eta - 2 * log1p_exp(eta)

    @override
    def bend(self, eta: Floats) -> Floats:
        return -np.tanh(eta / 2)

    @override
    def log_inverse(self, eta: Floats) -> Floats:
        return -log1p_exp(-eta)

    @override
    def log_complement(self, eta: Floats) -> Floats:
        return -log1p_exp(eta)

    @override
    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(np.minimum(eta, 700))
        complement = 1 / (1 + odds)
        return complement, odds * complement


class Probit(Link):
    """μ is the standard normal probability below η."""

    name, support, latent_variance = "probit", "probability", 1.0

    @override
    def __call__(self, mu: Floats) -> Floats:
        return ndtri(np.clip(mu, _TINY, 1 - _TINY))

    @override
    def inverse(self, eta: Floats) -> Floats:
        return ndtr(eta)

    @override
    def log_slope(self, eta: Floats) -> Floats:
        return -(eta**2 + np.log(2 * np.pi)) / 2

    @override
    def bend(self, eta: Floats) -> Floats:
        return -eta

    @override
    def log_inverse(self, eta: Floats) -> Floats:
        return log_ndtr(eta)

    @override
    def log_complement(self, eta: Floats) -> Floats:
        return log_ndtr(-eta)


class ComplementaryLogLog(Link):
    """η is the log of the cumulative hazard that gives the probability μ."""

    name, support, latent_variance = "cloglog", "probability", np.pi**2 / 6

    @override
    def __call__(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-np.clip(mu, _TINY, 1 - _TINY)))

    @override
    def inverse(self, eta: Floats) -> Floats:
        return -np.expm1(self.log_complement(eta))

    @override
    def log_slope(self, eta: Floats) -> Floats:
        return eta + self.log_complement(eta)

    @override
    def bend(self, eta: Floats) -> Floats:
        return 1 + self.log_complement(eta)

    @override
    def log_complement(self, eta: Floats) -> Floats:
        return -np.exp(np.clip(eta, -300, 300))  # so that a square neither vanishes nor overflows

    @override
    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        hazard = -self.log_complement(eta)
        return hazard * np.exp(-hazard) / -np.expm1(-hazard), hazard


IDENTITY, LOG, LOGIT, PROBIT = Identity(), Log(), Logit(), Probit()
CLOGLOG = ComplementaryLogLog()

ONTO: dict[Support, Link] = {"real": IDENTITY, "positive": LOG, "probability": LOGIT}
"""The link on whose scale a quantity with each support gets its interval."""


def log1p_exp(x: Floats) -> Floats:
    """Compute log(1 + exp(x)), several times faster than ``np.logaddexp`` alone."""
    if not x.max(initial=0) < 700:  # exp would overflow
        return np.logaddexp(0, x)
    result = np.exp(x)
    return np.log1p(result, out=result)
