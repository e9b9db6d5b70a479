"""The second talk's quantile spline, with its own priors: ``stan/quantile_spline.stan``."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri

from svybayes.engine import short_runs
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import find_mode
from svybayes.simulation.performance import LEVEL, tabulate_draws

PROGRAM = "quantile_spline"
DEGREE = 3  # of the pieces, and the order of the differences that are penalised

_STEP = 0.45  # the check loss has corners, which a longer step would trip over
_ROUNDS = 12  # of the approximation; each about halves what is left of its error


@dataclass(frozen=True)
class Normal:
    """A normal approximation for θ, with typical values of the two precisions."""

    mean: Floats
    covariance: Floats
    tau: float
    tau_theta: float


class QuantileSpline:
    """One weighted quantile curve.

    Parameters
    ----------
    x, y, weights
        A value for each row. The weights may have any scale.
    span, knots
        The range of x that the curve covers, and the number of equal intervals in it.
    quantile
        The curve's probability.
    prior
        The shape and rate of the Gamma priors for τ and τ_θ.
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike,
        *,
        span: tuple[float, float],
        knots: int,
        quantile: float = 0.5,
        prior: Sequence[float] = (1, 1),
    ) -> None:
        if len(np.unique(x)) <= DEGREE:
            raise InputError("The sample has too few distinct values of x for a curve.")
        lower, upper = span
        self._knots = lower + (upper - lower) * np.arange(-DEGREE, knots + DEGREE + 1) / knots
        self.B, self.y = self.basis(x), np.asarray(y, float)
        self.D = np.diff(np.eye(knots + DEGREE), DEGREE, axis=0)
        self.weights = np.asarray(weights, float) / np.mean(np.asarray(weights, float))
        self.quantile = quantile
        self.shape, self.rate = prior

    def basis(self, x: ArrayLike) -> Floats:
        """Return the B-splines at `x`. Their product with a draw of θ is a curve."""
        points = np.asarray(x, float)
        return BSpline.design_matrix(points, self._knots, DEGREE, extrapolate=True).toarray()

    def band(self, x: ArrayLike, draws: int, seed: int) -> pd.DataFrame:
        """Return the curve's mean and pointwise band at `x`, from Stan's draws."""
        return tabulate_draws(self.draw(draws, seed) @ self.basis(x).T)

    def fast_band(self, x: ArrayLike) -> pd.DataFrame:
        """Return the same from the normal approximation."""
        B, near = self.basis(x), self.approximation
        mean, sd = B @ near.mean, np.sqrt(np.sum(B @ near.covariance * B, axis=1))
        margin = ndtri((1 + LEVEL) / 2) * sd
        limits = {"lower": mean - margin, "upper": mean + margin}
        return pd.DataFrame({"mean": mean, "sd": sd} | limits)

    def draw(self, draws: int, seed: int) -> Floats:
        """Sample the pseudo-posterior in Stan, and return θ with a row per draw."""
        (N, K), R, near = self.B.shape, len(self.D), self.approximation
        sizes = {"N": N, "K": K, "R": R}
        data = {"B": self.B, "y": self.y, "weights": self.weights, "p": self.quantile, "D": self.D}
        # The log of a Gamma variable has a variance of about one over its shape. τ_θ has more,
        # since θ is uncertain too.
        log_precisions = np.diag([1 / (self.shape + N), 2 / (self.shape + R / 2)])
        return short_runs.sample(
            PROGRAM,
            sizes | data | {"shape": self.shape, "rate": self.rate},
            "theta",
            start={"theta": near.mean, "tau": near.tau, "tau_theta": near.tau_theta},
            covariance=block_diag(near.covariance, log_precisions),
            step=_STEP,
            draws=draws,
            seed=seed,
        )

    @cached_property
    def approximation(self) -> Normal:
        """The variational normal approximation: the fast path, and Stan's start and metric.

        Averaged over a normal θ the check loss is smooth, so it has a mode and a curvature. Those
        give a new normal, and so on until they settle.
        """
        B, y, weights, Q = self.B, self.y, self.weights, self.D.T @ self.D
        theta = np.linalg.solve(B.T * weights @ B + Q, B.T @ (weights * y))
        blur, covariance = np.full(len(y), np.std(y) or 1.0), np.zeros_like(Q)
        for _ in range(_ROUNDS):
            loss = _blurred_loss(y - B @ theta, blur, self.quantile)[0]
            roughness = theta @ Q @ theta + np.sum(Q * covariance)
            tau = (self.shape + len(y)) / (self.rate + weights @ loss)
            tau_theta = (self.shape + len(self.D) / 2) / (self.rate + roughness / 2)
            mode = find_mode(_Blurred(self, blur, tau, tau_theta * Q), theta, tolerance=1e-3)
            theta, covariance = mode.theta, np.linalg.inv(mode.curvature)
            # Going only half of the way, on a log scale, keeps the rounds from oscillating.
            blur = np.sqrt(blur * np.sqrt(np.sum(B @ covariance * B, axis=1)))
        return Normal(theta, (covariance + covariance.T) / 2, float(tau), float(tau_theta))


@dataclass(frozen=True)
class _Blurred:
    """The log density of θ given the precisions, with each residual blurred by a normal error."""

    spline: QuantileSpline
    blur: Floats
    tau: float
    penalty: Floats

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        B, weights = self.spline.B, self.tau * self.spline.weights
        residuals = self.spline.y - B @ theta
        loss, slope, bend = _blurred_loss(residuals, self.blur, self.spline.quantile)
        pull = self.penalty @ theta
        return (
            float(-weights @ loss - theta @ pull / 2),
            B.T @ (weights * slope) - pull,
            B.T * (weights * bend) @ B + self.penalty,
        )


def _blurred_loss(u: Floats, blur: Floats, p: float) -> tuple[Floats, Floats, Floats]:
    """Give the mean check loss of u plus a normal error, and its two derivatives."""
    slope = p - ndtr(-u / blur)
    density = np.exp(-((u / blur) ** 2) / 2) / np.sqrt(2 * np.pi)
    return u * slope + blur * density, slope, density / blur
