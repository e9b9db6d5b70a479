# %% [markdown]
# # Couples in the American Community Survey
#
# Do people whose spouse has a university degree have higher incomes? The answer needs both
# partners, so it is a question for {doc}`pairwise weights <pairs>`. How much do the weightings
# differ on real couples?

# %% tags=["parameters"]
results = "../../results"
show_ribbons = True

# The study's settings. Changing one reruns what depends on it.
quantile = 0.5  # of income
knots = 1  # one cubic piece: with more, the curves chase the few heaviest weights
gamma_prior = [1, 1]  # the shape and rate for both precisions, as in the talk
draws = 1000  # from each of Stan's two chains
selections = 300  # of a pair from each household

# %%
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import publish, read_tables, with_errors

tables = read_tables(results, "couples")
SPOUSES = {"Degree": "Spouse has a degree", "No degree": "Spouse has no degree"}
curves, default, everyone, errors = (
    tables[name].replace({"spouse": SPOUSES})
    for name in ("curves", "default", "everyone", "errors")
)
publish(**tables["counts"].iloc[0])

# %% [markdown]
# ## Why not the talk's data
#
# The talk {cite:p}`williams_stan_talk` plots median days of drinking by age and by the spouse's
# drinking, from the NSDUH. **That figure cannot be reproduced from public data.** It needs the
# restricted pair file: the public file neither links the two respondents of a dwelling nor gives
# their joint probability of selection. We draw the same kind of figure from another survey.
#
# ## What is real, and what is simulated
#
# **The people, their answers and their weights are real.** They are the
# {glue:text}`couples:,d` married couples in a subsample of the Census Bureau's 2011 American
# Community Survey (ACS) who live in households of up to five, with their other members. The outcome
# is personal income in the past year. Each partner aged 30 to 75 is a row, and a degree means a
# bachelor's or higher.
#
# **The selection of pairs is simulated.** The ACS lists a whole household, so it has no pairs to
# weight. We draw one pair from each, with probability proportional to its summed size. A person's
# size is 1, plus 1 for each \$10,000 of income.
#
# The {glue:text}`living_alone:,d` couples who live alone are certain to be drawn, and
# {glue:text}`couples_drawn:,d` couples are drawn in all. A person's weight is their ACS weight times
# the marginal or pairwise weight of that draw, and the 80 replicate weights are multiplied likewise.
#
# ## Six curves

# %%
income = "Median income" if quantile == 0.5 else f"{quantile:g} quantile of income"
axes = p9.labs(x="Age (years)", y=f"{income} ($1,000s)")
ribbon = ("lower", "upper") if show_ribbons else None
all_couples = p9.geom_line(
    p9.aes("AGEP", "mean", group="spouse"), everyone, inherit_aes=False, linetype="dashed", size=0.5
)
panels = curves.assign(weighting=curves["method"].map(plots.label))
fast = curves.merge(default, on=["method", "spouse", "AGEP"])
publish(
    six=plots.lines(panels, "AGEP", colour="spouse", ribbon=ribbon)
    + all_couples
    + p9.facet_wrap("weighting")
    + axes
    + p9.theme(figure_size=(8, 4)),
    stan_gap=1000 * (fast["mean_x"] - fast["mean_y"]).abs().mean(),
    widening=(fast["upper_y"] - fast["lower_y"]).mean()
    / (fast["upper_x"] - fast["lower_x"]).mean(),
)

# %% [markdown]
# ```{glue:figure} six
# :name: couples-six
# :alt: Three panels, one for each weighting. In each, median income is mostly higher when the spouse has a degree.
#
# Median income by age and by the spouse's education, under three weightings of one selection of
# pairs. As in the talk, the ribbons are the pseudo-posterior's own pointwise 90% bands. The dashed lines
# are the curves from all the couples, with their ACS weights.
# ```
#
# Stan fitted each of these curves by itself, with {ref}`the talk's program and priors <talks-spline>`.
# Each is a single penalised cubic, since a few hundred people support no more. The library's default
# fit has priors of its own, and allows for the design through the replicate weights. Its curves differ from Stan's by \${glue:text}`stan_gap:,.0f` on
# average, and its bands are {glue:text}`widening:.1f` times as wide. Those are the bands to publish
# ({doc}`bands`).
#
# ## Which weighting is right on average?
#
# One selection is too noisy to rank the weightings. Because the selection is ours, we can make it
# {glue:text}`selections:d` times. Each time we take the weighted median income of people aged 30 to
# 55, the ages at which couples live with children, and compare it with that of all the couples.

# %%
bias = errors.groupby(["method", "spouse"])["error"].agg(value="mean", mcse="sem").reset_index()
overall = everyone.groupby("spouse")["mean"].mean()
publish(
    table=bias.assign(cell=with_errors(bias, "spouse"))
    .pivot(index="method", columns="spouse", values="cell")
    .rename(index=plots.label)
    .reset_index(names="Weighting"),
    **1000 * bias.query("spouse == 'Spouse has a degree'").set_index("method")["value"],
    difference=1000 * (overall.iloc[0] - overall.iloc[1]),
)

# %% [markdown]
# ````{table} Bias of the median, in thousands of dollars, with Monte Carlo standard errors.
# :name: couples-bias
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ## What the result shows
#
# Among all couples, and averaged over ages, median income is \${glue:text}`difference:,.0f` higher
# for people whose spouse has a degree. This is an association: spouses tend to have similar
# educations.
#
# Among people aged 30 to 55
# whose spouse has a degree, the bias in dollars is {glue:text}`equal:+,.0f` with equal weights,
# {glue:text}`marginal:+,.0f` with marginal weights and {glue:text}`pairwise:+,.0f` with pairwise
# weights. Equal weights overcount high earners, who are drawn more often. Marginal weights undo that,
# but not the loss of people whose spouse was not drawn. A low earner is drawn mostly as the partner
# of a high one, and so is more often kept. That is the talk's point: an analysis of complete couples
# needs the couple's own weight. Even that leaves the small bias of a median from a few hundred people.
