"""Small-area estimates for publication: suppressed where they must be, and laid out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svybayes.errors import InputError
from svybayes.tables import Table, check_digits, decimals_for, fixed, footnoted, with_interval
from svybayes.tables.rules import SUPPRESSED, Rules

_DIRECT = "its direct estimate is "  # comes before the reason that it is suppressed


def suppression_reasons(estimates: pd.DataFrame, rules: Rules) -> NDArray[np.str_]:
    """Say why each area's direct estimate is suppressed, and why the model's is; or nothing.

    The count of rows is a rule for the direct estimate, since the model borrows from other areas.
    """
    if rules.min_n and "n" not in estimates:
        raise InputError(
            "min_n needs each area's rows. Give fit_areas a column n, and smooth=True."
        )
    n, is_exact = estimates.get("n", np.inf), estimates["sd"] == 0
    limits = estimates[["lower", "upper"]].assign(n=n)
    direct = limits.assign(estimate=estimates["direct"], design_se=estimates["direct_se"])
    pooled = limits.assign(estimate=estimates["estimate"], design_se=estimates["sd"])
    of_direct, of_model = rules.reasons(direct), Rules(max_cv=rules.max_cv).reasons(pooled)
    # The model's estimate of an area that was counted in full is the direct one.
    return np.column_stack([of_direct, np.where(is_exact, of_direct, of_model)])


def with_suppression(note: str, reasons: tuple[str, str]) -> str:
    """Put the reasons that an area's estimates are suppressed in place of its usual note."""
    of_direct, of_model = reasons
    return "; ".join(filter(None, [of_model, of_direct and _DIRECT + of_direct])) or note


def laid_out(
    estimates: pd.DataFrame,
    names: pd.DataFrame,
    level: float,
    digits: int | None,
    is_proportion: bool,
    notes: Sequence[str],
) -> Table:
    """Give each area a row, with the model's estimate and then the direct one."""
    check_digits(digits)
    numbers = estimates[["estimate", "lower", "upper", "sd", "direct", "direct_se"]]
    numbers = numbers * (100 if is_proportion else 1)
    width = (numbers["upper"] - numbers["lower"]).replace(0, np.nan).median()
    usual = decimals_for(width, 1) if is_proportion else decimals_for(width / 10, 0)
    decimals, measure = (
        usual if digits is None else digits,
        "Per cent" * is_proportion or "Estimate",
    )
    rows = []
    for i, (mean, lower, upper, sd, direct, error) in enumerate(numbers.to_numpy().tolist()):
        of_model, _, of_direct = estimates["note"].iloc[i].partition(_DIRECT + SUPPRESSED)
        # A standard error of 0 from one or two rows is chance, unless the area is exact.
        error = error if error > 0 or sd == 0 else np.nan
        row: list[str] = [
            ", ".join(map(str, names.iloc[i])),
            footnoted(with_interval(mean, lower, upper, decimals), _sentence(of_model)),
            fixed(100 * sd / abs(mean) if mean else np.nan, 1),
            footnoted(fixed(direct, decimals), of_direct and _sentence(SUPPRESSED + of_direct)),
            fixed(error, decimals),
        ]
        rows.append([*row, fixed(estimates["n"].iloc[i], 0)] if "n" in estimates else row)
    header = [", ".join(map(str, names.columns)), f"{measure} ({100 * level:g}% CI)", "CV (%)"]
    header += [measure, "SE", *["n"] * ("n" in estimates)]
    spanners = ["", "Model", "Model", *["Direct"] * (len(header) - 3)]
    explained = "CI, credible interval. CV, the posterior's standard deviation over the estimate."
    table = Table(header, rows, spanners=spanners, notes=[explained, *notes], data=estimates)
    return table.with_footnotes()


def _sentence(note: str) -> str:
    note = note.removesuffix("; ")
    return note and f"{note[0].upper()}{note[1:]}."
