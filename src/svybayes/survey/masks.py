"""Check values that are given row by row: a domain's mask, or a new column."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.numerics.arrays import Bools


def rows_marked(mask: ArrayLike, index: pd.Index) -> tuple[Bools, Bools]:
    """Check a mask for the frame that had `index`. Mark its true entries, and its missing ones."""
    if np.shape(mask) != (len(index),):
        raise InputError(
            f"A domain is a condition such as 'age >= 20', or a mask with one entry for each of "
            f"the {len(index):,} rows; this is a {type(mask).__name__} of shape {np.shape(mask)}."
        )
    _refuse_other_order(mask, index, "The domain's mask")
    values = pd.Series(mask)
    if pd.api.types.infer_dtype(values) != "boolean":
        raise InputError(
            f"A domain's mask must hold True and False, not {listed(values.unique(), 3)}. "
            "Compare the values with something, as in mask == 1."
        )
    return values.astype("boolean").to_numpy(dtype=bool, na_value=False), values.isna().to_numpy()


def new_column(name: str, values: Any, index: pd.Index) -> pd.Series:
    """Check a column for the frame that had `index`, and index it by position."""
    if np.shape(values) != (len(index),):
        raise InputError(
            f"Give {name!r} as an expression such as 'bmi >= 30', or as one value for each of the "
            f"{len(index):,} rows; this is a {type(values).__name__} of shape {np.shape(values)}."
        )
    _refuse_other_order(values, index, f"The column {name!r}")
    return pd.Series(values, copy=True).reset_index(drop=True)


def _refuse_other_order(values: Any, index: pd.Index, subject: str) -> None:
    if isinstance(values, pd.Series) and not values.index.equals(index):
        # `Design.frame` counts from 0, but so may the user's frame before it was reordered.
        from_design = values.index.equals(pd.RangeIndex(len(index)))
        if not from_design or values.index.isin(index).all():
            raise InputError(
                f"{subject} is indexed differently from the data, so its rows may be in another "
                "order. Build it from the frame given to Design, or pass its .to_numpy() to "
                "match rows by position."
            )
