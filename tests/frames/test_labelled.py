"""A labelled column is one thing in every call, by its codes or by its labels."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.frames.labelled import value_labels

LABELS = {
    "smokes": {0: "Yes", 1: "No"},
    "area": {0: "Rural", 1: "Urban", 9: "Missing"},
    "rating": {1: "Very poor", 2: "Poor", 3: "Fair", 4: "Good", 5: "Very good"},
}


@pytest.fixture
def codes():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"id": range(200), "smokes": [0, 1, 1, 1, 1] * 40})
    frame = frame.assign(area=np.repeat([0, 1], 100), rating=rng.integers(1, 6, 200), w=1.0)
    return frame.assign(y=rng.normal(frame["area"] + frame["rating"]))


@pytest.fixture
def frame(labelled, codes):
    return labelled(codes, LABELS)


@pytest.fixture
def design(frame):
    return sb.Design(frame, "w")


def test_tables_say_which_answer_they_count(design):
    printed = str(sb.table_one(["smokes"], design.with_labels(smokes="Smokes"), by="area"))
    assert "Smokes: No, n (%)" in printed
    assert "160 (80.0)" in printed
    assert printed.index("Rural") < printed.index("Urban")
    for estimate in (sb.mean, sb.proportion, sb.total):
        assert "smokes: No" in str(estimate("smokes", design).table())
    assert sb.mean("y", design, by="area").summary()["area"].tolist() == ["Rural", "Urban"]


def test_a_contrast_names_groups_by_code_or_by_label(design, codes):
    texts = ["area[1] - area[0]", "area[Urban] - area[Rural]", "Urban - Rural"]
    table = sb.mean("y", design, by="area").contrast(texts)
    assert table["term"].tolist() == texts
    np.testing.assert_allclose(table["estimate"], codes.groupby("area")["y"].mean().diff()[1])


def test_zero_and_one_are_still_numbers(design, codes):
    plain = sb.Design(codes, "w")
    assert sb.mean("smokes", design).summary()["estimate"].item() == pytest.approx(0.8)
    fits = [sb.fit("smokes ~ area * y", each, family="bernoulli") for each in (design, plain)]
    pd.testing.assert_frame_equal(*(fit.summary() for fit in fits))
    pd.testing.assert_frame_equal(*(fit.predict(codes.head()) for fit in fits))


def test_a_model_says_which_answer_is_the_event(design):
    notes = sb.fit("smokes ~ y", design, family="bernoulli").notes
    assert any("smokes is 'No' rather than 'Yes'" in note for note in notes)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("smokes == 'Yes'", "smokes == 0"),
        ("'Urban' != area", "area == 0"),
        ("area in ['Urban', 'Missing']", "area == 1"),
        ("rating == 4", "rating == 4"),
        ("rating in [1, 'Poor']", "rating <= 2"),
        ("2 < rating <= 'Good'", "2 < rating <= 4"),
        ("rating > area + 2", "rating > area + 2"),
        ("code(rating)", "rating"),
        ("code(rating) * smokes", "rating * smokes"),
        ("label(area) == 'Rural'", "area == 0"),
    ],
)
def test_an_expression_takes_codes_or_labels(design, codes, text, meaning):
    expected = codes.eval(meaning).astype(float)
    np.testing.assert_array_equal(design.assign(x=text).frame["x"].astype(float), expected)
    inline = sb.fit(f"I({text}) ~ 1", design, prior="flat").summary()["mean"].iloc[0]
    assert inline == pytest.approx(expected.mean(), abs=0.02)


def test_the_refusal_to_average_a_scale_names_the_way(design, codes):
    with pytest.raises(sb.InputError, match=r"write code\(rating\)"):
        sb.mean("rating", design)
    found = sb.mean("code(rating)", design).summary()["estimate"].item()
    assert found == pytest.approx(codes["rating"].mean())
    with pytest.raises(sb.InputError, match=r"no code 7\. Its codes are 1 'Very poor', 2 'Poor'"):
        design.subset("rating == 7")


def test_a_code_for_no_answer_is_never_averaged_or_ranked_unasked(labelled):
    def design(**options):
        labels = {"x": {1: "Bra", 2: "Okej", 3: "Dålig", 8: "Vet ej"}}
        return sb.Design(labelled({"x": [1, 2, 3, 8]}, labels, **options), "w")

    for text in ("code(x)", "x >= 2"):
        with pytest.raises(sb.InputError, match=r"""8 \('Vet ej'\).*--missing "x=8\""""):
            sb.mean(text, design())
    assert design().subset("x < 8").in_domain.sum() == 3
    assert sb.mean("code(x)", design(missing="x=8")).summary()["estimate"].item() == 2
    assert sb.mean("code(x)", design(valid="x=8")).summary()["estimate"].item() == 3.5


def test_labels_survive_every_step(frame, tmp_path):
    frame.loc[:9, ["smokes", "rating"]] = np.nan
    joined = sb.join_tables(frame[["id", "w", "y"]], frame[["id", *LABELS]].iloc[:-5], on="id")
    design = sb.Design(joined, "w").subset("id > 2").assign(copy="smokes")
    design = sb.impute(sb.pool_cycles([design, design]), ["y", *LABELS], m=2)[0]
    design.frame.to_parquet(tmp_path / "saved.parquet")
    saved = sb.read_table(tmp_path / "saved.parquet")
    assert {name: value_labels(saved[name]) for name in LABELS} == LABELS
    assert value_labels(saved["copy"]) == LABELS["smokes"]
    without = sb.read_table(tmp_path / "saved.parquet", missing="rating=5")["rating"]
    assert list(value_labels(without)) == [1, 2, 3, 4]


@pytest.mark.parametrize("keys", [(0, 1), ("Rural", "Urban"), ("0", "1")])
def test_margins_and_standards_take_codes_or_labels(design, codes, keys):
    counts = dict(zip(keys, [300, 100], strict=True))
    expected = np.average(codes.groupby("area")["y"].mean(), weights=[3, 1])
    calibrated = sb.mean("y", design.calibrate({"area": counts}))
    for found in (calibrated, sb.mean("y", design, standardise={"area": counts})):
        assert found.summary()["estimate"].item() == pytest.approx(expected)


def test_a_key_is_joined_by_its_code_or_its_label(frame):
    by_code = pd.DataFrame({"rating": [5, 4, 3, 2, 1], "a": [50, 40, 30, 20, 10]})
    by_label = pd.DataFrame({"area": ["Urban", "Rural"], "b": [1, 0]})
    joined = sb.join_tables(sb.join_tables(frame, by_code, on="rating"), by_label, on="area")
    assert (joined["a"] == 10 * (frame["rating"].cat.codes + 1)).all()
    assert (joined["b"] == frame["area"]).all()


def test_a_fits_tables_show_the_answers(design, codes):
    fit, answers = sb.fit("y ~ area + id", design), ["Rural", "Urban"]
    assert fit.means("area")["area"].tolist() == answers
    np.testing.assert_allclose(fit.means("area")["mean"], codes.groupby("area")["y"].mean())
    assert fit.means("area", standardised=True)["area"].tolist() == answers
    assert fit.curve("area")["area"].tolist() == answers
    assert fit.marginal_effects("area")["change"].item() == "Urban vs Rural"
    found = fit.margins("area").contrast(["area[Urban] - area[Rural]", "area[1] - area[0]"])
    # An average is taken at the posterior's mode, which is all but its mean.
    np.testing.assert_allclose(found["estimate"], fit.contrast("area")["estimate"].item(), 1e-4)
    cox = sb.fit("Surv(id + 1, smokes) ~ y + strata(area)", design, family="cox")
    assert cox.survival([50], by="area")["area"].tolist() == answers


def test_new_rows_are_matched_by_their_labels(design, labelled):
    fit = sb.fit("y ~ area + rating", design)
    expected = fit.predict(pd.DataFrame({"area": [0, 1], "rating": "Good"}))["estimate"]
    in_words = pd.DataFrame({"area": ["Rural", "Urban"], "rating": 4})
    recoded = labelled({"area": [1, 0], "rating": 4}, {"area": {0: "urban", 1: "rural"}})
    reworded = labelled({"area": [0, 1], "rating": 4}, {"area": {0: "Country", 1: "Town"}})
    for rows in (in_words, recoded, reworded):
        np.testing.assert_allclose(fit.predict(rows)["estimate"], expected)
    found = fit.poststratify(recoded, counts="w", by="area").set_index("area")["estimate"]
    np.testing.assert_allclose(found[["rural", "urban"]], expected, rtol=1e-4)


def test_making_an_answer_missing_keeps_the_labels(design):
    frame = design.assign(
        asked="where(id < 50, None, smokes)", either="where(id < 50, area, smokes)"
    ).frame
    assert value_labels(frame["asked"]) == LABELS["smokes"]
    np.testing.assert_array_equal(frame["asked"], frame["smokes"].where(frame["id"] >= 50))
    assert value_labels(frame["either"]) == {}
