"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024)."""

import numpy as np

from svybayes.numerics.arrays import Floats, Ints

MAX_PARETO_K = 0.5
"""The heaviest tail of weights that is trusted: the last at which their variance is finite."""


def smoothed_weights(log_ratios: Floats) -> Floats | None:
    """Give weights that turn a proposal's draws into a target's, or None if they cannot be trusted.

    Parameters
    ----------
    log_ratios
        The target's log density less the proposal's at each draw, up to a constant.
    """
    from arviz_stats.base import array_stats  # slow to import

    if not np.isfinite(log_ratios.max()):
        return None
    try:
        with np.errstate(all="ignore"):
            log_weights, k = array_stats.psislw(-log_ratios)  # it expects log-likelihoods
    except ValueError:  # the largest ratios are tied, so no tail can be fitted
        return None
    # The sign that psislw takes is undocumented, and has changed before.
    rising = log_weights[log_ratios.argmax()] > log_weights[log_ratios.argmin()]
    return np.asarray(np.exp(log_weights)) if rising and k <= MAX_PARETO_K else None


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Choose `count` positions in proportion to their weights.

    Systematic resampling repeats and drops the fewest. Repeats stand together, as in a Markov
    chain, so that `ess_bulk` counts them for what they are.
    """
    ends = np.cumsum(weights[:-1]) / weights.sum()
    return np.searchsorted(ends, (rng.random() + np.arange(count)) / count)
