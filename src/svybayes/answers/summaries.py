"""Summarise quantities as the table that every answer shares."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from svybayes.adjust import Quantities, Unsupported
from svybayes.adjust.shape import t_quantile
from svybayes.adjust.skewness import shortened
from svybayes.errors import InputError
from svybayes.errors.messages import shown
from svybayes.frames.results import ResultFrame
from svybayes.numerics.arrays import Bools, Floats

FEW_PSUS = "widened: it rests on only a few PSUs, which give it {:.2g} df"
# `fit_areas` knows these rows by their notes, which survive in a file.
COUNTED = "exact: it was counted in full"
FIXED = "exact: the design fixes it"
ADJUSTED = "counted in full: its error comes from calibration or imputation"
AT_LIMIT = "held at the end of the outcome's range, which the fitted line passes"
DETAILS = ("effective_df", "mcse")
"""The columns that a table printed for reading leaves out."""


def check_level(level: object) -> None:
    """Refuse a level that is not a probability."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"The level must be between 0 and 1, such as 0.95; not {shown(level)}.")


def withheld(quantities: Quantities, adjusted: bool) -> list[str | None]:
    """Give the reasons that apply to some draws; unadjusted ones claim nothing of the design."""
    of_design = () if adjusted else (Unsupported.SINGLE_PSU, Unsupported.NO_VARIATION)
    return [None if reason in of_design else reason for reason in quantities.reasons]


def on_few_psus(quantities: Quantities) -> Bools:
    """Tell which quantities deserve a note. The correction itself has no threshold."""
    # No more than a mean over four equal PSUs has.
    return quantities.effective_df.round(1) <= np.minimum(3, quantities.df / 3)


def tabulate(
    quantities: Quantities, level: float, adjusted: bool = True, **options: Any
) -> pd.DataFrame:
    """Summarise each quantity in a row. The arguments are those of `summary_columns`."""
    return ResultFrame(summary_columns(quantities, level, adjusted, **options))


def summary_columns(
    quantities: Quantities,
    level: float,
    adjusted: bool = True,
    *,
    bounds: Floats | None = None,
    sizes: Floats | None = None,
    against: float | None = None,
) -> dict[str, Any]:
    """Give the columns of the quantities' table, with NaN for whatever is not estimable.

    `bounds` holds each one's least and greatest value, and `sizes` its draws' effective size.
    `against` adds the probability that each is above that value, and the two-sided p-value.
    """
    check_level(level)
    q = quantities if adjusted else quantities.as_unadjusted()
    tails, slopes = ((1 - level) / 2, (1 + level) / 2), q.slopes()
    with np.errstate(all="ignore"):  # t tails can overflow
        reach = -t_quantile(q.effective_df, tails[0])
        ends = np.array([q.shown(q.at(side * reach, side)) for side in (-1, 1)])
        mean, sd = q.moments()
        model_sd = slopes * np.sqrt(q.model_variance)
        if q.unadjusted is not None:
            model_sd = q.shown(q.unadjusted).std(axis=0, ddof=1)
        columns = {
            "estimate": mean,
            "mean": mean,
            "sd": sd,
            **dict(
                zip(("lower", "upper"), ends if bounds is None else ends.clip(*bounds), strict=True)
            ),
            "design_se": quantities.design_errors(),
            "unadjusted_sd": model_sd,
            "deff": q.design_variance / q.model_variance,
            "df": q.df if (q.df % 1 != 0).any() else q.df.astype(int),
            "effective_df": np.where(np.isfinite(q.sampling_df), q.effective_df, np.inf),
            "mcse": np.maximum(*(q.monte_carlo_error(tail, sizes) for tail in tails)),
        }
    if against is not None:
        columns |= tested(q, against)
    notes, few = np.full(len(mean), "", dtype=object), on_few_psus(q)
    notes[few] = list(map(FEW_PSUS.format, q.effective_df[few]))
    if q.limits is not None:
        beyond = np.abs(q.estimate - q.estimate.clip(*q.limits)) > 0.01 * np.sqrt(q.variance)
        notes[beyond] = AT_LIMIT
    if any(q.reasons):
        reasons = np.array(withheld(q, adjusted), dtype=object)
        blank = dict.fromkeys(
            ("sd", "lower", "upper", "unadjusted_sd", "effective_df", "mcse"), reasons
        )
        blank |= dict.fromkeys(("design_se", "deff"), np.array(q.reasons, dtype=object))
        blank |= {name: reasons for name in ("probability", "p_value") if name in columns}
        blank["estimate"] = blank["mean"] = reasons == Unsupported.SEPARATION
        columns |= {k: np.where(v.astype(bool), np.nan, columns[k]) for k, v in blank.items()}
        notes[reasons.astype(bool)] = [str(reason) for reason in reasons if reason]
    return columns | {"note": notes}


def tested(q: Quantities, against: float) -> dict[str, Floats]:
    """Give the probability that each quantity is above a value, and the two-sided p-value."""
    if isinstance(against, bool) or not isinstance(against, Real) or not np.isfinite(against):
        raise InputError(f"against must be a number, such as 0; not {shown(against)}.")
    low, high = {"real": (-np.inf, np.inf), "positive": (0, np.inf)}.get(q.link.support, (0, 1))
    value = np.where(q.linked, q.link(np.array(float(against))), against)
    below = q.below(value)
    with np.errstate(divide="ignore", invalid="ignore"):  # 1 - below would round a far tail to 0
        far = stdtr(
            q.effective_df, -shortened((value - q.estimate) / np.sqrt(q.variance), q.skewness)
        )
    above = np.where(below > 1 - 1e-9, far, 1 - below)
    # No model gives the edge of a range any chance, so there is nothing to test.
    blank = np.where(q.linked & (not low < against < high), np.nan, 0)
    return {"probability": above + blank, "p_value": 2 * np.minimum(below, above) + blank}


def exactly(table: pd.DataFrame, rows: Bools, is_ratio: bool) -> pd.DataFrame:
    """Mark the rows that compare a value with itself, and so have no uncertainty to withhold."""
    table.loc[rows, table.columns.intersection(["ratio", "estimate", "mean", "lower", "upper"])] = (
        int(is_ratio)
    )
    table.loc[rows, ["sd", "design_se", "unadjusted_sd", "mcse"]] = 0
    table.loc[rows, "note"] = ""
    return table


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the details, and ``estimate`` where another column already shows it."""
    repeated = ["estimate"] if "mean" in table else []
    return table.drop(columns=[*DETAILS, *repeated], errors="ignore")


def labelled(labels: pd.DataFrame, table: pd.DataFrame, outcomes: tuple[Any, ...]) -> pd.DataFrame:
    """Put labels beside a table, repeating them for each category of a categorical outcome."""
    if outcomes:
        labels = labels.iloc[np.repeat(np.arange(len(labels)), len(outcomes))]
        categories = pd.Categorical(outcomes * (len(table) // len(outcomes)), outcomes)
        table = table.assign(category=categories)[["category", *table.columns]]
    named = labels.rename(columns={name: f"{name}_data" for name in table.columns})
    joined = pd.concat([named.reset_index(drop=True), table.reset_index(drop=True)], axis=1)
    return ResultFrame(joined.set_axis(labels.index))
