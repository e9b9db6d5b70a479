"""Ratios, contrasts, tests, predictions and exports, against statsmodels and direct formulas."""

import tracemalloc

import arviz_base
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit
from statsmodels.api import families

import svybayes as sb

ROWS = pd.DataFrame({"x": [-1.0, 0.5], "g": ["a", "c"], "years": [1.0, 10.0]}, index=["p", "q"])


@pytest.fixture(scope="module")
def logistic(make_frame):
    """Weighted estimates of event ~ x + g, and their linearised covariance, as svyglm's."""
    frame = make_frame()
    X = np.column_stack([np.ones(len(frame)), frame["x"], frame["g"] == "b", frame["g"] == "c"])
    result = smf.glm(
        "event ~ x + g", frame, family=families.Binomial(), var_weights=frame["w"]
    ).fit()
    p, w = result.fittedvalues.to_numpy(), frame["w"].to_numpy()
    scores = pd.DataFrame(X.T * w * (frame["event"].to_numpy() - p)).T.groupby(frame["psu"]).sum()
    gaps = (scores.to_numpy()[::2] - scores.to_numpy()[1::2]) @ np.linalg.inv(
        X.T * w * p * (1 - p) @ X
    )
    return result.params[["Intercept", "x", "g[T.b]", "g[T.c]"]].to_numpy(), gaps.T @ gaps


def assert_t_interval(table, estimate, se, link=lambda x: x):
    """An end of a 95% interval from 2,000 draws has a Monte Carlo error of about 0.08 se."""
    for column, p in {"lower": 0.025, "upper": 0.975}.items():
        expected = estimate + stats.t.ppf(p, 20) * se
        np.testing.assert_array_less(abs(link(table[column]) - expected), 0.35 * se)


def test_ratios(fitted, logistic):
    beta, se = logistic[0][1:], np.sqrt(np.diag(logistic[1]))[1:]
    table = fitted("bernoulli").ratios()
    assert table["term"].tolist() == ["x", "g[T.b]", "g[T.c]"]
    np.testing.assert_array_less(abs(np.log(table["ratio"]) - beta), 0.2 * se)
    np.testing.assert_allclose(table["design_se"], np.exp(beta) * se, rtol=0.01)
    assert_t_interval(table, beta, se, np.log)


def test_contrasts(fitted, logistic):
    beta, V = logistic
    table = fitted("bernoulli").contrast(
        {
            "b - c": "`g[T.b]` - `g[T.c]`",
            "ten": "10 * x - 1",
            "root": lambda d: -d["Intercept"] / d["x"],
        }
    )
    L = np.array([[0, 0, 1, -1], [0, 10, 0, 0], [-1 / beta[1], beta[0] / beta[1] ** 2, 0, 0]])
    se = np.sqrt(np.diag(L @ V @ L.T))
    np.testing.assert_allclose(table["design_se"], se, rtol=0.01)
    assert_t_interval(table[:2], L[:2] @ beta - [0, 1], se[:2])


def test_a_joint_test_is_the_adjusted_wald_f(fitted, logistic):
    beta, V = logistic[0][2:], logistic[1][2:, 2:]
    test = fitted("bernoulli").joint_test("g")
    df = test.df_denominator  # the PSUs are nearly equal, so it is nearly 20 − 2 + 1
    assert (test.df_numerator, df) == (2, pytest.approx(19, abs=1))
    expected = beta @ np.linalg.solve(V, beta) * df / ((df + 1) * 2)
    assert test.statistic == pytest.approx(expected, rel=0.02)  # the prior's pull, squared
    assert test.p_value == pytest.approx(stats.f.sf(test.statistic, 2, df))
    recoded = fitted("bernoulli").joint_test(["`g[T.b]` - `g[T.c]`", "g[T.c]"])
    assert recoded.statistic == pytest.approx(test.statistic)


def test_a_term_stands_for_its_coefficients_in_every_category(fitted):
    assert fitted("categorical").joint_test("g").df_numerator == 4


def test_predictions(fitted, logistic):
    X = np.array([[1, -1, 0, 0], [1, 0.5, 0, 1]])
    eta, se = X @ logistic[0], np.sqrt(np.diag(X @ logistic[1] @ X.T))
    link, response = (fitted("bernoulli").predict(ROWS, scale=s) for s in ("link", "response"))
    pd.testing.assert_frame_equal(response[ROWS.columns], ROWS)
    assert_t_interval(link, eta, se)
    np.testing.assert_allclose(response["lower"], expit(link["lower"]), rtol=1e-3)
    np.testing.assert_allclose(response["design_se"], expit(eta) * expit(-eta) * se, rtol=0.01)


def test_a_prediction_takes_its_own_offset(fitted):
    table = fitted("poisson").predict(ROWS)
    per_year = fitted("poisson").predict(ROWS.assign(years=1.0))
    np.testing.assert_allclose(table["mean"], per_year["mean"] * [1, 10])


@pytest.mark.parametrize("name", ["ordinal", "categorical"])
def test_each_rows_categories_sum_to_one(fitted, name):
    table = fitted(name).predict(ROWS)
    assert table["category"].tolist() == [0, 1, 2] * 2
    np.testing.assert_allclose(table.groupby(level=0)["mean"].sum(), 1)


def test_a_curve_holds_the_rest_at_typical_values(fitted, frame):
    fit = fitted("poisson")
    curve = fit.curve("x", points=3, at={"years": 2})
    commonest = frame.groupby("g")["w"].sum().idxmax()
    x = np.linspace(frame["x"].min(), frame["x"].max(), 3)
    expected = fit.predict(pd.DataFrame({"x": x, "g": commonest, "years": 2}))
    np.testing.assert_allclose(curve["upper"], expected["upper"])
    by_group = fit.curve("x", "g", points=2)
    assert by_group["g"].tolist() == list("aabbcc")
    below = frame["w"][frame["years"] <= by_group["years"][0]].sum() / frame["w"].sum()
    assert below == pytest.approx(0.5, abs=0.003)


@pytest.mark.parametrize("name", ["gaussian", "quantile"])
def test_a_splines_band_follows_a_known_curve(frame, fit_to, name):
    frame["y"] = np.sin(2 * frame["z"]) + np.random.default_rng(1).normal(0, 0.5, len(frame))
    curve = fit_to("y ~ s(z)", frame, name).curve("z", level=0.999)
    assert np.sin(2 * curve["z"]).between(curve["lower"], curve["upper"]).all()
    assert curve["sd"].median() < 0.1
    assert (curve["note"] == "").all()


def test_a_large_prediction_needs_little_memory(fitted):
    fit, rows = fitted("categorical"), pd.DataFrame({"x": np.linspace(-2, 2, 3000), "g": "a"})
    tracemalloc.start()
    table = fit.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3 * 2000 * 8  # one of the three sets of draws, if held whole
    np.testing.assert_allclose(table["upper"][-3:], fit.predict(rows[-1:])["upper"])


def test_the_predictive_check_tells_a_right_model_from_a_wrong_one(fitted, frame):
    right = fitted("negative_binomial").predictive_check(0.99)
    shares = frame.groupby("count")["w"].sum() / frame["w"].sum()
    np.testing.assert_allclose(right["observed"][:5], shares[:5])
    assert right["observed"][:5].between(right["lower"][:5], right["upper"][:5]).all()
    wrong = fitted("poisson", "count ~ 1").predictive_check(0.99).iloc[0]
    assert wrong["observed"] > wrong["upper"]


def test_arviz_reads_the_export(fitted):
    fit = fitted("bernoulli")
    tree = fit.to_arviz()
    assert (tree["posterior"].sizes["chain"], tree["posterior"].sizes["draw"]) == (2, 1000)
    np.testing.assert_array_equal(arviz_base.extract(tree, var_names="x"), fit.draws["x"])
    chains = tree["unadjusted_posterior"]["x"].sel(chain=1)
    np.testing.assert_array_equal(chains, fit.unadjusted_draws["x"][1000:])


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("summary", {"level": 95}),
        ("summary", {"level": "0.9"}),
        ("ratios", {"level": None}),
        *(
            ("contrast", {"contrast": contrast})
            for contrast in [
                *(None, 3, [], [1, -1], {"a": 2}, "", "age", "x * x", "x - x", "x, Intercept"),
                *("x / 0", "(x", lambda d: d["age"], lambda d: 1, lambda d: d, lambda d: "a"),
                lambda d: np.log(-d["x"]),
            ]
        ),
        *(("joint_test", {"hypotheses": h}) for h in [None, [], 3, "age", ["g", "g[T.b]"], [len]]),
        *(
            ("predict", {"frame": frame})
            for frame in [
                *({"x": [1]}, ROWS[:0], ROWS[["x"]], ROWS.assign(g="d"), ROWS.assign(x="old")),
                *(ROWS.assign(x=np.nan), ROWS.assign(x=np.inf)),
            ]
        ),
        ("predict", {"frame": ROWS, "scale": "logit"}),
        *(("curve", {"x": x}) for x in [None, "age", ["x"], 3]),
        *(("curve", {"x": "x", "by": by}) for by in ["x", 3]),
        *(("curve", {"x": "x", "points": points}) for points in [0, -1, 2.5]),
        *(("curve", {"x": "x", "at": at}) for at in ["g", {"g": "d"}, {"g": ["a", "b"]}, {"z": 1}]),
        *(("means", {"by": by}) for by in ["z", "x", 3, [["g"]]]),
        ("means", {"level": 0}),
        *(
            ("marginal_effects", {"variables": variables})
            for variables in [
                *("z", [], 3, {"x": 1}, {"x": (1, 2, 3)}, {"x": (1, 1)}, {"x": ("a", "b")}),
                *({"g": "ab"}, {"g": ("a", "d")}, {"x": (0, None)}, {"x": (0, pd.NA)}),
            ]
        ),
        ("predictive_check", {"level": 1}),
        ("readjust", {"adjustment": "bootstrap"}),
        ("save", {"path": None}),
    ],
)
def test_bad_arguments_are_refused(fitted, method, arguments):
    with pytest.raises(sb.InputError):
        getattr(fitted("bernoulli"), method)(**arguments)


def test_answers_that_a_family_lacks_are_refused(fitted):
    with pytest.raises(sb.InputError, match="no ratios"):
        fitted("gaussian").ratios()
    with pytest.raises(sb.InputError, match="cannot simulate"):
        fitted("quantile").predictive_check()
