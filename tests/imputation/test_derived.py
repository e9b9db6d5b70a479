"""Derived columns, and outcomes that are expressions, agree with what they are made from."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb

N = 3000
COLUMNS = ["y", "x", "z", "sex"]


@pytest.fixture(scope="module")
def full():
    rng = np.random.default_rng(0)
    x, z, error = rng.normal(size=(3, N))
    sex = rng.integers(2, size=N)
    frame = pd.DataFrame({"y": x * (1 + sex) + z + error, "x": x, "z": z, "sex": sex})
    return sb.Design(frame.assign(w=1.0, psu=np.arange(N) % 60), "w", psu="psu")


@pytest.fixture(scope="module")
def design(full):
    lost = np.random.default_rng(1).random(N) < expit(-1 + 0.7 * full.frame["y"])
    return sb.Design(full.frame.assign(x=full.frame["x"].mask(lost)), "w", psu="psu")


def test_deriving_before_is_deriving_after(design):
    made = {"high": "x > 0", "both": "high and sex == 1", "fifth": "quantile_groups(x, 5)"}
    before = sb.impute(design.assign(**made), COLUMNS, 2)
    after = sb.impute(design, COLUMNS, 2).assign(**made)
    for first, second in zip(before, after, strict=True):
        pd.testing.assert_frame_equal(first.frame, second.frame)


def test_what_said_that_a_value_was_missing_still_does(design):
    marked = design.assign(lost="is.na(x)", zeroed="where(is.na(x), 0, x)")
    found = sb.impute(marked, COLUMNS, 2)
    assert found[0].frame[["lost", "zeroed"]].equals(marked.frame[["lost", "zeroed"]])
    assert not found.notes


def test_a_column_whose_source_was_replaced_is_left_alone(design):
    replaced = design.assign(old="x + 0", x="10 * x")
    assert sb.impute(replaced, COLUMNS, 2)[0].frame["old"].equals(replaced.frame["old"])


def test_a_skip_may_follow_a_derived_column(design):
    asked = design.assign(high="x > 0").assign(later=design.frame["z"].where(design.frame["x"] > 0))
    frame = sb.impute(asked, ["y", "x", "later"], 2, asked={"later": "high"})[0].frame
    assert frame["later"].notna().equals(frame["x"] > 0)


@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + product + sex + z", "gaussian"),
        ("y ~ C(band) * sex + z", "gaussian"),
        ("y ~ C(third) + x + z", "gaussian"),
        ("I(y - x) ~ x * sex + z", "gaussian"),
        ("I(y > 0) ~ x * sex + z", "bernoulli"),
    ],
)
def test_the_full_data_are_recovered(full, design, formula, family, columns):
    made = {"product": "x * sex", "band": "cut(x, [-9, 0, 9])", "third": "quantile_groups(x, 3)"}
    completed = sb.impute(design.assign(**made), columns, 4, formula=formula, family=family)
    fit = sb.fit(formula, completed, family=family)
    assert not fit.notes
    assert "3,000 of 3,000" in repr(fit)
    found, wanted = fit.summary(), sb.fit(formula, full.assign(**made), family=family).summary()
    # The two differ by about 0.7 standard errors by chance.
    assert ((found["mean"] - wanted["mean"]).abs() < 2.5 * found["design_se"]).all()


def test_thirds_in_a_formula_are_those_of_the_completed_data(full, design):
    made, formula = {"third": "quantile_groups(x, 3)"}, "y ~ C(third) + z"
    found = sb.fit(formula, sb.impute(design.assign(**made), COLUMNS, 4, formula=formula)).summary()
    wanted = sb.fit(formula, full.assign(**made)).summary()
    assert ((found["mean"] - wanted["mean"]).abs() < 2.5 * found["design_se"]).all()


def test_an_assigned_outcome_is_imputed_as_its_expression_is(design):
    options = {"m": 2, "family": "bernoulli"}
    named = sb.impute(design.assign(high="y > 0"), COLUMNS, formula="high ~ x * sex", **options)
    inline = sb.impute(design, COLUMNS, formula="I(y > 0) ~ x * sex", **options)
    assert named[0].frame["x"].equals(inline[0].frame["x"])
    assert not sb.fit("high ~ x * sex", named, family="bernoulli").notes


def test_rows_that_an_earlier_subset_lost_to_a_gap_are_counted(design):
    count = int((design.frame["x"].isna() & (design.frame["sex"] == 1)).sum())
    completed = sb.impute(design.subset("sex == 1").subset("x > 0"), COLUMNS, 2)
    assert f"missing x, {count} rows were left out" in sb.mean("y", completed).notes[0]
    assert not sb.impute(design.subset("not is.na(x) and x > 0"), COLUMNS, 2).notes
