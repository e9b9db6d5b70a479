"""The totals that a design reproduces in every sample: its margins, or its strata's sizes."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, eye_array
from scipy.sparse.linalg import splu

from svybayes.expressions import columns_of
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.conditions import is_mask
from svybayes.survey.grouping import scale_rows
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.steps import Step
from svybayes.survey.weighting.calibration import Calibration
from svybayes.survey.weighting.chain import Chain, Variance
from svybayes.survey.weighting.step import Weighting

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
        return all(
            not is_mask(text) and self._columns.issuperset(columns_of(text, self._frame))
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


def totals_known(
    declared: Variance, weights: Floats, steps: Sequence[Step], frame: pd.DataFrame, ids: list[str]
) -> KnownTotals | None:
    """Find the last calibration's margins, or unclustered strata that each have one weight."""
    changes = [k for k, step in enumerate(steps) if isinstance(step.result, Weighting)]
    if changes and isinstance(last := steps[changes[-1]].result, Calibration):
        matrix = last.matrix[:, last.independent]
        used = [name for margin in last.margins for name in margin.columns]
        return KnownTotals(last.rows, last.cells, matrix, frame, used).follow(steps[changes[-1] :])
    if not isinstance(declared, Linearisation) or (first := declared.stages[0]).clustered:
        return None
    strata, of_stratum = first.stratum[first.unit], np.zeros(len(first.size))
    of_stratum[strata] = weights
    if not np.array_equal(of_stratum[strata], weights):
        return None
    matrix = eye_array(len(of_stratum), format="csr")
    return KnownTotals(np.arange(len(strata)), strata, matrix, frame, ids).follow(steps)


def certainty_strata(declared: Linearisation, chain: Chain) -> Ints | None:
    """Label the rows of each last-stage stratum that was counted in full, and the others −1."""
    last, weights = declared.stages[-1], declared.weights
    certain, strata = last.reach * last.fraction == 1, last.stratum[last.unit]
    # Where every row is a unit, a weight below 1 can only have been rescaled.
    partial = (weights > 1) | (last.clustered & (weights > 0))
    certain[strata[partial & ~np.isclose(weights, 1)]] = False
    if isinstance(chain.variance, Linearisation) and chain.variance.equations is not None:
        for selection in chain.variance.equations.selections:
            certain[strata[selection.share > _ROUNDING]] = False
    return np.where(certain[strata], strata, -1) if certain.any() else None
