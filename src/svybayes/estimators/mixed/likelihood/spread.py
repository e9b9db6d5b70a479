"""The variances and covariances that the likelihood needs, from the factor of the precision.

The whole covariance matrix is far too large. Takahashi's recursion gives just its entries at which
the precision is not zero, from the border down to the innermost groups: given the border and their
ancestors, a group's effects are a linear function of those, plus noise of their own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dlauum, dtrtri

from svybayes.estimators.mixed.likelihood.factor import Factor, Level, diagonal_blocks, times
from svybayes.estimators.mixed.likelihood.layout import Layout, Links
from svybayes.numerics.arrays import Floats

_AT_ONCE = 1_000_000  # entries of a matrix of groups by crossed effects


@dataclass(frozen=True, eq=False)
class Spread:
    """The variances of each term's effects by group, of the coefficients, and of each row's η."""

    effects: list[Floats]
    coefficients: Floats
    rows: Floats


class _Lineage(NamedTuple):
    """The covariances of the effects of each group and its ancestors.

    They are with each other, with the coefficients, and, by link, with the crossed effects.
    """

    joint: Floats
    with_fixed: Floats
    with_crossed: Floats


def spread_of(factor: Factor) -> Spread:
    """Give the parts of the covariance matrix that the likelihood needs."""
    layout, cut, corner = factor.layout, factor.layout.n_crossed, _border_covariance(factor)
    lineage, effects = None, []
    for depth in reversed(range(len(layout.nested))):
        lineage, width = _descend(factor, depth, corner, lineage), layout.nested[depth].width
        effects.append(lineage.joint[:, :width, :width])
    assert lineage is not None
    crossed = [
        corner[diagonal_blocks(start, len(term), term.width)]
        for start, term in zip(layout.starts, layout.crossed, strict=False)
    ]
    rows = _row_variances(layout, lineage, corner)
    return Spread(effects[::-1] + crossed, corner[cut:, cut:].copy(), rows)


def _border_covariance(factor: Factor) -> Floats:
    root = dtrtri(factor.root, lower=1)[0]
    root *= np.sqrt(factor.border_weights)[:, None]
    lower = dlauum(root, lower=1, overwrite_c=1)[0]  # a third of the work of root.T @ root
    covariance = np.add(lower, lower.T, order="C")
    covariance.reshape(-1)[:: len(lower) + 1] /= 2
    return np.asarray(covariance)


def _descend(factor: Factor, depth: int, corner: Floats, above: _Lineage | None) -> _Lineage:
    """Give one nested term's covariances, from the border's and those of the term `above` it.

    Its effects are ``back @ (noise - tie)``, where the tie is the sum of the level's other blocks,
    each times the effects or coefficients that it is with.
    """
    layout, level, cut = factor.layout, factor.levels[depth], factor.layout.n_crossed
    back, flat = level.inverse_root.mT, level.with_fixed.reshape(-1, len(corner) - cut)
    tie_fixed = (flat @ corner[cut:, cut:]).reshape(level.with_fixed.shape)
    with_crossed = tie_crossed = np.zeros((0, 0))
    if cut:
        links = layout.links[depth]
        tie_crossed, by_crossed = _ties_through_the_border(level, links, corner)
        tie_fixed += by_crossed
    if above is not None:
        parents = layout.parents[depth]
        by_link = above.with_crossed[layout.parent_links[depth]] if cut else with_crossed
        above = _Lineage(above.joint[parents], above.with_fixed[parents], by_link)
        tie_fixed += times(level.with_ancestors, above.with_fixed)
        if cut:
            tie_crossed += np.vecdot(
                level.with_ancestors[links.groups], above.with_crossed[:, None]
            )
    with_fixed = -times(back, tie_fixed)
    if cut:
        with_crossed = -np.vecdot(back[links.groups], tie_crossed[:, None])

    def tie_with(their_fixed: Floats, their_crossed: Floats) -> Floats:
        """Give the covariance of the tie's border with effects that have these covariances."""
        total = np.einsum("gap,gbp->gab", level.with_fixed, their_fixed)
        for a, matrix in enumerate(level.with_crossed):
            total[:, a] += links.total(matrix.data[:, None] * their_crossed)
        return np.asarray(total)

    noise = level.inverse_root * layout.nested[depth].weights[:, None, None]
    tie_own = tie_with(with_fixed, with_crossed)
    if above is None:
        return _Lineage(times(back, noise - tie_own), with_fixed, with_crossed)
    tie_above = tie_with(above.with_fixed, above.with_crossed)
    shared = -times(back, tie_above + times(level.with_ancestors, above.joint))
    own = times(back, noise - tie_own - times(level.with_ancestors, shared.mT))
    return _Lineage(
        np.hstack([np.dstack([own, shared]), np.dstack([shared.mT, above.joint])]),
        np.hstack([with_fixed, above.with_fixed]),
        np.hstack([with_crossed, above.with_crossed]),
    )


def _ties_through_the_border(level: Level, links: Links, corner: Floats) -> tuple[Floats, Floats]:
    """Give the covariance of the border's part of each tie with its linked effects.

    Also give that of the crossed effects' part with the coefficients.
    """
    count, _, n_fixed = level.with_fixed.shape
    cut, step = len(corner) - n_fixed, max(_AT_ONCE // len(corner), 1)
    with_linked = np.vecdot(level.with_fixed[links.groups], corner[links.effects, None, cut:])
    with_fixed = np.empty_like(level.with_fixed)
    for a, matrix in enumerate(level.with_crossed):
        for start in range(0, count, step):
            groups = slice(start, end := min(start + step, count))
            own = slice(links.starts[start], links.starts[end])
            products = (matrix if step >= count else matrix[groups]) @ corner[:cut]
            with_linked[own, a] += products[links.groups[own] - start, links.effects[own]]
            with_fixed[groups, a] = products[:, cut:]
    return with_linked, with_fixed


def _row_variances(layout: Layout, inner: _Lineage, corner: Floats) -> Floats:
    cut, flat = layout.n_crossed, layout.by_inner.shape[1]
    rows = _row_products(layout.by_inner @ inner.joint.reshape(flat, -1), layout.Z)
    with_x = 2 * (layout.by_inner @ inner.with_fixed.reshape(flat, -1))
    with_x += layout.X @ corner[cut:, cut:]
    if cut:
        with_x += 2 * (layout.border @ corner[:cut, cut:])
        columns = zip(layout.links[0].of_rows.T, layout.places.T, layout.values.T, strict=True)
        for links, places, values in columns:
            nested = _row_products(inner.with_crossed[links], layout.Z)
            crossed = _row_products(corner[places[:, None], layout.places], layout.values)
            rows += values * (2 * nested + crossed)
    return rows + _row_products(with_x, layout.X)


def _row_products(left: Floats, right: Floats) -> Floats:
    return np.asarray((left * right) @ np.ones(left.shape[1]))  # quicker than summing short rows
