"""Join the files that one survey is published in."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.frames.conversion import as_pandas, by_position, column_labels, with_labels
from svybayes.frames.exact import in_double_precision, safe_for_gaps
from svybayes.frames.labelled import codes_of, value_labels, with_levels
from svybayes.frames.spelling import bare_id
from svybayes.numerics.arrays import Ints


def join_tables(main: pd.DataFrame, *others: pd.DataFrame, on: str | Sequence[str]) -> pd.DataFrame:
    """Add other tables' columns to the rows of the main one, which has the design.

    Every row of `main` is kept, once and in order, so the design stays whole. An inner join
    would drop those who skipped a questionnaire, and with them perhaps a PSU.

    Parameters
    ----------
    main
        The table with a row for everyone sampled, such as NHANES's demographics file.
    *others
        Tables with at most one row for each key.
    on
        The key's column or columns, such as ``"SEQN"``.

    Raises
    ------
    InputError
        If another table repeats a key, shares a column or matches no row, or if a row would match
        but for the case, spaces or leading zeros of its key.
    """
    keys = [on] if isinstance(on, str) else list(on)
    tables = [as_pandas(table, "table to be joined") for table in (main, *others)]
    tables = [by_position(table) for table in tables] if others else tables
    for table in tables:
        for key in keys:
            if key not in table:
                hint = suggestion(key, table.columns, "columns")
                raise InputError(f"A table to be joined has no column {key!r}. {hint}")
    joined = tables[0]
    for other in tables[1:]:
        joined = _join(joined, other.dropna(subset=keys), keys)
    return with_labels(joined, column_labels(*tables))


def _join(main: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    repeated = other.loc[other.duplicated(keys), keys[0]]
    if len(repeated):
        raise InputError(
            f"A table to be joined has several rows for {keys[0]} {listed(repeated.unique())}, "
            "which would repeat people and their weights. Reduce it to one row for each."
        )
    if shared := [name for name in other if name in main and name not in keys]:
        raise InputError(f"Two of the tables to be joined have {listed(shared)}. Keep it in one.")
    # pandas's own merge compares long ids as floating-point numbers, if either column has a gap.
    ours, theirs = zip(*(_numbered(main[key], other[key]) for key in keys), strict=True)
    rows = pd.MultiIndex.from_arrays(theirs).get_indexer(pd.MultiIndex.from_arrays(ours))
    if (rows < 0).all():
        raise InputError(
            f"No {listed(keys)} is in both of two tables to be joined. Check that they come from "
            "the same survey cycle, and that the key is not text in one and a number in the other."
        )
    _refuse_near_misses(main.loc[rows < 0, keys].dropna(), other[keys])
    added = other.drop(columns=keys).reset_index(drop=True)
    for i, (_, values) in enumerate(added.items() if (rows < 0).any() else ()):
        if (safe := safe_for_gaps(values)) is not values:
            added.isetitem(i, safe.array)
    parts = main, added.reindex(rows)
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def _numbered(ours: pd.Series, theirs: pd.Series) -> tuple[Ints, Ints]:
    """Give the same number to equal keys, however each table stores them; a missing one has −1."""
    sides = [in_double_precision(side) for side in (ours, theirs)]
    # Labelled keys are matched by their labels, unless one table has only the codes.
    by_code = any(side.dtype.kind in "iuf" and not value_labels(side) for side in sides)
    numbers: dict[object, int] = {}
    found = []
    for side in sides:
        keys = codes_of(side) if by_code and value_labels(side) else with_levels(side)
        places, distinct = pd.factorize(keys)
        own = [numbers.setdefault(key, len(numbers)) for key in distinct.tolist()]
        found.append(np.array([*own, -1])[places])
    return found[0], found[1]


def _refuse_near_misses(unmatched: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """Stop a key that was typed in two ways from passing for someone who gave no answer."""
    dtypes = (*unmatched.dtypes, *theirs.dtypes)
    if unmatched.empty or all(map(pd.api.types.is_numeric_dtype, dtypes)):
        return
    known = {_bare(key): key for key in theirs.itertuples(index=False)}
    for key in unmatched.itertuples(index=False):
        if near := known.get(_bare(key)):
            raise InputError(
                f"The key {listed(theirs.columns)} is {listed(key)} in one of the tables to be "
                f"joined and {listed(near)} in another, which look like one value. Write it one "
                "way, or if they differ, rename one."
            )


def _bare(key: tuple[object, ...]) -> tuple[str, ...]:
    return tuple(bare_id(str(part)) for part in key)
