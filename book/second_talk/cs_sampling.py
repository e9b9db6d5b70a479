# %% [markdown]
# # Against the authors' own package
#
# The second talk ends by proposing an R package for these models. It now exists, as csSampling. Does
# this book's version of the authors' method give the same answers as theirs?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
draws = 10000  # from each of Stan's two chains
half_samples = 2000  # many more than an analysis needs, so that their noise hides no difference

# %%
import pandas as pd

from svybayes.studies.pages import publish, read_tables

tables = read_tables(results, "cs_sampling")
package, ours = tables["package"], tables["ours"]
DATA = {"schools": "Schools", "nsduh": "NSDUH"}
TERMS = {"meals": "Subsidised meals", "AMDEY2_U": "Depression"}
MEASURES = {"mean": "Mean", "unadjusted_sd": "Unadjusted SD", "adjusted_sd": "Adjusted SD"}
names = pd.DataFrame({"Data": package["data"].map(DATA), "Term": package["term"].replace(TERMS)})
gaps = {name: ours[name] / package[name] - 1 for name in ("unadjusted_sd", "adjusted_sd")}
mode_gaps = ours["adjusted_sd_at_mode"] / package["adjusted_sd"] - 1
mode_effects = ours["adjusted_sd_at_mode"] / ours["adjusted_sd"] - 1
publish(
    both=names.assign(
        **{
            f"{heading}, {source}": table[name].map("{:#.3g}".format)
            for name, heading in MEASURES.items()
            for source, table in {"theirs": package, "ours": ours}.items()
        }
    ),
    centres=names.assign(
        **{
            "At the mean": gaps["adjusted_sd"].map("{:+.1%}".format),
            "At the mode": mode_gaps.map("{:+.1%}".format),
        }
    ),
    mean_gap=((ours["mean"] - package["mean"]) / package["unadjusted_sd"]).abs().max(),
    unadjusted_gap=gaps["unadjusted_sd"].abs().max(),
    adjusted_gap=gaps["adjusted_sd"].abs().max(),
    schools_effect=mode_effects[ours["data"] == "schools"].abs().max(),
    nsduh_effect=mode_effects[ours["data"] == "nsduh"].abs().max(),
)

# %% [markdown]
# ## Two real samples
#
# Schools
# : 126 of California's schools in 40 districts, the two-stage sample of R's `survey` package. The
#   outcome is a score above 700, and the predictor is the percentage of pupils with subsidised meals.
#
# NSDUH
# : The adults and the model of {doc}`/first_talk/nsduh`.
#
# Both sides sample a weighted logistic program in Stan with a flat prior, take $H$ from that program's
# gradient at the mean of the draws, take $J$ from half samples, and apply {eq}`adjustment`. csSampling's
# figures are from its commit 308b9da, and are not rerun with the book. They have Monte Carlo errors of
# about 2% of a standard deviation for the schools, and 3% for the NSDUH.
#
# ````{table} csSampling's results and ours.
# :name: cs-sampling-both
#
# ```{glue:md} both
# :format: myst
# ```
# ````
#
# ## Where H and J are taken
#
# The library's option `adjustment="half_sample"` takes $H$ and $J$ at the mode, where it has already
# computed them. In a large sample the mode and the mean coincide. In a small one the posterior is
# skewed, its mean lies further out, and the two sandwiches can differ. Moving the same draws to the
# mode, with the same half samples, shows by how much.
#
# ````{table} Our adjusted standard deviation, as a difference from csSampling's.
# :name: cs-sampling-centres
#
# ```{glue:md} centres
# :format: myst
# ```
# ````
#
# Noise is the other source of a gap. That option takes 100 half samples, as csSampling does by default.
# They leave each adjusted standard deviation with an error of about $\sqrt{1/200}$, or 7%, and even the
# average of ten such fits with 2%.
#
# ## What the result shows
#
# The means differ by at most {glue:text}`mean_gap:.2f` standard deviations. The standard deviations
# differ by at most {glue:text}`unadjusted_gap:.1%` before the adjustment and
# {glue:text}`adjusted_gap:.1%` after it, Monte Carlo error included.
#
# Taking the sandwich at the mode changes the adjusted standard deviations by up to
# {glue:text}`schools_effect:.1%` for the schools, and {glue:text}`nsduh_effect:.1%` for the NSDUH. The
# talks' chapters take it at the mean, as the authors do.
