"""The weighted predictive check of the outcome's distribution."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svybayes.answers.outcomes import PriorSampler, simulated
from svybayes.inference.posterior import Posterior
from svybayes.numerics.arrays import Floats

_REPLICATES = 200
_BINS = 30


def predictive_check(
    posteriors: Sequence[Posterior], level: float, prior: PriorSampler | None
) -> pd.DataFrame:
    """Compare the population's estimated share at each value with shares in simulated outcomes."""
    first = posteriors[0]
    first.regression.family.check_simulates()
    edges = _edges(first.regression.outcome(first.sample.columns), first.sample.weights)
    observed = [
        _shares(each.regression.outcome(each.sample.columns), each.sample.weights, edges)
        for each in posteriors
    ]
    outcomes = simulated(posteriors, _REPLICATES, prior)
    shares = [_shares(y, each.sample.weights, edges) for each, y in outcomes]
    lower, upper = np.quantile(shares, [(1 - level) / 2, (1 + level) / 2], axis=0)
    levels = pd.Index(first.regression.family.outcomes)
    middles = (edges[:-1] + edges[1:]) / 2
    return pd.DataFrame(
        {
            "value": pd.Categorical(levels, levels) if len(levels) else middles,
            "observed": np.mean(observed, axis=0),
            "mean": np.mean(shares, axis=0),
            "lower": lower,
            "upper": upper,
        }
    )


def _edges(y: Floats, weights: Floats) -> Floats:
    """Choose equal bins; for whole numbers, each holds the same number of possible values."""
    low, high = y.min(), y.max()
    whole = not (y % 1).any()
    if not whole or high - low >= _BINS:
        ends = np.quantile(y, [0.001, 0.999], weights=weights, method="inverted_cdf")
        low, high = ends if ends[0] < ends[1] else (low, high)
    if not whole:
        return np.linspace(low, high, _BINS + 1)
    width = np.ceil((high - low + 1) / _BINS)
    return np.arange(low, high + width + 1, width) - 0.5


def _shares(y: Floats, weights: Floats, edges: Floats) -> Floats:
    """Give each bin's share of the weight; the end bins take whatever lies beyond them."""
    bins = np.digitize(y, edges[1:-1])
    return np.bincount(bins, weights, minlength=len(edges) - 1) / weights.sum()
