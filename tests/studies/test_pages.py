import pandas as pd
import pytest

from svybayes.simulation.performance import list_failures, summarise, summarise_curves
from svybayes.studies.pages import SimulationResults, with_error, with_errors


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
    (tmp_path / "toy").mkdir()
    tables = {"summary": summarise, "curves": summarise_curves, "failures": list_failures}
    for name, make in tables.items():
        make(estimates).to_csv(tmp_path / "toy" / f"{name}.csv", index=False)
    return SimulationResults(tmp_path, "toy")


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


def test_the_agreement_counts_only_the_fits_that_a_sampler_made(tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("summary", "curves", "failures"):
        (tmp_path / "mine" / f"{name}.csv").write_text("method\n")
    rows = ["adjusted,3,6,0,0,1", "equal,3,6,1,0.02,0.96", "unadjusted,3,6,0,0.07,1.01"]
    text = "\n".join(["method,replications,fits,unfinished,gap,width", *rows])
    (tmp_path / "mine" / "agreement.csv").write_text(text)
    said = SimulationResults(tmp_path, "mine").agreement()
    for part in [
        "first 3 rep",
        "on 11 fits",
        "**7% of",
        "**4.0%**",
        "closed form",
        "finish 1 more",
    ]:
        assert part in said
