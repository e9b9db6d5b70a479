"""Intervals, and clouds of draws."""

import pandas as pd
import plotnine as p9

from svybayes.plots.style import coloured_plot


def intervals(data: pd.DataFrame, group: str, *, colour: str = "method") -> p9.ggplot:
    """Draw each row's ``mean``, or its ``ratio`` if it has one, from ``lower`` to ``upper``.

    Parameters
    ----------
    data
        A row per estimate, such as the stacked results of ``summary`` or ``predict``.
    group
        The column on the horizontal axis.
    colour
        The column whose values are drawn side by side within a group.
    """
    point = "ratio" if "ratio" in data and "ratio" not in (group, colour) else "mean"
    plot = coloured_plot(data, colour, x=group, y=point, ymin="lower", ymax="upper")
    return plot + p9.geom_pointrange(position=p9.position_dodge(0.45), size=0.8, fatten=2.5)


def scatter(
    draws: pd.DataFrame, x: str, y: str, *, colour: str = "method", level: float = 0.9
) -> p9.ggplot:
    """Draw two parameters' draws, with a normal-theory ellipse round each group.

    Parameters
    ----------
    draws
        A row per draw.
    x, y
        The columns on the axes.
    colour
        The column that separates the groups.
    level
        The probability within each ellipse.
    """
    return (
        coloured_plot(draws, colour, x=x, y=y)
        + p9.geom_point(alpha=0.25, size=1, stroke=0, raster=True, show_legend=False)
        + p9.stat_ellipse(type="norm", level=level, size=0.9)
    )
