"""Functions that derive a column: choices, bands, factors, and summaries across a row."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.expressions.operations import compare, isin, truth
from svybayes.expressions.order import refuse_no_order
from svybayes.expressions.values import described, is_text, number, uncoded
from svybayes.frames.indicator import Indicator
from svybayes.frames.labelled import Code, codes_of, is_indicator, value_labels, with_levels
from svybayes.numerics.arrays import Floats

MAX_QUANTILE_GROUPS = 100

_CASE_WHEN = "case_when(age < 18, 'Child', age < 65, 'Adult', default='Senior')"


def as_test(value: Any) -> pd.Series:
    """Read the test of a choice, in which any number but 0 is true."""
    if isinstance(value, pd.Series) and value.dtype.kind in "iuf":
        value = compare(operator.ne, value, 0)
    return truth(value)


def where(test: Any, yes: Any, no: Any, /) -> pd.Series:
    """Choose between two values. An unknown test gives a missing value."""
    test = as_test(test)
    if labels := _shared_labels(yes, no):
        sides = (x if x is None else codes_of(x) for x in (yes, no))
        chosen = where(test, *sides).to_numpy(np.float64, copy=True)
        return pd.Series(Indicator(chosen, labels), test.index)
    if is_text(yes) != is_text(no) and yes is not None and no is not None:
        raise InputError(f"It chooses between {described(yes)} and {described(no)}.")
    categories = _shared_categories(yes, no)
    yes, no = (pd.Series(np.nan if x is None else x, test.index) for x in (yes, no))
    if categories is not None:
        yes, no = yes.astype(categories), no.astype(categories)
    else:
        yes, no = _in_one_type(uncoded(yes), uncoded(no))
    return yes.where(test.fillna(False), no).mask(test.isna()).rename(None)


def _shared_labels(yes: Any, no: Any) -> dict[Code, str]:
    """Give the labels of 0 and 1, if each choice has the same ones or is a missing value."""
    given = [x for x in (yes, no) if x is not None]
    if not given or not all(isinstance(x, pd.Series) and is_indicator(x) for x in given):
        return {}
    return value_labels(given[0]) if value_labels(given[0]) == value_labels(given[-1]) else {}


def _shared_categories(yes: Any, no: Any) -> pd.CategoricalDtype | None:
    """Give a factor's type if the other choice fits it, so that its order is not lost."""
    for factor, other in ((yes, no), (no, yes)):
        dtype = getattr(factor, "dtype", None)
        if not isinstance(dtype, pd.CategoricalDtype) or not is_text(factor):
            continue
        if isinstance(other, pd.Series):
            theirs = getattr(other.dtype, "categories", None)
            if other.dtype == dtype and dtype.categories.equals(theirs):
                return dtype
        elif other is None or other in dtype.categories:
            return dtype
    return None


def _in_one_type(yes: pd.Series, no: pd.Series) -> tuple[pd.Series, pd.Series]:
    if is_text(yes) or is_text(no):
        return yes.astype("str"), no.astype("str")
    if yes.dtype.kind == no.dtype.kind == "b":
        return truth(yes), truth(no)
    return (yes, no) if "M" in (yes.dtype.kind, no.dtype.kind) else (number(yes), number(no))


def case_when(*pairs: Any, default: Any = None) -> pd.Series:
    """Give the value that follows the first true test.

    An unknown test gives a missing value. In dplyr it falls through, and so a row with no answer
    quietly gets the default.
    """
    if not pairs or len(pairs) % 2:
        raise InputError(f"Follow each test by its value, as in {_CASE_WHEN}.")
    tests, values = pairs[::2], pairs[1::2]
    result = default
    for test, value in zip(reversed(tests), reversed(values), strict=True):
        result = where(test, value, result)
    choices = [value for value in (*values, default) if value is not None]
    if choices and all(isinstance(value, str) for value in choices):
        # Tables show the levels as they were written, which is no statement of their order.
        result = result.astype(pd.CategoricalDtype(list(dict.fromkeys(choices))))
    return pd.Series(result)


def cut(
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
        raise InputError(f"Give {len(opens)} different labels, one for each band.")
    dtype = pd.CategoricalDtype(labels, ordered=True)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), x.index)


def quantile_groups(
    x: pd.Series, count: int, labels: Any = None, *, weights: Floats | None
) -> pd.Series:
    """Cut at weighted quantiles, into groups that hold about equal shares of the population."""
    if weights is None:
        raise InputError(
            "quantile_groups() must know whose quantiles to take. Derive the groups first, with "
            "design.assign or --assign, which use the weights of the domain at that step."
        )
    if not isinstance(count, int) or not 2 <= count <= MAX_QUANTILE_GROUPS:
        raise InputError(
            f"Ask for 2 to {MAX_QUANTILE_GROUPS} groups, as in quantile_groups(income, 5)."
        )
    values = number(x).to_numpy()
    counted = (weights > 0) & ~np.isnan(values)
    if not counted.any():
        raise InputError(f"It has no value of {described(x)} in any row of the domain.")
    order = np.argsort(values[counted])
    ascending, running = values[counted][order], np.cumsum(weights[counted][order])
    shares = np.arange(1, count) / count - 1e-12  # so that an exact share is not lost to rounding
    ends = np.append(ascending[np.searchsorted(running / running[-1], shares)], ascending[-1])
    if len(tied := ends[1:][np.diff(ends) == 0]):
        raise InputError(
            f"So much of the population has the value {shown(float(tied[0]))} that one of the "
            f"{count} groups would be empty. Ask for fewer, or choose the breaks with cut(); "
            f"the quantiles are {listed(ends[:-1].tolist(), 10)}."
        )
    labels = list(range(1, count + 1)) if labels is None else labels
    return cut(x, [-np.inf, *ends[:-1], np.inf], labels, include_lowest=True)


def factor(
    x: pd.Series, levels: Any = None, labels: Any = None, *, ordered: bool | None = None
) -> pd.Series:
    """Make a factor. Listing its levels gives their order, and one label may merge several."""
    if not isinstance(x, pd.Series):
        raise InputError("factor() takes a single column first, as in factor(race).")
    if levels is None:
        if labels is not None:
            raise InputError(
                "Say which value each label is for, as in "
                "factor(sex, levels=[1, 2], labels=['Male', 'Female'])."
            )
        if ordered:
            refuse_no_order(x, str(x.name or "x"), "An ordered factor")
        found = _whole_categories(with_levels(x).astype("category")).rename(None)
        return found.cat.as_ordered() if ordered else found
    if not isinstance(levels, list) or not levels or len(set(levels)) < len(levels):
        raise InputError("List each level once, as in factor(x, levels=['low', 'mid', 'high']).")
    labels = levels if labels is None else labels
    if not isinstance(labels, list) or len(labels) != len(levels) or None in labels:
        raise InputError(f"Give factor() {len(levels)} labels, one for each level.")
    dtype = pd.CategoricalDtype(list(dict.fromkeys(labels)), ordered=ordered is not False)
    codes = np.full(len(x), -1)
    for level, label in zip(levels, labels, strict=True):
        matches = isin(x, level).to_numpy(dtype=bool, na_value=False)
        codes[matches] = dtype.categories.get_loc(label)
    if len(unlisted := x[(codes < 0) & x.notna()].unique()):
        name = x.name or "x"
        raise InputError(
            f"It has the value {listed(unlisted)}, which is not among the levels. List it; or to "
            f"make it missing, put where({name} in {levels}, {name}, None) in the place of {name}."
        )
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), x.index)


def _whole_categories(values: pd.Series) -> pd.Series:
    """Show as 1 a code that is stored as 1.0 only because its column has gaps."""
    categories = values.cat.categories
    if categories.dtype.kind == "f" and all(float(x).is_integer() for x in categories):
        return values.cat.rename_categories([int(x) for x in categories])
    return values


def row_sum(*items: Any, min_valid: int | None = None) -> pd.Series:
    """Add up the items that a row has, if it has `min_valid` of them; by default, all."""
    return _sum_and_count(items, min_valid)[0]


def row_mean(*items: Any, min_valid: int | None = None) -> pd.Series:
    """Average the items that a row has, if it has `min_valid` of them; by default, all."""
    total, count = _sum_and_count(items, min_valid)
    return total / count


def _sum_and_count(items: Sequence[Any], min_valid: int | None) -> tuple[pd.Series, pd.Series]:
    if not items or not all(isinstance(item, pd.Series) for item in items):
        raise InputError("List the columns one by one, as in row_mean(q1, q2, q3, min_valid=2).")
    needed = len(items) if min_valid is None else min_valid
    if not isinstance(needed, int) or not 1 <= needed <= len(items):
        raise InputError(f"min_valid must be a whole number from 1 to {len(items)}.")
    columns = [number(item) for item in items]
    count = reduce(operator.add, (column.notna().astype(int) for column in columns))
    total = reduce(operator.add, (column.fillna(0) for column in columns))
    return total.where(count >= needed).rename(None), count.rename(None)
