import gzip
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal, assert_series_equal

from svybayes.errors import InputError
from svybayes.files import read_nhanes2, read_table
from svybayes.frames.conversion import column_label

FRAME = pd.DataFrame(
    {"weight": [1.5, 0.0, np.nan, 2.25] * 50, "region": ["None", "NA", None, "South"] * 50}
)


def for_r(frame):
    return frame.astype({"region": "string[python]"})  # the only text that rdata writes


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.set_axis(frame.index.to_numpy() ** 2).to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, for_r(frame)),
    "RData": lambda frame, path: rdata.write_rda(path, {"a": for_r(frame)}),
}
BINARY = [suffix for suffix in WRITERS if suffix not in ("csv", "tsv")]


@pytest.fixture
def saved(tmp_path, suffix):
    path = tmp_path / f"survey.{suffix}"
    WRITERS[suffix](FRAME.assign(id=np.arange(200) + 0.5), path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_frame_gzipped_or_not(saved, read_text):
    zipped = read_text(gzip.compress(saved.read_bytes()), f"{saved.name}.gz".upper())
    for frame in (read_table(saved), zipped):
        assert_frame_equal(frame.drop(columns="id"), FRAME, check_exact=True)
        assert all(type(name) is str for name in frame)
        frame.loc[0, "weight"] = 3.0  # the columns are writable


@pytest.mark.parametrize("suffix", BINARY)
@pytest.mark.parametrize("lost", [50, 160, 333])
def test_a_truncated_file_is_refused(saved, read_text, lost):
    with pytest.raises(InputError, match="cut short"):
        read_text(saved.read_bytes()[:-lost], saved.name)


def test_a_truncated_gzip_is_refused(read_text):
    with pytest.raises(InputError, match="cut short"):
        read_text(gzip.compress(FRAME.to_csv().encode())[:-20], "survey.csv.gz")


@pytest.mark.parametrize("suffix", [*BINARY, "sas7bdat", "csv.gz"])
def test_text_under_another_extension_is_refused(read_text, suffix):
    with pytest.raises(InputError, match="file that its extension says"):
        read_text(FRAME.to_csv(), f"survey.{suffix}")


@pytest.mark.parametrize("suffix", BINARY)
def test_a_binary_file_named_csv_is_refused(saved, read_text):
    with pytest.raises(InputError, match="Check that it is a CSV file"):
        read_text(saved.read_bytes())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "survey.csv: it is empty"),
        ("a\n1\n", {"name": "survey.xls"}, "extension is not one of .csv"),
        ("a\n1\n", {"table": "a"}, "leave out --table"),
        ("a\n1\n", {"decimal": ";"}, "not a decimal mark"),
        ("a\n1\n", {"encoding": "klingon"}, "not an encoding"),
    ],
)
def test_bad_input_is_named(read_text, content, options, message):
    with pytest.raises(InputError, match=message):
        read_text(content, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        read_table(tmp_path / "absent.csv")


def test_parquet_types_become_plain(tmp_path):
    columns = {
        "small": pa.array([1, 2, 3], pa.int8()),
        "gaps": pa.array([1, None, 3]),
        "flag": pa.array([True, None, False]),
        "money": pa.array([Decimal("1.50"), None, Decimal("2")]),
        "id": pa.array([2**60, None, 2**60 + 1]),
        "level": pa.array(pd.Categorical(["low", "high", None], ["low", "high"], ordered=True)),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    expected = {
        "small": [1, 2, 3],
        "gaps": [1, np.nan, 3],
        "flag": [1, np.nan, 0],
        "money": [1.5, np.nan, 2],
        "id": pd.array([2**60, None, 2**60 + 1]),
        "level": pd.Categorical(["low", "high", None], ["low", "high"], ordered=True),
    }
    assert_frame_equal(read_table(tmp_path / "a.parquet"), pd.DataFrame(expected))


def test_a_transport_file_with_two_tables_is_refused(tmp_path, read_text):
    pyreadstat.write_xport(FRAME, tmp_path / "a.xpt", file_format_version=5)
    one = (tmp_path / "a.xpt").read_bytes()
    with pytest.raises(InputError, match="several tables"):
        read_text(one + one[240:], "two.xpt")


def test_a_transport_file_is_in_windows_western_encoding_unless_told(tmp_path, read_text):
    frame = pd.DataFrame({"place": ["Ile"]})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", column_labels=["(ug/L)"])
    content = (tmp_path / "a.xpt").read_bytes().replace(b"Ile", b"\xcele").replace(b"(u", b"(\xb5")
    frame = read_text(content, "b.xpt")
    assert (frame["place"][0], column_label(frame, "place")) == ("Île", "(µg/L)")
    assert read_text(content, "b.xpt", encoding="cp1251")["place"][0] == "\u041ele"


@pytest.mark.parametrize("suffix", WRITERS)
def test_only_the_columns_asked_for_are_read(saved):
    # The chosen column has gaps, which must not pass for blank rows.
    assert_frame_equal(read_table(saved, columns="region"), FRAME[["region"]])
    assert_frame_equal(read_table(saved, columns=["r*n", "weight"]), FRAME)
    with pytest.raises(InputError, match="no column 'wieght'"):
        read_table(saved, columns=["id", "wieght"])
    with pytest.raises(InputError, match=r"none of the columns asked for. Did you mean 'weight'"):
        read_table(saved, columns="Weight")


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_variable_labels_are_kept_even_through_parquet(tmp_path, suffix):
    WRITERS[suffix](FRAME, tmp_path / f"a.{suffix}", column_labels={"weight": "Final weight"})
    read_table(tmp_path / f"a.{suffix}").to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").attrs["labels"] == {"weight": "Final weight"}


@pytest.mark.parametrize("suffix", ["dta", "parquet"])
def test_single_precision_gives_the_numbers_that_were_typed(tmp_path, suffix):
    typed, path = [5.7, 0.1, 1234.567, 2.0**30, -3.3e-9, np.nan], tmp_path / f"a.{suffix}"
    frame = pd.DataFrame({"single": np.float32(typed), "wide": np.float32(typed).astype(float)})
    frame.to_parquet(path) if suffix == "parquet" else frame.to_stata(path, write_index=False)
    np.testing.assert_array_equal(read_table(path)["single"], typed)
    np.testing.assert_array_equal(read_table(path)["wide"], frame["wide"])


@pytest.mark.parametrize(
    ("suffix", "form", "epoch", "unit"),
    [
        ("dta", "%tdCCYY-NN-DD", "1960-01-01", "D"),
        ("dta", "%tc", "1960-01-01", "ms"),
        ("sav", "ADATE10", "1582-10-14", "s"),
        ("sav", "DATETIME20", "1582-10-14", "s"),
        ("xpt", "MMDDYY10", "1960-01-01", "D"),
        ("xpt", "DATETIME20", "1960-01-01", "s"),
    ],
)
def test_dates_are_dates_and_an_impossible_one_is_missing(tmp_path, suffix, form, epoch, unit):
    count = (np.datetime64("2021-01-15") - np.datetime64(epoch)) / np.timedelta64(1, unit)
    frame, path = pd.DataFrame({"seen": [count, 1e20, 9.0]}), tmp_path / f"a.{suffix}"
    WRITERS[suffix](frame, path, variable_format={"seen": form})
    expected = pd.Series(pd.to_datetime(["2021-01-15", None, None]), name="seen")
    assert_series_equal(read_table(path, missing=9)["seen"], expected)
    assert pd.isna(read_table(path, missing="seen=2021-01-15")["seen"][0])


def test_a_code_among_dates_is_no_date(tmp_path):
    frame, path = pd.DataFrame({"seen": [13830048000.0, -1]}), tmp_path / "a.sav"
    options = {"variable_format": {"seen": "DATE11"}}
    pyreadstat.write_sav(frame, path, missing_ranges={"seen": [-1]}, **options)
    assert read_table(path)["seen"].tolist() == [pd.Timestamp("2021-01-15"), pd.NaT]
    pyreadstat.write_sav(frame, path, variable_value_labels={"seen": {-1: "Vet ej"}}, **options)
    assert read_table(path)["seen"].tolist() == ["2021-01-15 00:00:00", "-1 [Vet ej]"]


def test_libraries_are_imported_only_for_their_format(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    code = "import sys, svybayes.files as f; f.read_table(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, tmp_path / "a.csv"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"openpyxl", "pyreadstat", "rdata", "requests"} & set(run.stdout.split())


def test_nhanes2_has_its_design(data_file, monkeypatch):
    monkeypatch.setenv("SVYBAYES_DATA", str(data_file("nhanes2.dta").parent))
    frame = read_nhanes2()
    assert len(frame) == 10337
    assert frame.groupby(["stratid", "psuid"]).ngroups == 62
    assert frame["highbp"].sum() == 4372


def test_a_real_label_with_a_micro_sign(data_file):
    assert "µg/L" in column_label(read_table(data_file("FERTIN_L.xpt.gz")), "LBDFERSI")


def test_nhanes_agrees_with_pandas_but_its_zeros_are_exact(data_file):
    path = data_file("DEMO_H.xpt.gz")
    frame = read_table(path)
    assert_frame_equal(frame, pd.read_sas(path, format="xport"), rtol=1e-14, atol=1e-70)
    assert (frame["WTMEC2YR"] == 0).sum() == 10175 - 9813  # interviewed, less examined


def test_a_real_csv_agrees_with_pandas(data_file):
    path = data_file("nhanes2fay.csv")
    expected = pd.read_csv(path).rename(columns={"Unnamed: 0": "column 1"})
    assert_frame_equal(read_table(path), expected, rtol=1e-14)


def test_a_real_stata_file_agrees_with_pandas(data_file):
    path = data_file("nhanes2.dta")
    frame, expected = read_table(path), pd.read_stata(path)
    assert frame["region"].tolist() == expected["region"].tolist()
    assert list(frame["region"].cat.categories) == list(expected["region"].cat.categories)
    assert (frame["albumin"] >= 4.7).sum() == (expected["albumin"] >= np.float32(4.7)).sum()
    assert_series_equal(frame["zinc"], expected["zinc"])
    assert frame["highlead"].sum() == (expected["highlead"] == "lead>=25").sum()


@pytest.mark.parametrize("name", ["h172.ssp", "survey.XPT ", "survey.tab"])
def test_agencies_own_extensions_are_read(tmp_path, name):
    frame = pd.DataFrame({"W": [1.5, 2.0], "Y": [3.5, 4.0]})
    if name.endswith("tab"):
        frame.to_csv(tmp_path / name, sep="\t", index=False)
    else:
        pyreadstat.write_xport(frame, tmp_path / name, file_format_version=5)
    assert_frame_equal(read_table(tmp_path / name), frame)
