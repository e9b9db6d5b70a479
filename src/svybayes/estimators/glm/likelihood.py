"""A regression's exact log-likelihood, at a cost that does not grow with its rows.

Its quadratic expansion at the maximum is known from all the rows. Only the remainder has to be
evaluated again and again, and that comes almost wholly from the rows whose fitted values are least
certain. So those are all kept, with a systematic sample of the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from svybayes.adjust import Information
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.identification import rows_at_limit
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import inverse_root, quadratic, symmetric
from svybayes.numerics.newton import Mode

_LEAST_ROWS, _ROWS_EACH = 600, 12  # that are kept in all, and for each parameter
_MOST_ROWS = 3000  # that are kept of a large sample for many evaluations
_STEP = 0.1  # of a third derivative's differences, in posterior standard deviations


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The weighted log-likelihood of some `rows`, plus a quadratic for what they leave out."""

    rows: PseudoPosterior
    rest: Mode

    @classmethod
    def of(
        cls,
        density: PseudoPosterior,
        maximum: Mode,
        information: Information,
        covariance: Floats,
        unidentified: Floats,
        merged: bool = False,
    ) -> Self:
        """Choose the rows, given the derivatives at the maximum and the posterior's covariance.

        The rows that θ's `unidentified` directions move are left to the quadratic. Nothing about
        them is reported, and they would end the posterior in a cliff. Identical rows may be
        `merged`, which is worth a pass over them all before many evaluations.
        """
        kept, most = np.arange(len(density.y)), max(_LEAST_ROWS, _ROWS_EACH * len(covariance))
        most = max(most, min(len(kept) // 5, _MOST_ROWS)) if merged else most
        if unidentified.size:
            kept = kept[~rows_at_limit(density, information, unidentified).any(axis=1)]
        rows = (
            density if len(kept) == len(density.y) else density.of_rows(kept, density.weights[kept])
        )
        rows = rows.merged() if merged else rows
        if len(rows.y) > most:
            sizes = _sizes(density, maximum.theta, information, covariance)[kept]
            chosen, chances = _systematic(sizes, most)
            rows = density.of_rows(kept[chosen], density.weights[kept[chosen]] / chances)
            rows = _balanced(rows, 1 - chances, maximum) if merged else rows
        elif not unidentified.size:
            return cls(rows, Mode(maximum.theta, 0 * maximum.gradient, 0 * maximum.curvature))
        _, gradient, curvature = rows.likelihood_expansion(maximum.theta)
        rest = Mode(maximum.theta, maximum.gradient - gradient, maximum.curvature - curvature)
        return cls(rows, rest)

    def values(self, thetas: Floats) -> Floats:
        """Evaluate it at each row of `thetas`, up to a constant."""
        gaps = thetas - self.rest.theta
        rest = gaps @ self.rest.gradient - quadratic(gaps, self.rest.curvature) / 2
        return self.rows.log_likelihoods(thetas) + rest

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Give its value, its gradient and its negative Hessian."""
        height, gradient, curvature = self.rows.likelihood_expansion(theta)
        centre, slope, bend = self.rest
        gap = theta - centre
        height += float(gap @ slope - gap @ bend @ gap / 2)
        return height, gradient + slope - bend @ gap, curvature + bend

    def remainder_gradients(self, theta: Floats, axes: Floats) -> Callable[[Floats], Floats]:
        """Give the gradient of what its expansion at θ leaves out, along some axes from there."""
        expansion = cache(lambda: self.rows.likelihood_expansion(theta))

        def gradients(distances: Floats) -> Floats:
            (_, slope, curvature), gaps = expansion(), distances @ axes.T
            return (self.rows.likelihood_gradients(theta + gaps) - slope + gaps @ curvature) @ axes

        return gradients

    def bends(self, theta: Floats, axes: Floats) -> Floats:
        """Give the gradient of its second derivative along each of some axes, in a column each."""
        steps = _STEP * axes.T
        gradients = self.rows.likelihood_gradients(theta + np.vstack([0 * theta, steps, -steps]))
        up, down = np.split(gradients[1:] - gradients[0], 2)
        return np.nan_to_num((up + down).T, posinf=0, neginf=0) / _STEP**2

    def jeffreys_tilt(self, theta: Floats, covariance: Floats, tempering: Floats) -> Floats:
        """Give the gradient of Jeffreys's term, ½ log |H|, where the prior is the default.

        A skewed likelihood puts a vague prior's mean further out than its maximum, which doubles
        the bias of a sparse fit. This term brings the mean back, to first order. `covariance` is
        the posterior's, and `tempering` turns a score into the gradient of what the design knows.
        """
        prior = self.rows.prior
        if (default := prior.default) is None:
            return np.zeros(len(theta))
        default = np.pad(default, [(0, len(theta) - len(default)), (0, 0)])
        informed = np.linalg.solve(covariance, default)
        whiten = inverse_root(symmetric(default.T @ informed))
        axes = default @ whiten
        pull = tempering @ self.bends(theta, axes).sum(axis=1) / 2
        # It is no function of what a penalty holds, nor of a scale that it does not cover.
        own = np.abs(default).max(axis=1) > 1e-12
        own[: len(prior.location)] = prior.free
        return -informed @ whiten @ (pull @ axes) * own


def _sizes(
    density: PseudoPosterior, theta: Floats, information: Information, covariance: Floats
) -> Floats:
    """Gauge each row's part in the remainder, by its curvature, its score and its fit's sd."""
    sizes, scores = np.zeros(len(density.y)), density.derivatives(theta)
    for a, own in enumerate(information.runs):
        variances = np.full(len(sizes), covariance[own, own][0, 0])
        if a < len(density.X):
            for rows in row_blocks(len(sizes), len(covariance), least=1024):
                variances[rows] = quadratic(density.X[a][rows], covariance[own, own])
        # A separated row has no curvature at the maximum, but may have where the prior holds it.
        curvatures = np.abs(information.per_row[:, a, a]) + scores[:, a] ** 2
        variances = np.abs(variances)
        sizes += (curvatures + curvatures.mean() / 10) * variances * np.sqrt(variances)
    return sizes * density.weights


def _balanced(rows: PseudoPosterior, freedom: Floats, maximum: Mode) -> PseudoPosterior:
    """Rake the sampled rows' weights until their score total is that of all the rows.

    Along a flat ridge, what is left of it would otherwise tilt the tail.
    """
    for _ in range(3):
        scores = rows.scores(maximum.theta)
        lacking = maximum.gradient - rows.weights @ scores
        rates = np.linalg.lstsq(scores.T * (rows.weights * freedom) @ scores, lacking, 1e-6)[0]
        rows = replace(
            rows, weights=rows.weights * np.exp(np.clip(scores @ rates * freedom, -1, 1))
        )
    return rows


def _systematic(sizes: Floats, count: int) -> tuple[Ints, Floats]:
    """Sample in proportion to size, down the rows in order of it; and give each one's chance."""
    order = np.argsort(sizes)
    totals = np.cumsum(sizes[order])
    # The largest are certain to be kept, and leave their excess to the others.
    largest, places = sizes[order[: -count - 1 : -1]], count - np.arange(count)
    certain = int(np.argmin(largest * places > totals[: -count - 1 : -1]))
    spacing = totals[-certain - 1] / (count - certain)
    sampled = order[np.searchsorted(totals, (np.arange(count - certain) + 0.5) * spacing)]
    chances = np.append(sizes[sampled] / spacing, np.ones(certain))
    return np.append(sampled, order[len(order) - certain :]), chances
