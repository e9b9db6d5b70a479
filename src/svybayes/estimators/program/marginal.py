"""Integrate out a program's latent parameters by Laplace's method, one PSU at a time.

A centred model's hyperparameters enter no row's ``log_lik``, only the latent effects' density. That
density is never seen by PSU, but its gradient is. Following the gradient from the prior's mode to
the posterior's gives each PSU's part of it, and the two curvatures give the rest of the integral.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from svybayes.engine.evaluator import Evaluator
from svybayes.errors import ConvergenceError
from svybayes.estimators.program.contract import Program
from svybayes.estimators.program.normal import STEP
from svybayes.estimators.program.surfaces import Quadratic, differenced, slopes
from svybayes.numerics.arrays import Bools, Floats, Ints

type Density = Callable[[Floats], tuple[Floats, Floats]]
"""Maps latent values, a row per point, to a log density and its gradient by them."""

_MAX_BLOCK = 40  # latent parameters that depend on each other, given θ
_SETTLED = 1e-16  # of the squared distance left to a mode, for each latent parameter
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_MAX_STEPS = 40


@dataclass(eq=False)
class Integrated:
    """The surface of θ alone. Latent values are held in units of their posterior spread.

    Attributes
    ----------
    units, owners
        The PSU of each row and of each latent parameter, from 0. The last owner has no rows.
    blocks, places
        The set of latent parameters that each one depends on given θ, and its place in that set.
    """

    program: Program
    once: Evaluator
    twice: Evaluator
    units: Ints
    latent: Bools
    owners: Ints
    spread: Floats
    blocks: Ints = field(init=False)
    places: Ints = field(init=False)
    _modes: list[Floats] = field(init=False)
    _last: tuple[bytes, tuple[Floats, Floats, Floats]] | None = field(init=False, default=None)

    def separated(self, point: Floats) -> Self | None:
        """Find the blocks from one draw; or give None if they are large, or cross PSUs."""
        density, at = (
            partial(self._posterior, point[~self.latent]),
            point[self.latent] / self.spread,
        )
        self._modes, base, count = [at, at], density(at[None])[1][0], len(at)
        ranks, edges = _ranks(self.owners), [np.tile(np.arange(count), (2, 1))]
        for rank in range(ranks.max() + 1):  # one parameter of every PSU moves at once
            moved = np.full(self.owners.max() + 1, -1)
            moved[self.owners[ranks == rank]] = np.flatnonzero(ranks == rank)
            change = density((at + 0.1 * (ranks == rank))[None])[1][0] - base
            felt = np.flatnonzero((np.abs(change) > 1e-8) & (moved[self.owners] >= 0))
            edges.append(np.array([felt, moved[self.owners[felt]]]))
        ends = np.hstack(edges)
        self.blocks = connected_components(coo_array((np.ones(ends.shape[1]), ends)))[1].astype(
            np.intp
        )
        self.places = _ranks(self.blocks)
        if self.places.max() >= _MAX_BLOCK:
            return None
        probe = np.random.default_rng(0).standard_normal(count)
        down, up = density(at + STEP * np.outer([-1, 1], probe))[1]
        expected = np.matvec(self._expansion(density, at)[2], self._by_block(probe))
        return (
            self
            if np.allclose(self._by_block(down - up) / (2 * STEP), expected, 0.01, 1e-3)
            else None
        )

    def parts(self, centre: Floats, root: Floats) -> tuple[Quadratic, Quadratic]:
        """Expand the weighted log-likelihood, and the log prior."""
        values, gradients, curvatures = self._differenced(centre, root)
        likelihood = Quadratic(values[:-1].sum(), gradients[:-1].sum(0), curvatures[:-1].sum(0))
        return likelihood, Quadratic(values[-1], gradients[-1], curvatures[-1])

    def scores(self, centre: Floats, root: Floats) -> Floats:
        """Share each PSU's score among its rows."""
        totals = np.bincount(self.units, self.program.weights[self.program.rows])
        return slopes(self._heights, centre, root)[self.units] / totals[self.units, None]

    def curvatures(self, centre: Floats, root: Floats) -> Floats:
        """Give each PSU's part of the likelihood's curvature."""
        return self._differenced(centre, root)[2][:-1]

    def _differenced(self, centre: Floats, root: Floats) -> tuple[Floats, Floats, Floats]:
        key = centre.tobytes() + root.tobytes()
        if self._last is None or self._last[0] != key:
            self._last = key, differenced(self._heights, centre, root)
        return self._last[1]

    def _heights(self, theta: Floats) -> Floats:
        """Give each PSU's marginal log-likelihood, and then the log prior of θ."""
        prior = partial(self._prior, theta)
        fitted, _, after = self._climb(partial(self._posterior, theta), self._modes[0])
        expected, height, before = self._climb(prior, self._modes[1])
        self._modes, count = [fitted, expected], self.units.max() + 1
        path = expected + np.outer((_NODES + 1) / 2, fitted - expected)
        drops = _WEIGHTS / 2 @ prior(path)[1] * (fitted - expected)
        volumes = np.where(self.places == 0, (before - after)[self.blocks] / 2, 0)
        rows = self.program.log_lik(self.once, self._points(theta, fitted[None]))[0]
        totals = np.bincount(self.units, self.program.weights[self.program.rows] * rows)
        totals = totals + np.bincount(self.owners, drops + volumes, count)[:count]
        return np.append(totals, height - before.sum() / 2)

    def _climb(self, density: Density, at: Floats) -> tuple[Floats, float, Floats]:
        """Give a mode, the log density there, and the log determinant of each block's curvature."""
        height, gradient, hessians = self._expansion(density, at)
        for _ in range(_MAX_STEPS):
            if not np.isfinite(hessians).all():
                break
            values, vectors = np.linalg.eigh(hessians)
            along = np.vecmat(self._by_block(gradient), vectors) / np.maximum(abs(values), 1e-12)
            step = np.matvec(vectors, along)[self.blocks, self.places]
            if gradient @ step < _SETTLED * len(at):
                if values.min() <= 0:
                    break
                return at, height, np.log(values).sum(axis=1)
            for _ in range(_MAX_STEPS):
                reached, gradient, hessians = self._expansion(density, at + step)
                if reached >= height - 1e-9 * (1 + abs(height)):
                    break
                step /= 2
            at, height = at + step, reached
        raise ConvergenceError("The latent parameters have no mode.")

    def _expansion(self, density: Density, at: Floats) -> tuple[float, Floats, Floats]:
        """Give the log density, its gradient, and each block's negative Hessian, padded with 1s."""
        steps = STEP * (self.places == np.arange(size := self.places.max() + 1)[:, None])
        heights, gradients = density(np.vstack([at, at - steps, at + steps]))
        down, up = np.split(gradients[1:], 2)
        hessians = np.tile(np.eye(size), (int(self.blocks.max()) + 1, 1, 1))
        hessians[self.blocks, self.places] = (down - up).T / (2 * STEP)
        return heights[0], gradients[0], (hessians + hessians.mT) / 2

    def _by_block(self, values: Floats) -> Floats:
        table = np.zeros((self.blocks.max() + 1, self.places.max() + 1))
        table[self.blocks, self.places] = values
        return table

    def _points(self, theta: Floats, latents: Floats) -> Floats:
        points = np.empty((len(latents), len(self.latent)))
        points[:, ~self.latent], points[:, self.latent] = theta, latents * self.spread
        return points

    def _posterior(self, theta: Floats, latents: Floats) -> tuple[Floats, Floats]:
        heights, gradients = self.once.density(self._points(theta, latents))
        return heights, gradients[:, self.latent] * self.spread

    def _prior(self, theta: Floats, latents: Floats) -> tuple[Floats, Floats]:
        once = self._posterior(theta, latents)
        heights, gradients = self.twice.density(self._points(theta, latents))
        return 2 * once[0] - heights, 2 * once[1] - gradients[:, self.latent] * self.spread


def _ranks(groups: Ints) -> Ints:
    """Give each member its place in its group, from 0."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
