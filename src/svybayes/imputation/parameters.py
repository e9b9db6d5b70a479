"""Draw the parameters of the outcome's model, given one completion of the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.survival.cox import PartialPosterior
from svybayes.estimators.survival.risk_sets import RiskSets
from svybayes.models import Family
from svybayes.models.priors import Prior
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import find_mode

_PRIOR_SD = 5.0  # of each standardised coefficient: it matters only under separation
_SPREAD_PRIOR_SD = 0.25  # of each in the logarithm of the residuals' spread
_RIDGE = 1e-6  # of a column's variance, for terms that come to repeat one another
_TOLERANCE = 0.01  # a squared distance from the mode, in standard errors
_LEAST_VARIANCE = 1e-3  # of a standardised outcome's residuals, in weighing its prior
_NONE = np.empty(0)


@dataclass(frozen=True, eq=False)
class Outcome:
    """An outcome as its family reads it, and the rows' weights, which average 1."""

    family: Family
    y: Floats
    weights: Floats

    def density(self, X: Floats) -> PseudoPosterior:
        """Give the pseudo-posterior.

        The matrix has any intercept first, and last the clusters' effects on each linear predictor.
        """
        family, count, size = self.family, len(self.family.labels), X.shape[1]
        precision = _precision(X.T @ X / len(X), _PRIOR_SD, count)
        if count > 1:
            precision = np.asarray(np.kron(np.eye(count), precision))
        location = np.zeros((count, size))
        if family.has_intercept:
            location[:, 0] = self._baseline
        prior = Prior(location.ravel(), precision, (), _NONE, np.empty((0, count * size)))
        arguments = family, prior, (X,) * count, self.y, np.zeros((len(X), count)), self.weights
        if family.has_intercept:
            return PseudoPosterior(*arguments)
        return _KnownRiskSets(*arguments, known=self._risk_sets)

    def scores(self, X: Floats) -> Floats:
        """Fit the model, and differentiate each row's log-likelihood by its linear predictors."""
        if self.family.name == "gaussian":
            *_, residuals, variance = self.least_squares(X, X.T @ X / len(X))
            return residuals[:, None] / variance
        density = self.density(X)
        mode = find_mode(density, _prior_centre(density), _TOLERANCE)
        return density.derivatives(mode.theta)[:, : len(self.family.labels)]

    def least_squares(self, X: Floats, products: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Fit a standardised number, given the mean `products` of the columns.

        It gives the coefficients, their covariance for a unit of variance, the residuals, and the
        residuals' variance.
        """
        weighted = X.T * self.weights
        gram, moments = weighted @ X, weighted @ self.y
        precision, variance = _precision(products, _PRIOR_SD), 1.0
        for _ in range(2):  # the prior's weight depends on the residuals' variance
            inverse = np.linalg.inv(gram + max(variance, _LEAST_VARIANCE) * precision)
            beta = inverse @ moments
            residuals = self.y - X @ beta
            variance = float(self.weights @ residuals**2) / len(X)
        return beta, inverse, residuals, variance

    @cached_property
    def _baseline(self) -> Floats:
        return np.asarray(self.family.baseline(self.y, np.zeros(len(self.y)), self.weights))

    @cached_property
    def _risk_sets(self) -> RiskSets:
        return RiskSets.of(self.y)


@dataclass(frozen=True, eq=False, kw_only=True)
class _KnownRiskSets(PartialPosterior):
    """Cox's density, with risk sets that are found once, since no sweep changes them."""

    known: RiskSets

    @cached_property
    def sets(self) -> RiskSets:
        """Who is at risk at each event."""
        return self.known


@dataclass(frozen=True, eq=False)
class Regression:
    """A weighted regression, and one draw of its parameters.

    The draw is one Newton step from the mode under randomly perturbed weights, which has the
    sandwich for its variance.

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
        start = _prior_centre(density) if last is None else last.mode
        mode = find_mode(density, start, _TOLERANCE)
        covariance = np.linalg.inv(mode.curvature)
        shift = covariance @ (_perturbation(density.weights, rng) @ density.scores(mode.theta))
        betas, aux = density.split(mode.theta + shift)
        return cls(mode.theta, _errors(covariance), np.column_stack(betas), aux)

    @classmethod
    def of_measurement(
        cls, outcome: Outcome, X: Floats, last_spread: Self | None, rng: np.random.Generator
    ) -> tuple[Self, Self, Floats]:
        """Regress a standardised number on the terms, and then the sizes of its residuals.

        Returns
        -------
        mean, spread : Regression
            The first is by least squares, and its mode ends with the log of the residuals'
            standard deviation. The second is log-linear, by Poisson's quasi-likelihood.
        scaled : ndarray
            The residuals over their fitted sizes.
        """
        weights, n, products = outcome.weights, len(X), X.T @ X / len(X)
        beta, inverse, residuals, variance = outcome.least_squares(X, products)
        drawn = beta + inverse @ (_perturbation(weights, rng) * residuals @ X)
        errors = np.append(_errors(variance * inverse), (2 * n) ** -0.5)
        mean = cls(np.append(beta, np.log(variance) / 2), errors, drawn[:, None], _NONE)

        sizes = np.abs(residuals)
        unit = weights @ sizes / n
        density = _LogLinear(X, sizes / unit, weights, _precision(products, _SPREAD_PRIOR_SD))
        mode = find_mode(density, 0 * beta if last_spread is None else last_spread.mode, _TOLERANCE)
        fitted, covariance = np.exp(X @ mode.theta), np.linalg.inv(mode.curvature)
        drawn = mode.theta + covariance @ (_perturbation(weights, rng) * (density.y - fitted) @ X)
        drawn[0] += np.log(unit)
        spread = cls(mode.theta, _errors(covariance), drawn[:, None], _NONE)
        return mean, spread, residuals / (unit * fitted)


@dataclass(frozen=True, eq=False)
class _LogLinear:
    """Poisson's quasi-likelihood for positive amounts, under a normal prior about zero."""

    X: Floats
    y: Floats
    weights: Floats
    precision: Floats

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give the log density, its gradient and its negative Hessian."""
        X, pull = self.X, self.precision @ theta
        eta = X @ theta
        observed, expected = self.weights * self.y, self.weights * np.exp(eta)
        height = float(observed @ eta - expected.sum() - theta @ pull / 2)
        return height, (observed - expected) @ X - pull, (X.T * expected) @ X + self.precision


def _prior_centre(density: PseudoPosterior) -> Floats:
    """Give the point from which a first search for the mode starts."""
    return np.append(density.prior.location, np.zeros(density.family.n_auxiliary))


def _precision(products: Floats, sd: float, cluster_effects: int = 1) -> Floats:
    """Give a prior that does not depend on the terms' coding, from their mean `products`."""
    squares = products.diagonal()
    ridge = np.where(squares > 0, _RIDGE * squares, 1.0)
    # A cluster's effect needs a coefficient near 1. A huge one could turn the mean of the other
    # rows' residuals into the row's own, where the terms already tell the clusters apart.
    ridge[-cluster_effects:] = 1.0
    return products / sd**2 + np.diag(ridge)


def _perturbation(weights: Floats, rng: np.random.Generator) -> Floats:
    return weights * rng.standard_normal(len(weights))


def _errors(covariance: Floats) -> Floats:
    return np.sqrt(np.abs(covariance.diagonal()))
