"""The estimates from one group's rows in one imputation, and how each row moves them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from svybayes.adjust import Unsupported
from svybayes.adjust.means import CellMeans
from svybayes.adjust.shape import t_quantile
from svybayes.descriptive.intervals import Distribution
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import Matrix, side_by_side, spread_out

NO_ROWS = "not estimable: it has no rows"
EMPTY_CELL = "not estimable: it has no rows at some level of the standard population"
NO_DENOMINATOR = "not estimable: the denominator's total is zero"
NO_DF = "no interval: no stratum has its rows in two PSUs"

TIED = (
    "so many rows are tied at it that a test would mean nothing; compare the proportions at or "
    "below a value instead"
)

NEGLIGIBLE = 1e-12
"""A design effect so small is a variance of zero, with rounding error."""

_VANISHED = 1e-6


class Cells(NamedTuple):
    """How an estimate is made of ratios: one for each cell of a standard population, if any.

    Attributes
    ----------
    codes, slopes
        Each row's cell, and the estimate's derivative by each cell's numerator.
    denominators
        Each row's part in its cell's denominator, unless that is 1.
    """

    codes: Ints
    slopes: Floats
    denominators: Floats | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Statistic:
    """Estimates that come from the same rows, such as the proportions at a factor's levels.

    Attributes
    ----------
    rows, population, df
        The rows, the sum of their weights, and the design's degrees of freedom among them.
    values, jacobian
        To first order, the estimates vary as ``jacobian`` times the weighted totals of ``values``.
    covariance
        Their design covariance.
    replicates
        With replicate weights, their deviations in each replicate, whose squares sum to that.
    simple_variance
        Their variance in a simple random sample of as many rows, with the divisor n.
    group_rows
        The rows that they describe, if others move them too, as through a poverty line.
    cells, is_total
        Their working model, for the correction for few PSUs. By default each is taken for a mean
        of its influence. A total has none, as no mean is fitted to make its residuals.
    counts
        The rows at each level, if they are a factor's.
    reason, own_reasons
        Why they have no interval, if they have none; and why some of them have none.
    incomparable
        Why some that have an interval cannot be in a contrast.
    distribution
        What quantiles take their limits from.
    """

    rows: Ints
    estimate: Floats
    values: Matrix
    jacobian: Floats
    covariance: Floats
    replicates: Floats | None
    simple_variance: Floats
    population: float
    df: int
    group_rows: Ints | None = None
    cells: Cells | None = None
    is_total: bool = False
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    reason: str = ""
    own_reasons: dict[int, str] = field(default_factory=dict)
    incomparable: dict[int, str] = field(default_factory=dict)
    distribution: Distribution | None = None

    @property
    def n(self) -> int:
        """The number of rows that they describe."""
        return len(self.described)

    @property
    def described(self) -> Ints:
        """Those rows."""
        return self.rows if self.group_rows is None else self.group_rows

    def influence(self, position: int) -> Floats:
        """Give how each of `rows` moves one estimate, for each unit of its weight."""
        return self.values @ self.jacobian[position]

    def as_cell_means(self, position: int) -> tuple[CellMeans, Floats] | None:
        """Give one estimate's working model, and its derivative by each cell's total."""
        influence = self.influence(position)
        if self.is_total or not self.variance[position] > 0:
            return None
        if not influence.any():
            # It is known only by its replicates. Unrelated residuals still show how uneven its
            # PSUs are.
            influence = np.cos(self.rows) - np.cos(self.rows).mean()
        whole = Cells(np.zeros(len(influence), np.intp), np.array([1 / self.population]))
        codes, slopes, denominators = self.cells or whole
        if denominators is None:
            denominators = np.ones(len(codes))
            if self.group_rows is not None:  # only its own rows are fitted, so only they pull
                denominators = np.where(np.isin(self.rows, self.group_rows), 1, _VANISHED)
        residuals = influence / np.where(slopes == 0, 1, slopes)[codes]
        return CellMeans(self.rows, codes, residuals, denominators), slopes

    def reason_for(self, position: int) -> str:
        """Say why one estimate has no interval, or nothing."""
        return str(self.reason or self.own_reasons.get(position, ""))

    @cached_property
    def variance(self) -> Floats:
        """Each estimate's design variance: exactly zero where it is only rounding error."""
        own = self.covariance.diagonal()
        return np.where(own <= NEGLIGIBLE * self.simple_variance, 0, own)


def linearised(
    design: Design,
    rows: Ints,
    estimate: Floats,
    values: Matrix,
    jacobian: Floats,
    simple: Floats,
    denominators: Callable[[], Matrix] | None = None,
) -> Statistic:
    """Take the design's variance of estimates that vary as `jacobian` times the values' totals.

    If they are ratios, `denominators` gives a column for each equal run of the values' columns.
    """
    replicates = None
    if design.multipliers is None:
        covariance = jacobian @ design.total_variance(values, rows) @ jacobian.T
    else:
        changes = _replicate_changes(design, rows, values, denominators and denominators())
        replicates = changes @ jacobian.T * np.sqrt(design.multipliers)[:, None]
        covariance = replicates.T @ replicates
    df, reason = design.degrees_of_freedom(rows), ""
    if not df:
        reason = (
            NO_DF if len(np.unique(design.variance_units(rows))) > 1 else Unsupported.SINGLE_PSU
        )
    return Statistic(
        rows=rows,
        estimate=estimate,
        values=values,
        jacobian=jacobian,
        covariance=covariance,
        replicates=replicates,
        simple_variance=simple,
        population=float(design.weights[rows].sum()),
        df=df,
        reason=reason,
    )


def _replicate_changes(design: Design, rows: Ints, values: Matrix, below: Matrix | None) -> Floats:
    """Give each replicate's change in the totals, scaled for the change in their denominators."""
    if below is None:
        return design.replicate_deviations(values, rows)
    both = design.replicate_deviations(side_by_side(values, below), rows)
    changes, shifts = np.hsplit(both, [values.shape[1]])
    growth = 1 + shifts / (design.weights[rows] @ below)
    if growth.min() < _VANISHED:  # a replicate has no estimate, so the full sample's slope stands
        return changes
    return changes / np.repeat(growth, values.shape[1] // below.shape[1], axis=1)


def unknown_statistic(design: Design, rows: Ints, size: int, reason: str) -> Statistic:
    """Stand in for estimates that cannot be made."""
    unknown, nothing = np.full(size, np.nan), np.zeros((len(rows), 1))
    found = linearised(design, rows, unknown, nothing, unknown[:, None], unknown)
    return replace(found, reason=reason if len(rows) else NO_ROWS)


def _in_columns(codes: Ints, count: int, values: Floats | None = None) -> Matrix:
    """Put each row's value, by default 1, in its own one of `count` columns."""
    values = np.ones(len(codes)) if values is None else values
    if count == 1:
        return values[:, None]
    if len(codes) * count < 50_000:  # where a sparse matrix's overhead outweighs its zeros
        return (codes[:, None] == np.arange(count)) * values[:, None]
    return spread_out(values, codes, count)


def total(design: Design, rows: Ints, y: Floats) -> Statistic:
    """Estimate the total of `y`."""
    if not len(rows):
        return unknown_statistic(design, rows, 1, NO_ROWS)
    weights = design.weights[rows]
    estimate, size = weights @ y, weights.sum()
    simple = size * (weights @ (y - estimate / size) ** 2) / len(rows) * (y.min() < y.max())
    found = linearised(
        design, rows, np.array([estimate]), y[:, None], np.eye(1), np.array([simple])
    )
    return replace(found, is_total=True)


def counts(design: Design, rows: Ints, codes: Ints, count: int) -> Statistic:
    """Estimate the population's size at each of `count` levels."""
    if not len(rows):
        return replace(
            unknown_statistic(design, rows, count, NO_ROWS), counts=np.zeros(count, np.intp)
        )
    totals = np.bincount(codes, design.weights[rows], count)
    simple = totals * (totals.sum() - totals) / len(rows)
    found = linearised(design, rows, totals, _in_columns(codes, count), np.eye(count), simple)
    return replace(found, counts=np.bincount(codes, minlength=count), is_total=True)


def proportions(
    design: Design, rows: Ints, codes: Ints, count: int, cells: Ints, standard: Floats
) -> Statistic:
    """Estimate the share at each of `count` levels, averaged over a standard population's cells."""
    both = cells * count + codes
    sampled = np.bincount(both, minlength=len(standard) * count).reshape(-1, count)
    if not sampled.any(axis=1).all():
        return replace(
            unknown_statistic(design, rows, count, EMPTY_CELL), counts=sampled.sum(axis=0)
        )
    totals = np.bincount(both, design.weights[rows], sampled.size).reshape(-1, count)
    sizes = totals.sum(axis=1)
    shares = totals / sizes[:, None]
    slopes = (np.eye(count) - shares[:, :, None]) * (standard / sizes)[:, None, None]
    simple = (standard**2 / sampled.sum(axis=1)) @ (shares * (1 - shares))
    estimate = np.where((shares == 1).all(axis=0), 1, standard @ shares)
    values = _in_columns(both, sampled.size)
    below = partial(_in_columns, cells, len(standard))
    found = linearised(design, rows, estimate, values, np.hstack(list(slopes)), simple, below)
    return replace(found, counts=sampled.sum(axis=0), cells=Cells(cells, standard / sizes))


def ratio(
    design: Design,
    rows: Ints,
    y: Floats,
    x: Floats | None,
    cells: Ints,
    standard: Floats,
) -> Statistic:
    """Estimate Σ wy / Σ wx, averaged over a standard population's cells. With no `x`, a mean."""
    count, weights = len(standard), design.weights[rows]

    def totals(values: Floats) -> Floats:
        return (
            np.bincount(cells, weights * values, count) if count > 1 else weights @ values[:, None]
        )

    def by_row(values: Floats) -> Floats:
        return values[cells] if count > 1 else values

    sampled = np.bincount(cells, minlength=count) if count > 1 else np.array([len(rows)])
    if not sampled.all():
        return unknown_statistic(design, rows, 1, EMPTY_CELL)
    sizes = np.bincount(cells, weights) if count > 1 else weights.sum(keepdims=True)
    below = sizes if x is None else totals(x)
    if not below.all():
        return unknown_statistic(design, rows, 1, NO_DENOMINATOR)
    ratios, slopes = totals(y) / below, standard / below
    residuals = y - (by_row(ratios) if x is None else by_row(ratios) * x)
    squares = totals(residuals**2)
    if squares.sum() <= 1e-26 * (sizes @ (ratios * below / sizes) ** 2):  # only rounding error
        residuals, squares = 0 * residuals, 0 * squares
    simple = np.array([slopes**2 @ (sizes * squares / sampled)])
    values, under = _in_columns(cells, count, residuals), partial(_in_columns, cells, count, x)
    found = linearised(design, rows, standard[None] @ ratios, values, slopes[None], simple, under)
    return replace(found, cells=Cells(cells, slopes, x))


def quantiles(design: Design, rows: Ints, y: Floats, probabilities: Floats) -> Statistic:
    """Estimate quantiles, with the standard errors that Woodruff's 95% intervals imply."""
    if not len(rows):
        return unknown_statistic(design, rows, len(probabilities), NO_ROWS)
    weights = design.weights[rows]
    distribution = Distribution.of(y, weights, probabilities)
    estimate = distribution.inverse(probabilities)
    below = y[:, None] <= estimate
    shares = np.where(below.all(axis=0), 1, weights @ below / weights.sum())
    values, simple = (shares - below) / weights.sum(), shares * (1 - shares) / len(rows)
    ones = partial(np.ones, (len(rows), 1))
    found = linearised(design, rows, estimate, values, np.eye(len(shares)), simple, ones)

    errors = np.sqrt(np.diag(found.covariance))
    distribution = replace(distribution, errors=errors)
    reach = t_quantile(np.array([float(found.df)]), 0.975)
    lower, upper = distribution.limits(reach)
    with np.errstate(divide="ignore", invalid="ignore"):
        sparsity = (upper - lower) / (2 * reach * errors)  # the reciprocal of the density
    sparsity[~np.isfinite(sparsity)] = np.nan
    return replace(
        found,
        jacobian=np.diag(sparsity),
        covariance=found.covariance * np.outer(sparsity, sparsity),
        replicates=None if found.replicates is None else found.replicates * sparsity,
        simple_variance=simple * sparsity**2,
        incomparable=dict.fromkeys(np.flatnonzero(distribution.is_heaped(reach)).tolist(), TIED),
        distribution=distribution,
    )
