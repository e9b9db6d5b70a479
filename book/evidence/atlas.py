# %% [markdown]
# # An atlas of coverage
#
# The talks test a logistic regression in well-behaved designs. Do the library's intervals also cover
# for every other model, and when PSUs are few and unequal, or weights are extreme?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
scenarios = [  # the models
    "gaussian",
    "bernoulli",
    "probit",
    "rare",
    "poisson",
    "negative_binomial",
    "gamma",
    "ordinal",
    "categorical",
    "quantile",
    "log_binomial",
    "risk_difference",
    "cloglog",
    "hurdle_gamma",
    "hurdle_count",
    "cox",
    "weibull",
    "spline",
    "logistic_spline",
    "mixed",
    "prior",
    "logistic_prior",
    "means",
    "proportions",
    "medians",
    "replicated_medians",
    "statistic",
    "deviations",
    "correlations",
    "gini",
    "quintile_share",
    "theil",
    "poverty",
    "nonresponse",
    "propensity",
    "second_phase",
    "mediation",
    "performance",
    "imputed_square",
    "imputed_cox",
    "imputed_block",
    "imputed_interaction",
    "many_slopes",
    "shrinkage",
    "sigma",
    "small_scale",
    "rare_clustered",
    "small_group",
    "peak",
]
designs = ["df15", "df7", "weights", "oversampled", "replicates"]  # each model is fitted under each
sizes = [900]  # persons sampled
replications = {"tiny": 2, "quick": 10, "full": 500}  # or one number

# %%
from svybayes.plots.performance import coverage_atlas
from svybayes.studies import atlas
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "atlas")
cells = atlas.cells(study.summary)
ours, plain = (cells[cells["method"] == method] for method in ("adjusted", "plain_sandwich"))
widths = cells.pivot(index=["scenario", "target"], columns="method", values="width")
publish(
    account=study.account(),
    n=study.summary["size"].max(),
    figure=coverage_atlas(cells, margin=atlas.MARGIN),
    by_design=atlas.by_design(cells),
    by_difficulty=atlas.by_difficulty(cells),
    misses=atlas.misses(ours),
    cells=len(ours),
    error=100 * (0.9 * 0.1 / study.summary["replications"].max()) ** 0.5,
    ours=1 - ours["missed"].mean(),
    plain=1 - plain["missed"].mean(),
    ours_mean=ours["coverage"].mean(),
    plain_mean=plain["coverage"].mean(),
    longer=(widths["adjusted"] / widths["plain_sandwich"]).mean(),
)

# %% [markdown]
# ## The models and designs
#
# Each model has an intercept, a continuous predictor and a binary one, and is fitted to
# {glue:text}`n:,d` people through the public calls with their defaults. A spline is scored by its
# pointwise band along a sine wave. Under a stated prior, the true slopes are drawn from that prior.
# The mixed model adds effects for 30 areas that cut across the design, and their standard deviation is
# scored too; {doc}`/papers/multilevel` has groups that were themselves sampled.
# The descriptive rows estimate each of the binary predictor's two groups, and their difference.
# Those of inequality and poverty have lognormal incomes, with a Gini index of 0.35.
#
# In the imputed rows, about 30% of the continuous predictor is missing, more often at high outcomes. It is
# [imputed](../reference/missing-data.md) five times rather than the default twenty, and only the slopes
# are scored. In a block, two measurements that nearly determine it are missing with it. `impute` is given
# the formula, except for the linear block.
#
# Seven rows are hard, because their posteriors are far from normal. Three have 30 slopes: on about 30
# events under the prior that they were drawn from, under `Shrinkage()`, and beside a linear model's
# `sigma`. The others are a negative binomial's `cv` of 0.4, a rate of 4% that varies widely between
# PSUs, the risk difference of a group with about five events, and a logistic curve with a narrow peak.
#
# Outcomes are tied together by normal scores with a correlation of 0.05 within a PSU, which leaves
# each model exactly right for the population. In every design, people with high scores are likelier
# to be selected, so the weights are informative.
#
# | Design | What makes it awkward |
# |---|---|
# | 30 unequal PSUs | 15 strata of two, as in NHANES. PSUs differ in size, in weight and in both predictors |
# | 14 unequal PSUs | The same with 7 degrees of freedom |
# | Very unequal weights | No clusters, and log weights with a standard deviation of 1 |
# | Oversampled stratum | The binary predictor marks a stratum that is sampled at fifty times the rate |
# | Fay replicates | 62 unequal PSUs, seen only through replicate weights |
#
# The plain sandwich is the same estimate, plus or minus `design_se` times the $t$ quantile on the
# design's degrees of freedom. It is what most survey software reports.
#
# ```{glue:md} account
# :format: myst
# ```
#
# ```{glue:figure} figure
# :name: atlas-coverage
# :alt: A panel for each design and a row for each model. The default's points lie about the 90% line. The plain sandwich's lie to its left in the designs with few PSUs.
#
# Coverage of 90% intervals in every cell: a point for each model, design and coefficient. The band
# runs two points either side of 90%.
# ```
#
# ````{table} Coverage over all models and coefficients. Width is relative to the plain sandwich's; the two share their estimates, and so their errors.
# :name: atlas-designs
#
# ```{glue:md} by_design
# :format: myst
# ```
# ````
#
# ````{table} The share of cells whose measured coverage is within three points of 90%, and the lowest of all. With few replications, Monte Carlo error alone puts many outside.
# :name: atlas-difficulty
#
# ```{glue:md} by_difficulty
# :format: myst
# ```
# ````
#
# ## The misses
#
# One cell's coverage has a Monte Carlo error of about {glue:text}`error:.1f` points, so the lowest of so
# many would be well under 90% even for a perfect method. A cell misses if its coverage is further than
# two points from 90% by more than twice its own error.
#
# ```{glue:md} misses
# :format: myst
# ```
#
# Few replications show only gross misses. With many, a few kinds are to be expected. Korn and
# Graubard's interval for a proportion is built to err on the safe side when events are few. A sample
# that misses the few PSUs with most of a rare event shows no sign of them, so its interval is too low.
# With 30 slopes on as many events, the intercept is too low where the weights depend on the outcome:
# the tempered likelihood allows for their variance, but not for that dependence. A small group's risk
# difference errs on the safe side. A spline's band covers on average along its curve: too often where
# that is flat, and too seldom at a narrow peak. At full scale a few intervals for the median's slope
# are also too long, for no cause that we have found.
#
# ## Whose settings
#
# The study is ours, as is the [correction for few PSUs](../reference/adjustment.md#few-psus-and-degrees-of-freedom)
# that it tests. Each cell's bias and mean squared error are in the study's `summary.csv`.
#
# ## What the result shows
#
# Of {glue:text}`cells:d` cells, {glue:text}`ours:.1%` do not miss under the default, and
# {glue:text}`plain:.1%` under the plain sandwich. Average coverage is {glue:text}`ours_mean:.1%` against
# {glue:text}`plain_mean:.1%`, for intervals that are {glue:text}`longer:.2f` times as long.
