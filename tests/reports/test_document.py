"""save_tables, read back from each format."""

import docx
import numpy as np
import openpyxl
import pandas as pd
import plotnine as p9
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

import svybayes as sb
from svybayes.tables import bracketed, fixed, footnoted, p_value, with_interval

TITLES = ["Table S1. =Means <b>", "Table S2. Contrasts", "Figure 1. <i>Points</i>"]


@pytest.fixture(scope="module")
def means():
    frame = pd.DataFrame({"y": np.cos(range(60)), "g": ["=a", "b"] * 30, "w": 1.0})
    return sb.mean("y", sb.Design(frame, "w"), by="g")


@pytest.fixture(scope="module")
def exhibits(means):
    figure = Figure((2, 1))
    figure.add_subplot().plot([0, 1])
    return dict(zip(TITLES, [means, means.contrast("g[b] - `g[=a]`"), figure], strict=True))


def test_word(exhibits, means, tmp_path):
    sb.save_tables(exhibits, tmp_path / "all.docx")
    document = docx.Document(tmp_path / "all.docx")
    assert [p.text for p in document.paragraphs if p.text in TITLES] == TITLES
    assert [cell.text for cell in document.tables[0].columns[0].cells] == ["g", "=a", "b"]
    (picture,) = document.inline_shapes
    assert (len(document.sections), picture.width.inches) == (3, pytest.approx(2))


def test_a_workbook_has_numbers_under_its_contents(exhibits, means, tmp_path):
    sb.save_tables(exhibits, tmp_path / "all.xlsx")
    book = openpyxl.load_workbook(tmp_path / "all.xlsx")
    links = [cell.hyperlink.location for cell in book["Contents"]["A"][1:]]
    assert links == [f"'{name}'!A1" for name in book.sheetnames[1:]]
    assert book.sheetnames[1:4] == ["Table S1", "Table S2", "Figure 1"]
    expected = means.summary().loc[0, ["g", "n", "estimate", "lower", "upper", "design_se"]]
    assert [cell.value for cell in book["Table S1"][3]] == pytest.approx(expected.tolist())
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}
    assert len(book["Figure 1"]._images) == 1


def test_the_formats_of_a_workbook_draw_the_cells(tmp_path):
    cells = [
        with_interval(1234.5, -0.04, np.inf, 1),
        footnoted(bracketed(fixed(-2, 0), fixed(-0.5)), "Few."),
        p_value(1e-5),
    ]
    table = sb.Table(["", "a", "b", "P"], [["x", *cells]]).with_footnotes()
    table.save(tmp_path / "t.xlsx")
    row = openpyxl.load_workbook(tmp_path / "t.xlsx")["Table"][2][1:]
    assert [(cell.value, cell.number_format) for cell in row] == [
        (1234.5, "#,##0.0"),
        (-0.04, '"("0.0", ";"("0.0", "'),
        ("∞)", "@"),
        (-2, "0"),
        (-0.5, '"("0.00") [1]";"("-0.00") [1]"'),
        (1e-5, '[<0.001]"<0.001";0.000'),
    ]


def test_html(exhibits, tmp_path):
    sb.save_tables(exhibits, tmp_path / "all.html")
    page = BeautifulSoup((tmp_path / "all.html").read_text("utf-8"), "html.parser")
    assert [link.text for link in page.nav("a")] == TITLES
    assert (len(page("table")), page.img["alt"], page(["b", "i"])) == (2, TITLES[2], [])


@pytest.mark.parametrize("ending", ["docx", "xlsx", "html", "tex"])
def test_a_failed_save_leaves_the_old_file(exhibits, means, tmp_path, ending):
    sb.save_tables([means], path := tmp_path / f"all.{ending}")
    before = path.read_bytes()
    broken = p9.ggplot(pd.DataFrame({"x": [1]}), p9.aes("x", "absent")) + p9.geom_point()
    failures = [([means], False), ([means, "text"], True), ([means, broken], True)]
    for items, overwrite in failures + [(exhibits, True)] * (ending == "tex"):
        with pytest.raises((sb.InputError, p9.exceptions.PlotnineError)):
            sb.save_tables(items, path, overwrite=overwrite)
        assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
