"""Use a labelled column by its codes or by its labels, whichever an expression gives."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import shown, suggestion
from svybayes.expressions.values import described, is_text, uncoded
from svybayes.frames.codes import refuse_codes, refuse_unanswered
from svybayes.frames.labelled import (
    codes_of,
    has_coded_order,
    is_indicator,
    value_labels,
    with_levels,
)


def in_like_terms(
    op: Callable[[Any, Any], Any], left: Any, right: Any, *, ordering: bool
) -> tuple[Any, Any]:
    """Put the two sides of a comparison both in codes or both in labels, if either is labelled."""
    if _is_labelled(left):
        return _in_like_terms(op, left, right, ordering)
    if _is_labelled(right):
        return _in_like_terms(lambda a, b: op(b, a), right, left, ordering)[::-1]
    return left, right


def _is_labelled(value: Any) -> bool:
    return isinstance(value, pd.Series) and bool(value_labels(value))


def _in_like_terms(
    op: Callable[[Any, Any], Any], column: pd.Series, other: Any, ordering: bool
) -> tuple[Any, Any]:
    labels = value_labels(column)
    by_label = {label: code for code, label in labels.items()}
    if isinstance(other, list):
        return column, other
    if not has_coded_order(column):  # its codes are text too
        is_code = isinstance(other, str) and other not in by_label
        return column, labels.get(other, other) if is_code else other
    if isinstance(other, pd.Series):
        if ordering and _is_labelled(other) and value_labels(other) == labels:
            return code(column), code(other)
        if is_text(other) or (is_text(column) and is_indicator(other)):
            return with_levels(column), with_levels(other)
        return code(column) if ordering else codes_of(column), other
    if isinstance(other, str):
        refuse_unknown_answer(column, other)
        if ordering and is_text(column) and column.cat.ordered:
            return column, other  # the user has given it an order since
        other = by_label[other]
    if ordering:
        # v106 >= 2 would count 9, "Missing", among the best educated.
        refuse_unanswered(column, [each for each in labels if op(each, other)])
    return codes_of(column), other


def refuse_unknown_answer(column: pd.Series, answer: object) -> None:
    """Refuse to match a labelled column with what is neither a label nor a code of it."""
    labels = value_labels(column)
    if answer in labels or answer in labels.values():
        return
    if isinstance(answer, str):
        hint = suggestion(answer, labels.values(), "levels")
        raise InputError(f"The column {column.name!r} has no level {shown(answer)}. {hint}")
    if is_text(column):
        known = ", ".join(f"{shown(code)} {label!r}" for code, label in list(labels.items())[:8])
        more = f" and {len(labels) - 8:,} more" if len(labels) > 8 else ""
        raise InputError(
            f"The column {column.name!r} has no code {shown(answer)}. Its codes are {known}{more}."
        )


def code(x: Any) -> pd.Series:
    """Give a labelled column's codes, such as a rating scale's 1 to 5. Numbers are their own."""
    if _is_labelled(x):
        refuse_unanswered(x, list(value_labels(x)))
        return codes_of(x).rename(None)
    if isinstance(x, pd.Series) and not is_text(x):
        return uncoded(x).rename(None)
    if isinstance(x, pd.Series):
        refuse_codes(x)
    raise InputError(
        f"code() needs a column with value labels, and {described(x)} has no codes. A text file "
        "or an R factor keeps none, and nor do cycles that code it differently. Score its levels "
        "with case_when(x == 'Good', 3, x == 'Fair', 2, x == 'Poor', 1)."
    )


def label(x: Any) -> pd.Series:
    """Give a labelled column's labels, as plain text."""
    if not (_is_labelled(x) or (isinstance(x, pd.Series) and is_text(x))):
        raise InputError(f"label() needs a column with value labels, not {described(x)}.")
    return uncoded(with_levels(x)).astype("str").rename(None)
