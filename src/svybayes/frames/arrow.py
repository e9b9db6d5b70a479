"""Convert Arrow's columns, which Polars and Parquet give too, without rounding an id."""

import json
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from svybayes.frames.exact import from_decimals
from svybayes.frames.indicator import ARROW_NAME, Indicator
from svybayes.frames.labelled import unusable

_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


class IndicatorType(pa.ExtensionType):  # type: ignore[misc]
    """Numbers with their labels as JSON. Other programs read just the numbers."""

    def __init__(self, labels: bytes) -> None:
        self.labels = labels
        super().__init__(pa.float64(), ARROW_NAME)

    def __arrow_ext_serialize__(self) -> bytes:
        return self.labels

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: Any, serialized: bytes) -> Self:
        return cls(serialized)


def from_arrow(array: Any, metadata: dict[bytes, bytes] | None = None) -> pd.Series:
    """Convert a column, given its field's metadata, keeping dates as dates and long ids exact."""
    try:
        return _converted(array, metadata or {})
    except (pa.ArrowException, ValueError, OverflowError, KeyError) as error:
        return unconverted(len(array), array.type, error)


def unconverted(rows: int, kind: object, error: Exception) -> pd.Series:
    """Stand in for a column that pandas cannot hold, so that it stops only its own analysis."""
    reason = f"has the type {kind}, which pandas cannot hold ({error}). Cast it to numbers or text."
    return unusable(pd.Series([str(kind)] * rows), reason)


def _converted(array: Any, metadata: dict[bytes, bytes]) -> pd.Series:
    if labels := _indicator_labels(array.type, metadata):
        numbers = np.array(array.cast(pa.float64()), dtype=np.float64)
        return pd.Series(Indicator(numbers, dict(json.loads(labels))))
    if pa.types.is_dictionary(array.type):
        return _factor(array)
    if pa.types.is_decimal(array.type):
        return _decimals(array)
    mapper = _NULLABLE.get if array.null_count else None
    return array.to_pandas(types_mapper=mapper, date_as_object=False).copy()  # else read-only


def _indicator_labels(kind: Any, metadata: dict[bytes, bytes]) -> bytes | None:
    if isinstance(kind, IndicatorType):
        return kind.labels
    is_named = metadata.get(b"ARROW:extension:name") == ARROW_NAME.encode()
    return metadata[b"ARROW:extension:metadata"] if is_named else None


def _factor(array: Any) -> pd.Series:
    """Convert a dictionary, whose values may repeat or be null as pandas's categories may not."""
    chunks = getattr(array, "chunks", [array]) or [pa.array([], array.type)]
    values = _converted(pa.chunked_array([chunk.dictionary for chunk in chunks]), {})
    places, levels = pd.factorize(values)
    codes, start = [], 0
    for chunk in chunks:
        own = np.append(places[start : start + len(chunk.dictionary)], -1)
        codes.append(own[np.asarray(chunk.indices.cast(pa.int64()).fill_null(-1))])
        start += len(chunk.dictionary)
    return pd.Series(pd.Categorical.from_codes(np.concatenate(codes), levels, array.type.ordered))


def _decimals(array: Any) -> pd.Series:
    try:
        return from_arrow(array.cast(pa.int64()))
    except pa.ArrowInvalid:  # some have a fraction, or over 18 digits
        text = array.cast(pa.string())
    # By way of text, so that 5.7 is the nearest float to 5.7.
    numbers = from_arrow(text.cast(pa.float64()))
    if not numbers.abs().ge(2**53).any():
        return numbers
    return from_decimals(pd.Series([x and Decimal(x) for x in text.to_pylist()], dtype=object))
