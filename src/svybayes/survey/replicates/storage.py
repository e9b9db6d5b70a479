"""Replicate weights, left in the frame's own columns. A copy could double a file's memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svybayes.numerics.arrays import Floats, Ints


class SeparateColumns:
    """A matrix whose columns are held apart. Indexing gives some of its rows as an array."""

    def __init__(self, columns: Sequence[pd.Series]) -> None:
        # While these are held, pandas makes a copy before any edit of the frame that they are from.
        self._columns = columns
        self.shape = len(columns[0]), len(columns)

    @cached_property
    def T(self) -> list[NDArray[Any]]:
        """The columns, as the transpose of an array lists them. Each keeps its type of number."""
        return [column.to_numpy() for column in self._columns]

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return np.array([column[rows] for column in self.T], dtype=np.float64).T


type Stored = Floats | SeparateColumns
"""Replicate weights, with a column for each replicate."""
