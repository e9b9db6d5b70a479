"""``crosstab``: a two-way table, with its test of independence."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import override

import numpy as np
import pandas as pd

from svybayes.answers.wald import JointTest
from svybayes.descriptive import layout
from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import few_levels, proportions_of
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.rao_scott import UNTESTABLE, independence
from svybayes.descriptive.standard import Standard
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.inference.sample import PlausibleValues
from svybayes.tables import Table
from svybayes.tables.numbers import p_relation
from svybayes.tables.rules import is_suppressed

_WITHHELD = replace(UNTESTABLE)  # a copy, so that the table can word it differently


class Crosstab(Estimates):
    """The proportions at one factor's levels within each level of another. `crosstab` makes one."""

    def __init__(
        self, groups: Groups, blocks: list[Block], panels: pd.DataFrame, tests: list[JointTest]
    ) -> None:
        super().__init__("Proportion", groups, blocks, "adjusted")
        self._panels, self._tests = panels, tests

    def test(self) -> pd.DataFrame:
        """Return Rao and Scott's chi-squared test in its F form, with a row for each group."""
        tests = pd.DataFrame(map(asdict, self._published_tests()))
        labels = self._panels.rename(columns={name: f"{name}_data" for name in tests.columns})
        return pd.concat([labels, tests], axis=1)

    @override
    def table(
        self,
        level: float = 0.95,
        *,
        across: str | None = None,
        columns: str | Sequence[str] | None = None,
        digits: int | None = None,
        nchs: bool = False,
    ) -> Table:
        """Lay out the percentages with the second factor across the top, and the test below."""
        across = self.by[-1] if across is None else across
        table = super().table(level, across=across, columns=columns, digits=digits, nchs=nchs)
        panels = layout.joined(layout.group_labels(self._panels, self._names))
        tests = [
            f"{name + ': ' if name else ''}{_worded(test)}"
            for name, test in zip(panels, self._published_tests(), strict=True)
        ]
        within = f"Percentages are within each level of {self._names[self.by[-1]]}."
        return replace(table, notes=[*table.notes, within, *tests])

    def _published_tests(self) -> list[JointTest]:
        """Withhold the test of a table that hides a small count, which could be solved for."""
        if not (self._rules.min_n or self._rules.min_count):
            return self._tests
        summary = self.summary()
        labels = summary.iloc[:, 1 : len(self.by)].astype(object).to_numpy()
        hidden = set(map(tuple, labels[is_suppressed(summary)]))
        pairs = zip(self._panels.astype(object).to_numpy(), self._tests, strict=True)
        return [_WITHHELD if tuple(panel) in hidden else test for panel, test in pairs]


def crosstab(
    variable: str,
    within: str,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    plausible_values: PlausibleValues | None = None,
) -> Crosstab:
    """Estimate a two-way table, and test its factors' independence by Rao and Scott's method.

    Parameters
    ----------
    variable, within
        The factors. The table gives the proportions at `variable`'s levels within each level of
        `within`, so swap them for the other percentages.
    by
        Further variables, each of whose groups has its own table and test.
    design, domain, plausible_values
        As in `mean`.

    Examples
    --------
    >>> sb.crosstab("obese", "race", design).test()
    """
    if not (isinstance(variable, str) and isinstance(within, str)) or variable == within:
        raise InputError("Name two different factors, as in crosstab('obese', 'race', design).")
    panels = Groups.of([variable, within], design, by, domain, plausible_values)
    first, second = (few_levels(panels.variable(text)) for text in (variable, within))
    tests = [
        independence(panels.designs, list(rows), first, second)
        for rows in zip(*panels.members, strict=True)
    ]
    groups = Groups(panels.designs, [*as_names(by, "by"), within], panels.copies)
    blocks = proportions_of(groups.variable(variable), groups, Standard.of(None, groups), first)
    # A group in which the second factor is always missing has no table.
    kept = np.any(
        [[(c[r] >= 0).any() for r in m] for c, m in zip(second.codes, panels.members, strict=True)],
        axis=0,
    )
    tests = [test for test, has_rows in zip(tests, kept, strict=True) if has_rows]
    return Crosstab(groups, blocks, panels.levels[kept].reset_index(drop=True), tests)


def _worded(test: JointTest) -> str:
    if test is _WITHHELD:
        return "Rao–Scott test: withheld, since it could give away a suppressed cell."
    if np.isnan(test.p_value):
        return "Rao–Scott test: not estimable."
    return (
        f"Rao–Scott F({test.df_numerator:.2f}, {test.df_denominator:,.1f}) = "
        f"{test.statistic:,.2f}, P {p_relation(test.p_value)}."
    )
