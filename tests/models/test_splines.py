import re

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline
from scipy.special import expit

import svybayes as sb
from svybayes import InputError

GRID = pd.DataFrame({"x": np.linspace(0.1, 0.9, 17)})


def wave(x):
    return np.sin(2 * np.pi * x)


@pytest.mark.parametrize(("knots", "degree"), [(8, 3), (20, 3), (5, 2), (4, 1)])
def test_penalty_is_a_root_of_the_differences_on_b_splines(knots, degree, bind):
    x = np.linspace(10, 30, 200)
    frame = pd.DataFrame({"x": x, "y": np.cos(x)})
    matrix = bind(f"y ~ s(x, knots={knots}, degree={degree})", frame)[1][0]
    places = 10 + 20 * np.arange(-degree, knots + degree + 1) / knots
    basis = BSpline.design_matrix(x, places, degree).toarray()
    assert basis.shape == matrix.values.shape == (200, knots + degree)

    to_b_splines = np.linalg.lstsq(basis, matrix.values)[0]
    np.testing.assert_allclose(basis @ to_b_splines, matrix.values, atol=1e-9)
    differences = np.diff(np.eye(knots + degree), degree, axis=0)
    _, values, axes = np.linalg.svd(differences, full_matrices=False)
    root = values[:, None] ** (1 / degree) * axes @ to_b_splines
    penalty = root.T @ root
    np.testing.assert_allclose(penalty / penalty[-1, -1], np.diag(matrix.penalised[0]), atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson", "quantile"])
def test_curve_is_recovered(family, fit):
    rng = np.random.default_rng(7)
    x = rng.random(400)
    y = {
        "gaussian": rng.normal(2 * wave(x)),
        "bernoulli": rng.random(400) < expit(2 * wave(x)),
        "poisson": rng.poisson(np.exp(2 * wave(x))),
        "quantile": 2 * wave(x) + rng.exponential(size=400) - np.log(2),
    }[family]
    frame = {"x": x, "y": y, "w": rng.uniform(1, 3, 400)}
    curve = fit("y ~ s(x)", frame, family).predict(GRID, scale="link")
    assert (np.abs(curve["mean"] - 2 * wave(GRID["x"])) < 3.5 * curve["sd"]).all()
    assert curve["sd"].max() < 0.5


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
def test_a_faint_peak_is_not_smoothed_away(family):
    rng, top, shortfalls = np.random.default_rng(0), pd.DataFrame({"x": [0.5]}), []
    base, height = (0, 0.37) if family == "gaussian" else (-2, 1)  # about 3.5 standard errors
    for _ in range(25):
        x = rng.random(750)
        eta = base + height * np.exp(-(((x - 0.5) / 0.07) ** 2) / 2)
        y = rng.normal(eta) if family == "gaussian" else rng.binomial(1, expit(eta))
        design = sb.Design(pd.DataFrame({"x": x, "y": y, "w": 1.0}), "w")
        row = sb.fit("y ~ s(x)", design, family=family).predict(top, scale="link").iloc[0]
        shortfalls.append((base + height - row["mean"]) / row["sd"])
    # A bias of 0.4 sd leaves a 95% band 93%. The mean of 25 shortfalls errs by 0.2.
    assert np.mean(shortfalls) < 0.4 + 2 * 0.2


def test_each_group_has_its_own_curve_height_and_smoothing(fit, target_of):
    rng = np.random.default_rng(8)
    x, g = rng.random(400), rng.choice([1, 2, 3], 400)

    def truth(x, g):
        return np.where(g == 1, 2 * wave(x), 3 * (g == 2) + x)

    frame = {"x": x, "g": g, "y": rng.normal(truth(x, g), 0.3)}
    curve = fit("y ~ s(x, by=g)", frame).curve("x", by="g", points=9)
    assert (np.abs(curve["mean"] - truth(curve["x"], curve["g"])) < 4 * curve["sd"]).all()
    assert curve["sd"].median() < 0.1
    wavy, *straight = target_of("y ~ s(x, by=g)", frame).posterior.prior.precisions
    # The prior bounds a precision's mean by (shape + knots / 2) / rate, which is 21.
    assert 2 * wavy < min(straight) <= max(straight) < 21


@pytest.mark.parametrize("family", ["gaussian", "quantile"])
@pytest.mark.parametrize("rounded", [False, True])
def test_stan_is_given_the_same_problem_in_any_units(family, rounded, survey, target_of):
    y = survey[family].round() if rounded else survey[family]
    frames = [survey.assign(y=y), survey.assign(y=1e5 * y - 3e7, x=2000 + survey["x"] / 50)]
    first, second = (target_of("y ~ s(x)", frame, family) for frame in frames)
    assert second.scale.unit == pytest.approx(1e5 * first.scale.unit)
    np.testing.assert_allclose(first.mode, second.mode, atol=1e-6)
    theta = first.mode + 0.1
    assert first.sampled.expansion(theta)[0] == pytest.approx(second.sampled.expansion(theta)[0])


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("s(x, k=5)", "knots, degree, lower, upper"),
        ("s(x, g)", "s() takes one column"),
        ("s(x, lower='a')", "s() takes one column"),
        ("s(x, knots=w)", "s() takes one column"),
        ("s(x, knots=100)", "knots 1 to 50"),
        ("s(x, degree=4)", "degree must be 1, 2 or 3"),
        ("s(x, by='g')", "by must be a column"),
        ("s(x, by=C(g))", "cannot stand inside"),
        ("s(x, by=w) + w", "Write C(w), or leave it out"),
        ("s(x):g", "write s(x, by=group)"),
        ("s(x) + x", "'x' is collinear with"),
        ("s(g)", "must be numeric"),
        ("s(bernoulli)", "too few distinct values"),
        ("s(x, lower=0)", "To widen its range"),
    ],
)
def test_bad_spline_is_refused(right, message, survey, target_of):
    with pytest.raises(InputError, match=re.escape(message)):
        target_of(f"gaussian ~ {right}", survey)


@pytest.mark.parametrize("right", ["s(x, by=g)", "g + s(x, by=g)", "s(x, by=g) + C(g, Sum)"])
def test_groups_get_one_main_effect(right, survey, target_of):
    assert target_of(f"gaussian ~ {right}", survey).posterior.n_coefficients == 3 * (8 + 3)


def test_curve_is_not_extrapolated_unless_asked(survey, bind):
    beyond = pd.DataFrame({"x": [9.0]})
    with pytest.raises(InputError, match="but met 9"):
        bind("gaussian ~ s(x)", survey)[0].predictors.matrix(beyond)
    widened = bind("gaussian ~ s(x, upper=10)", survey)[0]
    assert np.isfinite(widened.predictors.matrix(beyond).values).all()


def test_a_groups_main_effect_is_its_average_difference():
    rng = np.random.default_rng(8)
    frame = pd.DataFrame({"x": rng.uniform(size=400), "g": rng.choice(["a", "b"], 400), "w": 1.0})
    frame["y"] = (frame["g"] == "b") * 6 * frame["x"] ** 2 + rng.normal(size=400)
    fit = sb.fit("y ~ s(x, by=g)", sb.Design(frame, "w"), cores=1)
    curves = fit.curve("x", "g", points=201).groupby("g")["mean"].mean()
    effect = fit.summary().set_index("term")["mean"]["C(g)[T.b]"]
    assert effect == pytest.approx(curves["b"] - curves["a"])


@pytest.mark.parametrize("seed", range(8))
def test_a_curve_may_have_no_events_over_most_of_its_range(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=600)
    frame = pd.DataFrame({"x": x, "y": (rng.random(600) < 0.3 * (x > 0.8)) * 1})
    fit = sb.fit("y ~ s(x)", sb.Design(frame, None), family="bernoulli")
    without, among = (row for _, row in fit.predict(pd.DataFrame({"x": [-1, 1.5]})).iterrows())
    assert without["upper"] < 0.02
    assert abs(among["mean"] - 0.3) < 3 * among["sd"] < 0.3


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_an_unpenalised_curve_is_withheld_only_where_it_has_no_events(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    frame = pd.DataFrame({"x": x, "y": (rng.random(600) < 0.3 * (x > 0.8)) * 1})
    fit = sb.fit("y ~ ns(x, df=4)", sb.Design(frame, None), family=family)
    without, among = (row for _, row in fit.predict(pd.DataFrame({"x": [-1, 1.5]})).iterrows())
    assert "separation" in without["note"]
    assert abs(among["mean"] - 0.3) < 3 * among["sd"] < 0.3
