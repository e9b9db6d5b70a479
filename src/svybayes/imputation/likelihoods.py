"""The likelihood of each row's outcome, with its parameters drawn given the completed data.

A fit needs its family to be right only about the mean, since the design gives the variance. An
imputation believes the whole distribution, and bends the missing predictors to make up for any
misfit. So each family is replaced by one that assumes less.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self, override

import numpy as np

from svybayes.estimators.families import family_named
from svybayes.estimators.survival.cox import PartialPosterior
from svybayes.imputation.parameters import Outcome, Regression
from svybayes.imputation.residuals import ResidualShape
from svybayes.imputation.variables import standardised
from svybayes.models import Family
from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """The outcome's distribution under one draw of its parameters."""

    outcome: Outcome
    regression: Regression

    @classmethod
    @abstractmethod
    def drawn(
        cls, outcome: Outcome, X: Floats, last: Self | None, rng: np.random.Generator
    ) -> Self:
        """Draw the parameters. The `last` draw gives a start."""

    @property
    def betas(self) -> Floats:
        """The coefficients, with a column for each linear predictor."""
        return self.regression.betas

    @abstractmethod
    def logs(self, rows: Ints, eta: Floats) -> Floats:
        """Give the log-likelihood of some rows' outcomes, at these linear predictors."""


class OfFamily(Likelihood):
    """The family's own likelihood, for categories and counts."""

    @classmethod
    @override
    def drawn(
        cls, outcome: Outcome, X: Floats, last: Self | None, rng: np.random.Generator
    ) -> Self:
        return cls(
            outcome, Regression.drawn(outcome.density(X), last.regression if last else None, rng)
        )

    @override
    def logs(self, rows: Ints, eta: Floats) -> Floats:
        return self.outcome.family.log_likelihood(self.outcome.y[rows], eta, self.regression.aux)


@dataclass(frozen=True, eq=False)
class ProportionalHazards(Likelihood):
    """Cox's model with its estimated baseline hazard. Weibull's is a case of it.

    Attributes
    ----------
    hazards
        The cumulative hazard that each row was exposed to, at a linear predictor of `origin`.
    """

    hazards: Floats
    origin: float

    @classmethod
    @override
    def drawn(
        cls, outcome: Outcome, X: Floats, last: Self | None, rng: np.random.Generator
    ) -> Self:
        density = outcome.density(X)
        assert isinstance(density, PartialPosterior)
        regression = Regression.drawn(density, last.regression if last else None, rng)
        partial = density.at(regression.betas[:, 0])
        hazards = np.maximum(partial.sets.exposure(partial.hazards), 0)
        return cls(outcome, regression, hazards, partial.origin)

    @override
    def logs(self, rows: Ints, eta: Floats) -> Floats:
        events, relative = self.outcome.y[rows, 2], eta[:, 0] - self.origin
        return np.asarray(events * relative - self.hazards[rows] * np.exp(relative))


@dataclass(frozen=True, eq=False)
class LocationAndSpread(Likelihood):
    """A continuous outcome, whose residuals have any shape and a spread that follows the terms.

    Blood pressure is skewed, and varies more in the old. Taken as normal with one variance, it
    would have those facts explained by extreme imputed predictors, with steeper slopes in the old.
    """

    spread: Regression
    shape: ResidualShape

    @classmethod
    @override
    def drawn(
        cls, outcome: Outcome, X: Floats, last: Self | None, rng: np.random.Generator
    ) -> Self:
        last_spread = last.spread if last else None
        mean, spread, scaled = Regression.of_measurement(outcome, X, last_spread, rng)
        shape = ResidualShape.fitted(scaled, outcome.weights, last.shape if last else None)
        return cls(outcome, mean, spread, shape)

    @property
    @override
    def betas(self) -> Floats:
        return np.hstack([self.regression.betas, self.spread.betas])

    @override
    def logs(self, rows: Ints, eta: Floats) -> Floats:
        means, log_spreads = eta.T
        residuals = (self.outcome.y[rows] - means) * np.exp(-log_spreads)
        return np.asarray(self.shape.log_density(residuals) - log_spreads)


def stand_in(family: Family, y: Floats, weights: Floats) -> tuple[type[Likelihood], Outcome]:
    """Choose the likelihood for an outcome that a family has read."""
    if family.outcome_columns:
        return ProportionalHazards, Outcome(family_named("cox"), y, weights)
    name = family.name
    if name == "bernoulli" and family.simulates:
        return OfFamily, Outcome(family, y, weights)
    if len(values := np.unique(y)) == 2:
        return OfFamily, Outcome(family_named("bernoulli"), 1.0 * (y == values[1]), weights)
    if name == "poisson":  # its counts may be overdispersed, or be amounts
        amounts = "gamma" if y.all() else "hurdle_gamma"
        name = amounts if (y % 1).any() else "negative_binomial"
    if name in ("gaussian", "quantile", "bernoulli", "gamma"):
        measured = standardised((np.log(y) if name == "gamma" else y)[:, None])[:, 0]
        return LocationAndSpread, Outcome(family_named("gaussian"), measured, weights)
    name = "hurdle_negative_binomial" if name == "hurdle_poisson" else name
    return OfFamily, Outcome(family if name == family.name else family_named(name), y, weights)
