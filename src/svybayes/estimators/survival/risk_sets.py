"""Sums over those at risk, for Cox's partial likelihood and the Kaplan-Meier curve.

After one sort, each sum is a cumulative one, so nothing grows as rows times event times.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from svybayes.errors import InputError
from svybayes.estimators.survival.round_off import rounded_times
from svybayes.numerics.arrays import Floats, Ints

BEYOND = "not estimable: nobody was followed for so long"
NO_EVENT = "no interval: no event has happened by then"

MAX_TIMES = 500
"""The most times at which a survival curve may be asked for."""


def choose_times(times: ArrayLike | None, y: Floats, most: int) -> Floats:
    """Check the times of a curve. By default they are those of events, thinned to the `most`."""
    if times is None:
        every = np.unique(y[y[:, 2] == 1, 1] if y[:, 2].any() else y[:, 1].max())
        return every[np.unique(np.linspace(0, len(every) - 1, most).round().astype(int))]
    given = np.ravel(times)
    if given.dtype.kind not in "iuf" or not 0 < len(given) <= MAX_TIMES or not (given >= 0).all():
        raise InputError(
            f"Give 1 to {MAX_TIMES} times, as numbers of 0 or more in the outcome's own units."
        )
    return np.unique(rounded_times(given.astype(float)))


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The distinct times of events, stratum after stratum, and who is at risk at each.

    Attributes
    ----------
    times, strata
        Each event time, and its stratum.
    first, last
        Each row is at risk at the times from position `first` up to, but not including, `last`.
    events
        The rows that end in an event, in order of their times.
    """

    times: Floats
    strata: Ints
    first: Ints
    last: Ints
    events: Ints

    @classmethod
    def of(cls, y: Floats) -> Self:
        """Arrange rows of entry, time, event and any stratum. One is at risk in (entry, time]."""
        entry, time, event = y.T[:3]
        strata = y[:, 3].astype(int) if y.shape[1] > 3 else np.zeros(len(y), dtype=int)
        events = np.flatnonzero(event)
        clock = np.unique(time[events])

        def key(at: Floats) -> Ints:
            return strata * (len(clock) + 1) + np.searchsorted(clock, at, "right")

        exits = key(time)
        events = events[np.argsort(exits[events], kind="stable")]
        keys, one = np.unique(exits[events], return_index=True)
        first, last = (np.searchsorted(keys, each, "right") for each in (key(entry), exits))
        return cls(time[events[one]], strata[events[one]], first, last, events)

    @cached_property
    def slots(self) -> Ints:
        """The position of each event's time."""
        return self.last[self.events] - 1

    def at_risk(self, values: Floats) -> Floats:
        """Sum a value of each row over those at risk at each time."""
        size = len(self.times) + 1
        changes = np.bincount(self.last, values, size)
        if self._has_late_entries:
            changes -= np.bincount(self.first, values, size)
        return np.cumsum(changes[:0:-1])[::-1]  # from the end, where the sums are smallest

    def by_time(self, values: Floats) -> Floats:
        """Sum a value of each event over those at each time."""
        return np.bincount(self.slots, values, len(self.times))

    def while_at_risk(self, values: Floats) -> Floats:
        """Sum a value of each time over those at which each row is at risk."""
        running = np.cumulative_sum(values, include_initial=True)
        return (
            running[self.last] - running[self.first]
            if self._has_late_entries
            else running[self.last]
        )

    @cached_property
    def tied_share(self) -> Floats:
        """For the k-th of d tied events, k/d: how much of them Efron's rule takes to have gone."""
        counts = np.bincount(self.slots)
        rank = np.arange(len(self.slots)) - (np.cumsum(counts) - counts)[self.slots]
        return rank / counts[self.slots]

    def tied_mean(self, values: Floats) -> Floats:
        """Replace a value of each event by its mean over those tied with it."""
        return (self.by_time(values) / np.bincount(self.slots))[self.slots]

    def at_each_event(self, values: Floats) -> Floats:
        """Sum a value of each row over those at risk at each event, by Efron's rule for ties."""
        gone = self.by_time(values[self.events])[self.slots] * self.tied_share
        return self.at_risk(values)[self.slots] - gone

    def exposure(self, values: Floats) -> Floats:
        """Sum a value of each event over those that each row is at risk for, by Efron's rule."""
        sums = self.while_at_risk(self.by_time(values))
        sums[self.events] -= self.by_time(values * self.tied_share)[self.slots]
        return sums

    @cached_property
    def _has_late_entries(self) -> bool:
        return bool(self.first.any())


def log_partial_likelihoods(sets: RiskSets, etas: Floats, weights: Floats) -> Floats:
    """Give `PartialLikelihood.value` for each column of linear predictors at once."""
    events, slots, size = sets.events, sets.slots, (len(sets.times) + 1, len(weights))
    rows = np.arange(len(weights))
    leaving, entering = (csr_array((weights, (at, rows)), size) for at in (sets.last, sets.first))
    changes = leaving - entering
    etas = etas - etas.max(axis=0)
    risks, shares = np.exp(etas), sets.tied_share[:, None]
    at_risk = np.cumsum((changes @ risks)[:0:-1], axis=0)[::-1][slots]
    tied = (csr_array((weights[events], (slots, events)), size) @ risks)[slots]
    totals = np.maximum(at_risk - tied * shares, np.maximum(tied * (1 - shares), 1e-300))
    return weights[events] @ etas[events] - sets.tied_mean(weights[events]) @ np.log(totals)


class PartialLikelihood:
    """Cox's weighted partial likelihood at one linear predictor, with its derivatives.

    Attributes
    ----------
    risks
        Each row's hazard, relative to that at the linear predictor `origin`.
    hazards
        What each event adds to the cumulative hazard at `origin`.
    """

    def __init__(self, sets: RiskSets, X: Floats, eta: Floats, weights: Floats) -> None:
        self.sets, self.X, self.weights = sets, X, weights
        self.origin = float(eta.max())
        self._eta = eta - self.origin
        self.risks = np.exp(self._eta)
        # Differences of running sums can round to nothing, but an event's own row is at risk.
        own = sets.by_time((weights * self.risks)[sets.events])[sets.slots] * (1 - sets.tied_share)
        self._totals = np.maximum(sets.at_each_event(weights * self.risks), np.maximum(own, 1e-300))
        self.event_weights = sets.tied_mean(weights[sets.events])
        self.hazards = self.event_weights / self._totals

    @property
    def value(self) -> float:
        """The log partial likelihood."""
        events = self.sets.events
        gain = self.weights[events] @ self._eta[events]
        return float(gain - self.event_weights @ np.log(self._totals))

    def by_row(self) -> Floats:
        """Split `value` into a weighted total, whose rows vary as it does with their weights."""
        parts, events = -self.expected, self.sets.events
        parts[events] += 1 + self._eta[events] - self.sets.tied_mean(np.log(self._totals))
        return parts

    @cached_property
    def expected(self) -> Floats:
        """Each row's expected number of events."""
        return self.risks * np.maximum(self.sets.exposure(self.hazards), 0)

    @property
    def gradient(self) -> Floats:
        """The derivative of `value` by the coefficients."""
        residuals = -self.expected
        residuals[self.sets.events] += 1
        return (self.weights * residuals) @ self.X

    @cached_property
    def means(self) -> Floats:
        """The predictors' means among those at risk at each event, weighted by their hazards."""
        weighted = self.weights * self.risks
        sums = [self.sets.at_each_event(weighted * column) for column in self.X.T]
        return (np.reshape(sums, (len(sums), len(self._totals))) / self._totals).T

    def information(self, factors: Floats | float = 1.0) -> Floats:
        """Give the negative Hessian, with each event's part multiplied by its factor if any."""
        weights = self.weights * self.risks * self.sets.exposure(self.hazards * factors)
        centring = (self.means.T * (self.event_weights * factors)) @ self.means
        return (self.X.T * weights) @ self.X - centring

    def scores(self, factors: Floats | float = 1.0) -> Floats:
        """Give each row's score residual, unweighted; with `factors`, for x times that factor."""
        sets, steps = self.sets, self.hazards * factors
        scores = np.empty(self.X.shape, order="F")
        exposure = sets.exposure(steps)
        for out, x, mean in zip(scores.T, self.X.T, self.means.T, strict=True):
            out[:] = self.risks * (sets.exposure(steps * mean) - x * exposure)
            out[sets.events] += factors * (x[sets.events] - sets.tied_mean(mean))
        return scores

    def departures(self) -> Floats:
        """Give each row's predictors less their mean in its risk sets, by its hazard in each."""
        departures = np.zeros(self.X.shape, order="F")
        exposure = self.sets.exposure(self.hazards)
        for out, x, mean in zip(departures.T, self.X.T, self.means.T, strict=True):
            total = x * exposure - self.sets.exposure(self.hazards * mean)
            np.divide(total, exposure, out=out, where=exposure > 1e-12 * exposure.max())
        return np.ascontiguousarray(departures)  # the design takes them a few rows at a time

    def baseline_influence(self, parts: Floats) -> Floats:
        """Give how each row's weight moves a sum of multiples of `hazards`, given its parts."""
        influence = -self.risks * self.sets.exposure(parts / self._totals)
        influence[self.sets.events] += self.sets.tied_mean(parts / self.event_weights)
        return influence
