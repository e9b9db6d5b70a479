"""CSV and TSV files, through pyarrow."""

import csv
import re
from collections import Counter
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from svybayes.errors import InputError
from svybayes.files.cells import parse_columns
from svybayes.files.columns import Column
from svybayes.files.grid import HEAD_ROWS, Grid, find_header, is_note, tidy_name, trim
from svybayes.files.layout import EXAMPLE
from svybayes.files.options import Options
from svybayes.files.platforms import TOP_ROWS, platform_header

SEPARATORS = "\t;|,"  # a tie goes to the first, since commas are also found within numbers
BLOCK_BYTES = 2**24  # with thousands of columns, smaller blocks are mostly overhead
OTHERS = "\0"  # the name, and in a row that fills any of them the value, of the columns not read


def read(path: Path, options: Options) -> list[Column]:
    """Read every cell as text, so that no reader's guess at a type can lose anything."""
    with path.open(encoding=options.encoding or "utf-8-sig") as file:
        head = list(islice(file, HEAD_ROWS))
    separator = max(SEPARATORS, key=lambda candidate: _commonest_width(head, candidate)[0])
    width = _commonest_width(head, separator)[1]

    with path.open(encoding=options.encoding or "utf-8-sig") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        top = _rows_with_lines(reader, TOP_ROWS)  # a question's wording may run over many lines
    if platform := platform_header([row for row, _ in top]):
        header, line = platform.names, top[platform.rows - 1][1]
    else:
        rows = _rows_with_lines(
            csv.reader(head, delimiter=separator, skipinitialspace=True), HEAD_ROWS
        )
        header, line = rows[find_header([row for row, _ in rows])]
    if width == 1 and any(re.search(r"\d +[\d.]|\S {2,}\S|^\d{5}", text) for text in head[:line]):
        raise InputError(
            f"it has no commas, semicolons, tabs or bars between its columns. If it is a "
            f"fixed-width file, give {EXAMPLE}."
        )
    # The header, or the rows alone, may end in a separator.
    width = max(width, max(i for i, name in enumerate(header, 1) if name.strip()))
    names = (header + [""] * width)[:width]
    grid, ragged = _read_rows(
        path, options, separator, names, line, "" if platform else head[line - 1]
    )
    grid = trim(grid)

    for number, cells in ragged:
        if not (grid.lines.size and number > grid.lines[-1] + 1 and is_note(cells)):
            raise InputError(
                f"line {number} has {len(cells)} cells where {width} are expected: "
                f"{separator.join(cells)[:80]!r}. Delete it if it is a note, put quotes round any "
                f"value that contains {separator!r}, and check that the file is not cut short."
            )
    if len(header) < width and f"column {width}" in grid.names:
        raise InputError(
            f"line {line} has {len(header)} names, but the rows have {width} cells. Name "
            f"every column, and put quotes round any value that contains {separator!r}."
        )
    options.choose_columns([tidy_name(name) or f"column {i}" for i, name in enumerate(names, 1)])
    grid = grid.keep({name for name in grid.names if name != OTHERS and options.wants(name)})
    return parse_columns(grid, options, separator, platform.descriptions if platform else {})


def _rows_with_lines(reader: Any, count: int) -> list[tuple[list[str], int]]:
    """Read some rows, each with the number of the line on which it ends."""
    rows = []
    with suppress(csv.Error):  # an unclosed quote, which `_read_rows` reports with its place
        for row in islice(reader, count):
            rows.append((row, reader.line_num))
    return rows


def _commonest_width(head: list[str], separator: str) -> tuple[int, int]:
    """Return how many lines share the commonest number of cells above one, and that number."""
    widths = Counter(len(row) for row in csv.reader(head, delimiter=separator) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _read_rows(
    path: Path, options: Options, separator: str, names: list[str], header_line: int, header: str
) -> tuple[Grid, list[tuple[int, list[str]]]]:
    """Read the rows that have a cell for each name, and list the others that are not blank."""
    skipped: list[int] = []
    ragged: list[tuple[int, list[str]]] = []

    def set_aside(row: Any) -> str:
        skipped.append(row.number)
        if row.text.replace(separator, "").strip() and len(ragged) < HEAD_ROWS:
            ragged.append((row.number, row.text.split(separator)))
        return "skip"

    # The first column shows notes and totals, and those with no name show a faulty header.
    kept = [i for i, name in enumerate(map(tidy_name, names)) if options.wants(name) or not name]
    kept = sorted({0, *kept})
    keys = [str(i) for i in range(len(names))]
    batches, count, runaways = [], 0, []
    # Streaming reads far ahead, so it saves memory only if it lets columns go.
    read_csv = pyarrow.csv.open_csv if options.columns else pyarrow.csv.read_csv
    try:
        table = read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=keys,
                skip_rows=header_line,
                encoding=options.encoding or "utf8",
                block_size=BLOCK_BYTES,
                use_threads=False,  # threads lose the line numbers
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            # A writer that quotes all its text, as R does, means "missing" by a bare NA.
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=["NA"] if header.startswith('"') else [],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        for batch in table if options.columns else table.to_batches():
            cells = [each.fill_null("") if each.null_count else each for each in batch.columns]
            runaways += [(count + row, i, text) for row, i, text in _runaways(cells, separator)]
            batches.append(_narrowed(cells, kept))
            count += batch.num_rows
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError from error
        raise
    lines = header_line + 1 + np.arange(count + len(skipped))
    lines = lines[~np.isin(lines, skipped)]
    if runaways:
        row, column, text = min(runaways)
        raise InputError(
            f"a quote in column {names[column]!r} on line {lines[row]} runs on into the next "
            f"rows: {text[:40]!r}. Close the quote or delete it."
        )
    names = [names[i] for i in kept] + [OTHERS] * (len(kept) < len(names))
    columns = [pa.chunked_array([b[i] for b in batches], pa.string()) for i in range(len(names))]
    return Grid(names, columns, lines), ragged


def _narrowed(cells: list[pa.Array], kept: list[int]) -> list[pa.Array]:
    """Keep some columns, and of the others only what tells a row with gaps from a blank one."""
    others = [cells[i] for i in sorted(set(range(len(cells))) - set(kept))]
    if not others:
        return cells
    is_filled = reduce(pc.or_, (pc.not_equal(column, "") for column in others))
    return [*(cells[i] for i in kept), pc.if_else(is_filled, OTHERS, "")]


def _runaways(columns: list[pa.Array], separator: str) -> list[tuple[int, int, str]]:
    """Find cells that have swallowed whole rows, as one with an unclosed quote does."""
    separators, found = max(len(columns) - 1, 1), []
    for column, cells in enumerate(columns):
        if (pc.max(pc.binary_length(cells)).as_py() or 0) <= separators:
            continue
        swallowed = pc.and_(
            pc.or_(pc.match_substring(cells, "\n"), pc.match_substring(cells, "\r")),
            pc.greater_equal(pc.count_substring(cells, separator), separators),
        )
        if (row := pc.index(swallowed, True).as_py()) >= 0:
            found.append((row, column, cells[row].as_py()))
    return found
