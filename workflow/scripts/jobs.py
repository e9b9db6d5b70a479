"""What the rules' scripts share."""

import atexit
import gc
import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from records import Record, record_file
from watching import Watcher, digests

from svybayes.simulation.cases import Case, list_cases

logger = logging.getLogger("workflow")


def start_log(job: Any) -> Record:
    """Start the job's record, and send messages and warnings to its log.

    An uncaught error goes to the terminal too.
    """
    logging.basicConfig(filename=job.log[0], filemode="w", format="%(asctime)s %(message)s")
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)
    logger.info("Rule %s, making %s", job.rule, job.output)

    def report(*error: Any) -> None:
        logger.error("The job failed.", exc_info=error)
        sys.__excepthook__(*error)

    sys.excepthook = report

    file = record_file(job.log[0])
    _wait_for_turn(file.with_suffix(".lock"))
    record = Record.begin(job)
    watcher = Watcher(str(Path.cwd()))

    def finish() -> None:
        record.unlisted |= digests(watcher.unlisted([*job.input, *job.output]), record.started)
        record.finish(file)

    atexit.register(finish)
    atexit.register(gc.freeze)  # spares a search for garbage on the way out
    return record


def _wait_for_turn(file: Path) -> None:
    """Never write beside an earlier copy of the job, which can outlive a killed Snakemake."""
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for an earlier copy of this job to end.")
        lock.acquire()
    atexit.register(lock.release)


def study_module(job: Any) -> Any:
    """Import the job's study, from studies/ if it is there and otherwise from svybayes."""
    study = job.wildcards.study
    package = "studies" if Path("studies", f"{study}.py").is_file() else "svybayes.studies"
    # The libraries' imports make many objects and no garbage: searching them is a quarter of the
    # time that a job takes to start.
    gc.disable()
    module = import_module(f"{package}.{study}")
    gc.freeze()
    gc.enable()
    return module


def batch_cases(job: Any) -> list[Case]:
    """Return the replications that the job's batch names, for every scenario and size."""
    first, last = map(int, job.wildcards.batch.split("-"))
    replications = range(first, last + 1)
    return list_cases(job.params.seed, job.wildcards.study, job.params.settings, replications)
