"""``stack``: tables under one another."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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
    keys = in_one_order(map(_keys, parts))
    notes, footnotes = _notes(parts, headings)
    bodies = [_under(keys, each, note) for each, note in zip(parts, footnotes, strict=True)]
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
            body = [[_relabelled(body[0][0], heading), *body[0][1:]], *body[1:]]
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
        advice=list(dict.fromkeys(advice for each in parts for advice in each.advice)),
    )
    return replace(stacked, notes=notes).with_footnotes()


def _shared(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else ""


def _heading(table: Table, title: str, stub: str) -> str:
    """Head a table by its title and its first column's heading, unless all the tables have them."""
    own = [table.title if not title else "", table.header[0] if not stub else ""]
    return ", by ".join(filter(None, own))


def _words_and_footnote(label: str) -> tuple[str, str]:
    return (label.unmarked, label.footnote) if isinstance(label, Cell) else (label, "")


def _relabelled(label: str, heading: str) -> str:
    """Put a heading in place of a lone row's label, keeping the label if it says something more."""
    words, footnote = _words_and_footnote(label)
    is_said = words == "Overall" or _repeats(heading, words)
    return footnoted(heading if is_said else f"{heading}: {words}", footnote)


def _is_headed_by(table: Table, heading: str) -> bool:
    """Tell whether a table is one factor's levels, under a label that the heading repeats."""
    depths = table.depths()[: len(table.rows) - table.footer]
    label = _words_and_footnote(table.rows[0][0])[0] if depths else ""
    return bool(depths) and all(depths[1:]) and _repeats(heading, label)


def _repeats(heading: str, label: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", heading, re.IGNORECASE))


def _keys(table: Table) -> list[_Key]:
    seen, keys = Counter[tuple[str, str]](), []
    pairs = zip(table.spanners or [""] * len(table.header), table.header, strict=True)
    for pair in list(pairs)[1:]:
        keys.append((*pair, seen[pair]))
        seen[pair] += 1
    return keys


def in_one_order[T](lists: Iterable[Sequence[T]]) -> list[T]:
    """List every list's items once. A new one goes before the next that is already listed."""
    merged: list[T] = []
    for own in lists:
        places = {item: i for i, item in enumerate(merged)}
        before: list[list[T]] = [[] for _ in merged]
        waiting: list[T] = []
        for item in own:
            if item in places:
                before[places[item]] += waiting
                waiting = []
            else:
                waiting.append(item)
        merged = [x for new, old in zip(before, merged, strict=True) for x in (*new, old)] + waiting
    return merged


def _under(keys: list[_Key], table: Table, footnote: str) -> list[list[str]]:
    """Put a table's cells under all the columns, with any footnote on its outermost rows."""
    places = {key: i for i, key in enumerate(_keys(table), start=1)}
    rows = [[row[0], *(row[places[x]] if x in places else "" for x in keys)] for row in table.rows]
    for row, depth in zip(rows[: len(rows) - table.footer], table.depths(), strict=False):
        if footnote and not depth:
            words, own = _words_and_footnote(row[0])
            row[0] = footnoted(words, f"{own} {footnote}".strip())
    return rows


def _placed(table: Table, heading: str, first_row: int, keys: list[_Key]) -> pd.DataFrame:
    """Give a table's numbers their section, and their cells' new places for a forest plot."""
    data = table.data.rename(columns={"section": "section_data"})
    if {"row", "column"} <= set(data.columns):
        columns = {i: 1 + keys.index(key) for i, key in enumerate(_keys(table), start=1)}
        data = data.assign(row=data["row"] + first_row, column=data["column"].map(columns))
    return data.assign(section=heading)[["section", *data.columns]]


def _notes(tables: list[Table], headings: list[str]) -> tuple[list[str], list[str]]:
    """Give the notes below the stack, and a footnote for each table's rows.

    A note that every table has stays as it is. Any other follows the headings that it is of; or, if
    those do not tell its tables from the rest, it is a footnote.
    """
    owners: dict[str, list[int]] = {}
    for i, table in enumerate(tables):
        for note in dict.fromkeys(table.plain_notes()):
            owners.setdefault(note, []).append(i)
    notes, footnotes = [], [""] * len(tables)
    for note, own in owners.items():
        names = dict.fromkeys(headings[i] for i in own)
        if len(own) == len(tables):
            notes.append(note)
        elif all(names) and sum(map(headings.count, names)) == len(own):
            notes.append(f"{'; '.join(names)}: {note}")
        else:
            for i in own:
                footnotes[i] = f"{footnotes[i]} {note}".strip()
    return notes, footnotes
