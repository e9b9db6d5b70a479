"""Two-part models: whether an outcome is above zero, and how large it is when it is."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit

from svybayes.errors import InputError
from svybayes.models.columns import Level, numbers
from svybayes.models.families.base import Family, diagonal, refuse_outcome
from svybayes.models.families.counts import NegativeBinomial, Poisson
from svybayes.models.families.gamma import Gamma
from svybayes.models.links import LOG, Link, log1p_exp
from svybayes.numerics.arrays import Floats

_TINY = 1e-12


@dataclass(frozen=True)
class Hurdle(Family):
    """The first ``eta`` is the log mean of the family `amount`; the second, the log odds of any.

    A count's amount is truncated at zero, and its ``eta`` is the log mean before that.
    """

    amount: ClassVar[Family]
    kind: ClassVar[int]
    """Stan's number for the amount's family."""

    can_separate = True
    own_label = "any"
    links: ClassVar[dict[Link, str | None]] = {LOG: "ratio"}

    @property
    @override
    def program(self) -> str:
        return "hurdle"

    @property
    @override
    def labels(self) -> tuple[Level | None, ...]:
        return ("amount", self.own_label)

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        y = numbers(values, f"The outcome {name}")
        remedy = "Leave out codes for a missing answer with a domain."
        refuse_outcome(y < 0, values, name, f"0 or more in the {self.name} family", remedy)
        if y.all():
            raise InputError(
                f"The outcome {name} is never 0 in the rows of the fit, so it has no hurdle. "
                f"Use the {self.amount.name} family. Or if the zeros were left out for skipping a "
                f"question x, give them any value of it, as in where({name} > 0, x, 0)."
            )
        if y.any() and not np.ptp(y[y > 0]):
            raise InputError(f"The outcome {name} has two values. Use the bernoulli family.")
        return y

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        above = y > 0
        amount = self.amount.log_likelihood(np.where(above, y, 1), eta, aux)
        amount = amount - self._log_above_zero(eta[:, 0], aux)
        return np.where(above, amount + eta[:, 1], 0) - log1p_exp(eta[:, 1])

    @override
    def log_constant(self, y: Floats) -> Floats:
        return np.where(y > 0, self.amount.log_constant(np.where(y > 0, y, 1)), 0)

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        above, own = y > 0, np.zeros((len(y), 1 + len(aux)))
        first = eta[above, :1]
        own[above] = self.amount.derivatives(y[above], first, aux) - self._shift(first, aux)
        return np.insert(own, 1, above - expit(eta[:, 1]), axis=1)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        first, chance = eta[:, :1], expit(eta[:, 1])
        # The scores' covariance in the amount's own family, less what its zeros gave.
        log_above, shift = self._log_above_zero(eta[:, 0], aux), self._shift(first, aux)
        whole = self.amount.information(np.ones(len(y)), first, aux)[:, 0, 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            lost = shift * shift[:, :1] / -np.expm1(log_above)[:, None]
        lost[~np.isfinite(lost)] = 0  # a zero is too rare to show in `log_above`
        own = np.maximum(whole * np.exp(-log_above) - lost[:, 0], _TINY)
        # The cv's has no closed form, so the square of what eta's score leaves of its stands in.
        slopes, scores = -lost[:, 1:] / own[:, None], self.derivatives(y, eta, aux)
        rest = (scores[:, 2:] - slopes * scores[:, :1]) ** 2
        along = np.column_stack([np.ones(len(y)), np.zeros(len(y)), slopes])
        shared = (own * chance)[:, None, None] * along[:, :, None] * along[:, None]
        return np.asarray(shared + diagonal(0, chance * (1 - chance), *rest.T))

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        above = y > 0
        amount = self.amount.baseline(y[above], offset[above], weights[above])
        return np.append(amount, logit(np.average(above, weights=weights)))

    @override
    def linked(self, eta: Floats, aux: Floats) -> Floats:
        amount = eta[..., :1]
        return np.asarray(log_expit(eta[..., 1:]) + amount - self._log_above_zero(amount, aux))

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return self._amounts(eta[:, 0], aux, rng) * (rng.random(len(eta)) < expit(eta[:, 1]))

    @override
    def notes(self, name: str) -> list[str]:
        return [
            f"The terms marked 'any' are log odds that {name} is above 0. Those marked 'amount' "
            "are log ratios of means, from the rows in which it is."
        ]

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        above = np.flatnonzero(y)
        return {"kind": self.kind, "P": len(above), "positive": above + 1, "y": y[above]}

    @override
    def stan_parameters(self, betas: list[Floats], aux: Floats) -> dict[str, Any]:
        return {"beta": np.concatenate(betas), "cv": aux}

    def _log_above_zero(self, eta: Floats, aux: Floats) -> Floats:
        """Give the log of the chance that the amount's own family is above zero."""
        return np.zeros_like(eta)

    def _shift(self, eta: Floats, aux: Floats) -> Floats:
        """Differentiate that, by ``eta`` and the log of ``aux``."""
        return np.zeros((len(eta), 1 + len(aux)))

    def _amounts(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        return self.amount.simulate(eta[:, None], aux, rng)


@dataclass(frozen=True)
class HurdleGamma(Hurdle):
    """Spending and the like: zero, or a gamma amount."""

    name, auxiliary, measure = "hurdle_gamma", "cv", "zero or density"
    amount, kind = Gamma(), 3


@dataclass(frozen=True)
class _HurdleCount(Hurdle):
    measure = "probability"

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        y = super().read(values, name)
        need, remedy = f"a count in the {self.name} family", "For an amount, use hurdle_gamma."
        refuse_outcome(y % 1 != 0, values, name, need, remedy)
        return y

    @abstractmethod
    def _log_zero(self, eta: Floats, aux: Floats) -> Floats:
        """Give the log of the chance of a zero in the amount's own family."""

    @abstractmethod
    def _distribution(self, eta: Floats, aux: Floats) -> Any:
        """Give that family as SciPy has it."""

    @override
    def _log_above_zero(self, eta: Floats, aux: Floats) -> Floats:
        return np.log(-np.expm1(self._log_zero(eta, aux)))

    @override
    def _shift(self, eta: Floats, aux: Floats) -> Floats:
        with np.errstate(over="ignore"):
            odds = np.expm1(-self._log_zero(eta, aux))
        return -self.amount.derivatives(np.zeros(len(eta)), eta, aux) / odds

    @override
    def _amounts(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        counts = self.amount.simulate(eta[:, None], aux, rng)
        again = eta[counts == 0]  # inverting the tail is slow, so it is kept for these
        tails = (1 - rng.random(len(again))) * np.exp(self._log_above_zero(again, aux))
        counts[counts == 0] = np.fmax(self._distribution(again, aux).isf(tails), 1)
        return counts


@dataclass(frozen=True)
class HurdlePoisson(_HurdleCount):
    """Zero, or a Poisson count that is truncated at zero."""

    name = "hurdle_poisson"
    amount, kind = Poisson(), 1

    @override
    def _log_zero(self, eta: Floats, aux: Floats) -> Floats:
        return -np.exp(eta)

    @override
    def _distribution(self, eta: Floats, aux: Floats) -> Any:
        from scipy import stats

        return stats.poisson(np.exp(eta))


@dataclass(frozen=True)
class HurdleNegativeBinomial(_HurdleCount):
    """Zero, or a negative binomial count that is truncated at zero."""

    name, auxiliary = "hurdle_negative_binomial", "cv"
    amount, kind = NegativeBinomial(), 2

    @override
    def _log_zero(self, eta: Floats, aux: Floats) -> Floats:
        return -log1p_exp(eta + 2 * np.log(aux)) / aux**2

    @override
    def _distribution(self, eta: Floats, aux: Floats) -> Any:
        from scipy import stats

        return stats.nbinom(aux**-2, expit(-eta - 2 * np.log(aux)))
