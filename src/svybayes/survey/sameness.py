"""Tell whether two designs are of one sample, so that their estimates share their errors."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from svybayes.survey.columns import as_text, names
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.weighting.chain import Variance

if TYPE_CHECKING:
    from svybayes.survey.design import Design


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


def overlap(one: "Design", other: "Design") -> str | None:
    """Say what suggests that two designs which are not of the `same_sample` share some units."""
    a, b = one.frame, other.frame
    if same_rows(a, b):
        return "the same rows"
    if one.settings()["psu"] and other.settings()["psu"]:
        return "PSUs with the same labels" if _psu_labels(one) & _psu_labels(other) else None
    common = a.columns.drop_duplicates(keep=False).intersection(
        b.columns.drop_duplicates(keep=False)
    )
    for name in common:
        # A column that tells all the rows apart is an id, or a measurement as good as one.
        is_id = a[name].dtype.kind in "iufO" and a[name].is_unique and b[name].is_unique
        if is_id and a[name].isin(b[name]).mean() > 0.01:
            return f"rows with the same {name}"
    return None


def _psu_labels(design: "Design") -> set[tuple[str, ...]]:
    settings = design.settings()
    columns = [*names(settings["strata"])[:1], names(settings["psu"])[0]]
    labels = design.frame[columns].drop_duplicates()
    return set(zip(*(as_text(labels[name]) for name in columns), strict=True))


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
