"""Awkward but realistic samples converge under the default prior and tuning."""

import numpy as np
import pandas as pd
import pytest

from svybayes.estimators.families import FAMILIES


@pytest.fixture
def rng():
    return np.random.default_rng(12)


def assert_covers(result, **truth):
    table = result.summary().set_index("term").loc[list(truth)]
    assert (np.abs(table["mean"] - list(truth.values())) < 4 * table["sd"]).all()


def test_rare_level_with_one_light_event(rng, fit):
    g = np.repeat(["a", "b"], [190, 10])
    y, w = np.r_[rng.random(190) < 0.5, np.zeros(9), 1], np.r_[np.ones(199), 0.02]
    result = fit("y ~ g", {"y": y, "g": g, "w": w}, "bernoulli")
    assert_covers(result, Intercept=0)
    assert not result.summary()["sd"][1] < 1  # wide, or withheld


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "negative_binomial"])
def test_several_separated_levels_leave_the_others_alone(family, rng, fit):
    g = rng.choice(list("abcde"), 200)
    y = (rng.random(200) < 0.4) * np.isin(g, ["a", "e"])
    table = fit("y ~ g", {"y": y, "g": g}, family).summary().iloc[:5]
    assert table["mean"].isna().tolist() == [False, True, True, True, False]
    rest = fit("y ~ g", pd.DataFrame({"y": y, "g": g}).query("g in ['a', 'e']"), family).summary()
    np.testing.assert_allclose(table["design_se"][[0, 4]], rest["design_se"][:2], rtol=0.05)


def test_underdispersed_counts_leave_cv_near_zero_and_uncertain(rng, fit):
    x = rng.normal(size=200)
    result = fit("y ~ x", {"x": x, "y": rng.binomial(10, 0.5, 200)}, "negative_binomial")
    assert_covers(result, Intercept=np.log(5), x=0)
    cv = result.summary().iloc[-1]
    assert 10 * cv["lower"] < cv["upper"] < 0.2


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_huge_overdispersed_counts(family, rng, fit):
    x = rng.normal(size=100)
    y = np.round(1e11 * np.exp(0.3 * x) * rng.gamma(4, 1 / 4, 100))
    result = fit("y ~ x", {"x": x, "y": y}, family)
    assert_covers(result, Intercept=np.log(1e11), x=0.3)
    table = result.summary().iloc[:2]
    np.testing.assert_allclose(table["sd"], table["design_se"], rtol=0.1)


@pytest.mark.parametrize("family", FAMILIES)
def test_fifteen_rows(family, survey, fit, outcome_of):
    table = fit(
        f"{outcome_of(family)} ~ x", survey.iloc[::27].drop(columns="psu"), family
    ).summary()
    assert (table["lower"] < table["upper"]).all()
    assert np.isfinite(table["mean"]).all()
    # So few unequally weighted rows may leave a quantile unbounded.
    assert family == "quantile" or np.isfinite(table[["lower", "upper"]]).all(axis=None)


def test_hundred_columns(rng, fit):
    frame = pd.DataFrame(rng.normal(size=(400, 100))).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)}"
    assert_covers(fit(formula, frame.assign(y=rng.normal(frame["x0"])), draws=500), x0=1, x99=0)


@pytest.mark.parametrize("family", ["gaussian", "quantile"])
def test_heavy_tailed_outcome(family, rng, fit):
    x = rng.normal(size=200)
    assert_covers(fit("y ~ x", {"x": x, "y": x + rng.standard_cauchy(200)}, family), x=1)


def test_very_unequal_weights(rng, fit):
    x = rng.normal(size=300)
    frame = {"x": x, "y": x > rng.logistic(size=300), "w": rng.lognormal(0, 2, 300)}
    assert_covers(fit("y ~ x", frame, "bernoulli"), x=1)


@pytest.mark.parametrize(("n", "p"), [(17, 0.5), (50, 0.5), (300, 0.5), (300, 0.05)])
def test_quantile_spline_needs_no_second_start(n, p, rng, fit, capsys):
    x = rng.uniform(-2, 2, n)
    y = x - x**2 + rng.exponential(size=n) + np.log1p(-p)
    frame = {"x": x, "y": y, "w": rng.lognormal(0, 0.5, n)}
    result = fit(
        "y ~ s(x)", frame, "quantile", quantile=p, draws=500, progress=True, algorithm="nuts"
    )
    middle = result.predict(pd.DataFrame({"x": [0.0]})).iloc[0]
    assert abs(middle["mean"]) < 4 * middle["design_se"] < 4
    assert "Sampling again" not in capsys.readouterr().err
