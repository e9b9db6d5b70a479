"""The totals that a design reproduces in every sample: its margins, or its strata's sizes."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import splu

from svybayes.expressions import columns_of
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.grouping import scale_rows
from svybayes.survey.steps import Step

# A residual sum of squares that is this small a part of the whole is rounding error.
_ROUNDING = 1e-9


class KnownTotals:
    """Variables whose weighted totals are the same in every sample.

    Parameters
    ----------
    rows, cells
        The rows that count towards the totals, in order, and the cell of each.
    matrix
        The variables, of full rank, with a row for each cell.
    frame, columns
        The sample, and those of its columns that define the variables.
    """

    def __init__(
        self, rows: Ints, cells: Ints, matrix: csr_array, frame: pd.DataFrame, columns: list[str]
    ) -> None:
        self._frame, self._columns = frame, set(columns)
        self._rows, self._cells, self._matrix = rows, cells, matrix
        sizes = np.bincount(cells).astype(np.float64)
        self._gram = splu(csc_array(matrix.T @ scale_rows(matrix, sizes)))

    def determine(self, texts: Iterable[str]) -> bool:
        """Tell whether expressions read only the columns that define the totals.

        Any other column may agree with those in the sample and not in the population.
        """
        # A mask or an assigned array is recorded by a phrase in angle brackets.
        return all(
            not text.startswith("<") and self._columns.issuperset(columns_of(text, self._frame))
            for text in texts
        )

    def follow(self, steps: Iterable[Step]) -> Self | None:
        """Take account of the design's later steps. Give None if its domain is left to chance."""
        for step in steps:
            if step.name == "assign":
                derived = self.determine([step.arguments["expression"]])
                (self._columns.add if derived else self._columns.discard)(step.arguments["name"])
            elif step.name == "subset" and not self.determine([step.arguments["condition"]]):
                return None
        return self

    def span(self, values: Floats, rows: Ints) -> bool:
        """Tell whether values, which are zero outside `rows`, are a combination of the variables.

        Zeros throughout are not counted as one, since a sample can give them by chance.
        """
        places = np.searchsorted(self._rows, rows).clip(max=len(self._rows) - 1)
        counted = values * (self._rows[places] == rows)
        products = np.bincount(self._cells[places], counted, self._matrix.shape[0]) @ self._matrix
        return bool(products @ self._gram.solve(products) > (1 - _ROUNDING) * (values @ values))
