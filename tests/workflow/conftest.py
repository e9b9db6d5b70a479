"""The real workflow, written by the installed wheel and run at tiny scale, with one data file."""

import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

CORES = os.environ.get("CORES", "all")  # as in the Makefile
REPOSITORY = "repository=https://example.org/survey.git"


@dataclass
class Checkout:
    """A folder from ``svybayes init``, and the installation that runs it."""

    root: Path
    installation: Any
    first_run: str = ""

    @property
    def data(self):
        return self.root / "supplied"

    @property
    def python(self):
        return self.installation.python

    @property
    def environment(self):
        return self.installation.environment | {"SVYBAYES_DATA": str(self.data)}

    def path(self, name):
        """Find a file by its name in the repository. All copies share the installed files."""
        if name.startswith("src/svybayes/"):
            return self.installation.package / name.removeprefix("src/svybayes/")
        return self.root / name

    def command(self, *arguments, config=(), cores=CORES):
        options = ["--cores", str(cores), "--config", "scale=tiny", REPOSITORY, *config]
        return [self.python, "-m", "snakemake", *arguments, *options]

    def snakemake(self, *arguments, config=(), cores=CORES, succeeds=True):
        """Run the workflow, and return what the terminal would show."""
        result = subprocess.run(
            self.command(*arguments, config=config, cores=cores),
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def plan(self, *config):
        """Count the jobs that would run, by (rule, study or chapter or program)."""
        output = self.snakemake("--dry-run", config=config)
        jobs = re.findall(r"^ +log: results/logs/(\w+)(?:/(\w+))?", output, re.MULTILINE)
        assert jobs or "Nothing to be done" in output, output
        return Counter(jobs)

    @contextmanager
    def edited(self, name, change=lambda text: text + "\n"):
        """Change a file, then put it back with its old timestamp."""
        path = self.path(name)
        text, status = path.read_text("utf-8"), path.stat()
        assert change(text) != text
        path.write_text(change(text), "utf-8")
        try:
            yield
        finally:
            path.write_text(text, "utf-8")
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def page(self, name):
        [file] = (self.root / "results" / "book").rglob(f"{name}.html")
        return file.read_text("utf-8")

    def copy(self, folder):
        """Return a copy, with its results, that a test may run further."""
        shutil.copytree(self.root.parent, folder, dirs_exist_ok=True)
        return Checkout(folder / self.root.name, self.installation)


@pytest.fixture(scope="session")
def unbuilt(install, wheel, tmp_path_factory):
    """The folder as it is written. Run a copy."""
    checkout = Checkout(tmp_path_factory.mktemp("unbuilt") / "my book", install(wheel, "book"))
    checkout.installation.run("svybayes", "init", checkout.root)
    return checkout


@pytest.fixture(scope="session")
def built(unbuilt, data_file, tmp_path_factory):
    checkout = unbuilt.copy(tmp_path_factory.mktemp("built"))
    checkout.data.mkdir()
    shutil.copy(data_file("nhanes2.dta"), checkout.data)
    checkout.first_run = checkout.snakemake()
    return checkout
