"""Compile each program once, into a cache that parallel jobs share."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from svybayes.engine import programs
from svybayes.engine.processes import stoppable
from svybayes.engine.toolchain import (
    EXTENSION,
    build_folder,
    check_version,
    cmdstan_folder,
    cmdstan_version,
    load_cmdstanpy,
    prepare_compiler,
)
from svybayes.errors import StanError
from svybayes.errors.signals import exiting_cleanly


def compile_program(name: str, announce: Callable[[str], None] = lambda message: None) -> Path:
    """Return the executable of a Stan program, compiling it if the cache has none.

    The cache is the folder in ``SVYBAYES_CACHE``, or else the user's cache folder.
    Entries are keyed by content, not by timestamp, and appear only when complete.

    Parameters
    ----------
    name
        The file's name in ``stan/``, without its extension.
    announce
        Called with a message before a compilation, which takes about half a minute.
    """
    files = programs.program_files(name)
    sources = {str(file.relative_to(programs.STAN_FOLDER)): file.read_bytes() for file in files}
    return compile_sources(sources, announce)


def compile_sources(sources: Mapping[str, bytes], announce: Callable[[str], None]) -> Path:
    """Return the executable of some files, given by name. The first is the Stan program.

    One whose name ends in ``.hpp`` is compiled in ahead of it.
    """
    from filelock import FileLock  # slow to import

    name = Path(next(iter(sources))).stem
    # stanc's optimisations are tested on our programs. They might change the meaning of a user's.
    stanc_options = {} if any(file.endswith(".hpp") for file in sources) else {"O1": True}
    check_version()
    key = _key(sources, stanc_options)
    cache = Path(os.environ.get("SVYBAYES_CACHE") or platformdirs.user_cache_dir("svybayes"))
    executable = cache.resolve() / f"{name}-{key}{EXTENSION}"
    try:
        if _is_whole(executable):
            return executable
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(executable.with_suffix(".lock")):
            if not _is_whole(executable):  # another job may have built it while we waited
                announce(f"Compiling the {name} program. This happens once.")
                _build(sources, stanc_options, executable)
    except OSError as error:
        raise StanError(
            f"Could not write to the cache of compiled programs ({error}). "
            "Set SVYBAYES_CACHE to a folder that you can write to."
        ) from error
    return executable


def _key(sources: Mapping[str, bytes], stanc_options: Mapping[str, Any]) -> str:
    # An executable links to libraries inside its CmdStan, so that folder is part of its identity.
    build = f"{cmdstan_folder()} {cmdstan_version()} {stanc_options}".encode()
    return hashlib.sha256(b"\0".join([build, *sources.values()])).hexdigest()[:16]


def _digest(executable: Path) -> bytes:
    return hashlib.sha256(executable.read_bytes()).hexdigest().encode()


def _is_whole(executable: Path) -> bool:
    checksum = executable.with_suffix(".sha256")
    return (
        os.access(executable, os.X_OK)
        and checksum.exists()
        and checksum.read_bytes() == _digest(executable)
    )


def _build(
    sources: Mapping[str, bytes], stanc_options: Mapping[str, Any], executable: Path
) -> None:
    cmdstanpy, parent = load_cmdstanpy(), build_folder(spare=executable.parent)
    with exiting_cleanly(), tempfile.TemporaryDirectory(prefix="svybayes-", dir=parent) as folder:
        files = [Path(folder, name) for name in sources]
        for file, content in zip(files, sources.values(), strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        compile_it = partial(
            cmdstanpy.compile_stan_file,
            files[0],
            stanc_options=dict(stanc_options),
            user_header=next((file for file in files if file.suffix == ".hpp"), None),
            cpp_options=prepare_compiler(),
        )
        try:
            with cmdstanpy.disable_logging():
                built = stoppable(compile_it, Path(folder))
        except ValueError as error:
            raise StanError(f"Could not compile {files[0].name}.\n{error}") from error
        executable.unlink(missing_ok=True)
        shutil.move(built, executable)
    # Written last: an entry without a matching checksum is rebuilt.
    executable.with_suffix(".sha256").write_bytes(_digest(executable))
