"""Stacked tables keep every cell, under the right heading and with the right notes."""

import pandas as pd
import pytest

import svybayes as sb
from svybayes import Table
from svybayes.tables import fixed, footnoted


def small(stub, years, notes=(), footnote=""):
    rows = [[x, *(footnoted(fixed(y, 0), footnote) for y in years)] for x in ("a", "b")]
    return Table([stub, *map(str, years)], rows, title="Smokes", notes=notes).with_footnotes()


def test_columns_are_matched_by_their_headings():
    table = sb.stack([small("Region", [1, 3]), small("Wealth", [2, 3, 4])])
    assert (table.title, table.header) == ("Smokes", ["", "1", "2", "3", "4"])
    assert [row[0] for row in table.rows] == ["Region", "a", "b", "Wealth", "a", "b"]
    assert [table.rows[1][1:], table.rows[5][1:]] == [["1", "", "3", ""], ["", "2", "3", "4"]]
    assert (table.depths(), list(table.headings)) == ([0, 1, 1, 0, 1, 1], [0, 3])


def test_footnotes_are_numbered_afresh_and_notes_say_whose_they_are():
    first, second = small("", [1], ["All.", "Own."], "Few."), small("", [1], ["All."], "Wide.")
    table = sb.stack({"Men": first, "Women": second})
    assert [row[1] for row in table.rows] == ["", "1 [1]", "1 [1]", "", "1 [2]", "1 [2]"]
    assert table.notes == ["[1] Few.", "[2] Wide.", "All.", "Men: Own."]
    twice = sb.stack({"Later": second, "Both": table})
    assert twice.notes[:2] == ["[1] Wide.", "[2] Few."]
    assert twice.depths()[3:6] == [0, 1, 2]


def test_a_lone_row_keeps_its_label_and_a_shared_footer_comes_once():
    def model(label, n):
        return Table(["", "OR"], [[label, "1.2"], ["Observations", n]], footer=1)

    same = sb.stack({"Age, in years": model("age", "9"), "Men": model("Me", "9")})
    assert [row[0] for row in same.rows] == ["Age, in years", "Men: Me", "Observations"]
    other = sb.stack({"Men": model("age", "9"), "Women": model("age", "8")})
    assert [row[1] for row in other.rows] == ["", "1.2", "9", "", "1.2", "8"]


@pytest.mark.parametrize("given", [[], "table", [1], [pd.DataFrame()]])
def test_refusals(given):
    with pytest.raises(sb.InputError, match="stack"):
        sb.stack(given)


def test_a_note_of_a_table_with_no_heading_marks_its_rows():
    table = sb.stack([small("", [1], ["All."]), small("", [1], ["All.", "Adjusted."])])
    assert [row[0] for row in table.rows] == ["a", "b", "a [1]", "b [1]"]
    assert table.notes == ["[1] Adjusted.", "All."]
