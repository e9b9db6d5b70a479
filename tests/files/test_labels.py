import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_series_equal

from svybayes import Design, InputError, pool_cycles
from svybayes.files import read_table
from svybayes.frames.codes import marks_in, off_scale, refuse_codes, refuse_strays

nan = np.nan
AGES = [20, 34, 51, 80]
ADULTS = range(18, 86)


@pytest.fixture(params=["dta", "sav"])
def read_labelled(request, tmp_path):
    def read(codes, labels, /, **options):
        path = tmp_path / f"survey.{request.param}"
        write = getattr(pyreadstat, f"write_{request.param}")
        write(pd.DataFrame({"x": codes}, dtype=float), path, variable_value_labels={"x": labels})
        return read_table(path, **options)["x"]

    return read


def assert_factor(column, values, levels):
    assert_series_equal(
        column, pd.Series(pd.Categorical(values, levels), name="x"), check_categorical=False
    )
    assert column.cat.categories.tolist() == levels


def test_labels_become_levels_in_the_order_of_their_codes(read_labelled):
    column = read_labelled([10, 2, nan], {10: "High", 2: "Low", 5: "Middle"})
    assert_factor(column, ["High", "Low", None], ["Low", "Middle", "High"])


def test_repeated_labels_and_unlabelled_codes_stay_distinct(read_labelled):
    levels = ["White", "Other (2)", "Other (3)", "7"]
    assert_factor(read_labelled([1, 2, 3, 7], {1: "White", 2: "Other", 3: "Other"}), levels, levels)


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([0, 1, nan], {0: "No", 1: "Yes"}),
        ([0, 0, 0], {0: "No", 1: "Yes", 9: "Refused"}),
        (AGES, {80: "80 or older"}),
        (AGES, {20: "20", 34: "34", 51: "51 years", 80: "80+"}),
        ([1, 2, 3, 4], {1: "Disagree", 4: "Agree"}),
        (list(range(11)), {0: "[0] Links", 5: "[5] Mitte", 10: "[10] Rechts"}),
        (list(range(91)), {0: "Under 1 year", 90: "Top-coded"}),
        (list(range(100)), {99: "99 años y más"}),
        (list(range(1, 40)), {1: "1 Jahr"} | {n: f"{n}. {n} Jahre" for n in range(2, 40)}),
        ([0, 150, 900, 20000], {0: "None", 20000: "$20,000 or more"}),
        ([0, 1, 2, 3], {0: "No children"}),
    ],
)
def test_outcomes_and_quantities_stay_numbers(read_labelled, codes, labels):
    column = read_labelled(codes, labels)
    assert column.dtype.kind == "f"
    np.testing.assert_array_equal(column, codes)


def test_a_refusal_is_not_taken_for_an_age(read_labelled):
    codes, labels = [*AGES, 99], {80: "80 or older", 99: "Refused"}
    assert read_labelled(codes, labels).tolist() == ["20", "34", "51", "80", "99 [Refused]"]
    for missing in ("Refused", "x=99"):
        np.testing.assert_array_equal(read_labelled(codes, labels, missing=missing), [*AGES, nan])


def test_codes_can_be_kept(read_labelled):
    assert read_labelled([1, 2], {1: "Male", 2: "Female"}, labels=False).tolist() == [1, 2]


def test_spss_missing_codes_are_missing_and_make_no_levels(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"x": [1, 2, 8, 9], "y": [0, 1, 9, 1], "s": ["m", "f", "?", "m"]}),
        tmp_path / "a.sav",
        variable_value_labels={
            "x": {1: "Low", 2: "High", 7: "Skipped", 9: "Refused"},
            "y": {0: "No", 1: "Yes", 9: "Refused"},
            "s": {"f": "Female", "m": "Male"},
        },
        missing_ranges={"x": [{"lo": 7, "hi": 9}], "y": [9], "s": ["?"]},
    )
    frame = read_table(tmp_path / "a.sav")
    assert_factor(frame["x"], ["Low", "High", None, None], ["Low", "High"])
    assert_factor(frame["s"].rename("x"), ["Male", "Female", None, "Male"], ["Female", "Male"])
    np.testing.assert_array_equal(frame["y"], [0, 1, nan, 1])


def test_stata_lettered_missing_values_are_missing(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"x": [1, 2, "a"], "y": ["a", "a", "a"]}),
        tmp_path / "a.dta",
        variable_value_labels={"x": {1: "Low", 2: "High", "a": "Refused"}},
        missing_user_values={"x": ["a"], "y": ["a"]},
    )
    frame = read_table(tmp_path / "a.dta")
    assert_factor(frame["x"], ["Low", "High", None], ["Low", "High"])
    assert frame["y"].isna().all()


@pytest.mark.parametrize(
    ("others", "code", "label"),
    [
        (ADULTS, 999, "Withheld by the agency"),
        (ADULTS, 999, "999. Sem informação"),
        (ADULTS, -1, "[-1] nicht erhoben"),
        (ADULTS, 999, "Respondent under 16"),
        (ADULTS, 999, "999 under age"),
        (ADULTS, 0, "Never"),
        (ADULTS, 999, "Top-coded"),
        (range(99), 99, "Ei osaa sanoa"),  # next to the oldest
        (range(99), 99, "99 ei tietoa"),
        (range(99), 99, "Respondent under 16"),
        (range(99), -1, "Under age"),
        (range(1, 20), 0, "No contesta"),
        (range(6), 6, "Non-numeric response"),
        ([*range(90), *range(100, 150)], 98, "Vet ej"),  # among true values
    ],
)
def test_a_code_is_no_number_until_it_is_declared_either_way(read_labelled, others, code, label):
    codes, labels = [*others, code], {code: label}
    with pytest.raises(InputError) as caught:
        refuse_codes(read_labelled(codes, labels))
    assert f"{code} ({label!r})" in str(caught.value)
    advised = re.search(r'--missing "(.+?)".*--valid', str(caught.value))[1]
    np.testing.assert_array_equal(read_labelled(codes, labels, missing=advised), [*others, nan])
    np.testing.assert_array_equal(read_labelled(codes, labels, valid=advised), codes)


def test_a_code_beside_a_top_code_or_the_end_of_a_scale_is_still_doubted(read_labelled):
    for codes, labels in [
        (range(8), {6: "6+", 7: "Up to God"}),
        (range(1, 9), {1: "Vasen", 7: "Oikea", 8: "Ei osaa sanoa"}),
        (range(9), {0: "None", 8: "Ei osaa sanoa"}),
    ]:
        assert list(marks_in(read_labelled(list(codes), labels))) == [str(codes[-1])]


def test_a_doubtful_code_survives_merging_stacking_and_saving(read_labelled, tmp_path):
    frame = read_labelled([*AGES, 999], {999: "Vet ej"}).rename("age").to_frame().assign(k=1)
    other = pd.DataFrame({"age": [30.0], "k": 1})
    frame = pd.concat([frame, other]).merge(pd.DataFrame({"k": [1], "z": [2]}))
    assert marks_in(frame["age"]) == {"999": "Vet ej"}
    frame.to_csv(tmp_path / "saved.csv", index=False)
    assert marks_in(read_table(tmp_path / "saved.csv")["age"]) == {"999": "Vet ej"}
    ages = read_table(tmp_path / "saved.csv", missing="age=999")["age"]
    np.testing.assert_array_equal(ages, [*AGES, nan, 30])


@pytest.mark.parametrize(
    ("scale", "apart"),
    [
        ([1, 2, 3, 4, 5], [8, 9]),
        ([1, 2, 3, 4, 5], [7]),
        ([1, 2], [-9, -8, 97]),
        ([0, 1, 2, 3], [-1]),
        ([1, 2, 3, 4], [-2, -1]),
        ([-2, -1, 0, 1, 2], [-9, 9]),
        ([-2, -1, 1, 2], []),
        ([1, 3, 5], [8]),
        ([11, 12, 13], [0]),
        ([0, 25, 50, 75, 100], []),
        ([2, 10, 20, 30, 40, 50, 60, 71, 73, 81, 91, 92, 111, 123], [999]),
    ],
)
def test_codes_off_a_scale(scale, apart):
    assert off_scale([*scale, *apart]) == set(apart)


def test_a_stray_level_is_no_step_until_it_is_declared_either_way(read_labelled):
    labels = {1: "Bra", 2: "Okej", 3: "Dålig", 8: "Vet ej"}

    def order(**options):
        column = read_labelled([1, 2, 3, 8], labels, **options)
        frame = column.to_frame().assign(w=1.0).merge(pd.DataFrame({"w": [1.0], "z": 0}))
        pooled = pool_cycles([Design(frame, "w")] * 2).frame["x"]
        refuse_strays(pooled, "x", pooled.dropna().unique())
        return pooled.cat.categories.tolist()

    with pytest.raises(InputError, match=r"""8 \('Vet ej'\).*--missing "x=8".*--valid"""):
        order()
    assert order(missing="x=8") == ["Bra", "Okej", "Dålig"]
    assert order(valid="x=8") == list(labels.values())


def test_a_stray_level_shows_in_levels_that_begin_with_their_codes():
    levels = ["1. Bra", "2. Okej", "3. Dålig", "8. Vet ej"]
    column = pd.Series(pd.Categorical(levels))
    refuse_strays(column, "x", levels[:3])
    with pytest.raises(InputError, match=r"'8\. Vet ej', which has no place"):
        refuse_strays(column, "x", levels)
