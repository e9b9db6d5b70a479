"""``AreaFit``: small-area estimates from an area-level model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from svybayes.answers.summaries import check_level, labelled
from svybayes.estimators.areas import release
from svybayes.numerics.arrays import Floats
from svybayes.tables import Table
from svybayes.tables.rules import Rules

NO_SAMPLE = "no direct estimate: it comes from the model alone"
EXACT = "exact: it keeps its direct estimate"


@dataclass(frozen=True, eq=False, repr=False)
class AreaFit:
    """The fit of an area-level (Fay–Herriot) model. `fit_areas` makes one.

    Attributes
    ----------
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

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients, ``sd(area)`` and, with neighbours, ``spatial_share``."""
        table = _tabulate(self.draws.to_numpy(), level)
        table.insert(0, "term", self.draws.columns)
        return table

    def estimates(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each area's posterior, beside its direct estimate."""
        table = pd.concat([self.direct, _tabulate(self.area_draws, level)], axis=1)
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
        table = pd.concat([self.direct, _tabulate(self.area_draws, 0.95)], axis=1)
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

    def __repr__(self) -> str:
        head = [f"{label}: {text}" for label, text in self.description.items()]
        return "\n".join([*head, "", self.summary().to_string(index=False, float_format="%.4g")])


def _tabulate(draws: Floats, level: float) -> pd.DataFrame:
    check_level(level)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    shifted = draws - draws[0]  # so that a constant suffers no rounding
    mean, sd = draws[0] + shifted.mean(axis=0), shifted.std(axis=0, ddof=1)
    return pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper})
