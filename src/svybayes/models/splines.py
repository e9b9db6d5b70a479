"""Penalised B-splines: the formula term ``s(x)``."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.models.columns import Level, as_factor, levels_of, numbers
from svybayes.numerics.arrays import Bools, Floats
from svybayes.numerics.matrices import power

MAX_KNOTS = 50
USAGE = "s() takes one column, then any of by=column and the numbers knots, degree, lower, upper."


@dataclass(frozen=True)
class SplineRequest:
    """What ``s(...)`` evaluates to: its arguments."""

    x: pd.Series
    _: KW_ONLY
    by: pd.Series | None = None
    knots: int = 8
    degree: int = 3
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Spline:
    """A basis of ``knots + degree`` B-splines, whose departures from a polynomial are penalised.

    The basis is rotated so that the penalty is a plain sum of squares. The first ``degree - 1``
    columns are the polynomial that the penalty leaves free, less its constant, and the other
    `knots` columns are the departures from it.

    Attributes
    ----------
    name
        The term as written.
    knots, degree
        The number of equal intervals, and the degree of the polynomial pieces.
    lower, upper
        The range that the curve covers.
    groups
        The levels that each have a curve, or None for a single curve.
    leeway
        The penalty is the differences' matrix D′D to the power 1 − 2 × leeway. A new spline's
        grows with frequency as first differences do. Third differences would flatten any peak.
    """

    name: str
    knots: int
    degree: int
    lower: float
    upper: float
    groups: list[Level] | None
    leeway: float

    @classmethod
    def learn(cls, name: str, request: SplineRequest) -> "Spline":
        """Fix a spline's range and groups from the rows in the fit."""
        options = (request.knots, request.degree, request.lower, request.upper)
        if np.ndim(request.x) != 1 or not all(isinstance(x, Real | None) for x in options):
            raise InputError(f"Cannot use {name}. {USAGE}")
        if request.degree not in (1, 2, 3) or request.knots not in range(1, MAX_KNOTS + 1):
            raise InputError(f"In {name}, degree must be 1, 2 or 3, and knots 1 to {MAX_KNOTS}.")
        x = numbers(request.x, f"The variable in {name}")
        if len(np.unique(x)) <= request.degree:
            raise InputError(f"{name} has too few distinct values for a curve. Use C() instead.")
        if request.by is not None and np.shape(request.by) != x.shape:
            raise InputError(f"In {name}, by must be a column, as in s(age, by=sex).")
        groups = None if request.by is None else levels_of(pd.Series(request.by), f"by in {name}")
        lower = x.min() if request.lower is None else request.lower
        upper = x.max() if request.upper is None else request.upper
        knots, degree = int(request.knots), int(request.degree)
        leeway = (1 - 1 / degree) / 2
        return cls(name, knots, degree, float(lower), float(upper), groups, leeway)

    def columns(self, request: SplineRequest) -> dict[str, Floats]:
        """Evaluate the basis: a block of columns for each group, zero outside that group."""
        x = numbers(request.x, f"The variable in {self.name}")
        outside = (x < self.lower) | (x > self.upper)
        if outside.any():
            raise InputError(
                f"{self.name} covers {self.lower:g} to {self.upper:g}, but met {x[outside][0]:g}. "
                "To widen its range, fit with s(x, lower=..., upper=...)."
            )
        basis = self._basis((x - self.lower) / (self.upper - self.lower))
        return {
            f"{prefix}{j + 1}": column * rows
            for prefix, rows in self._blocks(request).items()
            for j, column in enumerate(basis.T)
        }

    def penalised(self) -> Bools:
        """Mark the penalised columns, with a row for each curve."""
        one_curve = np.arange(self.knots + self.degree - 1) >= self.degree - 1
        return np.kron(np.eye(len(self.groups or [None])), one_curve).astype(bool)

    def _blocks(self, request: SplineRequest) -> dict[str, Bools]:
        if self.groups is None:
            return {"": np.array([True])}
        by = as_factor(pd.Series(request.by), self.groups, f"by in {self.name}")
        return {f"{group}.": (by == group).to_numpy() for group in self.groups}

    def _basis(self, unit: Floats) -> Floats:
        from scipy.interpolate import BSpline  # slow to import

        knots = np.arange(-self.degree, self.knots + self.degree + 1) / self.knots
        differences = np.diff(np.eye(self.knots + self.degree), self.degree, axis=0)
        leeway = power(differences @ differences.T, self.leeway)
        departures = BSpline(knots, np.linalg.pinv(differences) @ leeway, self.degree)
        # At this scale, the coefficients' prior standard deviation is the root-mean-square
        # departure from the polynomial, whatever the number of knots.
        grid = np.linspace(0, 1, 201)
        size = np.sqrt((departures(grid) ** 2).sum(axis=1).mean())

        def columns(at: Floats) -> Floats:
            polynomial = (2 * at[:, None] - 1) ** np.arange(1, self.degree)
            return np.hstack([polynomial, departures(at) / size])

        # Centred, so that a group's main effect is its difference averaged over the range.
        return columns(unit) - columns(grid).mean(axis=0)
