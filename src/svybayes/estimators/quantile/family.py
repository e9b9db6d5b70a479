"""Quantile regression."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, override

import numpy as np
import pandas as pd

from svybayes.adjust import Sandwich
from svybayes.errors import InputError
from svybayes.models.columns import numbers
from svybayes.models.families.base import Family, diagonal
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power

_HEAPED = 0.02  # the share of the rows in heaps at which ties are heeded
_LEAST_STEP = 0.02  # of the outcome's spread


@dataclass(frozen=True)
class Quantile(Family):
    """The asymmetric Laplace likelihood, whose location is a quantile of the outcome.

    Attributes
    ----------
    p
        The quantile.
    resolution
        For an outcome with heaps, the usual step between its values; otherwise zero. The likelihood
        is averaged over that step, so that a sampler can move and tied rows share their score.
    least, greatest
        The range that fitted values are held to, where there is one.
    heaps
        The values that each hold a tenth of the rows or more.
    """

    p: float = 0.5
    resolution: float = 0.0
    least: float | None = None
    greatest: float | None = None
    heaps: tuple[float, ...] = ()

    name = "quantile"
    auxiliary = "scale"
    in_outcome_units = True
    smoothing_rate = 0.001  # a curve that is smoothed less jumps from heap to heap

    def __post_init__(self) -> None:
        if not (isinstance(self.p, Real) and 0 < self.p < 1):
            raise InputError(f"The quantile must be between 0 and 1, such as 0.5; not {self.p!r}.")

    @property
    @override
    def limits(self) -> tuple[float, float] | None:
        if self.least is None:
            return None
        return self.least, np.inf if self.greatest is None else self.greatest

    @property
    @override
    def takes_group_effects(self) -> bool:
        return False  # integrating an effect out needs a smooth likelihood

    @override
    def check_averages(self) -> None:
        raise InputError(
            "An average of the cells' quantiles is no quantile of the population. Use predict for "
            "each cell, or a family that models the mean."
        )

    @override
    def draws_to_adjust(self, theta: Floats, sandwich: Sandwich) -> Floats:
        # At a kink, a few rows set the draws' spread by chance, so it is a poor guide to H.
        z = sandwich.whiten(theta)
        mean = z.mean(axis=0)
        return sandwich.restore(mean + (z - mean) @ power(np.cov(z.T), -0.5))

    @override
    def learn(self, values: pd.Series, name: str) -> Self:
        y = self.read(values, name)
        distinct, counts = np.unique(y, return_counts=True)
        gaps = np.diff(distinct)
        gaps = gaps[gaps > 1e-12 * np.abs(distinct[1:])]  # 0.1 + 0.2 is tied with 0.3
        # A tie matters once it holds a fair part of the sampling error of a rank.
        heaped = counts[counts >= max(3, 0.1 * np.sqrt(len(y)))].sum() > _HEAPED * len(y)
        if not (heaped and len(gaps)):
            return type(self)(self.p, least=0 if distinct[0] >= 0 else None)
        spread = typical_size(y - np.median(y), np.ones(len(y)))
        step = max(float(np.quantile(gaps, 0.5, method="lower")), _LEAST_STEP * spread)
        heaps = tuple(distinct[counts >= max(len(y) / 10, 3)].tolist())
        return type(self)(self.p, step, float(y.min()), float(y.max()), heaps)

    @override
    def nearby_heaps(self, fitted: Floats) -> Floats:
        # A curve that bends elsewhere cannot lie quite flat along a heap.
        for heap in self.heaps:
            fitted = np.where(np.abs(fitted - heap) < self.resolution / 4, heap, fitted)
        return fitted

    @override
    def unit(self, deviations: Floats, shares: Floats) -> float:
        # A quantile does not feel how far out a value lies, so its priors must not.
        return min(super().unit(deviations, shares), 3 * typical_size(deviations, shares))

    @override
    def in_units_of(self, unit: float) -> Self:
        return replace(self, resolution=self.resolution / unit)

    @override
    def read(self, values: pd.Series, name: str) -> Floats:
        return numbers(values, f"The outcome {name}")

    @override
    def log_likelihood(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return -np.log(aux) - self._loss(y - eta[:, 0])[0] / aux

    @override
    def derivatives(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        loss, slope = self._loss(y - eta[:, 0])
        return np.column_stack([slope / aux, loss / aux - 1])

    @override
    def baseline(self, y: Floats, offset: Floats, weights: Floats) -> Floats:
        return np.quantile(y - offset, [self.p], weights=weights, method="inverted_cdf")

    @override
    def information(self, y: Floats, eta: Floats, aux: Floats) -> Floats:
        return np.broadcast_to(diagonal(self.p * (1 - self.p) / aux**2, 1), (len(y), 2, 2))

    @override
    def notes(self, name: str) -> list[str]:
        if not self.resolution:
            return []
        if self.greatest is None:  # saved before quantiles were found among the recorded values
            return [
                f"{name} has ties. Each value is taken to be rounded to the nearest "
                f"{self.resolution:.3g}, and the quantile is interpolated within that step."
            ]
        return [
            f"{name} has ties, so an estimate or the end of an interval may be a recorded value. "
            "An interval of no width means that the quantile lies well within one heap."
        ]

    @override
    def simulate(self, eta: Floats, aux: Floats, rng: np.random.Generator) -> Floats:
        raise InputError(
            "A quantile fit models one quantile, not the outcome's distribution, so it cannot "
            "simulate outcomes. Plot its curve instead."
        )

    @override
    def stan_data(self, y: Floats) -> dict[str, Any]:
        return {"y": y, "p": self.p, "resolution": self.resolution}

    def distance(self, u: Floats) -> tuple[Floats, Floats]:
        """Give |u|, averaged over the interval that a rounded value stands for, and its slope."""
        if not self.resolution:
            return np.abs(u), np.sign(u)
        inside = np.maximum(self.resolution / 2 - np.abs(u), 0)
        return np.abs(u) + inside**2 / self.resolution, np.clip(2 * u / self.resolution, -1, 1)

    def _loss(self, u: Floats) -> tuple[Floats, Floats]:
        distance, slope = self.distance(u)
        return (distance + (2 * self.p - 1) * u) / 2, slope / 2 + self.p - 0.5


def typical_size(values: Floats, weights: Floats) -> float:
    """Give the mean absolute value, with the largest tenth of those that are not zero held down."""
    sizes = np.abs(values)
    sizes[sizes < 1e-9 * np.quantile(sizes, 0.99, method="lower")] = 0
    if not sizes.any():
        return 0.0
    most = np.quantile(sizes[sizes > 0], 0.9, method="lower")
    return float(np.average(np.minimum(sizes, most), weights=weights))
