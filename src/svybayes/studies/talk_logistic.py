"""The authors' method for logistic regression: Stan's draws, and their adjustment of them.

Nothing here passes through `fit`. The coefficients are not standardised, the prior is flat unless
one is given, and every number comes from the draws of ``stan/bernoulli.stan``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit, log_expit

from svybayes.engine import short_runs
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.newton import find_mode
from svybayes.survey import Design

PROGRAM = "bernoulli"
HALF_SAMPLES = 100  # as in Williams and Savitsky (2021)

type Prior = Literal["flat"] | float
"""Flat, or the standard deviation of a normal prior about zero for each coefficient."""

_STEP = 0.9  # suits a near-normal target of few dimensions, in the metric of its curvature
_SEPARATED = 1e3  # a standard error of the log odds that only a likelihood with no maximum gives


@dataclass(frozen=True, eq=False)
class Adjusted:
    """Draws after the published adjustment, and each coefficient's design effect."""

    draws: Floats
    deff: Floats


@dataclass(frozen=True, eq=False)
class Logistic:
    """A weighted logistic regression on some `rows` of a design."""

    design: Design
    rows: Ints
    X: Floats
    y: Floats
    precision: float  # of the prior

    @classmethod
    def of(
        cls, design: Design, outcome: str, predictors: Sequence[str], prior: Prior = "flat"
    ) -> Self:
        """Take an intercept and numeric predictors, from the complete rows of the domain."""
        values = design.frame[[outcome, *predictors]].to_numpy(float, na_value=np.nan)
        rows = np.flatnonzero(design.in_domain & ~np.isnan(values).any(axis=1))
        X = np.column_stack([np.ones(len(rows)), values[rows, 1:]])
        return cls(design, rows, X, values[rows, 0], 0 if prior == "flat" else prior**-2.0)

    @property
    def weights(self) -> Floats:
        """The survey's weights, scaled to sum to the number of rows."""
        weights = self.design.weights[self.rows]
        return weights / weights.mean()

    def draw(self, draws: int, seed: int) -> Floats:
        """Sample the pseudo-posterior in Stan, and return the coefficients with a row per draw."""
        mode = find_mode(self, np.zeros(self.X.shape[1]))
        covariance = np.linalg.pinv(mode.curvature, rtol=0, hermitian=True)
        if not 0 < np.max(np.sum(self.X @ covariance * self.X, axis=1)) < _SEPARATED**2:
            raise InputError(
                "The predictors separate the zeros from the ones, so under a flat prior there is "
                "no posterior. Use a larger sample, or a proper prior."
            )
        return short_runs.sample(
            PROGRAM,
            self._data(self.weights),
            "beta",
            start={"beta": mode.theta},
            covariance=covariance,
            step=_STEP,
            draws=draws,
            seed=seed,
        )

    def adjust(
        self, draws: Floats, rng: np.random.Generator, half_samples: int = HALF_SAMPLES
    ) -> Adjusted:
        """Apply (θ − θ̄) R₂⁻¹ R₁ + θ̄, with H and J both taken at θ̄, as csSampling takes them."""
        mean = draws.mean(axis=0)
        inverse = np.linalg.inv(self._curvature(mean, draws.std(axis=0)))
        scores = self._scores(mean) / self.design.weights[self.rows].mean()
        J = self.design.half_sample_variance(scores, self.rows, rng, half_samples)
        V = inverse @ J @ inverse
        try:
            R1, R2 = (np.linalg.cholesky(matrix, upper=True) for matrix in (V, inverse))
        except np.linalg.LinAlgError as error:
            raise InputError("The half-sample variance is singular. Sample more PSUs.") from error
        adjusted = (draws - mean) @ np.linalg.solve(R2, R1) + mean
        return Adjusted(adjusted, np.diag(V) / np.diag(inverse))

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give the log density and its derivatives, from which Stan takes a start and a metric."""
        eta, weights = self.X @ theta, self.weights
        height = weights @ log_expit((2 * self.y - 1) * eta) - self.precision * theta @ theta / 2
        curvature = self.X.T * (weights * expit(eta) * expit(-eta)) @ self.X
        gradient = weights @ self._scores(theta) - self.precision * theta
        return float(height), gradient, curvature + self.precision * np.eye(len(theta))

    def _scores(self, theta: Floats) -> Floats:
        return (self.y - expit(self.X @ theta))[:, None] * self.X

    def _curvature(self, theta: Floats, spread: Floats) -> Floats:
        """Differentiate the program's own gradient, so that an edit to its prior enters H."""
        steps = np.diag(spread / 1000)
        points = np.vstack([theta, theta + steps, theta - steps])
        found = short_runs.gradients(PROGRAM, self._data(self.weights), points)
        self._check_scores(theta, found[0], spread)
        up, down = np.split(found[1:], 2)
        curvature = (down - up) / (2 * np.diag(steps))[:, None]
        return (curvature + curvature.T) / 2

    def _check_scores(self, theta: Floats, gradient: Floats, spread: Floats) -> None:
        """Stop if `_scores` is not the program's: more weight must add just those scores."""
        more = self.weights * np.linspace(0, 1, len(self.y))
        (after,) = short_runs.gradients(PROGRAM, self._data(self.weights + more), theta[None])
        if np.abs((after - gradient - more @ self._scores(theta)) * spread).max() > 1e-6:
            # Not a SvybayesError, which a simulation would count as one failed fit.
            raise RuntimeError(
                f"The likelihood in {PROGRAM}.stan is no longer the one whose scores are in "
                "talk_logistic.py. Copy that module to studies/, and change it to match."
            )

    def _data(self, weights: Floats) -> dict[str, Any]:
        # Merging equal rows by adding their weights leaves the density as it is.
        distinct, group = np.unique(np.column_stack([self.y, self.X]), axis=0, return_inverse=True)
        N, K = len(distinct), self.X.shape[1]
        return {
            "N": N,
            "K": K,
            "X": distinct[:, 1:],
            "y": distinct[:, 0],
            "log_exposure": np.zeros(N),
            "weights": np.bincount(group, weights),
            "S": 0,
            "prior_location": np.zeros(K),
            "prior_precision": self.precision * np.eye(K),
            "penalised": np.zeros((0, K)),
            "penalty_prior": np.zeros((0, 2)),
        }
