"""A column of 0 and 1 that remembers what the two stand for.

To pandas and NumPy it is floating-point numbers, so it can be averaged, multiplied and compared
with 1. Its labels follow its rows through any selection, merge or renaming, and are dropped by
whatever could change their meaning, such as ``1 - smokes``. Labels kept beside the frame would
outlive such a recoding, and then name the wrong answer.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype, take
from pandas.api.indexers import check_array_indexer

from svybayes.numerics.arrays import Floats

ARROW_NAME = "svybayes.indicator"
"""The extension type under which Arrow and Parquet keep the labels beside the numbers."""


class IndicatorDtype(ExtensionDtype):
    """The type of an `Indicator`. It has NumPy's name, by which other libraries save it."""

    name = "float64"
    type = np.float64
    kind = "f"
    itemsize = 8
    numpy_dtype = np.dtype(np.float64)
    # np.issubdtype reads this, and statsmodels' formulas ask that of every column. The byte order
    # is swapped so that it does not equal float64, which pandas would then merge it with unchecked.
    dtype = numpy_dtype.newbyteorder()
    _is_numeric = True

    @classmethod
    def construct_array_type(cls) -> Any:
        """Give the class of the values."""
        return Indicator

    def _get_common_dtype(self, dtypes: Sequence[Any]) -> Any:
        return np.dtype(np.float64) if all(dtype.kind in "iuf" for dtype in dtypes) else None


class Indicator(np.lib.mixins.NDArrayOperatorsMixin, ExtensionArray):
    """Numbers, with the `labels` of their codes. The methods are those that pandas asks for."""

    def __init__(self, numbers: Floats, labels: Mapping[Any, str]) -> None:
        self._numbers, self.labels = numbers, labels

    # These keep the labels.

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):  # pandas adds an ellipsis, for arrays of two dimensions
            (key,) = (part for part in key if part is not Ellipsis)
        chosen = self._numbers[check_array_indexer(self, key)]
        return Indicator(chosen, self.labels) if np.ndim(chosen) else chosen

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Any:
        """Select rows by position."""
        gap = np.nan if pd.isna(fill_value) else fill_value
        numbers: Any = take(self._numbers, indices, allow_fill=allow_fill, fill_value=gap)
        return Indicator(numbers, self.labels if np.isnan(gap) or gap in (0, 1) else {})

    def copy(self) -> Any:
        """Copy the numbers."""
        return Indicator(self._numbers.copy(), self.labels)

    @classmethod
    def _concat_same_type(cls, parts: Sequence[Self]) -> Self:
        # Unused labels, such as 9 "Refused", may differ between the parts.
        given = [part.labels for part in parts if not part.isna().all()]
        alike = len({(labels.get(0), labels.get(1)) for labels in given}) == 1
        labels = {code: label for each in given for code, label in each.items()} if alike else {}
        return cls(np.concatenate([part._numbers for part in parts]), labels)

    @staticmethod
    def _as_numbers(value: Any) -> Any:
        numbers = pd.Series(np.ravel(value)).infer_objects()
        if numbers.dtype.kind not in "biuf" and numbers.notna().any():
            raise TypeError(
                f"Cannot put {value!r} among labelled numbers. Use map, or astype(float) first."
            )
        return numbers.to_numpy(np.float64, na_value=np.nan).reshape(np.shape(value))

    def __setitem__(self, key: Any, value: Any) -> None:
        before = self._numbers.copy()
        self._numbers[check_array_indexer(self, key)] = self._as_numbers(value)
        # Making a gap, or filling one with an answer, keeps the meaning. Any other change may not.
        is_other = (self._numbers != 0) & (self._numbers != 1) & ~self.isna()
        if is_other.any() or (np.abs(self._numbers - before) > 0).any():
            self.labels = {}

    def __arrow_array__(self, type: Any = None) -> Any:
        import pyarrow as pa

        from svybayes.frames.arrow import IndicatorType

        numbers = pa.array(self._numbers, from_pandas=True)
        if not self.labels or not (type is None or isinstance(type, IndicatorType)):
            return numbers if type is None else numbers.cast(type)
        return IndicatorType(json.dumps(list(self.labels.items())).encode()).wrap_array(numbers)

    # These give plain numbers.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._numbers, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, pd.Series | pd.DataFrame | pd.Index) for each in inputs):
            return NotImplemented
        plain = [each._numbers if isinstance(each, Indicator) else each for each in inputs]
        return getattr(ufunc, method)(*plain, **options)

    def __eq__(self, other: object) -> Any:
        return self._numbers == self._code(other)

    def __ne__(self, other: object) -> Any:
        return self._numbers != self._code(other)

    __hash__ = None  # type: ignore[assignment]

    def _code(self, other: Any) -> Any:
        """Let a label stand for its code in a comparison."""
        if isinstance(other, str):
            return next((code for code, label in self.labels.items() if label == other), np.nan)
        return other._numbers if isinstance(other, Indicator) else other

    def _plain(self) -> pd.Series:
        return pd.Series(self._numbers, copy=False)

    def _reduce(self, name: str, *, keepdims: bool = False, **options: Any) -> Any:
        result = getattr(self._plain(), name)(**options)
        return np.array([result]) if keepdims else result

    def _accumulate(self, name: str, **options: Any) -> Any:
        return getattr(self._plain(), name)(**options).to_numpy()

    def _groupby_op(self, **options: Any) -> Any:
        nullable: Any = pd.array(self._numbers, dtype="Float64")
        result = nullable._groupby_op(**options)
        if isinstance(result, np.ndarray):
            return result
        return result.to_numpy(na_value=np.nan) if result.isna().any() else result.to_numpy()

    def _cast_pointwise_result(self, values: Any) -> Any:
        return pd.Series(values).infer_objects().to_numpy()

    def unique(self) -> Any:
        """List the distinct numbers."""
        return pd.unique(self._numbers)

    def factorize(self, use_na_sentinel: bool = True) -> Any:
        """Give each row's place among the distinct numbers, and those."""
        return pd.factorize(self._numbers, use_na_sentinel=use_na_sentinel)

    def value_counts(self, dropna: bool = True) -> pd.Series:
        """Count the rows that have each number."""
        return self._plain().value_counts(dropna=dropna, sort=False)

    def map(self, mapper: Any, na_action: Any = None) -> Any:
        """Recode the numbers."""
        return self._plain().map(mapper, na_action=na_action).array.to_numpy()

    def interpolate(self, *, index: pd.Index, axis: int, copy: bool, **options: Any) -> Any:
        """Fill the gaps from their neighbours. pandas wants this type back, so it has no labels."""
        filled = self._plain().set_axis(index).interpolate(**options)
        return Indicator(filled.to_numpy(copy=True), {})

    def __getattr__(self, name: str) -> Any:
        """Lend it the methods of a NumPy array, such as ``mean``, ``round`` and ``reshape``."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._numbers, name)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """Convert as floating-point numbers are converted."""
        if isinstance(dtype, IndicatorDtype):
            return self.copy() if copy else self
        converted = self._plain().astype(dtype)
        is_numpy = isinstance(converted.dtype, np.dtype)
        return converted.to_numpy(copy=True) if is_numpy else converted.array

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Self:
        return cls(pd.Series(scalars).to_numpy(np.float64, copy=True, na_value=np.nan), {})

    # These describe it.

    @property
    def dtype(self) -> IndicatorDtype:
        """Its type."""
        return IndicatorDtype()

    @property
    def nbytes(self) -> int:
        """Its size in memory."""
        return self._numbers.nbytes

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Any:
        return iter(self._numbers.tolist())

    def isna(self) -> Any:
        """Mark the missing values."""
        return np.isnan(self._numbers)
