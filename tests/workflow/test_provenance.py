"""The pages that describe the run and its settings."""

import importlib
import json
import re
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import yaml

CONFIG = {"scale": "quick", "seed": 7}


def rows(text):
    """The cells of a page's tables, or of a table in Markdown."""
    if "<tr" in text:
        cells = (re.findall(r"<td.*?</td>", row, re.S) for row in text.split("<tr"))
        return [[re.sub("<.*?>", "", cell).strip() for cell in row] for row in cells if row]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in text.splitlines()[2:]]


@pytest.fixture
def describe_run(tmp_path, monkeypatch):
    """Records of a study that was run in one batch and then again in two, and of one unread."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "workflow" / "scripts")
    monkeypatch.chdir(tmp_path)
    jobs = [
        ("fit", "mine/1-4", [], 1000, "2.9"),
        ("fit", "mine/1-2", [], 10, "2.9"),
        ("fit", "mine/3-4", [], 20, "2.10"),
        ("summarise", "mine/summary.csv", ["mine/1-2", "mine/3-4"], 1, "2.10"),
        ("analyse", "unread/tables", [], 1000, "1.0"),
        ("notebook", "notebooks/mine", ["mine/summary.csv"], 5, "2.10"),
    ]
    Path("results/records").mkdir(parents=True)
    for number, (rule, output, inputs, cpu, numpy) in enumerate(jobs):
        record = {
            "rule": rule,
            "inputs": [f"results/{name}" for name in inputs],
            "outputs": [f"results/{output}"],
            "versions": {"numpy": numpy, "pandas": "3.10"},
            "seconds": 2.0 * cpu,
            "cpu_seconds": float(cpu),
        }
        Path(f"results/records/{number}.json").write_text(json.dumps(record))
    failed = [(m, t, share) for m, share in [("a", 0.0), ("b", 0.75)] for t in ("x1", "curve")]
    Path("results/mine").mkdir()
    pd.DataFrame(failed, columns=["method", "target", "value"]).assign(
        scenario="only", size=5, measure="failed", replications=4
    ).to_csv("results/mine/summary.csv")
    module = importlib.import_module("pages.provenance")
    return lambda: module.describe_run(["results/notebooks/mine"], CONFIG)


def test_only_the_jobs_behind_the_book_are_counted(describe_run):
    parts = describe_run()
    assert rows(parts["studies"]) == [["mine", "3", "31", "62"], ["Notebooks", "1", "5", "10"]]
    assert rows(parts["versions"]) == [["numpy", "2.10, 2.9"], ["pandas", "3.10"]]
    assert rows(parts["failures"]) == [["mine", "4", "8", "3"]]
    assert "missing" not in parts["run"]


@pytest.mark.parametrize("deleted", ["1.json", "*.json"])
def test_missing_records_are_admitted(describe_run, deleted):
    for file in Path("results/records").glob(deleted):
        file.unlink()
    assert "missing" in describe_run()["run"]


def test_the_page_gives_the_run_its_versions_and_every_simulation(built):
    page, config = built.page("provenance"), built.path("workflow/config.yaml").read_bytes()
    table = rows(page)
    assert "<strong>tiny</strong>" in page
    assert f"<strong>{yaml.safe_load(config)['seed']}</strong>" in page
    assert "are missing" not in page
    assert ["numpy", version("numpy")] in table
    assert any(row[0] == "CmdStan" for row in table)
    assert ["three_stage", "2", "40", "0"] in table
    for file in built.path("results").glob("*/failures.csv"):
        counts = [row[3] for row in table if row[0] == file.parent.name]
        assert counts[0] == str(len(pd.read_csv(file)))


def test_the_reference_lists_the_limits_and_the_parameters(built):
    table = rows(built.page("configuration"))
    limits = "list; each: whole number, a multiple of 5, at least 25, at most 1,000"
    assert ["", "sizes", limits] in table
    assert any(row[1] == "show_spread" and row[2].startswith("True: ribbons") for row in table)
