"""Means and ratios by cell: the simplest working model for the correction for few PSUs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svybayes.adjust.influence import Expansion, Influence, Information
from svybayes.adjust.sandwich import Sandwich
from svybayes.adjust.variance import design_sandwich
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

# With as many PSUs of even weight, the correction for few would move a limit by under 0.3%.
_MANY_PSUS = 500
# Replicates allow few degrees of freedom anyway, and finding the PSUs behind them is slow. So among
# many rows this number will do, with which a limit moves by about 1%.
_MANY_REPLICATED, _MANY_ROWS = 40, 10_000


@dataclass(frozen=True, eq=False)
class CellMeans:
    """Each cell's ratio Σ wy / Σ wx, seen as a regression of y on the cells' indicators.

    Attributes
    ----------
    rows, cells
        The rows' positions in the design, and their cells, numbered from 0.
    residuals
        Each row's y less x times its cell's ratio.
    denominators
        Each row's x, which is 1 in a mean. Its size is the row's leverage.
    """

    rows: Ints
    cells: Ints
    residuals: Floats
    denominators: Floats

    @classmethod
    def stacked(cls, groups: Sequence["CellMeans"]) -> "CellMeans":
        """Join the cells of groups that share no row, numbering them on from group to group."""
        if len(groups) == 1:
            return groups[0]
        starts = np.cumsum([0, *(group.cells.max() + 1 for group in groups)])
        rows = np.concatenate([group.rows for group in groups])
        order = np.argsort(rows, kind="stable")
        cells = np.concatenate([g.cells + start for g, start in zip(groups, starts, strict=False)])
        residuals = np.concatenate([group.residuals for group in groups])
        denominators = np.concatenate([group.denominators for group in groups])
        return cls(rows[order], cells[order], residuals[order], denominators[order])

    def is_negligible(self, design: Design, df: float) -> bool:
        """Tell cheaply that so many PSUs hold these rows evenly that the correction can be skipped.

        They must share both the weight and the variation.
        """
        weights, rows, enough = design.weights[self.rows], self.rows, _MANY_PSUS
        masses = [weights * np.abs(self.denominators), (weights * self.residuals) ** 2]
        if design.multipliers is not None and len(rows) > _MANY_ROWS:
            # Rows drawn by their mass show their PSUs' shares of it.
            count, enough = 12 * len(design.multipliers), _MANY_REPLICATED
            marks = (np.arange(count) + 0.5) / count
            drawn = [np.searchsorted(total, marks * total[-1]) for total in map(np.cumsum, masses)]
            rows = rows[np.concatenate(drawn)]
            masses = list(np.repeat(np.eye(2), count, axis=1))
        if df < enough:
            return False
        units = design.variance_units(rows) + 1
        sizes, variances = (np.bincount(units, mass)[1:] for mass in masses)
        return all(x.sum() ** 2 > enough * (x @ x) for x in (sizes**2, variances))

    def sandwich(self, design: Design, df: int) -> tuple[Sandwich, Floats]:
        """Give their sandwich, and the gradient by its z of each cell's total of residuals.

        `df` is that of all the domain's rows. A group in three PSUs of three strata has two
        degrees of freedom, though PSUs less strata would give it none.
        """
        mean_weight = design.weights[self.rows].mean()
        weights, leverages = design.weights[self.rows] / mean_weight, np.abs(self.denominators)
        leverages = leverages / leverages.mean()
        # A fit's columns are orthonormal under the weights, and the working model hangs on that.
        lengths = np.sqrt(np.bincount(self.cells, weights * leverages) / len(weights))
        X = np.diag(1 / lengths)[self.cells]
        spread = np.sqrt(weights @ self.residuals**2 / len(weights))
        origin, curvature = np.zeros(len(lengths)), len(weights) * np.eye(len(lengths))
        influence = Influence(
            expansion=Expansion(origin, origin, curvature),
            scores=X * (self.residuals / spread)[:, None],
            information=Information([X], leverages[:, None, None], weights, n_linear=1),
            df=df,
        )
        sandwich = design_sandwich(influence, design, self.rows)
        return sandwich, mean_weight * spread * lengths[:, None] * (curvature @ sandwich.root)
