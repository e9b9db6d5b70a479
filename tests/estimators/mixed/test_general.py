"""Slopes, nested and crossed terms, splines and every family, on real and simulated rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb

SAVED = Path(__file__).parents[2] / "storage" / "format2"


def z_scores(table, truth):
    rows = table.set_index("term").loc[list(truth)]
    return (rows["mean"] - pd.Series(truth)) / rows["sd"]


def test_pisa_agrees_with_lme4(data_file):
    """The figures are lme4's, by REML with no weights."""
    pupils = sb.read_table(data_file("data.pisaNLD.rda")).assign(one=1)
    design = sb.Design(pupils, "one", psu="SCHOOLID")
    mean = sb.fit("PV1MATH ~ ESCS + (1 + ESCS | SCHOOLID)", design).summary()["mean"]
    assert (np.abs(mean[:2] - [543.46233, 14.531907]) < 0.1 * np.array([5.279, 1.349])).all()
    assert mean[2:4].tolist() == pytest.approx([55.879004, 63.618518], rel=0.02)
    assert mean[4:].tolist() == pytest.approx([6.963665, -0.19702871], rel=0.15)


def test_crossed_terms_agree_with_lme4_and_poststratify(data_file):
    voters = sb.read_table(data_file("cc18_NY.rda")).assign(one=1)
    formula = "I(pid3 == 'Democrat') ~ female + (1 | cd) + (1 | race) + (1 | age)"
    fit = sb.fit(formula, sb.Design(voters, "one"), family="bernoulli")
    mean = fit.summary()["mean"]
    assert (np.abs(mean[:2] - [-0.13450877, 0.25933726]) < 0.1 * np.array([0.2064, 0.0734])).all()
    assert mean[2] == pytest.approx(0.41240324, rel=0.1)
    assert "27 values of cd, as domains" in fit.describe()["Groups"]

    # Over its own rows, a logistic model gives back the sample's share, with the binomial error.
    rows = voters.dropna(subset="pid3")
    p, own = (rows["pid3"] == "Democrat").mean(), fit.poststratify(rows).iloc[0]
    assert own["mean"] == pytest.approx(p, abs=0.002)
    assert own["sd"] == pytest.approx(np.sqrt(p * (1 - p) / len(rows)), rel=0.1)
    cells = sb.read_table(data_file("acs_NY.rda"))
    districts = fit.poststratify(cells, counts="count", by="cd")
    state = fit.poststratify(cells, counts="count")["mean"][0]
    assert np.average(districts["mean"], weights=districts["units"]) == pytest.approx(state)
    with pytest.raises(sb.InputError, match="race"):
        fit.poststratify(cells.drop(columns="race"), counts="count")


@pytest.fixture(scope="module")
def pupils():
    """Six pupils in each of 3 classes in 120 schools, marked by one of 12 raters."""
    rng, n = np.random.default_rng(0), 2160
    frame = pd.DataFrame({"school": np.arange(n) // 18, "room": np.arange(n) // 6 % 3})
    frame = frame.assign(rater=rng.integers(12, size=n), x=rng.normal(5, 2, n))
    intercept, slope = rng.multivariate_normal([0, 0], [[0.36, -0.03], [-0.03, 0.01]], 120).T
    frame["eta"] = -1 + intercept[frame["school"]] + (0.2 + slope[frame["school"]]) * frame["x"]
    frame["eta"] += (
        rng.normal(0, 0.4, 360)[np.arange(n) // 6] + rng.normal(0, 0.3, 12)[frame["rater"]]
    )
    school_weight = rng.uniform(1, 4, 120)[frame["school"]]
    return frame.assign(school_weight=school_weight, w=school_weight * rng.uniform(1, 2, n))


OUTCOMES = {
    "gaussian": lambda eta, rng: rng.normal(eta, 0.5),
    "bernoulli": lambda eta, rng: rng.binomial(1, expit(eta)),
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta)),
    "negative_binomial": lambda eta, rng: rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, len(eta))),
    "gamma": lambda eta, rng: rng.gamma(3, np.exp(eta) / 3),
    "ordinal": lambda eta, rng: np.digitize(eta + rng.logistic(size=len(eta)), [0, 1, 2]),
}


@pytest.mark.parametrize("family", OUTCOMES)
def test_every_family_recovers_nested_and_crossed_terms(pupils, family, tmp_path):
    frame = pupils.assign(y=OUTCOMES[family](pupils["eta"].to_numpy(), np.random.default_rng(1)))
    formula = "y ~ x + (1 + x | school) + (1 | school:room) + (1 | rater)"
    design = sb.Design(frame, "w", psu="school")
    fit = sb.fit(formula, design, family=family, group_weights="school_weight")
    truth = {"x": 0.2, "sd(school)": 0.6, "sd(school: x)": 0.1, "sd(school:room)": 0.4}
    truth |= {"cor(school: Intercept, x)": -0.5, "sd(rater)": 0.3}
    assert z_scores(fit.summary(), truth).abs().max() < 3.5
    fit.save(tmp_path / "fit.zip")
    assert repr(sb.load(tmp_path / "fit.zip")) == repr(fit)


@pytest.fixture(scope="module")
def counts(pupils):
    frame = pupils.assign(y=np.random.default_rng(2).poisson(np.exp(pupils["eta"])))
    design = sb.Design(frame, "w", psu="school")
    return sb.fit("y ~ x + (1 + x | school)", design, family="poisson"), frame


def test_averages_over_varying_slopes_have_their_closed_form(counts):
    fit, frame = counts
    centre = fit.parameters.report(fit.components[0].sandwich.centre[None])[0]
    a, b, s0, s1, r = centre

    def mean(x):
        return np.exp(a + b * x + (s0**2 + 2 * r * s0 * s1 * x + s1**2 * x**2) / 2)

    table = fit.predict(pd.DataFrame({"x": [0, 9]}))
    np.testing.assert_allclose(
        np.sqrt(table["lower"] * table["upper"]), mean(np.array([0, 9])), rtol=0.05
    )
    effect = fit.marginal_effects({"x": (2, 8)})
    assert effect["mean"][0] == pytest.approx(mean(8) - mean(2), rel=0.01)
    slope = np.average((mean(frame["x"] + 1e-4) - mean(frame["x"])) / 1e-4, weights=frame["w"])
    assert fit.marginal_effects()["mean"][0] == pytest.approx(slope, rel=0.01)

    x = frame["x"]
    variance = np.average(s0**2 + 2 * r * s0 * s1 * x + s1**2 * x**2, weights=frame["w"])
    assert fit.variance_components()["mean"].tolist() == pytest.approx([variance], rel=0.1)
    with pytest.raises(sb.InputError, match="no residual variance"):
        fit.icc()


def test_the_origin_and_units_of_a_slope_do_not_matter(counts):
    fit, frame = counts
    moved = frame.assign(x=2000 + 100 * frame["x"])
    other = sb.fit(
        "y ~ x + (1 + x | school)", sb.Design(moved, "w", psu="school"), family="poisson"
    )
    # The data differ, so the draws do. A limit's Monte Carlo error is 0.06 standard deviations.
    one, two = other.predict(moved[:5]), fit.predict(frame[:5])
    assert ((one["mean"] - two["mean"]).abs() < 0.05 * two["sd"]).all()
    assert ((one["upper"] - two["upper"]).abs() < 0.3 * two["sd"]).all()
    assert other.summary()["mean"][3] == pytest.approx(fit.summary()["mean"][3] / 100, rel=1e-4)


def test_uncorrelated_slopes_can_be_written_either_way(pupils):
    frame = pupils.assign(y=pupils["eta"] + np.random.default_rng(3).normal(size=len(pupils)))
    design = sb.Design(frame, "w", psu="school")
    formulas = ("y ~ x + (1 + x || school)", "y ~ x + (1 | school) + (0 + x | school)")
    one, two = (sb.fit(formula, design).summary() for formula in formulas)
    assert one["term"].tolist()[-2:] == ["sd(school)", "sd(school: x)"]
    pd.testing.assert_frame_equal(one, two)


def test_a_spline_beside_group_effects(pupils):
    rng = np.random.default_rng(4)
    y = np.sin(pupils["x"]) + rng.normal(size=120)[pupils["school"]] + rng.normal(0, 0.5, 2160)
    fit = sb.fit("y ~ s(x) + (1 | school)", sb.Design(pupils.assign(y=y), "w", psu="school"))
    curve = fit.curve("x", points=list(np.linspace(2, 8, 13)))
    assert (curve["mean"] - np.sin(curve["x"])).std() < 0.05
    assert z_scores(fit.summary(), {"sigma": 0.5, "sd(school)": 1}).abs().max() < 3


def test_the_intraclass_correlation_is_that_of_the_draws(linear, logistic):
    for fit, residual in ((linear, linear.draws["sigma"] ** 2), (logistic, np.pi**2 / 3)):
        between = fit.draws["sd(school)"] ** 2
        expected = (between / (between + residual)).quantile([0.05, 0.95])
        assert fit.icc(0.9).loc[0, ["lower", "upper"]].tolist() == pytest.approx(
            expected.tolist(), abs=0.02
        )


def test_small_informative_groups_are_right_by_default():
    rng = np.random.default_rng(0)
    e = rng.normal(size=(500, 200))
    chance = 5 * np.exp(0.8 * e) / np.exp(0.8 * e).sum(axis=1, keepdims=True)
    taken, y = rng.random(e.shape) < chance, e + 0.5 * rng.normal(size=(500, 1))
    frame = pd.DataFrame(
        {"g": np.nonzero(taken)[0], "w": 1 / chance[taken], "y": y[taken], "gw": 1}
    )
    fit = sb.fit("y ~ 1 + (1 | g)", sb.Design(frame, "w", psu="g"), group_weights="gw")
    assert z_scores(fit.summary(), {"Intercept": 0, "sigma": 1, "sd(g)": 0.5}).abs().max() < 3
    assert "selection within groups is informative" in fit.describe()["Groups"]
    assert abs(fit.group_effects()["mean"].mean()) < 0.06


def test_an_area_of_two_psus_is_pooled_by_its_precision():
    rng, area = np.random.default_rng(5), np.arange(30_000) // 100
    psu, truth = (
        area * 50 + np.arange(30_000) % np.where(area < 150, 2, 50),
        rng.normal(0, 0.4, 300),
    )
    y = truth[area] + rng.normal(0, 0.5, 15_000)[psu] + rng.normal(size=30_000)
    frame = pd.DataFrame({"area": area, "psu": psu, "y": y, "w": 1})
    table = sb.fit("y ~ 1 + (1 | area)", sb.Design(frame, "w", psu="psu"), chains=2).group_means(
        level=0.9
    )
    for half, psus in ((slice(150), 2), (slice(150, None), 50)):
        variance, rows = 0.25 / psus + 0.01, table[half]
        assert rows["sd"].mean() == pytest.approx((1 / variance + 1 / 0.16) ** -0.5, rel=0.12)
        covered = (rows["lower"] < truth[half]) & (truth[half] < rows["upper"])
        assert covered.mean() == pytest.approx(0.9, abs=0.08)


def test_domains_that_cut_across_psus_share_their_error():
    rng, psu = np.random.default_rng(6), np.arange(6000) // 100
    band = rng.integers(8, size=6000)
    y = rng.normal(size=8)[band] + rng.normal(size=60)[psu] + rng.normal(size=6000)
    frame = pd.DataFrame({"band": band, "psu": psu, "y": y, "w": 1})
    design = sb.Design(frame, "w", psu="psu")
    fit = sb.fit("y ~ 1 + (1 | band)", design)
    for by in (None, "band"):
        direct = sb.mean("y", design, by=by).summary()["design_se"]
        np.testing.assert_allclose(fit.poststratify(frame, by=by)["design_se"], direct, rtol=0.15)


@pytest.mark.parametrize("name", ["multilevel", "multilevel_bernoulli"])
def test_a_fit_saved_by_0_2_0_keeps_its_group_effects(name):
    frame, answers = pd.read_csv(SAVED / "sample.csv"), pd.read_csv(SAVED / "answers.csv")
    fit = sb.load(SAVED / f"{name}.zip", sb.Design(frame, "w", "stratum", "psu"))
    tables = {
        "group_effects": fit.group_effects()[:3],
        "predict": fit.predict(frame.iloc[[3, 50, 200]]),
    }
    for answer, table in tables.items():
        saved = answers[(answers["fit"] == name) & (answers["answer"] == answer)]
        for column, tolerance in (("mean", 0.15), ("lower", 0.35), ("upper", 0.5)):
            gaps = np.abs(table[column].to_numpy() - saved[column]) / saved["sd"]
            assert gaps.max() < tolerance
    changed = frame.assign(x=-frame["x"])
    with pytest.raises(sb.InputError, match="does not reproduce"):
        sb.load(SAVED / f"{name}.zip", sb.Design(changed, "w", "stratum", "psu"))


def test_a_spline_is_smoothed_by_the_designs_information():
    """Groups that cut across the PSUs say nothing of a predictor that is constant within them."""
    rng, psu = np.random.default_rng(7), np.arange(3000) // 50
    band, x = rng.integers(8, size=3000), rng.uniform(0, 6, 60)[psu]
    y = (
        np.sin(x)
        + rng.normal(0, 0.4, 8)[band]
        + rng.normal(0, 0.6, 60)[psu]
        + rng.normal(size=3000)
    )
    design = sb.Design(
        pd.DataFrame({"y": y, "x": x, "band": band, "psu": psu, "w": 1}), "w", psu="psu"
    )
    mixed, single = (sb.fit(f"y ~ s(x){term}", design).curve("x") for term in (" + (1 | band)", ""))
    assert (mixed["mean"] - single["mean"]).std() < 0.2 * single["sd"].mean()
