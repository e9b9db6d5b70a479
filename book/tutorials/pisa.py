# %% [markdown]
# # A mixed model for PISA, with plausible values
#
# PISA samples schools, and then pupils within them. How much of the variation in mathematics lies
# between Dutch schools, and does a pupil's background matter more in some schools than in others?

# %% [markdown]
# ## The design
#
# The file is PISA's sample for the Netherlands, from R's `BIFIEsurvey` package. It has 80 replicate
# weights by Fay's method. A pupil's score is not observed: five plausible values stand for it, and
# each is fitted in turn. `ESCS` is an index of economic, social and cultural status.

# %%
import svybayes as sb

pupils = sb.read_table("data.pisaNLD.rda")
pupils["school_escs"] = pupils.groupby("SCHOOLID")["ESCS"].transform("mean")
design = sb.Design(pupils, "W_FSTUWT", replicates=r"W_FSTR\d+", replicate_type="fay", fay_rho=0.5)
scores = {"maths": [f"PV{i}MATH" for i in range(1, 6)]}

empty = sb.fit("maths ~ 1 + (1 | SCHOOLID)", design, plausible_values=scores)
print(empty.describe()["Groups"])

# %% [markdown]
# The replicate weights show that schools were sampled. This file has no school weights, so a school
# takes the typical weight of its pupils, and the results describe the school of a typical pupil. With
# PISA's school file you would add `group_weights`.
#
# ## The intraclass correlation
#
# This is the share of the variance that lies between schools.

# %%
icc = empty.icc()
icc[["group", "mean", "lower", "upper"]].round(2)

# %% [markdown]
# ## A random slope
#
# Each school now gets its own slope for `ESCS`. The school's mean `ESCS` goes in too, so that the
# slope compares pupils of one school.

# %%
formula = "maths ~ ESCS + school_escs + (1 + ESCS | SCHOOLID)"
fit = sb.fit(formula, design, plausible_values=scores)
table = fit.summary().set_index("term")
table[["mean", "lower", "upper", "df"]].round(1)

# %% alt="Each school's effect on the intercept and on the slope, in order of the first. The intercepts differ widely, and every slope's interval includes zero."
sb.plots.group_effects(fit)

# %% [markdown]
# The data are the OECD's. The model is ours.
#
# ## What the result shows
#
# {glue:text}`icc:.0%` of the variance lies between schools. Within a school, one unit of `ESCS` goes
# with {glue:text}`within:.0f` points. Of two pupils with the same background, the one whose school's
# mean is a unit higher scores {glue:text}`context:.0f` points more. That is an association, since
# pupils are not placed in schools at random. The schools' slopes have a standard deviation of at
# most about {glue:text}`slopes:.0f` points, and the data allow it to be near zero.
#
# The reference has the options for {doc}`mixed models </reference/multilevel>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

publish(
    icc=icc["mean"][0],
    within=table.loc["ESCS", "mean"],
    context=table.loc["school_escs", "mean"],
    slopes=table.loc["sd(SCHOOLID: ESCS)", "upper"],
)
