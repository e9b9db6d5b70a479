"""A fit names whatever its imputations knew nothing of, and nothing else."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb


@pytest.fixture(scope="module")
def design():
    rng, n = np.random.default_rng(0), 400
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=["y", "x", "z", "other"]).assign(
        code=rng.integers(1, 5, n),
        time=rng.exponential(size=n),
        event=rng.random(n) < 0.5,
        psu=np.arange(n) % 40,
        area=rng.integers(10, size=n),
        w=1.0,
    )
    frame["y"] += rng.normal(size=40)[frame["psu"]] + rng.normal(size=10)[frame["area"]]
    return sb.Design(frame.assign(x=frame["x"].mask(frame.index % 7 == 0)), "w", psu="psu")


def ignored(formula, completed, **options):
    notes = [x for x in sb.fit(formula, completed, **options).notes if "did not allow" in x]
    return notes[0].split("allow for ")[1].split(", so")[0] if notes else ""


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ x + z + code", ""),
        ("I(y > 0) ~ scale(x) + total", ""),
        ("other ~ I(z**2)", ""),  # no value of this fit was imputed
        ("y ~ x + (1 | psu)", ""),
        ("y ~ x * z", "x:z"),
        ("y ~ x + C(code)", "C(code)"),
        ("y ~ high + other", "high, other"),
        ("other ~ x", "other"),
        ("y ~ x + (1 | area)", "(1 | area)"),
    ],
)
def test_after_listing_columns(design, formula, terms):
    completed = sb.impute(design, ["y", "x", "z", "code"], 2)
    assert ignored(formula, completed.assign(total="x + 2 * z", high="x > 0")) == terms


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ poly(x, 2) + C(code, Treatment(3))", ""),
        ("y ~ square + z:x", ""),
        ("y ~ x + (1 | area)", ""),
        ("y ~ poly(x, 3)", "poly(x, 3)"),
        ("z ~ x + square", "square"),  # it was kept for another outcome
    ],
)
def test_after_giving_formulas(design, formula, terms):
    models = ["y ~ x + I(x**2) + C(code)", "y ~ x * z + (1 | area)"]
    completed = sb.impute(design, m=2, formula=models).assign(square="x**2")
    assert ignored(formula, completed) == terms


def test_a_time_to_an_event_needs_the_formula(design):
    formula = "Surv(time, event) ~ x"
    listed = sb.impute(design, ["time", "event", "x"], 2)
    assert ignored(formula, listed, family="cox") == "Surv(time, event)"
    given = sb.impute(design, m=2, formula=formula, family="cox")
    assert ignored(formula, given, family="cox") == ""
    paragraph = sb.methods(sb.fit(formula, given, family="cox"))
    assert f"compatible with the cox model {formula}" in paragraph
    assert "Missing values of x (58)" in paragraph


def test_an_estimate_by_a_column_that_took_no_part(design):
    completed = sb.impute(design, ["y", "x"], 2).assign(high="x > 0")
    for variable, by, is_noted in [
        ("x", "code", True),
        ("other", "high", True),
        ("y", "high", False),
        ("y", "code", False),
        ("x", "psu", False),
    ]:
        notes = sb.mean(variable, completed, by=by).notes
        assert any("did not allow" in note for note in notes) == is_noted


def test_a_subset_that_is_taken_afterwards_is_an_interaction(design):
    listed = sb.impute(design, ["y", "x", "z"], 2)
    assert ignored("y ~ x", listed, domain="z > 0") == "the domain z > 0"
    assert ignored("x ~ 1", listed, domain="other > 0") == "the domain other > 0"
    assert not ignored("y ~ x", listed, domain="x > 0")
    assert not ignored("y ~ x", listed, domain="z > -99")
    assert not ignored("y ~ x", sb.impute(design, m=2, formula="y ~ x * z"), domain="z > 0")
    assert not ignored("y ~ x", sb.impute(design.subset("z > 0"), ["y", "x"], 2))


def test_any_estimate_that_relates_imputed_values_to_an_unlisted_column_says_so(design):
    completed = sb.impute(design, ["y", "x", "z"], 2)

    def is_noted(result):
        return any("did not allow" in note for note in result.notes)

    assert is_noted(sb.mean("x", completed, domain="other > 0"))
    assert is_noted(sb.mean("other", completed, domain="x > 0"))
    assert is_noted(sb.correlation(["x", "other"], completed))
    assert is_noted(sb.fit("y ~ event", completed.balance("event ~ x")))
    assert not is_noted(sb.mean(["x", "other"], completed))
    assert not is_noted(sb.mean("x", completed, domain="z > 0"))
