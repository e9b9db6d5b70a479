"""The variance of a total from strata and clusters, stage by stage."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.grouping import (
    Matrix,
    Values,
    add_rows,
    blocks,
    dense,
    distinct,
    occupied,
    scale_rows,
)
from svybayes.survey.stages import Stage
from svybayes.survey.weighting.equations import Equations
from svybayes.survey.weighting.step import Weighting

# The most half-sample indicators to hold at once.
_BLOCK = 2**20

# A difference of sums of squares that is this small a part of them is rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Linearisation:
    """Variance from the spread of unit totals within strata, as R's `svyrecvar` estimates it."""

    stages: tuple[Stage, ...]
    weights: Floats
    lonely_psu: str
    equations: Equations | None = None

    @cached_property
    def unseen(self) -> Floats:
        """The share of each row's own noise that finite-population corrections take out."""
        last = self.stages[-1]
        return (last.reach * last.fraction)[last.stratum[last.unit]]

    def with_replacement(self) -> "Linearisation":
        """Leave out the last stage's finite-population correction, so that nothing is `unseen`.

        A unit that was certain to be taken, and is alone in its stratum, becomes a lonely one.
        """
        *earlier, last = self.stages
        uncorrected = replace(last, fraction=np.zeros(len(last.fraction)))
        rule = "adjust" if (uncorrected.lonely & ~last.lonely).any() else self.lonely_psu
        return replace(self, stages=(*earlier, uncorrected), lonely_psu=rule)

    def after(self, step: Weighting) -> "Linearisation":
        """Take a weighting step, and take variances from its residuals from now on."""
        equations = step.linearise(self.equations or Equations.none(self.unseen))
        return replace(
            self, weights=step.after, equations=None if equations.is_empty else equations
        )

    def total_variance(self, values: Values, rows: Ints) -> Floats:
        """Sum (1 − f) n/(n − 1) Σ (u − ū)(u − ū)′ over strata and stages."""
        weights = self.weights[rows]
        stages = self._totals(values, weights, rows)
        variance: Floats = reduce(np.add, [totals.variance() for totals in stages])
        if self.equations is None:
            return variance
        # Residuals are not zero outside `rows`. Expanding their square never forms them.
        weighted = scale_rows(values, weights)
        auxiliary, auxiliary_variance = self._auxiliary
        covariance = sum(a.covariance(b) for a, b in zip(stages, auxiliary, strict=True))
        if self.equations.selections:
            chosen, member = occupied(rows, len(self.weights))  # a row may be given twice
            by_row = add_rows(weighted, member, len(chosen))
            for each in self.equations.selections:
                variance += _product(by_row, by_row, each.share[chosen])
                covariance += _product(by_row, each.jumps[chosen], each.share[chosen])
        slopes = self.equations.slopes(weighted, rows)
        squares, shared = variance + slopes.T @ auxiliary_variance @ slopes, covariance @ slopes
        return _difference(squares, shared + shared.T)

    def variance_root(self, values: Floats, rows: Ints) -> Floats:
        """Give D with D′D the variance: a row for each unit of each stage, then any selections'."""
        weights, selected = self.weights[rows], values[:0]
        if self.equations is not None:
            values, selected = self.equations.residuals(values * weights[:, None], rows)
            weights, rows = np.ones(len(values)), np.arange(len(values))
        return np.vstack([*(each.root() for each in self._totals(values, weights, rows)), selected])

    def half_sample_variance(
        self, values: Floats, rows: Ints, rng: np.random.Generator, replicates: int
    ) -> Floats:
        """Estimate `total_variance` from random halves of every stratum's units."""
        weights, selected = self.weights[rows], values[:0]
        if self.equations is not None:
            values, selected = self.equations.residuals(values * weights[:, None], rows)
            weights, rows = np.ones(len(values)), np.arange(len(values))
        deviations = np.zeros((replicates, values.shape[1]))
        for totals in self._totals(values, weights, rows):
            for size in np.unique(totals.size[totals.size > 1]):
                deviations += _half_sample_deviations(totals, int(size), rng, replicates)
            lonely = totals.lonely_deviations
            deviations += rng.choice([-1.0, 1.0], (replicates, len(lonely))) @ lonely
        return deviations.T @ deviations / replicates + selected.T @ selected

    def degrees_of_freedom(self, rows: Ints) -> int:
        """Count PSUs less strata, among those that hold any of `rows`."""
        stage = self.stages[0]
        psus = distinct(stage.unit[rows], len(stage.stratum))
        return len(psus) - len(distinct(stage.stratum[psus], len(stage.size)))

    def variance_units(self, rows: Ints) -> Ints:
        """Label each row by its unit at the first stage that is not a certainty."""
        offset, labels = sum(len(stage.stratum) for stage in self.stages), np.array(-1)
        for stage in reversed(self.stages):
            offset -= len(stage.stratum)
            own, sampled = stage.unit[rows], stage.share > 0
            ignored = stage.lonely & (self.lonely_psu != "adjust")
            if sampled.all() and not ignored.any():
                labels = own + offset if offset else own
            else:
                stratum = stage.stratum[own]
                own = np.where(ignored[stratum], -1, own + offset)
                labels = np.where(sampled[stratum], own, labels)
        if self.equations is not None and (labels < 0).any():
            # A row that was certain to be sampled is a unit of its own if chance then kept it.
            kept = sum(each.share[rows] for each in self.equations.selections) * self.unseen[rows]
            first = sum(len(stage.stratum) for stage in self.stages)
            labels = np.where((labels < 0) & (kept > 0), first + rows, labels)
        return labels

    def describe(self) -> str:
        """Count the strata and the units of each stage."""
        first, *later = self.stages
        strata = len(first.size)
        parts = [f"{strata:,} strata" if strata > 1 else "no strata"]
        parts.append(f"{len(first.stratum):,} PSUs" if first.clustered else "no clusters")
        parts += [f"{len(s.stratum):,} units at stage {i}" for i, s in enumerate(later, start=2)]
        if first.fraction.any():
            parts.append("finite-population correction")
        if lonely := sum(int(stage.lonely.sum()) for stage in self.stages):
            parts.append(f"{lonely:,} lonely PSU{'s' * (lonely > 1)} ({self.lonely_psu})")
        return ", ".join(parts)

    def _totals(self, values: Values, weights: Floats, rows: Ints) -> list["_Totals"]:
        everywhere = self.equations is not None
        return [
            _Totals(stage, values, weights, rows, self.lonely_psu, everywhere)
            for stage in self.stages
        ]

    @cached_property
    def _auxiliary(self) -> tuple[list["_Totals"], Floats]:
        """Every unit's totals of the weighting steps' scores, and their variance."""
        assert self.equations is not None
        count = len(self.weights)
        stages = self._totals(self.equations.scores, np.ones(count), np.arange(count))
        variances = [totals.variance() for totals in stages]
        variances += [_product(s.jumps, s.jumps, s.share) for s in self.equations.selections]
        return stages, np.sum(variances, axis=0)


class _Totals:
    """One stage's weighted totals, for only the units that hold any of `rows`.

    The strata are those of these units, or with `everywhere`, all of them.

    Attributes
    ----------
    units, values
        The units, and a row of totals for each.
    strata, home
        The strata, and each unit's position among them.
    sums
        Each stratum's totals.
    size, share, scale
        Each stratum's number of sampled units, the multiplier of its variance, and that of its
        sum of squares.
    lonely_deviations
        A row per lonely unit that the rule counts, scaled so that its square is its variance.
    """

    def __init__(
        self, stage: Stage, values: Values, weights: Floats, rows: Ints, rule: str, everywhere: bool
    ) -> None:
        self.stage = stage
        if not stage.clustered and (rows[1:] > rows[:-1]).all() and not everywhere:
            self.units, self.values = stage.unit[rows], scale_rows(values, weights)
        else:
            self.units, member = occupied(stage.unit[rows], len(stage.stratum))
            self.values = add_rows(values, member, len(self.units), weights)
        strata, self.home = np.arange(len(stage.size)), stage.stratum[self.units]
        if not everywhere:
            strata, self.home = occupied(self.home, len(strata))
        self.strata = strata
        self.sums = add_rows(self.values, self.home, len(strata))
        self.size, self.share = stage.size[strata], stage.share[strata]
        self.lonely_deviations = np.zeros((0, values.shape[1]))
        lonely = stage.lonely[strata]
        if rule == "average" and not lonely.all():
            self.share = self.share / (1 - lonely.mean())
        if rule == "adjust" and lonely.any():
            grand_mean = self.sums.sum(axis=0) / self.size.sum()
            alone = dense(self.sums[np.flatnonzero(lonely)])
            self.lonely_deviations = (alone - grand_mean) * np.sqrt(self.share[lonely])[:, None]
        self.scale = self.share * stage.correction[strata]

    def variance(self) -> Floats:
        """Return this stage's part of the variance."""
        lonely = self.lonely_deviations.T @ self.lonely_deviations
        if not isinstance(self.values, np.ndarray):  # centring would fill in the zeros
            units = _product(self.values, self.values, self.scale[self.home])
            strata = _product(self.sums, self.sums, self.scale / self.size)
            return _difference(units, strata) + lonely
        # Units with no rows have total zero, so together they add (their number) ūū′.
        mean = dense(self.sums) / self.size[:, None]
        empty = self.size - np.bincount(self.home, minlength=len(self.size))
        variance, roots = _product(mean, mean, self.scale * empty) + lonely, np.sqrt(self.scale)
        for block in blocks(len(self.home)):  # without clusters, there are as many units as rows
            home = self.home[block]
            centred = mean.take(home, axis=0)
            centred -= self.values[block]
            centred *= roots[home, None]
            variance += centred.T @ centred
        return variance

    def root(self) -> Floats:
        """Return the centred and scaled totals of all the stage's units, for dense values."""
        stage, place = self.stage, np.full(len(self.stage.size), -1)
        place[self.strata] = np.arange(len(self.strata))
        units = np.flatnonzero(place[stage.stratum] >= 0)
        home = place[stage.stratum[units]]
        root = np.zeros((len(stage.stratum), self.values.shape[1]))
        root[self.units] = dense(self.values)
        root[units] -= (dense(self.sums) / self.size[:, None])[home]
        root[units] *= np.sqrt(self.scale)[home, None]
        if len(self.lonely_deviations):
            alone = units[stage.lonely[stage.stratum[units]]]
            root[alone[np.argsort(stage.stratum[alone])]] = self.lonely_deviations
        return root

    def covariance(self, whole: "_Totals") -> Floats:
        """Return this stage's part of the covariance with totals that cover every unit."""
        return (
            _product(self.values, whole.values[self.units], self.scale[self.home])
            - _product(self.sums, whole.sums, self.scale / self.size)
            + self.lonely_deviations.T @ whole.lonely_deviations
        )


def _product(left: Matrix, right: Matrix, scale: Floats) -> Floats:
    """Return Σ scaleᵢ leftᵢ rightᵢ′."""
    if left is right and not isinstance(left, np.ndarray) and (np.diff(left.indptr) == 1).all():
        # Each row is in one group, so no two groups share a row.
        return np.diag(np.bincount(left.indices, scale * left.data**2, left.shape[1]))
    return dense(left.T @ scale_rows(right, scale))


def _difference(squares: Floats, less: Floats) -> Floats:
    """Subtract, giving exactly zero to a total that has no variance."""
    variance = squares - less
    varies = np.diag(variance) > _ROUNDING * np.diag(squares)
    return (variance + variance.T) / 2 * np.outer(varies, varies)


def _half_sample_deviations(
    totals: _Totals, size: int, rng: np.random.Generator, replicates: int
) -> Floats:
    """Draw half-sample totals less the full total, over the strata that have `size` units."""
    members = np.flatnonzero(totals.size[totals.home] == size)
    strata, home = occupied(totals.home[members], len(totals.size))
    # Keeping m of n units gives (n − m)/m times the wanted variance, which is 1 only for even n.
    half = size // 2
    scale = np.sqrt(totals.share[strata] * half / (size - half))
    values = dense(totals.values)[members] * scale[home, None]
    factors = np.where(np.arange(size) < half, size / half - 1, -1.0)
    slots = home * size + totals.stage.place[totals.units[members]]
    deviations = np.empty((replicates, values.shape[1]))
    for block in blocks(replicates, max(1, _BLOCK // (len(strata) * size))):
        halves = np.tile(factors, (len(deviations[block]), len(strata), 1))
        rng.permuted(halves, axis=2, out=halves)
        deviations[block] = halves.reshape(len(halves), -1).take(slots, axis=1) @ values
    return deviations
