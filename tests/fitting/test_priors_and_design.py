"""Priors and penalties are weighed against what the design knows, at any design effect."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_expit

import svybayes as sb

OUTCOMES = {
    "gaussian": lambda eta, u: eta + stats.norm.ppf(u),
    "bernoulli": lambda eta, u: (u < expit(eta)) * 1,
    "poisson": lambda eta, u: stats.poisson.ppf(u, np.exp(eta)),
    "negative_binomial": lambda eta, u: stats.nbinom.ppf(u, 2, 2 / (2 + np.exp(eta))),
    "gamma": lambda eta, u: stats.gamma.ppf(u, 2) * np.exp(eta),
    "ordinal": lambda eta, u: np.digitize(eta + stats.logistic.ppf(u), [-1, 1]),
    "categorical": lambda eta, u: np.digitize(eta + stats.logistic.ppf(u), [-1, 1]),
    "quantile": lambda eta, u: eta + stats.norm.ppf(u),
}


def two_groups(kind, family):
    """A difference whose design effect is about 0.01, 1, or from 30 to 100."""
    rng, n = np.random.default_rng(0), 16_000 if kind == "clustered" else 4000
    psu = np.arange(n) // (100 if kind == "clustered" else 1)
    score, t = rng.normal(size=n), psu % 2
    if kind == "clustered":
        score = 0.95 * rng.normal(size=n)[psu] + 0.3 * score
    y = OUTCOMES[family](0.5 * t, stats.norm.cdf(score))
    w = np.where(t, 1, 400 if kind == "oversampled" else 1)
    return sb.Design(pd.DataFrame({"y": y, "t": t, "psu": psu, "w": w}), "w", psu="psu")


@pytest.mark.parametrize("family", OUTCOMES)
@pytest.mark.parametrize(
    ("kind", "least", "most"),
    [("oversampled", 0, 0.02), ("simple", 0.7, 1.4), ("clustered", 30, 130)],
)
def test_a_normal_prior_gives_the_precision_weighted_answer(family, kind, least, most):
    design, term = two_groups(kind, family), "2: t" if family == "categorical" else "t"
    data = sb.fit("y ~ t", design, family=family, prior="flat").contrast(term).iloc[0]
    if family != "quantile":  # whose working likelihood has no true information
        assert least < data["deff"] < most
    for tightness, conflict in [(0.2, 4), (1, 3), (5, 10)]:
        prior = sb.Normal(
            data["mean"] - conflict * data["design_se"], tightness * data["design_se"]
        )
        precision = prior.sd**-2 + data["design_se"] ** -2
        mean = (prior.mean / prior.sd**2 + data["mean"] / data["design_se"] ** 2) / precision
        row = sb.fit("y ~ t", design, family=family, prior={term: prior}).contrast(term).iloc[0]
        assert row["mean"] == pytest.approx(mean, abs=0.1 * precision**-0.5)
        assert row["sd"] == pytest.approx(precision**-0.5, rel=0.05)


@pytest.mark.parametrize("prevalence", [0.1, 0.003, 0.0001])
def test_a_case_control_sample_has_woolfs_interval(prevalence):
    counts = np.array([90, 210, 160, 140])
    frame = pd.DataFrame(
        {"case": np.repeat([1, 1, 0, 0], counts), "x": np.repeat([1, 0, 1, 0], counts)}
    )
    frame["w"] = np.where(frame["case"], prevalence, 1 - prevalence)
    row = sb.fit("case ~ x", sb.Design(frame, "w", "case"), family="bernoulli").summary().iloc[1]
    estimate, se = np.log(counts) @ [1, -1, -1, 1], np.sqrt(np.sum(1 / counts))
    assert row["design_se"] == pytest.approx(se, rel=0.01)
    expected = estimate + np.array([0, -1.96, 1.96]) * se
    assert row[["mean", "lower", "upper"]].tolist() == pytest.approx(expected, abs=0.05 * se)


@pytest.mark.parametrize("ratio", [1, 50, 1000])
def test_an_oversampled_stratum_ignores_the_others_weights(ratio):
    g = (np.arange(1500) < 400) * 1
    y = np.r_[np.arange(400) < 32, np.arange(1100) < 500] * 1
    design = sb.Design(pd.DataFrame({"g": g, "y": y, "w": np.where(g, 1, ratio)}), "w", "g")
    fit = sb.fit("y ~ g", design, family="bernoulli")
    row = fit.predict(pd.DataFrame({"g": [1]})).iloc[0]
    jeffreys = stats.beta(32.5, 368.5).ppf([0.025, 0.975])
    assert row[["lower", "upper"]].tolist() == pytest.approx(jeffreys, abs=0.15 * row["sd"])


def test_a_spline_in_a_psus_own_variable_is_that_of_the_psus_means():
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(80), 40)
    x = rng.random(80)[g]
    y = np.sin(5 * x) + 0.5 * rng.normal(size=80)[g] + 0.3 * rng.normal(size=len(g))
    rows = pd.DataFrame({"g": g, "x": x, "y": y, "w": 1.0})
    curves = [
        sb.fit("y ~ s(x)", sb.Design(frame, "w", psu="g")).curve("x", points=15)
        for frame in (rows, rows.groupby("g", as_index=False).mean())
    ]
    np.testing.assert_array_less(abs(curves[0]["mean"] - curves[1]["mean"]), 0.1 * curves[1]["sd"])
    assert (curves[0]["sd"] / curves[1]["sd"]).median() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("events", "sd", "tolerance"), [(0, 1, 0.1), (0, 3, 0.1), (1, 0.5, 0.15)])
def test_a_prior_on_a_sparse_level_meets_its_exact_likelihood(events, sd, tolerance):
    size = 20 if events == 0 else 200
    y = np.r_[np.arange(4000) % 2, np.arange(size) < events]
    frame = pd.DataFrame({"y": y * 1, "g": (np.arange(len(y)) >= 4000) * 1, "w": 1.0})
    fit = sb.fit("y ~ g", sb.Design(frame, "w"), family="bernoulli", prior={"g": sb.Normal(0, sd)})
    grid = np.linspace(-20, 5, 5001)
    mass = np.exp(
        events * log_expit(grid) + (size - events) * log_expit(-grid) - (grid / sd) ** 2 / 2
    )
    mass /= mass.sum()
    mean, ends = grid @ mass, np.interp([0.025, 0.975], mass.cumsum(), grid)
    spread, row = np.sqrt((grid - mean) ** 2 @ mass), fit.summary().iloc[1]
    assert row["mean"] == pytest.approx(mean, abs=tolerance * spread)
    assert row[["lower", "upper"]].tolist() == pytest.approx(ends, abs=2.5 * tolerance * spread)


@pytest.mark.parametrize("correlation", [0.1, 0.5])
def test_a_comparison_with_one_very_large_psu_is_withheld_or_covers(correlation):
    rng, psu = np.random.default_rng(2), np.r_[np.zeros(2000, int), np.repeat(np.arange(1, 41), 8)]
    missed = 0
    for _ in range(40):
        y = correlation**0.5 * rng.normal(size=41)[psu] + (1 - correlation) ** 0.5 * rng.normal(
            size=len(psu)
        )
        frame = pd.DataFrame({"y": y, "psu": psu, "city": psu == 0, "w": 1.0})
        row = sb.fit("y ~ city", sb.Design(frame, "w", psu="psu")).summary().iloc[1]
        missed += row["lower"] > 0 or row["upper"] < 0
    assert missed <= stats.binom.ppf(0.999, 40, 0.05)
