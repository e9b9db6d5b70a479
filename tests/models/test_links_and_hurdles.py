"""Links, quasi outcomes, offsets and hurdles, against solvers that share none of their code."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import digamma, expit
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP, TruncatedLFPoisson

import svybayes as sb
from svybayes.estimators.families import family_named

LINKS = sm.families.links


def solved(model, rows):
    """Give the estimates and their cluster-robust errors, for rows repeated by their weights."""
    clusters = {"groups": rows["psu"].to_numpy(), "use_correction": False}
    with warnings.catch_warnings(action="ignore"):
        start = model().fit(disp=False).params
        result = model().fit(
            start, cov_type="cluster", cov_kwds=clusters, method="newton", disp=False
        )
    return np.asarray(result.params), np.asarray(result.bse) * np.sqrt(40 / 39)


@pytest.fixture(scope="module")
def rows(survey):
    return survey.loc[survey.index.repeat(survey["w"])].assign(
        one=1.0, b=lambda d: 1.0 * (d.g == "b")
    )


@pytest.mark.parametrize(
    ("outcome", "family", "link", "theirs"),
    [
        ("bernoulli", "bernoulli", "cloglog", sm.families.Binomial(LINKS.CLogLog())),
        ("bernoulli", "bernoulli", "log", sm.families.Binomial(LINKS.Log(), check_link=False)),
        (
            "bernoulli",
            "bernoulli",
            "identity",
            sm.families.Binomial(LINKS.Identity(), check_link=False),
        ),
        ("share", "bernoulli", "logit", sm.families.Binomial()),
        ("share", "bernoulli", "probit", sm.families.Binomial(LINKS.Probit())),
        ("hurdle_gamma", "poisson", None, sm.families.Poisson()),
    ],
)
def test_links_and_quasi_outcomes(outcome, family, link, theirs, survey, rows, fit):
    formula = f"{outcome} ~ I(g == 'b') + I(x / (1 + abs(x)))"
    result = fit(formula, survey, family, link=link, prior="flat")
    X = rows[["one", "b"]].assign(x=rows["x"] / (1 + rows["x"].abs()))
    estimates, errors = solved(lambda: sm.GLM(rows[outcome], X, theirs), rows)
    # Under a flat prior the mode is the maximum, and skew puts the mean a little way from it.
    np.testing.assert_allclose(result.components[0].sandwich.peak, estimates, atol=2e-3)
    assert (abs(result.summary()["mean"] - estimates) < 0.25 * errors).all()
    np.testing.assert_allclose(result.summary()["design_se"], errors, rtol=0.01)
    if outcome != "bernoulli":
        assert "only its mean is modelled" in result.notes[0]
        with pytest.raises(sb.InputError, match="cannot be simulated"):
            result.predictive_check()


@pytest.mark.parametrize(("link", "truth"), [("log", [-1.5, 1.5]), ("identity", [0, 1])])
def test_a_risk_that_reaches_its_bound_is_still_estimated(link, truth, fit):
    rng = np.random.default_rng(5)
    x = rng.choice(np.linspace(0, 1, 6), 4000)
    eta = truth[0] + truth[1] * x
    frame = {"x": x, "y": rng.random(4000) < (np.exp(eta) if link == "log" else eta)}
    table = fit("y ~ x", frame, "bernoulli", link=link).summary()
    assert (np.abs(table["mean"] - truth) < 4 * table["design_se"]).all()
    assert (table["design_se"] < 0.06).all()


@pytest.mark.parametrize("family", ["ordinal", "categorical", "hurdle_poisson", "cox", "weibull"])
def test_an_offset_takes_its_multiple_from_the_coefficient(family, survey, fit, outcome_of):
    plain, moved = (
        fit(f"{outcome_of(family)} ~ x{offset}", survey, family, prior="flat").summary()
        for offset in ("", " + offset(0.7 * x)")
    )
    expected = plain["mean"] - 0.7 * plain["term"].str.endswith("x")
    np.testing.assert_allclose(moved["mean"], expected, atol=2e-3)


@pytest.mark.parametrize(
    ("outcome", "levels", "event"),
    [
        ("y", ["No", "Yes"], "Yes"),
        ("y", pd.Categorical(["No", "Yes"], ["Yes", "No"]), "Yes"),
        ("y", pd.Categorical(["alive", "dead"], ordered=True), "dead"),
        ("C(y, levels=['Yes', 'No'])", ["Yes", "No"], "No"),
    ],
)
def test_a_text_outcome_says_which_level_is_modelled(outcome, levels, event, fit):
    frame = {"y": pd.Series(levels).repeat([30, 10]).reset_index(drop=True)}
    result = fit(f"{outcome} ~ 1", frame, "bernoulli", prior="flat")
    # That is the mean log odds of Beta(10, 30), which is the posterior under a flat prior.
    assert result.summary()["mean"][0] == pytest.approx(digamma(10) - digamma(30), abs=4e-3)
    assert f"is '{event}' rather than" in result.notes[0]


@pytest.mark.parametrize("amount", ["poisson", "negative_binomial", "gamma"])
def test_each_part_of_a_hurdle_is_its_own_regression(amount, survey, rows, fit):
    name = f"hurdle_{amount}"
    result = fit(f"{name} ~ I(g == 'b') + offset(log(exposure))", survey, name, hurdle="~ x")
    table, above = result.summary().set_index("term"), rows[rows[name] > 0]
    arguments = {"endog": above[name].to_numpy(), "exog": above[["one", "b"]].to_numpy()}
    arguments["offset"] = np.log(above["exposure"].to_numpy())
    model = {
        "poisson": lambda: TruncatedLFPoisson(**arguments),
        "negative_binomial": lambda: TruncatedLFNegativeBinomialP(**arguments),
        "gamma": lambda: sm.GLM(**arguments, family=sm.families.Gamma(LINKS.Log())),
    }[amount]
    parts = {
        "amount": solved(model, above),
        "any": solved(lambda: sm.Logit(rows[name] > 0, rows[["one", "x"]]), rows),
    }
    for label, (estimates, errors) in parts.items():
        own = table[table.index.str.startswith(label)]
        assert (np.abs(own["mean"] - estimates[:2]) < 0.15 * own["design_se"]).all()
        np.testing.assert_allclose(own["design_se"], errors[:2], rtol=0.03)
    assert result.joint_test("x").df_numerator == 1


@pytest.mark.parametrize("amount", ["poisson", "negative_binomial", "gamma"])
def test_a_hurdles_mean_and_information_are_those_of_its_simulations(amount):
    family = family_named(f"hurdle_{amount}")
    eta, aux = np.tile([-0.4, 0.3], (40_000, 1)), np.full(family.n_auxiliary, 0.8)
    y = family.simulate(eta, aux, np.random.default_rng(4))
    scores = family.derivatives(y, eta, aux)
    gaps = np.c_[
        (y > 0) - expit(0.3),
        y - family.response(eta[None], aux[None, None])[0, :, 0],
        scores,
        scores[:, :2] ** 2 - np.diagonal(family.information(y, eta, aux), 0, 1, 2)[:, :2],
    ]
    assert (np.abs(gaps.mean(axis=0)) < 4 * stats.sem(gaps)).all()


def test_a_level_with_nothing_above_zero_is_not_estimable(survey, fit):
    frame = survey.assign(y=survey["hurdle_gamma"] * (survey["g"] != "c"))
    table = fit("y ~ g", frame, "hurdle_gamma").summary().set_index("term")
    assert table.index[table["lower"].isna()].tolist() == ["amount: g[T.c]", "any: g[T.c]"]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("hurdle_gamma ~ center(x)", {"family": "hurdle_gamma"}),
        ("hurdle_poisson ~ g", {"family": "hurdle_poisson", "hurdle": "ns(x, 2)"}),
        ("where(bernoulli, 'Yes', 'No') ~ x", {"family": "bernoulli", "link": "log"}),
    ],
)
def test_saved_fits_give_the_same_answers(formula, options, survey, fit, tmp_path):
    result = fit(formula, survey, draws=500, **options)
    result.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip", sb.Design(survey, "w", psu="psu"))
    assert loaded.notes == result.notes
    pd.testing.assert_frame_equal(loaded.predict(survey[:3]), result.predict(survey[:3]))
    pd.testing.assert_frame_equal(loaded.marginal_effects(), result.marginal_effects())
    gaps = (result.unadjusted_draws.mean().to_numpy() - result.summary()["mean"]).abs()
    assert (gaps < result.summary()["unadjusted_sd"]).all()


def test_several_quantiles_are_each_ones_own_fit(survey, fit):
    fits = fit("quantile ~ x", survey, "quantile", quantile=[0.75, 0.25])
    assert list(fits) == [0.25, 0.75]
    stacked = fits.summary().set_index("quantile").loc[0.75].reset_index(drop=True)
    alone = fit("quantile ~ x", survey, "quantile", quantile=np.array(0.75)).summary()
    pd.testing.assert_frame_equal(stacked, alone)


def test_one_row_with_a_risk_near_one_does_not_decide_a_log_binomial_fit():
    rng = np.random.default_rng(1)
    x = rng.normal(size=900).clip(-2.5, 2.5)
    rows = pd.DataFrame({"x": x, "y": rng.random(900) < np.exp(0.4 * x - 1.9)})
    rows.loc[900] = [6.0, True]

    def slope(frame):
        design = sb.Design(frame.assign(w=1, psu=frame.index % 30), "w", psu="psu")
        return sb.fit("y ~ x", design, family="bernoulli", link="log").summary().iloc[1]

    with_it, without = slope(rows), slope(rows[:900])
    assert with_it["lower"] < without["mean"] < with_it["upper"]
