"""Every tutorial is a notebook that a reader can run with the library and the data alone."""

import ast
import code
import re
from pathlib import Path

import jupytext
import pytest

from svybayes.engine.programs import example_program

FOLDER = Path(__file__).parents[2] / "book" / "tutorials"
CELLS = {path.stem: jupytext.read(path).cells for path in sorted(FOLDER.glob("*.py"))}
tutorials = pytest.mark.parametrize("name", CELLS)


def shown(name):
    """The code that the reader gets. Only the last cell may be kept back, to quote numbers."""
    *cells, last = CELLS[name]
    cells += [] if "quotes" in last.metadata.get("tags", []) else [last]
    return [cell.source for cell in cells if cell.cell_type == "code"]


class Prompt(code.InteractiveConsole):
    """Reads lines as Python's prompt does, and runs none."""

    def runcode(self, code):
        pass

    def showsyntaxerror(self, *arguments, **options):
        raise

    def paste(self, text):
        for line in [*text.splitlines(), ""]:
            unfinished = self.push(line)
        assert not unfinished


@pytest.mark.parametrize("text", ["for i in x:\n    f(i)\ng()", "def f():\n    g()\n\n    h()"])
def test_the_prompt_refuses_what_pythons_does(text):
    with pytest.raises(SyntaxError):
        Prompt().paste(text)


@tutorials
def test_each_cell_can_be_pasted_at_a_prompt(name):
    for source in shown(name):
        Prompt().paste(source)


@tutorials
def test_the_readers_code_needs_nothing_of_the_book(name):
    assert not re.findall(r"svybayes\.studies|publish\(|\.\./", "\n".join(shown(name)))


@tutorials
def test_no_file_left_by_an_earlier_run_stops_it(name):
    """A reader runs a tutorial again, or the next one, in the same folder."""
    for call in ast.walk(ast.parse("\n".join(shown(name)))):
        function = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
        if function == "sb.write_results":  # it never overwrites, so each run needs a new name
            assert not isinstance(call.args[1], ast.Constant)
        elif function.endswith((".save", ".save_tables")) and not function.startswith("figure"):
            assert "overwrite=True" in ast.unparse(call)


@tutorials
def test_it_runs_and_has_every_number_that_it_quotes(name, tutorial, page):
    quotes = re.findall(r"\{glue:text\}`(\w+):?([^`]*)`", page(f"tutorials/{name}.py").text)
    published = tutorial(name).published
    assert {key for key, _ in quotes} == set(published)
    assert "nan" not in " ".join(format(published[key], style) for key, style in quotes)


def test_the_program_in_the_tutorial_is_the_example_that_ships(tutorial):
    assert tutorial("own_program").code == example_program("shares").read_text("utf-8")


def test_the_mixed_model_estimates_counties_better_than_their_own_schools_do(tutorial):
    reader = tutorial("small_areas")
    assert (len(reader.means), reader.means["n"].sum()) == (57, 200)
    errors = reader.published
    assert errors["multilevel"] < errors["area_level"] < errors["direct"]


def test_poststratifying_raises_new_yorks_share_of_democrats(tutorial):
    quoted = tutorial("mrp").published
    assert quoted["raw"] < quoted["state"]
    assert quoted["width"] < quoted["direct_width"]


def test_pisas_slope_within_schools_is_a_small_part_of_that_between_them(tutorial):
    quoted = tutorial("pisa").published
    assert 0 < 5 * quoted["within"] < quoted["context"]
