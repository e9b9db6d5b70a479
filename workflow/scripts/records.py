"""Each job's record of what it read, made and used, which the provenance page reports."""

import json
import resource
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

RECORDS = Path("results/records")
PACKAGES = [
    "svybayes",
    "cmdstanpy",
    "formulaic",
    "numpy",
    "scipy",
    "pandas",
    "plotnine",
    "snakemake",
    "jupyter-book",
]


@dataclass
class Record:
    """A job's files, versions and costs. CPU time includes the processes that it started."""

    rule: str
    inputs: list[str]  # those that other jobs made
    outputs: list[str]
    versions: dict[str, str]
    started: float = field(default_factory=time.time)
    seconds: float = 0
    cpu_seconds: float = 0
    memory_mb: float = 0  # of its largest process
    unlisted: dict[str, str] = field(default_factory=dict)  # checksums of other files that it used
    changes: str = ""  # its parameter of that name, from dependencies.unlisted_changes

    @classmethod
    def begin(cls, job: Any) -> Self:
        """Start the record of a Snakemake job."""
        inputs = [file for file in job.input if Path(file).is_relative_to("results")]
        versions = {"Python": sys.version.split()[0]} | {name: version(name) for name in PACKAGES}
        changes = job.params.get("changes", "")
        return cls(job.rule, inputs, list(job.output), versions, changes=changes)

    def finish(self, file: Path) -> None:
        """Measure this process and its children, and write the record whole or not at all."""
        usage = list(map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN]))
        unit = 1 if sys.platform == "darwin" else 1024
        self.seconds = time.time() - self.started
        self.cpu_seconds = sum(part.ru_utime + part.ru_stime for part in usage)
        self.memory_mb = max(part.ru_maxrss for part in usage) * unit / 1e6
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=2))
        partial.replace(file)


def record_file(log: str) -> Path:
    """Return where the job with this log keeps its record."""
    return RECORDS / Path(log).relative_to("results/logs").with_suffix(".json")


def trace(files: Iterable[str]) -> tuple[dict[str, Record], list[str]]:
    """Follow files back through the jobs that made them, so leaving out those of other runs.

    Returns
    -------
    makers, unrecorded
        The record of the job that made each file on the way, and the files that have none.
    """
    records = [Record(**json.loads(file.read_bytes())) for file in RECORDS.rglob("*.json")]
    records.sort(key=lambda record: record.started)
    latest = {file: record for record in records for file in record.outputs}
    found, pending = set(), set(files)
    while pending:
        found |= pending
        pending = {name for file in pending & latest.keys() for name in latest[file].inputs} - found
    makers = {file: latest[file] for file in sorted(found & latest.keys())}
    return makers, sorted(found - latest.keys())
