"""The rows of each group of the domain, in each imputation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.descriptive.statistics import Statistic
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import Advised, listed
from svybayes.inference.imputations import ignored_variables, imputation_notes
from svybayes.inference.sample import (
    PLAUSIBLE_VALUES,
    PlausibleValues,
    as_designs,
    as_plausible_values,
)
from svybayes.numerics.arrays import Bools, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import crossed, members

type Designs = Design | Sequence[Design]
type Names = str | Sequence[str]
type Domain = str | ArrayLike | None

MAX_GROUPS = 20_000


class Groups:
    """The groups that some variables make of a domain, in the order of their levels.

    Attributes
    ----------
    designs
        The design of each imputation, with its domain.
    copies
        What a note calls those.
    by
        The variables.
    levels
        A row for each group that has any rows, with a categorical column for each variable.
    members
        For each imputation, each group's rows.
    populations
        For each imputation, what scales a sum of weights to the population that a group names.
    notes
        Sentences that count the rows left out for a missing value.
    standardised
        How any standard population qualifies a table's title, such as "age-adjusted".
    """

    def __init__(
        self, designs: list[Design], by: Sequence[str], copies: str = "imputations"
    ) -> None:
        self.designs, self.notes = designs, imputation_notes(designs[0].settings())
        self.notes += designs[0].undecided().notes()
        self.eligible = [design.in_domain & (design.weights > 0) for design in designs]
        self.populations = [design.populations() for design in designs]
        self.copies, self.standardised = copies, ""
        self._needed: list[str] = []
        self.by = [Variable(text, designs, self.eligible) for text in by]
        if len({each.name for each in self.by}) < len(by):
            raise InputError(f"The groups name a variable twice: {listed(by)}.")
        factors = [variable.factor() for variable in self.by]
        for variable, factor in zip(self.by, factors, strict=True):
            self.leave_out(variable, [codes >= 0 for codes in factor.codes])
        rows = [np.flatnonzero(eligible) for eligible in self.eligible]
        self.levels, self.members = pd.DataFrame(index=range(1)), [[each] for each in rows]
        if not factors:
            return

        group = np.zeros(sum(map(len, rows)), dtype=np.intp)
        for variable, factor in zip(self.by, factors, strict=True):
            codes = np.concatenate([c[r] for c, r in zip(factor.codes, rows, strict=True)])
            group, before, own = crossed(group, codes, len(factor.levels))
            self.levels = self.levels.iloc[before].reset_index(drop=True)
            self.levels[variable.name] = as_levels(own, factor.levels)
        if (count := len(self.levels)) > MAX_GROUPS:
            raise InputError(
                f"Grouping by {listed(by)} makes {count:,} groups, and the limit is "
                f"{MAX_GROUPS:,}. Put a number in bands, as in cut(age, [0, 40, 65, 120])."
            )
        split = np.split(group, np.cumsum([len(each) for each in rows])[:-1])
        self.members = [
            [own[places] for places in members(codes, count)]
            for own, codes in zip(rows, split, strict=True)
        ]

    @classmethod
    def of(
        cls,
        variables: Names,
        design: Designs,
        by: Names | None,
        domain: Domain,
        values: PlausibleValues | None,
    ) -> "Groups":
        """Read the arguments that every descriptive estimate takes."""
        designs = as_designs(design)
        if plausible := as_plausible_values(values):
            if len(designs) > 1:
                raise InputError(
                    "Give either plausible values or a design per imputation, not both."
                )
            texts = [*as_names(variables, "The variables"), *as_names(by, "by")]
            texts += [domain] if isinstance(domain, str) else []
            if unused := [name for name in plausible if not any(name in text for text in texts)]:
                raise InputError(f"No variable uses {listed(unused)}, which has plausible values.")
            sets = (
                dict(zip(plausible, s, strict=True)) for s in zip(*plausible.values(), strict=True)
            )
            designs = [designs[0].assign(**columns) for columns in sets]
        if domain is not None:
            designs = [each.subset(domain) for each in designs]
        return cls(designs, as_names(by, "by"), PLAUSIBLE_VALUES if plausible else "imputations")

    def variable(self, text: str) -> Variable:
        """Read a column or an expression."""
        variable = Variable(text, self.designs, self.eligible)
        self.note_if_ignored(variable)
        return variable

    def note_if_ignored(self, *variables: Variable) -> None:
        """Say so if an estimate relates imputed values to a column that took no part in them."""
        related = [*variables, *self.by]
        ignored = ignored_variables(self.designs[0], [each.name for each in related])
        differ = (not x.equals(each.values[0]) for each in related for x in each.values)
        rows_differ = (not np.array_equal(x, self.eligible[0]) for x in self.eligible)
        if ignored and (any(differ) or any(rows_differ)):
            note = Advised(
                f"The imputations did not allow for {', '.join(ignored)}, so its relation to the "
                "imputed values may be too weak.",
                f"List {', '.join(ignored)} among impute's columns.",
            )
            self.notes += [note] * (note not in self.notes)

    def leave_out(self, variable: Variable, present: Sequence[Bools]) -> None:
        """Leave out of every estimate the rows in which a variable is missing."""
        self._count_missing(variable.name, present)
        self._needed.append(variable.name)
        self.eligible = [a & b for a, b in zip(self.eligible, present, strict=True)]
        if not all(eligible.any() for eligible in self.eligible):
            raise InputError(f"No row is left once those that lack {variable.name!r} are left out.")

    def each(
        self,
        name: str,
        present: Sequence[Bools],
        estimate: Callable[[int, Design, Ints], Statistic],
    ) -> Iterator[list[Statistic]]:
        """For each group, call `estimate` in each imputation with the rows that have a value."""
        self._count_missing(name, present)
        usable = [a & b for a, b in zip(self.eligible, present, strict=True)]
        if not any(mask.any() for mask in usable):
            raise InputError(f"{name!r} is missing in every row of the domain.")
        complete = [mask.all() for mask in usable]
        for group in zip(*self.members, strict=True):
            copies = []
            for i, whole in enumerate(group):
                rows = whole if complete[i] else whole[usable[i][whole]]
                found = estimate(i, self.designs[i], rows)
                if (scale := self.scale(i, rows, present[i])) != 1:
                    found = replace(found, population=found.population * scale)
                copies.append(found)
            yield copies

    def scale(
        self,
        imputation: int,
        rows: Ints,
        present: Bools | None = None,
        *,
        level_of: Sequence[str] = (),
        counted: Sequence[str] = (),
    ) -> float:
        """Give what turns a sum of weights over one group's rows into a total of its population.

        It is 1 unless cycles were pooled or groups were balanced.

        Parameters
        ----------
        present
            The rows of the sample that have the variable: some cycles may not have asked it.
        level_of, counted
            Any further variable that has one value in `rows`, and any that is summed.
        """
        by = [*(variable.name for variable in self.by), *level_of]
        return self.populations[imputation].scale(rows, by, self._needed, counted, present)

    def _count_missing(self, name: str, present: Sequence[Bools]) -> None:
        if missing := np.count_nonzero(self.eligible[0] & ~present[0]):
            count = np.count_nonzero(self.eligible[0])
            self.notes.append(f"Left out for a missing {name}: {missing:,} of {count:,} rows.")


def as_levels(codes: ArrayLike, levels: Sequence[Any]) -> "pd.Categorical[Any]":
    """Make a column of labels that sorts in its levels' order."""
    return pd.Categorical.from_codes(np.asarray(codes), pd.Index(levels, tupleize_cols=False))
