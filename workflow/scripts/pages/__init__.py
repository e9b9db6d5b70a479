"""Complete the book's pages before Sphinx reads them, and its notebooks afterwards."""

import re
from pathlib import Path
from typing import Any

import nbformat
import yaml

from pages.downloads import write_download
from pages.examples import with_outputs
from pages.minus import set_minus_signs
from pages.needs import describe_needs, install_commands
from pages.provenance import describe_run
from pages.settings import describe_settings
from pages.signatures import describe_types


def fill_pages(book: Path, job: Any) -> None:
    """In a staged copy of book/, fill in each ``{{ name }}``, run the examples, and index."""
    repository = job.params.config["repository"]
    parts = (
        describe_run(job.input.notebooks, job.params.config)
        | describe_settings(job.params.schema)
        | install_commands(repository)
        | {"types": describe_types((book / "reference" / "api.md").read_text("utf-8"))}
    )
    for page in sorted(book.rglob("*.md")):
        name = str(page.relative_to(book.parent))
        text = with_outputs(page.read_text("utf-8"), name, page.parent)
        text = re.sub(r"\{\{ (\w+) \}\}", lambda part: parts[part[1]], text)
        page.write_text(text, "utf-8")
    for chapter in job.params.chapters:
        if chapter["tutorial"]:
            needs = describe_needs(chapter, repository)
            box = f"```{{admonition}} To run this tutorial\n:class: tip\n\n{needs}\n```"
            _surround_opening(book / f"{chapter['page']}.ipynb", after=box)
    for name, phrases in yaml.safe_load((book / "_search.yml").read_bytes()).items():
        entries = "".join(f"   {phrase}\n" for phrase in phrases)
        for page in book.glob(f"{name}.*"):
            _surround_opening(page, before=f"```{{eval-rst}}\n.. index::\n{entries}```")


def _surround_opening(page: Path, before: str = "", after: str = "") -> None:
    """Add Markdown round a notebook's first cell, or round a whole page of Markdown."""
    if page.suffix == ".md":
        page.write_text(f"{before}\n\n{page.read_text('utf-8')}\n{after}", "utf-8")
    else:
        notebook = nbformat.read(page, as_version=4)
        notebook.cells[0].source = f"{before}\n\n{notebook.cells[0].source}\n\n{after}"
        nbformat.write(notebook, page)


def finish_chapters(html: Path, job: Any) -> None:
    """In the built book, mend each chapter's page and make a notebook of it for Jupyter."""
    for chapter in job.params.chapters:
        page = html / f"{chapter['page']}.html"
        set_minus_signs(page)
        notebook = html / "_sources" / f"{chapter['page']}.ipynb"
        write_download(page, notebook, chapter, job.params.config)
