# %% [markdown]
# # Coverage under six designs
#
# Weights put the pseudo-posterior in the right place, but its spread is that of a simple random
# sample of the same size. How far wrong are its intervals, and does the
# {ref}`adjustment <method-adjustment>` put them right?

# %% tags=["parameters"]
results = "../../results"
points_shown = 400  # draws in each cloud

# The study's settings. Changing one reruns what depends on it.
scenarios = ["DE1", "DE5", "PPS1", "SPPS1", "PPS3", "SPPS3"]  # the designs
sizes = [200]  # persons sampled
prior = "flat"  # or the standard deviation of a normal prior for both coefficients
half_samples = 100  # from which the published adjustment estimates J
draws = 250  # from each of Stan's two chains
replications = {"tiny": 2, "quick": 100, "full": 1000}  # or one number
with_stan = "all"  # or how many of the first replications Stan fits
size = 200  # of the one sample from each design whose draws are shown

# %%
import pandas as pd
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish, read_tables

study = SimulationResults(results, "coverage")
TARGETS = {"Intercept": "Intercept", "x1": "Slope", "joint": "Joint"}
METHODS = {"unadjusted": "Unadjusted", "published": "As published", "adjusted": "Our default"}
OURS = {"method": {"adjusted": "Our default"}}
study.arrange(scenario=scenarios, target=TARGETS, method=METHODS)
n = study.summary["size"].max()
publish(account=study.account(), agreement=study.agreement(), n=n)
study.summary = study.summary.query("size == @n")

# %% [markdown]
# ## The designs
#
# Each replication generates a new population and samples {glue:text}`n:,d` people. The analyst fits
# a logistic regression of $y$ on $x_1$, and the truth is the population's own fit.
#
# DE1 and DE5
# : Clusters of five are drawn at random from 5,000 people, whose log odds are $x_1$. In DE1 a
#   cluster's members are independent. In DE5 they are copies of one another. The names give the
#   design effects.
#
# PPS1 and SPPS1
# : People are drawn by PPS from 5,000 who follow the model {eq}`population-model`. SPPS1 does so
#   within ten strata of size.
#
# PPS3 and SPPS3
# : The {doc}`three-stage plan </first_talk/three_stage>` draws from 6,000 people, whose log odds are
#   $-1.88 + x_1 + 0.25x_2 + 0.25z$. A PSU's people share $z$, which is exponential with mean 5.
#   SPPS3 puts the PSUs in ten strata of size.
#
# These settings are those of {cite:t}`williams2021uncertainty`, who ran 100 replications and took
# 85% to 95% as nominal for a 90% interval. The number of replications, the split into PSUs and the
# length of the chains are ours. Each sample gives three answers.
#
# - **Unadjusted**: Stan's draws from the pseudo-posterior, with the talk's flat prior.
# - **As published**: those draws after the map {eq}`adjustment`, with $J$ from 100 random half samples.
# - **Our default**: {doc}`what the library gives </reference/adjustment>` when asked for nothing else.
#   It has its own prior, computes $J$ directly, and has $t$ tails. Where the PSUs' totals are skewed, it
#   [lengthens one side](../methods/few-psus.md#skewed-errors).

# %%
example = read_tables(results, "coverage_draws")
clouds, truths = (
    table.query("scenario in @scenarios").astype({"scenario": pd.CategoricalDtype(scenarios)})
    for table in (example["draws"].replace(OURS), example["truths"])
)
publish(
    clouds=plots.scatter(
        clouds.groupby(["scenario", "method"]).head(points_shown), "Intercept", "x1"
    )
    + p9.geom_point(p9.aes("Intercept", "x1"), truths, inherit_aes=False, shape="x", size=3)
    + p9.facet_wrap("scenario", nrow=min(2, len(scenarios)), dir="v")
    + p9.labs(y="Slope")
    + p9.theme(figure_size=(8, 5.8)),
    coverage=plots.coverage(study.summary.replace(OURS | {"target": TARGETS}))
    + p9.facet_wrap("target", ncol=1)
    + p9.theme(figure_size=(7, 7)),
)

# %% [markdown]
# ```{glue:figure} clouds
# :name: coverage-clouds
# :alt: Six clouds of draws. Adjusting hardly changes DE1, doubles DE5, and narrows SPPS1's intercept.
#
# One sample from each design: draws before and after each adjustment, with 90% ellipses. The
# cross is the truth. The adjustment can narrow a cloud as well as widen it, and can turn it.
# ```
#
# ## Coverage
#
# ```{glue:md} account
# :format: myst
# ```
#
# The *fast path* is the library's built-in sampler, with its own `half_sample` adjustment.
#
# ```{glue:md} agreement
# :format: myst
# ```
#
# The authors' interval runs between the 5% and 95% quantiles of the draws. The joint region is the ellipse
# from their mean and covariance, with its radius from $\chi^2$ or, for $t$ tails, from $F$.
#
# ```{glue:figure} coverage
# :name: coverage-plot
# :alt: Coverage by design. Adjusted intervals lie near 90%; unadjusted ones fall far short in DE5.
#
# Coverage, with two Monte Carlo standard errors. The grey band is the paper's nominal range.
# ```

# %%
rows = {"scenario": ("Design", str), "method": ("Method", METHODS.get)}
covered = study.summary.query("measure == 'coverage'")
adjusted, published = (
    covered.loc[covered["method"] == method, "value"] for method in ("adjusted", "published")
)
spps1 = {m: study.value("coverage", m, scenario="SPPS1", target="joint") for m in METHODS}
de5 = {method: study.value("width", method, scenario="DE5") for method in METHODS}
# What Williams and Savitsky (2021) report, beside the same quantity here.
beside = [
    ("SPPS1, joint coverage, unadjusted", "99%", f"{spps1['unadjusted']:.0%}"),
    ("SPPS1, joint coverage, adjusted as published", "88%", f"{spps1['published']:.0%}"),
    (
        "DE5, width as published over width unadjusted",
        "√5 = 2.24",
        f"{de5['published'] / de5['unadjusted']:.2f}",
    ),
]
publish(
    **{
        f"{measure}_table": study.table(rows, TARGETS, across="target", measure=measure)
        for measure in ("coverage", "width", "deff")
    },
    beside=pd.DataFrame(beside, columns=["Quantity", "Published", "Here"]).replace(
        "nan%?", "not run", regex=True
    ),
    engines=study.beside(rows, {"coverage": "Coverage"}, target="x1"),
    de5=study.value("coverage", "unadjusted", scenario="DE5", target="Intercept"),
    spps1=study.value("coverage", "unadjusted", scenario="SPPS1", target="Intercept"),
    de5_default=study.value("coverage", "adjusted", scenario="DE5"),
    adjusted_low=adjusted.min(),
    adjusted_high=adjusted.max(),
    published_low=published.min(),
    published_high=published.max(),
    cells=len(adjusted),
    error=100
    * study.summary.query("measure == 'coverage' and method == 'adjusted'")["mcse"].mean(),
)

# %% [markdown]
# ````{table} Coverage of 90% intervals and regions (%), with Monte Carlo standard errors.
# :name: coverage-table
#
# ```{glue:md} coverage_table
# :format: myst
# ```
# ````
#
# ````{table} Coverage of the slope (%) by Stan and by the fast path, with Monte Carlo standard errors.
# :name: coverage-engines
#
# ```{glue:md} engines
# :format: myst
# ```
# ````
#
# ## Widths and design effects
#
# ````{table} Mean width of the 90% intervals, with Monte Carlo standard errors.
# :name: coverage-widths
#
# ```{glue:md} width_table
# :format: myst
# ```
# ````
#
# ````{table} Mean estimated design effect, with Monte Carlo standard errors.
# :name: coverage-deffs
#
# ```{glue:md} deff_table
# :format: myst
# ```
# ````
#
# DE1 and DE5 are checks with known answers, 1 and 5. In the other designs the intercept and the
# slope can have quite different design effects, and then no single effective sample size corrects
# both.
#
# ## Beside the published figures
#
# ````{table} Figures from the paper, and from this run.
# :name: coverage-published
#
# ```{glue:md} beside
# :format: myst
# ```
# ````
#
# The paper's full tables were not available to us, so these are all that we can compare. A coverage
# near 90% from its 100 replications has a Monte Carlo error of 3 points.
#
# ## What the result shows
#
# Unadjusted intervals take no notice of the design. In DE5, where five copies say no more than one
# person, the intercept's covers {glue:text}`de5:.0%` of the time.
#
# Nor do they give any credit for strata. In SPPS1 the intercept's covers {glue:text}`spps1:.0%`.
#
# After the published adjustment, the {glue:text}`cells:d` coverage figures run from
# {glue:text}`published_low:.1%` to {glue:text}`published_high:.1%`. After our default they run from
# {glue:text}`adjusted_low:.1%` to {glue:text}`adjusted_high:.1%`, each with a Monte Carlo error of
# about {glue:text}`error:.1f` points. The two estimate the same variance. The default differs in
# having no noise from the half samples, and in allowing for skew and for how few PSUs that variance
# rests on.
#
# In DE5 the default's three figures average {glue:text}`de5_default:.1%`. That design tends to err on
# the safe side, for two reasons that the plain sandwich shares. Its sample is in effect 40 binary
# outcomes, and with so few, a log odds that is too far from zero has a larger standard error too, so
# Wald's intervals and ellipse cover more often than they say. And it holds a noticeable share of the
# population's clusters, while no method here is given a finite population correction.
