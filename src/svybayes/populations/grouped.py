"""A population of groups that each have a normal effect."""

import numpy as np
import pandas as pd

from svybayes.populations.frame import check_settings

PARAMETERS = {"Intercept": 1.0, "x": 1.0, "z": 0.5, "sigma": 1.0, "sd(group)": 1.0}
"""The values that generate the population, named as a fit names them."""


def grouped_linear(
    rng: np.random.Generator,
    groups: int = 1200,
    units: int = 20,
    *,
    tau: float = PARAMETERS["sd(group)"],
    group_tilt: float = 1.0,
    unit_tilt: float = 0.3,
) -> pd.DataFrame:
    """Generate `groups` groups of `units` units, with y = 1 + x + z/2 + τu + e.

    x and e are a unit's own, z and u are shared by its group, and all four are standard normal.
    A group has the size 1 + `group_tilt` × (u + 0.5)², and a unit the size exp(`unit_tilt` × e).

    Returns
    -------
    DataFrame
        Columns ``group``, ``y``, ``x``, ``z``, ``effect`` (τu), ``error`` (e), ``group_size``
        and ``size``.
    """
    check_settings(rng, {"groups": groups, "units": units}, {})
    group = np.repeat(np.arange(groups), units)
    z, u = rng.standard_normal((2, groups))[:, group]
    x, e = rng.standard_normal((2, len(group)))
    intercept, by_x, by_z, sigma, _ = PARAMETERS.values()
    return pd.DataFrame(
        {
            "group": group,
            "y": intercept + by_x * x + by_z * z + tau * u + sigma * e,
            "x": x,
            "z": z,
            "effect": tau * u,
            "error": sigma * e,
            "group_size": 1 + group_tilt * (u + 0.5) ** 2,
            "size": np.exp(unit_tilt * e),
        }
    )
