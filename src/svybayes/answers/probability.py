"""The posterior probability of a statement about the parameters."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions import Expression, evaluate


def probability(
    statement: str,
    above: Callable[[str, float], pd.DataFrame],
    draws: Callable[[], pd.DataFrame],
) -> float:
    """Evaluate a statement, given the table of a contrast against a value, and the draws.

    A comparison of two sums is read off the contrast, and so agrees exactly with its interval.
    """
    if not isinstance(statement, str):
        raise InputError(f"Write the statement as text, such as 'x > 0'; not {statement!r}.")
    for match in re.finditer("[<>]=?", statement):  # a term's own name may hold one too
        left, right = statement[: match.start()].strip(), statement[match.end() :].strip()
        with suppress(InputError):
            row = above(*_against_a_number(left, right)).iloc[0]
            break
    else:
        return _share(statement, draws())
    if np.isnan(row["probability"]):
        raise InputError(f"{statement} is {row['note'] or 'beyond the range of that parameter'}.")
    return float(row["probability"] if ">" in match[0] else 1 - row["probability"])


def _against_a_number(left: str, right: str) -> tuple[str, float]:
    """Keep a lone parameter alone, since a positive one has its posterior on the log scale."""
    try:
        return left, float(right)
    except ValueError:
        return f"({left}) - ({right})", 0.0


def _share(statement: str, draws: pd.DataFrame) -> float:
    usage = "Write a comparison such as 'x > 0', with backticks round a term that has symbols."
    try:
        names = Expression(statement).columns
    except InputError as error:
        raise InputError(f"Cannot read the statement {statement!r}. {error} {usage}") from None
    for name in names:
        if name not in draws:
            raise InputError(f"There is no term {name!r}. {suggestion(name, draws, 'terms')}")
    if withheld := [name for name in names if draws[name].isna().any()]:
        raise InputError(f"{listed(withheld)} is not estimable; its note in the summary says why.")
    truths = evaluate(statement, draws)
    if not pd.api.types.is_bool_dtype(truths) or truths.isna().any():
        raise InputError(f"{statement!r} is not true or false in every draw. {usage}")
    return float(truths.mean())
