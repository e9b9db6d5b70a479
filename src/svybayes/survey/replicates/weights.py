"""Find and read the columns of replicate weights, and check them against the main weight."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, listed, suggestion
from svybayes.numerics.arrays import Floats
from svybayes.survey.columns import names, read_finite
from svybayes.survey.replicates.patterns import sample_factors
from svybayes.survey.replicates.storage import SeparateColumns


def find_columns(frame: pd.DataFrame, replicates: str | Sequence[str], main: str) -> list[str]:
    """Turn a list or a regular expression into the replicates' names, in the data's order."""
    if isinstance(replicates, str):
        return _matching([c for c in frame.columns if isinstance(c, str) and c != main], replicates)
    columns = names(replicates)
    if main in columns:
        raise InputError(
            f"The main weight {main!r} is listed as a replicate. Take it off the list."
        )
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"The replicates list {listed(repeated)} more than once. List each once.")
    if len(columns) < 2:
        raise InputError("List every column of replicate weights: there must be at least two.")
    return columns


def _matching(candidates: list[str], regex: str) -> list[str]:
    """Take the strictest reading that matches: whole names, their beginnings, or any part."""
    try:
        pattern = re.compile(regex)
    except re.error as error:
        raise InputError(
            f"{argument_and_flag('replicates')} is not a regular expression: {regex!r} ({error}). "
            "An example is 'PWGTP[0-9]+'."
        ) from None

    def whole(name: str) -> bool:
        start = pattern.match(name)
        return bool(pattern.fullmatch(name) or (start and name[start.end() :].isdigit()))

    for matches in (whole, pattern.match, pattern.search):
        columns = [name for name in candidates if matches(name)]
        if len(columns) > 1:
            break
    else:
        found = f"only {columns[0]!r}" if columns else "no column besides the main weight"
        hint = suggestion(re.sub(r"\[.*?\]|\\.|\W", "", regex), candidates, "columns")
        raise InputError(f"The pattern {regex!r} for the replicate weights matches {found}. {hint}")
    # A range typed as [1-80] is a class of single digits, and quietly leaves replicates out.
    stems = {re.sub(r"\d+$", "", name) for name in columns if name[-1].isdigit()}
    numbered = re.compile(f"({'|'.join(map(re.escape, stems))})0*[1-9][0-9]*")
    left_out = sorted(set(filter(numbered.fullmatch, candidates)) - set(columns))
    if stems and left_out:
        raise InputError(
            f"The pattern {regex!r} matches {len(columns)} replicate weights but leaves out "
            f"{listed(left_out)}. End it with [0-9]+ to match every number, or list the columns."
        )
    return columns


def read_replicates(
    frame: pd.DataFrame, columns: list[str], weights: Floats, main: str
) -> SeparateColumns:
    """Read the replicate weights, a column each, refusing any that cannot belong to `weights`."""
    read = [read_finite(frame, name, "replicate weight") for name in columns]
    replicates = SeparateColumns([values for values, _ in read])
    totals = np.array([total for _, total in read])
    factors = sample_factors(replicates, weights)
    if len(factors) == 0:
        raise InputError(
            f"Every replicate weight equals the main weight {main!r}, which would make every "
            f"variance zero. Check the columns given as {argument_and_flag('replicates')}."
        )
    ratios = totals / weights.sum()
    _check_each_total(ratios, columns, main)
    _check_scale(ratios, factors, main, totals.mean() / len(weights))
    _check_rows(factors, main)
    return replicates


def _check_each_total(ratios: Floats, columns: list[str], main: str) -> None:
    """Refuse a column whose total, as a ratio to the main weight's, is far from the others'."""
    gaps = np.abs(ratios - 1)
    stray = ((ratios < 0.1) | (ratios > 2.5)) & (gaps > 10 * np.median(gaps))
    if stray.any():
        first = int(stray.argmax())
        raise InputError(
            f"The replicate weight {columns[first]!r} sums to {ratios[first]:.3g} times the main "
            f"weight {main!r}, unlike the others. Correct it, or if it is not a replicate weight, "
            f"narrow {argument_and_flag('replicates')} to leave it out."
        )


def _check_scale(ratios: Floats, factors: Floats, main: str, mean_weight: float) -> None:
    """Refuse replicates whose totals are all too large or too small."""
    totals_differ = abs(ratios.mean() - 1) > 0.03 + 4 * ratios.std() / np.sqrt(len(ratios))
    # One stratum that keeps the same PSU in every half sample moves the totals, but few rows.
    if totals_differ and abs(np.median(factors.mean(axis=1)) - 1) > 0.02:
        remedy = "Use the main weight that they belong to, and rescale all the columns or none."
        if 0.4 < mean_weight < 1.2:
            remedy += " If they are factors, multiply each by the main weight."
        raise InputError(
            f"The replicate weights sum on average to {ratios.mean():.3g} times the main weight "
            f"{main!r}, so they are not on its scale. {remedy}"
        )


def _check_rows(factors: Floats, main: str) -> None:
    """Refuse replicates that do not vary around each row's own main weight."""
    noise = factors.std(axis=1) / np.sqrt(factors.shape[1])
    if np.mean(np.abs(factors.mean(axis=1) - 1) > 0.05 + 2 * noise) > 0.5:
        raise InputError(
            f"In most rows the replicate weights do not average to the main weight {main!r}, so "
            "they belong to another weight (a household's rather than a person's, say) or are "
            "factors. Use the main weight that they were made from, or multiply factors by it."
        )
