"""`means` gives the population's means, whatever the model says."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb


def test_each_group_has_its_weighted_mean_and_error(fitted, family, frame, design_of):
    fit, frame["side"] = fitted(family), np.sign(frame["z"] - 3)
    fit = sb.fit(fit.settings.formula, design := design_of(frame), family=family)
    table = fit.means("side")  # which is not in the formula
    outcome = frame[fit.model.formula.outcome.text]
    values = pd.get_dummies(outcome) if "category" in table else outcome.to_frame()
    for side, rows in frame.groupby("side").indices.items():
        y, w = values.to_numpy(float)[rows], frame["w"].to_numpy()[rows]
        mean = np.average(y, axis=0, weights=w)
        variance = np.diag(design.total_variance((y - mean) / w.sum(), rows))
        simple = np.average((y - mean) ** 2, axis=0, weights=w) / (len(rows) - 1)
        found = table[table["side"] == side]
        np.testing.assert_allclose(found[["mean", "design_se"]].T, [mean, variance**0.5])
        np.testing.assert_allclose(found["deff"], variance / simple)


def test_a_model_without_the_interaction_still_gives_each_cells_share(frame, fit_to):
    frame = frame.assign(a=frame["z"] > 3, b=frame["years"] > 2)
    frame["event"] = (frame["a"] == frame["b"]) & (frame.index % 4 > 0) | (frame.index % 10 == 0)
    fit = fit_to("event ~ a + b", frame, "bernoulli")
    shares = frame.groupby(["a", "b"]).apply(lambda d: np.average(d["event"], weights=d["w"]))
    assert fit.means(["a", "b"])["mean"].tolist() == pytest.approx(shares.tolist())
    assert np.ptp(fit.means(["a", "b"], fitted=True)["mean"]) < np.ptp(shares) / 3


def test_a_group_has_its_own_degrees_of_freedom(frame, fit_to):
    frame["part"] = np.select(
        [frame["stratum"] < 5, frame["psu"].isin([10, 12, 14])], ["a", "b"], "c"
    )
    table = fit_to("y ~ x", frame.assign(w=1.0)).means("part")
    assert table["df"].tolist() == [5, 0, 12]
    assert table["effective_df"][:2].tolist() == pytest.approx([5, 2], rel=0.05)


def test_rows_with_no_group_are_left_out_of_it(frame, fit_to):
    frame["k"] = frame["g"].mask(frame["g"] == "c")
    fit = fit_to("y ~ x", frame)
    for options in ({}, {"fitted": True}):
        expected = fit.means("g", **options)[:2].drop(columns="g")
        pd.testing.assert_frame_equal(fit.means("k", **options).drop(columns="k"), expected)


def test_a_group_with_small_values_is_not_taken_for_a_constant_one(frame, fit_to):
    frame["y"] = frame["cost"] * np.where(frame["g"] == "a", 1, 1e4)
    fit = fit_to("y ~ 0 + g", frame)
    assert fit.notes == []
    direct, row = fit.means("g").iloc[0], fit.summary().iloc[0]
    assert row["design_se"] == pytest.approx(direct["design_se"], rel=0.01)
    assert row["mean"] == pytest.approx(direct["mean"], abs=0.05 * direct["design_se"])


@pytest.mark.parametrize("value", [{"g": {"a": 0.5}}, "no", 1, None])
def test_only_true_or_false_is_a_flag(fitted, frame, value):
    fit = fitted("gaussian")
    for ask in (
        lambda: fit.means("g", standardised=value),
        lambda: fit.means("g", fitted=value),
        lambda: fit.contrast("x", exponentiate=value),
        lambda: fit.predict(frame[:1], adjusted=value),
    ):
        with pytest.raises(sb.InputError, match="must be True or False"):
            ask()
