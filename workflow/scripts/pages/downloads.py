"""Make the notebook that a reader downloads: its code, with the prose of the finished page.

Jupyter cannot show MyST's roles and directives. On the page, Sphinx has already turned them into
numbers, tables, figures and citations, so the prose is taken from there. Each figure
and table of results becomes the output of a cell in its place, so that running the notebook
replaces it.
"""

import base64
import json
import mimetypes
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from pages.needs import describe_needs

CELL = "\ue000"  # stands for a code cell in the page's text
SHOW = """from svybayes.studies.pages import show_in_place

show = show_in_place()  # each figure and table appears beside its caption"""
RERUN = """from svybayes.studies.rerun import rerun

# If you have changed the study's settings above, this runs what depends on them.
settings = dict(
{settings}
)
rerun("{name}", settings, scale="{scale}", seed={seed})"""

type Cell = nbformat.NotebookNode


class Prose(MarkdownConverter):
    """HTML to Markdown, with mathematics as Jupyter writes it."""

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        """Convert one element."""
        if "math" not in node.get_attribute_list("class"):
            return super().process_tag(node, parent_tags)
        number = node.select_one(".eqno")
        tag = rf" \tag{{{number.extract().get_text().strip('()')}}}" if number else ""
        tex = node.get_text().strip()[2:-2].strip()  # less \( and \), or \[ and \]
        return f"\n\n$$\n{tex}{tag}\n$$\n\n" if node.name == "div" else f"${tex}$"


def write_download(
    page: Path, file: Path, chapter: Mapping[str, Any], config: Mapping[str, Any]
) -> None:
    """Rewrite the notebook behind a page."""
    notebook = nbformat.read(file, as_version=4)
    was_run = any(cell.get("outputs") for cell in notebook.cells)  # not if its data are missing
    article = BeautifulSoup(page.read_text("utf-8"), "html.parser").select_one("article")
    code = _take_cells(article, notebook, page.parent)
    texts, images = _read_prose(article, page.parent)
    if not chapter["tutorial"]:  # whose page says how to run it
        needs = describe_needs(chapter, config["repository"])
        texts[0] = f"{texts[0].strip()}\n\n**To run this notebook**\n\n{needs}"
    cells = []
    for text, cell in zip(texts, [*code, None], strict=True):
        if text := text.strip():
            shown = {name: image for name, image in images.items() if f"attachment:{name}" in text}
            cells.append(nbformat.v4.new_markdown_cell(text, attachments=shown))
        if cell:
            tags = [tag for tag in cell.metadata.get("tags", []) if "parameters" in tag]
            cell.metadata = {"tags": tags}
            cells.append(cell)
    if code and not chapter["tutorial"]:
        place = max(number for number, cell in enumerate(cells) if not number or _tags(cell)) + 1
        cells[place:place] = _preparations(chapter, config)
    for number, cell in enumerate((c for c in cells if c.cell_type == "code"), start=1):
        cell.execution_count = number if was_run else None
    notebook.cells = cells
    notebook.metadata.pop("papermill", None)
    nbformat.write(notebook, file)
    # A page that is opened from disk can neither fetch a file nor download it. It can run a script.
    script = f"saveNotebook({json.dumps(file.name)}, {json.dumps(file.read_text('utf-8'))});"
    file.with_suffix(".ipynb.js").write_text(script, "utf-8")


def _tags(cell: Cell) -> list[str]:
    return cell.metadata.get("tags", [])


def _preparations(chapter: Mapping[str, Any], config: Mapping[str, Any]) -> list[Cell]:
    """Return the cells that follow a study's parameters."""
    sources = [SHOW]
    if chapter["settings"]:
        settings = "\n".join(f"    {name}={name}," for name in chapter["settings"])
        name = Path(chapter["page"]).name
        call = RERUN.format(
            name=name, settings=settings, scale=config["scale"], seed=config["seed"]
        )
        sources.insert(0, call)
    return list(map(nbformat.v4.new_code_cell, sources))


def _take_cells(article: Tag, notebook: nbformat.NotebookNode, folder: Path) -> list[Cell]:
    """Put `CELL` for each code cell and each published figure or table, and return their cells."""
    code = iter(
        cell
        for cell in notebook.cells
        if cell.cell_type == "code" and "remove-cell" not in _tags(cell)
    )
    cells, published = [], {}
    for element in article.select("div.cell, img:not(div.cell img), table:not(div.cell table)"):
        if element.name == "div":
            cell = next(code)
            if "remove-output" in _tags(cell):
                published |= {_content(output): output for output in cell.outputs}
                cell.outputs = []
        elif output := published.get(_content_on_page(element, folder)):
            shown = nbformat.v4.new_output("display_data", output.data)
            source = f'show("{output.metadata.scrapbook.name}")'
            cell = nbformat.v4.new_code_cell(source, outputs=[shown])
            if caption := element.find("caption"):
                element.insert_before(caption.extract())
                caption.name = "p"
        else:
            continue
        element.replace_with(CELL)
        cells.append(cell)
    return cells


def _content(output: nbformat.NotebookNode) -> bytes | str | None:
    """Return what identifies a published figure or table: its image, or its letters and digits."""
    if "scrapbook" not in output.get("metadata", {}):
        return None
    if "image/png" in output.data:
        return base64.b64decode(output.data["image/png"])
    return re.sub(r"\W", "", output.data.get("text/markdown", "")) or None


def _content_on_page(element: Tag, folder: Path) -> bytes | str:
    if element.name == "img":
        return (folder / element["src"]).read_bytes()
    return re.sub(r"\W", "", "".join(cell.get_text() for cell in element.select("th, td")))


def _read_prose(article: Tag, folder: Path) -> tuple[list[str], dict[str, dict[str, str]]]:
    """Return the Markdown before each code cell and after the last, and its images by name."""
    for link in article.select("a.headerlink"):
        link.decompose()
    for link in article.select("a:not([href^=http])"):  # the book's other pages are not at hand
        link.unwrap()
    for title in article.select(".admonition-title, dt"):  # Jupyter has no lists of definitions
        title.name = "strong"
        title.wrap(Tag(name="p"))
    for part in article.select("dl, dd"):
        part.name = "div"
    images = {}
    for image in article.select("img"):
        file = folder / image["src"]
        content = base64.b64encode(file.read_bytes()).decode()
        images[file.name] = {mimetypes.guess_type(file)[0]: content}
        image["src"] = f"attachment:{file.name}"
    text = Prose(heading_style="atx").convert_soup(article)
    return re.sub(r"\n{3,}", "\n\n", text).split(CELL), images
