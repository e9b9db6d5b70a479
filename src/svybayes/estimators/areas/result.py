"""``AreaFit``: small-area estimates from an area-level model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self, override

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities
from svybayes.answers import storage
from svybayes.answers.contrasts import Comparable, WeightedSum, sum_by_name_or_level
from svybayes.answers.drawn import DrawnTerms, of_draws
from svybayes.answers.summaries import for_reading, labelled
from svybayes.errors.arguments import as_path
from svybayes.estimators.areas import release, saved
from svybayes.inference.settings import Settings
from svybayes.numerics.arrays import Floats
from svybayes.tables import Table
from svybayes.tables.rules import Rules

NO_SAMPLE = "no direct estimate: it comes from the model alone"
EXACT = "exact: it keeps its direct estimate"

_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class AreaFit(Comparable):
    """The fit of an area-level (Fay–Herriot) model. `fit_areas` makes one.

    Attributes
    ----------
    settings
        The formula, the seed and the versions of the software.
    draws
        Independent posterior draws of the parameters, with a column per term.
    area_draws
        The same draws of each area's value, with a column for each row of `estimates`.
    areas
        Each area's labels.
    direct
        Its direct estimate, with the standard error before and after any smoothing.
    description
        What `describe` gives.
    is_proportion
        Whether the areas' values were modelled as proportions.
    suppressed
        Why each area's direct estimate, and the model's, is suppressed; none before `suppress`.
    """

    settings: Settings
    draws: pd.DataFrame
    area_draws: Floats
    areas: pd.DataFrame
    direct: pd.DataFrame
    description: dict[str, str]
    is_proportion: bool = False
    suppressed: Sequence[tuple[str, str]] = ()

    def describe(self) -> dict[str, str]:
        """Say what was fitted: a line each on the model, areas, variances and draws."""
        return dict(self.description)

    @cached_property
    @override
    def terms(self) -> list[str]:
        """The names that a contrast knows: the parameters', and areas' such as ``county[Kern]``."""
        records = self.areas.astype(object).to_dict("records")
        areas = [":".join(f"{name}[{x}]" for name, x in row.items()) for row in records]
        return [*self.draws.columns, *areas]

    @override
    def summary(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate the coefficients, ``sd(area)`` and, with neighbours, ``spatial_share``."""
        table = self._tabulate(self.draws.to_numpy(), level, against)
        table.insert(0, "term", self.draws.columns)
        return table

    def estimates(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate each area's posterior, beside its direct estimate.

        With `against`, the table gains the ``probability`` that each area is above that value.
        """
        table = pd.concat([self.direct, self._tabulate(self.area_draws, level, against)], axis=1)
        table["note"] = np.select(
            [table["direct"].isna(), table["sd"] == 0], [NO_SAMPLE, EXACT], ""
        )
        if self.suppressed:
            table["note"] = list(map(release.with_suppression, table["note"], self.suppressed))
        return labelled(self.areas, table, ())

    def suppress(self, *, min_n: int | None = None, max_cv: float | None = None) -> Self:
        """Return the fit without the estimates that may not be published.

        No table, map or draw of the result has them, and a note says why.

        Parameters
        ----------
        min_n
            The fewest sampled rows behind a direct estimate. The model's estimate of such an area
            stays, unless the area was counted in full, when the two are the same.
        max_cv
            The largest coefficient of variation of either estimate, such as 0.3.
        """
        table = pd.concat([self.direct, self._tabulate(self.area_draws, 0.95)], axis=1)
        reasons = release.suppression_reasons(table, Rules(min_n=min_n, max_cv=max_cv))
        if self.suppressed:
            reasons = np.where(np.array(self.suppressed) != "", self.suppressed, reasons)
        direct = self.direct.copy()
        direct.loc[reasons[:, 0] != "", direct.columns != "n"] = np.nan
        draws = np.where(reasons[:, 1] != "", np.nan, self.area_draws)
        pairs = [(one, other) for one, other in reasons.tolist()]
        return replace(self, direct=direct, area_draws=draws, suppressed=pairs)

    def table(self, level: float = 0.95, *, digits: int | None = None) -> Table:
        """Lay the areas out for a release, to `digits` decimals, with proportions in per cent."""
        notes = [f"{topic}: {self.description[topic]}." for topic in ("Model", "Areas")]
        estimates = self.estimates(level)
        return release.laid_out(estimates, self.areas, level, digits, self.is_proportion, notes)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the fit to one ZIP file, with its direct estimates. `load` reads it."""
        storage.write(as_path(path), saved.KIND, self.settings, [saved.describe(self)], overwrite)

    def __repr__(self) -> str:
        head = [f"{label}: {text}" for label, text in self.description.items()]
        table = for_reading(self.summary()).to_string(index=False, float_format="%.4g")
        return "\n".join([*head, "", table])

    @cached_property
    @override
    def _completed(self) -> list[DrawnTerms]:
        reasons = [reason or None for _, reason in self.suppressed] or [None] * len(self.areas)
        draws = np.hstack([self.draws.to_numpy(), self.area_draws])
        return [DrawnTerms(draws, [None] * self.draws.shape[1] + reasons)]

    @override
    def _sum(self, text: str) -> WeightedSum:
        if self.areas.shape[1] > 1:
            return super()._sum(text)
        names = pd.DataFrame({"name": [*self.draws.columns, *self.areas.iloc[:, 0]]})
        return sum_by_name_or_level(text, self.terms, names)

    @override
    def _table(
        self,
        quantities: Quantities,
        level: float,
        against: float | None = None,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        # Nothing here is a design's variance, so those columns would mean nothing.
        table = super()._table(quantities, level, against, exponentiate)
        return table.drop(columns=["design_se", "unadjusted_sd", "deff", "df", "effective_df"])

    def _tabulate(self, draws: Floats, level: float, against: float | None = None) -> pd.DataFrame:
        blocks = np.array_split(draws, draws.size // _VALUES_AT_ONCE + 1, axis=1)
        found = (of_draws(block, [None] * block.shape[1]) for block in blocks)
        table = pd.concat([self._table(each, level, against) for each in found], ignore_index=True)
        exact = np.ptp(draws, axis=0) == 0  # these must suffer no rounding
        table.loc[exact, ["estimate", "mean", "lower", "upper"]] = draws[0, exact, None].repeat(
            4, 1
        )
        table.loc[exact, "sd"] = 0
        return table.drop(columns=["mcse", "note"])
