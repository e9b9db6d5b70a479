"""Fit a table's columns to a page, and split a table that is too wide for one.

Widths are in ems of the table's type, and include the space between columns.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from unicodedata import combining, east_asian_width

import numpy as np

from svybayes.numerics.arrays import Floats
from svybayes.tables.cells import numbers_of
from svybayes.tables.table import Table

GUTTER = 1.1
INDENT = 1.0
BOLD = 1.15
LONGEST_WORD = 9.0
"""A longer word may be broken anywhere."""

_NARROWEST_LABEL, _NARROWEST_TEXT = 10.0, 7.0
# No narrower than the characters of Computer Modern or of Times. Any other is as wide as a digit,
# a small letter or a capital.
_WIDTHS = (
    dict.fromkeys(".,:;'ijl[]", 0.28)
    | dict.fromkeys(" -ft()r", 0.38)
    | dict.fromkeys("bdhknpquvxy", 0.56)
    | dict.fromkeys("mw%&@#<>=+−×±≤≥", 0.84)
    | dict.fromkeys("MW∞—…", 1.03)
)


@lru_cache(maxsize=4096)
def _character_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if combining(character):
        return 0
    if east_asian_width(character) in "WF":
        return 1
    return 0.78 if character.isupper() else 0.5 if character.isascii() else 0.6


def text_width(text: str) -> float:
    """Estimate the width of one line of text."""
    return sum(map(_character_width, text)) + 0.4 * len(re.findall(r"-\d", text))  # a minus


def pieces(cell: str) -> list[str]:
    """Split a cell of numbers where it is best broken: before its bracket."""
    return re.split(r" (?=\()", cell, maxsplit=1)


@dataclass(frozen=True, eq=False)
class Widths:
    """The room that each column of a table needs.

    Attributes
    ----------
    natural
        With nothing wrapped.
    wrapped
        With its words wrapped, and each cell of numbers on one line.
    broken
        With the brackets of such a cell on a line of their own too.
    """

    natural: Floats
    wrapped: Floats
    broken: Floats

    @classmethod
    def of(cls, table: Table, *, bold_header: bool) -> "Widths":
        """Measure a table."""
        weight = BOLD if bold_header else 1
        columns = zip(table.header, *table.rows, strict=True)
        needs = np.array([_needs(heading, cells, weight) for heading, *cells in columns]).T + GUTTER
        needs[1, 0] = max(needs[1, 0], min(needs[0, 0], _NARROWEST_LABEL))
        needs[:, 0] *= BOLD if table.headings else 1
        needs[:, 0] += INDENT * max(table.depths(), default=0)
        for text, first, last in table.spans():
            spanned = needs[:, first : last + 1]
            word = _longest_word(text)
            wanted = weight * np.array([text_width(text), word, word]) + GUTTER
            spanned += (wanted - spanned.sum(axis=1)).clip(0)[:, None] / spanned.shape[1]
        natural, wrapped, broken = np.maximum.accumulate(needs[::-1])[::-1]
        return cls(natural, wrapped, broken)

    def fit(self, room: float, *, break_numbers: bool = False) -> bool:
        """Tell whether the table can be set in so much room."""
        return bool((self.broken if break_numbers else self.wrapped).sum() <= room)

    def shared(self, room: float) -> Floats:
        """Share out the room, so that as little is wrapped or broken as can be."""
        if self.natural.sum() <= room:
            return self.natural
        if not self.fit(room):  # it is tidier to break every column's numbers than a few
            return self.broken + np.append(room - self.broken.sum(), 0 * self.broken[1:])
        wanted = self.natural - self.wrapped
        return self.wrapped + wanted * (room - self.wrapped.sum()) / wanted.sum()


def split_columns(table: Table, widths: Widths, room: float) -> list[Table]:
    """Split a table into parts that each fit the room, and repeat the rows' labels in each.

    The columns under one spanner stay together where they can. Only the last part has the notes.
    """
    if widths.fit(room, break_numbers=True):
        return [table]
    free, starts = room - widths.wrapped[0], {first: last for _, first, last in table.spans()}
    parts: list[list[int]] = [[]]
    for column in range(1, len(table.header)):
        wanted = widths.wrapped[column : starts.get(column, column) + 1].sum()
        wanted = wanted if wanted <= free else widths.wrapped[column]
        if parts[-1] and widths.wrapped[parts[-1]].sum() + wanted > free:
            parts.append([])
        parts[-1].append(column)
    tables = [_columns(table, [0, *part]) for part in parts]
    return [*(replace(each, notes=()) for each in tables[:-1]), tables[-1]]


def _columns(table: Table, kept: Sequence[int]) -> Table:
    return replace(
        table,
        header=[table.header[i] for i in kept],
        rows=[[row[i] for i in kept] for row in table.rows],
        spanners=[table.spanners[i] for i in kept] if table.spanners else (),
    )


def _needs(heading: str, cells: Sequence[str], weight: float) -> list[float]:
    """Give one column's natural, wrapped and broken widths."""
    lines = heading.split("\n")
    # A short line, such as "(95% CI)", is kept whole.
    least = weight * max(text_width(x) if len(x) <= 12 else _longest_word(x) for x in lines)
    needs = [(weight * max(map(text_width, lines)), least, least)]
    for cell in set(cells):
        whole = text_width(cell)
        if numbers_of(cell):
            needs.append((whole, whole, max(map(text_width, pieces(cell)))))
        else:
            least = min(whole, max(_longest_word(cell), _NARROWEST_TEXT))
            needs.append((whole, least, least))
    return np.max(needs, axis=0).tolist()


def _longest_word(text: str) -> float:
    return min(max(map(text_width, text.split()), default=0), LONGEST_WORD)
