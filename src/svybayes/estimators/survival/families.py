"""Regression for the time to an event, which may be censored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn, override

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.estimators.survival.risk_sets import PartialLikelihood, RiskSets
from svybayes.estimators.survival.round_off import without_round_off
from svybayes.models.columns import is_factor, numbers
from svybayes.models.families.base import Family, refuse_outcome
from svybayes.models.formula import Formula
from svybayes.models.links import LOG, Link
from svybayes.numerics.arrays import Floats


def read_times(values: pd.DataFrame, name: str, merge_ties: bool = True) -> Floats:
    """Check what ``Surv`` gathered, and give rows of entry, time and event; no entry is −∞."""
    if any(column.dtype.kind == "M" for _, column in values.items()):
        raise InputError(f"{name} needs lengths of time, not dates: Surv(end - start, event).")
    time, status = numbers(values["time"], f"The time in {name}"), values["event"]
    event = np.full(len(time), np.nan) if is_factor(status) else numbers(status, name)
    if len(others := status[(event != 0) & (event != 1)].unique()):
        raise InputError(
            f"The event in {name} must be 1, or 0 for a censored time, but holds "
            f"{listed(others.tolist())}. Say which value is the event: Surv(time, status == 2)."
        )
    clock = [time]
    if "entry" in values:
        clock.append(numbers(values["entry"], f"The entry in {name}"))
    time, *entries = without_round_off(np.array(clock)) if merge_ties else clock
    entry = entries[0] if entries else np.full(len(time), -np.inf)
    remedy = "Leave out codes for a missing time with a domain."
    refuse_outcome(time < 0, values["time"], name, "a time of 0 or more", remedy)
    if late := np.count_nonzero(entry >= time):
        raise InputError(
            f"In {name}, the time must come after the entry, and does not in {late:,} of the "
            "rows. They are never at risk, so leave them out with a domain."
        )
    return np.column_stack([entry, time, event])


@dataclass(frozen=True)
class Survival(Family):
    """An outcome ``Surv(time, event)``, whose ``y`` has columns for entry, time and event.

    Attributes
    ----------
    merges_ties
        Whether times that differ only by round-off are tied. In a fit from format 3, they are not.
    """

    merges_ties: bool = field(default=True, kw_only=True)

    outcome_columns = ("time", "event")
    can_separate = True

    @property
    @override
    def simulates(self) -> bool:
        return False  # that would need a model of the censoring

    @property
    @override
    def takes_group_effects(self) -> bool:
        return False

    @override
    def read(self, values: pd.DataFrame, name: str) -> Floats:
        y = read_times(values, name, self.merges_ties)
        if not y[:, 2].any():
            raise InputError(
                f"{name} has no event in the {len(y):,} rows of the fit, so the model is not "
                "estimable. Check its codes, or widen the domain."
            )
        return y

    @override
    def events(self, y: Floats) -> Floats:
        return y[:, 2]

    @override
    def observed(self, y: Floats) -> NoReturn:
        raise InputError(
            "Censored times have no mean. Use the fit's survival(), or kaplan_meier()."
        )

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> NoReturn:
        raise InputError("A censored outcome cannot be simulated.")


@dataclass(frozen=True)
class Cox(Survival):
    """Proportional hazards, by the partial likelihood. ``y`` has a last column of strata."""

    name = "cox"
    has_intercept = False
    measure = "partial likelihood"
    links: ClassVar[dict[Link, str | None]] = {LOG: "hazard ratio"}
    titles: ClassVar[dict[Link, str]] = {LOG: "Cox proportional hazards regression"}

    @override
    def check_formula(self, formula: Formula) -> None:
        if not (formula.intercept and formula.terms):
            raise InputError(
                "The cox family needs a predictor, and no 0 or -1, as it has no intercept "
                "to remove. For survival alone, use kaplan_meier()."
            )

    @override
    def completed_outcome(
        self, values: pd.DataFrame, formula: Formula, rows: pd.DataFrame
    ) -> pd.DataFrame:
        groups = rows.groupby(list(formula.strata)).ngroup() if formula.strata else 0
        return values.assign(stratum=groups)

    @staticmethod
    def partial_likelihood(
        y: Floats, X: Sequence[Floats], eta: Floats, aux: Floats, weights: Floats
    ) -> PartialLikelihood:
        """Evaluate the partial likelihood, given what `Model.evaluated` returns."""
        return PartialLikelihood(RiskSets.of(y), X[0], eta[:, 0], weights)

    @override
    def row_scores(
        self, y: Floats, X: Sequence[Floats], eta: Floats, aux: Floats, weights: Floats
    ) -> Floats:
        return self.partial_likelihood(y, X, eta, aux, weights).scores()

    @override
    def row_log_densities(
        self, y: Floats, X: Sequence[Floats], eta: Floats, aux: Floats, weights: Floats
    ) -> Floats:
        return self.partial_likelihood(y, X, eta, aux, weights).by_row()

    @override
    def read(self, values: pd.DataFrame, name: str) -> Floats:
        return np.column_stack([super().read(values, name), values["stratum"]])

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> NoReturn:
        raise InputError(
            "This needs a likelihood for each row, which Cox's model does not have. "
            "The weibull family does."
        )

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> NoReturn:
        self.log_likelihood(y, eta, aux)

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        return np.zeros(1)


@dataclass(frozen=True)
class Weibull(Survival):
    """An accelerated failure time: log T is ``eta`` plus ``scale`` times the log of an Exp(1)."""

    name = "weibull"
    auxiliary = "scale"
    measure = "survival"
    links: ClassVar[dict[Link, str | None]] = {LOG: "time ratio"}
    titles: ClassVar[dict[Link, str]] = {LOG: "Weibull accelerated failure time regression"}

    @override
    def read(self, values: pd.DataFrame, name: str) -> Floats:
        y = super().read(values, name)
        remedy = "Leave those rows out with a domain, or give them half a unit of time."
        need = "a positive time in the weibull family"
        refuse_outcome(y[:, 1] == 0, values["time"], name, need, remedy)
        y[:, 0] = np.maximum(y[:, 0], 0)
        return y

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        z, start, late = _standardised(y, eta, aux)
        return y[:, 2] * (z - np.log(aux)) - np.exp(z) + late * np.exp(start)

    @override
    def log_constant(self, y: Floats) -> Floats:
        return -y[:, 2] * np.log(y[:, 1])

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        (z, total, first, _), event = _hazard_moments(y, eta, aux), y[:, 2]
        return np.column_stack([(total - event) / aux, first - event * (1 + z)])

    @override
    def curvatures(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        (z, total, first, second), event = _hazard_moments(y, eta, aux), y[:, 2]
        cross = (first + total - event) / aux
        entries = [total / aux**2, cross, cross, second + first - event * z]
        return np.column_stack(entries).reshape(-1, 2, 2)

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        # The scores' predictable variation: each one's jump squared, integrated over the hazard.
        _, total, first, second = _hazard_moments(y, eta, aux)
        entries = [total / aux**2, first / aux, first / aux, second + total]
        return np.column_stack(entries).reshape(-1, 2, 2)

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        log_exposure = logsumexp(-offset, b=weights * (y[:, 1] - y[:, 0]))
        return np.array([log_exposure - np.log(weights @ y[:, 2])])

    @override
    def linked(self, eta: Floats, aux: Floats) -> Floats:
        return np.asarray(eta + aux * np.log(np.log(2)))  # the median

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        late = np.flatnonzero(y[:, 0] > 0)
        entries = {"L": len(late), "late": late + 1, "entry": y[late, 0]}
        return {"time": y[:, 1], "event": y[:, 2], **entries}


def _standardised(y: Floats, eta: Floats, aux: Floats) -> tuple[Floats, Floats, Floats]:
    """Give the log cumulative hazard at each time and at each late entry, and which are late."""
    late = y[:, 0] > 0
    z = (np.log(y[:, 1]) - eta[:, 0]) / aux
    start = (np.log(np.where(late, y[:, 0], 1)) - eta[:, 0]) / aux * late if late.any() else 0 * aux
    return z, start, late.astype(np.float64)


def _hazard_moments(y: Floats, eta: Floats, aux: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Give z, and the changes in exp(z), z exp(z) and z² exp(z) from entry to exit."""
    z, start, late = _standardised(y, eta, aux)
    end, begin = np.exp(z), late * np.exp(start)
    return z, end - begin, z * end - start * begin, z**2 * end - start**2 * begin
