# %% [markdown]
# # Informative priors in a complex survey
#
# A prior is weighed against the data's information. In a pseudo-posterior that is the information of
# $n$ independent rows, which a survey seldom has. What happens to an informative prior when the
# draws are adjusted afterwards, and how can it be given its due?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
scenarios = ["oversampled", "simple", "clustered"]  # the designs
sizes = [3000]  # persons sampled
replications = {"tiny": 2, "quick": 50, "full": 500}  # or one number

# %%
import plotnine as p9

from svybayes import plots
from svybayes.studies import priors
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "priors")
study.arrange(scenario=priors.DESIGNS, method=priors.METHODS)
n = int(study.summary["size"].max())
value = study.summary.set_index(["measure", "scenario", "method"])["value"].sort_index()
example, deff = priors.example(n)
rows = {"scenario": ("Design", priors.DESIGNS.get), "method": ("Method", plots.label)}
publish(
    account=study.account(),
    n=n,
    example=plots.intervals(example.assign(answer=example["method"].map(plots.label)), "answer")
    + p9.facet_wrap("design")
    + p9.coord_flip()
    + p9.labs(x="", y="Difference, in the prior's standard deviations, with 90% interval")
    + p9.theme(figure_size=(7.5, 2.8), legend_position="none"),
    table=study.table(rows, {"mse": "MSE", "coverage": "Coverage (%)", "width": "Width"}),
    **{f"deff_{name}": each for name, each in deff.items()},
    **{
        f"{method}_{name}": study.value("mse", method, scenario=name)
        for name in priors.DESIGNS
        for method in priors.METHODS
    },
    published_coverage=study.value("coverage", "published", scenario="oversampled"),
    simple_coverage=study.value("coverage", "published", scenario="simple"),
    least=value["coverage"].xs("adjusted", level="method").min(),
    most=value["coverage"].xs("adjusted", level="method").max(),
)

# %% [markdown]
# ## What goes wrong
#
# The published adjustment {cite:p}`williams2021uncertainty` was derived for large samples, in which
# the prior no longer matters. It stretches the draws about their mean, and leaves that mean where the
# pseudo-posterior put it. With a prior that does matter, the mean is wrong before the stretching
# starts.
#
# Take the difference between two equal groups, among {glue:text}`n:,d` people. The prior is normal
# about zero, with a standard deviation equal to the design-based standard error. So the right answer
# lies halfway between the prior and the data, and is narrower than either.
#
# ```{glue:figure} example
# :name: priors-example
# :alt: Four intervals under each of three designs. The default always lies halfway between the prior and the data. The published adjustment stays at the prior under oversampling, and at the data under clustering.
#
# One sample under each design, shifted so that the data lie three standard errors from the prior's
# centre.
# ```
#
# - **When one group is oversampled** a hundredfold, its rows have tiny weights, and the design effect
#   is {glue:text}`deff_oversampled:.2f`. The pseudo-posterior takes the data to be nearly worthless,
#   and the prior decides the answer.
# - **When the groups are whole PSUs**, the design effect is {glue:text}`deff_clustered:.0f`. The
#   pseudo-posterior takes the data to be nearly exact, and the prior is ignored.
#
# A spline's penalty is a prior too, and goes wrong in the same way.
#
# ## How the default mends it
#
# The likelihood enters with the information that the design has, $H J^{-1} H$, about its own maximum.
# Only then is it combined with the prior. {doc}`/methods/posterior` gives the details.
#
# ## The simulation
#
# Each replication draws the true difference from the prior, so a correct posterior covers it 90% of
# the time. Errors are in the prior's standard deviations. The prior alone then has a mean squared
# error (MSE) of 1, so do the data alone, and the best possible combination has one half.
#
# ```{glue:md} account
# :format: myst
# ```
#
# ````{table} The 90% intervals for the difference, with Monte Carlo standard errors.
# :name: priors-table
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ## Whose settings
#
# This step is ours, not the authors', and so are the designs and the simulation. Their studies use
# flat or weak priors, under which the two adjustments differ little. The published method is here the
# library's `half_sample` adjustment of its own sampler's draws, with no Stan.
#
# ## What the result shows
#
# In a simple random sample the published method's MSE is {glue:text}`published_simple:.2f`, and its intervals cover
# {glue:text}`simple_coverage:.0%`, since their variance has no share for the prior. Its MSE is
# {glue:text}`published_clustered:.2f` with clusters and {glue:text}`published_oversampled:.2f` with
# oversampling, where the intervals cover {glue:text}`published_coverage:.0%` of the time. The default's
# is {glue:text}`adjusted_clustered:.2f` and {glue:text}`adjusted_oversampled:.2f`, and its intervals
# cover from {glue:text}`least:.0%` to {glue:text}`most:.0%`.
