# %% [markdown]
# # A three-stage sample
#
# Household surveys select areas, then households, then people, and each stage ties the fates of
# neighbours together in a way that no growth of the population undoes. Does the pseudo-posterior
# still converge?

# %% tags=["parameters"]
results = "../../results"
show_spread = True  # ribbons round the middle 90% of the estimated curves

# The study's settings. Changing one reruns what depends on it.
sizes = [50, 100, 200, 400, 800]  # persons sampled, five from each PSU
first_stage = "pps"  # or "equal", to give every PSU the same chance
x2_slope = 0.5  # how strongly y depends on the size; at 0 the plan is not informative
weight_cap = None  # or the most that a weight may be, as a multiple of the mean weight
prior = "flat"  # or "default", the library's, or the standard deviation of a normal prior
replications = {"tiny": 2, "quick": 30, "full": 200}  # or one number
with_stan = "all"  # or how many of the first replications Stan fits
psus_sampled = 40  # in the figure of deviations

# %%
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish, read_tables

study = SimulationResults(results, "three_stage")
publish(
    **study.curve_report(plots.label, "n"),
    agreement=study.agreement(),
    beside=study.beside(
        {"method": ("Method", plots.label)}, {"bias": "Bias", "mse": "MSE"}, target="curve"
    ),
)

# %% [markdown]
# ## The plan
#
# The population follows the model {eq}`population-model`. Its 6,000 people live in 200 primary sampling units
# (PSUs), each of 10 households of 3.
#
# 1. Select PSUs with probability proportional to their summed size, by Brewer's method. A PSU whose
#    probability would exceed 1 is taken with certainty.
# 2. In each, sort the households by size and take every second one from a random start.
# 3. In each household, select one person with probability proportional to size.
#
# Each PSU yields five people. The plan is informative at the first and last stages, and dependent
# at all three.

# %%
pairs = read_tables(results, "deviations")["three_stage"]
independent = pairs.query("first_stage == 'independent'")
layout = [
    p9.labs(x="Person j", y="Person i"),
    p9.theme(figure_size=(8, 4.2), legend_key_height=12),
]
publish(
    heatmaps=(plots.deviation_magnitude(independent) + layout)
    | (plots.deviation_sign(independent) + layout),
    psus=pairs["psus_sampled"].iloc[0],
    largest_deviation=independent["deviation"].max(),
    between_psus=-pairs.query("first_stage == 'brewer' and not same_psu")["deviation"].mean(),
)

# %% [markdown]
# ```{glue:figure} heatmaps
# :name: three-stage-deviations
# :alt: Two heatmaps, each with two chequered blocks on the diagonal and grey elsewhere.
#
# Magnitude (left, on a logarithmic colour scale) and sign (right) of the deviation $\Delta_{ij}$ for the 60 people of two PSUs,
# when {glue:text}`psus:d` PSUs are sampled. Households are in order of size. Grey cells are pairs
# selected independently, and the diagonal.
# ```
#
# {numref}`three-stage-deviations` shows each stage's mark. Members of one household exclude each
# other, and so do households an odd number of places apart in the sorted list: the negative
# cells are all $-1$ exactly. The other pairs in a PSU are drawn together far more often than chance
# would have it, with deviations of up to {glue:text}`largest_deviation:.1f`.
#
# Like the talk, the figure treats the PSUs as independent. Under Brewer's method the deviation
# between these two is about −{glue:text}`between_psus:.3f`, and shrinks as the survey grows. The
# lasting dependence is confined to blocks of 30, which is condition A5.2.
#
# ## The simulation
#
# Each replication generates a new population, draws a sample, and fits $y$ on $x_1$ twice:
# with equal weights, and with survey weights. The estimate is the pseudo-posterior mean of
# $\Pr(y = 1 \mid x_1)$ on a grid of $x_1$, and its error is measured from that population's own fit.
#
# ```{glue:md} account
# :format: myst
# ```
#
# ```{glue:md} agreement
# :format: myst
# ```

# %%
publish(
    convergence=plots.convergence(study.curves, spread=show_spread) + p9.labs(x="Predictor x₁"),
)

# %% [markdown]
# ```{glue:figure} convergence
# :name: three-stage-convergence
# :alt: Curves, bias and MSE by sample size. The weighted fit converges; equal weights do not.
#
# Estimates of $\Pr(y = 1 \mid x_1)$ as the sample grows. Top: the mean estimate, with a ribbon round
# the middle 90% of replications. Middle: absolute bias; below its dotted line (two Monte Carlo
# standard errors) a bias cannot be told from zero. Bottom: mean squared error (MSE).
# ```
#
# ````{table} Error of the curve, averaged over its grid, with Monte Carlo standard errors.
# :name: three-stage-errors
#
# ```{glue:md} errors
# :format: myst
# ```
# ````
#
# The *fast path* is the library's built-in sampler, on the same posterior and samples. In the study's
# `summary.csv` its methods end in `_fast`.
#
# ````{table} Stan beside the fast path, at the largest size, with Monte Carlo standard errors.
# :name: three-stage-engines
#
# ```{glue:md} beside
# :format: myst
# ```
# ````
#
# ## Whose settings
#
# | Source | Settings |
# |---|---|
# | The talk {cite:p}`williams2018talk` | The model, size measure, stages and sample sizes |
# | The second talk {cite:p}`williams_stan_talk` | The Stan program, and its flat prior |
# | The paper {cite:p}`williams2021uncertainty` | $N$, Brewer's method, numbers taken per stage |
# | Ours | The split of $N$ into PSUs, the replications, and the choices below |
#
# - **A new population each time.** The theorem averages over populations as well as samples, and
#   no conclusion then hangs on one population's quirks.
# - **The probability scale.** It is bounded, so a few extreme samples cannot dominate the MSE as
#   they can on the logit scale. The study's `summary.csv` has the coefficients too.
# - **Short chains.** Stan runs two chains of 150 draws on each sample, and runs them again for
#   longer if they diverge or disagree.
# - **Separation is a failure.** Now and then $x_1$ separates a small sample's zeros from its ones.
#   Under a flat prior there is then no posterior, and the fit is counted as failed.
#
# ## What the result shows
#
# From $n$ = {glue:text}`smallest:d` to {glue:text}`largest:,d`, the weighted curve's MSE goes from
# {glue:text}`weighted_mse_first:.4f` to {glue:text}`weighted_mse_last:.4f`, and with equal weights
# from {glue:text}`equal_mse_first:.4f` to {glue:text}`equal_mse_last:.4f`. More data cannot remove
# a bias. At the largest size it is {glue:text}`equal_bias_last:.3f` on the probability scale with
# equal weights, and {glue:text}`weighted_bias_last:.3f` with survey weights.
#
# Weighting has a price, since a few small units carry large weights and add noise.
# {ref}`The theorem <the-theorem>` says that the weighted fit's errors vanish as the sample grows,
# though there $N$ grows too and here it is fixed. Dependence within bounded clusters is no
# obstacle: the fit needs each $\pi_i$, and none of the $\pi_{ij}$.
