"""What the trends of fits and of descriptive estimates share: their syntax and their scores."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions.values import is_factor, number
from svybayes.frames.nonresponse import is_nonresponse
from svybayes.numerics.arrays import Bools, Floats

# The second argument is a column's name, so no comma in the first's brackets is taken to end it.
_TWO_ARGUMENTS = re.compile(r"(.+),\s*(`[^`]+`|[^()\[\],`]+)", re.DOTALL)


def split_arguments(text: str) -> tuple[str, str | None]:
    """Split what ``trend(...)`` holds into the factor, and any column that scores its levels."""
    match = _TWO_ARGUMENTS.fullmatch(text.strip())
    return (match[1].strip(), match[2].strip("` ")) if match else (text.strip(), None)


def median_scores(values: pd.Series, weights: Floats, levels: Iterable[Bools]) -> Floats:
    """Score each level by the weighted median of a column, in the rows that it marks."""
    if is_factor(values):
        raise InputError(f"A trend's scores are medians of a number, and {values.name} is not one.")
    numbers, scores = number(values).to_numpy(dtype=float), []
    for marked in levels:
        if not (rows := marked & ~np.isnan(numbers)).any():
            raise InputError(f"{values.name} is missing throughout some level, which has no score.")
        scores.append(np.quantile(numbers[rows], 0.5, weights=weights[rows], method="inverted_cdf"))
    if not np.ptp(scores):
        raise InputError(f"{values.name} has the same median at every level, so there is no trend.")
    return np.array(scores)


def refuse_nonresponse(name: str, levels: Iterable[object]) -> None:
    """Refuse to give a level such as "Don't know" a place on a scale."""
    if strays := [level for level in levels if is_nonresponse(level)]:
        raise InputError(
            f"{name} has the level {strays[0]!r}, which has no place in a trend. Leave its rows "
            "out with a domain; or if it does have one, rename it."
        )
