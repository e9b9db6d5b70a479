"""Intervals, and clouds of draws."""

from typing import Any, override

import numpy as np
import pandas as pd
import plotnine as p9

from svybayes.plots.style import coloured_plot

_LEAST_DF = 3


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
        + _NormalEllipse(level=level, size=0.9)
    )


class _NormalEllipse(p9.stat_ellipse):
    """plotnine's own ellipse imports ``scipy.stats``, which takes longer than drawing a report."""

    @override
    def compute_group(self, data: pd.DataFrame, scales: Any) -> pd.DataFrame:
        points, df = data[["x", "y"]].to_numpy(dtype=float), len(data) - 1
        if df < _LEAST_DF:
            return pd.DataFrame({"x": [], "y": []})
        # Its square is twice a quantile of F on 2 and df degrees of freedom.
        radius = np.sqrt(df * ((1 - self.params["level"]) ** (-2 / df) - 1))
        angles = np.linspace(0, 2 * np.pi, self.params["segments"])
        circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
        outline = points.mean(axis=0) + circle @ np.linalg.cholesky(np.cov(points.T)).T
        return pd.DataFrame(outline, columns=["x", "y"])
