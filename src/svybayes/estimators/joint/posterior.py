"""The joint posterior in NumPy: the twin of ``stan/joint.stan``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from svybayes.adjust import Expansion
from svybayes.errors import InputError
from svybayes.estimators.families import prepare
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.joint.model import JointModel, JointRows, split
from svybayes.models.penalties import penalty_diagonal
from svybayes.models.stated import PriorChoice
from svybayes.numerics.arrays import Floats
from svybayes.numerics.newton import Mode

_STEP = 1e-5
_EXACT = 1e-5  # weights that differ by no more than this share differ only by rounding


@dataclass(frozen=True)
class JointPosterior:
    """The prior times the density of the sampled (y, log π), on the standardised scale.

    Attributes
    ----------
    outcome, selection
        Each regression as it would be fitted alone, unweighted. They lend scales and priors.
    U
        The columns along which κ varies, ending with a column of ones.
    """

    outcome: Regression
    selection: Regression
    U: Floats

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.outcome.posterior.y)

    @property
    def start(self) -> Floats:
        """The two regressions' own modes, which lack only the shifts of their intercepts."""
        return np.append(self.outcome.mode, self.selection.mode)

    @property
    def slope(self) -> Floats:
        """The derivative of θ on the user's scale by the standardised θ."""
        return block_diag(self.outcome.scale.slope, self.selection.scale.slope)

    def to_natural(self, theta: Floats) -> Floats:
        """Map standardised parameters, in the last axis, to the user's scale."""
        first, second = self._halves(theta)
        parts = self.outcome.scale.to_natural(first), self.selection.scale.to_natural(second)
        return np.concatenate(parts, axis=-1)

    def log_density(self, theta: Floats) -> float:
        """Give the log density, up to a constant."""
        total = 0.0
        for problem, root, b, shift, scale in self._regressions(theta):
            residuals = root @ np.r_[1, -b, -shift] / scale
            total += -self.n * np.log(scale) - residuals @ residuals / 2
            # An Exponential(1) prior, with the Jacobian of the logarithm.
            total += problem.posterior.prior.log_density(b) + np.log(scale) - scale
        return float(total)

    def gradient(self, theta: Floats) -> Floats:
        """Differentiate `log_density`."""
        parts, sums = [], []
        for problem, root, b, shift, scale in self._regressions(theta):
            residuals = root @ np.r_[1, -b, -shift] / scale
            by_mean = residuals @ root[:, 1:] / scale
            by_b, by_shift = np.split(by_mean, [len(b)])
            by_log_scale = residuals @ residuals - self.n + 2 * shift @ by_shift + 1 - scale
            parts += [by_b + problem.posterior.prior.gradient(b), np.array([by_log_scale])]
            sums.append(by_shift * scale**2)
        parts[2] += sums[0] @ self._to_kappa  # γ also moves the outcome's mean, by κσ²
        return np.concatenate(parts)

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give `log_density`, its gradient, and H, which comes from differencing the gradient."""
        steps = _STEP * np.eye(len(theta))
        rows = np.array([self.gradient(theta - d) - self.gradient(theta + d) for d in steps])
        return self.log_density(theta), self.gradient(theta), (rows + rows.T) / (4 * _STEP)

    def expanded(self, mode: Mode) -> Expansion:
        """Separate the likelihood from the priors and penalties at the mode."""
        pairs = list(zip((self.outcome, self.selection), self._halves(mode.theta), strict=True))
        gradient = np.concatenate([each.posterior.prior_gradient(half) for each, half in pairs])
        curvature = block_diag(*(each.posterior.prior_curvature(half) for each, half in pairs))
        first, second = (each.posterior.prior for each, _ in pairs)
        later = [
            replace(p, members=np.pad(p.members, (len(pairs[0][1]), 0))) for p in second.penalties
        ]
        penalties, precisions = (
            [*first.penalties, *later],
            np.append(first.precisions, second.precisions),
        )
        lent = penalty_diagonal(penalties, precisions, len(gradient))
        likelihood = mode.gradient - gradient, mode.curvature - curvature
        priors = gradient + lent * mode.theta, curvature - np.diag(lent)
        return Expansion(mode.theta, *likelihood, *priors, penalties, precisions)

    def stan_data(self) -> dict[str, Any]:
        """Give the data block of the Stan program."""
        outcome, selection = self._roots
        prior = self.selection.posterior.prior.stan_data()
        return {
            "N": self.n,
            "K": len(self.outcome.mode) - 1,
            "M": self.U.shape[1],
            "outcome": outcome,
            **self.outcome.posterior.prior.stan_data(),
            "L": len(selection) - 2,
            "selection": selection,
            **{f"selection_{name}": value for name, value in prior.items()},
            "to_kappa": self._to_kappa,
            "unit": self.selection.scale.unit,
        }

    def stan_parameters(self, theta: Floats) -> dict[str, Any]:
        """Name the parameters as the Stan program does."""
        beta, log_sigma, gamma, log_s = split(theta, len(self.outcome.mode) - 1)
        return {"beta": beta, "sigma": np.exp(log_sigma[0]), "gamma": gamma, "s": np.exp(log_s[0])}

    def from_stan(self, values: Floats) -> Floats:
        """Turn Stan's values into θ, with a row per draw."""
        rows = values.reshape(-1, values.shape[-1])
        beta, sigma, gamma, s = split(rows, len(self.outcome.mode) - 1)
        return np.hstack([beta, np.log(sigma), gamma, np.log(s)])

    def _halves(self, theta: Floats) -> list[Floats]:
        return np.split(theta, [len(self.outcome.mode)], axis=-1)

    def _regressions(self, theta: Floats) -> list[tuple[Regression, Floats, Floats, Floats, float]]:
        """Give each one's problem, root, coefficients, shift of the mean and standard deviation."""
        beta, sigma, gamma, s = self.stan_parameters(theta).values()
        return [
            (self.outcome, self._roots[0], beta, self._to_kappa @ gamma * sigma**2, sigma),
            (
                self.selection,
                self._roots[1],
                gamma,
                np.array([self.selection.scale.unit * s**2]),
                s,
            ),
        ]

    @cached_property
    def _to_kappa(self) -> Floats:
        """The rows that turn the standardised γ into κ's terms, for one standardised unit of y."""
        return self.selection.scale.slope[-1 - self.U.shape[1] : -1, :-1] * self.outcome.scale.unit

    @cached_property
    def _roots(self) -> list[Floats]:
        """The sufficient statistics: for each regression, the R of [response, X, shifts] = QR."""
        roots = []
        for rows, U in (
            (self.outcome.posterior, self.U),
            (self.selection.posterior, self.U[:, -1]),
        ):
            R = np.linalg.qr(np.column_stack([rows.y, rows.X[0], U]), mode="r")
            roots.append(np.pad(R, [(0, R.shape[1] - len(R)), (0, 0)]))
        return roots


def prepare_joint(model: JointModel, rows: JointRows, choice: PriorChoice) -> JointPosterior:
    """Standardise both regressions, and give them the priors that `fit` would."""
    ones = np.ones(len(rows.y))
    outcome = prepare(model.marginal, [rows.X], rows.y, ones, choice)
    _refuse_exact_weights(rows)
    bare = replace(model.predictors, splines={})  # the penalties are read from Z
    second = replace(
        model.marginal, predictors=bare, columns=rows.Z.names, term_columns=rows.Z.terms
    )
    selection = prepare(
        second, [rows.Z], rows.log_pi, ones, "flat" if choice == "flat" else "default"
    )
    return JointPosterior(outcome, selection, rows.U)


def _refuse_exact_weights(rows: JointRows) -> None:
    """Refuse weights that the selection model fits without error, for which s would be zero."""
    if rows.log_pi.std() < _EXACT:
        raise InputError(
            "The rows of the fit have equal weights, so there is no selection to model. Use fit."
        )
    Z = rows.Z.values[:, ~rows.Z.penalised.any(axis=0)]
    if len(Z) <= Z.shape[1]:
        return  # too few rows, as `prepare` will say

    def determined_by(columns: Floats) -> bool:
        basis = np.linalg.qr(columns)[0]
        residuals = rows.log_pi - basis @ (rows.log_pi @ basis)
        return bool(residuals.std() < _EXACT * max(rows.log_pi.std(), 1))

    if determined_by(Z[:, : -rows.U.shape[1]]):
        raise InputError(
            "The predictors determine the weights, so selection is ignorable and there is nothing "
            "to model. Use fit; design.with_equal_weights() then gives shorter intervals."
        )
    if determined_by(Z):
        raise InputError(
            "The outcome determines the weights, as when it is the log of the size measure, so "
            "the selection model has no error to estimate. Use fit."
        )
