"""Fixed-width text files, cut up by pyarrow."""

import codecs
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svybayes.errors import InputError
from svybayes.files.cells import parse_columns
from svybayes.files.columns import Column
from svybayes.files.grid import Grid
from svybayes.files.layout import Field
from svybayes.files.options import Options, spell
from svybayes.numerics.arrays import Ints

LINES_AT_ONCE = 20_000


def read(path: Path, options: Options) -> list[Column]:
    """Read the columns of the user's layout. A line may stop short of its trailing blanks."""
    return read_fields(path, options.layout, options)


def read_fields(
    path: Path,
    layout: Sequence[Field],
    options: Options,
    *,
    text: Collection[str] = (),
    is_padded: bool = False,
) -> list[Column]:
    """Read the wanted fields, keeping those named in `text` as text.

    If the file `is_padded`, every line must reach the end of the layout.
    """
    wanted = set(options.choose_columns([field.name for field in layout]))
    fields = [field for field in layout if field.name in wanted]
    cells, lengths = _cut(path, fields, options)
    rows = np.flatnonzero(lengths)
    if not rows.size:
        return []
    if outside := next((field for field in fields if field.first > lengths.max()), None):
        raise InputError(
            f"the layout starts {outside.name!r} at position {outside.first}, but no line is "
            f"longer than {lengths.max()}. Check that the layout belongs to this file."
        )
    width = max(field.last for field in layout)
    if is_padded and (wrong := rows[lengths[rows] != width]).size:
        raise InputError(
            f"line {wrong[0] + 1} has {lengths[wrong[0]]} characters, but its codebook describes "
            f"{width}. Check that the file is not cut short, and that the two belong together."
        )

    columns = []
    for field in fields:
        strings = cells.pop(0)
        if field.name in text:
            columns.append(Column(field.name, pd.Series(strings, dtype="str")))
            continue
        (column,) = parse_columns(Grid([field.name], [strings], rows + 1), options, ",")
        if field.decimals and column.values.dtype.kind in "if":
            has_point = np.asarray(pc.match_substring(strings, "."))
            scaled = column.values / np.where(has_point, 1, 10**field.decimals)
            column = replace(column, values=scaled)
        columns.append(column)
    return columns


@dataclass(frozen=True)
class _Cut:
    """Each field's text in the lines that are not blank, and every line's length."""

    cells: list[pa.Array]
    lengths: Ints


def _cut(
    path: Path, fields: Sequence[Field], options: Options
) -> tuple[list[pa.ChunkedArray], Ints]:
    """Return each field's text in the lines that are not blank, and every line's length."""
    encoding = codecs.lookup(options.encoding or "utf-8").name.removesuffix("-sig")
    # In UTF-16 and UTF-32 even a digit takes several bytes, and nobody counts them.
    may_count_bytes = len("0".encode(encoding)) == 1 and options.positions != "characters"
    by_character, by_byte = [], []
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
        for batch in batched(file, LINES_AT_ONCE):
            lines = pc.utf8_rtrim(pa.array(batch), "\n\x1a")  # DOS ends a file with Ctrl-Z
            is_filled = np.asarray(pc.not_equal(pc.utf8_ltrim_whitespace(lines), ""))
            lengths = np.asarray(pc.utf8_length(lines)) * is_filled
            lines = lines.filter(is_filled)
            if pc.all(pc.string_is_ascii(lines)).as_py():
                # Bytes are found at once, whereas characters must be counted from the line's start.
                pieces = (
                    pc.binary_slice(lines.cast(pa.binary()), f.first - 1, f.last) for f in fields
                )
                by_character.append(_Cut([piece.cast(pa.string()) for piece in pieces], lengths))
                by_byte.append(by_character[-1])
                continue
            cells = [pc.utf8_slice_codeunits(lines, f.first - 1, f.last) for f in fields]
            by_character.append(_Cut(cells, lengths))
            by_byte.append(
                _by_byte(lines, by_character[-1], fields, encoding)
                if may_count_bytes
                else by_character[-1]
            )
    chosen = by_byte if _counts_bytes(by_character, by_byte, options) else by_character
    columns = zip(*(cut.cells for cut in chosen), strict=True)
    lengths = np.concatenate([cut.lengths for cut in chosen])
    return [pa.chunked_array(pieces, pa.string()) for pieces in columns], lengths


def _by_byte(lines: pa.Array, by_character: _Cut, fields: Sequence[Field], encoding: str) -> _Cut:
    """Cut the lines again, counting the bytes that the file spends on them."""
    encoded = [line.encode(encoding) for line in lines.to_pylist()]
    lengths = by_character.lengths.copy()
    lengths[lengths > 0] = list(map(len, encoded))
    if np.array_equal(lengths, by_character.lengths):
        return by_character
    cells = [
        pa.array(
            [line[f.first - 1 : f.last].decode(encoding, "replace") for line in encoded],
            pa.string(),
        )
        for f in fields
    ]
    return _Cut(cells, lengths)


def _counts_bytes(by_character: list[_Cut], by_byte: list[_Cut], options: Options) -> bool:
    """Tell whether positions count bytes, as SAS's do, which matters after an accent."""
    pairs = [(a, b) for a, b in zip(by_character, by_byte, strict=True) if a is not b]
    if not pairs or options.positions:
        return options.positions == "bytes"
    characters, octets = (
        np.concatenate([cut.lengths for cut in x]) for x in (by_character, by_byte)
    )
    even_characters, even_bytes = (np.ptp(x[x > 0]) == 0 for x in (characters, octets))
    if even_characters != even_bytes:
        return bool(even_bytes)
    trim = pc.utf8_trim_whitespace
    if all(
        trim(x).equals(trim(y)) for a, b in pairs for x, y in zip(a.cells, b.cells, strict=True)
    ):
        return False  # no field that is read comes after an accent
    line = int(np.argmax(characters != octets))
    raise InputError(
        f"line {line + 1} has {characters[line]} characters but {octets[line]} bytes, and the "
        "lines' lengths do not show which of them the layout counts. Give "
        f"{spell('positions', 'bytes')}, as SAS and Stata count, or "
        f"{spell('positions', 'characters')}."
    )
