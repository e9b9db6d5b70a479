"""Random numbers that repeat for one call, and are independent between different data."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

_SAMPLED = 256  # values of each column that are read one by one


def generator(seed: int, columns: Iterable[Any]) -> np.random.Generator:
    """Give a generator that depends on a seed and on some columns of data.

    With the seed alone, fits to two independent samples would share their noise, and the
    differences of their draws would be far too small.
    """
    digest = hashlib.sha256()
    for column in columns:
        digest.update(_fingerprint(column).tobytes())
    return np.random.default_rng([seed, *digest.digest()[:8]])


def _fingerprint(column: Any) -> np.ndarray:
    """Reduce a column to a few numbers, which do not depend on the type that it is stored in."""
    values = column if isinstance(column, pd.Series) else pd.Series(np.ravel(column))
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        numbers = pd.factorize(values)[0].astype(np.float64)
    some = numbers[:: 1 + len(numbers) // _SAMPLED]
    # Rounding to single precision leaves out the last digits, in which machines differ.
    with np.errstate(over="ignore", invalid="ignore"):
        summary = np.r_[len(numbers), np.abs(numbers).sum(), some].astype(np.float32)
    return np.nan_to_num(summary) + np.float32(0)
