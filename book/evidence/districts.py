# %% [markdown]
# # Real clusters: California's school districts
#
# {doc}`The atlas <atlas>` makes up its populations. Real clusters are less even: most of California's
# school districts have a few schools, and one has hundreds. Do the intervals still cover when a
# sample may or may not hold such a giant?

# %% tags=["parameters"]
results = "../../results"

# The study's settings. Changing one reruns what depends on it.
districts = 40  # in each sample
schools = 5  # at most, from each district
samples = 600

# %%
from svybayes.studies.pages import publish, read_tables, with_errors

tables = read_tables(results, "districts")
cells = tables["coverage"]
ours, plain = (
    cells[cells["method"] == method].reset_index(drop=True)
    for method in ("adjusted", "plain_sandwich")
)


def percentages(rows):
    """Write each coverage with its Monte Carlo error."""
    return with_errors(rows.assign(value=100 * rows["value"], mcse=100 * rows["mcse"]), "method")


table = ours[[]].assign(
    Model=ours["family"]
    .map({"gaussian": "Linear", "bernoulli": "Logistic"})
    .mask(ours["family"].duplicated(), ""),
    Term="`" + ours["term"] + "`",
    **{"Default": percentages(ours), "Plain sandwich": percentages(plain)},
    Width=ours["width"].map("{:.2f}".format),
    Withheld=ours["withheld"].map("{:.1%}".format),
)
publish(
    **tables["counts"].iloc[0],
    districts=districts,
    schools=schools,
    samples=samples,
    table=table,
    ours_least=ours["value"].min(),
    ours_most=ours["value"].max(),
    plain_least=plain["value"].min(),
    plain_most=plain["value"].max(),
    width=ours["width"].mean(),
    withheld=ours["withheld"].mean(),
)

# %% [markdown]
# ## The population and the samples
#
# The population is `apipop`, from R's `survey` package: {glue:text}`population:,d` schools with complete
# data, in {glue:text}`all_districts:d` districts. The largest district has {glue:text}`largest:d` of them.
#
# Each of {glue:text}`samples:,d` samples takes {glue:text}`districts:d` districts at random, and then up to
# {glue:text}`schools:d` schools from each. A school's weight grows with its district, so in a sample that has
# the largest, a few rows carry much of the weight.
#
# We fit two models. A linear one is of the school's performance index in 2000, and a logistic one of
# whether it met its school-wide target for growth. Both have three predictors, each a percentage of the
# school's students: English learners (`ell`), those eligible for subsidised meals (`meals`), and those in
# their first year at the school (`mobility`). The truth is the same model's fit to the whole population.
#
# The plain sandwich follows the rule of R's `svyglm`, computed here in NumPy: the weighted estimate, its
# linearised standard error, and Student's $t$ on the design's degrees of freedom less the slopes. Neither
# method is given a finite population correction.
#
# ````{table} Coverage of 95% intervals (%), with Monte Carlo standard errors. Width is the median ratio of the default's to the plain sandwich's. The default's coverage leaves out the intervals that it withheld.
# :name: districts-coverage
#
# ```{glue:md} table
# :format: myst
# ```
# ````
#
# ## Whose settings
#
# The data are real, and the samples and the models are ours.
#
# ## What the result shows
#
# The default's 95% intervals cover {glue:text}`ours_least:.0%` to {glue:text}`ours_most:.0%` of the time, and
# the plain sandwich's {glue:text}`plain_least:.0%` to {glue:text}`plain_most:.0%`. The default's are about
# {glue:text}`width:.1f` times as long. A few large districts decide each coefficient, and the
# [correction for few PSUs](../methods/few-psus.md) sees that in their weights and predictors, where the
# design's degrees of freedom count every district alike. With so few effective degrees of freedom, the
# correction errs on the safe side.
#
# The default withholds {glue:text}`withheld:.1%` of its intervals, as
# [resting on a single PSU](../reference/adjustment.md#what-is-withheld).
