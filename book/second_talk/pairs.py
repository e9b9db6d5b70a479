# %% [markdown]
# # Weights for pairs of spouses
#
# Some questions are about a person *given their spouse*, and can be answered only where both were
# interviewed. An agency's weight undoes each person's chance of selection. Is that the right weight
# once we keep only the complete couples?

# %% tags=["parameters"]
results = "../../results"
show_spread = False  # ribbons round the middle 90% of the estimated curves

# The study's settings. Changing one reruns what depends on it.
scenarios = ["all", "high", "low"]  # the subpopulations
sizes = [300, 600, 1200]  # households sampled, five from each PSU
quantile = 0.5
knots = 5  # equal intervals of x1
gamma_prior = [1, 1]  # the shape and rate for both precisions, as in the talk
replications = {"tiny": 2, "quick": 20, "full": 200}  # or one number
with_stan = {"tiny": "all", "quick": "all", "full": 100}  # the first replications, or "all"

# %%
import numpy as np
import pandas as pd
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish, read_tables, with_errors

study = SimulationResults(results, "pairs")
SCENARIOS = {"all": "All spouses", "high": "Spouse's y high", "low": "Spouse's y low"}
WEIGHTINGS = ["equal", "marginal", "full_pairwise", "pairwise"]
study.arrange(scenario=SCENARIOS, method=WEIGHTINGS)
publish(account=study.account(), agreement=study.agreement())

# %% [markdown]
# ## Four weightings
#
# Let $\pi_i$ be the probability that person $i$ is selected, $\pi_{ij}$ the probability that $i$
# and $j$ both are, and $\delta_{ij}$ the indicator that they both were. In a domain $D$ of $N_D$
# people, the *pairwise weight* of {cite:t}`williams2017pairwise` is
#
# $$
# w_i^{\text{pair}} = \frac{1}{N_D - 1} \sum_{j \in D,\, j \ne i} \frac{\delta_{ij}}{\pi_{ij}}.
# $$ (pairwise-weight)
#
# The choice of $D$ matters. If it is the couple, the sum has one term and the divisor is 1. If it is
# the whole subpopulation that is being studied, the sum runs over every other sampled member. Like
# any weight, the result is then scaled to sum to the sample size.
#
# | Weighting | Weight of a person whose spouse $j$ was selected too |
# |---|---|
# | Equal | 1 |
# | Marginal | $1/\pi_i$ |
# | Full pairwise | {eq}`pairwise-weight`, with the whole subpopulation as $D$ |
# | Pairwise | {eq}`pairwise-weight`, with the couple as $D$: that is, $1/\pi_{ij}$ |
#
# The marginal weight suits a question about anyone with a spouse. But a person enters this analysis
# with probability $\pi_{ij}$, and what is left uncorrected, $\pi_{ij}/\pi_i$, depends on the spouse.
#
# ## The simulation
#
# There are 400 PSUs of 10 households. Each holds two spouses, P1 and P2, and a third person. Everyone has
# $x_1 \sim \operatorname{Normal}(0, 1)$, and $x_2$ exponential with mean 5, except that P2's has P1's $x_2$ as its mean.
# The outcome is asymmetric Laplace {eq}`asymmetric-laplace`, with $\tau = 8$ and median
#
# $$
# 10 + x_1 + 0.5x_2 + 0.5x_1x_2 - x_1^2.
# $$
#
# PSUs and households are selected as in {doc}`the three-stage plan </first_talk/three_stage>`, and a person's
# size again grows with $x_2$. In each household one of the three
# pairs is drawn, with probability proportional to its summed size. From the P1–P2 pairs we estimate
# the median of P2's $y$ as a spline in $x_1$, with {ref}`the talk's program and priors <talks-spline>`: for all spouses, and for those whose P1 has $y \ge 10$
# (high) or $y < 10$ (low). The truth is the generating model's median. The talk
# {cite:p}`williams_stan_talk` gives the weights and the figures. It does not name the two
# pairwise weights that its violins compare, so that choice is ours, as are the population and sizes.

# %%
weights = read_tables(results, "pair_weights")["weights"].query("scenario in @scenarios")
long = weights.melt(["scenario", "size"], ["full_pairwise", "pairwise"], "method", "weight")
cells = weights.groupby(["scenario", "size"])
variation = (cells.std() / cells.mean()).mean()
households = {size: f"{size} households" for size in sorted(long["size"].unique())}
long["size"] = pd.Categorical(long["size"].map(households), households.values())
publish(
    violins=plots.violins(long.replace({"scenario": SCENARIOS}), "weight")
    + p9.facet_grid("scenario", "size")
    + p9.scale_y_log10()
    + p9.labs(y="Weight, before scaling")
    + p9.theme(figure_size=(8, 5.5)),
    **variation.add_prefix("variation_"),
    likeness=np.log(weights[["marginal", "full_pairwise"]])
    .groupby(cells.ngroup())
    .corr()
    .iloc[::2, 1]
    .min(),
)

# %% [markdown]
# ```{glue:figure} violins
# :name: pairs-violins
# :alt: In each panel the couple's pairwise weights are larger than the full pairwise weights, with a longer upper tail.
#
# The two pairwise weights by subpopulation and sample size, on a log scale, with their quartiles.
# ```
#
# The coefficient of variation of the couple's weight averages
# {glue:text}`variation_pairwise:.2f`, against {glue:text}`variation_full_pairwise:.2f` for the full
# pairwise weight. Nearly everyone else in the subpopulation lives in another PSU,
# where $\pi_{ij} \approx \pi_i \pi_j$. The full sum is then $1/\pi_i$ times an estimate of $N_D - 1$,
# so the full pairwise weight is nearly the marginal one. In every panel, the logarithms of those two
# have a correlation of at least {glue:text}`likeness:.2f`.
#
# ## The curves
#
# ```{glue:md} account
# :format: myst
# ```
#
# The estimate is the pseudo-posterior's mean. The *fast path* to it is a variational normal
# approximation.
#
# ```{glue:md} agreement
# :format: myst
# ```
#
# Only about a third of the households yield a couple, and a subpopulation keeps part of those. The
# sizes start where even the smallest subpopulation has enough couples to fit a curve.

# %%
for scenario in SCENARIOS:
    if scenario in scenarios:
        curves = study.curves.query("scenario == @scenario")
        figure = plots.convergence(curves, size_name="Households", spread=show_spread)
        figure += p9.labs(x="Predictor x₁")
    else:  # other pages refer to all three
        figure = p9.ggplot() + p9.labs(title="Not run") + p9.theme(figure_size=(4, 0.8))
    publish(**{scenario: figure})

rows = {"scenario": ("Subpopulation", SCENARIOS.get), "method": ("Weighting", plots.label)}
publish(
    largest=study.summary["size"].max(),
    table=study.table(rows, {"bias": "Absolute bias", "mse": "MSE"}),
    beside=study.beside(rows, {"bias": "Absolute bias"}),
    **{
        f"{scenario}_{method}_{measure}": study.value(measure, method, scenario=scenario)
        for scenario in ("high", "low")
        for method in WEIGHTINGS
        for measure in ("bias", "mse")
    },
)

# %% [markdown]
# ```{glue:figure} all
# :name: pairs-all
# :alt: Curves, bias and MSE by sample size for all spouses. Pairwise weights come closest.
#
# All spouses, though still from the complete couples alone, so marginal weights are biased here
# too. Top: the mean estimate of the median. Middle: absolute bias, with two Monte Carlo
# standard errors dotted. Bottom: mean squared error. The full pairwise line hides the marginal one, which is all but the same.
# ```
#
# ```{glue:figure} high
# :name: pairs-high
# :alt: Curves, bias and MSE by sample size where the spouse's outcome is high.
#
# The same, where the spouse's $y$ is at least 10.
# ```
#
# ```{glue:figure} low
# :name: pairs-low
# :alt: Curves, bias and MSE by sample size where the spouse's outcome is low.
#
# The same, where the spouse's $y$ is below 10.
# ```
#
# ````{table} Error at the largest size, averaged along the curve, with Monte Carlo standard errors.
# :name: pairs-table
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ````{table} Stan beside the fast path, at the largest size, with Monte Carlo standard errors.
# :name: pairs-engines
#
# ```{glue:md} beside
# :format: myst
# ```
# ````
#
# ## When the marginal weight is enough
#
# The first talk {cite:p}`williams2018talk` holds that pairwise weights gain only when three things
# are true at once: the spouses' outcomes are related, pairs are selected in a way that is related
# to the outcome, and the analysis keeps only the complete couples. In a check of our own we remove
# each in turn. We draw a pair from every one of {glue:text}`households:,d` households, and compare
# the weighted median of P2's $y$ with the population's, {glue:text}`repeats:d` times. The pairwise
# weight here has the household as $D$, so that a P2 who is sampled without a spouse has one too.

# %%
biases = read_tables(results, "pair_conditions")["biases"]
conditions = {
    "all_three": "All three hold",
    "unrelated": "Spouses are unrelated",
    "equal_chances": "Pairs are equally likely",
    "no_subset": "Every sampled P2 is kept",
}
cells = biases.assign(cell=with_errors(biases, "households"))
publish(
    households=biases["households"][0],
    repeats=biases["replications"][0],
    conditions=cells.pivot(index="scenario", columns="method", values="cell")
    .loc[list(conditions), ["marginal", "household_pairwise"]]
    .rename(index=conditions, columns=plots.label)
    .reset_index(names="Case"),
)

# %% [markdown]
# ````{table} Bias of the median, with Monte Carlo standard errors.
# :name: pairs-conditions
#
# ```{glue:md} conditions
# :format: myst
# ```
# ````
#
# The second case leans on a symmetry. Once P1 is unrelated to P2, P1 and the third person are alike,
# so half of the sampled P2s come with their spouse whatever their own outcome.
#
# ## What the result shows
#
# With {glue:text}`largest:,d` households, the bias where the spouse's $y$ is high is
# {glue:text}`high_equal_bias:.2f` with equal weights, {glue:text}`high_marginal_bias:.2f` with
# marginal weights, {glue:text}`high_full_pairwise_bias:.2f` with full pairwise weights, and
# {glue:text}`high_pairwise_bias:.2f` with the couple's. The last two have MSEs of
# {glue:text}`high_full_pairwise_mse:.2f` and {glue:text}`high_pairwise_mse:.2f`.
#
# Where the spouse's $y$ is low, the full and the couple's pairwise weights have biases of {glue:text}`low_full_pairwise_bias:.2f` and
# {glue:text}`low_pairwise_bias:.2f`, and MSEs of {glue:text}`low_full_pairwise_mse:.2f` and
# {glue:text}`low_pairwise_mse:.2f`.
#
# Only the couple's weight inverts the probability with which these people entered the analysis, so
# only its bias vanishes as the sample grows. It is also the most variable weight, and in a small
# sample it need not have the lowest MSE. Nor is it always needed: take away any one of the three
# conditions here, and the marginal weight serves ({numref}`pairs-conditions`).
