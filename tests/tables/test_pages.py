"""Tables that are too wide or too long for a page, and labels in other alphabets."""

import re
import shutil
import subprocess

import docx
import pytest

from svybayes import Table
from svybayes.tables import with_interval

EUROPEAN = [chr(code) for code in (*range(0x21, 0x7F), *range(0xA1, 0x180))]
LETTERS = [x for x in EUROPEAN if x not in "ĦħĸĿŀŉŦŧſ"] + list("–—‘’“”„…†‡•‰€™−∞≤≥≈≠șțȘȚαβμχΔΩ")


def grid(rows, columns, label="Region"):
    return Table(
        [label, *(f"Group {j}\nPer cent (95% CI)" for j in range(columns))],
        [
            [f"{label} {i}", *(with_interval(100 * i + j, -1, 9999, 1) for j in range(columns))]
            for i in range(rows)
        ],
        indented=[1],
        spanners=["", *(f"The survey of the year {2000 + j // 2}" for j in range(columns))],
        title="Table 1. A title",
        notes=["A note. " * 40],
    )


def test_word_splits_a_wide_table_and_loses_no_cell(tmp_path):
    table = grid(2, 70)
    table.save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    section = document.sections[0]
    room = section.page_width - section.left_margin - section.right_margin
    for part in document.tables:
        assert sum(column.width for column in part.columns) <= 1.001 * room
        assert part.rows[-1].cells[0].text == "Region 1"
    cells = [cell.text for part in document.tables for cell in part.rows[-1].cells[1:]]
    assert cells == [cell.replace("-", "−") for cell in table.rows[-1][1:]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is optional")
@pytest.mark.parametrize("options", ["10pt", "12pt", "11pt,twocolumn"])
def test_latex_compiles_with_booktabs_alone_and_fits_the_page(tmp_path, options):
    letters = [[" ".join(LETTERS[i : i + 12]), "1"] for i in range(0, len(LETTERS), 12)]
    long_label = "WOMEN AND MEN WHO HAVE " * 3 + "a_name_that_has_no_space_in_it_at_all" * 2
    tables = [grid(3, count) for count in (1, 2, 3, 4, 30)]
    tables += [grid(130, 2), grid(20, 3, long_label), Table(["Letters", "n"], letters)]
    for number, table in enumerate(tables):
        table.save(tmp_path / f"t{number}.tex")
    body = "".join(rf"\input{{t{number}}}\clearpage" for number in range(len(tables)))
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}"
    (tmp_path / "d.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "d.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace").stdout
    assert "Transcript written" in log
    assert not re.findall(r"(?m)^! .*|Overfull.*|Float too large.*", log)


def test_latex_continues_a_table_and_loses_no_cell(tmp_path):
    grid(130, 8).save(tmp_path / "t.tex")
    source = (tmp_path / "t.tex").read_text("ascii")
    found = re.findall(r"\{([\d,]+)\.0[ }]", source)
    expected = [100 * i + j for i in range(130) for j in range(8)]
    assert sorted(int(x.replace(",", "")) for x in found) == expected
    assert source.count("(continued)") == source.count(r"\toprule") - 1 > 4


def test_latex_leaves_other_alphabets_as_they_are_and_says_what_they_need(tmp_path):
    names = ["Москва", "Αθήνα", "東京", "Hà Nội"]
    Table(["Region", "n"], [[name, "1"] for name in names]).save(tmp_path / "t.tex")
    source = (tmp_path / "t.tex").read_text("utf-8")
    assert all(name in source for name in names[:3])
    assert "LuaLaTeX" in source.splitlines()[1]
