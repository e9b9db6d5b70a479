"""The one-stage study's two fits: ``counts.stan`` by Stan, and its density's mode in NumPy."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from svybayes.adjust import Expansion, Influence, Information, Quantities, design_sandwich
from svybayes.answers.summaries import tabulate
from svybayes.engine import short_runs
from svybayes.errors import ConvergenceError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import symmetric
from svybayes.simulation.performance import LEVEL
from svybayes.survey import Design

PROGRAM = "counts"

_START = np.array([0.0, 0.0, -1.0, -1.0, 0.0])
_STEP = 1e-4  # of a numerical derivative
_LEAP = 0.8  # Stan's step size, in the metric of the curvature


class Counts:
    """The program's density, given its data, on Stan's unconstrained scale."""

    def __init__(self, data: Mapping[str, Any], weights: Floats) -> None:
        self.grid, self.powers, self.weights = data["grid"], data["power"], weights / weights.mean()
        y = np.asarray(data["y"])
        self.cells = (data["group"] - 1, y[:, 0], y[:, 1])
        log_poisson = stats.poisson.logpmf(np.arange(y.max() + 1), np.exp(self.grid)[:, None])
        self.poisson = np.exp(self.powers[:, None, None] * log_poisson)

    def parameters(self, theta: Floats) -> Floats:
        """Give the two means, the two SDs and the correlation, for a point or a row of points."""
        sigma = self.grid[1] - self.grid[0] + np.exp(theta[..., 2:4])
        return np.concatenate([theta[..., :2], sigma, 0.9 * np.tanh(theta[..., 4:] / 2)], axis=-1)

    def log_lik(self, theta: Floats) -> Floats:
        """Give each row's log-likelihood, with its log rates summed out on the grid."""
        mu, sigma, (rho,) = np.split(self.parameters(theta), [2, 4])
        a, b = (self.grid - mu[:, None]) / sigma[:, None]
        distance = (a[:, None] ** 2 - 2 * rho * np.outer(a, b) + b**2) / (1 - rho**2)
        normal = special.softmax(-self.powers[:, None, None] * distance / 2, axis=(1, 2))
        average = (self.poisson.mT @ normal @ self.poisson)[self.cells]
        return np.log(average + 1e-300) / self.powers[self.cells[0]]

    def log_density(self, theta: Floats) -> float:
        """Give the log pseudo-posterior, with the Jacobian of the constraints."""
        mu, sigma, (rho,) = np.split(self.parameters(theta), [2, 4])
        prior = -mu @ mu / 18 - np.sum(np.log(sigma) ** 2 / 2 + np.log(sigma)) + np.log1p(-(rho**2))
        jacobian = theta[2:4].sum() + special.log_expit([theta[4], -theta[4]]).sum()
        return self.weights @ self.log_lik(theta) + prior + jacobian

    def mode(self) -> tuple[Floats, Floats]:
        """Find the mode, and the curvature there."""

        def loss(theta: Floats) -> float:
            return -float(self.log_density(theta)) / len(self.weights)

        found = optimize.minimize(loss, _START)
        curvature = -_slopes(partial(_slopes, self.log_density), found.x)
        if not found.success or np.linalg.eigvalsh(curvature)[0] <= 0:
            raise ConvergenceError(f"The mode was not found: {found.message}")
        return found.x, curvature


def fit_by_stan(data: Mapping[str, Any], design: Design, draws: int, seed: int) -> Floats:
    """Return Stan's draws of the five parameters. The mode gives only its start and its metric."""
    model = Counts(data, design.weights)
    mode, curvature = model.mode()
    data = {**data, "weights": model.weights}
    theta = short_runs.sample(
        PROGRAM,
        data,
        "theta",
        start={"theta": mode},
        covariance=symmetric(np.linalg.inv(curvature)),
        step=_LEAP,
        draws=draws,
        seed=seed,
    )
    return short_runs.constrained(PROGRAM, data, theta, ["mu", "sigma", "rho"])


def fit_at_mode(data: Mapping[str, Any], design: Design) -> pd.DataFrame:
    """Return the five parameters' table, with the library's own variance for the design."""
    model, rows = Counts(data, design.weights), np.arange(data["N"])
    mode, curvature = model.mode()
    scores = _slopes(model.log_lik, mode).T
    influence = Influence(
        expansion=Expansion(mode, np.zeros(len(mode)), curvature),
        scores=scores,
        information=Information.of_scores(scores, model.weights),
    )
    sandwich = design_sandwich(influence, design, rows)
    gradients = sandwich.gradients(model.parameters)
    return tabulate(Quantities.of(model.parameters(mode), gradients, sandwich), LEVEL)


def _slopes(function: Callable[[Floats], Any], theta: Floats) -> Floats:
    """Differentiate by each coordinate in turn, along the first axis."""
    steps = _STEP * np.eye(len(theta))
    return np.array([function(theta + step) - function(theta - step) for step in steps]) / (
        2 * _STEP
    )
