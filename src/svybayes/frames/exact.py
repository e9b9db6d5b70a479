"""Hold numbers so that their storage type neither rounds an id nor adds digits to a measurement."""

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Floats

LARGEST_EXACT = 2**53  # from here on, float64 merges neighbouring integers


def whole_numbers(values: pd.Series) -> pd.Series:
    """Give integers of any type, with or without gaps, the plainest type that holds them all.

    That is ``int64``, or with gaps ``float64``. Ids that floating point would merge have pandas's
    nullable type instead, and those too long for 64 bits are text.
    """
    present = values.dropna()
    low, high = (int(present.min()), int(present.max())) if len(present) else (0, 0)
    has_gaps = len(present) < len(values)
    if has_gaps and max(-low, high) < LARGEST_EXACT:
        return pd.Series(
            values.to_numpy(np.float64, na_value=np.nan), values.index, name=values.name
        )
    if low >= -(2**63) and high < 2**63:
        return values.astype("Int64" if has_gaps else "int64")
    if low >= 0 and high < 2**64:
        return values.astype("UInt64" if has_gaps else "uint64")
    return values.astype("str")


def from_decimals(values: pd.Series) -> pd.Series:
    """Convert Python's decimals, which databases give for ids and for amounts alike."""
    if not all(x.is_finite() and x == x.to_integral_value() for x in values.dropna()):
        return pd.Series(
            values.to_numpy(np.float64, na_value=np.nan), values.index, name=values.name
        )
    whole = [None if pd.isna(x) else int(x) for x in values]
    return whole_numbers(pd.Series(whole, values.index, dtype=object, name=values.name))


def safe_for_gaps(values: pd.Series) -> pd.Series:
    """Prepare a column for missing rows, to make room for which pandas would round long ids."""
    is_integer = isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu"
    if is_integer and len(values) and max(-int(values.min()), int(values.max())) >= LARGEST_EXACT:
        return values.convert_dtypes()
    return values


def as_recorded(single: Floats) -> Floats:
    """Give the shortest decimal that single precision stores so: 5.7, and not 5.6999998."""
    result, left = single.copy(), np.flatnonzero(np.isfinite(single) & (single != np.round(single)))
    for digits in (6, 7, 8):
        x = single[left]
        scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.abs(x))))
        decimal = np.round(x * scale) / scale
        same = decimal.astype(np.float32) == x
        result[left[same]], left = decimal[same], left[~same]
    return result


def in_double_precision(values: pd.Series) -> pd.Series:
    """Give a column of single-precision numbers as they were recorded, and any other as it is."""
    if values.dtype.kind != "f" or getattr(values.dtype, "itemsize", 8) != 4:
        return values
    recorded = as_recorded(values.to_numpy(np.float64, na_value=np.nan))
    return pd.Series(recorded, values.index, name=values.name, copy=False)
