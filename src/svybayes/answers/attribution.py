"""The population attributable fraction: the share of an outcome that a change would take away."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from svybayes.adjust import Quantities
from svybayes.answers import summaries
from svybayes.answers.averages import Averages
from svybayes.answers.derived import Derived, in_brief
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
    both, count = Averages.joined([observed, changed]), len(observed.values)
    before, after = observed.values, changed.values
    unknown = np.array([reason is not None for reason in observed.reasons])
    if ((before <= 0) | (after <= 0))[~unknown].any():
        raise InputError("An attributable fraction is a share of a positive mean, and this is not.")
    before, after = np.where(unknown, 1, [before, after])
    derivatives = np.hstack([np.diag(-1 / before), np.diag(1 / after)])
    logs = np.where(unknown, np.nan, np.log(after / before))
    if observed.averaging.posterior.adjustment == "sandwich":
        return Derived(both, logs, derivatives).sums(np.eye(count), np.zeros(count))
    # The tangent is a sum of the averages, and their sums follow the fit's draws.
    return both.sums(derivatives, logs - both.totals(derivatives, np.zeros(count)))


def fractions(
    ratios: Quantities, level: float, against: float | None, adjusted: bool
) -> pd.DataFrame:
    """Tabulate 1 less each ratio, with Greenland and Drescher's interval on the log scale.

    The p-value is for a fraction of 0, unless it is to be tested `against` another.
    """
    is_number = isinstance(against, Real) and not isinstance(against, bool)
    if against is not None and not (is_number and -np.inf < against < 1):
        raise InputError(f"against must be a fraction below 1, such as 0.1; not {against!r}.")
    shown = replace(ratios, link=LOG, plug_in=True)
    table = in_brief(summaries.tabulate(shown, level, adjusted, against=1 - (against or 0)))
    table = table.assign(
        estimate=1 - table["estimate"],
        lower=1 - table["upper"],
        upper=1 - table["lower"],
        probability=1 - table["probability"],
    )
    return table.drop(columns="probability") if against is None else table
