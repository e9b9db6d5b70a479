"""Tables as LaTeX that needs only the booktabs package, and fits the page of a standard class.

A wide table has its words wrapped, then smaller type, and last its columns split among several
floats. A long one is continued in further floats.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.tables.cells import numbers_of
from svybayes.tables.latex_text import escaped
from svybayes.tables.numbers import typeset
from svybayes.tables.saving import Picture
from svybayes.tables.table import Table
from svybayes.tables.widths import BOLD, GUTTER, INDENT, Widths, pieces, split_columns, text_width


@dataclass(frozen=True)
class _Size:
    """A size of type, with the ems in a line of it and the lines on a page.

    They are the least that the article class has, whether it is set in 10, 11 or 12 points.
    """

    command: str
    room: float
    lines: int


_SMALL = _Size(r"\small", 35.5, 38)
_SMALLER = _Size(r"\footnotesize", 38.8, 43)
_SMALLEST = _Size(r"\scriptsize", 42.2, 50)
_OTHER_ALPHABETS = (
    "% Some letters are left in UTF-8. Compile with LuaLaTeX or XeLaTeX, and a font that has them."
)


def write(exhibits: Sequence[Table | Picture], path: Path) -> None:
    r"""Write floating tables, for a document to ``\input``."""
    floats: list[str] = []
    for each in exhibits:
        if isinstance(each, Picture):
            raise InputError(
                "A .tex file cannot hold a figure. Write that with its own save, as in "
                "figure.save('figure.pdf'), or choose .docx, .xlsx or .html."
            )
        floats += _floats(each)
    # LaTeX can keep only so many floats waiting, so a full page is shipped at once.
    body = ("\\clearpage\n" if len(floats) > 10 else "").join(floats)
    needs = [r"% Needs \usepackage{booktabs}", *([] if body.isascii() else [_OTHER_ALPHABETS])]
    path.write_text("\n".join([*needs, body]), encoding="utf-8")


def _floats(table: Table) -> Iterator[str]:
    needs = Widths.of(table, bold_header=False)
    size = _size_for(needs)
    caption = re.sub(r"^Table \d+[.:] ", "", table.title)  # LaTeX numbers it
    is_continued = False
    for part in split_columns(table, needs, size.room):
        widths = Widths.of(part, bold_header=False).shared(size.room)
        head, body = _head(part, widths), _body(part, widths)
        pages = _pages(part, widths, size)
        for rows in pages:
            lines = [
                rf"\centering{size.command}\setlength{{\tabcolsep}}{{{GUTTER / 2:g}em}}",
                _caption(caption, is_continued),
                rf"\begin{{tabular}}{{l{'c' * (len(widths) - 1)}}}",
                *(r"\toprule", *head, r"\midrule", *(body[i] for i in rows), r"\bottomrule"),
                r"\end{tabular}",
                *(map(_note, part.notes) if rows is pages[-1] else ()),
            ]
            if not "".join(lines).isascii():
                lines.insert(0, r"\tracinglostchars=3 % stop at a letter that the font lacks")
            # In two columns, the starred float spans both. In one, it is an ordinary float.
            name = "table*" if widths.sum() > 22 else "table"
            lines = [rf"\begin{{{name}}}", *filter(None, lines), rf"\end{{{name}}}"]
            yield "".join(f"{line}\n" for line in lines)
            is_continued = True


def _size_for(needs: Widths) -> _Size:
    """Choose the largest type that fits. The smallest is used only if it saves a split."""
    if needs.fit(_SMALL.room):
        return _SMALL
    fitting = (x for x in (_SMALLER, _SMALLEST) if needs.fit(x.room, break_numbers=True))
    return next(fitting, _SMALLER)


def _caption(text: str, is_continued: bool) -> str:
    if not text:
        return ""
    if is_continued:
        return rf"\addtocounter{{table}}{{-1}}\caption[]{{{escaped(text)} (continued)}}\smallskip"
    return rf"\caption{{{escaped(text)}}}\smallskip"


def _note(text: str) -> str:
    return rf"\par\smallskip{{\raggedright\footnotesize{{{escaped(text)}}}\par}}"


def _head(table: Table, widths: Floats) -> list[str]:
    lines = []
    if spans := table.spans():
        cells = (
            rf"\multicolumn{{{b - a + 1}}}{{c}}{{{_boxed([text], widths[a : b + 1].sum(), 'b')}}}"
            for text, a, b in spans
        )
        rules = (rf"\cmidrule(lr){{{a + 1}-{b + 1}}}" for text, a, b in spans if text)
        lines += [_line(list(cells)), "".join(rules)]
    headings = [
        _boxed(text.split("\n"), width, "b", centred=i > 0)
        for i, (text, width) in enumerate(zip(table.header, widths, strict=True))
    ]
    return [*lines, _line(headings)]


def _body(table: Table, widths: Floats) -> list[str]:
    lines, headings = [], set(table.headings)
    for i, (depth, (label, *cells)) in enumerate(zip(table.depths(), table.rows, strict=True)):
        room = (widths[0] - INDENT * depth) / (BOLD if i in headings else 1)
        first = r"\quad" * depth + _boxed([label], room, "t", centred=False)
        others = [
            _boxed(list(map(typeset, _lines_of(cell, width))), width, "t")
            for cell, width in zip(cells, widths[1:], strict=True)
        ]
        lines.append(_line([rf"\textbf{{{first}}}" if i in headings else first, *others]))
    return lines


def _lines_of(cell: str, width: float) -> list[str]:
    return pieces(cell) if numbers_of(cell) and _lines_needed(cell, width) > 1 else [cell]


def _boxed(lines: Sequence[str], width: float, baseline: str, centred: bool = True) -> str:
    r"""Write a cell. The braces stop a row's ``\\`` from taking "[20, 40)" for its argument."""
    texts = [f"{{{escaped(line)}}}" for line in lines]
    if len(lines) == 1 and _lines_needed(lines[0], width) == 1:
        return texts[0]
    alignment, text = r"\centering" if centred else r"\raggedright", r"\\\strut".join(texts)
    return rf"\parbox[{baseline}]{{{width - GUTTER:.2f}em}}{{{alignment}\strut{text}\strut}}"


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _lines_needed(text: str, width: float) -> int:
    """Count the lines of wrapped text, allowing for the room that ragged ends waste."""
    share = text_width(text) / max(width - GUTTER, 1)
    return 1 if share <= 1 + 1e-9 else math.ceil(1.25 * share)


def _pages(table: Table, widths: Floats, size: _Size) -> list[list[int]]:
    """Deal the rows into pages, leaving room on each for the headings and on the last for notes."""

    def height(row: Sequence[str], depth: int = 0) -> int:
        rooms = [widths[0] - INDENT * depth, *widths[1:]]
        return max(
            sum(_lines_needed(line, room) for line in cell.split("\n"))
            for cell, room in zip(row, rooms, strict=True)
        )

    spanners = [_lines_needed(text, widths[a : b + 1].sum()) for text, a, b in table.spans()]
    above = height(table.header) + max(spanners, default=0) + _lines_needed(table.title, 30) + 3
    heights: list[float] = list(map(height, table.rows, table.depths()))
    if heights:
        heights[-1] += sum(0.25 + _lines_needed(note, _SMALLER.room) for note in table.notes)
    pages: list[list[int]] = [[]]
    used = float(above)
    for i, lines in enumerate(heights):
        if pages[-1] and used + lines > size.lines:
            pages.append([])
            used = above
        pages[-1].append(i)
        used += lines
    return pages
