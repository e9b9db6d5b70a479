"""The correction for few PSUs: Bell and McCaffrey's idea, under a fitted working model.

The design's variance J of the score total has two faults when PSUs are few or unequal. It is too
small, because it is made from residuals and the fit has moved towards each PSU's own rows. And it
is noisy, with a rank of at most the degrees of freedom. Bell and McCaffrey measure both under a
working model of the data, and give each quantity Satterthwaite's degrees of freedom.

Our working model gives the score total of PSU g the variance

    M_g = φ Σ wᵢ² Hᵢ + ρ z_g z_g′,

for independent rows with weights wᵢ and information Hᵢ, and an effect of variance ρ that they
share. z_g is how the PSU's score total moves when all its linear predictors rise by 1.

Where Bell and McCaffrey rescale each PSU's residuals, we rescale the variance by the ratio of its
expectations before and after fitting. Rescaling residuals on top of the design's own nₕ/(nₕ − 1)
overshoots in strata of two PSUs. The model is also steady enough to weigh a prior against, as J is
not.

A "group" below is a PSU, or several if there are very many (`units.UnitGroups`). With s_g for its
score total, the design's variance is the quadratic form J = Σ Q_gk s_g s_k′, in which Q centres the
totals within strata. A group's "share" is its Q_gg.

`fit_working_variance` lists the steps, and takes them for many domains at once: an array's first
axis is the domain's, and its second the group's. `Correction` applies the result to a quantity.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import null_space

from svybayes.adjust.correction import LEAST_RETAINED, Correction
from svybayes.adjust.domains import Domains
from svybayes.adjust.influence import Influence
from svybayes.adjust.observed import observed_squares
from svybayes.adjust.skewness import third_moments
from svybayes.adjust.units import UnitGroups, effective_count, squared_scores
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import covariance_map, inverse_root, symmetric
from svybayes.numerics.stacks import (
    combined,
    congruent,
    each_times,
    inner,
    scaled,
    summed_products,
    trace,
)
from svybayes.survey import Design

_TINY, _SMALL = 1e-10, 1e-4  # shares of a matrix that are added to keep another invertible
_NEGLIGIBLE = 0.001  # of 1/df, which moves a limit by a thousandth of its reach
_SCORING_STEPS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkingVariance(Correction):
    """What the working model says of each domain's score total.

    Attributes
    ----------
    total
        Its variance: of full rank wherever there is information.
    information
        The rows' total information.
    single_psu
        Columns that span the combinations which rest on one PSU, each of unit variance. In a stack,
        columns of zeros make up the number.
    effective_units
        The number of equal PSUs that would carry J as evenly. Rare events leave few.
    inflation, effective_rows
        The last factor times the part of φ that is not the weights' doing, which is 1 if the model
        is right and the rows independent; and the number of equal rows that would be as noisy.
    """

    total: Floats
    information: Floats
    single_psu: Floats
    effective_units: Floats
    inflation: Floats
    effective_rows: Floats

    def alone(self) -> Self:
        """Drop the domains' axis, when there is only one."""
        stacks = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "df"}
        own = {name: x[:, 0] if name.endswith("forms") else x[0] for name, x in stacks.items()}
        own["single_psu"] = own["single_psu"][:, own["single_psu"].any(axis=0)]
        return replace(self, **own)


class _Model(NamedTuple):
    """The working model, or one of its two terms, with what J would be on average under it.

    Attributes
    ----------
    by_group
        The variance M_g of each group's score total.
    expected, retained
        The expectation of J if the scores were taken at the true θ, and at the fitted one.
    """

    by_group: Floats
    expected: Floats
    retained: Floats

    def plus(self, factors: Floats, term: "_Model") -> "_Model":
        """Add a multiple of another term. All three parts are linear in the variances."""
        return _Model(*(own + scaled(factors, x) for own, x in zip(self, term, strict=True)))


@dataclass(frozen=True, eq=False)
class _Fitting:
    """How fitting θ changes the groups' score totals.

    To first order, group g's total s_g becomes s_g − H_g H⁻¹ Σ s_k, where H_g is its part of the
    curvature H. So H_g H⁻¹ is its block of the hat matrix.

    Attributes
    ----------
    groups, by_group
        The groups, and each one's H_g.
    penalty
        The curvature that any penalty adds to H.
    """

    groups: UnitGroups
    by_group: Floats
    penalty: Floats

    @cached_property
    def information(self) -> Floats:
        """The rows' total information."""
        return self.by_group.sum(axis=1)

    @cached_property
    def floor(self) -> Floats:
        """A negligible multiple of the identity, which keeps the information invertible."""
        size = len(self.penalty)
        levels = _TINY * trace(self.information) / size
        return levels[:, None, None] * np.eye(size) + np.finfo(float).tiny

    @cached_property
    def bread(self) -> Floats:
        """H⁻¹."""
        return np.linalg.inv(self.information + self.penalty + self.floor)

    def moments(self, M: Floats) -> _Model:
        """Give the expectation of J = Σ Q_gk s_g s_k′, if each group's total has variance M_g."""
        visible, hats = self._visible(M), self._design_hats
        expected = visible.sum(axis=1)
        # Expanding the product of the residual totals gives a cross term and a square.
        cross = summed_products(hats, visible)
        square = summed_products(each_times(hats, expected @ self.bread), self.by_group)
        return _Model(M, expected, symmetric(expected - 2 * cross + square))

    def residual_variances(self, model: _Model) -> Floats:
        """Give the variance of each group's score total once θ has been fitted."""
        hats, M = each_times(self.by_group, self.bread), model.by_group
        return symmetric(M + hats @ (each_times(hats, model.expected) - 2 * self._visible(M)).mT)

    def _visible(self, M: Floats) -> Floats:
        return M * self.groups.shares[..., None, None]

    @cached_property
    def _design_hats(self) -> Floats:
        """Σ_k Q_gk H_k H⁻¹: the hat blocks, centred within strata as the design centres totals."""
        return each_times(combined(self.groups.Q, self.by_group), self.bread)


def fit_working_variance(
    influence: Influence, penalty: Floats, J: Floats, design: Design, domains: Domains, df: int
) -> WorkingVariance:
    """Fit each domain's working model, given its J and the curvature of any `penalty`."""
    # Only the coefficients' scores are used to fit it. A scale's have far heavier tails.
    count = influence.information.n_coefficients
    own = np.s_[..., :count, :count]

    # 1. Sum the rows' information by PSU.
    weights = design.weights[domains.joined(domains.rows)]
    weights /= domains.by_row(domains.means(weights))
    squares, leverages = squared_scores(influence, influence.expansion.curvature + penalty, weights)
    groups = UnitGroups.of(design, domains, leverages, len(penalty), df)
    sums = groups.sums(influence.information)
    fitting = _Fitting(groups, sums.information, penalty)

    # 2. Estimate φ from the rows alone, as their squared scores over what the model expects of
    # them. With few coefficients, J could not tell it from ρ.
    dispersion = domains.sums(squares) / trace(sums.independent.sum(axis=1)[own])
    dispersion = np.maximum(dispersion, _TINY)
    model = fitting.moments(scaled(dispersion, sums.independent))
    floor, seen = scaled(dispersion, fitting.floor), _seen_directions(influence, fitting)

    # 3. Estimate ρ from what J has beyond that.
    if sums.shared is not None:
        shared = fitting.moments(sums.shared)
        rho = _shared_variance(J, model, shared, floor, seen) * groups.is_clustered
        model = model.plus(rho, shared)

    # 4. An overall factor takes up what strata, calibration and large sampling fractions gain.
    factor = _overall_factor(J, model, floor, seen)

    # 5. Find what rests on one PSU, and how noisy J is for everything else: under the model
    # (Satterthwaite's forms), and as the PSUs' own totals show (the observed forms).
    total = model.expected + groups.misses_group_0 * model.by_group[:, 0] + floor
    root = inverse_root(total)
    retained_shares, directions = np.linalg.eigh(root.mT @ (model.retained + floor) @ root)
    noisy = _compressed(_residual_variances(fitting, model, total), root, groups.noise)
    total, root = scaled(factor, total), scaled(factor**-0.5, root)
    observed_forms, observed_total = np.zeros((0, *J.shape)), J
    if sums.shared is not None:
        factors = dispersion, factor
        found = observed_squares(influence, groups, sums.independent, factors, weights, df)
        observed_forms, observed_total = _compressed(found.squares, root), found.total

    # 6. Measure the skewness of the rows' and the PSUs' errors.
    third = third_moments(
        influence, groups, domains, sums.shifts, weights, fitting.bread, (J, total)
    )
    return WorkingVariance(
        total=total,
        expected=scaled(factor, model.expected),
        retained=scaled(factor, model.retained),
        satterthwaite_forms=factor[:, None, None] * noisy,
        observed_forms=observed_forms,
        observed_total=observed_total,
        skew_basis=third.basis,
        skew_forms=third.forms,
        df=df,
        information=fitting.information + fitting.floor,
        single_psu=root @ directions * (retained_shares < LEAST_RETAINED)[:, None],
        effective_units=groups.effective_units(leverages),
        inflation=factor * domains.sums(squares / weights) / trace(fitting.information[own]),
        effective_rows=effective_count(domains.sums(leverages), domains.sums(leverages**2)),
    )


def _seen_directions(influence: Influence, fitting: _Fitting) -> Floats:
    """Give columns that span the coefficients' directions, less those with no residual to vary."""
    count = influence.information.n_coefficients
    every, spans = (
        np.eye(len(fitting.penalty))[:, :count],
        (influence.separated, influence.constant),
    )
    unseen = np.hstack([every[:, :0], *(span for span in spans if span is not None)])
    if not 0 < unseen.shape[1] < count:
        return every
    (scores,) = (fitting.information @ unseen)[:, :count]  # only a fit has such directions
    return every @ null_space((scores / (np.linalg.norm(scores, axis=0) + 1e-300)).T)


def _inverse_within(matrix: Floats, basis: Floats) -> Floats:
    return basis @ np.linalg.solve(basis.T @ matrix @ basis, basis.T)


def _shared_variance(
    J: Floats, independent: _Model, shared: _Model, floor: Floats, seen: Floats
) -> Floats:
    """Estimate ρ by Fisher's scoring, taking J to be Wishart. It is never negative."""
    # The search starts where the two terms are equally large.
    alone, together = (trace(seen.T @ x.by_group.sum(axis=1) @ seen) for x in (independent, shared))
    rho = _positive_ratio(alone, together)
    fixed, beyond = independent.expected + floor, J - independent.retained
    for _ in range(_SCORING_STEPS):
        precision = _inverse_within(fixed + scaled(rho, shared.expected), seen)
        weights = precision @ shared.retained @ precision
        rho = _positive_ratio(inner(weights, beyond), inner(weights, shared.retained))
    return rho


def _overall_factor(J: Floats, model: _Model, floor: Floats, seen: Floats) -> Floats:
    """Give the ratio of J to its expectation, averaged over the coefficients' directions."""
    precision = _inverse_within(model.expected + floor, seen)
    directions_seen = inner(precision, model.retained)
    ratio = np.maximum(_positive_ratio(inner(precision, J), directions_seen), _TINY)
    return np.where(directions_seen > LEAST_RETAINED, ratio, 1)  # else J says nothing of it


def _residual_variances(fitting: _Fitting, model: _Model, total: Floats) -> Floats:
    """Give the groups' residual variances, scaled to add up to what J retains.

    They would not by themselves, since the residuals are not quite independent.
    """
    residual = fitting.residual_variances(model)
    summed = combined(fitting.groups.shares[:, None], residual)[:, 0]
    return congruent(
        residual, covariance_map(summed + _SMALL * total, model.retained + _SMALL * total).mT
    )


def _compressed(M: Floats, root: Floats, noise: Floats | None = None) -> Floats:
    """Give the fewest S with Σ (c′Sc)² = d′ noise d, where d_g = c′ M_g c.

    They are the leading principal components of the groups' matrices, in the coordinates that
    `root` whitens. Since they mix the groups, a saved fit shows no one PSU's rows. The default
    noise is the identity. In the result, the forms' axis comes before the domains'.
    """
    count, size = M.shape[1:3]
    first, second = np.nonzero(np.tri(size))
    lengths = np.where(first == second, 1, np.sqrt(2))
    flat = congruent(M, root)[..., first, second] * lengths
    # Two products have the same eigenvalues, and the smaller is used. The first is tiny for a mean.
    if len(first) < count:
        values, vectors = _leading(flat.mT @ (flat if noise is None else noise @ flat))
        forms = np.empty((*values.shape, size, size))
        entries = vectors.mT * np.sqrt(values)[..., None] / lengths
        forms[..., first, second] = forms[..., second, first] = entries
        return congruent(forms, np.linalg.inv(root)).swapaxes(0, 1)
    half = np.eye(count)
    if noise is not None:
        half = np.linalg.cholesky(noise + _TINY * half)
    _, vectors = _leading(half.mT @ (flat @ flat.mT) @ half)
    return combined((half @ vectors).mT, M).swapaxes(0, 1)


def _leading(matrices: Floats) -> tuple[Floats, Floats]:
    """Give the eigenvalues and vectors, zeroing the smallest while their sum is negligible."""
    values, vectors = np.linalg.eigh(matrices)
    kept = np.cumsum(values, axis=1) > _NEGLIGIBLE
    kept[:, -1] = True
    used = kept.any(axis=0)
    return np.maximum(values * kept, 0)[:, used], (vectors * kept[:, None])[..., used]


def _positive_ratio(above: Floats, below: Floats) -> Floats:
    """Divide, giving zero unless both are positive."""
    return np.divide(above, below, out=np.zeros(len(above)), where=(above > 0) & (below > 0))
