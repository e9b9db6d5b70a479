"""The block Cholesky factor of the precision matrix of all effects and coefficients.

With that matrix A = LL′, and D the diagonal matrix of the groups' weights, the effects have the
covariance L⁻ᵀDL⁻¹. A group's weight multiplies its whole likelihood, so it must be divided out of
what that group's rows say about its own effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError
from scipy.linalg.lapack import dpotrf, dtrtri, dtrtrs

from svybayes.estimators.mixed.likelihood.layout import Layout
from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Level:
    """One nested term's part of the factor, with a leading axis over its groups."""

    inverse_root: Floats
    with_ancestors: Floats
    with_border: Floats


@dataclass(frozen=True, eq=False)
class Spread:
    """The variances of each term's effects by group, of the coefficients, and of each row's η."""

    effects: list[Floats]
    coefficients: Floats
    rows: Floats


class Factor:
    """The factor of Σ_j curvature_j c_j c_j′ plus the priors' precisions, c_j a row's columns.

    Parameters
    ----------
    layout
        The columns.
    curvature
        Each row's weighted curvature.
    precisions
        The precision matrix of one group's effects, for each term.
    prior, weight
        The coefficients' weighted prior precision, and their weight in D.
    """

    def __init__(
        self,
        layout: Layout,
        curvature: Floats,
        precisions: Sequence[Floats],
        prior: Floats,
        weight: float,
    ) -> None:
        self.layout, self.levels = layout, []
        own, border, corner = _cross_products(layout, curvature)
        for depth, term in enumerate(layout.nested):
            q = term.width
            inverse = _inverse_root(
                own[:, :q, :q] + term.weights[:, None, None] * precisions[depth]
            )
            level = Level(inverse, _times(inverse, own[:, :q, q:]), _times(inverse, border[:, :q]))
            self.levels.append(level)
            flat = level.with_border.reshape(len(term) * q, -1)
            corner -= flat.T @ flat
            if depth < len(layout.parents):
                above = level.with_ancestors.mT
                own = self._up(depth, own[:, q:, q:] - _times(above, level.with_ancestors))
                border = self._up(depth, border[:, q:] - _times(above, level.with_border))

        crossed = zip(layout.starts, layout.crossed, precisions[len(layout.nested) :], strict=False)
        for start, term, precision in crossed:
            corner[_diagonal_blocks(start, len(term), term.width)] += (
                term.weights[:, None, None] * precision
            )
        corner[layout.n_crossed :, layout.n_crossed :] += prior
        # On small matrices, SciPy's wrappers of LAPACK take ten times as long as the work.
        self.root, failed = dpotrf(corner, lower=1)
        if failed:
            raise LinAlgError("The precision matrix is not positive definite.")
        weights = [np.repeat(term.weights, term.width) for term in layout.crossed]
        self.border_weights = np.concatenate([*weights, np.full(len(prior), weight)])

    @property
    def coefficient_root(self) -> Floats:
        """The Cholesky factor of the coefficients' curvature, with the effects eliminated."""
        return self.root[self.layout.n_crossed :, self.layout.n_crossed :]

    def forward(self, scores: Floats, outer: Floats, pull: Floats) -> tuple[list[Floats], Floats]:
        """Apply L⁻¹ to the totals of the rows' `scores`, plus the prior's `pull`.

        All but the innermost term total `outer` instead.
        """
        layout, parts = self.layout, []
        totals = (layout.inner_totals @ outer).reshape(len(layout.terms[0]), -1, 1)
        if outer is not scores:
            q = layout.terms[0].width
            totals[:, :q] = (layout.inner_totals @ scores).reshape(totals.shape)[:, :q]
        border = outer @ layout.X + pull
        if layout.crossed:
            border = np.concatenate([layout.border_totals @ outer, border])
        for depth, (term, level) in enumerate(zip(layout.nested, self.levels, strict=True)):
            part = _times(level.inverse_root, totals[:, : term.width])
            parts.append(part)
            border -= part.ravel() @ level.with_border.reshape(part.size, -1)
            if depth < len(layout.parents):
                rest = totals[:, term.width :] - _times(level.with_ancestors.mT, part)
                totals = self._up(depth, rest)
        return parts, dtrtrs(self.root, border[:, None], lower=1)[0]

    def backward(self, parts: Sequence[Floats], border: Floats) -> tuple[list[Floats], Floats]:
        """Apply L⁻ᵀ, giving each term's effects and the coefficients; the last axis is kept."""
        return self._substituted(parts, dtrtrs(self.root, border, lower=1, trans=1)[0])

    def given(self, coefficients: Floats, rng: np.random.Generator | None = None) -> list[Floats]:
        """Give the shift in the effects for each column of shifts in the coefficients.

        With `rng`, the effects are drawn from their distribution around that shift.
        """
        layout, count, cut = self.layout, coefficients.shape[1], self.layout.n_crossed

        def noise(weights: Floats, *shape: int) -> Floats:
            if rng is None:
                return np.zeros((len(weights), *shape))
            return (rng.standard_normal((*shape[::-1], len(weights))) * np.sqrt(weights)).T

        border = coefficients
        if cut:
            rest = noise(self.border_weights[:cut], count) - self.root[cut:, :cut].T @ coefficients
            crossed = dtrtrs(self.root[:cut, :cut], rest, lower=1, trans=1)[0]
            border = np.vstack([crossed, coefficients])
        parts = [noise(term.weights, term.width, count) for term in layout.nested]
        return self._substituted(parts, border)[0]

    def inner_root(self) -> Floats:
        """Give a root of the covariance of each innermost group's effects, given all else."""
        weights = self.layout.terms[0].weights
        return np.asarray(self.levels[0].inverse_root.mT * np.sqrt(weights)[:, None, None])

    def entropies(self) -> tuple[list[Floats], float]:
        """Give the log of the volume that each group's effects fill, and the coefficients'."""
        layout, volumes = self.layout, []
        for term, level in zip(layout.nested, self.levels, strict=True):
            logs = np.log(np.diagonal(level.inverse_root, axis1=1, axis2=2)).sum(axis=1)
            volumes.append(logs + term.width * np.log(term.weights) / 2)
        logs = np.log(np.sqrt(self.border_weights) / np.diag(self.root))
        crossed, coefficients = layout.split(logs[:, None])
        return volumes + [part.sum(axis=(1, 2)) for part in crossed], float(coefficients.sum())

    def spread(self) -> Spread:
        """Give the parts of the covariance matrix that the likelihood needs."""
        layout, cut = self.layout, self.layout.n_crossed
        root = dtrtri(self.root, lower=1)[0].T * np.sqrt(self.border_weights)
        corner = root @ root.T
        # A group's effects and its ancestors' are `slope` times the border, plus their own noise.
        effects, count = [], len(layout.nested[-1])
        noise, slope = np.zeros((count, 0, 0)), np.zeros((count, 0, len(root)))
        for depth in reversed(range(len(self.levels))):
            term, level = layout.nested[depth], self.levels[depth]
            if depth < len(layout.parents):
                noise, slope = noise[layout.parents[depth]], slope[layout.parents[depth]]
            back = level.inverse_root.mT
            own = _times(back, level.inverse_root) * term.weights[:, None, None]
            own_slope = -_times(back, level.with_border)
            if noise.size:
                on_ancestors = -_times(back, level.with_ancestors)
                shared = _times(on_ancestors, noise)
                own += _times(shared, on_ancestors.mT)
                own = np.block([[own, shared], [shared.mT, noise]])
                own_slope = np.hstack([own_slope + _times(on_ancestors, slope), slope])
            noise, slope = own, own_slope
            with_border = (slope.reshape(-1, len(root)) @ corner).reshape(slope.shape)
            joint = noise + np.einsum("gam,gbm->gab", with_border, slope)
            effects.append(joint[:, : term.width, : term.width])

        flat = len(joint) * joint.shape[1]
        rows = _row_products(layout.by_inner @ joint.reshape(flat, -1), layout.Z)
        with_x = 2 * (layout.by_inner @ with_border[:, :, cut:].reshape(flat, -1))
        with_x += layout.X @ corner[cut:, cut:]
        if cut:
            with_x += 2 * (layout.border @ corner[:cut, cut:])
        rows += _row_products(with_x, layout.X)
        for places, values in zip(layout.places.T, layout.values.T, strict=True):
            nested = _row_products(with_border[layout.terms[0].codes, :, places], layout.Z)
            crossed = _row_products(corner[places[:, None], layout.places], layout.values)
            rows += values * (2 * nested + crossed)
        crossed_effects = [
            corner[_diagonal_blocks(start, len(term), term.width)]
            for start, term in zip(layout.starts, layout.crossed, strict=False)
        ]
        return Spread(effects[::-1] + crossed_effects, corner[cut:, cut:], rows)

    def _substituted(self, parts: Sequence[Floats], border: Floats) -> tuple[list[Floats], Floats]:
        layout, effects = self.layout, []
        above = np.zeros((len(layout.nested[-1]), 0, border.shape[1]))
        for depth in reversed(range(len(self.levels))):
            level, part = self.levels[depth], parts[depth]
            rest = part - (level.with_border.reshape(-1, len(border)) @ border).reshape(part.shape)
            if depth < len(layout.parents):
                above = above[layout.parents[depth]]
                rest -= _times(level.with_ancestors, above)
            effects.append(_times(level.inverse_root.mT, rest))
            if depth:
                above = np.hstack([effects[-1], above])
        crossed, coefficients = layout.split(border)
        return effects[::-1] + crossed, coefficients

    def _up(self, depth: int, values: Floats) -> Floats:
        """Add up the values of the groups at one depth, by their parent."""
        totals = self.layout.children[depth] @ values.reshape(len(values), -1)
        return np.asarray(totals.reshape(-1, *values.shape[1:]))


def _cross_products(layout: Layout, curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """Multiply the nested columns by themselves and by the border, and the border by itself."""
    count, width, cut = len(layout.terms[0]), layout.Z.shape[1], layout.n_crossed
    weighted = layout.dense * curvature[:, None]
    products = (layout.inner_totals @ weighted).reshape(count, width, -1)
    own, border, corner = products[..., :width], products[..., width:], layout.X.T @ weighted
    if not cut:
        return own, border, corner[:, width:]
    sparse = layout.border.copy()
    sparse.data *= np.repeat(curvature, layout.places.shape[1])
    with_crossed = (layout.inner_totals @ sparse).toarray().reshape(count, width, cut)
    with_x = sparse.T @ layout.X
    corner = np.block(
        [[(layout.border_totals @ sparse).toarray(), with_x], [with_x.T, corner[:, width:]]]
    )
    return own, np.concatenate([with_crossed, border], axis=2), corner


def _diagonal_blocks(start: int, count: int, width: int) -> tuple[Ints, Ints]:
    places = start + np.arange(count * width).reshape(count, width)
    return places[:, :, None], places[:, None, :]


def _inverse_root(blocks: Floats) -> Floats:
    if blocks.shape[1] == 1:  # LAPACK's overhead for each block would dwarf the work
        return blocks**-0.5
    if blocks.shape[1] > 2:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(blocks)), dtype=np.float64)
    inverse, slope = np.zeros_like(blocks), blocks[:, 1, 0] / blocks[:, 0, 0]
    inverse[:, 0, 0] = blocks[:, 0, 0] ** -0.5
    inverse[:, 1, 1] = (blocks[:, 1, 1] - slope * blocks[:, 1, 0]) ** -0.5
    inverse[:, 1, 0] = -slope * inverse[:, 1, 1]
    return inverse


def _times(left: Floats, right: Floats) -> Floats:
    return left * right if left.shape[-1] == 1 else left @ right


def _row_products(left: Floats, right: Floats) -> Floats:
    return np.asarray((left * right) @ np.ones(left.shape[1]))  # quicker than summing short rows
