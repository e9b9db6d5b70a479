"""A program's influence: from its surface where that is nearly normal, or else from its draws.

Throughout, a row's score is whitened: it is the gradient by z, where θ = centre + root z.
"""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from svybayes.adjust import Expansion, Influence, Information
from svybayes.errors import ConvergenceError
from svybayes.estimators.program.normal import NormalApproximation
from svybayes.estimators.program.surfaces import Quadratic, Surface
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import covariance_map, power
from svybayes.numerics.newton import find_mode

_NO_INFORMATION = 1e-4  # the likelihood's share of the curvature where only the prior speaks
_EXACT_FIT = 0.02  # scores this small beside the curvature come from rows fitted without error
_FADED = 0.05  # the share of its curvature that the likelihood keeps on the way to no maximum
_NEAR = 0.1**2  # a squared distance, in standard deviations, that one Newton step covers
_MAX_VALUES, _MAX_HELD = 300_000_000, 4_000_000  # of log_lik computed, and of curvatures kept


@dataclass(frozen=True, eq=False, kw_only=True)
class _ByUnit(Information):
    """Information that is known for whole PSUs, and shared among their rows by weight."""

    units: Ints
    curvatures: Floats

    @override
    def totals(self, rows: Ints) -> Floats:
        weights = self.weights_and_squares(rows)
        units = np.broadcast_to(self.units[rows], weights.shape).flatten()
        starts = np.arange(0, weights.size + 1, rows.shape[-1])
        shares = csr_array(
            (weights.ravel(), units, starts), (len(starts) - 1, len(self.curvatures))
        )
        shares.sum_duplicates()
        totals = shares @ self.curvatures.reshape(len(self.curvatures), -1)
        return np.reshape(totals, (*weights.shape[:-1], *self.curvatures.shape[1:]))


def near_normal(
    surface: Surface, normal: NormalApproximation, weights: Floats, units: Ints, by_row: bool
) -> Influence:
    """Expand the likelihood about its own maximum, and the prior about the posterior's mode.

    `by_row` says whether the rows have scores of their own, or only shares of their PSU's.
    """
    mode, root, identity = normal.mode, normal.root, np.eye(len(normal.mode))
    likelihood, prior = surface.parts(mode, root)
    # Curvature that a prior takes away is counted with the likelihood's.
    precision = power(prior.curvature, 1)
    H, empty = _floored(identity - precision)
    z, gradient = _maximum(surface, normal, likelihood, H, empty), likelihood.gradient
    top = mode + root @ z
    if z.any():
        _, gradient, curvature = surface.parts(top, root)[0]
        H, empty = _floored(curvature)
    gradient = gradient - empty @ (gradient @ empty)

    scores = surface.scores(top, root)
    information = Information.of_scores(scores, weights)
    if len(z) ** 2 * len(units) <= _MAX_VALUES and len(z) ** 2 * units.max() <= _MAX_HELD:
        totals = np.transpose([np.bincount(units, weights * each) for each in scores.T])
        parts = _expected(surface.curvatures(top, root), totals, np.bincount(units, weights))
        match = covariance_map(parts.sum(axis=0) + 1e-3 * H, H)
        parts = match @ parts @ match.T / np.bincount(units, weights)[:, None, None]
        information = _ByUnit(**vars(information), units=units, curvatures=parts)
    shares, axes = eigh(scores.T * weights @ scores, H)
    informed = np.sum(axes * (precision @ axes), axis=0) < 1
    return Influence(
        expansion=Expansion(z, gradient, H, prior.gradient - precision @ z, precision),
        scores=scores,
        information=information,
        mode=0 * z,
        model_curvature=identity,
        shift=mode,
        slope=root,
        constant=axes[:, (shares < _EXACT_FIT) & informed] if by_row else None,
        extra_variance=_NO_INFORMATION * empty @ empty.T,
    )


def far_from_normal(
    centre: Floats,
    root: Floats,
    scores: Floats,
    weights: Floats,
    squares: Floats,
    prior: Quadratic | None = None,
) -> Influence:
    """Take the posterior's curvature from the draws, and split off the `prior`'s if it is known.

    Whatever the scores' `squares` leave of the rest does not hang on the PSUs.
    """
    identity, origin = np.eye(len(root)), 0 * centre
    expansion = Expansion(origin, origin, identity)
    if prior is not None:
        H = _floored(identity - power(prior.curvature, 1))[0]
        expansion = Expansion(origin, -prior.gradient, H, prior.gradient, identity - H)
    return Influence(
        expansion=expansion,
        scores=scores,
        information=Information.of_scores(scores, weights),
        model_curvature=identity,
        shift=centre,
        slope=root,
        extra_variance=power(expansion.curvature - squares, 1),
    )


def summit(surface: Surface, start: NormalApproximation) -> NormalApproximation | None:
    """Give the normal approximation at a surface's mode, if it has one near the start."""
    try:
        found = find_mode(_Sum(surface, start), 0 * start.mode, 1e-5, longest=3, steps=10)
        root = np.linalg.cholesky(start.root @ np.linalg.solve(found.curvature, start.root.T))
    except (ConvergenceError, np.linalg.LinAlgError):
        return None
    return NormalApproximation(start.mode + start.root @ found.theta, root)


@dataclass(frozen=True, eq=False)
class _Sum:
    """A surface's likelihood by z: with its prior, or else with a ridge about z = 0."""

    surface: Surface
    frame: NormalApproximation
    ridge: Floats | None = None

    def expansion(self, z: Floats) -> tuple[float, Floats, Floats]:
        a, b = self.surface.parts(self.frame.mode + self.frame.root @ z, self.frame.root)
        if self.ridge is not None:
            b = Quadratic(float(-z @ self.ridge @ z / 2), -self.ridge @ z, self.ridge)
        return a.height + b.height, a.gradient + b.gradient, a.curvature + b.curvature


def _maximum(
    surface: Surface, normal: NormalApproximation, at_mode: Quadratic, H: Floats, empty: Floats
) -> Floats:
    """Find the likelihood's own maximum; or stay at the mode, if that is as good or it has none."""
    start, ridge = 0 * normal.mode, 1e-4 * H + empty @ empty.T
    if at_mode.gradient @ np.linalg.solve(H + ridge, at_mode.gradient) < _NEAR:
        return start
    try:
        found = find_mode(_Sum(surface, normal, ridge), start, 1e-5, steps=30)
    except ConvergenceError:
        return start
    return found.theta if eigh(found.curvature, H, eigvals_only=True)[0] > _FADED else start


def _expected(curvatures: Floats, scores: Floats, sizes: Floats) -> Floats:
    """Take out of each PSU's curvature the noise that its own score shows.

    A PSU of large residuals has a large curvature in a scale, which is no sign of its leverage.
    """
    flat, (count, size) = curvatures.reshape(len(sizes), -1), scores.shape
    if count > size + 2:
        spread = np.sqrt(sizes)[:, None]
        gaps = (flat - np.outer(sizes / sizes.sum(), flat.sum(axis=0))) / spread
        noise = scores / spread @ np.linalg.lstsq(scores / spread, gaps, rcond=1e-3)[0]
        # The adjusted R² of each entry, so that nothing goes which chance would explain as well.
        left = np.sum((gaps - noise) ** 2, axis=0) / (np.sum(gaps**2, axis=0) + 1e-300)
        flat = flat - noise * spread * np.clip(1 - left * (count - 1) / (count - 1 - size), 0, 1)
    return power(flat.reshape(curvatures.shape), 1)


def _floored(curvature: Floats) -> tuple[Floats, Floats]:
    """Keep a curvature positive, and give the directions in which it was not."""
    values, vectors = np.linalg.eigh(curvature)
    floored = vectors * np.maximum(values, _NO_INFORMATION) @ vectors.T
    return floored, vectors[:, values < _NO_INFORMATION]
