"""Multiply a formula's factors out into the columns of a model matrix.

Columns have the names and order that formulaic gives them. They are multiplied out only when
asked for, so a large fit can read them a block of rows at a time and never hold them whole.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from svybayes.models.columns import Level
from svybayes.numerics.arrays import Floats, Ints

type _Block = tuple[tuple[str, bool], ...]
"""Factors to be multiplied, each with whether it is coded by contrasts, one column short."""

type _Column = Callable[[slice], Any]
"""Gives one column of a factor in some rows."""


@dataclass(frozen=True)
class Numeric:
    """A factor of one or more columns of numbers, each under the suffix of its name."""

    values: dict[str, Floats]

    def columns(self, reduced: bool) -> dict[str, _Column]:
        """Give each column, under what follows the factor's name in its own."""
        return {suffix: column.__getitem__ for suffix, column in self.values.items()}


@dataclass(frozen=True)
class Qualitative:
    """A factor with levels: each row's code, and the labels and values of its contrasts."""

    codes: Ints
    levels: list[Level]
    labels: list[str]
    contrasts: Floats

    def columns(self, reduced: bool) -> dict[str, _Column]:
        """Give each column, under what follows the factor's name in its own."""
        if not reduced:
            return {f"[{level}]": partial(self._is_at, j) for j, level in enumerate(self.levels)}
        return dict(zip(self.labels, map(self._contrast, self.contrasts.T), strict=True))

    def _contrast(self, by_level: Floats) -> _Column:
        (used,) = np.nonzero(by_level)
        if len(used) == 1 and by_level[used[0]] == 1:  # much quicker than a look-up
            return partial(self._is_at, int(used[0]))
        return partial(self._looked_up, by_level)

    def _is_at(self, code: int, rows: slice) -> Any:
        return self.codes[rows] == code

    def _looked_up(self, by_level: Floats, rows: slice) -> Floats:
        return by_level.take(self.codes[rows])


type Encoded = Numeric | Qualitative


@dataclass(frozen=True, eq=False)
class Products:
    """A matrix whose columns are products of factors' columns. A slice of its rows is an array.

    Attributes
    ----------
    factors
        What is multiplied to make each column; nothing, for the intercept.
    n_rows
        The number of rows.
    centre
        What is then taken from each column, if anything.
    """

    factors: list[list[_Column]]
    n_rows: int
    centre: Floats | None = None

    def __getitem__(self, rows: slice) -> Floats:
        matrix = np.empty((len(range(self.n_rows)[rows]), len(self.factors)), order="F")
        for out, factors in zip(matrix.T, self.factors, strict=True):
            out[:] = factors[0](rows) if factors else 1.0
            for other in factors[1:]:
                out *= other(rows)
        if self.centre is not None:
            matrix -= self.centre
        return matrix

    def centred(self, centre: Floats) -> "Products":
        """Drop the intercept, and measure the other columns from a centre."""
        return replace(self, factors=self.factors[1:], centre=centre)


def multiply_out(
    terms: Sequence[Sequence[str]], intercept: bool, factors: Mapping[str, Encoded], rows: int
) -> tuple[Products, list[str], dict[str, slice]]:
    """Give the matrix, the names of its columns, and the columns of each term."""
    columns: list[list[tuple[str, _Column]]] = [[]] if intercept else []
    spans = {}
    for term, blocks in zip(terms, _full_rank(terms, intercept, factors), strict=True):
        start = len(columns)
        for block in blocks:
            choices = [
                [(name + suffix, column) for suffix, column in factors[name].columns(less).items()]
                for name, less in block
            ]
            columns += [list(reversed(parts)) for parts in product(*reversed(choices))]
        spans[":".join(term)] = slice(start, len(columns))
    names = [":".join(name for name, _ in parts) or "Intercept" for parts in columns]
    return Products([[column for _, column in parts] for parts in columns], rows), names, spans


def _full_rank(
    terms: Sequence[Sequence[str]], intercept: bool, factors: Mapping[str, Encoded]
) -> Iterator[list[_Block]]:
    """Code each term so that it adds just what the terms before it do not span, as patsy does.

    A factor's levels span a constant and its contrasts, so a term spans a block for each subset
    of its qualitative factors.
    """
    spanned: set[frozenset[tuple[str, bool]]] = {frozenset()} if intercept else set()
    for term in terms:
        options = [
            [(x, True), None] if isinstance(factors[x], Qualitative) else [(x, False)] for x in term
        ]
        blocks = [tuple(filter(None, chosen)) for chosen in product(*options)]
        new = [block for block in blocks if frozenset(block) not in spanned]
        spanned.update(map(frozenset, new))
        yield _merged(new)


def _merged(blocks: list[_Block]) -> list[_Block]:
    """Join a block and that block times a factor's contrasts into that block times its levels."""
    merged: list[_Block] = []
    for block in sorted(blocks, key=len):
        for smaller in merged:
            extra = set(block) - set(smaller)
            if len(block) == len(smaller) + 1 and len(extra) == 1 and min(extra)[1]:
                whole = tuple((x, less and (x, less) not in extra) for x, less in block)
                merged = _merged([*(each for each in merged if each != smaller), whole])
                break
        else:
            merged.append(block)
    return merged
