# %% [markdown]
# # MRP: opinion in each of New York's districts
#
# An opt-in poll has about a hundred people in each congressional district, and they are not like the
# district's adults. What share of each district calls itself Democrat? Multilevel regression and
# poststratification (MRP) answers in two steps: model the answer by who people are and where they
# live, then average the model's predictions over the census.

# %% [markdown]
# ## The poll and the census
#
# The poll is the New York part of the 2018 Cooperative Congressional Election Study. The counts of
# adults by district, sex, race and age are from the American Community Survey. Both come with R's
# `ccesMRPprep` package. This file of the poll has no weights or clusters, so each person weighs 1.

# %%
import pandas as pd

import svybayes as sb

poll = sb.read_table("cc18_NY.rda").assign(weight=1)
census = sb.read_table("acs_NY.rda")
design = sb.Design(poll, weights="weight").assign(democrat="pid3 == 'Democrat'")

in_census = census.groupby("race", observed=True)["count"].sum() / census["count"].sum()
pd.DataFrame({"poll": poll["race"].value_counts(normalize=True), "census": in_census}).round(2)

# %% [markdown]
# The poll has too many white people, who are less often Democrats.
#
# ## The multilevel regression
#
# District, race and age each get a random effect, so a small group borrows from the others. None of
# them was sampled, so the fit treats them as [domains](../reference/multilevel.md).

# %%
fit = sb.fit("democrat ~ female + (1 | cd) + (1 | race) + (1 | age)", design, family="bernoulli")
fit.summary(level=0.9)[["term", "mean", "lower", "upper"]].round(2)

# %% [markdown]
# ## Poststratification
#
# `poststratify` predicts every cell of the census, and weights it by its count. With no `by`, the
# answer is for the whole state.

# %%
state = fit.poststratify(census, level=0.9, counts="count")
state[["units", "mean", "lower", "upper"]].round(3)

# %% [markdown]
# `by` can be any columns of the census table.

# %%
by_age = fit.poststratify(census, level=0.9, counts="count", by="age")
by_age[["age", "mean", "lower", "upper"]].round(2)

# %% [markdown]
# For the districts, `group_means` gives the same as `by="cd"`, and adds each district's own share in
# the poll as `direct`.

# %% alt="New York's 27 districts in order of their estimated share of Democrats, each with its interval and its share in the poll. Most shares in the poll lie inside the interval."
districts = fit.group_means(census, level=0.9, group="cd", counts="count")
sb.plots.pooling(districts)

# %% [markdown]
# The data are those of the two surveys. The model is ours.
#
# ## What the result shows
#
# In the poll, {glue:text}`raw:.1%` are Democrats. Poststratified to the state's adults, the figure is
# {glue:text}`state:.1%`. The districts run from {glue:text}`least:.0%` to {glue:text}`most:.0%`. A
# district's 90% interval is on average {glue:text}`width:.0f` points wide, against
# {glue:text}`direct_width:.0f` from its own respondents alone.
#
# MRP corrects only for what the census table holds. If those who join an online panel differ in
# other ways, such as education or interest in politics, that bias remains and is in no interval.
#
# The reference has the options for {doc}`small areas </reference/small-areas>` and
# {doc}`mixed models </reference/multilevel>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

direct = sb.proportion("democrat", design, by="cd").summary(level=0.9)
publish(
    raw=sb.proportion("democrat", design).summary()["estimate"][0],
    state=state["mean"][0],
    least=districts["mean"].min(),
    most=districts["mean"].max(),
    width=100 * (districts["upper"] - districts["lower"]).mean(),
    direct_width=100 * (direct["upper"] - direct["lower"]).mean(),
)
