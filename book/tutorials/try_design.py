# %% [markdown]
# # Try a design before fielding it
#
# You have a frame of the population, a sampling plan and a model. Will the estimates be unbiased,
# will the intervals cover, and what will the clustering cost? `try_design` answers by simulation,
# with the machinery of this book's studies.
#
# The frame needs the outcome, so use a past census, a register, or a proxy that is related to the
# plan's strata and sizes as the real outcome will be.

# %% [markdown]
# ## Your settings
#
# These parameters are all that you need change.

# %% tags=["parameters"]
population_file = ""  # such as a CSV; if empty, a synthetic one
formula = "y ~ x1"
family = "bernoulli"
cluster = "psu"  # the column that labels the clusters
size = "size"  # the column to which probabilities are proportional
clusters = 40  # how many clusters to draw
per_cluster = 5  # and how many units from each
replications = 60
seed = 1

# %% [markdown]
# Change them in the downloaded notebook, or give them to the book's workflow:
#
# ```bash
# snakemake --cores all --config 'notebooks={try_design: {
#   population_file: /data/pupils.csv, formula: score ~ income,
#   family: gaussian, cluster: school, size: income}}'
# ```
#
# The workflow needs the file's full path, and does not watch it: after changing the file, delete
# `results/notebooks/try_design.ipynb`. The page will show figures computed from your file, so mind
# where you publish it.
#
# ## The population and the plan
#
# The synthetic population is that of design PPS3 in {doc}`/second_talk/coverage`. The plan and every other
# setting here are ours. Clusters, and then units within them, are drawn in proportion to size; any
# other {doc}`plan </reference/sampling-plans>` can take its place.

# %%
import numpy as np
import plotnine as p9

import svybayes as sb
from svybayes.sampling import Brewer, Multistage

if population_file:
    population = sb.read_table(population_file)
else:
    rng = np.random.default_rng(seed)
    population = sb.populations.nested_logistic(rng, x2_slope=0.25, z_slope=0.25)

within = Brewer(per_cluster, size)
plan = Multistage(cluster, Brewer(clusters, size), within=within)
options = {"family": family, "replications": replications, "seed": seed}
trial = sb.try_design(population, plan, formula, **options)

# %% [markdown]
# The population has {glue:text}`N:,d` units, and the plan draws {glue:text}`n:,.0f`. The truth is
# the model fitted to the whole population. Each sample is analysed in three ways: with `equal`
# weights, with the survey weights but `unadjusted`, and `adjusted` as `fit` would.
#
# ## Bias, coverage and design effects
#
# Each point is the error in one sample, so a cloud that is off the line is biased. The adjustment
# changes the intervals, and hardly moves the estimates.

# %% alt="The error of each sample's estimate, by method, with a panel for each parameter and a line at zero."
errors = trial.estimates.dropna(subset="estimate").eval("error = estimate - truth")
(
    p9.ggplot(errors, p9.aes("method", "error"))
    + p9.geom_jitter(width=0.15, height=0, random_state=1, alpha=0.4, stroke=0, size=2)
    + p9.geom_hline(yintercept=0, linetype="dashed")
    + p9.scale_x_discrete(limits=["equal", "unadjusted", "adjusted"])
    + p9.facet_wrap("target", scales="free_y", ncol=2)
    + p9.labs(x="Method", y="Estimate less the population's value")
    + sb.plots.theme_svybayes()
)

# %% [markdown]
# The table scores the estimates and their 90% intervals. Monte Carlo standard errors are in
# brackets, and `trial.summary` holds the same figures as numbers. Fits that failed are left out:
# here, {glue:text}`failed:,d`.

# %%
trial.table().droplevel("scenario").drop(columns=["mse", "failed"])

# %% [markdown]
# | If | Then |
# |---|---|
# | The bias with equal weights is several of its errors from zero | The plan is informative, and analysts will need the weights |
# | Adjusted coverage is well under 0.9 | There are too few clusters, or a few weights dominate. Draw more clusters, or even out the sizes |
# | Adjusted coverage is well over 0.9 | The plan may take a large share of the clusters, for which the intervals give no credit |
# | The intervals are too wide | Draw more clusters, stratify, or even out the sizes. To compare plans, pass several: `{"A": plan, "B": other}` |
# | Fits fail | `trial.failures` gives each reason. Most often, samples miss a rare level |
#
# ## The consistency conditions

# %%
trial.conditions.set_index("scenario").round(3).astype(object).T

# %% [markdown]
# {doc}`/first_talk/conditions` explains these. They concern ever larger populations, so one frame cannot prove
# them; but it can warn. Look for a largest weight far above $N/n$, and for a block that is a large
# share of the population. Here a pair is dependent if $\pi_{ij}$ is more than 10% from $\pi_i \pi_j$.
#
# ## What the result shows
#
# The lowest coverage of any parameter is {glue:text}`equal_low:.0%` with equal weights,
# {glue:text}`unadjusted_low:.0%` with the survey weights, and {glue:text}`adjusted_low:.0%` after the
# adjustment. The largest design effect is {glue:text}`deff:.1f`, so for that parameter the sample is
# worth about {glue:text}`effective:,.0f` independent units.
#
# With {glue:text}`replications:,d` replications, a coverage near 90% has an error of
# {glue:text}`error:.1f` points. Use 1,000 before you decide on a real survey.
#
# The reference has the options for {doc}`sampling plans </reference/sampling-plans>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

found = trial.conditions.iloc[0]
value = trial.summary.set_index(["measure", "method", "target"])["value"].sort_index()
publish(
    N=found["population_size"],
    n=found["sample_size"],
    replications=replications,
    failed=len(trial.failures),
    equal_low=value["coverage", "equal"].min(),
    unadjusted_low=value["coverage", "unadjusted"].min(),
    adjusted_low=value["coverage", "adjusted"].min(),
    deff=value["deff", "adjusted"].max(),
    effective=found["sample_size"] / value["deff", "adjusted"].max(),
    error=100 * (0.9 * 0.1 / replications) ** 0.5,
)
