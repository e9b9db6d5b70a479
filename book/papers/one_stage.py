# %% [markdown]
# # Establishments sampled by size
#
# A survey of businesses takes the large ones far more often than the small, and the large ones hire
# and lose more people. Do weights recover the population's model, when that model has latent
# variables?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
sizes = [500, 1000, 1500, 2500]  # establishments sampled, of 8,595
replications = {"tiny": 2, "quick": 20, "full": 100}  # or one number
with_stan = {"tiny": 0, "quick": 0, "full": 50}  # the first replications, or "all"

# %%
import pandas as pd
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "one_stage")
TARGETS = {
    "mu[1]": "Mean, hires",
    "mu[2]": "Mean, separations",
    "sigma[1]": "SD, hires",
    "sigma[2]": "SD, separations",
    "rho": "Correlation",
}
study.arrange(method=["equal", "weighted", "integrated", "srs"], target=TARGETS)
publish(account=study.account(), agreement=study.agreement())

# %% [markdown]
# ## The model
#
# Establishment $i$ reports two counts, hires and separations. They are Poisson, and their log rates
# $\psi_i$ are correlated:
#
# $$
# \begin{gathered}
# y_{ik} \mid \psi_{ik} \sim \operatorname{Poisson}(e^{\psi_{ik}}), \quad k = 1, 2, \\
# \psi_i \sim \operatorname{Normal}(\mu, \Sigma).
# \end{gathered}
# $$
#
# The rates are sampled along with the establishment, so {cite:t}`savitsky2016informative` weight
# their density as well as the counts'. An establishment's factor in the pseudo-posterior of $\mu$
# and $\Sigma$ is then the first of these:
#
# $$
# \begin{gathered}
# \int \bigl[\, p(y_i \mid \psi)\, p(\psi \mid \mu, \Sigma) \bigr]^{w_i} d\psi, \\
# \Bigl[ \int p(y_i \mid \psi)\, p(\psi \mid \mu, \Sigma)\, d\psi \Bigr]^{w_i}.
# \end{gathered}
# $$
#
# The second weights the counts' marginal likelihood, and we fit it too. The two agree when
# $w_i = 1$, and draw together as the counts grow. No formula expresses either, so the study has
# a Stan program of its own, which {doc}`fit_stan </tutorials/own_program>` would take as it is. With `power` set
# to the weights it gives the first form, and with `power` set to one, the second.
#
# ```{literalinclude} ../../stan/examples/counts.stan
# :language: stan
# ```
#
# A program may equally declare the rates as parameters, and `fit_stan` will recognise them as
# latent. Integrating them out on a grid gives the same posterior for $\mu$ and $\Sigma$, with five parameters to
# sample in place of thousands.
#
# ## The simulation
#
# Each replication generates 8,595 establishments in three size classes, the larger tending to have
# the higher rates. One sample is drawn with $\pi_i$ proportional to the square root of size, and is
# fitted with equal weights and in both weighted forms. A simple random sample of the same size is
# the benchmark. The truth is the generating value.
#
# ```{glue:md} account
# :format: myst
# ```
#
# Stan's estimate is the paper's: the mean of its draws, here from {doc}`two short chains </second_talk/programs>`.
# The *fast path* is the mode of the same density, in NumPy. It also has the library's intervals for the
# design, which the paper does not. It never runs the program, so an edit to `counts.stan` changes only
# Stan's results.
#
# ```{glue:md} agreement
# :format: myst
# ```

# %%
SHOWN = ["mu[1]", "sigma[1]", "rho"]
MEASURES = {"bias": "Bias", "mse": "MSE"}
rows = study.summary.query("target in @SHOWN and measure in @MEASURES")
rows = rows.assign(
    target=pd.Categorical(rows["target"].map(TARGETS), [TARGETS[name] for name in SHOWN]),
    measure=rows["measure"].map(MEASURES),
    lower=(rows["value"] - 2 * rows["mcse"]).where(rows["measure"] == "bias"),
    upper=rows["value"] + 2 * rows["mcse"],
)
value = study.summary.set_index(["measure", "method", "target", "size"])["value"].sort_index()
first, last = study.summary["size"].min(), study.summary["size"].max()
parameters = {"target": ("Parameter", TARGETS.get)}
methods = {method: plots.label(method) for method in study.summary["method"].unique()}
publish(
    errors=plots.lines(rows, "size", "value", ribbon=("lower", "upper"))
    + p9.geom_hline(yintercept=0, colour="grey", linetype="dashed")
    + p9.facet_grid("measure", "target", scales="free_y")
    + p9.labs(x="Establishments sampled")
    + p9.theme(figure_size=(8, 5), axis_title_y=p9.element_blank()),
    bias_table=study.table(parameters, methods, across="method", measure="bias"),
    beside=study.beside({"method": ("Method", plots.label)}, {"bias": "Bias"}, target="sigma[1]"),
    first=first,
    last=last,
    **{
        f"{method}_{name}": value["bias", method, target, last]
        for method in ("equal", "weighted", "integrated")
        for name, target in {"mean": "mu[1]", "sd": "sigma[1]"}.items()
    },
    mse_first=value["mse", "integrated"].xs(first, level="size").mean(),
    mse_last=value["mse", "integrated"].xs(last, level="size").mean(),
    mse_srs=value["mse", "srs"].xs(last, level="size").mean(),
    covered=study.fast.query("measure == 'coverage' and method == 'integrated'")["value"].mean(),
)

# %% [markdown]
# ```{glue:figure} errors
# :name: one-stage-errors
# :alt: Bias and MSE of three parameters by sample size. Equal weights stay far off for the mean. The paper's weighting understates the SD, and weights on the margin are near zero throughout.
#
# Error in the mean and SD of the log rate of hires, and in the correlation. Ribbons are two Monte
# Carlo standard errors of the bias. "Survey weights" is the paper's form, and "Weights on the
# counts' margin" the second.
# ```
#
# ````{table} Bias in the largest sample, with Monte Carlo standard errors.
# :name: one-stage-bias
#
# ```{glue:md} bias_table
# :format: myst
# ```
# ````
#
# ````{table} Bias of the SD for hires in the largest sample, by each engine on its own replications, with Monte Carlo standard errors.
# :name: one-stage-engines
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
# | The paper {cite:p}`savitsky2016informative` | Two counts with log-normal rates; the population's size; selection by the root of size; the sample sizes; a weight on both the counts and their rates; the simple random benchmark |
# | Ours | The population, since theirs is confidential: $\mu = (0.8, 0.6)$, SDs of 0.6, a correlation of 0.6, and sizes of 5, 25 and 125. No predictors; the priors and their bounds; systematic selection; the marginal form; the adjusted intervals |
#
# ## What the result shows
#
# At $n$ = {glue:text}`last:,d`, the bias in the mean log rate of hires is
# {glue:text}`equal_mean:.3f` with equal weights, and {glue:text}`weighted_mean:.3f` with the paper's
# weighting. That weights remove most of this bias is the paper's finding.
#
# Its weighting has a bias of {glue:text}`weighted_sd:.3f` in the SD. Our counts are small, so they
# say little about each rate, and a power inside the integral is then not the same as one outside.
# Weighting the marginal likelihood gives {glue:text}`integrated_mean:.3f` for the mean and
# {glue:text}`integrated_sd:.3f` for the SD. Its MSE, averaged over the five parameters, goes from
# {glue:text}`mse_first:.4f` at $n$ = {glue:text}`first:,d` to {glue:text}`mse_last:.4f`, beside
# {glue:text}`mse_srs:.4f` for the simple random sample. Over all sizes and parameters, the fast path's 90%
# intervals for that form cover {glue:text}`covered:.0%` of the time. Where a latent variable can be integrated
# out, weight what remains.
