"""Any table of answers, such as a fit's contrasts or small-area estimates, laid out for a paper."""

import math
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from svybayes.errors import InputError
from svybayes.tables.cells import footnoted
from svybayes.tables.numbers import MISSING, decimals_for, fixed, p_value
from svybayes.tables.table import Table

_PROBABILITIES = ("p_value", "probability")
_COUNTS = ("n", "units", "population", "excluded")
_ON_ONE_SCALE = (
    *("estimate", "ratio", "mean", "sd", "lower", "upper", "design_se", "unadjusted_sd", "moe"),
    *("direct", "direct_se", "smoothed_se"),
)


def as_table(item: Any, usage: str) -> Table:
    """Take a table as it is, or lay out a frame or some estimates in the usual way."""
    if isinstance(item, pd.DataFrame) and item.columns.difference(["note"], sort=False).size:
        return _from_frame(item)
    table = item.table() if callable(getattr(item, "table", None)) else item
    if not isinstance(table, Table):
        hint = " Give its summary()." * hasattr(item, "summary")
        hint = " Lay a fit out with model_table." if hasattr(item, "components") else hint
        raise InputError(f"{usage}; not this {type(item).__name__}.{hint}")
    return table


def _from_frame(frame: pd.DataFrame) -> Table:
    """Give each column its name as a heading, and round its numbers. A note becomes a footnote."""
    if not isinstance(frame.index, pd.RangeIndex) and (
        any(frame.index.names) or frame.index.dtype.kind not in "iu"
    ):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names])
    shown = frame.drop(columns=["note", "draws"], errors="ignore")
    shared = None
    if all(name in shown and is_numeric_dtype(shown[name]) for name in ("lower", "upper")):
        shared = decimals_for((shown["upper"] - shown["lower"]).median() / 10, 0)
    columns = [_cells(str(name), values, shared) for name, values in shown.items()]
    columns[0] = _as_text(shown.iloc[:, 0])
    if "note" in frame:
        notes = frame["note"].fillna("").astype(str)
        sentences = [note and f"{note[0].upper()}{note[1:]}." for note in notes]
        columns[0] = list(map(footnoted, columns[0], sentences))
    header = [" ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in shown.columns]
    return Table(
        header, list(zip(*columns, strict=True)), data=frame.drop(columns="draws", errors="ignore")
    ).with_footnotes()


def _cells(name: str, values: pd.Series, shared: int | None) -> list[str]:
    if not is_numeric_dtype(values) or is_bool_dtype(values):
        return _as_text(values)
    numbers = values.astype(float)
    if name in _PROBABILITIES:
        return list(map(p_value, numbers))
    if name in _ON_ONE_SCALE and shared is not None:
        return [fixed(x, shared) for x in numbers]
    if name in _COUNTS:
        return [fixed(x, 0) for x in numbers]
    if not (numbers % 1).any():  # a year or an id takes no comma
        return [fixed(x, 0, separated=False) for x in numbers]
    typical = numbers.abs().replace([0, math.inf], math.nan).median()
    return [fixed(x, decimals_for(typical / 50, 0)) for x in numbers]


def _as_text(values: pd.Series) -> list[str]:
    return [
        MISSING if absent else f"{x:.15g}" if isinstance(x, float) else str(x)
        for x, absent in zip(values.astype(object), values.isna(), strict=True)
    ]
