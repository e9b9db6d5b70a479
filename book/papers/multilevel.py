# %% [markdown]
# # Weighting a mixed (multilevel) model
#
# A survey of pupils first samples schools, and may prefer those with unusual results. A weight on
# each pupil does not undo that, since each school's effect still counts once. What must be weighted
# to learn how much schools differ, and which draws should then be adjusted?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
scenarios = [
    "groups",
    "units",
    "both",
    "binary",
    "households",
    "households_given",
    "households_replicates",
    "households_binary",
    "households_effect",
    "couples",
    "couples_given",
    "two_waves",
    "two_waves_movers",
    "four_waves",
    "four_waves_movers",
    "attrition",
    "domains",
    "domains_replicates",
    "small_domains",
]
sizes = [120]  # groups sampled; three times as many households or people, and at least 240
replications = {"tiny": 2, "quick": 25, "full": 500}  # or one number
# These are for the first four scenarios.
units = 6  # sampled from each group's 20
tau = 1.0  # the standard deviation of the groups' effects
group_tilt = 1.0  # how strongly the plan prefers groups for their effects; 0 for not at all
unit_tilt = 0.3  # how strongly it prefers units for their errors

# %%
import pandas as pd
import plotnine as p9

from svybayes import plots
from svybayes.studies.multilevel_surveys import SURVEYS
from svybayes.studies.pages import SimulationResults, publish

study = SimulationResults(results, "multilevel")
SCENARIOS = {
    "groups": "Groups by size",
    "units": "Units by size",
    "both": "Both by size",
    "binary": "Both, binary outcome",
}
LABELS = SCENARIOS | {name: survey.label for name, survey in SURVEYS.items()}
PARAMETERS = {"Intercept": "Intercept", "x": "Unit's x", "z": "Group's z"}
PARAMETERS |= {"sigma": "σ", "sd(group)": "τ"}
WEIGHTINGS = ["equal", "unit", "double", "composite", "adjusted", "derived"]
study.arrange(
    scenario=LABELS,
    method=[*WEIGHTINGS, "double_unadjusted", "blind"],
    target=[*PARAMETERS, "group_effect"],
)
account, size = study.account(), study.summary["size"].max()
summary = study.summary.query("size == @size")
surveys = summary[summary["scenario"].isin(list(SURVEYS))]
if len(surveys) < len(summary):
    study.summary = summary = summary.drop(surveys.index)
publish(account=account, groups=size, households=max(3 * size, 240), units=units)
publish(tau=tau, group_tilt=group_tilt, unit_tilt=unit_tilt)

# %% [markdown]
# ## Three ways to weight
#
# Unit $j$ of group $g$ has the outcome $y_{gj} = x_{gj}'\beta + u_g + e_{gj}$. The group's effect
# $u_g$ has standard deviation $\tau$, and the unit's own error has $\sigma$. The group is sampled
# with weight $w_g$, and the unit within it with weight $w_{j|g}$.
#
# **Unit weights only.** Each unit's likelihood is raised to its overall weight, as in a single-level
# model. The density of $u_g$ is left alone, so $\tau$ describes the sampled groups.
#
# **Weights at both levels.** {cite:t}`savitsky2019mixed` give that density the group's weight too.
# We put the weight outside the integral over $u_g$, for the reason that {doc}`one_stage` shows:
#
# $$
# \sum_g w_g \log \int \prod_j p(y_{gj} \mid \beta, \sigma, u)^{w_{j|g}} \,
# \operatorname{Normal}(u \mid 0, \tau^2) \, du .
# $$
#
# A file with no group weights gets ones derived from its units' weights.
#
# **The pairwise composite likelihood.** A weight remains inside that integral, which leaves a bias when a few
# units are chosen informatively from each group. {cite:t}`yi2016weighted` avoid it by using only the
# bivariate normal density of each pair in a group:
#
# $$
# \sum_g w_g \sum_{j<k} w_{jk|g} \log p(y_{gj}, y_{gk} \mid \beta, \sigma, \tau).
# $$
#
# This counts each unit many times, so its spread means nothing until it is adjusted.
#
# **The library's default**, labelled *adjusted* below, weights both levels, estimates the bias that
# remains, and leans on the pairs as far as it matters. {doc}`/reference/multilevel` says how, and how the
# weights are scaled.
#
# ## The simulation
#
# Each replication generates 1,200 groups of 20 units, with $y = 1 + x + z/2 + \tau v + e$, where $\tau$
# is {glue:text}`tau:g`. A unit has its own $x$ and $e$, a group shares $z$ and $v$, and all four are
# standard normal. The sample takes {glue:text}`groups:d` groups by PPS, with size $1 + a(v + 0.5)^2$. It
# then takes {glue:text}`units:d` units from each, with size $\exp(be)$. A positive $a$ favours high and
# extreme effects, and a positive $b$ high errors. Here $a$ is {glue:text}`group_tilt:g` and $b$ is
# {glue:text}`unit_tilt:g`.
#
# In two scenarios, one of those stages is a simple random sample instead. In the last, $e$ is turned
# into a logistic error, and only whether $y$ is positive is seen.
#
# Every fit is the library's, with no Stan. Each weighting's intervals have the library's adjustment for
# the design, unless they are called unadjusted.
#
# ```{glue:md} account
# :format: myst
# ```

# %%
bias = summary.query(
    "measure == 'bias' and method in @WEIGHTINGS and target in ['Intercept', 'sigma', 'sd(group)']"
)
bias = bias.assign(
    mean=bias["value"],
    lower=bias["value"] - 2 * bias["mcse"],
    upper=bias["value"] + 2 * bias["mcse"],
    target=pd.Categorical(bias["target"].map(PARAMETERS), ["Intercept", "σ", "τ"]),
    scenario=pd.Categorical(bias["scenario"].map(LABELS), LABELS.values()),
)
rows = {"scenario": ("Selection", LABELS.get), "method": ("Method", plots.label)}
publish(
    bias=plots.intervals(bias, "target")
    + p9.geom_hline(yintercept=0, colour="grey", linetype="dashed")
    + p9.facet_wrap("scenario")
    + p9.guides(colour=p9.guide_legend(nrow=2), fill=p9.guide_legend(nrow=2))
    + p9.labs(x="Parameter", y="Bias"),
    coverage=study.table(rows, PARAMETERS, across="target", measure="coverage"),
    effects=study.table(
        rows, {"coverage": "Coverage (%)", "width": "Width"}, target="group_effect"
    ),
)

# %% [markdown]
# ```{glue:figure} bias
# :name: multilevel-bias
# :alt: Bias of the intercept and two standard deviations under six weightings, with a panel for each way of selecting groups and units.
#
# Bias, with two Monte Carlo standard errors. The intercept and $\sigma$ are 1.
# ```
#
# ````{table} Coverage of 90% intervals, in percent, with Monte Carlo standard errors.
# :name: multilevel-coverage
#
# ```{glue:md} coverage
# :format: myst
# ```
# ````
#
# ## The group effects
#
# It is tempting to treat the effects as further parameters, and adjust them all. But a group's
# scores add up to nearly zero at its own estimate, and it is one PSU. So the sandwich sees almost no
# variance in its effect, and shrinks its interval. The library adjusts only $\beta$, $\sigma$ and
# $\tau$, and then draws each effect from its posterior given them, shrunk towards the distribution
# of the sampled groups.
#
# ````{table} The 90% intervals for the sampled groups' effects, with Monte Carlo standard errors.
# :name: multilevel-effects
#
# ```{glue:md} effects
# :format: myst
# ```
# ````
#
# ## Households, panels and domains
#
# Mixed models are used most for small groups. These samples have the same outcome, with $\tau = 1$,
# from an infinite population. They are fitted by the default.
#
# - **Households and couples.** {glue:text}`households:d` are drawn within 60 PSUs, in proportion to
#   $\exp(u/2)$. A household has one to five people. Each answers with the chance
#   $\operatorname{logit}^{-1}(1 + 0.8e)$, which the weight undoes. In one sample the household's
#   effect $u$ takes the place of $e$, and the analyst has the households' weights.
# - **Panels.** As many people are drawn in the same way, and $x$ is time. Some move to another PSU. With
#   four waves, each wave is answered as above. Under attrition, a person instead goes on to the next wave
#   with the chance $\operatorname{logit}^{-1}(1.5 + 0.8(u + e))$, and each wave's weight undoes the losses
#   so far.
# - **Domains.** Every domain is sampled, at a rate proportional to $\exp(u/2)$, and its rows in
#   proportion to $\exp(0.3e)$. Without PSUs, the analyst says that they are domains.
#
# In each, $z$ is a predictor of the group.

# %%
wide = surveys.pivot(index=["scenario", "size", "method", "target"], columns="measure")
relative = pd.DataFrame()
if len(surveys):
    spread = (wide["value", "mse"] - wide["value", "bias"] ** 2) ** 0.5
    relative = pd.DataFrame({name: wide[name, "bias"] / spread for name in ("value", "mcse")})
    relative = relative.dropna().reset_index().assign(measure="relative_bias")
small = SimulationResults(results, "multilevel")
small.summary = pd.concat([surveys, relative])
small.arrange(scenario=LABELS, target=PARAMETERS)
by_survey = {"scenario": ("Sample", LABELS.get)}
covers = surveys.query("measure == 'coverage'")
publish(
    survey_coverage=small.table(by_survey, PARAMETERS, across="target", measure="coverage"),
    survey_bias=small.table(by_survey, PARAMETERS, across="target", measure="relative_bias"),
    survey_least=covers["value"].min(),
    survey_most=covers["value"].max(),
    survey_error=100 * covers["mcse"].max(),
)

# %% [markdown]
# ````{table} Coverage of the default's 90% intervals, in percent, with Monte Carlo standard errors.
# :name: multilevel-survey-coverage
#
# ```{glue:md} survey_coverage
# :format: myst
# ```
# ````
#
# ````{table} Bias, in standard deviations of the estimate, with Monte Carlo standard errors.
# :name: multilevel-survey-bias
#
# ```{glue:md} survey_bias
# :format: myst
# ```
# ````
#
# ## A real survey
#
# {doc}`/tutorials/pisa` fits these models to PISA, which samples schools and then pupils, with
# replicate weights, five plausible values and a random slope.
#
# ## Whose settings
#
# | Source | Settings |
# |---|---|
# | {cite:t}`savitsky2019mixed` | Informative selection of groups, and a weight on their effects' density |
# | {cite:t}`yi2016weighted` | The pairwise likelihood |
# | Ours | The population, the plans and every number in them; the priors; the place of $w_g$ and the scaling of $w_{j\mid g}$; the derived group weights; the pairs' weights and when to use them; the treatment of the effects |
#
# ## What the result shows


# %%
def tau_bias(method):
    return study.value("bias", method, scenario="groups", target="sd(group)")


def of_sigma(measure, method):
    return study.value(measure, method, scenario="both", target="sigma")


def overall(method):
    return pd.Series([study.value("coverage", method, target=name) for name in PARAMETERS]).mean()


publish(
    tau_unit=tau_bias("unit"),
    tau_double=tau_bias("double"),
    **{f"sigma_{name}": of_sigma("bias", name) for name in ("double", "composite", "adjusted")},
    **{f"both_{name}": of_sigma("coverage", name) for name in ("double", "composite", "adjusted")},
    **{f"overall_{name}": overall(name) for name in (*WEIGHTINGS, "double_unadjusted")},
    **{
        f"effects_{method}": study.value(
            "coverage", method, scenario="groups", target="group_effect"
        )
        for method in ("adjusted", "double_unadjusted", "blind")
    },
)

# %% [markdown]
# When only the groups are selected by size, the bias in $\tau$ is {glue:text}`tau_unit:z.3f` with unit
# weights, and {glue:text}`tau_double:z.3f` with weights at both levels.
#
# When the units are selected by size as well, weights at both levels give $\sigma$ a bias of
# {glue:text}`sigma_double:z.3f`, and its interval covers {glue:text}`both_double:.0%` of the time. For the
# pairwise composite likelihood those figures are {glue:text}`sigma_composite:z.3f` and
# {glue:text}`both_composite:.0%`, and for the default {glue:text}`sigma_adjusted:z.3f` and
# {glue:text}`both_adjusted:.0%`.
#
# Averaged over the parameters and the samples of {glue:text}`units:d` units to a group, the default's
# intervals cover {glue:text}`overall_adjusted:.0%` of the time, and the pairwise composite likelihood's
# {glue:text}`overall_composite:.0%`. Weights at both levels with no adjustment cover
# {glue:text}`overall_double_unadjusted:.0%`, and unit weights alone {glue:text}`overall_unit:.0%`.
#
# With only the groups selected by size, the default covers their effects
# {glue:text}`effects_adjusted:.1%` of the time, against {glue:text}`effects_double_unadjusted:.1%` with no
# adjustment. Adjusted blindly, they are covered {glue:text}`effects_blind:.1%` of the time.
#
# In households, panels and domains, the default's intervals cover from {glue:text}`survey_least:.0%` to
# {glue:text}`survey_most:.0%` of the time. Each of those figures has a Monte Carlo error of up to
# {glue:text}`survey_error:.1f` points, which by itself spreads the least and the greatest apart.
