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
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.survival.cox import PartialPosterior
from svybayes.imputation.residuals import ResidualShape
from svybayes.imputation.variables import standardised
from svybayes.models import Family
from svybayes.models.priors import Prior
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.newton import find_mode

_PRIOR_SD = 5.0  # of each standardised coefficient: it matters only under separation
_SPREAD_PRIOR_SD = 0.25  # of each in the logarithm of the residuals' spread
_RIDGE = 1e-6  # of a column's variance, for terms that come to repeat one another
_TOLERANCE = 0.01  # a squared distance from the mode, in standard errors


@dataclass(frozen=True, eq=False)
class Regression:
    """A weighted regression, and one draw of its parameters.

    Attributes
    ----------
    mode, errors
        The estimate, and roughly its standard errors.
    betas, aux
        The drawn coefficients, a column for each linear predictor, and positive parameters.
    """

    mode: Floats
    errors: Floats
    betas: Floats
    aux: Floats

    @classmethod
    def drawn(cls, density: PseudoPosterior, last: Self | None, rng: np.random.Generator) -> Self:
        """Find the mode, starting from the `last` one, and draw about it."""
        start = np.pad(density.prior.location, (0, density.family.n_auxiliary))
        mode = find_mode(density, start if last is None else last.mode, _TOLERANCE)
        # One Newton step with randomly perturbed weights has the sandwich for its variance.
        covariance = np.linalg.inv(mode.curvature)
        perturbation = density.weights * rng.standard_normal(len(density.weights))
        theta = mode.theta + covariance @ (perturbation @ density.scores(mode.theta))
        betas, aux = density.split(theta)
        return cls(mode.theta, np.sqrt(np.abs(np.diag(covariance))), np.column_stack(betas), aux)


@dataclass(frozen=True, eq=False)
class Outcome:
    """An outcome as its family reads it, and the rows' weights, which average 1."""

    family: Family
    y: Floats
    weights: Floats

    def density(self, X: Floats, prior_sd: float = _PRIOR_SD) -> PseudoPosterior:
        """Give the pseudo-posterior, under a prior that does not depend on the terms' coding.

        The matrix has any intercept first, and last the clusters' effects on each linear predictor.
        """
        family, count, size = self.family, len(self.family.labels), X.shape[1]
        products = X.T @ X / len(X)
        ridge = np.where(np.diag(products) > 0, _RIDGE * np.diag(products), 1.0)
        # A cluster's effect needs a coefficient near 1. A huge one could turn the mean of the other
        # rows' residuals into the row's own, where the terms already tell the clusters apart.
        ridge[-count:] = 1.0
        precision = np.kron(np.eye(count), products / prior_sd**2 + np.diag(ridge))
        location = np.zeros((count, size))
        if family.has_intercept:
            location[:, 0] = family.baseline(self.y, np.zeros(len(X)), self.weights)
        prior = Prior(location.ravel(), precision, (), np.empty(0), np.empty((0, count * size)))
        kind = PseudoPosterior if family.has_intercept else PartialPosterior
        return kind(family, prior, (X,) * count, self.y, np.zeros((len(X), count)), self.weights)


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
        mean = Regression.drawn(outcome.density(X), last.regression if last else None, rng)
        residuals = outcome.y - X @ mean.mode[: X.shape[1]]
        # Poisson's quasi-likelihood is a log-linear model of the mean size, here in units of it.
        unit = np.average(np.abs(residuals), weights=outcome.weights)
        sizes = Outcome(family_named("poisson"), np.abs(residuals) / unit, outcome.weights)
        spread = Regression.drawn(
            sizes.density(X, _SPREAD_PRIOR_SD), last.spread if last else None, rng
        )
        spread.betas[0] += np.log(unit)
        scaled = residuals / (unit * np.exp(X @ spread.mode))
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
