"""Line up the statistics of every variable and group as the rows of one table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from svybayes.adjust.quantities import Quantities
from svybayes.adjust.rubin import pool
from svybayes.descriptive.statistics import Statistic
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import distinct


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
    """

    name: str
    label: str
    group: int
    copies: list[Statistic]
    shown: dict[int, Any]
    sources: list[str] | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Every estimate that is shown, with the design of each imputation."""

    blocks: list[Block]
    designs: list[Design]

    @cached_property
    def entries(self) -> list[tuple[Block, int]]:
        """Each row's block, and its position there."""
        return [(block, j) for block in self.blocks for j in block.shown]

    def collect(self, name: str) -> Floats:
        """Gather an attribute of the statistics, with a row for each imputation."""

        def own(statistic: Statistic, j: int) -> Any:
            value = getattr(statistic, name)
            return value[j] if isinstance(value, np.ndarray) else value

        return np.array([[own(each, j) for each in b.copies] for b, j in self.entries], float).T

    def mean(self, name: str) -> Floats:
        """Average an attribute over the imputations."""
        return self.collect(name).mean(axis=0)

    @cached_property
    def pooled(self) -> Quantities:
        """The estimates, pooled by Rubin's rules."""
        names = ("estimate", "variance", "simple_variance", "small_sample_factor", "own_df", "df")
        return pooled(*map(self.collect, names))

    def covariance(self, chosen: Ints) -> tuple[Floats, int]:
        """Give some rows' design covariance in each imputation, and the df of all their rows."""
        covariances, df = [], []
        for i, design in enumerate(self.designs):
            entries = [(self.entries[k][0].copies[i], self.entries[k][1]) for k in chosen]
            rows = np.concatenate([statistic.rows for statistic, _ in entries])
            used = distinct(rows, len(design.weights))
            df.append(design.degrees_of_freedom(used))
            if design.multipliers is not None:
                deviations = np.array([np.asarray(s.replicates)[:, j] for s, j in entries])
                covariances.append(deviations @ deviations.T)
                continue
            influence = np.concatenate([s.values @ s.jacobian[j] for s, j in entries])
            columns = np.repeat(np.arange(len(chosen)), [s.n for s, _ in entries])
            values = csr_array((influence, (rows, columns)), (len(design.weights), len(chosen)))
            covariances.append(design.total_variance(values[used], used))
        return np.array(covariances), min(df)

    def labels(self, groups: pd.DataFrame, level: str) -> pd.DataFrame:
        """Say what each row estimates; `level` heads the column of levels, if any row has one."""
        labels = groups.iloc[[block.group for block, _ in self.entries]].reset_index(drop=True)
        labels = labels.rename(columns={name: f"{name}_data" for name in ("variable", level)})
        labels.insert(0, "variable", [block.name for block, _ in self.entries])
        levels = [block.shown[j] for block, j in self.entries]
        if any(each is not None for each in levels):
            mixed = len(set(map(type, levels))) > 1
            labels[level] = pd.Series(levels, dtype=object if mixed else None)
        return labels


def pooled(
    estimate: Floats,
    variance: Floats,
    simple: Floats,
    small_sample_factor: Floats,
    own_df: Floats,
    df: Floats,
) -> Quantities:
    """Pool estimates whose arrays each have a row for each imputation."""
    parts = [
        Quantities(
            estimate=estimate[i],
            sampling_variance=variance[i],
            other_variance=np.zeros(estimate.shape[1]),
            model_variance=simple[i],
            small_sample_factor=small_sample_factor[i],
            sampling_df=own_df[i],
            df=df[i],
            reasons=[None] * estimate.shape[1],
        )
        for i in range(len(estimate))
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        return pool(parts, np.random.default_rng(0))
