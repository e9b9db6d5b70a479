"""Find the rows in which an expression lacks a value that it needs.

Surveys skip questions, so a missing value need not matter: ``dead == 1 and cause == 1`` is false
for the living, who have no cause. A result that is undefined, like the log of a negative number,
is no gap. It is refused where it is used.
"""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svybayes.expressions.recoding import as_test
from svybayes.expressions.syntax import column_name, function_name
from svybayes.numerics.arrays import Bools

type Gaps = dict[str, Bools]
"""For each column, the rows that need it and lack it. A column with no such row is not listed."""


def merged(parts: Iterable[Gaps]) -> Gaps:
    """Combine the gaps of several expressions that are all needed."""
    found: Gaps = {}
    for part in parts:
        for name, rows in part.items():
            found[name] = found[name] | rows if name in found else rows
    return found


def lacking(gaps: Gaps) -> Bools:
    """Mark the rows that have any gap. With no gaps, it is one False that stands for every row."""
    return np.asarray(np.any([*gaps.values()], axis=0))


def gaps_in(columns: Mapping[str, pd.Series], among: Bools) -> Gaps:
    """Find the gaps of columns that every one of the marked rows needs."""
    return within({name: np.asarray(pd.isna(x.array)) for name, x in columns.items()}, among)


@dataclass(frozen=True)
class GapFinder:
    """Follows the missing values of some columns up through an expression.

    Attributes
    ----------
    missing
        The marked rows in which each column is missing.
    among
        The rows that matter. No other is evaluated, since its codes may be invalid.
    value
        Evaluates a part of the expression in those rows.
    text
        The expression, which takes the blame where it chooses ``None``.
    """

    missing: Gaps
    among: Bools
    value: Callable[[ast.expr], Any]
    text: str

    def of(self, node: ast.expr) -> Gaps:
        """Give the gaps of a part of the expression."""
        match node:
            case ast.Name():
                name = column_name(node)
                return {name: self.missing[name]} if name in self.missing else {}
            case ast.Call() if function_name(node) == "is.na":
                return {}
            case ast.Call(args=[test, yes, no]) if function_name(node) in ("where", "ifelse"):
                return self._of_choices([test, yes], no)
            case ast.Call(args=pairs, keywords=named) if function_name(node) == "case_when":
                return self._of_choices(pairs, named[0].value if named else ast.Constant(None))
        found = merged(map(self.of, _operands(node)))
        if found and _can_do_without(node):
            return within(found, self._spread(pd.isna(self.value(node))))
        return found

    def _of_choices(self, pairs: list[ast.expr], default: ast.expr) -> Gaps:
        """Give the gaps in the tests that each row reaches, and in the value that it is given."""
        tests, values = pairs[::2], pairs[1::2]
        of_tests = [self.of(test) for test in tests]
        *of_values, of_default = (self._of_choice(value) for value in (*values, default))
        if not any([*of_tests, *of_values, of_default]):
            return {}
        undecided, found = self.among, []
        for test, of_test, of_value in zip(tests, of_tests, of_values, strict=False):
            holds = as_test(self.value(test))
            chosen = undecided & self._spread(holds.fillna(False))
            found += [within(of_test, undecided), within(of_value, chosen)]
            undecided = undecided & self._spread(~holds.fillna(True))
        return merged([*found, within(of_default, undecided)])

    def _of_choice(self, node: ast.expr) -> Gaps:
        is_none = isinstance(node, ast.Constant) and node.value is None
        return {self.text: self.among} if is_none else self.of(node)

    def _spread(self, marks: Any) -> Bools:
        """Place marks of the rows that matter among all the rows."""
        rows = np.zeros(len(self.among), dtype=bool)
        rows[self.among] = np.asarray(marks, dtype=bool)
        return rows


def within(gaps: Gaps, rows: Bools) -> Gaps:
    """Keep the gaps of the marked rows."""
    kept = {name: gap & rows for name, gap in gaps.items()}
    return {name: gap for name, gap in kept.items() if gap.any()}


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _can_do_without(node: ast.expr) -> bool:
    """Tell whether the other operands may decide the result when one of them is missing."""
    match node:
        case ast.BinOp(op=op):
            return isinstance(op, ast.BitAnd | ast.BitOr | ast.Pow)  # any number to the 0 is 1
        case ast.Compare(ops=ops):
            return len(ops) > 1 or isinstance(ops[0], ast.In | ast.NotIn)
        case ast.Call():
            return function_name(node) in ("isin", "power", "row_mean", "row_sum")
    return False
