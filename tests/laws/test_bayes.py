"""The law of Bayes: in a simple random sample, the answer is the ordinary posterior.

The references are quadratures of densities from SciPy. The design's own allowance, a robust
variance with t tails, is taken out by reading each quantity where its normal approximation would
put the level's ends.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_expit

import svybayes as sb

WIDE = 0.05 * np.sinh(np.linspace(-9, 9, 1501))


def simple(**columns):
    return sb.Design(pd.DataFrame(columns).assign(w=1.0), "w")


def two_by_two(controls, control_events, exposed, events):
    y = np.r_[np.arange(controls) < control_events, np.arange(exposed) < events] * 1
    return simple(x=np.repeat([0, 1], [controls, exposed]), y=y)


def summarised(grid, log_density, axis=None):
    """Give the mean, the 95% limits and a quarter of their span, of a density on a grid."""
    density = np.exp(log_density - log_density.max())
    mass = (density if axis is None else density.sum(axis)) * np.gradient(grid)
    mass /= mass.sum()
    ends = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, grid)
    return grid @ mass, ends, np.ptp(ends) / 4


def without_allowance(fit, term):
    """Give a term's mean, and its 95% limits had the design's variance been the model's."""
    (posterior,), place = fit.components, fit.terms.index(term)
    sandwich, found = posterior.sandwich, posterior.quantities(posterior.model.report_logs)
    model = sandwich.covariance if sandwich.points is None else sandwich.points.covariance
    gradient = sandwich.gradients(posterior.model.report_logs)[place]
    scores = np.array([[-1.96], [1.96]]) * np.sqrt(gradient @ model @ gradient / found.variance)
    ends = found.at(scores)[:, place]
    return fit.summary()["mean"][place], np.exp(ends) if posterior.model.is_scale[place] else ends


def assert_is_the_posterior(fit, term, exact):
    (mean, ends), (exact_mean, exact_ends, sd) = without_allowance(fit, term), exact
    assert mean == pytest.approx(exact_mean, abs=0.1 * sd)
    np.testing.assert_allclose(ends, exact_ends, atol=0.15 * sd)


@pytest.mark.parametrize(
    ("table", "prior", "law"),
    [
        ((2000, 20, 10, 4), sb.Normal(0, 0.35), stats.norm(0, 0.35)),
        ((500, 50, 40, 1), sb.Normal(0, 2.5), stats.norm(0, 2.5)),
        ((500, 50, 40, 0), sb.Normal(0, 2.5), stats.norm(0, 2.5)),
        ((500, 50, 40, 0), sb.StudentT(4, 0, 1), stats.t(4, 0, 1)),
        ((500, 50, 60, 20), sb.StudentT(2, 0, 0.1), stats.t(2, 0, 0.1)),
    ],
)
def test_a_sparse_cell(table, prior, law):
    priors = {"Intercept": sb.Normal(0, 5), "x": prior}
    fit = sb.fit("y ~ x", two_by_two(*table), family="bernoulli", prior=priors)
    (n0, e0, n1, e1), a = table, np.linspace(-6, 0, 201)[:, None]
    heights = stats.binom.logpmf(e0, n0, expit(a)) + stats.norm.logpdf(a, 0, 5) + law.logpdf(WIDE)
    heights += e1 * log_expit(a + WIDE) + (n1 - e1) * log_expit(-a - WIDE)
    assert_is_the_posterior(fit, "x", summarised(WIDE, heights, 0))


def test_shrinkage_of_a_cell_with_no_events_leaves_zero_in_its_interval():
    fit = sb.fit("y ~ x", two_by_two(500, 50, 40, 0), family="bernoulli", prior=sb.Shrinkage())
    row = fit.summary(against=0).iloc[1]
    # By quadrature with a flat intercept, the limits are −31.4 and 0.13, and the probability 0.129.
    assert row[["upper", "probability"]].tolist() == pytest.approx([0.13, 0.129], abs=0.015)
    assert -45 < row["lower"] < -20


@pytest.mark.parametrize("events", [1, 3, 12])
def test_the_default_prior_is_jeffreys(events):
    fit = sb.fit("y ~ 1", simple(y=(np.arange(200) < events) * 1), family="bernoulli")
    grid = np.linspace(-14, 0, 2001)
    heights = (events + 0.5) * log_expit(grid) + (200.5 - events) * log_expit(-grid)
    heights += stats.norm.logpdf(grid, np.log(events / (200 - events)), 2.5)
    assert_is_the_posterior(fit, "Intercept", summarised(grid, heights))


def test_sigma_allows_for_the_coefficients():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 15)), rng.normal(size=60)
    design = simple(y=y, **{f"x{j}": column for j, column in enumerate(X.T)})
    formula = "y ~ " + " + ".join(f"x{j}" for j in range(15))
    fit = sb.fit(formula, design, prior={"sigma": sb.Normal(0, 10)})
    squares, grid = np.linalg.lstsq(np.c_[np.ones(60), X], y)[1][0], np.linspace(0.4, 2.5, 1001)
    heights = -(60 - 16) * np.log(grid) - squares / grid**2 / 2
    assert_is_the_posterior(fit, "sigma", summarised(grid, heights))


@pytest.mark.parametrize("prior", [sb.Normal(8, 0.1), sb.Normal(2, 0.05)])
def test_a_prior_on_sigma_leaves_the_slope_alone(prior):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    design = simple(x=x, y=10 + 2 * x + 5 * rng.normal(size=400))
    row = sb.fit("y ~ x", design, prior={"sigma": prior}).summary().iloc[1]
    assert row["mean"] == pytest.approx(
        np.polyfit(x, design.frame["y"], 1)[0], abs=0.03 * row["sd"]
    )


@pytest.mark.parametrize(
    ("family", "y", "law"),
    [
        (
            "negative_binomial",
            stats.nbinom(11, 11 / 13).ppf((np.arange(400) + 0.5) / 400),
            lambda mean, cv: stats.nbinom(cv**-2, 1 / (1 + mean * cv**2)).logpmf,
        ),
        (
            "gamma",
            stats.gamma(2).ppf((np.arange(25) + 0.5) / 25),
            lambda mean, cv: stats.gamma(cv**-2, scale=mean * cv**2).logpdf,
        ),
    ],
)
def test_a_vague_scale(family, y, law):
    fit = sb.fit("y ~ 1", simple(y=y), family=family, prior="flat")
    means, cvs = np.exp(np.linspace(-0.2, 1.6, 121))[:, None], np.linspace(0.002, 1.6, 400)
    density = law(means, cvs)
    heights = sum(
        n * density(value) for value, n in zip(*np.unique(y, return_counts=True), strict=True)
    )
    assert_is_the_posterior(fit, "cv", summarised(cvs, heights - cvs, 0))


def test_simulation_based_calibration_with_many_coefficients_on_few_events():
    rng, count, size = np.random.default_rng(1), 40, 12
    names, ranks, totals = [f"x{j}" for j in range(size)], [], []
    prior = {"Intercept": sb.Normal(-3, 0.5), "slopes": sb.Normal(0, 0.4)}
    for _ in range(count):
        X, truth = (
            rng.normal(size=(300, size)),
            np.r_[rng.normal(-3, 0.5), rng.normal(0, 0.4, size)],
        )
        y = (rng.random(300) < expit(truth[0] + X @ truth[1:])) * 1
        design = simple(y=y, **dict(zip(names, X.T, strict=True)))
        fit = sb.fit("y ~ " + " + ".join(names), design, family="bernoulli", prior=prior)
        ranks.append(fit.components[0].quantities(np.copy).below(truth))
        totals.append([fit.means(fitted=True)["estimate"].item(), y.mean()])
    ranks = np.array(ranks)
    assert stats.kstest(ranks[:, 0], "uniform").pvalue > 0.001
    assert stats.kstest(ranks[:, 1:].ravel(), "uniform").pvalue > 0.001
    assert np.divide(*np.sum(totals, axis=0)) == pytest.approx(1, abs=0.1)


def test_yesterdays_posterior_is_todays_prior(tmp_path):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"x": rng.normal(2, 1, 3000), "g": rng.choice(list("abc"), 3000), "w": 1.0}
    )
    frame["y"] = (rng.random(3000) < expit(0.5 * frame["x"] - 1 + (frame["g"] == "b"))) * 1

    def fit(rows, prior="default"):
        return sb.fit("y ~ x + g", sb.Design(rows, "w"), family="bernoulli", prior=prior)

    later, whole = fit(frame[2000:], fit(frame[:2000]).as_prior()), fit(frame).summary()
    for column in ("mean", "lower", "upper"):
        assert (abs(later.summary()[column] - whole[column]) < 0.15 * whole["sd"]).all()
    later.save(tmp_path / "fit.zip")
    assert sb.load(tmp_path / "fit.zip").settings.prior == later.settings.prior
    assert "a joint normal with means Intercept" in sb.methods(later)
    assert set(sb.sensitivity(later)["prior"]) >= {"half as wide", "default"}
