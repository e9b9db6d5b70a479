# %% [markdown]
# # Choosing between models in a cluster sample
#
# Leave-one-out cross-validation asks how well a model predicts a row that it has not seen. In a
# cluster sample it has seen that row's neighbours. Does that make it choose the wrong model, and
# does leaving out whole PSUs, as `compare` does, mend it?

# %% tags=["parameters"]
results = "../../results"

# %%
from scipy.special import chdtrc

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "comparison")
study.arrange(scenario=["noise", "signal"], method=["by_row", "by_psu"])
right = study.summary.query("measure == 'coverage' and size == size.max()")
wrong = 1 - right.set_index(["scenario", "method"])["value"]
rows = {
    "scenario": ("Extra predictors", str.capitalize),
    "method": ("Left out", plots.label),
}
publish(
    account=study.account(),
    table=study.table(rows, {"coverage": "Right choices (%)"}),
    psus=right["size"].max() // 20,
    by_row=wrong["noise", "by_row"],
    by_psu=wrong["noise", "by_psu"],
    floor=chdtrc(5, 10),
    missed=wrong["signal", "by_psu"],
)

# %% [markdown]
# ## The simulation
#
# A population has 2,000 clusters of 20. The outcome is $y = 0.5x + u + \varepsilon$, where $x$ and
# $\varepsilon$ are standard normal, and the members of a cluster share $u$, whose standard deviation
# is 0.5. Five more standard normal predictors are constant in each cluster, as an area's
# characteristics are. Either they are pure noise, or each has a slope of 0.25.
#
# In each sample of whole clusters we fit $y$ on $x$ with the five and without, and take the model
# that [`compare`](../reference/hypotheses.md) ranks first. The right choice is the small model when
# they are noise, and the large one when they are not. To leave out rows instead, we give `compare` a
# design with no clusters.
#
# ```{glue:md} account
# :format: myst
# ```
#
# ````{table} How often the right model ranks first, with Monte Carlo standard errors.
# :name: comparison-table
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ## Whose settings
#
# The criterion is Lumley and Scott's design-based AIC. Its correction for few PSUs, the population
# and the samples are ours.
#
# ## What the result shows
#
# With {glue:text}`psus:d` PSUs, leaving out rows takes the five noise predictors in
# {glue:text}`by_row:.0%` of samples, and leaving out PSUs in {glue:text}`by_psu:.0%`. No rule of this
# kind gets to zero: with many independent rows, AIC takes them {glue:text}`floor:.1%` of the time,
# which is the chance that a $\chi^2_5$ exceeds 10. Leaving out PSUs misses the real effects in
# {glue:text}`missed:.0%` of samples.
