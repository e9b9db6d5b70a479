# %% [markdown]
# # Smoking and depression in the NSDUH
#
# Do American adults with depression smoke more? The National Survey on Drug Use and Health (NSDUH)
# can say, but its sample is stratified, clustered and unequally weighted. How much does that change
# the answer, and our certainty about it?

# %% tags=["parameters"]
results = "../../results"
ellipse_level = 0.9

# The study's settings. Changing one reruns what depends on it.
prior = "flat"  # or the standard deviation of a normal prior for both coefficients
draws = 5000  # from each of Stan's two chains
half_samples = 100  # from which the published adjustment estimates J

# %%
import numpy as np
import pandas as pd
import plotnine as p9
from mizani.labels import label_percent

from svybayes import plots
from svybayes.studies.pages import publish, read_tables

tables = {
    name: table.replace({"method": {"adjusted": "Our default"}})
    for name, table in read_tables(results, "nsduh").items()
}
coefficients = tables["coefficients"]
slope = coefficients.query("term == 'AMDEY2_U'").set_index("method")
deff = tables["design_effects"].set_index("term")
publish(
    **tables["counts"].iloc[0],
    halves=half_samples,
    halves_error=(2 / half_samples) ** 0.5,
    equal_odds=np.exp(slope["mean"]["equal"]),
    **np.exp(slope.loc["published", ["mean", "lower", "upper"]].astype(float)).add_suffix("_odds"),
    intercept_deff=deff["half_sample"]["Intercept"],
    slope_deff=deff["half_sample"]["AMDEY2_U"],
    default_intercept_deff=deff["sandwich"]["Intercept"],
    default_slope_deff=deff["sandwich"]["AMDEY2_U"],
    ellipse_percent=100 * ellipse_level,
)

# %% [markdown]
# ## The survey
#
# The NSDUH, run by the Substance Abuse and Mental Health Services Administration, is the survey
# that motivated {cite:t}`williams2018talk`. It selects small areas from a sorted list, dwellings
# systematically within them, and up to two people from each dwelling, at rates that depend on age.
# Every kind of dependence in {doc}`the three-stage simulation <three_stage>` is present.
#
# We use the 2014 public-use file, in the extract that comes with the R package csSampling, and the
# model of {cite:t}`williams2021uncertainty`: a logistic regression of smoking in the past month
# (`CIGMON`) on a major depressive episode in the past year (`AMDEY2_U`). The depression item is for
# adults, of whom {glue:text}`n:,d` have an answer. The younger respondents stay in the design, and
# out of the fit. The talk's slide is for ages 12 and over, but the extract has no depression item
# for those under 18, so we follow the paper.
#
# ## Three fits, and ours
#
# Stan makes three fits, with the talks' program and flat prior. The first ignores the survey. The
# second is the pseudo-posterior {eq}`pseudo-posterior`. The third is the second's draws,
# {ref}`stretched as published <method-adjustment>` to allow for the strata and PSUs.
#
# Beside them stands **our default**, which is what `fit` returns when given no options. It has the
# library's own prior, and $t$ tails on at most the design's {glue:text}`df:d` degrees of freedom.

# %%
estimates = coefficients.apply("{0[mean]:.3f} ±\N{NO-BREAK SPACE}{0[sd]:.3f}".format, axis=1)
prevalences = tables["prevalences"]
prevalences["group"] = prevalences["AMDEY2_U"].map({0: "No episode", 1: "Past-year episode"})
by_stan = tables["draws"].query("method != 'Our default'")
publish(
    prevalences=plots.intervals(prevalences, "group")
    + p9.scale_y_continuous(labels=label_percent())
    + p9.labs(x="Major depression", y="Adults who smoked in the past month")
    + p9.theme(figure_size=(7, 3.8)),
    coefficients=pd.DataFrame(
        {
            "Fit": [plots.label(method) for method in slope.index],
            "Intercept": estimates[coefficients["term"] == "Intercept"].to_numpy(),
            "Depression": estimates[coefficients["term"] == "AMDEY2_U"].to_numpy(),
        }
    ),
    clouds=plots.scatter(by_stan, "Intercept", "AMDEY2_U", level=ellipse_level)
    + p9.labs(x="Intercept (log odds)", y="Depression (log odds ratio)")
    + p9.theme(figure_size=(7, 4.4)),
)

# %% [markdown]
# ```{glue:figure} prevalences
# :name: nsduh-prevalences
# :alt: Smoking is commoner with depression. Weights lower both rates, most without depression.
#
# Smoking by depression, with 95% intervals. The weights move the estimates; the adjustment changes
# only the intervals.
# ```
#
# ````{table} The coefficients on the logit scale: mean ± standard deviation.
# :name: nsduh-coefficients
#
# ```{glue:md} coefficients
# :format: myst
# ```
# ````
#
# ```{glue:figure} clouds
# :name: nsduh-draws
# :alt: The equal-weight draws lie apart from the weighted ones, which the adjustment stretches.
#
# Stan's draws in the three fits, with {glue:text}`ellipse_percent:.0f`% ellipses. The adjustment
# gives each direction a stretch of its own, which no single effective sample size could do.
# ```
#
# ## Beside the published design effects

# %%
headings = {"paper": "Published", "half_sample": "Their method, rerun", "sandwich": "Our default"}
names = {"Mean": "Proportion who smoke", "AMDEY2_U": "Depression"}
publish(
    design_effects=deff[list(headings)]
    .map("{:.2f}".format)
    .rename(index=names, columns=headings)
    .reset_index(names="Parameter")
)

# %% [markdown]
# ````{table} Design effects, as published and as computed here.
# :name: nsduh-design-effects
#
# ```{glue:md} design_effects
# :format: myst
# ```
# ````
#
# The first column is from {cite:t}`williams2021uncertainty`. The second reruns their method. A
# variance from {glue:text}`halves:,d` random half samples has a relative error of about
# {glue:text}`halves_error:.0%`, so that column moves with the seed; the third has no such noise.
# {doc}`/second_talk/cs_sampling` checks the rerun against the authors' own package.
#
# ## What the result shows
#
# By the authors' method, the odds of smoking are {glue:text}`mean_odds:.2f` times as high for adults
# with a past-year episode of depression (95% interval {glue:text}`lower_odds:.2f` to
# {glue:text}`upper_odds:.2f`). This is an association in the population, with no allowance for age
# or anything else. Ignoring the weights gives {glue:text}`equal_odds:.2f`: the survey oversamples
# the young, so the unweighted fit describes a population that does not exist.
#
# The half samples give design effects of {glue:text}`intercept_deff:.2f` for the intercept and
# {glue:text}`slope_deff:.2f` for the slope, and our default gives
# {glue:text}`default_intercept_deff:.2f` and {glue:text}`default_slope_deff:.2f`. With weights
# alone, each interval's width would be out by the square root of its design effect.
