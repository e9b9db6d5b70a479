"""The joint model's formulas, parameters and scores.

In the population, y ~ N(x′β, σ²) and log π ~ N(z′γ + κy, s²), where κ is linear in the predictors.
Sampling multiplies their density by π / E[π | x]. In the sample both are then still normal, with
means higher by κσ² and by s².
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, override

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.inference.sample import Sample
from svybayes.models.formula import Formula, parse_formula
from svybayes.models.model import Model
from svybayes.models.predictors import ModelMatrix, Predictors
from svybayes.numerics.arrays import Bools, Floats

_SPANNED = 1e-6  # of a product's natural size, if no more of it is new


@dataclass(frozen=True)
class JointRows:
    """The two regressions on a sample's rows: of `y` on `X`, and of `log_pi` on `Z`.

    The first column of `Z` is the intercept, and the last is `y`. Its last columns grow with y at
    the rates in `U`, so their coefficients make κ.
    """

    X: ModelMatrix
    y: Floats
    Z: ModelMatrix
    log_pi: Floats
    U: Floats

    def scores(self, theta: Floats) -> Floats:
        """Give the gradient of each sampled row's log density at one θ."""
        X, Z = self.X.values, self.Z.values
        beta, log_sigma, gamma, log_s = split(theta, X.shape[1])
        kappa = (self.U @ gamma[-self.U.shape[1] :])[:, None]
        sigma2, s2 = np.exp(2 * log_sigma), np.exp(2 * log_s)
        r = (self.y - X @ beta)[:, None] - kappa * sigma2
        e = (self.log_pi - Z @ gamma - s2)[:, None]
        by_gamma = Z * e / s2
        by_gamma[:, -self.U.shape[1] :] += self.U * r
        by_log_sigma, by_log_s = r**2 / sigma2 - 1 + 2 * kappa * r, e**2 / s2 - 1 + 2 * e
        return np.hstack([X * r / sigma2, by_log_sigma, by_gamma, by_log_s])


@dataclass(frozen=True)
class JointModel(Model):
    """A linear regression, with a second one for the log of the inclusion probability.

    θ lists β, log σ, γ, κ's slopes, κ at the average predictors, and log s. So it starts with the θ
    of the outcome's regression. The intercept in γ only takes up the scale of the weights, and is
    not reported; nor are its products.

    Attributes
    ----------
    selection
        The selection model's formula, whose left side stands for nothing.
    selection_columns, selection_splines
        The names of its columns, less the intercept and the outcome; and those of its splines.
    products, kappa_columns
        Those of them that it also has times the outcome's fitted value, and times its residual.
        With both, κ's slopes are right whether selection leans on the outcome or on its residual.
    comparison
        The columns of its check against the weighted estimates.
    """

    selection: Formula
    selection_columns: list[str]
    selection_splines: list[str]
    products: list[str] = field(default_factory=list)
    kappa_columns: list[str] = field(default_factory=list)
    comparison: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def marginal(self) -> Model:
        """The outcome's regression alone."""
        return Model.of(self)

    @property
    @override
    def dimension(self) -> int:
        return len(self.terms) + 1 + len(self.products)

    @property
    @override
    def terms(self) -> list[str]:
        slopes = [f"kappa.{name}" for name in self.kappa_columns]
        return [*super().terms, "kappa", *slopes, *_prefixed([*self.selection_columns, "sigma"])]

    @property
    @override
    def spline_terms(self) -> list[str]:
        return [*super().spline_terms, *_prefixed(self.selection_splines)]

    @property
    @override
    def is_scale(self) -> Bools:
        return np.isin(self.terms, ["sigma", "selection.sigma"])

    @override
    def scores(self, theta: Floats, sample: Sample) -> Floats:
        # The likelihood has no weights, so the design's are divided out.
        scores = self.rows(sample.columns, sample.weights).scores(theta)
        return scores * (sample.weights.mean() / sample.weights)[:, None]

    @override
    def log_densities(self, theta: Floats, sample: Sample) -> Floats:
        raise InputError("A joint model is of the weights too, so it cannot be compared.")

    @override
    def weighting_sentence(self, design: Mapping[str, Any]) -> str:
        return (
            "To allow for informative sampling, we modelled the outcome jointly with the "
            "inclusion probabilities (León-Novelo and Savitsky, 2019)."
        )

    @override
    def report_logs(self, theta: Floats) -> Floats:
        beta, log_sigma, gamma, log_s = split(theta, self.n_coefficients)
        slopes, own = (
            gamma[:, -1 - len(self.kappa_columns) : -1],
            gamma[:, 1 : 1 + len(self.selection_columns)],
        )
        return np.hstack([beta, log_sigma, gamma[:, -1:], slopes, own, log_s])

    def rows(self, columns: pd.DataFrame, weights: Floats) -> JointRows:
        """Evaluate both regressions on the rows of the fit, given their weights on any scale."""
        X, y = self.predictors.matrix(columns), self.outcome(columns)
        matrix = Predictors.learn(self.selection, columns).matrix(columns)
        centred = pd.DataFrame(matrix.values - matrix.values.mean(axis=0), columns=matrix.names)
        scaled = X.values / np.maximum(np.linalg.norm(X.values, axis=0), np.finfo(float).tiny)
        fitted = scaled @ np.linalg.lstsq(scaled, y, rcond=1e-9)[0]
        slopes = centred[self.kappa_columns].to_numpy()
        added = [
            centred[self.products].to_numpy() * (fitted - fitted.mean())[:, None],
            slopes * (y - fitted)[:, None],
        ]
        names = [f"{n}:fitted" for n in self.products] + [
            f"{n}:residual" for n in self.kappa_columns
        ]
        Z = replace(
            matrix,
            columns=np.column_stack([matrix.values, *added, y]),
            names=[*matrix.names, *names, self.formula.outcome.text],
            penalised=np.pad(matrix.penalised, [(0, 0), (0, len(names) + 1)]),
        )
        U = np.column_stack([slopes, np.ones(len(y))])
        return JointRows(X, y, Z, np.log(weights.mean() / weights), U)


def split(theta: Floats, count: int) -> list[Floats]:
    """Cut θ's last axis into the `count` values of β, log σ, γ with κ, and log s."""
    return np.split(theta, [count, count + 1, -1], axis=-1)


def selection_formula(formula: Formula, text: str | None) -> Formula:
    """Parse the selection model's predictors, which by default are the outcome's."""
    if text is None:
        selection = replace(formula, intercept=True)
    else:
        selection = parse_formula(text, outcome="log π")
    if varying := formula.varying or selection.varying:
        raise InputError(f"Only fit() takes a term such as {varying[0].text}. Remove it.")
    if formula.offsets or selection.offsets:
        raise InputError("The joint model takes no offset. Subtract it, as in I(y - offset) ~ x.")
    if not selection.intercept:
        raise InputError(
            "The selection model needs its intercept, which takes up the scale of the weights. "
            "Remove the 0 or -1."
        )
    others = [name for name in selection.predictors if name not in formula.predictors]
    if outcome := [name for name in others if name in formula.outcome.columns]:
        raise InputError(
            f"Remove {listed(outcome)} from selection. The outcome is always in the selection "
            "model, with the slope kappa."
        )
    if others:
        raise InputError(
            f"selection uses {listed(others)}, which the formula does not. The bias that comes "
            "through such a variable would go uncorrected. Add it to the formula too, or leave "
            "it out of both."
        )
    return selection


def build_joint_model(
    outcome: Model, selection: Formula, columns: pd.DataFrame, constant_kappa: bool = False
) -> JointModel:
    """Add the selection model to the outcome's, on complete rows."""
    predictors = Predictors.learn(selection, columns)
    matrix = predictors.matrix(columns)
    splines = [name for spline in predictors.splines for name in matrix.terms[spline]]
    model = JointModel.of(
        outcome,
        selection=selection,
        selection_columns=matrix.names[1:],
        selection_splines=splines,
    )
    if not constant_kappa:
        free = [
            n
            for n, held in zip(matrix.names, matrix.penalised.any(axis=0), strict=True)
            if not held
        ]
        model = _with_varying_kappa(model, free[1:], columns)
    model.refuse_repeated_names()
    return model


def _with_varying_kappa(model: JointModel, names: list[str], columns: pd.DataFrame) -> JointModel:
    """Let κ vary along some columns, less any products that the others already span."""
    Z = replace(model, products=names, kappa_columns=names).rows(columns, np.ones(len(columns))).Z
    first = 1 + len(model.selection_columns)
    own = np.append(np.flatnonzero(~Z.penalised.any(axis=0)[:first]), -1)
    basis, kept = np.linalg.qr(Z.values[:, own])[0], []
    for column, along in zip(Z.values[:, first:-1].T, 2 * names, strict=True):
        left = column - basis @ (column @ basis)
        scale = Z.values[:, Z.names.index(along)].std() * Z.values[:, -1].std()
        kept.append(left.std() > _SPANNED * scale and len(left) > 2 * basis.shape[1])
        if kept[-1]:
            basis = np.column_stack([basis, left / np.linalg.norm(left)])
    products, slopes = (list(compress(names, each)) for each in (kept, kept[len(names) :]))
    return replace(model, products=products, kappa_columns=slopes)


def _prefixed(names: list[str]) -> list[str]:
    return [f"selection.{name}" for name in names]
