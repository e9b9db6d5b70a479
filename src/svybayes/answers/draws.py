"""Joint draws of a table's rows, each with the distribution that its interval has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities
from svybayes.adjust.draws import t_factors
from svybayes.adjust.rubin import rubin_covariance
from svybayes.adjust.shape import even_quantiles
from svybayes.answers import summaries
from svybayes.answers.terms import Terms
from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats

MAX_VALUES = 100_000_000


def refuse_too_many(rows: int, draws: int) -> None:
    """Refuse at once the draws that would not fit in memory."""
    if rows * draws > MAX_VALUES:
        raise InputError(
            f"That is {draws:,} draws of {rows:,} rows, and the limit is {MAX_VALUES:,} numbers. "
            "Ask for fewer rows at a time: the draws of separate calls are joint too."
        )


def with_draws(table: pd.DataFrame, quantities: Quantities) -> pd.DataFrame:
    """Add a column that holds each row's draws as an array: NaN, if it has no interval."""
    values = quantities.draws(summaries.on_few_psus(quantities))
    values = np.where(table["lower"].isna(), np.nan, values)
    return table.assign(draws=list(np.ascontiguousarray(values.T)))


def draw_linearised(
    pooled: Quantities,
    completed: Sequence[Terms],
    known: Bools,
    adjusted: bool,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Draw terms whose errors are known to first order, and give NaN to those not `known`.

    Each has its own distribution in `pooled`, and they are joined as a multivariate t's are.
    """
    used = np.flatnonzero(known)
    scores = np.full((count, len(known)), np.nan)
    if not len(used):
        return scores
    if adjusted:
        within = [each.covariance(used) for each in completed]
    else:
        pooled = pooled.as_unadjusted()
        within = [each.linearised(np.eye(len(known))[used]).model_variance for each in completed]
    estimates = np.array([each.estimate[used] for each in completed])
    covariance = rubin_covariance(estimates, np.array(within))
    scale = np.sqrt(np.diag(covariance))
    correlation = covariance / scale / scale[:, None]
    normal = rng.multivariate_normal(0 * scale, correlation, count, "ignore", method="eigh")
    tails = rng.permutation(even_quantiles(count))
    scores[:, used] = normal * t_factors(tails, pooled.effective_df[used])
    return np.where(known, pooled.shown(pooled.at(np.nan_to_num(scores))), np.nan)
