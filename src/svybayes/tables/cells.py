"""``Cell``: the text of a table's cell, which remembers the numbers that it shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Number:
    """One number of a cell: its value, its rounded text, and the punctuation on either side."""

    value: float
    text: str
    before: str = ""
    after: str = ""


class Cell(str):
    """Text that a workbook can store as numbers, and whose footnote can be numbered afresh.

    Attributes
    ----------
    unmarked
        The text without the footnote's mark.
    numbers
        The numbers in it, from left to right; none, for words or a dash.
    footnote, mark
        The footnote's words, and its mark, such as ``[1]``, once a table has given it one.
    """

    unmarked: str
    numbers: tuple[Number, ...]
    footnote: str
    mark: str

    def __new__(
        cls, text: str, numbers: Sequence[Number] = (), footnote: str = "", mark: str = ""
    ) -> Self:
        """Make the cell, whose text ends with its mark."""
        cell = super().__new__(cls, f"{text} {mark}" if mark else text)
        cell.unmarked, cell.numbers = str(text), tuple(numbers)
        cell.footnote, cell.mark = footnote, mark
        return cell


def numbers_of(cell: str) -> tuple[Number, ...]:
    """Give the numbers that a cell shows. Plain text has none, even if it looks like one."""
    return cell.numbers if isinstance(cell, Cell) else ()


def footnoted(cell: str, footnote: str) -> Cell:
    """Give a cell a footnote, which `Table.with_footnotes` then numbers."""
    return Cell(cell, numbers_of(cell), footnote)
