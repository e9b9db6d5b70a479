"""Write tables and pictures to one file, in the format that its ending names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from svybayes.errors import InputError
from svybayes.errors.arguments import check_flag
from svybayes.errors.messages import listed, printable
from svybayes.files.atomic import written_whole

if TYPE_CHECKING:
    from svybayes.tables.table import Table

# Each module has a function write(exhibits, path), and imports its own library.
_WRITERS = {".docx": "word", ".tex": "latex", ".html": "html", ".xlsx": "excel"}


@dataclass(frozen=True, eq=False)
class Picture:
    """A figure that has been drawn: its title, its PNG file, and its size in inches."""

    title: str
    png: bytes
    width: float
    height: float

    def printable(self) -> "Picture":
        """Spell out the title's control characters."""
        return replace(self, title=printable(self.title))


def check_path(path: object) -> Path:
    """Refuse a file's name that does not say which format to write."""
    if not isinstance(path, str | PathLike) or Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Give the table's file a name that ends in one of {listed(_WRITERS)}.")
    return Path(path).expanduser()


def save(exhibits: Sequence["Table | Picture"], path: object, overwrite: bool) -> None:
    """Write the file whole, or leave what was there."""
    target = check_path(path)
    check_flag(overwrite, "overwrite")
    writer = import_module(f"svybayes.tables.{_WRITERS[target.suffix.lower()]}")
    with written_whole(target, overwrite=overwrite) as temporary:
        writer.write([each.printable() for each in exhibits], temporary)
