"""The stages of a simulation study, run over a batch of cases.

Each stage returns the cases' tables stacked, indexed by `KEY`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import pandas as pd

from svybayes.errors import SvybayesError
from svybayes.simulation.cases import Case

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
    with_stan: int = 0,
) -> pd.DataFrame:
    """Return every method's estimates from every case's sample, as `run_estimators` does.

    The first `with_stan` replications are fitted by Stan too. Its results are the ones kept, with
    the others beside them as ``fast_estimate`` and ``fast_width``. Where Stan fails, the fast
    results stand. The column ``stan`` says which happened: "fitted" or "failed".
    """

    def fit(cases: Sequence[Case]) -> pd.DataFrame:
        estimators = map(study.estimators, cases, unstack(cases, samples), unstack(cases, truths))
        return run_estimators(cases, estimators)

    fast = fit(cases)
    first = [replace(case, algorithm="nuts") for case in cases if case.replication <= with_stan]
    if not first:
        return fast
    fast, stan = (rows.set_index("method", append=True) for rows in (fast, fit(first)))
    tried, stan = stan.index, stan[stan["failure"].isna()]
    row = [*KEY, "method", *stan.columns.intersection(["target", "x"])]
    measures = fast.columns.intersection(["estimate", "width"])
    beside = fast.reset_index()[[*row, *measures]].rename(
        columns={m: f"fast_{m}" for m in measures}
    )
    paired = stan.reset_index().merge(beside, "left", row).assign(stan="fitted")
    rest = fast.assign(stan=pd.Series("failed", fast.index).where(fast.index.isin(tried)))
    rest = rest[~fast.index.isin(stan.index)].reset_index()
    return pd.concat([paired, rest]).set_index(KEY)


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
