"""Read the columns that a formula uses, as numbers or as factors."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.expressions.values import find_column, number, without_blanks
from svybayes.expressions.values import is_factor as is_factor
from svybayes.expressions.values import refuse_numbers_as_text as refuse_numbers_as_text
from svybayes.expressions.values import refuse_text as refuse_text
from svybayes.frames.labelled import is_indicator
from svybayes.frames.spelling import bare_spelling
from svybayes.numerics.arrays import Floats, Ints

MAX_LEVELS = 200
"""The most levels that a factor may have."""

MAX_COEFFICIENTS = 500
"""The most coefficients that a model may have."""

type Level = str | int | float | bool


def read_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Select columns, with blank text as missing, as SAS, SPSS and Stata store it."""
    columns = {name: without_blanks(find_column(frame, name)) for name in names}
    return pd.DataFrame(columns, index=frame.index, copy=False)


def unboxed(values: pd.Series) -> pd.Series:
    """Give a column of Python objects the type that they share, if they share one."""
    return values.infer_objects() if values.dtype == object else values


def plain(values: pd.Series) -> pd.Series:
    """Give a column of numbers a NumPy type, unless that could not hold its gaps or its labels."""
    values = unboxed(values)
    if values.dtype == np.float64:
        return values
    if is_indicator(values) or (values.dtype.kind in "biu" and values.hasnans):
        return values
    kinds: dict[str, Any] = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}
    if values.dtype.kind == "u" and (values >= 2**63).any():  # such an id would turn negative
        return values.astype(np.uint64)
    return values.astype(kinds[values.dtype.kind]) if values.dtype.kind in kinds else values


def refuse_two_spellings(values: pd.Series, remedy: str | None = None) -> None:
    """Stop one level that was typed in two ways from becoming two levels unasked."""
    if not is_factor(values) or isinstance(values.dtype, pd.CategoricalDtype):
        return
    spellings = defaultdict(list)
    for level in values.dropna().unique():
        spellings[bare_spelling(str(level))].append(str(level))
    if repeated := [each for each in spellings.values() if len(each) > 1]:
        raise InputError(
            f"The column {values.name!r} holds {listed(repeated[0])}, which look like one level. "
            f"Spell it one way, or if they differ, {remedy or f'use C({values.name})'}."
        )


def refuse_other_spellings(values: pd.Series, levels: list[str]) -> None:
    """Refuse rows that would fail to equal any of these levels only for how they are typed."""
    if isinstance(values.dtype, pd.CategoricalDtype) and set(levels) <= set(values.cat.categories):
        return  # its categories say that the spellings differ
    wanted = set(map(bare_spelling, levels))
    others = [x for x in values.unique() if isinstance(x, str) and x not in levels]
    if near := [x for x in others if bare_spelling(x) in wanted]:
        raise InputError(
            f"The column {values.name!r} holds {listed(near)}, and the formula compares it with "
            f"{listed(levels)}. Spell them the same way."
        )


def numbers(values: object, name: str) -> Floats:
    """Convert an expression's values to finite numbers."""
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        refuse_text(values, name)
    if isinstance(values, pd.Series) and values.dtype != np.float32:
        values = number(values, name)
    array = np.asarray(values.array if isinstance(values, pd.Series) else values, np.float64)
    if not np.isfinite(array).all():
        bad = array[~np.isfinite(array)]
        raise InputError(
            f"{name} is {'undefined' if np.isnan(bad[0]) else shown(float(bad[0]))} in "
            f"{len(bad):,} of the rows, as after the log of zero or of a negative number. Change "
            "the transform, or leave those rows out with a domain."
        )
    return array


def levels_of(values: pd.Series, name: str) -> list[Level]:
    """List the levels that occur: in a categorical's own order, or else sorted."""
    values = pd.Series(values.unique()).dropna()
    count = len(values)
    if count > MAX_LEVELS:
        raise InputError(
            f"{name} has {count:,} levels; a factor may have {MAX_LEVELS}. If it is an id, remove "
            "it from the formula; if it is a measurement, make it numeric; or else merge levels."
        )
    factor = pd.Categorical(values)
    levels = factor.categories[np.sort(factor.codes)].tolist()
    if values.dtype.kind == "M":
        return [_date_text(level) for level in levels]
    return [int(x) if isinstance(x, float) and x.is_integer() else x for x in levels]


def refuse_too_many(coefficients: int) -> None:
    """Refuse a model with more than `MAX_COEFFICIENTS`."""
    if coefficients > MAX_COEFFICIENTS:
        raise InputError(
            f"The model has about {coefficients:,} coefficients; the limit is {MAX_COEFFICIENTS}. "
            "Remove an interaction or merge a factor's levels."
        )


def level_codes(values: pd.Series, levels: Sequence[Level], name: str) -> Ints:
    """Give each value's position among known levels, refusing any other."""
    distinct: Any
    if isinstance(values.dtype, pd.CategoricalDtype):
        rows, distinct = values.cat.codes.to_numpy(), values.cat.categories
    else:
        rows, distinct = values.factorize()
    position = {level: i for i, level in enumerate(levels)}
    found = [position.get(x, -1) for x in distinct.tolist()]
    if distinct.dtype.kind == "M" and -1 in found:
        found = [position.get(_date_text(x), -1) for x in distinct.tolist()]
    codes: Any = np.array([*found, -1], dtype=np.int32).take(rows)
    if (rows < 0).any():
        raise InputError(
            f"{name} has no level in {np.sum(rows < 0):,} of the rows, as beyond the breaks of "
            "cut(). Give them one, or leave those rows out with a domain."
        )
    if (codes < 0).any():
        raise InputError(
            f"{name} has the value {listed(values[codes < 0].unique())}, which is not among "
            f"its levels in the fit: {listed(levels)}."
        )
    return np.asarray(codes)


def as_factor(values: pd.Series, levels: Sequence[Level], name: str) -> pd.Series:
    """Code values by known levels, refusing any other."""
    dtype = pd.CategoricalDtype(list(levels))
    factor = pd.Categorical.from_codes(level_codes(values, levels, name), dtype=dtype)
    return pd.Series(factor, name=values.name)


def _date_text(date: object) -> str:
    return str(date).removesuffix(" 00:00:00")
