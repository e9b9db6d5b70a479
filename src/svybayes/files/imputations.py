"""Split a file in which several imputations are stacked."""

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import shown, suggestion
from svybayes.frames.conversion import as_pandas
from svybayes.frames.labelled import codes_of, has_coded_order

MAX_IMPUTATIONS = 200

STATA_ID = "_mi_id"
"""The column by which Stata tells whose row an imputed one is."""


def split_imputations(frame: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """Split stacked imputations, as Stata, SPSS and R's ``mice`` save them, into a frame for each.

    Imputation 0 is left out if it is the incomplete original. In Stata's style ``mlong``, whose
    imputations repeat only the incomplete rows, it supplies the other rows of each.

    Parameters
    ----------
    frame
        The stacked rows.
    column
        The column that numbers the imputations, such as ``"_mi_m"`` or ``".imp"``.

    Examples
    --------
    >>> frames = sb.split_imputations(sb.read_table("imputed.dta"), "_mi_m")
    >>> sb.mean("income", [sb.Design(frame, "weight") for frame in frames])
    """
    frame = as_pandas(frame)
    if column not in frame:
        hint = suggestion(column, frame.columns, "columns")
        raise InputError(f"The imputation column {column!r} is not in the data. {hint}")
    numbers = frame[column]
    if numbers.isna().any():
        raise InputError(f"The imputation column {column!r} has missing values. Fill them in.")
    if has_coded_order(numbers):  # SPSS labels 0 "Original data"
        numbers = codes_of(numbers)
    elif isinstance(numbers.dtype, pd.CategoricalDtype):  # older versions of mice make a factor
        numbers = numbers.astype(object).replace({"0": 0})
    copies: dict[object, pd.DataFrame] = dict(iter(frame.groupby(numbers.to_numpy())))
    if 0 in copies and len(copies) > 1 and _is_original(copies, column):
        original = copies.pop(0)
        if any(len(rows) < len(original) for rows in copies.values()):
            copies = {m: _completed(rows, original, column) for m, rows in copies.items()}
    if not 2 <= len(copies) <= MAX_IMPUTATIONS:
        raise InputError(
            f"{column!r} has {len(copies):,} values; imputations number 2 to {MAX_IMPUTATIONS}."
        )
    (first, rows), *others = copies.items()
    for other, their_rows in others:
        if len(their_rows) != len(rows):
            raise InputError(
                f"Imputation {shown(first)} has {len(rows):,} rows, but {shown(other)} has "
                f"{len(their_rows):,}. Each must hold the whole sample: check that {column!r} "
                "numbers them, and leave rows out with a domain instead of deleting them."
            )
    return list(copies.values())


def _is_original(copies: dict[object, pd.DataFrame], column: str) -> bool:
    """Tell whether imputation 0 has gaps that every other fills, or is Stata's, which always is."""
    original, others = copies[0], [rows for m, rows in copies.items() if m != 0]
    most_gaps = np.max([rows.isna().sum() for rows in others], axis=0)
    return column == "_mi_m" or bool((original.isna().sum().to_numpy() > most_gaps).any())


def _completed(imputed: pd.DataFrame, original: pd.DataFrame, column: str) -> pd.DataFrame:
    """Put an imputation's rows in the place of the incomplete ones, among all the original's."""
    has_ids = STATA_ID in original and original[STATA_ID].is_unique and imputed[STATA_ID].is_unique
    places = (
        pd.Index(original[STATA_ID]).get_indexer(pd.Index(imputed[STATA_ID])) if has_ids else None
    )
    if places is None or (places < 0).any():
        raise InputError(
            f"An imputation has {len(imputed):,} rows, but imputation 0 has {len(original):,}. If "
            f"it repeats only the incomplete ones, as in Stata's style mlong, {STATA_ID!r} must "
            "say whose they are: read that column too, or in Stata, run mi convert flong."
        )
    source = np.arange(len(original))
    source[places] = len(original) + np.arange(len(imputed))
    completed = pd.concat([original, imputed]).iloc[source].set_axis(original.index)
    completed[column] = imputed[column].array.take(np.zeros(len(original), dtype=np.intp))
    return completed
