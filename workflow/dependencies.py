"""The files that a job's result depends on, found by reading code and the jobs' records."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import grimp
from grimp.exceptions import SourceSyntaxError
from snakemake.exceptions import WorkflowError

import svybayes
from svybayes.engine.programs import STAN_FOLDER, bridge_file
from workflow.scripts.records import RECORDS
from workflow.scripts.watching import digest, with_includes

PACKAGE = Path(svybayes.__file__).parent
# Where a clone's folders are, when the package is installed elsewhere.
INSTALLED = {Path("src/svybayes"): PACKAGE, Path("stan"): STAN_FOLDER}
INCLUDE = re.compile(r"\{(?:literal)?include\} +(\S+)")


def source_files(*modules: str, skip: tuple[str, ...] = ()) -> list[str]:
    """Return the files of these modules, and of all that they import, however deep.

    The packages named in ``skip`` are left out, with whatever only they import.
    """
    graph = _imports(skip)
    found = set(modules).union(*map(graph.find_upstream_modules, modules))
    return relative_names(file for file in map(_module_file, found) if file.is_file())


def stan_files(programs: Sequence[str]) -> list[str]:
    """Return the Stan programs' files, and those that they include."""
    files = [file for name in programs for file in with_includes(program_file(name))]
    if any(program_file(name).parent != STAN_FOLDER for name in programs):
        files.append(bridge_file())
    return relative_names(files)


def program_file(name: str) -> Path:
    """Return the file of a Stan program that a rule file names."""
    folders = [STAN_FOLDER, STAN_FOLDER / "examples", Path("studies")]
    found = [file for folder in folders if (file := folder / f"{name}.stan").is_file()]
    if len(found) > 1:
        raise WorkflowError(
            f"Two Stan programs are called {name}: {' and '.join(relative_names(found))}. To "
            "change one of the book's, edit it in stan/. Give one of your own another name."
        )
    if not found or not re.fullmatch(r"\w+", name):
        raise WorkflowError(
            f"A rule file names the Stan program {name!r}, which is not in stan/ or studies/. "
            'Save yours as studies/mine.stan, say, and declare it as programs=["mine"].'
        )
    return found[0]


def unlisted_changes(job: str) -> str:
    """Return a text that changes when a file does that the job used but its rule does not list.

    A rule takes it as its parameter ``changes``, and Snakemake reruns a job whose parameters
    differ. As inputs, those files would rerun the job once more merely for having been noticed.

    Parameters
    ----------
    job
        The name of the job's log, such as ``fit/pairs.1-20``.
    """
    file = RECORDS / f"{job}.json"
    if not file.exists():
        return ""
    record = json.loads(file.read_bytes())
    then = record.get("unlisted", {})
    now = {name: _digest(name) for name in then}
    last = record.get("changes", "")
    if now == then:
        return last
    edited = ", ".join(name for name in then if now[name] != then[name])
    return f"{edited} {hashlib.sha256(json.dumps([last, now]).encode()).hexdigest()[:12]}"


_digest = cache(digest)


def included_files(pages: Iterable[Path]) -> list[str]:
    """Return the files that the book's pages print with an include directive."""
    return relative_names(
        _installed(page.parent / name)
        for page in pages
        for name in INCLUDE.findall(page.read_text("utf-8"))
    )


def package_files() -> list[str]:
    """Return every module of svybayes, and every Stan program."""
    programs = [*STAN_FOLDER.rglob("*.stan"), bridge_file()]
    return relative_names([*PACKAGE.rglob("*.py"), *PACKAGE.glob("*.pyi"), *programs])


def study_module(study: str) -> str:
    """Return the name of a study's module. A user's own, or their copy of one of ours, is first."""
    return (
        f"studies.{study}" if Path(f"studies/{study}.py").is_file() else f"svybayes.studies.{study}"
    )


@cache
def _imports(skip: tuple[str, ...]) -> grimp.ImportGraph:
    folders = [name for name in ("workflow", "book", "studies") if any(Path(name).rglob("*.py"))]
    try:
        graph = grimp.build_graph(
            "svybayes", *folders, exclude_type_checking_imports=True, cache_dir=None
        )
    except SourceSyntaxError as error:
        place = f"Line {error.lineno} of {error.filename}"
        raise WorkflowError(f"{place} is not Python: {error.text}") from None
    # The top level imports lazily, which cannot be read: take it to import the whole library.
    for module in graph.find_descendants("svybayes"):
        if not _is_within(module, ("svybayes.cli", "svybayes.studies")):
            graph.add_import(importer="svybayes", imported=module)
    for file in Path("studies").glob("*.py"):
        _replace(graph, f"svybayes.studies.{file.stem}", f"studies.{file.stem}")
    for module in [module for module in graph.modules if _is_within(module, skip)]:
        graph.remove_module(module)
    return graph


def _replace(graph: grimp.ImportGraph, original: str, copy: str) -> None:
    """Point the importers of one of the book's modules at a reader's copy, as happens in a job."""
    if not {original, copy} <= graph.modules:
        return
    if graph.direct_import_exists(importer=copy, imported=original):
        raise WorkflowError(
            f"{_module_file(copy)} replaces {original}, so it cannot import it. Make it a whole "
            "copy of that module, or give it another name."
        )
    for importer in graph.find_modules_that_directly_import(original):
        graph.add_import(importer=importer, imported=copy)
    graph.remove_module(original)


def _is_within(module: str, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def _module_file(module: str) -> Path:
    top, *rest = module.split(".")
    path = (PACKAGE if top == "svybayes" else Path(top)).joinpath(*rest)
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _installed(file: Path) -> Path:
    path = Path(os.path.normpath(file))
    for name, folder in INSTALLED.items():
        if path.is_relative_to(name):
            return folder / path.relative_to(name)
    return path


def relative_names(files: Iterable[Path]) -> list[str]:
    """Name files relatively inside this folder, so that moving the folder reruns nothing."""
    return sorted({os.path.abspath(file).removeprefix(os.getcwd() + os.sep) for file in files})  # noqa: PTH100, PTH109
