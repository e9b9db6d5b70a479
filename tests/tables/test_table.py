"""A table is read back from each format, with labels that each would like to interpret."""

import math
from dataclasses import replace

import docx
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pylatexenc.latex2text import LatexNodes2Text

from svybayes import InputError, Table
from svybayes.tables import decimals_for, fixed, p_value, with_interval

LABELS = ["=1+1", "<b>&amp;</b>", r"\input{x} 5% a_b", "[20, 40)", "$20k to $50k", "#N/A", "007"]
TABLE = Table(
    header=["", "OR {a}\n(95% CI)", "P", "OR {a}\n(95% CI)"],
    rows=[[label, "-1.20 (-2.00, 0.10)", "<0.001", "1,200"] for label in LABELS],
    indented=[3, 4],
    spanners=["", "Crude & <i>", "Crude & <i>", "=Adjusted"],
    title="Table 2. Odds < 1 & more",
    notes=["=Notes are <text> too."],
    data=pd.DataFrame({"=term": ["=A1", "b\x07"], "upper": [math.inf, 0.123456789]}),
)


def test_word(tmp_path):
    TABLE.save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert rows[:2] == [TABLE.spanners, TABLE.header]
    assert rows[2:] == [[label, "−1.20 (−2.00, 0.10)", "<0.001", "1,200"] for label in LABELS]
    assert [p.text for p in document.paragraphs] == [TABLE.title, *TABLE.notes]


def test_excel_holds_no_formula(tmp_path):
    TABLE.save(tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert [cell.value for cell in book["Table"]["A"]][3:] == [*LABELS, *TABLE.notes]
    assert book["Numbers"]["B3"].value == 0.123456789
    kinds = {cell.data_type for sheet in book for row in sheet.iter_rows() for cell in row}
    assert not kinds & {"f", "e"}


def test_html(tmp_path):
    TABLE.save(tmp_path / "t.html")
    page = BeautifulSoup((tmp_path / "t.html").read_text("utf-8"), "html.parser")
    assert [row.td.text for row in page.tbody("tr")] == LABELS
    assert [(th.text, th.get("colspan")) for th in page.thead.tr("th")] == [
        ("", None),
        ("Crude & <i>", "2"),
        ("=Adjusted", None),
    ]
    assert not page(["b", "i", "text"])


def test_latex(tmp_path):
    TABLE.save(tmp_path / "t.tex")
    source = (tmp_path / "t.tex").read_text("ascii")
    body = source.partition("\\midrule\n")[2].partition("\\bottomrule")[0].splitlines()
    read = LatexNodes2Text().latex_to_text
    assert [read(line.split(" & ")[0]).strip() for line in body] == LABELS
    assert not any(line.startswith("[") for line in body)
    assert r"\cmidrule(lr){2-3}\cmidrule(lr){4-4}" in source


@pytest.mark.parametrize("ending", ["docx", "xlsx", "html", "tex"])
def test_a_bare_table_with_a_control_character_saves_and_is_not_replaced(tmp_path, ending):
    table, path = Table(["", "n"], [["a\x1b[2J\uffff\ud800", "1"]]), tmp_path / f"t.{ending}"
    table.save(path)
    with pytest.raises(InputError, match="already exists"):
        table.save(path)
    table.save(path, overwrite=True)
    assert "\x1b" not in repr(table)


def test_text_lines_up():
    table = Table(["", "OR", "P"], [["Sex", "", ""], ["Male", "1.20", "0.031"]], [1])
    lines = repr(replace(table, spanners=["", "Crude", "Crude"]).titled("T", "Note.")).split("\n")
    rule = "-" * 19
    assert lines == [
        *("T", "           Crude", "          OR      P", rule),
        *("Sex", "  Male  1.20  0.031", rule, "Note."),
    ]


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="docx"):
        TABLE.save(tmp_path / "t.pdf")
    with pytest.raises(InputError, match="a cell under each"):
        Table(["a", "b"], [["1"]])


def test_numbers():
    assert [fixed(-0.0004, 3), fixed(-0.0006, 3), fixed(math.nan)] == ["0.000", "-0.001", "–"]
    assert with_interval(1500, -0.2, 3100, 0) == "1,500 (0 to 3,100)"
    assert with_interval(7.49, 1e-7, 5e8, is_ratio=True) == "7.49 (<0.01, >999)"
    assert [p_value(p) for p in (0.00099, 0.0312, 1)] == ["<0.001", "0.031", ">0.999"]
    assert [decimals_for(width) for width in (0.5, 0.012, 0.0003, 500)] == [2, 3, 4, 0]
