"""Suppress estimates in all the tables of one command, so that none gives another's away."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from svybayes.descriptive import Estimates
from svybayes.errors import InputError
from svybayes.expressions import columns_of, evaluate
from svybayes.expressions.values import is_factor
from svybayes.numerics.arrays import Bools
from svybayes.tables.rules import Rules, is_suppressed


def suppressed_together(
    tables: Mapping[str, Estimates], rules: Rules, table_one: Sequence[str], frame: pd.DataFrame
) -> dict[str, Estimates]:
    """Apply the rules to each table, and then suppress whatever restates a suppressed estimate.

    A share, a count and the mean of a 0/1 column are one fact. So where a variable is suppressed in
    a group, so is every other that classifies its rows by the same columns. A cell of a crosstab
    follows from both its margins and the other cells, so a command that has all three is refused.
    Its count follows from one margin, so that is refused too where small counts are to be hidden.
    """
    hides_counts = bool(rules.min_n or rules.min_count)
    kept = {
        name: each.suppress(**asdict(replace(rules, nchs=rules.nchs and _has_shares(each))))
        for name, each in tables.items()
    }
    rows = {name: _Rows(each, frame) for name, each in kept.items()}
    also = {name: np.zeros(len(each.hidden), dtype=bool) for name, each in rows.items()}
    in_table_one = {x for text in table_one for x in _classifying(text, frame, is_named=False)}
    estimated = in_table_one.union(*(each.read for each in rows.values()))
    for name, source in rows.items():
        for variable in sorted(set(source.variables[source.hidden])):
            columns = source.columns[variable]
            groups = source.groups(source.by)[source.hidden & (source.variables == variable)]
            if columns & in_table_one:
                raise InputError(_refusal(variable, name, "table_one"))
            for other, target in rows.items():
                if set(source.by) <= set(target.by):
                    # The sizes of groups are the counts of the variables that make them.
                    if hides_counts and columns & (target.grouping - source.grouping):
                        raise InputError(_refusal(variable, name, other))
                    alike = target.restating(columns)
                    if other == name:
                        alike &= target.variables != variable
                    also[other] |= alike & target.groups(source.by).isin(groups)
                elif columns & (target.read | target.grouping) and (
                    hides_counts or (source.grouping - target.grouping) & estimated
                ):
                    raise InputError(_refusal(variable, name, other))
    return {name: each.suppress(also=also[name]) for name, each in kept.items()}


class _Rows:
    """What each row of one table estimates, and whether it is suppressed."""

    def __init__(self, estimates: Estimates, frame: pd.DataFrame) -> None:
        summary, self.by = estimates.summary(), estimates.by
        self.hidden, self.variables = is_suppressed(summary), summary["variable"].to_numpy()
        self._levels = summary.iloc[:, 1 : 1 + len(self.by)].set_axis(self.by, axis=1)
        self.columns: dict[str, set[str]] = {}
        for name, own in summary.groupby("variable"):
            texts = str(name).split(" / ") if estimates.measure == "Ratio" else [str(name)]
            is_named = _has_shares(estimates) or ("level" in own and own["level"].notna().any())
            found = {x for text in texts for x in _classifying(text, frame, bool(is_named))}
            # A measurement's mean and total are one fact too, given the group's size.
            is_sum = estimates.measure in ("Mean", "Total")
            self.columns[str(name)] = found or ({f"sum({name})"} if is_sum else set())
        self.read = set().union(*self.columns.values())
        self.grouping = {x for text in self.by for x in _classifying(text, frame, is_named=True)}

    def groups(self, by: list[str]) -> pd.Index:
        """Name each row's group, under some of the table's groupings."""
        return pd.Index(map(repr, self._levels[by].astype(object).to_numpy().tolist()))

    def restating(self, columns: set[str]) -> Bools:
        """Mark the rows whose variable classifies by any of some columns."""
        return np.isin(self.variables, [k for k, own in self.columns.items() if own & columns])


def _has_shares(estimates: Estimates) -> bool:
    return estimates.measure == "Proportion"


def _classifying(text: str, frame: pd.DataFrame, is_named: bool) -> set[str]:
    """Name the columns that a variable reads, if it is a factor or has two values at most."""
    if text not in frame and text.startswith(("C(", "factor(")):
        text, is_named = text[text.index("(") + 1 : -1], True
    try:
        values = evaluate(text, frame)
    except InputError:  # a survival outcome, or the name of some plausible values
        return {text} if is_named else set()
    if is_named or is_factor(values) or values.nunique() <= 2:
        return set(columns_of(text, frame))
    return set()


def _refusal(variable: str, source: str, other: str) -> str:
    first, second = (
        "--" + name.rstrip("_0123456789").replace("_", "-") for name in (source, other)
    )
    return (
        f"Some estimates of {variable} in {first} are suppressed, and {second} could give them "
        f"away. Leave {variable} out of one of the two."
    )
