"""The operators. A missing value gives a missing result, or an unknown test."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import shown, suggestion
from svybayes.expressions.labelled import in_like_terms, refuse_unknown_answer
from svybayes.expressions.values import as_dates, described, is_text, levels, number, uncoded
from svybayes.frames.codes import refuse_codes
from svybayes.frames.labelled import value_labels


def calculate(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply arithmetic. A difference of dates is in days, and a date plus days is a date."""
    if function in (np.add, np.subtract):
        first, second = map(as_dates, operands)
        if isinstance(first, pd.Series) and second is None:
            return function(first, pd.to_timedelta(number(operands[1]), unit="D")).rename(None)
        if function is np.subtract and first is not None and second is not None:
            first, second = _in_one_zone(first, second)
            return _unnamed((first - second) / pd.Timedelta(days=1))
    return _unnamed(function(*(None if x is None else number(x) for x in operands)))


def truth(value: Any) -> pd.Series:
    """Read an operand as true, false or unknown; pandas then applies three-valued logic."""
    if isinstance(value, pd.Series) and not is_text(value):
        plain = uncoded(value)
        if plain.dtype.kind == "b" or plain.dropna().isin([0, 1]).all():
            return plain.astype("boolean").rename(None)
    raise InputError(
        f"It uses {described(value)} where it needs a test, or values of 0 and 1. Write each "
        "comparison in full, as in x == 1 or x == 2."
    )


def compare(op: Callable[[Any, Any], Any], left: Any, right: Any) -> pd.Series:
    """Compare two operands, unless the answer could only come from a slip."""
    if left is None or right is None:
        raise InputError("To test for a missing value, write is.na(column).")
    if not isinstance(left, pd.Series) and not isinstance(right, pd.Series):
        raise InputError(
            f"It compares {described(left)} with {described(right)}, and neither is a "
            "column. Write a column's name bare or in backticks, not in quotes."
        )
    ordering = op not in (operator.eq, operator.ne)
    left, right = in_like_terms(op, left, right, ordering=ordering)
    if isinstance(left, pd.Series):
        result = op(*_comparable(left, right, ordering))
    else:
        result = op(*reversed(_comparable(right, left, ordering)))
    known = result.to_numpy(dtype=bool, na_value=False)
    unknown = np.array(pd.isna(left) | pd.isna(right), dtype=bool)
    return pd.Series(pd.arrays.BooleanArray(known, unknown), result.index)


def _comparable(left: pd.Series, right: Any, ordering: bool) -> tuple[Any, Any]:
    """Put a column and another operand in one type."""
    if isinstance(right, list):
        raise InputError("To match any of several values, write x in [1, 2].")
    other = getattr(right, "dtype", None)
    if ordering and isinstance(left.dtype, pd.CategoricalDtype) and left.cat.ordered:
        if isinstance(right, str):
            refuse_unknown_level(left, right)
            return left.cat.codes, levels(left).index(right)
        if other is not None and left.dtype == other:
            return left.cat.codes, right.cat.codes
        if not is_text(left) and not left.cat.categories.is_monotonic_increasing:
            raise InputError(
                f"The levels of {described(left)} are ordered otherwise than their numbers, so "
                "this could mean either. List the levels that you want, as in x in [1, 2]."
            )
    if ordering or not (is_text(left) and is_text(right)):
        dates = as_dates(left), as_dates(right)
        if dates[0] is not None and dates[1] is not None:
            return _in_one_zone(*dates)
        if dates[0] is not None or (other is not None and dates[1] is not None):
            slip = described(left if dates[0] is None else right)
            raise InputError(f"It compares a date with {slip}, which is not a date: '2014-06-30'.")
    if is_text(left) != is_text(right):
        # A question that all these rows skipped has no type, and every comparison is unknown.
        if any(isinstance(side, pd.Series) and side.isna().all() for side in (left, right)):
            return pd.Series(0, left.index), 0
        for side in (left, right):
            if isinstance(side, pd.Series):
                refuse_codes(side)
        raise InputError(
            f"It compares {described(left)} with {described(right)}, which can never match. "
            "Compare text with a level in quotes, and numbers with a number."
        )
    if is_text(left) and ordering:
        raise InputError(
            f"There is no order in which to compare {described(left)}. List the levels that "
            "you want, as in x in ['a', 'b']; or give them an order, with factor(x, levels=[...])."
        )
    if is_text(left):
        return (left, right) if other is None else (uncoded(left), uncoded(right))
    left, right = uncoded(left), right if other is None else uncoded(right)
    if left.dtype.kind in "iu" and (
        isinstance(right, int) or (other is not None and right.dtype.kind in "iu")
    ):
        return left, right  # a long id would lose digits in floating point
    return number(left), number(right)


def _in_one_zone(*dates: Any) -> tuple[Any, Any]:
    """Take a date with no time zone to be in the other's."""
    clocks = [x.dt if isinstance(x, pd.Series) else x for x in dates]
    zone = clocks[0].tz or clocks[1].tz
    first, second = (x if c.tz else c.tz_localize(zone) for x, c in zip(dates, clocks, strict=True))
    return first, second


def refuse_unknown_level(values: pd.Series, level: object) -> None:
    """Refuse to compare a factor with a level that it does not have."""
    if value_labels(values):
        refuse_unknown_answer(values, level)
        return
    if values.dtype.kind not in "OU" or is_text(values) != is_text(level):
        return
    if level not in (known := levels(values)):
        hint = suggestion(level, known, "levels")
        raise InputError(f"The column {values.name!r} has no level {shown(level)}. {hint}")


def isin(values: Any, wanted: Any) -> pd.Series:
    """Tell whether each value is among those wanted."""
    items = wanted if isinstance(wanted, list) else [wanted]
    if not items:
        raise InputError("The list of values to match is empty.")
    return reduce(operator.or_, (compare(operator.eq, values, item) for item in items))


def _unnamed(value: Any) -> Any:
    return value.rename(None) if isinstance(value, pd.Series) else value


def rounded(x: Any, digits: int = 0) -> Any:
    """Round to some decimal places."""
    return _unnamed(np.round(number(x), digits))


def as_is(x: Any) -> Any:
    """Give the argument itself, as ``I`` does."""
    return x


def is_missing(x: pd.Series) -> pd.Series:
    """Tell whether each value is missing."""
    return x.isna().rename(None)
