"""Read what weighting steps need of each row: who was chosen, their class and their household."""

import re

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.expressions import evaluate
from svybayes.expressions.values import without_blanks
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey.columns import column, factorise, read_numbers
from svybayes.survey.grouping import crossed

# A ~ with something before it, outside quotes and backticks. After an operator it means "not".
_FORMULA = re.compile(r"""((?:'[^']*'|"[^"]*"|`[^`]*`|[^~'"`])+?)(?<![\s&|(])\s*~(.*)""", re.DOTALL)


def split_formula(text: str, frame: pd.DataFrame, example: str) -> tuple[str, str | None]:
    """Give the condition on the left of a ~ and the terms on its right; with no ~, no terms."""
    if not isinstance(text, str):
        raise InputError(f"Give the step as text, such as {example}; not {type(text).__name__}.")
    return (text, None) if text in frame.columns else formula_sides(text)


def formula_sides(text: str) -> tuple[str, str | None]:
    """Cut text at its ~, if it has one."""
    match = _FORMULA.fullmatch(text)
    return (match[1].strip(), match[2].strip()) if match else (text, None)


def read_marks(frame: pd.DataFrame, condition: str, rows: Ints, who: str) -> Bools:
    """Read a condition, or a column of 0 and 1, that marks some of `rows`, such as respondents."""
    values = evaluate(condition, frame).iloc[rows]
    if (unknown := values.isna().to_numpy()).any():
        raise InputError(
            f"{condition!r} must say whether each row is among {who}, but is missing in "
            f"{unknown.sum():,} rows, first in row {rows[unknown.argmax()] + 1}. Fill it in, or "
            "leave those rows out with subset first."
        )
    found = sorted(values.unique().tolist(), key=str)
    if not set(found) <= {0, 1}:
        raise InputError(
            f"{condition!r} must mark {who} by true and false, or 1 and 0, but holds "
            f'{listed(found)}. Give a condition, such as "{condition} == {shown(found[-1])}".'
        )
    if not (marks := values.to_numpy(dtype=bool)).any():
        raise InputError(f"{condition!r} is false in every row of the domain. It must mark {who}.")
    return marks


def read_classes(frame: pd.DataFrame, columns: list[str], rows: Ints, role: str) -> Ints:
    """Code the combinations of some columns' values that `rows` have."""
    classes = np.zeros(len(rows), dtype=np.intp)
    for name in columns:
        codes, levels = factorise(without_blanks(column(frame, name, role)).iloc[rows])
        if (missing := codes < 0).any():
            raise InputError(
                f"The {role} column {name!r} is missing in {missing.sum():,} rows, first in row "
                f"{rows[missing.argmax()] + 1}. Every row of the domain needs its {role}: fill it "
                "in, or give the gaps a level of their own."
            )
        classes = crossed(classes, codes, len(levels))[0]
    return classes


def read_chances(frame: pd.DataFrame, name: str, rows: Ints) -> Floats:
    """Read the probabilities with which `rows` were drawn for a second phase."""
    role, remedy = "probability", "Give each row in the second phase its chance of being drawn."
    values = column(frame, name, role)
    # Only these rows need one. Filling in the others keeps the rows' numbers in messages.
    needed = values.astype(object).where(np.isin(np.arange(len(frame)), rows), 1)
    chances = read_numbers(needed.infer_objects().to_frame(name), name, role, remedy)[rows]
    if (bad := ~((chances > 0) & (chances <= 1))).any():
        raise InputError(
            f"The probability column {name!r} holds {shown(chances[bad][0])} in row "
            f"{rows[bad][0] + 1}, which is not above 0 and at most 1. {remedy}"
        )
    return chances


def read_households(
    frame: pd.DataFrame, columns: list[str], within: list[str], rows: Ints, weights: Floats
) -> Ints:
    """Code households, whose ids are local to the columns `within`, and check their weights."""
    households = read_classes(frame, [*within, *columns], rows, "household")
    first = np.unique(households, return_index=True)[1][households]
    if (uneven := ~np.isclose(weights[rows], weights[rows[first]], rtol=1e-6, atol=0)).any():
        row, other = rows[uneven.argmax()], rows[first[uneven.argmax()]]
        ids = ", ".join(f"{name} = {shown(frame[name].iloc[row])}" for name in columns)
        raise InputError(
            f"The household {ids} has the weights {weights[other]:.6g} and {weights[row]:.6g}, so "
            "it has no one weight to keep. Start from the household's weight, adjust for "
            "nonresponse by what its members share, and name every column of its id."
        )
    return households
