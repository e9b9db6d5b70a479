"""Arithmetic on stacks of matrices, whose first axis is a problem's and second, if any, a group's.

Each product takes one call of BLAS for a problem, where NumPy's own would take one for each group.
"""

import numpy as np

from svybayes.numerics.arrays import Floats


def scaled(factors: Floats, stack: Floats) -> Floats:
    """Multiply each problem's matrices by its own factor."""
    return factors.reshape(-1, *[1] * (stack.ndim - 1)) * stack


def trace(matrices: Floats) -> Floats:
    """Give each matrix's trace."""
    return np.asarray(matrices.trace(0, -2, -1))


def inner(left: Floats, right: Floats) -> Floats:
    """Give the sum of the products of two matrices' entries, for each problem."""
    return np.vecdot(left.reshape(len(left), -1), right.reshape(len(right), -1))


def each_times(M: Floats, matrix: Floats) -> Floats:
    """Give M_g matrix, for each group."""
    return (M.reshape(len(M), -1, M.shape[-1]) @ matrix).reshape(M.shape)


def congruent(M: Floats, matrix: Floats) -> Floats:
    """Give matrix′ M_g matrix, for each group's symmetric M_g."""
    return each_times(each_times(M, matrix).mT, matrix)


def combined(weights: Floats, M: Floats) -> Floats:
    """Give Σ_g weights_kg M_g, for each row k of the weights."""
    return (weights @ M.reshape(*M.shape[:2], -1)).reshape(*weights.shape[:2], *M.shape[2:])


def summed_products(left: Floats, right: Floats) -> Floats:
    """Give Σ_g left_g right_g."""
    shape = len(left), -1, left.shape[-1]
    return left.mT.reshape(shape).mT @ right.reshape(shape)
