"""The sampler that needs no compiler agrees with NUTS, and gives way to it when it must."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.engine import Sampler
from svybayes.reports import write_results


@pytest.fixture(scope="module")
def large():
    """A sample with an outcome for each family. Its rows repeat, so that NUTS is quick."""
    rng = np.random.default_rng(1)
    n = 5000
    x, exposure = rng.integers(-2, 3, n), rng.integers(1, 3, n)
    eta = 0.4 * x
    mean = exposure * np.exp(eta)
    continuous = (3 * (eta + rng.normal(size=n))).round()
    return pd.DataFrame(
        {
            "psu": rng.integers(50, size=n),
            "w": rng.lognormal(0, 0.5, n),
            "x": x,
            "exposure": exposure,
            "gaussian": continuous,
            "quantile": continuous,
            "bernoulli": rng.binomial(1, expit(eta - 4)),
            "poisson": rng.poisson(mean),
            "negative_binomial": rng.poisson(rng.gamma(2, mean / 2)),
            "gamma": np.ceil(rng.gamma(3, mean)),
            "ordinal": np.digitize(eta + rng.logistic(size=n), [-1, 0.3, 1.5]),
            "categorical": (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(n, 3))).argmax(axis=1),
        }
    )


def fit(formula, frame, family="bernoulli", **options):
    design = sb.Design(frame, "w", psu="psu")
    return sb.fit(formula, design, family=family, **{"cores": 1, "progress": False} | options)


def method(result):
    return result.components[0].method


CASES = {
    "gaussian": ("gaussian ~ x", 12),
    "quantile": ("quantile ~ x", 60),
    "bernoulli": ("bernoulli ~ x + rare", 2000),
    "poisson": ("poisson ~ s(x, knots=2) + offset(log(exposure))", 40),
    "negative_binomial": ("poisson ~ x + offset(log(exposure))", 200),
    "gamma": ("gamma ~ x", 20),
    "ordinal": ("ordinal ~ x", 40),
    "categorical": ("categorical ~ x", 60),
}


@pytest.mark.parametrize("family", CASES)
def test_the_draws_agree_with_nuts_far_from_the_normal(large, family):
    formula, rows = CASES[family]
    frame = large[:rows].assign(rare=np.arange(rows) < 20)
    frame.loc[:19, "bernoulli"] = 0
    frame.loc[:1, "bernoulli"] = 1
    options = {"adjustment": "none", "chains": 2, "draws": 4000}
    ours, stans = (fit(formula, frame, family, algorithm=a, **options) for a in ("auto", "nuts"))
    assert method(ours) != "nuts"
    assert "Laplace" in ours.describe()["Draws"]
    assert "cmdstan" in stans.settings.versions.keys() - ours.settings.versions.keys()
    error = np.sqrt(sum(1 / each.summary()["ess_bulk"].to_numpy() for each in (ours, stans)))
    for p in (0.025, 0.5, 0.975):
        below = (ours.unadjusted_draws < stans.unadjusted_draws.quantile(p)).mean().to_numpy()
        # NUTS has about half as many effective draws in a tail as in the bulk.
        assert (np.abs(below - p) < 4 * error * np.sqrt(2 * p * (1 - p))).all()


def test_stan_takes_over_when_the_check_fails(large, monkeypatch):
    monkeypatch.setattr(Sampler, "approximate", lambda *_: None)
    automatic, stans = (fit("bernoulli ~ x", large, algorithm=a) for a in ("auto", "nuts"))
    assert method(automatic) == "nuts"
    pd.testing.assert_frame_equal(automatic.unadjusted_draws, stans.unadjusted_draws)


def test_a_first_answer_needs_no_compiler(large, tmp_path):
    large[:150].to_csv(tmp_path / "people.csv", index=False)
    script = f"""
import sys, pandas as pd, svybayes as sb
design = sb.Design(pd.read_csv("people.csv"), "w", psu="psu")
sb.fit("gaussian ~ x", design).summary()
slow = {{"cmdstanpy", "scipy.stats", "scipy.optimize", "arviz_stats", "plotnine", "xarray"}}
assert not slow & set(sys.modules), slow & set(sys.modules)
for family in {list(CASES)}:
    for terms in ("x", "s(x, knots=2)"):
        fit = sb.fit(f"{{family}} ~ {{terms}}", design, family=family, adjustment="none")
        fit.readjust("sandwich").save("fit.zip", overwrite=True)
assert "cmdstanpy" not in sys.modules
sb.fit("gaussian ~ x", design, algorithm="nuts")
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"CMDSTAN": str(tmp_path / "nowhere")},
        capture_output=True,
        text=True,
    )
    assert "StanError: CmdStan was not found" in done.stderr
    assert f'"<string>", line {script.count("\n")},' in done.stderr  # and only the last line fails


def test_a_fit_that_no_sampler_can_draw_is_still_saved_and_reported(large, tmp_path, monkeypatch):
    def no_stan(*_, **__):
        raise sb.StanError("CmdStan was not found.")

    monkeypatch.setattr(Sampler, "approximate", lambda *_: None)
    monkeypatch.setattr(Sampler, "runs", no_stan)
    result = fit("bernoulli ~ x", large)
    write_results(result, tmp_path / "out")
    assert "CmdStan was not found" in (tmp_path / "out" / "report.html").read_text()
    loaded = sb.load(tmp_path / "out")
    pd.testing.assert_frame_equal(loaded.summary(), result.summary())
    with pytest.raises(sb.InputError, match="saved without its unadjusted draws"):
        loaded.readjust("none").summary()
    with pytest.raises(sb.StanError):
        fit("bernoulli ~ x", large, adjustment="none")


def test_draws_are_the_same_on_any_cores_and_survive_saving(large, tmp_path):
    frame = large.assign(z=np.random.default_rng(2).normal(size=len(large)))
    one, two = (fit("bernoulli ~ x + z", frame, cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.unadjusted_draws, two.unadjusted_draws, check_exact=True)
    one.save(tmp_path / "fit.zip")
    assert method(sb.load(tmp_path / "fit.zip")) == method(one) == "importance"


def test_an_unknown_algorithm_is_refused(large):
    with pytest.raises(sb.InputError, match=r"algorithm must be one of .*'nuts'"):
        fit("bernoulli ~ x", large, algorithm="laplace")


def test_under_nuts_the_answer_is_made_of_stans_draws(large, monkeypatch):
    frame, runs = large[:1500], Sampler.runs
    ours, stans = (fit("bernoulli ~ x", frame, algorithm=a) for a in ("auto", "nuts"))
    expected, table = ours.summary(), stans.summary()
    for end in ("lower", "upper"):
        assert (abs(table[end] - expected[end]) < 4 * table["mcse"] + 0.1 * table["sd"]).all()
    assert "NUTS" in stans.describe()["Draws"]
    assert "NUTS" in sb.methods(stans)
    assert "NUTS" not in sb.methods(ours)

    # As if the program had been edited, move every draw of the standardised coefficients.
    def moved(*args, **options):
        return (values + 0.3 for values in runs(*args, **options))

    monkeypatch.setattr(Sampler, "runs", moved)
    edited = fit("bernoulli ~ x", frame, algorithm="nuts").summary()
    assert (abs(edited["mean"] - table["mean"]) > 0.5 * table["sd"]).all()
