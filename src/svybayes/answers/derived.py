"""Smooth functions of other estimates, such as an attributable fraction, by the delta method."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd

from svybayes.answers.terms import Linearised, Terms
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

_COLUMNS = [
    *("estimate", "design_se", "lower", "upper", "df", "effective_df"),
    *("probability", "p_value", "note"),
]


@dataclass(frozen=True, eq=False)
class Derived(Terms):
    """Functions of some terms, with their `values` and a row of `derivatives` for each."""

    base: Terms
    values: Floats
    derivatives: Floats

    @property
    @override
    def estimate(self) -> Floats:
        return self.values

    @property
    @override
    def scales(self) -> Floats:
        return np.sqrt(self.derivatives**2 @ self.base.scales**2)

    @property
    @override
    def design(self) -> Design:
        return self.base.design

    @override
    def df(self, used: Ints) -> float:
        return self.base.df(np.flatnonzero(self.derivatives[used].any(axis=0)))

    @override
    def linearised(self, weights: Floats) -> Linearised:
        used = weights.any(axis=0)
        return self.base.linearised(weights[:, used] @ self.derivatives[used])


def in_brief(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns of a fit's table that a linearised estimate has too."""
    return table[[name for name in _COLUMNS if name in table]]
