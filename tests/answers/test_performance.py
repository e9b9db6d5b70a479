"""R², the AUC, concordance, variance inflation and attributable fractions."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="module")
def people():
    rng, psu = np.random.default_rng(6), np.repeat(np.arange(30), 40)
    x, a = rng.normal(size=len(psu)), rng.integers(2, size=len(psu))
    eta = 0.8 * x + 0.7 * a + 0.4 * rng.normal(size=30)[psu]
    life = rng.exponential(np.exp(-eta))
    frame = pd.DataFrame({"psu": psu, "x": x, "a": a, "z": x + rng.normal(size=len(psu))})
    frame = frame.assign(y=eta + rng.normal(size=len(psu)), w=rng.lognormal(0, 0.5, len(psu)))
    return frame.assign(
        d=(rng.random(len(psu)) < expit(eta - 1)) * 1, t=life.clip(max=1), e=(life < 1) * 1
    )


@pytest.fixture(scope="module")
def design(people):
    return sb.Design(people, "w", psu="psu")


def test_r2_is_the_squared_correlation_with_its_error(design):
    found, r = sb.fit("y ~ x", design).performance().iloc[0], sb.correlation(["y", "x"], design)
    expected = r.contrast(lambda d: d.iloc[:, 0] ** 2).iloc[0]
    assert found["measure"] == "r2"
    assert_allclose(
        *(row[["estimate", "design_se"]].astype(float) for row in (found, expected)), 2e-3
    )


def test_the_auc_is_the_area_under_its_curve_in_each_group(design):
    fit = sb.fit("d ~ x + a", design, family="bernoulli")
    table, curves = fit.performance("a"), fit.performance("a", curve=True)
    areas = [np.trapezoid(c["sensitivity"], c["specificity"]) for _, c in curves.groupby("a")]
    assert_allclose(table["estimate"], areas, atol=1e-3)
    assert curves.iloc[[0, -1], -2:].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_cox_and_weibull_models_of_one_predictor_have_one_concordance(people, design):
    t, e, x, w = people[["t", "e", "x", "w"]].to_numpy().T
    pairs = e[:, None] * (t[:, None] < t) * np.outer(w, w)
    for family in ("cox", "weibull"):
        found = sb.fit("Surv(t, e) ~ x", design, family=family).performance()
        assert_allclose(found["estimate"], np.sum(pairs * (x[:, None] > x)) / pairs.sum())


def test_a_group_with_no_case_is_withheld(design):
    fit = sb.fit("d ~ x", design.assign(some="d == 1 or x > 0"), family="bernoulli")
    assert fit.performance("some")["note"].str.contains("all alike").tolist() == [True, False]


def test_variance_inflation_is_one_over_the_unexplained_share(design):
    table = sb.fit("y ~ x + z + cut(t, [0, 0.3, 0.6, 1])", design).variance_inflation()
    r2 = sb.fit("x ~ z + cut(t, [0, 0.3, 0.6, 1])", design, prior="flat").performance()["estimate"]
    assert_allclose(table["vif"][0], 1 / (1 - r2), rtol=1e-5)
    assert table["coefficients"].tolist() == [1, 1, 2]


def test_an_unadjusted_attributable_fraction_is_levins(design):
    found = sb.fit("d ~ a", design, family="bernoulli", prior="flat").attributable_fraction(
        {"a": 0}
    )
    shares = {"all": sb.mean("d", design), "none": sb.mean("d", design, domain="a == 0")}
    expected = sb.together(shares).contrast(lambda p: 1 - p["none.d"] / p["all.d"])
    assert_allclose(
        found[["estimate", "design_se"]], expected[["estimate", "design_se"]], rtol=0.01
    )


def test_a_survival_models_fraction_is_that_of_its_curves(design):
    fit = sb.fit("Surv(t, e) ~ x + a", design, family="cox")
    found = fit.attributable_fraction({"a": 0}, [0.2, 0.8])
    before, after = (1 - fit.survival([0.2, 0.8], by)["estimate"] for by in (None, {"a": [0]}))
    assert_allclose(found["estimate"], 1 - after / before)
    assert (found["lower"] < found["estimate"]).all()


def test_refusals(design):
    linear = sb.fit("x ~ a + z", design)
    for ask, cause in [
        (lambda: linear.performance(curve=True), "two values"),
        (lambda: sb.fit("y ~ x", design, family="quantile").performance(), "no R²"),
        (lambda: linear.attributable_fraction("a"), "as in"),
        (lambda: linear.attributable_fraction({"b": 0}), "not a predictor"),
        (lambda: linear.attributable_fraction({"z": -5}), "positive mean"),
    ]:
        with pytest.raises(sb.InputError, match=cause):
            ask()


def test_performance_needs_the_designs_variance(people):
    fit = sb.fit("y ~ x", sb.Design(people, "w", psu="psu"), adjustment="half_sample")
    with pytest.raises(sb.InputError, match="readjust"):
        fit.performance()


def test_a_derived_predictor_is_not_left_behind(people):
    design = sb.Design(people, "w", psu="psu").assign(half="a / 2", both="2 * half * x")
    assigned, inline = (
        sb.fit(f"d ~ a + x + {term}", design, family="bernoulli") for term in ("both", "I(a * x)")
    )
    cox = sb.fit("Surv(t, e) ~ a + x + both", design, family="cox")
    for ask in (
        lambda: assigned.attributable_fraction({"a": 0}),
        lambda: assigned.margins("a"),
        lambda: assigned.marginal_effects("a"),
        lambda: assigned.curve("a"),
        lambda: cox.attributable_fraction({"a": 0}, [0.5]),
    ):
        with pytest.raises(sb.InputError, match="both was derived from a"):
            ask()
    assert_allclose(
        assigned.attributable_fraction({"a": 0, "both": 0})["estimate"],
        inline.attributable_fraction({"a": 0})["estimate"],
    )


def test_a_group_that_is_told_apart_perfectly_leaves_the_others_intervals():
    rng = np.random.default_rng(1)
    x = np.append([-2, -1, 1, 2], rng.normal(size=300))
    y = np.append([0, 0, 1, 1], 2 * x[4:] + rng.logistic(size=300) > 0)
    frame = pd.DataFrame({"x": x, "y": y, "g": ["tiny"] * 4 + ["large"] * 300})
    frame["alone"] = frame["g"].where(frame["g"] == "large")
    fit = sb.fit("y ~ x", sb.Design(frame, None), family="bernoulli")
    both, ends = fit.performance("g").set_index("g"), ["lower", "upper"]
    assert both.loc["tiny", "estimate"] == 1
    alone = fit.performance("alone").iloc[0]
    assert both.loc["large", ends].tolist() == pytest.approx(alone[ends].tolist())


@pytest.mark.parametrize("family", ["bernoulli", "cox", "weibull"])
def test_the_ends_of_an_interval_are_just_rejected(design, family):
    outcome, times = ("d", []) if family == "bernoulli" else ("Surv(t, e)", [[0.5]])
    fit = sb.fit(f"{outcome} ~ x + a", design, family=family)
    for ask in (fit.performance, partial(fit.attributable_fraction, {"a": 0}, *times)):
        widths = []
        for adjusted in (True, False):
            lower, upper = ask(adjusted=adjusted).iloc[0][["lower", "upper"]]
            found = pd.concat([ask(against=end, adjusted=adjusted) for end in (lower, upper)])
            assert_allclose(found["probability"], [0.975, 0.025], atol=1e-3)
            assert_allclose(found["p_value"], 0.05, atol=2e-3)
            widths.append(upper - lower)
        assert widths[0] != pytest.approx(widths[1], rel=0.01)
    with pytest.raises(sb.InputError, match="fraction below 1"):
        fit.attributable_fraction({"a": 0}, *times, against=10)


def test_an_unadjusted_fraction_is_that_of_the_unadjusted_draws(people, design):
    fit = sb.fit("d ~ x + a", design, family="bernoulli")
    intercept, x, a = fit.unadjusted_draws[["Intercept", "x", "a"]].to_numpy().T[:, :, None]
    unexposed = intercept + x * people["x"].to_numpy()
    risks = expit([unexposed, unexposed + a * people["a"].to_numpy()]) @ people["w"].to_numpy()
    found = fit.attributable_fraction({"a": 0}, adjusted=False).iloc[0][["lower", "upper"]]
    expected = np.quantile(1 - risks[0] / risks[1], [0.025, 0.975])
    assert_allclose(found.astype(float), expected, atol=0.01)


def test_unadjusted_performance_takes_the_weights_for_frequencies(people):
    counts = np.tile([1, 3], len(people) // 2)
    fit = sb.fit("y ~ x", sb.Design(people.assign(w=counts), "w", psu="psu"))
    repeated = sb.fit("y ~ x", sb.Design(people.loc[people.index.repeat(counts)], None))
    found, twice_as_many = fit.performance("a", adjusted=False), repeated.performance("a")
    widths = [each["upper"] - each["lower"] for each in (found, twice_as_many)]
    assert_allclose(widths[0], np.sqrt(2) * widths[1], rtol=0.02)
