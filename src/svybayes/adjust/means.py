"""A weighted mean as an influence: the simplest estimate that the design's variance takes."""

import numpy as np

from svybayes.adjust import Expansion, Influence, Information
from svybayes.numerics.arrays import Floats, Ints


def mean_influence(values: Floats, weights: Floats) -> Influence:
    """Give the influence of Hájek's mean. Its model is a simple random sample of these rows."""
    weights, count = weights / weights.mean(), len(values)
    constant = not np.ptp(values)
    mean = values[0] if constant else weights @ values / count
    variance = 1.0 if constant else weights @ (values - mean) ** 2 / count
    per_row = np.broadcast_to(1 / variance, (count, 1, 1))
    return Influence(
        expansion=Expansion(np.array([mean]), np.zeros(1), np.array([[count / variance]])),
        scores=(values - mean)[:, None] / variance,
        information=Information([np.ones((count, 1))], per_row, weights, n_linear=1),
        constant=np.ones((1, int(constant))),
    )


def ratio_influence(
    residuals: Floats, denominators: Floats, cells: Ints, weights: Floats
) -> Influence:
    """Give the influence of each cell's ratio Σ wy / Σ wx, measured from its estimate.

    It serves to correct for few PSUs, so a row's leverage is the size of its `denominators` x.
    """
    weights, leverages = weights / weights.mean(), np.abs(denominators)
    leverages /= leverages.mean()
    X, spread = np.eye(cells.max() + 1)[cells], np.sqrt(weights @ residuals**2 / len(weights))
    origin = np.zeros(X.shape[1])
    return Influence(
        expansion=Expansion(origin, origin, np.diag((weights * leverages) @ X)),
        scores=X * (residuals / spread)[:, None],
        information=Information([X], leverages[:, None, None], weights, n_linear=1),
    )
