"""Each family, through the public `fit`, against a solver that shares none of its code."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from svybayes import InputError
from svybayes.estimators.families import family_named


def columns(frame):
    return np.c_[np.ones(len(frame)), frame["x"], frame["g"] == "b", frame["g"] == "c"]


def solve(family, rows):
    """Give the estimates and their cluster-robust covariance, in the summary's order."""
    y, X, offset = rows[family].to_numpy(), columns(rows), np.log(rows["exposure"].to_numpy())
    clusters = {"groups": rows["psu"].to_numpy(), "use_correction": False}
    options = {"cov_type": "cluster", "cov_kwds": clusters, "method": "newton", "disp": False}
    links = sm.families
    model = {
        "gaussian": lambda: sm.GLM(y, X, offset=offset),
        "bernoulli": lambda: sm.GLM(y, X, links.Binomial(), offset=offset),
        "poisson": lambda: sm.GLM(y, X, links.Poisson(), offset=offset),
        "gamma": lambda: sm.GLM(y, X, links.Gamma(links.links.Log()), offset=offset),
        "negative_binomial": lambda: sm.NegativeBinomial(y, X, offset=offset),
        "ordinal": lambda: OrderedModel(y, X[:, 1:], distr="logit"),
        "categorical": lambda: sm.MNLogit(y, X),
    }[family]()
    result = model.fit(**options)
    estimates = np.ravel(result.params, order="F")
    errors = np.ravel(result.bse, order="F")
    if family == "negative_binomial":  # its alpha is the square of cv
        estimates[-1] = np.sqrt(estimates[-1])
        errors[-1] /= 2 * estimates[-1]
    if family == "ordinal":  # it keeps the first cutpoint and the logs of the gaps
        jacobian = np.eye(len(estimates))
        jacobian[3:, 3:] = np.tril(np.tile(np.r_[1, np.exp(estimates[4:])], (3, 1)))
        errors = np.sqrt(np.diag(jacobian @ result.cov_params() @ jacobian.T))
        estimates[3:] = model.transform_threshold_params(estimates)[1:-1]
    return estimates, errors * np.sqrt(40 / 39)


@pytest.mark.parametrize(
    "family",
    ["gaussian", "bernoulli", "poisson", "negative_binomial", "gamma", "ordinal", "categorical"],
)
def test_estimates_and_standard_errors_match_statsmodels(family, survey, fit):
    offset = "" if family in ("ordinal", "categorical") else " + offset(log(exposure))"
    result = fit(f"{family} ~ x + g{offset}", survey, family)
    table, mode = result.summary(), result.model.report(result.components[0].sandwich.peak[None])[0]
    estimates, errors = solve(family, survey.loc[survey.index.repeat(survey["w"])])
    table = table.iloc[: len(estimates)]
    # The default prior moves a parameter by O(1/√n). A scale's mean also allows for the fitted
    # coefficients, as a maximum does not, so there the mode is compared.
    found = np.where(result.model.is_scale[: len(table)], mode[: len(table)], table["mean"])
    assert (np.abs(found - estimates) < 0.25 * table["unadjusted_sd"]).all()
    np.testing.assert_allclose(table["design_se"], errors, rtol=0.03)
    np.testing.assert_allclose(table["sd"], errors * np.sqrt(39 / 37), rtol=0.12)


def weighted_quantile_regression(X, y, weights, p):
    n, k = X.shape
    cost = np.r_[np.zeros(k), p * weights, (1 - p) * weights]
    bounds = [(None, None)] * k + [(0, None)] * 2 * n
    return optimize.linprog(cost, A_eq=np.c_[X, np.eye(n), -np.eye(n)], b_eq=y, bounds=bounds).x[:k]


@pytest.mark.parametrize("p", [0.1, 0.5, 0.8])
def test_quantiles_match_linear_programming(p, survey, fit):
    table = fit("quantile ~ x + g", survey, "quantile", quantile=p).summary().iloc[:4]
    exact = weighted_quantile_regression(columns(survey), survey["quantile"], survey["w"], p)
    # The posterior mean smooths the solver's jagged estimate, and differs by O(n^(-1/4)) errors.
    assert (np.abs(table["mean"] - exact) < 2 * 400**-0.25 * table["design_se"]).all()


def test_median_has_its_asymptotic_standard_error(fit):
    rng = np.random.default_rng(3)
    n = 1000
    w = rng.uniform(1, 5, n)
    table = fit("y ~ 1", {"y": rng.normal(size=n), "w": w}, "quantile").summary()
    exact = np.sqrt(np.pi / 2 * np.sum(w**2)) / w.sum()
    # The density is in effect estimated from the 90 or so rows nearest the median: about 12%.
    assert table["design_se"][0] == pytest.approx(exact, rel=0.35)


def test_gaussian_posterior_under_the_flat_prior_has_its_closed_form(survey, fit):
    frame = survey.iloc[:20]
    X, y, w = columns(frame), frame["gaussian"].to_numpy(), frame["w"] / frame["w"].mean()
    solved = sm.WLS(y, X, w).fit()
    unit = np.sqrt(np.cov(y, aweights=w, ddof=0))
    sigma = np.linspace(1, 60, 4000)
    density = sigma**-16.0 * np.exp(-solved.ssr / (2 * sigma**2) - sigma / unit)
    density /= density.sum()
    sds = np.sqrt(density @ sigma**2 * np.diag(solved.normalized_cov_params))

    result = fit(
        "gaussian ~ x + g", frame.drop(columns="psu"), prior="flat", draws=4000, adjustment="none"
    )
    draws, ess = result.unadjusted_draws, result.summary()["ess_bulk"].to_numpy()
    gaps = np.abs(draws.mean() - np.r_[solved.params, density @ sigma])
    assert (gaps < 4 * draws.std() / np.sqrt(ess)).all()
    np.testing.assert_allclose(draws.std()[:4], sds, rtol=0.06)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("bernoulli", [1, 2], r"must be 0 or 1.*holds 2.*I\(y == 1\)"),
        ("bernoulli", ["Refused", "Yes"], r"must be 0 or 1.*I\(y == 'Yes'\)"),
        ("bernoulli", ["No", "Yes", "Maybe", "No"], r"must be 0 or 1.*I\(y == 'Yes'\)"),
        ("bernoulli", pd.Categorical([1, 2]), "must be 0 or 1"),
        ("hurdle_poisson", [0, 1, 2.5, 3], "must be a count"),
        ("hurdle_gamma", [1, 2], "never 0"),
        ("hurdle_gamma", [0, 2], "Use the bernoulli family"),
        ("weibull", [0, 2], r"needs Surv\(time, event\)"),
        ("poisson", [1, -9], "must be 0 or more.*-9"),
        ("negative_binomial", [1, 2.5], r"must be a count.*2\.5"),
        ("gamma", [0, 2], "must be positive.*y > 0"),
        ("gaussian", ["a", "b"], "must be numeric.*'a'"),
        ("gaussian", [1, np.inf], "is inf in 20 of the rows"),
        ("gaussian", [3], "is 3 in all 40 rows"),
        ("ordinal", [1, 2], "Use the bernoulli family"),
        ("ordinal", ["low", "mid", "high", "top"], "nothing says that those of y do"),
        (
            "ordinal",
            pd.Categorical(["low", "mid", "high", "top"]),
            "nothing says that those of y do",
        ),
        ("categorical", range(40), "has 40 categories; the limit is 30"),
    ],
)
def test_outcome_outside_the_family_is_refused(family, y, message, bind):
    frame = pd.DataFrame({"y": pd.concat([pd.Series(y)] * (40 // len(y)), ignore_index=True)})
    with pytest.raises(InputError, match=message):
        bind("y ~ 1", frame, family)


@pytest.mark.parametrize(
    ("outcome", "order"),
    [
        ("C(text, levels=['low', 'mid', 'high'])", ["low", "mid", "high"]),
        ("C(text, levels=['high', 'low', 'mid'])", ["high", "low", "mid"]),
        ("labelled", ["low", "mid", "high"]),
        ("number", [2, 9, 10]),
    ],
)
def test_ordinal_levels_keep_their_stated_order(outcome, order, bind):
    text = ["mid", "high", "low"]
    labelled = pd.Categorical(text, ["low", "unused", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"text": text, "labelled": labelled, "number": [10.0, 2, 9]})
    assert list(bind(f"{outcome} ~ 1", frame, "ordinal")[0].family.levels) == order


@pytest.mark.parametrize(
    ("name", "quantile", "message"),
    [
        ("binomial", None, "Did you mean 'bernoulli'"),
        ("gaussian", 0.5, "Set the family to quantile"),
        ("quantile", 50, "between 0 and 1"),
        ("quantile", "0.5", "between 0 and 1"),
        ("quantile", [0.25, 0.75], "between 0 and 1"),
    ],
)
def test_bad_choice_of_family_is_refused(name, quantile, message):
    with pytest.raises(InputError, match=message):
        family_named(name, quantile)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("Surv(time, event) ~ x", "gaussian", "set the family to cox or weibull"),
        ("Surv(time, event) ~ 1", "cox", "kaplan_meier"),
        ("Surv(time, event) ~ strata(g)", "weibull", "in the cox family"),
        ("Surv(time, event + 1) ~ x", "cox", "Say which value is the event"),
        ("Surv(time, event & x > 9) ~ x", "cox", "has no event"),
        ("Surv(time, entry, event) ~ x", "cox", "must come after the entry"),
        ("Surv(time - 1, event) ~ x", "weibull", "a positive time"),
        ("Surv(time - 2, event) ~ x", "cox", "a time of 0 or more"),
        ("ordinal ~ 0 + x", "ordinal", "needs its intercept"),
    ],
)
def test_formula_that_the_family_cannot_take_is_refused(formula, family, message, survey, bind):
    with pytest.raises(InputError, match=message):
        bind(formula, survey, family)


@pytest.mark.parametrize("family", ["negative_binomial", "gamma"])
def test_simulated_outcomes_have_the_documented_variance(family):
    mean, cv = 4.0, 0.5
    eta = np.full((40_000, 1), np.log(mean))
    y = family_named(family).simulate(eta, np.array([cv]), np.random.default_rng(4))
    variance = (cv * mean) ** 2 + mean * (family == "negative_binomial")
    assert abs(y.mean() - mean) < 4 * stats.sem(y)
    assert abs(y.var() - variance) < 4 * stats.sem((y - mean) ** 2)
