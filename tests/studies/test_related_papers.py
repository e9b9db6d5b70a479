from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import svybayes as sb
from svybayes.engine.evaluator import evaluating
from svybayes.engine.programs import example_program
from svybayes.engine.source import read_source
from svybayes.populations.establishments import establishments
from svybayes.sampling import as_design
from svybayes.simulation.cases import Case
from svybayes.studies import one_stage, skew
from svybayes.studies.counts import Counts


def test_establishments_have_log_normal_moments_and_informative_sizes():
    frame = establishments(np.random.default_rng(1), 200_000)
    means = np.exp(np.array([0.8, 0.6]) + 0.18)
    # Four standard errors: the counts' SDs are under 2.4, and their product's is under 13.
    assert frame[one_stage.COUNTS].mean().to_numpy() == pytest.approx(means, abs=0.022)
    product = (frame["hires"] * frame["separations"]).mean()
    assert product == pytest.approx(means.prod() * np.exp(0.6 * 0.36), abs=0.12)
    assert frame.groupby("size")["hires"].mean().is_monotonic_increasing


@pytest.mark.parametrize("tempered", [True, False])
def test_counts_program_sums_out_the_rates(tempered):
    rows = pd.DataFrame({"hires": [0, 3, 19], "separations": [1, 0, 12], "weight": [9, 4, 1.8]})
    data = one_stage.stan_data(rows, tempered) | {"weights": np.ones(3)}
    powers = data["power"][data["group"] - 1]
    points = np.array([[0.8, 0.6, -1.2, -1.2, 1.6], [0.6, 0.7, -1.6, -1.0, 0.9]])
    with evaluating(read_source(example_program("counts")).compile(), data) as program:
        found = program.outputs(points, program.columns("log_lik"))
        parameters = program.outputs(points, program.columns("mu", "sigma", "rho"))
        densities = program.density(points)[0]
    # The same model in NumPy fits the replications that Stan does not.
    ours = Counts(data, np.ones(3))
    np.testing.assert_allclose(list(map(ours.log_lik, points)), found, rtol=1e-6)
    np.testing.assert_allclose(ours.parameters(points), parameters, rtol=1e-6)
    assert np.diff(list(map(ours.log_density, points))) == pytest.approx(np.diff(densities), 1e-5)

    def expected(mu, sigma, rho, y, power):
        normal = stats.multivariate_normal(mu, np.outer(sigma, sigma) * [[1, rho], [rho, 1]])

        def density(psi):
            logs = stats.poisson.logpmf(y, np.exp(psi)).sum(axis=1) + normal.logpdf(psi)
            return np.exp(power * logs)

        return np.log(integrate.cubature(density, [-7, -7], [7, 7], rtol=1e-6).estimate) / power

    exact = [
        [expected(p[:2], p[2:4], p[4], y, a) for y, a in zip(data["y"].values, powers, strict=True)]
        for p in parameters
    ]
    # The target's change between the points, because the program drops what cancels in it.
    assert np.diff(found @ powers) == pytest.approx(np.diff(exact @ powers), abs=0.01)


@pytest.mark.parametrize("power", [0, 0.4, 1, 2])
def test_yeo_johnson_agrees_with_scipy_and_inverts(power):
    x = np.linspace(-6, 6, 25)
    assert skew.yeo_johnson(x, power) == pytest.approx(stats.yeojohnson(x, power))
    assert skew.yeo_johnson(skew.yeo_johnson(x, power), power, inverse=True) == pytest.approx(x)


def test_yeo_johnson_step_stretches_the_skew_with_the_spread():
    # Ten copies of each person: the posterior that counts each once is the more skewed.
    frame = pd.DataFrame({"y": np.repeat([1] * 4 + [0] * 196, 10), "w": 1})
    design = sb.Design(frame.assign(psu=frame.index // 10), weights="w", psu="psu")
    fit = sb.fit("y ~ 1", design, family="bernoulli", draws=5000, cores=1)
    stepped = skew.with_yeo_johnson(fit).components[0].adjusted.plain
    # A linear stretch would leave the draws' own skew as it is.
    assert stats.skew(stepped) < stats.skew(fit.components[0].theta) < 0


def test_the_mode_and_the_short_chains_are_close_to_a_careful_fit():
    case = Case(1, "one_stage", "pps", 1000, 1, {})
    population = one_stage.population(case)
    given = one_stage.sample(case, population), one_stage.truth(case, population)
    fast, stan = (
        one_stage.estimators(replace(case, algorithm=algorithm), *given)["integrated"]()
        for algorithm in ("auto", "nuts")
    )
    design = as_design(given[0].query("plan == 'pps'"))
    data = partial(one_stage.stan_data, tempered=False)
    careful = sb.fit_stan(example_program("counts"), data, design, chains=2, draws=500, cores=1)
    table = careful.contrast(one_stage.TERMS, 0.9)
    width, mean = table["upper"] - table["lower"], careful.unadjusted_draws[one_stage.TERMS].mean()
    # With 500 effective draws, a 90% interval's width has an error of 4%, and a mean 1.4% of it.
    np.testing.assert_allclose(fast["width"], width, rtol=0.16)
    for found in (fast, stan):
        np.testing.assert_array_less(abs(found["estimate"] - mean.to_numpy()), width / 8)
