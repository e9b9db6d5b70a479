"""Find the table in a grid of text, among titles, blank rows and notes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svybayes.errors import InputError
from svybayes.files.layout import EXAMPLE
from svybayes.frames.nonresponse import is_nonresponse
from svybayes.numerics.arrays import Ints

HEAD_ROWS = 100  # the header must be within this many lines of the top
NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
TOTAL = re.compile(r"(grand |sub-?)?totals?\b.*|(sum|average|mean)\W*", re.IGNORECASE)


@dataclass
class Grid:
    """Named columns of text, with each row's line in the file."""

    names: list[str]
    cells: list[pa.ChunkedArray]
    lines: Ints

    def row(self, index: int) -> list[str]:
        """Return a row's cells, trimmed."""
        return [column[index].as_py().strip() for column in self.cells]

    def keep(self, names: Collection[str]) -> "Grid":
        """Return the grid of these columns alone."""
        kept = [i for i, name in enumerate(self.names) if name in names]
        return Grid([self.names[i] for i in kept], [self.cells[i] for i in kept], self.lines)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the row of names: the first that is about as full as any."""
    filled = {i: cells for i, row in enumerate(rows) if (cells := _filled(row))}
    if not filled:
        raise InputError(f"there are no column names in its first {HEAD_ROWS} lines.")
    most = max(map(len, filled.values()))
    header, *below = (i for i, cells in filled.items() if 2 * len(cells) > most)
    # A title may fill several cells, but a fuller row of words then follows it.
    for i in below:
        if len(filled[i]) < len(filled[header]) or not is_note(filled[i]):
            break
        if len(filled[i]) > len(filled[header]) + (not rows[header][0].strip()):
            header = i
    if all(NUMBER.fullmatch(cell) for cell in filled[header]):
        raise InputError(
            f"line {header + 1} holds numbers, such as {filled[header][0]!r}, where the column "
            f"names should be. Add a row of names, or if it is a fixed-width file, give {EXAMPLE}."
        )
    return header


def is_note(row: Sequence[str]) -> bool:
    """Say whether a row holds words alone."""
    return not any(NUMBER.fullmatch(cell) for cell in _filled(row))


def trim(grid: Grid) -> Grid:
    """Drop blank rows, repeats of the header, notes below the table and empty unnamed columns."""
    names = [tidy_name(name) for name in grid.names]
    keep = np.ones(len(grid.lines), dtype=bool)
    keep[_rows_equal_to(grid, [""] * len(names))] = False
    keep[_rows_equal_to(grid, [name.strip() for name in grid.names])] = False
    rows = np.flatnonzero(keep)
    rows = rows[: _end_of_data(grid, rows)]

    trimmed = Grid([], [], grid.lines[rows])
    for position, name in enumerate(names, 1):
        cells = grid.cells.pop(0)  # so that a copy replaces the original, column by column
        if len(rows) < len(keep):
            cells = cells.take(rows)
        if name or pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells), "")).as_py():
            trimmed.names.append(name or f"column {position}")
            trimmed.cells.append(cells)
    if rows.size > 1:
        _check_first_row(trimmed)
        _check_last_row(trimmed)
    return trimmed


def tidy_name(name: str) -> str:
    """Return a column's name with single spaces, and its accents in one form."""
    return " ".join(normalize("NFC", name).split())


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _rows_equal_to(grid: Grid, values: list[str]) -> Ints:
    rows = np.arange(len(grid.lines))
    for cells, value in zip(grid.cells, values, strict=True):
        if rows.size == 0:
            break
        rows = rows[np.asarray(pc.equal(pc.utf8_trim_whitespace(cells.take(rows)), value))]
    return rows


def _end_of_data(grid: Grid, rows: Ints) -> int:
    """Count the rows that come before any notes: lone words, below a blank line at the end."""
    end = len(rows)
    for i in range(len(rows) - 1, max(len(rows) - HEAD_ROWS, 0), -1):
        row = grid.row(rows[i])
        if len(row) == 1 or len(_filled(row)) > 1 or not is_note(row):
            break
        if grid.lines[rows[i]] > grid.lines[rows[i - 1]] + 1:
            end = i
    return end


def _check_first_row(grid: Grid) -> None:
    """Refuse a row of words above columns of numbers, such as units or the questions' wording."""
    first, *below = (grid.row(i) for i in range(min(len(grid.lines), 4)))
    second = next((row for row in below if not is_note(row)), below[0])  # there may be several
    above_numbers = [a for a, b in zip(first, second, strict=True) if a and NUMBER.fullmatch(b)]
    # A respondent who answered nothing has words such as "Refused", and a name or an id.
    headings = {word for word in above_numbers if not is_nonresponse(word)}
    is_unnamed = not first[0] or NUMBER.fullmatch(second[0])
    if is_note(first) and len(above_numbers) > 1 and (is_unnamed or len(headings) > 1):
        raise InputError(
            f"line {grid.lines[0]} has words, such as {above_numbers[0][:60]!r}, above columns of "
            "numbers, and looks like units or a second header. Delete it, or move it down among "
            "the other rows if it is data."
        )


def _check_last_row(grid: Grid) -> None:
    """Refuse a last row that may be a total or a note, since it could also be a respondent."""
    row = grid.row(-1)
    column, first = next((i, cell) for i, cell in enumerate(row) if cell)
    above = grid.cells[column][:-1]
    if pc.any(pc.equal(above, first)).as_py():
        return
    among_numbers = NUMBER.fullmatch(above[0].as_py().strip()) and not NUMBER.fullmatch(first)
    is_alone = column == 0 and len(_filled(row)) == 1 < len(row)
    if TOTAL.fullmatch(first) or (is_alone and (among_numbers or " " in first)) or _is_sum(grid):
        raise InputError(
            f"line {grid.lines[-1]}, which starts {first[:60]!r}, looks like a total or a note. "
            "Delete it, or move it up among the other rows if it is data."
        )


def _is_sum(grid: Grid) -> bool:
    """Say whether the last row has gaps, and each number in it is the sum of its column."""
    row = grid.row(-1)
    sums = 0
    for cells, last in zip(grid.cells, row, strict=True):
        if not NUMBER.fullmatch(last):
            continue
        try:
            numbers = np.asarray(cells.filter(pc.not_equal(cells, "")).cast(pa.float64()))
        except pa.ArrowInvalid:
            return False
        if not np.isclose(numbers[:-1].sum(), numbers[-1]):
            return False
        sums += int(np.count_nonzero(numbers[:-1]) > 2)
    return sums > 0 and "" in row
