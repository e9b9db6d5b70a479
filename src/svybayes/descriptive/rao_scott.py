"""Rao and Scott's test of independence in a two-way table."""

import numpy as np
from scipy.special import fdtrc

from svybayes.adjust.rubin import pooled_df, rubin_covariance
from svybayes.answers.wald import JointTest
from svybayes.descriptive import statistics
from svybayes.descriptive.variables import Factor
from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

MAX_CELLS = 2_500

UNTESTABLE = JointTest(np.nan, np.nan, np.nan, np.nan)


def independence(
    designs: list[Design], members: list[Ints], first: Factor, second: Factor
) -> JointTest:
    """Test two factors among each imputation's rows. Without variation or df, all is NaN."""
    shape = (len(first.levels), len(second.levels))
    if (size := shape[0] * shape[1]) > MAX_CELLS:
        raise InputError(f"The table has {size:,} cells; the limit is {MAX_CELLS:,}. Merge levels.")
    copies = []
    for design, rows, a, b in zip(designs, members, first.codes, second.codes, strict=True):
        rows = rows[(a[rows] >= 0) & (b[rows] >= 0)]
        cells = a[rows] * shape[1] + b[rows]
        copies.append(statistics.proportions(design, rows, cells, size, 0 * cells, np.ones(1)))
    if any(each.reason for each in copies):
        return UNTESTABLE
    estimates = np.array([each.estimate for each in copies])
    within = np.array([each.covariance for each in copies])
    covariance, df = rubin_covariance(estimates, within), float(min(each.df for each in copies))
    if len(copies) > 1 and np.trace(covariance) > 0:
        missing = 1 - np.trace(within.mean(axis=0)) / np.trace(covariance)
        df = float(pooled_df(missing, np.array(df), len(copies)))
    return rao_scott(estimates.mean(axis=0).reshape(shape), covariance, df)


def rao_scott(shares: Floats, covariance: Floats, df: float) -> JointTest:
    """Divide Pearson's statistic by its design effects, and refer it to F, to second order.

    Parameters
    ----------
    shares, covariance
        The share of the population in each cell, and their covariance, row after row.
    df
        The design's degrees of freedom.
    """
    used = np.outer(shares.any(axis=1), shares.any(axis=0)).ravel()
    shares = shares[shares.any(axis=1)][:, shares.any(axis=0)]
    if min(shares.shape) < 2:
        return UNTESTABLE
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    pearson = np.sum((shares - expected) ** 2 / expected)
    # The interactions are the contrasts that are orthogonal to both factors' main effects.
    contrasts = np.kron(*((np.eye(k) - 1 / k)[:, 1:] for k in shares.shape))
    p = shares.ravel()[:, None]
    scaled = np.divide(contrasts, p, out=np.zeros_like(contrasts), where=p > 0)
    simple, design = contrasts.T @ scaled, scaled.T @ covariance[np.ix_(used, used)] @ scaled
    effects = np.linalg.pinv(simple, rtol=1e-12, hermitian=True) @ design
    if not np.trace(effects) > 1e-20:
        return UNTESTABLE
    statistic = float(pearson / np.trace(effects))
    numerator = float(np.trace(effects) ** 2 / np.sum(effects * effects.T))
    p_value = float(fdtrc(numerator, numerator * df, statistic))
    return JointTest(statistic, numerator, numerator * df, p_value)
