import json

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb


@pytest.fixture
def describe(run, people, tmp_path):
    people.to_csv(tmp_path / "people.csv", index=False)
    declared = ["--weights", "w", "--strata", "stratum", "--psu", "psu"]
    return lambda *options: run("describe", tmp_path / "people.csv", *declared, *options)


@pytest.fixture(scope="module")
def design(people):
    return sb.Design(people, "w", "stratum", "psu")


def test_one_command_stacks_several_of_the_librarys_tables(describe, design):
    found = describe(
        *("--mean", "age, maximum(age, 50)", "--proportion", "old", "--total", "1"),
        *("--ratio", "age,w", "--median", "age", "--quantile", "age", "--probabilities", "0.9"),
        *("--crosstab", "old,psu", "--assign", "old = age >= 60", "--by", "group"),
        *("--domain", "age > 25", "--level", "0.9", "--moe", "--format", "csv"),
    ).table
    design = design.assign(old="age >= 60").subset("age > 25")
    expected = {
        "mean": sb.mean(["age", "maximum(age, 50)"], design, by="group"),
        "proportion": sb.proportion("old", design, by="group"),
        "total": sb.total("1", design, by="group"),
        "ratio": sb.ratio("age", "w", design, by="group"),
        "median": sb.quantile("age", design, by="group"),
        "quantile": sb.quantile("age", design, 0.9, by="group"),
        "crosstab": sb.crosstab("old", "psu", design, by="group"),
    }
    tables, columns = dict(iter(found.groupby("table"))), ["estimate", "lower", "moe", "n"]
    assert_allclose(tables.pop("crosstab_test")["p_value"], expected["crosstab"].test()["p_value"])
    assert set(tables) == set(expected)
    for name, estimates in expected.items():
        assert_allclose(tables[name][columns], estimates.summary(0.9, moe=True)[columns])


def test_standardised_contrasts_as_json(describe, design):
    options = ["--standardise", "age=us2000:20,50<80", "--standardise", "psu=0:1,1:1,2:2"]
    outcome = describe(
        "--mean", "w", "--by", "group", "--contrast", "a - b", *options, "--format", "json"
    )
    standard = {"age": sb.us_standard_2000([20, 50], 80), "psu": {0: 1, 1: 1, 2: 2}}
    expected = sb.mean("w", design, by="group", standardise=standard).contrast("a - b").iloc[0]
    first, *_, last = json.loads(outcome.out)
    assert (last["table"], first["p_value"]) == ("mean_contrasts", None)
    assert last["design_se"] == pytest.approx(expected["design_se"])


def test_tables_are_printed_and_written(describe, design, tmp_path):
    options = ["--table-one", "age,C(psu)", "--median", "age", "--by", "group", "--mean", "age"]
    outcome = describe(*options, "--out", tmp_path / "out", "--document", "tex")
    assert repr(sb.table_one(["age", "C(psu)"], design, by="group", median="age")) in outcome.out
    assert f"{sb.mean('age', design, by='group').summary()['estimate'][0]:.2f}" in outcome.out
    names = {
        "mean.csv",
        "mean.tex",
        "table_one.csv",
        "table_one.tex",
        "exclusions.csv",
        "design.json",
    }
    assert {file.name for file in (tmp_path / "out").iterdir()} == names
    assert describe(*options, "--out", tmp_path / "out").status == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by group", "Ask for a table"),
        ("--mean age --ratio age", "two variables"),
        ("--mean age --total agee", "Did you mean 'age'"),
        ("--total age --standardise group=a:1", "--standardise is for"),
        ("--mean age --nchs", "--nchs goes with"),
        ("--median age --probabilities 0.9", "--probabilities goes with --quantile"),
        ("--quantile age --probabilities=", "--probabilities is empty"),
        ("--mean age --interval logit", "--interval goes with --proportion"),
        ("--mean age --times 12", "--times goes with --survival"),
        ("--mean age --document docx", "--document goes with --out"),
        ("--table-one age --contrast a", "compare estimates"),
    ],
)
def test_a_refusal_prints_no_table(describe, options, message):
    outcome = describe(*options.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_a_workbook_has_the_margins_of_error_as_numbers(describe, design, tmp_path):
    options = ["--mean", "age", "--crosstab", "age > 50,psu", "--by", "group", "--moe", "--cv"]
    describe(*options, "--save", tmp_path / "all.xlsx")
    book = openpyxl.load_workbook(tmp_path / "all.xlsx")
    assert book.sheetnames[:4] == ["Contents", "Table 1", "Table 2", "Table 3"]
    expected = sb.mean("age", design, by="group").summary(moe=True, cv=True).iloc[0]
    *_, moe, cv = (cell.value for cell in book["Table 1"][3])
    assert (moe, cv) == pytest.approx((expected["moe"], 100 * expected["cv"]))
    assert "CV (%)" in [cell.value for cell in book["Table 2"][3]]
    assert {"moe", "cv"} <= {cell.value for cell in book["Table 2 numbers"][1]}


def test_no_table_or_file_gives_a_suppressed_proportion_away(describe, design, tmp_path):
    asked = ["--assign", "old = w > 125", "--by", "age > 76", "--nchs", "--proportion", "old"]
    others = ["--mean", "100 * old,age", "--total", "C(old)", "--format", "json"]
    outcome = describe(*asked, *others, "--out", tmp_path / "out", "--document", "xlsx")
    verdicts = sb.proportion("w > 125", design, by="age > 76").summary(nchs=True)["nchs"]
    assert (verdicts == "suppress").tolist() == [False, True]
    printed = pd.DataFrame(json.loads(outcome.out))
    files = [pd.read_csv(tmp_path / "out" / f"{x}.csv") for x in ("proportion", "mean", "total")]
    sheets = [pd.read_excel(file, "Numbers") for file in (tmp_path / "out").glob("*.xlsx")]
    for table in (printed, pd.concat(files), pd.concat(sheets)):
        hidden = table["age > 76"] & (table["variable"] != "age")
        assert (table["estimate"].isna() == hidden).all()
        assert table.loc[hidden, ["lower", "count"]].isna().all(axis=None)
        assert "population" not in table
    assert "could give them away" in describe(*asked, "--table-one", "old").err
    assert (
        "could give them away"
        in describe(*asked, "--proportion", "psu", "--crosstab", "old,psu").err
    )
    cells = describe(*asked, "--crosstab", "old,psu", "--format", "csv").table
    assert cells.loc[cells["age > 76"] & (cells["table"] == "crosstab"), "estimate"].isna().all()


def test_no_margin_or_exclusion_gives_a_small_count_away(describe, tmp_path):
    asked = ["--assign", "old = age > 76", "--assign", "heavy = w > 125", "--min-count", "10"]
    for margin in ("heavy", "old"):
        typed = ["--crosstab", "heavy,old", "--proportion", margin, "--domain", "psu == 1"]
        assert "could give them away" in describe(*asked, *typed).err
    assert "nothing to show" in describe(*asked, "--total", "1", "--domain", "id < 3").err
    describe("--total", "1", "--domain", "age > 76", "--min-n", "500", "--out", tmp_path / "out")
    assert "population" not in pd.read_csv(tmp_path / "out" / "exclusions.csv")


def test_rows_that_a_missing_value_keeps_out_of_the_domain_are_counted(describe, people):
    options = ("--assign", "late = where(age > 40, age, None)", "--domain", "late != 50")
    done = describe("--mean", "y", "--total", "y", *options, "--format", "csv")
    assert done.err.count(f"only for a missing late: {(people['age'] <= 40).sum()} rows") == 1
    assert "(is.na(late) or ...)" in done.err


def test_labels_reach_the_tables_for_a_paper(describe, tmp_path):
    label = ("--label", "age=Age, years")
    assert "Age, years, mean (SD)" in describe("--table-one", "age", *label).out
    describe("--mean", "age", *label, "--save", tmp_path / "means.html")
    assert "Mean: Age, years" in (tmp_path / "means.html").read_text("utf-8")
    assert "--label is for" in describe("--mean", "age", *label).err
    assert "no column 'agee'" in describe("--table-one", "age", "--label", "agee=Age").err
