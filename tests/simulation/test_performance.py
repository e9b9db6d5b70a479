import numpy as np
import pandas as pd
import pytest

from svybayes.simulation.performance import summarise, summarise_curves

CELL = {"scenario": "s", "size": 10, "method": "m", "failure": None}


def measures(estimates, target):
    return summarise(estimates).query("target == @target").set_index("measure")


def curves(errors):
    """Estimates of a curve whose truth is 1, from errors by replication and grid point."""
    replication, x = np.indices(errors.shape).reshape(2, -1)
    columns = {"replication": replication, "x": x, "truth": 1.0, "estimate": 1 + errors.ravel()}
    return pd.DataFrame({**CELL, "target": "curve", **columns})


def test_a_parameters_measures_match_a_hand_calculation():
    slope = {
        "target": "slope",
        "truth": [1.0, 1.0, 2.0, 2.0],
        "estimate": [0.0, -2.0, 3.0, 1.0],
        "covered": [True, True, True, False],
        "width": [1.0, 2.0, 3.0, 4.0],
        "deff": 2.0,
    }
    joint = {"target": "joint", "covered": [True, False, False, False]}
    estimates = pd.concat(
        pd.DataFrame({**CELL, "replication": range(4), **t}) for t in (slope, joint)
    )

    assert list(summarise(estimates)) == [
        *("scenario", "size", "method", "target", "measure", "value", "mcse", "replications")
    ]
    result = measures(estimates, "slope")
    assert result["value"].to_dict() == pytest.approx(
        {"bias": -1, "mse": 3, "coverage": 0.75, "width": 2.5, "deff": 2, "failed": 0}
    )
    assert result["mcse"].to_dict() == pytest.approx(
        {"bias": (2 / 3) ** 0.5, "mse": 2, "coverage": 0.25, "width": (5 / 12) ** 0.5}
        | {"deff": 0, "failed": 0.25}
    )
    assert measures(estimates, "joint")["value"].to_dict() == {"coverage": 0.25, "failed": 0}


def test_a_curves_biases_of_opposite_sign_do_not_cancel():
    estimates = curves(np.array([[1.0, -4.0], [3.0, 2.0]]))
    result = measures(estimates, "curve")["value"]
    assert (result["bias"], result["mse"]) == (1.5, 7.5)
    points = summarise_curves(estimates)
    assert points[["bias", "bias_mcse", "mse", "mean"]].to_numpy() == pytest.approx(
        np.array([[2, 1, 5, 3], [-1, 3, 10, 0]])
    )


@pytest.mark.parametrize("bias", [(2, 1, -2), (0, 0, 0)])
def test_a_curves_monte_carlo_errors_match_the_errors_of_repeated_studies(bias):
    studies, replications = 400, 30
    rng = np.random.default_rng(1)
    # Errors along a curve move together, as when its slope is misjudged.
    shared = rng.normal(size=(studies, replications, 1)) * [1, 0.5, -1]
    errors = bias + shared + 0.1 * rng.normal(size=(studies, replications, 3))
    summary = summarise(pd.concat(curves(e).assign(size=i) for i, e in enumerate(errors)))
    truths = {"bias": np.abs(bias).mean(), "mse": np.square(bias).mean() + 0.75 + 0.01}
    for measure, truth in truths.items():
        rows = summary[summary["measure"] == measure]
        actual = np.sqrt(np.mean((rows["value"] - truth) ** 2))
        reported = np.sqrt(np.mean(rows["mcse"] ** 2))
        assert reported == pytest.approx(actual, rel=3 / np.sqrt(2 * studies))


def test_a_method_that_always_fails_still_appears():
    failed = pd.DataFrame({**CELL, "method": "broken", "replication": [0, 1], "failure": "why"})
    rows = summarise(pd.concat([curves(np.ones((2, 2))), failed])).query("method == 'broken'")
    assert rows[["measure", "value", "replications"]].to_numpy().tolist() == [["failed", 1, 2]]


@pytest.mark.parametrize("covered", [[1] * 10, [0] * 10, [0] + [1] * 9])
def test_a_unanimous_proportion_has_the_error_that_one_exception_gives(covered):
    rows = pd.DataFrame({"covered": covered, "replication": range(10)}).assign(
        scenario="s", size=5, method="m", target="a", truth=0.0, estimate=1.0, failure=None
    )
    errors = summarise(rows).set_index("measure")["mcse"]
    assert errors[["coverage", "failed", "mse"]].tolist() == pytest.approx([0.1, 0.1, 0])


def test_failures_are_counted_for_a_scenarios_own_targets_and_for_one_that_has_none():
    rows = pd.DataFrame(
        {"scenario": ["a", "b", "c"], "target": ["x", "y", None], "failure": [None, None, "why"]}
    ).assign(size=5, method="m", replication=1, truth=0.0, estimate=1.0)
    failed = summarise(rows).query("measure == 'failed'").set_index(["scenario", "target"])
    assert failed["value"].to_dict() == {("a", "x"): 0, ("b", "y"): 0, ("c", "x"): 1, ("c", "y"): 1}
