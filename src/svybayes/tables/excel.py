"""Tables and pictures as an Excel workbook, whose numbers are numbers.

A cell such as ``1.23 (0.98, 1.55)`` takes three columns. Each holds its value at full precision,
and a format that rounds it and draws the punctuation, so the sheet reads as the table does.
"""

import io
import math
import re
from collections.abc import Sequence
from itertools import accumulate
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.drawing.image import Image
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.hyperlink import Hyperlink

from svybayes.errors import InputError
from svybayes.errors.messages import printable
from svybayes.tables.cells import Cell, Number, numbers_of
from svybayes.tables.saving import Picture
from svybayes.tables.table import Table

_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384  # Excel's own limits
_WIDEST = 60  # characters
_PIXELS_PER_INCH, _LINE_HEIGHT = 96, 15
_BOLD, _RULE = Font(name="Calibri", bold=True), Border(bottom=Side("thin"))
_HEADING = Alignment(horizontal="center", vertical="bottom", wrap_text=True)
_LEFT, _CENTRED, _RIGHT = (Alignment(horizontal=side) for side in ("left", "center", "right"))


def write(exhibits: Sequence[Table | Picture], path: Path) -> None:
    """Give each exhibit a sheet, under a list of contents, and then each table's data a sheet."""
    book = Workbook()
    book.remove(book.worksheets[0])
    several = len(exhibits) > 1
    names = _sheet_names(exhibits)
    contents = []
    for name, each in zip(names, exhibits, strict=True):
        sheet = book.create_sheet(name)
        sheet.sheet_view.showGridLines = False
        sheet.sheet_properties.pageSetUpPr.fitToPage = True  # one page wide, when it is printed
        sheet.page_setup.fitToHeight = 0
        if isinstance(each, Table):
            _write_table(sheet, each)
        else:
            _write_picture(sheet, each)
        contents.append((name, each.title))
    for name, each in zip(names, exhibits, strict=True):
        if isinstance(each, Table) and len(each.data):
            sheet = book.create_sheet(f"{name} numbers" if several else "Numbers")
            _write_data(sheet, each.data)
            contents.append((sheet.title, f"The numbers behind {name}, unrounded"))
    if several:
        _write_contents(book.create_sheet("Contents", 0), contents)
    book.save(path)


def _sheet_names(exhibits: Sequence[Table | Picture]) -> list[str]:
    """Name each sheet as its title numbers it, as in "Table S2"; or else number them in turn."""
    kinds = ["Table" if isinstance(each, Table) else "Figure" for each in exhibits]
    if len(exhibits) == 1:
        return kinds
    pattern = r"[^\W\d_]{1,12} [A-Z]?\d{1,3}(\.\d{1,2})?[a-z]?\b"
    matches = [re.match(pattern, each.title) for each in exhibits]
    own = [match[0] for match in matches if match]
    if len({name.lower() for name in own}) == len(exhibits):
        return own
    return [f"{kind} {kinds[: i + 1].count(kind)}" for i, kind in enumerate(kinds)]


def _write_contents(sheet: Any, contents: Sequence[tuple[str, str]]) -> None:
    sheet.sheet_view.showGridLines = False
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    _put_text(sheet, 1, 1, "Contents").font = _BOLD
    for row, (name, title) in enumerate(contents, start=2):
        link = _put_text(sheet, row, 1, name)
        link.hyperlink = Hyperlink(link.coordinate, location=f"'{name}'!A1")
        link.style = "Hyperlink"
        _put_text(sheet, row, 2, title)
    for letter, texts in zip("AB", zip(*contents, strict=True), strict=True):
        sheet.column_dimensions[letter].width = min(max(map(len, texts)) + 3, 2 * _WIDEST)


def _write_picture(sheet: Any, picture: Picture) -> None:
    _put_text(sheet, 1, 1, picture.title).font = _BOLD
    image = Image(io.BytesIO(picture.png))
    image.width, image.height = picture.width * _PIXELS_PER_INCH, picture.height * _PIXELS_PER_INCH
    sheet.add_image(image, "A3")


def _write_table(sheet: Any, table: Table) -> None:
    columns = [[row[i] for row in table.rows] for i in range(len(table.header))]
    counts = [max([1, *(len(numbers_of(cell)) for cell in cells)]) for cells in columns]
    starts = list(accumulate(counts, initial=1))  # each column's first on the sheet
    _refuse_beyond_excel(len(table.rows) + len(table.notes) + 3, starts[-1])
    widths = _column_widths(table, columns, counts)
    for number, width in enumerate(widths, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = width

    def across(row: int, cells: Sequence[tuple[str, int, int]], look: Alignment) -> list[Any]:
        """Write texts that each span some columns, in a row that is high enough for them."""
        written, lines = [], 1
        for text, first, last in cells:
            start, end = starts[first], starts[last + 1] - 1
            written.append(_put_text(sheet, row, start, text))
            written[-1].alignment = look
            sheet.merge_cells(start_row=row, end_row=row, start_column=start, end_column=end)
            room = sum(widths[start - 1 : end]) - 1
            lines = max(lines, sum(math.ceil(len(x) / room) for x in text.split("\n")))
        sheet.row_dimensions[row].height = _LINE_HEIGHT * lines
        return written

    row, whole = 1, (0, len(counts) - 1)
    paragraph = Alignment(vertical="top", wrap_text=True)
    if table.title:
        across(row, [(table.title, *whole)], paragraph)[0].font = _BOLD
        row += 1
    for cells in (table.spans(), [(text, i, i) for i, text in enumerate(table.header)]):
        if cells:
            for cell in across(row, cells, _HEADING):
                cell.font = _BOLD
            row += 1
    for start, count in zip(starts, counts, strict=False):
        if count == 1:  # a heading lines up with the one column below it
            side = "left" if start == 1 else "right"
            sheet.cell(row - 1, start).alignment = Alignment(side, "bottom", wrap_text=True)
    for text, first, last in table.spans():
        for column in range(starts[first], starts[last + 1]) if text else ():
            sheet.cell(row - 2, column).border = _RULE
    sheet.freeze_panes, sheet.print_title_rows = f"A{row}", f"1:{row - 1}"
    for ruled in (row - 1, row - 1 + len(table.rows)):
        for column in range(1, starts[-1]):
            sheet.cell(ruled, column).border = _RULE

    headings = set(table.headings)
    for i, (depth, (label, *others)) in enumerate(zip(table.depths(), table.rows, strict=True)):
        cell = _put_text(sheet, row, 1, label)
        cell.alignment = Alignment(horizontal="left", indent=depth, wrap_text=True)
        if i in headings:
            cell.font = _BOLD
        for start, count, text in zip(starts[1:], counts[1:], others, strict=False):
            _put_cell(sheet, row, start, count, text)
        row += 1
    for number, note in enumerate(table.notes):
        across(row + number, [(note, *whole)], paragraph)


def _column_widths(table: Table, columns: list[list[str]], counts: list[int]) -> list[float]:
    """Give each column of the sheet room for its numbers, which Excel would otherwise hide."""
    widths: list[float] = []
    for heading, cells, count in zip(table.header, columns, counts, strict=True):
        own, words = np.ones(count), heading.split()
        for cell in cells:
            if numbers := _marked_numbers(cell):
                needed = [len(x.before + x.text + x.after) for x in numbers]
                own[: len(needed)] = np.maximum(own[: len(needed)], needed)
            else:
                words.append(cell)
        longest = min(max([6, *map(len, words)]), _WIDEST)
        own[0] += max(longest - own.sum(), 0) + 2  # the space between columns goes on the left
        widths += (own + 1).tolist()
    widths[0] = max(widths[0] + 2 * max(table.depths(), default=0), 20)
    return widths


def _marked_numbers(cell: str) -> list[Number]:
    """List a cell's numbers, with its footnote's mark after the last."""
    numbers = list(numbers_of(cell))
    if numbers and isinstance(cell, Cell) and cell.mark:
        last = numbers.pop()
        numbers.append(Number(last.value, last.text, last.before, f"{last.after} {cell.mark}"))
    return numbers


def _put_cell(sheet: Any, row: int, start: int, count: int, text: str) -> None:
    """Write one of the table's cells in the `count` columns that it has on the sheet."""
    numbers = _marked_numbers(text)
    if text and not numbers:
        _put_text(sheet, row, start, text).alignment = _RIGHT if count == 1 else _CENTRED
        if count > 1:
            sheet.merge_cells(None, row, start, row, start + count - 1)
    for column, number in enumerate(numbers, start):
        if math.isfinite(number.value):
            cell = sheet.cell(row, column, number.value)
            cell.number_format = _number_format(number)
        else:
            cell = _put_text(sheet, row, column, number.before + number.text + number.after)
        cell.alignment = _LEFT if number.after.startswith(")") else _RIGHT


def _number_format(number: Number) -> str:
    """Write the format under which a number looks as it does in the table."""
    decimals = len(number.text.partition(".")[2])
    digits = ("#,##0" if "," in number.text else "0") + "." * bool(decimals) + "0" * decimals

    # Without a space after it, the comma between two limits would pass for one between thousands.
    closing = number.after + " " * (number.after in (",", " to"))
    before, after = (f'"{text}"' if text else "" for text in (number.before, closing))

    def punctuated(middle: str) -> str:
        return before + middle + after

    if number.text[0] in "<>":
        return f"[{number.text}]{punctuated(f'"{number.text}"')};{punctuated(digits)}"
    if not number.before:
        return punctuated(digits)
    # Left to itself, Excel would put a minus sign outside the bracket.
    rounds_to_zero = number.value < 0 and not number.text.startswith("-")
    return f"{punctuated(digits)};{punctuated(digits if rounds_to_zero else '-' + digits)}"


def _write_data(sheet: Any, data: pd.DataFrame) -> None:
    _refuse_beyond_excel(len(data) + 1, data.shape[1])
    records = data.astype(object).where(data.notna(), None).to_numpy().tolist()
    for row, record in enumerate([list(data.columns), *records], start=1):
        for column, value in enumerate(record, start=1):
            if isinstance(value, Real) and math.isfinite(value):
                sheet.cell(row, column, value)
            elif value is not None:
                _put_text(sheet, row, column, printable(str(value)))
    for column, cell in enumerate(sheet[1], start=1):
        cell.font = _BOLD
        sheet.column_dimensions[get_column_letter(column)].width = 14
    sheet.freeze_panes = "A2"


def _put_text(sheet: Any, row: int, column: int, text: str) -> Any:
    cell = sheet.cell(row, column, str(text))
    cell.data_type, cell.number_format = "s", "@"  # or a label such as "=1+1" would be a formula
    return cell


def _refuse_beyond_excel(rows: int, columns: int) -> None:
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS:
        raise InputError(
            f"The sheet would have {rows:,} rows and {columns:,} columns, and Excel allows "
            f"{_MAX_ROWS:,} and {_MAX_COLUMNS:,}. Put the many groups in rows, or make several "
            "tables."
        )
