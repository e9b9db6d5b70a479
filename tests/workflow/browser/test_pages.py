"""Every page of the book. ``pytest tests/workflow/browser --book FOLDER`` reads a built one."""

import re
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup

import svybayes
from svybayes import plots, populations, sampling

KINDS = [
    *("link", "anchor", "image", "mathematics", "traceback"),
    *("script", "network", "path", "overflow", "hint"),
]


@pytest.fixture(scope="module")
def faults(book, find_faults):
    return find_faults(book)


@pytest.mark.parametrize("kind", KINDS)
def test_no_page_has_a_fault(faults, kind):
    assert not faults[kind], "\n".join(faults[kind])


def test_each_notebook_has_its_code_and_prose_that_jupyter_can_show(book):
    files = sorted(book.glob("_sources/**/*.ipynb"))
    assert {"partitions", "coverage", "nhanes2"} <= {file.stem for file in files}
    for file in files:
        page = book / file.relative_to(book / "_sources").with_suffix(".html")
        assert f'{file.relative_to(book).as_posix()}"' in page.read_text("utf-8")
        notebook = nbformat.read(file, as_version=4)
        nbformat.validate(notebook)
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        assert "To run this" in prose, file
        assert not re.findall(r"\{[\w:]+\}`|```\{", prose), file
        attached = {name for cell in notebook.cells for name in cell.get("attachments", {})}
        assert set(re.findall(r"\(attachment:(.+?)\)", prose)) == attached, file
    notebook = (book / "_sources/first_talk/partitions.ipynb").read_text("utf-8")
    assert "image/png" in notebook
    assert "attachment:" not in notebook  # or running it would show each figure twice
    assert re.search(r"rest on \*\*\d+ replications", notebook)


def test_the_download_button_saves_the_notebook_of_a_page_opened_from_disk(book, browser):
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto((book / "tutorials/nhanes2.html").as_uri())
        tab.get_by_label("Download this page").click()
        with tab.expect_download() as started:
            tab.locator(".btn-download-source-button").click()
        assert started.value.suggested_filename == "nhanes2.ipynb"
        saved = started.value.path().read_text("utf-8")
    assert saved == (book / "_sources/tutorials/nhanes2.ipynb").read_text("utf-8")
    assert "sb.fit(" in saved
    assert "publish" not in saved


@pytest.mark.parametrize("module", [svybayes, plots, populations, sampling])
def test_every_public_function_and_class_is_in_the_api_reference(book, module):
    page = (book / "reference/api.html").read_text("utf-8")
    public = {name: getattr(module, name) for name in module.__all__}
    assert not [
        name
        for name, value in public.items()
        if callable(value)
        and all(f'id="{home}.{name}"' not in page for home in (module.__name__, value.__module__))
    ]


def test_the_api_reference_defines_every_type_of_ours_that_it_names(book):
    source = "".join(file.read_text("utf-8") for file in Path(*svybayes.__path__).rglob("*.py"))
    ours = set(re.findall(r"^(?:class|type) (\w+)", source, re.MULTILINE))
    page = BeautifulSoup((book / "reference/api.html").read_text("utf-8"), "html.parser")
    defined = {entry["id"].rpartition(".")[2] for entry in page.select("dt.sig[id]")}
    named = {word.get_text().strip() for word in page.select(".field-list em, dt.sig .pre")}
    assert "PriorChoice" in named
    assert not named & ours - defined
