"""The barycenter of subsets' fits against the fit of the whole sample, as the subsets multiply.

Every number of subsets divides the same samples, and becomes a scenario of the summary, such as
``K10``. In place of ``estimators`` it has two stages: `fit_subsets`, which several jobs share, and
`combine`.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import ConvergenceError, InputError
from svybayes.fitting import Fit, fit
from svybayes.fitting.divided import TOLERANCE, Division, divide
from svybayes.populations import flat_logistic
from svybayes.sampling import PSU, STRATUM, WEIGHT, Sampford, as_design
from svybayes.simulation.cases import Case
from svybayes.simulation.census import fit_census
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import KEY, Estimator, run_estimators

FORMULA = "y ~ x1 + region"
REGIONS = {"A": 0.5, "B": 0.3, "C": 0.15, "D": 0.05}
SAMPLING_FRACTION = 0.05
_QUIET: dict[str, Any] = {"cores": 1, "progress": False}

type Tables = Sequence[pd.DataFrame]
"""A table for each case."""

type Steps = list[dict[str, Any]]
"""A row for each timed step: its case, ``subsets``, ``step`` and ``seconds``."""


def population(case: Case) -> pd.DataFrame:
    """Generate the first talk's population, with a region that has no effect."""
    rng = case.rng("population")
    units = flat_logistic(rng, round(case.size / SAMPLING_FRACTION))[["y", "x1", "size"]]
    return units.assign(region=rng.choice(list(REGIONS), len(units), p=list(REGIONS.values())))


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the population's own fit."""
    return fit_census(FORMULA, population, family="bernoulli").truth


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw ``case.size`` persons with probability proportional to size."""
    drawn = Sampford(case.size, size="size").sample(population, case.rng("sample"))
    return drawn[["y", "x1", "region", WEIGHT, STRATUM, PSU]]


def fit_subsets(cases: Sequence[Case], samples: Tables, job: int, folder: Path) -> Steps:
    """Fit this job's share of every division's subsets, and save them in the folder."""
    steps: Steps = []
    _warm_up(cases[0], samples[0])
    for case, rows in zip(cases, samples, strict=True):
        for count in case.settings["subsets"]:
            if not (share := range(job, count, case.settings["jobs"])):
                continue
            # A refusal leaves a subset with no file, which `combine` counts as a failure.
            with suppress(InputError, ConvergenceError):
                division = _divide(case, rows, count)
                for subset in share:
                    with _timed(steps, case, count, "subset"):
                        fitted = division.fit_subset(subset, **_QUIET)
                    fitted.save(folder / _file(case, count, subset))
    return steps


def combine(
    cases: Sequence[Case], samples: Tables, truths: Tables, folders: Sequence[Path]
) -> tuple[pd.DataFrame, Steps]:
    """Return the estimates from each barycenter and from the whole sample, and the times taken."""
    steps: Steps = []
    _warm_up(cases[0], samples[0])

    def full(case: Case, rows: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
        with _timed(steps, case, 1, "subset"):
            whole = fit(FORMULA, as_design(rows), algorithm="nuts", **_QUIET, **_options(case))
        return _score(whole, truth)

    def barycenter(case: Case, rows: pd.DataFrame, truth: pd.DataFrame, count: int) -> pd.DataFrame:
        with _timed(steps, case, count, "divide"):
            division = _divide(case, rows, count)
        files = [folders[k % len(folders)] / _file(case, count, k) for k in range(count)]
        if not all(file.exists() for file in files):
            raise ConvergenceError("The chains of a subset did not converge.")
        with _timed(steps, case, count, "combine"):
            combined = division.combine(files)
        return _score(combined, truth)

    def estimators(case: Case, rows: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
        divided = {f"K{k}": partial(barycenter, case, rows, truth, k) for k in counts}
        return {"full": partial(full, case, rows, truth), **divided}

    counts = cases[0].settings["subsets"]
    rows = run_estimators(cases, map(estimators, cases, samples, truths)).reset_index()
    by_count = (
        rows[rows["method"].isin(["full", name])]
        .replace({"method": {name: "barycenter"}})
        .assign(scenario=name, subsets=count)
        for name, count in ((f"K{count}", count) for count in counts)
    )
    return pd.concat(by_count).set_index(KEY), steps


def forecasts(cases: Sequence[Case], samples: Tables) -> pd.DataFrame:
    """Return the error that `divide` expects, with the rows dealt in each way."""
    found = []
    for case, rows in zip(cases, samples, strict=True):
        for count, balanced in product(case.settings["subsets"], (True, False)):
            row = {"size": case.size, "replication": case.replication, "subsets": count}
            row |= {"balanced": balanced, "shift": np.nan, "accepted": False}
            with suppress(InputError):  # some subset says nothing about a term
                expected = _divide(case, rows, count, balanced).forecast
                row |= {"shift": expected.shift, "accepted": expected.is_within(TOLERANCE)}
            found.append(row)
    return pd.DataFrame(found)


def compare(estimates: pd.DataFrame) -> pd.DataFrame:
    """Set each barycenter beside the fit of the same sample, with a row for each parameter.

    ``shift`` is the difference in means, in standard deviations of the whole sample's
    pseudo-posterior, and ``ratio`` the ratio of standard deviations. Each is given for the
    ``draws`` both ``unadjusted`` and ``adjusted``.
    """
    names = ["size", "subsets", "replication", "target"]
    fitted = estimates[estimates["failure"].isna()].set_index(names).sort_index()
    ours, full = fitted.query("method == 'barycenter'").align(
        fitted.query("method == 'full'"), join="inner", axis=0
    )
    columns = {"unadjusted": ("unadjusted_mean", "unadjusted_sd"), "adjusted": ("estimate", "sd")}
    tables = {
        draws: pd.DataFrame(
            {
                "shift": (ours[mean] - full[mean]) / full["unadjusted_sd"],
                "ratio": ours[sd] / full[sd],
            }
        )
        for draws, (mean, sd) in columns.items()
    }
    return pd.concat(tables, names=["draws"]).reset_index()


def summarise_times(steps: pd.DataFrame) -> pd.DataFrame:
    """Give the mean CPU seconds, with their errors, by the number of subsets; 1 is the full fit.

    ``total`` is all the work, and ``waited`` the time that it would take with a core for each
    subset: dividing, the slowest subset, and combining.
    """
    by_step = steps.groupby(["size", "subsets", "replication", "step"])["seconds"]
    runs = by_step.agg(total="sum", waited="max").groupby(["size", "subsets", "replication"]).sum()
    times = runs.melt(var_name="measure", value_name="seconds", ignore_index=False)
    return (
        times.groupby(["size", "subsets", "measure"])["seconds"]
        .agg(value="mean", mcse="sem", replications="size")
        .reset_index()
    )


def _options(case: Case) -> dict[str, Any]:
    draws = case.settings["draws"]
    return {"family": "bernoulli", "seed": case.seed("fit"), "chains": 2, "draws": draws}


def _warm_up(case: Case, rows: pd.DataFrame) -> None:
    """Run Stan once before anything is timed, since a first fit also imports libraries."""
    fit("y ~ 1", as_design(rows), algorithm="nuts", **_QUIET, **_options(case))


def _divide(case: Case, rows: pd.DataFrame, count: int, balanced: bool = True) -> Division:
    # No limit on the error, since the study is there to measure it.
    design = as_design(rows)
    return divide(FORMULA, design, count, balanced=balanced, tolerance=np.inf, **_options(case))


def _file(case: Case, count: int, subset: int) -> str:
    return f"{case.size}-{case.replication}-K{count}-{subset}.zip"


def _score(fitted: Fit, truth: pd.DataFrame) -> pd.DataFrame:
    table = fitted.summary(LEVEL)
    return score_intervals(truth, table).assign(
        **table[["deff", "sd", "unadjusted_sd"]],
        unadjusted_mean=fitted.unadjusted_draws.mean().to_numpy(),
    )


@contextmanager
def _timed(steps: Steps, case: Case, count: int, step: str) -> Iterator[None]:
    """Record CPU time, Stan's included, which other jobs on the machine hardly disturb."""
    start = sum(os.times()[:4])
    yield
    place = {"size": case.size, "replication": case.replication, "subsets": count}
    steps.append(place | {"step": step, "seconds": sum(os.times()[:4]) - start})
