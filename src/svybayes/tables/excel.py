"""A table as an Excel workbook."""

import math
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter

from svybayes.errors.messages import printable
from svybayes.tables.table import Table


def write(table: Table, path: Path) -> None:
    """Write the table on one sheet, and the numbers behind it on another."""
    book = Workbook()
    sheet: Any = book.active
    sheet.title = "Table"
    if table.title:
        _append(sheet, [table.title])[0].font = Font(bold=True)
    head = [_append(sheet, row) for row in (table.spanners, table.header) if row]
    body = [_append(sheet, row) for row in table.rows]
    for row in (*head, *body):
        for cell in row[1:]:
            cell.alignment = Alignment(horizontal="center", wrap_text=True)
    for i in table.indented:
        body[i][0].alignment = Alignment(horizontal="left", indent=1)
    for cell in (cell for row in head for cell in row):
        cell.font = Font(bold=True)
    for cell in (*head[-1], *(head + body)[-1]):
        cell.border = Border(bottom=Side("thin"))
    for _, first, last in table.spans():
        sheet.merge_cells(f"{head[0][first].coordinate}:{head[0][last].coordinate}")
    for note in table.notes:
        _append(sheet, [note])
    for number, column in enumerate(zip(*table.header_lines(), *table.rows, strict=True), start=1):
        sheet.column_dimensions[get_column_letter(number)].width = max(map(len, column)) + 4
    if len(table.data):
        numbers = book.create_sheet("Numbers")
        values = table.data.astype(object).where(table.data.notna(), None)
        for record in (list(values.columns), *values.to_numpy().tolist()):
            _append(numbers, list(map(_storable, record)))
    book.save(path)


def _append(sheet: Any, values: Sequence[Any]) -> list[Any]:
    cells = [Cell(sheet, value=value) for value in values]
    for cell in cells:
        if isinstance(cell.value, str):  # or a label such as "=1+1" would be a formula
            cell.data_type, cell.number_format = "s", "@"
    sheet.append(cells)
    return cells


def _storable(value: object) -> object:
    finite = isinstance(value, Real) and math.isfinite(value)
    return value if finite or value is None else printable(str(value))
