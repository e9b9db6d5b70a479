"""Quantile fits against Woodruff's interval, linear programming and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import linprog

import svybayes as sb
from svybayes.estimators.quantile import inversion
from svybayes.estimators.quantile.check_loss import CheckLoss

N = 500
DAYS = [1, 2, 3, 4, 5, 8, 10, 15, 20, 25, 30]
SHARES = np.array([20, 17, 12, 10, 9, 6, 8, 6, 5, 3, 4]) / 100


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def with_zeros(kind, share):
    rng = np.random.default_rng(9)
    spending = rng.lognormal(6, 1, N)
    y = {"days": rng.choice(DAYS, N, p=SHARES), "spending": spending, "dollars": spending.round()}
    return {"y": y[kind] * (rng.random(N) > share), "age": rng.uniform(20, 80, N)}


@pytest.mark.parametrize(
    ("kind", "share", "p", "truth"),
    [
        ("days", 0.3, 0.5, 2),
        ("days", 0.45, 0.5, 1),
        ("days", 0.6, 0.75, 3),
        ("spending", 0.3, 0.5, np.exp(6 - 0.566)),  # the normal's 2/7 quantile
    ],
)
def test_quantile_clear_of_the_zeros_has_a_band(kind, share, p, truth, fit):
    result = fit("y ~ s(age)", with_zeros(kind, share), "quantile", quantile=p, draws=500)
    curve = result.curve("age", points=9)
    assert (np.abs(curve["mean"] - truth) <= 3.5 * curve["sd"]).all()
    assert (curve["upper"] - curve["lower"]).between(0, 4 * truth).all()


@pytest.mark.parametrize("kind", ["days", "spending", "dollars"])
@pytest.mark.parametrize("right", ["age", "s(age)"])
def test_a_median_among_the_zeros_is_zero(kind, right, fit):
    frame = with_zeros(kind, 0.8)
    curve = fit(f"y ~ {right}", frame, "quantile").curve("age", points=5)
    assert (curve["lower"] == 0).all()
    # A line lies flat on the heap, and a spline all but flat.
    assert (curve["upper"][1:-1] <= (right != "age") * 0.02 * frame["y"].std()).all()


def test_a_group_whose_rows_are_all_tied_has_that_quantile(fit):
    frame = pd.DataFrame(with_zeros("spending", 0.1)).eval("y = y * (age < 70)")
    result = fit("y ~ I(age < 70)", frame, "quantile")
    assert result.summary().iloc[0][["mean", "lower", "upper"]].tolist() == [0, 0, 0]
    assert result.joint_test("I(age < 70)").p_value < 1e-6


def minutes(rng, shape):
    exact = rng.lognormal(3, 0.7, shape)
    return np.where(rng.random(shape) < 0.9, np.maximum(5 * np.round(exact / 5), 5), np.ceil(exact))


@pytest.mark.parametrize("p", [0.1, 0.42, 0.565, 0.9])
@pytest.mark.parametrize("copies", [1, 20])
def test_each_cell_has_woodruffs_interval(p, copies):
    y = minutes(np.random.default_rng(10), (2, 1000))
    frame = pd.DataFrame({"y": y.ravel(), "g": np.repeat(["a", "b"], 1000), "w": 1.0})
    design = sb.Design(frame.loc[frame.index.repeat(copies)].reset_index(), "w", psu="index")
    result = sb.fit("y ~ g", design, family="quantile", quantile=p)
    table = result.predict(pd.DataFrame({"g": ["a", "b"]}))
    for row, values in zip(table.itertuples(), y, strict=True):
        assert row.mean == pytest.approx(np.quantile(values, p), abs=1e-9)
        # The ranks may differ by a sixth of their standard error: the points are that far apart.
        reach = np.sqrt(p * (1 - p) / 1000) * np.array([-2.12, -1.8, 1.8, 2.12])
        ends = np.quantile(values, p + reach, method="inverted_cdf")
        assert ends[0] - 0.01 <= row.lower <= ends[1]
        assert ends[2] <= row.upper <= ends[3] + 0.01


def test_a_test_rejects_just_the_values_outside_the_interval(fit):
    result = fit("y ~ 1", {"y": minutes(np.random.default_rng(2), 300)}, "quantile", quantile=0.75)
    row = result.summary().iloc[0]
    assert row["lower"] < row["upper"]
    for value in (row["lower"] - 1, row["lower"], row["upper"], row["upper"] + 1):
        rejected = result.joint_test(f"Intercept - {value}").p_value < 0.05
        assert rejected != (row["lower"] <= value <= row["upper"])
    assert result.draws["Intercept"].between(row["lower"], row["upper"]).mean() > 0.94


def test_the_solver_matches_linear_programming(rng):
    X, w = np.column_stack([np.ones(80), rng.integers(0, 4, (80, 2))]), rng.gamma(2, size=80)
    y, tilts = np.round(X[:, 1] + rng.normal(size=80)), rng.normal(0, 4, (5, 3)) - 0.7 * w @ X
    found = CheckLoss(X, y, w, 1e-9 * np.eye(3)).solve(tilts, np.zeros(3))[0]
    for beta, tilt in zip(found, tilts, strict=True):
        dual = linprog(-w * y, A_eq=X.T * w, b_eq=-tilt, bounds=(0, 1))
        np.testing.assert_allclose(beta, -dual.eqlin.marginals, atol=1e-6)


def test_thinning_the_rows_moves_no_estimate_and_the_intervals_little(rng, fit, monkeypatch):
    x = rng.uniform(0, 2, 2500)
    frame = {"y": np.round(3 * x + rng.normal(0, 1 + x)), "x": x, "w": rng.gamma(3, size=len(x))}
    thinned = fit("y ~ x", frame, "quantile").summary()[:2]
    monkeypatch.setattr(inversion, "_LEAST_ROWS", len(x))
    monkeypatch.setattr(inversion, "_MOST_ROWS", len(x))
    whole = fit("y ~ x", frame, "quantile").summary()[:2]
    assert thinned["mean"].tolist() == whole["mean"].tolist()
    for end in ("lower", "upper"):
        assert (abs(thinned[end] - whole[end]) < 0.3 * whole["sd"]).all()


def test_answers_stay_within_the_range_and_are_saved(rng, fit, tmp_path):
    x = rng.uniform(0, 1, 300)
    frame = {"y": np.round(20 * x - 5 + rng.normal(size=300)).clip(0, 10), "x": x}
    result = fit("y ~ x", frame, "quantile", draws=500)
    curve = result.curve("x", points=11)
    assert (curve["lower"].min(), curve["upper"].max()) == (0, 10)
    assert curve["note"][0].startswith("held at the end")
    result.save(tmp_path / "fit.zip")
    loaded = sb.load(tmp_path / "fit.zip")
    pd.testing.assert_frame_equal(loaded.predict(curve[["x"]]), curve)

    few = fit("y ~ 1", {"y": [0] * 3 + [1] * 6 + [9] * 6}, "quantile", quantile=0.25).summary(0.999)
    assert few["lower"][0] == 0


def test_imputations_that_disagree_widen_an_interval_of_no_width():
    frames = (pd.DataFrame({"y": [10] * 20 + [v] * 200 + [60] * 20, "w": 1}) for v in (35, 40, 45))
    table = sb.fit("y ~ 1", [sb.Design(f, "w") for f in frames], family="quantile").summary()
    assert table["mean"][0] == pytest.approx(40)
    assert table["design_se"][0] == pytest.approx(np.sqrt(25 * 4 / 3), rel=0.01)


def test_one_huge_value_does_not_touch_the_median(rng, fit):
    y = np.sort(rng.lognormal(10.5, 0.8, 3000))
    clean, wild = (fit("y ~ 1", {"y": np.append(y, v)}, "quantile") for v in (y[-1], 1e12))
    clean, wild = clean.summary().iloc[0], wild.summary().iloc[0]
    assert wild["mean"] == pytest.approx(np.median(y), abs=0.3 * clean["sd"])
    assert wild["sd"] == pytest.approx(clean["sd"], rel=0.05)


@pytest.mark.parametrize("formula", ["quantile ~ x", "quantile ~ s(x)"])
def test_the_tables_of_a_quantile_do_not_depend_on_the_seed(formula, survey, fit):
    first, second = (fit(formula, survey, "quantile", seed=s).summary() for s in (1, 2))
    assert first.equals(second)


def test_hours_of_couples_by_age_have_a_band(data_file, fit):
    people = sb.read_table(data_file("phsample.RData"), table="dpus")
    people = people[people["RELP"] <= 1]
    people = people[people.duplicated("SERIALNO", keep=False)]
    frame = {"hours": people["WKHP"].fillna(0), "AGEP": people["AGEP"], "w": people["PWGTP"]}
    result = fit("hours ~ s(AGEP)", frame, "quantile", draws=500)
    curve = result.predict(pd.DataFrame({"AGEP": [30, 40, 50, 62, 80]}))
    np.testing.assert_allclose(curve["mean"].iloc[[0, 1, 2, 4]], [40, 40, 40, 0], atol=1.5)
    assert (curve["lower"] <= [40, 40, 40, 40, 0]).all()
    assert (curve["upper"] >= [40, 40, 40, 0, 0]).all()
    widths = curve["upper"] - curve["lower"]
    assert widths.max() < 10
    assert widths.idxmax() == 3  # where people retire, the median leaps from one heap to the other


def test_the_median_working_week_is_forty_hours(data_file, fit):
    workers = sb.read_table(data_file("phsample.RData"), table="dpus").dropna(subset="WKHP")
    table = fit(
        "hours ~ 1", {"hours": workers["WKHP"], "w": workers["PWGTP"]}, "quantile"
    ).summary()
    assert table.iloc[0][["mean", "lower", "upper"]].tolist() == [40, 40, 40]


def test_the_sample_must_be_likely_to_surround_the_quantile(target_of):
    frame = pd.DataFrame({"y": np.sqrt(np.arange(36))})
    assert target_of("y ~ 1", frame, "quantile", 0.9).mode.shape == (2,)
    with pytest.raises(sb.InputError, match="It needs 36"):
        target_of("y ~ 1", frame.iloc[1:], "quantile", 0.9)


def test_a_group_on_a_heap_has_its_recorded_quantile(data_file, fit):
    workers = sb.read_table(data_file("phsample.RData"), table="dpus").dropna(subset="WKHP")
    frame = {"hours": workers["WKHP"], "sex": workers["SEX"], "w": workers["PWGTP"]}
    for p in (0.25, 0.75):
        table = fit("hours ~ C(sex)", frame, "quantile", quantile=p).means("sex", fitted=True)
        for row, (_, group) in zip(table.itertuples(), workers.groupby("SEX"), strict=True):
            recorded = np.quantile(group["WKHP"], p, weights=group["PWGTP"], method="inverted_cdf")
            assert row.lower <= recorded == row.mean <= row.upper


def test_the_curvature_is_the_density_at_the_quantile(fit):
    # With an even grid of normal scores, the textbook standard error has no noise to allow for.
    y = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    for p in (0.5, 0.9):
        row = fit("y ~ 1", {"y": y}, "quantile", quantile=p).summary().iloc[0]
        error = np.sqrt(p * (1 - p) / len(y)) / stats.norm.pdf(stats.norm.ppf(p))
        assert row["design_se"] == pytest.approx(error, rel=0.02)
