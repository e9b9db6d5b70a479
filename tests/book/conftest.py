"""Follow a page of the book as its reader would, typing what it shows."""

import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import jupytext
import pandas as pd
import pytest

from svybayes.studies.tutorials import readers_folder
from workflow import declarations

ROOT = Path(__file__).parents[2]
BOOK = ROOT / "book"
FENCE = re.compile(r"^```(python|bash)(?: run)?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Page:
    text: str

    def section(self, heading):
        """The page's opening, then one section."""
        opening, *sections = self.text.split("\n## ")
        return Page(opening + next(text for text in sections if text.startswith(heading)))

    def run_python(self):
        """Run the blocks of Python from top to bottom, and return the names that they made."""
        names = {}
        for kind, body in FENCE.findall(self.text):
            if kind == "python":
                exec(body, names)
        return names

    def run_command(self):
        """Run the one command, and return its table."""
        [command] = [body for kind, body in FENCE.findall(self.text) if kind == "bash"]
        program, *arguments = shlex.split(command.replace("\\\n", ""))
        options = ["--format", "csv", *(["--cores", "1"] if arguments[0] == "fit" else [])]
        line = [Path(sys.executable).with_name(program), *arguments, *options]
        result = subprocess.run(line, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return pd.read_csv(StringIO(result.stdout))


@pytest.fixture(scope="session")
def page():
    """A function from a page's file to its prose."""

    def read(name):
        cells = jupytext.read(BOOK / name).cells if name.endswith(".py") else None
        if cells is None:
            return Page((BOOK / name).read_text("utf-8"))
        return Page("\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown"))

    return read


@pytest.fixture(scope="session")
def tutorial(page, data_file):
    """A function that runs a tutorial once, among the files that its rule file declares.

    It returns the names that the tutorial made, with the files it left (`written`), the names it
    quotes (`published`), and the table from its `svybayes` command (`printed`).
    """

    @cache
    def run(name):
        rules = ROOT / f"workflow/rules/studies/{name}.smk"
        declared = runpy.run_path(rules, vars(declarations) | {"CHAPTERS": {}})["CHAPTERS"][name]
        files = {file: data_file(file) for file in [*declared.data, *declared.fetched]}
        prose, names, published = page(f"tutorials/{name}.py"), {}, {}
        with readers_folder(files) as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("SVYBAYES_DATA", str(folder))
            patch.setattr(
                "svybayes.studies.pages.glue",
                lambda name, value, _: published.update({name: value}),
            )
            exec((BOOK / f"tutorials/{name}.py").read_text("utf-8"), names)
            written = {path.as_posix() for path in Path().rglob("*")}
            printed = prose.run_command() if "```bash\nsvybayes" in prose.text else None
        extras = {"written": written, "published": published, "printed": printed}
        return SimpleNamespace(**names | extras)

    return run
