"""``Margins``: averages of what a model fits, which can be contrasted and tested."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities
from svybayes.answers.averages import Averages
from svybayes.answers.contrasts import (
    Comparable,
    WeightedSum,
    group_differences,
    refuse_many,
    sum_by_name_or_level,
)
from svybayes.answers.draws import draw_linearised
from svybayes.answers.fit import Fit
from svybayes.expressions import resolve_name
from svybayes.frames.labelled import value_labels
from svybayes.models.links import Link


@dataclass(frozen=True, eq=False, repr=False)
class Margins(Comparable):
    """Predictive margins, or a survival model's curves. A fit's ``margins`` makes them.

    Attributes
    ----------
    fit
        The fit that they come from.
    labels
        What each is of: the values that were set, and any group, category or time.
    """

    fit: Fit
    labels: pd.DataFrame
    _averages: Sequence[Averages]
    _tabulate: Callable[[float, float | None], pd.DataFrame]
    _link: Link  # the scale on which their intervals are made
    _link_is_of_complements: bool = False

    @cached_property
    @override
    def terms(self) -> list[str]:
        """The name by which a contrast knows each row of the summary, such as ``race[White]``."""
        records = self.labels.astype(object).to_dict("records") or [{}]
        return [":".join(f"{k}[{_level(v)}]" for k, v in row.items()) or "mean" for row in records]

    @override
    def summary(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate them, with the columns of any table from a fit."""
        return self._tabulate(level, against)

    @property
    def draws(self) -> pd.DataFrame:
        """Joint draws, with a column per term; NaN for one that is not estimable.

        A margin is uncertain through the rows that it averages over as well as through the
        parameters, so these do not pair with the fit's own draws.
        """
        refuse_many(len(self.terms))
        flipped, components = self._link_is_of_complements, self.fit.components
        averages = [each.complements() if flipped else each for each in self._averages]
        pooled = self._pool(each.quantities(self._link) for each in averages)
        known = self.summary()["lower"].notna().to_numpy()
        rng = np.random.default_rng([components[0].seed, 6])
        count = sum(each.n_draws for each in components)
        values = draw_linearised(pooled, averages, known, self._is_adjusted, count, rng)
        return pd.DataFrame(1 - values if flipped else values, columns=self.terms)

    def __repr__(self) -> str:
        table = self.summary()[["estimate", "design_se", "lower", "upper", "note"]]
        return table.set_axis(self.terms).to_string(float_format="%.4g")

    @property
    @override
    def _completed(self) -> Sequence[Averages]:
        return self._averages

    @property
    @override
    def _is_adjusted(self) -> bool:
        return self.fit._is_adjusted

    @override
    def _pool(self, parts: Iterable[Quantities]) -> Quantities:
        return self.fit._pool(parts)

    @override
    def _sum(self, text: str) -> WeightedSum:
        frame = self.fit.components[0].sample.design.frame
        codes = {name: value_labels(frame[name]) for name in self.labels.columns if name in frame}
        return sum_by_name_or_level(text, self.terms, self.labels, codes)

    @override
    def _several(self, text: str) -> list[WeightedSum] | None:
        if (name := resolve_name(text, self.labels.columns)) is None:
            return None
        width = len(self.fit.model.family.outcomes)
        is_last = np.arange(1, len(self.terms) + 1) % max(width, 1) == 0
        return group_differences(self.terms, self.labels, name, is_last & (width > 0))

    @override
    def _has_own_interval(self, place: int) -> bool:
        return True


def _level(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
