"""A forest plot: a table with its intervals drawn beside it."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.plots.style import BLUE, even_breaks, ratio_breaks, theme_svybayes
from svybayes.tables import Table
from svybayes.tables.numbers import typeset

# The horizontal axis is in inches, so that the text's room can be worked out.
_CHARACTER, _GAP, _PANEL, _LINE = 0.072, 0.22, 2.5, 0.23
_HIDDEN = ["axis_text", "axis_title", "axis_ticks", "panel_border", "panel_grid_major"]


def forest(table: Table) -> p9.ggplot:
    """Draw a table of subgroups, or of one model, with each row's interval beside its text.

    Parameters
    ----------
    table
        What `subgroups` or `model_table` returned. Ratios are drawn on a log scale.
    """
    data = table.data if isinstance(table, Table) else pd.DataFrame()
    if not {"row", "lower", "upper"} <= set(data) or data["row"].duplicated().any():
        raise InputError("A forest plot draws the table of subgroups, or of a single model.")
    if (data := data.dropna(subset=["lower", "upper"])).empty:
        raise InputError("No row of the table is estimable, so there is nothing to draw.")
    is_ratio = "ratio" in data
    values = data[["ratio" if is_ratio else "mean", "lower", "upper"]].to_numpy()
    values = np.log(values) if is_ratio else values
    low, high = _limits(values)
    breaks = ratio_breaks(np.exp([low, high])) if is_ratio else even_breaks(low, high)

    beside = next(i for i, heading in enumerate(table.header) if "CI)" in heading)
    text, left, width = _text(table, beside)

    def place(value: Any) -> Any:
        return left + _PANEL * (np.clip(value, low, high) - low) / (high - low)

    bars = pd.DataFrame(place(values), columns=["x", "start", "end"]).assign(
        y=-data["row"].to_numpy()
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
        + p9.geom_segment(p9.aes("start", xend="end", yend="y"), bars, colour=BLUE, size=0.7)
        + p9.geom_point(data=bars, shape="s", colour=BLUE, size=2.2)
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
            plot += p9.geom_point(p9.aes(x=end), bars[cut], shape=shape, colour=BLUE, size=1.8)
    return plot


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
    indents = [0.0] * len(lines) + [0.15 * (i in table.indented) for i in range(len(table.rows))]
    weights = ["bold"] * len(lines) + ["normal"] * len(table.rows)
    columns, edge, left = [], 0.0, 0.0
    for number, cells in enumerate(zip(*lines, *table.rows, strict=True)):
        if number == beside:
            left, edge = edge, edge + _PANEL + _GAP / 2
        sizes = np.array([len(cell) for cell in cells]) * _CHARACTER
        sizes[: len(lines)] *= 1.12  # bold
        room = sizes.max() + (0 if number else 0.15)
        where = (
            {"x": edge + room / 2, "side": "center"} if number else {"x": indents, "side": "left"}
        )
        labels = list(map(typeset, cells)) if number else cells
        columns.append(pd.DataFrame({"label": labels, "y": heights, "weight": weights} | where))
        edge += room + _GAP
    return pd.concat(columns, ignore_index=True), left, edge - _GAP / 2


def _line(x: float, y: float, xend: float, yend: float, **style: Any) -> Any:
    return p9.annotate("segment", x, y, xend=xend, yend=yend, size=0.4, **style)
