"""Each kind of stated prior, against quadrature with the design's own standard error."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb


def design_with(design_effect):
    rng = np.random.default_rng(0)
    if design_effect == "40":
        psu = np.repeat(np.arange(300), 50)
        x, y = rng.normal(size=(2, 300))[:, psu]
        columns = {"x": x, "y": y + 0.1 * rng.normal(size=len(x)), "w": 1.0, "psu": psu}
    else:
        x = np.repeat([0.0, 1.0], 1500)
        columns = {"x": x, "y": rng.normal(size=3000), "w": 1 - 0.99 * x, "psu": range(3000)}
    frame = pd.DataFrame(columns)
    return sb.Design(frame.assign(z=x + rng.normal(size=len(x))), "w", psu="psu")


def row(design, term, prior, formula="y ~ x + z"):
    return sb.fit(formula, design, prior=prior).summary().set_index("term").loc[term]


def summarised(grid, density):
    mass = density / density.sum()
    return [grid @ mass, *np.interp([0.025, 0.975], mass.cumsum(), grid)]


@pytest.mark.parametrize("design_effect", ["40", "0.05"])
def test_t_prior_holds_and_then_gives_way(design_effect):
    design, grid = design_with(design_effect), np.linspace(-20, 30, 20001)
    estimate, se = row(design, "x", "flat")[["mean", "design_se"]]
    for distance, scale in [(0, 1), (2, 0.5), (4, 0.3), (10, 1)]:
        found = row(design, "x", {"x": sb.StudentT(3, estimate + distance * se, scale * se)})
        density = stats.norm.pdf(grid) * stats.t.pdf(grid, 3, distance, scale)
        standardised = (found[["mean", "lower", "upper"]].to_numpy(float) - estimate) / se
        np.testing.assert_allclose(standardised, summarised(grid, density), atol=0.1)


def test_t_prior_in_a_mixed_model_goes_by_the_designs_information():
    design, formula, grid = design_with("40"), "y ~ x + (1 | g)", np.linspace(-20, 30, 20001)
    design = design.assign(g=np.arange(len(design.weights)) % 20)
    estimate, se = row(design, "x", "flat", formula)[["mean", "design_se"]]
    found = row(design, "x", {"x": sb.StudentT(3, estimate + 2 * se, se / 2)}, formula)
    exact = summarised(grid, stats.norm.pdf(grid) * stats.t.pdf(grid, 3, 2, 0.5))[0]
    assert (found["mean"] - estimate) / se == pytest.approx(exact, abs=0.1)


def test_t_prior_makes_a_separated_coefficient_estimable():
    x = np.arange(400) < 12
    frame = pd.DataFrame({"x": 1.0 * x, "y": 1.0 * (~x & (np.arange(400) % 5 < 2)), "w": 1.0})
    prior = {"x": sb.StudentT(4, 0, 1.5)}
    found = sb.fit("y ~ x", sb.Design(frame, "w"), family="bernoulli", prior=prior).summary()
    a, b = np.meshgrid(np.linspace(-1.2, 0.4, 100), np.linspace(-60, 5, 2000))
    height = frame["y"].sum() * a - 388 * np.logaddexp(0, a) - 12 * np.logaddexp(0, a + b)
    density = np.exp(height - height.max()).sum(axis=1) * stats.t.pdf(b[:, 0], 4, 0, 1.5)
    exact = summarised(b[:, 0], density)  # its sd is 1.9
    np.testing.assert_allclose(found.loc[1, ["mean", "lower", "upper"]].tolist(), exact, atol=0.4)


@pytest.mark.parametrize("design_effect", ["40", "0.05"])
def test_prior_on_sigma(design_effect):
    design = design_with(design_effect)
    sigma, se = row(design, "sigma", "default")[["mean", "design_se"]]
    prior = sb.Normal(sigma + 3 * se, se)
    grid = sigma + se * np.linspace(-8, 10, 4001)
    # The normal likelihood of as many rows as would give that standard error.
    height = -((sigma / se) ** 2) / 2 * (np.log(grid) + (sigma / grid) ** 2 / 2)
    exact = summarised(grid, np.exp(height - height.max()) * stats.norm.pdf(grid, prior.mean, se))
    found = row(design, "sigma", {"sigma": prior})[["mean", "lower", "upper"]].tolist()
    np.testing.assert_allclose(found, exact, atol=0.1 * se)


@pytest.mark.parametrize("centre", [0.3, 1, 6])
def test_tight_prior_on_sigma_far_from_the_data(centre):
    y = np.random.default_rng(0).normal(0, 2, 500)
    design, prior = sb.Design(pd.DataFrame({"y": y, "w": 1.0}), "w"), sb.Normal(centre, 0.01)
    sigma, se = row(design, "sigma", "default", "y ~ 1")[["mean", "design_se"]]
    grid = np.linspace(0.2, 7, 70001)
    height = -((sigma / se) ** 2) / 2 * (np.log(grid) + (sigma / grid) ** 2 / 2)
    height += stats.norm.logpdf(grid, centre, 0.01)
    exact = summarised(grid, np.exp(height - height.max()))
    found = row(design, "sigma", {"sigma": prior}, "y ~ 1")[["mean", "lower", "upper"]].tolist()
    np.testing.assert_allclose(found, exact, atol=0.01)  # one prior sd, after a move of 100 or more


def test_shrinkage_goes_by_the_designs_information():
    rng, psu = np.random.default_rng(1), np.repeat(np.arange(120), 30)
    errors = []
    for _ in range(8):
        X, truth = rng.normal(size=(120, 20))[psu], rng.normal(0, 0.06, 20)
        y = X @ truth + rng.normal(size=120)[psu] + 0.3 * rng.normal(size=len(psu))
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y, w=1.0, psu=psu)
        formula = "y ~ " + " + ".join(frame.columns[:20])
        for prior in ("flat", sb.Shrinkage()):
            table = sb.fit(formula, sb.Design(frame, "w", psu="psu"), prior=prior).summary()[1:-1]
            covered = (table["lower"] < truth) & (truth < table["upper"])
            errors.append([np.mean((table["mean"] - truth) ** 2), covered.mean()])
    flat, shrunk = np.reshape(errors, (8, 2, 2)).mean(axis=0)
    # At best the error falls to 0.06² / (0.06² + 1/100) = 0.26 of it. Counting rows, to 0.9.
    assert shrunk[0] < 0.4 * flat[0]
    assert shrunk[1] > 0.88


def test_a_prior_for_a_factor_or_all_slopes_is_one_for_each(frame, design_of):
    design, tight, loose = design_of(frame), sb.Normal(0, 0.1), sb.Normal(1, 2)

    def table(prior):
        return sb.fit("y ~ x + z + C(g)", design, prior=prior).summary()

    levels = dict.fromkeys(["C(g)[T.b]", "C(g)[T.c]"], tight)
    pd.testing.assert_frame_equal(table({"g": tight}), table(levels))
    pd.testing.assert_frame_equal(table(tight), table(levels | {"x": tight, "z": tight}))
    mixed = table({"x": loose, "slopes": tight, "C(g)[T.b]": loose})
    spelt = table({"x": loose, "z": tight, "C(g)[T.b]": loose, "C(g)[T.c]": tight})
    pd.testing.assert_frame_equal(mixed, spelt)


def test_prior_predictive_draws(frame, design_of):
    prior = {"Intercept": sb.Normal(10, 2), "x": sb.StudentT(5, 3, 1), "sigma": sb.Normal(0, 2)}
    draws = sb.fit("y ~ x", design_of(frame), prior=prior).simulate(2000, prior=True)
    slopes, intercepts = np.polyfit(frame["x"], draws, 1)
    spreads = np.std(draws - np.outer(frame["x"], slopes), axis=0)
    expected = stats.norm(10, 2), stats.t(5, 3, 1), stats.halfnorm(0, 2)
    for values, law in zip((intercepts, slopes, spreads), expected, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > 0.001


def test_sensitivity_marks_what_leans_on_the_prior(frame, design_of):
    design = design_of(frame)
    fit = sb.fit("y ~ x + z", design, prior={"z": sb.Normal(0.2, 0.02)})
    table = sb.sensitivity(fit).set_index(["term", "prior"])
    wider = row(design, "z", {"z": sb.Normal(0.2, 0.04)})
    assert table.loc[("z", "twice as wide"), "mean"] == pytest.approx(wider["mean"])
    assert "now includes zero" in table.loc[("z", "default"), "note"]
    assert not table.loc["x", "note"].any()
    assert not sb.sensitivity(sb.fit("y ~ x + z", design))["note"].any()


@pytest.mark.parametrize(
    ("family", "prior", "message"),
    [
        ("gaussian", {"sigma": sb.Shrinkage()}, "for coefficients"),
        ("quantile", {"scale": sb.Normal(0, 1)}, "keeps its default"),
        ("categorical", sb.StudentT(3, 1, 1), "centre a StudentT prior at 0"),
        ("gaussian", {"g": sb.Normal(0, 1), "C(g)": sb.Normal(0, 2)}, "Two of the priors"),
    ],
)
def test_refusals(frame, design_of, family, prior, message):
    outcome = "grade" if family == "categorical" else "y"
    with pytest.raises(sb.InputError, match=message):
        sb.fit(f"{outcome} ~ x + C(g)", design_of(frame), family=family, prior=prior)
