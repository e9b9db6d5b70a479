"""The population's own means by group, which rest on the design and not on the model."""

from dataclasses import replace

import numpy as np

from svybayes.adjust import Quantities, Unsupported, design_sandwich
from svybayes.adjust.means import mean_influence
from svybayes.inference.posterior import Posterior
from svybayes.models.links import ONTO
from svybayes.numerics.arrays import Floats, Ints


def direct_means(posterior: Posterior, codes: Ints) -> tuple[Quantities, Floats, Ints]:
    """Give each group's weighted mean outcome, or share in each category.

    Returns
    -------
    quantities, means, df
        The last two hold the means as they are, and each group's own design degrees of freedom.
    """
    model, sample = posterior.regression, posterior.sample
    design, link = sample.design, ONTO[model.family.link.support]
    outcomes = model.family.observed(model.outcome(sample.columns))
    separated = posterior.sandwich.unsupported[Unsupported.SEPARATION].size
    parts, dfs = [], []
    for group in range(codes.max() + 1):
        members = np.flatnonzero(codes == group)
        rows = sample.rows[members]
        for values in outcomes[members].T:
            # A group in three PSUs of three strata has two degrees of freedom, not none.
            influence = replace(mean_influence(values, design.weights[rows]), df=sample.df)
            sandwich = design_sandwich(influence, design, rows)
            parts.append(Quantities.of(sandwich.centre, sandwich.root, sandwich))
            if separated and not np.ptp(values):
                parts[-1].reasons[0] = Unsupported.SEPARATION
        dfs += [design.degrees_of_freedom(rows)] * outcomes.shape[1]
    means = Quantities.concatenated(parts)
    return means.on_scale(link), means.estimate, np.array(dfs)
