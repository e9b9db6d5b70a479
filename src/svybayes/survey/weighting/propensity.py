"""Weights from a logistic model: of responding, or of being treated."""

from typing import override

import numpy as np
import pandas as pd
from scipy.special import expit

from svybayes.errors import ConvergenceError, InputError
from svybayes.errors.messages import listed, shown
from svybayes.models import formula_columns, parse_formula
from svybayes.models.predictors import Predictors
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.numerics.newton import find_mode
from svybayes.survey.weighting.classes import NONRESPONSE
from svybayes.survey.weighting.equations import Equations, Selection, in_rows
from svybayes.survey.weighting.step import Weighting, in_replicate

ESTIMANDS = {"ate": (0, 0), "att": (1, 0), "atc": (0, 1), "ato": (1, 1)}
"""The powers of p and 1 − p whose product turns the whole population into the one compared in."""

# By default, a probability is near 0 below this share of the overall rate.
_NEAR_ZERO = 0.01
# Where everyone in a level responded, this keeps the coefficient finite and its factor at 1.
_RIDGE = 1e-12
# The marks are read apart from the formula, which still needs a name for its left side.
_OUTCOME = "(marked)"


class PropensityModel:
    """A weighted logistic regression of some rows' marks on their predictors.

    Attributes
    ----------
    predictors, columns
        The right side of the formula, and the columns that it reads in these rows.
    x
        A basis of the model matrix, with orthogonal columns of mean square 1.
    marks
        The outcome.
    """

    def __init__(self, terms: str, marks: Bools, frame: pd.DataFrame, rows: Ints) -> None:
        formula = parse_formula(terms, outcome=_OUTCOME)
        names = formula.predictors
        if formula.varying or formula.offsets or formula.strata:
            raise InputError(
                f"A model for weights takes only fixed terms, which {terms!r} goes beyond. Write "
                "C(group) for groups, and leave out any offset."
            )
        columns = formula_columns(formula, frame.assign(**{_OUTCOME: 0}))
        self.columns = columns[names].iloc[rows].reset_index(drop=True)
        everywhere = np.ones(len(rows), dtype=bool)
        for name, gaps in formula.predictor_gaps(self.columns, everywhere).items():
            if gaps.any():
                raise InputError(
                    f"The predictor {name!r} is missing in {gaps.sum():,} rows, first in row "
                    f"{rows[gaps.argmax()] + 1}, and a model for weights needs it in every row of "
                    "the domain. Fill it in, leave it out of the formula, or subset first."
                )
        self.predictors = Predictors.learn(formula, self.columns)
        matrix = self.predictors.matrix(self.columns)
        if matrix.penalised.any():
            raise InputError("A model for weights is not penalised. Write rcs(x, 4) for s(x).")
        self.x, self.marks = _orthogonal(matrix.values, formula.intercept), marks

    def fit(self, weights: Floats, start: Floats, replicate: int | None) -> Floats:
        """Give the coefficients of `x` under these weights."""
        likelihood = _Likelihood(self.x, self.marks, weights / np.abs(weights).sum())
        try:
            return find_mode(likelihood, start, tolerance=1e-18).theta
        except ConvergenceError:
            raise InputError(
                f"The model for the weights has no maximum{in_replicate(replicate)}. Look for "
                f"extreme values or rare levels in {listed(self.columns)}, or simplify it."
            ) from None


class _Likelihood:
    def __init__(self, x: Floats, marks: Bools, weights: Floats) -> None:
        self._x, self._marks, self._weights = x, marks, weights

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        x, weights, eta = self._x, self._weights, self._x @ theta
        p, losses = expit(eta), np.logaddexp(0, np.where(self._marks, -eta, eta))
        return (
            float(-(weights @ losses) - _RIDGE * (theta @ theta) / 2),
            (weights * (self._marks - p)) @ x - _RIDGE * theta,
            _information(x, weights, p),
        )


def _information(x: Floats, weights: Floats, p: Floats) -> Floats:
    ridge = _RIDGE * np.abs(weights).sum() * np.eye(x.shape[1])
    return np.asarray((x.T * (weights * p * (1 - p))) @ x + ridge)


def _orthogonal(x: Floats, intercept: bool) -> Floats:
    """Give a basis of the columns. Only the fitted values matter, so aliased terms do no harm."""
    if intercept:
        x = x - np.append(0, x[:, 1:].mean(axis=0))
    gram = x.T @ x / len(x)
    units = 1 / np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    values, vectors = np.linalg.eigh(gram * units * units[:, None])
    kept = values > 1e-12 * values[-1]
    return np.asarray(x @ (units[:, None] * vectors[:, kept] / np.sqrt(values[kept])))


class _Propensity(Weighting):
    """Multiplication of each weight by powers of its fitted probability p, and of 1 − p.

    Attributes
    ----------
    model, probabilities
        The model, and its fitted values in the full sample.
    """

    def __init__(
        self,
        before: Floats,
        rows: Ints,
        model: PropensityModel,
        powers: tuple[Floats, Floats],
        keeps: Bools,
    ) -> None:
        self.before, self.rows, self.model = before, rows, model
        self._powers, self._keeps = powers, keeps
        self._coefficients = model.fit(before[rows], np.zeros(model.x.shape[1]), None)
        self.probabilities = expit(model.x @ self._coefficients)
        self.after = self.scaled(before, self._factors(self._coefficients))

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        coefficients = self.model.fit(weights[self.rows], self._coefficients, replicate)
        return self.scaled(weights, self._factors(coefficients))

    @override
    def linearise(self, earlier: Equations) -> Equations:
        x, p, weights = self.model.x, self.probabilities, self.before[self.rows]
        slopes = self._keeps * (self._powers[0] * (1 - p) - self._powers[1] * p)
        scores, sensitivities = (
            in_rows(x * by[:, None], self.rows, len(self.before))
            for by in (weights * (p - self.model.marks), slopes)
        )
        system = _information(x, weights, p)
        return earlier.extended(scores, sensitivities, system, selection=self._selection(earlier))

    def _selection(self, earlier: Equations) -> Selection | None:
        return None

    def _factors(self, coefficients: Floats) -> Floats:
        # A row that a replicate leaves out may have any fitted value, and must stay at weight 0.
        eta = (self.model.x @ coefficients).clip(-100, 100)
        factors = expit(eta) ** self._powers[0] * expit(-eta) ** self._powers[1]
        return np.asarray(self._keeps * factors)

    def _refuse_near_zero(
        self, chances: Floats, least: float | None, event: str, remedy: str
    ) -> None:
        """Refuse rows for which hardly anyone, or nobody, can stand."""
        if least is None:
            least = _NEAR_ZERO * np.average(chances, weights=self.before[self.rows])
        elif not (isinstance(least, int | float) and 0 < least < 1):
            raise InputError(f"least_probability must lie between 0 and 1, not {least!r}.")
        if (low := chances < least).any():
            worst = int(chances.argmin())
            values = (f"{name} = {shown(x.iloc[worst])}" for name, x in self.model.columns.items())
            raise InputError(
                f"The probability of {event} is near 0 (below {least:.2g}) in {low.sum():,} rows, "
                f"so almost nobody can stand for them. It is {chances[worst]:.2g} in row "
                f"{self.rows[worst] + 1}, where {', '.join(values)}. {remedy}, or lower "
                "least_probability= (--least-probability)."
            )


class ResponseModel(_Propensity):
    """Division of each respondent's weight by the fitted probability of responding."""

    kept = NONRESPONSE.kept

    def __init__(
        self, before: Floats, rows: Ints, model: PropensityModel, least: float | None
    ) -> None:
        powers = np.full(len(rows), -1.0), np.zeros(len(rows))
        super().__init__(before, rows, model, powers, model.marks)
        remedy = "Merge sparse levels, simplify the model, leave such rows out with subset"
        self._refuse_near_zero(self.probabilities, least, "responding", remedy)

    @override
    def _selection(self, earlier: Equations) -> Selection | None:
        if not earlier.unseen.any():
            return None
        responded, chance = self.model.marks, np.ones(len(self.before))
        rows = self.rows[responded]
        chance[rows] = self.probabilities[responded]
        jumps = -self.before[rows, None] * self.model.x[responded]
        return Selection(chance, in_rows(jumps, rows, len(chance)))


class Balancing(_Propensity):
    """Propensity weights, by which the treated and the untreated stand for one population."""

    def __init__(
        self, before: Floats, rows: Ints, model: PropensityModel, estimand: str, least: float | None
    ) -> None:
        treated, (of_p, of_rest) = model.marks, ESTIMANDS[estimand]
        if treated.all():
            raise InputError("Every row of the domain is treated, so there is nothing to balance.")
        powers = of_p - 1.0 * treated, of_rest - 1.0 * ~treated
        super().__init__(before, rows, model, powers, np.ones(len(rows), dtype=bool))
        p = self.probabilities
        if np.average(p * (1 - p), weights=before[rows]) < 1e-6:
            raise InputError(
                f"{listed(model.columns)} tell the treated from the untreated exactly, so no "
                "weights can make them alike. Leave out any predictor that defines the treatment."
            )
        remedy = "Narrow the domain to where both occur, simplify the model, ask for estimand='ato'"
        if not of_p:
            self._refuse_near_zero(p, least, "being treated", remedy)
        if not of_rest:
            self._refuse_near_zero(1 - p, least, "being untreated", remedy)
