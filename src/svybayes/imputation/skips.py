"""Skip patterns: questions that were put only to some people.

Such a question is imputed only where it applies, and only from those who were asked it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions import Expression, evaluate
from svybayes.expressions.operations import truth
from svybayes.models.columns import is_factor, numbers, plain, read_columns
from svybayes.numerics.arrays import Bools, Ints

_FEWEST_SKIPPED = 20  # rows, for a group with no answer to be taken for a skip
_CHANCE = 1e-9  # at most, that none of them answered by accident
_MOST_CODES = 20  # distinct values, for numbers to be searched one by one as codes


@dataclass(frozen=True, eq=False)
class Skip:
    """Who was asked one question.

    Attributes
    ----------
    condition
        True where it applies.
    asked, unknown
        The rows in which the recorded values make that true, and those that lack the values.
    answered
        The rows that hold an answer to it.
    filler
        If all who were not asked hold one value, such as 0, a row that has it.
    """

    condition: Expression
    asked: Bools
    unknown: Bools
    answered: Bools
    filler: int | None

    @classmethod
    def read(cls, name: str, condition: str, frame: pd.DataFrame, rows: Ints) -> "Skip":
        """Evaluate the condition on the whole frame, which has every level, and keep `rows`."""
        holds = truth(evaluate(condition, frame)).iloc[rows]
        asked = holds.to_numpy(dtype=bool, na_value=False)
        skipped = (~holds).to_numpy(dtype=bool, na_value=False)
        expression = Expression(condition)
        if name in expression.columns:
            raise InputError(f"Whether {name} was asked cannot depend on {name} itself.")
        values = read_columns(frame, [name])[name].iloc[rows]
        held = values[skipped].unique()
        has_filler = len(held) == 1 and not pd.isna(held[0])
        is_filler = values.isin(held if has_filler else []).to_numpy()
        unknown = ~asked & ~skipped
        # An answer shows that the question was asked, even if the earlier answer was lost.
        answered = values.notna().to_numpy() & (asked | unknown & ~is_filler)
        filler = int(skipped.argmax()) if has_filler else None
        return cls(expression, asked, unknown, answered, filler)

    def applies(self, columns: pd.DataFrame) -> Bools:
        """Evaluate the condition on completed rows. After an earlier skip, it does not apply."""
        value = self.condition.evaluate({str(name): x for name, x in columns.items()}, {})
        return truth(value).to_numpy(dtype=bool, na_value=False)


def refuse_undeclared_skip(name: str, gaps: Bools, others: pd.DataFrame) -> None:
    """Refuse to impute a column for a group in which nobody answered, unless told to."""
    if gaps.sum() < _FEWEST_SKIPPED:
        return
    for other, values in others.items():
        present = values.notna().to_numpy()
        found = list(_groups_without_answers(f"`{other}`", plain(values[present]), gaps[present]))
        if not found:
            continue
        where = " or ".join(condition for condition, _ in found)
        if str(other).isidentifier():
            where = where.replace("`", "", 2 * len(found))
        raise InputError(
            f"{name} is missing in all {sum(count for _, count in found):,} rows where {where}, "
            "as after a skipped question. Say who was asked it, as in "
            f'asked={{"{name}": "not ({where})"}} (--asked "{name}=not ({where})"). To impute '
            "it in those rows too, give the condition TRUE."
        )


def _groups_without_answers(name: str, values: pd.Series, gaps: Bools) -> Iterator[tuple[str, int]]:
    """Give a condition for each level, or end of the range, that has only gaps; and its size."""
    if gaps.all() or values.dtype.kind == "M":
        return
    codes, levels = pd.factorize(values)
    if is_factor(values) or len(levels) <= _MOST_CODES:
        counts = np.bincount(codes)
        empty = np.bincount(codes, ~gaps) == 0
        rate = gaps[~empty[codes]].mean()
        for level, count in zip(levels[empty].tolist(), counts[empty], strict=True):
            if _is_no_accident(count, rate):
                yield f"{name} == {level!r}", int(count)
        return
    x = numbers(values, name)
    for sign, symbol in ((1, "<"), (-1, ">")):
        edge = np.min(sign * x[~gaps])
        beyond = sign * x < edge
        if (count := int(beyond.sum())) >= _FEWEST_SKIPPED:
            # Answers may thin out gradually, so the rows just inside the edge give the rate.
            nearest = np.argsort(sign * x[~beyond])[:count]
            if _is_no_accident(count, gaps[~beyond][nearest].mean()):
                yield f"{name} {symbol} {sign * edge:.15g}", count


def _is_no_accident(count: int, rate_of_gaps: float) -> bool:
    return bool(count >= _FEWEST_SKIPPED and rate_of_gaps**count < _CHANCE)
