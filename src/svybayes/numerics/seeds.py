"""Random numbers that repeat for one call, and are independent between different data."""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Floats

_SAMPLED = 256  # values of each column that are read one by one


def generator(seed: int, columns: Iterable[Any], label: str = "") -> np.random.Generator:
    """Give a generator that depends on a seed, on some columns of data and on any label.

    With the seed alone, fits to two independent samples would share their noise, and the
    differences of their draws would be far too small.
    """
    digest = hashlib.sha256(label.encode())
    for column in columns:
        digest.update(_fingerprint(column).tobytes())
    return np.random.default_rng([seed, *digest.digest()[:8]])


def _fingerprint(column: Any) -> np.ndarray:
    """Reduce a column to a few numbers, which depend on neither its units nor its storage type."""
    numbers = _as_numbers(column)
    some = numbers[:: 1 + len(numbers) // _SAMPLED]
    if not len(some):
        return some
    total, count = float(numbers.sum()), len(numbers)
    if not math.isfinite(total):
        finite = np.isfinite(numbers)
        total, count = float(np.sum(numbers, where=finite)), int(finite.sum())
        some = np.nan_to_num(some, posinf=0, neginf=0)
    centre = float(some.sum()) / len(some)
    gaps = some - centre
    unit = math.sqrt(gaps @ gaps / len(some)) if (some != some[0]).any() else abs(some[0]) or 1.0
    summary = np.concatenate([[len(numbers), (total - centre * count) / unit], gaps / unit])
    # Rounding leaves out the last digits, in which machines differ.
    return summary.round(3) + 0.0


def _as_numbers(column: Any) -> Floats:
    """Give a column's values as numbers, or if it has none, the codes of its values."""
    values = column if isinstance(column, pd.Series) else np.ravel(column)
    if values.dtype.kind not in "biuf":
        return pd.factorize(pd.Series(values))[0].astype(np.float64)
    if isinstance(values, np.ndarray):
        return values.astype(np.float64, copy=False)
    if isinstance(values.dtype, np.dtype):  # no gaps need be looked for
        return values.to_numpy(dtype=np.float64)
    return values.to_numpy(dtype=np.float64, na_value=np.nan)
