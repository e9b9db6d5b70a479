"""A plain install with the oldest dependencies that pyproject.toml allows.

``make test-oldest`` runs the library's own tests with them, on the oldest Python.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def oldest(installation, wheel, tmp_path_factory):
    """Only what those dependencies need in turn is pinned, so that the test is repeatable."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    direct = {Requirement(line).name for line in project["dependencies"]}
    *_, section = yaml.safe_load((ROOT / "environment.yml").read_bytes())["dependencies"]
    pins = [line for line in section["pip"] if "==" in line and line.split("==")[0] not in direct]
    constraints = tmp_path_factory.mktemp("oldest") / "constraints.txt"
    constraints.write_text("\n".join(pins))
    new = installation()
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", new.python]
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:", "-c", constraints]
    subprocess.run([*install, *lowest, "-r", ROOT / "pyproject.toml"], check=True)
    subprocess.run([*install, "--no-deps", wheel], check=True)
    return new


def test_the_readmes_first_example_runs_without_cmdstan_or_data(oldest, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    bare = {"SVYBAYES_DATA": tmp_path, "CMDSTAN": tmp_path}
    assert "diabetes" in oldest.run("python", "-c", example[1], **bare).stdout


def test_the_command_reads_fits_and_writes_a_report(oldest, data_file, tmp_path):
    oldest.run(
        *("svybayes", "fit", data_file("api.rda").resolve(), "--table", "apistrat"),
        *("--formula", "api00 ~ ell + stype", "--weights", "pw", "--out", tmp_path / "results"),
    )
    assert "stype[T.H]" in (tmp_path / "results" / "report.html").read_text("utf-8")
