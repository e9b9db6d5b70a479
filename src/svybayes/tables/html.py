"""Tables and pictures as HTML."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

from svybayes.tables.cells import numbers_of
from svybayes.tables.numbers import typeset
from svybayes.tables.saving import Picture
from svybayes.tables.table import Table

_STYLE = """<style>
.svybayes-table { overflow-x: auto; }
.svybayes-table table { border-collapse: collapse; font-variant-numeric: tabular-nums;
  border-top: 2px solid; border-bottom: 2px solid; margin: .4em 0; }
.svybayes-table thead { border-bottom: 1px solid; }
.svybayes-table table tbody tr { background: none; }
.svybayes-table table tr > * { padding: .15em .7em; border: 0; text-align: center;
  white-space: pre; vertical-align: bottom; }
.svybayes-table table tr > :first-child { text-align: left; white-space: normal; min-width: 12em; }
.svybayes-table table tr > .words { white-space: normal; }
.svybayes-table .level { display: block; }
.svybayes-table p { margin: .2em 0; }
</style>"""
_PAGE_STYLE = """<style>
body { font: 16px/1.4 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
section { margin: 2.5rem 0; }
figure { margin: 0; }
img { max-width: 100%; }
</style>"""
_LONGEST_UNWRAPPED = 30  # characters


def fragment(table: Table) -> str:
    """Write the table for the inside of a page."""
    spanners = [_heading(text, last - first + 1) for text, first, last in table.spans()]
    head = [cells for cells in (spanners, list(map(_heading, table.header))) if cells]
    body, headings = [], set(table.headings)
    for i, (depth, (label, *cells)) in enumerate(zip(table.depths(), table.rows, strict=True)):
        text = f"<strong>{escape(label)}</strong>" if i in headings else escape(label)
        if depth:
            text = f'<span class="level" style="padding-left: {1.2 * depth:g}em">{text}</span>'
        body.append([f"<td>{text}</td>", *map(_cell, cells)])
    parts = [
        f"<p><strong>{escape(table.title)}</strong></p>" if table.title else "",
        f"<table>\n<thead>{_rows(head)}</thead>\n<tbody>{_rows(body)}</tbody>\n</table>",
        *(f"<p><small>{escape(note)}</small></p>" for note in table.notes),
    ]
    # MathJax would take a label such as "$20k to $50k" for mathematics.
    classes = "svybayes-table tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{_STYLE}{"".join(parts)}</div>'


def write(exhibits: Sequence[Table | Picture], path: Path) -> None:
    """Write a page that holds them all, under a list of any that have titles."""
    sections, links = [], []
    for number, each in enumerate(exhibits, start=1):
        content = fragment(each) if isinstance(each, Table) else _figure(each)
        sections.append(f'<section id="exhibit-{number}">{content}</section>\n')
        if each.title:
            links.append(f'<li><a href="#exhibit-{number}">{escape(each.title)}</a></li>')
    contents = f"<nav><ul>{''.join(links)}</ul></nav>\n" if len(links) > 1 else ""
    title = (exhibits[0].title or "Table") if len(exhibits) == 1 else path.stem
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title>{_PAGE_STYLE}"
    )
    body = contents + "".join(sections)
    page = f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}</body></html>\n'
    path.write_text(page, encoding="utf-8")


def _heading(text: str, columns: int = 1) -> str:
    span = f' colspan="{columns}"' if columns > 1 else ""
    return f"<th{span}{_wrapping(text)}>{escape(text).replace('\n', '<br>')}</th>"


def _cell(text: str) -> str:
    return f"<td{'' if numbers_of(text) else _wrapping(text)}>{escape(typeset(text))}</td>"


def _wrapping(text: str) -> str:
    return ' class="words"' if len(text) > _LONGEST_UNWRAPPED else ""


def _rows(rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"\n<tr>{''.join(cells)}</tr>" for cells in rows)


def _figure(picture: Picture) -> str:
    source, title = base64.b64encode(picture.png).decode(), escape(picture.title)
    return (
        f"<figure><figcaption><strong>{title}</strong></figcaption>"
        f'<img src="data:image/png;base64,{source}" alt="{title or "Figure"}" '
        f'style="width: {picture.width:.2f}in"></figure>'
    )
