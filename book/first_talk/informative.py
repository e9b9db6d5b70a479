# %% [markdown]
# # Informative sampling and the pseudo-posterior
#
# What goes wrong when a model is fitted to a survey sample as though it were a simple random one,
# and how can a Bayesian use the survey's weights to put it right?

# %% tags=["parameters"]
results = "../../results"
show_bands = True  # the 90% bands round the fitted curves

# The study's settings. Changing one reruns what depends on it.
population_size = 6000
sample_size = 800
x2_slope = 0.5  # how strongly y depends on the size; at 0 the plan is not informative
prior = "flat"  # or the standard deviation of a normal prior for both coefficients

# %%
import plotnine as p9
from mizani.labels import label_percent

from svybayes import plots
from svybayes.studies.pages import publish, read_tables

tables = read_tables(results, "informative")
totals = tables["totals"].set_index("method")
intercepts = tables["coefficients"].query("term == 'Intercept'").set_index("method")["mean"]
publish(
    population_size=totals["rows"]["truth"],
    sample_size=totals["rows"]["equal"],
    **(100 * totals["mean"]).add_suffix("_percent"),
    **intercepts.add_suffix("_intercept"),
)

# %% [markdown]
# ## Two sources of chance
#
# A model generates a finite population of $N$ units. A sampling plan then selects $n$ of them,
# unit $i$ with a known *inclusion probability* $\pi_i$. The analyst wants to learn about the first
# process, and sees only what the second lets through.
#
# The plan is *informative* when $\pi_i$ remains related to the outcome $y_i$ after conditioning on
# the model's predictors. The distribution of $y$ given $x$ is then different in the sample and in
# the population, and a larger sample only estimates the wrong one more precisely. This is seldom
# an accident: surveys oversample large firms, or people at high risk, because those units say most
# about the totals that the survey exists to measure.
#
# ## A population to experiment on
#
# The simulations of {cite:t}`williams2018talk` use a binary outcome with two causes:
#
# $$
# \operatorname{logit} \Pr(y_i = 1) = -1.88 + x_{1i} + 0.5\,x_{2i},
# $$ (population-model)
#
# where $x_1$ is $\operatorname{Normal}(0, 1)$ and $x_2$ is exponential with mean 5.
# The survey office knows $x_2$, and uses $x_{2i} - \min_j x_{2j} + 1$ as each unit's *size*. The
# analyst receives $y$, $x_1$ and a weight, and fits a logistic regression of $y$ on $x_1$ alone.
#
# The right answer to that regression is not $(-1.88, 1)$. Those coefficients describe units that
# share a value of $x_2$, whereas the analyst's curve averages over it, which raises the intercept
# and flattens the slope. The target, here and in the simulations to come, is the **population
# fit**: what the same regression would give in a census.
#
# For a first look, of our own design, we generate {glue:text}`population_size:,d` units and draw
# {glue:text}`sample_size:,d` of them with probability proportional to size (PPS).

# %%
publish(
    shares=plots.lines(tables["shares"], "group", "share")
    + p9.geom_point(size=2)
    + p9.scale_y_continuous(limits=(0, None), labels=label_percent())
    + p9.labs(x="Fifth of the population by size, smallest first", y="Share of the total")
    + p9.theme(figure_size=(7, 3.4))
)

# %% [markdown]
# ```{glue:figure} shares
# :name: informative-shares
# :alt: The sample's share rises steeply with size. Weighted, it stays near the population's 20%.
#
# Where the sample comes from. Counted equally, it is dominated by the largest units. Counting each
# unit $1/\pi_i$ times restores the population's balance, up to sampling error.
# ```
#
# Large units are more likely to have $y = 1$, so the imbalance in {numref}`informative-shares`
# reaches the outcome: {glue:text}`truth_percent:.1f`% of the population have $y = 1$, against
# {glue:text}`equal_percent:.1f`% of the sample. The weighted figure is
# {glue:text}`weighted_percent:.1f`%.
#
# ## The pseudo-posterior
#
# A census would give the log-likelihood $\sum_{i=1}^N \log p(y_i \mid \theta)$. That is a
# population total, and weighting the sampled terms by $1/\pi_i$ estimates it without bias. Putting
# this estimate in the likelihood's place gives the *pseudo-posterior* of
# {cite:t}`savitsky2016informative`:
#
# $$
# \begin{gathered}
# p_w(\theta \mid y) \;\propto\; p(\theta) \prod_{i \in \text{sample}} p(y_i \mid \theta)^{w_i}, \\
# w_i = n\,\frac{1/\pi_i}{\sum_{j \in \text{sample}} 1/\pi_j}.
# \end{gathered}
# $$ (pseudo-posterior)
#
# The weights are scaled to sum to $n$. Left as they are, they would sum to about $N$, and the
# posterior would be as narrow as if everyone had been observed. Nothing else about the model
# changes, and the plan itself need not be modelled. In Stan, the weighting is one dot product:
#
# ```{literalinclude} ../../stan/bernoulli.stan
# :language: stan
# :start-at: model {
# ```

# %%
publish(
    curves=plots.lines(tables["curves"], "x1", ribbon=("lower", "upper") if show_bands else None)
    + p9.labs(x="Predictor x₁", y="Probability that y = 1")
    + p9.theme(figure_size=(7, 4))
)

# %% [markdown]
# ```{glue:figure} curves
# :name: informative-curves
# :alt: Three rising curves. The equal-weight fit lies far above the population and weighted fits.
#
# Two fits by Stan to the same sample, with the talk's flat prior, beside the population fit. Bands hold the
# middle 90% of each fit's draws, with no adjustment for the design.
# ```
#
# ## What the result shows
#
# The population's intercept is {glue:text}`truth_intercept:.2f`. Equal weights give
# {glue:text}`equal_intercept:.2f`, and survey weights {glue:text}`weighted_intercept:.2f`. The
# equal-weight band measures only the noise of the fit, and so gives no hint of its bias
# ({numref}`informative-curves`).
#
# One sample leaves two questions open. The first is whether the weighted fit closes in on the
# truth as samples grow, under the plans that surveys really use: that is the subject of
# {doc}`the next chapter <conditions>`. The second is its spread. Equation {eq}`pseudo-posterior` is
# not a true posterior, and its band reflects $n$ independent observations, whatever the plan was.
# {ref}`The adjustment <method-adjustment>` corrects that, and {doc}`/second_talk/coverage` tests it.
