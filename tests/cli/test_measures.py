import pytest
from numpy.testing import assert_allclose

import svybayes as sb


@pytest.fixture
def describe(run, people, tmp_path):
    people.to_csv(tmp_path / "people.csv", index=False)
    declared = ["--weights", "w", "--strata", "stratum", "--psu", "psu", "--format", "csv"]
    return lambda *options: run("describe", tmp_path / "people.csv", *declared, *options)


def test_the_command_gives_the_librarys_measures(describe, people, tmp_path):
    found = describe(
        *("--sd", "age", "--correlation", "age,w", "--inequality", "age", "--poverty", "age"),
        *("--measure", "gap,share(0.9, 1),concentration,lorenz,rate", "--rank-by", "w"),
        *("--probabilities", "0.4", "--relative", "0.8", "--median-of", "sample"),
        *("--median", "age", "--interval", "replicated", "--domain", "age > 25", "--by", "group"),
        *("--contrast", "group[b] - group[a]", "--out", tmp_path / "out"),
    ).table
    design, by = sb.Design(people, "w", "stratum", "psu").subset("age > 25"), {"by": "group"}
    line = {"relative": 0.8, "median_of": "sample"}
    expected = {
        "sd": sb.sd("age", design, **by),
        "correlation": sb.correlation(["age", "w"], design, **by),
        "share_0.9_1": sb.inequality("age", design, "share(0.9, 1)", **by),
        "concentration": sb.inequality("age", design, "concentration", rank_by="w", **by),
        "lorenz": sb.inequality("age", design, "lorenz", probabilities=[0.4], **by),
        "poverty_gap": sb.poverty("age", design, "gap", **line, **by),
        "poverty_rate": sb.poverty("age", design, **line, **by),
        "median": sb.quantile("age", design, interval="replicated", **by),
    }
    tables, columns = dict(iter(found.groupby("table"))), ["estimate", "design_se", "lower"]
    for name, estimates in expected.items():
        assert_allclose(tables[name][columns], estimates.summary()[columns])
        difference = estimates.contrast("group[b] - group[a]")
        assert_allclose(tables[f"{name}_contrasts"][columns], difference[columns])
        assert (tmp_path / "out" / f"{name}.csv").exists()


def test_a_poverty_rate_is_suppressed_with_the_measures_that_rest_on_the_same_few(describe):
    options = ("--poverty", "age", "--line", "22", "--measure", "rate,gap", "--by", "group")
    few = describe(*options).table["count"].min()
    table = describe(*options, "--min-count", int(few) + 1).table
    hidden = table["estimate"].isna().groupby(table["table"]).sum()
    assert hidden["poverty_gap"] == hidden["poverty_rate"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mean age --line 5", "--line goes with --poverty"),
        ("--inequality age --measure gap", "--measure gap goes with --poverty"),
        ("--inequality age --rank-by w", "--rank-by goes with --measure concentration"),
        ("--poverty age", "(--line)"),
        ("--poverty age --line 30 --measure depth", "'rate', 'gap'"),
        ("--poverty age --relative 0.6 --domain age>30", "(--median-of)"),
        ("--proportion age>30 --interval replicated", "goes with --median or --quantile"),
        ("--sd age --standardise group=a:1,b:1,c:1", "--standardise is for"),
    ],
)
def test_refusals(describe, options, message):
    assert message in describe(*options.split()).err
