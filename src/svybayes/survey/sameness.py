"""Tell whether two designs are of one sample, so that their estimates share their errors."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from svybayes.survey.columns import as_text, names
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.weighting.chain import Variance

if TYPE_CHECKING:
    from svybayes.survey.design import Design

_STRAY = 0.01  # the share of the rows that two samples may have in common with no effect


def same_rows(one: pd.DataFrame, other: pd.DataFrame, *, exactly: bool = False) -> bool:
    """Tell whether two frames hold the same people: most columns that vary are the same in both.

    Two polls of one size may share a running number, and two imputations differ in a few columns.
    With `exactly`, none may differ.
    """
    if one is other or len(one) != len(other):
        return one is other
    votes = [
        one[name].equals(other[name])
        for name in _common_columns(one, other)
        if not one[name].equals(one[name].iloc[::-1].set_axis(one.index))  # as a constant does
    ]
    return 2 * sum(votes) > len(votes) and (all(votes) or not exactly)


def overlap(one: "Design", other: "Design") -> str | None:
    """Say what suggests that two designs which are not of the `same_sample` share some units."""
    a, b = one.frame, other.frame
    if same_rows(a, b):
        return "the same rows"
    if labels := _comparable_psus(one, other):
        shared = _labels(a, labels[0]) & _labels(b, labels[1])
        return "PSUs with the same labels" if shared else None
    counts = {len(names(each.settings()["replicates"])) for each in (one, other)}
    if len(counts) == 1 and counts != {0}:
        # The men's and the women's rows of one file share no row, and yet share every PSU.
        return "replicate weights that may be made from the same PSUs"
    common = _common_columns(a, b)
    for name in common:
        # A column that tells all the rows apart is an id, or a measurement as good as one.
        is_id = a[name].dtype.kind in "iufO" and a[name].is_unique and b[name].is_unique
        if is_id and a[name].isin(b[name]).mean() > _STRAY:
            return f"rows with the same {name}"
    # One frame may have been filtered or sorted from the other, and have no id.
    if len(common) and _fingerprints(a[common]).isin(_fingerprints(b[common])).mean() > _STRAY:
        return "rows that agree in every column"
    return None


def _common_columns(one: pd.DataFrame, other: pd.DataFrame) -> pd.Index:
    return one.columns.drop_duplicates(keep=False).intersection(
        other.columns.drop_duplicates(keep=False)
    )


def _comparable_psus(one: "Design", other: "Design") -> tuple[list[str], list[str]] | None:
    """Name columns in each frame by which their PSUs can be matched, if there are any."""
    first, second = (
        [*names(settings["strata"])[:1], *psu[:1]] if (psu := names(settings["psu"])) else []
        for settings in (one.settings(), other.settings())
    )
    if first and len(first) == len(second):
        return first, second
    # Only one of them declares its PSUs or its strata, but the other may hold those columns.
    for columns in sorted((first, second), key=len, reverse=True):
        if columns and all(name in one.frame and name in other.frame for name in columns):
            return columns, columns
    return (first[-1:], second[-1:]) if first and second else None


def _labels(frame: pd.DataFrame, columns: list[str]) -> set[tuple[str, ...]]:
    labels = frame[columns].drop_duplicates()
    return set(zip(*(as_text(labels[name]) for name in columns), strict=True))


def _fingerprints(frame: pd.DataFrame) -> pd.Series:
    """Hash each row, alike whether its whole numbers are stored as integers or not."""
    columns = [x.astype(float if x.dtype.kind in "biuf" else str) for _, x in frame.items()]
    return pd.util.hash_pandas_object(pd.concat(columns, axis=1), index=False)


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
