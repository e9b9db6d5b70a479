"""Smooth the sampling variances of small areas, which are noisier than their estimates."""

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.stats import f

from svybayes.numerics.arrays import Floats

_MAX_PRIOR_DF = 200.0


def smoothed_variances(variances: Floats, rows: Floats, df: Floats, fractions: Floats) -> Floats:
    """Shrink each variance towards a generalised variance function, by how noisy it is.

    The function is a/rows + b/PSUs, plus such terms again times the share that was not sampled.
    The variances themselves show how far a finite population correction applies to them.

    Parameters
    ----------
    variances
        Unbiased estimates. An area with none, or zero, gets the function's value.
    rows, df
        Each area's rows, and the degrees of freedom of its variance: about one less than its PSUs.
    fractions
        The share of each area's units that was sampled.
    """
    known = (variances > 0) & (df > 0)
    terms, observed, own = 1 / np.column_stack([rows, df + 1]), variances[known], df[known]
    # An area that was really counted in full is exact, and does not come here.
    unsampled = np.maximum(1 - fractions, 1 / (rows + 1))
    terms = np.hstack([terms, terms * unsampled[:, None]])
    fitted, prior = np.median(observed * rows[known]) / rows, 10.0

    def misfit(log_df: float) -> float:
        # If the true variances are inverse gamma about the function, these ratios are F.
        nu = 2 + np.exp(log_df)
        return -float(np.sum(f.logpdf(observed / fitted[known], own, nu, scale=(nu - 2) / nu)))

    for _ in range(6):
        root = np.sqrt(1 / (1 / own + 1 / prior)) / fitted[known]
        fitted = terms @ nnls(terms[known] * root[:, None], observed * root)[0]
        prior = float(np.exp(minimize_scalar(misfit, bounds=(0, np.log(_MAX_PRIOR_DF))).x))
    smoothed = fitted.copy()
    smoothed[known] = (own * observed + prior * fitted[known]) / (own + prior)
    return smoothed
