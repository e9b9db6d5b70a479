"""Take a domain's condition apart, to learn what it says of the population as well as the rows."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from svybayes.expressions.syntax import parse, written


def is_mask(text: str) -> bool:
    """Tell values given row by row, which are recorded by a phrase in angle brackets."""
    return text.startswith("<")


@dataclass(frozen=True)
class Condition:
    """A test, or several joined by "and" or by "or".

    Attributes
    ----------
    text
        The whole of it.
    parts, needs_all
        Those that are joined, if any, and whether by "and".
    """

    text: str
    parts: list["Condition"] = field(default_factory=list)
    needs_all: bool = False

    @classmethod
    def of(cls, text: str, frame: pd.DataFrame, derived: Mapping[str, str]) -> "Condition":
        """Read a condition, putting in place of a derived column the expression that made it."""
        if text in derived and not is_mask(derived[text]):
            others = {name: each for name, each in derived.items() if name != text}
            return cls.of(derived[text], frame, others)
        if text in frame.columns or is_mask(text):
            return cls(text)
        match parse(text):
            case ast.BinOp(left=left, op=ast.BitAnd() | ast.BitOr() as joint, right=right):
                parts = [cls.of(written(side), frame, derived) for side in (left, right)]
                return cls(text, parts, isinstance(joint, ast.BitAnd))
        return cls(text)

    def requirements(self) -> Iterator[str]:
        """Give each test that every row of the domain must pass."""
        if self.needs_all:
            for part in self.parts:
                yield from part.requirements()
        else:
            yield self.text
