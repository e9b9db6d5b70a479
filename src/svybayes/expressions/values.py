"""Read a column as numbers, text or dates."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown, suggestion
from svybayes.frames.codes import refuse_codes
from svybayes.frames.exact import as_recorded, from_decimals, whole_numbers
from svybayes.frames.labelled import codebook_in, has_coded_order
from svybayes.frames.nonresponse import is_nonresponse
from svybayes.numerics.arrays import Floats

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_DAY = pd.Timedelta(days=1)


def find_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the one column with this name."""
    if name not in frame.columns:
        hint = suggestion(name, frame.columns, "columns")
        if name in ("NA", "NaN", "nan"):
            hint = "To test for a missing value, write is.na(column)."
        raise InputError(f"The column {name!r} is not in the data. {hint}")
    values = frame[name]
    if isinstance(values, pd.DataFrame):
        raise InputError(f"The data have several columns called {name!r}. Rename all but one.")
    if (codebook := codebook_in(values.dtype)) and codebook.conflict:
        raise InputError(f"The column {name!r} {codebook.conflict}")
    if values.dtype != object:
        return values
    kind = types.infer_dtype(values)
    if kind in ("date", "datetime"):
        return pd.to_datetime(values)
    if kind in ("decimal", "integer"):
        return from_decimals(values) if kind == "decimal" else whole_numbers(values)
    if kind in ("mixed", "mixed-integer", "unknown-array"):
        _refuse_mixture(values)
    boxed = kind in ("boolean", "floating", "mixed-integer-float")
    return values.convert_dtypes() if boxed else values


def _refuse_mixture(values: pd.Series) -> None:
    """Refuse cells that hold lists, or one question as 0 and 1 in some rows and words in others."""
    if nested := [x for x in values if isinstance(x, list | dict | set | np.ndarray)][:1]:
        raise InputError(
            f"The column {values.name!r} holds several values in a cell, such as {nested[0]}. "
            "Make a column for each."
        )
    distinct = values.dropna().unique()
    words = [x for x in distinct if isinstance(x, str) and x.strip() and not is_nonresponse(x)]
    numbers = {x for x in distinct if not isinstance(x, str)}
    if len(words) > 1 and numbers and numbers <= {0, 1}:
        raise InputError(
            f"The column {values.name!r} holds {listed(sorted(numbers))} in some rows and "
            f"{listed(words, 3)} in others, as when pandas stacks rounds that hold it differently. "
            "Stack them with pool_cycles, which matches labels, or recode it one way."
        )


def without_blanks(values: pd.Series, distinct: Any = None) -> pd.Series:
    """Make blank text missing, which is how SAS, SPSS and Stata store it."""
    if not is_factor(values):
        return values
    distinct = values.unique() if distinct is None else distinct
    blanks = [value for value in distinct if isinstance(value, str) and not value.strip()]
    return values.mask(values.isin(blanks)) if blanks else values


def is_factor(values: pd.Series) -> bool:
    """Tell whether a column holds text or categories."""
    return values.dtype.kind in "OU"


def levels(values: pd.Series) -> list[Any]:
    """List a column's categories, or else its distinct values."""
    categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return list(values.cat.categories if categorical else values.dropna().unique())


def uncoded(values: pd.Series) -> pd.Series:
    """Replace categories by their values, which can be compared with any others."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return values
    categories = pd.Series(values.cat.categories).convert_dtypes().array
    decoded = categories.take(values.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(decoded, values.index, name=values.name)


def as_dates(value: Any) -> Any:
    """Read dates, or text that is all dates such as 2014-06-30; give None for anything else."""
    if isinstance(value, str):
        dates = as_dates(pd.Series([value]))
        return None if dates is None else dates.iloc[0]
    if not isinstance(value, pd.Series):
        return None
    if value.dtype.kind == "M":
        return value if isinstance(value.dtype, np.dtype) else pd.to_datetime(value)
    if not is_factor(value):
        return None
    first = next((x for part in (value.array[:1], value.array) for x in part if pd.notna(x)), None)
    return read_dates(value) if ISO_DATE.fullmatch(str(first)) else None


def read_dates(value: pd.Series) -> pd.Series:
    """Convert text such as 2014-06-30, refusing any that is not a date."""
    try:
        return pd.to_datetime(uncoded(value), format="ISO8601")
    except (ValueError, TypeError):
        parsed = pd.to_datetime(uncoded(value), format="ISO8601", errors="coerce", utc=True)
        strays = value[parsed.isna() & value.notna()].unique()
        raise InputError(
            f"Cannot read all of {described(value)} as dates: it holds "
            f"{listed(strays) or 'several time zones'}. Correct those values, declare them "
            "missing, or write C() round a factor."
        ) from None


def number(value: Any, name: str | None = None) -> Any:
    """Convert to floating point, in which integers cannot overflow and True + True is 2.

    A date counts its days since 1970, as in R, and a duration its days.
    """
    if not isinstance(value, pd.Series):
        if isinstance(value, int | float | np.ndarray):
            return value * 1.0
        raise InputError(f"Arithmetic needs numbers, not {described(value)}.")
    if value.dtype == np.float64:
        return value
    if (dates := as_dates(value)) is not None:
        return (dates.dt.tz_localize(None) - pd.Timestamp(0, unit="s")) / _DAY
    if value.dtype.kind == "m":
        return pd.to_timedelta(value) / _DAY
    plain = uncoded(value)
    if is_factor(plain) and plain.notna().any():
        refuse_text(value, name or f"The column {value.name!r}")
    floats = plain.to_numpy(dtype=float, na_value=np.nan)
    if plain.dtype.kind == "f" and getattr(plain.dtype, "itemsize", 8) == 4:
        floats = as_recorded(floats)
    return pd.Series(floats, value.index, name=value.name, copy=False)


def like_column(numbers: Floats, column: pd.Series) -> Any:
    """Undo `number` for a column of dates or durations; leave other numbers as they are."""
    if column.dtype.kind not in "Mm":
        return numbers
    days = pd.to_timedelta(numbers, unit="D")
    if column.dtype.kind == "m":
        return days
    return (pd.Timestamp(0) + days).tz_localize(column.dt.tz, True, "shift_forward")


def refuse_text(values: pd.Series, name: str) -> None:
    """Refuse text or categories where numbers are needed, naming any stray words."""
    if is_factor(values):
        refuse_numbers_as_text(values)
        remedy = how_to_score(values) or "Convert it to numbers."
        raise InputError(f"{name} must be numeric, but holds {listed(values.unique())}. {remedy}")


def how_to_score(values: pd.Series) -> str:
    """Say how to use as numbers a labelled factor, or digits with spaces; of others, nothing."""
    if any(re.fullmatch(r"\d{1,3}( \d{3})+", str(value)) for value in values.unique()[:100]):
        return "If its spaces separate thousands, give --decimal . (read_table's decimal='.')."
    if not has_coded_order(values) or not isinstance(name := values.name, str):
        return ""
    written = name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
    return f"To use its codes as numbers, as for a rating scale, write code({written})."


def refuse_numbers_as_text(values: pd.Series) -> None:
    """Stop a numeric column that was read as text from becoming a factor unasked."""
    refuse_codes(values)
    if not is_factor(values) or isinstance(values.dtype, pd.CategoricalDtype):
        return
    counts = values.value_counts()
    numeric = ~np.isnan(pd.to_numeric(counts.index.astype(str).to_numpy(), errors="coerce"))
    if counts[numeric].sum() <= counts[~numeric].sum() and numeric.sum() <= 2 * (~numeric).sum():
        return
    name, as_factor = values.name, f"or write C({values.name}) if it is a factor."
    if numeric.all():
        raise InputError(f"The column {name!r} holds numbers as text. Convert it, {as_factor}")
    raise InputError(
        f"The column {name!r} holds numbers but also {listed(counts.index[~numeric])}. "
        "Correct those values, or declare them missing with --missing WORD (in Python, "
        f"read_table's missing=), {as_factor}"
    )


def is_text(value: Any) -> bool:
    """Tell whether a column or a constant is text."""
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype):
        return value.cat.categories.dtype.kind in "OU"
    return is_factor(value) if isinstance(value, pd.Series) else isinstance(value, str)


def described(value: Any) -> str:
    """Name an operand in a message."""
    if isinstance(value, str | int | float):
        return f"the {'text' if isinstance(value, str) else 'number'} {shown(value)}"
    if not isinstance(value, pd.Series) or value.name is None:
        return "a list" if isinstance(value, list) else "a calculation"
    if is_text(value):
        return f"the text column {value.name!r} (levels {listed(levels(value), 5)})"
    return f"the {'date' if value.dtype.kind == 'M' else 'numeric'} column {value.name!r}"
