"""Notice the files that a job depends on although its rule does not list them.

Reading a study's code shows what it imports, but not what it opens, nor which of its imports it
calls. So each job is watched, as a compiler lists the headers that it met. The next run plans the
job again if one of those files has changed: see ``dependencies.unlisted_changes``.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

# Not imported: the top-level package would make every job depend on the whole library.
PACKAGE = Path(find_spec("svybayes").origin).parent
BOOKKEEPING = ("results/logs", "results/programs", "results/records")
TOOL = 4  # an identifier in sys.monitoring that no debugger, profiler or optimiser reserves
_STAN_INCLUDE = re.compile(r"^\s*#include\s+[<\"]?([^\s>\"]+)", re.MULTILINE)


class Watcher:
    """From now on, note each file that is opened, and each module whose functions run."""

    def __init__(self, root: str) -> None:
        self.root = Path(root)
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._ran: set[str] = set()
        self._is_watching = True
        sys.addaudithook(self._on_event)
        sys.monitoring.use_tool_id(TOOL, "svybayes")
        sys.monitoring.register_callback(TOOL, sys.monitoring.events.PY_START, self._on_call)
        sys.monitoring.set_events(TOOL, sys.monitoring.events.PY_START)

    def unlisted(self, listed: Iterable[str]) -> list[str]:
        """Stop watching, and return the files, less those in `listed` or in one of its folders."""
        # Both hooks would otherwise be called as Python shuts down, with their globals gone.
        self._is_watching = False
        sys.monitoring.set_events(TOOL, sys.monitoring.events.NO_EVENTS)
        known = {self.root / name for name in listed}

        def is_new(file: Path) -> bool:
            return self._can_be_edited(file) and known.isdisjoint([file, *file.parents])

        # Importing a module opens it too, whether or not anything in it is then used.
        opened = {Path(name) for name in self._read - self._written}
        opened = {file for file in opened if file.suffix not in {".py", ".pyc", ".pyi"}}
        for program in [file for file in opened if file.suffix == ".stan" and file.is_file()]:
            opened.update(with_includes(program))  # Stan's compiler opens those, not Python
        code = set(filter(is_new, (self.root / name for name in list(self._ran))))
        if any(file.is_relative_to(PACKAGE) for file in code):
            # Those functions may read a constant from any other module that is loaded.
            loaded = [name for name in list(sys.modules) if name.startswith("svybayes.")]
            code.update(Path(sys.modules[name].__file__ or "") for name in loaded)
        return sorted(map(self._name, filter(is_new, opened | code)))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_watching and event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            files = self._written if flags & (os.O_WRONLY | os.O_RDWR) else self._read
            files.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100

    def _on_call(self, code: CodeType, offset: int) -> object:
        if code.co_filename.startswith(str(PACKAGE)):
            frame = sys._getframe(1)
            while frame.f_code.co_name != "<module>" and frame.f_back:
                frame = frame.f_back
            if frame.f_code.co_name == "<module>" and frame.f_code.co_filename.startswith(
                str(PACKAGE)
            ):
                return None  # the library is only being imported: look again at the next call
        self._ran.add(code.co_filename)
        return sys.monitoring.DISABLE  # so that watching costs nothing after a first call

    def _can_be_edited(self, file: Path) -> bool:
        """Tell the project's files from those of the system, other libraries and caches."""
        if not file.is_file():
            return False
        if file.is_relative_to(PACKAGE):
            return True
        if file.is_relative_to(self.root) and not file.is_relative_to(sys.prefix):
            name = file.relative_to(self.root)
            is_hidden = any(part.startswith(".") for part in name.parts)
            return not is_hidden and not name.as_posix().startswith(BOOKKEEPING)
        return file.suffix == ".stan" and not file.is_relative_to(tempfile.gettempdir())

    def _name(self, file: Path) -> str:
        return str(file.relative_to(self.root) if file.is_relative_to(self.root) else file)


def with_includes(program: Path) -> list[Path]:
    """List a Stan program, and the files that it includes from its own folder, however deep."""
    files = [program]
    for file in files:  # grows as includes are found
        names = _STAN_INCLUDE.findall(file.read_text("utf-8", errors="replace"))
        included = (Path(os.path.normpath(program.parent / name)) for name in names)
        files.extend(path for path in included if path not in files and path.is_file())
    return files


def digest(name: str) -> str:
    """Return the checksum of a file's contents."""
    try:
        with Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return "missing"


def digests(names: Iterable[str], started: float) -> dict[str, str]:
    """Return each file's checksum, or a mark that matches none if it changed during the job."""
    return {
        name: digest(name) if Path(name).stat().st_mtime < started else "edited during the job"
        for name in names
    }
