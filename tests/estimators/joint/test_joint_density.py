"""The joint model's density, against its definition integrated numerically."""

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from svybayes.engine import compile_program
from svybayes.estimators.families import family_named
from svybayes.estimators.joint import build_joint_model, prepare_joint, selection_formula
from svybayes.models import build_model, parse_formula


def prepared(formula, selection=None, prior="flat"):
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 3, 25)
    frame = pd.DataFrame({"x": x, "y": 5 + 2 * x + 3 * rng.standard_normal(len(x))})
    weights = 40 * np.exp(-0.2 * frame["y"].to_numpy() + 0.5 * rng.standard_normal(len(x)))
    parsed = parse_formula(formula)
    model = build_joint_model(
        build_model(parsed, family_named("gaussian"), frame),
        selection_formula(parsed, selection),
        frame,
    )
    rows = model.rows(frame, weights)
    posterior = prepare_joint(model, rows, prior)
    points = posterior.start + 0.2 * rng.standard_normal((3, len(posterior.start)))
    return rows, posterior, points


def by_definition(rows, theta):
    """Each row's log of π p(π | y, x) p(y | x) / E[π | x], integrating for the last."""
    count = rows.X.values.shape[1]
    mean, sigma = rows.X.values @ theta[:count], np.exp(theta[count])
    gamma, s = theta[count + 1 : -1], np.exp(theta[-1])
    kappa = rows.U @ gamma[-rows.U.shape[1] :]
    base = rows.Z.values @ gamma - kappa * rows.y

    def numerator(y, log_pi, i):
        selection = stats.norm.pdf(log_pi, base[i] + kappa[i] * y, s)
        return np.exp(log_pi) * selection * stats.norm.pdf(y, mean[i], sigma)

    grid = np.linspace(-12, 12, 97)  # the trapezoid rule converges geometrically on a normal
    expected = []
    for i in range(len(mean)):
        y = mean[i] + sigma * grid[:, None]
        cells = numerator(y, base[i] + kappa[i] * y + s * grid, i)
        expected.append(cells.sum() * sigma * s * (grid[1] - grid[0]) ** 2)
    closed_form = base + s**2 / 2 + kappa * mean + (kappa * sigma) ** 2 / 2
    np.testing.assert_allclose(np.log(expected), closed_form, atol=1e-9)
    return np.log(numerator(rows.y, rows.log_pi, slice(None)) / expected)


def stan(posterior, theta):
    model = cmdstanpy.CmdStanModel(exe_file=compile_program("joint"))
    with cmdstanpy.disable_logging():
        table = model.log_prob(posterior.stan_parameters(theta), posterior.stan_data(), sig_figs=17)
    return table.iloc[0, 0], table.iloc[0, 1:].to_numpy()


@pytest.mark.parametrize(
    ("formula", "selection"), [("y ~ x", None), ("y ~ 0 + x", None), ("y ~ x", "1")]
)
def test_stan_samples_the_density_of_a_sampled_unit(formula, selection):
    rows, posterior, points = prepared(formula, selection)
    gaps = []
    for theta in points:
        parameters = posterior.stan_parameters(theta)
        scales = np.array([parameters["sigma"], parameters["s"]])
        prior = np.sum(stats.expon.logpdf(scales) + np.log(scales))
        likelihood = by_definition(rows, posterior.to_natural(theta)).sum()
        gaps.append(stan(posterior, theta)[0] - likelihood - prior)
    assert np.ptp(gaps) < 1e-7


def test_scores_are_the_gradients_of_that_density():
    rows, posterior, points = prepared("y ~ x")
    theta = posterior.to_natural(points[0])
    numerical = approx_fprime(theta, lambda at: by_definition(rows, at), centered=True)
    np.testing.assert_allclose(rows.scores(theta), numerical, rtol=1e-5, atol=1e-5)


def test_numpy_agrees_with_stan_under_the_default_prior():
    _, posterior, points = prepared("y ~ x", "x + I(x**2)", prior="default")
    heights, gradients = zip(*(stan(posterior, theta) for theta in points), strict=True)
    assert np.ptp(np.subtract(heights, list(map(posterior.log_density, points)))) < 1e-7
    np.testing.assert_allclose(list(map(posterior.gradient, points)), gradients, atol=1e-7)
    hessian = approx_hess(points[0], posterior.log_density)
    np.testing.assert_allclose(posterior.expansion(points[0])[2], -hessian, rtol=1e-4, atol=1e-3)
