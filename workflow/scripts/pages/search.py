"""Index a built book by section, for ``book/_search.js``, which replaces Sphinx's search.

Sphinx's knows only which pages have a word. So it can neither match a phrase nor link to a section,
and it quotes a result by fetching the page, which a book that is read from disk may not do.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from bs4 import BeautifulSoup, Tag

# The rest of the book is the studies, which a search ranks below these.
MANUAL = ("index", "tutorials/", "how-to/", "reference/", "methods/", "rebuilding/")
NOT_TEXT = (
    "script, style, .math, .headerlink, .section-number, .toctree-wrapper, .cell_output, .printed, "
    "details.hide"
)
BLOCKS = "p, li, dt, dd, td, th, pre, caption, figcaption"


def write_search(html: Path, source: Path) -> None:
    """Give the book in `html` its search. `source` is the folder that it was built from."""
    phrases = yaml.safe_load((source / "_search.yml").read_bytes())
    pages = []
    for file in sorted(html.rglob("*.html")):
        name = file.relative_to(html).with_suffix("").as_posix()
        if not any(source.glob(f"{name}.*")):  # Sphinx's own pages, such as the index
            continue
        sections = list(_sections(file))
        pages.append(
            {
                "name": name,
                "title": sections[0]["heading"],
                "manual": name.startswith(MANUAL),
                "phrases": phrases.get(name, []),
                "sections": sections,
            }
        )
    index = json.dumps(pages, ensure_ascii=False, separators=(",", ":"))
    (html / "_static/sections.js").write_text(f"window.bookPages = {index};", "utf-8")
    # The theme loads these two on every page.
    shutil.copyfile(source / "_search.js", html / "_static/searchtools.js")
    (html / "searchindex.js").write_text("// The index is in _static/sections.js.\n", "utf-8")


def _sections(file: Path) -> Iterator[dict[str, Any]]:
    """Yield each section of a page, and each entry of the API, without those inside it."""
    article = BeautifulSoup(file.read_text("utf-8"), "html.parser").select_one("article")
    for element in article.select(NOT_TEXT):
        element.extract()
    for block in article.select(BLOCKS):
        block.append(" ")
    parts = article.select("section[id], dl.py:has(> dt[id])")
    for part in parts:
        part.extract()
    for part in parts:
        if part.name == "dl":
            anchor = part.dt.extract()["id"]
            heading = ".".join(_without_modules(anchor))
        else:
            anchor = part["id"]
            heading = _text(part.find(["h1", "h2", "h3", "h4", "h5", "h6"]).extract())
        yield {"anchor": anchor, "heading": heading, "text": _text(part), "api": part.name == "dl"}


def _without_modules(name: str) -> list[str]:
    """Shorten ``svybayes.files.read_table`` to its last part, or a method's name to two."""
    *_, owner, last = ["", *name.split(".")]
    return [owner, last] if owner[:1].isupper() else [last]


def _text(element: Tag) -> str:
    return " ".join(element.get_text().split())
