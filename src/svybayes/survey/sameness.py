"""Tell whether two designs are of one sample, so that their estimates share their errors."""

import numpy as np
import pandas as pd

from svybayes.survey.linearisation import Linearisation
from svybayes.survey.weighting.chain import Variance


def same_rows(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Tell whether two frames hold the same people: most columns that vary are the same in both.

    Two polls of one size may share a running number, and two imputations differ in a few columns.
    """
    if one is other or len(one) != len(other):
        return one is other
    common = one.columns.drop_duplicates(keep=False).intersection(
        other.columns.drop_duplicates(keep=False)
    )
    votes = [
        one[name].equals(other[name])
        for name in common
        if not one[name].equals(one[name].iloc[::-1].set_axis(one.index))  # as a constant does
    ]
    return 2 * sum(votes) > len(votes)


def same_units(one: Variance, other: Variance) -> bool:
    """Tell whether two variances have the same stages, or the same replicate factors."""
    if one is other:
        return True
    if isinstance(one, Linearisation) or isinstance(other, Linearisation):
        if not (isinstance(one, Linearisation) and isinstance(other, Linearisation)):
            return False
        return len(one.stages) == len(other.stages) and all(
            np.array_equal(getattr(a, name), getattr(b, name))
            for a, b in zip(one.stages, other.stages, strict=True)
            for name in ("unit", "stratum", "fraction")
        )
    rows = (one.weights > 0) & (other.weights > 0)
    # An agency's replicates of two weights are rounded and calibrated apart, but move together.
    if not np.array_equal(one.multipliers, other.multipliers) or not rows.any():
        return False
    products = np.zeros((2, 2))
    for a, b in zip(one.each(), other.each(), strict=True):
        moves = np.stack([a[rows] / one.weights[rows], b[rows] / other.weights[rows]]) - 1
        products += moves @ moves.T
    return bool(products[0, 1] > 0.9 * np.sqrt(products[0, 0] * products[1, 1]))
