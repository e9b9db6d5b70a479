"""Lay the measurements out as the Markdown tables of the book's page on speed."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from bench.measure import FAILED, PEERS, Job, Measurement, watch
from bench.rows import Row

type Taken = Mapping[Job, Measurement]


def comparisons(rows: Sequence[Row], taken: Taken) -> str:
    """Give a line for each row."""
    head = ["Work", "svybayes", "Beside", "Ratio"]
    return _table([head, *(_compared(row, taken) for row in rows)])


def by_size(sizes: Mapping[int, Sequence[Row]], taken: Taken) -> str:
    """Give a line for each kind of work, and a column for each number of rows."""
    lines = [["Work", *(f"{size:,} rows" for size in sizes)]]
    for across in zip(*sizes.values(), strict=True):
        cells = [across[0].work]
        for row in across:
            seconds = taken[row.ours].seconds
            cells.append(_seconds(seconds))
            if other := _fastest(row, taken):
                cells[-1] += f" ({_figures(seconds / taken[other].seconds)} × {other.name})"
        lines.append(cells)
    return _table(lines)


def agreement(rows: Sequence[Row], taken: Taken) -> str:
    """Say how far the tools' estimates of one coefficient were from ours."""
    gaps = [
        (abs(taken[other].x0[0] - ours[0]) / ours[1], row.work)
        for row in rows
        for other in row.others
        if other.tool != "svybayes" and (ours := taken[row.ours].x0) and taken[other].x0
    ]
    if not gaps:
        return ""
    return (
        f"In {len(gaps)} comparisons, a peer's estimate of the first slope was at most "
        f"{max(gaps)[0]:.2f} standard errors from ours."
    )


def machine() -> str:
    """Describe the hardware and the software."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    packages = "c('survey', 'mgcv', 'lme4', 'mice')"
    in_r = f"for (p in {packages}) cat(p, ' ', format(packageVersion(p)), ', ')"
    svy = "from importlib.metadata import version; print('svy', version('svy'), end='')"
    peers = watch([PEERS / "Rscript", "-e", in_r])[0] + watch([PEERS / "python", "-c", svy])[0]
    return (
        f"Measured on one of {os.cpu_count()} cores of an "
        f"{model[1] if model else platform.processor()} under {platform.system()}, with "
        f"{' '.join(peers.split()).replace(' ,', ',')} and svybayes {version('svybayes')}."
    )


def _fastest(row: Row, taken: Taken) -> Job | None:
    return min(row.others, key=lambda job: taken[job].seconds, default=None)


def _compared(row: Row, taken: Taken) -> list[str]:
    ours, other = taken[row.ours], _fastest(row, taken)
    if other is None:
        return [row.work, _seconds(ours.seconds), "", ""]
    theirs = taken[other]
    time, memory = ours.seconds / theirs.seconds, ours.peak / theirs.peak
    cells = [_seconds(ours.seconds), f"{other.name}: {_seconds(theirs.seconds)}", _figures(time)]
    if row.memory:
        sizes = [f"{each.peak / 1e9:.2f} GB" for each in (ours, theirs)]
        extras = [*sizes, _figures(memory)]
        cells = [f"{cell}; {extra}" for cell, extra in zip(cells, extras, strict=True)]
    return [row.work, *cells]


def _figures(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _seconds(seconds: float) -> str:
    if seconds == FAILED.seconds:
        return "failed"
    return f"{_figures(1000 * seconds)} ms" if seconds < 0.995 else f"{_figures(seconds)} s"


def _table(lines: list[list[str]]) -> str:
    ruled = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in ruled)
