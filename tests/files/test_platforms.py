import csv

import openpyxl
import pytest

from svybayes import InputError, read_table

ANSWERS = [[1000 + i, 20 + i, ["Yes", "No"][i % 2], ["Bus", ""][i % 3 > 0]] for i in range(20)]
QUESTIONS = ["Response ID", "Your age,\nin years?" + "\n" * 120, "Do you cycle?", "Travel - Bus"]
QUALTRICS = [["ResponseId", "Q1", "Q2", "Q3_1"], QUESTIONS]
IMPORT_IDS = [f'{{"ImportId":"QID{i}"}}' for i in range(4)]


@pytest.fixture(params=["csv", "xlsx"])
def read_export(request, tmp_path):
    def read(header, **options):
        path = tmp_path / f"export.{request.param}"
        if request.param == "csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(header + ANSWERS)
        else:
            book = openpyxl.Workbook()
            for row in header + ANSWERS:
                book.active.append(row)
            book.save(path)
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "header", [QUALTRICS, [*QUALTRICS, IMPORT_IDS], [["Wave 2"], [], *QUALTRICS, [], IMPORT_IDS]]
)
def test_qualtrics_questions_become_labels_and_no_respondents(read_export, header):
    frame = read_export(header, columns=["Q1", "Q2"])
    assert frame["Q1"].tolist() == list(range(20, 40))
    assert frame["Q2"].tolist() == ["Yes", "No"] * 10
    assert frame.attrs["labels"] == {"Q1": "Your age, in years?", "Q2": "Do you cycle?"}


@pytest.mark.parametrize(
    ("questions", "parts", "names"),
    [
        (["Age", "Cycle", "Bus"], ["Open-Ended Response", "Response", "Response"], None),
        (["Age", "Use", ""], ["Response", "Cycle", "Bus"], ["Age", "Use - Cycle", "Use - Bus"]),
    ],
)
def test_surveymonkeys_two_rows_become_one(read_export, questions, parts, names):
    frame = read_export([["Respondent ID", *questions], ["", *parts]])
    assert list(frame) == ["Respondent ID", *(names or questions)]
    assert frame["Age"].tolist() == list(range(20, 40))


def test_surveymonkeys_header_is_known_without_its_ids(read_export):
    frame = read_export([["Code", "Age", "Cycle", "Bus"], ["", "Open-Ended Response", "", ""]])
    assert frame["Age"].tolist() == list(range(20, 40))


@pytest.mark.parametrize("title", [["Wave 2"], ["", "Wave 2"]])
def test_a_title_within_a_header_names_no_column(read_export, title):
    parts = ["", "Open-Ended Response", "Response", "Response"]
    frame = read_export([["Respondent ID", "Age", "Cycle", "Bus"], title, parts])
    assert list(frame) == ["Respondent ID", "Age", "Cycle", "Bus"]
    assert frame["Age"].tolist() == list(range(20, 40))


def test_a_first_respondent_with_no_id_is_kept(read_export):
    assert len(read_export([["Respondent ID", "Age", "Cycle", "Bus"], ["", 19, "No", "Bus"]])) == 21


def test_two_further_rows_of_an_unknown_header_are_refused(read_export):
    header = [
        ["id", "a", "b", "c"],
        ["Person", "Age", "Cycles", "Bus"],
        ["none", "years", "-", "-"],
    ]
    with pytest.raises(InputError, match="line 2 has words"):
        read_export(header)
