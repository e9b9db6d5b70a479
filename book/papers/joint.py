# %% [markdown]
# # Modelling the inclusion probabilities
#
# Weights remove the bias of an informative sample, and their variation adds noise.
# {cite:t}`leonnovelo2019fully` instead treat a unit's inclusion probability as a second outcome, and
# model the two together. How much does that gain, and what happens when the model is wrong?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
scenarios = ["lognormal", "gamma", "interaction", "spline"]
sizes = [500]  # units sampled, of 20,000
replications = {"tiny": 2, "quick": 25, "full": 500}  # or one number
with_stan = {"tiny": "all", "quick": "all", "full": 100}  # the first replications, or "all"

# %%
import pandas as pd
import plotnine as p9

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "joint")
SCENARIOS = {
    "lognormal": "Log-normal",
    "gamma": "Gamma",
    "interaction": "Interaction",
    "spline": "Spline",
}
TARGETS = {"Intercept": "Intercept", "x": "Slope", "sigma": "σ", "curve": "Curve"}
METHODS = ["equal", "weighted", "adjusted", "joint_unadjusted", "joint"]
study.arrange(scenario=SCENARIOS, target=[*TARGETS, "check"], method=METHODS)
n = study.summary["size"].max()
summary = study.summary.query("size == @n")
study.summary = summary.query("target != 'check'")
by_stan = summary.query("method == 'joint_unadjusted' and measure == 'failed'")["replications"]
publish(account=study.account(), n=n, by_stan=by_stan.max() if len(by_stan) else 0)

# %% [markdown]
# ## The density of a sampled unit
#
# A unit is sampled with probability $\pi$, so by Bayes' rule the sampled units have the density
#
# $$
# p_s(y, \pi \mid x) = \frac{\pi \, p(\pi \mid y, x) \, p(y \mid x)}{E[\pi \mid x]}.
# $$
#
# Take $y \sim \operatorname{Normal}(x'\beta, \sigma^2)$ and $\log \pi \mid y \sim \operatorname{Normal}(\kappa y + x'\gamma, s^2)$. Then
# $\pi$ is log-normal given $x$, and
#
# $$
# E[\pi \mid x] = \exp(x'\gamma + s^2/2 + \kappa x'\beta + \kappa^2\sigma^2/2).
# $$
#
# Completing the square, first in $\log \pi$ and then in $y$, leaves two ordinary regressions. In the
# sample,
#
# $$
# \begin{gathered}
# y \sim \operatorname{Normal}(x'\beta + \kappa\sigma^2, \sigma^2), \\
# \log \pi \mid y \sim \operatorname{Normal}(\kappa y + x'\gamma + s^2, s^2).
# \end{gathered}
# $$
#
# So the joint model is the unweighted regression, lowered by $\kappa\sigma^2$. With one $\kappa$ for
# everyone, it could mend nothing but the regression's height. The algebra holds just as well if
# $\kappa$ is linear in $x$, and then it mends the slopes too. That extension is ours, and is the default.
# [`fit_joint`](../reference/joint.md) fits it in closed form. Its unadjusted draws come from this
# program, which needs only sums of squares and
# products.
#
# ```{literalinclude} ../../stan/joint.stan
# :language: stan
# ```
#
# ## The study
#
# The idea is the authors'. Their paper's text was not available to us, so the derivation, the priors
# and every setting below are ours. So is adjusting the joint posterior for the design, which lets it
# serve a clustered sample.
#
# Each replication generates 20,000 units with $x$ uniform on $(0, 1)$ and $y = f(x) + e$, where $e$
# has mean 0 and variance 1. It samples {glue:text}`n:,d` of them by PPS. The truth is $f$, and
# $\sigma = 1$. Below, $u$ is standard normal, as is $e$ except in the gamma scenario.
#
# | Scenario | $f(x)$ | Size | The joint model is |
# |---|---|---|---|
# | Log-normal | $1 + x$ | $\exp(0.5y + 0.7u)$ | Right |
# | Gamma | $1 + x$ | Gamma(2, 1), with $e = (\text{size} - 2)/2 + u/\sqrt{2}$ | Wrong in shape: neither $y$ nor $\log \pi$ is normal |
# | Interaction | $1 + x$ | $\exp(xe + 0.7u)$ | Right, because $\kappa$ may grow with $x$ |
# | Spline | $\sin 2\pi x$ | As log-normal | Right |
#
# "Joint model, unadjusted" is the authors' method: the joint posterior itself, which **Stan samples**
# in {glue:text}`by_stan:,d` replications. The other methods are the library's, with no Stan in them:
# equal weights, survey weights before and after {doc}`the adjustment </reference/adjustment>`, and
# the adjusted joint model. They fit every replication, so if Stan fits fewer, the tables and the ratios
# below compare different sets of samples. The spline scenario fits `y ~ s(x)`, and its measures are averages along
# the curve.
#
# ```{glue:md} account
# :format: myst
# ```

# %%
shown = study.summary.replace({"scenario": SCENARIOS, "target": TARGETS})
rows = {"scenario": ("Scenario", SCENARIOS.get), "method": ("Method", plots.label)}
checks = summary.query("target == 'check' and measure == 'coverage'")


def covers(scenario, target, method="joint_unadjusted"):
    return study.value("coverage", method, scenario=scenario, target=target)


def against_weights(measure, scenario, target):
    joint, weighted = (
        study.value(measure, method, scenario=scenario, target=target)
        for method in ("joint_unadjusted", "adjusted")
    )
    return joint / weighted


lognormal = pd.Series([covers("lognormal", target) for target in ("Intercept", "x", "sigma")])
publish(
    coverage=plots.coverage(shown)
    + p9.facet_grid(cols="target", scales="free_x", space="free_x")
    + p9.labs(x="Scenario")
    + p9.theme(figure_size=(9, 4.4), axis_text_x=p9.element_text(size=8)),
    **{
        f"{measure}_table": study.table(rows, TARGETS, across="target", measure=measure)
        for measure in ("bias", "width")
    },
    checks=pd.DataFrame(
        {
            "Scenario": checks["scenario"].map(SCENARIOS),
            "Rejected (%)": [
                f"{100 * (1 - row.value):.1f} ({100 * row.mcse:.1f})" for row in checks.itertuples()
            ],
        }
    ),
    covers_low=lognormal.min(),
    covers_high=lognormal.max(),
    error=100 * (0.9 * 0.1 / by_stan.max()) ** 0.5,
    slope_width=against_weights("width", "lognormal", "x"),
    slope_mse=against_weights("mse", "lognormal", "x"),
    curve_width=against_weights("width", "spline", "curve"),
    curve_covers=covers("spline", "curve"),
    gamma_slope=covers("gamma", "x"),
    gamma_sigma=covers("gamma", "sigma"),
    tilted=covers("interaction", "x"),
    tilted_width=against_weights("width", "interaction", "x"),
    tilted_adjusted=covers("interaction", "x", "adjusted"),
)

# %% [markdown]
# ```{glue:figure} coverage
# :name: joint-coverage
# :alt: Coverage by scenario. The joint model is near 90% where it is right, and fails for σ under gamma sizes.
#
# Coverage of 90% intervals, with two Monte Carlo standard errors. The grey band is 85% to 95%.
# ```
#
# ````{table} Bias, with Monte Carlo standard errors. The curve's is in absolute value.
# :name: joint-bias
#
# ```{glue:md} bias_table
# :format: myst
# ```
# ````
#
# ````{table} Mean width of the 90% intervals, with Monte Carlo standard errors.
# :name: joint-widths
#
# ```{glue:md} width_table
# :format: myst
# ```
# ````
#
# ## Would the analyst know?
#
# Weighting needs no model of selection, so a clear gap between the joint and the weighted estimates
# counts against the joint model. `selection_check` tests each gap. Its level is approximate when the
# weights are skewed.
#
# ````{table} How often the check rejects, at 10% over all its terms, with Monte Carlo standard errors.
# :name: joint-checks
#
# ```{glue:md} checks
# :format: myst
# ```
# ````
#
# ## What the result shows
#
# With log-normal sizes, the joint posterior's intervals from Stan cover between {glue:text}`covers_low:.1%` and
# {glue:text}`covers_high:.1%` of the time, where a true 90% would have a Monte Carlo error of
# {glue:text}`error:.1f` points. For the slope they have {glue:text}`slope_width:.0%` of the width
# that adjusted survey weights give, and the estimate has {glue:text}`slope_mse:.0%` of the mean squared error.
#
# The spline's band has {glue:text}`curve_width:.0%` of the width, and covers
# {glue:text}`curve_covers:.0%`.
#
# Under gamma sizes the slope is covered {glue:text}`gamma_slope:.0%` of the time. The line's
# correction is the sample's covariance of $e$ and $\log \pi$, which here happens to equal the true
# shift. But those sizes raise the variance of $e$ in the sample by a quarter, which the model cannot undo, and
# $\sigma$ is covered {glue:text}`gamma_sigma:.0%` of the time.
#
# The interaction doubles the sample's slope, which a constant $\kappa$ would keep. The joint model
# covers the true slope {glue:text}`tilted:.0%` of the time, against {glue:text}`tilted_adjusted:.0%` for
# the adjusted pseudo-posterior, with {glue:text}`tilted_width:.0%` of its width. It still buys its
# precision with an assumption about selection. Weighting makes none, which is why it is the default.
