import pandas as pd
import pytest

from svybayes.simulation.performance import (
    list_failures,
    summarise,
    summarise_agreement,
    summarise_curves,
)
from svybayes.studies.pages import SimulationResults, with_error, with_errors


def written(folder, estimates):
    (folder / "toy").mkdir()
    tables = {"summary": summarise, "curves": summarise_curves, "failures": list_failures}
    for name, make in (tables | {"agreement": summarise_agreement}).items():
        make(estimates).to_csv(folder / "toy" / f"{name}.csv", index=False)
    return SimulationResults(folder, "toy")


@pytest.fixture
def study(tmp_path):
    """A curve of one point, at two sizes, with one failure."""
    estimates = pd.DataFrame(
        {
            "scenario": "s",
            "method": "equal",
            "size": [10, 10, 10, 20, 20, 20],
            "replication": [1, 2, 3] * 2,
            "target": "curve",
            "x": 0.0,
            "truth": 0.0,
            "estimate": [1, 3, None, 0.1, 0.2, 0.3],
            "failure": [None, None, "StanError: see /home/me/out.txt", None, None, None],
        }
    )
    return written(tmp_path, estimates)


def test_the_account_counts_failures_without_quoting_their_paths(study):
    text = study.account()
    assert "3 replications" in text
    assert "6 samples and 6 analyses of them, of which **1 failed**" in text
    assert text.endswith("- Stan stopped with an error: 1 at size 10.")
    assert "/home" not in text


def test_the_report_quotes_the_smallest_and_largest_sizes(study):
    report = study.curve_report(str.upper, "n")
    assert (report["smallest"], report["largest"]) == (10, 20)
    assert report["equal_mse_first"] == 5
    assert report["equal_bias_last"] == pytest.approx(0.2)
    assert report["errors"].iloc[0].tolist() == ["EQUAL", "10", "2.00 (1.00)", "5.00 (4.00)"]


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [(0.12345, 0.00234, "0.1235 (0.0023)"), (512.3, 140, "512 (140)"), (1, 0, "1 (0)")],
)
def test_a_value_is_rounded_by_its_error(value, mcse, text):
    assert with_error(value, mcse) == text


def test_a_column_shares_its_decimals_and_hides_no_error():
    rows = pd.DataFrame(
        {
            "column": ["a", "a", "a", "b", "c"],
            "value": [1.23456, -0.00001, 1, 87.64, 1],
            "mcse": [0.0234, 0.00061, 0, 3.14, 0],
        }
    )
    cells = ["1.2346 (0.0234)", "0.0000 (0.0006)", "1.0000 (0.0000)", "87.6 (3.1)", "1 (0)"]
    assert with_errors(rows, "column") == cells


def test_arranging_sorts_by_the_levels_given(study):
    study.arrange(measure=["mse", "failed", "bias"])
    assert study.summary["measure"].unique().tolist() == ["mse", "failed", "bias"]


@pytest.mark.parametrize(
    ("by_stan", "of", "shown", "said"),
    [
        (5, 5, 4, "Stan fitted every replication"),
        (30, 40, 4, "Stan fitted the first 30 replications"),
        (29, 40, 3, "fast path's**, because Stan fitted only the first 29"),
        (0, 40, 3, "Stan fitted none"),
    ],
)
def test_a_chapter_shows_one_engine_and_says_which(tmp_path, by_stan, of, shown, said):
    rows = [("mine", number, 4.0) for number in range(1, by_stan + 1)]
    rows += [("mine_fast", number, 3.0) for number in range(1, of + 1)]
    estimates = pd.DataFrame(rows, columns=["method", "replication", "estimate"]).assign(
        scenario="s", size=10, target="curve", x=0.0, truth=0.0, failure=None
    )
    study = written(tmp_path, estimates)
    assert study.curves[["method", "mean"]].to_numpy().tolist() == [["mine", shown]]
    assert study.value("bias", "mine") == shown
    assert pd.isna(study.value("bias", "mine", scenario="not run"))
    assert said in study.agreement()
    assert (f"not Stan's rests on all {of}" in study.agreement()) == (0 < by_stan < of)
    [row] = study.beside({"method": ("Method", str)}, {"bias": "Bias"}).to_dict("records")
    assert row.get("Bias, Stan") == ("4 (0)" if by_stan else None)
    assert row["Bias, fast path"] == "3 (0)"
