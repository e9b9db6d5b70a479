"""Degrees of freedom that see the data, for when a few small strata hold nearly all of a variance.

The working model knows the PSUs' sizes, but not that some strata vary far more than others. If z
are the PSUs' contributions to a quantity, and K = Σ z⁴ / (Σ z²)², then 3/K − 2 estimates
Satterthwaite's degrees of freedom from what was observed.

A PSU's own square does a t statistic no harm, since a large one enlarges the error and the standard
error alike. Its products with the others of its stratum do. Those count as much as the square in a
stratum of two, and 1/(n − 1) as much in one of n, so each PSU's term in K has that weight.

Each row's own squared score is first replaced by its expectation. An event that stands alone makes
the likelihood skewed, which the posterior follows already, and must not be paid for twice.
"""

from typing import NamedTuple

import numpy as np

from svybayes.adjust.influence import Influence
from svybayes.adjust.units import UnitGroups
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.products import outer_sums, sum_by_group
from svybayes.survey.grouping import add_rows, dense

_LARGEST = 32  # units that are looked at, when there are too many for all to be
_UNDERSTATED = 1.5  # a sample that misses the largest clusters shows too little of K's excess
_FEWEST = 4  # one stratum of two can hold most of a variance by chance, and K cannot tell
_CHANCE = np.sqrt(24) / 6  # over √df, half of K's relative standard deviation under the model


class Observed(NamedTuple):
    """In each domain, a combination c has K = Σ (c′Dc / c′ total c)², over the `squares` D."""

    squares: Floats
    total: Floats


def observed_squares(
    influence: Influence,
    groups: UnitGroups,
    expected: Floats,
    factors: tuple[Floats, Floats],
    weights: Floats,
    df: int,
) -> Observed:
    """Square the units' score totals. `expected` is each group's Σ w² H.

    The `factors` are each domain's φ and last factor in the working model.
    """
    scores, size = influence.scores, expected.shape[-1]
    totals = dense(add_rows(scores, groups.units, len(groups.group), weights))
    places, root = _looked_at(groups, totals)
    shape, chosen = (*root.shape[:2], size), places >= 0
    count = shape[0] * shape[1]
    own = np.zeros((count, size))
    own[places[chosen]] = totals[chosen]
    centred = root @ own.reshape(shape)
    total = centred.mT @ centred
    # Centring within strata spreads each degree of freedom over more than one unit.
    each_df = groups.counts / max(df, 1)
    Q = groups.Q[:, : shape[1], : shape[1]]
    products = np.vecdot(Q, Q) / np.maximum(np.diagonal(Q, 0, 1, 2) ** 2, 1e-300) - 1
    spread = each_df[:, None] * products.clip(0, 1)
    for d, units in groups.dealt.items():
        total[d], spread[d] = totals[units].T @ totals[units], np.clip(each_df[d] - 1, 0, 1)
    spread *= groups.is_clustered[:, None]

    rows = np.flatnonzero(chosen[groups.units])
    by_place = places[groups.units[rows]], count, rows
    if groups.dealt:
        expected = sum_by_group(influence.information.totals, *by_place)[1]
    dispersion, last = (each[:, None, None] for each in factors)
    flat = (*shape[:2], size**2)
    excess = outer_sums(scores, weights**2, *by_place).reshape(flat)
    excess -= dispersion * expected.reshape(flat)
    # Where the design's variance is less than the rows suggest, so is their own part in it.
    excess = (np.minimum(last, 1) * (root**2 @ excess)).reshape(*shape, size)
    squares = centred[..., None] * centred[..., None, :] - excess
    return Observed(squares * np.sqrt(spread)[..., None, None], total)


def _looked_at(groups: UnitGroups, totals: Floats) -> tuple[Ints, Floats]:
    """Give each unit its place among those that are looked at, or −1; and what centres them.

    Every unit is looked at, unless a domain's were dealt. Then the largest are, as they stand.
    """
    if not groups.dealt:
        return groups.group, groups.root
    width = _LARGEST if len(groups.dealt) == len(groups.Q) else groups.Q.shape[1]
    is_dealt = np.isin(groups.group // groups.Q.shape[1], [*groups.dealt], kind="table")
    places, root = np.where(is_dealt, -1, groups.group), groups.root[:, :width, :width].copy()
    for d, units in groups.dealt.items():
        squares = totals[units] ** 2
        sizes = squares @ (1 / np.maximum(squares.sum(axis=0), 1e-300))
        largest = units.start + np.argpartition(-sizes, _LARGEST)[:_LARGEST]
        places[largest], root[d] = d * width + np.arange(_LARGEST), np.eye(width)
    return places, root


def observed_df(kurtosis: Floats, working_df: Floats) -> Floats:
    """Lower the working model's degrees of freedom by as much of K as is beyond chance."""
    expected = 3 / (working_df + 2)
    beyond = np.maximum(kurtosis - expected * (1 + _CHANCE / np.sqrt(working_df)), 0)
    lowered = np.maximum(3 / (expected + _UNDERSTATED * beyond) - 2, _FEWEST)
    return np.where(beyond > 0, np.minimum(lowered, working_df), working_df)
