"""Read the areas, their direct estimates, and their precision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers.matching import respelled
from svybayes.answers.summaries import ADJUSTED, COUNTED, FIXED
from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, listed
from svybayes.estimators.areas.variance_function import smoothed_variances
from svybayes.expressions import rows_where
from svybayes.expressions.values import find_column, number
from svybayes.frames.conversion import as_pandas
from svybayes.models.columns import read_columns
from svybayes.numerics.arrays import Bools, Floats
from svybayes.survey.columns import as_text, refuse_rows
from svybayes.tables.rules import is_suppressed

_NOT_AREAS = ["table", "variable", "level", "quantile"]
_LEAST_VARIANCES = 5  # from which a variance function is fitted
_ROUNDING = 0.05  # what a rounded table, or imputations, may do to a ratio of variances


def is_table_of_estimates(frame: pd.DataFrame) -> bool:
    """Tell whether a frame has the columns of `Estimates.summary`."""
    return {"estimate", "design_se", "df", "n"} <= set(frame.columns)


def holds_proportions(frame: pd.DataFrame) -> bool:
    """Tell whether a table of estimates is of proportions, or of the means of a 0/1 variable.

    Only such a variable has the variance p(1 − p). Any other between 0 and 1 has less.
    """
    if not is_table_of_estimates(frame):
        return False
    p, errors, rows = (numbers_in(frame, name) for name in ("estimate", "design_se", "n"))
    if ((p < 0) | (p > 1)).any() or not {"count", "deff"} & set(frame.columns):
        return False
    if "count" in frame:
        return True
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = errors**2 / numbers_in(frame, "deff") * (rows - 1) / (p * (1 - p))
    ratios = ratios[np.isfinite(ratios)]
    return bool(len(ratios) and abs(np.median(ratios) - 1) < _ROUNDING)


def refuse_suppressed(frame: pd.DataFrame) -> None:
    """Refuse suppressed estimates, which would pass for areas that have no sample."""
    if "note" in frame and (count := is_suppressed(frame).sum()):
        raise InputError(
            f"The direct estimates are suppressed in {count:,} of {len(frame):,} areas, and to "
            "leave those out would bias the model. Fit the unsuppressed estimates, and suppress "
            "afterwards. If you have no others, drop the column note: those areas then count as "
            "unsampled."
        )


def area_columns(frame: pd.DataFrame) -> list[str]:
    """Give the columns by which a table of estimates was made, if it is one."""
    if not is_table_of_estimates(frame):
        return []
    before = frame.columns[: list(frame.columns).index("estimate")]
    for name in before.intersection(_NOT_AREAS):
        if frame[name].nunique() > 1:
            raise InputError(
                f"The table has estimates for {listed(frame[name].dropna().unique().tolist())}. "
                f"Keep the rows of one {name}."
            )
    return [name for name in before if name not in _NOT_AREAS]


def keys_of(frame: pd.DataFrame, area: Sequence[str]) -> pd.MultiIndex:
    """Name each row's area as text, refusing one that is missing or repeated."""
    labels = read_columns(frame, area)
    for name in area:
        gaps = labels[name].isna().to_numpy()
        refuse_rows(gaps, labels[name], "area", "a missing value", "Fill it in, or delete the row.")
    keys = pd.MultiIndex.from_arrays([as_text(labels[name]) for name in area])
    if keys.has_duplicates:
        repeated = [":".join(key) for key in keys[keys.duplicated()].unique()]
        raise InputError(f"{' and '.join(area)} {listed(repeated)} has several rows. Give it one.")
    return keys


def with_covariates(direct: pd.DataFrame, covariates: Any, area: Sequence[str]) -> pd.DataFrame:
    """Give a row for each area of `covariates`, with its direct estimate if it has one."""
    if not area:
        raise InputError("To match the covariates, name the areas' column in area.")
    covariates = as_pandas(covariates, "covariates").reset_index(drop=True)
    if clash := [name for name in covariates if name in direct and name not in area]:
        raise InputError(f"The estimates and the covariates both have {listed(clash)}. Rename one.")
    keys = keys_of(covariates, area)
    spelt = {name: respelled(find_column(direct, name), covariates[name]) for name in area}
    places = keys.get_indexer(keys_of(direct.assign(**spelt), area))
    if (places < 0).any():
        raise InputError(
            f"The covariates have no row for {listed(direct[area[-1]][places < 0].tolist())}. Add "
            "those areas, or check how they are spelt."
        )
    own = direct.drop(columns=list(area)).set_axis(places).reindex(covariates.index)
    return pd.concat([covariates, own], axis=1)


def numbers_in(frame: pd.DataFrame, name: str) -> Floats:
    """Read a column of numbers, with NaN for a missing one."""
    return np.asarray(number(find_column(frame, name), name), dtype=np.float64)


def read_errors(
    frame: pd.DataFrame, se: str, census: Any, seen: Bools, labels: pd.DataFrame
) -> tuple[Floats, Bools]:
    """Give the standard errors, and mark those that are known and so are not to be smoothed."""
    errors, known = numbers_in(frame, se), np.zeros(len(frame), dtype=bool)
    if isinstance(census, str):
        known = rows_where(frame, census)
        if (empty := known & ~seen).any():
            raise InputError(
                f"{listed(labels.iloc[empty, -1].tolist())} was counted in full, by {census!r}, "
                "but has no estimate. Fill it in, or correct the condition."
            )
        errors = np.where(known, 0, errors)
    elif census is not None and census is not False:
        raise InputError(
            f"{argument_and_flag('census')} takes a column or a condition that marks the areas "
            "counted in full."
        )
    if is_table_of_estimates(frame) and "note" in frame and census is not False:
        known = known | frame["note"].isin([COUNTED, FIXED, ADJUSTED]).to_numpy()
    elif census is None and (zero := seen & (errors == 0)).any():
        raise InputError(
            f"The standard error {se!r} is 0 for {listed(labels.iloc[zero, -1].tolist())}, which "
            "may have been counted in full, or may have rows that agree by chance. Mark the areas "
            f"counted in full with {argument_and_flag('census')}, as in "
            f'census="{se} == 0". If there are none, '
            "give census=False (--no-census) and ask for smooth."
        )
    return errors, known & seen


def smoothed(frame: pd.DataFrame, variances: Floats, seen: Bools, shares: bool) -> Floats:
    """Smooth the variances of the areas `seen`. Those of `shares` are relative to p(1 − p)."""
    rows = numbers_in(frame, "n")[seen]
    df = numbers_in(frame, "df")[seen] if "df" in frame else rows - 1
    if not (rows >= 1).all() or np.isnan(df).any():
        raise InputError("To smooth the variances, each sampled area needs its number of rows, n.")
    # The degrees of freedom have lost one for each stratum, which matters most with no clusters.
    if df[rows.argmax()] > 0.8 * rows.max():
        df = np.where(df > 0, rows - 1, 0)
    # Among k PSUs, a linearised variance misses a share 1/k, as p(1 − p) does among k rows.
    unbiased = np.nan_to_num(variances[seen], posinf=0) * (1 + 1 / np.maximum(df, 1))
    unbiased *= 1 - shares / rows
    if (count := np.sum((unbiased > 0) & (df > 0))) < _LEAST_VARIANCES:
        raise InputError(
            f"Only {count} areas have a standard error from two or more PSUs, and smoothing them "
            f"needs {_LEAST_VARIANCES}. Merge areas, or fit the rows with a term (1 | area)."
        )
    found = np.full(len(seen), np.nan)
    found[seen] = smoothed_variances(unbiased, rows, df, _sampling_fractions(frame, seen))
    return found


def _sampling_fractions(frame: pd.DataFrame, seen: Bools) -> Floats:
    """Give the share of each area that was sampled, or zeros if the table cannot tell."""
    if "population" not in frame:
        return np.zeros(seen.sum())
    rows, units = (numbers_in(frame, name)[seen] for name in ("n", "population"))
    return rows / np.fmax(units, rows)
