"""The population's own means of a fit's outcome, which are the descriptive estimator's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svybayes import descriptive
from svybayes.answers import summaries
from svybayes.inference.posterior import Posterior
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

_GROUP, _OUTCOME = "group in the fit", "outcome in the fit"


def direct_means(
    posteriors: Sequence[Posterior], codes: Sequence[Ints], level: float, against: float | None
) -> pd.DataFrame:
    """Tabulate each group's weighted mean outcome, or its share in each category."""
    family = posteriors[0].regression.family
    outcomes = [each.regression.outcome(each.sample.columns) for each in posteriors]
    designs = list(map(_with_columns, posteriors, codes, outcomes))
    is_binary = family.link.support == "probability" and np.isin(np.hstack(outcomes), (0, 1)).all()
    estimator = descriptive.proportion if is_binary or family.outcomes else descriptive.mean
    estimates = estimator(_OUTCOME, designs, by=_GROUP)

    adjusted = posteriors[0].adjustment != "none"
    table = summaries.tabulate(estimates._quantities(), level, adjusted, against=against)
    if not adjusted:
        return table
    own = estimates.summary(level, against=against)
    if against is not None:
        tail = own["p_value"] / 2
        table["probability"] = np.where(own["estimate"] > against, 1 - tail, tail)
    shared = ["design_se", "lower", "upper", "deff", "df", "p_value", "note"]
    return table.assign(**own[own.columns.intersection(shared)])


def _with_columns(posterior: Posterior, codes: Ints, outcome: Floats) -> Design:
    """Give a fit's design two more columns, which are missing outside the fit."""
    sample, count = posterior.sample, len(posterior.regression.family.outcomes)
    groups, values = np.full((2, len(sample.design.weights)), np.nan)
    groups[sample.rows], values[sample.rows] = np.where(codes < 0, np.nan, codes), outcome
    column = pd.Categorical(values, np.arange(count, dtype=float)) if count else values
    return sample.design.assign(**{_GROUP: groups, _OUTCOME: column})
