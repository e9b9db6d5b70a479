"""What a reader copies from a page, and how it looks on a device that is set to dark."""

import io

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="module")
def copies(book, browser):
    """A function from a page and a kind of block to what each shows, and what its button copies."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        tab = context.new_page()

        def copy(page, language):
            tab.goto((book / f"{page}.html").as_uri())
            pairs = []
            for block in tab.locator(f".highlight-{language}").all():
                block.hover()
                block.locator("button.copybtn").click()
                copied = tab.evaluate("navigator.clipboard.readText()")
                pairs.append((block.locator("pre").text_content().rstrip("\n"), copied))
            assert pairs
            return pairs

        yield copy


def test_a_command_is_copied_whole_without_its_prompt(copies):
    for shown, copied in copies("reference/command", "console"):
        assert shown.startswith("$ ")
        assert copied == shown.removeprefix("$ ").replace("\n$ ", "\n")


def test_a_diff_is_copied_as_the_lines_that_it_leaves(copies):
    for shown, copied in copies("rebuilding/extending", "diff"):
        kept = [line[1:] for line in shown.splitlines() if not line.startswith(("-", "@@"))]
        assert copied.splitlines() == kept


def test_python_is_copied_as_it_is_shown(copies):
    for shown, copied in copies("index", "python"):
        assert copied == shown


def greys(element):
    """The brightness of each of an element's pixels on the screen, from 0 to 1."""
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L")) / 255


@pytest.mark.parametrize("setting", ["light", "dark"])
def test_the_book_follows_the_devices_setting(book, browser, setting):
    with browser.new_context(color_scheme=setting) as context:
        tab = context.new_page()
        tab.goto((book / "index.html").as_uri())
        assert (np.median(greys(tab)) < 0.5) == (setting == "dark")


@pytest.mark.parametrize("page", ["reference/plots", "tutorials/nhanes2"])
def test_figures_and_tables_stand_out_from_their_ground_in_the_dark(book, browser, page):
    with browser.new_context(color_scheme="dark") as context:
        tab = context.new_page()
        tab.goto((book / f"{page}.html").as_uri())
        exhibits = tab.locator("article img, article .svybayes-table, .printed").all()
        assert exhibits
        for exhibit in exhibits:
            pixels = greys(exhibit)
            assert np.mean(abs(pixels - np.median(pixels)) > 0.4) > 0.002
