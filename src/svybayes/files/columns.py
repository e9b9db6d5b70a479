"""Bring the columns from any reader to the same few types."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from svybayes.errors import InputError
from svybayes.files.dates import Clock
from svybayes.files.labels import apply_labels, mark, unmark
from svybayes.files.options import Options
from svybayes.frames.conversion import with_labels
from svybayes.frames.exact import from_decimals, in_double_precision, safe_for_gaps, whole_numbers
from svybayes.frames.labelled import code_text, codes_of, value_labels


@dataclass(frozen=True)
class Column:
    """A column as its file stores it.

    Attributes
    ----------
    labels, missing
        Its value labels, and its ranges of missing codes.
    description
        Its variable label.
    clock
        How its numbers count time, if it holds dates.
    """

    name: str
    values: pd.Series
    labels: Mapping[Any, str] = field(default_factory=dict)
    missing: Sequence[tuple[Any, Any]] = ()
    description: str = ""
    clock: Clock | None = None


def assemble(columns: list[Column], options: Options) -> pd.DataFrame:
    """Make the data frame. This empties `columns`, so that no file is held in memory twice."""
    if not columns or columns[0].values.empty:
        raise InputError("it has no rows of data. Check that it was saved or downloaded whole.")
    names = [column.name.strip() for column in columns]
    check_distinct(names)
    descriptions = {column.name.strip(): column.description.strip() for column in columns}
    finished = {name: _finish(columns.pop(0), name, options) for name in names}
    # The frame copies them into blocks, or pandas would warn at each column that is added.
    return with_labels(pd.DataFrame(finished), descriptions)


def check_distinct(names: Sequence[str]) -> None:
    """Refuse a table with two columns of one name."""
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(i) for i, other in enumerate(names, 1) if other == name)
            raise InputError(f"columns {places} are each named {name!r}. Rename or delete one.")


def _finish(column: Column, name: str, options: Options) -> pd.Series:
    values, stored, missing = column.values, column.labels, options.missing_in(name)
    if saved := value_labels(values):  # a labelled column that was saved as Parquet
        if not (missing or options.valid_in(name)) and options.labels:
            return values
        # An order that the user gave it since would be lost if it were made again from its codes.
        if options.labels and values.dtype == "category" and values.cat.ordered:
            missing = [*missing, *(saved[code] for code in saved if code_text(code) in missing)]
        else:
            values, stored = codes_of(values), saved
    values = _plain(values)
    if isinstance(values.dtype, pd.CategoricalDtype):
        kept = [level for level in values.cat.categories if code_text(level) not in missing]
        return values.cat.set_categories(kept) if missing else values

    if (missing or options.valid_in(name)) and (unmarked := unmark(values)):
        values, stored = unmarked  # a frame that was saved with its doubtful codes undeclared
    is_number = values.dtype.kind in "iuf"
    labels = {
        code: label.strip()
        for code, label in stored.items()
        # Stata's .a to .z and R's tagged NAs have labels too, but are already missing.
        if isinstance(code, str) != is_number and code == code and label and label.strip()
    }
    if (column.missing or missing) and values.dtype.kind != "M":
        values, labels = _without(
            values, labels, _codes(missing, labels, is_number), column.missing
        )
    labels = labels if options.labels else {}
    valid = _codes(options.valid_in(name), labels, is_number)

    if column.clock and is_number:
        dates = column.clock.dates(values)
        doubtful = {code: label for code, label in labels.items() if code not in valid}
        if (found := values.isin(list(doubtful))).any():
            return mark(values, doubtful).where(found, dates.astype("str"))
        values, labels = dates, {}
    if values.dtype.kind == "M" and missing:
        days = [day for day in missing if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]
        return values.mask(values.dt.strftime("%Y-%m-%d").isin(days)) if days else values
    return apply_labels(values, labels, valid) if labels else values


def _codes(declared: list[str], labels: Mapping[Any, str], is_number: bool) -> list[Any]:
    """Find the codes that a user has named, whether as themselves or by their labels."""
    codes: list[Any] = [code for code, label in labels.items() if label in declared]
    if is_number and declared:
        return codes + pd.to_numeric(pd.Series(declared), errors="coerce").dropna().tolist()
    return codes + declared


def _without(
    values: pd.Series,
    labels: dict[Any, str],
    codes: list[Any],
    ranges: Sequence[tuple[Any, Any]],
) -> tuple[pd.Series, dict[Any, str]]:
    """Make these codes and ranges missing, and drop their labels."""

    def is_missing(candidates: pd.Series) -> pd.Series:
        found = candidates.isin(codes)
        for low, high in ranges:
            found |= candidates.between(low, high)
        return found

    if (found := is_missing(values)).any():
        values = _plain(safe_for_gaps(values).mask(found))
    if labels:
        labelled = pd.Series(list(labels))
        labels = {code: labels[code] for code in labelled[~is_missing(labelled)]}
    return values, labels


def _plain(values: pd.Series) -> pd.Series:
    """Return int64, float64 or trimmed text where the values are numbers or text."""
    if values.dtype in (np.float64, np.int64) or isinstance(values.dtype, pd.CategoricalDtype):
        return values
    values = in_double_precision(values)
    match infer_dtype(values, skipna=True):
        case "integer":
            return whole_numbers(values)
        case "decimal":
            return from_decimals(values)
        case "boolean":
            return values.astype(np.float64 if values.hasnans else np.int64)
        case "floating" | "mixed-integer-float" | "empty":
            return values.astype(np.float64)
        case "string":
            text = values.astype("str").str.strip()
            return text.mask(text == "")
        case "date" | "datetime":
            return pd.to_datetime(values, errors="coerce")
    return values
