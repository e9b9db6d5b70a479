"""A population of couples whose outcomes are linked through their sizes."""

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.populations.frame import EXPONENTIAL_MEAN, check_settings, nesting, size_measure


def spouses(
    rng: np.random.Generator,
    psus: int = 200,
    households: int = 10,
    *,
    quantile: float = 0.5,
    tau: float = 8.0,
) -> pd.DataFrame:
    """Generate `psus` PSUs, each of `households` households of two spouses and a third person.

    x1 is standard normal. x2 is exponential with mean 5, except that person 2's has person 1's
    x2 as its mean. y is asymmetric Laplace with precision `tau`, and its `quantile` is
    10 + x1 + 0.5 x2 + 0.5 x1 x2 − x1².

    Returns
    -------
    DataFrame
        Columns ``psu``, ``household``, ``person`` (1, 2 or 3), ``y``, ``x1``, ``x2``, ``size``
        (x2 − min x2 + 1) and, missing for person 3, ``couple`` (a label that the spouses share)
        and ``spouse_y``.
    """
    check_settings(
        rng, {"psus": psus, "households": households}, {"quantile": quantile, "tau": tau}
    )
    if not 0 < quantile < 1:
        raise InputError(f"quantile is {quantile!r}. Give a number strictly between 0 and 1.")
    if tau <= 0:
        raise InputError(f"tau is {tau!r}. Give a positive number.")
    labels = nesting(psus, households, persons=3)
    shape = (psus * households, 3)
    x1 = rng.standard_normal(shape)
    x2 = rng.exponential(EXPONENTIAL_MEAN, shape)
    x2[:, 1] = rng.exponential(x2[:, 0])
    above, below = rng.standard_exponential((2, *shape))
    noise = (above / quantile - below / (1 - quantile)) / tau
    y = spouses_location(x1, x2) + noise
    married = labels["person"] < 3
    return pd.DataFrame(
        {
            **labels,
            "y": y.ravel(),
            "x1": x1.ravel(),
            "x2": x2.ravel(),
            "size": size_measure(x2.ravel()),
            "couple": np.where(married, labels["household"], np.nan),
            "spouse_y": np.where(married, y[:, [1, 0, 2]].ravel(), np.nan),
        }
    )


def spouses_location(x1: Floats, x2: Floats) -> Floats:
    """Return the quantile of y, given both predictors, in a population of `spouses`."""
    return 10 + x1 + 0.5 * x2 + 0.5 * x1 * x2 - x1**2
