"""Random numbers that repeat for one call, and are independent between different data."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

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
    values = column if isinstance(column, pd.Series) else pd.Series(np.ravel(column))
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        numbers = pd.factorize(values)[0].astype(np.float64)
    some = np.nan_to_num(numbers[:: 1 + len(numbers) // _SAMPLED], posinf=0, neginf=0)
    if not len(some):
        return some
    centre, unit = some.mean(), some.std() if np.ptp(some) else abs(some[0]) or 1.0
    total = np.sum(numbers, where=np.isfinite(numbers)) - centre * np.isfinite(numbers).sum()
    # Rounding leaves out the last digits, in which machines differ.
    summary = np.r_[len(numbers), total / unit, (some - centre) / unit]
    return np.asarray(np.round(summary, 3) + 0.0)
