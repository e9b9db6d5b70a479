"""The paper's tutorial is short, and its tables hold what the raw files do."""

from pathlib import Path

import jupytext

NOTEBOOK = Path(__file__).parents[2] / "book" / "tutorials" / "paper.py"


def test_the_analysis_is_under_seventy_lines():
    *cells, _ = (cell.source for cell in jupytext.read(NOTEBOOK).cells if cell.cell_type == "code")
    assert len([line for cell in cells for line in cell.splitlines() if line]) < 70


def test_the_paper_is_one_word_file(tutorial):
    assert "paper.docx" in tutorial("paper").written


def test_the_tables_count_the_cohort(tutorial):
    made = tutorial("paper")
    rows = made.mood.set_index("SEQN").filter(regex="DPQ0[1-9]0").dropna()
    adults = made.files[0].query("RIDAGEYR >= 20")["SEQN"]
    dead = made.deaths.set_index("SEQN")["dead"].reindex(rows.index.intersection(adults)).dropna()
    counts = {row[0]: row[1] for row in made.table2.rows}
    assert [counts["Observations"], counts["Events"]] == [f"{len(dead):,}", f"{dead.sum():.0f}"]
    assert made.table3.data.groupby("variable")["events"].sum().eq(dead.sum()).all()


def test_everyone_was_followed_for_four_years(tutorial):
    assert tutorial("paper").cohort.frame.query("dead == 0")["months"].min() >= 48
