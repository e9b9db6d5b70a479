import pandas as pd
import pytest

from svybayes.simulation.cases import list_cases
from svybayes.simulation.performance import list_failures, summarise
from svybayes.studies import divide_conquer as study

SETTINGS = {"scenarios": ["pps"], "sizes": [600], "subsets": [3, 60], "draws": 500}


def run(folder, jobs):
    cases = list_cases(1, "divide_conquer", SETTINGS | {"jobs": jobs}, [1])
    population = study.population(cases[0])
    samples, truths = [study.sample(cases[0], population)], [study.truth(cases[0], population)]
    folders = [folder / f"{job}-of-{jobs}" for job in range(jobs)]
    for job, own in enumerate(folders):
        study.fit_subsets(cases, samples, job, own)
    return study.combine(cases, samples, truths, folders)[0].reset_index()


def test_the_jobs_do_not_change_the_summary_and_a_refused_division_is_a_failure(tmp_path):
    estimates = run(tmp_path, 1)
    summary = summarise(estimates)
    pd.testing.assert_frame_equal(summary, summarise(run(tmp_path, 2)), check_exact=True)
    failed = summary.query("measure == 'failed'").groupby(["scenario", "method"])["value"].mean()
    assert failed.to_dict() == {
        ("K3", "barycenter"): 0,
        ("K3", "full"): 0,
        ("K60", "barycenter"): 1,
        ("K60", "full"): 0,
    }
    assert "almost nothing" in list_failures(estimates)["failure"].item()

    accuracy = study.compare(estimates).set_index(["draws", "subsets", "target"])
    slopes = estimates.query("subsets == 3 and target == 'x1'").set_index("method")
    ours, full = slopes.loc["barycenter"], slopes.loc["full"]
    assert len(accuracy) == 2 * 5
    found = accuracy.loc["adjusted", 3, "x1"]
    assert found["shift"] == (ours["estimate"] - full["estimate"]) / full["unadjusted_sd"]
    assert found["ratio"] == ours["sd"] / full["sd"]


def test_the_wait_is_for_the_slowest_subset():
    steps = pd.DataFrame(
        {"step": ["divide", "subset", "subset", "combine"], "seconds": [1, 10, 30, 2]}
    ).assign(size=100, subsets=2, replication=1)
    twice = steps.assign(replication=2, seconds=2 * steps["seconds"])
    times = study.summarise_times(pd.concat([steps, twice])).set_index("measure")
    assert times["value"].to_dict() == {"total": 1.5 * 43, "waited": 1.5 * 33}
    assert times.loc["waited", "mcse"] == pytest.approx(33 / 2)
