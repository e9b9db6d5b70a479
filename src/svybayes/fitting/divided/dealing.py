"""Deal a sample's rows into subsets of equal size."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from svybayes.estimators.glm.target import Regression
from svybayes.models.families.base import chain_rule
from svybayes.numerics.arrays import Floats, Ints

_GRID = 64  # steps to one typical row's value


def deal_at_random(rows: int, count: int, rng: np.random.Generator) -> Ints:
    """Give each row's subset, from 0 to ``count - 1``."""
    return rng.permutation(rows) % count


def deal_balanced(values: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Give each row's subset, so that the subsets' totals of each column are nearly equal.

    Rows go out in rounds of one to each subset, the largest first, so that the many small ones
    can make up for them. Each round is the assignment that leaves the totals least unequal.
    """
    # Sums of whole numbers are exact, so jobs on different machines break ties alike.
    steps = np.rint(_GRID * (values - values.mean(axis=0)))
    order = np.lexsort((rng.random(len(steps)), -np.sum(steps**2, axis=1)))
    totals, subsets = np.zeros((count, steps.shape[1])), np.empty(len(steps), dtype=np.intp)
    for start in range(0, len(order), count):
        rows = order[start : start + count]
        subsets[rows] = chosen = linear_sum_assignment(steps[rows] @ totals.T)[1]
        totals[chosen] += steps[rows]
    return subsets


def balancing_values(whole: Regression) -> Floats:
    """Give the columns to balance, each near 1 in size, from the rows' scores at the mode.

    Equal totals of the weighted scores put every subset's mode near the whole sample's. Those of
    the weights and the weighted predictors spread a rare level over the subsets.
    """
    rows, n = whole.posterior, len(whole.posterior.y)
    scores = chain_rule(rows.derivatives(whole.mode), rows.X)
    whitened = np.sqrt(n) * scores @ np.linalg.cholesky(whole.metric)
    return rows.weights[:, None] * np.column_stack([whitened, rows.X[0], np.ones(n)])
