"""The operators and functions. A missing value gives a missing result, or an unknown test."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import shown, suggestion
from svybayes.expressions.values import as_dates, described, is_text, levels, number, uncoded
from svybayes.frames.codes import refuse_codes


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
    if ordering or not (is_text(left) and is_text(right)):
        dates = as_dates(left), as_dates(right)
        if dates[0] is not None and dates[1] is not None:
            return _in_one_zone(*dates)
        if dates[0] is not None or (other is not None and dates[1] is not None):
            slip = described(left if dates[0] is None else right)
            raise InputError(f"It compares a date with {slip}, which is not a date: '2014-06-30'.")
    if is_text(left) != is_text(right):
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
            "you want, as in x in ['a', 'b']."
        )
    if is_text(left):
        return (left, right) if other is None else (uncoded(left), uncoded(right))
    if left.dtype.kind in "iu" and (isinstance(right, int) or getattr(other, "kind", "") == "i"):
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


def _where(test: Any, yes: Any, no: Any, /) -> pd.Series:
    if isinstance(test, pd.Series) and test.dtype.kind in "iuf":
        test = compare(operator.ne, test, 0)
    test = truth(test)
    if is_text(yes) != is_text(no) and yes is not None and no is not None:
        raise InputError(f"It chooses between {described(yes)} and {described(no)}.")
    yes, no = (uncoded(pd.Series(np.nan if x is None else x, test.index)) for x in (yes, no))
    if is_text(yes) or is_text(no):
        yes, no = yes.astype("str"), no.astype("str")
    elif yes.dtype.kind == no.dtype.kind == "b":
        yes, no = truth(yes), truth(no)
    elif "M" not in (yes.dtype.kind, no.dtype.kind):
        yes, no = number(yes), number(no)
    return yes.where(test.fillna(False), no).mask(test.isna()).rename(None)


def _cut(
    x: pd.Series, breaks: Any, labels: Any = None, right: bool = True, include_lowest: bool = False
) -> pd.Series:
    """Put numbers in ordered bands, as R's does. One beyond the breaks has no band."""
    if not isinstance(breaks, list) or len(breaks) < 2 or not (np.diff(breaks) > 0).all():
        raise InputError("List the breaks in increasing order, as in cut(age, [0, 20, 65, Inf]).")
    opens, closes = (list(sign * (len(breaks) - 1)) for sign in ("(]" if right else "[)"))
    codes = np.searchsorted(breaks, values := number(x), "left" if right else "right") - 1
    if include_lowest:
        end = 0 if right else -1
        opens[end], closes[end] = "[]"
        codes[values == breaks[end]] = range(len(opens))[end]
    codes[codes == len(opens)] = -1  # NaN too, which sorts last
    if labels is None:
        bands = zip(opens, map(shown, breaks), map(shown, breaks[1:]), closes, strict=False)
        labels = ["{}{}, {}{}".format(*band) for band in bands]
    if not isinstance(labels, list) or not len(set(labels)) == len(labels) == len(opens):
        raise InputError(f"Give cut() {len(opens)} different labels, one for each band.")
    dtype = pd.CategoricalDtype(labels, ordered=True)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), x.index)


def _unnamed(value: Any) -> Any:
    return value.rename(None) if isinstance(value, pd.Series) else value


def _round(x: Any, digits: int = 0) -> Any:
    return _unnamed(np.round(number(x), digits))


def _as_is(x: Any) -> Any:
    return x


def _is_missing(x: pd.Series) -> pd.Series:
    return x.isna().rename(None)


_UFUNCS = (
    *("abs", "ceil", "cos", "exp", "floor", "log", "log10", "log1p", "log2"),
    *("maximum", "minimum", "power", "sin", "sqrt", "square"),
)
UNNAMED_ARGUMENTS = {name: (getattr(np, name).nin,) for name in _UFUNCS} | {
    **{"clip": (3,), "round": (1, 2), "where": (3,), "ifelse": (3,)},
    **{"I": (1,), "isin": (2,), "is.na": (1,)},
}
"""How many arguments some functions take. One more would be NumPy's `out`."""

# None is a lambda, since a model is pickled to be fitted in other processes.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(calculate, getattr(np, name)) for name in (*_UFUNCS, "clip")},
    "round": _round,
    "cut": _cut,
    "where": _where,
    "ifelse": _where,
    "I": _as_is,
    "isin": isin,
    "is.na": _is_missing,
}
