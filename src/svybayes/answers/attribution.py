"""The population attributable fraction: the share of an outcome that a change would take away."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from svybayes.adjust import Quantities
from svybayes.answers import summaries
from svybayes.answers.averages import Averages
from svybayes.answers.derived import Derived, in_brief
from svybayes.answers.terms import adjusted_design
from svybayes.errors import InputError
from svybayes.models.links import LOG


def check_setting(setting: Any) -> None:
    """Refuse anything but a mapping from predictors to one value each."""
    if not (isinstance(setting, Mapping) and setting and all(map(is_scalar, setting.values()))):
        raise InputError(
            f"Give each exposure the value that everyone would have, as in {{'smokes': 0}}; "
            f"not {setting!r}."
        )


def log_ratios(observed: Averages, changed: Averages) -> Quantities:
    """Give the log of each average after a change over that before it."""
    adjusted_design(observed.averaging.posterior)
    both, count = Averages.joined([observed, changed]), len(observed.values)
    before, after = observed.values, changed.values
    unknown = np.array([reason is not None for reason in observed.reasons])
    if ((before <= 0) | (after <= 0))[~unknown].any():
        raise InputError("An attributable fraction is a share of a positive mean, and this is not.")
    before, after = np.where(unknown, 1, [before, after])
    derivatives = np.hstack([np.diag(-1 / before), np.diag(1 / after)])
    ratios = Derived(both, np.where(unknown, np.nan, np.log(after / before)), derivatives)
    return ratios.sums(np.eye(count), np.zeros(count))


def fractions(ratios: Quantities, level: float) -> pd.DataFrame:
    """Tabulate 1 less each ratio, with Greenland and Drescher's interval on the log scale."""
    table = in_brief(summaries.tabulate(replace(ratios, link=LOG, plug_in=True), level, against=1))
    return table.drop(columns="probability").assign(
        estimate=1 - table["estimate"], lower=1 - table["upper"], upper=1 - table["lower"]
    )
