"""Draws of predictions, margins and areas, predictive checks, and what ArviZ is given."""

import arviz_base
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="module")
def design():
    rng, psu = np.random.default_rng(3), np.repeat(range(60), 15)
    frame = pd.DataFrame({"psu": psu, "w": rng.uniform(1, 3, 900), "x": rng.normal(size=900)})
    frame["g"] = pd.Categorical(rng.choice(["a", "b", "c"], 900))
    frame["town"] = np.array(list("pqrstuvwxy"))[psu % 10]
    eta = frame["x"] + 0.5 * (frame["g"] == "b") + rng.normal(0, 0.5, 10)[psu % 10]
    frame["y"] = eta + rng.normal(size=900) * np.where(frame["g"] == "c", 3, 1)
    frame["ill"], frame["time"] = rng.binomial(1, expit(eta)), rng.exponential(np.exp(-eta))
    frame["gappy"] = frame["x"].mask(rng.random(900) < 0.3)
    return sb.Design(frame.set_axis(range(100, 1000)), "w", psu="psu")


def assert_has_its_intervals(draws, table):
    """Each limit leaves out 2.5% of the draws, within four Monte Carlo errors."""
    error = 4 * np.sqrt(0.025 * 0.975 / len(draws))
    assert_allclose((draws < table["lower"].to_numpy()).mean(axis=0), 0.025, atol=error)
    assert_allclose((draws > table["upper"].to_numpy()).mean(axis=0), 0.025, atol=error)


@pytest.mark.parametrize("adjusted", [True, False])
def test_draws_of_predictions_are_functions_of_the_parameters_draws(design, adjusted):
    fit, rows = sb.fit("ill ~ x", design, family="bernoulli"), pd.DataFrame({"x": [-1.0, 2.0]})
    table = fit.predict(rows, draws=True, adjusted=adjusted)
    draws, theta = np.column_stack(table["draws"]), fit.draws if adjusted else fit.unadjusted_draws
    assert_has_its_intervals(draws, table)
    assert_allclose(draws[:, 1], expit(theta["Intercept"] + 2 * theta["x"]), atol=0.01)
    assert "draws" not in fit.predict(rows)


@pytest.mark.parametrize("effects", ["", " + (1 | town)"])
@pytest.mark.parametrize("imputed", [False, True])
def test_draws_of_areas_are_joint(design, effects, imputed):
    formula = f"y ~ {'gappy' if imputed else 'x'}{effects}"
    designs = sb.impute(design, formula=formula, m=3, progress=False) if imputed else design
    fit = sb.fit(formula, designs, **{"groups_are": "domains"} if effects else {})
    cells = pd.DataFrame({"town": ["p", "q", "new"], "x": [0.0, 1, 2], "gappy": [0.0, 1, 2]})
    areas, whole = (fit.poststratify(cells, by=by, draws=True) for by in ("town", None))
    draws = np.column_stack(areas["draws"])
    assert_has_its_intervals(draws, areas)
    assert np.corrcoef(draws.mean(axis=1), whole["draws"][0])[0, 1] > 0.98
    if effects:
        assert_has_its_intervals(np.column_stack((t := fit.group_means(draws=True))["draws"]), t)


@pytest.mark.parametrize("kind", ["bernoulli", "cox", "imputed"])
def test_draws_of_margins_have_the_intervals_of_their_contrasts(design, kind):
    if kind == "cox":
        margins = sb.fit("Surv(time, ill) ~ g + x", design, family="cox").margins([1], "g")
    elif kind == "imputed":
        completed = sb.impute(design, ["y", "gappy", "g"], 5, progress=False)
        margins = sb.fit("y ~ g + gappy", completed).margins("g")
    else:
        margins = sb.fit("ill ~ g + x", design, family="bernoulli").margins("g")
    draws, (first, second, _) = margins.draws, margins.terms
    assert_has_its_intervals(draws.to_numpy(), margins.summary())
    difference = margins.contrast(f"`{second}` - `{first}`").iloc[0]
    assert (draws[second] - draws[first]).std() == pytest.approx(difference["sd"], rel=0.06)


def test_a_check_by_group_finds_the_spread_that_the_model_lacks(design):
    fit = sb.fit("y ~ x + g", design)
    table = fit.predictive_check(0.99, by="g", statistic=["mean", "sd"]).set_index(
        ["g", "statistic"]
    )
    rows = design.frame.query("g == 'c'")
    variance = np.cov(rows["y"], aweights=rows["w"], ddof=0)
    assert table.loc[("c", "sd"), ["observed", "probability"]].tolist() == pytest.approx(
        [variance**0.5, 0]
    )
    assert table.loc[("a", "sd"), "probability"] == 1
    assert table.xs("mean", level="statistic")["probability"].between(0.3, 0.7).all()
    shares = fit.predictive_check(by="g").groupby("g")[["observed", "mean"]].sum()
    assert_allclose(shares, 1)
    for options in ({"by": "g"}, {"by": "g", "statistic": "sd"}, {"statistic": "max"}):
        assert sb.plots.predictive_check(fit, **options).draw()


def test_a_statistic_of_categories_is_given_their_labels(design):
    fit = sb.fit("g ~ x", design, family="categorical")
    table = fit.predictive_check(statistic=lambda y, w: np.average(y == "b", weights=w))
    assert table["observed"][0] == pytest.approx(
        sb.proportion("g", design).summary()["estimate"][1]
    )
    for statistic in ("mean", "average", lambda y, w: y):
        with pytest.raises(sb.InputError):
            fit.predictive_check(statistic=statistic)


def test_arviz_gets_named_variables_and_rows_but_cannot_cross_validate(design, tmp_path):
    fit = sb.fit("ill ~ g * I(x / 2)", design, family="bernoulli")
    tree = fit.to_arviz()
    assert list(tree["posterior"]) == ["Intercept", "g", "I(x ÷ 2)", "g:I(x ÷ 2)"]
    draws = arviz_base.extract(tree, var_names="g").sel(g_level="c")
    assert_array_equal(draws, fit.draws["g[T.c]"])
    assert tree["observed_data"]["ill"].to_series().to_dict() == dict(
        enumerate(design.frame["ill"], 100)
    )
    predicted = tree["posterior_predictive"]["ill"]
    assert predicted.dtype.kind == "i"
    assert np.corrcoef(predicted.mean(["chain", "draw"]), fit.predict()["mean"])[0, 1] > 0.97
    assert "log_likelihood" not in tree
    fit.save(tmp_path / "fit.zip")
    assert set(sb.load(tmp_path / "fit.zip").to_arviz()) == {"posterior", "unadjusted_posterior"}


def test_arviz_gets_categories_and_groups_as_coordinates(design):
    fit = sb.fit("g ~ x + town", design, family="categorical")
    draws = fit.to_arviz()["posterior"]["town"].sel(town_part="c", town_level="r")
    assert_array_equal(draws.to_numpy().ravel(), fit.draws["c: town[T.r]"])
    mixed = sb.fit("y ~ x + (1 | town)", design, groups_are="domains")
    effects, table = mixed.to_arviz()["group_effects"]["town"], mixed.group_effects()
    assert_allclose(
        effects.mean(["chain", "draw"]).sel(town_group=list(table["town"])),
        table["mean"],
        atol=0.02,
    )


def test_a_fit_that_cannot_simulate_still_goes_to_arviz(design):
    tree = sb.fit("y ~ x", design, family="quantile", chains=2, progress=False).to_arviz()
    assert "observed_data" in tree
    assert "posterior_predictive" not in tree


@pytest.mark.parametrize("imputations", [1, 2])
def test_group_effects_pair_with_the_coefficients(imputations):
    rng, group = np.random.default_rng(0), np.repeat(range(20), 64)
    frame = pd.DataFrame({"g": group, "y": rng.normal(0, 5, 20)[group] + rng.normal(0, 2, 1280)})
    design = sb.Design(frame.assign(w=1.0), "w")
    given = design if imputations == 1 else [design, design.assign(y="y + 0.01")]
    fit = sb.fit("y ~ 1 + (1 | g)", given, groups_are="domains", chains=3)
    tree = fit.to_arviz()
    in_tree = tree["posterior"]["Intercept"] + tree["group_effects"]["g"].sel(g_group="3")
    own = fit.draws["Intercept"] + fit.group_effects(draws=True)["draws"][3]
    assert_allclose(in_tree.to_numpy().ravel(), own)
    assert own.std() == pytest.approx(2 / np.sqrt(64), rel=0.1)  # unpaired, it would be 1.6


def test_arviz_keeps_variables_that_are_named_as_its_dimensions(design):
    fit = sb.fit("row ~ draw + chain", design.assign(row="y", draw="x", chain="town"))
    tree = fit.to_arviz()
    assert_array_equal(tree["posterior"]["draw_"].to_numpy().ravel(), fit.draws["draw"])
    assert "chain_" in tree["posterior"].data_vars
    assert list(tree["observed_data"].data_vars) == ["row_"]
