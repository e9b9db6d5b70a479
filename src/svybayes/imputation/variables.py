"""The columns that take part in an imputation, read as numbers.

An imputed value is always copied from a row that has one. So an imputation is held as `Sources`:
for each column, the row from which each row takes its value.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svybayes.expressions import Expression
from svybayes.expressions.gaps import lacking
from svybayes.imputation.skips import Skip
from svybayes.models.columns import (
    is_factor,
    level_codes,
    levels_of,
    numbers,
    plain,
    refuse_numbers_as_text,
    refuse_two_spellings,
)
from svybayes.models.formula import expression_gaps
from svybayes.numerics.arrays import Bools, Floats, Ints

type Sources = dict[str, Ints]

_CHANCE = 1e-9  # at most, that the rows of every cluster agree by accident
_FEWEST_FOR_CURVE = 5  # distinct values
_FARTHEST = 3  # standard deviations, beyond which a square would give a few rows all the leverage


@dataclass(frozen=True, eq=False)
class Variable:
    """One column, in the rows that are imputed.

    Attributes
    ----------
    values
        As recorded.
    coded
        A standardised number, or an indicator for each level but the rarest, commonest first. It
        is zero where there is no answer. If some rows will stay so, a further column marks the
        others. `with_curve` may add another.
    width
        The number of columns of `coded` that hold the answer itself.
    answered
        The rows that have an answer, and so can give one.
    gaps
        The rows to fill in, if the question applies to them.
    skip
        Who was asked, if not everybody.
    leaders
        If a cluster's rows all share one value, a row that stands for each row's cluster. It is
        one that answered, where any did.
    has_curve
        Whether the last column of `coded` is the square of the first.
    """

    name: str
    values: pd.Series
    coded: Floats
    width: int
    is_factor: bool
    answered: Bools
    gaps: Bools
    skip: Skip | None = None
    leaders: Ints | None = None
    has_curve: bool = False

    @classmethod
    def read(
        cls, values: pd.Series, *, as_levels: bool, fill: bool, skip: Skip | None = None
    ) -> "Variable":
        """Code a column. Unless it is to `fill`, its missing values stay missing."""
        name, present = str(values.name), values.notna().to_numpy()
        answered = present if skip is None else skip.answered
        gaps = ~present & fill & (True if skip is None else skip.asked | skip.unknown)
        answers = plain(values[answered])
        if not as_levels:
            refuse_numbers_as_text(answers)
            refuse_two_spellings(answers)
        as_levels = as_levels or is_factor(answers)
        if as_levels:
            codes = level_codes(answers, levels_of(answers, name), name)
            commonest = np.argsort(-np.bincount(codes), kind="stable")
            known = (codes[:, None] == commonest[: max(len(commonest) - 1, 1)]).astype(float)
        else:
            known = standardised(numbers(answers, name)[:, None])
        coded = np.zeros((len(values), known.shape[1]))
        coded[answered] = known
        if skip is not None or not (answered | gaps).all():
            coded = np.column_stack([coded, answered])
        return cls(name, values, coded, known.shape[1], as_levels, answered, gaps, skip)

    def shared_within(self, clusters: Ints) -> "Variable":
        """Find whether this belongs to whole clusters, as a household's income does."""
        if self.skip is not None or not self.gaps.any():
            return self
        answered_first = np.argsort(~self.answered, kind="stable")
        leaders = answered_first[np.unique(clusters[answered_first], return_index=True)[1]][
            clusters
        ]
        codes = pd.factorize(self.values)[0]
        repeats = self.answered & (leaders != np.arange(len(leaders)))
        if (codes != codes[leaders])[repeats].any():
            return self
        agreement = np.sum((np.bincount(codes[self.answered]) / self.answered.sum()) ** 2)
        return replace(self, leaders=leaders) if agreement ** repeats.sum() < _CHANCE else self

    def with_curve(self) -> "Variable":
        """Give a complete number its square too, since little is linear in age or income."""
        if self.is_factor or not self.answered.all():
            return self
        number = self.coded[:, :1]
        if len(np.unique(number)) < _FEWEST_FOR_CURVE:
            return self
        square = standardised(np.minimum(number**2, _FARTHEST**2))
        return replace(self, coded=np.hstack([self.coded, square]), has_curve=True)


def column_names(texts: Iterable[str], frame: pd.DataFrame) -> dict[str, bool]:
    """Give the column that each text names, and whether it was written ``C(name)``."""
    names = {}
    for text in texts:
        wrapped = None if text in frame else re.fullmatch(r"C\(`?(.+?)`?\)", str(text))
        names[wrapped[1] if wrapped else text] = bool(wrapped)
    return names


def values_from(
    frame: pd.DataFrame, names: Iterable[str], sources: Mapping[str, Ints], rows: Ints
) -> pd.DataFrame:
    """Give some rows of some columns, with each column in `sources` taken from the rows there."""
    taken = {name: frame[name].array.take(sources.get(name, rows)) for name in names}
    return pd.DataFrame(taken, copy=False)


def has_value(expression: Expression, rows: pd.DataFrame) -> Bools:
    """Mark the rows that hold every value that a part of a formula needs there."""
    every = np.ones(len(rows), dtype=bool)
    return every & ~lacking(expression_gaps(expression, rows, every))


def standardised(values: Floats) -> Floats:
    """Centre and scale each column. One that never varies becomes zero."""
    centred = values - values.mean(axis=0)
    return centred / np.where(np.ptp(values, axis=0) > 0, centred.std(axis=0), np.inf)
