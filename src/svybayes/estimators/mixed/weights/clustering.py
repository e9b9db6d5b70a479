"""How much the units of a group say about its effect, when they are weighted and clustered."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svybayes.numerics.arrays import Bools, Floats, Ints

_HALF_TRUSTED = 50  # the information about a correlation that gives it a standard error of 0.14
_LEAST_DF = 20  # a variance from fewer is shrunk towards zero, so that one row cannot set it


@dataclass(frozen=True, eq=False)
class Members:
    """The units of some groups: rows, or the groups of a term nested within them.

    Attributes
    ----------
    codes, psus
        Each unit's group and PSU, numbered from 0.
    weights
        Each unit's weight.
    """

    codes: Ints
    psus: Ints
    weights: Floats

    @cached_property
    def cells(self) -> Ints:
        """Each unit's combination of group and PSU."""
        return np.asarray(pd.factorize(self.codes * (self.psus.max() + 1) + self.psus)[0])

    @cached_property
    def home(self) -> Ints:
        """Each cell's group."""
        return of_groups(self.codes, self.cells)

    @cached_property
    def totals(self) -> Floats:
        """Each group's total weight."""
        return np.bincount(self.codes, self.weights).astype(np.float64)

    @cached_property
    def shares(self) -> Floats:
        """Each unit's share of its group's weight."""
        return self.weights / self.totals[self.codes]

    @property
    def crosses(self) -> Bools:
        """Whether each group has units in several PSUs."""
        return np.bincount(self.home) > 1

    @property
    def is_clustered(self) -> bool:
        """Whether some group has several PSUs, and some PSU several units of one group."""
        return len(self.totals) < len(self.home) < len(self.codes)

    def effective_sizes(self, correlation: float) -> Floats:
        """Count the independent, equally weighted units that would give as precise a group mean.

        `correlation` is that of two units in one PSU; at zero, this is Kish's effective size. The
        part of a PSU's effect that all groups share is left out, since it moves the intercept only.
        """
        by_unit = np.bincount(self.codes, self.shares**2)
        if not correlation:
            return 1 / by_unit
        fraction = (self.totals / self.totals.sum())[self.home]
        whole = np.bincount(self.psus, self.weights)[of_groups(self.psus, self.cells)]
        own = (np.bincount(self.cells, self.weights) - fraction * whole) / (1 - fraction)
        by_psu = np.bincount(self.home, own**2) / self.totals**2
        return 1 / ((1 - correlation) * by_unit + correlation * by_psu)

    def correlation(self, residuals: Floats) -> float:
        """Estimate the correlation of two units of one group and PSU, from all the groups.

        It equates the sums of squares within groups, and between their PSUs, to their expectations.
        If few groups span PSUs, the estimate is noise, which would take the place of the variance
        between all the groups. So it is shrunk towards zero by how little is known of it.
        """
        if not self.is_clustered:
            return 0.0
        codes, home, s = self.codes, self.home, self.shares
        e = residuals - np.bincount(codes, s * residuals)[codes]
        share, square = np.bincount(self.cells, s), np.bincount(self.cells, s**2)
        by_unit, by_psu = np.bincount(home, square), np.bincount(home, share**2)
        n = 1 / by_unit
        observed = [n[codes] @ (s * e**2), n[home] @ (np.bincount(self.cells, s * e) ** 2 / share)]
        expected = [
            [n @ (1 - by_unit), n @ (1 - by_psu)],
            [
                n[home] @ (square / share * (1 - 2 * share) + share * by_unit[home]),
                n[home] @ (share * (1 - 2 * share + by_psu[home])),
            ],
        ]
        if np.linalg.matrix_rank(expected, rtol=1e-8) < 2:
            return 0.0
        units, psus = np.maximum(np.linalg.solve(expected, observed), 0)
        trust = self._information**2 / (self._information**2 + _HALF_TRUSTED**2)
        return float(trust * min(psus / (units + psus), 0.99)) if psus else 0.0

    @cached_property
    def _information(self) -> float:
        """Fisher's information about that correlation, were it zero and the weights equal."""
        in_cell = np.bincount(self.cells).astype(np.float64)
        sizes, squares, cubes = (np.bincount(self.home, in_cell**k) for k in (1, 2, 3))
        # These are traces of the matrix that marks shared PSUs, once it is centred within groups.
        trace = np.sum(sizes - squares / sizes)
        trace_of_square = np.sum(squares - 2 * cubes / sizes + (squares / sizes) ** 2)
        return float(trace_of_square - trace**2 / np.sum(sizes - 1)) / 2


def weight_levels(members: Members) -> tuple[Floats, Floats]:
    """Estimate each group's usual log weight, and the share of that which its own weights set.

    It is an analysis of variance of the log weights, by group and PSU. The levels are equal unless
    they clearly differ. They are shrunk less as the groups grow in number: shrinkage biases the fit
    if the levels are related to the effects, and only noise averages out.
    """
    logs, cells, home = np.log(members.weights), members.cells, members.home
    counts, in_cell = np.bincount(members.codes), np.bincount(cells)
    means, overall = np.bincount(members.codes, logs) / counts, logs.mean()
    between_df, within_df = max(len(counts) - 1, 1), max(len(home) - len(counts), _LEAST_DF)
    within = in_cell @ (np.bincount(cells, logs) / in_cell - means[home]) ** 2 / within_df
    mean_square = counts @ (means - overall) ** 2 / between_df
    two_errors = 2 * np.sqrt(2 / between_df + 2 / within_df)
    between = max(mean_square - within * (1 + two_errors), 0) / counts.mean()
    signal = counts * between * (1 + len(counts) / 10)
    reliabilities = signal / np.maximum(signal + within, 1e-300)
    return overall + reliabilities * (means - overall), reliabilities


def of_groups[T: np.generic](values: NDArray[T], codes: Ints) -> NDArray[T]:
    """Give each group's value of something that is constant within groups."""
    found = np.empty((codes.max() + 1, *values.shape[1:]), values.dtype)
    found[codes] = values
    return found
