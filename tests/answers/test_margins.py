"""Prevalences and marginal effects, against design-based means and a jackknife of other solvers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit, softmax

import svybayes as sb

T_SPREAD = np.sqrt(20 / 18)  # the standard deviation of t with 20 degrees of freedom


def matrix(frame):
    return np.column_stack([np.ones(len(frame)), frame["x"], frame["g"] == "b", frame["g"] == "c"])


def glm(outcome, family, exposure=None):
    def solve(frame, w):
        def offset(rows):
            return None if exposure is None else np.log(rows[exposure].to_numpy())

        y, used = frame[outcome].to_numpy(), w > 0
        model = sm.GLM(
            y[used], matrix(frame)[used], family, offset(frame[used]), var_weights=w[used]
        )
        result = model.fit()
        return lambda rows: result.predict(matrix(rows), offset=offset(rows))[:, None]

    return solve


def by_likelihood(probabilities, start):
    """statsmodels has no weighted model for categories, so maximise the likelihood directly."""

    def solve(frame, w):
        X, chosen = matrix(frame), (np.arange(len(frame)), frame["grade"].to_numpy())
        best = minimize(
            lambda t: -w @ np.log(probabilities(t, X)[chosen]) / w.sum(), start, tol=1e-7
        )
        return lambda rows: probabilities(best.x, matrix(rows))

    return solve


def cumulative(t, X):
    cutpoints = t[3] + np.array([0, np.exp(t[4])])
    return np.diff(expit(cutpoints - (X[:, 1:] @ t[:3])[:, None]), prepend=0, append=1)


def multinomial(t, X):
    return softmax(X @ np.column_stack([np.zeros(4), t.reshape(4, 2)]), axis=1)


SOLVERS = {
    "gaussian": glm("y", sm.families.Gaussian()),
    "bernoulli": glm("event", sm.families.Binomial()),
    "poisson": glm("count", sm.families.Poisson(), "years"),
    "ordinal": by_likelihood(cumulative, np.zeros(5)),
    "categorical": by_likelihood(multinomial, np.zeros(8)),
}


def assert_agrees(table, estimate, covariance, rtol=0.03):
    """The jackknife and linearisation differ by a few per cent; the draws' sd has 2.5% of noise."""
    se = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(table["design_se"], se, rtol=rtol)
    np.testing.assert_allclose(table["sd"], se * T_SPREAD, rtol=rtol + 0.08)
    np.testing.assert_array_less(abs(table["mean"] - estimate), 0.25 * se)
    assert (table["note"] == "").all()


@pytest.mark.parametrize("name", SOLVERS)
def test_margins_agree_with_a_jackknife(fitted, frame, jackknife, name):
    def statistics(w):
        predict = SOLVERS[name](frame, w)

        def mean(**values):
            return w @ predict(frame.assign(**values)) / w.sum()

        a, b, c = (mean(g=level) for level in "abc")
        slope = (mean(x=frame["x"] + 1e-4) - mean(x=frame["x"] - 1e-4)) / 2e-4
        return [mean(), a, b, c, slope, b - a, c - a, mean(x=1) - mean(x=-1)]

    fit = fitted(name)
    table = pd.concat(
        [
            fit.means(),
            fit.means("g", standardised=True),
            fit.marginal_effects(),
            fit.marginal_effects({"x": (-1, 1)}),
        ]
    )
    assert_agrees(table, *jackknife(statistics, frame))
    # The covariates' sampling variance is most of the overall mean's.
    assert table["design_se"].iloc[0] > 2 * table["unadjusted_sd"].iloc[0]


@pytest.mark.parametrize("kind", ["clusters", "replicates"])
def test_a_saturated_model_gives_the_domain_means(frame, design_of, fit_to, kind):
    table = fit_to("event ~ g", design_of(frame, kind), "bernoulli").means("g")
    for row in table.itertuples():
        w = frame["w"] * (frame["g"] == row.g)
        mean = np.average(frame["event"], weights=w)
        totals = (w * (frame["event"] - mean)).groupby(frame["psu"]).sum().to_numpy()
        se = np.linalg.norm(totals[::2] - totals[1::2]) / w.sum()
        assert row.design_se == pytest.approx(se, rel=0.005)
        assert row.mean == pytest.approx(mean, abs=0.1 * se)


def test_a_groups_prevalence_counts_its_covariates(fitted, frame, jackknife):
    def means(w):
        return [np.average(frame["event"], weights=w * (frame["g"] == g)) for g in "abc"]

    assert_agrees(fitted("bernoulli").means("g"), *jackknife(means, frame))


def test_replicates_give_the_same_effects_as_their_psus(fitted, frame, design_of, fit_to):
    fit = fit_to("event ~ x + g", design_of(frame, "replicates"), "bernoulli")
    got, expected = (f.marginal_effects("x", by="g") for f in (fit, fitted("bernoulli")))
    np.testing.assert_allclose(got["design_se"], expected["design_se"], rtol=1e-6)


def test_a_slope_goes_through_transforms_and_splines(frame, fit_to, jackknife):
    frame["y"] += 2 * np.log(frame["z"])

    def slope(w):
        return np.polyfit(np.log(frame["z"]), frame["y"], 1, w=np.sqrt(w))[0] * np.average(
            1 / frame["z"], weights=w
        )

    assert_agrees(fit_to("y ~ log(z)", frame).marginal_effects(), *jackknife(slope, frame))
    fit, z = (
        fit_to("y ~ s(z)", frame),
        frame["z"].clip(frame["z"].min() + 1e-3, frame["z"].max() - 1e-3),
    )
    high, low = (fit.predict(pd.DataFrame({"z": z + h}))["mean"] for h in (5e-4, -5e-4))
    expected = np.average((high - low) / 1e-3, weights=frame["w"])
    assert fit.marginal_effects()["mean"].item() == pytest.approx(expected, rel=1e-3)


def test_binned_and_ordered_levels_can_be_set(frame, fit_to):
    frame["band"] = pd.cut(frame["z"], [0, 2, 3, 5])
    frame["term"] = pd.Categorical(frame["g"], ["c", "b", "a"], ordered=True)
    fit = fit_to("y ~ band + I(term > 'c') + x", frame)
    effects, summary = fit.marginal_effects("band"), fit.summary()
    assert effects["change"].tolist() == ["(2, 3] vs (0, 2]", "(3, 5] vs (0, 2]"]
    np.testing.assert_allclose(effects["design_se"], summary["design_se"][1:3])
    assert fit.means("band", standardised=True)["band"].tolist() == [*frame["band"].cat.categories]
    assert fit.marginal_effects("x", by="term")["term_data"].tolist() == ["c", "b", "a"]
    assert len(fit.curve("x", "band", points=2)) == 6


def test_a_step_has_no_slope(fitted):
    with pytest.raises(sb.InputError, match="no slope"):
        fitted("gaussian", "y ~ I(x > 0)").marginal_effects()


@pytest.mark.parametrize("term", ["sqrt(count)", "I(count ** 0.8)", "x:sqrt(count)"])
def test_an_infinite_slope_is_refused(frame, fit_to, term):
    fit = fit_to(f"y ~ {term}", frame)
    with pytest.raises(sb.InputError, match="infinite where count is 0"):
        fit.marginal_effects("count")
    assert fit.marginal_effects({"count": (0, 1)})["lower"].notna().all()


@pytest.mark.parametrize(
    "term", ["sqrt(count + 1)", "I(count ** 2)", "abs(count - 1)", "s(count, knots=2)"]
)
def test_a_finite_slope_is_not(frame, fit_to, term):
    assert fit_to(f"y ~ {term}", frame).marginal_effects()["lower"].notna().all()


def test_margins_can_be_contrasted_and_tested(fitted):
    fit, columns = fitted("bernoulli"), ["estimate", "design_se", "lower", "upper"]
    margins = fit.margins("g")
    pd.testing.assert_frame_equal(margins.summary(), fit.means("g", standardised=True))
    found = margins.contrast(["b - a", "g[c] - g[a]"])
    np.testing.assert_allclose(found[columns], fit.marginal_effects("g")[columns], rtol=1e-6)
    ratio = fit.margins({"x": [0, 1]}).contrast(
        lambda d: np.log(d["x[1]"] / d["x[0]"]), exponentiate=True
    )
    np.testing.assert_allclose(
        ratio[columns], fit.marginal_effects({"x": (0, 1)}, ratio=True)[columns], rtol=0.01
    )
    assert margins.joint_test("g").df_numerator == 2


def test_a_variable_given_for_its_term_is_told_the_term(frame, fit_to):
    fit = fit_to("y ~ rcs(x, 4)", frame)
    with pytest.raises(sb.InputError, match=r"joint_test\('rcs\(x, 4\)'\)"):
        fit.joint_test("x")
    assert fit.joint_test("rcs(x, 4)").df_numerator == 3
