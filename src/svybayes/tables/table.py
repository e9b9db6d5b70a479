"""``Table``: cells of text, laid out for a paper."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Self

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import Advised, printable
from svybayes.tables import saving
from svybayes.tables.cells import Cell, numbers_of


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table for a paper. It shows itself in a notebook or a terminal, and `save` writes it.

    Attributes
    ----------
    header
        The heading of each column, in which a newline breaks the line.
    rows
        The text of each row's cells, of which the first is its label.
    indented
        The positions of the rows that belong to the row above, as levels do to their factor. A
        position that is given twice is indented twice.
    spanners
        A heading above each column's own, or none. Neighbours that have the same one share it.
    title
        The text above the table.
    notes
        The paragraphs below it.
    data
        The numbers behind the cells, at full precision.
    headings
        The positions of the rows that head a section, which are set in bold.
    footer
        How many of the last rows describe the whole table, as a model's count of rows does.
    advice
        What the analyst might do about the notes. It is shown on the screen, and never saved.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    indented: Sequence[int] = ()
    spanners: Sequence[str] = ()
    title: str = ""
    notes: Sequence[str] = ()
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    headings: Sequence[int] = ()
    footer: int = 0
    advice: Sequence[str] = ()

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header) for row in (*self.rows, self.spanners or self.header)):
            raise InputError("Every row of a table needs a cell under each heading.")
        if advised := [note for note in self.notes if isinstance(note, Advised)]:
            facts = (note.fact if isinstance(note, Advised) else note for note in self.notes)
            advice = dict.fromkeys([*self.advice, *(note.advice for note in advised)])
            object.__setattr__(self, "notes", list(filter(None, facts)))
            object.__setattr__(self, "advice", list(advice))

    def to_frame(self) -> pd.DataFrame:
        """Return the cells' text as a DataFrame."""
        above = self.spanners or [""] * len(self.header)
        names = [" ".join(f"{a} {b}".split()) for a, b in zip(above, self.header, strict=True)]
        return pd.DataFrame([list(map(str, row)) for row in self.rows], columns=names, dtype=str)

    def titled(self, title: str, notes: str | Iterable[str] = ()) -> Self:
        """Return the table under another title, with any further notes above its own."""
        added = [notes] if isinstance(notes, str) else list(notes)
        return replace(self, title=title, notes=(*added, *self.notes))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the table in the format that the file's ending names.

        Parameters
        ----------
        path
            A name ending in ``.docx`` (Word), ``.tex`` (LaTeX, for the booktabs package),
            ``.html`` or ``.xlsx`` (Excel).
        overwrite
            Whether to replace a file of that name.
        """
        saving.save([self], path, overwrite)

    def __repr__(self) -> str:
        table = self.printable()
        lines = table.header_lines()
        body = [
            ["  " * depth + row[0], *row[1:]]
            for depth, row in zip(table.depths(), table.rows, strict=True)
        ]
        widths = [max(map(len, column)) for column in zip(*lines, *body, strict=True)]
        spans = table.spans()
        for text, first, last in spans:
            widths[last] += max(len(text) - _width(widths[first : last + 1]), 0)
        above = "  ".join(text.center(_width(widths[a : b + 1])) for text, a, b in spans)

        def laid_out(row: Sequence[str]) -> str:
            cells = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
            return "  ".join([row[0].ljust(widths[0]), *cells])

        rule = "-" * _width(widths)
        parts = [table.title, above, *map(laid_out, lines), rule, *map(laid_out, body), rule]
        text = "\n".join(line.rstrip() for line in (*parts, *table.notes) if line)
        return "\n\n".join([text, *self._advice_lines()])

    def _repr_html_(self) -> str:
        from svybayes.tables.html import fragment

        advice = "".join(f"<p><em>{escape(line)}</em></p>" for line in self._advice_lines())
        return fragment(self.printable()) + advice

    def _advice_lines(self) -> list[str]:
        return [f"Advice (not saved with the table): {printable(each)}" for each in self.advice]

    def depths(self) -> list[int]:
        """Count the steps by which each row is indented."""
        counts = Counter(self.indented)
        return [counts[i] for i in range(len(self.rows))]

    def spans(self) -> list[tuple[str, int, int]]:
        """List each spanner, blank or not, with its first and last column."""
        groups = groupby(enumerate(self.spanners), key=lambda pair: pair[1])
        columns = ((text, [i for i, _ in pairs]) for text, pairs in groups)
        return [(text, spanned[0], spanned[-1]) for text, spanned in columns]

    def header_lines(self) -> list[list[str]]:
        """Split the headings into lines, with the shorter ones at the bottom."""
        split = [heading.split("\n") for heading in self.header]
        height = max(map(len, split))
        padded = ([""] * (height - len(lines)) + lines for lines in split)
        return [list(line) for line in zip(*padded, strict=True)]

    def plain_notes(self) -> list[str]:
        """List the notes that are not the footnotes of cells."""
        cells = (cell for row in self.rows for cell in row if isinstance(cell, Cell))
        footnotes = {f"{cell.mark} {cell.footnote}" for cell in cells if cell.mark}
        return [note for note in self.notes if note not in footnotes]

    def with_footnotes(self) -> Self:
        """Mark the cells that have footnotes, in reading order, and list those before the notes."""
        marks: dict[str, str] = {}

        def marked(cell: str) -> str:
            if not (isinstance(cell, Cell) and cell.footnote):
                return cell
            mark = marks.setdefault(cell.footnote, f"[{len(marks) + 1}]")
            return Cell(cell.unmarked, cell.numbers, cell.footnote, mark)

        rows = [list(map(marked, row)) for row in self.rows]
        footnotes = [f"{mark} {text}" for text, mark in marks.items()]
        return replace(self, rows=rows, notes=[*footnotes, *self.plain_notes()])

    def printable(self) -> Self:
        """Spell out control characters, which Word and Excel refuse and a terminal obeys."""
        return replace(
            self,
            header=["\n".join(map(printable, text.split("\n"))) for text in self.header],
            rows=[[x if numbers_of(x) else printable(str(x)) for x in row] for row in self.rows],
            spanners=list(map(printable, self.spanners)),
            title=printable(self.title),
            notes=list(map(printable, self.notes)),
        )


def _width(widths: Sequence[int]) -> int:
    return sum(widths) + 2 * (len(widths) - 1)
