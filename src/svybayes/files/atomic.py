"""Write a file or a folder so that it appears whole, and replaces nothing by accident."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svybayes.errors import InputError
from svybayes.errors.signals import exiting_cleanly


@contextmanager
def written_whole(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and move what is written there to `path` if all goes well.

    Parameters
    ----------
    path
        Where the file or folder belongs. An empty folder there counts as nothing.
    overwrite
        Whether to replace a file that is already there. A folder with contents is never replaced.
    """
    path = path.expanduser()
    refuse_existing(path, overwrite=overwrite)
    with exiting_cleanly(), _reporting(path):
        target = path.resolve()  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".svybayes-", dir=target.parent) as folder:
            temporary = Path(folder, target.name)
            yield temporary
            refuse_existing(path, overwrite=overwrite)  # it may have appeared meanwhile
            if temporary.is_dir() and target.is_dir():
                target.rmdir()  # Windows moves nothing onto a folder, even an empty one
            temporary.replace(target)


def refuse_existing(path: Path, *, overwrite: bool = False) -> None:
    """Refuse a destination that holds something."""
    path = path.expanduser()
    with _reporting(path):
        if path.is_dir():
            if any(path.iterdir()):
                raise InputError(f"The folder {path} is not empty. Choose a new one, or remove it.")
            if path.samefile("."):  # replacing it would strand the user's shell in a deleted folder
                raise InputError(f"{path} is the current folder. Name a new one inside it.")
        elif path.exists() and not overwrite:
            raise InputError(f"{path} already exists. Choose another name, or remove it.")


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from error
