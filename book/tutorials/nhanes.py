# %% [markdown]
# # Regression with NHANES, from the raw files
#
# Which American adults have obesity, and how does body mass change with age? This tutorial answers
# from two cycles of the National Health and Nutrition Examination Survey (NHANES). It starts with
# the files as the National Center for Health Statistics (NCHS) publishes them, and ends with a
# table and a figure for a paper.

# %% [markdown]
# ## Read and join the files
#
# The files above are gzipped copies of NCHS's own, which serve as well. Each of those has a
# codebook at the same address, with `.htm` in place of `.xpt`.
#
# | Cycle | Demographics and design | Body measures |
# |---|---|---|
# | 2013–14 | [DEMO_H.xpt][demo-h] | [BMX_H.xpt][bmx-h] |
# | 2015–16 | [DEMO_I.xpt][demo-i] | [BMX_I.xpt][bmx-i] |
#
# [demo-h]: https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public/2013/DataFiles/DEMO_H.xpt
# [bmx-h]: https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public/2013/DataFiles/BMX_H.xpt
# [demo-i]: https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public/2015/DataFiles/DEMO_I.xpt
# [bmx-i]: https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public/2015/DataFiles/BMX_I.xpt

# %%
import textwrap
from datetime import datetime

import pandas as pd
import plotnine as p9

import svybayes as sb

no_answer = ["DMDEDUC2=7", "DMDEDUC2=9"]
frames = {}
for cycle, letter in {"2013-14": "H", "2015-16": "I"}.items():
    people = sb.read_table(f"DEMO_{letter}.xpt", missing=no_answer)
    body = sb.read_table(f"BMX_{letter}.xpt")
    frames[cycle] = sb.join_tables(people, body, on="SEQN")

# %% [markdown]
# NHANES records "refused" and "don't know" as numbers, and only the codebook says so. For
# education (`DMDEDUC2`) they are 7 and 9. Name the column with each code, because a 7 elsewhere is
# a real answer.
#
# `join_tables` keeps every row of the first file, including people who were never examined. The
# design needs them all.
#
# ## Label the codes
#
# An XPT file has no value labels, so copy them from the codebook. A factor's first level is its
# baseline. Here White, Black, Asian and "Other or mixed" all mean non-Hispanic.

# %%
sexes = {1: "Men", 2: "Women"}
races = {
    3: "White",
    1: "Mexican American",
    2: "Other Hispanic",
    4: "Black",
    6: "Asian",
    7: "Other or mixed",
}
schooling = {
    1: "Below grade 9",
    2: "Grades 9 to 11",
    3: "High school",
    4: "Some college",
    5: "College degree",
}


def factor(codes, labels):
    return pd.Categorical(codes.map(labels), list(labels.values()))


for frame in frames.values():
    frame["sex"] = factor(frame["RIAGENDR"], sexes)
    frame["race"] = factor(frame["RIDRETH3"], races)
    frame["education"] = factor(frame["DMDEDUC2"], schooling)
    frame["age"] = frame["RIDAGEYR"]

# %% [markdown]
# ## Describe the design, and pool the cycles

# %%
cycles = {
    cycle: sb.Design(frame, "WTMEC2YR", strata="SDMVSTRA", psu="SDMVPSU")
    for cycle, frame in frames.items()
}
design = sb.pool_cycles(cycles)
design

# %% [markdown]
# Body measures come from the examination, so the weight is `WTMEC2YR` rather than the interview's
# `WTINT2YR`. Pooling halves each cycle's weights, so that they describe the average population of
# the four years. Some other cycles need {ref}`unequal shares <recipe-nhanes>`.
#
# ## Choose the subpopulation
#
# We want adults of 20 and over who are not pregnant. Such a subpopulation is also called a domain.
# `subset` marks its members, and keeps everyone else in the design. The labels are for the tables.

# %%
adults = design.subset("age >= 20 and (is.na(RIDEXPRG) or RIDEXPRG != 1)")
adults = adults.with_labels(age="Age", sex="Sex", race="Race", education="Education")

# %% [markdown]
# `RIDEXPRG` is 1 for the pregnant, but missing for men and older women. A missing value makes a
# condition unknown, so `RIDEXPRG != 1` alone would leave all of them out.
#
# ## Check against the agency
#
# Before trusting your preparation, reproduce a published figure. NCHS puts adult obesity, a body
# mass index (BMI) of 30 or more, at 39.8% in 2015–16 {cite:p}`hales2017obesity`.

# %%
latest = adults.subset("cycle == '2015-16'")
check = sb.proportion("BMXBMI >= 30", latest).summary()
check[["estimate", "lower", "upper", "n"]].round(3)

# %% [markdown]
# Making the comparison inside the call keeps a missing BMI missing. In pandas,
# `frame["BMXBMI"] >= 30` would count those people as not having obesity.
#
# ## Table 1
#
# A paper starts by describing its sample. The counts are the sample's, and the percentages and means
# are weighted. {doc}`data_briefs` has more descriptive estimates. `save` replaces a file only with
# `overwrite=True`, which lets you run this page again.

# %%
table1 = sb.table_one(["age", "race", "education", "BMXBMI"], adults, by="sex", smd=False)
table1.save("table1.docx", overwrite=True)
table1

# %% [markdown]
# ## Fit a logistic regression
#
# `s(age, knots=4)` is a smooth curve, a penalised spline, since obesity does not rise in a straight
# line with age. Read the fit's description first. It says who is in the fit, and why the others are
# not.

# %%
formula = "I(BMXBMI >= 30) ~ sex + race + education + s(age, knots=4)"
fit = sb.fit(formula, adults, family="bernoulli")
for item, text in fit.describe().items():
    print(textwrap.fill(f"{item}: {text}", 80, subsequent_indent="  "))

# %% [markdown]
# The rows with zero weight were interviewed but not examined.
#
# ## Odds ratios
#
# Each level is compared with its factor's baseline.

# %%
ratios = fit.ratios()
ratios[["term", "ratio", "lower", "upper", "deff"]].round(2)

# %% [markdown]
# Women have {glue:text}`odds:.2f` times the odds of men of the same age, race and education.
# A design effect (`deff`) below 1 means that the adjustment narrowed the interval, as can happen
# for a group that the survey oversampled.
#
# ## Prevalences and predictive margins
#
# The first call gives the weighted prevalence among the people in each group. The second gives
# the whole population each level of education in turn, so that the groups no longer differ in age,
# sex or race. These standardised prevalences are also called predictive margins.

# %% alt="Obesity is commonest with some college and rarest with a degree, standardised or not."
observed = fit.means("education")
standardised = fit.means("education", standardised=True)
both = pd.concat([observed.assign(kind="As observed"), standardised.assign(kind="Standardised")])
(
    sb.plots.intervals(both, "education", colour="kind")
    + p9.scale_x_discrete(limits=list(schooling.values()))
    + p9.labs(x="Education", y="Proportion with obesity")
    + p9.theme(figure_size=(7, 3.6))
)

# %% [markdown]
# ## Average marginal effects
#
# An average marginal effect is a difference in prevalence, with the other predictors left as they
# are in the population. A factor's levels are compared with its baseline. For a continuous
# predictor, give two values to compare, or its name alone for the average slope.

# %%
effects = fit.marginal_effects(["sex", "race", "education"])
ageing = fit.marginal_effects({"age": (25, 55)})
pd.concat([effects, ageing])[["term", "change", "mean", "lower", "upper"]].round(3)

# %% [markdown]
# Obesity is {glue:text}`women:.1f` percentage points commoner in women than in comparable men, and
# {glue:text}`ageing:.1f` points commoner at 55 than at 25. These are associations, and the two ages
# are different people.
#
# ## A joint Wald test
#
# Does education matter at all? That is one question about four coefficients.

# %%
test = fit.joint_test("education")
print(f"F = {test.statistic:.1f}, p = {test.p_value:.2g}")

# %% [markdown]
# ## Quantile regression by age
#
# A cut-off at 30 hides the rest of the distribution. The quantile family follows one percentile of
# BMI along age, so three percentiles for each sex take six fits.

# %%
pieces = []
for sex in ["Men", "Women"]:
    group = adults.subset(f"sex == '{sex}'")
    for percentile in [90, 50, 10]:
        p = percentile / 100
        model = sb.fit("BMXBMI ~ s(age, knots=4)", group, family="quantile", quantile=p)
        curve = model.curve("age", points=61)
        pieces.append(curve.assign(sex=sex, percentile=f"{percentile}th"))

curves = pd.concat(pieces)

# %% [markdown]
# ## A figure for the paper
#
# Every figure is a plotnine object, so `+` adds panels, labels and a size. The bands are pointwise
# 95% intervals, the dashed line marks obesity, and age 80 stands for 80 and over.

# %% alt="Percentiles of BMI rise in early adulthood and fall in old age. The 90th is higher for women than for men."
figure = (
    sb.plots.lines(curves, "age", colour="percentile", ribbon=("lower", "upper"))
    + p9.geom_hline(yintercept=30, linetype="dashed", colour="grey")
    + p9.facet_wrap("sex")
    + p9.labs(x="Age (years)", y="Body mass index (kg/m²)")
    + p9.theme(figure_size=(7, 4))
)
figure.save("figure1.pdf", verbose=False)
figure

# %% [markdown]
# For a quick look at a single fit, {doc}`one call </reference/plots>` is enough, such as
# `sb.plots.coefficients(fit, ratios=True)`.
#
# ## A table for the paper
#
# `model_table` sets models side by side. Here the odds ratios for sex are shown before and after
# adjusting for the other predictors. The file's ending chooses Word, LaTeX, HTML or Excel.

# %%
crude = sb.fit("I(BMXBMI >= 30) ~ sex", adults, family="bernoulli")
table2 = sb.model_table({"Crude": crude, "Adjusted": fit}, ["sex", "race", "education"])
table2.save("table2.docx", overwrite=True)
table2

# %% [markdown]
# `sb.methods(fit)` drafts {doc}`a paragraph for your methods section </how-to/reporting>`.
#
# ## Save the work

# %%
folder = f"obesity-{datetime.now():%Y%m%d-%H%M%S}"
sb.write_results(fit, folder, answers={"ratios": ratios, "effects": effects})
saved = sb.load(folder)

# %% [markdown]
# The new folder holds a report to open in a browser, the tables and draws as CSV, the
# settings and versions, and the fit. An existing folder of results is never overwritten, so this
# one's name has the date and the time.
#
# A saved fit holds no rows of the sample. Prevalences, effects and curves need them, so for those
# use `sb.load(folder, adults)`.
#
# ## The same model from the command line
#
# In a shell, in the same folder:
#
# ```bash
# svybayes fit DEMO_H.xpt DEMO_I.xpt --files-are cycles \
#   --join BMX_H.xpt --join BMX_I.xpt --on SEQN \
#   --weights WTMEC2YR --strata SDMVSTRA --psu SDMVPSU \
#   --domain "RIDAGEYR >= 20 and (is.na(RIDEXPRG) or RIDEXPRG != 1)" \
#   --missing DMDEDUC2=7 --missing DMDEDUC2=9 \
#   --formula "I(BMXBMI >= 30) ~ C(RIAGENDR) + C(RIDRETH3, Treatment(3))
#              + C(DMDEDUC2) + s(RIDAGEYR, knots=4)" \
#   --family bernoulli --ratios
# ```
#
# This prints the odds ratios above, with codes in place of labels. `C()` makes a factor, and
# `Treatment(3)` chooses its baseline. Add `--out FOLDER` to save the results;
# {doc}`/reference/command` has the other tables.
#
# ## What the result shows
#
# Obesity among adults was {glue:text}`check:.1%` in 2015–16. Over both cycles it is
# {glue:text}`women:.1f` points commoner in women than in comparable men. It does not fall
# steadily with education: standardised, it is {glue:text}`some_college:.0%` with some college and
# {glue:text}`degree:.0%` with a degree. Body mass rises into middle age and falls in old age,
# though a survey at one time cannot tell ageing from differences between generations.
#
# The design was declared once, and every interval, test and band on this page allows for it.
#
# The reference has the options for {doc}`reading files </reference/files>`,
# {doc}`expressions </reference/expressions>`, {doc}`regression models </reference/models>`,
# {doc}`answers from a fit </reference/answers>` and {doc}`figures </reference/plots>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

margins = standardised.set_index("education")["mean"]
publish(
    check=check["estimate"].item(),
    odds=ratios.set_index("term").loc["sex[T.Women]", "ratio"],
    women=100 * effects["mean"].iloc[0],
    ageing=100 * ageing["mean"].item(),
    some_college=margins["Some college"],
    degree=margins["College degree"],
)
