"""Figures of a mixed model's groups, and of small-area estimates."""

from typing import TYPE_CHECKING

import pandas as pd
import plotnine as p9

from svybayes.errors import InputError
from svybayes.plots.style import BLUE, VERMILION, theme_svybayes

if TYPE_CHECKING:
    from svybayes.estimators.areas.result import AreaFit
    from svybayes.estimators.mixed.result import MultilevelFit

_MOST_NAMED = 40
_MOST_DRAWN = 500


def group_effects(fit: "MultilevelFit", level: float = 0.95, group: str | None = None) -> p9.ggplot:
    """Draw the group effects in order of size, with their intervals, and a panel for each slope.

    Up to 40 groups are named. Of more than 500, an even selection is drawn.

    Parameters
    ----------
    fit
        The fit of a formula with ``(1 | group)``.
    level
        The intervals' probability.
    group
        Which of its groupings; by default, the first.
    """
    if not hasattr(fit, "group_effects"):
        raise InputError("The fit has no group effects. Add a term such as (1 | school).")
    table = fit.group_effects(level, group=group or fit.group)
    effects = table["effect"] if "effect" in table else pd.Series("", table.index)
    data = table[["mean", "lower", "upper"]].assign(
        name=_names(table, len((group or fit.group).split(":"))),
        effect=pd.Categorical(effects, effects.unique()),
    )
    # Every panel takes the order of the first, so that a group keeps its place.
    first = data["mean"].iloc[:: effects.nunique()].rank(method="first")
    data["rank"], count = first.to_numpy(int).repeat(effects.nunique()), len(first)
    data = data[data["rank"] % ((count - 1) // _MOST_DRAWN + 1) == 0]
    colour = BLUE if fit.settings.adjustment == "none" else VERMILION
    plot = (
        p9.ggplot(data, p9.aes("rank", "mean", ymin="lower", ymax="upper"))
        + p9.geom_hline(yintercept=0, colour="#777777", linetype="dashed")
        + p9.geom_linerange(colour=colour, alpha=0.5, na_rm=True)
        + p9.geom_point(colour=colour, size=1, na_rm=True)
        + p9.labs(
            x=f"{group or fit.group}, by rank", y=f"Group effect, with {100 * level:g}% interval"
        )
        + theme_svybayes()
    )
    if effects.nunique() > 1:
        plot += p9.facet_wrap("effect", ncol=1, scales="free_y")
    return _with_names(plot, data) if count <= _MOST_NAMED else plot


def pooling(estimates: "pd.DataFrame | MultilevelFit | AreaFit") -> p9.ggplot:
    """Draw each area's direct estimate beside its pooled one, which has its interval.

    Parameters
    ----------
    estimates
        A table from `MultilevelFit.group_means` or `AreaFit.estimates`, or either kind of fit. The
        areas are put in order of their pooled estimates.
    """
    method = getattr(estimates, "group_means", None) or getattr(estimates, "estimates", None)
    table = estimates if isinstance(estimates, pd.DataFrame) or method is None else method()
    if not isinstance(table, pd.DataFrame) or not {"direct", "mean", "lower"} <= set(table.columns):
        raise InputError("Give the table from group_means, or from the estimates of fit_areas.")
    if "category" in table and table["category"].nunique() > 1:
        raise InputError("The table has several categories of the outcome. Keep the rows of one.")
    count = min(list(table.columns).index(c) for c in ("units", "n", "direct") if c in table)
    data = table[["direct", "mean", "lower", "upper"]].assign(name=_names(table, count))
    data = data.assign(rank=data["mean"].rank(method="first"))
    data = data[data["rank"] % ((len(data) - 1) // _MOST_DRAWN + 1) == 0]
    colours = {"Direct estimate": BLUE, "Pooled estimate, with interval": VERMILION}
    points = data.melt("rank", ["direct", "mean"], "kind").dropna()
    points["kind"] = points["kind"].map(dict(zip(("direct", "mean"), colours, strict=True)))
    plot = (
        p9.ggplot(data, p9.aes("rank"))
        + p9.geom_linerange(p9.aes(ymin="lower", ymax="upper"), colour=VERMILION, alpha=0.5)
        + p9.geom_point(p9.aes(y="value", colour="kind", shape="kind"), points, size=1.5)
        + p9.scale_colour_manual(colours, name=" ")
        + p9.scale_shape_manual(["x", "o"], name=" ")
        + p9.labs(x="Area, by rank", y="Estimate")
        + theme_svybayes()
    )
    return _with_names(plot, data) if len(table) <= _MOST_NAMED else plot


def _names(table: pd.DataFrame, count: int) -> pd.Series:
    return table.iloc[:, :count].astype(str).agg(":".join, axis=1)


def _with_names(plot: p9.ggplot, data: pd.DataFrame) -> p9.ggplot:
    named = data.drop_duplicates("rank")
    names = p9.scale_x_continuous(breaks=list(named["rank"]), labels=list(named["name"]))
    return plot + names + p9.theme(axis_text_x=p9.element_text(rotation=90))
