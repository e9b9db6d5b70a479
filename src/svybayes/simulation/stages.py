"""The stages of a simulation study, run over a batch of cases.

Each stage returns the cases' tables stacked, indexed by `KEY`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import pandas as pd

from svybayes.errors import SvybayesError
from svybayes.simulation.cases import Case
from svybayes.simulation.engines import FAST

KEY = ["scenario", "size", "replication"]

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


def generate_populations(study: Study, cases: Sequence[Case]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return every case's population, and the truths computed from them."""
    populations = [study.population(case) for case in cases]
    truths = map(study.truth, cases, populations)
    return _stack(cases, populations), _stack(cases, list(truths))


def draw_samples(study: Study, cases: Sequence[Case], populations: pd.DataFrame) -> pd.DataFrame:
    """Return every case's sample."""
    return _stack(cases, list(map(study.sample, cases, unstack(cases, populations))))


def fit_samples(
    study: Study,
    cases: Sequence[Case],
    samples: pd.DataFrame,
    truths: pd.DataFrame,
    with_stan: int | None = None,
) -> pd.DataFrame:
    """Return every method's estimates from every case's sample, as `run_estimators` does.

    Given `with_stan`, the replications up to that number are fitted by the study's Stan methods
    too. A method that the study offers both ways keeps its name for Stan's results, and the
    others go under that name with `FAST` added. So no name ever holds two engines' results.
    """
    tables = unstack(cases, samples), unstack(cases, truths)
    if with_stan is None:
        return run_estimators(cases, map(study.estimators, cases, *tables))

    fast, stan, stan_cases = [], [], []
    for case, sample, truth in zip(cases, *tables, strict=True):
        by_stan = study.estimators(replace(case, algorithm="nuts"), sample, truth)
        others = study.estimators(case, sample, truth)
        fast.append({name + FAST if name in by_stan else name: others[name] for name in others})
        if case.replication <= with_stan:
            stan.append(by_stan)
            stan_cases.append(case)
    # Run apart, so that a program that always fails stops the study.
    estimates = run_estimators(cases, fast)
    return pd.concat([run_estimators(stan_cases, stan), estimates]) if stan else estimates


def run_estimators(
    cases: Sequence[Case], estimators: Iterable[Mapping[str, Estimator]]
) -> pd.DataFrame:
    """Run each case's methods. A refused fit leaves one row, with its ``failure``.

    Raises
    ------
    SvybayesError
        If every fit was refused: that is a fault in the study, not a finding.
    """
    tables = {
        (*case.key, name): _attempt(estimator)
        for case, methods in zip(cases, estimators, strict=True)
        for name, estimator in methods.items()
    }
    stacked = pd.concat(tables, names=[*KEY, "method"]).droplevel(-1).reset_index("method")
    estimates = stacked.assign(failure=stacked.get("failure")).astype({"failure": "str"})
    if estimates["failure"].notna().all():
        raise SvybayesError(f"Every fit failed. The first: {estimates['failure'].iloc[0]}")
    return estimates


def unstack(cases: Sequence[Case], stacked: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each case's own table, from the result of a stage."""
    rows, flat = stacked.groupby(level=KEY).indices, stacked.reset_index(drop=True)
    # A small subpopulation can leave a sample with no rows, whose fits then count as failed.
    return [flat.iloc[rows.get(case.key, [])].reset_index(drop=True) for case in cases]


def _attempt(estimator: Estimator) -> pd.DataFrame:
    try:
        rows = estimator()
    except SvybayesError as error:
        return pd.DataFrame({"failure": [f"{type(error).__name__}: {error}"]})
    # A fit withholds what it cannot estimate, and a mean would skip that gap in silence.
    if "truth" in rows and "estimate" in rows:
        withheld = pd.notna(rows["truth"].array) & pd.isna(rows["estimate"].array)
        if withheld.any():
            targets = ", ".join(rows.loc[withheld, "target"].unique())
            return pd.DataFrame({"failure": [f"NotEstimable: {targets}"]})
    return rows


def _stack(cases: Sequence[Case], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    # The key is the index, so that a population may have a column called "size".
    return pd.concat(tables, keys=[case.key for case in cases], names=KEY).droplevel(-1)
