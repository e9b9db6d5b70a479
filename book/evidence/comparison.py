# %% [markdown]
# # Choosing between models in a cluster sample
#
# Leave-one-out cross-validation asks how well a model predicts a row that it has not seen. In a
# cluster sample it has seen that row's neighbours. Does that make it choose the wrong model, and
# does leaving out whole PSUs, as `compare` does, mend it?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
scenarios = ["noise", "signal"]  # what the extra predictors are
sizes = [600]  # persons sampled, in clusters of 20
replications = {"tiny": 2, "quick": 50, "full": 400}  # or one number

# %%
from scipy.special import chdtrc

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "comparison")
study.arrange(scenario=["noise", "signal"], method=["by_row", "by_psu"])
right = study.summary.query("measure == 'coverage' and size == size.max()")
rows = {
    "scenario": ("Extra predictors", str.capitalize),
    "method": ("Left out", plots.label),
}
publish(
    account=study.account(),
    table=study.table(rows, {"coverage": "Right choices (%)"}),
    psus=right["size"].max() // 20,
    by_row=1 - study.value("coverage", "by_row", scenario="noise"),
    by_psu=1 - study.value("coverage", "by_psu", scenario="noise"),
    floor=chdtrc(5, 10),
    error=100 * right["mcse"].max(),
    missed=1 - study.value("coverage", "by_psu", scenario="signal"),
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
# {glue:text}`by_row:.0%` of samples, and leaving out PSUs in {glue:text}`by_psu:.0%`. For comparison,
# AIC on many independent rows takes them {glue:text}`floor:.1%` of the time, which is the chance that a
# $\chi^2_5$ exceeds 10.
#
# Leaving out PSUs misses the real effects in {glue:text}`missed:.0%` of samples.
#
# Each of these rates has a Monte Carlo error of up to {glue:text}`error:.1f` points.
