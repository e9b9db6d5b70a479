"""Call a user's function of rows and weights, and check what it gives."""

from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.numerics.arrays import Floats

type Function = Callable[[pd.DataFrame, Floats], Any]

MAX_NUMBERS = 2_000

_EXAMPLE = "lambda rows, weights: np.average(rows['income'], weights=weights)"


class FunctionFailedError(Exception):
    """The user's function raised the exception that is this one's cause."""


class CheckedFunction:
    """A function that must give the same named numbers whenever it is called.

    Attributes
    ----------
    names
        The numbers' names, once it has been called. A lone number's is None.
    """

    def __init__(self, function: Function, weights_column: str | None) -> None:
        if not callable(function):
            raise InputError(
                f"statistic needs a function, such as {_EXAMPLE}; not this "
                f"{type(function).__name__}."
            )
        try:
            signature(function).bind(None, None)
        except TypeError:
            raise InputError(
                f"The function must take two arguments, the rows and their weights: {_EXAMPLE}."
            ) from None
        except ValueError:  # a built-in function may not tell
            pass
        self._function, self._weights_column = function, weights_column
        self.names: list[str | None] = []

    def __call__(self, rows: pd.DataFrame, weights: Floats) -> Floats:
        """Call it with copies, so that nothing it changes reaches the next call."""
        rows = rows.copy(deep=False)
        if self._weights_column in rows:  # or sum(w * y) / sum(rows.w) would mix two weights
            rows[self._weights_column] = weights
        try:
            with np.errstate(all="ignore"):
                result = self._function(rows, weights.copy())
        except Exception as error:
            raise FunctionFailedError(f"{type(error).__name__}: {error}".rstrip(".")) from error
        numbers = _named_numbers(result)
        self.names = self.names or list(numbers)
        if numbers.keys() != set(self.names):
            raise InputError(
                f"The function gave {_described(self.names)} in one call, and "
                f"{_described(list(numbers))} in another. It must give the same for every group "
                "and every replicate, with NaN for a number that it cannot compute."
            )
        return np.array([numbers[name] for name in self.names])

    def refuse_randomness(self, rows: pd.DataFrame, weights: Floats) -> None:
        """Refuse a function whose own noise the replicates would take for sampling error."""
        (first, _), (second, _) = (self._attempt(rows, weights) for _ in range(2))
        if len(first) == len(second) and not np.allclose(first, second, 1e-9, 0, equal_nan=True):
            raise InputError(
                "The function gave different numbers for the same rows and weights. If it draws "
                "random numbers, seed them inside it, as in np.random.default_rng(1)."
            )

    def refuse_unnoticed_gaps(self, rows: pd.DataFrame, weights: Floats) -> None:
        """Refuse a function that reads a column with missing values.

        pandas skips them, so ``(rows.x * weights).sum() / weights.sum()`` would be wrong with no
        sign of it. The function reads such a column if it cannot do without them all.
        """
        if not (gappy := [name for name, values in rows.items() if values.hasnans]):
            return
        whole, problem = self._attempt(rows, weights)
        without, complaint = self._attempt(rows.drop(columns=gappy), weights)
        if problem == complaint and np.array_equal(whole, without, equal_nan=True):
            return
        named = [name for name in gappy if repr(name) in complaint]
        if problem and not named:
            return  # it fails anyway, which is reported in its turn
        counts = ", ".join(f"{name}: {rows[name].isna().sum():,}" for name in (named or gappy)[:8])
        raise InputError(
            f"The function reads a column with missing values ({counts}). To leave those rows out, "
            f"list the columns that it needs, as in complete={(named or gappy[:1])!r}. If it deals "
            "with them itself, give complete=[]."
        )

    def _attempt(self, rows: pd.DataFrame, weights: Floats) -> tuple[Floats, str]:
        """Give its numbers or its complaint, without holding later calls to their names."""
        try:
            return CheckedFunction(self._function, self._weights_column)(rows, weights), ""
        except (FunctionFailedError, InputError) as error:
            return np.zeros(0), str(error)


def _named_numbers(result: Any) -> dict[str | None, float]:
    if isinstance(result, Mapping | pd.Series):
        pairs: list[tuple[str | None, Any]] = [(str(k), value) for k, value in result.items()]
    elif isinstance(result, list | tuple) or (isinstance(result, np.ndarray) and result.ndim == 1):
        pairs = [(str(place), value) for place, value in enumerate(result)]
    else:
        pairs = [(None, result)]
    if not 0 < len(pairs) <= MAX_NUMBERS or len(dict(pairs)) < len(pairs):
        raise InputError(
            f"The function must give 1 to {MAX_NUMBERS:,} numbers with different names, and gave "
            f"{len(pairs):,} with {len(dict(pairs)):,}. It summarises the rows, as {_EXAMPLE} does."
        )
    return {name: _number(value, name) for name, value in pairs}


def _number(value: Any, name: str | None) -> float:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if value is pd.NA:
        return np.nan
    if not isinstance(value, Real):
        what = "None; does it lack a return?" if value is None else f"a {type(value).__name__}."
        raise InputError(
            "The function must give a number, or a mapping of names to numbers, but "
            f"{'it gave' if name is None else f'its {name!r} is'} {what}"
        )
    return float(value)


def _described(names: list[str | None]) -> str:
    return "one number" if names == [None] else f"the numbers {listed(names)}"
