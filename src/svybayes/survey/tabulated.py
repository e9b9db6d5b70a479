"""Read a population's counts by level from a dict, a Series or a frame, by their labels alone."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.frames.conversion import as_pandas

type Cells = dict[tuple[Any, ...], float]
"""A count for each level, which is a tuple with a value for each column."""


def read_cells(columns: list[str], table: Any, subject: str, form: str) -> Cells:
    """Read the counts of one column's levels, or of several crossed.

    Parameters
    ----------
    columns
        The columns, in the order that the levels are to have.
    table
        A dict or Series by level; a two-way frame, as `pandas.crosstab` makes; or a frame with
        the levels in columns or its index, and one column of counts.
    subject, form
        What messages call the table, and what they say that it needs.
    """
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        table = as_pandas(table)
    if isinstance(table, pd.DataFrame):
        table = _as_series(columns, table, subject)
    if isinstance(table, pd.Series):
        table = _in_order(columns, table, subject)
    elif isinstance(table, list | tuple | np.ndarray):
        raise InputError(f"{subject} has no labels to say which count is which. It needs {form}.")
    entries = list(table.items()) if isinstance(table, Mapping | pd.Series) else []
    levels = [key if isinstance(key, tuple) else (key,) for key, _ in entries]
    if not entries or any(len(level) != len(columns) for level in levels):
        raise InputError(f"{subject} needs {form}. Crossed columns and their levels are tuples.")
    cells: Cells = {}
    for level, (key, count) in zip(levels, entries, strict=True):
        if not (isinstance(count, Real) and 0 <= float(count) < np.inf):
            raise InputError(
                f"{subject} gives {shown(count)} for {shown(key)}. A count must be a number, and "
                "not negative."
            )
        if level in cells:
            raise InputError(
                f"{subject} lists {shown(key)} twice. Add up its counts, and list each level once."
            )
        cells[level] = float(count)
    return cells


def _as_series(columns: list[str], table: pd.DataFrame, subject: str) -> pd.Series:
    """Find the levels and the counts in a frame."""
    if held := [name for name in columns if name in table.columns]:
        indexed = any(name in columns and name not in held for name in table.index.names)
        table = table.set_index(held, append=indexed)
    if table.index.nlevels == len(columns) and table.shape[1] == 1 and table.columns.name is None:
        if held or not (isinstance(table.index, pd.RangeIndex) and table.index.name is None):
            return table.iloc[:, 0]
    elif not held and table.index.nlevels + table.columns.nlevels == len(columns):
        stacked = pd.Series(table.stack(list(range(table.columns.nlevels))))
        # Unlike a tuple's values, a table's rows and columns come in no order of their own.
        if sum(name not in columns for name in stacked.index.names) < 2:
            return stacked
        raise InputError(
            f"{subject} does not say which of {listed(columns)} its rows are. Name them, as in "
            f"table.rename_axis(index={columns[0]!r}, columns={columns[-1]!r})."
        )
    raise InputError(
        f"{subject} is a frame with the columns {listed(table.columns)}. It needs the levels of "
        f"{listed(columns)}, in columns of those names or its index, and one column of counts."
    )


def _in_order(columns: list[str], counts: pd.Series, subject: str) -> pd.Series:
    """Put the levels of an index in the order of `columns`, by their names."""
    given: list[Hashable] = list(counts.index.names)
    if len(columns) == 1 or len(given) != len(columns):
        return counts
    strangers = [place for place, name in enumerate(given) if name not in columns]
    if all(name is None for name in given):  # as from a dict of tuples
        return counts
    if len(strangers) > 1 or len(set(given)) < len(given):
        raise InputError(
            f"{subject} is indexed by {listed(given)}, which cannot be matched to its columns. "
            "Give the index their names, with rename_axis."
        )
    return counts.reorder_levels([given.index(c) if c in given else strangers[0] for c in columns])
