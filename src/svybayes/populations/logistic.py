"""Populations with a binary outcome, after Williams and Savitsky."""

import numpy as np
import pandas as pd
from scipy.special import expit

from svybayes.numerics.arrays import Floats, Ints
from svybayes.populations.frame import EXPONENTIAL_MEAN, check_settings, nesting, size_measure


def flat_logistic(
    rng: np.random.Generator,
    units: int = 5000,
    *,
    intercept: float = -1.88,
    x1_slope: float = 1.0,
    x2_slope: float = 0.5,
) -> pd.DataFrame:
    """Generate independent units whose outcome depends on their size.

    The log odds of y are ``intercept + x1_slope * x1 + x2_slope * x2``, with x1 standard normal
    and x2 exponential with mean 5.

    Returns
    -------
    DataFrame
        Columns ``y``, ``x1``, ``x2`` and ``size``, which is x2 − min x2 + 1.
    """
    check_settings(
        rng, {"units": units}, {"intercept": intercept, "x1_slope": x1_slope, "x2_slope": x2_slope}
    )
    return pd.DataFrame(_informative(rng, np.full(units, intercept), x1_slope, x2_slope))


def nested_logistic(
    rng: np.random.Generator,
    psus: int = 200,
    households: int = 10,
    persons: int = 3,
    *,
    intercept: float = -1.88,
    x1_slope: float = 1.0,
    x2_slope: float = 0.5,
    z_slope: float = 0.0,
) -> pd.DataFrame:
    """Generate `psus` PSUs, each of `households` households of `persons` persons.

    The model is that of `flat_logistic`, with ``z_slope * z`` added to the log odds. A PSU's
    persons share z, which is exponential with mean 5. The coverage study's three-stage scenarios
    set both `x2_slope` and `z_slope` to 0.25.

    Returns
    -------
    DataFrame
        Columns ``psu``, ``household``, ``person``, ``y``, ``x1``, ``x2``, ``size`` and ``z``.
    """
    check_settings(
        rng,
        {"psus": psus, "households": households, "persons": persons},
        {"intercept": intercept, "x1_slope": x1_slope, "x2_slope": x2_slope, "z_slope": z_slope},
    )
    labels = nesting(psus, households, persons)
    z = rng.exponential(EXPONENTIAL_MEAN, psus)[labels["psu"]]
    values = _informative(rng, intercept + z_slope * z, x1_slope, x2_slope)
    return pd.DataFrame({**labels, **values, "z": z})


def clustered_logistic(
    rng: np.random.Generator, clusters: int = 1000, members: int = 5, *, identical: bool = False
) -> pd.DataFrame:
    """Generate clusters of `members` units, where the log odds of y are x1, a standard normal.

    Sampling whole clusters has a design effect of 1 (scenario DE1), or of `members` if
    `identical` makes a cluster's units share both x1 and y (scenario DE5).

    Returns
    -------
    DataFrame
        Columns ``cluster``, ``y`` and ``x1``.
    """
    check_settings(rng, {"clusters": clusters, "members": members}, {})
    unit = np.arange(clusters * members)
    cluster = unit // members
    source = cluster if identical else unit
    x1 = rng.standard_normal(source[-1] + 1)
    return pd.DataFrame({"cluster": cluster, "y": _bernoulli(rng, x1)[source], "x1": x1[source]})


def _informative(
    rng: np.random.Generator, offset: Floats, x1_slope: float, x2_slope: float
) -> dict[str, Floats | Ints]:
    x1 = rng.standard_normal(len(offset))
    x2 = rng.exponential(EXPONENTIAL_MEAN, len(offset))
    y = _bernoulli(rng, offset + x1_slope * x1 + x2_slope * x2)
    return {"y": y, "x1": x1, "x2": x2, "size": size_measure(x2)}


def _bernoulli(rng: np.random.Generator, log_odds: Floats) -> Ints:
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(np.intp)
