# %% [markdown]
# # Skewed posteriors
#
# When events are few, even a log odds has a skewed posterior. The default follows the likelihood's
# skew, and that of the clusters' totals. Would intervals cover better if the
# pseudo-posterior's draws were adjusted on a scale where they are normal?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
scenarios = ["mild", "strong"]  # the clustering
sizes = [400]  # persons sampled, in clusters of ten
replications = {"tiny": 2, "quick": 250, "full": 1000}  # or one number

# %%
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "skew")
study.arrange(scenario=["mild", "strong"], method=["adjusted", "yeo_johnson"])
study.summary = study.summary.query("size == size.max()")
value = study.summary.set_index(["measure", "scenario", "method"])["value"].sort_index()
coverage, width = (
    value[name].unstack().reindex(["mild", "strong"]) for name in ("coverage", "width")
)
gain, ratio = (
    coverage["yeo_johnson"] - coverage["adjusted"],
    width["yeo_johnson"] / width["adjusted"],
)
rows = {"scenario": ("Clustering", str.capitalize), "method": ("Method", plots.label)}
publish(
    account=study.account(),
    n=study.summary["size"].max(),
    table=study.table(rows, {"coverage": "Coverage (%)", "width": "Width", "bias": "Bias"}),
    coverage=plots.coverage(study.summary.assign(target="Log odds"))
    + p9.labs(x="Clustering")
    + p9.theme(figure_size=(5.5, 3.4)),
    mild=coverage.loc["mild", "adjusted"],
    strong=coverage.loc["strong", "adjusted"],
    gain_mild=100 * gain["mild"],
    gain_strong=100 * gain["strong"],
    ratio=ratio.mean(),
)

# %% [markdown]
# ## The step
#
# {cite:t}`williams2025multilevel` propose to apply a Yeo–Johnson power transformation to the draws, adjust
# them on that scale, and transform them back. We choose its power by maximum likelihood, between 0
# and 2 so that every adjusted draw has an inverse, and centre it at the mode, where it then leaves
# the sandwich unchanged.
#
# ## The simulation
#
# An outcome has prevalence 4% in a population of 1,000 clusters of ten. Two members of a cluster
# have correlation 0.1 (`mild`) or 0.4 (`strong`). A sample of whole clusters holds
# {glue:text}`n:,d` people, and the model is an intercept alone. The posterior is skewed, and the
# adjustment stretches it a good deal: the conditions in which the step should matter most.
#
# ```{glue:md} account
# :format: myst
# ```
#
# ```{glue:figure} coverage
# :name: skew-coverage
# :alt: Coverage under mild and strong clustering. The two methods lie side by side in each.
#
# Coverage of the log odds, with two Monte Carlo standard errors. Both methods fit the same
# samples, so their difference is better known than the bars suggest.
# ```
#
# ````{table} The 90% intervals for the log odds, with Monte Carlo standard errors.
# :name: skew-table
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ## Whose settings
#
# The idea of the step is the authors'. The form it takes here, the population and the samples are
# ours, and the draws are from the library's sampler. Their interest is in multilevel models, for which see {doc}`multilevel`.
#
# ## What the result shows
#
# Under mild clustering the default intervals cover {glue:text}`mild:.1%` of the time, and the step
# changes that by {glue:text}`gain_mild:+.1f` points.
#
# Under strong clustering they cover {glue:text}`strong:.1%`, and it changes that by
# {glue:text}`gain_strong:+.1f` points.
#
# The step multiplies the width by {glue:text}`ratio:.2f`. What harms coverage with few events is
# that $J$ is estimated from the few clusters that have any, and no change of scale mends that. The
# default [lengthens one side](../methods/few-psus.md#skewed-errors) for it, with the step or without. So
# the library does not offer the step.
