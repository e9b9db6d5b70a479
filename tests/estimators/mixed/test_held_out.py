"""`compare` on mixed models, against integration and against leaving PSUs out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="module")
def rows():
    """Twenty PSUs of ten couples, and 40 areas that each lie in about four PSUs."""
    rng, home = np.random.default_rng(0), np.arange(400) // 2
    area = ((np.arange(200) // 10 * 2 + rng.integers(8, size=200)) % 40)[home]
    x = rng.normal(size=400)
    eta = x / 2 + rng.normal(0, 0.7, 40)[area] + rng.normal(size=200)[home]
    frame = pd.DataFrame({"psu": home // 10, "home": home, "area": area, "x": x})
    frame = frame.assign(y=3 * (eta + rng.normal(0, 0.5, 400)), count=rng.poisson(np.exp(2 + eta)))
    return frame.assign(ill=rng.binomial(1, expit(eta)), w=rng.uniform(1, 3, 200)[home])


LAWS = {
    "gaussian": ("y", lambda y, eta, theta: stats.norm.pdf(y, eta, np.exp(theta[2]))),
    "poisson": ("count", lambda y, eta, theta: stats.poisson.pmf(y, np.exp(eta))),
    "bernoulli": ("ill", lambda y, eta, theta: stats.bernoulli.pmf(y, expit(eta))),
}


@pytest.mark.parametrize("family", LAWS)
def test_sampled_effects_are_integrated_out(rows, family):
    (y, law), grid = LAWS[family], np.linspace(-7, 7, 2001)[:, None]
    fit = sb.fit(f"{y} ~ x + (1 | home)", sb.Design(rows, "w", psu="psu"), family=family)

    def densities(theta):
        eta = theta[0] + theta[1] * rows["x"].to_numpy() + np.exp(theta[-1]) * grid
        return np.log(np.trapezoid(law(rows[y], eta, theta) * stats.norm.pdf(grid), grid, axis=0))

    theta = fit.components[0].sandwich.centre
    found = fit.model.predictive(theta, fit.components[0].sample)
    slopes = [(densities(theta + 1e-6 * e) - densities(theta)) / 1e-6 for e in np.eye(len(theta))]
    np.testing.assert_allclose(found.densities, densities(theta), atol=1e-3)
    np.testing.assert_allclose(found.scores, np.transpose(slopes), atol=0.02)


@pytest.mark.parametrize("terms", ["(1 | home)", "(1 | area)", "(1 | home) + (1 | area)"])
def test_the_optimism_is_what_leaving_out_psus_shows(rows, terms):
    def fit(frame):
        kinds = {"area": "domains"} if "area" in terms else None
        design = sb.Design(frame, "w", psu="psu")
        return sb.fit(f"y ~ x + {terms}", design, groups_are=kinds, chains=2, draws=500)

    expected = 0
    for psu, held in rows.groupby("psu"):
        rest = fit(rows[rows["psu"] != psu])
        means = rest.predict(held[["x", "area"]])["mean"].to_numpy()
        values = rest.summary().set_index("term")["mean"]
        sd = np.hypot(values["sigma"], values.get("sd(home)", 0))
        expected += held["w"] @ stats.norm.logpdf(held["y"], means, sd) / rows["w"].mean()
    flat = sb.fit("y ~ x", sb.Design(rows, "w", psu="psu"))
    found = sb.compare({"mixed": fit(rows), "flat": flat}).set_index("model").loc["mixed"]
    assert found["elpd"] == pytest.approx(expected, abs=0.2 * found["optimism"])
