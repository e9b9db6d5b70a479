import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

from svybayes.engine.toolchain import cmdstan_folder
from svybayes.errors import MissingDataError
from svybayes.files import load_catalogue

ROOT = Path(__file__).parents[1]

pytest_plugins = ["tests.fixtures.fits", "tests.fixtures.models"]

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--book", type=Path, help="a built book, for tests/workflow/browser to read")


def pytest_collection_modifyitems(items):
    """Give each file to one worker. The workflow's tests share one long build, so they go first."""

    def group(item):
        if item.path.is_relative_to(ROOT / "tests/workflow"):
            return "workflow"
        return "tutorials" if "tutorial" in item.fixturenames else None  # each is run once

    items.sort(key=lambda item: not group(item))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item) or item.path.stem))


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test that lacks something, except in CI, where a skip would go unseen."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def data_file(unavailable):
    """A function from an outside file's name to its path."""
    catalogue = load_catalogue(ROOT / "data" / "catalogue.toml")

    def fetch(name):
        try:
            return catalogue.fetch(name)
        except MissingDataError as error:
            unavailable(str(error))

    return fetch


def module(*arguments):
    subprocess.run([sys.executable, "-m", *arguments], check=True)


@dataclass
class Installation:
    """A virtual environment outside the checkout, and a shell in which it is active."""

    prefix: Path

    @property
    def python(self):
        return self.prefix / "bin" / "python"

    @property
    def package(self):
        [folder] = self.prefix.glob("lib/*/site-packages/svybayes")
        return folder

    @property
    def environment(self):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "CONDA"))}
        return kept | {"PATH": f"{self.prefix}/bin:{os.defpath}", "CMDSTAN": str(cmdstan_folder())}

    def run(self, *command, succeeds=True, **variables):
        environment = self.environment | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            command, cwd=self.prefix.parent, env=environment, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The working tree's wheel, built by way of its source distribution."""
    folder = tmp_path_factory.mktemp("dist")
    module("uv", "build", "--quiet", "--python", sys.executable, "--out-dir", folder, ROOT)
    [file] = folder.glob("*.whl")
    return file


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    """A function that makes a new, empty virtual environment."""

    def make():
        new = Installation(tmp_path_factory.mktemp("installation") / "venv")
        module("venv", "--without-pip", new.prefix)
        return new

    return make


@pytest.fixture(scope="session")
def install(installation, tmp_path_factory):
    """A function that runs ``pip install SOURCE`` in a new virtual environment."""
    pins = tmp_path_factory.mktemp("pins") / "constraints.txt"
    *_, section = yaml.safe_load((ROOT / "environment.yml").read_bytes())["dependencies"]
    pins.write_text("\n".join(line for line in section["pip"] if "==" in line))

    def install(source, extra=None):
        new = installation()
        # uv links the dependencies from its cache in seconds, and pip then finds them there.
        wanted = ["-r", ROOT / "pyproject.toml", *(["--extra", extra] if extra else [])]
        module("uv", "pip", "install", "--quiet", "--python", new.python, "-c", pins, *wanted)
        requirement = f"{source}[{extra}]" if extra else source
        module("pip", "--python", new.python, "install", "--quiet", requirement)
        return new

    return install
