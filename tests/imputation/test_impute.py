"""Imputations are judged against the values that were removed."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.imputation.clusters import Clusters
from svybayes.imputation.regression import Regressions


def survey(rng, psus=200, size=20, between=0.3, oversampled_slope=1.0):
    psu, n = np.repeat(np.arange(psus), size), psus * size
    oversampled = rng.random(n) < 0.5
    x = between * rng.normal(size=psus)[psu] + rng.normal(size=n)
    y = np.where(oversampled, oversampled_slope, 1) * x + rng.normal(size=n)
    return pd.DataFrame({"psu": psu, "w": np.where(oversampled, 1.0, 6.0), "x": x, "y": y})


def completed(frame, columns, m=5):
    return [each.frame for each in sb.impute(sb.Design(frame, "w", psu="psu"), columns, m)]


def slope(frame):
    return np.polyfit(frame["x"], frame["y"], 1, w=np.sqrt(frame["w"]))[0]


def test_removes_the_bias_of_complete_cases():
    rng = np.random.default_rng(0)
    full = survey(rng)
    frame = full.assign(x=full["x"].mask(rng.random(len(full)) < expit(full["y"] - 1)))
    frames = completed(frame, ["y", "x"])
    # The removed values add a standard error of about 0.015 to each figure.
    assert frame["x"].mean() - full["x"].mean() < -0.2
    assert np.mean([f["x"].mean() for f in frames]) == pytest.approx(full["x"].mean(), abs=0.05)
    assert np.mean(list(map(slope, frames))) == pytest.approx(slope(full), abs=0.05)


def test_keeps_the_population_slope_when_the_oversampled_have_another():
    rng = np.random.default_rng(1)
    full = survey(rng, oversampled_slope=-1)
    frames = completed(full.assign(x=full["x"].mask(rng.random(len(full)) < 0.4)), ["y", "x"])
    # An imputation model that ignored the weights would find no slope, and lose 40% of this one.
    assert np.mean(list(map(slope, frames))) == pytest.approx(slope(full), abs=0.07)


def test_keeps_the_variance_between_psus():
    rng = np.random.default_rng(2)
    full = survey(rng, between=1.5)
    frames = completed(full.assign(x=full["x"].mask(rng.random(len(full)) < 0.5)), ["x"])
    spread = [f.groupby("psu")["x"].mean().std() for f in (full, *frames)]
    assert np.mean(spread[1:]) == pytest.approx(spread[0], rel=0.05)  # without PSUs, half of it


def test_the_variance_between_imputations_is_that_of_a_proper_posterior():
    rng, n, missing = np.random.default_rng(3), 400, 200
    x = np.r_[rng.normal(size=n - missing), np.full(missing, np.nan)]
    designs = sb.impute(sb.Design(pd.DataFrame({"x": x, "w": 1.0}), "w"), ["x"], 400)
    between = np.var([each.frame["x"].mean() for each in designs], ddof=1)
    # Rubin's s²(1/r − 1/n); copying at random, with no uncertainty in the donors, gives half.
    assert between == pytest.approx(np.nanvar(x) * (1 / (n - missing) - 1 / n), rel=0.25)


def test_changes_only_gaps_in_the_domain_and_keeps_each_type():
    rng = np.random.default_rng(4)
    frame = survey(rng, 20).assign(
        text=lambda d: np.where(d["x"] > 0, "high", "low"),
        grade=lambda d: pd.cut(d["y"], [-9, -1, 1, 9], labels=["z", "m", "a"]),
        code=lambda d: pd.array(rng.integers(1, 4, len(d)), dtype="Int64"),
    )
    columns = ["x", "text", "grade", "code"]
    frame[columns] = frame[columns].mask(rng.random((len(frame), 4)) < 0.2)
    design = sb.Design(frame.set_axis(frame.index[::-1]), "w", psu="psu").subset("psu < 15")
    names = ["y", "x", "text", "grade", "C(code)"]
    first, second = (each.frame for each in sb.impute(design, names, 2))
    assert first.dtypes.equals(frame.dtypes)
    pd.testing.assert_frame_equal(first.mask(frame.isna()), frame)
    assert not first[design.in_domain].isna().any(axis=None)
    pd.testing.assert_frame_equal(first[~design.in_domain], frame[~design.in_domain])
    assert set(first["x"].dropna()) == set(frame["x"].dropna())
    assert not first.equals(second)
    assert first.equals(sb.impute(design, names, 2)[0].frame)
    assert design.frame.equals(frame)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["y", "xx"],), "Did you mean 'x'"),
        (("y ~ x",), "List the columns"),
        ((["y", "x"], 1), "from 2 up"),
        ((["y", "empty"],), "known in only 0 rows"),
    ],
)
def test_refusals(arguments, message):
    frame = survey(np.random.default_rng(5), 5).assign(empty=np.nan)
    with pytest.raises(sb.InputError, match=message):
        sb.impute(sb.Design(frame, "w"), *arguments)


def test_the_result_is_a_list_whose_designs_can_all_be_changed_at_once():
    frame = survey(np.random.default_rng(6), 20)
    design = sb.Design(frame.assign(x=frame["x"].mask(frame.index % 3 == 0)), "w", psu="psu")
    completed = sb.impute(design.with_replicates("jk1"), ["y", "x"], 3)
    assert isinstance(completed, list)
    at_once = completed.assign(high="x > 0").subset("high").with_labels(y="Score")
    in_turn = [each.assign(high="x > 0").subset("high") for each in completed]
    pd.testing.assert_frame_equal(sb.mean("y", at_once).summary(), sb.mean("y", in_turn).summary())
    assert len({each.in_domain.sum() for each in at_once}) > 1


def test_a_factor_keeps_its_shares_in_each_group():
    rng, n = np.random.default_rng(7), 6000
    shares = np.array([[0.6, 0.3, 0.1, 0.0], [0.1, 0.1, 0.3, 0.5], [0.25, 0.25, 0.25, 0.25]])
    group = np.arange(n) % 3
    level = pd.Series(rng.multinomial(1, shares[group]).argmax(axis=1))
    frame = pd.DataFrame({"group": group, "level": level.mask(rng.random(n) < 0.5), "w": 1.0})
    lost = frame["level"].isna()
    designs = sb.impute(sb.Design(frame, "w"), ["C(group)", "C(level)"], 5)
    drawn = pd.concat([each.frame[lost] for each in designs], ignore_index=True)
    found = pd.crosstab(drawn["group"], drawn["level"], normalize="index")
    np.testing.assert_allclose(found, shares, atol=0.055)  # three standard errors


def test_a_regression_from_running_sums_is_least_squares():
    rng, n = np.random.default_rng(8), 500
    values = np.column_stack([np.ones(n), rng.normal(size=(n, 3))])
    together = Clusters.of(np.zeros(n, dtype=int), np.ones(n))
    regressions = Regressions(values.copy(), np.zeros(n), together)
    changed, left_out = np.arange(0, n, 3), regressions.marked(np.arange(100))
    values[changed, 1:3] = rng.normal(size=(len(changed), 2)) + values[changed, 3:]
    regressions.assign(changed, np.array([1, 2]), values[changed, 1:3])
    predictors = np.array([0, 2, 3])
    draws = [regressions.draw(np.array([1]), predictors, left_out, rng) for _ in range(400)]
    slopes = np.array([draw.slopes[predictors, 0] for draw in draws])
    X, y = values[100:, predictors], values[100:, 1]
    beta, squares, *_ = np.linalg.lstsq(X, y)
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(y) - 3))
    np.testing.assert_array_less(np.abs(slopes.mean(axis=0) - beta), 0.2 * errors)
    np.testing.assert_allclose(slopes.std(axis=0), errors, rtol=0.15)
