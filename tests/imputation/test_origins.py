"""With no columns listed, a formula's assigned column stands for those that it was made from."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

N, ITEMS = 600, ["q1", "q2", "q3"]
SMOKING = "case_when(ever == 2, 'Never', now == 3, 'Former', now in [1, 2], 'Current')"


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N)
    mood = x + rng.normal(size=N)
    frame = pd.DataFrame({q: (1.5 + mood + rng.normal(size=N)).round().clip(0, 3) for q in ITEMS})
    frame["ever"] = rng.choice([1.0, 2.0], N)
    frame["now"] = rng.choice([1.0, 2.0, 3.0], N)
    frame["now"] = frame["now"].where(frame["ever"] == 1)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=N), "D")
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    frame = frame.assign(x=x, w=1.0, psu=np.arange(N) % 30, adult=np.arange(N) >= 100)
    return sb.Design(frame.assign(start=pd.Timestamp("2020-01-01")), "w", psu="psu")


def impute(design, formula, **options):
    return sb.impute(design, m=2, formula=formula, family="bernoulli", progress=False, **options)


@pytest.mark.parametrize("is_coded", [False, True])
def test_answered_items_that_reach_the_threshold_decide_it(design, is_coded):
    answered = design.frame[ITEMS].sum(axis=1)
    if is_coded:  # the file has 9 for no answer, and an assigned column makes that missing
        raw = {f"raw_{q}": design.frame[q].fillna(9) for q in ITEMS}
        design = design.assign(**raw, **{q: f"where(raw_{q} == 9, None, raw_{q})" for q in ITEMS})
    scored = design.assign(score="row_sum(q1, q2, q3)", high="score >= 5")
    assert (scored.frame["high"].isna() & (answered >= 5)).sum() > 20
    completed = impute(scored, "high ~ x + I(x ** 2)")
    for frame in (each.frame for each in completed):
        assert frame["high"][answered >= 5].all()
        assert frame["high"].tolist() == (frame[ITEMS].sum(axis=1, skipna=False) >= 5).tolist()
    assert "did not allow" not in repr(
        sb.fit("high ~ x + I(x ** 2)", completed, family="bernoulli")
    )


def test_a_skip_that_the_expression_allows_for_needs_no_condition(design):
    completed = impute(design.assign(smoking=SMOKING), "I(x > 0) ~ smoking")
    frame, ever = completed[0].frame, design.frame["ever"]
    assert not frame["smoking"].hasnans
    assert (frame["smoking"][ever == 1] != "Never").all()
    assert frame["now"][ever == 2].isna().all()
    assert not sb.fit("I(x > 0) ~ smoking", completed, family="bernoulli").notes


def test_who_was_asked_passes_to_the_sources(design):
    adult = design.frame["adult"]
    scored = design.assign(**{q: design.frame[q].where(adult) for q in ITEMS})
    scored = scored.assign(score="row_sum(q1, q2, q3)", high="score >= 5")
    frame = impute(scored, "high ~ x", asked={"high": "adult"})[0].frame
    assert frame[[*ITEMS, "high"]].notna().eq(adult, axis=0).all(axis=None)
    completed = impute(scored, "high ~ x", asked={"high": "TRUE"})
    assert not completed[0].frame[[*ITEMS, "high"]].isna().any(axis=None)
    assert not completed.notes


@pytest.mark.parametrize("made", ["day - start + q1", "q1 + where(q2 == 3, None, q2)"])
def test_a_column_that_its_sources_cannot_complete_is_imputed_as_it_stands(design, made):
    completed = impute(design.assign(z=made), "I(x > 0) ~ z")
    assert not completed[0].frame["z"].hasnans
    assert completed[0].frame["q1"].equals(design.frame["q1"])
    assert "z could not be derived again" in completed.notes[0]


def test_advice_is_on_the_screen_and_not_in_the_paper(design, tmp_path):
    by_proxy = design.frame.index < 40
    items = {q: design.frame[q].mask(by_proxy) for q in ITEMS}
    completed = sb.impute(design.assign(**items, proxy=by_proxy), [*ITEMS, "x"], 2, progress=False)
    assert len(completed.notes) == 1
    assert "The same holds for q2, q3." in completed.notes[0]
    fit = sb.fit("x ~ q1 + q2 * q3", completed)
    tables = [
        sb.model_table(fit),
        sb.subgroups(fit, "q1", by="adult"),
        sb.table_one(["q1"], completed, by="adult"),
        sb.mean("q1", completed, by="adult").table(),
    ]
    for table in tables:
        assert 'asked={"q1": "TRUE"}' in repr(table)
        assert any("did not allow" in note for note in table.notes)
    sb.save_tables(tables, tmp_path / "paper.tex")
    saved = (tmp_path / "paper.tex").read_text("utf-8")
    assert not [words for words in ("asked", "Give impute", "impute's") if words in saved]
