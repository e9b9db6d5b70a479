"""Populations for a regression, with a size measure that is related to its outcome."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.populations.frame import check_settings
from svybayes.populations.waves import wave_quantile

type Sizes = Literal["lognormal", "gamma", "interaction", "spline"]

_KAPPA, _SIZE_SD = 0.5, 0.7


def sized_regression(rng: np.random.Generator, sizes: Sizes, units: int = 20_000) -> pd.DataFrame:
    """Generate y = f(x) + e, with x uniform on (0, 1), and e of mean 0 and variance 1.

    f(x) is 1 + x, and e and u below are independent standard normals, unless it says otherwise.

    - ``"lognormal"``: log size = 0.5 y + 0.7 u.
    - ``"spline"``: the same, with f(x) = sin(2πx).
    - ``"interaction"``: log size = x e + 0.7 u, so selection leans on y more as x grows.
    - ``"gamma"``: size is Gamma(2, 1), and e = (size − 2)/2 + u/√2, which is skewed.

    Returns
    -------
    DataFrame
        Columns ``y``, ``x`` and ``size``.
    """
    check_settings(rng, {"units": units}, {})
    if sizes not in (known := get_args(Sizes.__value__)):
        raise InputError(f"sizes is {sizes!r}. Give one of {listed(known)}.")
    x = rng.random(units)
    e, u = rng.standard_normal((2, units))
    mean = wave_quantile(x, 0.5) if sizes == "spline" else 1 + x
    if sizes == "gamma":
        size = rng.gamma(2, size=units)
        e = (size - 2) / 2 + u / np.sqrt(2)
    else:
        size = np.exp((x * e if sizes == "interaction" else _KAPPA * (mean + e)) + _SIZE_SD * u)
    return pd.DataFrame({"y": mean + e, "x": x, "size": size})
