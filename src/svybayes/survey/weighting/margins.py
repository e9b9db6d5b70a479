"""Read the population totals to which a design is calibrated, and match them to its rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.frames.codes import refuse_codes
from svybayes.frames.labelled import as_stored
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.columns import column, names
from svybayes.survey.grouping import crossed, spread_out
from svybayes.survey.tabulated import read_cells

type Totals = Mapping[Any, Any]
"""For a column, or a tuple of them, each level's population count; or a numeric column's total."""

MAX_TOTALS = 5_000

# Margins whose sums differ by less than this differ by the digits to which they were typed.
_SAME_SUM = 1e-6

# Published shares are each off by up to half of one per cent, and seldom by more than this in all.
_ROUNDED, _MOST_ROUNDED = 0.005, 0.02

_EXAMPLE = "{'sex': {'F': 5100, 'M': 4900}, 'income': 3.2e8}"


@dataclass(frozen=True)
class Margin:
    """A factor's population counts, or a numeric column's total.

    Attributes
    ----------
    columns
        Its column, or the columns that it crosses.
    levels
        The levels, each a tuple with a value for each column. None for a numeric column.
    totals
        The count of each level, or the one total.
    whole
        What the totals are shares of, 1 or 100, if they sum to that but for rounding; or else 0.
    """

    columns: list[str]
    levels: list[tuple[Any, ...]] | None
    totals: Floats
    whole: int = 0

    def __str__(self) -> str:
        return " by ".join(map(repr, self.columns))

    def cell(self, index: int) -> str:
        """Name one of the totals."""
        if self.levels is None:
            return f"the total of {self}"
        return f"the level {_level(self.levels[index])} of the margin {self}"

    def record(self) -> dict[str, Any]:
        """Lay the margin out for JSON."""
        levels = [list(map(_plain, level)) for level in self.levels or []]
        return {"columns": self.columns, "levels": levels, "totals": self.totals.tolist()}


def recorded_totals(records: list[dict[str, Any]]) -> Totals:
    """Invert `Margin.record`."""
    return {
        tuple(r["columns"]): dict(zip(map(tuple, r["levels"]), r["totals"], strict=True))
        if r["levels"]
        else r["totals"][0]
        for r in records
    }


def read_margins(totals: Totals) -> list[Margin]:
    """Check the form of the totals, and that every factor counts the same population."""
    if not isinstance(totals, Mapping) or not totals:
        raise InputError(f"Give the population totals by column, as in {_EXAMPLE}.")
    margins = [_read_margin(names(key), value) for key, value in totals.items()]
    if (count := sum(len(margin.totals) for margin in margins)) > MAX_TOTALS:
        raise InputError(
            f"These margins have {count:,} totals, and the limit is {MAX_TOTALS:,}. Merge levels, "
            "or rake to the columns separately instead of crossing them."
        )
    # Shares are of whatever population the other margins count.
    counted = [margin for margin in margins if margin.levels and not margin.whole]
    for margin in counted[1:]:
        first, own = counted[0].totals.sum(), margin.totals.sum()
        if abs(own / first - 1) > _SAME_SUM:
            raise InputError(
                f"The margins disagree on the population's size: {counted[0]} sums to "
                f"{first:,.10g} and {margin} to {own:,.10g}. Add any level that is left out, or "
                "scale one margin to the other's sum."
            )
    shares = [margin for margin in margins if margin.whole]
    if shares and counted and (own := counted[0].totals.sum()) < 2 * shares[0].whole:
        raise InputError(
            f"The margins disagree: {shares[0]} holds shares of {shares[0].whole}, but "
            f"{counted[0]} sums to {own:.10g}. Add any level that is left out, or correct a share."
        )
    return margins


def population_size(margins: list[Margin]) -> float:
    """Give the sum that the weights are to have, or 0 if no margin is a factor."""
    factors = [margin for margin in margins if margin.levels]
    for margin in factors:
        if not margin.whole:
            return float(margin.totals.sum())
    if not factors:
        return 0.0
    sums = np.array([margin.totals.sum() for margin in factors])
    # Sums of about 100 that agree may well be counts, which are never rounded.
    exact = factors[0].whole == 100 and np.ptp(sums) <= _SAME_SUM * sums[0]
    return float(sums[0] if exact else factors[0].whole)


def _read_margin(columns: list[str], value: Any) -> Margin:
    if isinstance(value, Real) and len(columns) == 1 and np.isfinite(float(value)):
        return Margin(columns, None, np.array([value], dtype=np.float64))
    subject = f"The margin {listed(columns)}"
    form = f"a count for each level, or one total for a numeric column, as in {_EXAMPLE}"
    cells = {level: n for level, n in read_cells(columns, value, subject, form).items() if n > 0}
    if not cells:
        raise InputError(f"{subject} counts nobody. Give each level its population count.")
    totals = np.array(list(cells.values()))
    slack = min(_ROUNDED * len(totals), _MOST_ROUNDED) + _SAME_SUM
    whole = next((each for each in (1, 100) if abs(totals.sum() / each - 1) <= slack), 0)
    return Margin(columns, list(cells), totals, whole)


def model_matrix(
    margins: list[Margin], frame: pd.DataFrame, rows: Ints
) -> tuple[Ints, csr_array, Floats]:
    """Make a column for each total, and a row for each distinct cell among `rows`.

    Returns
    -------
    tuple
        Each row's cell, the matrix, and the totals that its columns must reach.
    """
    coded = [_code(margin, frame, rows) for margin in margins]
    cells = np.zeros(len(rows), dtype=np.intp)
    for codes, values in coded:
        cells, _, _ = crossed(cells, codes, len(values))
    example = np.empty(cells.max() + 1, dtype=np.intp)
    example[cells] = np.arange(len(rows))

    size = population_size(margins)
    columns, totals = [], []
    for margin, (codes, values) in zip(margins, coded, strict=True):
        own = codes[example]
        if margin.levels:
            columns.append(spread_out(np.ones(len(own)), own, len(values)))
            totals.append(margin.totals * (size / margin.totals.sum()))
        else:
            # Once the size is fixed, centring changes nothing but the rounding error.
            centre = margin.totals[0] / size if size else 0
            columns.append(csr_array(values[own, None] - centre))
            totals.append(margin.totals * (not size))
    return cells, csr_array(hstack(columns, format="csr")), np.concatenate(totals)


def _code(margin: Margin, frame: pd.DataFrame, rows: Ints) -> tuple[Ints, Floats]:
    """Give each row's position among the margin's levels or values, and a number for each."""
    cells, found = np.zeros(len(rows), dtype=np.intp), [()]
    for name in margin.columns:
        values = column(frame, name, "calibration").iloc[rows]
        codes, distinct = pd.factorize(values)
        if (missing := codes < 0).any():
            raise InputError(
                f"The margin {margin} is missing in {missing.sum():,} rows, first in row "
                f"{rows[missing.argmax()] + 1}. Fill {name!r} in, or leave those rows out with "
                "subset before calibrating."
            )
        if margin.levels is None:
            refuse_codes(values)
            if not pd.api.types.is_numeric_dtype(values) or np.isinf(distinct.astype(float)).any():
                raise InputError(
                    f"The margin {margin} has one total, so its column must hold finite numbers. "
                    "For a factor, give each level's count."
                )
            return codes, distinct.to_numpy(dtype=np.float64)
        cells, before, own = crossed(cells, codes, len(distinct))
        labels = distinct.tolist()
        found = [(*found[i], labels[j]) for i, j in zip(before, own, strict=True)]

    assert margin.levels is not None
    columns = [frame[name] for name in margin.columns]
    stored = (map(as_stored, columns, level) for level in margin.levels)
    places = {tuple(map(_plain, level)): i for i, level in enumerate(stored)}
    place = np.array([places.get(tuple(map(_plain, level)), -1) for level in found])
    if unlisted := [level for level, i in zip(found, place, strict=True) if i < 0]:
        raise InputError(
            f"The margin {margin} has no count for {_levels(unlisted)}, which the sample has. Its "
            f"levels are {_levels(margin.levels)}. Give every sampled level a count above zero."
        )
    if empty := [margin.levels[i] for i in np.setdiff1d(np.arange(len(margin.levels)), place)]:
        raise InputError(
            f"The margin {margin} counts {_levels(empty)} in the population, but the sample has "
            "no such row with a positive weight. Merge each empty level with a similar one."
        )
    return place[cells], margin.totals


def _plain(value: Any) -> Any:
    """Return a level as JSON can hold it: an interval or a date becomes its text."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, int | float) else str(value)


def _level(level: tuple[Any, ...]) -> str:
    return shown(level[0]) if len(level) == 1 else f"({listed(level)})"


def _levels(levels: list[tuple[Any, ...]]) -> str:
    return listed(level[0] if len(level) == 1 else level for level in levels)
