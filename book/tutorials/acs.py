# %% [markdown]
# # The ACS, with replicate weights
#
# Who had no health insurance in 2011? The American Community Survey (ACS) can say, but its public
# files come with replicate weights in place of the sample's strata and clusters. This tutorial gives
# totals, ratios and medians with their margins of error. It then fits a model, and checks its
# standard errors against the usual calculation by hand.

# %% [markdown]
# ## Describe the design
#
# The file is a random subsample of the households in the Census Bureau's 2011 Public Use Microdata
# Sample, made for *Practical Data Science with R* by Zumel and Mount. Its table `dpus` has
# {glue:text}`rows:,d` people, so our intervals are far wider than the whole file's would be.

# %%
import pandas as pd
import plotnine as p9

import svybayes as sb

file = sb.read_table("phsample.RData", table="dpus")
people = file.filter(regex="^(AGEP|HICOV|PINCP|WAGP|PWGTP)")
bands = ["0 to 17", "18 to 25", "26 to 44", "45 to 64"]
people["age"] = pd.cut(people["AGEP"], [-1, 17, 25, 44, 64], labels=bands)
design = sb.Design(people, "PWGTP", replicates="PWGTP[0-9]+", replicate_type="sdr")
design

# %% [markdown]
# `PWGTP` is the person's weight. `PWGTP1` to `PWGTP80` are replicates of it, each perturbed so that
# an estimate varies across them as it would across samples. They were made by successive difference
# replication, `sdr`, for which the variance is
#
# $$
# \frac{4}{80} \sum_{r=1}^{80} (\hat\theta_r - \hat\theta)^2 .
# $$
#
# The type sets that multiplier, so take it from the survey's documentation.
# {doc}`The recipes </how-to/recipes>` give it for several surveys.
#
# ## Totals, ratios and medians, with margins of error
#
# The Census Bureau gives each estimate with its margin of error at 90%. `HICOV` is 2 for a person
# with no coverage, so this is the number uninsured in each age band. The subsample's weights were not
# rescaled, so its totals are far below the nation's.

# %%
shown = ["estimate", "moe", "design_se", "cv", "n"]
counts = sb.total("HICOV == 2", design, by="age").summary(0.9, moe=True, cv=True)
counts.set_index("age")[shown].round(2)

# %% [markdown]
# A ratio divides one total by another. This is the share of adults' personal income (`PINCP`) that
# came from wages (`WAGP`), by whether they had coverage.

# %%
adults = design.assign(cover="where(HICOV == 1, 'Insured', 'Uninsured')").subset("AGEP >= 18")
wages = sb.ratio("WAGP", "PINCP", adults, by="cover").summary(0.9, moe=True, cv=True)
wages.set_index("cover")[shown].round(3)

# %% [markdown]
# Incomes are skewed, so their median says more than their mean.

# %%
income = sb.quantile("PINCP", adults, 0.5, by="cover").summary(0.9, moe=True, cv=True)
income.set_index("cover")[["lower", "upper", *shown]].round(2)

# %% [markdown]
# `moe` is half the interval's width. The Bureau's own formula is 1.645 times `design_se`. That takes
# the standard error to be known exactly, so for a total or a ratio it is slightly less.
#
# ## Fit the model
#
# We study those under 65.

# %%
formula = "I(HICOV == 2) ~ age"
fit = sb.fit(formula, design.subset("AGEP < 65"), family="bernoulli")
uninsured = fit.means("age", fitted=True)
uninsured[["age", "mean", "lower", "upper", "design_se"]].round(3)

# %% [markdown]
# The model is fitted once, not 81 times, because the adjustment applies the replicate weights to
# its scores. The fit uses {glue:text}`n:,d` people.
#
# ## Check the standard errors by hand
#
# With one coefficient for each age band, the model should return the weighted proportions. So we
# can compute those under all 81 weights, and apply the formula above.

# %%
weights = people.filter(regex="^PWGTP")
totals = weights.groupby(people["age"]).sum()
shares = weights[people["HICOV"] == 2].groupby(people["age"]).sum() / totals
direct = shares.pop("PWGTP")
direct_se = (4 / 80 * (shares.sub(direct, axis=0) ** 2).sum(axis=1)) ** 0.5

model = uninsured.set_index("age")[["mean", "design_se"]]
model.assign(by_hand=direct, se_by_hand=direct_se).round(4)

# %% [markdown]
# ## What the replicate weights add
#
# A design with the main weight alone treats people as sampled independently. The figure has the
# 95% intervals under both designs.

# %% alt="Adults under 45 are most often uninsured. Intervals are longer with the replicate weights."
alone = sb.Design(people, "PWGTP").subset("AGEP < 65")
naive = sb.fit(formula, alone, family="bernoulli").means("age", fitted=True)
both = pd.concat(
    [naive.assign(design="Weights alone"), uninsured.assign(design="Replicate weights")]
)
(
    sb.plots.intervals(both, "age", colour="design")
    + p9.expand_limits(y=0)
    + p9.labs(x="Age (years)", y="Proportion uninsured")
)

# %% [markdown]
# ## From the command line
#
# This gives the children's row:
#
# ```bash
# svybayes fit phsample.RData --table dpus \
#   --weights PWGTP --replicates "PWGTP[0-9]+" --replicate-type sdr \
#   --formula "I(HICOV == 2) ~ 1" --family bernoulli --domain "AGEP < 18" \
#   --means --fitted
# ```
#
# ## What the result shows
#
# About {glue:text}`children:.0%` of children were uninsured, and {glue:text}`young:.0%` of those
# aged 18 to 25. The median income of uninsured adults was {glue:text}`median:,.0f` dollars, give or
# take {glue:text}`margin:,.0f`. One fit's standard errors are within {glue:text}`gap:.1%` of those found by hand
# from all the replicates.
#
# The estimates do not depend on the replicates, but the standard errors are
# {glue:text}`least:.0%` to {glue:text}`most:.0%` larger with them. The ACS samples whole
# households, whose members tend to share their coverage, and the main weight cannot show that.
#
# The reference has the options for {doc}`survey designs </reference/designs>` and
# {doc}`descriptive statistics </reference/describing>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

widening = uninsured["design_se"] / naive["design_se"] - 1
publish(
    rows=len(people),
    n=fit.n,
    median=income["estimate"][1],
    margin=income["moe"][1],
    children=uninsured["mean"][0],
    young=uninsured["mean"][1],
    least=widening.min(),
    most=widening.max(),
    gap=(model["design_se"] / direct_se - 1).abs().max(),
)
