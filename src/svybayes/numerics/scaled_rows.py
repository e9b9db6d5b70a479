"""A tall matrix that is never stored, since its rows are multiples of other matrices' rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class ScaledRows:
    """Some matrices side by side, each with its rows multiplied by a column of `factors`.

    Any further columns of `factors` follow as they are. A regression's scores have this form, and
    would take as much memory again as its predictors. Indexing gives some of the rows as an array.
    """

    factors: Floats
    matrices: Sequence[Floats]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        further = self.factors.shape[1] - len(self.matrices)
        return len(self), sum(matrix.shape[1] for matrix in self.matrices) + further

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, rows: slice | Ints) -> Floats:
        factors, start = self.factors[rows], 0
        found = np.empty((*factors.shape[:-1], self.shape[1]))
        for a, matrix in enumerate(self.matrices):
            own = matrix[rows] if isinstance(rows, slice) else matrix.take(rows, axis=0)
            np.multiply(factors[..., a, None], own, out=found[..., start : start + own.shape[-1]])
            start += own.shape[-1]
        found[..., start:] = factors[..., len(self.matrices) :]
        return found

    def __matmul__(self, vector: Floats) -> Floats:
        *parts, further = np.split(vector, np.cumsum([each.shape[1] for each in self.matrices]))
        found = self.factors[:, len(parts) :] @ further
        for a, (matrix, part) in enumerate(zip(self.matrices, parts, strict=True)):
            found += self.factors[:, a] * (matrix @ part)
        return found

    def summed(self, add: Callable[[Floats, Floats], Floats], weights: Floats) -> Floats:
        """Give ``add(self[:], weights)``, for any function that takes weighted sums of rows."""
        pairs = zip(self.matrices, self.factors.T, strict=False)
        sums = [add(matrix, weights * factors) for matrix, factors in pairs]
        further = self.factors.T[len(self.matrices) :]
        return np.hstack([*sums, *(add(column[:, None], weights) for column in further)])
