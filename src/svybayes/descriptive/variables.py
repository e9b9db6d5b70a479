"""A column or an expression, read as numbers or as a factor in every imputation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions import evaluate
from svybayes.expressions.syntax import parse
from svybayes.expressions.values import (
    how_to_score,
    is_factor,
    is_text,
    number,
    refuse_numbers_as_text,
)
from svybayes.frames.conversion import column_label
from svybayes.frames.labelled import is_indicator, value_labels, with_levels
from svybayes.models.columns import refuse_two_spellings
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey import Design
from svybayes.survey.columns import factorise

_AS_FACTOR = re.compile(r"\s*(?:C|factor)\((?P<inner>.+)\)\s*")


@dataclass(frozen=True, eq=False)
class Factor:
    """Levels in their order, and each row's position among them, or −1, in each imputation."""

    levels: list[Any]
    codes: list[Ints]


class Variable:
    """A variable of the rows that `eligible` marks in each imputation.

    Attributes
    ----------
    name, label
        Its column's name or its expression, and its variable label.
    values
        Its value in every row of the sample, in each imputation.
    is_factor
        Whether it holds text or categories, or is written ``C(x)``.
    """

    def __init__(self, text: str, designs: Sequence[Design], eligible: Sequence[Bools]) -> None:
        frames = [design.frame for design in designs]
        declared = None if text in frames[0].columns else _AS_FACTOR.fullmatch(text)
        if (
            declared
            and declared["inner"].strip() not in frames[0]
            and not _is_one_expression(declared["inner"])
        ):
            declared, text = None, re.sub(r"^\s*C\(", "factor(", text)
        self.name = declared["inner"].strip() if declared else text
        self.label = column_label(frames[0], self.name)
        self.values = [evaluate(self.name, frame) for frame in frames]
        self._eligible, self._declared = eligible, bool(declared)
        self.is_factor = self._declared or is_factor(self.values[0])

    @property
    def label_as_number(self) -> str:
        """Its label, naming the answer that counts as 1 if it is a labelled 0 or 1: "Sex: Male"."""
        values = self.values[0]
        is_counted = is_indicator(values) and not self._declared
        return f"{self.label}: {value_labels(values)[1]}" if is_counted else self.label

    @property
    def is_binary(self) -> bool:
        """Whether it is true or false, or holds no number but 0 and 1."""
        if self.is_factor or self.values[0].dtype.kind not in "biuf":
            return False
        numbers = (number(values).to_numpy() for values in self.values)
        return not any(((x != 0) & (x != 1) & (x == x)).any() for x in numbers)

    def numbers(self) -> list[Floats]:
        """Read it as numbers, with NaN for a missing value."""
        self.refuse_numbers_as_text()
        if self._declared or is_text(self.values[0]):
            raise InputError(
                f"{self.name!r} is a factor, with the levels {listed(self.factor().levels)}, and "
                "numbers are needed. Ask for its proportions, or give a condition on it. "
                f"{how_to_score(self.values[0])}".strip()
            )
        if self.values[0].dtype.kind == "M":
            raise InputError(
                f"{self.name!r} is a date. Subtract another to count days, or write "
                f"C({self.name}) for a factor."
            )
        found = [number(values).to_numpy() for values in self.values]
        for values, eligible in zip(found, self._eligible, strict=True):
            if (infinite := np.isinf(values) & eligible).any():
                raise InputError(
                    f"{self.name!r} is infinite in {infinite.sum():,} rows, first in row "
                    f"{infinite.argmax() + 1}. Correct them, or leave them out with a domain."
                )
        return found

    def factor(self, *, keep_unused: bool = False) -> Factor:
        """Code the levels that the eligible rows have; with `keep_unused`, every category."""
        values = pd.concat(self.values) if len(self.values) > 1 else self.values[0]
        values = with_levels(values)
        if categorical := isinstance(values.dtype, pd.CategoricalDtype):
            codes, levels = values.cat.codes.to_numpy(np.intp), values.cat.categories
        else:
            codes, levels = factorise(values)
        eligible = np.concatenate(self._eligible)
        used = np.zeros(len(levels) + 1, dtype=bool)  # the last is for the code −1
        used[codes if eligible.all() else codes[eligible]] = True
        used = used[:-1] | (keep_unused and categorical)
        if not used.any():
            raise InputError(f"{self.name!r} is missing in every row of the domain.")
        if not used.all():
            codes = np.append(np.where(used, np.cumsum(used) - 1, -1), -1)[codes]
        kept = _as_typed(levels[used])
        if not (self._declared or categorical) and is_text(values):
            refuse_two_spellings(pd.Series(kept, name=self.name))
        return Factor(kept, np.split(codes, len(self.values)))

    def refuse_numbers_as_text(self) -> None:
        """Stop a numeric column with a stray word or a labelled code from passing as a factor."""
        if not self._declared:
            refuse_numbers_as_text(self.values[0])


def _is_one_expression(text: str) -> bool:
    """Tell the inside of ``C(x)`` from that of ``C(x, levels=[...])``."""
    try:
        parse(text)
    except InputError:
        return False
    return True


def _as_typed(levels: pd.Index) -> list[Any]:
    """Give levels as their user knows them: 1 and not 1.0, 5.7 and not 5.6999998, dates bare."""
    if isinstance(levels, pd.DatetimeIndex) and (levels == levels.normalize()).all():
        return list(levels.date)
    if levels.dtype.kind != "f":
        return levels.tolist()
    numbers: list[float] = number(pd.Series(levels)).tolist()
    return list(map(int, numbers)) if all(x.is_integer() for x in numbers) else numbers
