"""Take any kind of data frame as a pandas one, and keep its variable labels with it."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

from svybayes.errors import InputError
from svybayes.frames.exact import whole_numbers
from svybayes.frames.labelled import codebook_in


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

        from svybayes.frames.arrow import from_arrow

        frame = frame.copy(deep=False)
        for i in backed:
            frame.isetitem(i, from_arrow(pa.array(frame.iloc[:, i])).array)
    return frame


def _from_other_library(native: Any, role: str) -> pd.DataFrame:
    import narwhals as nw

    from svybayes.frames.arrow import from_arrow

    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"The {role} must be a DataFrame (pandas, Polars or Arrow), not a "
            f"{type(native).__name__}. To read a file, call read_table."
        )
    if frame.implementation.is_polars():
        return pd.DataFrame({name: _from_polars(frame[name]) for name in frame.columns})
    table = frame.to_arrow()
    pairs = zip(table.schema, table.columns, strict=True)
    columns = [from_arrow(array, field.metadata) for field, array in pairs]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(table.column_names, axis=1)


def _from_polars(column: Any) -> pd.Series:
    import narwhals as nw
    import pyarrow as pa

    from svybayes.frames.arrow import from_arrow, unconverted

    if column.dtype in (nw.Int128, nw.UInt128):  # Arrow has no such integers
        return whole_numbers(pd.Series(column.to_list(), dtype=object))
    if column.dtype == nw.Categorical:
        # Only an Enum declares an order. A Categorical's is that in which the rows came.
        column = column.cast(nw.String)
    try:
        return from_arrow(column.to_arrow())
    except pa.ArrowException as error:
        return unconverted(len(column), column.dtype, error)


def by_position(frame: pd.DataFrame) -> pd.DataFrame:
    """Index a frame from 0. An index with a name, such as an id, becomes a column, as in a file."""
    rows = frame.reset_index(drop=True)
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in rows:
            rows[name] = frame.index.get_level_values(level).array
    return rows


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
    """Return the frame with these variable labels, as pandas drops them in a merge or concat.

    Its factors' codebooks are copied beside them, where pandas saves them in a Parquet file.
    """
    kept = _Labels({name: label for name, label in labels.items() if label and name in frame})
    coded = {name: dtype for name, dtype in frame.dtypes.items() if codebook_in(dtype)}
    frame = frame.copy(deep=False)
    if kept:
        frame.attrs["labels"] = kept
    if coded:
        frame.attrs["codebooks"] = _Labels({str(k): v.categories.name for k, v in coded.items()})
    return frame
