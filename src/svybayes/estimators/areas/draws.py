"""The area-level model of Fay and Herriot, with effects that neighbours may share.

Given the effects' standard deviation and spatial share, everything else is normal. So those two are
put on a grid, and the draws are independent and exact up to its spacing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import brentq
from scipy.sparse import csc_array, csr_array, diags_array, eye_array, vstack
from scipy.sparse.linalg import SuperLU, splu
from scipy.special import expit, logit

from svybayes.errors import InputError
from svybayes.estimators.mixed.likelihood.quadrature import normal_rule
from svybayes.numerics.arrays import Floats, Ints

_SHARE_CELLS, _SD_CELLS = 12, 32
_WIDEST = np.linspace(-9, 3, 13)  # logs of the standard deviation
_DROP = 9  # in log density, beyond which the grid does not reach
_PRIOR_SD = 10.0  # of the standardised coefficients
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class AreaDraws:
    """Draws, one to a row, of the coefficients, of the two hyperparameters, and of each area."""

    coefficients: Floats
    sd: Floats
    spatial_share: Floats
    areas: Floats


@dataclass(frozen=True, eq=False)
class Structure:
    """Leroux's prior for the effects, scaled to have a variance of 1 about their own mean.

    Its precision is ``share`` times that of the differences between neighbours, plus the rest times
    the identity. It is proper on any map, with islands too.
    """

    differences: csr_array
    share: float

    @cached_property
    def root(self) -> csr_array:
        """A matrix whose cross product is the precision."""
        count = self.differences.shape[1]
        parts = [np.sqrt(self.share) * self.differences, np.sqrt(1 - self.share) * eye_array(count)]
        root = csr_array(vstack(parts))
        if not self.share:
            return root
        noise = np.random.default_rng(0).standard_normal((root.shape[0], 20 + 20_000 // count))
        draws = _factor(root.T @ root).solve(root.T @ noise)
        return csr_array(root * np.sqrt(draws.var(axis=0, ddof=1).mean()))

    @cached_property
    def precision(self) -> csc_array:
        """The precision matrix."""
        return csc_array(self.root.T @ self.root)

    @cached_property
    def log_determinant(self) -> float:
        """Its log determinant."""
        return _log_determinant(_factor(self.precision))


class _Conditional:
    """The normal posterior of the coefficients and effects, at one point of the grid."""

    def __init__(
        self, X: Floats, y: Floats, precisions: Floats, structure: Structure, log_sd: float
    ) -> None:
        self.X, self.precisions, self.structure, self.log_sd = X, precisions, structure, log_sd
        self.factor = _factor(structure.precision * np.exp(-2 * log_sd) + diags_array(precisions))
        table = np.column_stack([X, y])
        self.absorbed = self.factor.solve(table * precisions[:, None])
        products = (table.T * precisions) @ (table - self.absorbed)
        self.root = np.linalg.cholesky(products[:-1, :-1] + np.eye(X.shape[1]) / _PRIOR_SD**2)
        self.mean = cho_solve((self.root, True), products[:-1, -1])
        volume = structure.log_determinant - 2 * len(y) * log_sd - _log_determinant(self.factor)
        misfit = products[-1, -1] - products[:-1, -1] @ self.mean
        prior = log_sd - np.exp(log_sd)
        self.log_density = (volume - misfit) / 2 - np.log(np.diag(self.root)).sum() + prior

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw the coefficients and the areas' values, in pairs mirrored about their mean."""

        def noise(rows: int) -> Floats:
            half = rng.standard_normal((rows, (count + 1) // 2))
            return np.hstack([half, -half])[:, :count]

        root = self.structure.root
        beta = self.mean[:, None] + solve_triangular(self.root.T, noise(len(self.mean)))
        pulls = np.sqrt(self.precisions)[:, None] * noise(len(self.X))
        pulls += root.T @ noise(root.shape[0]) * np.exp(-self.log_sd)
        effects = self.absorbed[:, -1:] - self.absorbed[:, :-1] @ beta + self.factor.solve(pulls)
        return beta.T, (self.X @ beta + effects).T


def draw_areas(
    X: Floats,
    y: Floats,
    precisions: Floats,
    neighbours: Ints,
    count: int,
    rng: np.random.Generator,
    share_cells: int = _SHARE_CELLS,
) -> AreaDraws:
    """Draw from the posterior, given direct estimates `y` on a standardised scale.

    An area with no sample has a precision of zero. `neighbours` has a row for each adjacent pair.
    The standard deviation has an Exponential(1) prior, and the spatial share a uniform one.
    """
    rows, signs = np.repeat(np.arange(len(neighbours)), 2), np.tile([1.0, -1.0], len(neighbours))
    differences = csr_array((signs, (rows, neighbours.ravel())), shape=(len(neighbours), len(y)))
    # The prior changes fastest as the share nears 1, so the cells are narrowest there.
    edges = 1 - np.linspace(1, 0, share_cells + 1) ** 2 if len(neighbours) else np.zeros(2)
    structures = [Structure(differences, share) for share in (edges[1:] + edges[:-1]) / 2]
    widths = np.diff(edges) if len(neighbours) else np.ones(1)

    def heights(structures: list[Structure], logs: Floats) -> Floats:
        return np.array(
            [[_Conditional(X, y, precisions, s, x).log_density for x in logs] for s in structures]
        )

    logs = _WIDEST
    for _ in range(2):  # close in on the range that holds the posterior
        found = heights(structures[:: max(len(structures) - 1, 1)], logs)
        held = np.flatnonzero((found > found.max(axis=1, keepdims=True) - _DROP).any(axis=0))
        step = logs[1] - logs[0]
        logs = np.linspace(logs[held[0]] - step, logs[held[-1]] + step, len(logs))
    sds = np.linspace(np.exp(logs[0]), np.exp(logs[-1]), _SD_CELLS + 1)
    logs = np.log((sds[1:] + sds[:-1]) / 2)
    found = heights(structures, logs) - logs
    mass = (np.exp(found - found.max()) * widths[:, None]).ravel()
    cells = np.searchsorted(np.cumsum(mass) / mass.sum(), (np.arange(count) + 0.5) / count)
    parts = [
        _Conditional(X, y, precisions, structures[cell // len(logs)], logs[cell % len(logs)]).draw(
            int(size), rng
        )
        for cell, size in zip(*np.unique(cells, return_counts=True), strict=True)
    ]
    row, column = np.divmod(cells, len(logs))
    sd = sds[column] + rng.random(count) * (sds[1] - sds[0])
    share, order = edges[row] + rng.random(count) * np.diff(edges)[row], rng.permutation(count)
    beta, areas = (np.vstack(part)[order] for part in zip(*parts, strict=True))
    return AreaDraws(beta, sd[order], share[order], areas)


def draw_proportions(
    X: Floats,
    shares: Floats,
    sizes: Floats,
    neighbours: Ints,
    count: int,
    rng: np.random.Generator,
) -> tuple[AreaDraws, float]:
    """Draw log odds, less the overall log odds that is also returned, given effective `sizes`.

    Each area's binomial likelihood is replaced by the normal one that matches it over the area's
    posterior, which stays finite at a direct estimate of 0 or 1.
    """
    overall = float(logit(np.average(shares, weights=sizes)))
    mean = logit((shares * sizes + 2 * expit(overall)) / (sizes + 2)) - overall
    sd, (nodes, weights) = np.zeros(len(mean)), normal_rule(11)
    for last in np.arange(_ROUNDS) == _ROUNDS - 1:
        p = expit(overall + mean + nodes * sd)
        curvature = weights @ (p * (1 - p))
        y, precisions = mean + (shares - weights @ p) / curvature, sizes * curvature
        if not last:
            rough = draw_areas(X, y, precisions, neighbours, 400, rng, share_cells=3).areas
            mean, sd = rough.mean(axis=0), rough.std(axis=0)
    return draw_areas(X, y, precisions, neighbours, count, rng), overall


def benchmarked(draws: Floats, shares: Floats, target: float, log_odds: bool) -> Floats:
    """Shift the areas' draws so that their weighted posterior mean is `target`.

    Each area moves in proportion to its covariance with that mean, so a precise one moves little.
    """
    if log_odds and not 0 < target < shares.sum():
        raise InputError(
            "No proportions in the other areas can reach the benchmark, given those that are "
            "exact. Check the areas' sizes."
        )
    shown = expit if log_odds else np.asarray
    total = shown(draws) @ shares
    direction = (total - total.mean()) @ (draws - draws.mean(axis=0)) / len(draws) / total.std()

    def gap(distance: float) -> float:
        return float(shown(draws + distance * direction).mean(axis=0) @ shares - target)

    reach = 4 * (1 + abs(gap(0)) / total.std())
    return np.asarray(draws + brentq(gap, -reach, reach, xtol=1e-12) * direction)


def _factor(matrix: csc_array | csr_array) -> SuperLU:
    options = {"SymmetricMode": True}
    return splu(csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def _log_determinant(factor: SuperLU) -> float:
    return float(np.log(factor.U.diagonal()).sum())
