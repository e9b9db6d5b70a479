"""Which rows enter a fit, what must not change it, and what `fit` refuses."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import svybayes as sb

FORMULA = "event ~ x + g"
few = settings(max_examples=3)


def assert_same(fit, expected):
    got, expected = fit.summary(), expected.summary()
    np.testing.assert_allclose(got["design_se"], expected["design_se"], rtol=1e-6)
    # Each mean has a Monte Carlo error of about 0.025 sd, and each sd of about 2.5%.
    np.testing.assert_array_less(abs(got["mean"] - expected["mean"]), 0.15 * expected["sd"])
    np.testing.assert_allclose(got["sd"], expected["sd"], rtol=0.15)


@pytest.mark.parametrize("kind", ["clusters", "replicates"])
@few
@given(factor=st.sampled_from([1e6, 1e-6, 7.3]), order=st.integers(0, 100))
def test_the_weights_scale_and_the_rows_order_change_nothing(
    make_frame, design_of, fit_to, fitted, kind, factor, order
):
    frame = make_frame().sample(frac=1, random_state=order)
    fit = fit_to(FORMULA, design_of(frame.assign(w=frame["w"] * factor), kind), "bernoulli")
    assert_same(fit, fitted("bernoulli"))


@few
@given(st.integers(0, 100))
def test_rows_left_out_stay_in_the_design_and_out_of_n(make_frame, fit_to, seed):
    frame = make_frame()
    out = (np.random.default_rng(seed).random(len(frame)) < 0.3) | (frame["psu"] == 3)
    fits = [
        fit_to("y ~ 1", frame, domain=~out, prior="flat"),
        fit_to("y ~ 1", frame.assign(w=frame["w"].mask(out, 0)), prior="flat"),
        fit_to("y ~ 1", frame.assign(y=frame["y"].mask(out)), prior="flat"),
    ]
    w = frame["w"].mask(out, 0)
    totals = (w * (frame["y"] - np.average(frame["y"], weights=w))).groupby(frame["psu"]).sum()
    se = np.linalg.norm(np.diff(totals.to_numpy().reshape(-1, 2))) / w.sum()
    for fit in fits:
        assert (fit.n, fit.df) == ((~out).sum(), 19)
        assert fit.summary()["design_se"][0] == pytest.approx(se, rel=1e-3)
        assert_same(fit, fits[0])


def test_every_row_is_counted_once(frame, fit_to):
    frame.loc[5:14, "w"] = 0
    frame.loc[12:19, "y"] = np.nan
    frame.loc[18:21, "g"] = " "
    fit = fit_to("y ~ g", frame, domain=frame.index >= 10)
    assert str(fit.rows) == (
        "578 of 600 rows used; 10 outside the domain, 5 with zero weight, "
        "7 with missing values (y: 5, g: 4)"
    )
    assert str(fit.rows) in repr(fit)


def test_a_seed_fixes_the_draws(frame, fit_to, fitted):
    assert fit_to("y ~ x + g", frame).draws.equals(fitted("gaussian").draws)
    assert not fit_to("y ~ x + g", frame, seed=2).draws.equals(fitted("gaussian").draws)


def test_the_other_adjustments(fitted):
    fit = fitted("gaussian", "y ~ 1")  # its design effect is near 10
    default = fit.summary().iloc[0]
    none = fit.readjust("none")
    assert none.draws.equals(fit.unadjusted_draws)
    assert "NOT adjusted" in repr(none)
    assert default["sd"] > 2 * none.summary()["sd"][0]
    # A hundred half samples give a standard error to within about 7%.
    published = fit.readjust("half_sample").summary()["sd"][0]
    assert published == pytest.approx(default["design_se"], rel=0.25)
    assert none.readjust("sandwich").draws.equals(fit.draws)


def test_a_fit_never_changes(frame, fit_to):
    fit = fit_to("y ~ x + g", frame)

    def answers():
        return [fit.summary(), fit.draws, fit.unadjusted_draws, fit.means("g"), fit.curve("x")]

    def vandal(draws):
        draws.iloc[:] = 0
        return draws["x"]

    before = [table.copy() for table in answers()]
    for table in answers():
        table.loc[:, table.select_dtypes(float).columns] = 0.0
    frame.loc[:, ["y", "x", "w"]] = 1.0
    fit.to_arviz()["posterior"]["x"].copy().values[:] = 0
    fit.rows.missing["x"] = 1
    assert fit.contrast({"first": vandal, "x": "x"})["mean"][1] == pytest.approx(
        before[0]["mean"][1]
    )
    for table, expected in zip(answers(), before, strict=True):
        pd.testing.assert_frame_equal(table, expected)
    assert fit.rows.missing == {}
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.settings = None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": None}, "formula"),
        ({"design": pd.DataFrame()}, "Design"),
        ({"design": []}, "Design"),
        ({"family": ["gaussian"]}, "family"),
        ({"domain": 3}, "mask"),
        ({"prior": 3}, "prior"),
        ({"prior": {"x": (0, 1)}}, "Normal"),
        ({"prior": {"x": sb.Normal}}, "Normal"),
        ({"plausible_values": ["y", "z"]}, "plausible"),
        ({"plausible_values": {"y": "z"}}, "plausible"),
        ({"plausible_values": {"y": ["z"]}}, "plausible"),
        ({"plausible_values": {"y": ["z", "absent"]}}, "absent"),
        ({"plausible_values": {"other": ["y", "z"]}}, "does not use"),
        ({"adjustment": "yes"}, "adjustment"),
        ({"seed": -1}, "seed"),
        ({"seed": None}, "seed"),
        ({"chains": 2.5}, "chains"),
        ({"draws": "1000"}, "draws"),
        ({"cores": 0}, "cores"),
    ],
)
def test_bad_arguments_are_refused(frame, design_of, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.fit(**{"formula": "y ~ x", "design": design_of(frame)} | options)
