"""Parts of a sample that each stand for a whole population: pooled cycles, or balanced groups.

Pooling multiplies each cycle's weights by its share, so that they sum to the period's average
population. The total of a group that can occur in only some cycles is then divided by their shares.
That a group has no rows in a cycle is not enough: a small one may lack them by chance, and then
its total there is rightly estimated as zero. So the columns that define it are asked instead.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svybayes.expressions import columns_of, evaluate
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey.columns import factorise
from svybayes.survey.conditions import Condition, is_mask
from svybayes.survey.grouping import crossed


@dataclass(frozen=True, eq=False)
class Parts:
    """One division of the sample into parts.

    Attributes
    ----------
    noun
        What they are, in the plural.
    codes
        Each row's part, or −1.
    shares
        The multiple of its population to which each part's weights sum.
    named
        The parts in which the design's domain can occur.
    """

    noun: str
    codes: Ints
    shares: Floats
    named: Bools

    @property
    def scale(self) -> float:
        """What turns a sum of weights over the domain into a total of its population."""
        return 1 / float(self.shares[self.named].sum())

    def holding(self, rows: Ints | Bools) -> Bools:
        """Mark the parts that have any of these rows."""
        return np.bincount(self.codes[rows] + 1, minlength=len(self.shares) + 1)[1:] > 0

    def narrowed(
        self, condition: str, chosen: Bools, frame: pd.DataFrame, derived: Mapping[str, str]
    ) -> "Parts":
        """Narrow the domain to the rows that a condition chooses. A mask names just its rows."""
        possible = self.holding(chosen)
        if not (is_mask(condition) or possible.all()):
            possible |= Reach(self, frame, derived).of_condition(condition)
        return replace(self, named=self.named & possible)

    def calibrated(self, margins: Iterable[pd.Series]) -> "Parts":
        """Follow a calibration to the counts of factors with these values.

        Its totals are of the population that the domain names. Where they are given part by part,
        each is of that part's own population.
        """
        groups = np.zeros(len(self.shares), dtype=np.intp)
        for values in margins:
            if (levels := _levels_by_part(values, self.codes, len(self.shares))) is not None:
                first = levels[1].argmax(axis=0)
                groups = crossed(groups, first, int(first.max()) + 1)[0]
        sums = np.bincount(groups, self.shares * self.named)[groups]
        return replace(self, shares=self.shares / np.where(sums > 0, sums, 1))

    def balanced(self, treated: Bools, rows: Ints) -> "Parts":
        """Follow the balancing of some rows.

        If whole parts are treated, as when one cycle is compared with another, each group comes to
        stand for all of them together, and they no longer divide the population.
        """
        if (self.holding(rows[treated]) & self.holding(rows[~treated])).any():
            return self
        return self._merged()

    def selected(self, kept: Ints) -> "Parts":
        """Follow a step whose kept rows stand for the rest, even for a part that has none."""
        return self._merged() if (self.named & ~self.holding(kept)).any() else self

    def _merged(self) -> "Parts":
        return Parts(self.noun, 0 * self.codes, np.array([1 / self.scale]), np.array([True]))


class Reach:
    """Finds the parts in which a condition, a level or an answer can occur."""

    def __init__(self, parts: Parts, frame: pd.DataFrame, derived: Mapping[str, str]) -> None:
        self.parts, self._frame, self._derived = parts, frame, derived
        self._everywhere = np.ones(len(parts.shares), dtype=bool)
        self._values: dict[str, pd.Series] = {}
        self._tables: dict[str, tuple[Ints, Bools] | None] = {}
        self._answered: dict[str, Bools] = {}
        self._met: dict[str, Bools] = {}

    def of_answers(self, text: str) -> Bools:
        """Mark the parts in which a variable is ever known: those that asked the question."""
        if text not in self._answered:
            self._answered[text] = self.parts.holding(self._read(text).notna().to_numpy())
        return self._answered[text]

    def of_level(self, text: str, row: int) -> Bools:
        """Mark the parts in which a variable can have the value that it has in one row."""
        values = self._read(text)
        if values.dtype.kind == "b" and values.iloc[row]:
            return self.of_condition(text)
        if (table := self._table(text)) is not None:
            return np.asarray(table[1][table[0][row]])
        return self.of_answers(text)

    def of_condition(self, text: str) -> Bools:
        """Mark the parts in which a condition can be true."""
        if text not in self._met:
            self._met[text] = self._meeting(Condition.of(text, self._frame, self._derived))
        return self._met[text]

    def of_variable(self, text: str) -> Bools:
        """Mark the parts that a variable's total is of. A condition counts those who meet it."""
        is_condition = self._read(text).dtype.kind == "b"
        return self.of_condition(text) if is_condition else self.of_answers(text)

    def _meeting(self, condition: Condition) -> Bools:
        if condition.parts:
            each = [self._meeting(part) for part in condition.parts]
            return np.asarray(np.all(each, axis=0) if condition.needs_all else np.any(each, axis=0))
        text = condition.text
        met = self.parts.holding(self._read(text).eq(1).to_numpy(dtype=bool, na_value=False))
        if self._table(text) is not None:
            return met
        asked = [self.of_answers(name) for name in columns_of(text, self._frame)]
        return np.asarray(met | np.all([self._everywhere, *asked], axis=0))

    def _table(self, text: str) -> tuple[Ints, Bools] | None:
        """Give each row's level and each level's parts, if the variable picks out parts."""
        if text not in self._tables:
            codes, count = self.parts.codes, len(self.parts.shares)
            sources = [name for name in columns_of(text, self._frame) if name != text]
            follows = bool(sources) and all(self._table(name) is not None for name in sources)
            self._tables[text] = _levels_by_part(self._read(text), codes, count, follows)
        return self._tables[text]

    def _read(self, text: str) -> pd.Series:
        if text not in self._values:
            self._values[text] = evaluate(text, self._frame)
        return self._values[text]


def _levels_by_part(
    values: pd.Series, parts: Ints, count: int, picks_out: bool = False
) -> tuple[Ints, Bools] | None:
    """Code a variable's levels and mark each one's parts; or give None if it cuts across them.

    A variable picks out parts if it has one value in each, like a period, or if no value is in
    two, like a year of interview. Numbers and dates must then also keep to separate ranges, since
    two cycles' incomes may all differ too.
    """
    codes, levels = factorise(values)
    known = (codes >= 0) & (parts >= 0)
    table = np.zeros((len(levels), count), dtype=bool)
    table[codes[known], parts[known]] = True
    if picks_out or table.sum(axis=0).max() <= 1:
        return codes, table
    if table.sum(axis=1).max() > 1:
        return None
    runs = 1 + np.count_nonzero(np.diff(table[table.any(axis=1)].argmax(axis=1)))
    interleaved = values.dtype.kind in "iufM" and runs > table.any(axis=0).sum()
    return None if interleaved else (codes, table)


class Populations:
    """Scales sums of weights to the populations that groups name. `Design.populations` makes one.

    Attributes
    ----------
    nouns
        What the sample's parts are. If there are none, every scale is 1.
    """

    def __init__(
        self, parts: Sequence[Parts], frame: pd.DataFrame, derived: Mapping[str, str]
    ) -> None:
        self._reaches = [Reach(each, frame, derived) for each in parts]
        self.nouns = [each.noun for each in parts]

    def scale(
        self,
        rows: Ints,
        by: Sequence[str] = (),
        known: Sequence[str] = (),
        counted: Sequence[str] = (),
        present: Bools | None = None,
    ) -> float:
        """Give the factor that turns a sum of weights over `rows` into a total.

        Parameters
        ----------
        rows
            One group of the design's domain.
        by
            The variables that make the group, each of which has one value in `rows`.
        known
            The variables that `rows` were chosen for having.
        counted
            The variable that is summed, if it may be a condition.
        present
            The rows of the whole sample that have the variable of interest.
        """
        scale = 1.0
        for reach in self._reaches if len(rows) else ():
            parts = reach.parts
            named = parts.named.copy()
            if (named & ~parts.holding(rows)).any():
                for text in by:
                    named &= reach.of_level(text, int(rows[0]))
                for text in known:
                    named &= reach.of_answers(text)
                if present is not None:
                    named &= parts.holding(present)
            for text in counted:
                if (narrower := named & reach.of_variable(text)).any():
                    named = narrower
            scale *= replace(parts, named=named).scale
        return scale
