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
    "program",
]
designs = ["df15", "df7", "weights", "oversampled", "replicates"]  # each model is fitted under each
sizes = [900]  # persons sampled
replications = {"tiny": 2, "quick": 10, "full": 400}  # or one number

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
    figure=coverage_atlas(cells),
    by_design=atlas.by_design(cells),
    by_difficulty=atlas.by_difficulty(cells),
    outside=atlas.outside(ours),
    worst=f"The default's lowest coverage is {atlas.worst(ours)}. "
    f"The plain sandwich's is {atlas.worst(plain)}.",
    replications=study.summary["replications"].max(),
    by_chance=atlas.by_chance(ours),
    cells=len(ours),
    error=100 * (0.9 * 0.1 / study.summary["replications"].max()) ** 0.5,
    ours=ours["within"].mean(),
    plain=plain["within"].mean(),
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
# Eight rows are hard, because their posteriors are far from normal. Three have 30 slopes: on about 30
# events under the prior that they were drawn from, under `Shrinkage()`, and beside a linear model's
# `sigma`. The others are a negative binomial's `cv` of 0.4, a rate of 4% that varies widely between
# PSUs, the risk difference of a group with about five events, a logistic curve with a narrow peak, and
# a Stan program. That is `shares.stan`, fitted by `fit_stan` with two chains of 500 draws to a quarter of the
# sample: the shares of four categories, the rarest of which is 4%, and their diversity.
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
# {doc}`districts` compares the two in samples of real clusters.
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
# runs from 87% to 93%.
# ```
#
# ````{table} Coverage over all models and coefficients. Width is relative to the plain sandwich's, in the cells whose intervals were all bounded. The two share their estimates, and so their errors.
# :name: atlas-designs
#
# ```{glue:md} by_design
# :format: myst
# ```
# ````
#
# ````{table} The share of cells whose measured coverage is within three points of 90%, and the lowest of all.
# :name: atlas-difficulty
#
# ```{glue:md} by_difficulty
# :format: myst
# ```
# ````
#
# ## The misses
#
# With {glue:text}`replications:,d` replications, one cell's coverage has a Monte Carlo error of about
# {glue:text}`error:.1f` points. A method that covered exactly 90% everywhere would have about
# {glue:text}`by_chance:.0%` of its cells within 87–93%, and the lowest of so many would be well under 90%.
#
# ```{glue:md} worst
# :format: myst
# ```
#
# ````{table} The models whose cells lie furthest outside 87–93% under the default, up to twelve on each side.
# :name: atlas-outside
#
# ```{glue:md} outside
# :format: myst
# ```
# ````
#
# With tens of replications, that list is mostly chance. With hundreds, a cell that is just outside the
# band, alone in its model, is still likely to be. The other misses are of a few kinds.
#
# | Kind | Covers | Why |
# |---|---|---|
# | Rare clustered events | Too seldom, or too often | A sample that lacks the few PSUs with most events shows only part of their skew. The interval is [lengthened](../methods/few-psus.md#skewed-errors) by a multiple of the part that shows, which cannot suit every population |
# | Theil's index, and the quintile share ratio | Too seldom | They hang on the highest incomes, and a sample with too few of those has both a low estimate and a low standard error |
# | 30 slopes, shrunk | Too seldom | The slopes' spread is six times the prior's scale, so the ordinary posterior shrinks them too far as well. Very unequal weights that depend on the outcome add to that |
# | `sigma` and standard deviations, under very unequal weights | Too seldom | A variance is a mean of squares, and here the heaviest rows lie furthest out. A sample that lacks them has a low estimate and a low standard error |
# | A rare outcome or share, in the oversampled design | Too seldom | Most of the weight lies in one stratum, which has few events. We have not confirmed that this is the cause |
# | A small group's risk difference, in the oversampled design | Too seldom | All its events can lie in the lightly weighted stratum, and then both the risk and its error are too low |
# | A spline's band | Either | Each point borrows from its neighbours, so it covers more often where that is flat than where it bends |
# | Proportions | Too often | Korn and Graubard's interval is built to err on the safe side when events are few |
# | A small group's risk difference | Too often | It rests on about five events, and on few degrees of freedom |
# | A function of the rows | Too often | It is an interquartile range, and replicates tend to overstate a quantile's error |
# | The median's slope | Too often | We have found no cause |
#
# ## Whose settings
#
# The study is ours, as is the [correction for few PSUs](../reference/adjustment.md#few-psus-and-degrees-of-freedom)
# that it tests. Each cell's bias and mean squared error are in the study's `summary.csv`.
#
# ## What the result shows
#
# Of {glue:text}`cells:d` cells, {glue:text}`ours:.0%` are within three points of the nominal level under the
# default, and {glue:text}`plain:.0%` under the plain sandwich, where chance alone would leave
# {glue:text}`by_chance:.0%`. Average coverage is {glue:text}`ours_mean:.1%` against
# {glue:text}`plain_mean:.1%`, for intervals that are {glue:text}`longer:.2f` times as long.
