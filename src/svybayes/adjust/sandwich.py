"""The adjusted posterior of θ, and what it implies for any function of θ.

Everything is held in whitened coordinates z, where θ = centre + root z and the pseudo-posterior's
curvature is the identity. Variances are then sums of well-scaled terms, however nearly collinear
the predictors are.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import orth, solve_triangular

from svybayes.adjust.correction import Correction, corrected
from svybayes.adjust.points import Points
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import covariance_map, inverse_root, quadratic

MAX_UNSUPPORTED_SHARE = 0.05
"""The share of a quantity's variance that may lie in directions the sample does not support."""

_CANCELLED = 1e-16  # a design effect so small means that the scores cancel in every stratum
_STEP = 1e-3  # in posterior standard deviations
_MAX_DF = 1e6
_STUCK = 1e-4  # the share of its linear variance that a quantity keeps when no point moves it


class Unsupported(StrEnum):
    """Why a quantity is not estimable."""

    SEPARATION = "not estimable: separation (the outcome never varies in some of its rows)"
    SINGLE_PSU = "not estimable: it rests on a single PSU"
    NO_VARIATION = "not estimable: its rows show no sampling variation"


@dataclass(frozen=True, eq=False, kw_only=True)
class Sandwich(Correction):
    """The centre of θ and its covariance under the design. `design_sandwich` makes one.

    Its correction for few PSUs is for combinations of z.

    Attributes
    ----------
    centre, peak, mode
        The adjusted posterior's mean and its mode; and the pseudo-posterior's mode.
    root
        The lower Cholesky factor of the pseudo-posterior's inverse curvature. Once draws are
        adjusted any root will do, so a sandwich is carried to functions of θ by putting their
        values and `gradients` in these fields.
    anchor, gain
        A row whose score is u at θ = `anchor` moves z by ``u @ gain`` for each unit of its weight.
    sampling_variance
        The design's variance of those moves' total.
    other_variance
        The rest of the covariance, which does not hang on the PSUs: chiefly the priors' share.
    unsupported
        For each reason, columns F such that a quantity has variance |gradient F|² for that reason.
    points
        Points z that stand for the posterior, if it is not normal.
    is_rough
        Whether it is not normal, and yet has no points because it could not be sampled.
    """

    centre: Floats
    peak: Floats
    mode: Floats
    root: Floats
    anchor: Floats
    gain: Floats
    sampling_variance: Floats
    other_variance: Floats
    unsupported: dict[Unsupported, Floats]
    points: Points | None = None
    is_rough: bool = False

    @cached_property
    def covariance(self) -> Floats:
        """The sandwich itself, before any correction for few PSUs."""
        return self.sampling_variance + self.other_variance

    def whiten(self, theta: Floats) -> Floats:
        """Map θ, with a row per draw, to z."""
        return solve_triangular(self.root, (theta - self.centre).T, lower=True).T

    def restore(self, z: Floats) -> Floats:
        """Map z, with a row per draw, to θ."""
        return self.centre + z @ self.root.T

    def held_at_limits(self, theta: Floats) -> Floats:
        """Put θ, with a row per draw, back at its peak in the directions of separation.

        The likelihood rules out one side of each and is flat along the other. A normal spread would
        cross to the first, and give a level that has no events a risk near 1.
        """
        span = self.unsupported[Unsupported.SEPARATION]
        if not span.size:
            return theta
        basis, z = orth(span), self.whiten(theta) - self.whiten(self.peak[None])
        return theta - z @ basis @ (self.root @ basis).T

    def gradients(self, function: Callable[[Floats], Floats]) -> Floats:
        """Differentiate a function of θ by z, giving a row for each quantity that it returns."""
        steps = _STEP * np.eye(self.root.shape[1])
        return (function(self.restore(steps)) - function(self.restore(-steps))).T / (2 * _STEP)

    def along(self, basis: Floats) -> Self:
        """Keep the z that some orthonormal columns span, and leave out any points.

        A function that the other directions do not move has the same `Quantities` in it, at a cost
        that grows with the square of the number of columns.
        """
        others = ("df", "skew_basis", "skew_forms")
        names = [each.name for each in fields(Correction) if each.name not in others]
        matrices: dict[str, Any] = {
            name: basis.T @ (getattr(self, name) @ basis)
            for name in (*names, "sampling_variance", "other_variance")
        }
        matrices["skew_basis"] = basis.T @ self.skew_basis
        spans = {reason: basis.T @ span for reason, span in self.unsupported.items()}
        root, gain = self.root @ basis, self.gain @ basis
        return replace(self, **matrices, root=root, gain=gain, unsupported=spans, points=None)

    def jointly(self, gradients: Floats) -> tuple[Floats, float]:
        """Give several quantities' corrected covariance, and the df of a Wishart as noisy as it.

        Neither depends on which combinations of them are named.
        """

        def of(matrix: Floats) -> Floats:
            return gradients @ matrix @ gradients.T

        expected, other, count = of(self.expected), of(self.other_variance), len(gradients)
        floor = 1e-10 * (expected + other)
        expected, retained = expected + floor, of(self.retained) + floor
        root = inverse_root(retained + other)
        parts = root.T @ of(self.satterthwaite_forms) @ root
        noise = np.sum(parts**2) + np.sum(np.trace(parts, 0, 1, 2) ** 2)
        share = min(np.trace(np.linalg.solve(expected, retained)) / count, 1)
        df = min(share * count * (count + 1) / noise, self.df)
        covariance = corrected(of(self.sampling_variance), expected, retained) + other
        if (points := self.points) and points.stepped and points.linear is not None:
            linear, exact = (of(each.T @ each) for each in (points.linear, points.tailed))
            stretch = covariance_map(linear, exact + _STUCK * linear)
            covariance = stretch @ covariance @ stretch.T
        return covariance, float(df)

    def reasons(self, gradients: Floats) -> list[Unsupported | None]:
        """Say why each quantity is not estimable, or None where it is."""
        working = quadratic(gradients, self.expected + self.other_variance)
        found = np.full(len(gradients), None)
        floor = _CANCELLED * np.vecdot(gradients, gradients)
        cancelled = quadratic(gradients, self.sampling_variance) <= floor
        found[cancelled & (quadratic(gradients, self.expected) >= working / 2)] = (
            Unsupported.NO_VARIATION
        )
        # The other variance stands in for the sampling variance there, so they are counted twice.
        for reason, span in reversed(self.unsupported.items()):
            found[2 * _along(gradients, span) > MAX_UNSUPPORTED_SHARE * working] = reason
        return found.tolist()

    def joint_reason(self, gradients: Floats) -> Unsupported | None:
        """Say why some combination of the quantities is not estimable, or None if all are."""
        basis = orth(gradients.T)
        # If any combination fails a check, then so does one of these extreme ones.
        forms = [span @ span.T for span in self.unsupported.values()] + [self.sampling_variance]
        extremes = np.hstack([basis @ np.linalg.eigh(basis.T @ f @ basis)[1] for f in forms])
        return next(filter(None, self.reasons(extremes.T)), None)


def satterthwaite(sampling: Floats, df: Floats, other: Floats) -> Floats:
    """Give the degrees of freedom of an estimated variance plus one that is known."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.minimum(np.nan_to_num(df * (1 + other / sampling) ** 2, nan=1), _MAX_DF)


def _along(gradients: Floats, span: Floats) -> Floats:
    return np.sum((gradients @ span) ** 2, axis=1)
