"""The register of studies, and the functions that turn it into the rules' inputs."""

import time
from functools import cache
from glob import glob
from math import prod
from pathlib import Path

from snakemake.exceptions import WorkflowError

from svybayes.errors import MissingDataError
from svybayes.files import load_catalogue
from workflow.declarations import COUNT, COUNTS, DRAWS, HALF_SAMPLES, POSITIVE, PRIOR, QUANTILE
from workflow.declarations import SLOPE, SPLINE, TALKS_PRIOR, WITH_STAN
from workflow.declarations import Analysis, Chapter, Simulation, Tutorial
from workflow.declarations import chapter_settings, complete_config, config_schema
from workflow.dependencies import included_files, package_files, relative_names
from workflow.dependencies import program_file, source_files, stan_files, study_module
from workflow.dependencies import unlisted_changes
from workflow.parameters import notebook_file, notebook_parameters

# Filled by the files in studies/.
SIMULATIONS = {}
ANALYSES = {}
CHAPTERS = {}

CATALOGUE = load_catalogue("data/catalogue.toml")
STARTED = time.time()


wildcard_constraints:
    study=r"\w+",
    chapter=r"\w+",
    program=r"\w+",
    batch=r"\d+-\d+",


def check_config():
    if errors := complete_config(config, SIMULATIONS, ANALYSES, CHAPTERS):
        raise WorkflowError("\n  ".join(["The configuration is not valid.", *errors]))
    for declared in [*SIMULATIONS.values(), *ANALYSES.values(), *CHAPTERS.values()]:
        stan_files(declared.programs)  # refuses a name that has no file


@cache
def code(script, *modules, skip=()):
    """The script, the other modules, all that they import, and the environment's description."""
    scripts = expand("workflow.scripts.{name}", name=[script, "jobs", "records", "watching"])
    return [*source_files(*scripts, *modules, skip=skip), "environment.yml"]


def study_code(script, skip=()):
    # No study may import the plots, but the top-level package offers them.
    skip = ("svybayes.plots", *skip)
    return lambda w: code(script, study_module(w.study), skip=skip)


def chapter_code(w):
    return code("chapter", ".".join(notebook_file(w.chapter).with_suffix("").parts))


def compiled(programs):
    return [*stan_files(programs), *expand(rules.compile.output, program=programs)]


def programs_of(register):
    return lambda w: compiled(register[w.study].programs)


def batch_programs(w):
    """Compiling takes longer than most batches, so one that Stan does not fit waits for none."""
    return compiled([] if with_stan(w) == 0 else SIMULATIONS[w.study].programs)


def chapter_programs(w):
    return compiled([] if missing_data(w.chapter) else CHAPTERS[w.chapter].programs)


def changes(job):
    """A parameter that reruns a job when a file that it used, but that is no input, is edited."""
    return lambda w: unlisted_changes(job.format(**w))


def case_settings(w):
    """A simulation's settings, less those that only say how the cases are run."""
    block = config["simulations"][w.study]
    keys = block.keys() - {"replications", "batch_size", "with_stan"}
    return {key: block[key] for key in sorted(keys)}


def sampling_settings(w):
    """Those of them on which populations and samples may depend."""
    fitting = SIMULATIONS[w.study].fitting
    return {key: value for key, value in case_settings(w).items() if key not in fitting}


def at_scale(setting):
    """A setting that may be given for each scale."""
    return setting.get(config["scale"], 0) if isinstance(setting, dict) else setting


def with_stan(w):
    """The last replication in the batch that Stan fits, or 0. Other batches ignore a change."""
    block = config["simulations"][w.study]
    if "with_stan" not in block:
        return None
    first, last = map(int, w.batch.split("-"))
    count = last if at_scale(block["with_stan"]) == "all" else at_scale(block["with_stan"])
    return min(count, last) if count >= first else 0


def batches(study):
    """Ranges of replication numbers. A larger scale reuses the whole batches of a smaller one."""
    block = config["simulations"][study]
    total, step = at_scale(block["replications"]), block["batch_size"]
    return [f"{first}-{min(first + step - 1, total)}" for first in range(1, total + 1, step)]


def largest_first(level):
    """A priority between this level and the next, the higher for a batch of more cases.

    A long job that started last would leave the other cores idle.
    """

    def priority(w):
        first, last = map(int, w.batch.split("-"))
        block = config["simulations"][w.study]
        cells = prod(len(block[key]) for key in ("scenarios", "designs", "sizes") if key in block)
        return level + 1 - 1 / (1 + cells * (last - first + 1))

    return priority


@cache
def missing(name):
    """Fetch an outside file. Return why it cannot be had, or None if it can."""
    try:
        CATALOGUE.fetch(name)
    except MissingDataError as error:
        logger.warning(str(error))
        return str(error)


def data_files(names):
    # Resolved, so that naming the same folder in another way reruns nothing.
    return relative_names(CATALOGUE.fetch(name).resolve() for name in names)


def available(names):
    return data_files(name for name in names if not missing(name))


def is_tutorial(chapter):
    return isinstance(CHAPTERS[chapter], Tutorial)


def tutorial_data(chapter):
    return [*CHAPTERS[chapter].data, *CHAPTERS[chapter].fetched] if is_tutorial(chapter) else []


def missing_data(chapter):
    names = [name for study in CHAPTERS[chapter].analyses for name in ANALYSES[study].data]
    names += tutorial_data(chapter)
    return [reason for name in dict.fromkeys(names) if (reason := missing(name))]


def injected_parameters(w):
    """The values that replace those in a notebook's cell, so that it shows what was run."""
    cell = notebook_parameters(w.chapter)
    settings = chapter_settings(config, w.chapter, CHAPTERS[w.chapter])
    given = config["notebooks"].get(w.chapter, {}) | settings
    return {name: value for name, value in given.items() if value != cell[name].value}


def describe_chapters(w):
    """Where each notebook's page goes, and what a reader needs in order to run it."""
    return [
        {
            "page": notebook_file(name).relative_to("book").with_suffix("").as_posix(),
            "tutorial": is_tutorial(name),
            "settings": list(chapter_settings(config, name, chapter)),
            "stan": bool(chapter.programs),
            "files": {file: CATALOGUE.sources[file].url for file in getattr(chapter, "data", ())},
        }
        for name, chapter in CHAPTERS.items()
    ]


def chapter_results(w):
    if missing_data(w.chapter):
        return []
    chapter = CHAPTERS[w.chapter]
    return [
        *expand(rules.summarise.output, study=chapter.simulations),
        *expand(rules.analyse.output, study=chapter.analyses),
    ]


def book_files(w):
    """The book's own files, less the notebooks' sources, and the code that its pages print."""
    files = sorted(map(Path, glob("book/**/*.*", recursive=True)))  # glob skips hidden files
    pages = [path for path in files if path.suffix in {".md", ".py"}]
    others = [path for path in files if path.suffix not in {".py", ".pyc", ".ipynb"}]
    return [*others, *included_files(pages), *package_files()]


def report_outcome():
    index = Path(rules.book.output.html, "index.html")
    if not index.exists() or index.stat().st_mtime < STARTED:
        return  # this run had another target
    for chapter in CHAPTERS:
        for reason in missing_data(chapter):
            logger.warning(f"The chapter {chapter} has no results. {reason}")
    logger.info(f"The book is at {index.absolute().as_uri()}")
