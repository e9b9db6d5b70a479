import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

from svybayes.errors import InputError
from svybayes.files import read_table

nan = np.nan
LONG = 123456789012345678


def table(cells, separator=","):
    return "".join(f"{i}{separator}{cell}\n" for i, cell in enumerate(["x", *cells]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", ".", "", "N/A", ".a", "2"], [1, nan, nan, nan, nan, nan, 2]),
        (["+1", "-2", "0"], [1, -2, 0]),
        (["1e3", ".5"], [1000, 0.5]),
        (["005", "012", "100"], [5, 12, 100]),
        (["12%", "7.5%"], [0.12, 0.075]),
        (["TRUE", "FALSE", "NA"], [1, 0, nan]),
        (["1.234", "5"], [1.234, 5]),
        (["", ""], [nan, nan]),
        # Ids stay distinct.
        (["01", "1", "NA"], ["01", "1", nan]),
        ([LONG, LONG + 1], [LONG, LONG + 1]),
        ([LONG, LONG + 1, ""], pd.array([LONG, LONG + 1, None])),
        ([f"{LONG}.0", f"{LONG + 1}.0"], [LONG, LONG + 1]),
        ([10**20, 10**20 + 1], [str(10**20), str(10**20 + 1)]),
        # A stray word leaves text, for the analysis to refuse if it uses the column.
        (["34", "51", "refused", "NA"], ["34", "51", "refused", nan]),
        (["None", "1", "2"], ["None", "1", "2"]),
        (["0x1F", "1", "2"], ["0x1F", "1", "2"]),
        # Words that can be categories.
        (["None", "Some", "", "N/A"], ["None", "Some", nan, "N/A"]),
        (["ZA", "NA", "BW"], ["ZA", "NA", "BW"]),
        (["Europe", "NA", ""], ["Europe", "NA", nan]),
        (["M", "F", "NA"], ["M", "F", nan]),
        (["YES", "NO", "NA"], ["YES", "NO", nan]),
    ],
)
def test_a_column_gets_its_type(read_text, cells, expected):
    assert_series_equal(read_text(table(cells))["x"], pd.Series(expected, name="x"), rtol=0)


def test_r_quotes_namibia_but_not_a_missing_value(read_text):
    frame = read_text('"id","x"\n1,"ZA"\n2,"NA"\n3,NA\n')
    assert_series_equal(frame["x"], pd.Series(["ZA", "NA", nan], name="x"))


def test_decimal_commas_beside_a_stray_word_are_still_seen_as_numbers(read_text):
    assert read_text(table(["1,5", "2,5", "oops"], ";"))["x"].tolist() == ["1.5", "2.5", "oops"]


@pytest.mark.parametrize(
    ("cell", "separator", "as_point", "as_comma"),
    [
        ("1.234", ";", 1.234, 1234),
        ("1.234", "\t", 1.234, 1234),
        ("1,234", ";", 1234, 1.234),
        ('"1,234"', ",", 1234, 1.234),
    ],
)
def test_decimals_or_thousands_are_not_guessed(read_text, cell, separator, as_point, as_comma):
    text = table(["987", cell], separator)
    with pytest.raises(InputError, match=r"'1.234' in column 'x' on line 3.*--decimal.*decimal="):
        read_text(text)
    assert read_text(text, decimal=".")["x"].tolist() == [987, as_point]
    assert read_text(text, decimal=",")["x"].tolist() == [987, as_comma]


def test_three_decimals_throughout_could_be_thousands(read_text):
    with pytest.raises(InputError, match="either decimals or thousands"):
        read_text(table(["12.345", "48.000"], "\t"))


def test_two_decimal_marks_are_refused(read_text):
    with pytest.raises(InputError, match=r"'1\.5' in column 'a'.*'2,5' in column 'b'"):
        read_text("a;b\n1.5;2,5\n")
    # A list of ticked boxes must not turn a weight of 1.234 into 1234.
    assert read_text('w,ticks\n1.234,"1,2"\n').to_dict("list") == {"w": [1.234], "ticks": ["1,2"]}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("weight", ["10", "10.5", "10,5"])
@pytest.mark.parametrize(
    "ticks",
    [
        ["2", "2,4", "4", "1,2"],
        ["1", "3,1", "3", "1,12", "12"],
        ["1,2,5", "2,5", "4"],
        ["1", "1,2", "2", "Refused"],
    ],
)
def test_select_all_answers_stay_as_written(read_text, ticks, weight, separator):
    rows = "".join(f'"{weight}"{separator}"{boxes}"\n' for boxes in ticks)
    frame = read_text(f"w{separator}ticks\n{rows}")
    assert frame["ticks"].tolist() == ticks
    assert (frame["w"] == float(weight.replace(",", "."))).all()


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(
    "cells", [["1", "1,5", "2,5", "5"], ["1", "1,2", "2,2"], ["0", "0,1", "0,3"], ["3,1", "2,75"]]
)
def test_small_decimals_are_not_taken_for_ticked_boxes(read_text, cells, separator):
    frame = read_text(table([f'"{cell}"' for cell in cells], separator))
    assert frame["x"].tolist() == [float(cell.replace(",", ".")) for cell in cells]


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-01-15", "2021-02-01"],
        ["2021-01-15T00:00:00Z", "2021-02-01 00:00+01:00"],
        ["15/01/2021", "01/02/2021"],
        ["1/15/2021 0:00", "2/1/2021 0:00"],
        ["15.01.2021", "01.02.2021"],
        ["15jan2021", "01FEB2021"],
    ],
)
def test_dates_are_dates(read_text, cells):
    expected = pd.Series(pd.to_datetime(["2021-01-15", "2021-02-01", None]), name="x")
    assert_series_equal(read_text(table([*cells, "NA"]))["x"], expected)


@pytest.mark.parametrize(
    "cells", [["01/02/2021", "03/04/2021"], ["2021-01-15", "2021-02-30"], ["2019-2020", "2021-22"]]
)
def test_doubtful_dates_are_not_guessed(read_text, cells):
    assert read_text(table(cells))["x"].tolist() == cells


def test_missing_codes_by_pattern_and_in_lists(read_text):
    text = 'DPQ010,DPQ020,AGE,word\n7,1,7,No\n0,9,9,"No, never"\n'
    expected = {"DPQ010": [nan, 0], "DPQ020": [1, nan], "AGE": [7, 9], "word": ["No", nan]}
    frame = read_text(text, missing=["DPQ*=7,9", "No, never"])
    assert_frame_equal(frame, pd.DataFrame(expected))
    with pytest.raises(InputError, match=r"no column 'dpq\*'"):
        read_text(text, missing="dpq*=7")
    with pytest.raises(InputError, match="'99,9' are also one value"):
        read_text(table(["12,5", "99,9"], ";"), missing="x=99,9")


def test_missing_codes_apply_to_every_column_or_to_one(read_text):
    frame = read_text("a,b,c\n-9,99,x\n99,-9.0,?\n?,1,y\n", missing=[-9, "?", "a=99"])
    expected = pd.DataFrame({"a": [nan] * 3, "b": [99, nan, 1], "c": ["x", nan, "y"]})
    assert_frame_equal(frame, expected)
    with pytest.raises(InputError, match="no column 'agee'"):
        read_text("age,w\n1,2\n", missing="agee=99")


def test_columns_with_few_repeats_follow_the_same_rules(read_text):
    cells = [f"{i},5" for i in range(2000)] + ["NA"]
    np.testing.assert_array_equal(read_text(table(cells, ";"))["x"], [*np.arange(2000) + 0.5, nan])


@given(
    rows=st.lists(
        st.tuples(st.integers(-(2**63) + 1024, 2**63 - 1024), st.floats(allow_infinity=False)),
        max_size=8,
    ),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", "."), (";", ","), (",", ",")]),
)
def test_numbers_come_back_exactly(tmp_path_factory, rows, style):
    frame = pd.DataFrame([*rows, (0, 0.5)], columns=["n", "x"])
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame.to_csv(path, sep=style[0], decimal=style[1], index=False)
    assert_frame_equal(read_table(path), frame, check_exact=True)


@pytest.mark.parametrize(
    "ticks",
    [
        ["1", "2 999", "3"],
        ["101", "101 102", "103 104"],
        ["1 2", "2 999", "3", "4"],
        ["101,102", "102", "103"],
    ],
)
def test_long_codes_stay_as_written(read_text, ticks):
    text = "x;w\n" + "".join(f"{tick};1.5\n" for tick in ticks)
    assert read_text(text)["x"].tolist() == ticks


def test_spaces_part_thousands_if_the_column_or_the_user_says_so(read_text):
    assert read_text(table(["1 250", "52 000"]))["x"].tolist() == [1250, 52000]
    assert read_text(table(["1 250", "980"]), decimal=".")["x"].tolist() == [1250, 980]
