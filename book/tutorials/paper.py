# %% [markdown]
# # A whole paper: depression and mortality
#
# Do adults with depressive symptoms die sooner? This tutorial makes every table and figure of a
# cohort study from the raw files of NHANES 2013–14 and their link to death records through 2019: the
# exclusions, Table 1, survival curves, nested Cox models, a dose-response curve and a forest plot.
# They end in one Word file. It also finds an attributable fraction, and an effect's mediated part.

# %% [markdown]
# ## Read and join the files
#
# The mortality file has fixed-width columns. The nine `DPQ` questions are the Patient Health
# Questionnaire (PHQ-9), each scored 0 to 3. In those and in the smoking questions, 7 and 9 mean that
# there was no answer.

# %%
import textwrap

import plotnine as p9

import svybayes as sb

layout = {"SEQN": (1, 6), "dead": 16, "months": (46, 48)}
deaths = sb.read_table("NHANES_2013_2014_MORT_2019_PUBLIC.dat", layout=layout)
mood = sb.read_table("DPQ_H.xpt", missing="DPQ*=7,9")
smoking = sb.read_table("SMQ_H.xpt", missing=["SMQ020=7,9", "SMQ040=7,9"])
files = [sb.read_table("DEMO_H.xpt"), sb.read_table("BMX_H.xpt"), mood, smoking, deaths]
everyone = sb.Design(sb.join_tables(*files, on="SEQN"), "WTMEC2YR", "SDMVSTRA", "SDMVPSU")

# %% [markdown]
# ## Derive the variables
#
# A PHQ-9 total of 10 or more is the usual mark of depression. A total is missing if any of its nine
# answers is. White and Black mean non-Hispanic. The labels go into every table and figure from here
# on.

# %%
everyone = everyone.assign(
    years="months / 12",
    phq=" + ".join(f"DPQ0{item}0" for item in range(1, 10)),
    depressed="where(phq >= 10, 'Yes', 'No')",
    symptoms="cut(phq, [-1, 4, 9, 27], labels=['None (0–4)', 'Mild (5–9)', 'Depression (10–27)'])",
    band="cut(RIDAGEYR, [19, 64, 80], labels=['20–64', '65 or over'])",
    sex="where(RIAGENDR == 1, 'Men', 'Women')",
    race="where(RIDRETH1 == 3, 'White', where(RIDRETH1 == 4, 'Black', 'Hispanic or other'))",
    smoker="where(SMQ020 == 2, 'Never', where(SMQ040 == 3, 'Former', 'Current'))",
)
labels = {"phq": "PHQ-9 score", "depressed": "Depression", "symptoms": "Depressive symptoms"}
labels |= {"RIDAGEYR": "Age (years)", "band": "Age (years)", "sex": "Sex", "smoker": "Smoking"}
labels |= {"race": "Race and ethnicity", "INDFMPIR": "Income-to-poverty ratio"}
everyone = everyone.with_labels(**labels, BMXBMI="Body mass index (kg/m²)")

# %% [markdown]
# ## Exclusions
#
# Those who are excluded stay in the design, so that the standard errors are right. People who were
# interviewed but not examined have a weight of zero.

# %%
cohort = everyone.subset("RIDAGEYR >= 20", "Aged 20 or over")
cohort = cohort.subset("not is.na(dead)", "Linked to death records")
cohort = cohort.subset("not is.na(phq)", "PHQ-9 complete")
cohort.exclusions().round().astype(int)

# %% [markdown]
# ## Table 1
#
# Each table and figure shows itself here, and is kept for the end.

# %%
covariates = ["RIDAGEYR", "sex", "race", "INDFMPIR", "smoker", "BMXBMI"]
table1 = sb.table_one(covariates, cohort, by="depressed")
table1

# %% [markdown]
# ## Survival curves
#
# These are weighted Kaplan–Meier curves, with pointwise 95% bands.

# %% alt="Survival over seven years is lower with mild symptoms or depression than with none."
curves = sb.kaplan_meier("Surv(years, dead)", cohort, by="symptoms")
figure1 = sb.plots.survival(curves) + p9.labs(x="Years since examination")
figure1

# %% [markdown]
# ## Nested Cox models
#
# Some people lack an income or a body mass index. We [impute](../reference/missing-data.md) those, so
# that all three models are of the same people, and tell `impute` of every model to come. Age enters as
# a natural spline. The test for trend scores each level of symptoms by its median PHQ-9.

# %%
basic = "ns(RIDAGEYR, df=3) + sex + race"
full = f"{basic} + INDFMPIR + smoker + ns(BMXBMI, df=3)"
exposures = ["symptoms", "ns(phq, df=2)", "depressed * (band + sex + race)"]
to_come = [f"Surv(years, dead) ~ {exposure} + {full}" for exposure in exposures]
asked = {"INDFMPIR": "TRUE", "BMXBMI": "TRUE"}  # of everybody: no gap is a skipped question
completed = sb.impute(cohort, formula=to_come, family="cox", m=10, asked=asked)
adjustments = {"Crude": "1", "Demographic": basic, "Full": full}
fits = {
    name: sb.fit(f"Surv(years, dead) ~ symptoms + {terms}", completed, family="cox")
    for name, terms in adjustments.items()
}
table2 = sb.model_table(fits, "symptoms", trend={"symptoms": "phq"})
table2

# %% [markdown]
# The posterior answers a question that a p-value does not: how probable is it that depression goes
# with a hazard at least a quarter higher?

# %%
round(fits["Full"].probability("symptoms[T.Depression (10–27)] > 0.223"), 2)  # log(1.25)

# %% [markdown]
# ## The dose-response curve
#
# The score itself can enter as a spline, with each value compared with a score of zero.

# %% alt="The hazard ratio rises with the PHQ-9 score, in a band that widens. A histogram below shows that most people have low scores."
smooth = sb.fit(f"Surv(years, dead) ~ ns(phq, df=2) + {full}", completed, family="cox")
figure2 = sb.plots.curve(smooth, "phq", reference=0)
figure2

# %% [markdown]
# ## Subgroups
#
# Here depression is compared with all scores below 10.

# %% alt="A forest plot of the hazard ratio for depression by age, sex and race."
binary = sb.fit(f"Surv(years, dead) ~ depressed + {full}", completed, family="cox")
table3 = sb.subgroups(binary, "depressed", by=["band", "sex", "race"])
figure3 = sb.plots.forest(table3)
figure3

# %% [markdown]
# Each subgroup has its own fit, without any covariate that is constant in it.
#
# ## The attributable fraction
#
# What share of the deaths within five years would not have happened if nobody had been depressed? The
# answer is causal only if the model holds every common cause of depression and death.

# %%
binary.attributable_fraction({"depressed": "No"}, times=[5]).iloc[:, :5].round(3)

# %% [markdown]
# ## Mediation
#
# Does depression act through smoking? [Mediation](../reference/comparing.md#mediation-analysis) takes
# one model for the mediator and one for the outcome. That is here death within four years, for which
# everyone was followed. The effects are differences in its risk. Smoking and depression were recorded
# on the same visit, so the data cannot show which came first.

# %%
early = cohort.assign(died="dead == 1 and months <= 48", smokes="smoker == 'Current'")
of_smoking = sb.fit(f"smokes ~ depressed + {basic}", early, family="bernoulli")
of_death = sb.fit(f"died ~ depressed * smokes + {basic}", early, family="bernoulli")
sb.mediation(of_smoking, of_death, "depressed").summary().iloc[:, :5].round(3)

# %% [markdown]
# ## One Word file
#
# Each table and figure gets a page, under its title. The endings `.xlsx` and `.html` give a workbook
# or a web page instead, and a figure's own `save` writes a PDF, SVG or PNG file.

# %%
exhibits = {
    "Table 1. Adults in NHANES 2013–14, by depression": table1,
    "Table 2. Depressive symptoms and death from any cause": table2,
    "Figure 1. Survival, by depressive symptoms": figure1,
    "Figure 2. PHQ-9 score and death from any cause": figure2,
    "Figure 3. Depression and death from any cause, in subgroups": figure3,
}
sb.save_tables(exhibits, "paper.docx", overwrite=True)

# %% [markdown]
# ## Check the model, and write the methods
#
# Cox's model takes each hazard ratio to be constant over time. This tests that, term by term.

# %%
binary.proportional_hazards().set_index("term")[["p_value"]].dropna().round(2)

# %% [markdown]
# The methods paragraph is written from the fit's own settings. Add how the variables were defined and
# imputed.

# %%
print("\n".join(textwrap.fill(part, 80) for part in sb.methods(binary).split("\n")))

# %% [markdown]
# ## What the result shows
#
# Of {glue:text}`n:,d` adults, {glue:text}`deaths:d` died during follow-up. At the same age, sex and
# race, those with depression died at {glue:text}`basic:.2f` times the rate of those with no
# symptoms. Allowing for income, smoking and body mass index too, the ratio is
# {glue:text}`full:.2f`, with a 95% interval from {glue:text}`lower:.2f` to {glue:text}`upper:.2f`.
# So those three account for much of the association, though they may be effects of depression as well
# as causes. The smallest p-value for an interaction is {glue:text}`interaction:.2f`, but with so few
# deaths the subgroups could differ a good deal unseen.
#
# One cycle of NHANES has only 15 degrees of freedom. For a firmer answer, pool several with
# `pool_cycles`, as {doc}`nhanes` does.
#
# The reference has the options for {doc}`survival analysis </reference/survival>`,
# {doc}`missing data </reference/missing-data>`, {doc}`tests </reference/hypotheses>`,
# {doc}`comparing results </reference/comparing>` and {doc}`tables </reference/tables>`.

# %% tags=["quotes"]
from svybayes.studies.pages import publish

severe = table2.data.query("level == 'Depression (10–27)'").set_index("model")
publish(
    n=binary.n,
    deaths=int(table3.data["events"][0]),
    basic=severe["ratio"]["Demographic"],
    full=severe["ratio"]["Full"],
    lower=severe["lower"]["Full"],
    upper=severe["upper"]["Full"],
    interaction=table3.data["p_interaction"].min(),
)
