"""A survival model's chances of an event by each time, with the design's variance of each.

A row's chance is 1 − exp(−r Λ(t)). It is uncertain through θ; through Cox's baseline Λ; and, in an
average, because the rows are a sample. All three are counted, with their covariances.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, override

import numpy as np
import pandas as pd

from svybayes.answers.averages import Averages, Averaging
from svybayes.answers.predictions import with_values
from svybayes.errors import InputError
from svybayes.estimators.survival.families import Cox
from svybayes.estimators.survival.risk_sets import BEYOND, NO_EVENT
from svybayes.inference.posterior import Posterior
from svybayes.models.columns import read_columns
from svybayes.numerics.arrays import Floats, Ints


class _Hazards(NamedTuple):
    """Some rows' cumulative hazards at one time.

    Attributes
    ----------
    derivatives
        Takes a rate for each row, and concerns the sum of the log hazards times those. It gives
        that sum's gradient by θ; how each sampled row moves it through the baseline hazard; and
        the standard error that each step of that baseline gives it if the design is ignored.
    """

    values: Floats
    derivatives: Callable[[Floats], tuple[Floats, Floats, Floats | None]]


class Curves(ABC):
    """One posterior's chances of an event by each of some times."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.model = posterior, posterior.regression
        self.sample, self.theta = posterior.sample, posterior.sandwich.peak
        self.y = self.model.outcome(self.sample.columns)
        self.averaging = Averaging(posterior, np.zeros(len(self.y), dtype=np.intp))

    def average(self, setting: pd.DataFrame, times: Floats) -> Averages:
        """Average over the population, with some columns set to a row's values."""
        columns, weights = self.sample.columns, self.sample.weights
        values = {str(name): setting[name].iloc[0] for name in setting}
        return self._risks(with_values(columns, values, columns), weights / weights.sum(), times)

    def of(self, row: pd.DataFrame, times: Floats) -> Averages:
        """Give one row's own chances."""
        return self._risks(row, np.ones(1), times)

    @abstractmethod
    def _hazards(self, rows: pd.DataFrame, times: Floats) -> Iterator[_Hazards]:
        """Give the rows' cumulative hazards at each time."""

    def _last_time(self, rows: pd.DataFrame) -> float:
        """Give the time beyond which the model says nothing of these rows."""
        return np.inf

    def _risks(self, rows: pd.DataFrame, shares: Floats, times: Floats) -> Averages:
        weights = self.sample.weights
        risks, gradients, direct, baseline = [], [], [], []
        for hazards in self._hazards(rows, times):
            chances = -np.expm1(-hazards.values)
            # How the risk moves with each row's log cumulative hazard.
            rates = shares * np.exp(-hazards.values) * hazards.values
            risks.append(shares @ chances)
            gradient, through_baseline, baseline_errors = hazards.derivatives(rates)
            gradients.append(gradient @ self.posterior.sandwich.root)
            direct.append(through_baseline / weights.mean())
            baseline += [] if baseline_errors is None else [baseline_errors]
            if len(shares) > 1:
                direct[-1] = direct[-1] + (chances - risks[-1]) / weights.sum()
        reasons = np.select(
            [times > self._last_time(rows), np.equal(risks, 0)], [BEYOND, NO_EVENT], ""
        )
        return Averages(
            averaging=self.averaging,
            groups=np.zeros(len(times), dtype=np.intp),
            values=np.array(risks),
            gradients=np.array(gradients),
            direct=np.array(direct).T,
            baseline=np.array(baseline) if baseline else None,
            reasons=[reason or None for reason in reasons.tolist()],
        )

    def _predictors(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        matrices = self.model.matrices(rows)
        return matrices[0].values, self.model.eta(self.theta[None], matrices)[0, :, 0]


class WeibullCurves(Curves):
    """Curves whose baseline is a function of θ."""

    @override
    def _hazards(self, rows: pd.DataFrame, times: Floats) -> Iterator[_Hazards]:
        (X, eta), scale = self._predictors(rows), self.model.aux(self.theta)

        def derivatives(z: Floats, rates: Floats) -> tuple[Floats, Floats, None]:
            return -np.append(rates @ X / scale, rates @ z), np.zeros(len(self.y)), None

        for time in times:
            z = (np.log(max(time, np.finfo(float).tiny)) - eta) / scale
            yield _Hazards(np.exp(np.minimum(z, 700)) * (time > 0), partial(derivatives, z))


class CoxCurves(Curves):
    """Curves on Breslow's baseline hazard, with Efron's rule for ties."""

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior)
        self.likelihood = Cox.partial_likelihood(*self.model.evaluated(self.theta, self.sample))

    @override
    def _hazards(self, rows: pd.DataFrame, times: Floats) -> Iterator[_Hazards]:
        (X, eta), likelihood, strata = self._predictors(rows), self.likelihood, self._strata(rows)
        sets = likelihood.sets
        of_event, count = sets.strata[sets.slots], int(self.y[:, 3].max()) + 1

        def derivatives(
            steps: Floats, total: Floats, rates: Floats
        ) -> tuple[Floats, Floats, Floats]:
            by_stratum = np.bincount(strata, rates, count) / np.where(total > 0, total, 1)
            by_event = by_stratum[of_event] * steps
            # A step is a Poisson count of the events' weight, over the hazards at risk.
            errors = by_event / np.sqrt(likelihood.event_weights)
            gradient = rates @ X - by_event @ likelihood.means
            return gradient, likelihood.baseline_influence(by_event), errors

        risks = np.exp(eta - likelihood.origin)
        for time in times:
            steps = likelihood.hazards * (sets.times[sets.slots] <= time)
            baseline = np.bincount(of_event, steps, count)
            yield _Hazards(risks * baseline[strata], partial(derivatives, steps, baseline))

    @override
    def _last_time(self, rows: pd.DataFrame) -> float:
        followed = pd.Series(self.y[:, 1]).groupby(self.y[:, 3].astype(int)).max().to_numpy()
        return float(followed[self._strata(rows)].min())

    def _strata(self, rows: pd.DataFrame) -> Ints:
        """Give the stratum of the fit that each row is in."""
        if not (names := list(self.model.formula.strata)):
            return np.zeros(len(rows), dtype=int)
        codes, first = np.unique(self.y[:, 3].astype(int), return_index=True)
        known = pd.MultiIndex.from_frame(self.sample.columns[names].iloc[first].astype(object))
        wanted = pd.MultiIndex.from_frame(read_columns(rows, names).astype(object))
        if (unknown := (found := known.get_indexer(wanted)) < 0).any():
            values = dict(zip(names, wanted[int(unknown.argmax())], strict=True))
            raise InputError(f"No row of the fit is in the stratum {values}, so it has no curve.")
        return codes[found]
