"""``svybayes init``: write out the workflow and the book."""

import re
import shlex
import shutil
import sys
from glob import glob
from importlib.metadata import distributions, requires
from pathlib import Path
from typing import Annotated

from typer import Argument

from svybayes.errors import SvybayesError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these files inside the package; a checkout keeps them at its top level.
_TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
_CONTENTS = [
    ".gitignore",
    "Snakefile",
    "book/**/*",
    "data/README.md",
    "data/catalogue.toml",
    "environment.yml",
    "profiles/**/*",
    "workflow/**/*",
]

_NEXT = """\
Wrote the workflow and the book to {folder}. To build the book:

  cd {quoted}
  snakemake --cores all --quiet rules --config scale=quick

Leave out --config for the full studies. book/rebuilding/reproducing.md is the guide."""


def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
) -> None:
    """Write out the workflow and the book, for you to build, change and extend."""
    from svybayes.engine.programs import SHIPPED
    from svybayes.files.atomic import written_whole

    _require_book_extra()
    with written_whole(folder) as new:
        (new / "studies").mkdir(parents=True)
        for name in _file_names():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes((_TEMPLATE / name).read_bytes())
        shutil.copytree(SHIPPED, new / "stan", copy_function=shutil.copyfile)
        # The folder holds no package for its environment to install.
        pins = new / "environment.yml"
        pins.write_bytes(re.sub(rb" *- --editable=.*\n", b"", pins.read_bytes()))
    print(_NEXT.format(folder=folder, quoted=shlex.quote(str(folder))), file=sys.stderr)


def _file_names() -> list[Path]:
    # Unlike Path.glob, this leaves out hidden folders, such as the caches of a checkout.
    names = (name for part in _CONTENTS for name in glob(part, root_dir=_TEMPLATE, recursive=True))  # noqa: PTH207
    files = (name for name in map(Path, names) if (_TEMPLATE / name).is_file())
    return [file for file in files if file.suffix not in {".ipynb", ".pyc"}]


def _require_book_extra() -> None:
    declared = "\n".join(requires("svybayes") or [])
    names = re.findall(r"^([\w.-]+).*extra == .book.", declared, re.MULTILINE)
    if missing := [name for name in names if not any(distributions(name=name))]:
        # Through this interpreter, so that pip adds to this very installation.
        raise SvybayesError(
            f"Building the book needs packages that are not installed: {', '.join(missing)}. "
            "This command installs them:\n\n"
            f'  {shlex.quote(sys.executable)} -m pip install "svybayes[book]"'
        )
