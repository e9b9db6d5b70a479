"""What a simulation study provides, and running its estimators over a batch of cases."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import pandas as pd

from svybayes.errors import SvybayesError
from svybayes.simulation.cases import Case
from svybayes.simulation.engines import FAST

KEY = ["scenario", "size", "replication"]

RARE = 0.2
"""The share of a batch's replications in which one method of one cell may crash, and the run go on.

A crash is an error that is no refusal. One that a rare sample brings out is a finding, and must not
cost an hour's run. One that is common is a fault in the study.
"""

type Estimator = Callable[[], pd.DataFrame]


class Study(Protocol):
    """What a study's module provides. All of its random numbers come from the case."""

    def population(self, case: Case) -> pd.DataFrame:
        """Generate the case's population."""

    def truth(self, case: Case, population: pd.DataFrame) -> pd.DataFrame:
        """Return the estimands: ``target`` and ``truth``, with ``x`` for a curve's points."""

    def sample(self, case: Case, population: pd.DataFrame) -> pd.DataFrame:
        """Draw the sample, keeping only what an analyst would see."""

    def estimators(
        self, case: Case, sample: pd.DataFrame, truth: pd.DataFrame
    ) -> Mapping[str, Estimator]:
        """Return, for each method, a function that fits and returns a row per estimand.

        A row has ``target`` and whichever apply of ``x``, ``truth``, ``estimate``, ``covered``,
        ``width`` and ``deff``. Methods share one fit by calling a `functools.cache` function.

        A study with the setting ``with_stan`` is asked twice. If ``case.algorithm`` is "nuts" it
        returns the methods that Stan fits, and otherwise those that need no Stan.
        """


def fit_samples(
    study: Study,
    cases: Sequence[Case],
    samples: Iterable[pd.DataFrame],
    truths: Iterable[pd.DataFrame],
    with_stan: int | None = None,
) -> pd.DataFrame:
    """Return every method's estimates from every case's sample, as `run_estimators` does.

    Given `with_stan`, the replications up to that number are fitted by the study's Stan methods
    too. A method that the study offers both ways keeps its name for Stan's results, and the
    others go under that name with `FAST` added. So no name ever holds two engines' results.
    """
    crashes = int(RARE * len({case.replication for case in cases}))
    if with_stan is None:
        return run_estimators(cases, map(study.estimators, cases, samples, truths), crashes)

    fast, stan, stan_cases = [], [], []
    for case, sample, truth in zip(cases, samples, truths, strict=True):
        by_stan = study.estimators(replace(case, algorithm="nuts"), sample, truth)
        others = study.estimators(case, sample, truth)
        fast.append({name + FAST if name in by_stan else name: others[name] for name in others})
        if by_stan and case.replication <= with_stan:
            stan.append(by_stan)
            stan_cases.append(case)
    # Run apart, so that a program that always fails stops the study.
    estimates = run_estimators(cases, fast, crashes)
    if not stan:
        return estimates
    crashes = int(RARE * len({case.replication for case in stan_cases}))
    return pd.concat([run_estimators(stan_cases, stan, crashes), estimates])


def run_estimators(
    cases: Sequence[Case], estimators: Iterable[Mapping[str, Estimator]], crashes: int = 0
) -> pd.DataFrame:
    """Run each case's methods, and stack their rows under the index `KEY`.

    A refused fit leaves one row, with its ``failure``. So does one that crashes, up to `crashes`
    times for each scenario, size and method. The next such error is raised.

    Raises
    ------
    SvybayesError
        If every fit was refused: that is a fault in the study, not a finding.
    """
    tables = {}
    crashed: Counter[tuple[str, int, str]] = Counter()
    for case, methods in zip(cases, estimators, strict=True):
        for name, estimator in methods.items():
            try:
                rows = _unless_withheld(estimator())
            except SvybayesError as error:
                rows = _failure(f"{type(error).__name__}: {error}")
            except Exception as error:
                crashed[case.scenario, case.size, name] += 1
                if crashed[case.scenario, case.size, name] > crashes:
                    raise
                logging.getLogger(__name__).exception("%s crashed in %s.", name, case.key)
                rows = _failure(f"Crash: {type(error).__name__}: {error}")
            tables[*case.key, name] = rows
    stacked = pd.concat(tables, names=[*KEY, "method"]).droplevel(-1).reset_index("method")
    estimates = stacked.assign(failure=stacked.get("failure")).astype({"failure": "str"})
    if estimates["failure"].notna().all():
        raise SvybayesError(f"Every fit failed. The first: {estimates['failure'].iloc[0]}")
    return estimates


def _unless_withheld(rows: pd.DataFrame) -> pd.DataFrame:
    # A fit withholds what it cannot estimate, and a mean would skip that gap in silence.
    if "truth" in rows and "estimate" in rows:
        withheld = pd.notna(rows["truth"].array) & pd.isna(rows["estimate"].array)
        if withheld.any():
            return _failure(f"NotEstimable: {', '.join(rows.loc[withheld, 'target'].unique())}")
    return rows


def _failure(reason: str) -> pd.DataFrame:
    return pd.DataFrame({"failure": [reason]})
