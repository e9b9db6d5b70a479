# %% [markdown]
# # A first analysis
#
# Was high blood pressure commoner among American adults with diabetes, comparing people of the
# same race? This tutorial answers with a survey-weighted logistic regression, in the few lines that
# any analysis takes. The data are from the second National Health and Nutrition Examination Survey
# (NHANES II, National Center for Health Statistics), and the library fetches them for you.

# %% [markdown]
# ## Read the data
#
# Race is stored as a code, so we make it a factor. Its first level is the baseline.

# %%
import pandas as pd
import plotnine as p9

import svybayes as sb
from svybayes.files import read_nhanes2

pd.set_option("display.max_colwidth", None)  # to show notes in full
frame = read_nhanes2()
races = {1: "White", 2: "Black", 3: "Other"}
frame["race"] = pd.Categorical(frame["race"].map(races), list(races.values()))
frame[["stratid", "psuid", "finalwgt", "race", "diabetes", "highbp"]].head()

# %% [markdown]
# For a file of your own, use `sb.read_table`, which {doc}`reads most formats </reference/files>`.
#
# ## Describe the survey design
#
# A survey's documentation names three columns: the sampling weight, the stratum and the primary
# sampling unit (PSU), which is the cluster. Give them as they are. The weights need no rescaling,
# and PSU numbers may repeat across strata.

# %%
design = sb.Design(frame, weights="finalwgt", strata="stratid", psu="psuid")
design

# %% [markdown]
# Build the design from the whole file. To study a subpopulation, pass `domain="region == 1"` to the
# fit. Deleting the other rows would lose PSUs that the standard errors need.
#
# ## Fit a logistic regression

# %%
fit = sb.fit("highbp ~ diabetes + race", design, family="bernoulli")
summary = fit.summary()
columns = ["term", "mean", "lower", "upper", "design_se", "deff", "df", "note"]
summary[columns].round(2)

# %% [markdown]
# The fit weights each person's likelihood by their survey weight, and then adjusts the posterior's
# spread for the strata and clusters. It uses the {glue:text}`n:,d` people with no missing value.
# These are the main columns of its summary:
#
# - `mean`, `lower` and `upper` are the estimate and its 95% credible interval, in log odds. The
#   interval is built to cover like a confidence interval: see
#   {doc}`what to call it in a paper </how-to/reporting>`.
# - `design_se` is the design-based standard error.
# - `deff` is the design effect: the factor by which the design multiplies the variance.
# - `df` is the degrees of freedom. They come from the number of PSUs, not the number of people.
#   `effective_df` is what a row's own interval rests on, which is less if a few PSUs dominate it.
# - `note` says why a row's interval was widened or withheld, and is otherwise empty.
#
# ## Odds ratios

# %%
ratios = fit.ratios()
ratios[["term", "ratio", "lower", "upper"]].round(2)

# %% [markdown]
# ## Predicted probabilities
#
# `predict` gives the probability of high blood pressure for each row that you pass to it. To see
# what the adjustment did, we also ask for the intervals that the weights alone would give.
#
# A notebook shows the figure by itself. At a prompt or in a script, `figure.show()` opens it in a
# window, and `figure.save("pressure.png")` writes it to a file.

# %% alt="High blood pressure is commoner with diabetes in each race. Most adjusted intervals are longer."
groups = frame[["diabetes", "race"]].dropna().drop_duplicates()
adjusted = fit.predict(groups).assign(method="adjusted")
unadjusted = fit.predict(groups, adjusted=False).assign(method="unadjusted")
both = pd.concat([unadjusted, adjusted])
both["status"] = both["diabetes"].map({0: "No diabetes", 1: "Diabetes"})
figure = (
    sb.plots.intervals(both, "race")
    + p9.facet_wrap("status")
    + p9.labs(x="Race", y="Probability of high blood pressure")
)
figure

# %% [markdown]
# ## What the result shows
#
# Among adults of the same race, the odds of high blood pressure were {glue:text}`ratio:.1f`
# times as high with diabetes (95% credible interval {glue:text}`lower:.1f` to
# {glue:text}`upper:.1f`). Both conditions rise with age, which this model leaves out, so the
# figure describes the population and says little about cause.
#
# The design effects run from {glue:text}`smallest_deff:.1f` to {glue:text}`largest_deff:.1f`
# within this one model. Without the adjustment, the intervals would have been about right for some
# coefficients, and much too narrow for others.
#
# Next, follow {doc}`a whole analysis from an agency's raw files <nhanes>`, or look up
# {doc}`your own survey's design </how-to/recipes>`.
#
# The reference has the options for {doc}`survey designs </reference/designs>`,
# {doc}`regression models </reference/models>` and {doc}`the adjustment </reference/adjustment>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

publish(
    n=fit.n,
    **ratios.set_index("term").loc["diabetes", ["ratio", "lower", "upper"]],
    smallest_deff=summary["deff"].min(),
    largest_deff=summary["deff"].max(),
)
