import tempfile
from queue import SimpleQueue

import numpy as np
import pytest

from svybayes import ConvergenceError, InputError, StanError
from svybayes.engine import Sampler, compile_program, progress, sampler
from svybayes.engine.diagnostics import convergence_fault

EMPTY = {"N": 1, "K": 2, "y": [1], "log_exposure": [0], "weights": [1], "prior_location": [0, 3]}
EMPTY |= {"S": 0, "penalised": np.zeros((0, 2)), "penalty_prior": np.zeros((0, 2))}


@pytest.fixture(autouse=True)
def _no_folder_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.glob("svybayes-*"))


def sample(*arguments, **options):
    return next(runs(*arguments, **options))


def runs(covariance=1.0, *, precision=1.0, cliff=0.0, start=0.0, seed=1, monitor=None, **options):
    """Sample a normal in two dimensions: the logistic program with a prior and an empty row."""
    data = EMPTY | {"X": [[cliff, 0]], "prior_precision": precision * np.eye(2)}
    return Sampler(**{"chains": 2, "draws": 501, "cores": 1} | options).runs(
        "bernoulli",
        data,
        mode={"beta": np.array([start, 3])},
        covariance=covariance * np.eye(2),
        monitor=monitor or (lambda values: values),
        names=["a", "b"],
        rng=np.random.default_rng(seed),
    )


def assert_is_the_target(values):
    assert values.shape == (2, 501, 2)
    # Four Monte Carlo errors, at the least effective sample size that passes.
    np.testing.assert_allclose(values.mean(axis=(0, 1)), [0, 3], atol=4 / np.sqrt(400))
    np.testing.assert_allclose(values.std(axis=(0, 1)), 1, atol=4 / np.sqrt(800))


def test_draws_depend_on_the_seed_and_not_on_cores():
    values = sample(progress=False)
    assert_is_the_target(values)
    np.testing.assert_array_equal(sample(cores=2, progress=False), values)
    assert not np.array_equal(values[0], values[1])
    assert not np.array_equal(sample(seed=2, progress=False), values)


def test_slow_chains_run_on_and_are_thinned(capsys):
    seen = []

    def slow_at_first(values):
        seen.append(values)
        return values if len(seen) > 4 else values[:, np.arange(501) // 8]

    values = sample(monitor=slow_at_first)
    assert "twice as long" in capsys.readouterr().err
    assert_is_the_target(values)
    np.testing.assert_array_equal(seen[4][:, :31], seen[0][:, 15::16])


@pytest.mark.parametrize(("covariance", "restarts"), [(20, 1), (1e4, 2)])
def test_diverging_chains_start_again(covariance, restarts, capsys):
    assert_is_the_target(sample(covariance))
    assert capsys.readouterr().err.count("Sampling again with smaller steps") == restarts


def test_chains_that_adapted_can_run_on():
    checks = []

    def slow_after_adapting(values):
        checks.append(values)
        return values[:, np.arange(501) // 8] if len(checks) == 3 else values

    assert_is_the_target(sample(1e4, monitor=slow_after_adapting, progress=False))
    assert len(checks) > 3


def test_target_with_a_cliff_is_a_convergence_error():
    # One event with an enormous predictor cuts the normal off dead, as separation does.
    with pytest.raises(ConvergenceError, match=r"did not converge.*transitions diverged"):
        sample(cliff=1e12, start=0.5, progress=False)


def test_failure_of_stan_is_a_stan_error():
    with pytest.raises(StanError, match="Stan stopped while sampling"):
        sample(precision=np.nan, progress=False)


def test_draws_cut_short_by_a_full_disk_are_a_stan_error(tmp_path, monkeypatch):
    # With that signal ignored, writes past the limit fail as they do on a full disk.
    full = tmp_path / "bernoulli"
    full.write_text(
        f"#!/bin/sh\ntrap '' XFSZ; ulimit -f 20; exec '{compile_program('bernoulli')}' \"$@\""
    )
    full.chmod(0o700)
    monkeypatch.setattr(sampler, "compile_program", lambda name, announce: full)
    with pytest.raises(StanError, match="disk space"):
        sample(progress=False)


def test_each_check_names_its_fault():
    good = np.random.default_rng(1).normal(size=(4, 1000, 2))
    names = ["a", "b"]
    assert convergence_fault(good, names, 0) is None
    assert convergence_fault(good, names, 1) == "1 of the transitions diverged"
    shifted, wide, stuck = good.copy(), good.copy(), good.copy()
    shifted[0, :, 1] += 0.5
    wide[0, :, 1] *= 2
    stuck[..., 1] = 0
    for chains in (shifted, wide, stuck):
        assert convergence_fault(chains, names, 0).startswith("R-hat of b")
    # Halves that agree exactly pass R-hat, however few their distinct values.
    sticky = np.tile(np.repeat(good[:1, :25], 20, axis=1), (4, 2, 1))
    assert convergence_fault(sticky, names, 0).startswith("the bulk ESS of")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 1}, "at least 2 chains"),
        ({"draws": 100}, "1,000 draws in all"),
        ({"draws": 1e3}, "draws is 1000.0; it must be a whole number"),
        ({"chains": "4"}, "whole number"),
        ({"cores": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Sampler(**options)


def test_long_run_reports_the_draws_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_REPORT", 0.01)
    (tmp_path / "chain.csv").write_text("# settings\nlp__,beta\n1,2\n3,4\n")
    messages = SimpleQueue()
    with progress.watching(
        lambda: f"{progress.draws_written(tmp_path)} of 1,000 draws", messages.put
    ):
        assert messages.get(timeout=60).startswith("Sampling: 2 of 1,000 draws")


def test_executable_adapts_from_a_start_for_each_chain():
    data = EMPTY | {"X": [[0, 0]], "prior_precision": np.eye(2)}
    checks = []

    def slow_at_first(values):
        checks.append(values)
        return values[:, np.arange(501) // 8] if len(checks) == 1 else values

    found = Sampler(2, 501, 1, progress=False).runs(
        compile_program("bernoulli"),
        data,
        mode=[{"beta": np.array([-9.0, 0])}, {"beta": np.array([9.0, 20])}],
        covariance=np.array([1e4, 1e-4]),
        monitor=slow_at_first,
        names=["a", "b"],
        rng=np.random.default_rng(1),
        adaptive=True,
    )
    assert_is_the_target(next(found))
    assert len(checks) > 1


def test_chains_run_on_with_new_draws_of_the_same_target():
    found = runs()
    first, second = next(found), next(found)
    assert_is_the_target(second)
    assert abs(np.corrcoef(first[..., 0].ravel(), second[..., 0].ravel())[0, 1]) < 4 / np.sqrt(400)
