from functools import cache
from types import SimpleNamespace

import pandas as pd
import pytest

from svybayes.errors import ConvergenceError, SvybayesError
from svybayes.simulation.cases import list_cases
from svybayes.simulation.performance import list_failures, summarise, summarise_agreement
from svybayes.simulation.stages import fit_samples

SETTINGS = {"scenarios": ["b", "a"], "sizes": [20, 5]}


def toy_study(refuse=lambda case: None):
    """Estimate a mean. Two methods share one fit, and a third has its own."""

    def estimators(case, sample, truth):
        @cache
        def shared():
            refuse(case)
            return truth.assign(estimate=sample["size"].mean())

        return {
            "mean": shared,
            "shrunk": lambda: shared().assign(estimate=lambda rows: rows["estimate"] / 2),
            "median": lambda: truth.assign(estimate=sample["size"].median()),
        }

    return SimpleNamespace(
        population=lambda case: pd.DataFrame({"size": case.rng("population").normal(size=100)}),
        truth=lambda case, units: pd.DataFrame({"target": ["mu"], "truth": units["size"].mean()}),
        sample=lambda case, units: units.sample(case.size, random_state=case.rng("sample")),
        estimators=estimators,
    )


def run(study, *batches):
    estimates = []
    for batch in batches:
        cases = list_cases(1, "toy", SETTINGS, batch)
        populations = list(map(study.population, cases))
        samples, truths = (map(stage, cases, populations) for stage in (study.sample, study.truth))
        estimates.append(fit_samples(study, cases, samples, truths))
    return pd.concat(estimates).reset_index()


def test_batches_do_not_change_the_summary():
    whole = summarise(run(toy_study(), range(1, 6)))
    split = summarise(run(toy_study(), [5], [1, 2], [3, 4]))
    pd.testing.assert_frame_equal(whole, split, check_exact=True)


def test_each_case_keeps_its_own_population_and_sample():
    study = toy_study()
    estimates = run(study, [1, 2]).query("method == 'mean'")
    for case, row in zip(
        list_cases(1, "toy", SETTINGS, [1, 2]), estimates.itertuples(), strict=True
    ):
        population = study.population(case)
        assert (row.scenario, row.size, row.replication) == case.key
        assert row.truth == population["size"].mean()
        assert row.estimate == study.sample(case, population)["size"].mean()


def test_a_refused_fit_is_recorded_for_every_method_that_shares_it():
    def refuse(case):
        if case.key == ("a", 5, 2):
            raise ConvergenceError("R-hat is 1.4.")

    estimates = run(toy_study(refuse), range(1, 5))
    assert list_failures(estimates).to_numpy().tolist() == [
        ["a", 5, method, 2, "ConvergenceError: R-hat is 1.4."] for method in ("mean", "shrunk")
    ]
    cell = summarise(estimates).query("scenario == 'a' and size == 5")
    cell = cell.set_index(["measure", "method"])
    assert cell.loc["failed", "value"].to_dict() == {"mean": 0.25, "median": 0, "shrunk": 0.25}
    assert cell.loc["bias", "replications"].to_dict() == {"mean": 3, "median": 4, "shrunk": 3}


def test_intervals_and_a_joint_target_survive_the_batch_file(tmp_path):
    study = toy_study()

    def estimators(case, sample, truth):
        def refuse():
            raise ConvergenceError("No luck.")

        marginal = truth.assign(estimate=0.0, covered=True, width=2.0, deff=1.5)
        joint = pd.DataFrame({"target": ["joint"], "covered": case.replication == 1})
        return {"good": lambda: pd.concat([marginal, joint]), "bad": refuse}

    study.estimators = estimators
    run(study, [1, 2]).to_parquet(tmp_path / "batch.parquet")
    summary = summarise(pd.read_parquet(tmp_path / "batch.parquet")).query("measure == 'coverage'")
    assert summary.groupby("target")["value"].mean().to_dict() == {"joint": 0.5, "mu": 1}


def test_a_withheld_estimate_is_a_failure():
    study = toy_study()
    study.estimators = lambda case, sample, truth: {
        "given": lambda: truth.assign(estimate=0.0),
        "withheld": lambda: truth.assign(estimate=float("nan")),
    }
    failures = list_failures(run(study, [1]))
    assert (
        failures[["method", "failure"]].to_numpy().tolist()
        == [["withheld", "NotEstimable: mu"]] * 4
    )


def test_a_fault_in_the_study_is_not_counted_as_a_failed_fit():
    with pytest.raises(ZeroDivisionError):
        run(toy_study(lambda case: 1 / 0), [1])
    with pytest.raises(ZeroDivisionError):
        run(toy_study(lambda case: 1 / (case.replication > 3)), range(1, 11))


def test_a_rare_crash_is_reported_and_does_not_end_the_batch(caplog):
    estimates = run(toy_study(lambda case: 1 / (case.key != ("a", 5, 2))), range(1, 11))
    assert list_failures(estimates).to_numpy().tolist() == [
        ["a", 5, method, 2, "Crash: ZeroDivisionError: division by zero"]
        for method in ("mean", "shrunk")
    ]
    assert "Traceback" in caplog.text


def test_a_batch_in_which_every_fit_fails_stops_the_study():
    def refuse():
        raise ConvergenceError("No luck.")

    study = toy_study()
    study.estimators = lambda case, sample, truth: {"only": refuse}
    with pytest.raises(SvybayesError, match=r"Every fit failed.*No luck"):
        run(study, [1])


def two_engines(refuse=lambda case: False):
    """Stan errs by 4 and the fast path by 3. The library's default is offered one way only."""

    def estimators(case, sample, truth):
        stan = case.algorithm == "nuts"

        def estimate():
            if stan and refuse(case):
                raise ConvergenceError("No.")
            return truth.assign(estimate=truth["truth"] + (4 if stan else 3), width=2.5 - stan / 2)

        return {"both": estimate} | ({} if stan else {"default": estimate})

    truth = pd.DataFrame({"target": ["a", "curve", "curve"], "x": [None, 0, 1], "truth": [0, 5, 9]})
    cases = list_cases(1, "mine", {"scenarios": ["s"], "sizes": [5]}, range(1, 5))
    return SimpleNamespace(estimators=estimators), cases, [truth] * 4, [truth] * 4


def test_no_row_averages_two_engines_even_where_stan_fails():
    given = two_engines(refuse=lambda case: case.replication == 2)
    estimates = fit_samples(*given, with_stan=3).reset_index()
    summary = summarise(estimates).query("target == 'a'").set_index(["measure", "method"])
    assert summary.loc["bias", "value"].to_dict() == {"both": 4, "both_fast": 3, "default": 3}
    assert summary.loc["bias", "replications"].tolist() == [2, 4, 4]
    assert summary.loc["failed", "value"].tolist() == [pytest.approx(1 / 3), 0, 0]
    [found] = summarise_agreement(estimates).to_dict("records")
    assert found == pytest.approx(
        {"method": "both", "replications": 3, "fits": 2, "gap": 1 / 3, "width": 1.25}
    )


def test_a_batch_that_stan_does_not_reach_names_its_methods_as_the_others_do():
    estimates = fit_samples(*two_engines(), with_stan=0).reset_index()
    assert set(estimates["method"]) == {"both_fast", "default"}
    assert summarise_agreement(estimates).empty
    assert set(fit_samples(*two_engines())["method"]) == {"both", "default"}


def test_a_program_that_always_fails_stops_the_study():
    with pytest.raises(SvybayesError, match="Every fit failed"):
        fit_samples(*two_engines(refuse=lambda case: True), with_stan=4)
