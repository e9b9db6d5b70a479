"""Take any kind of data frame as a pandas one, and keep its variable labels with it."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats


def as_pandas(frame: Any, role: str = "data") -> pd.DataFrame:
    """Return a pandas, Polars or Arrow frame as a pandas one, with pandas's usual column types.

    Parameters
    ----------
    frame
        What the user passed. A plain pandas frame is returned as it is.
    role
        What a refusal calls it, as in "The population must be a DataFrame".
    """
    if not isinstance(frame, pd.DataFrame):
        return _from_other_library(frame, role)
    backed = [i for i, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    if backed:
        import pyarrow as pa

        frame = frame.copy(deep=False)
        for i in backed:
            frame.isetitem(i, from_arrow(pa.array(frame.iloc[:, i])).array)
    return frame


def _from_other_library(native: Any, role: str) -> pd.DataFrame:
    import narwhals as nw

    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"The {role} must be a DataFrame (pandas, Polars or Arrow), not a "
            f"{type(native).__name__}. To read a file, call read_table."
        )
    if frame.implementation.is_polars():
        # Only an Enum declares an order. A Categorical's is that in which the rows came.
        frame = frame.with_columns(nw.selectors.categorical().cast(nw.String))
    table = frame.to_arrow()
    return pd.DataFrame({name: from_arrow(table[name]) for name in table.column_names})


def from_arrow(array: Any) -> pd.Series:
    """Convert an Arrow column, keeping dates as dates and long ids exact."""
    import pyarrow as pa

    if pa.types.is_decimal(array.type):
        # By way of text, so that 5.7 is the nearest float to 5.7.
        is_id = array.type.scale == 0 and array.type.precision <= 18
        array = array.cast(pa.int64()) if is_id else array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_dictionary(array.type):  # older versions cannot convert Polars's unsigned codes
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type, array.type.ordered))
    nullable = {
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
        pa.bool_(): pd.BooleanDtype(),
    }
    mapper = nullable.get if array.null_count else None
    return array.to_pandas(types_mapper=mapper, date_as_object=False).copy()  # else read-only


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


class _Labels(dict[str, str]):
    """A dict that is quick to copy, since pandas deep-copies ``attrs`` at every operation."""

    def __deepcopy__(self, memo: object) -> Self:
        return type(self)(self)


def column_label(frame: pd.DataFrame, name: str) -> str:
    """Return a column's variable label, such as "Age in years", or its name if it has none."""
    return column_labels(frame).get(name, name)


def column_labels(*frames: pd.DataFrame) -> dict[str, str]:
    """Collect the variable labels in ``frame.attrs["labels"]``. The first frame's prevail."""
    stored = (frame.attrs.get("labels") for frame in reversed(frames))
    return {k: v for labels in stored if isinstance(labels, Mapping) for k, v in labels.items()}


def with_labels(frame: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return the frame with these variable labels, as pandas drops them in a merge or concat."""
    kept = _Labels({name: label for name, label in labels.items() if label and name in frame})
    if kept:
        frame = frame.copy(deep=False)
        frame.attrs["labels"] = kept
    return frame
