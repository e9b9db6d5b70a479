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

`fit_working_variance` lists the steps. `Sandwich.few_psus` applies the result to a quantity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, null_space

from svybayes.adjust.influence import Influence
from svybayes.adjust.observed import observed_squares
from svybayes.adjust.units import UnitGroups, squared_scores
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import covariance_map, inverse_root, power, quadratic, symmetric
from svybayes.survey import Design

LEAST_RETAINED = 0.1
"""A direction rests on one PSU when the residuals keep less than this share of its variance."""

_TINY, _SMALL = 1e-10, 1e-4  # shares of a matrix that are added to keep another invertible
_NEGLIGIBLE = 0.002  # of 1/df, which moves a t quantile by a thousandth
_SCORING_STEPS = 4


@dataclass(frozen=True, eq=False)
class WorkingVariance:
    """What the working model says of the score total.

    Attributes
    ----------
    total
        Its variance: of full rank wherever there is information.
    expected, retained
        The part of that which the design could see, and the part which the fit leaves it to see.
    satterthwaite_forms
        A stack of matrices S. For a combination c, the sum of (c′Sc / c′ retained c)² is 1/df by
        Satterthwaite's approximation, if the PSUs' residual totals are taken to be independent.
    observed_forms, observed_total
        A stack D and a matrix T. The sum of (c′Dc / c′Tc)² says how far a few PSUs were seen to
        hold the variance of c, and is the K of `observed`. The stack is empty if no two rows share
        a PSU.
    information
        The rows' total information.
    single_psu
        Columns that span the combinations which rest on one PSU, each of unit variance.
    effective_units
        The number of equal PSUs that would carry J as evenly. Rare events leave few.
    inflation, effective_rows
        The last factor times the part of φ that is not the weights' doing, which is 1 if the model
        is right and the rows independent; and the number of equal rows that would be as noisy.
    """

    total: Floats
    expected: Floats
    retained: Floats
    satterthwaite_forms: Floats
    observed_forms: Floats
    observed_total: Floats
    information: Floats
    single_psu: Floats
    effective_units: float
    inflation: float
    effective_rows: float


def corrected(variance: Floats, expected: Floats, retained: Floats) -> Floats:
    """Stretch a variance by the ratio of the expected to the retained, along its own axes.

    This is the correction for bias: in one dimension, variance × expected / retained. The axes are
    the variance's eigenvectors relative to `expected`. Stretched along any others, a direction in
    which the variance is tiny would take on some of that of the rest.
    """
    sizes, axes = eigh(variance, expected)
    shares = np.clip(quadratic(axes.T, retained), LEAST_RETAINED, 1)
    return (expected @ axes * (sizes / shares)) @ (expected @ axes).T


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

    def plus(self, factor: float, term: "_Model") -> "_Model":
        """Add a multiple of another term. All three parts are linear in the variances."""
        return _Model(*(own + factor * other for own, other in zip(self, term, strict=True)))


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
        return self.by_group.sum(axis=0)

    @cached_property
    def floor(self) -> Floats:
        """A negligible multiple of the identity, which keeps the information invertible."""
        size = len(self.information)
        return _TINY * np.trace(self.information) / size * np.eye(size) + np.finfo(float).tiny

    @cached_property
    def bread(self) -> Floats:
        """H⁻¹."""
        return np.linalg.inv(self.information + self.penalty + self.floor)

    def moments(self, M: Floats) -> _Model:
        """Give the expectation of J = Σ Q_gk s_g s_k′, if each group's total has variance M_g."""
        shares, hats = self.groups.shares, self._design_hats
        expected = np.tensordot(shares, M, 1)
        # Expanding the product of the residual totals gives a cross term and a square.
        cross = _summed_products(hats, M * shares[:, None, None])
        square = _summed_products(hats @ expected @ self.bread, self.by_group)
        return _Model(M, expected, symmetric(expected - 2 * cross + square))

    def residual_variances(self, model: _Model) -> Floats:
        """Give the variance of each group's score total once θ has been fitted."""
        hats, M = self.by_group @ self.bread, model.by_group
        visible = M * self.groups.shares[:, None, None]
        return symmetric(M + hats @ (model.expected @ hats.mT - 2 * visible))

    @cached_property
    def _design_hats(self) -> Floats:
        """Σ_k Q_gk H_k H⁻¹: the hat blocks, centred within strata as the design centres totals."""
        return np.tensordot(self.groups.Q, self.by_group, 1) @ self.bread


def fit_working_variance(
    influence: Influence, penalty: Floats, J: Floats, design: Design, rows: Ints, df: int
) -> WorkingVariance:
    """Fit the working model, given J and the curvature of any `penalty` in the estimate."""
    # Only the coefficients' scores are used to fit it. A scale's have far heavier tails.
    count = influence.information.n_coefficients
    own = np.s_[:count, :count]

    # 1. Sum the rows' information by PSU.
    weights = design.weights[rows] / design.weights[rows].mean()
    squares, leverages = squared_scores(influence, influence.expansion.curvature + penalty, weights)
    groups = UnitGroups.of(design, rows, leverages, len(J), df)
    sums = groups.sums(influence.information)
    fitting = _Fitting(groups, sums.information, penalty)

    # 2. Estimate φ from the rows alone, as their squared scores over what the model expects of
    # them. With few coefficients, J could not tell it from ρ.
    dispersion = max(float(squares.sum() / np.trace(sums.independent.sum(axis=0)[own])), _TINY)
    model, floor = fitting.moments(dispersion * sums.independent), dispersion * fitting.floor

    seen = _seen_directions(influence, fitting.information)

    # 3. Estimate ρ from what J has beyond that.
    if sums.shared is not None:
        shared = fitting.moments(sums.shared)
        model = model.plus(_shared_variance(J, model, shared, floor, seen), shared)

    # 4. An overall factor takes up what strata, calibration and large sampling fractions gain.
    factor = _overall_factor(J, model, floor, seen)

    # 5. Find what rests on one PSU, and how noisy J is for everything else: under the model
    # (Satterthwaite's forms), and as the PSUs' own totals show (the observed forms).
    total = model.expected + np.tensordot(groups.lonely, model.by_group, 1) + floor
    retained_shares, directions = eigh(model.retained + floor, total)
    observed_forms, observed_total = np.zeros((0, *J.shape)), J
    if sums.shared is not None:
        found = observed_squares(
            influence, groups, sums.independent, (dispersion, factor), weights, df
        )
        noise = found.factor * np.eye(len(found.squares))
        observed_forms, observed_total = (
            _compressed(found.squares, noise, factor * total),
            found.total,
        )
    return WorkingVariance(
        total=factor * total,
        expected=factor * model.expected,
        retained=factor * model.retained,
        satterthwaite_forms=factor * _satterthwaite_forms(fitting, model, total),
        observed_forms=observed_forms,
        observed_total=observed_total,
        information=fitting.information + fitting.floor,
        single_psu=directions[:, retained_shares < LEAST_RETAINED] / np.sqrt(factor),
        effective_units=_effective_count(np.bincount(groups.units, leverages)[1:]),
        inflation=factor * float(np.sum(squares / weights) / np.trace(fitting.information[own])),
        effective_rows=_effective_count(leverages),
    )


def _effective_count(sizes: Floats) -> float:
    """Give Kish's number of equal terms whose sum would be as noisy."""
    return max(float(sizes.sum()) ** 2 / max(float(sizes @ sizes), 1e-300), 1)


def _seen_directions(influence: Influence, information: Floats) -> Floats:
    """Give columns that span the coefficients' directions, less those with no residual to vary."""
    count = influence.information.n_coefficients
    every, spans = np.eye(len(information))[:, :count], (influence.separated, influence.constant)
    unseen = np.hstack([every[:, :0], *(span for span in spans if span is not None)])
    if not 0 < unseen.shape[1] < count:
        return every
    scores = (information @ unseen)[:count]
    return every @ null_space((scores / (np.linalg.norm(scores, axis=0) + 1e-300)).T)


def _inverse_within(matrix: Floats, basis: Floats) -> Floats:
    return basis @ np.linalg.solve(basis.T @ matrix @ basis, basis.T)


def _shared_variance(
    J: Floats, independent: _Model, shared: _Model, floor: Floats, seen: Floats
) -> float:
    """Estimate ρ by Fisher's scoring, taking J to be Wishart. It is never negative."""
    # The search starts where the two terms are equally large.
    rho = float(
        np.vdot(seen, independent.by_group.sum(axis=0) @ seen)
        / np.vdot(seen, shared.by_group.sum(axis=0) @ seen)
    )
    for _ in range(_SCORING_STEPS):
        precision = _inverse_within(independent.expected + rho * shared.expected + floor, seen)
        weights = precision @ shared.retained @ precision
        excess = float(np.vdot(weights, J - independent.retained))
        per_unit = float(np.vdot(weights, shared.retained))
        rho = excess / per_unit if excess > 0 and per_unit > 0 else 0.0
    return rho


def _overall_factor(J: Floats, model: _Model, floor: Floats, seen: Floats) -> float:
    """Give the ratio of J to its expectation, averaged over the coefficients' directions."""
    precision = _inverse_within(model.expected + floor, seen)
    directions_seen = float(np.vdot(precision, model.retained))
    if not directions_seen > LEAST_RETAINED:  # J then says nothing of the variance
        return 1.0
    return max(float(np.vdot(precision, J) / directions_seen), _TINY)


def _satterthwaite_forms(fitting: _Fitting, model: _Model, total: Floats) -> Floats:
    """Give matrices S such that c′Jc has the variance 2 Σ (c′Sc)², for any combination c."""
    residual = fitting.residual_variances(model)
    # The groups' residuals are not quite independent, so scale them to add up to what J retains.
    summed = np.tensordot(fitting.groups.shares, residual, 1)
    match = covariance_map(summed + _SMALL * total, model.retained + _SMALL * total)
    return _compressed(match @ residual @ match.T, fitting.groups.noise, total)


def _compressed(M: Floats, noise: Floats, total: Floats) -> Floats:
    """Give the fewest S with Σ (c′Sc)² = d′ noise d, where d_g = c′ M_g c.

    They are the leading principal components of the groups' matrices. Since they mix the groups,
    a saved fit shows no one PSU's rows.
    """
    root = inverse_root(total)
    flat = (root.T @ M @ root).reshape(len(M), -1)
    # Two products have these eigenvalues, and the smaller is used. The first is tiny for a mean.
    if total.size < len(M):
        values, vectors = _leading(flat.T @ noise @ flat)
        forms = (vectors * np.sqrt(np.maximum(values, 0))).T.reshape(-1, *total.shape)
        return total @ root @ forms @ root.T @ total
    half = power(noise, 0.5)
    _, vectors = _leading(half @ (flat @ flat.T) @ half)
    return np.tensordot(vectors.T @ half, M, 1)


def _leading(matrix: Floats) -> tuple[Floats, Floats]:
    """Give the eigenvalues and vectors, less the smallest while their sum is negligible."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.cumsum(values) > _NEGLIGIBLE
    kept[-1] = True
    return values[kept], vectors[:, kept]


def _summed_products(left: Floats, right: Floats) -> Floats:
    """Give Σ_g left_g right_g, for two stacks of matrices."""
    return np.tensordot(left, right, ([0, 2], [0, 1]))
