"""The design's independent units, as the working model sees them: a bounded number of groups."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from svybayes.adjust.influence import Influence, Information
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import add_rows, dense

_MAX_GROUPS, _MIN_GROUPS = 128, 32
_STACK = 8_000_000  # numbers in one matrix for each group
_ROWS_AT_ONCE = 8192
_FEW_NUMBERS = 500_000  # numbers in one matrix for each row
_HEAVY_UNITS = 16  # for each group, which are dealt by their leverage
_GOLDEN = (5**0.5 - 1) / 2


class GroupSums(NamedTuple):
    """A matrix for each group of units, where Hᵢ is a row's information and wᵢ its weight.

    Attributes
    ----------
    information
        Σ wᵢ Hᵢ, the group's part of the curvature.
    independent
        Σ wᵢ² Hᵢ, the variance of its score total if its rows are independent and the model right.
    shared
        Σ z z′ over its units, where z is how a unit's score total moves when all its linear
        predictors rise by 1. None if no two rows share a unit.
    """

    information: Floats
    independent: Floats
    shared: Floats | None


@dataclass(frozen=True, eq=False)
class UnitGroups:
    """The PSUs, or whatever varies independently; if they are many, groups of them.

    Group 0 holds the rows that add nothing to the design's variance, and may be empty.

    Attributes
    ----------
    units, group
        Each row's unit, and each unit's group.
    Q
        The design's variance of the groups' totals s is s′Qs.
    noise
        If those totals are independent with variances d, the variance of s′Qs is 2 d′ noise d.
    lonely
        Marks group 0 if its rows were sampled, so that they have a variance the design misses.
    """

    units: Ints
    group: Ints
    Q: Floats
    noise: Floats
    lonely: Floats

    @classmethod
    def of(cls, design: Design, rows: Ints, leverages: Floats, size: int, df: int) -> Self:
        """Group the units of some rows, for an estimate with `size` parameters."""
        labels = design.variance_units(rows) + 1
        present = np.bincount(labels, minlength=1) > 0
        present[0] = True
        units, count = (np.cumsum(present) - 1)[labels], int(present.sum()) - 1
        most = int(np.clip(_STACK // size**2, _MIN_GROUPS, _MAX_GROUPS))
        if count <= most:
            group, Q = np.arange(count + 1), _quadratic_form(design, rows, units)
            noise = Q**2
        else:
            group = np.append(0, 1 + _dealt(np.bincount(units, leverages)[1:], most))
            # The groups cut across the strata, so they count as a simple random sample, whose
            # variance is as noisy as the design's degrees of freedom say.
            centring, df = np.eye(most) - 1 / most, int(np.clip(df, 1, count - 1))
            Q, noise = centring * most / (most - 1), min(count / df, 2) * centring + 1 / df
        # A take-all stratum truly has no variance. Replicates do not show which rows are in one.
        passed_over = design.settings()["lonely_psu"] not in ("fail", "adjust")
        lonely = np.eye(len(Q) + 1)[0] * (passed_over or design.multipliers is not None)
        return cls(units, group, np.pad(Q, (1, 0)), np.pad(noise, (1, 0)), lonely)

    @property
    def shares(self) -> Floats:
        """How much of each group's own variance is in the design's: 1 less its sampling rate."""
        return np.diag(self.Q)

    @staticmethod
    def members(groups: Ints, count: int) -> list[Ints]:
        """List the positions of each of up to 256 groups' members."""
        order = np.argsort(groups.astype(np.uint8), kind="stable")  # a radix sort
        return np.split(order, np.cumsum(np.bincount(groups, minlength=count))[:-1])

    def sums(self, information: Information) -> GroupSums:
        """Sum the rows' information by group."""
        size, groups = information.runs[-1].stop, self.group[self.units]
        # A loop over the groups would take most of a small problem's time.
        small = len(groups) * size**2 <= _FEW_NUMBERS
        totals = (_totals_at_once if small else _totals_in_turn)(information, groups, len(self.Q))
        weighted, squared = information.completed(totals, groups)
        each_row_alone = len(self.group) - 1 == np.count_nonzero(self.units)
        if each_row_alone or not information.n_linear:
            return GroupSums(weighted, squared, None)
        shared, shifts = np.zeros_like(weighted), information.shifts(self.units)
        if small:
            np.add.at(shared, self.group, sum(z[:, :, None] * z[:, None] for z in shifts))
        else:
            for g, units in enumerate(UnitGroups.members(self.group, len(self.Q))):
                shared[g] = sum(z[units].T @ z[units] for z in shifts)
        return GroupSums(weighted, squared, shared)


def squared_scores(
    influence: Influence, curvature: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Give each row's squared weighted score for the coefficients, and its leverage.

    The leverage measures each entry of the score beside its curvature, which shows up a rare level.
    """
    count = influence.information.n_coefficients
    scales = np.stack([np.ones(count), 1 / np.diag(curvature)[:count]])
    cuts = range(_ROWS_AT_ONCE, len(weights), _ROWS_AT_ONCE)
    blocks = np.split(influence.scores[:, :count], cuts)
    squares, leverages = weights**2 * np.hstack([scales @ np.square(each).T for each in blocks])
    return squares, leverages


def _quadratic_form(design: Design, rows: Ints, units: Ints) -> Floats:
    """Read Q off the design, as the variance of columns whose total is 1 in one unit each."""
    sizes = np.bincount(units, design.weights[rows])
    indicators = csr_array((1 / sizes[units], (np.arange(len(rows)), units)))
    return design.total_variance(indicators[:, 1:], rows)


def _dealt(leverages: Floats, count: int) -> Ints:
    """Deal units into groups, those with most leverage first, so that they are kept apart."""
    heavy = _HEAVY_UNITS * count
    first = np.argpartition(-leverages, min(heavy, len(leverages) - 1))[:heavy]
    group, rest = (
        np.empty(len(leverages), dtype=np.intp),
        np.delete(np.arange(len(leverages)), first),
    )
    group[rest] = rest * _GOLDEN % 1 * count  # this spreads them evenly, however they are sorted
    group[first[np.argsort(-leverages[first], kind="stable")]] = np.arange(len(first)) % count
    return group


def _totals_at_once(information: Information, groups: Ints, count: int) -> Floats:
    each = information.of_each_row()
    flat, weights = each.reshape(len(groups), -1), information.weights
    totals = [dense(add_rows(flat, groups, count, w)) for w in (weights, weights**2)]
    return np.reshape(totals, (2, count, *each.shape[1:]))


def _totals_in_turn(information: Information, groups: Ints, count: int) -> Floats:
    size = information.runs[-1].stop
    totals = np.zeros((2, count, size, size))
    for g, own in enumerate(UnitGroups.members(groups, count)):
        for start in range(0, len(own), _ROWS_AT_ONCE):
            totals[:, g] += information.totals(own[start : start + _ROWS_AT_ONCE])
    return totals
