"""Skip patterns: questions that were put only to some people.

Such a question is imputed only where it applies, and only from those who were asked it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions import Expression, evaluate
from svybayes.expressions.operations import truth
from svybayes.models.columns import is_factor, plain, read_columns
from svybayes.numerics.arrays import Bools, Floats, Ints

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
    if found := largest_unanswered({name: gaps}, others):
        raise InputError(
            f"{_unanswered(name, *found[name])}, as after a skipped question. Say "
            f"{_remedy(name, found[name][0])}"
        )


def possible_skips(gaps: Mapping[str, Bools], unlisted: pd.DataFrame) -> Iterator[str]:
    """Note such a group among the columns that take no part.

    This is no refusal, since files also have columns that only record who did not respond.
    """
    alike: dict[tuple[str, int], list[str]] = {}  # a scale's items share their pattern
    for name, found in largest_unanswered(gaps, unlisted).items():
        alike.setdefault(found, []).append(name)
    for (where, count), (name, *others) in alike.items():
        also = f" The same holds for {', '.join(others)}." if others else ""
        yield (
            f"{_unanswered(name, where, count)}, and was imputed there. If those rows skipped the "
            f"question, say {_remedy(name, where)}{also}"
        )


def _unanswered(name: str, where: str, count: int) -> str:
    return f"{name} is missing in all {count:,} rows where {where}"


def _remedy(name: str, where: str) -> str:
    return (
        f'who was asked it, as in asked={{"{name}": "not ({where})"}} (--asked "{name}=not '
        f'({where})"). To impute it in those rows too, give the condition TRUE: '
        f'asked={{"{name}": "TRUE"}}.'
    )


def largest_unanswered(
    gaps: Mapping[str, Bools], others: pd.DataFrame
) -> dict[str, tuple[str, int]]:
    """For each column with gaps, find the other that marks out the most rows with no answer."""
    gaps = {name: each for name, each in gaps.items() if each.sum() >= _FEWEST_SKIPPED}
    largest: dict[str, tuple[str, int]] = {}
    for other, column in others.items() if gaps else ():
        present = column.notna().to_numpy()
        values = plain(column if present.all() else column[present])
        if values.dtype.kind in "Mm":
            continue
        try:
            codes, levels = pd.factorize(values)
        except TypeError:  # such as lists or shapes, which no condition could name
            continue
        is_coded = values.dtype.kind not in "iuf" or is_factor(values) or len(levels) <= _MOST_CODES
        spelt = str(other) if str(other).isidentifier() else f"`{other}`"
        for name, each in gaps.items():
            own = each[present]
            if own.all():
                continue
            found = dict(
                _levels_without_answers(spelt, codes, levels, own)
                if is_coded
                else _ends_without_answers(spelt, values.to_numpy(dtype=float), own)
            )
            if (count := sum(found.values())) > largest.get(name, ("", 0))[1]:
                largest[name] = " or ".join(found), count
    return largest


def _levels_without_answers(
    name: str, codes: Ints, levels: pd.Index, gaps: Bools
) -> Iterator[tuple[str, int]]:
    """Give a condition for each level that has only gaps, and its size."""
    counts = np.bincount(codes)
    empty = np.bincount(codes, ~gaps) == 0
    large = empty & (counts >= _FEWEST_SKIPPED)
    for level, count in zip(levels[large].tolist(), counts[large], strict=True):
        if _is_no_accident(count, gaps[~empty[codes]].mean()):
            yield f"{name} == {level!r}", int(count)


def _ends_without_answers(name: str, x: Floats, gaps: Bools) -> Iterator[tuple[str, int]]:
    """Do the same for each end of a number's range."""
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
