"""Degrees of freedom that see the data, for when a few PSUs hold nearly all of a variance.

The working model knows the PSUs' sizes, but not that rare events come in clusters. If z are the
PSUs' contributions to a quantity, and K = Σ z⁴ / (Σ z²)², then 3/K − 2 estimates Satterthwaite's
degrees of freedom from what was observed.

Each row's own squared score is first replaced by its expectation. An event that stands alone makes
the likelihood skewed, which the posterior follows already, and must not be paid for twice.
"""

from typing import NamedTuple

import numpy as np

from svybayes.adjust.influence import Influence
from svybayes.adjust.units import UnitGroups
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power, weighted_product
from svybayes.survey.grouping import add_rows, dense

_LARGEST = 32  # units that are looked at, when there are too many for all to be
_UNDERSTATED = 1.5  # a sample that misses the largest clusters shows too little of K's excess
_FEWEST = 4  # one stratum of two can hold most of a variance by chance, and K cannot tell
_CHANCE = (
    np.sqrt(24) / 6
)  # over √df, half the relative standard deviation of K under the working model


class Observed(NamedTuple):
    """For a combination c, K is `factor` × Σ (c′Dc / c′ total c)², over the `squares` D."""

    squares: Floats
    total: Floats
    factor: float


def observed_squares(
    influence: Influence,
    groups: UnitGroups,
    expected: Floats,
    factors: tuple[float, float],
    weights: Floats,
    df: int,
) -> Observed:
    """Square the units' score totals. `expected` is each group's Σ w² H.

    The `factors` are the working model's φ, and its last.
    """
    # Where the design's variance is less than the rows suggest, so is their own part in it.
    dispersion, kept = factors[0], min(factors[1], 1)
    scores, units, count = influence.scores, groups.units, len(groups.group)
    totals = dense(add_rows(scores, units, count, weights))
    if count == len(groups.Q):  # each unit is a group
        chosen, root = np.arange(count), power(groups.Q, 0.5)
        totals, total = root @ totals, totals.T @ groups.Q @ totals
    else:
        totals[0] = 0  # the rows that add no variance
        total = totals.T @ totals
        sizes = totals**2 @ (1 / np.maximum(np.diag(total), 1e-300))
        chosen, root = np.argsort(-sizes)[:_LARGEST], np.eye(_LARGEST)
        totals = totals[chosen]
    rows = np.flatnonzero(np.isin(units, chosen)) if len(chosen) < count else np.arange(len(units))
    place = np.zeros(count, dtype=np.intp)
    place[chosen] = np.arange(len(chosen))
    members = groups.members(place[units[rows]], len(chosen))
    excess = np.empty((len(chosen), *total.shape))
    for k, own in enumerate(rows[each] for each in members):
        mine = expected[k] if len(chosen) == count else influence.information.totals(own)[1]
        part = scores[own]
        excess[k] = weighted_product(part, part, weights[own] ** 2) - dispersion * mine
    squares = totals[:, :, None] * totals[:, None] - kept * np.tensordot(root**2, excess, 1)
    # Centring within strata spreads each degree of freedom over more than one unit.
    return Observed(squares, total, (count - 1) / max(df, 1) if len(chosen) == count else 1.0)


def observed_df(kurtosis: Floats, working_df: Floats) -> Floats:
    """Lower the working model's degrees of freedom by as much of K as is beyond chance."""
    expected = 3 / (working_df + 2)
    beyond = np.maximum(kurtosis - expected * (1 + _CHANCE / np.sqrt(working_df)), 0)
    lowered = np.maximum(3 / (expected + _UNDERSTATED * beyond) - 2, _FEWEST)
    return np.where(beyond > 0, np.minimum(lowered, working_df), working_df)
