"""A survival model's chances of an event by each time, with the design's variance of each.

A row's chance is 1 − exp(−r Λ(t)). It is uncertain through θ; through Cox's baseline Λ; and, in an
average, because the rows are a sample. All three are counted, with their covariances.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities, score_variance
from svybayes.answers.predictions import with_values
from svybayes.errors import InputError
from svybayes.estimators.survival.families import Cox
from svybayes.inference.posterior import Posterior
from svybayes.models.columns import read_columns
from svybayes.models.links import CLOGLOG
from svybayes.numerics.arrays import Floats, Ints


class _Hazards(NamedTuple):
    """Some rows' cumulative hazards at one time.

    Both functions take a rate for each row, and concern the sum of the log hazards times those.

    Attributes
    ----------
    gradient
        Gives that sum's gradient by θ.
    through_baseline
        Gives how each sampled row moves it through the baseline hazard.
    """

    values: Floats
    gradient: Callable[..., Floats]
    through_baseline: Callable[..., Floats]


class Curves(ABC):
    """One posterior's curves. Each comes with a code for each time: 1 if no event has happened."""

    def __init__(self, posterior: Posterior, times: Floats) -> None:
        self.posterior, self.times, self.model = posterior, times, posterior.regression
        self.sample, self.theta = posterior.sample, posterior.sandwich.centre
        self.weights = self.sample.weights / self.sample.weights.mean()
        self.moves, self.y = posterior.moves(), self.model.outcome(self.sample.columns)

    def average(self, setting: pd.DataFrame) -> tuple[Quantities, Ints]:
        """Average over the population, with some columns set to a row's values."""
        columns = self.sample.columns
        values = {str(name): setting[name].iloc[0] for name in setting}
        return self._risks(with_values(columns, values, columns), self.weights / len(columns))

    def of(self, row: pd.DataFrame) -> tuple[Quantities, Ints]:
        """Give one row's own chances."""
        return self._risks(row, np.ones(1))

    @abstractmethod
    def _hazards(self, rows: pd.DataFrame) -> Iterator[_Hazards]:
        """Give the rows' cumulative hazards at each time."""

    def _risks(self, rows: pd.DataFrame, shares: Floats) -> tuple[Quantities, Ints]:
        sandwich, sample = self.posterior.sandwich, self.sample
        risks, gradients, variances = [], [], []
        for hazards, gradient_of, through_baseline in self._hazards(rows):
            chances = -np.expm1(-hazards)
            rates = shares * np.exp(-hazards) * hazards  # by each row's log cumulative hazard
            risks.append(shares @ chances)
            gradients.append(gradient_of(rates) @ sandwich.root)
            influence = self.moves @ gradients[-1] + through_baseline(rates)
            if len(shares) > 1:
                influence += (chances - risks[-1]) / len(shares)
            variances.append(score_variance(influence[:, None], sample.design, sample.rows)[0, 0])
        linked = CLOGLOG(np.array(risks))
        slopes = np.exp(CLOGLOG.log_slope(linked))
        gradient = np.array(gradients) / slopes[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            given = self.posterior.quantities(
                lambda theta: linked + sandwich.whiten(theta) @ gradient.T, CLOGLOG
            )
        found = replace(given, sampling_variance=np.array(variances) / slopes**2, plug_in=True)
        return self._completed(found, given, rows, (np.array(risks) == 0).astype(int))

    def _completed(
        self, found: Quantities, through_theta: Quantities, rows: pd.DataFrame, codes: Ints
    ) -> tuple[Quantities, Ints]:
        """Allow for whatever in the chances is not a function of θ."""
        return found, codes

    def _predictors(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        matrices = self.model.matrices(rows)
        return matrices[0].values, self.model.eta(self.theta[None], matrices)[0, :, 0]


class WeibullCurves(Curves):
    """Curves whose baseline is a function of θ."""

    @override
    def _hazards(self, rows: pd.DataFrame) -> Iterator[_Hazards]:
        (X, eta), scale = self._predictors(rows), self.model.aux(self.theta)
        for time in self.times:
            z = (np.log(max(time, np.finfo(float).tiny)) - eta) / scale
            yield _Hazards(
                np.exp(np.minimum(z, 700)) * (time > 0),
                lambda rates, z=z: -np.append(rates @ X / scale, rates @ z),
                lambda _: np.zeros(len(self.y)),
            )


class CoxCurves(Curves):
    """Curves on Breslow's baseline, with Efron's rule for ties. Code 2 is past the follow-up."""

    def __init__(self, posterior: Posterior, times: Floats) -> None:
        super().__init__(posterior, times)
        self.partial = Cox.partial_likelihood(*self.model.evaluated(self.theta, self.sample))

    @override
    def _hazards(self, rows: pd.DataFrame) -> Iterator[_Hazards]:
        (X, eta), partial, strata = self._predictors(rows), self.partial, self._strata(rows)
        sets = partial.sets
        of_event, count = sets.strata[sets.slots], int(self.y[:, 3].max()) + 1
        risks = np.exp(eta - partial.origin)
        for time in self.times:
            steps = partial.hazards * (sets.times[sets.slots] <= time)
            baseline = np.bincount(of_event, steps, count)

            def by_event(rates: Floats, steps: Floats = steps, total: Floats = baseline) -> Floats:
                own = np.bincount(strata, rates, count) / np.where(total > 0, total, 1)
                return own[of_event] * steps

            yield _Hazards(
                risks * baseline[strata],
                lambda rates, f=by_event: rates @ X - f(rates) @ partial.means,
                lambda rates, f=by_event: partial.baseline_influence(f(rates)),
            )

    @override
    def _completed(
        self, found: Quantities, through_theta: Quantities, rows: pd.DataFrame, codes: Ints
    ) -> tuple[Quantities, Ints]:
        given = through_theta
        # The correction for few PSUs, and θ's draws, know only of the part that comes through θ.
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num(given.sampling_variance / found.sampling_variance).clip(0, 1)
            small_sample_factor = 1 + np.nan_to_num(share * (given.small_sample_factor - 1))
            noise = np.nan_to_num(share**2 / given.sampling_df) + (1 - share**2) / given.df
        found = replace(
            found, small_sample_factor=small_sample_factor, sampling_df=1 / noise, drawn=None
        )
        found = replace(found, from_draws=False, unadjusted=None)
        followed = pd.Series(self.y[:, 1]).groupby(self.y[:, 3].astype(int)).max().to_numpy()
        return found, np.where(self.times > followed[self._strata(rows)].min(), 2, codes)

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
