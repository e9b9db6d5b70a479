import json
import subprocess
import sys
from dataclasses import asdict
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.engine import compile_program

COLUMNS = "term estimate mean sd lower upper design_se unadjusted_sd deff df ess_bulk r_hat"
REFERENCE = pd.read_csv(Path(__file__).parents[1] / "reference" / "survey.csv").set_index("case")


def design_of(frame):
    return sb.Design(frame, "w", "stratum", "psu")


def assert_same(printed, table):
    numbers = table.select_dtypes("number")
    np.testing.assert_allclose(printed[numbers.columns], numbers, rtol=1e-9)


def assert_agrees_with_r(table, case, tolerance):
    expected = REFERENCE.loc[case]
    table = table[: len(expected)]
    np.testing.assert_allclose(table["design_se"], expected["se"], rtol=tolerance)
    assert (
        abs(table["mean"].array - expected["estimate"].array) < 0.1 * expected["se"].array
    ).all()
    assert table["df"].tolist() == expected["df"].tolist()


def test_the_installed_command_reproduces_r_on_nsduh_without_an_activated_environment(data_file):
    command = [
        *(Path(sys.executable).with_name("svybayes"), "fit", data_file("dat14.rda")),
        *("--formula", "CIGMON ~ AMDEY2_U", "--family", "bernoulli", "--weights", "ANALWT_C"),
        *("--strata", "VESTR", "--psu", "VEREP", "--domain", "CATAG6 > 1", "--format", "csv"),
    ]
    bare = {"PATH": "/usr/bin:/bin", "SVYBAYES_CACHE": str(compile_program("bernoulli").parent)}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=bare)
    table = pd.read_csv(StringIO(done.stdout))
    assert table.columns[:12].tolist() == COLUMNS.split()
    assert table["term"].tolist() == ["Intercept", "AMDEY2_U"]
    assert_agrees_with_r(table, "nsduh", 0.01)
    assert (table["ess_bulk"] > 1000).all()
    assert "41,671 of 55,271 rows used" in done.stderr


@pytest.mark.parametrize(
    ("case", "file", "formula", "options", "tolerance"),
    [
        (
            "api_two_stage_fpc",
            "api.rda",
            "api00 ~ ell + meals",
            "--table apiclus2 --weights pw --psu dnum,snum --fpc fpc1 --fpc fpc2",
            0.01,
        ),
        (
            "nhanes2_fay",
            "nhanes2fay.csv",
            "diabetes ~ weight + female",
            "--family bernoulli --weights finalwgt --replicates fay_[0-9]+ --replicate-type fay "
            "--fay-rho 0.3",
            0.03,
        ),
        (
            "acs_sdr",
            "phsample.RData",
            "WKHP ~ AGEP + C(SEX)",
            "--table dpus --weights PWGTP --replicates PWGTP[0-9]+ --replicate-type other "
            "--multiplier 0.05 --domain AGEP>=18",
            0.03,
        ),
    ],
)
def test_design_options_reach_the_design(run, data_file, case, file, formula, options, tolerance):
    done = run("fit", data_file(file), "--formula", formula, *options.split(), "--format", "csv")
    assert_agrees_with_r(done.table, case, tolerance)


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from svybayes.cli import app; app(['fit', '--help'], standalone_mode=False);"
        "print('loaded:', *{'numpy', 'pandas', 'scipy'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "--formula" in done.stdout
    assert done.stdout.endswith("loaded:\n")


def test_the_three_formats_show_the_librarys_summary(fit_files, people):
    options = ["--level", "0.8", "--seed", "7", "--domain", "age > 25", "--domain", "age < 75"]
    domain = "age > 25 and age < 75"
    expected = sb.fit("y ~ age", design_of(people), domain=domain, seed=7).summary(0.8)
    assert_same(fit_files(people, *options).table, expected)
    assert_same(pd.DataFrame(json.loads(fit_files(people, *options, form="json").out)), expected)
    text = fit_files(people, *options, form="table").out
    assert f"{len(people.query(domain))} of 300 rows used" in text
    row = next(line for line in text.splitlines() if line.startswith("age"))
    assert float(row.split()[1]) == pytest.approx(expected["mean"][1], abs=1e-3)


@pytest.fixture(scope="module")
def illness(people):
    return sb.fit("ill ~ age + group", design_of(people), family="bernoulli")


@pytest.mark.parametrize(
    ("options", "ask"),
    [
        ("--ratios", lambda fit: fit.ratios()),
        ("--contrast 10*age --ratios", lambda fit: fit.contrast("10*age", exponentiate=True)),
        ("--joint-test group", lambda fit: pd.DataFrame([asdict(fit.joint_test("group"))])),
        ("--means --by group", lambda fit: fit.means("group")),
        ("--standardised-means --by group", lambda fit: fit.means("group", standardised=True)),
        ("--effects", lambda fit: fit.marginal_effects()),
        ("--effect age=40,70", lambda fit: fit.marginal_effects({"age": (40, 70)})),
        ("--curve age --by group", lambda fit: fit.curve("age", "group")),
    ],
)
def test_each_answer_is_the_librarys(fit_files, people, illness, options, ask):
    done = fit_files(people, "--family=bernoulli", *options.split(), formula="ill ~ age + group")
    assert_same(done.table, ask(illness))


def test_predictions_for_another_file(fit_files, people, illness, tmp_path):
    rows = pd.DataFrame({"age": [30, 60], "group": ["c", "a"]})
    rows.to_csv(tmp_path / "new.csv", index=False)
    options = ["--family=bernoulli", "--predict", tmp_path / "new.csv"]
    assert_same(
        fit_files(people, *options, formula="ill ~ age + group").table, illness.predict(rows)
    )


def test_a_tight_prior_holds_its_term(fit_files, people):
    table = fit_files(people, "--prior", "age = normal(-2, 0.00001)").table
    assert table["mean"][1] == pytest.approx(-2, abs=1e-4)


def test_joined_cycles_are_the_stacked_sample(fit_files, people, tmp_path):
    halves = [people[:150], people[150:]]
    options = ["--files-are", "cycles", "--on", "id"]
    for i, half in enumerate(halves):
        half[["id", "y"]][::-1].to_csv(tmp_path / f"exam{i}.csv", index=False)
        options += ["--join", tmp_path / f"exam{i}.csv"]
    pooled = fit_files([half.drop(columns="y") for half in halves], *options).table
    whole = fit_files(people).table
    np.testing.assert_allclose(pooled[["design_se", "df"]], whole[["design_se", "df"]], rtol=1e-6)


def test_imputations_pool_alike_however_they_are_stored(fit_files, people):
    rng = np.random.default_rng(3)
    values = [(people["y"] + rng.normal(size=300)).round(4) for _ in range(3)]
    copies = [people.assign(y=y, copy=i + 1) for i, y in enumerate(values)]
    expected = sb.fit("y ~ age", [design_of(copy) for copy in copies]).summary()
    original = people.assign(y=people["y"].mask(people["id"] < 50), copy=0)
    wide = people.drop(columns="y").assign(pv10=values[2], pv1=values[0], pv2=values[1])
    assert_same(fit_files(copies, "--files-are", "imputations").table, expected)
    assert_same(fit_files(pd.concat([original, *copies]), "--imputation", "copy").table, expected)
    assert_same(fit_files(wide, "--plausible-values", "y=pv[0-9]+").table, expected)


def test_fitted_means_average_the_model_and_not_the_outcome(fit_files, people):
    people = people.assign(old=(people["age"] > people["age"].median()) * 1)
    fit = sb.fit("y ~ age", design_of(people))
    printed = fit_files(people, "--means", "--fitted", "--by", "old").table
    assert_same(printed, fit.means("old", fitted=True))
    assert not np.allclose(printed["mean"], fit.means("old")["mean"])


def test_out_writes_a_folder_once(fit_files, people, tmp_path):
    printed = fit_files(people, "--out", tmp_path / "result", "--means").table
    assert_same(pd.read_csv(tmp_path / "result" / "means.csv"), printed.drop(columns="note"))
    before = (tmp_path / "result" / "summary.csv").read_text()
    again = fit_files(people, "--out", tmp_path / "result", "--seed", "2")
    assert (again.status, again.out) == (1, "")
    assert "not empty" in again.err
    assert (tmp_path / "result" / "summary.csv").read_text() == before


def with_cell(column, value):
    def change(frame):
        return frame.assign(**{column: frame[column].astype(object).mask(frame["id"] == 4, value)})

    return change


@pytest.mark.parametrize(
    ("change", "formula", "options", "words"),
    [
        (None, "y ~ Age", "", ["'Age'", "Did you mean 'age'"]),
        (with_cell("w", -1), "y ~ age", "", ["'w'", "negative", "row 5"]),
        (with_cell("w", None), "y ~ age", "", ["'w'", "missing", "row 5"]),
        (with_cell("w", "heavy"), "y ~ age", "", ["'w'", "'heavy'", "row 5"]),
        (with_cell("age", "refused"), "y ~ age", "", ["'age'", "'refused'", "--missing"]),
        (with_cell("ill", 9), "ill ~ age", "--family bernoulli", ["0 or 1", "9", "I(ill == 1)"]),
        (with_cell("stratum", 77), "y ~ age", "", ["77", "--lonely-psu"]),
        (None, "y ~ age + I(2 * age)", "", ["collinear", "'age'"]),
        (None, "y ~ age", "--domain stratum==1&psu==1", ["not estimable", "single PSU"]),
        (None, "y ~ age", "--family logistic", ["no family", "bernoulli"]),
        (None, "y ~ C(psu) * group", "--domain psu<2|group!='c'", ["combination", "Merge levels"]),
        (
            with_cell("group", "Refused"),
            "C(group, levels=['a', 'b', 'c', 'Refused']) ~ age",
            "--family ordinal",
            ["--missing 'Refused'"],
        ),
        (None, "y ~ age", "--level 95", ["between 0 and 1"]),
        (None, "y ~ age", "--prior age=cauchy(0,1)", ["normal(MEAN, SD)"]),
        (None, "y ~ age", "--means --effects", ["one table at a time"]),
        (None, "y ~ age", "--by group", ["--domain"]),
        (None, "y ~ age", "--on id", ["--join"]),
        (None, "y ~ age", "--imputation id", ["300 values"]),
        (None, "y ~ age", "--plausible-values y=pv", ["two or more columns"]),
        (None, "y ~ age", "--cycle-shares 1,2", ["--files-are cycles"]),
        (lambda frame: [frame, frame], "y ~ age", "", ["--files-are"]),
    ],
)
def test_a_refusal_names_its_cause_and_prints_no_table(
    fit_files, people, change, formula, options, words
):
    done = fit_files(change(people) if change else people, *options.split(), formula=formula)
    assert (done.status, done.out) == (1, "")
    assert [word for word in words if word not in done.err] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--means --by Age", "Did you mean 'age'"),
        ("--curve Age", "Did you mean 'age'"),
        ("--effect Age=40,70", "Did you mean 'age'"),
        ("--predict renamed.csv", "--predict has no column 'age'. Did you mean 'AGE'"),
        ("--group-means renamed.csv", "--group-means has no column 'group'"),
        ("--group-means file0.csv --counts W", "--group-means has no column 'W'"),
    ],
)
def test_a_misspelt_question_is_refused_before_the_fit(
    fit_files, people, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("svybayes.fit", lambda *_, **__: pytest.fail("The model was fitted."))
    people.rename(columns=str.upper).to_csv("renamed.csv", index=False)
    assert message in fit_files(people, *options.split(), formula="y ~ age + (1 | group)").err


def test_a_word_can_be_declared_missing(fit_files, people):
    done = fit_files(with_cell("age", "refused")(people), "--missing", "refused")
    assert "299 of 300 rows used" in done.err


def test_a_fit_that_did_not_converge_prints_no_table(fit_files, people, monkeypatch):
    monkeypatch.setattr("svybayes.engine.diagnostics.MIN_ESS", 10**6)
    done = fit_files(people, "--algorithm", "nuts")
    assert (done.status, done.out) == (1, "")
    assert "did not converge" in done.err


def test_a_joined_subsample_keeps_the_design_and_takes_missing_codes(fit_files, people, tmp_path):
    measured = people["id"] % 2 == 0
    people.loc[measured, ["id", "w"]].to_csv(tmp_path / "weights.csv", index=False)
    main = people.drop(columns="w").assign(age=people["age"].mask(people["id"] == 4, 999))
    options = ["--join", tmp_path / "weights.csv", "--on", "id", "--missing", "age=999"]
    assert "missing value" in fit_files(main, *options).err
    assert "no column 'aeg'" in fit_files(main, *options, "--missing", "aeg=1").err
    expected = people.assign(w=people["w"] * (measured & (people["id"] != 4)))
    table = sb.fit("y ~ age", design_of(expected)).summary()
    assert_same(fit_files(main, *options, "--subsample").table, table)
