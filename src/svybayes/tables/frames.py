"""Any table of answers, such as a fit's contrasts or small-area estimates, laid out for a paper."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype

from svybayes.errors import InputError
from svybayes.frames.conversion import as_pandas
from svybayes.tables.cells import footnoted
from svybayes.tables.numbers import MISSING, decimals_for, fixed, p_value
from svybayes.tables.table import Table

_PROBABILITIES = ("p_value", "probability")
_COUNTS = ("n", "units", "population", "excluded")
_EXACT_AS_FLOAT = 10**15  # a spreadsheet would round a longer id
_ON_ONE_SCALE = (
    *("estimate", "ratio", "mean", "sd", "lower", "upper", "design_se", "unadjusted_sd", "moe"),
    *("direct", "direct_se", "smoothed_se"),
)


def as_table(item: Any, usage: str) -> Table:
    """Take a table as it is, or lay out a frame or some estimates in the usual way."""
    if hasattr(type(item), "columns"):  # a frame by pandas, Polars or Arrow
        return _from_frame(as_pandas(item, "table"), usage)
    table = item.table() if callable(getattr(item, "table", None)) else item
    if not isinstance(table, Table):
        hint = " Give its summary()." * hasattr(item, "summary")
        hint = " Lay a fit out with model_table." if hasattr(item, "components") else hint
        raise InputError(f"{usage}; not this {type(item).__name__}.{hint}")
    return table


def _from_frame(frame: pd.DataFrame, usage: str) -> Table:
    """Give each column its name as a heading, and round its numbers. A note becomes a footnote."""
    frame = _flattened(frame)
    named = {str(name): values for name, values in frame.items()}
    has_notes = "note" in named and not is_numeric_dtype(named["note"].dropna().infer_objects())
    shown = frame.drop(columns="note") if has_notes else frame
    if shown.columns.empty:
        raise InputError(f"{usage}; not one that has no column to show.")
    decimals = _decimals_by_row(named)
    columns = [_cells(str(name), values, decimals) for name, values in shown.items()]
    first = shown.iloc[:, 0]
    if not (str(first.name) in _ON_ONE_SCALE or _has_long_fractions(first)):
        columns[0] = _as_text(first)  # it labels the rows
    if has_notes:
        notes = named["note"].astype(object).fillna("").astype(str)
        sentences = [note and f"{note[0].upper()}{note[1:].removesuffix('.')}." for note in notes]
        columns[0] = list(map(footnoted, columns[0], sentences))
    rows = list(zip(*columns, strict=True))
    return Table(list(shown.columns), rows, data=frame).with_footnotes()


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Give plain headings, make columns of an index that says something, and leave out draws."""
    headings = [" ".join(map(str, x)).strip() if isinstance(x, tuple) else str(x) for x in frame]
    frame = frame.set_axis(headings, axis=1)
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        names = [str(name or "") for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    is_drawn = [len(x) > 0 and isinstance(x.iloc[0], np.ndarray) for _, x in frame.items()]
    return frame.loc[:, ~np.array(is_drawn, dtype=bool)]


def _decimals_by_row(columns: dict[str, pd.Series]) -> list[int] | None:
    """Give the decimals that most intervals need, or more in a row whose limits would merge."""
    if not all(name in columns and is_numeric_dtype(columns[name]) for name in ("lower", "upper")):
        return None
    lower, upper = (columns[name].astype(float) for name in ("lower", "upper"))
    widths = (upper - lower).replace([0, math.inf], math.nan)
    usual = decimals_for(widths.median() / 10, 0)
    # A row with no interval goes by the size of its estimate.
    widths = widths.fillna(columns.get("estimate", lower).astype(float).abs() / 10)
    return [max(usual, decimals_for(width / 2, 0)) for width in widths]


def _cells(name: str, values: pd.Series, decimals: Sequence[int] | None) -> list[str]:
    if not is_numeric_dtype(values) or is_bool_dtype(values):
        return _as_text(values)
    numbers = values.astype(float)
    if is_integer_dtype(values) and numbers.abs().max() >= _EXACT_AS_FLOAT:
        return _as_text(values)
    if name in _PROBABILITIES and numbers.dropna().between(0, 1).all():
        return list(map(p_value, numbers))
    if name in _ON_ONE_SCALE and decimals is not None:
        return list(map(fixed, numbers, decimals))
    sizes = numbers.abs().replace([0, math.inf], math.nan)
    if not (numbers % 1).any():  # a year or an id takes no comma
        return [fixed(x, 0, separated=name in _COUNTS) for x in numbers]
    usual = decimals_for(sizes.median() / 50, 0)
    # A value far below the rest keeps a digit, unless it is no more than a rounding error.
    own = [decimals_for(2 * x, 0) if x > 1e-9 * sizes.max() else 0 for x in sizes]
    return [fixed(x, max(usual, least)) for x, least in zip(numbers, own, strict=True)]


def _has_long_fractions(values: pd.Series) -> bool:
    """Tell computed numbers from those that were typed, such as a quantile's 0.25."""
    return values.dtype.kind == "f" and not np.allclose(values, values.round(4), 1e-12, 0, True)


def _as_text(values: pd.Series) -> list[str]:
    return [
        MISSING if absent else f"{x:.15g}" if isinstance(x, float) else str(x)
        for x, absent in zip(values.astype(object), values.isna(), strict=True)
    ]
