"""The totals that a design reproduces in every sample: its margins, or its strata's sizes."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import splu

from svybayes.arrays import Floats, Ints
from svybayes.survey.grouping import scale_rows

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
    """

    def __init__(self, rows: Ints, cells: Ints, matrix: csr_array) -> None:
        self._rows, self._cells, self._matrix = rows, cells, matrix
        sizes = np.bincount(cells).astype(np.float64)
        self._gram = splu(csc_array(matrix.T @ scale_rows(matrix, sizes)))

    def determine(self, values: NDArray[np.number]) -> bool:
        """Tell whether a variable of the whole sample varies between cells, and never within."""
        own, by_cell = values[self._rows], np.zeros(self._matrix.shape[0], values.dtype)
        by_cell[self._cells] = own
        return len(np.unique(by_cell)) > 1 and np.array_equal(by_cell[self._cells], own, True)

    def span(self, values: Floats, rows: Ints) -> bool:
        """Tell whether values, which are zero outside `rows`, are a combination of the variables.

        Zeros throughout are not counted as one, since a sample can give them by chance.
        """
        places = np.searchsorted(self._rows, rows).clip(max=len(self._rows) - 1)
        counted = values * (self._rows[places] == rows)
        products = np.bincount(self._cells[places], counted, self._matrix.shape[0]) @ self._matrix
        return bool(products @ self._gram.solve(products) > (1 - _ROUNDING) * (values @ values))
