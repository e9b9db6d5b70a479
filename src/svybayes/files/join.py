"""Join the files that one survey is published in."""

from collections.abc import Sequence

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.frames.conversion import as_pandas, column_labels, with_labels
from svybayes.frames.spelling import bare_id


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
    ids = [pd.MultiIndex.from_frame(table[keys].astype(object)) for table in (main, other)]
    matched = ids[0].isin(ids[1])
    if not matched.any():
        raise InputError(
            f"No {listed(keys)} is in both of two tables to be joined. Check that they come from "
            "the same survey cycle, and that the key is not text in one and a number in the other."
        )
    _refuse_near_misses(main.loc[~matched, keys].dropna(), other[keys])
    return main.merge(other, on=keys, how="left")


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
