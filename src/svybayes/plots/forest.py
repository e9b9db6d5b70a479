"""A forest plot: a table with its intervals drawn beside it."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.plots.style import PALETTE, even_breaks, ratio_breaks, theme_svybayes
from svybayes.tables import Table
from svybayes.tables.cells import Cell
from svybayes.tables.numbers import typeset

# The horizontal axis is in inches, so that the text's room can be worked out.
_CHARACTER, _GAP, _PANEL, _LINE = 0.072, 0.22, 2.5, 0.23
_HIDDEN = ["axis_text", "axis_title", "axis_ticks", "panel_border", "panel_grid_major"]


def forest(table: Table) -> p9.ggplot:
    """Draw a table of subgroups or of models, with each row's interval beside its text.

    Several models, or an exposure's several levels, each get a line and a colour under every row.

    Parameters
    ----------
    table
        What `subgroups` or `model_table` returned, or a `stack` of them. Ratios are drawn on a log
        scale.
    """
    data = table.data if isinstance(table, Table) else pd.DataFrame()
    if not {"row", "column", "lower", "upper"} <= set(data):
        raise InputError(
            "A forest plot draws what subgroups or model_table returns. For means and proportions, "
            "use plots.estimates."
        )
    if "kind" in data:
        data = data[data["kind"] != "variance"]
    if (data := data.dropna(subset=["lower", "upper"])).empty:
        raise InputError("No row of the table is estimable, so there is nothing to draw.")
    if len(measures := dict.fromkeys(table.header[i] for i in data["column"])) > 1:
        named = " and ".join(repr(" ".join(text.split())) for text in measures)
        raise InputError(f"{named} cannot share an axis. Draw a table of each.")
    # A figure has no notes for a footnote's mark to lead to.
    unmarked = [[x.unmarked if isinstance(x, Cell) else x for x in row] for row in table.rows]
    table = replace(table, rows=unmarked)
    table, data = table.printable(), data.assign(series=data["column"].factorize(sort=True)[0])
    if len({text for text in table.spanners if text}) > 1:
        table, data = _unfolded(table, data)
    is_ratio = "ratio" in data and bool(data["ratio"].notna().all())
    values = data[["estimate", "lower", "upper"]].to_numpy(dtype=float)
    values = np.log(values) if is_ratio else values
    low, high = _limits(values)
    breaks = ratio_breaks(np.exp([low, high])) if is_ratio else even_breaks(low, high)

    beside = table.header.index(next(iter(measures)))
    text, left, width = _text(table, beside)

    def place(value: Any) -> Any:
        return left + _PANEL * (np.clip(value, low, high) - low) / (high - low)

    bars = pd.DataFrame(place(values), columns=["x", "start", "end"]).assign(
        y=-data["row"].to_numpy(),
        colour=[PALETTE[series % len(PALETTE)] for series in data["series"]],
    )
    ticks = pd.DataFrame({"x": place(np.log(breaks) if is_ratio else breaks)})
    ticks["label"] = [typeset(f"{value:zg}") for value in breaks]
    top, floor = len(table.header_lines()) * 0.8 + 0.8, 0.4 - len(table.rows)
    axis = table.header[beside].rpartition("(")[0].strip()
    plot = (
        p9.ggplot(mapping=p9.aes("x", "y"))
        + _line(place(0), floor, place(0), 0.7, linetype="dashed", colour="#777777")
        + _line(0, 0.7, width, 0.7)
        + _line(left, floor, left + _PANEL, floor)
        + p9.geom_segment(p9.aes("x", floor, xend="x", yend=floor - 0.2), ticks, size=0.4)
        + p9.geom_text(p9.aes(y=floor - 0.7, label="label"), ticks, size=8.5)
        + p9.annotate("text", left + _PANEL / 2, floor - 1.6, label=axis, size=9)
        + p9.geom_segment(p9.aes("start", xend="end", yend="y", colour="colour"), bars, size=0.7)
        + p9.geom_point(p9.aes(colour="colour"), bars, shape="s", size=2.2)
        + p9.scale_colour_identity()
        + p9.geom_text(p9.aes(label="label", ha="side", fontweight="weight"), text, size=9)
        + p9.coord_cartesian((0, width), (floor - 2.2, top), expand=False)
        + theme_svybayes()
        + p9.theme(
            **dict.fromkeys(_HIDDEN, p9.element_blank()),
            figure_size=(width + 0.2, (top - floor + 2.2) * _LINE + 0.2),
        )
    )
    for end, shape, cut in (("start", "<", values[:, 1] < low), ("end", ">", values[:, 2] > high)):
        if cut.any():
            plot += p9.geom_point(p9.aes(x=end, colour="colour"), bars[cut], shape=shape, size=1.8)
    return plot


def _unfolded(table: Table, data: pd.DataFrame) -> tuple[Table, pd.DataFrame]:
    """Make each spanner's columns a line under every row, so that one panel serves them all."""
    spans = [(text, range(first, last + 1)) for text, first, last in table.spans() if text]
    # The first spanner's place is kept for the columns that any spanner has.
    own = list(dict.fromkeys(table.header[i] for _, columns in spans for i in columns))
    before = list(range(1, spans[0][1][0]))
    after = [i for i in range(spans[0][1][0], len(table.header)) if not table.spanners[i]]
    rows: list[list[str]] = []
    places: dict[tuple[int, int], int] = {}  # the new row of each cell
    depths, bold = [], []
    for i, (depth, row) in enumerate(zip(table.depths(), table.rows, strict=True)):
        places |= {(i, j): len(rows) for j in range(len(row))}
        bold += [len(rows)] * (i in table.headings)
        rows.append([row[0], *(row[j] for j in before), *[""] * len(own), *(row[j] for j in after)])
        depths.append(depth)
        filled = [(text, columns) for text, columns in spans if any(row[j] for j in columns)]
        is_reference = len(filled) > 1 and all("(reference)" in row[x[0]] for _, x in filled)
        for text, columns in filled[:1] if is_reference else filled:
            cells = {table.header[j]: row[j] for j in columns}
            line = [text, *[""] * len(before), *(cells.get(x, "") for x in own), *[""] * len(after)]
            if is_reference:  # it is the same in every model, so it stays on its own row
                rows[-1] = [a or b for a, b in zip(rows[-1], line, strict=True)]
                continue
            places |= {(i, j): len(rows) for j in columns}
            rows.append(line)
            depths.append(depth + 1)
    header = [*table.header[: spans[0][1][0]], *own, *(table.header[j] for j in after)]
    indented = list(Counter(dict(enumerate(depths))).elements())
    moved = [places[place] for place in zip(data["row"], data["column"], strict=True)]
    return Table(header, rows, indented, headings=bold), data.assign(row=moved)


def _limits(values: Floats) -> tuple[float, float]:
    """Span the null and every estimate, but cut an interval so long that it hides the others."""
    centres = np.append(values[:, 0], 0)
    reach = 1.5 * np.median(values[:, 2] - values[:, 1])
    low = max(min(values[:, 1].min(), 0), centres.min() - reach)
    high = min(max(values[:, 2].max(), 0), centres.max() + reach)
    return low - 0.05 * (high - low), high + 0.05 * (high - low)


def _text(table: Table, beside: int) -> tuple[pd.DataFrame, float, float]:
    """Place the cells, leaving a panel before one column; give its left edge and the width."""
    lines = table.header_lines()
    heights = [0.5 + 0.8 * (len(lines) - i) for i in range(len(lines))]
    heights += [-i for i in range(len(table.rows))]
    indents = [0.0] * len(lines) + [0.15 * depth for depth in table.depths()]
    weights = ["bold"] * len(lines) + [
        "bold" if i in table.headings else "normal" for i in range(len(table.rows))
    ]
    columns, edge, left = [], 0.0, 0.0
    for number, cells in enumerate(zip(*lines, *table.rows, strict=True)):
        if number == beside:
            left, edge = edge, edge + _PANEL + _GAP / 2
        sizes = np.array([len(cell) for cell in cells]) * _CHARACTER
        sizes *= np.where(np.array(weights) == "bold", 1.12, 1)
        room = sizes.max() if number else (sizes + indents).max()
        where = (
            {"x": edge + room / 2, "side": "center"} if number else {"x": indents, "side": "left"}
        )
        labels = list(map(typeset if number else str, cells))
        columns.append(pd.DataFrame({"label": labels, "y": heights, "weight": weights} | where))
        edge += room + _GAP
    return pd.concat(columns, ignore_index=True), left, edge - _GAP / 2


def _line(x: float, y: float, xend: float, yend: float, **style: Any) -> Any:
    return p9.annotate("segment", x, y, xend=xend, yend=yend, size=0.4, **style)
