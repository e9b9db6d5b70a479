"""Multiply a formula's factors out into the columns of a model matrix.

Columns have the names and order that formulaic gives them, but are written straight into place.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from svybayes.models.columns import Level
from svybayes.numerics.arrays import Floats, Ints

type _Block = tuple[tuple[str, bool], ...]
"""Factors to be multiplied, each with whether it is coded by contrasts, one column short."""


@dataclass(frozen=True)
class Numeric:
    """A factor of one or more columns of numbers, each under the suffix of its name."""

    values: dict[str, Floats]

    def suffixes(self, reduced: bool) -> list[str]:
        """List what follows the factor's name in each column's."""
        return list(self.values)

    def column(self, suffix: str, reduced: bool) -> Any:
        """Give one column."""
        return self.values[suffix]


@dataclass(frozen=True)
class Qualitative:
    """A factor with levels: each row's code, and the labels and values of its contrasts."""

    codes: Ints
    levels: list[Level]
    labels: list[str]
    contrasts: Floats

    def suffixes(self, reduced: bool) -> list[str]:
        """List what follows the factor's name in each column's."""
        return self.labels if reduced else [f"[{level}]" for level in self.levels]

    def column(self, suffix: str, reduced: bool) -> Any:
        """Give one column."""
        j = self.suffixes(reduced).index(suffix)
        if not reduced:
            return self.codes == j
        (used,) = np.nonzero(self.contrasts[:, j])
        if len(used) == 1 and self.contrasts[used[0], j] == 1:  # much quicker than a look-up
            return self.codes == int(used[0])
        return self.contrasts[:, j].take(self.codes)


type Encoded = Numeric | Qualitative


def fill_matrix(
    terms: Sequence[Sequence[str]], intercept: bool, factors: Mapping[str, Encoded], rows: int
) -> tuple[Floats, list[str], dict[str, slice]]:
    """Give the matrix, the names of its columns, and the columns of each term."""
    columns: list[list[tuple[str, str, bool]]] = [[]] if intercept else []
    spans = {}
    for term, blocks in zip(terms, _full_rank(terms, intercept, factors), strict=True):
        start = len(columns)
        for block in blocks:
            choices = [[(x, s, less) for s in factors[x].suffixes(less)] for x, less in block]
            columns += [list(reversed(parts)) for parts in product(*reversed(choices))]
        spans[":".join(term)] = slice(start, len(columns))
    matrix = np.empty((rows, len(columns)), order="F")
    for out, parts in zip(matrix.T, columns, strict=True):
        first, *rest = [factors[x].column(suffix, less) for x, suffix, less in parts] or [1.0]
        out[:] = first
        for other in rest:
            out *= other
    names = [":".join(x + suffix for x, suffix, _ in parts) or "Intercept" for parts in columns]
    return matrix, names, spans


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
