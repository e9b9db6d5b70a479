"""Sums of matrices by group of rows, for many groups in a few calls of NumPy."""

from collections.abc import Callable, Iterator

import numpy as np

from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import weighted_product
from svybayes.numerics.scaled_rows import ScaledRows

PADDING = -1
"""What fills the places in a table of rows that a group has too few rows for."""

_PLACES, _LONGEST_LINE = 2_048, 1_024  # in one table, so that its rows' values stay in cache


def sum_by_group(
    total: Callable[[Ints], Floats], groups: Ints, count: int, rows: Ints | None = None
) -> Floats:
    """Add up a function of each group's rows.

    Parameters
    ----------
    total
        Given a table with some of a group's rows in each line, it gives a matrix for each line.
        It must ignore `PADDING`.
    groups, count
        Each row's group, and the number of groups.
    rows
        The rows that `groups` is for, if they are not all.

    Returns
    -------
    ndarray
        The last three axes are the group's and its matrix's.
    """
    sums = None
    for owners, table in _tables(groups, count, rows):
        part = total(table)
        if sums is None:
            sums = np.zeros((*part.shape[:-3], count, *part.shape[-2:]))
        sums[..., owners, :, :] += part
    assert sums is not None
    return sums


def weights_in(table: Ints, weights: Floats) -> Floats:
    """Give the weights of a table's rows, with none for its padding."""
    return np.where(table == PADDING, 0, weights[table])


def outer_sums(
    values: Floats | ScaledRows, weights: Floats, groups: Ints, count: int, rows: Ints | None = None
) -> Floats:
    """Give each group's Σ w v v′. The last arguments are those of `sum_by_group`."""

    def total(table: Ints) -> Floats:
        part = values[table]
        return weighted_product(part, part, weights_in(table, weights))

    return sum_by_group(total, groups, count, rows)


def _tables(groups: Ints, count: int, rows: Ints | None) -> Iterator[tuple[Ints, Ints]]:
    """Give some groups with the next rows of each, until none has any left."""
    # NumPy sorts 16-bit integers by radix, in linear time.
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    order = order if rows is None else rows[order]
    left = np.bincount(groups, minlength=count)
    ends = np.cumsum(left)
    while left.any():
        # Groups of like size share a table, which then needs little padding.
        waiting = np.argsort(-left, kind="stable")[: np.count_nonzero(left)]
        while len(waiting):
            steps = np.arange(min(left[waiting[0]], _LONGEST_LINE))
            owners, waiting = waiting[: _PLACES // len(steps)], waiting[_PLACES // len(steps) :]
            table = order.take((ends - left)[owners, None] + steps, mode="clip")
            table[steps >= left[owners, None]] = PADDING
            yield owners, table
        left = np.maximum(left - _LONGEST_LINE, 0)
