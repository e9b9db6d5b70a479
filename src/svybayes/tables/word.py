"""Tables and pictures as a Word document, ruled above and below as journals ask."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from svybayes.tables.numbers import typeset
from svybayes.tables.saving import Picture
from svybayes.tables.table import Table
from svybayes.tables.widths import INDENT, Widths, split_columns

_TYPE, _SMALLER_TYPE = 10, 9  # points
_SHORT_SIDE, _LONG_SIDE, _MARGIN = 8.5, 11, 1  # inches
_TO_SPARE = 1.02  # since Word would break a number that only just fits


def write(exhibits: Sequence[Table | Picture], path: Path) -> None:
    """Start each on a new page. A wide table is set smaller, then on its side, and last split."""
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal: Any = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(_TYPE)
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(1.5)
    normal.paragraph_format.line_spacing = 1
    for number, each in enumerate(exhibits):
        section = document.add_section() if number else document.sections[0]
        if isinstance(each, Picture):
            _set_page(section, upright=True)
            _add_picture(document, each)
            continue
        widths = Widths.of(each, bold_header=True)
        size = next((x for x in (_TYPE, _SMALLER_TYPE) if widths.fit(_room(x, True))), None)
        upright, size = size is not None, size or _TYPE
        _set_page(section, upright)
        # No part comes near Word's limit of 63 columns: a page has room for 40 narrow ones.
        room = _room(size, upright)
        for i, part in enumerate(split_columns(each, widths, room)):
            _add_title(document, f"{part.title or 'Table'} (continued)" if i else part.title)
            _add_table(document, part, room, size)
    document.save(str(path))


def _room(size: int, upright: bool) -> float:
    """Give the ems in a line of type of some size."""
    return ((_SHORT_SIDE if upright else _LONG_SIDE) - 2 * _MARGIN) * 72 / (_TO_SPARE * size)


def _set_page(section: Any, upright: bool) -> None:
    sides = [Inches(_SHORT_SIDE), Inches(_LONG_SIDE)]
    section.orientation = WD_ORIENT.PORTRAIT if upright else WD_ORIENT.LANDSCAPE
    section.page_width, section.page_height = sides if upright else sides[::-1]
    section.left_margin = section.right_margin = Inches(_MARGIN)
    section.top_margin = section.bottom_margin = Inches(_MARGIN)


def _add_title(document: Any, text: str) -> None:
    if text:
        title = document.add_paragraph()
        title.add_run(text).bold = True
        title.paragraph_format.space_before = title.paragraph_format.space_after = Pt(6)
        title.paragraph_format.keep_with_next = True


def _add_picture(document: Any, picture: Picture) -> None:
    _add_title(document, picture.title)
    width, height = _SHORT_SIDE - 2 * _MARGIN, _LONG_SIDE - 2 * _MARGIN - 0.75  # less the title
    scale = min(1, width / picture.width, height / picture.height)
    shape = document.add_picture(io.BytesIO(picture.png), Inches(scale * picture.width))
    shape._inline.docPr.set("descr", picture.title)  # what a screen reader says


def _add_table(document: Any, table: Table, room: float, size: int) -> None:
    widths = Widths.of(table, bold_header=True).shared(room)
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths * room / widths.sum(), strict=True):
        column.width = Pt(_TO_SPARE * size * width)
    head = [_add_spanners(grid, table)] if table.spanners else []
    head.append(_add_row(grid, table.header, is_header=True))
    body = [_add_row(grid, [row[0], *map(typeset, row[1:])]) for row in table.rows]
    depths, headings = table.depths(), set(table.headings)
    for i, (depth, below) in enumerate(zip(depths, [*depths[1:], 0], strict=False)):
        label = body[i][0].paragraphs[0]
        if depth:
            label.paragraph_format.left_indent = Pt(size * INDENT * depth)
        if below > depth:  # a heading never ends a page
            label.paragraph_format.keep_with_next = True
        for run in label.runs if i in headings else ():
            run.bold = True
    for side, cells in (("top", head[0]), ("bottom", head[-1]), ("bottom", (head + body)[-1])):
        for cell in cells:
            _rule(cell, side)
    for cell in (cell for row in head for cell in row):
        cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
    if size != _TYPE:
        for cell in (cell for row in head + body for cell in row):
            for run in cell.paragraphs[0].runs:
                run.font.size = Pt(size)
    for note in table.notes:
        document.add_paragraph().add_run(note).font.size = Pt(_SMALLER_TYPE)


def _add_row(grid: Any, texts: Sequence[str], is_header: bool = False) -> list[Any]:
    row = grid.add_row()
    row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
    if is_header:  # repeated on each page
        row._tr.trPr.append(OxmlElement("w:tblHeader"))
    cells = list(row.cells)
    for number, (cell, text) in enumerate(zip(cells, texts, strict=True)):
        if text:  # a merge keeps the paragraphs that have a run
            cell.paragraphs[0].add_run(text).bold = is_header
        if number:
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.CENTER
    return cells


def _add_spanners(grid: Any, table: Table) -> list[Any]:
    cells = _add_row(grid, [""] * len(table.header), is_header=True)
    merged = []
    for text, first, last in table.spans():
        merged.append(cells[first].merge(cells[last]))
        merged[-1].paragraphs[0].add_run(text).bold = True
        if text:
            _rule(merged[-1], "bottom")
    return merged


def _rule(cell: Any, side: str) -> None:
    """Draw a line along one side of a cell, for which python-docx has no call of its own."""
    properties = cell._tc.get_or_add_tcPr()
    if (borders := properties.find(qn("w:tcBorders"))) is None:
        properties.append(borders := OxmlElement("w:tcBorders"))
    if borders.find(qn(f"w:{side}")) is None:
        line = OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"})
        borders.insert(0 if side == "top" else len(borders), line)
