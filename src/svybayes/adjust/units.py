"""The design's independent units, as the working model sees them: a bounded number of groups."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from svybayes.adjust.domains import Domains
from svybayes.adjust.influence import Influence, Information
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.numerics.matrices import power
from svybayes.numerics.products import outer_sums, sum_by_group
from svybayes.survey import Design
from svybayes.survey.grouping import blocks, spread_out
from svybayes.survey.stages import Stage

MAX_GROUPS = 128
"""The most groups that a domain's units make."""

_MIN_GROUPS = 32
_STACK = 8_000_000  # numbers in one matrix for each group
_HEAVY_UNITS = 16  # for each group, which are dealt by their leverage
_GOLDEN = (5**0.5 - 1) / 2


class GroupSums(NamedTuple):
    """A matrix for each domain and group, where Hᵢ is a row's information and wᵢ its weight.

    Attributes
    ----------
    information
        Σ wᵢ Hᵢ, the group's part of the curvature.
    independent
        Σ wᵢ² Hᵢ, the variance of its score total if its rows are independent and the model right.
    shared
        Σ z z′ over its units, where z is how a unit's score total moves when all its linear
        predictors rise by 1. None if no two rows share a unit.
    shifts
        Those z themselves, with a row for each unit, for each linear predictor; or none.
    """

    information: Floats
    independent: Floats
    shared: Floats | None
    shifts: list[Floats]


@dataclass(frozen=True, eq=False, kw_only=True)
class UnitGroups:
    """Each domain's PSUs, or whatever varies independently; if they are many, groups of them.

    A domain's group 0 holds the rows that add nothing to the design's variance, and may be empty.
    So may its last groups, since every domain is given as many.

    Attributes
    ----------
    units, group
        Each row's unit, and each unit's group. Both are numbered on from domain to domain.
    counts, is_clustered
        Each domain's number of units outside group 0, and whether two rows share one of them.
    dealt
        The run of those units, for each domain that has too many for each to be a group.
    Q
        For each domain, the design's variance of the groups' totals s is s′Qs.
    root
        A matrix whose square is Q, for the domains that were not dealt.
    noise
        If those totals are independent with variances d, the variance of s′Qs is 2 d′ noise d.
    misses_group_0
        Whether its rows were sampled, so that they have a variance the design misses.
    """

    units: Ints
    group: Ints
    counts: Ints
    is_clustered: Bools
    dealt: dict[int, slice]
    Q: Floats
    root: Floats
    noise: Floats
    misses_group_0: bool

    @classmethod
    def of(cls, design: Design, domains: Domains, leverages: Floats, size: int, df: int) -> Self:
        """Group the units of some domains, for estimates with `size` parameters."""
        units, domain, label = domains.units(design)
        every, varies = np.arange(len(domains)), label >= 0
        counts = np.bincount(domain[varies], minlength=len(domains))
        place = (np.cumsum(varies) - (np.cumsum(counts) - counts)[domain]) * varies
        is_clustered = np.bincount(domain, np.bincount(units) * varies) > counts

        most = min(max(_STACK // size**2, _MIN_GROUPS), MAX_GROUPS)
        width = min(int(counts.max()), most) + 1
        Q, root = np.zeros((2, len(domains), width, width))
        is_whole = counts <= most
        if is_whole.any() and (stage := design.only_stage()) is not None:
            table, own = np.full((len(domains), width), -1), is_whole[domain]
            table[domain[own], place[own]] = label[own]
            Q, root = _stratified_forms(stage, table)
        elif is_whole.any():
            for d in every[is_whole]:
                groups = place[units[domains.spans[d]]]
                Q[d, 1:, 1:] = _quadratic_form(design, domains.rows[d], groups, width)[1:, 1:]
            if (is_needed := is_whole & is_clustered).any():
                root[is_needed] = power(Q[is_needed], 0.5)

        noise, dealt = Q**2, {}
        if not is_whole.all():
            ends, by_unit = np.searchsorted(domain, every, "right"), np.bincount(units, leverages)
            for d in every[~is_whole].tolist():
                dealt[d] = slice(ends[d] - counts[d], ends[d])
                place[dealt[d]] = 1 + _dealt(by_unit[dealt[d]], most)
                Q[d, 1:, 1:], noise[d, 1:, 1:] = _simple_forms(most, int(counts[d]), df)

        # A take-all stratum truly has no variance. Replicates do not show which rows are in one.
        passed_over = design.settings()["lonely_psu"] not in ("fail", "adjust")
        return cls(
            units=units,
            group=domain * width + place,
            counts=counts,
            is_clustered=is_clustered,
            dealt=dealt,
            Q=Q,
            root=root,
            noise=noise,
            misses_group_0=passed_over or design.multipliers is not None,
        )

    @property
    def shares(self) -> Floats:
        """How much of each group's own variance is in the design's: 1 less its sampling rate."""
        return np.diagonal(self.Q, 0, 1, 2)

    def sums(self, information: Information) -> GroupSums:
        """Sum the rows' information by group."""
        size, groups, count = information.runs[-1].stop, self.group[self.units], self.shares.size
        shape = (*self.shares.shape, size, size)
        totals = information.completed(sum_by_group(information.totals, groups, count), groups)
        weighted, squared = totals.reshape(2, *shape)
        if not (self.is_clustered.any() and information.n_linear):
            return GroupSums(weighted, squared, None, [])
        shared, ones = np.zeros(shape), np.ones(len(self.group))
        shifts = information.shifts(self.units)
        for z in shifts:
            shared += outer_sums(z, ones, self.group, count).reshape(shape)
        return GroupSums(weighted, squared, shared, shifts)

    def effective_units(self, leverages: Floats) -> Floats:
        """Give each domain's number of equal units that would carry a variance as evenly."""
        domain, place = np.divmod(self.group, self.shares.shape[1])
        sizes = np.bincount(self.units, leverages) * (place > 0)
        return effective_count(np.bincount(domain, sizes), np.bincount(domain, sizes**2))


def effective_count(sums: Floats, squares: Floats) -> Floats:
    """Give Kish's number of equal terms that would be as noisy as some with these sums."""
    return np.maximum(sums**2 / np.maximum(squares, 1e-300), 1)


def squared_scores(
    influence: Influence, curvature: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Give each row's squared weighted score for the coefficients, and its leverage.

    The leverage measures each entry of the score beside its curvature, which shows up a rare level.
    """
    count = influence.information.n_coefficients
    scales = np.array([np.ones(count), 1 / np.diag(curvature)[:count]])
    found = np.empty((2, len(weights)))
    for block in blocks(len(weights)):
        found[:, block] = scales @ np.square(influence.scores[block][:, :count]).T
    found *= weights**2
    return found[0], found[1]


def _quadratic_form(design: Design, rows: Ints, groups: Ints, count: int) -> Floats:
    """Read Q off any design, as the variance of columns whose total is 1 in one unit each."""
    sizes = np.bincount(groups, design.weights[rows])
    return design.total_variance(spread_out(1 / sizes[groups], groups, count), rows)


def _stratified_forms(stage: Stage, units: Ints) -> tuple[Floats, Floats]:
    """Give Q and its root for each line of a table of one stage's units, in which −1 is none.

    Within a stratum of n, Q is (1 − f) n/(n − 1) (I − 11′/n). If m of them are in the domain, the
    matrix in brackets shrinks their mean by 1 − m/n, and leaves their differences alone.
    """
    strata = np.where(units < 0, -1, stage.stratum[units])
    n, together = stage.size[strata], strata[:, :, None] == strata[:, None]
    scale = (units >= 0) * stage.share[strata] * n / np.maximum(n - 1, 1)
    m = np.minimum(np.count_nonzero(together, axis=2), n)

    def centring(factor: Floats, share: Floats) -> Floats:
        form, own = together * (-factor * share)[..., None], np.arange(units.shape[1])
        form[:, own, own] += factor
        return form

    return centring(scale, 1 / n), centring(np.sqrt(scale), (1 - np.sqrt(1 - m / n)) / m)


def _simple_forms(groups: int, units: int, df: int) -> tuple[Floats, Floats]:
    """Give Q and its noise for groups that units were dealt into.

    The groups cut across the strata, so they count as a simple random sample, whose variance is as
    noisy as the design's degrees of freedom say.
    """
    centring, df = np.eye(groups) - 1 / groups, min(max(df, 1), units - 1)
    return centring * (groups / (groups - 1)), min(units / df, 2) * centring + 1 / df


def _dealt(leverages: Floats, count: int) -> Ints:
    """Deal units into groups, those with most leverage first, so that they are kept apart."""
    heavy = _HEAVY_UNITS * count
    first = np.argpartition(-leverages, min(heavy, len(leverages) - 1))[:heavy]
    # The golden ratio spreads the others evenly, however they are sorted.
    group = (np.arange(len(leverages)) * _GOLDEN % 1 * count).astype(np.intp)
    group[first[np.argsort(-leverages[first], kind="stable")]] = np.arange(len(first)) % count
    return group
