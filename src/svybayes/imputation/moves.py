"""The order in which a chain visits the gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.imputation.variables import Variable
from svybayes.numerics.arrays import Bools, Ints

# By how much a column's share of gaps must rise in a block's rows for it to join the block. This
# decides only how fast the chain moves, and not where to.
_TOGETHER = 0.3
_SMALL = 0.1  # the rows of a move that need not be made in every sweep, over those of the largest
_SELDOM = 3  # sweeps from one such move to the next


@dataclass(frozen=True, eq=False)
class Move:
    """Columns that are drawn afresh in some rows, each without regard to those after it.

    Drawn one at a time, related columns that are missing together would only predict one
    another's last values.
    """

    variables: list[Variable]
    rows: Ints


def in_order(variables: Sequence[Variable]) -> list[Variable]:
    """List those with gaps: the fewest first, but each after any that decides who is asked it."""
    incomplete = sorted((x for x in variables if x.gaps.any()), key=lambda x: int(x.gaps.sum()))
    try:
        sorter = TopologicalSorter({x: [] for x in incomplete})
        for variable in incomplete:
            sorter.add(variable, *(x for x in incomplete if follows(variable, x)))
        return list(sorter.static_order())
    except CycleError as error:
        names = listed(dict.fromkeys(x.name for x in error.args[1]))
        raise InputError(f"Of {names}, each decides whether another was asked.") from None


def follows(variable: Variable, earlier: Variable) -> bool:
    """Tell whether the answer to an `earlier` question decides who is asked this one."""
    return variable.skip is not None and earlier.name in variable.skip.condition.columns


def followers(variable: Variable, among: Sequence[Variable]) -> Iterator[Variable]:
    """List the questions that an answer leads to, each before those that it leads to in turn."""
    for later in among:
        if follows(later, variable):
            yield later
            yield from followers(later, [each for each in among if each is not later])


def is_monotone(ordered: Sequence[Variable]) -> bool:
    """Tell whether a row that lacks one column lacks all later ones, so that one pass is exact."""
    return not any((first.gaps & ~second.gaps).any() for first, second in pairwise(ordered))


def due(moves: Sequence[Move], sweep: int) -> list[Move]:
    """Give the moves of one sweep, counting from 0.

    A move of a few rows takes nearly as long as one of many. It hardly changes the regressions, so
    it settles in fewer visits.
    """
    least = _SMALL * max((len(move.rows) for move in moves), default=0)
    return [move for move in moves if sweep % _SELDOM == 0 or len(move.rows) >= least]


def plan_sweep(ordered: Sequence[Variable]) -> list[Move]:
    """Give moves that between them draw every gap: blocks first, and then single columns."""
    moves, left = [], {variable: variable.gaps.copy() for variable in ordered}

    def add(block: list[Variable], rows: Bools) -> None:
        # A new answer may change who is asked the next question.
        block = [*block, *(later for each in block for later in followers(each, ordered))]
        moves.append(Move([x for x in ordered if x in block], np.flatnonzero(rows)))
        for variable in block:
            left[variable] &= ~rows

    alone = list(ordered)
    while alone:
        block = [alone.pop(0)]
        rows = block[0].gaps
        for other in list(alone):
            if other.gaps[rows].mean() - other.gaps[~rows].mean() > _TOGETHER:
                block.append(other)
                alone.remove(other)
                rows = rows & other.gaps
        if len(block) > 1:
            add(block, rows)
    for variable in ordered:
        if left[variable].any():
            add([variable], left[variable].copy())
    return moves
