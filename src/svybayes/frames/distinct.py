"""Find the rows of some columns that are alike, so that each kind is worked on once."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Ints


def distinct_rows(columns: Iterable[pd.Series], count: int) -> tuple[Ints, Ints]:
    """Give the first row of each kind, and the kind of each of the `count` rows.

    The kinds are in the order of the first column's values as they appear, then of the second's,
    and so on. A missing value is a value like any other.
    """
    kinds, bound = np.zeros(count, dtype=np.intp), 1
    for column in columns:
        codes, values = column.factorize()
        kinds, bound = kinds * (len(values) + 1) + codes + 1, bound * (len(values) + 1)
        if bound > count:  # they are numbered afresh, long before they could overflow
            found, kinds = np.unique(kinds, return_inverse=True)
            if (bound := len(found)) == count:
                break
    kinds = (np.cumsum(np.bincount(kinds) > 0) - 1)[kinds]
    first = np.full(kinds.max(initial=-1) + 1, count)
    np.minimum.at(first, kinds, np.arange(count))
    return first, kinds
