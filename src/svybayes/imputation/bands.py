"""Bands of rows in which a number has about the same spread.

Body mass has one mean in the young and in the very old, but varies far more in the young. Matched
on the mean alone, the old would get extreme values that they never have. If being missing depends
on the outcome, those values would then bend the model's curves and interactions.
"""

import math
from collections.abc import Sequence

import numpy as np

from svybayes.imputation.variables import Variable
from svybayes.numerics.arrays import Floats, Ints

_DONORS = 10  # in each band, times the square root of all the donors
_RIDGE = 1.0  # for predictors that repeat one another
_TIES = 1e-9


def spread_bands(variable: Variable, among: Sequence[Variable], log_weight: Floats) -> Ints:
    """Sort the rows by the size of residual that the complete columns predict, and number them.

    Each band has as many answers as the next. A factor, or a number with few answers, has one.
    """
    answered, count = variable.answered, math.isqrt(int(variable.answered.sum())) // _DONORS
    if variable.is_factor or count < 2:
        return np.zeros(len(answered), dtype=np.intp)
    complete = [each.coded for each in among if not each.gaps.any()]
    X = np.column_stack([np.ones(len(answered)), log_weight, *complete])
    known, values = X[answered], variable.coded[answered, 0]
    gram = known.T @ known + _RIDGE * np.eye(X.shape[1])
    residuals = values - known @ np.linalg.solve(gram, values @ known)
    sizes = X @ np.linalg.solve(gram, np.abs(residuals) @ known)
    sizes += _TIES * np.cos(np.arange(len(sizes)))  # or a tie could leave a band with no answer
    return np.searchsorted(np.quantile(sizes[answered], np.arange(1, count) / count), sizes)
