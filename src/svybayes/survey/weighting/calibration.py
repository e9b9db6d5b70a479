"""Calibrate weights to population totals, as Deville and Särndal do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, override

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array, diags_array
from scipy.special import expit

from svybayes.errors import ConvergenceError, InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.newton import find_mode
from svybayes.survey.grouping import Matrix, dense, scale_rows
from svybayes.survey.weighting.equations import Equations, in_rows
from svybayes.survey.weighting.margins import Margin, model_matrix, population_size
from svybayes.survey.weighting.step import Weighting, in_replicate

type Bounds = tuple[float, float]

# A total is met when its gap is this small a part of its column's size.
_MET = 1e-7
# Up to these sizes, dense algebra is quicker than sparse.
_FEW_TOTALS, _FEW_NUMBERS = 100, 100_000


class _Curve(NamedTuple):
    """A method's factor g as a function of u = x′λ, with its integral and its derivative."""

    integral: Floats
    factors: Floats
    slopes: Floats


def _raking(u: Floats, bounds: Bounds) -> _Curve:
    with np.errstate(divide="ignore"):
        inside = u.clip(np.log(max(bounds[0], 0)), min(np.log(bounds[1]), 200))
    factors = np.exp(inside).clip(*bounds)
    return _Curve(factors * (1 + u - inside), factors, factors * (inside == u))


def _linear(u: Floats, bounds: Bounds) -> _Curve:
    factors = (1 + u).clip(*bounds)
    return _Curve(factors * (1 + u - factors / 2), factors, (factors == 1 + u).astype(np.float64))


def _logit(u: Floats, bounds: Bounds) -> _Curve:
    lower, upper = bounds
    rate = (upper - lower) / ((upper - 1) * (1 - lower))
    log_odds = rate * u + np.log((1 - lower) / (upper - 1))
    share, span = expit(log_odds), upper - lower
    integral = lower * u + span / rate * np.logaddexp(0, log_odds)
    return _Curve(integral, lower + span * share, rate * span * share * (1 - share))


METHODS: dict[str, Callable[[Floats, Bounds], _Curve]] = {
    "raking": _raking,
    "linear": _linear,
    "logit": _logit,
}


def read_bounds(bounds: Sequence[float] | None, method: str) -> Bounds:
    """Check the limits on the factors by which calibration may multiply a weight."""
    if bounds is None and method != "logit":
        return -np.inf, np.inf
    if (pair := np.asarray(bounds)).shape == (2,) and pair.dtype.kind in "iuf":
        low, high = map(float, pair)
        if 0 <= low < 1 < high and (method != "logit" or high < np.inf):
            return low, high
    raise InputError(
        "bounds are the least and the most by which a weight may be multiplied, such as (0.5, 2): "
        f"the first from 0 to below 1, the second above 1. The method 'logit' needs both, finite. "
        f"Found {bounds!r}."
    )


class Calibration(Weighting):
    """Calibration of some rows' weights to margins.

    Parameters
    ----------
    rescale
        Whether `bounds` apply once the weights are scaled to the population's size. By default
        they do if the margins are shares, or if that scaling alone would break the bounds.
    households
        Each row's household, if its members are to get the same factor.

    Attributes
    ----------
    cells, matrix, totals
        Each row's cell; the calibration variables, with a row for each cell; and their totals.
    independent
        The variables that do not follow from the others.
    rescaled
        Whether there are bounds, and they apply after scaling.
    """

    def __init__(
        self,
        before: Floats,
        rows: Ints,
        frame: pd.DataFrame,
        margins: list[Margin],
        method: str,
        bounds: Bounds,
        rescale: bool | None = None,
        households: Ints | None = None,
    ) -> None:
        self.before, self.rows = before, rows
        self.margins, self.method, self.bounds = margins, method, bounds
        self.cells, self.matrix, self.totals = model_matrix(margins, frame, rows)
        # A unit's rows get the same factor. Lemaître and Dufour give each its household's means.
        self._units, self._variables = self.cells, self.matrix
        if households is not None:
            shares = 1 / np.bincount(households)[households]
            self._units = households
            self._variables = csr_array((shares, (households, self.cells))) @ self.matrix
        self.independent = np.arange(len(self.totals))
        if len(margins) > 1 or households is not None:
            self.independent = _independent(self._variables)
        x = self._variables[:, self.independent]
        self._x: Matrix = dense(x) if x.shape[0] * x.shape[1] <= _FEW_NUMBERS else x
        self._sizes = abs(self._variables)

        size, bounded = population_size(margins), bool(np.isfinite(bounds).any())
        growth = size / before[rows].sum() if size else 1.0
        if rescale is None:
            shares_only = all(margin.whole for margin in margins if margin.levels)
            rescale = shares_only or not bounds[0] < growth < bounds[1]
        self.rescaled = bounded and rescale and bool(size)
        # With no bounds, scaling first changes nothing but the number of Newton's steps.
        self._growth = growth if rescale or not bounded else 1.0
        self._multipliers = np.zeros(len(self.independent))
        self.after, self._multipliers = self._calibrated(before, None)
        if (negative := self.after < 0).any():
            raise InputError(
                f"Linear calibration to {self._names()} gives {negative.sum():,} rows a negative "
                "weight, with which no likelihood has a maximum and no quantile is defined. Use "
                "method='raking', or limit the factors with bounds=(0.3, 3), say."
            )

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        return self._calibrated(weights, replicate)[0]

    @override
    def linearise(self, earlier: Equations) -> Equations:
        # Every method takes the linear one's derivative, as Deville and Särndal, and R, do.
        before, after = self.before[self.rows], self.after[self.rows]
        inverse = np.divide(before, after, out=np.zeros_like(after), where=after > 0)
        by_unit = self._variables[:, self.independent]
        x, count = by_unit[self._units], len(self.before)
        held = np.bincount(self._units, after * inverse)
        return earlier.extended(
            in_rows(scale_rows(x, after), self.rows, count),
            in_rows(scale_rows(x, inverse), self.rows, count),
            csr_array(by_unit.T @ scale_rows(by_unit, held)),
        )

    def _calibrated(self, weights: Floats, replicate: int | None) -> tuple[Floats, Floats]:
        """Give the calibrated weights, and the Lagrange multipliers λ."""
        before = self._growth * np.bincount(self._units, weights[self.rows])
        dual = _Dual(self._x, before, self.totals[self.independent], self.method, self.bounds)
        try:
            multipliers = find_mode(dual, self._multipliers, tolerance=1e-22, steps=100).theta
        except ConvergenceError:
            multipliers = dual.last  # its gaps show which total is out of reach
        factors = dual.curve(multipliers).factors
        # What a gap is measured against: the column's size, since a centred total is zero.
        sizes = np.abs(before) @ self._sizes
        gaps = np.abs((before * factors) @ self._variables - self.totals)
        gaps /= np.where(sizes > 0, sizes, 1)
        if not gaps.max() < _MET:
            raise InputError(self._failure(gaps, before, factors, replicate))
        return self.scaled(weights, self._growth * factors[self._units]), multipliers

    def _failure(self, gaps: Floats, before: Floats, factors: Floats, replicate: int | None) -> str:
        cells = [(m, i) for m in self.margins for i in range(len(m.totals))]
        unmet = (np.abs(before) @ self._sizes == 0) & (self.totals != 0)
        worst = int(np.argmax(unmet if unmet.any() else np.nan_to_num(gaps, nan=9)))
        cause = (
            "The sample has too few rows, or too narrow a range, to match all the margins at "
            "once. Check the totals, merge sparse levels or drop a margin."
        )
        if unmet.any():
            cause = "None of its rows has any weight there. Merge it with a similar level."
        elif gaps[self.independent].max() < _MET:
            cause = (
                "In this sample it follows from the other totals, which disagree with it. Make "
                "them agree, or drop a margin."
            )
        elif np.isfinite(self.bounds).any():
            worst, why = self._blame_a_bound(before, factors, worst)
            remedy = f"Widen the bounds {self.bounds}, check the totals, or merge sparse levels."
            cause = f"{remedy} {why}".strip()
        margin, index = cells[worst]
        return (
            f"Calibration to {self._names()} cannot reach {margin.cell(index)}"
            f"{in_replicate(replicate)}. {cause}"
        )

    def _blame_a_bound(self, before: Floats, factors: Floats, worst: int) -> tuple[int, str]:
        """Say which bound is in the way, and of which total if one alone is beyond it."""
        low, high = self.bounds
        present = before @ self._variables
        # Where nothing is negative, a total's ratio to its present value is an average of factors.
        is_average = (present > 0) & np.isclose(present, np.abs(before) @ self._sizes)
        needed = np.divide(self.totals, present, out=np.ones(len(present)), where=is_average)
        beyond = np.maximum(needed / high, low / np.maximum(needed, _MET))
        if beyond.max() > 1:
            worst = int(beyond.argmax())
            side = "above the upper" if needed[worst] > high else "below the lower"
            return worst, f"It needs factors that average {needed[worst]:.3g}, {side} bound."
        ends = {"lower": low, "upper": high}
        met = [end for end, x in ends.items() if np.isclose(factors[before != 0], x, 1e-3).any()]
        if not met:
            return worst, ""
        return (
            worst,
            f"The margins together hold some factors at the {' and the '.join(met)} bound.",
        )

    def _names(self) -> str:
        return ", ".join(map(str, self.margins))


class _Dual:
    """The dual problem, λ′t − Σ d G(x′λ), which is concave and highest where the totals are met.

    Attributes
    ----------
    last
        The last point tried.
    """

    def __init__(
        self, x: Matrix, weights: Floats, totals: Floats, method: str, bounds: Bounds
    ) -> None:
        size = np.abs(weights).sum() or 1.0
        self._x, self._weights, self._totals = x, weights / size, totals / size
        self._method, self._bounds, self.last = METHODS[method], bounds, np.zeros(len(totals))
        # This keeps a step finite when a level's factors are all at a bound.
        self._ridge = 1e-12 * (np.abs(self._weights) @ x**2) + 1e-100

    def curve(self, multipliers: Floats) -> _Curve:
        return self._method(self._x @ multipliers, self._bounds)

    def expansion(self, theta: Floats) -> tuple[float, Floats, Matrix]:
        self.last, x, weights = theta, self._x, self._weights
        integral, factors, slopes = self.curve(theta)
        # The constant keeps the height far from zero, where rounding would look like a descent.
        height = float(theta @ self._totals - weights @ integral) - 100
        curvature = x.T @ scale_rows(x, weights * slopes)
        if len(theta) <= _FEW_TOTALS:
            curvature = dense(curvature) + np.diag(self._ridge)
        else:
            curvature = csr_array(curvature + diags_array(self._ridge))
        return height, self._totals - (weights * factors) @ x, curvature


def _independent(matrix: csr_array) -> Ints:
    """Choose columns that span the rest, by a pivoted Cholesky factorisation."""
    gram = (matrix.T @ matrix).toarray()
    norms = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
    _, pivots, rank, _ = dpstrf(gram / norms / norms[:, None], tol=1e-11)
    return np.sort(pivots[:rank] - 1).astype(np.intp)
