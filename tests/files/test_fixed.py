import gzip
from functools import partial
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from svybayes.errors import InputError
from svybayes.files import read_table
from svybayes.frames.codes import marks_in
from svybayes.frames.conversion import column_label

LINES = "0071Île  01250\n0082Nord   2.5\n009.Sud\n"
LAYOUT = {"id": (1, 3), "died": 4, "place": (5, 9), "w": (10, 14, 2)}
EXPECTED = pd.DataFrame(
    {
        "id": [7, 8, 9],
        "died": [1, 2, np.nan],
        "place": ["Île", "Nord", "Sud"],
        "w": [12.5, 2.5, np.nan],
    }
)
CODEBOOK = """<?xml version="1.0"?>
<codeBook xmlns="ddi:codebook:2_5">
<fileDscr><fileTxt>
  <fileStrc type="rectangular"/><fileType charset="ISO-8859-1"/></fileTxt></fileDscr>
<dataDscr>
<var name="SEX" dcml="0"><location StartPos="1" EndPos="1"/><labl>Sex</labl>
  <catgry><catValu>1</catValu><labl>Male</labl></catgry>
  <catgry><catValu>2</catValu><labl>Female</labl></catgry></var>
<var name="WAGE" dcml="2"><location StartPos="2" EndPos="5"/><labl>Hourly wage</labl>
  <codInstr>Codes99.99 = Outside the universe</codInstr></var>
<var name="AREA"><location StartPos="6" EndPos="7"/><varFormat type="character"/></var>
</dataDscr></codeBook>"""
EXTRACT = "1072501\n2999902\n2150002\n"


@pytest.mark.parametrize("layout", [LAYOUT, "id=1-3, died 4, place=5-9, w=10-14:2"])
@pytest.mark.parametrize("text", [LINES, "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\x1a"])
def test_a_layout_cuts_the_lines(read_text, layout, text):
    read = partial(read_text, text, layout=layout, positions="characters")
    assert_frame_equal(read("a.dat"), EXPECTED)
    assert_frame_equal(read("a.txt", columns="w"), EXPECTED[["w"]])


@pytest.mark.parametrize(
    ("name", "layout", "message"),
    [
        ("a.dat", None, r"needs its layout: --layout.*a\.xml"),
        ("a.txt", None, "fixed-width file, give --layout"),
        ("a.csv", LAYOUT, "is for a fixed-width file"),
        ("a.dat", {"id": (0, 3)}, "counting from 1"),
        ("a.dat", {"id": "1 to 3"}, "first and last"),
        ("a.dat", "id", "Cannot read 'id'"),
        ("a.dat", {"id": (40, 42)}, "no line is longer than 14"),
    ],
)
def test_a_missing_or_wrong_layout_is_refused(read_text, name, layout, message):
    with pytest.raises(InputError, match=message):
        read_text(LINES, name, layout=layout)


def test_the_real_mortality_file_agrees_with_readr(data_file):
    path = data_file("NHANES_2013_2014_MORT_2019_PUBLIC.dat")
    frame = read_table(path, layout={"SEQN": (1, 6), "eligible": 15, "died": 16})
    assert (len(frame), (frame["eligible"] == 1).sum(), frame["died"].sum()) == (10175, 6100, 467)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cps.dat.gz", gzip.compress(EXTRACT.encode())),
        ("cps.csv", "SEX,WAGE,AREA\n1,7.25,01\n2,99.99,02\n2,15,02\n"),
    ],
    ids=["fixed width", "CSV"],
)
def test_an_ipums_extract_takes_its_labels_from_the_codebook(read_text, tmp_path, name, content):
    (tmp_path / "cps.xml").write_text(CODEBOOK)
    frame = read_text(content, name)
    assert frame["SEX"].tolist() == ["Male", "Female", "Female"]
    assert column_label(frame, "WAGE") == "Hourly wage"
    assert marks_in(frame["WAGE"]) == {"99.99": "Outside the universe"}
    wages = read_text(content, name, missing="WAGE=99.99")["WAGE"]
    np.testing.assert_array_equal(wages, [7.25, np.nan, 15])


@pytest.mark.parametrize(
    ("codebook", "extract", "message"),
    [
        (CODEBOOK, EXTRACT[:-3], "line 3 has 5 characters"),
        (CODEBOOK[:-20], EXTRACT, "cps.xml is not whole"),
        (CODEBOOK.replace("rectangular", "hierarchical"), EXTRACT, "for a rectangular one"),
    ],
    ids=["short extract", "short codebook", "hierarchical"],
)
def test_a_faulty_ipums_extract_is_refused(read_text, tmp_path, codebook, extract, message):
    (tmp_path / "cps.xml").write_text(codebook)
    with pytest.raises(InputError, match=message):
        read_text(extract, "cps.dat")


def test_a_real_ipums_extract_agrees_with_pandas(data_file):
    data_file("cps_00160.xml")
    path = data_file("cps_00160.dat.gz")
    frame = read_table(path, missing="INCTOT=999999999")
    lines = StringIO(gzip.decompress(path.read_bytes()).decode())
    raw = pd.read_fwf(lines, colspecs=[(55, 66), (66, 68), (71, 80)], header=None)
    np.testing.assert_array_equal(frame["ASECWT"], raw[0] / 10**4)
    np.testing.assert_array_equal(frame["AGE"], raw[1])
    np.testing.assert_array_equal(frame["INCTOT"], raw[2].mask(raw[2] == 999999999))
    assert frame["HEALTH"].cat.categories[0] == "Excellent"
    assert marks_in(read_table(path)["INCTOT"]) == {"999999999": "N.I.U."}


TOWNS = [("Lima", 34), ("León", 41), ("Cáñar", 29), ("Vigo", 50)]
TOWN_LAYOUT = {"town": (1, 8), "age": (9, 10)}


def towns(unit, encoding, ends=("9",) * 4):
    pad = {
        "bytes": lambda x: x.encode(encoding).ljust(8),
        "characters": lambda x: x.ljust(8).encode(encoding),
    }
    lines = zip(TOWNS, ends, strict=True)
    return b"".join(pad[unit](town) + f"{age}{end}\n".encode() for (town, age), end in lines)


@pytest.mark.parametrize("unit", ["bytes", "characters"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_even_lines_show_what_positions_count(read_text, unit, encoding):
    frame = read_text(towns(unit, encoding), "a.dat", layout=TOWN_LAYOUT, encoding=encoding)
    assert list(frame.itertuples(index=False)) == TOWNS


@pytest.mark.parametrize("unit", ["bytes", "characters"])
def test_what_ragged_lines_count_is_asked_if_it_matters(read_text, unit):
    content = towns(unit, "utf-8", ends=("9", "", "99999", "99"))
    with pytest.raises(InputError, match=r'line 2 has .* --positions "bytes"'):
        read_text(content, "a.dat", layout=TOWN_LAYOUT)
    frame = read_text(content, "a.dat", layout=TOWN_LAYOUT, positions=unit)
    assert list(frame.itertuples(index=False)) == TOWNS
    assert read_text(content, "a.dat", layout={"initial": 1})["initial"].tolist() == list("LLCV")


@pytest.mark.parametrize("mark", [" = ", "=", ": ", " - ", "-", " ", "\t", " – "])
def test_an_ipums_code_is_found_however_it_is_written(read_text, tmp_path, mark):
    notes = f"Codes999999{mark}N.I.U.\n1990 and later: see the table.\n1962-1967: not asked."
    (tmp_path / "cps.xml").write_text(
        '<codeBook><var name="PAY"><location StartPos="1" EndPos="6"/>'
        f"<codInstr>{notes}</codInstr></var></codeBook>",
        encoding="utf-8",
    )
    frame = read_text("001990\n001962\n035000\n999999\n", "cps.dat")
    assert marks_in(frame["PAY"]) == {"999999": "N.I.U."}
