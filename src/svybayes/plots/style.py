"""One theme, and one name and colour for each method wherever it appears."""

from itertools import chain, cycle
from typing import Any

import pandas as pd
import plotnine as p9
from matplotlib.ticker import LogLocator, MaxNLocator

from svybayes.errors import InputError

# Okabe and Ito's palette, which readers with the common colour-vision deficiencies can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK = "#E69F00", "#56B4E9", "#000000"
PALETTE = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK]

# In the order of the legends.
METHODS = {
    "truth": ("Population", BLACK),
    "equal": ("Equal weights", GREEN),
    "weighted": ("Survey weights", BLUE),
    "unadjusted": ("Survey weights, unadjusted", BLUE),
    "published": ("Adjusted as published", PURPLE),
    "adjusted": ("Survey weights, adjusted", VERMILION),
    "plain_sandwich": ("Plain sandwich with t", BLUE),
    "yeo_johnson": ("Adjusted after Yeo–Johnson", PURPLE),
    "integrated": ("Weights on the counts' margin", VERMILION),
    "unit": ("Unit weights only", BLUE),
    "double": ("Both levels, whole groups", PURPLE),
    "composite": ("Pairwise composite likelihood", SKY),
    "derived": ("Adjusted, group weights derived", ORANGE),
    "double_unadjusted": ("Both levels, unadjusted", SKY),
    "blind": ("Both levels, every effect adjusted", BLACK),
    "joint_unadjusted": ("Joint model, unadjusted", SKY),
    "joint": ("Joint model", PURPLE),
    "by_row": ("Single rows", BLUE),
    "by_psu": ("Whole PSUs", VERMILION),
    "full": ("Whole sample", BLACK),
    "barycenter": ("Barycenter of subsets", ORANGE),
    "marginal": ("Marginal weights", BLUE),
    "pairwise": ("Pairwise weights", VERMILION),
    "full_pairwise": ("Full pairwise weights", PURPLE),
    "household_pairwise": ("Household × pairwise", ORANGE),
    "all_couples": ("All couples", BLACK),
    "srs": ("Simple random", BLACK),
    "three_stage": ("Three-stage", GREEN),
    "partition": ("Plain partition", VERMILION),
    "high": ("High half", ORANGE),
    "low": ("Low half", PURPLE),
    "stratified": ("Stratified partition", BLUE),
}
# Elsewhere, "high" and "low" are just some factor's levels.
_METHOD_COLUMNS = ("method", "plan")


def label(method: str) -> str:
    """Return a method's name in words, as the legends give it. Other names are unchanged."""
    return METHODS[method][0] if method in METHODS else method


def theme_svybayes() -> p9.theme:
    """Return the book's theme."""
    base = p9.theme_bw(base_size=10, base_family="DejaVu Sans")
    # A level such as "$20k to $50k" is not mathematics. plotnine has no public way to say so.
    base._rcParams["text.parse_math"] = False  # type: ignore[assignment]
    return base + p9.theme(
        figure_size=(7.5, 4),
        legend_position="bottom",
        legend_key=p9.element_blank(),
        panel_border=p9.element_rect(colour="#999999", size=0.6),
        panel_grid_major=p9.element_line(colour="#EBEBEB", size=0.5),
        panel_grid_minor=p9.element_blank(),
        strip_background=p9.element_rect(fill="#F2F2F2", colour="#999999", size=0.6),
    )


def coloured_plot(data: pd.DataFrame, colour: str, **aesthetics: str) -> p9.ggplot:
    """Start a plot whose groups have their fixed colours, and other groups the colours left."""
    require_columns(data, colour, *aesthetics.values())
    groups = data[colour].astype(str)
    present = list(groups.unique())
    known = METHODS if colour in _METHOD_COLUMNS else {}
    fixed = {name: hue for name, (_, hue) in known.items() if name in present}
    spare = chain((hue for hue in PALETTE if hue not in fixed.values()), cycle(PALETTE))
    colours = fixed | {name: next(spare) for name in present if name not in fixed}
    labels = [label(name) if name in fixed else name for name in colours]
    ordered = data.assign(**{colour: pd.Categorical(groups, list(colours))})
    return (
        p9.ggplot(ordered, p9.aes(colour=colour, fill=colour, **aesthetics))
        + p9.scale_colour_manual(colours, labels=labels)
        + p9.scale_fill_manual(colours, labels=labels)
        + theme_svybayes()
        + p9.theme(legend_title=p9.element_blank())
    )


def even_breaks(low: float, high: float) -> list[float]:
    """Choose a few round numbers between two limits."""
    values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [value for value in values if low <= value <= high]


def ratio_breaks(limits: Any) -> list[float]:
    """Choose a few round ratios for a log scale."""
    low, high = limits
    if high < 3 * low:
        return even_breaks(low, high)
    if high < 12 * low and 0.2 < low < 1:
        return [x for x in (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6) if low <= x <= high]
    values = LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=7)
    return [value for value in values.tick_values(low, high) if low <= value <= high]


def require_columns(data: pd.DataFrame, *columns: str) -> None:
    """Refuse at once what plotnine would refuse only when drawing."""
    for column in columns:
        if column not in data.columns:
            names = ", ".join(map(str, data.columns))
            raise InputError(f"The data have no column {column!r} to plot. They have {names}.")
