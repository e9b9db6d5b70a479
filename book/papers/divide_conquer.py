# %% [markdown]
# # Divide and conquer
#
# Each step of NUTS visits every row, so a large survey is slow to fit. {cite:t}`savitsky2018scalable`
# propose fitting subsets of the sample at the same time, and combining their pseudo-posteriors. How
# close does that come to the fit of the whole sample, and how much waiting does it save?

# %% tags=["parameters"]
results = "../../results"
quoted_subsets = 10  # the number of subsets that the last section quotes, or the nearest to it

# The study's settings. Changing one reruns what depends on it.
sizes = [4000]  # persons sampled
subsets = [2, 5, 10, 40]  # each number divides the same samples
draws = 1000  # per chain
replications = {"tiny": 2, "quick": 2, "full": 12}  # or one number

# %%
import pandas as pd
import plotnine as p9

from svybayes import plots
from svybayes.fitting.divided import TOLERANCE
from svybayes.plots.style import BLUE
from svybayes.studies.divide_conquer import REGIONS
from svybayes.studies.pages import SimulationResults, publish, read_tables

study = SimulationResults(results, "divide_conquer")
n = study.summary["size"].max()
tables = {
    name: table[table["size"] == n]
    for name, table in read_tables(results, "divide_conquer").items()
}
accuracy, forecasts, times = tables["accuracy"], tables["forecasts"], tables["times"]
counts = sorted(forecasts["subsets"].unique())
K = min(counts, key=lambda count: abs(count - quoted_subsets))
failed = study.failures.query("size == @n and method == 'barycenter'")
publish(
    n=n,
    K=K,
    most=counts[-1],
    tolerance=TOLERANCE,
    account=f"These results rest on **{forecasts['replication'].nunique()} replications**: "
    f"{forecasts['balanced'].sum()} barycenters, of which **{len(failed) or 'none'} failed**.",
)


def mean_with_error(values):
    text = f"{values.mean():.3f} ({values.sem():.3f})"
    return text.replace(" (nan)", "").replace("nan", "")


# %% [markdown]
# ## The method
#
# Deal the $n$ rows into subsets $S_1, \dots, S_K$. Scale each subset's weights to sum to $n$, so
# that its pseudo-posterior
#
# $$
# p_k(\theta) \propto p(\theta) \prod_{i \in S_k} p(y_i \mid \theta)^{w_{ki}},
# \qquad w_{ki} = n\, w_i \Big/ \sum_{j \in S_k} w_j,
# $$
#
# is as narrow as the whole sample's. The $K$ of them lie in different places, so pooling their draws
# would give a distribution far too wide. Their *barycenter* {cite:p}`srivastava2015wasp` is the
# distribution with the least mean squared Wasserstein-2 distance to them. It averages their places
# and their spreads separately: for one parameter, it averages their quantile functions.
#
# ```python
# division = sb.divide("y ~ x1 + region", design, 10, family="bernoulli")
# division.fit_subset(k).save(f"subset-{k}.zip")  # in job k
# fit = division.combine(f"subset-{k}.zip" for k in range(10))
# ```
#
# The weighted subsets and their barycenter are the authors' idea. Their paper's text was not
# available to us, so **every setting below is ours**. So are the location-scatter form of the
# barycenter, the balancing of the subsets, and the adjustment for the design at the end.
# {doc}`/reference/divide` has the details.
#
# ## The study
#
# Each replication generates a population as in {doc}`/first_talk/three_stage`, without its clusters, and adds a
# region that has no effect. The four regions hold 50%, 30%, 15% and 5% of the people. One in twenty,
# {glue:text}`n:,d` people, are drawn with probability proportional to size. A logistic regression
# of $y$ on $x_1$ and region is fitted to the whole sample by NUTS, and then in each number of
# subsets.
#
# The subsets are fitted by separate Snakemake jobs, which share nothing but the samples' file. A
# job takes seconds to start, so each one fits its share of the subsets of every division. Another
# job combines the saved draws.
#
# ```{glue:md} account
# :format: myst
# ```

# %%
QUANTITIES = {"shift": "Difference in means,\nin standard deviations", "ratio": "Ratio of\nstandard deviations"}  # fmt: skip
points = accuracy.query("draws == 'unadjusted'").melt(["subsets"], list(QUANTITIES), "quantity")
guides = pd.DataFrame(
    {"quantity": ["shift"] * 2 + ["ratio"] * 2, "value": [-0.2, 0.2, 0.9, 1.1]},
)
points, guides = (
    table.assign(quantity=pd.Categorical(table["quantity"].map(QUANTITIES), QUANTITIES.values()))
    for table in (points, guides)
)
by_count = accuracy.groupby(["draws", "subsets"])
per_run = accuracy.assign(shift=accuracy["shift"].abs()).groupby(
    ["draws", "subsets", "replication"]
)[["shift", "ratio"]]
errors = per_run.mean().groupby(["draws", "subsets"]).agg(mean_with_error)
errors["largest"] = by_count["shift"].agg(lambda shifts: f"{shifts.abs().max():.2f}")
errors["range"] = by_count["ratio"].agg(lambda r: f"{r.min():.2f} to {r.max():.2f}")
errors = errors.reset_index().sort_values("draws", ascending=False, kind="stable")
errors["draws"] = errors["draws"].str.capitalize().mask(errors["draws"].duplicated(), "")
HEADINGS = {
    "draws": "Draws",
    "subsets": "Subsets",
    "shift": "Mean absolute difference",
    "largest": "Largest",
    "ratio": "Mean ratio",
    "range": "Range",
}
publish(
    accuracy=p9.ggplot(points, p9.aes("factor(subsets)", "value"))
    + p9.geom_jitter(width=0.15, height=0, random_state=1, colour=BLUE, alpha=0.6, stroke=0, size=2)
    + p9.geom_hline(p9.aes(yintercept="value"), guides, linetype="dashed", colour="#777777")
    + p9.facet_wrap("quantity", scales="free_y")
    + p9.labs(x="Number of subsets", y="Barycenter against whole sample")
    + plots.theme_svybayes(),
    errors=errors[list(HEADINGS)].rename(columns=HEADINGS),
)

# %% [markdown]
# ## Accuracy
#
# ```{glue:figure} accuracy
# :name: divide-accuracy
# :alt: Differences in means scatter round zero, and ratios of standard deviations round one, at each number of subsets.
#
# The barycenter against the whole sample's pseudo-posterior, with a point for each coefficient in
# each replication. The dashed lines mark 0.2 standard deviations, and 10%. Both sides are MCMC
# estimates, so even a perfect method would scatter.
# ```
#
# ````{table} The barycenter against the whole sample's fit. Differences in means are in unadjusted standard deviations, and ratios are of standard deviations. Monte Carlo standard errors are in brackets.
# :name: divide-errors
#
# ```{glue:md} errors
# :format: myst
# ```
# ````

# %%
dealt = forecasts.groupby(["subsets", "balanced"]).agg(
    shift=("shift", mean_with_error),
    accepted=("accepted", lambda accepted: f"{accepted.sum()} of {len(accepted)}"),
)
dealing = pd.DataFrame(
    {
        f"{name}: {column}": dealt[column].xs(balanced, level="balanced")
        for balanced, name in ((False, "At random"), (True, "Balanced"))
        for column in dealt
    }
)
expected = forecasts.groupby(["subsets", "balanced"])["shift"].mean()
publish(
    dealing=dealing.rename_axis("Subsets").reset_index(),
    random_shift=expected[K, False],
    balanced_shift=expected[K, True],
)

# %% [markdown]
# ## Why the subsets are balanced
#
# A logistic regression's estimate has a bias of order one over its number of rows. Averaging $K$
# subsets cuts their variance but leaves their bias, which is $K$ times the whole sample's, and
# unequal weights make it worse. That bias arises from each subset's own error, and vanishes with it.
# So `divide` deals the rows to make those errors small, giving every subset nearly the same total of
# weighted scores.
#
# It then forecasts the error that remains from the subsets' modes, with no sampling, and by default
# refuses a shift above {glue:text}`tolerance:g`. The study lifts that limit, in order to see past it.
#
# ````{table} The forecast shift: the most that any combination of coefficients moves, in unadjusted standard deviations, with Monte Carlo standard errors. A division in which some subset says almost nothing about a term has no forecast, and is never accepted.
# :name: divide-dealing
#
# ```{glue:md} dealing
# :format: myst
# ```
# ````

# %%
MEASURES = {"total": "All the work", "waited": "Waiting, with a core for each subset"}
shown = times.assign(
    measure=times["measure"].map(MEASURES),
    lower=(times["value"] - 2 * times["mcse"]).clip(lower=0),
    upper=times["value"] + 2 * times["mcse"],
)
seconds = times.set_index(["subsets", "measure"])["value"]
finest = forecasts[forecasts["balanced"] & (forecasts["subsets"] == counts[-1])]
quoted = accuracy.query("subsets == @K and draws == 'unadjusted'")
publish(
    times=plots.lines(shown, "subsets", "value", colour="measure", ribbon=("lower", "upper"))
    + p9.geom_point(size=2, show_legend=False)
    + p9.scale_x_log10(breaks=[1, *counts], minor_breaks=[])
    + p9.expand_limits(y=0)
    + p9.labs(x="Number of subsets (1 is the whole sample)", y="CPU seconds"),
    largest=quoted["shift"].abs().max(),
    largest_most=accuracy.loc[accuracy["subsets"] == counts[-1], "shift"].abs().max(),
    rarest=min(REGIONS.values()) * n / counts[-1],
    accepted=finest["accepted"].sum(),
    replications=len(finest),
    lowest=quoted["ratio"].min(),
    highest=quoted["ratio"].max(),
    whole=seconds[1, "total"],
    waited=seconds[K, "waited"],
    total=seconds[K, "total"],
    waited_most=seconds[counts[-1], "waited"],
)

# %% [markdown]
# ## Time
#
# ```{glue:figure} times
# :name: divide-times
# :alt: The time waited and the total work, by the number of subsets.
#
# CPU time on the machine that built this book, with two standard errors. Waiting is the time to
# divide, to fit the slowest subset, and to combine. Neither line counts a job's start, which
# includes reading the sample and repeating the division.
# ```
#
# ## What the result shows
#
# With {glue:text}`K:d` subsets, no coefficient's mean in any replication is further than
# {glue:text}`largest:.2f` standard deviations from the whole sample's, and the ratios of standard
# deviations run from {glue:text}`lowest:.2f` to {glue:text}`highest:.2f`. Those figures include the
# noise of MCMC. The shift due to dividing is forecast at {glue:text}`balanced_shift:.3f` on average,
# where subsets dealt at random would give {glue:text}`random_shift:.2f`.
#
# What limits the number of subsets is the rarest region, of which each needs enough. With
# {glue:text}`most:d` of them, each has about {glue:text}`rarest:.0f` of its people. The largest
# difference is then {glue:text}`largest_most:.2f`, and `divide` would by default have accepted
# {glue:text}`accepted:d` of the {glue:text}`replications:d` samples.
#
# The wait goes from {glue:text}`whole:.2f` s to {glue:text}`waited:.2f` s, for
# {glue:text}`total:.1f` s of work in all. With {glue:text}`most:d` subsets it is
# {glue:text}`waited_most:.2f` s. Each wait includes dividing, starting Stan and combining, which more
# subsets do not shorten. This sample is small so that the book builds quickly, and nobody need divide one
# like it. The method pays when one fit takes much longer than a job takes to start, and
# [the normal approximation](../methods/samplers.md#the-built-in-sampler) cannot stand in for NUTS.
