"""Excel workbooks, through openpyxl."""

import warnings
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa

from svybayes.files.cells import parse_columns
from svybayes.files.columns import Column
from svybayes.files.grid import HEAD_ROWS, Grid, find_header, trim
from svybayes.files.options import Options
from svybayes.files.platforms import platform_header


def read(path: Path, options: Options) -> list[Column]:
    """Read a sheet as text, so that it meets the same rules as a CSV file."""
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # about styles and extensions that openpyxl skips
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets if _has_values(sheet)}
            rows = list(sheets[options.choose_table(sheets)].values)

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return str(cell).replace(".", options.decimal or ".")  # the mark is for typed text
        return "" if cell is None else str(cell)

    head = [[text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    if platform := platform_header(head):
        header = platform.rows - 1
        rows[header] = tuple(platform.names)
    else:
        header = find_header(head)
    columns = [pa.chunked_array([list(map(text, cells))]) for cells in zip_longest(*rows[header:])]
    grid = Grid(
        names=[column[0].as_py() for column in columns],
        cells=[column[1:] for column in columns],
        lines=np.arange(header + 2, len(rows) + 1),
    )
    grid = trim(grid)
    grid = grid.keep(set(options.choose_columns(grid.names)))
    # Numbers were written out above as a comma-separated file has them.
    return parse_columns(grid, options, ",", platform.descriptions if platform else {})


def _has_values(sheet: Any) -> bool:
    sheet.reset_dimensions()  # some programs record too small a size, which would lose rows
    return any(cell is not None for row in sheet.values for cell in row)
