"""Calibrate weights to population totals, as Deville and Särndal do, and trim them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpstrf
from scipy.sparse import block_array, csc_array, csr_array, diags_array, hstack
from scipy.sparse.linalg import splu
from scipy.special import expit

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.grouping import Matrix, dense, scale_rows
from svybayes.survey.margins import Margin, model_matrix

type Bounds = tuple[float, float]

_TOLERANCE = 1e-10
_ITERATIONS = 100


def _raking(u: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    free = np.exp(np.minimum(u, 200))
    factors = free.clip(*bounds)
    return factors, free * (factors == free)


def _linear(u: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    factors = (1 + u).clip(*bounds)
    return factors, (factors == 1 + u).astype(np.float64)


def _logit(u: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    lower, upper = bounds
    rate = (upper - lower) / ((upper - 1) * (1 - lower))
    share = expit(rate * u + np.log((1 - lower) / (upper - 1)))
    return lower + (upper - lower) * share, rate * (upper - lower) * share * (1 - share)


METHODS: dict[str, Callable[[Floats, Bounds], tuple[Floats, Floats]]] = {
    "raking": _raking,
    "linear": _linear,
    "logit": _logit,
}
"""Each method's factor g as a function of x′λ, and its derivative."""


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


class Calibration:
    """The margins that some rows' weights must reproduce, ready for any set of weights.

    Attributes
    ----------
    rows, cells
        The rows to be calibrated, and the cell of each. A cell's rows get the same factor.
    matrix, totals
        The calibration variables, with a row for each cell, and their population totals.
    independent
        The variables that do not follow from the others.
    """

    def __init__(
        self, margins: list[Margin], frame: pd.DataFrame, rows: Ints, method: str, bounds: Bounds
    ) -> None:
        self.margins, self.rows, self.method, self.bounds = margins, rows, method, bounds
        self.cells, self.matrix, self.totals = model_matrix(margins, frame, rows)
        self.independent = np.arange(len(self.totals))
        if len(margins) > 1:
            self.independent = _independent(self.matrix)
        self._x = self.matrix[:, self.independent]

    def apply(self, weights: Floats, replicate: int | None = None) -> Floats:
        """Return the calibrated weights. Only a replicate's may be negative."""
        own = weights[self.rows]
        before = np.bincount(self.cells, own)
        # What a gap is measured against: the column's size, since a centred total is zero.
        sizes = abs(self.matrix).T @ np.abs(before)
        scale = np.where(sizes > 0, sizes * self._growth(before), 1)
        factors = self._solve(before, scale[self.independent])
        gaps = np.abs(self.matrix.T @ (before * factors) - self.totals) / scale
        if not gaps.max() < 1e-7:
            raise InputError(self._failure(gaps, sizes == 0, replicate))
        if replicate is None and (negative := (factors < 0)[self.cells]).any():
            raise InputError(
                f"Linear calibration to {self._names()} gives {negative.sum():,} rows a negative "
                "weight, with which no likelihood has a maximum and no quantile is defined. Use "
                "method='raking', or limit the factors with bounds=(0.3, 3), say."
            )
        calibrated = weights.copy()
        calibrated[self.rows] = own * factors[self.cells]
        return calibrated

    def _growth(self, before: Floats) -> float:
        """Say roughly by how much the weights must grow, in case they are on another scale."""
        sizes = (margin.totals.sum() for margin in self.margins if margin.levels)
        return float(next(sizes, before.sum()) / (before.sum() or 1))

    def _solve(self, before: Floats, scale: Floats) -> Floats:
        """Find each cell's factor by Newton's method on the dual problem, which is convex."""
        x, totals, curve = self._x, self.totals[self.independent], METHODS[self.method]

        def at(u: Floats) -> tuple[Floats, Floats, Floats]:
            factors, slopes = curve(u, self.bounds)
            return factors, slopes, totals - x.T @ (before * factors)

        # The ridge keeps a step finite when a level's factors are all at a bound.
        ridge = diags_array(1e-12 * (x.power(2).T @ np.abs(before)) + 1e-100)
        u = np.zeros(len(before))
        factors, slopes, gap = at(u)
        for _ in range(_ITERATIONS):
            if (np.abs(gap) <= _TOLERANCE * scale).all():
                break
            step = splu(csc_array(x.T @ diags_array(before * slopes) @ x + ridge)).solve(gap)
            change, descent = x @ step, abs(step @ gap)
            for length in 0.5 ** np.arange(60):
                factors, slopes, gap = at(u + length * change)
                if step @ gap > -descent / 2:  # not far beyond the minimum along this line
                    break
            u += length * change
        return factors

    def _failure(self, gaps: Floats, empty: Floats, replicate: int | None) -> str:
        cells = [(m, i) for m in self.margins for i in range(len(m.totals))]
        unmet = empty & (self.totals != 0)
        margin, index = cells[int(np.argmax(unmet if unmet.any() else np.nan_to_num(gaps, nan=9)))]
        where = "" if replicate is None else f" in replicate {replicate + 1}"
        cause = (
            "The sample has too few rows, or too narrow a range, to match all the margins at "
            "once. Check the totals, merge sparse levels or drop a margin."
        )
        if unmet.any():
            cause = "None of its rows has any weight there. Merge it with a similar level."
        elif gaps[self.independent].max() < 1e-7:
            cause = (
                "In this sample it follows from the other totals, which disagree with it. Make "
                "them agree, or drop a margin."
            )
        elif np.isfinite(self.bounds).any():
            cause = f"Widen the bounds {self.bounds}, check the totals, or merge sparse levels."
        return f"Calibration to {self._names()} cannot reach {margin.cell(index)}{where}. {cause}"

    def _names(self) -> str:
        return ", ".join(map(str, self.margins))


def _independent(matrix: csr_array) -> Ints:
    """Choose columns that span the rest, by a pivoted Cholesky factorisation."""
    gram = (matrix.T @ matrix).toarray()
    norms = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
    _, pivots, rank, _ = dpstrf(gram / norms / norms[:, None], tol=1e-11)
    return np.sort(pivots[:rank] - 1).astype(np.intp)


@dataclass(frozen=True)
class Regression:
    """The regression on the calibration variables whose residuals give a calibrated variance.

    A calibration from d to w = g d turns weighted values a into a − w x B, where B solves
    (x′ d x) B = (x/g)′ a. Several are undone from the last to the first, as the chain rule has
    it, so that together their slopes solve one block-triangular system.

    Attributes
    ----------
    weighted, instruments
        Every calibration's w x and x/g, side by side, with a row for each row of the sample.
    system
        The matrix of the system.
    """

    weighted: csr_array
    instruments: csr_array
    system: csr_array

    @classmethod
    def of(
        cls, calibration: Calibration, before: Floats, after: Floats, earlier: "Regression | None"
    ) -> "Regression":
        """Add a calibration to the earlier ones."""
        rows, cells = calibration.rows, calibration.matrix[:, calibration.independent]
        own = cells[calibration.cells]
        starts = np.zeros(len(before) + 1, dtype=np.intp)
        starts[rows + 1] = np.diff(own.indptr)
        x = csr_array((own.data, own.indices, np.cumsum(starts)), (len(before), own.shape[1]))
        inverse = np.divide(before, after, out=np.zeros_like(after), where=after > 0)
        weighted, instruments = (csr_array(scale_rows(x, by)) for by in (after, inverse))
        held = np.bincount(calibration.cells, (after * inverse)[rows])
        system = csr_array(cells.T @ scale_rows(cells, held))
        if earlier is None:
            return cls(weighted, instruments, system)
        later = earlier.instruments.T @ weighted
        return cls(
            csr_array(hstack([earlier.weighted, weighted], format="csr")),
            csr_array(hstack([earlier.instruments, instruments], format="csr")),
            csr_array(block_array([[earlier.system, later], [None, system]])),
        )

    def slopes(self, values: Matrix, rows: Ints) -> Floats:
        """Regress weighted values, which are zero outside `rows`, on the calibration variables."""
        return splu(self.system.tocsc()).solve(dense(self.instruments[rows].T @ values))

    def residuals(self, values: Floats, rows: Ints) -> Floats:
        """Return the weighted residuals of every row of the sample."""
        residuals = -(self.weighted @ self.slopes(values, rows))
        np.add.at(residuals, rows, values)
        return residuals


def trimmed(weights: Floats, lower: float | None, upper: float | None) -> Floats:
    """Clip positive weights, scaling those between the limits so that the sum is unchanged."""
    from scipy.optimize import brentq

    low, high = 0 if lower is None else lower, np.inf if upper is None else upper
    numbers = isinstance(low, Real) and isinstance(high, Real)
    if not numbers or (lower is None and upper is None) or not low <= weights.mean() <= high:
        raise InputError(
            f"Give trim an upper limit above the mean weight ({weights.mean():.6g}), a lower limit "
            f"below it, or both, on the weights' own scale; not lower={lower!r}, upper={upper!r}."
        )
    if low <= weights.min() and weights.max() <= high:
        return weights

    def excess(log_factor: float) -> float:
        return float((weights * np.exp(log_factor)).clip(low, high).mean() - weights.mean())

    reach = np.log(weights.max() / weights.min()) + 1
    if excess(-reach) * excess(reach) >= 0:  # a limit is the mean itself
        return np.full(len(weights), weights.mean())
    return (weights * np.exp(brentq(excess, -reach, reach, xtol=1e-14))).clip(low, high)
