"""Samples of households, panels and domains from an infinite population.

The outcome is that of `grouped_linear`: y = 1 + x + z/2 + u + e, with z and u shared by a group.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

from svybayes.numerics.arrays import Floats, Ints
from svybayes.populations.grouped import PARAMETERS

STRATA = 30
"""Each has two PSUs."""

_PSU_SHARE = 0.05  # of the variance of u in small groups, and of e in domains
_GROUP_TILT, _ROW_TILT = 0.5, 0.3  # the mean of u, and of e, among those who are selected


def small_groups(
    rng: np.random.Generator,
    groups: int,
    sizes: Sequence[int],
    *,
    nonresponse: bool = False,
    follows: Literal["error", "effect", "last_outcome"] = "error",
    movers: float | None = None,
    binary: bool = False,
) -> pd.DataFrame:
    """Draw groups within PSUs, in proportion to exp(u/2).

    Parameters
    ----------
    groups, sizes
        The number of groups, and their numbers of rows, which are equally likely.
    nonresponse
        Whether a row answers only with the chance expit(1 + 0.8 e), which its weight undoes.
    follows
        What stands for e in that chance. With ``"last_outcome"`` it is u + e in the group's row
        before, with 1.5 for the 1; the first row always answers, and none does after one has not.
    movers
        For a panel, the share of people who move to another PSU after some wave. Its x is time.
    binary
        Whether e is logistic, and only the sign of y is seen.
    """
    home = np.arange(groups) % (2 * STRATA)
    own = rng.normal(_GROUP_TILT, 1, groups)
    effect = np.sqrt(1 - _PSU_SHARE) * own + rng.normal(0, np.sqrt(_PSU_SHARE), 2 * STRATA)[home]
    counts = rng.choice(sizes, groups)
    group = np.repeat(np.arange(groups), counts)
    x, error = rng.standard_normal((2, len(group)))
    psu = home[group]
    wave = np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
    if movers is not None:
        x = wave / (counts[group] - 1)
        moved = (rng.random(groups) < movers)[group] & (wave >= rng.integers(1, counts)[group])
        psu = (psu + moved * rng.integers(1, 2 * STRATA, groups)[group]) % (2 * STRATA)
    chance = np.ones(len(group))
    if nonresponse and follows == "last_outcome":
        chance[wave > 0] = expit(1.5 + 0.8 * np.roll(effect[group] + error, 1))[wave > 0]
    elif nonresponse:
        chance = expit(1 + 0.8 * (error if follows == "error" else effect[group]))
    group_weight = np.exp(-_GROUP_TILT * own)[group]
    rows = _rows(rng, group, x, effect, logit(ndtr(error)) if binary else error)
    if binary:
        rows["y"] = (rows["y"] > 0).astype(int)
    answers = rng.random(len(group)) < chance
    if follows == "last_outcome":
        steps = pd.DataFrame({"chance": chance, "answers": answers.astype(float)})
        so_far = steps.groupby(group).cumprod()
        chance, answers = so_far["chance"].to_numpy(), so_far["answers"].to_numpy() > 0
    rows = rows.assign(
        group_weight=group_weight, weight=group_weight / chance, stratum=psu // 2, psu=psu
    )
    return rows[answers].reset_index(drop=True)


def domains(rng: np.random.Generator, groups: int, rows: int, *, clustered: bool) -> pd.DataFrame:
    """Draw some rows from every domain, in proportion to exp(0.3 e).

    A domain with a large u is sampled at a high rate. If `clustered`, PSUs cut across the domains.
    """
    group, effect = np.repeat(np.arange(groups), rows), rng.standard_normal(groups)
    x, noise = rng.standard_normal((2, len(group)))
    error = rng.normal(_ROW_TILT, 1, len(group))
    weight = np.exp(0.3 * noise - _ROW_TILT * error - _GROUP_TILT * effect[group])
    psu, stratum = np.arange(len(group)), np.zeros_like(group)
    if clustered:
        psu = rng.integers(2 * STRATA, size=len(group))
        stratum, shared = psu // 2, rng.normal(0, np.sqrt(_PSU_SHARE), 2 * STRATA)
        error = np.sqrt(1 - _PSU_SHARE) * error + shared[psu]
    return _rows(rng, group, x, effect, error).assign(weight=weight, stratum=stratum, psu=psu)


def _rows(
    rng: np.random.Generator, group: Ints, x: Floats, effect: Floats, error: Floats
) -> pd.DataFrame:
    intercept, by_x, by_z, sigma, tau = PARAMETERS.values()
    z = rng.standard_normal(len(effect))[group]
    y = intercept + by_x * x + by_z * z + tau * effect[group] + sigma * error
    return pd.DataFrame({"group": group, "y": y, "x": x, "z": z})
