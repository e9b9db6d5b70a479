"""The block Cholesky factor of the precision matrix of all effects and coefficients.

With that matrix A = LL′, and D the diagonal matrix of the groups' weights, the effects have the
covariance L⁻ᵀDL⁻¹. A group's weight multiplies its whole likelihood, so it must be divided out of
what that group's rows say about its own effect.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.sparse import csr_array

from svybayes.estimators.mixed.likelihood.layout import Layout
from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Level:
    """One nested term's part of the factor.

    Attributes
    ----------
    inverse_root, with_ancestors, with_fixed
        With a leading axis over its groups.
    with_crossed
        For each of a group's effects, a matrix of groups by crossed effects; or none.
    """

    inverse_root: Floats
    with_ancestors: Floats
    with_fixed: Floats
    with_crossed: list[csr_array]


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
        self.layout, self.levels, cut = layout, list[Level](), layout.n_crossed
        own, fixed, corner = _cross_products(layout, curvature)
        linked = _linked_products(layout, curvature)
        for depth, term in enumerate(layout.nested):
            q = term.width
            inverse = _inverse_root(
                own[:, :q, :q] + term.weights[:, None, None] * precisions[depth]
            )
            level = Level(inverse, times(inverse, own[:, :q, q:]), times(inverse, fixed[:, :q]), [])
            self.levels.append(level)
            flat = level.with_fixed.reshape(len(term) * q, -1)
            corner[cut:, cut:] -= flat.T @ flat
            if cut:
                linked = self._eliminate_links(depth, linked, corner)
            if depth < len(layout.parents):
                above = level.with_ancestors.mT
                own = self._up(depth, own[:, q:, q:] - times(above, level.with_ancestors))
                fixed = self._up(depth, fixed[:, q:] - times(above, level.with_fixed))

        crossed = zip(layout.starts, layout.crossed, precisions[len(layout.nested) :], strict=False)
        for start, term, precision in crossed:
            corner[diagonal_blocks(start, len(term), term.width)] += (
                term.weights[:, None, None] * precision
            )
        corner[cut:, cut:] += prior
        corner[:cut, cut:] = corner[cut:, :cut].T
        # On small matrices, SciPy's wrappers of LAPACK take ten times as long as the work.
        self.root, failed = dpotrf(corner.T, lower=1, overwrite_a=1)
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
        layout, parts, cut = self.layout, [], self.layout.n_crossed
        totals = (layout.inner_totals @ outer).reshape(len(layout.terms[0]), -1, 1)
        if outer is not scores:
            q = layout.terms[0].width
            totals[:, :q] = (layout.inner_totals @ scores).reshape(totals.shape)[:, :q]
        border = outer @ layout.X + pull
        if layout.crossed:
            border = np.concatenate([layout.border_totals @ outer, border])
        for depth, (term, level) in enumerate(zip(layout.nested, self.levels, strict=True)):
            part = times(level.inverse_root, totals[:, : term.width])
            parts.append(part)
            border[cut:] -= part.ravel() @ level.with_fixed.reshape(part.size, -1)
            for a, matrix in enumerate(level.with_crossed):
                border[:cut] -= matrix.T @ part[:, a, 0]
            if depth < len(layout.parents):
                rest = totals[:, term.width :] - times(level.with_ancestors.mT, part)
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

    def _eliminate_links(self, depth: int, linked: Floats, corner: Floats) -> Floats:
        """Finish a level, and take its part out of the `corner`'s columns for the crossed effects.

        `linked` has the products at its links. What is left of them is returned for the next.
        """
        layout, level, cut = self.layout, self.levels[depth], self.layout.n_crossed
        links, q = layout.links[depth], layout.nested[depth].width
        values = times(level.inverse_root[links.groups], linked[:, :q, None])
        for a in range(q):
            level.with_crossed.append(matrix := links.matrix(values[:, a, 0]))
            transposed = matrix.T.tocsr()
            corner[:cut, :cut] -= (transposed @ matrix).toarray()
            corner[cut:, :cut] -= (transposed @ level.with_fixed[:, a]).T
        if depth == len(layout.parents):
            return linked[:, q:]
        rest = linked[:, q:] - times(level.with_ancestors.mT[links.groups], values)[..., 0]
        return _by_link(layout.parent_links[depth], rest.T)

    def _substituted(self, parts: Sequence[Floats], border: Floats) -> tuple[list[Floats], Floats]:
        layout, effects = self.layout, []
        crossed, coefficients = layout.split(border)
        above = np.zeros((len(layout.nested[-1]), 0, border.shape[1]))
        for depth in reversed(range(len(self.levels))):
            level, part = self.levels[depth], parts[depth]
            flat = level.with_fixed.reshape(-1, len(coefficients))
            rest = part - (flat @ coefficients).reshape(part.shape)
            for a, matrix in enumerate(level.with_crossed):
                rest[:, a] -= matrix @ border[: layout.n_crossed]
            if depth < len(layout.parents):
                above = above[layout.parents[depth]]
                rest -= times(level.with_ancestors, above)
            effects.append(times(level.inverse_root.mT, rest))
            if depth:
                above = np.hstack([effects[-1], above])
        return effects[::-1] + crossed, coefficients

    def _up(self, depth: int, values: Floats) -> Floats:
        """Add up the values of the groups at one depth, by their parent."""
        totals = self.layout.children[depth] @ values.reshape(len(values), -1)
        return np.asarray(totals.reshape(-1, *values.shape[1:]))


def _cross_products(layout: Layout, curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """Multiply the nested columns by themselves and by the fixed ones, and the border by itself.

    The last lacks the block above its diagonal, of the crossed columns by the fixed ones.
    """
    count, width, cut = len(layout.terms[0]), layout.Z.shape[1], layout.n_crossed
    weighted = layout.dense * curvature[:, None]
    products = (layout.inner_totals @ weighted).reshape(count, width, -1)
    own, fixed, weighted_x = products[..., :width], products[..., width:], weighted[:, width:]
    if not cut:
        return own, fixed, layout.X.T @ weighted_x
    corner = np.zeros((size := cut + layout.X.shape[1], size))
    for places, values in zip(layout.places.T, layout.values.T * curvature, strict=True):
        entries = size * places[:, None] + layout.places
        np.add.at(corner.reshape(-1), entries.ravel(), (values[:, None] * layout.values).ravel())
    corner[cut:, :cut] = (layout.border_totals @ weighted_x).T
    corner[cut:, cut:] = layout.X.T @ weighted_x
    return own, fixed, corner


def _linked_products(layout: Layout, curvature: Floats) -> Floats:
    """Multiply the nested columns by the crossed ones, with a row for each innermost link."""
    if not layout.crossed:
        return np.zeros((0, layout.Z.shape[1]))
    by_row = (layout.values * (curvature * column)[:, None] for column in layout.Z.T)
    return _by_link(layout.links[0].of_rows, by_row)


def _by_link(links: Ints, columns: Iterable[Floats]) -> Floats:
    return np.column_stack([np.bincount(links.ravel(), each.ravel()) for each in columns])


def diagonal_blocks(start: int, count: int, width: int) -> tuple[Ints, Ints]:
    """Index the blocks of `count` groups on a matrix's diagonal, from its row `start`."""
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


def times(left: Floats, right: Floats) -> Floats:
    """Multiply two stacks of matrices, quickly where they have one effect in common."""
    return left * right if left.shape[-1] == 1 else left @ right
