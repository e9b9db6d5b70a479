# %% [markdown]
# # An official release: poverty and inequality by region
#
# How many people are at risk of poverty, and how unequal are incomes, in a country and in each of its
# regions? This tutorial goes from a sample with nonresponse to a statistical office's release:
# weights, tables, figures, and a file of replicate weights for those who will use the data next.
#
# ## What is synthetic
#
# **No figure here describes Austria.** The file `eusilc`, from Alfons and Templ's R package `laeken`,
# is synthetic. It was generated from Austria's 2006 survey of income and living conditions (EU-SILC),
# and has {glue:text}`people:,d` people in {glue:text}`homes:,d` households. `eqIncome` is the
# household's income per equivalent adult, which each member shares.

# %%
import numpy as np
import pandas as pd
import plotnine as p9

import svybayes as sb

names = {"db030": "household", "db040": "region", "rb090": "sex", "eqIncome": "income"}
file = sb.read_table("eusilc.RData").rename(columns=names)
file["band"] = pd.cut(file["age"], [-2, 17, 64, 120], labels=["0 to 17", "18 to 64", "65 or over"])

# %% [markdown]
# Everyone in that file answered, and it comes with no population register. So we make up both. We let
# households drop out at random, more often if they are one person or live in Vienna, and erase their
# incomes. And we take the whole file's weighted counts to be the register's.

# %%
chance = 0.85 - 0.35 * (file["hsize"] == 1) - 0.2 * (file["region"] == "Vienna")
luck = np.random.default_rng(1).random(file["household"].max() + 1)[file["household"]]
sample = file.assign(income=file["income"].where(luck < chance))
register = {
    "region": file.groupby("region")["rb050"].sum(),
    ("sex", "band"): file.groupby(["sex", "band"])["rb050"].sum(),
}

# %% [markdown]
# ## Weight the sample
#
# Households were drawn within regions, with the weight `rb050`. The first step lets those who answered
# stand for those who did not, by a logistic model of response. Its predictors must be known for both,
# and should bear on income. The second step rakes to the register, and keeps one weight for each
# household.

# %%
drawn = sb.Design(sample, "rb050", strata="region", psu="household")
drawn = drawn.with_labels(income="Equivalised income", region="Region", band="Age")
adjusted = drawn.adjust_nonresponse("not is.na(income) ~ I(hsize == 1) * I(region == 'Vienna')")
design = adjusted.calibrate(register, household="household")
design.weight_report().round(2)

# %% [markdown]
# Both steps were estimated from this sample, and every standard error below allows for that.
#
# ## The national figures
#
# A person is at risk of poverty below 60% of the national median. That line is itself an estimate, and
# its error is counted too.

# %%
national = sb.poverty("income", design, relative=0.6)
national

# %%
indices = sb.inequality("income", design, ["gini", "quintile_share", "share(0.9, 1)"])
indices

# %% [markdown]
# Because the nonresponse is ours, we can see what the weighting did. The whole file gives the rate
# that full response would have given.

# %%
whole = sb.Design(file, "rb050", strata="region", psu="household")
designs = {"Respondents, as drawn": drawn, "Weighted": design, "Full response": whole}
rates = {name: sb.poverty("income", each, relative=0.6).summary() for name, each in designs.items()}
compared = pd.concat(rates).droplevel(1)[["estimate", "design_se", "n"]]
compared.round(4)

# %% [markdown]
# ## By region
#
# Regions share the national line. An office withholds what is too imprecise to print, and `suppress`
# would blank any region whose coefficient of variation passed 20%.

# %%
regions = sb.poverty("income", design, relative=0.6, by="region").suppress(max_cv=0.2)
regions

# %% alt="Poverty rates by region, with intervals that mostly overlap. The small regions' are the widest."
sb.plots.estimates(regions) + p9.labs(y="Per cent at risk of poverty, with 95% interval")

# %% [markdown]
# Overlapping intervals are no test, and the regions' errors are correlated through the line that they
# share. A contrast allows for that.

# %%
gap = regions.contrast("Vienna - Tyrol")
gap[["term", "estimate", "lower", "upper", "p_value"]].round(3)

# %%
unequal = sb.inequality("income", design, ["gini", "quintile_share"], by="region")
unequal.table(across="variable")

# %% [markdown]
# ## The Lorenz curve
#
# The curve gives the share of all income that goes to the poorest part of the population. Gini's index
# is twice the area between it and the diagonal. Its intervals, in `lorenz`, are too narrow to draw.

# %% alt="The Lorenz curve sags below the diagonal. The poorer half has about a third of all income."
lorenz = sb.inequality("income", design, "lorenz", probabilities=np.arange(1, 50) / 50).summary()
ends = pd.DataFrame({"population_share": [0, 1], "estimate": [0, 1]})
(
    p9.ggplot(pd.concat([lorenz, ends]), p9.aes("population_share", "estimate"))
    + p9.geom_abline(linetype="dashed", colour="grey")
    + p9.geom_line()
    + p9.coord_equal()
    + p9.labs(x="Share of people, from the poorest", y="Share of income")
    + sb.plots.theme_svybayes()
)

# %% [markdown]
# ## An indicator of your own
#
# How poor are the poor? One measure is the distance from their median income up to the line, as a
# share of the line. It rests on two medians, one inside the other. `statistic` needs only the
# calculation, which it repeats under replicate weights. Each replicate has its own response model and
# its own raking.


# %%
def median(values, weights):
    return np.quantile(values, 0.5, weights=weights, method="inverted_cdf")


def median_gap(rows, weights):
    income = rows["income"].to_numpy()
    line = 0.6 * median(income, weights)
    return 1 - median(income, weights * (income < line)) / line


replicated = design.with_replicates("bootstrap", count=200, fay_rho=0.3)
depth = sb.statistic(median_gap, replicated)
depth

# %% [markdown]
# ## Publish
#
# The tables go into one workbook. Those who get the microdata cannot repeat the weighting, so they get
# the replicate weights, which carry its variance.

# %%
tables = {
    "Poverty": national,
    "Poverty by region": regions,
    "Inequality": indices,
    "Inequality by region": unequal.table(across="variable"),
}
sb.save_tables(tables, "release.xlsx", overwrite=True)
weights = replicated.export_weights("rb030").query("final_weight > 0")
weights.to_parquet("weights.parquet")
weights.iloc[:3, :5].round(1)

# %% [markdown]
# ## From the command line
#
# This gives the regions' figures for the file as it comes, with full response:
#
# ```bash
# svybayes describe eusilc.RData --weights rb050 --strata db040 --psu db030 \
#   --poverty eqIncome --relative 0.6 --inequality eqIncome --by db040
# ```
#
# ## What the result shows
#
# In this synthetic population, {glue:text}`rate:.1%` of people are at risk of poverty, with a 95%
# interval of {glue:text}`lower:.1%` to {glue:text}`upper:.1%`. Their median income is
# {glue:text}`depth:.0%` below the line, and Gini's index is {glue:text}`gini:.3f`.
#
# The respondents alone give a rate of {glue:text}`naive:.1%`, and full response gives
# {glue:text}`full:.1%`. Our response model has the very predictors by which we made households drop
# out. A real one never does, and no interval covers the bias that it leaves.
#
# The reference has the options for {doc}`inequality and poverty </reference/measures>`,
# {doc}`estimated weights </reference/weights>` and {doc}`calibration </reference/calibration>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

headline = national.summary().iloc[0]
publish(
    people=len(file),
    homes=file["household"].nunique(),
    rate=headline["estimate"],
    lower=headline["lower"],
    upper=headline["upper"],
    depth=depth.summary()["estimate"][0],
    gini=indices.summary()["estimate"][0],
    naive=compared["estimate"]["Respondents, as drawn"],
    full=compared["estimate"]["Full response"],
)
