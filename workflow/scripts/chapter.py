"""Execute a chapter's notebook or, if its data are missing, say so and show no results."""

import json
import os
import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

# JupyterLab installs this parser of addresses. jsonschema then imports it, which takes as long as
# all of a job's other imports, although no notebook needs it.
sys.modules["rfc3987_syntax"] = None

import jupytext
import nbformat
import papermill
from jobs import logger, start_log
from traitlets.config import Config
from watching import digests

from svybayes.studies.tutorials import readers_folder

LEFT_OUT = "*A paragraph is left out, because this build's settings do not give its results.*"
ROOT = Path.cwd()  # which a tutorial leaves, to run in a folder of its own
WATCHING = ROOT / "workflow/scripts/watching.py"
WATCH = """import gc as _gc, json as _json, runpy as _runpy
_watcher = _runpy.run_path({script!r})["Watcher"]({root!r})"""
REPORT = """with open({file!r}, "w") as _file:
    _json.dump(_watcher.unlisted({listed!r}), _file)
_gc.freeze()  # spares a search for garbage on the way out"""


def execute(notebook: nbformat.NotebookNode, folder: Path) -> nbformat.NotebookNode:
    """Run the notebook in the folder, with the configuration's parameters."""
    with tempfile.TemporaryDirectory() as scratch:
        # The kernel is another process, so a first and a last cell watch what it uses.
        used = Path(scratch, "used.json")
        first = WATCH.format(script=str(WATCHING), root=str(ROOT))
        last = REPORT.format(file=str(used), listed=list(map(str, snakemake.input)))
        watch, report = (
            nbformat.v4.new_code_cell(source, metadata={"tags": ["watching"]})
            for source in (first, last)
        )
        notebook.cells = [watch, *notebook.cells, report]
        # Socket files, because kernels that start together can pick the same free TCP port.
        manager = Config(transport="ipc", ip=str(Path(scratch, "kernel")))
        executed = papermill.execute_notebook(
            notebook,
            None,
            parameters=snakemake.params.parameters,
            cwd=folder,
            progress_bar=False,
            extra_arguments=["--log-level=CRITICAL"],  # the kernel calls its own shutdown an error
            config=Config(KernelManager=manager),
        )
        with chdir(ROOT):
            record.unlisted |= digests(json.loads(used.read_bytes()), record.started)
    executed.cells = [cell for cell in executed.cells if "watching" not in cell.metadata.tags]
    return executed


def without_results(cells: list[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    """Keep a tutorial's code, unexecuted, and the prose that leads up to it.

    Of a passage that quotes results or points to them, only the headings are kept.
    """
    kept = []
    for cell in cells:
        if "quotes" in cell.metadata.setdefault("tags", []):
            continue
        if cell.cell_type == "markdown" and re.search(r"\{glue|\{numref\}", cell.source):
            cell.source = "\n\n".join(re.findall(r"^##+ .*", cell.source, re.MULTILINE))
        if cell.source.strip():
            kept.append(cell)
    while kept and kept[-1].cell_type != "code":  # the conclusions
        kept.pop()
    return kept


def lay_out(cell: nbformat.NotebookNode, tutorial: bool) -> None:
    """Show a tutorial's code. Other chapters are read for their figures, so theirs is folded."""
    tags = cell.metadata.tags
    for output in [output for output in cell.outputs if output.get("name") == "stderr"]:
        logger.info("%s", output.text)  # a fit's progress
        cell.outputs.remove(output)
    if "alt" in cell.metadata:
        cell.metadata.mystnb = {"image": {"alt": cell.metadata.pop("alt")}}
    if "quotes" in tags:
        tags.append("remove-cell")
    elif not tutorial and "lesson" not in tags:
        if {"parameters", "injected-parameters"} & set(tags):
            cell.metadata.mystnb = {"code_prompt_show": "Show the parameters"}
        tags += ["hide-input", "remove-output"]


def leave_out_absent(notebook: nbformat.NotebookNode) -> None:
    """Replace each paragraph that quotes a result which these settings did not give."""
    absent = [
        output.metadata.scrapbook.name
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if output.get("data", {}).get("application/papermill.record/text/plain") == "nan"
    ]
    if not absent:
        return
    quote = re.compile(rf"\{{glue:text\}}`({'|'.join(map(re.escape, absent))})[:`]")
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            paragraphs = cell.source.split("\n\n")
            cell.source = "\n\n".join(
                LEFT_OUT if quote.search(text) and "```" not in text else text
                for text in paragraphs
            )


record = start_log(snakemake)
notebook = jupytext.read(snakemake.input.notebook)
notebook.metadata = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
}
# Otherwise a kernel called python3 in the user's home folder could be chosen first.
os.environ["JUPYTER_PATH"] = str(Path(sys.prefix, "share", "jupyter"))

if snakemake.params.missing:
    notice = [
        "```{warning}\nThis chapter has no results, because a data file is missing.",
        *snakemake.params.missing,
        "Then build the book again: only this chapter will run.\n```",
    ]
    # The title and the question, without any later section, which may quote results.
    opening = notebook.cells[0].source.partition("\n## ")[0]
    notebook.cells[0].source = notebook.cells[0].source.removeprefix(opening).strip()
    # A reader who has the file can still run a tutorial, whose code needs nothing of the book's.
    steps = without_results(notebook.cells) if snakemake.params.tutorial else []
    heads = map(nbformat.v4.new_markdown_cell, [opening, "\n\n".join(notice)])
    notebook.cells = [*heads, *steps]
elif snakemake.params.tutorial:
    with readers_folder({path.name: path for path in map(Path, snakemake.input.data)}) as folder:
        os.environ["SVYBAYES_DATA"] = str(folder)  # so that nothing is downloaded again
        notebook = execute(notebook, folder)
else:
    notebook = execute(notebook, Path(snakemake.input.notebook).parent)

leave_out_absent(notebook)
for cell in notebook.cells:
    if cell.cell_type == "code":
        lay_out(cell, snakemake.params.tutorial)
nbformat.write(notebook, snakemake.output.notebook)
