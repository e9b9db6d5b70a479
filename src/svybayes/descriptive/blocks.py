"""Line up the statistics of every variable and group as the rows of one table."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from svybayes.adjust.quantities import Quantities
from svybayes.adjust.rubin import pool
from svybayes.descriptive.statistics import Statistic
from svybayes.numerics.arrays import Floats
from svybayes.survey import Design


@dataclass(frozen=True, eq=False)
class Block:
    """One variable's estimates in one group.

    Attributes
    ----------
    name, label
        The variable's name and label.
    group
        The group's position.
    copies
        The statistic in each imputation.
    shown
        The positions of its estimates that make rows, each with its level or probability, if any.
    sources
        If the estimates are functions of totals, the columns or expressions that are summed.
    interval
        The kind of interval that they have, if it is not that of the table's other rows.
    """

    name: str
    label: str
    group: int
    copies: list[Statistic]
    shown: dict[int, Any]
    sources: list[str] | None = None
    interval: str | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Every estimate that is shown, with the design of each imputation."""

    blocks: list[Block]
    designs: list[Design]

    @cached_property
    def entries(self) -> list[tuple[Block, int]]:
        """Each row's block, and its position there."""
        return [(block, j) for block in self.blocks for j in block.shown]

    @cached_property
    def _collected(self) -> dict[str, Floats]:
        return {}

    def collect(self, name: str) -> Floats:
        """Gather an attribute of the statistics, with a row for each imputation."""
        if name not in self._collected:
            found = [[_entry(getattr(x, name), j) for x in b.copies] for b, j in self.entries]
            self._collected[name] = np.array(found, float).T
        return self._collected[name].copy()

    def mean(self, name: str) -> Floats:
        """Average an attribute over the imputations."""
        return self.collect(name).mean(axis=0)

    @cached_property
    def pooled(self) -> Quantities:
        """The estimates, pooled by Rubin's rules, with no correction for few PSUs."""
        return self.corrected(1.0, self.collect("df"))

    def corrected(
        self, small_sample_factor: Floats | float, own_df: Floats, skewness: Floats | float = 0.0
    ) -> Quantities:
        """Pool the estimates, given each one's correction for few PSUs in each imputation."""
        names = ("estimate", "variance", "simple_variance", "df")
        estimate, variance, simple, df = map(self.collect, names)
        factors, skews, _ = np.broadcast_arrays(small_sample_factor, skewness, estimate)
        parts = [
            Quantities(
                estimate=estimate[i],
                sampling_variance=variance[i],
                other_variance=np.zeros(estimate.shape[1]),
                model_variance=simple[i],
                small_sample_factor=factors[i],
                sampling_df=own_df[i],
                sampling_skewness=skews[i],
                df=df[i],
                reasons=[None] * estimate.shape[1],
            )
            for i in range(len(estimate))
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            return pool(parts, np.random.default_rng(0))

    def label_columns(self, groups: pd.DataFrame, level: str) -> dict[Hashable, Any]:
        """Say what each row estimates; `level` heads the column of levels, if any row has one."""
        places = [block.group for block, _ in self.entries]
        columns: dict[Hashable, Any] = {"variable": [block.name for block, _ in self.entries]}
        for name, values in groups.items():
            own = pd.Series(values.array.take(places), dtype=values.dtype)
            columns[f"{name}_data" if name in ("variable", level) else name] = own
        levels = [block.shown[j] for block, j in self.entries]
        if any(each is not None for each in levels):
            mixed = len(set(map(type, levels))) > 1
            columns[level] = pd.Series(levels, dtype=object if mixed else None)
        return columns


def _entry(value: Any, position: int) -> Any:
    """Give one estimate's part of an attribute, which its statistic's estimates may all share."""
    return value[position] if isinstance(value, np.ndarray) else value
