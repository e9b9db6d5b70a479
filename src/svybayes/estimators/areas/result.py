"""``AreaFit``: small-area estimates from an area-level model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svybayes.answers.summaries import check_level, labelled
from svybayes.numerics.arrays import Floats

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
    """

    draws: pd.DataFrame
    area_draws: Floats
    areas: pd.DataFrame
    direct: pd.DataFrame
    description: dict[str, str]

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
        return labelled(self.areas, table, ())

    def __repr__(self) -> str:
        head = [f"{label}: {text}" for label, text in self.description.items()]
        return "\n".join([*head, "", self.summary().to_string(index=False, float_format="%.4g")])


def _tabulate(draws: Floats, level: float) -> pd.DataFrame:
    check_level(level)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    shifted = draws - draws[0]  # so that a constant suffers no rounding
    mean, sd = draws[0] + shifted.mean(axis=0), shifted.std(axis=0, ddof=1)
    return pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper})
