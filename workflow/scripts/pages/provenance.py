"""The parts of the provenance page, from the records of the jobs that made this book."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from records import Record, trace

SCALES = {
    "tiny": "This copy was built at **tiny** scale, which only tests the workflow. With two "
    "replications, its simulations are noise.",
    "quick": "This copy was built at **quick** scale. Its simulations have fewer replications than "
    "the full studies, and so larger Monte Carlo errors.",
    "full": "This copy was built at **full** scale.",
}
SHARED = {"programs": "Compiling", "notebooks": "Notebooks"}  # folders of results/ but not studies


def describe_run(notebooks: Iterable[str], config: Mapping[str, Any]) -> dict[str, str]:
    """Return the parts in Markdown, by name."""
    makers, unrecorded = trace(notebooks)
    records = list({record.outputs[0]: record for record in makers.values()}.values())
    jobs = pd.DataFrame(map(asdict, records), columns=list(Record.__annotations__))
    settings = yaml.safe_dump(config, default_flow_style=None, sort_keys=False)
    return {
        "scale": SCALES[config["scale"]],
        "run": _run(jobs, config, unrecorded),
        "versions": _versions(records),
        "studies": _studies(jobs),
        "rules": _rules(jobs),
        "failures": _failures([Path(f) for f in [*makers, *unrecorded] if "/summary.csv" in f]),
        "settings": f"```yaml\n{settings}```",
    }


def _run(jobs: pd.DataFrame, config: Mapping[str, Any], unrecorded: list[str]) -> str:
    text = f"This book was built at **{config['scale']}** scale from the seed **{config['seed']}**."
    if len(jobs):
        days = pd.to_datetime(jobs["started"], unit="s").dt.date
        when = f"on {days.min()}" if days.nunique() == 1 else f"from {days.min()} to {days.max()}"
        minutes = jobs["cpu_seconds"].sum() / 60
        text += f" Its {len(jobs)} jobs ran {when}, and took {minutes:,.1f} minutes of CPU time."
    if unrecorded:
        text += (
            f"\n\n```{{warning}}\nThe records of some files, such as `{unrecorded[0]}`, are "
            "missing. This page leaves out the jobs that made them, and all jobs before those.\n```"
        )
    return text


def _versions(records: list[Record]) -> str:
    versions = defaultdict(set)
    for record in sorted(records, key=lambda record: record.rule != "compile"):
        for name, number in record.versions.items():
            versions[name].add(number)
    rows = [(name, ", ".join(sorted(numbers))) for name, numbers in versions.items()]
    return _markdown(pd.DataFrame(rows, columns=["Software", "Version"]))


def _studies(jobs: pd.DataFrame) -> str:
    folder = jobs["outputs"].map(lambda files: Path(files[0]).parts[1])
    table = jobs.groupby(
        folder.map(lambda name: SHARED.get(name, f"`{name}`")).rename("Study")
    ).agg(
        Jobs=("rule", "size"),
        **{"CPU time (s)": ("cpu_seconds", "sum"), "Elapsed (s)": ("seconds", "sum")},
    )
    return _markdown(table.sort_values("CPU time (s)", ascending=False).reset_index())


def _rules(jobs: pd.DataFrame) -> str:
    table = jobs.groupby(jobs["rule"].map("`{}`".format).rename("Rule")).agg(
        **{"Longest job (s)": ("seconds", "max"), "Largest process (MB)": ("memory_mb", "max")}
    )
    return _markdown(table.reset_index())


def _failures(summaries: list[Path]) -> str:
    rows = []
    for file in summaries:
        failed = pd.read_csv(file).query("measure == 'failed'")
        cells = failed.drop_duplicates(["scenario", "size", "method"])
        counts = cells["replications"]
        rows.append((f"`{file.parent.name}`", counts.max(), counts.sum(), cells["value"] @ counts))
    return _markdown(
        pd.DataFrame(rows, columns=["Simulation", "Replications", "Analyses", "Failed"])
    )


def _markdown(table: pd.DataFrame) -> str:
    # A version such as 2.10 is text.
    return table.to_markdown(
        index=False, floatfmt=",.0f", intfmt=",", disable_numparse="Version" in table
    )
