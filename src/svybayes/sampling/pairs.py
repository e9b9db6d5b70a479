"""Selecting a pair from each dwelling, and weighting the persons so selected."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.groups import Groups
from svybayes.sampling.plan import Plan, positions, select
from svybayes.sampling.release import ROW, WEIGHT
from svybayes.sampling.selection import Selection
from svybayes.sampling.systematic import one_from_each
from svybayes.sampling.units import Units

_PAIRS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Pairs(Plan):
    """Select one pair per dwelling, with probability proportional to the pair's summed size.

    A dwelling of one or two persons is taken whole.

    Parameters
    ----------
    dwelling
        The column that labels the dwellings.
    size
        The column of persons' sizes. By default all pairs are equally likely.
    """

    dwelling: str
    size: str | None = None

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        return _Pairs(units.sizes(self.size), groups.split(units.labels(self.dwelling)))


class _Pairs(Selection):
    """One person by size and another at random, which gives π_ij ∝ size_i + size_j."""

    def __init__(self, sizes: Floats, dwellings: Groups) -> None:
        self._first = one_from_each(dwellings, sizes)
        self._others = np.maximum(dwellings.counts - 1, 1)[dwellings.codes]
        share = self._first.pi
        pi = np.where(self._others == 1, 1.0, share + (1 - share) / self._others)
        super().__init__(pi, dwellings)

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        first = self._first.draw(rng, eligible)
        return self.groups.rank(np.where(first, -1.0, rng.random(len(first)))) < 2

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        return (self._first.pi[i] + self._first.pi[j]) / self._others[i]


def pair_weights(
    plan: Plan,
    population: pd.DataFrame,
    sample: pd.DataFrame,
    *,
    couple: str | None = None,
    subpopulation: str | None = None,
) -> pd.DataFrame:
    """Return the marginal and pairwise weights of a sample of pairs.

    Parameters
    ----------
    plan
        The plan that drew the sample, with `Pairs` as its last stage.
    population
        The population that it was drawn from.
    sample
        The frame from `Plan.sample`. Subset it afterwards, since a weight needs both persons.
    couple
        A column of the population whose value two partners in a dwelling share, and which is
        missing for persons without a partner.
    subpopulation
        A column of the population that is true for the persons being studied.

    Returns
    -------
    DataFrame
        With the sample's index, and these columns:

        ``marginal``
            1/π_i.
        ``household_pairwise``
            The dwelling's weight times Σ_j (δ_ij / π_ij|D) / (N_D − 1), over the other members of
            a dwelling of N_D. Someone who lives alone keeps the marginal weight, so that the
            weights still estimate totals over all persons.
        ``pairwise``
            With `couple`, 1/π_ij if the partner j is in the sample and otherwise 0. Without it,
            Σ_j (δ_ij / π_ij) / (N_D − 1), which equals ``household_pairwise``.
        ``full_pairwise``
            Only with `subpopulation`: Σ_j (δ_ij / π_ij) / (N_D − 1), where D is now the whole
            subpopulation, in any dwelling. It is 0 for persons outside it.
    """
    units = Units.elements(population)
    selection = select(plan, units)
    if not isinstance(selection.last_stage, _Pairs):
        raise InputError(f"{plan!r} does not select pairs. Make Pairs its last stage.")
    dwellings = selection.last_stage.groups
    rows = _sampled_rows(sample, selection)
    other = _other_of_pair(rows, dwellings)
    inverse = 1 / selection.joint(rows, other)
    household = inverse / np.maximum(dwellings.counts[dwellings.codes[rows]] - 1, 1)
    pairwise = household
    if couple is not None:
        couples = _couples(units, couple, dwellings)
        together = (rows != other) & (couples[rows] >= 0) & (couples[rows] == couples[other])
        pairwise = np.where(together, inverse, 0.0)
    weights = {
        "marginal": 1 / selection.pi[rows],
        "pairwise": pairwise,
        "household_pairwise": household,
    }
    if subpopulation is not None:
        weights["full_pairwise"] = _full_pairwise(selection, rows, _members(units, subpopulation))
    return pd.DataFrame(weights, index=sample.index)


def _full_pairwise(selection: Selection, rows: Ints, members: Bools) -> Floats:
    """Sum 1/π_ij over the other sampled members, a block of persons at a time."""
    drawn, weights = rows[members[rows]], np.zeros(len(rows))
    sums = []
    for block in np.array_split(drawn, 1 + len(drawn) ** 2 // _PAIRS_AT_ONCE):
        i, j = np.repeat(block, len(drawn)), np.tile(drawn, len(block))
        inverse = (i != j) / selection.joint(i, j)
        sums.append(inverse.reshape(len(block), len(drawn)).sum(axis=1))
    weights[members[rows]] = np.concatenate(sums) / (members.sum() - 1)
    return weights


def _members(units: Units, name: str) -> Bools:
    column = units.column(name)
    if not column.isin([0, 1]).all() or column.eq(1).sum() < 2:
        raise InputError(
            f"Column {name!r} must be true for two persons or more, and false for all others."
        )
    return column.to_numpy(bool)


def _sampled_rows(sample: pd.DataFrame, selection: Selection) -> Ints:
    for name in (ROW, WEIGHT):
        if name not in sample.columns:
            raise InputError(f"The sample has no column {name!r}. Give the frame from Plan.sample.")
    rows = positions(sample[ROW], len(selection.pi))
    if not np.allclose(sample[WEIGHT] * selection.pi[rows], 1):
        raise InputError(
            f"Column {WEIGHT!r} of the sample is not 1/π under this plan and population. "
            "Give the plan and population that the sample was drawn with."
        )
    return rows


def _other_of_pair(rows: Ints, dwellings: Groups) -> Ints:
    """Return who was selected with each person: themselves, if they live alone."""
    present, codes = np.unique(dwellings.codes[rows], return_inverse=True)
    pairs = Groups(codes)
    if (pairs.counts != np.minimum(dwellings.counts[present], 2)).any():
        raise InputError(
            "The sample does not hold exactly one pair from each of its dwellings. "
            "Compute the weights on the sample as drawn, and subset it afterwards."
        )
    first = pairs.first(rows)[codes]
    last = rows[pairs.order[pairs.starts + pairs.counts - 1]][codes]
    return np.where(rows == first, last, first)


def _couples(units: Units, name: str, dwellings: Groups) -> Ints:
    """Return codes that partners share, and −1 for persons without one."""
    column = units.column(name)
    codes: Ints = pd.factorize(column)[0]
    shared = dwellings.split(codes + 1)
    crowded = (shared.counts[shared.codes] > 2) & (codes >= 0)
    if crowded.any():
        raise InputError(
            f"More than two persons in a dwelling have {column[crowded].iloc[0]} in column "
            f"{name!r}. Give each couple its own value, and leave it missing for the others."
        )
    return codes
