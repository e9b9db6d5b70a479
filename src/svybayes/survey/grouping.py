"""Work on long arrays by group or by block, in linear time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, hstack

from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.scaled_rows import ScaledRows

type Matrix = Floats | csr_array
"""A row of values for each row of the sample. Estimates by group are mostly zeros."""

type Values = Matrix | ScaledRows
"""The same, or a regression's scores, which can be totalled without being stored."""


def distinct(codes: Ints, count: int) -> Ints:
    """Return the distinct codes, all below `count`, in order."""
    present = np.zeros(count, dtype=bool)
    present[codes] = True
    return np.flatnonzero(present)


def occupied(codes: Ints, count: int) -> tuple[Ints, Ints]:
    """Return the distinct codes, all below `count`, and each code's place among them."""
    if count > max(8 * len(codes), 2**15):  # a table of every possible code would be mostly empty
        places, found = pd.factorize(codes, sort=True)
        return np.asarray(found), places
    if len(found := distinct(codes, count)) == count:
        return found, codes
    places = np.empty(count, dtype=np.intp)
    places[found] = np.arange(len(found))
    return found, places[codes]


def crossed(first: Ints, second: Ints, span: int) -> tuple[Ints, Ints, Ints]:
    """Code the pairs of codes that occur, in order; those of `second` are below `span`.

    Returns
    -------
    tuple
        Each row's pair, and each pair's first and second code.
    """
    keys = first * span
    keys += second
    found, pairs = occupied(keys, int(keys.max(initial=0)) + 1)
    return pairs, found // span, found % span


def members(groups: Ints, count: int) -> list[Ints]:
    """List the positions that each group holds, in order."""
    # NumPy sorts 16-bit integers by radix, in linear time.
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(groups, minlength=count))[:-1])


def add_rows(values: Values, groups: Ints, count: int, weights: Floats | None = None) -> Matrix:
    """Add up the weighted rows of `values` by group. The sums stay sparse only if that pays."""
    if isinstance(values, np.ndarray) and values.shape[1] == 1:
        column = values[:, 0] if weights is None else values[:, 0] * weights
        return np.bincount(groups, column, count).astype(np.float64, copy=False)[:, None]
    weights = np.ones(len(groups)) if weights is None else weights
    if isinstance(values, ScaledRows):
        return values.summed(lambda part, own: dense(add_rows(part, groups, count, own)), weights)
    if isinstance(values, np.ndarray) and count == 1:
        return (weights @ values)[None]
    if isinstance(values, np.ndarray):
        adder = csc_array((weights, groups, np.arange(len(groups) + 1)), (count, len(groups)))
        return adder @ values
    lengths, width = np.diff(values.indptr), values.shape[1]
    if not (lengths == 1).all():
        groups, weights = np.repeat(groups, lengths), np.repeat(weights, lengths)
    if count * width > 2 * values.nnz + 100_000:
        return csr_array((values.data * weights, (groups, values.indices)), (count, width))
    cells = groups * width
    cells += values.indices
    sums = np.bincount(cells, values.data * weights, count * width)
    return sums.astype(np.float64, copy=False).reshape(count, width)


def spread_out(values: Floats, columns: Ints, count: int) -> csr_array:
    """Put each row's value in its own one of `count` columns, and zero in the others."""
    return csr_array((values, columns, np.arange(len(values) + 1)), (len(values), count))


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """Join two matrices' columns."""
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        return np.hstack([left, right])
    return csr_array(hstack([csr_array(left), csr_array(right)], format="csr"))


def scale_rows(values: Values, factors: Floats) -> Matrix:
    """Multiply each row by its factor."""
    if isinstance(values, ScaledRows):
        return ScaledRows(values.factors * factors[:, None], values.matrices)[:]
    if isinstance(values, np.ndarray):
        return values * factors[:, None]
    data = values.data * np.repeat(factors, np.diff(values.indptr))
    return csr_array((data, values.indices, values.indptr), values.shape)


def dense(values: Any) -> Floats:
    """Return a matrix, sparse in any format or not, as an ordinary array."""
    return values if isinstance(values, np.ndarray) else values.toarray()


def blocks(count: int, size: int = 8_192) -> list[slice]:
    """Cut `count` rows into blocks, so that a temporary array stays small."""
    return [slice(start, start + size) for start in range(0, count, size)]
