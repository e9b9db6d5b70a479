# %% [markdown]
# # Small area estimation
#
# A sample that is large enough for a state leaves most of its counties with a handful of rows, and
# some with none. Can a model still estimate each county's mean, with intervals that hold?

# %% [markdown]
# ## The data and the model
#
# R's `survey` package has the test scores of a population of {glue:text}`schools:,d` California
# schools, in `apipop`, so the truth is known. Its `apistrat` is a sample of 200 of them,
# stratified by type of school. Of {glue:text}`counties:d` counties, {glue:text}`unsampled:d` have no
# school in that sample, and the rest have a median of {glue:text}`median:.0f`.
#
# The model predicts a school's score from its type and its percentages of pupils with subsidised
# meals and of English learners, and gives each county a random effect.

# %%
import numpy as np
import pandas as pd
import plotnine as p9

import svybayes as sb
from svybayes.sampling import Multistage, SimpleRandom, Stratified

columns = ["cname", "dnum", "stype", "meals", "ell", "api00"]
population = sb.read_table("api.rda", table="apipop")[columns]
sample = sb.read_table("api.rda", table="apistrat")
design = sb.Design(sample, weights="pw", strata="stype", fpc="fpc")

regression = "api00 ~ meals + ell + stype"
fit = sb.fit(f"{regression} + (1 | cname)", design, groups_are="domains")
fit.summary(level=0.9)[["term", "mean", "lower", "upper", "deff"]].round(2)

# %% [markdown]
# The counties were not themselves sampled, so they are *domains*, and each counts once.
# {doc}`/reference/multilevel` says how the fit treats those.
#
# ## Each county's mean
#
# The predictors are known for every school, so `group_means` can average the fitted values over
# each county. With `finite=True`, an interval is for the mean of the county's actual scores.
# `units` counts a county's schools, and `n` those that were sampled.

# %%
means = fit.group_means(population, level=0.9, finite=True)
means[["cname", "units", "n", "direct", "mean", "lower", "upper"]].head().round(1)

# %% [markdown]
# The *direct* estimate is the weighted mean of the county's own sampled schools. The model pulls it
# towards what the predictors expect, most where the sample is smallest.

# %% alt="The 57 counties in order of their pooled estimates, with intervals. The direct estimates scatter widely about them."
sb.plots.pooling(means)

# %% [markdown]
# ## The area-level (Fay–Herriot) model
#
# Often only the counties' averages of the predictors are known. `fit_areas` then pools the direct
# estimates themselves. It smooths their standard errors, which are noisy or missing in small
# counties, and predicts the counties that have no sample.

# %%
covariates = population.groupby("cname", as_index=False)[["meals", "ell"]].mean()
direct = sb.mean("api00", design, by="cname")
areas = sb.fit_areas("estimate ~ meals + ell", direct, covariates=covariates)
areas.estimates(level=0.9)[["cname", "n", "direct", "mean", "lower", "upper"]].head().round(1)

# %% [markdown]
# ## A county release, with its workbook and map
#
# The counties' boundaries serve twice. They tell `fit_areas` which counties are neighbours, whose
# effects may then be alike, and they draw the map. Both need the extra `svybayes[maps]`. A direct
# estimate from one or two schools would come close to publishing their scores, so we suppress it.

# %% alt="Two maps of California. The model gives every county but Alpine a score, lowest in the Central Valley and Imperial County. Few counties have a direct estimate that can be published."
boundaries = "california-counties.geojson"
by_county = sb.mean("api00", design.assign(County="cname"), by="County")
known = covariates.rename(columns={"cname": "County"})
release = sb.fit_areas("estimate ~ meals + ell", by_county, covariates=known, neighbours=boundaries)
release = release.suppress(min_n=3)
figure = sb.plots.map(release, boundaries, on="name", beside="direct") + p9.labs(fill="Mean score")
figure

# %% [markdown]
# Alpine County has no school in the population, so it has no estimate. The workbook has a sheet for the
# table, whose cells are numbers, and one for the map. What is suppressed is in neither.

# %%
titles = ["Table 1. Mean school score in 2000, by county", "Figure 1. Mean school score in 2000"]
sb.save_tables(
    dict(zip(titles, [release.table(), figure], strict=True)), "counties.xlsx", overwrite=True
)

# %% [markdown]
# ## Against the truth

# %% alt="Estimates against true county means in three panels. The direct estimates scatter widely about the diagonal, and those of the two models lie close to it."
truth = population.groupby("cname")["api00"].mean().rename("truth")
methods = ["direct", "area-level", "multilevel"]


def compare(design):
    by_school = sb.fit(f"{regression} + (1 | cname)", design, groups_are="domains", chains=2)
    direct = sb.mean("api00", design, by="cname")
    by_area = sb.fit_areas("estimate ~ meals + ell", direct, covariates=covariates, draws=2000)
    tables = {
        "direct": by_area.estimates().assign(mean=lambda t: t["direct"], lower=np.nan),
        "area-level": by_area.estimates(level=0.9),
        "multilevel": by_school.group_means(population, level=0.9, finite=True),
    }
    table = pd.concat(tables, names=["method"]).reset_index(level=0).join(truth, on="cname")
    return table.assign(method=pd.Categorical(table["method"], methods))


counties = compare(design)
(
    p9.ggplot(counties.dropna(subset="mean"), p9.aes("truth", "mean"))
    + p9.geom_abline(colour="grey", linetype="dashed")
    + p9.geom_point(size=1)
    + p9.facet_wrap("method")
    + p9.labs(x="The county's true mean score", y="Estimate")
    + sb.plots.theme_svybayes()
    + p9.theme(figure_size=(8, 3.2))
)

# %% [markdown]
# ## Would it hold in another sample?
#
# One sample can be lucky, so we draw more from the population, and estimate every county from each.
# One plan is that of `apistrat`. The other takes 100 school districts and up to five schools from
# each, so that a county's schools are clustered.

# %% tags=["parameters"]
samples = 20  # drawn again from the population, by each plan

# %% [markdown]
# The table has each method's root mean squared error in the counties that were sampled, and how
# often its 90% interval holds the truth, in all counties.

# %%
allocation = population["stype"].map(sample["stype"].value_counts()).astype(int)
frame = population.assign(allocation=allocation)
plans = {
    "stratified": Stratified(SimpleRandom("allocation"), "stype"),
    "clustered": Multistage("dnum", SimpleRandom(100), within=SimpleRandom(5)),
}
rng = np.random.default_rng(1)
repeats = pd.concat(
    compare(plan.draw(frame, rng)).assign(plan=name, sample=i)
    for name, plan in plans.items()
    for i in range(samples)
)

covered = repeats["truth"].between(repeats["lower"], repeats["upper"]).astype(float)
repeats["coverage"] = covered.where(repeats["lower"].notna())
repeats["square"] = ((repeats["mean"] - repeats["truth"]) ** 2).where(repeats["n"] > 0)
results = repeats.groupby(["plan", "method"])[["square", "coverage"]].mean()
results.insert(0, "error", results.pop("square") ** 0.5)
results.round(2)

# %% [markdown]
# The data are those of the `survey` package, and the boundaries the Los Angeles Times's. The
# models and the comparison are ours.
#
# ## What the result shows
#
# In stratified samples, the direct estimate has a root mean squared error of
# {glue:text}`direct:.0f` points. The area-level model has {glue:text}`area_level:.0f`, and the
# mixed model, which knows each school's predictors, {glue:text}`multilevel:.0f`. Over both models and
# both plans, the 90% intervals hold the true mean from {glue:text}`least:.0%` to
# {glue:text}`most:.0%` of the time, with Monte Carlo errors of up to
# {glue:text}`covered_error:.1f` points.
#
# The reference has the options for {doc}`small areas </reference/small-areas>` and
# {doc}`figures </reference/plots>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

by_sample = repeats.groupby(["plan", "method", "sample"])["coverage"].mean()
errors = results["error"]["stratified"]
publish(
    schools=len(population),
    counties=len(means),
    unsampled=(means["n"] == 0).sum(),
    median=means.query("n > 0")["n"].median(),
    **{method.replace("-", "_"): errors[method] for method in methods},
    least=results["coverage"].min(),
    most=results["coverage"].max(),
    covered_error=100 * by_sample.groupby(["plan", "method"]).sem().max(),
)
