"""Tables of results at a prompt, where pandas would print ``term ... note``."""

import re

import pandas as pd
import pytest

import svybayes as sb
from svybayes.frames.results import ResultFrame


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pd.option_context("display.max_columns", 0):
        yield


@pytest.fixture(scope="module")
def design():
    return sb.Design(sb.example_survey(), "weight", strata="stratum", psu="psu")


@pytest.fixture(scope="module")
def fit(design):
    return sb.fit("highbp ~ age + education * sex", design, family="bernoulli")


TABLES = {
    "summary": lambda fit, design: fit.summary(),
    "rounded": lambda fit, design: fit.summary(against=0).round(3),
    "ratios": lambda fit, design: fit.ratios(),
    "contrast": lambda fit, design: fit.contrast("2 * age"),
    "curve": lambda fit, design: fit.curve("age", points=[30, 60]),
    "effects": lambda fit, design: fit.marginal_effects(),
    "means": lambda fit, design: fit.means("education"),
    "descriptive": lambda fit, design: sb.mean("bmi", design, by=["region", "sex"]).summary(),
}


@pytest.mark.parametrize("name", TABLES)
def test_80_columns_show_the_estimates_and_intervals_and_name_the_rest(name, fit, design):
    table = TABLES[name](fit, design)
    text = repr(table)
    assert max(map(len, text.splitlines())) < 80
    assert "..." not in text
    shown = [float(number) for number in re.findall(r"-?\d+\.\d+", text)]
    for value in table[["estimate", "lower", "upper"]].to_numpy().ravel():
        assert pytest.approx(value, abs=1e-6) in shown
    assert set(table.columns) - set(re.findall(r"\w+", text)) <= {"note"}


def test_a_note_goes_below_with_its_rows():
    note = "not estimable: " + "a long reason " * 8
    table = ResultFrame(
        {"term": list("abc"), "estimate": [0.5, 1.5, 2.5], "note": [note, "", note]}
    )
    text = " ".join(repr(table).split())
    assert text == f"term estimate 0 a 0.5 1 b 1.5 2 c 2.5 Note on rows 0, 2: {note.strip()}"


def test_a_long_table_loses_rows_as_any_frame_does():
    table = ResultFrame({"estimate": range(1000), "note": [f"{i} " * 40 for i in range(1000)]})
    assert len(repr(table).splitlines()) < 30
    assert "further notes" in repr(table)


def test_a_wide_terminal_or_the_users_option_shows_everything(fit, monkeypatch):
    table = fit.summary()
    with pd.option_context("display.max_columns", None):
        assert repr(table) == repr(pd.DataFrame(table))
    monkeypatch.setenv("COLUMNS", "300")
    assert repr(table) == pd.DataFrame(table).to_string()


def test_printing_changes_neither_the_table_nor_pandass_options(fit):
    table, width = fit.summary(), pd.get_option("display.width")
    before = table.to_csv()
    repr(table)
    assert table.to_csv() == before
    assert (pd.get_option("display.width"), pd.get_option("display.max_columns")) == (width, 0)
