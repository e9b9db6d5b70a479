"""What is computed next from a sparse fit has that fit's own posterior."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import svybayes as sb

ENDS = ["lower", "upper"]
INTERCEPT = np.linspace(-4, -1, 121)[:, None]
EFFECT = 0.3 * np.sinh(np.linspace(-7, 7, 801))


def cells(*counts):
    """Make a simple random sample of groups 0, 1, ..., given the rows and events of each."""
    groups = np.repeat(np.arange(len(counts)), [rows for rows, _ in counts])
    y = np.concatenate([np.arange(rows) < events for rows, events in counts]) * 1
    return sb.Design(pd.DataFrame({"x": groups, "y": y, "w": 1.0}), "w")


def masses_of_an_empty_cell(prior):
    """Integrate the posterior of 50 events in 500 rows beside none in 40."""
    logs = 50 * INTERCEPT - 500 * np.logaddexp(0, INTERCEPT)
    logs = logs - 40 * np.logaddexp(0, INTERCEPT + EFFECT) + prior.logpdf(EFFECT)
    return np.exp(logs - logs.max()) * np.gradient(EFFECT)


def assert_has_ends(row, values, masses):
    values, masses = (each.ravel() for each in np.broadcast_arrays(values, masses / masses.sum()))
    order, sd = np.argsort(values), np.sqrt(masses @ (values - masses @ values) ** 2)
    ends = np.interp([0.025, 0.975], np.cumsum(masses[order]) - masses[order] / 2, values[order])
    np.testing.assert_allclose(row[ENDS].to_numpy(float), ends, atol=0.2 * sd)


@pytest.mark.parametrize(
    ("prior", "density"),
    [(sb.Normal(0, 2.5), stats.norm(0, 2.5)), (sb.StudentT(3, 0, 1), stats.t(3))],
)
def test_averages_in_an_empty_cell_are_those_of_quadrature(prior, density):
    fit = sb.fit("y ~ x", cells((500, 50), (40, 0)), family="bernoulli", prior={"x": prior})
    masses, before = masses_of_an_empty_cell(density), expit(INTERCEPT)
    after = expit(INTERCEPT + EFFECT)
    assert_has_ends(fit.means(by="x", standardised=True).iloc[1], after, masses)
    assert_has_ends(fit.poststratify(pd.DataFrame({"x": [1]})).iloc[0], after, masses)
    assert_has_ends(fit.marginal_effects().iloc[0], after - before, masses)
    assert_has_ends(fit.marginal_effects(ratio=True).iloc[0], after / before, masses)


def test_averages_over_more_rows_than_are_kept_are_those_of_the_draws():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 8))
    frame = pd.DataFrame(X).add_prefix("v").assign(y=(rng.random(1500) < expit(X[:, 0] - 5)) * 1)
    formula, design = "y ~ " + " + ".join(frame.columns[:8]), sb.Design(frame.assign(w=1.0), "w")
    fit = sb.fit(formula, design, family="bernoulli", prior=sb.Normal(0, 1))
    draws = fit.draws.to_numpy()
    risks = expit(draws[:, :1] + draws[:, 1:] @ X.T)
    slopes = np.mean(risks * (1 - risks), axis=1) * draws[:, 1]
    assert_has_ends(fit.marginal_effects("v0").iloc[0], slopes, np.ones(len(draws)))
    assert_has_ends(fit.means(fitted=True).iloc[0], risks.mean(axis=1), np.ones(len(draws)))


@pytest.mark.parametrize("prior", [sb.Normal(0, 0.1), sb.StudentT(1, 0, 0.03)])
def test_a_linear_marginal_effect_is_its_coefficient_under_a_strong_prior(prior):
    x, noise = np.random.default_rng(1).normal(size=(2, 100))
    design = sb.Design(pd.DataFrame({"x": x, "y": 0.4 * x + noise, "w": 1.0}), "w")
    fit = sb.fit("y ~ x", design, prior={"x": prior})
    effect, coefficient = fit.marginal_effects().iloc[0], fit.summary().iloc[1]
    np.testing.assert_allclose(effect[ENDS].tolist(), coefficient[ENDS].tolist(), rtol=1e-6)
    assert effect["estimate"] == pytest.approx(coefficient["estimate"], abs=0.01 * effect["sd"])


def test_a_contrast_of_independent_fits_has_the_distribution_of_their_difference():
    sparse, large = (
        sb.fit("y ~ x", design, family="bernoulli", prior={"x": sb.Normal(0, 5)})
        for design in (cells((500, 50), (40, 0)), cells((5000, 500), (4000, 400)))
    )
    row = sb.together({"a": sparse, "b": large}, independent=True).contrast("a.x - b.x").iloc[0]
    # The second effect is zero, with a standard error that is a fortieth of the first's.
    assert_has_ends(row, EFFECT, masses_of_an_empty_cell(stats.norm(0, 5)).sum(axis=0))


def test_a_joint_test_of_empty_cells_follows_their_heavy_tails():
    design = cells((500, 40), *[(40, 0)] * 3)
    fit = sb.fit("y ~ C(x)", design, family="bernoulli", prior=sb.StudentT(1, 0, 1))
    # The three are alike, so their sum is the combination that lies furthest from zero.
    total = fit.contrast(" + ".join(fit.terms[1:]), against=0)["p_value"].item()
    expected = stats.chi2(3).sf(stats.norm.isf(total / 2) ** 2)
    assert fit.joint_test("C(x)").p_value == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("options", [{}, {"family": "bernoulli", "link": "identity"}])
def test_a_constant_cell_is_not_taken_for_exact_under_a_prior_with_heavy_tails(options):
    design = cells((500, 40), *[(40, 0)] * 3)
    alone = sb.fit("y ~ C(x)", design, prior=sb.StudentT(3, 0, 0.02), **options).summary()
    assert alone["note"][1].startswith("not estimable")


def test_nor_is_it_under_shrinkage_in_a_linear_model():
    shrunk = sb.fit("y ~ C(x)", cells((500, 40), *[(40, 0)] * 3), prior=sb.Shrinkage()).summary()
    # Forty rows leave a risk of 8% with a standard error of 0.043. The reference's alone is 0.012.
    assert 0.025 < shrunk["sd"][1] < 0.045


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ g", {"g": lambda rows: rows["g"].replace("a", "A")}, {}, "against 'a'"),
        ("y ~ g", {}, {"link": "probit"}, "probit link"),
        ("y ~ ns(x, df=2)", {"x": lambda rows: rows["x"] ** 2}, {}, "ns"),
        ("y ~ scale(x)", {"x": lambda rows: 2 * rows["x"]}, {}, "scale"),
    ],
)
def test_an_earlier_fit_is_no_prior_for_terms_that_mean_something_else(
    formula, change, options, message
):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.random(300), "g": rng.choice(list("abc"), 300), "w": 1.0})
    frame["y"] = rng.integers(2, size=300)
    earlier = sb.fit(formula, sb.Design(frame, "w"), family="bernoulli")
    prior = earlier.as_prior(formula.removeprefix("y ~ ")).widened(2)
    sb.fit(formula, sb.Design(frame, "w"), family="bernoulli", prior=prior)
    later = sb.Design(frame.assign(**change), "w")
    with pytest.raises(sb.InputError, match=f"means something else.*{message}"):
        sb.fit(formula, later, family="bernoulli", prior=prior, **options)


def test_a_sparse_marginal_effect_is_the_same_by_stan():
    design = cells((380, 64), (20, 2))
    default, stan = (
        sb.fit("y ~ x", design, family="bernoulli", algorithm=name, cores=1).marginal_effects()
        for name in ("auto", "nuts")
    )
    # The mean of 4,000 draws errs by 0.02 standard deviations.
    assert stan["estimate"][0] == pytest.approx(default["estimate"][0], abs=0.08 * stan["sd"][0])


def assert_stan_agrees(formula, design, **options):
    default, stan = (
        sb.fit(formula, design, algorithm=name, cores=1, progress=False, **options).summary()
        for name in ("auto", "nuts")
    )
    gaps = (stan[["mean", *ENDS]] - default[["mean", *ENDS]]).abs().div(default["sd"], axis=0)
    assert gaps["mean"].max() < 0.1
    assert gaps[ENDS].max(axis=None) < 0.15


def test_an_empty_cell_in_a_clustered_sample_is_the_same_by_stan():
    people = cells((500, 50), (20, 0)).frame
    copied = people.loc[people.index.repeat(4)].reset_index(names="person")
    design = sb.Design(copied, "w", psu="person")
    assert_stan_agrees("y ~ x", design, family="bernoulli", prior={"x": sb.Normal(0, 2.5)})


def test_a_small_linear_model_has_its_t_tails_once_by_stan():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(40, 9))).add_prefix("v")
    formula = "v0 ~ " + " + ".join(frame.columns[1:])
    assert_stan_agrees(formula, sb.Design(frame.assign(w=1.0), "w"))
