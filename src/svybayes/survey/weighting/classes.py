"""Let the rows that were kept stand for their class: respondents, or a second phase's sample."""

from dataclasses import dataclass
from typing import override

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from svybayes.errors import InputError
from svybayes.errors.messages import shown
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey.grouping import spread_out
from svybayes.survey.weighting.equations import Equations, Selection, in_rows
from svybayes.survey.weighting.inputs import read_classes
from svybayes.survey.weighting.step import Weighting, in_replicate


@dataclass(frozen=True)
class Kind:
    """How a step counts a class, and the words for it.

    Attributes
    ----------
    by_weight
        Whether a class's rate is its share of the weight that was kept, or of the rows.
    group, member, kept
        What a class is called, a row that was kept, and all of those in a flow diagram.
    """

    by_weight: bool
    group: str
    member: str
    kept: str


NONRESPONSE = Kind(True, "class", "respondent", "Responded")
SECOND_PHASE = Kind(False, "stratum", "row in the second phase", "In the second phase")


class Classes(Weighting):
    """Division of the chosen rows' weights by the rate at which their class was chosen."""

    def __init__(
        self,
        before: Floats,
        rows: Ints,
        chosen: Bools,
        frame: pd.DataFrame,
        columns: list[str],
        kind: Kind,
    ) -> None:
        self.before, self.rows, self.kept = before, rows, kind.kept
        self._chosen, self._kind = chosen, kind
        self._classes = classes = read_classes(frame, columns, rows, kind.group)
        self._labels = frame[columns].iloc[rows[np.unique(classes, return_index=True)[1]]]
        self._sizes = before[rows] if kind.by_weight else np.ones(len(rows))
        self._factors = self._inverse_rates(self._sizes, None)
        self._counts = np.bincount(classes, chosen)
        if (alone := (self._counts == 1) & (np.bincount(classes) > 1)).any():
            raise InputError(
                f"{self._name(alone)} has only one {kind.member}, so its variance cannot be "
                "estimated. Merge it with a similar one."
            )
        self.after = self.scaled(before, self._factors)

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        sizes = (weights if self._kind.by_weight else counts)[self.rows]
        return self.scaled(weights, self._inverse_rates(sizes, replicate))

    @override
    def linearise(self, earlier: Equations) -> Equations:
        count, classes = len(self.before), self._classes

        def by_class(values: Floats) -> csr_array:
            return in_rows(spread_out(values, classes, len(self._counts)), self.rows, count)

        kept, chance, hidden = self.rows[self._chosen], np.ones(count), np.zeros(count)
        chance[kept] = 1 / self._factors[self._chosen]
        hidden[self.rows] = 1 / np.maximum(self._counts - 1, 1)[classes]
        # Each class's equation sets its chosen rows, scaled up, against all of its rows.
        scores = by_class(self._sizes * (self._factors - 1))
        return earlier.extended(
            scores,
            by_class(np.ones(len(classes))),
            csr_array(diags_array(np.bincount(classes, self._sizes))),
            dependence=scores if self._kind.by_weight else csr_array(scores.shape),
            selection=Selection(chance, by_class(self._sizes * self._factors), hidden),
        )

    def _inverse_rates(self, sizes: Floats, replicate: int | None) -> Floats:
        whole = np.bincount(self._classes, sizes)
        part = np.bincount(self._classes, sizes * self._chosen)
        if (empty := (part == 0) & (whole != 0)).any():
            remedy = "Merge it with a similar one"
            if replicate is not None:
                remedy += ", or use replicates that drop no PSU, such as Fay's"
            raise InputError(
                f"{self._name(empty)} has no {self._kind.member}{in_replicate(replicate)}, so "
                f"nobody can stand for it. {remedy}."
            )
        factors = np.divide(whole, part, out=np.zeros_like(whole), where=part != 0)
        return np.asarray(factors[self._classes] * self._chosen)

    def _name(self, marked: Bools) -> str:
        """Name the first of some classes, and count the others."""
        if self._labels.columns.empty:
            return "The sample"
        first = int(marked.argmax())
        values = ", ".join(f"{name} = {shown(x.iloc[first])}" for name, x in self._labels.items())
        others = f" (like {marked.sum() - 1:,} more)" if marked.sum() > 1 else ""
        return f"The {self._kind.group} {values}{others}"


class KnownChances(Weighting):
    """A second phase whose rows were drawn independently, each with a known probability."""

    kept = SECOND_PHASE.kept

    def __init__(self, before: Floats, rows: Ints, chosen: Bools, chances: Floats) -> None:
        self.before, self.rows, self._chance = before, rows, np.ones(len(before))
        self._chance[rows[chosen]] = chances
        self._factors = chosen / self._chance[rows]
        self.after = self.scaled(before, self._factors)

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        return self.scaled(weights, self._factors)

    @override
    def linearise(self, earlier: Equations) -> Equations:
        nothing = csr_array((len(self.before), 0))
        selection = Selection(self._chance, nothing)
        return earlier.extended(nothing, nothing, csr_array((0, 0)), selection=selection)
