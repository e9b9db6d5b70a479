"""Notebooks' parameters drive their studies, in the book and in Jupyter."""

import json
import re
import subprocess

import nbformat
import pandas as pd

NOTEBOOK = "book/first_talk/three_stage.py"
# Run All, after two edits to the parameters.
RUN_ALL = """
import nbclient, nbformat
from workflow.lab import copy_notebooks
from workflow.sources import use_this_folder

use_this_folder()
assert copy_notebooks() == []
file = "notebooks/first_talk/three_stage.ipynb"
notebook = nbformat.read(file, 4)
[cell] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
cell.source += "\\nsizes = range(100, 301, 200)\\nprior = 1 + 1.5"
nbclient.execute(notebook, cwd="notebooks/first_talk")
nbformat.write(notebook, file)
assert list(map(str, copy_notebooks())) == [file]
"""


def replacing(**values):
    def change(text):
        for name, value in values.items():
            text = re.sub(rf"(?m)^{name} = .*", f"{name} = {value}", text)
        return text

    return change


def test_a_parameter_reruns_just_what_it_needs(built):
    with (
        built.edited(NOTEBOOK, replacing(prior="5 / 2")),
        built.edited("book/first_talk/partitions.py", replacing(units="2**6")),
        built.edited("book/second_talk/graphics.py", replacing(ellipse_level="1 - 0.05")),
    ):
        assert set(built.plan()) == {
            ("fit", "three_stage"),
            ("summarise", "three_stage"),
            ("analyse", "deviations"),
            *(("notebook", name) for name in ("three_stage", "partitions", "graphics")),
            ("book", ""),
        }


def test_an_unusable_parameter_is_refused_with_its_notebooks_name(unbuilt, tmp_path):
    checkout = unbuilt.copy(tmp_path)
    for value, reason in [
        ("-1", "-1 is not flat, default, or the standard deviation"),
        ("undefined", "cannot be worked out"),
        ("1 +", "is not Python"),
    ]:
        with checkout.edited(NOTEBOOK, replacing(prior=value)):
            refusal = checkout.snakemake("--dry-run", succeeds=False)
        assert NOTEBOOK in refusal
        assert reason in refusal


def test_a_chapter_builds_on_some_of_its_scenarios(built, tmp_path):
    checkout = built.copy(tmp_path)
    config = ["notebooks={coverage: {scenarios: [DE5, PPS1], with_stan: 0}}"]
    checkout.snakemake("results/notebooks/coverage.ipynb", config=config)
    notebook = nbformat.read(checkout.path("results/notebooks/coverage.ipynb"), 4)
    assert "Stan fitted none" in json.dumps(notebook)
    text = "".join(cell.source for cell in notebook.cells)
    assert "`de5:.0%`" in text
    assert "`spps1:.0%`" not in text
    assert "A paragraph is left out" in text


def test_run_all_in_jupyter_reruns_the_study_and_replaces_its_figures(built, tmp_path):
    checkout = built.copy(tmp_path)
    subprocess.run(
        [checkout.python, "-c", RUN_ALL], cwd=checkout.root, env=checkout.environment, check=True
    )
    summary = pd.read_csv(checkout.path("results/three_stage/summary.csv"))
    assert set(summary["size"]) == {100, 300}

    def shown(folder):
        notebook = nbformat.read(checkout.path(f"{folder}/first_talk/three_stage.ipynb"), 4)
        assert "attachment:" not in json.dumps(notebook)
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return [output.data.get("text/markdown", "a figure") for output in outputs]

    before, after = shown("results/book/_sources"), shown("notebooks")
    assert [text == "a figure" for text in before] == [True, True, False, False]
    assert after[:2] == before[:2]
    assert len(after) == len(before)
    assert " 300 " in after[2]
    assert " 300 " not in before[2]
