import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes import divide, fit_divided

QUIET = {"cores": 1, "progress": False}
SHORT = {"chains": 2, "draws": 1000}
FORMULA = "y ~ center(x) + g"


@pytest.fixture(scope="module")
def survey():
    rng, n = np.random.default_rng(0), 3000
    x, g = rng.uniform(-2, 2, n), rng.choice(["a", "b", "rare"], n, p=[0.58, 0.4, 0.02])
    psu = np.arange(n) // 30
    eta = x + (g == "b") + 0.3 * rng.normal(size=100)[psu]
    columns = {"x": x, "g": g, "psu": psu, "stratum": psu // 2, "w": rng.lognormal(0, 0.5, n)}
    outcomes = {"y": eta + rng.normal(size=n), "event": rng.binomial(1, expit(eta))}
    return pd.DataFrame(columns | outcomes | {"wave": np.sin(2 * x) + rng.normal(size=n)})


@pytest.fixture(scope="module")
def design(survey, design_of):
    return design_of(survey)


@pytest.fixture(scope="module")
def division(design):
    return divide(FORMULA, design, 3, **SHORT)


@pytest.fixture(scope="module")
def parts(division):
    return [division.fit_subset(k, **QUIET) for k in range(3)]


@pytest.mark.parametrize(("family", "outcome"), [("gaussian", "y"), ("bernoulli", "event")])
def test_ten_subsets_give_the_whole_samples_fit(design, family, outcome):
    formula, options = f"{outcome} ~ center(x) + g", {"family": family, **SHORT, **QUIET}
    whole = sb.fit(formula, design, algorithm="nuts", **options).summary()
    divided = fit_divided(formula, design, 10, **options).summary()
    assert (abs(divided["mean"] - whole["mean"]) < 0.2 * whole["unadjusted_sd"]).all()
    for column in ("sd", "unadjusted_sd"):
        np.testing.assert_allclose(divided[column], whole[column], rtol=0.1)
    same = ["term", "design_se", "deff", "df", "note"]
    pd.testing.assert_frame_equal(divided[same], whole[same], rtol=0.005)  # at another centre


def test_a_spline_keeps_the_whole_samples_knots_and_smoothness(design):
    whole = sb.fit("wave ~ s(x)", design, **SHORT, **QUIET).curve("x")
    divided = fit_divided("wave ~ s(x)", design, 4, **SHORT, **QUIET).curve("x")
    assert (abs(divided["mean"] - whole["mean"]) < 0.3 * whole["unadjusted_sd"]).all()
    np.testing.assert_allclose(divided["unadjusted_sd"], whole["unadjusted_sd"], rtol=0.15)
    np.testing.assert_allclose(divided["design_se"], whole["design_se"])


def test_every_family_can_be_divided(family, fitted, frame, design_of):
    whole = fitted(family)
    options = {"family": family, "tolerance": 1, **SHORT}
    division = divide(whole.settings.formula, design_of(frame), 2, **options)
    ours = division.combine(division.fit_subset(k, **QUIET) for k in range(2)).unadjusted_draws
    theirs = whole.unadjusted_draws
    error = 4 * np.sqrt(1.5 / whole.summary()["ess_bulk"].min())
    assert (abs(ours.mean() - theirs.mean()) / theirs.std()).max() < division.forecast.shift + error


def test_a_random_division_is_the_mean_of_least_squares_fits_as_forecast(survey, design):
    options = {"prior": "flat", "balanced": False, "tolerance": np.inf, **SHORT}
    division = divide("y ~ x", design, 12, **options)
    draws = division.combine(division.fit_subset(k, **QUIET) for k in range(12)).unadjusted_draws

    def least_squares(rows):
        slope, intercept = np.polyfit(rows["x"], rows["y"], 1, w=np.sqrt(rows["w"]))
        residuals = rows["y"] - intercept - slope * rows["x"]
        return [intercept, slope, np.log(np.average(residuals**2, weights=rows["w"])) / 2]

    expected = np.mean([least_squares(survey.iloc[division.rows(k)]) for k in range(12)], axis=0)
    theta = draws.assign(sigma=np.log(draws["sigma"]))
    assert (abs(theta.mean() - expected) < 0.1 * theta.std()).all()
    gap = expected - least_squares(survey)
    distance = np.sqrt(gap @ np.linalg.solve(theta.cov(), gap))
    assert division.forecast.shift == pytest.approx(distance, rel=0.05)
    assert divide("y ~ x", design, 12).forecast.shift < distance / 10


def test_the_subsets_share_out_the_rows_of_the_fit(survey, design_of):
    gappy = survey.assign(y=survey["y"].mask(survey.index % 11 == 0))
    division = divide(FORMULA, design_of(gappy), 7, domain="x > -1.5")
    rows = [division.rows(k) for k in range(len(division))]
    assert sorted(np.concatenate(rows)) == gappy.dropna().query("x > -1.5").index.tolist()
    assert np.ptp([len(each) for each in rows]) <= 1
    assert min((survey["g"].iloc[each] == "rare").sum() for each in rows) >= 3


def test_other_processes_give_the_same_draws(design, division, parts):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        apart = fit_divided(FORMULA, design, 3, executor=pool, **SHORT, **QUIET)
    pd.testing.assert_frame_equal(apart.draws, division.combine(parts).draws)


def test_saved_subsets_combine_in_any_order_into_an_ordinary_fit(design, division, parts, tmp_path):
    for part in parts:
        part.save(tmp_path / f"{part.subset}.zip")
    fit = divide(FORMULA, design, 3, **SHORT).combine(tmp_path / f"{k}.zip" for k in (2, 0, 1))
    pd.testing.assert_frame_equal(fit.draws, division.combine(parts).draws)
    fit.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip", design)
    assert type(loaded) is sb.RegressionFit
    assert "barycenter" in loaded.describe()["Draws"]
    pd.testing.assert_frame_equal(loaded.means("g"), fit.means("g"))
    with pytest.raises(sb.InputError, match="already exists"):
        parts[1].save(tmp_path / "0.zip")
    with pytest.raises(sb.InputError, match=r"one subset's draws.*combine"):
        sb.load(tmp_path / "0.zip")
    with pytest.raises(sb.InputError, match="holds a whole fit"):
        division.combine([tmp_path / "fit.zip"])
    (tmp_path / "cut.zip").write_bytes((tmp_path / "0.zip").read_bytes()[:999])
    for wrong in ("fit.zip", "cut.zip", "absent.zip"):
        with pytest.raises(sb.InputError, match=wrong):
            division.combine([tmp_path / wrong, *parts[1:]])


def test_the_units_of_a_predictor_do_not_matter(survey, design_of, division, parts):
    rescaled = design_of(survey.assign(x=survey["x"] * 2**20))
    ours = fit_divided(FORMULA, rescaled, 3, **SHORT, **QUIET).draws * [1, 2**20, 1, 1, 1]
    np.testing.assert_allclose(ours, division.combine(parts).draws, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed"),
        ({"subsets": 2}, "subsets"),
        ({"balanced": False, "tolerance": 9}, "balanced"),
        ({"formula": "y ~ x + g"}, "formula"),
        ({"prior": {"center(x)": sb.Normal(0, 1)}}, "prior"),
        ({"domain": "psu != 7"}, "rows"),
    ],
)
def test_a_subset_of_another_division_is_refused(design, parts, change, named):
    other = divide(**{"formula": FORMULA, "design": design, "subsets": 3, **SHORT} | change)
    with pytest.raises(sb.InputError, match=f"another division.*{named}"):
        other.combine(parts)


@pytest.mark.parametrize("column", ["y", "w"])
def test_a_subset_of_edited_data_is_refused(survey, design_of, parts, column):
    edited = survey.copy()
    edited.loc[5, column] += 1e-9
    with pytest.raises(sb.InputError, match="rows or weights"):
        divide(FORMULA, design_of(edited), 3, **SHORT).combine(parts)


def test_each_subset_must_be_given_once(division, parts):
    with pytest.raises(sb.InputError, match="missing: 1"):
        division.combine(parts[::2])
    with pytest.raises(sb.InputError, match="repeated: 0"):
        division.combine([*parts, parts[0]])
    with pytest.raises(sb.InputError, match="list"):
        division.combine(parts[0])
    for number in (-1, 3, 1.0):
        with pytest.raises(sb.InputError, match="numbered 0 to 2"):
            division.fit_subset(number)


@pytest.mark.parametrize("prior", ["default", "flat"])
def test_a_level_too_rare_to_share_out_is_refused_by_name(survey, design_of, prior):
    few = survey.assign(g=survey["g"].mask(survey.index % 500 == 0, "six"))
    with pytest.raises(sb.InputError, match=r"almost nothing about 'g\[T.six\]'"):
        divide(FORMULA, design_of(few), 10, prior=prior)


@pytest.mark.parametrize("prior", ["default", "flat"])
def test_a_level_with_too_few_events_is_refused_by_name(survey, design_of, prior):
    rare = survey["g"] == "rare"
    few = survey.assign(event=survey["event"].mask(rare, (rare.cumsum() <= 3).astype(int)))
    with pytest.raises(sb.InputError, match=r"'g\[T.rare\]'"):
        divide("event ~ g", design_of(few), 10, family="bernoulli", prior=prior)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subsets": 1}, "from 2 up"),
        ({"subsets": 2.5}, "whole number"),
        ({"subsets": 10**9}, "too few for 3 parameters"),
        ({"subsets": 100, "balanced": False}, "too many.*mostly in 'sigma'"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"draws": 10}, "too few to check"),
    ],
)
def test_unusable_arguments_are_refused_before_any_sampling(design, change, message):
    with pytest.raises(sb.InputError, match=message):
        divide("y ~ x", design, **{"subsets": 4} | change)


def test_a_number_of_workers_is_no_executor(design):
    with pytest.raises(sb.InputError, match="executor must be"):
        fit_divided("y ~ x", design, 4, executor=4)


def test_imputations_are_refused(design):
    with pytest.raises(sb.InputError, match="Imputations"):
        divide("y ~ x", [design, design], 4)


def test_a_divided_weibull_fit_has_the_whole_samples_curves(survey, design_of):
    design = design_of(survey.assign(time=np.exp(survey["y"])))
    formula, options = "Surv(time, event) ~ x", {"family": "weibull", **SHORT}
    whole, division = sb.fit(formula, design, **options), divide(formula, design, 2, **options)
    theta = whole.components[0].theta  # stands in for each subset's, which would need Stan
    parts = [sb.SubsetFit(division.settings, division.fingerprint, k, theta) for k in range(2)]
    ours, theirs = (fit.survival([1, 5]) for fit in (division.combine(parts), whole))
    np.testing.assert_allclose(ours["design_se"], theirs["design_se"], rtol=0.005)
    assert (abs(ours["mean"] - theirs["mean"]) < 0.2 * theirs["sd"]).all()
