"""``stack``: tables under one another."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from svybayes.errors import InputError
from svybayes.tables.cells import Cell, footnoted
from svybayes.tables.frames import as_table
from svybayes.tables.table import Table

# A column's spanner and heading, and how many before it in its table have the same two.
type _Key = tuple[str, str, int]


def stack(tables: Sequence[Any] | Mapping[str, Any]) -> Table:
    """Put tables under one another, each under a heading, with one set of notes.

    Columns are matched by their headings. One that a table lacks is left empty there.

    Parameters
    ----------
    tables
        Tables, or estimates such as `mean` gives; or a mapping from a heading to each. In a list,
        each is headed by whatever tells it from the others: its title, and its first column's
        heading.

    Examples
    --------
    >>> sb.stack([sb.proportion("smokes", design, by=x) for x in ["region", "wealth"]])
    """
    if not isinstance(tables, Mapping | list | tuple) or not tables:
        raise InputError("Give stack a list of tables, or a mapping from headings to tables.")
    items = tables.values() if isinstance(tables, Mapping) else tables
    parts = [as_table(each, "stack takes tables, estimates and DataFrames") for each in items]
    title, stub = _shared([x.title for x in parts]), _shared([x.header[0] for x in parts])
    headings = [_heading(each, title, stub) for each in parts]
    if isinstance(tables, Mapping):
        headings = list(map(str, tables))
    keys = _all_columns(parts)
    bodies = [_under(keys, each) for each in parts]
    footers = [body[len(body) - each.footer :] for each, body in zip(parts, bodies, strict=True)]
    footer = footers[0] if all(each == footers[0] for each in footers) else []

    rows: list[list[str]] = []
    indented: list[int] = []
    bold: list[int] = []
    data = []
    for heading, part, body in zip(headings, parts, bodies, strict=True):
        body = body[: len(body) - len(footer)]
        if heading:
            bold.append(len(rows))
        if heading and len(body) == 1:  # a total, or an exposure's one coefficient
            body = [[_relabelled(body[0][0], heading), *body[0][1:]]]
        elif heading and _is_headed_by(part, heading):
            body = [[heading, *body[0][1:]], *body[1:]]
        elif heading:
            rows.append([heading, *[""] * len(keys)])
            indented += range(len(rows), len(rows) + len(body))
        indented += [len(rows) + i for i in part.indented]
        bold += [len(rows) + i for i in part.headings]
        data.append(_placed(part, heading, len(rows), keys))
        rows += body
    spanners = ["", *(spanner for spanner, _, _ in keys)]
    stacked = Table(
        [stub, *(name for _, name, _ in keys)],
        [*rows, *footer],
        indented,
        spanners if any(spanners) else (),
        title,
        data=pd.concat(data, ignore_index=True),
        headings=bold,
        footer=len(footer),
    )
    return replace(stacked, notes=_notes(parts, headings)).with_footnotes()


def _shared(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else ""


def _heading(table: Table, title: str, stub: str) -> str:
    """Head a table by its title and its first column's heading, unless all the tables have them."""
    own = [table.title if not title else "", table.header[0] if not stub else ""]
    return ", by ".join(filter(None, own))


def _relabelled(label: str, heading: str) -> str:
    """Put a heading in place of a lone row's label, keeping the label if it says something more."""
    words, footnote = (label.unmarked, label.footnote) if isinstance(label, Cell) else (label, "")
    is_said = words == "Overall" or _repeats(heading, words)
    return footnoted(heading if is_said else f"{heading}: {words}", footnote)


def _is_headed_by(table: Table, heading: str) -> bool:
    """Tell whether a table is one factor's levels, under a label that the heading repeats."""
    depths = table.depths()[: len(table.rows) - table.footer]
    return bool(depths) and all(depths[1:]) and _repeats(heading, table.rows[0][0])


def _repeats(heading: str, label: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", heading, re.IGNORECASE))


def _keys(table: Table) -> list[_Key]:
    seen, keys = Counter[tuple[str, str]](), []
    pairs = zip(table.spanners or [""] * len(table.header), table.header, strict=True)
    for pair in list(pairs)[1:]:
        keys.append((*pair, seen[pair]))
        seen[pair] += 1
    return keys


def _all_columns(tables: list[Table]) -> list[_Key]:
    """List every table's columns once. A new one goes before the next that is already listed."""
    merged: list[_Key] = []
    for table in tables:
        own = _keys(table)
        for i, key in enumerate(own):
            if key not in merged:
                following = next((each for each in own[i:] if each in merged), None)
                merged.insert(merged.index(following) if following else len(merged), key)
    return merged


def _under(keys: list[_Key], table: Table) -> list[list[str]]:
    places = {key: i for i, key in enumerate(_keys(table), start=1)}
    return [[row[0], *(row[places[x]] if x in places else "" for x in keys)] for row in table.rows]


def _placed(table: Table, heading: str, first_row: int, keys: list[_Key]) -> pd.DataFrame:
    """Give a table's numbers their section, and their cells' new places for a forest plot."""
    data = table.data.rename(columns={"section": "section_data"})
    if {"row", "column"} <= set(data.columns):
        columns = {i: 1 + keys.index(key) for i, key in enumerate(_keys(table), start=1)}
        data = data.assign(row=data["row"] + first_row, column=data["column"].map(columns))
    return data.assign(section=heading)[["section", *data.columns]]


def _notes(tables: list[Table], headings: list[str]) -> list[str]:
    """Give a note that every table has as it is, and any other after the headings that it is of."""
    owners: dict[str, list[str]] = {}
    for table, heading in zip(tables, headings, strict=True):
        for note in dict.fromkeys(table.plain_notes()):
            owners.setdefault(note, []).append(heading)
    return [
        f"{'; '.join(own)}: {note}" if len(own) < len(tables) and all(own) else note
        for note, own in owners.items()
    ]
