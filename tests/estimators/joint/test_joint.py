"""``fit_joint``, against the closed form of its maximum likelihood and a jackknife of that."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import lstsq

import svybayes as sb
from svybayes import plots
from svybayes.populations.sizes import sized_regression
from svybayes.sampling import Systematic

QUICK = {"chains": 2, "cores": 1, "progress": False}
TERMS = ["Intercept", "x", "sigma", "kappa", "selection.x", "selection.sigma"]


def drawn(sizes, n):
    rng = np.random.default_rng(1)
    return Systematic(n, size="size").sample(sized_regression(rng, sizes, 50 * n), rng)


def fit_joint(frame, formula="y ~ x", psu=None, constant_kappa=True, **options):
    design = sb.Design(frame, "weight", psu=psu)
    return sb.fit_joint(formula, design, constant_kappa=constant_kappa, **QUICK | options)


def regression(y, *columns, weights=1.0):
    X = np.column_stack([np.ones(len(y)), *columns])
    root = np.sqrt(np.broadcast_to(weights, len(y)))
    beta = lstsq(X * root[:, None], y * root)[0]
    return *beta, np.sqrt(np.average((y - X @ beta) ** 2, weights=root**2))


def closed_form(y, x, weight):
    """Two least-squares fits, with the intercept lowered by κσ²."""
    intercept, slope, sigma = regression(y, x)
    _, kappa, gamma, s = regression(-np.log(weight), y, x)
    return np.array([intercept - kappa * sigma**2, slope, sigma, kappa, gamma, s])


def jackknife_se(statistic, frame, groups):
    values = frame[["y", "x", "weight"]].to_numpy()
    estimates = np.array([statistic(*values[groups != g].T) for g in np.unique(groups)])
    return np.sqrt((len(estimates) - 1) * estimates.var(axis=0))


@pytest.fixture(scope="module")
def frame():
    sample = drawn("lognormal", 1000).reset_index(drop=True)
    return sample.assign(g=np.where(sample.index % 3, "a", "b"), cluster=sample.index // 10)


@pytest.fixture(scope="module")
def fitted(frame):
    return fit_joint(frame)


@pytest.fixture(scope="module")
def curved(frame):
    return fit_joint(
        frame, "y ~ s(x, knots=4) + g", selection="~ x", psu="cluster", constant_kappa=False
    )


def test_estimates_and_errors_are_those_of_the_closed_form(frame, fitted):
    table = fitted.summary()
    assert list(table["term"]) == TERMS
    expected = closed_form(frame["y"], frame["x"], frame["weight"])
    # Monte Carlo error is 0.02 sd, and a standard deviation's mean lies about 0.1 sd above its MLE.
    assert (abs(table["mean"] - expected) < 0.2 * table["sd"]).all()
    se = jackknife_se(closed_form, frame, frame.index)
    np.testing.assert_allclose(table["design_se"], se, rtol=0.02)
    np.testing.assert_allclose(table["sd"], se, rtol=0.1)
    assert (abs(table["mean"] - [1, 1, 1, 0.5, 0, 0.7]) < 3.5 * table["sd"]).all()
    assert not fitted.notes


def test_copies_within_clusters_add_no_precision(frame, fitted):
    copies = fit_joint(frame.loc[frame.index.repeat(4)], psu="population_row")
    table, once = copies.summary(), fitted.summary()
    np.testing.assert_allclose(table["design_se"], once["design_se"], rtol=0.01)
    np.testing.assert_allclose(table["sd"], once["sd"], rtol=0.1)
    np.testing.assert_allclose(copies.readjust("none").summary()["sd"], once["sd"] / 2, rtol=0.15)
    np.testing.assert_allclose(copies.readjust("half_sample").summary()["sd"], once["sd"], rtol=0.3)


def test_replicate_weights_give_the_variance_of_their_clusters(frame):
    groups = frame["cluster"] % 20
    replicates = {f"r{g}": frame["weight"] * (groups != g) * 20 / 19 for g in range(20)}
    design = sb.Design(frame.assign(**replicates), "weight", replicates="^r", replicate_type="jk1")
    table = sb.fit_joint("y ~ x", design, constant_kappa=True, **QUICK).summary()
    np.testing.assert_allclose(
        table["design_se"], jackknife_se(closed_form, frame, groups), rtol=0.03
    )
    assert (table["df"] == 19).all()


def test_neither_the_scale_of_the_weights_nor_the_units_matter(frame, fitted):
    other = fit_joint(frame.assign(weight=1e7 * frame["weight"], y=1e-4 * frame["y"]))
    factors = [1e-4, 1e-4, 1e-4, 1e4, 1, 1]
    np.testing.assert_allclose(other.draws, fitted.draws * factors, rtol=1e-3, atol=1e-8)
    assert other.predictive_check()["mean"].sum() == pytest.approx(1)


def test_a_domain_fits_its_complete_rows_and_keeps_the_design(frame):
    gaps = frame.assign(x=frame["x"].mask(frame.index % 10 == 1))
    result = fit_joint(gaps, psu="cluster", domain="g == 'a'")
    rows, table = gaps.query("g == 'a'").dropna(), result.summary()
    assert result.n == len(rows)
    expected = closed_form(rows["y"], rows["x"], rows["weight"])
    assert (abs(table["mean"] - expected) < 0.25 * table["sd"]).all()
    se = jackknife_se(closed_form, rows, rows["cluster"])
    np.testing.assert_allclose(table["design_se"], se, rtol=0.04)


def test_a_stated_prior_is_for_the_population_intercept(frame):
    table = fit_joint(frame, prior={"Intercept": sb.Normal(1.1, 0.001)}).summary()
    assert table["mean"][0] == pytest.approx(1.1, abs=2e-4)


def test_a_level_in_one_psu_is_withheld_in_both_models(frame):
    result = fit_joint(frame.assign(rare=frame["cluster"] == 0), "y ~ x + rare", psu="cluster")
    table = result.summary()
    assert list(table["lower"].isna()) == list(table["term"].str.contains("rare"))
    assert list(result.selection_check()["t"].isna()) == [False, False, True, False]


def test_the_check_is_the_gap_from_weighted_least_squares_over_its_error(frame, fitted):
    def gap(y, x, weight):
        weighted, joint = np.array(regression(y, x, weights=weight)), closed_form(y, x, weight)
        return np.append(weighted[:2] - joint[:2], np.log(weighted[2] / joint[2]))

    table = fitted.selection_check()
    weighted = regression(frame["y"], frame["x"], weights=frame["weight"])
    np.testing.assert_allclose(table["weighted"], weighted, rtol=1e-8)
    gaps = np.append(
        (table["weighted"] - table["joint"])[:2], np.log(table["weighted"] / table["joint"])[2]
    )
    np.testing.assert_allclose(gaps / table["t"], jackknife_se(gap, frame, frame.index), rtol=0.06)


def test_a_constant_kappa_notices_selection_that_tilts_the_slope():
    (note,) = fit_joint(drawn("interaction", 1000)).notes
    assert "looks wrong" in note
    assert "'x'" in note


@pytest.mark.parametrize("leans_on", ["outcome", "residual"])
def test_by_default_selection_may_tilt_the_slope(leans_on):
    rng = np.random.default_rng(2)
    x, e, u = rng.normal(size=(3, 400_000))
    size = np.exp((0.5 + 0.15 * x) * (e + x * (leans_on == "outcome")) + 0.5 * u)
    units = pd.DataFrame({"x": x, "y": x + e, "weight": size.sum() / size / 4000})
    frame = units[rng.random(len(x)) * units["weight"] < 1]
    result = sb.fit_joint("y ~ x", sb.Design(frame, "weight"))
    table = result.summary().set_index("term").loc[["Intercept", "x", "sigma", "kappa.x"]]
    assert (abs(table["mean"] - [0, 1, 1, 0.15]) < 3.5 * table["sd"]).all()
    assert table["sd"]["x"] < 0.025  # so the sample's own slope, 1.15, would fail
    weighted = regression(frame["y"], frame["x"], weights=frame["weight"])
    np.testing.assert_allclose(table["weighted"], [*weighted, np.nan], rtol=1e-8)


def test_a_varying_kappa_has_the_errors_of_its_closed_form(frame):
    def line(y, x, weight):
        intercept, slope, sigma = regression(y, x)
        *_, constant, tilt, _ = regression(-np.log(weight), x, x**2, y, x * y)
        return np.array([intercept - constant * sigma**2, slope - tilt * sigma**2])

    table = fit_joint(frame, psu="cluster", constant_kappa=False).summary()[:2]
    se = jackknife_se(line, frame, frame["cluster"])
    assert (abs(table["mean"] - line(*frame[["y", "x", "weight"]].values.T)) < 0.1 * se).all()
    np.testing.assert_allclose(table["design_se"], se, rtol=0.05)


def test_kappa_does_not_vary_along_a_level_of_one_row(frame):
    odd = frame.assign(odd=frame.index == 0)
    terms = fit_joint(odd, "y ~ g + odd", constant_kappa=False).terms
    assert [term for term in terms if term.startswith("kappa.")] == ["kappa.g[T.b]"]


def test_nearly_equal_weights_raise_no_alarm(frame):
    assert not fit_joint(frame.assign(weight=frame["weight"] ** 1e-4)).notes


def test_a_spline_recovers_the_population_curve():
    curve = fit_joint(drawn("spline", 1000), "y ~ s(x)").curve("x", points=9)
    assert (abs(curve["mean"] - np.sin(2 * np.pi * curve["x"])) < 3.5 * curve["sd"]).all()
    assert 3.5 * curve["sd"].median() < 0.5  # so the sample's own curve, 0.5 higher, would fail


def test_answers_describe_the_population(frame, fitted):
    draws, table = fitted.draws, fitted.summary().set_index("term")
    at_two = fitted.predict(pd.DataFrame({"x": [2]}))
    assert at_two["sd"][0] == pytest.approx((draws["Intercept"] + 2 * draws["x"]).std(), rel=0.02)
    shift = fitted.contrast(lambda d: d["kappa"] * d["sigma"] ** 2)
    assert shift["mean"][0] == pytest.approx(0.5, abs=3.5 * shift["sd"][0])
    test = fitted.joint_test("kappa")
    half = (
        stats.t.ppf(0.975, test.df_denominator) * table.loc["kappa", "mean"] / test.statistic**0.5
    )
    assert table.loc["kappa", "upper"] == pytest.approx(table.loc["kappa", "mean"] + half, rel=1e-4)
    assert fitted.marginal_effects()["design_se"][0] == pytest.approx(table["design_se"]["x"])

    def mean(y, x, weight):
        return closed_form(y, x, weight)[:2] @ [1, np.average(x, weights=weight)]

    average = fitted.means(fitted=True).iloc[0]
    assert average["mean"] == pytest.approx(mean(*frame[["y", "x", "weight"]].values.T), abs=0.01)
    assert average["design_se"] == pytest.approx(jackknife_se(mean, frame, frame.index), rel=0.02)
    check = fitted.predictive_check()
    assert check["mean"] @ check["value"] == pytest.approx(average["mean"], abs=0.03)
    assert list(fitted.to_arviz()["posterior"]) == TERMS
    with pytest.raises(sb.InputError, match="no ratios"):
        fitted.ratios()


def test_a_saved_fit_gives_the_same_answers(frame, curved, tmp_path):
    curved.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip")
    assert repr(loaded) == repr(curved)
    assert "Selection: log π ~ y + x," in repr(loaded)
    pd.testing.assert_frame_equal(loaded.selection_check(), curved.selection_check())
    pd.testing.assert_frame_equal(loaded.predict(frame[:3]), curved.predict(frame[:3]))
    attached = sb.load(tmp_path / "fit.zip", sb.Design(frame, "weight", psu="cluster"))
    pd.testing.assert_frame_equal(attached.means("g"), curved.means("g"))
    with pytest.raises(sb.InputError, match="does not reproduce"):
        sb.load(tmp_path / "fit.zip", sb.Design(frame.eval("weight = x"), "weight", psu="cluster"))


def test_plots_and_reports_take_a_joint_fit(curved, tmp_path):
    assert set(plots.draws(curved, "Intercept", "kappa").data["method"]) == {
        "joint_unadjusted",
        "joint",
    }
    sb.write_results(curved, tmp_path / "out")
    assert "kappa" in (tmp_path / "out" / "summary.csv").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"weight": 7.0}, {}, "equal weights"),
        ({"weight": lambda d: 1.0 + (d["g"] == "a")}, {"domain": "g == 'a'"}, "equal weights"),
        ({"weight": lambda d: 1.0 + (d["g"] == "a")}, {"formula": "y ~ g"}, "ignorable"),
        ({"weight": lambda d: np.exp(-d["y"])}, {}, "outcome determines the weights"),
        ({}, {"selection": "x + g"}, "uses 'g', which the formula does not"),
        ({}, {"selection": "x * y"}, "Remove 'y'"),
        ({}, {"selection": "0 + x"}, "needs its intercept"),
        ({}, {"selection": ["x"]}, "must be text"),
        ({}, {"selection": "y ~ x"}, "only the right side"),
        ({}, {"selection": "log(y) ~ x"}, "only the right side"),
        ({}, {"selection": "`log pi` ~ x"}, "only the right side"),
        ({}, {"formula": "y ~ g + offset(x)"}, "no offset"),
        ({"kappa": lambda d: d["x"]}, {"formula": "y ~ kappa"}, "Two parameters"),
        ({}, {"psu": "cluster", "domain": "cluster == 1"}, "zero degrees of freedom"),
        ({}, {"adjustment": "robust"}, "adjustment must be"),
        ({}, {"cores": 0}, "cores"),
    ],
)
def test_refusals(frame, change, options, message):
    with pytest.raises(sb.InputError, match=message):
        fit_joint(frame.assign(**change), **options)


def test_designs_that_it_cannot_serve_are_refused(frame):
    with pytest.raises(sb.InputError, match="without fpc"):
        sb.fit_joint("y ~ x", sb.Design(frame.assign(N=50_000), "weight", fpc="N"))
    with pytest.raises(sb.InputError, match="one Design"):
        sb.fit_joint("y ~ x", [sb.Design(frame, "weight")] * 2)
