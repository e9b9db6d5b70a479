"""The ``python run`` and ``console run`` blocks, whose output the build prints on the page."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
with_outputs = runpy.run_path(ROOT / "workflow/scripts/pages/examples.py")["with_outputs"]
PAGES = {
    path.relative_to(ROOT).as_posix(): text
    for path in sorted(ROOT.glob("book/**/*.md"))
    if "\n```python run\n" in (text := path.read_text("utf-8"))
}


def test_a_block_shows_what_it_prints_and_its_last_value_and_keeps_its_names(tmp_path):
    page = (
        "```python run\nx = 2\n```\n\n```python\nnever\n```\n\n```python run\nprint(x)\nx + 1\n```"
    )
    printed = "\n\n```{code-block} text\n:class: printed\n\n2\n3\n```"
    assert with_outputs(page, "page.md", tmp_path) == page.replace("python run", "python") + printed


def test_a_command_reads_what_an_earlier_block_wrote(tmp_path):
    page = (
        "```python run\nimport pathlib\n"
        "_ = pathlib.Path('a.csv').write_text('y,w\\n1,1\\n4,2')\n```\n"
        "```console run\n$ svybayes describe a.csv --weights w \\\n"
        "  --total 'y + 1' --format csv\n```"
    )
    assert "y + 1,12.0," in with_outputs(page, "page.md", tmp_path)


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_examples_run_with_no_data_and_show_output(name, monkeypatch, tmp_path):
    monkeypatch.setenv("SVYBAYES_DATA", str(tmp_path))  # an empty folder, and so no download
    page = with_outputs(PAGES[name], name, tmp_path)
    assert ":class: printed" in page
    assert not re.search(r"^```\w+ run", page, re.MULTILINE)
    images = re.findall(r"^```\{figure\} (\S+-\d+\.png)$", page, re.MULTILINE)
    assert len(images) == PAGES[name].count("```python run alt=")
    assert all((tmp_path / image).stat().st_size for image in images)
