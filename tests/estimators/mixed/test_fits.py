"""Whole fits against other solvers, and against what each kind of design implies."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats
from scipy.special import log_expit, logsumexp

import svybayes as sb

FORMULA = "y ~ x + z + (1 | school)"


@pytest.fixture(scope="module")
def unweighted(fit, schools):
    return fit(FORMULA, sb.Design(schools, "one"), prior="flat", adjustment="none")


def test_weights_of_one_give_the_linear_mixed_model(schools, unweighted):
    # Integrating the coefficients out makes the posterior of the variances like REML's.
    expected = smf.mixedlm("y ~ x + z", schools, groups="school").fit()
    table = unweighted.summary()
    values = [*expected.fe_params, expected.scale**0.5, expected.cov_re.iloc[0, 0] ** 0.5]
    assert table["term"].tolist() == ["Intercept", "x", "z", "sigma", "sd(school)"]
    assert ((table["mean"] - values).abs() < 0.15 * table["sd"]).all()
    assert table["sd"][:3].tolist() == pytest.approx(expected.bse_fe.tolist(), rel=0.07)

    effects = unweighted.group_effects()
    blups = [effect.iloc[0] for effect in expected.random_effects.values()]
    assert ((effects["mean"] - blups).abs() < 0.06 * effects["sd"]).all()
    # Henderson's equations give the prediction variances, with the coefficients' uncertainty.
    joint = np.hstack([sm.add_constant(schools[["x", "z"]]), pd.get_dummies(schools["school"])])
    precision = joint.T @ joint / values[3] ** 2 + np.diag([0] * 3 + [values[4] ** -2] * 60)
    sds = np.sqrt(np.diag(np.linalg.inv(precision.astype(float)))[3:])
    assert effects["sd"].to_numpy() == pytest.approx(sds, rel=0.09)  # four Monte Carlo errors


def test_weights_of_one_make_both_marginal_weightings_the_same(fit, schools, unweighted):
    design = sb.Design(schools, "one")
    for options in ({"weighting": "unit"}, {"group_weights": "one"}):
        other = fit(FORMULA, design, prior="flat", adjustment="none", **options)
        assert other.draws.to_numpy() == pytest.approx(unweighted.draws.to_numpy(), rel=1e-3)


def test_weights_of_one_give_the_logistic_mixed_model(fit, schools):
    design = sb.Design(schools, "one", psu="school")
    result = fit(
        "passed ~ x + (1 | school)", design, family="bernoulli", prior="flat", adjustment="none"
    )
    grid, sign = np.linspace(-6, 6, 61), 2 * schools[["passed"]].to_numpy() - 1
    member, x = np.eye(60)[schools["school"]].T, schools[["x"]].to_numpy()

    def log_posterior(theta):
        tau = np.exp(theta[2])
        rows = log_expit(sign * (theta[0] + theta[1] * x + tau * grid))
        return logsumexp(member @ rows - grid**2 / 2, axis=1).sum() + theta[2] - tau

    found = optimize.minimize(lambda theta: -log_posterior(theta), [0.3, 1, 0.2])
    proposal = stats.multivariate_t(found.x, found.hess_inv, df=5, seed=1)
    draws = proposal.rvs(2000)
    weights = np.exp([log_posterior(t) + found.fun for t in draws] - proposal.logpdf(draws))
    draws[:, 2] = np.exp(draws[:, 2])
    table = result.summary()
    error = table["mean"] - np.average(draws, 0, weights)
    assert (error.abs() < 0.15 * table["sd"]).all()  # four Monte Carlo errors of the difference


def centre_with(frame, sigma, tau):
    """The weighted maximum likelihood estimate of the coefficients, with the variances given."""
    rows = []
    for _, school in frame.groupby("school"):
        w = school["w"] * school["w"].sum() / (school["w"] ** 2).sum()
        inverse = np.linalg.inv(np.diag(sigma**2 / w) + tau**2)
        X = np.column_stack([np.ones(len(school)), school[["x", "z"]]])
        weight = school["school_weight"].iloc[0]
        rows.append(weight * X.T @ inverse @ np.column_stack([X, school["y"]]))
    total = sum(rows)
    return np.linalg.solve(total[:, :3], total[:, 3])


def test_the_sandwich_agrees_with_a_jackknife_of_weighted_least_squares(fit, schools, design):
    result = fit(FORMULA, design, group_weights="school_weight", prior="flat")
    centre = result.components[0].sandwich.mode
    sds = {"sigma": np.exp(centre[3]), "tau": np.exp(centre[4])}
    assert centre[:3] == pytest.approx(centre_with(schools, **sds), abs=1e-4)
    changes = []
    for stratum in range(15):  # an infinitesimal jackknife: tilt each stratum's two districts
        tilt = 1e-4 * (schools["stratum"] == stratum) * (1 - 2 * (schools["district"] % 2))
        tilted = schools.assign(school_weight=schools["school_weight"] * (1 + tilt))
        changes.append((centre_with(tilted, **sds) - centre_with(schools, **sds)) / 1e-4)
    # The fit also allows for the variances' being estimated, which matters little.
    expected = np.linalg.norm(changes, axis=0)
    assert result.summary()["design_se"][:3].tolist() == pytest.approx(expected, rel=0.1)
    assert result.df == 15


def test_replicate_weights_give_what_their_psus_give(fit, schools, linear):
    replicates = {
        f"r{d}": schools["w"]
        * np.where(schools["stratum"] == d // 2, 2 * (schools["district"] != d), 1)
        for d in range(30)
    }
    design = sb.Design(
        schools.assign(**replicates), "w", "stratum", replicates=r"r\d+", replicate_type="jkn"
    )
    result = fit(FORMULA, design, group_weights="school_weight")
    assert result.summary()["design_se"].tolist() == pytest.approx(linear.summary()["design_se"])
    assert "each in one PSU" in result.describe()["Groups"]


@pytest.mark.parametrize("strata", [None, "school"])
def test_groups_that_cross_psus_keep_the_variance_between_them(fit, schools, strata):
    """Row by row, or within strata that are the groups, the design alone would miss it."""
    rows = schools.groupby("school").filter(lambda school: len(school) > 1)
    clustered = fit(FORMULA, sb.Design(rows, "w", psu="school"))
    kind = "domains" if strata is None else None  # strata are plainly domains
    crossed = fit(FORMULA, sb.Design(rows, "w", strata), groups_are=kind)
    between = ["Intercept", "z"]
    ours, expected = (
        r.summary().set_index("term")["design_se"][between] for r in (crossed, clustered)
    )
    assert ours.tolist() == pytest.approx(expected.tolist(), rel=0.15)
    assert "as domains" in crossed.describe()["Groups"]
    with pytest.raises(sb.InputError, match="55 groups have rows in several PSUs"):
        crossed.readjust("half_sample")


def test_no_variance_between_groups_is_found_and_leaves_the_regression(fit, schools):
    frame = schools.assign(y=schools["x"] + np.random.default_rng(4).standard_normal(len(schools)))
    design = sb.Design(frame, "w", "stratum", "district")
    table, single = fit("y ~ x + (1 | school)", design).summary(), fit("y ~ x", design).summary()
    assert table["lower"].iloc[-1] < 0.05
    assert ((table["mean"] - single["mean"])[:2].abs() < 0.3 * single["sd"][:2]).all()


def test_a_coefficient_that_rests_on_one_group_is_withheld(fit, schools):
    frame = schools.assign(special=(schools["school"] == 11).astype(int))
    formula = "y ~ x + special + (1 | school)"
    sampled = fit(formula, sb.Design(frame, "w", psu="district")).summary()
    domain = fit(formula, sb.Design(frame, "w"), groups_are="domains").summary()
    assert sampled["lower"].isna().tolist() == [False, False, True, False, False]
    # A domain's effect has the model's variance, which the coefficient inherits.
    assert domain["sd"][2] > domain["mean"][4]


def test_the_units_of_the_outcome_and_the_weights_do_not_matter(fit, schools, linear):
    frame = schools.assign(y=1e6 + schools["y"] * 1e3 + schools["x"], w=schools["w"] / 77)
    design = sb.Design(frame, "w", "stratum", "district")
    result = fit(f"{FORMULA} + offset(x)", design, group_weights="school_weight")
    expected = 1e3 * linear.summary()["design_se"]
    assert result.summary()["design_se"].tolist() == pytest.approx(expected.tolist(), rel=1e-4)
    ours, theirs = (r.group_effects()["mean"].to_numpy() for r in (result, linear))
    assert ours == pytest.approx(1e3 * theirs, abs=100)  # 0.03 of their standard deviation


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ z + (z | school)", {}, "no group has a slope"),
        ("y ~ (1 | school) + (x | school)", {}, "write the second as (0 + x | school)"),
        ("y ~ (1 | school) + (1 | district:school)", {}, "the same groups"),
        ("y ~ (C(stratum) | school)", {}, "the limit is 8"),
        ("y ~ x * (1 | school)", {}, "a term of its own"),
        ("y ~ x | school", {}, "belongs in brackets"),
        ("y ~ (s(x) | school)", {}, "an intercept or slopes"),
        ("y ~ (1 | scool)", {}, "Did you mean 'school'"),
        ("y ~ (1 | passed)", {}, "needs at least 3"),
        ("y ~ (1 | x)", {}, "0 groups with two or more rows"),
        ("z ~ (1 | school)", {}, "never varies within a group"),
        ("y ~ C(school) + (1 | school)", {}, "already give each of the 60 groups"),
        (FORMULA, {"family": "quantile"}, "takes no term such as"),
        ("stratum ~ (1 | school)", {"family": "categorical"}, "takes no term such as"),
        (FORMULA, {"group_weights": {"scool": "one"}}, "Did you mean 'school'"),
        (FORMULA, {"group_weights": ["one"]}, "must name a column"),
        ("y ~ x", {"group_weights": "school_weight"}, "the formula has none"),
        (FORMULA, {"weighting": "both"}, "must be one of"),
        (FORMULA, {"weighting": "unit", "group_weights": "one"}, "no weights"),
        (FORMULA, {"group_weights": "w"}, "varies within school"),
        (FORMULA, {"group_weights": "z"}, "positive number"),
        (FORMULA, {"group_weights": "school_wieght"}, "Did you mean"),
    ],
)
def test_refusals(fit, design, formula, options, message):
    with pytest.raises(sb.InputError) as refusal:
        fit(formula, design, **options)
    assert message in str(refusal.value)


def test_psu_ids_that_recur_across_strata_are_not_merged(fit, schools):
    design = sb.Design(
        schools.assign(id=schools["school"] % 6, h=schools["school"] // 6), "w", "h", "id"
    )
    with pytest.raises(sb.InputError, match="recur across"):
        fit("y ~ x + (1 | id)", design)
