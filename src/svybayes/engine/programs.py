"""The Stan programs that ship with the package."""

import os
import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the programs inside the package; a checkout keeps them at its top level.
SHIPPED = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parents[1] / "stan"
# The book's workflow sets this variable, so that a reader's edits to its stan/ are what runs.
STAN_FOLDER = Path(os.environ.get("SVYBAYES_STAN") or SHIPPED)

_INCLUDE = re.compile(r"^\s*#include\s+(\S+)", re.MULTILINE)


def example_program(name: str) -> Path:
    """Give the path of one of the book's programs that are written as a user's would be."""
    return STAN_FOLDER / "examples" / f"{name}.stan"


def bridge_file() -> Path:
    """Give the path of the C++ header that is compiled in ahead of a user's program."""
    return STAN_FOLDER / "bridge" / "bridge.hpp"


def program_files(name: str) -> list[Path]:
    """List a program's source file, followed by the files it includes.

    Parameters
    ----------
    name
        The file's name in ``stan/`` or ``stan/examples/``, without its extension.
    """
    if example_program(name).exists():
        return [example_program(name), bridge_file()]
    files = [STAN_FOLDER / f"{name}.stan"]
    for file in files:  # grows as includes are found
        included = (STAN_FOLDER / path for path in _INCLUDE.findall(file.read_text("utf-8")))
        files.extend(path for path in included if path not in files)
    return files
