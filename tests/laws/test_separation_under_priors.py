"""Rows with no residuals say no more than independent ones would, and less if they are copies."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

PRIOR = sb.Normal(0, 2)
EFFECT = np.linspace(-12, 12, 481)
EMPTY_CELL = pd.DataFrame(
    {"x": np.repeat([0, 1], [300, 25]), "y": (np.arange(325) < 40) * 1, "w": 1.0}
)


def ends_of(logs):
    """Give the effect's 95% interval, from its log-likelihood on the grid."""
    logs = np.atleast_2d(logs) - EFFECT**2 / 8
    masses = np.exp(logs - logs.max()).sum(axis=0)
    return np.interp([0.025, 0.975], (np.cumsum(masses) - masses / 2) / masses.sum(), EFFECT)


def ends(design, formula="y ~ x", family="bernoulli", **priors):
    fit = sb.fit(formula, design, family=family, prior={"x": PRIOR, **priors})
    return fit.summary().set_index("term").loc["x", ["lower", "upper"]].to_numpy(float)


def test_complete_separation_has_the_ordinary_posterior():
    x, a = np.repeat([0, 1], 20), EFFECT[:, None]
    logs = -20 * np.logaddexp(0, a) - 20 * np.logaddexp(0, -a - EFFECT) - a**2 / 8
    design = sb.Design(pd.DataFrame({"x": x, "y": x, "w": 1.0}), "w")
    np.testing.assert_allclose(ends(design, Intercept=PRIOR), ends_of(logs), atol=0.15)


def test_so_has_a_cox_model_whose_one_exposed_group_has_no_events():
    frame = EMPTY_CELL.assign(time=np.minimum(np.arange(325.0), 40) + 1)
    logs = -np.log((300 - np.arange(40))[:, None] + 25 * np.exp(EFFECT)).sum(axis=0)
    found = ends(sb.Design(frame, "w"), "Surv(time, y) ~ x", "cox")
    np.testing.assert_allclose(found, ends_of(logs), atol=0.15)


def test_a_household_of_copies_counts_once_in_an_empty_cell():
    copies = EMPTY_CELL.assign(psu=np.arange(325)).loc[EMPTY_CELL.index.repeat(3)]
    found = ends(sb.Design(copies.reset_index(drop=True), "w", psu="psu"))
    np.testing.assert_allclose(found, ends(sb.Design(EMPTY_CELL, "w")), atol=0.15)


@pytest.mark.parametrize("weight", [1, 20, 100])
def test_sampling_by_the_outcome_leaves_an_empty_cells_odds_ratio_as_it_was(weight):
    frame = EMPTY_CELL.assign(w=np.where(EMPTY_CELL["y"], 1, weight))
    found = ends(sb.Design(frame, "w", strata="y"))
    np.testing.assert_allclose(found, ends(sb.Design(EMPTY_CELL, "w")), atol=0.18)  # 0.15 sd


def test_a_cloglog_cell_in_which_all_have_the_event_follows_its_prior():
    frame = EMPTY_CELL.assign(y=EMPTY_CELL["y"] | EMPTY_CELL["x"])
    a = np.linspace(-3, -1, 81)[:, None]
    logs = 40 * np.log(-np.expm1(-np.exp(a))) - 260 * np.exp(a)
    logs = logs + 25 * np.log(-np.expm1(-np.exp(a + EFFECT)))
    fit = sb.fit(
        "y ~ x", sb.Design(frame, "w"), family="bernoulli", link="cloglog", prior={"x": PRIOR}
    )
    found = fit.summary().loc[1, ["lower", "upper"]].to_numpy(float)
    np.testing.assert_allclose(found, ends_of(logs), atol=0.15)


def test_empty_cells_do_not_pass_for_precision_in_shrunk_risk_differences():
    g = np.repeat(list("abcd"), [500, 40, 40, 40])
    design = sb.Design(pd.DataFrame({"g": g, "y": (np.arange(620) < 40) * 1, "w": 1.0}), "w")
    fit = sb.fit("y ~ g", design, family="bernoulli", link="identity", prior=sb.Shrinkage())
    # The binomial likelihood, on a grid of the first risk and of each empty cell's.
    first, risks = np.linspace(0.03, 0.14, 23)[:, None, None, None], np.arange(0.002, 0.16, 0.004)
    cells = np.meshgrid(risks, risks, risks, sparse=True, indexing="ij")
    masses = first**40 * (1 - first) ** 460 / (1 + sum((p - first) ** 2 for p in cells) / 0.01) ** 2
    for p in cells:
        masses = masses * (1 - p) ** 40
    masses, effects = masses.sum(axis=(2, 3)) / masses.sum(), risks - first[:, :, 0, 0]
    sd = np.sqrt(np.sum(masses * (effects - np.sum(masses * effects)) ** 2))
    row = fit.summary().iloc[1]
    assert row["sd"] == pytest.approx(sd, rel=0.15)
    assert row["upper"] > 0


def test_shrinkage_near_separation_is_sampled_although_weights_fail():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(150, 30)), rng.normal(0, 0.3, 30)
    y = rng.random(150) < 1 / (1 + np.exp(2 - X @ slopes))
    frame = pd.DataFrame(X).add_prefix("v").assign(y=y * 1, w=1.0)
    formula = "y ~ " + " + ".join(frame.columns[:30])
    fit = sb.fit(formula, sb.Design(frame, "w"), family="bernoulli", prior=sb.Shrinkage())
    # Stan's intercept is −2.94 (−4.49, −1.83), with a standard deviation of 0.68. The normal
    # approximation has −1.96 (−2.56, −1.36). Ours also has the noise of a robust variance.
    found = fit.summary().loc[0, ["mean", "lower", "upper"]].to_numpy(float)
    np.testing.assert_allclose(found, [-2.94, -4.49, -1.83], atol=0.4)
