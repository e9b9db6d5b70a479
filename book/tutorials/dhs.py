# %% [markdown]
# # A DHS report's table: one indicator by four breakdowns
#
# Which men have been tested for HIV? A survey's report answers dozens of such questions in tables of
# one shape: an indicator by age, residence, education and wealth, with a total below. This tutorial
# makes one, for Word and for Excel.

# %% [markdown]
# ## The design
#
# The file is the men's recode of the DHS Program's model data set, which is for practice and describes
# no real country. Its weights are in millionths. Once divided, they add up to the number of men
# interviewed. One stratum has a single cluster.

# %%
import svybayes as sb

men = sb.read_table("ZZMR61FL.DTA", columns=["mv0*", "mv106", "mv190", "mv781"])
men["weight"] = men["mv005"] / 1e6
design = sb.Design(men, "weight", strata="mv022", psu="mv021", lonely_psu="adjust")
design = design.subset("mv012 <= 49", "Men aged 15–49")

breakdowns = {"mv013": "Age", "mv025": "Residence", "mv106": "Education", "mv190": "Wealth"}
design = design.with_labels(**breakdowns)

# %% [markdown]
# ## The table
#
# Each breakdown is one estimate, and `stack` puts their tables under one another. We suppress any
# percentage that rests on fewer than 25 men, though none here does.

# %%
parts = {label: sb.proportion("mv781", design, by=name) for name, label in breakdowns.items()}
parts["Total"] = sb.proportion("mv781", design)
columns = ["estimate (ci)", "population", "n"]
tables = {label: each.suppress(min_n=25).table(columns=columns) for label, each in parts.items()}
table = sb.stack(tables).titled("Table 1. Men who have ever been tested for HIV")
table

# %% [markdown]
# ## A wide table, and a trend
#
# `across` puts a grouping in the columns. Here we also suppress what is too imprecise.

# %%
both = sb.proportion("mv781", design, by=["mv190", "mv025"]).suppress(min_n=25, max_cv=0.3)
wide = both.table(across="mv025").titled("Table 2. Ever tested for HIV, by wealth and residence")
wide

# %% [markdown]
# The file's codes put the wealth quintiles in order, so there can be a trend over them. It is the
# change in the proportion from one quintile to the next.

# %%
trend = parts["Wealth"].contrast("trend(mv190)")
trend[["term", "estimate", "lower", "upper", "p_value"]].round(3)

# %% [markdown]
# ## One file
#
# In the workbook, each percentage and limit is a number, and a first sheet lists the tables.

# %%
sb.save_tables([table, wide], "testing.docx", overwrite=True)
sb.save_tables([table, wide], "testing.xlsx", overwrite=True)

# %% [markdown]
# ## What the result shows
#
# Of men aged 15 to 49, {glue:text}`total:.1%` have been tested. The share rises by
# {glue:text}`step:.1f` points with each quintile of wealth.
#
# The reference has the options for {doc}`descriptive statistics </reference/describing>` and
# {doc}`tables </reference/tables>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

publish(total=parts["Total"].summary()["estimate"][0], step=100 * trend["estimate"][0])
