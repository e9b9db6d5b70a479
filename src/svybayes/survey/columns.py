"""Read a design's columns from a frame, refusing values that cannot be used."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, listed, shown, suggestion
from svybayes.expressions.values import find_column, uncoded
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey.grouping import occupied


def names(value: str | Iterable[str] | None) -> list[str]:
    """Turn an argument that takes no column, one or several into a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | pd.Index) else [value]  # type: ignore[list-item]


def column(frame: pd.DataFrame, name: str, role: str) -> pd.Series:
    """Return the one column called `name`, which the design uses as its `role`."""
    if not isinstance(name, str):
        raise InputError(
            f"Give the {role} column by its name, not as {type(name).__name__}. "
            "Add the values to the data as a named column first."
        )
    if name not in frame.columns:
        hint = suggestion(name, frame.columns, "columns")
        raise InputError(f"The {role} column {name!r} is not in the data. {hint}")
    values = frame[name]
    if isinstance(values, pd.DataFrame):
        raise InputError(f"The data have several columns called {name!r}. Rename all but one.")
    return values


def refuse_rows(bad: Bools, values: pd.Series, role: str, problem: str, remedy: str) -> None:
    """Raise an error that names the first bad row, counting from 1, if there is one."""
    if not bad.any():
        return
    row, count = int(bad.argmax()), int(bad.sum())
    others = f", the first of {count:,} such rows" if count > 1 else ""
    raise InputError(
        f"The {role} column {values.name!r} has {problem} "
        f"({shown(values.iloc[row])}) in row {row + 1}{others}. {remedy}"
    )


def _is_plain_numbers(values: pd.Series) -> bool:
    return isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"


def _is_missing(values: pd.Series) -> Bools:
    """Mark missing values, and blank text, which is how SAS, SPSS and Stata store them."""
    if pd.api.types.is_numeric_dtype(values):
        return values.isna().to_numpy()
    blanks = [value for value in values.unique() if isinstance(value, str) and not value.strip()]
    return (values.isna() | values.isin(blanks)).to_numpy()


def read_numbers(frame: pd.DataFrame, name: str, role: str, if_missing: str) -> Floats:
    """Read a column of numbers with none missing."""
    values = column(frame, name, role)
    refuse_rows(_is_missing(values), values, role, "a missing value", if_missing)
    if pd.api.types.is_any_real_numeric_dtype(values):
        return values.to_numpy(dtype=np.float64, copy=True)
    parsed = pd.to_numeric(values.astype(str), errors="coerce")
    numbers = parsed.to_numpy(dtype=np.float64, copy=True)
    remedy = "Correct it, or name a column that holds numbers."
    refuse_rows(np.isnan(numbers), values, role, "a value that is not a number", remedy)
    return numbers


def read_finite(frame: pd.DataFrame, name: str, role: str) -> tuple[pd.Series, float]:
    """Read a column of finite weights of either sign, and their total.

    If it holds plain numbers, they are not copied.
    """
    values = column(frame, name, role)
    if _is_plain_numbers(values):
        total = float(np.einsum("i->", values.to_numpy(), dtype=np.float64, casting="same_kind"))
        if np.isfinite(total):  # and so is every term
            return values, total
    numbers = read_numbers(frame, name, role, _ZERO_WEIGHT)
    remedy = "Correct it; it usually comes from dividing by a probability of zero."
    refuse_rows(np.isinf(numbers), frame[name], role, "an infinite value", remedy)
    return pd.Series(numbers, name=name, copy=False), float(numbers.sum())


def read_weights(frame: pd.DataFrame, name: str) -> Floats:
    """Read sampling weights: finite, not negative, and not all zero."""
    values, _ = read_finite(frame, name, "weight")
    weights = values.to_numpy(dtype=np.float64, copy=True)
    remedy = f"It may be a code for a missing value. {_ZERO_WEIGHT}"
    refuse_rows(weights < 0, values, "weight", "a negative value", remedy)
    if not weights.any():
        raise InputError(f"The weight column {name!r} is zero in every row. Name another column.")
    return weights


def read_ids(frame: pd.DataFrame, name: str, role: str) -> Ints:
    """Code a column of ids, numbers or text, from 0 in an order that ignores the rows' order."""
    values = column(frame, name, role)
    if not _is_plain_numbers(values):
        values = find_column(frame, name)  # so that Python's decimals or integers are numbers
    remedy = f"Every row needs its {role}: fill it in, or delete rows that were never sampled."
    codes, ids = factorise(values)
    if _is_plain_numbers(values) and codes.min() >= 0:
        return codes
    distinct = pd.Series(ids)
    if (blank := _is_missing(distinct)).any() or codes.min() < 0:
        refuse_rows(np.append(blank, True)[codes], values, role, "a missing value", remedy)
    if pd.api.types.is_numeric_dtype(uncoded(distinct)):
        return codes
    return pd.factorize(as_text(distinct), sort=True)[0][codes]


def factorise(values: pd.Series) -> tuple[Ints, pd.Index]:
    """Code values from 0 in their own order, or a factor's levels'; a missing value is −1."""
    if _is_plain_numbers(values) and len(values):
        # Small whole numbers, as most codes are, need no hashing.
        array = values.to_numpy()
        low, high = array.min().item(), array.max().item()
        if max(-low, high) < 2**53 and high - low < len(array):
            whole = array.astype(np.intp, copy=False)
            if array.dtype.kind != "f" or (whole == array).all():
                found, codes = occupied(whole - int(low), int(high - low) + 1)
                return codes, pd.Index((found + int(low)).astype(array.dtype))
    try:
        codes, levels = pd.factorize(values, sort=True)
    except TypeError:  # values of kinds that have no common order
        codes, levels = pd.factorize(values)
    return codes, pd.Index(levels)


def as_text(ids: pd.Series) -> pd.Series:
    """Write ids as text, so that 7, 7.0 and '7 ', however they were saved, are one id."""
    codes, values = pd.factorize(ids)
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist())
    text = [str(value).strip() for value in whole]
    return pd.Series(np.array(text, dtype=object)[codes])


def choice(value: str, options: Sequence[str], argument: str) -> str:
    """Return an option's value in lower case, refusing one that is not on offer."""
    if str(value).lower() not in options:
        raise InputError(
            f"{argument_and_flag(argument)} must be one of {listed(options)}, not {value!r}."
        )
    return value.lower()


_ZERO_WEIGHT = (
    "Give a weight of 0 to rows that should stay in the design but out of the fit, such as those "
    "outside a subsample."
)
