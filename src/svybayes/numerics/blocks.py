"""Matrices in blocks. A tall one is taken some rows at a time, so that it is never copied."""

import numpy as np

from svybayes.numerics.arrays import Bools, Floats

_BLOCK = 2**16  # numbers in a temporary array that stays in a processor's cache


def row_blocks(rows: int, width: int, least: int = 1) -> list[slice]:
    """Cut the rows of an array that is `width` wide into blocks of at least `least`."""
    size = max(_BLOCK // max(width, 1), least)
    return [slice(start, start + size) for start in range(0, rows, size)]


def block_diagonal(*matrices: Floats | Bools) -> Floats:
    """Set matrices along a diagonal, as SciPy's ``block_diag`` does in ten times as long."""
    whole = np.zeros([sum(each.shape[axis] for each in matrices) for axis in (0, 1)])
    row = column = 0
    for each in matrices:
        whole[row : row + each.shape[0], column : column + each.shape[1]] = each
        row, column = row + each.shape[0], column + each.shape[1]
    return whole
