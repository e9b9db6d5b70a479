# %% [markdown]
# # Bands for a quantile curve
#
# The second talk draws a ribbon round each quantile curve, straight from the pseudo-posterior.
# Neither the design nor the true shape of the errors enters that ribbon. How often does it hold the
# true curve, and does the adjustment repair it?

# %% tags=["parameters"]
results = "../../results"
show_sample = True

# The study's settings. Changing one reruns what depends on it.
scenarios = ["median", "lower_quartile"]  # or upper_quartile, lower_decile, upper_decile
sizes = [500]  # persons sampled, ten from each PSU
knots = 8  # equal intervals of x
gamma_prior = [1, 1]  # the shape and rate for both precisions, as in the talk
replications = {"tiny": 2, "quick": 40, "full": 200}  # or one number
with_stan = "all"  # or how many of the first replications Stan fits
size = 500  # of the one sample that is drawn

# %%
import pandas as pd
import plotnine as p9
from mizani.labels import label_percent

from svybayes import plots
from svybayes.studies.pages import SimulationResults, publish, read_tables

study = SimulationResults(results, "bands")
QUANTILES = {name: name.replace("_", " ").capitalize() for name in scenarios}
BANDS = {"unadjusted": "The talk's", "adjusted": "Our default"}
OURS = {"method": {"adjusted": "Our default"}}
study.arrange(scenario=QUANTILES, method=BANDS)
example = read_tables(results, "band_example")

bands = plots.lines(example["curves"].replace(OURS), "x", ribbon=("lower", "upper"))
if show_sample:
    bands += p9.geom_point(
        p9.aes("x", "y"), example["sample"], inherit_aes=False, size=0.9, alpha=0.2, stroke=0
    )
publish(
    example=bands + p9.labs(x="Predictor x", y="Outcome y") + p9.theme(figure_size=(7.5, 4.4)),
    account=study.account(),
    agreement=study.agreement(),
    n=study.summary["size"].max(),
)

# %% [markdown]
# ## Two bands
#
# **The talk's band** is the middle 90% of Stan's draws from
# {ref}`its own program <talks-spline>`, with its Gamma(1, 1) priors. The talk does not adjust it, and
# the published adjustment cannot, since it needs second derivatives that the check loss lacks.
#
# **Our default** is what `fit` gives for `y ~ s(x)` with `family="quantile"`. It has the library's
# priors, and an adjustment of ours.
#
# ## Adjusting a quantile fit
#
# The sandwich {eq}`sandwich` needs scores and a curvature. A person's score for the $p$-th quantile
# is $\tau\, b_i\, (p - 1[y_i < \mu_i])$, where $b_i$ is their row of the spline's basis and $\tau$
# and $\mu_i$ are as in {eq}`asymmetric-laplace`.
#
# The check loss has no curvature, being made of straight lines. But their weighted sum is close to
# a parabola, whose curvature is the density of outcomes near the curve. The pseudo-posterior feels
# that density only across its own narrow band, where a handful of people decide it. The library
# blurs each residual so as to measure it across the wider, adjusted band, which is steadier. It also
# takes out each person's own pull on the curve, and doubts a high density that few people show.
#
# A spline's wigglier components are held by the penalty {eq}`spline-penalty`, not by the data, so
# their scores hardly vary from sample to sample. The plain sandwich would read that as certainty.
# The library therefore adds the prior's own share to the variance, as
# {cite:t}`williams2025multilevel` do for random effects, which also allows for the bias that smoothing
# brings. It chooses that smoothing by {doc}`the design's information </evidence/priors>`.
#
# ## The simulation
#
# A population has 500 PSUs of 20 people, with
#
# $$
# \begin{gathered}
# y = \sin 2\pi x + u + \varepsilon, \\
# u \sim \operatorname{Normal}(0, 0.6^2), \\
# \varepsilon \sim \operatorname{Normal}(0, 0.8^2).
# \end{gathered}
# $$
#
# The people of a PSU share $u$ and have similar values of $x$. PSUs are selected with probability
# proportional to $e^u$, and ten people at random from each, for a sample of {glue:text}`n:,d`. The
# truth is the generating model's quantile curve. The population, the plan and the knots are ours.
#
# ```{glue:figure} example
# :name: bands-example
# :alt: A sine curve with two bands round its estimate. The adjusted band is much the wider.
#
# One sample, and its median curve with pointwise 90% bands: the talk's unadjusted one, and ours. The points
# lie above the curve on the whole, because high PSUs are oversampled; the weights undo that.
# ```
#
# ```{glue:md} account
# :format: myst
# ```
#
# The *fast path* to the talk's band is a variational normal approximation of the same posterior.
#
# ```{glue:md} agreement
# :format: myst
# ```

# %%
quantile = pd.Categorical(study.curves["scenario"].map(QUANTILES), QUANTILES.values())
curves = study.curves.assign(quantile=quantile).query("size == size.max()").replace(OURS)
rows = {"scenario": ("Quantile", QUANTILES.get), "method": ("Band", BANDS.get)}
publish(
    along=plots.lines(curves, "x", "coverage")
    + p9.annotate("rect", xmin=0, xmax=1, ymin=0.85, ymax=0.95, fill="#00000018")
    + p9.facet_wrap("quantile")
    + p9.scale_y_continuous(labels=label_percent())
    + p9.labs(x="Predictor x", y="Coverage of the 90% band"),
    table=study.table(
        rows, {"coverage": "Coverage (%)", "width": "Width", "bias": "Absolute bias"}
    ),
    beside=study.beside(rows, {"coverage": "Coverage (%)", "width": "Width"}),
    error=100 * study.summary.query("measure == 'coverage'")["mcse"].max(),
    **{
        f"{scenario}_{method}_{measure}": study.value(measure, method, scenario=scenario)
        for scenario in ("median", "lower_quartile")
        for method in BANDS
        for measure in ("coverage", "width")
    },
)

# %% [markdown]
# ```{glue:figure} along
# :name: bands-along
# :alt: Coverage along x. The adjusted band covers about 90%, and the unadjusted one far less.
#
# Coverage at each point of the curve. The grey band runs from 85% to 95%.
# ```
#
# ````{table} The 90% bands, averaged along the curve, with Monte Carlo standard errors.
# :name: bands-table
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ````{table} The talk's band by Stan and by the fast path, with Monte Carlo standard errors.
# :name: bands-engines
#
# ```{glue:md} beside
# :format: myst
# ```
# ````
#
# ## What the result shows
#
# Averaged along the median curve, the talk's 90% band holds the truth
# {glue:text}`median_unadjusted_coverage:.0%` of the time, and ours
# {glue:text}`median_adjusted_coverage:.0%`. Their widths are
# {glue:text}`median_unadjusted_width:.2f` and {glue:text}`median_adjusted_width:.2f`.
#
# For the lower quartile, the talk's band covers {glue:text}`lower_quartile_unadjusted_coverage:.0%`
# of the time, and ours {glue:text}`lower_quartile_adjusted_coverage:.0%`. That curve depends most on
# the low PSUs, which this design seldom selects and weights heavily.
#
# Each coverage has a Monte Carlo error of up to {glue:text}`error:.1f` points.
# These bands are pointwise, and their coverage is an average along the curve. It can dip where the
# curve bends sharply or the data thin out, and the chance that a band holds the whole curve at once
# is lower.
