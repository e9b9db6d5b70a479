# %% [markdown]
# # Sorted partitions
#
# Can a plan give every unit the same, known chance of selection and still defeat the
# pseudo-posterior? And if so, how little does it take to repair it?

# %% tags=["parameters"]
results = "../../results"
show_spread = True  # ribbons round the middle 90% of the estimated curves

# The study's settings. Changing one reruns what depends on it.
sizes = [100, 200, 400, 800, 1600]  # of the population; half is sampled
stratum_size = 50
x2_slope = 0.5  # how strongly y depends on the size
prior = "flat"  # or "default", the library's, or the standard deviation of a normal prior
replications = {"tiny": 2, "quick": 30, "full": 200}  # or one number
with_stan = "all"  # or how many of the first replications Stan fits
units = 128  # in the figure of deviations
strata = [1, 2, 4, 8, 16, 32]  # a panel of that figure for each

# %%
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish, read_tables

study = SimulationResults(results, "partitions")
publish(
    **study.curve_report(plots.label, "N"),
    agreement=study.agreement(),
    beside=study.beside(
        {"method": ("Method", plots.label)}, {"bias": "Bias", "mse": "MSE"}, target="curve"
    ),
)

# %% [markdown]
# (two-samples)=
# ## A plan with two samples
#
# Sort a population from the model {eq}`population-model` by size, and toss a coin. On heads take the **high**
# half, and on tails the **low** half. Every unit has $\pi_i = 1/2$, so the weights are equal, and a
# weighted total is exactly unbiased: the two possible errors cancel on average. But a survey is run
# once, and neither half resembles the population, however large it is.
#
# The joint probabilities expose the problem. Two units in the same half have $\pi_{ij} = 1/2$, and
# so $\Delta_{ij} = 1$. Two in different halves have $\pi_{ij} = 0$, and $\Delta_{ij} = -1$. All
# $N(N-1)/2$ pairs are dependent, where condition A5.1 allows only of order $N$.
#
# The repair is to cut the sorted list into strata, and toss a separate coin in each. The weights do
# not change, and within a stratum the dependence is as strong as ever, but units in different
# strata are now independent.

# %%
pairs = read_tables(results, "deviations")["partitions"]
publish(
    units=pairs["i"].max(),
    matrices=plots.deviation_sign(pairs)
    + p9.facet_wrap("strata", labeller=lambda n: "No strata" if n == "1" else f"{n} strata")
    + p9.labs(x="Unit j, in order of size", y="Unit i, in order of size")
    + p9.theme(figure_size=(7.5, 5.8)),
)

# %% [markdown]
# ```{glue:figure} matrices
# :name: partition-deviations
# :alt: Deviation matrices. With more strata, the coloured blocks shrink towards the diagonal.
#
# The deviation $\Delta_{ij}$ among {glue:text}`units:d` sorted units, by number of strata. It is
# $+1$ (blue), $-1$ (orange) or zero (grey, as is the diagonal). Doubling the strata roughly halves
# the number of dependent pairs.
# ```
#
# If the strata keep their size as the population grows, their number grows with $N$, and the
# dependent pairs in {numref}`partition-deviations` become a vanishing band along the diagonal.
#
# ## The simulation
#
# Each replication generates a population and fits $y$ on $x_1$ to three samples from it: the high
# half, the low half, and one draw of the **stratified** partition. The two halves are reported
# apart, because averaging them would hide the error that any one survey makes.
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
    convergence=plots.convergence(study.curves, size_name="N", spread=show_spread)
    + p9.labs(x="Predictor x₁"),
)

# %% [markdown]
# ```{glue:figure} convergence
# :name: partition-convergence
# :alt: Curves, bias and MSE by population size. Only the stratified partition converges.
#
# Estimates of $\Pr(y = 1 \mid x_1)$ as the population grows, with half of it sampled. Top: the mean
# estimate, with a ribbon round the middle 90% of replications. Middle: absolute bias; below its
# dotted line (two Monte Carlo standard errors) a bias cannot be told from zero. Bottom: mean
# squared error (MSE).
# ```
#
# ````{table} Error of the curve, averaged over its grid, with Monte Carlo standard errors.
# :name: partition-errors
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
# :name: partition-engines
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
# | The talk {cite:p}`williams2018talk` | The model, both plans, strata of 50, the sizes |
# | The second talk {cite:p}`williams_stan_talk` | The Stan program, and its flat prior |
# | Ours | The replications, the scale, the short chains, and a new population each time |
#
# The reasons are those of {doc}`the last chapter <three_stage>`. Besides, a population has only
# one high half and one low half, so holding it fixed would repeat the same two fits in every
# replication.
#
# ## What the result shows
#
# From $N$ = {glue:text}`smallest:d` to {glue:text}`largest:,d`, the stratified partition's MSE goes
# from {glue:text}`stratified_mse_first:.4f` to {glue:text}`stratified_mse_last:.4f`. The high
# half's goes from {glue:text}`high_mse_first:.4f` to {glue:text}`high_mse_last:.4f`, and the low
# half's from {glue:text}`low_mse_first:.4f` to {glue:text}`low_mse_last:.4f`. Each half settles on
# a curve of its own, which at the largest size is {glue:text}`high_bias_last:.2f` (high) or
# {glue:text}`low_bias_last:.2f` (low) from the population's on the probability scale.
#
# Correct weights are not enough: a plan must also contain a growing number of independent choices.
# Sorting a frame, as surveys do before systematic selection, is covered by the theorem when the
# selection starts afresh in each of many strata or clusters.
