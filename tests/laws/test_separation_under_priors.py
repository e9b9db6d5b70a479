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


@pytest.mark.parametrize("weight", [1, 20])
def test_what_case_control_strata_gain_for_the_intercept_is_not_credited_to_it(weight):
    frame = EMPTY_CELL.assign(w=np.where(EMPTY_CELL["y"], 1, weight))
    lower, upper = ends(sb.Design(frame, "w", strata="y"))
    # Sampling by the outcome leaves the odds ratio's likelihood as it was.
    wanted = ends(sb.Design(EMPTY_CELL, "w"))
    assert lower == pytest.approx(wanted[0], abs=0.5)
    assert upper > wanted[1] - 0.2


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
