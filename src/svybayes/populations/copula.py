"""Samples from an infinite population in which any family's marginal model is exactly right.

Each person has a uniform rank, and an outcome is its family's quantile at that rank. Ranks are
alike within a PSU and have a say in selection, so the design matters while the truth stays known.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from svybayes.numerics.arrays import Floats

CORRELATION = 0.05
"""That of two normal scores in a PSU."""

_TILT = 0.3  # the mean normal score of those who are selected


def clustered_sample(
    rng: np.random.Generator, n: int, strata: int, correlation: float = CORRELATION
) -> pd.DataFrame:
    """Draw two PSUs from each stratum, unequal in their sizes, weights and predictors."""
    sizes = rng.lognormal(0, 0.5, 2 * strata)
    psu = np.repeat(np.arange(2 * strata), 2 + rng.multinomial(n - 4 * strata, sizes / sizes.sum()))
    shift, share, effect, weight = rng.standard_normal((4, 2 * strata))[:, psu]
    score, people = _people(rng, n, spread=0.3)
    clustered = {
        "stratum": psu // 2,
        "psu": psu,
        "weight": people["weight"] * np.exp(0.3 * weight),
        "x": np.sqrt(0.2) * shift + np.sqrt(0.8) * people["x"],
        "g": (rng.random(n) < expit(share - 0.4)).astype(int),
        "rank": ndtr(np.sqrt(correlation) * effect + np.sqrt(1 - correlation) * score),
    }
    return pd.DataFrame(people | clustered)


def unclustered_sample(
    rng: np.random.Generator, n: int, *, spread: float = 0.3, oversampling: float = 1
) -> pd.DataFrame:
    """Draw people one by one from the two strata that ``g`` marks.

    `spread` is that of the log weights, and `oversampling` the factor by which the sample favours
    those with ``g`` of 1.
    """
    (score, people), g = _people(rng, n, spread), (np.arange(n) < 0.4 * n).astype(int)
    stratified = {
        "stratum": g,
        "psu": np.arange(n),
        "weight": people["weight"] / oversampling**g,
        "g": g,
        "rank": ndtr(score),
    }
    return pd.DataFrame(people | stratified)


def _people(rng: np.random.Generator, n: int, spread: float) -> tuple[Floats, dict[str, Floats]]:
    """Select normal scores in proportion to exp(tilt × score), which shifts their mean."""
    score, x, noise = rng.standard_normal((3, n)) + np.array([[_TILT], [0], [0]])
    weight = np.exp(spread * noise - _TILT * score)
    return score, {"weight": weight, "x": x, "z": rng.random(n)}
