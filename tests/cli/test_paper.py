"""The command's tables for a paper and its Bayesian workflow are those of the library."""

import docx
import numpy as np
import pytest

import svybayes as sb
from svybayes.engine.programs import STAN_FOLDER

LOGISTIC = {"formula": "ill ~ age + group"}


@pytest.fixture(scope="module")
def design(people):
    return sb.Design(people, "w", "stratum", "psu")


@pytest.fixture(scope="module")
def fit(design):
    return sb.fit(LOGISTIC["formula"], design, family="bernoulli")


@pytest.mark.parametrize(
    ("options", "ask", "column"),
    [
        ("--against 0", lambda fit: fit.summary(against=0), "p_value"),
        ("--ratios --against 1", lambda fit: fit.ratios(against=1), "probability"),
        ("--effect group --ratios", lambda fit: fit.marginal_effects("group", ratio=True), "ratio"),
        ("--curve age --reference 40", lambda fit: fit.curve("age", reference=40), "ratio"),
        ("--fitted --interval prediction", lambda fit: fit.predict(interval="prediction"), "sd"),
        ("--check prior", lambda fit: fit.predictive_check(prior=True), "upper"),
        ("--sensitivity", sb.sensitivity, "shift"),
        (
            "--term age --subgroups group",
            lambda fit: sb.subgroups(fit, "age", "group").data,
            "ratio",
        ),
        (
            "--probability group[T.b]>0",
            lambda fit: {"probability": [fit.probability("group[T.b] > 0")]},
            "probability",
        ),
    ],
)
def test_each_answer(fit_files, people, fit, options, ask, column):
    options = ["--family", "bernoulli", *options.split()]
    table = fit_files(people, *options, **LOGISTIC).table
    np.testing.assert_allclose(table[column], ask(fit)[column], atol=1e-9)
    assert fit_files(people, *options, **LOGISTIC, form="table").status == 0


def test_several_models_as_a_word_table_and_compared(fit_files, people, design, tmp_path):
    more = ["--formula", "y ~ age + group", "--name", "Crude", "--name", "Adjusted"]
    path = tmp_path / "table2.docx"
    done = fit_files(people, *more, "--save", path, "--label", "age=Age, years", form="table")
    assert "Age, years" in done.out
    assert docx.Document(path).tables[0].cell(0, 3).text == "Adjusted"
    fits = {"Crude": sb.fit("y ~ age", design), "Adjusted": sb.fit("y ~ age + group", design)}
    table = fit_files(people, *more, "--compare").table
    np.testing.assert_allclose(table["elpd"], sb.compare(fits)["elpd"])
    assert "optimism" in fit_files(people, *more, "--compare", form="table").out


def test_priors_and_imputation(fit_files, people):
    gaps = people.assign(age=people["age"].mask(people["id"] % 7 == 0))
    priors = ["--prior", "age=student_t(3, 0, 0.1)", "--prior", "shrinkage()"]
    options = [*priors, "--impute", "y,age", "--imputations", "3"]
    table = fit_files(gaps, *options, formula="y ~ age + group").table
    design = sb.Design(gaps, "w", "stratum", "psu")
    completed = sb.impute(design, ["y", "age"], 3, formula="y ~ age + group")
    prior = {"age": sb.StudentT(3, 0, 0.1), "slopes": sb.Shrinkage()}
    expected = sb.fit("y ~ age + group", completed, prior=prior).summary()
    np.testing.assert_allclose(table["upper"], expected["upper"])


def test_the_joint_model(fit_files, people, design):
    table = fit_files(people, "--joint", "--selection", "age").table
    expected = sb.fit_joint("y ~ age", design, selection="age").summary()
    np.testing.assert_allclose(table["mean"], expected["mean"])


def test_a_stan_program(run, people, tmp_path):
    gaps = people.assign(group=people["group"].mask(people["id"] < 9))
    gaps.to_csv(tmp_path / "people.csv", index=False)
    done = run(
        *("fit", tmp_path / "people.csv", "--weights", "w", "--strata", "stratum", "--psu", "psu"),
        *(
            "--stan",
            STAN_FOLDER / "examples" / "shares.stan",
            "--data",
            "K=max(y)",
            "--data",
            "y=group",
        ),
        *("--report", "p", "--format", "csv"),
    )
    totals = gaps.groupby("group")["w"].sum()
    np.testing.assert_allclose(done.table["mean"], totals / totals.sum(), atol=0.005)
    assert "291 of 300 rows" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--joint --family poisson", "--family does not go with --joint"),
        ("--selection age", "--selection does not go with"),
        ("--stan model.stan", "either as --formula"),
        ("--compare", "each of several models"),
        ("--formula y~1 --ratios", "Several --formula"),
        ("--reference 3", "goes with --curve"),
        ("--subgroups group", "needs one --term"),
        ("--save table.pdf", "ends in one of"),
        ("--means --save table.docx", "--save goes with"),
        ("--joint-test age --against 0", "--against goes with"),
    ],
)
def test_options_that_would_be_ignored_are_refused(fit_files, people, options, message):
    done = fit_files(people, *options.split())
    assert (done.status, done.out) == (1, "")
    assert message in done.err


def test_a_trend_over_text_needs_its_order(fit_files, people):
    options = ["--family", "bernoulli", "--contrast", "trend(group)"]
    assert "factor(group, levels=" in fit_files(people, *options, **LOGISTIC).err

    def slope(levels):
        formula = LOGISTIC["formula"].replace("group", f"factor(group, levels={list(levels)})")
        return fit_files(people, *options, **LOGISTIC | {"formula": formula}).table["mean"][0]

    assert slope("abc") == pytest.approx(-slope("cba"), rel=0.05)


def test_imputations_suit_the_subgroups_and_leave_skipped_questions(fit_files, people):
    asked = people["age"] > people["age"].median()
    gaps = people.assign(
        asked=asked * 1, dose=people["id"].mod(5).where(asked & (people["id"] % 7 > 0))
    )
    options = ["--impute", "dose", "--imputations", "2", "--term", "dose", "--subgroups", "group"]
    options += ["--asked", "dose=asked == 1"]
    table = fit_files(gaps, *options, formula="y ~ dose").table
    design = sb.Design(gaps, "w", "stratum", "psu")
    models = ["y ~ dose", "y ~ dose * C(group)"]
    completed = sb.impute(design, ["dose"], 2, formula=models, asked={"dose": "asked == 1"})
    expected = sb.subgroups(sb.fit("y ~ dose", completed), "dose", "group")
    assert table["n"][0] == asked.sum()
    np.testing.assert_allclose(table["upper"], expected.data["upper"])
    assert not any("did not allow" in note for note in expected.notes)
