"""The skewness of an estimate's sampling error, and the longer side that it gives an interval.

A sample that misses the few large values of a skewed population has both a low mean and a low
standard error. Its t statistic then has a long tail, which Johnson's and Hall's corrections follow
by a term in t². We lengthen the one side by that term. We do not shorten the other, as they do,
since one outlier of a symmetric population would then cost coverage.

A quantity's own rows are often too few to show their skewness. So it is measured once, in the
contributions to a linear predictor's overall level, and the working model carries it to any other
quantity. As in that model's variance there are two terms:

    third moment of c′U = γ Σ (c′aᵢ)³ + δ Σ (c′z_g)³,

for the rows' own errors, with aᵢ = wᵢ √Hᵢ xᵢ, and for the effects that a PSU's rows share. The
first is left out where the likelihood is skewed itself, for the posterior then follows it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svybayes.adjust.domains import Domains
from svybayes.adjust.influence import Influence
from svybayes.adjust.units import UnitGroups
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import quadratic
from svybayes.numerics.products import outer_sums, sum_by_group, weights_in
from svybayes.numerics.scaled_rows import ScaledRows
from svybayes.numerics.steps import smooth_step

# The samples whose intervals miss are those that show too little of the skewness, so what is seen
# is multiplied. A linear model needs twice as much for PSUs, since no link takes up any of it.
_UNDERSTATED_ROWS, _UNDERSTATED_PSUS, _WITHOUT_LINK = 1.5, 2.0, 2.0
_SLIGHT, _MOST = 0.15, 2.0  # a skewness that is left out, and the most that is followed
_EVIDENT = 1.5  # the standard errors at which asymmetry begins to be believed
_RISE = 1.5  # and how many more it takes to be believed in full
_FADING = 4  # the power of their share of the variance by which the rows' own skew is credited
_UNEXPLAINED = (0.1, 0.45)  # of some squares, the design's share from which their skew is its own
_STEEPNESS = 1.5
_CHANCE = 0.26  # the standard deviation of tanh(1.5 e) about its regression on a normal e
_DIRECTIONS = 32  # the most that the third moments are kept in
_PRODUCTS, _FEWEST_VECTORS = 500_000, 1_000  # beyond which they are summed over a subsample
_TINY = 1e-100


class ThirdMoments(NamedTuple):
    """In each domain, a combination c has the third moment Σⱼ bⱼ b′Tⱼb, where b = c′ basis.

    The `forms` Tⱼ have their own axis first. There are none if no combination is skewed.
    """

    basis: Floats
    forms: Floats

    @classmethod
    def none(cls, variance: Floats) -> "ThirdMoments":
        """Give those of symmetric totals, which have this stack of variances."""
        return cls(variance[..., :0], np.zeros((0, len(variance), 0, 0)))


def skewness(gradients: Floats, moments: ThirdMoments, variance: Floats) -> Floats:
    """Give the skewness that each row's interval follows, where its variance is this matrix's."""
    third = np.zeros(gradients.shape[:-1])
    if not len(moments.forms):
        return third
    for block in row_blocks(gradients.shape[-2], len(moments.forms) ** 2):
        b = gradients[..., block, :] @ moments.basis
        third[..., block] = np.vecdot(np.moveaxis(np.vecdot(b @ moments.forms, b), 0, -1), b)
    return followed(third / np.maximum(quadratic(gradients, variance), _TINY) ** 1.5)


def followed(measured: Floats) -> Floats:
    """Leave out a slight skewness, and bound one that is too great for a term in t² to describe."""
    return np.sign(measured) * _MOST * np.tanh(np.maximum(np.abs(measured) - _SLIGHT, 0) / _MOST)


def lengthened(scores: Floats, skewness: Floats | float) -> Floats:
    """Turn t scores into errors in standard errors: t + skewness t²/3, on the long side only."""
    return scores * stretch(scores, skewness) if np.any(skewness) else scores


def stretch(scores: Floats, skewness: Floats | float) -> Floats:
    """Give the factor by which each t score is lengthened."""
    with np.errstate(invalid="ignore"):
        return 1 + np.fmax(skewness * scores, 0) / 3


def shortened(errors: Floats, skewness: Floats | float) -> Floats:
    """Undo `lengthened`."""
    with np.errstate(invalid="ignore"):
        scores = 2 * errors / (1 + np.sqrt(1 + 4 * np.fmax(skewness * errors, 0) / 3))
    return np.where(np.isinf(errors), errors, scores)


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each row and PSU adds to the error of one estimate in each of some domains.

    Attributes
    ----------
    design_variance
        The design's variance of each estimate.
    values, spreads
        Each row's contribution, and a multiple of its standard deviation under the working model.
    units, owners, sizes
        Each row's PSU; and each PSU's domain, and how far an effect that its rows share moves its
        contribution. They are empty if no two rows share a PSU.
    evident
        The standard errors of asymmetry from which a skewness begins to be believed.
    """

    domains: Domains
    design_variance: Floats
    values: Floats
    spreads: Floats
    units: Ints
    owners: Ints
    sizes: Floats
    evident: float = _EVIDENT

    def skewness_of_rows(self) -> Floats:
        """Give the part of each estimate's skewness that comes from the rows' own errors."""
        domains = self.domains
        spreads = self.spreads / domains.by_row(np.sqrt(domains.sums(self.spreads**2)) + _TINY)
        scaled = self.values / domains.by_row(np.sqrt(self._own_variance))
        evidence = domains.sums(_asymmetry(scaled, spreads))
        variance = np.clip(self.design_variance, self._own_variance, self._variance)
        skewness = self._own_skewness * (self._variance / variance) ** 1.5
        skewness *= self._unexplained(self._own_variance)
        return _UNDERSTATED_ROWS * self._believed(skewness, evidence)

    def skewness_of_psus(self, is_linear: bool, credit: Floats | float = 1.0) -> Floats:
        """Give the part that the PSUs' totals have, beyond some `credit` for that of their rows."""
        totals = self._totals
        seen = self._by_domain(totals**2 * totals) / self._variance**1.5
        rows_share = self._own_variance / self._variance
        # The rows' own errors explain the totals' skew only as far as they explain their variance.
        own = credit * self._own_skewness * rows_share**_FADING
        excess = np.sign(seen) * np.maximum(np.abs(seen) - np.maximum(own * np.sign(seen), 0), 0)

        alone = np.bincount(self.units, self.spreads**2, len(self.owners))
        shares = self._shared_out(rows_share, alone)
        shares += self._shared_out(1 - rows_share, self.sizes**2)
        squares = self._by_domain(totals**2) + _TINY
        scaled, excess = totals / np.sqrt(squares)[self.owners], excess * self._unexplained(squares)
        evidence = self._by_domain(_asymmetry(scaled, np.sqrt(shares)))
        return (
            _UNDERSTATED_PSUS
            * (_WITHOUT_LINK if is_linear else 1)
            * self._believed(excess, evidence)
        )

    @cached_property
    def _totals(self) -> Floats:
        return np.bincount(self.units, self.values, len(self.owners))

    @cached_property
    def _own_variance(self) -> Floats:
        return self.domains.sums(self.values**2) + _TINY

    @cached_property
    def _variance(self) -> Floats:
        """The variance that the PSUs show, unless that is less than the rows' by chance."""
        if not len(self.owners):
            return self._own_variance
        return np.maximum(self._by_domain(self._totals**2), self._own_variance)

    @cached_property
    def _own_skewness(self) -> Floats:
        return self.domains.sums(self.values**2 * self.values) / self._variance**1.5

    def _believed(self, skewness: Floats, evidence: Floats) -> Floats:
        """Keep a share of each skewness that rises smoothly with the evidence for its sign."""
        return skewness * smooth_step((evidence * np.sign(skewness) - self.evident) / _RISE)

    def _unexplained(self, squares: Floats) -> Floats:
        """Tell how far contributions with this sum of squares are errors at all, from 0 to 1.

        What strata or calibration explain is in them too, and may be skewed, but adds no error.
        """
        low, high = _UNEXPLAINED
        return smooth_step((self.design_variance / squares - low) / (high - low))

    def _by_domain(self, by_unit: Floats) -> Floats:
        return np.bincount(self.owners, by_unit, len(self.domains))

    def _shared_out(self, amounts: Floats, by_unit: Floats) -> Floats:
        return by_unit * (amounts / (self._by_domain(by_unit) + _TINY))[self.owners]


def _asymmetry(values: Floats, spreads: Floats) -> Floats:
    """Give terms whose sum is standard normal if the values are normal, with these spreads.

    The squares of each add up to 1. The sum compares the mean with a robust centre. Unlike a third
    moment, it shows a skew that the largest values are missing from, and one outlier sways it less.
    """
    return np.tanh(values / (spreads + _TINY) * _STEEPNESS) * spreads / -_CHANCE


def third_moments(
    influence: Influence,
    groups: UnitGroups,
    domains: Domains,
    shifts: list[Floats],
    weights: Floats,
    bread: Floats,
    variances: tuple[Floats, Floats],
) -> ThirdMoments:
    """Fit the working model's third moments of each domain's score total.

    `shifts` has each unit's z for each linear predictor, or nothing if no two rows share a unit.
    `bread` is H⁻¹, and the `variances` are the total's by the design and by the working model.
    """
    information, count, (J, variance) = influence.information, len(domains), variances
    if not (shifts or information.is_linear):
        return ThirdMoments.none(variance)
    domain = domains.by_row(np.arange(count))
    owners, place = np.divmod(groups.group, groups.Q.shape[1])
    varies = (place > 0)[groups.units]

    terms = []  # each has some vectors, their domains, and the factor of each one's cube
    for a, total in enumerate(information.shifts(domain)):
        level = np.matvec(bread, total)
        curvatures = np.abs(information.per_row[:, a, a])
        spreads = information.weights * np.sqrt(curvatures) * varies
        values = weights * _along(influence.scores, level, domain)
        values = _centred(values, spreads, varies, domains)
        sizes = _along(shifts[a], level, owners) * (place > 0) if shifts else np.zeros(0)
        seen = quadratic(level[:, None], J)[:, 0]
        found = Contributions(
            domains, seen, values, spreads, groups.units, owners[: len(sizes)], sizes
        )
        # A model without an intercept, as Cox's is, has little or no level to measure.
        spanned = np.vecdot(level, total) / (domains.sums(information.weights * curvatures) + _TINY)
        cubed = spanned.clip(0, 1) * np.abs(quadratic(level[:, None], variance)[:, 0]) ** 1.5

        if information.is_linear and (third := cubed * found.skewness_of_rows()).any():
            X = information.blocks[a]
            lengths = np.abs(_along(X, level[:, : X.shape[1]], domain)) * spreads
            factors = third / (domains.sums(lengths**2 * lengths) + _TINY)
            terms.append((X, domain, domains.by_row(factors) * spreads**2 * spreads))
        # A likelihood follows the skew of independent events, which shortens the side where more of
        # them would lie. The larger the PSUs, the less do their totals show that events are so.
        credit = 1.0 if information.is_linear else groups.counts / domains.sizes
        if (
            shifts
            and (third := cubed * found.skewness_of_psus(information.is_linear, credit)).any()
        ):
            factors = third * groups.is_clustered
            factors /= np.bincount(owners, np.abs(sizes) ** 3, count) + _TINY
            terms.append((shifts[a], owners, factors[owners] * (place > 0)))
    return _summed_cubes(terms, variance) if terms else ThirdMoments.none(variance)


def _along(vectors: Floats | ScaledRows, directions: Floats, domain: Ints) -> Floats:
    """Multiply each vector by its domain's direction."""
    if len(directions) == 1:
        return vectors @ directions[0]
    return np.vecdot(vectors[:], directions[domain])


def _centred(values: Floats, spreads: Floats, varies: Bools, domains: Domains) -> Floats:
    """Leave out the rows that add no variance, and make the others add up to zero again."""
    if varies.all():
        return values
    values = values * varies
    return values - spreads * domains.by_row(domains.sums(values) / (domains.sums(spreads) + _TINY))


def _summed_cubes(terms: list[tuple[Floats, Ints, Floats]], variance: Floats) -> ThirdMoments:
    """Add up multiples of some vectors' cubes by domain, in whitened coordinates.

    A vector may lack its last entries, which are zero. The sums show no one row or PSU.
    """
    count, size = variance.shape[:2]
    most = max(_PRODUCTS // min(size, _DIRECTIONS) ** 2, _FEWEST_VECTORS)
    chosen = [_thinned(*term, variance, most) for term in terms]
    vectors, domain, factors = map(np.concatenate, zip(*chosen, strict=True))
    basis = np.linalg.cholesky(variance)
    vectors = _each_times(vectors, np.linalg.inv(basis).mT, domain)
    if size > _DIRECTIONS:  # keep those in which the cubes are largest, whatever their signs
        sizes = np.abs(factors) * np.linalg.norm(vectors, axis=1)
        leading = np.linalg.eigh(outer_sums(vectors, sizes, domain, count))[1][..., -_DIRECTIONS:]
        vectors, basis, size = _each_times(vectors, leading, domain), basis @ leading, _DIRECTIONS

    def total(table: Ints) -> Floats:
        part = vectors[table]
        squares = (part[..., None] * part[..., None, :]).reshape(*table.shape, -1)
        return (part * weights_in(table, factors)[..., None]).mT @ squares

    cubes = sum_by_group(total, domain, count)
    if np.linalg.norm(cubes, axis=(1, 2)).max() <= _SLIGHT:  # which bounds every skewness
        return ThirdMoments.none(variance)
    return ThirdMoments(basis, cubes.reshape(count, size, size, size).swapaxes(0, 1))


def _each_times(vectors: Floats, matrices: Floats, domain: Ints) -> Floats:
    """Multiply each vector by its domain's matrix."""
    return vectors @ matrices[0] if len(matrices) == 1 else np.vecmat(vectors, matrices[domain])


def _thinned(
    vectors: Floats, domain: Ints, factors: Floats, variance: Floats, most: int
) -> tuple[Floats, Ints, Floats]:
    """Keep about the `most` vectors of each domain, sampled by the sizes of their cubes."""
    count, size = variance.shape[:2]
    if len(vectors) > most * count:
        scales = 1 / np.diagonal(variance, 0, 1, 2)[:, : vectors.shape[1]]
        blocks = row_blocks(*vectors.shape)
        squares = np.concatenate([_along(vectors[b] ** 2, scales, domain[b]) for b in blocks])
        cubes = np.abs(factors) * squares * np.sqrt(squares)
        chances = np.minimum(cubes * (most / (np.bincount(domain, cubes) + _TINY))[domain], 1)
        kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        vectors, domain, factors = vectors[kept], domain[kept], factors[kept] / chances[kept]
    padded = np.zeros((len(vectors), size))
    padded[:, : vectors.shape[1]] = vectors
    return padded, domain, factors
