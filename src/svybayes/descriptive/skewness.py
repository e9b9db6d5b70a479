"""Tell whether a Wald test of equal means can be trusted, given how skewed the values are.

In a skewed sample a low mean comes with a low standard error, so the test rejects too often. The
excess grows as the squared skewness of the difference between a group and the rest. That is the
rows' squared skewness over the group's size when the rest are many, and it cancels between two
groups of one size.
"""

from collections.abc import Sequence

import numpy as np

from svybayes.numerics.arrays import Floats

# A small sample usually lacks the few large values that would show its skewness, so this much
# squared skewness is assumed beyond what is seen.
_UNSEEN = 2
# The squared skewness of a difference at which a 5% test rejects about 6.5% of the time.
_MOST = 0.1


def is_too_skewed(values: Sequence[Floats], weights: Sequence[Floats]) -> bool:
    """Judge the test from each group's values and weights. Every group has a row."""
    sizes = np.array([len(each) for each in values])
    own = np.array([_skewness(each) for each in values])
    seen = np.maximum(own**2, np.average(own, weights=sizes) ** 2)
    shares = [each / each.sum() for each in weights]
    squares, cubes = (np.array([np.sum(each**power) for each in shares]) for power in (2, 3))
    # Row g compares group g with the average of the others, weighted by their effective sizes.
    others = (1 - np.eye(len(sizes))) / squares
    contrasts = np.eye(len(sizes)) - others / others.sum(axis=1, keepdims=True)
    imbalance = (contrasts**3 @ cubes) ** 2 / (contrasts**2 @ squares) ** 3
    return bool(np.max(imbalance * (seen + _UNSEEN)) > _MOST)


def _skewness(values: Floats) -> float:
    deviations = values - values.mean()
    return float(np.mean(deviations**3) / deviations.std() ** 3) if np.ptp(values) else 0.0
