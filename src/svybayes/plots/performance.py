"""How often intervals cover."""

import textwrap

import numpy as np
import pandas as pd
import plotnine as p9

from svybayes.plots.style import coloured_plot, require_columns


def coverage(summary: pd.DataFrame, *, nominal: float = 0.9, margin: float = 0.05) -> p9.ggplot:
    """Draw coverage by scenario and method, with two Monte Carlo errors and a panel per target.

    Parameters
    ----------
    summary
        A study's ``summary.csv``, for one size. Scenarios and targets keep their order.
    nominal, margin
        The intervals' probability, and the half-width of the band drawn round it.
    """
    require_columns(summary, "scenario", "target", "measure", "value", "mcse")
    rows = summary[summary["measure"] == "coverage"]
    data = rows.assign(
        **{
            name: pd.Categorical(rows[name], rows[name].unique()) for name in ("scenario", "target")
        },
        lower=(rows["value"] - 2 * rows["mcse"]).clip(lower=0),
        upper=(rows["value"] + 2 * rows["mcse"]).clip(upper=1),
    )
    band = {"ymin": nominal - margin, "ymax": nominal + margin}
    return (
        coloured_plot(data, "method", x="scenario", y="value", ymin="lower", ymax="upper")
        + p9.geom_blank()  # makes the horizontal scale discrete before the band is placed on it
        + p9.annotate("rect", xmin=-float("inf"), xmax=float("inf"), **band, fill="#00000018")
        + p9.geom_hline(yintercept=nominal, colour="#777777", linetype="dashed")
        + p9.geom_pointrange(position=p9.position_dodge(0.6), size=0.6, fatten=2.5)
        + p9.scale_y_continuous(labels=lambda breaks: [f"{value:.0%}" for value in breaks])
        + p9.facet_wrap("target")
        + p9.labs(x="Design", y=f"Coverage of {nominal:.0%} intervals")
    )


def coverage_atlas(cells: pd.DataFrame, *, nominal: float = 0.9, margin: float = 0.03) -> p9.ggplot:
    """Draw ``coverage`` by ``method``, with a row per ``model`` and a panel per ``design``."""
    models = cells["model"].cat.remove_unused_categories()
    # Each method has its own side of the row, since a model has several cells.
    side = np.where(cells["method"] == "adjusted", 0.17, -0.17)
    data, edge = cells.assign(row=side - models.cat.codes), float("inf")
    data["design"] = data["design"].cat.rename_categories(lambda text: textwrap.fill(text, 13))
    band = {"xmin": nominal - margin, "xmax": nominal + margin, "ymin": -edge, "ymax": edge}
    labels = models.cat.categories.tolist()
    return (
        coloured_plot(data, "method", x="coverage", y="row")
        + p9.annotate("rect", **band, fill="#00000018")
        + p9.geom_vline(xintercept=nominal, colour="#777777", linetype="dashed")
        + p9.geom_point(size=1.5, stroke=0, alpha=0.85)
        + p9.scale_y_continuous(breaks=range(0, -len(labels), -1), labels=labels, expand=(0, 0.4))
        + p9.scale_x_continuous(labels=lambda breaks: [f"{100 * value:.0f}" for value in breaks])
        + p9.facet_grid(cols="design")
        + p9.labs(x=f"Coverage of {nominal:.0%} intervals (%)", y="")
        + p9.theme(figure_size=(8.5, 1.6 + 0.27 * len(labels)))
    )
