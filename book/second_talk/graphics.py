# %% [markdown]
# # The figures, in plotnine
#
# The second talk {cite:p}`williams_stan_talk` shows how to draw five kinds of figure with R's
# ggplot2. How are they drawn in Python, and how can you change one of ours?
#
# plotnine has the same grammar. A figure is a table, a mapping from its columns to positions and
# colours, and layers joined by `+`. Each function in `svybayes.plots` returns such an object, so
# whatever you add to it works as it would on a figure of your own.

# %% tags=["parameters"]
results = "../../results"
design = "DE5"  # whose draws are shown alone
ellipse_level = 0.9

# %% tags=["lesson"]
import plotnine as p9

from svybayes import plots
from svybayes.plots.style import BLUE, VERMILION
from svybayes.studies.pages import read_tables

curves = read_tables(results, "band_example")["curves"]
weights = read_tables(results, "pair_weights")["weights"]
deviations = read_tables(results, "deviations")["three_stage"]
draws = read_tables(results, "coverage_draws")["draws"]

# %% [markdown]
# ## Lines with ribbons
#
# `Fit.predict` and `Fit.curve` return a row per point, with `mean`, `lower` and `upper`. From
# nothing, the figure is two layers. Later layers are drawn on top, so the ribbon comes first.

# %% tags=["lesson"] mystnb={"image": {"alt": "One curve with a grey ribbon."}, "figure": {"name": "graphics-ribbon", "caption": "A median curve and its pointwise 90% band from the talk's Stan program, in two layers."}}
(
    p9.ggplot(curves.query("method == 'unadjusted'"), p9.aes("x", "mean"))
    + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), alpha=0.2)
    + p9.geom_line()
    + p9.labs(x="Predictor x", y="Median of y")
    + plots.theme_svybayes()
)

# %% [markdown]
# For several curves, stack their tables and map a column to colour; there is no need for a layer
# per curve. `plots.lines` does that, and gives each method the colour that it has throughout this
# book. Here we add a line of our own.

# %% tags=["lesson"] mystnb={"image": {"alt": "A true curve, and its estimate with two ribbons."}, "figure": {"name": "graphics-lines", "caption": "The same, with the library's adjusted band and the true curve."}}
(
    plots.lines(curves, "x", ribbon=("lower", "upper"))
    + p9.geom_hline(yintercept=0, linetype="dotted")
    + p9.labs(x="Predictor x", y="Median of y")
)

# %% [markdown]
# ## Violins
#
# `geom_violin` wants a row per value, so columns that are to stand side by side are first melted
# into one. Weights are skewed, and read best on a log scale.

# %% tags=["lesson"] mystnb={"image": {"alt": "Three violins of weights on a log scale."}, "figure": {"name": "graphics-violins", "caption": "Three weightings of the same spouses, with their quartiles."}}
kinds = ["marginal", "full_pairwise", "pairwise"]
long = weights.melt(["scenario", "size"], kinds, "method", "weight")
largest = long[long["size"] == long["size"].max()]
plots.violins(largest, "weight") + p9.scale_y_log10() + p9.labs(y="Weight")

# %% [markdown]
# ## Heatmaps
#
# `geom_tile` draws a cell per row. `plots.heatmap` puts the first row at the top, as in a matrix,
# and leaves absent or missing cells grey. That keeps "no dependence" apart from "a little", which a
# diverging scale would show as nearly the same white.

# %% tags=["lesson"] mystnb={"image": {"alt": "Two chequered blocks on a grey ground."}, "figure": {"name": "graphics-heatmap", "caption": "Deviations from independent selection in two PSUs."}}
dependent = deviations.query("first_stage == 'independent' and deviation != 0")
(
    plots.heatmap(dependent, "deviation")
    + p9.scale_fill_gradient2(low=VERMILION, high=BLUE, name="Deviation")
    + p9.labs(x="Person j", y="Person i")
)

# %% [markdown]
# ## Scatter with ellipses
#
# `plots.scatter` joins `geom_point` and `stat_ellipse`. The ellipse comes from each group's mean and
# covariance, so it summarises a skewed cloud only roughly.

# %% tags=["lesson"] mystnb={"image": {"alt": "A small cloud of draws inside a larger one."}, "figure": {"name": "graphics-scatter", "caption": "Stan's draws from one clustered sample, before and after the authors' adjustment, with ellipses."}}
before_and_after = draws.query("method in ['unadjusted', 'published']")
one_design = before_and_after.query("scenario == @design")
plots.scatter(one_design, "Intercept", "x1", level=ellipse_level) + p9.labs(y="Slope")

# %% [markdown]
# ## Facets
#
# One more term repeats any of these for each part of the table. `facet_wrap` takes one column and
# `facet_grid` two. Panels share their axes unless you pass `scales="free"`.

# %% tags=["lesson"] mystnb={"image": {"alt": "Clouds of draws in a panel for each of six designs."}, "figure": {"name": "graphics-wrap", "caption": "Draws with a panel for each design."}}
(
    plots.scatter(before_and_after, "Intercept", "x1", level=ellipse_level)
    + p9.facet_wrap("scenario")
    + p9.labs(y="Slope")
    + p9.theme(figure_size=(7.5, 5.5))
)

# %% tags=["lesson"] mystnb={"image": {"alt": "Violins in a grid of subpopulation by sample size."}, "figure": {"name": "graphics-grid", "caption": "Weights by subpopulation (rows) and households sampled (columns)."}}
(
    plots.violins(long, "weight")
    + p9.facet_grid("scenario", "size")
    + p9.scale_y_log10()
    + p9.labs(y="Weight")
    + p9.theme(figure_size=(7.5, 5))
)

# %% [markdown]
# ## What the result shows
#
# | In ggplot2 and plotnine | Ready made |
# |---|---|
# | `geom_line`, `geom_ribbon` | `plots.lines`, `plots.curve` |
# | `geom_violin` | `plots.violins` |
# | `geom_tile`, `scale_fill_gradient2` | `plots.heatmap` |
# | `geom_point`, `stat_ellipse` | `plots.scatter`, `plots.draws` |
# | `facet_wrap`, `facet_grid` | Add to any of them |
#
# The translation is nearly word for word. Column names go in quotes, so `facet_grid(a ~ b)` becomes
# `facet_grid("a", "b")`. Options such as `legend.position` take an underscore, and a figure that
# spans lines needs brackets round it. Save one with `figure.save("figure.pdf")`.
