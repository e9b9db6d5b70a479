"""A table for each case of a batch, such as its sample, kept on disk between two stages.

A batch is a folder with a Parquet file for each scenario. Scenarios need not have the same columns,
and only one scenario's tables are ever in memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from svybayes.simulation.cases import Case, by_scenario

# These are the index, so that a population may have a column called "size".
_WITHIN = ["size", "replication"]


def save_tables(folder: str | Path, cases: Sequence[Case], tables: Iterable[pd.DataFrame]) -> None:
    """Write the cases' tables, which come in the cases' order."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    remaining = iter(tables)
    for alike in by_scenario(cases):
        parts = list(islice(remaining, len(alike)))
        keys = pd.MultiIndex.from_tuples([(case.size, case.replication) for case in alike])
        stacked = pd.concat(parts, ignore_index=True)
        stacked.index = keys.set_names(_WITHIN).repeat([len(part) for part in parts])
        # Random numbers never repeat, and looking for repeats is most of the time to write them.
        stacked.to_parquet(_file(folder, alike[0]), use_dictionary=False)


def load_tables(folder: str | Path, cases: Sequence[Case]) -> Iterator[pd.DataFrame]:
    """Yield each case's table in turn."""
    for alike in by_scenario(cases):
        stacked = pd.read_parquet(_file(folder, alike[0]))
        rows, flat = stacked.groupby(level=_WITHIN).indices, stacked.reset_index(drop=True)
        for case in alike:
            # A small subpopulation can leave a sample with no rows, whose fits count as failed.
            yield flat.iloc[rows.get((case.size, case.replication), [])].reset_index(drop=True)


def _file(folder: str | Path, case: Case) -> Path:
    return Path(folder, f"{quote(case.scenario, safe='')}.parquet")
