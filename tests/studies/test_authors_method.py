"""The talks' two models in Stan, against quadrature and against the authors' own package."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import svybayes as sb
from svybayes.engine import short_runs
from svybayes.studies import cs_sampling
from svybayes.studies.talk_logistic import Logistic
from svybayes.studies.talk_spline import QuantileSpline

DRAWS = 2000  # in each of two chains, which leaves at least 2,000 effective ones


def moments(points, log_density):
    weights = special.softmax(log_density)
    mean = weights @ points
    return mean, np.sqrt(weights @ (points - mean) ** 2)


def assert_draws_have(draws, mean, sd):
    """To within four Monte Carlo errors."""
    np.testing.assert_array_less(abs(draws.mean(axis=0) - mean), 4 * sd / np.sqrt(2000))
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=4 / np.sqrt(2 * 1000))


@pytest.fixture(scope="module")
def design():
    """Few events and uneven weights, so that the posterior is skewed."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=60)
    y = rng.binomial(1, special.expit(2 * x - 1))
    frame = pd.DataFrame({"x": x, "y": y, "w": rng.uniform(1, 9, 60), "psu": np.arange(60) // 3})
    return sb.Design(frame, "w", psu="psu")


def on_a_grid(design, prior_sd):
    x, y, w = design.frame[["x", "y", "w"]].to_numpy().T
    points = np.stack(np.meshgrid(np.linspace(-5, 3, 321), np.linspace(-1, 9, 401)), -1)
    points = points.reshape(-1, 2)
    log_lik = special.log_expit((2 * y - 1) * (points[:, :1] + points[:, 1:] * x)) @ (w / w.mean())
    return moments(points, log_lik - (points**2).sum(axis=1) / (2 * prior_sd**2))


@pytest.mark.parametrize(("prior", "sd"), [("flat", np.inf), (0.3, 0.3)])
def test_the_logistic_draws_are_those_of_the_pseudo_posterior(design, prior, sd):
    draws = Logistic.of(design, "y", ["x"], prior).draw(DRAWS, 1)
    assert_draws_have(draws, *on_a_grid(design, sd))


def test_a_prior_that_only_stan_knows_of_moves_the_draws_and_their_adjustment(design, monkeypatch):
    """As after an edit to the program, the start, the metric and NumPy's curvature are far off."""
    stated = Logistic.of(design, "y", ["x"], 0.1)
    data = stated._data
    unaware = Logistic.of(design, "y", ["x"])
    monkeypatch.setattr(Logistic, "_data", lambda self, weights: data(weights))
    draws = unaware.draw(DRAWS, 1)
    assert_draws_have(draws, *on_a_grid(design, 0.1))
    found, expected = (m.adjust(draws, np.random.default_rng(1)) for m in (unaware, stated))
    np.testing.assert_allclose(found.draws, expected.draws)
    assert (found.deff < 0.5).all()  # the prior holds most of H, and adds nothing to J


def test_the_adjustment_stops_if_the_programs_likelihood_is_another(design, monkeypatch):
    model = Logistic.of(design, "y", ["x"])
    draws, data = model.draw(100, 1), model._data
    monkeypatch.setattr(Logistic, "_data", lambda self, w: data(w) | {"X": 1.6 * data(w)["X"]})
    with pytest.raises(RuntimeError, match="no longer the one whose scores"):
        model.adjust(draws, np.random.default_rng(1))


@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [1] * 6])
def test_a_sample_with_no_posterior_is_refused(y):
    design = sb.Design(pd.DataFrame({"x": np.arange(6.0), "y": y, "w": 1}), "w")
    with pytest.raises(sb.InputError, match="separate the zeros from the ones"):
        Logistic.of(design, "y", ["x"]).draw(100, 1)


def test_a_program_that_refuses_its_data_says_why():
    with pytest.raises(sb.StanError, match=r"(?s)bernoulli\.stan stopped.*name=N"):
        short_runs.gradients("bernoulli", {}, np.zeros((1, 2)))


def test_the_spline_has_the_talks_density():
    """The slides' formula, by importance sampling with both precisions integrated out."""
    rng, p = np.random.default_rng(1), 0.25
    x, weights = rng.uniform(size=40), rng.uniform(1, 4, 40)
    y = np.sin(3 * x) + 0.5 * rng.normal(size=40)
    model = QuantileSpline(x, y, weights, span=(0, 1), knots=2, quantile=p)
    np.testing.assert_allclose(model.B.sum(axis=1), 1)

    near, df = model.approximation, 2
    z = rng.normal(size=(100_000, 5)) / np.sqrt(rng.chisquare(df, (100_000, 1)) / df)
    theta = near.mean + 1.5 * z @ np.linalg.cholesky(near.covariance).T
    u = y - theta @ model.B.T
    loss = (abs(u) + (2 * p - 1) * u) / 2 @ (weights / weights.mean())
    roughness = (np.diff(theta, 3) ** 2).sum(axis=1)
    log_density = -(40 + 1) * np.log1p(loss) - (2 / 2 + 1) * np.log1p(roughness / 2)
    log_proposal = -(df + 5) / 2 * np.log1p((z**2).sum(axis=1) / df)
    ratios = special.softmax(log_density - log_proposal)
    assert 1 / np.sum(ratios**2) > 5000  # effective points
    # By quantiles, since the end coefficients' tails are too heavy for a steady variance.
    draws = model.draw(3 * DRAWS, 1)
    for share in (0.05, 0.5, 0.95):
        below = ratios @ (theta < np.quantile(draws, share, axis=0))
        error = np.sqrt(share * (1 - share) * (1 / 2000 + 1 / 5000))
        np.testing.assert_allclose(below, share, atol=4 * error)


@pytest.fixture(scope="module")
def rerun(data_file):
    files = {name: data_file(name) for name in ("api.rda", "dat14.rda")}
    return cs_sampling.analyse({"draws": 10_000, "half_samples": 2000}, 1, files)


def test_the_authors_package_gives_the_same_answers(rerun):
    ours, theirs = rerun["ours"], rerun["package"]
    # Their Monte Carlo errors are 2% and 3% of a standard deviation, and ours is at most 2%.
    error = np.hypot(np.where(theirs["data"] == "schools", 0.02, 0.03), 0.02)
    gaps = abs(ours["mean"] - theirs["mean"]) / theirs["unadjusted_sd"]
    np.testing.assert_array_less(gaps, 3 * error)
    for name in ("unadjusted_sd", "adjusted_sd"):
        np.testing.assert_array_less(abs(ours[name] / theirs[name] - 1), 3 * error)


def test_the_librarys_half_samples_are_the_same_adjustment_at_the_mode(rerun, data_file):
    design = cs_sampling.schools(data_file("api.rda"))
    options = {"family": "bernoulli", "prior": "flat", "adjustment": "half_sample", "cores": 1}
    fits = [sb.fit("high ~ meals", design, seed=seed, **options) for seed in range(20)]
    variances = pd.DataFrame([fit.summary()["sd"].to_numpy() ** 2 for fit in fits])
    # Twenty fits hold as many half samples as the rerun, and so have the same error.
    expected = rerun["ours"]["adjusted_sd_at_mode"][:2] ** 2
    np.testing.assert_array_less(abs(variances.mean() - expected), 3 * 2**0.5 * variances.sem())
