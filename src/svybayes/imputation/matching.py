"""Predictive mean matching, from a regression with a random effect for each cluster."""

import numpy as np
from scipy.spatial import KDTree

from svybayes.numerics.arrays import Bools, Floats, Ints

_DONORS = 10


def choose_donors(
    Y: Floats, X: Floats, clusters: Ints, observed: Bools, rng: np.random.Generator
) -> Ints:
    """Give each row that is not observed the position of an observed row that resembles it.

    Parameters
    ----------
    Y
        The variable: one column for a number, or an indicator for each level of a factor.
    X
        Standardised predictors, with a constant.
    clusters
        Each row's cluster, numbered from 0.
    """
    fitted = _drawn_means(Y[observed], X, clusters, observed, rng)
    # Rows with the same fitted value are put in a random order, or a few would give to them all.
    fitted += 1e-7 * rng.standard_normal(fitted.shape)
    pool = np.flatnonzero(observed)
    count = max(min(_DONORS, len(pool) // 5), 2)
    near = KDTree(fitted[pool]).query(fitted[~observed], count)[1]
    # The donors are a sample too. Favouring some in each imputation (the Bayesian bootstrap)
    # carries that uncertainty into the variance between imputations.
    chances = rng.exponential(size=len(pool))[near]
    picks = np.argmax(chances / rng.exponential(size=near.shape), axis=1)
    return pool[near[np.arange(len(near)), picks]]


def _drawn_means(
    y: Floats, X: Floats, clusters: Ints, observed: Bools, rng: np.random.Generator
) -> Floats:
    """Draw the coefficients and the clusters' effects, and give every row's mean under them."""
    x, g, count = X[observed], clusters[observed], clusters.max() + 1
    sizes = np.bincount(g, minlength=count)

    def means(values: Floats) -> Floats:
        totals = np.column_stack([np.bincount(g, column, count) for column in values.T])
        return totals / np.maximum(sizes, 1)[:, None]

    x_bar, y_bar = means(x), means(y)
    gram, cross = x.T @ x, x.T @ y
    # A weak prior, for predictors that repeat one another and for levels with no observed row.
    ridge = np.eye(len(gram)) / 4
    residuals = y - x @ np.linalg.solve(gram + ridge, cross)
    ratio = _variance_ratio(residuals, means(residuals), sizes, len(gram))
    shrinkage = sizes * ratio / (1 + sizes * ratio)

    # Generalised least squares, with the clusters' effects integrated out.
    pulled = x_bar.T * (sizes * shrinkage)
    root = np.linalg.inv(np.linalg.cholesky(gram - pulled @ x_bar + ridge)).T
    beta = root @ root.T @ (cross - pulled @ y_bar)
    residuals = y - x @ beta
    gaps = y_bar - x_bar @ beta
    squares = residuals.T @ residuals - gaps.T * (sizes * shrinkage) @ gaps
    values, vectors = np.linalg.eigh(squares / max(len(x) - len(gram), 1))
    sigma = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    beta += root @ rng.standard_normal(beta.shape) @ sigma
    noise = np.sqrt(ratio * (1 - shrinkage))[:, None] * rng.standard_normal(gaps.shape) @ sigma
    return X @ beta + (shrinkage[:, None] * (y_bar - x_bar @ beta) + noise)[clusters]


def _variance_ratio(residuals: Floats, means: Floats, sizes: Ints, predictors: int) -> float:
    """Estimate the variance between clusters over that within them, by analysis of variance."""
    n, groups = len(residuals), np.count_nonzero(sizes)
    if groups < 2 or n - groups <= predictors:
        return 0.0
    between = float(sizes @ np.sum(means**2, axis=1))
    within = (float(np.sum(residuals**2)) - between) / (n - groups)
    if within < 1e-12:  # constant in each cluster, as a household's income is
        return 1e6
    typical = (n - sizes @ sizes / n) / (groups - 1)
    return max((between / (groups - 1) / within - 1) / typical, 0.0)
