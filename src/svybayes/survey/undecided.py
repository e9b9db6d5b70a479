"""Rows that are outside a domain only because a missing value left its condition unknown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svybayes.errors.messages import Advised
from svybayes.expressions.expression import COMPUTED
from svybayes.expressions.gaps import Gaps, lacking, merged, within
from svybayes.numerics.arrays import Bools


@dataclass(frozen=True)
class Undecided:
    """How many such rows there are, and the columns that they lack."""

    rows: int = 0
    columns: tuple[str, ...] = ()

    @property
    def cause(self) -> str:
        """Name what is missing, as in "a missing age or sex"."""
        return f"a missing {' or '.join(self.columns)}"

    def notes(self) -> list[str]:
        """Count the rows, if there are any, and say how to keep them."""
        if not self.rows:
            return []
        name = next((name for name in self.columns if name != COMPUTED), "x")
        spelt = name if name.isidentifier() else f"`{name}`"
        count = f"{self.rows:,} row{'s' * (self.rows > 1)}"
        fact = f"Left out of the domain only for {self.cause}: {count}."
        advice = (
            f"To keep rows that lack {name} in the domain, write its test as "
            f"(is.na({spelt}) or ...), with the brackets."
        )
        return [Advised(fact, advice)]


def after_subset(earlier: Gaps, inside: Bools, chosen: Bools, unknown: Gaps) -> Gaps:
    """Follow the undecided rows through one more condition.

    A row is undecided while some condition is unknown and none is false, so several subsets
    give what one does that joins their conditions by "and".

    Parameters
    ----------
    earlier, inside
        The rows that were undecided, and those of positive weight that were in the domain.
    chosen, unknown
        The rows where the new condition is true, and where it is unknown.
    """
    if not earlier and not unknown:
        return {}
    still = within(earlier, chosen | lacking(unknown))
    return merged([still, within(unknown, inside | lacking(earlier))])


def stacked(cycles: Sequence[Gaps], sizes: Sequence[int]) -> Gaps:
    """Put the undecided rows of several cycles under one another."""
    return {
        name: np.concatenate(
            [own.get(name, np.zeros(n, dtype=bool)) for own, n in zip(cycles, sizes, strict=True)]
        )
        for name in dict.fromkeys(name for own in cycles for name in own)
    }
