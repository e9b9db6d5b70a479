"""A clustered population whose quantile curves are known exactly."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from svybayes.numerics.arrays import Floats
from svybayes.populations.frame import check_settings

_PSU_SD, _PERSON_SD = 0.6, 0.8  # so that y has standard deviation 1 about its curve


def clustered_wave(rng: np.random.Generator, psus: int = 500, persons: int = 20) -> pd.DataFrame:
    """Generate `psus` PSUs of `persons` persons, with y = sin(2πx) + u + e.

    x is uniform on (0, 1), and similar within a PSU. u is normal and shared by a PSU, and e is
    normal and personal. A PSU's size is exp(u), so that sampling by size is informative.

    Returns
    -------
    DataFrame
        Columns ``psu``, ``y``, ``x`` and ``size``.
    """
    check_settings(rng, {"psus": psus, "persons": persons}, {})
    psu = np.repeat(np.arange(psus), persons)
    x = ndtr((rng.standard_normal(psus)[psu] + rng.standard_normal(len(psu))) / np.sqrt(2))
    shared = rng.normal(0, _PSU_SD, psus)[psu]
    y = wave_quantile(x, 0.5) + shared + rng.normal(0, _PERSON_SD, len(psu))
    return pd.DataFrame({"psu": psu, "y": y, "x": x, "size": np.exp(shared)})


def wave_quantile(x: Floats, p: float) -> Floats:
    """Return the `p`-th quantile of y given x, in the model of `clustered_wave`."""
    return np.sin(2 * np.pi * x) + ndtri(p) * np.hypot(_PSU_SD, _PERSON_SD)
