"""The law of agreement: a descriptive estimate, a fit and a margin give one number."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb

ENDS = ["estimate", "design_se", "lower", "upper"]
DESIGNS = {
    "rows": lambda f: sb.Design(f, "w"),
    "psus": lambda f: sb.Design(f, "w", "h", "psu"),
    "calibrated": lambda f: sb.Design(f, "w", "h", "psu").calibrate({"k": {0: 300, 1: 500}}),
    "adjusted": lambda f: sb.Design(f, "w", "h", "psu").adjust_nonresponse("t > 0.2 ~ x"),
    "replicates": lambda f: sb.Design(f, "w", "h", "psu").with_replicates("brr"),
}
quickly = settings(max_examples=4)
seeds = st.integers(0, 2**16)


def survey(seed, n=480):
    """One group lies mostly in a third of the 16 PSUs, so its degrees of freedom are few."""
    rng, psu = np.random.default_rng(seed), np.arange(n) % 16
    u, x = rng.normal(size=16)[psu], rng.normal(size=n)
    frame = pd.DataFrame({"psu": psu, "h": psu // 2, "w": rng.lognormal(0, 0.6, n), "x": x})
    frame["g"] = np.where(rng.random(n) < np.where(psu % 3 == 0, 0.5, 0.1), "r", "s")
    frame = frame.assign(y=np.exp((u + x) / 3 + rng.normal(size=n) / 2), k=rng.integers(2, size=n))
    return frame.assign(
        t=rng.exponential(np.exp(-x / 2 - u / 2)), e=1, grade=np.arange(n) // 16 % 3
    )


@pytest.mark.parametrize("kind", ["rows", "psus", "calibrated"])
@quickly
@given(seed=seeds)
def test_a_difference_of_means_is_its_regressions_coefficient(kind, seed):
    design = DESIGNS[kind](survey(seed))
    fit, means = sb.fit("y ~ g", design, prior="flat"), sb.mean("y", design, by="g")
    expected = means.contrast("s - r")
    for found in (
        fit.contrast("g[T.s]"),
        fit.marginal_effects("g"),
        fit.margins("g").contrast("s - r"),
    ):
        assert_allclose(found[ENDS], expected[ENDS], atol=0.005 * expected["design_se"].item())
    assert means.joint_test("g").p_value == pytest.approx(expected["p_value"].item())


@pytest.mark.parametrize("kind", DESIGNS)
@quickly
@given(seed=seeds)
def test_a_fits_means_are_the_descriptive_ones(kind, seed):
    design, columns = DESIGNS[kind](survey(seed)), [*ENDS, "deff", "df", "p_value"]
    for formula, family, expected in [
        ("y ~ x", "gamma", sb.mean("y", design, by="g")),
        ("k ~ x", "bernoulli", sb.proportion("k", design, by="g")),
        ("grade ~ x", "ordinal", sb.proportion("C(grade)", design, by="g")),
    ]:
        found = sb.fit(formula, design, family=family).means("g", 0.8, against=0.4)
        assert_allclose(found[columns], expected.summary(0.8, against=0.4)[columns])


@pytest.mark.parametrize("kind", DESIGNS)
@quickly
@given(seed=seeds)
def test_a_contrast_has_one_p_value_whatever_its_sign(kind, seed):
    design = DESIGNS[kind](survey(seed)).assign(far="x + 9 * (g == 's')")
    for result in (
        sb.mean("far", design, by="g"),
        sb.total("far", design, by="g"),
        sb.fit("far ~ g + x", design.assign(far="far + y")).margins("g"),
        sb.fit("Surv(t, e) ~ g + x", design, family="cox").margins([1], "g"),
    ):
        forward, back = (
            row for _, row in result.contrast(["s - r", "r - s"], against=0).iterrows()
        )
        assert forward["p_value"] > 0
        assert_allclose([forward["p_value"], forward["lower"]], [back["p_value"], -back["upper"]])


@pytest.mark.parametrize("estimator", [sb.mean, sb.proportion, sb.total, sb.quantile])
def test_an_estimate_is_its_own_contrast_and_its_test_inverts_its_interval(estimator):
    variable = "k" if estimator is sb.proportion else "y"
    estimates = estimator(variable, DESIGNS["psus"](survey(1)), by="g")
    own = estimates.summary(0.9).iloc[1]
    assert_allclose(estimates.contrast("s", 0.9)[ENDS].iloc[0], own[ENDS].astype(float))
    inside, outside = (
        estimates.summary(against=own["upper"] + x)["p_value"][1] for x in (-1e-6, 1e-6)
    )
    assert outside < 0.1 < inside


def test_a_cox_curve_follows_the_adjustment():
    """With four copies of each row in its PSU, ignoring the design halves the error."""
    frame = survey(2).assign(w=1.0, psu=range(480))
    once = sb.fit("Surv(t, e) ~ x", sb.Design(frame, "w"), family="cox").survival([1], {"x": 0})
    copies = sb.Design(pd.concat([frame] * 4, ignore_index=True), "w", psu="psu")
    fit = sb.fit("Surv(t, e) ~ x", copies, family="cox")
    found = [fit.survival([1], {"x": 0}, adjusted=each)["sd"].item() for each in (True, False)]
    # A sandwich from 480 rows errs by about 3%.
    assert_allclose(found, once["sd"].item() * np.array([1, 0.5]), rtol=0.1)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.choice(5, 2000, p=[0.1, 0.15, 0.25, 0.3, 0.2]),
        lambda rng: rng.poisson(2.75, 2000),
    ],
)
def test_tied_medians_have_no_test(make):
    frame = pd.DataFrame({"y": make(np.random.default_rng(0)), "g": ["a", "b"] * 1000, "w": 1.0})
    medians = sb.quantile("y", sb.Design(frame, "w"), by="g")
    assert medians.summary()["lower"].notna().all()
    assert "tied" in medians.contrast("b - a")["note"].item()
    with pytest.raises(sb.InputError, match="proportions at or below"):
        medians.joint_test("g")


def test_a_proportion_takes_credit_for_its_sampling_fraction():
    frame = pd.DataFrame({"y": np.arange(1200) % 5 < 3, "N": 1333, "w": 1333 / 1200})
    row = sb.proportion("y", sb.Design(frame, "w", fpc="N")).summary().iloc[0]
    cases = np.arange(1334)  # the exact interval inverts the hypergeometric distribution
    tails = np.minimum(
        stats.hypergeom.cdf(720, 1333, cases, 1200), stats.hypergeom.sf(719, 1333, cases, 1200)
    )
    assert_allclose(
        row[["lower", "upper"]].astype(float), cases[tails > 0.025][[0, -1]] / 1333, atol=1e-3
    )


@pytest.mark.parametrize("route", ["proportion", "kaplan_meier", "cox", "logistic"])
def test_a_multiple_of_one_row_keeps_its_interval_and_test(route):
    design = DESIGNS["psus"](survey(1)).assign(rare="y > 2.5")
    result = {
        "proportion": lambda: sb.proportion("rare", design, by="g"),
        "kaplan_meier": lambda: sb.kaplan_meier("Surv(t, e)", design, [3], by="g"),
        "cox": lambda: sb.fit("Surv(t, e) ~ g", design, family="cox").margins([3], "g"),
        "logistic": lambda: sb.fit("rare ~ g", design, family="bernoulli").margins("g"),
    }[route]()
    own, term = result.summary(against=0.25).iloc[0], f"`{result.terms[0]}`"
    found = result.contrast(f"100 - 100 * {term}", against=75).iloc[0]
    ends = own[["estimate", "upper", "lower"]].astype(float)
    assert_allclose(found[["estimate", "lower", "upper"]].astype(float), 100 - 100 * ends)
    assert found["design_se"] == pytest.approx(100 * own["design_se"])
    assert found["p_value"] == pytest.approx(own["p_value"])
    assert result.joint_test(f"{term} - 0.25").p_value == pytest.approx(own["p_value"])
    beside = sb.together({"a": result}).contrast(f"`a.{result.terms[0]}`")
    assert beside["lower"].item() == pytest.approx(own["lower"])


@pytest.mark.parametrize("adjustment", ["none", "half_sample"])
def test_joint_tests_and_functions_of_margins_follow_the_adjustment(adjustment):
    fit = sb.fit("y ~ C(grade)", DESIGNS["psus"](survey(2)), adjustment=adjustment)
    draws, margins = fit.draws.filter(like="grade"), fit.margins("grade")
    wald = draws.mean() @ np.linalg.solve(draws.cov(), draws.mean())
    for test in (fit.joint_test("C(grade)"), margins.joint_test("grade")):
        assert test.p_value == pytest.approx(stats.chi2.sf(wald, 2), rel=1e-3)
    as_function = margins.contrast(lambda d: d["grade[1]"] - d["grade[0]"])
    assert_allclose(as_function[ENDS], margins.contrast("grade[1] - grade[0]")[ENDS], rtol=1e-5)


def test_unadjusted_cox_curves_are_tested_as_their_coefficients_are():
    design = DESIGNS["psus"](survey(2))
    fit = sb.fit("Surv(t, e) ~ C(grade)", design, family="cox", adjustment="none")
    test = fit.margins([1], "grade").joint_test("grade")
    assert test.df_denominator > 1000
    assert test.p_value == pytest.approx(fit.joint_test("C(grade)").p_value, abs=0.03)
