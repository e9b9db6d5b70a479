"""Plans made from other plans: stratified and multistage."""

from dataclasses import KW_ONLY, dataclass
from typing import cast

import numpy as np

from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.allocation import require_count
from svybayes.sampling.groups import Groups
from svybayes.sampling.plan import Plan, require_plan
from svybayes.sampling.selection import Selection
from svybayes.sampling.simple import Independent
from svybayes.sampling.units import Units


@dataclass(frozen=True)
class SortedStrata:
    """Strata of consecutive units in order of size. Give either `count` or `length`.

    Parameters
    ----------
    size
        The column to sort by, summed over a cluster's rows.
    count
        The number of strata, which are as nearly equal in length as possible.
    length
        The number of units in each stratum; the last holds what is left over.
    """

    size: str
    _: KW_ONLY
    count: int | None = None
    length: int | None = None

    def __post_init__(self) -> None:
        if (self.count is None) == (self.length is None):
            raise InputError("Give SortedStrata exactly one of count and length.")
        for name, value in (("count", self.count), ("length", self.length)):
            if value is not None:
                require_count(name, value)

    def labels(self, units: Units, groups: Groups) -> Ints:
        """Return each unit's stratum within its group."""
        rank = groups.rank(units.sizes(self.size))
        if self.length is not None:
            return rank // self.length
        count = cast(int, self.count)
        if count > groups.counts.max():
            raise InputError(
                f"{count} strata cannot be made from {groups.counts.max()} units. Lower count."
            )
        return rank * count // groups.counts[groups.codes]


@dataclass(frozen=True)
class Stratified(Plan):
    """Apply a plan independently in each stratum.

    Parameters
    ----------
    plan
        The plan for one stratum. For an unequal allocation, give its `n` as a column.
    by
        The column that labels the strata, or `SortedStrata` to form them by size. To stratify
        clusters by size, make this plan the first stage of a `Multistage`.
    """

    plan: Plan
    by: str | SortedStrata

    def __post_init__(self) -> None:
        require_plan(self.plan)
        if isinstance(self.by, SortedStrata) and isinstance(self.plan, Multistage):
            raise InputError(
                f"Strata of rows by {self.by.size!r} would split the clusters of "
                f"{self.plan.cluster!r}. Stratify the clusters instead: "
                f"Multistage({self.plan.cluster!r}, Stratified(...), within=...)."
            )

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        by = self.by
        labels = by.labels(units, groups) if isinstance(by, SortedStrata) else units.labels(by)
        return self.plan.bind(units, groups.split(labels))


@dataclass(frozen=True)
class Multistage(Plan):
    """Select clusters, then sample independently within each one selected.

    Parameters
    ----------
    cluster
        The column that labels the clusters. A label need only be unique within the stratum or
        cluster that encloses this plan.
    plan
        The plan that selects clusters. A cluster's size is the sum of its rows' sizes.
    within
        The plan for one cluster, itself a `Multistage` for further stages. By default a selected
        cluster is taken whole.
    """

    cluster: str
    plan: Plan
    within: Plan | None = None

    def __post_init__(self) -> None:
        require_plan(self.plan)
        if self.within is not None:
            require_plan(self.within)

    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan within each group."""
        clusters = groups.split(units.labels(self.cluster))
        first = self.plan.bind(units.merge(clusters), Groups(clusters.first(groups.codes)))
        if self.within is None:
            second: Selection = Independent(np.ones(len(units)), clusters)
        else:
            second = self.within.bind(units, clusters)
        return _TwoStages(first, second, clusters, groups)


class _TwoStages(Selection):
    def __init__(
        self, first: Selection, second: Selection, clusters: Groups, groups: Groups
    ) -> None:
        super().__init__(first.pi[clusters.codes] * second.pi, groups)
        self._first, self._second, self._clusters = first, second, clusters
        self.exact = first.exact and second.exact

    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        chosen = self._first.draw(rng, self._clusters.first(eligible))
        eligible = eligible & chosen[self._clusters.codes]
        return eligible & self._second.draw(rng, eligible)

    def joint_within(self, i: Ints, j: Ints) -> Floats:
        cluster = self._clusters.codes
        return self._first.joint(cluster[i], cluster[j]) * self._second.joint(i, j)

    def variance_units(self) -> tuple[Ints, Ints]:
        # A certainty cluster adds no variance at this stage. It is really a stratum, whose PSUs
        # are the units of the next stage.
        cluster = self._clusters.codes
        certain = self._first.pi[cluster] == 1
        stratum, psu = (
            np.where(certain, outer.max() + 1 + inner, outer[cluster])
            for outer, inner in zip(
                self._first.variance_units(), self._second.variance_units(), strict=True
            )
        )
        return stratum, psu

    @property
    def last_stage(self) -> Selection:
        return self._second.last_stage
