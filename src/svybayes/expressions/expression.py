"""Check a parsed expression against the list of what is allowed, and evaluate it."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from copy import deepcopy
from difflib import get_close_matches
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions import operations
from svybayes.expressions.functions import ELSEWHERE, FUNCTIONS, UNNAMED_ARGUMENTS
from svybayes.expressions.gaps import GapFinder, Gaps, gaps_in, lacking, within
from svybayes.expressions.operations import calculate, compare, truth
from svybayes.expressions.syntax import GRAMMAR, column_name, function_name, parse, written
from svybayes.expressions.transforms import TRANSFORMS
from svybayes.expressions.values import as_dates, find_column, without_blanks
from svybayes.numerics.arrays import Bools, Floats

_ARITHMETIC = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power},
}
_COMPARISONS = {
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt},
    **{ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{node: partial(calculate, function) for node, function in _ARITHMETIC.items()},
    **{node: partial(compare, function) for node, function in _COMPARISONS.items()},
    ast.In: operations.isin,
    ast.NotIn: lambda values, wanted: ~operations.isin(values, wanted),
    ast.BitAnd: lambda left, right: truth(left) & truth(right),
    ast.BitOr: lambda left, right: truth(left) | truth(right),
    ast.Invert: lambda value: ~truth(value),
    ast.USub: lambda x: -x if isinstance(x, int | float) else calculate(np.negative, x),
    ast.UAdd: partial(calculate, np.positive),
}
_CONSTANTS = {"TRUE": True, "FALSE": False, "Inf": np.inf, "np.inf": np.inf}
_STEPS = ("C", "ceil", "code", "cut", "factor", "floor", "is.na", "isin", "label", "round")

COMPUTED = "computed value"
"""What is missing when no column is, as where ``cut`` has no band for a value."""


class Expression:
    """An expression such as ``log(income)`` or ``age >= 20``, checked and ready to evaluate.

    Parameters
    ----------
    source
        Its text, or its syntax tree.
    outermost
        Further functions, or other meanings of them, which stand only round the whole expression.

    Attributes
    ----------
    text : str
        The expression, written in one way however it was typed.
    columns : list of str
        The columns that it reads.
    is_column : bool
        Whether it is only a column's name, as most of a formula's expressions are.
    tested_for_missing : set of str
        Those that it passes to ``is.na``.
    function : str or None
        The name of its outermost function.
    first_argument : str
        The text of that function's first argument; with no function, of the whole expression.
    keywords : dict
        The text of that function's keyword arguments.
    compared : list of tuple
        Each column that it compares with a level, and that level.
    has_steps : bool
        Whether it jumps as a number changes, like ``age > 65``, and so has no slope.
    calls : list of str
        A key for each call that learns from the rows, in the order of a saved fit.
    """

    def __init__(
        self, source: str | ast.expr, outermost: Mapping[str, Callable[..., Any]] | None = None
    ) -> None:
        self._tree = tree = parse(source) if isinstance(source, str) else source
        self._outermost = outermost or {}
        self.text = written(tree)
        self.function = written(tree.func) if isinstance(tree, ast.Call) else None
        self.first_argument = ast.unparse(next(iter(getattr(tree, "args", ())), tree))
        self.keywords = {key.arg: ast.unparse(key.value) for key in getattr(tree, "keywords", ())}
        self.columns: list[str] = []
        self.tested_for_missing: set[str] = set()
        self.compared: list[tuple[str, object]] = []
        self.has_steps = False
        self._learners: list[tuple[int, ast.Call]] = []
        self._check(tree, 0)
        self.is_column = isinstance(tree, ast.Name) and bool(self.columns)
        self._learners.sort(key=lambda learner: learner[0])
        self.calls = [f"{i}: {written(call)}" for i, (_, call) in enumerate(self._learners)]

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def evaluate(
        self,
        columns: Mapping[str, pd.Series],
        state: MutableMapping[str, Any],
        weights: Floats | None = None,
    ) -> Any:
        """Compute the expression. Transforms such as ``center`` keep what they learn in `state`."""
        if self.is_column:
            return columns[self.columns[0]]
        with _blaming_the_arguments():
            return self._value(self._tree, columns, self._states(state), weights)

    def gaps(
        self, columns: Mapping[str, pd.Series], among: Bools, state: Mapping[str, Any] | None = None
    ) -> Gaps:
        """Find which of the marked rows lack a value that the result depends on, by column.

        Transforms use what they have learnt in `state`, or else learn from the marked rows.
        """
        own = {name: columns[name] for name in self.columns}
        if self.is_column:
            return gaps_in(own, among)
        states = self._states(deepcopy(dict(state or {})))

        @cache
        def marked() -> Mapping[str, pd.Series]:
            return own if among.all() else {name: column[among] for name, column in own.items()}

        def value(node: ast.expr) -> Any:
            return self._value(node, marked(), states)

        with _blaming_the_arguments():
            return GapFinder(gaps_in(own, among), among, value, self.text).of(self._tree)

    def refuse_unknown_levels(self, columns: Mapping[str, pd.Series]) -> None:
        """Refuse a misspelt level. Give whole columns: a level may be absent from a few rows."""
        for name, level in self.compared:
            if not isinstance(level, str) or as_dates(level) is None:
                operations.refuse_unknown_level(columns[name], level)

    def _states(self, state: MutableMapping[str, Any]) -> dict[ast.Call, Any]:
        learners = zip(self._learners, self.calls, strict=True)
        return {call: state.setdefault(key, {}) for (_, call), key in learners}

    def _value(
        self,
        node: ast.expr,
        columns: Mapping[str, pd.Series],
        states: Any,
        weights: Floats | None = None,
    ) -> Any:
        value = partial(self._value, columns=columns, states=states, weights=weights)
        match node:
            case ast.Name(id=name):
                return _CONSTANTS[name] if name in _CONSTANTS else columns[column_name(node)]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [value(item) for item in items]
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Compare(left=left, ops=ops, comparators=rest):
                links = zip(ops, pairwise(map(value, [left, *rest])), strict=True)
                return reduce(operator.and_, (_OPERATORS[type(op)](*pair) for op, pair in links))
            case ast.Call(args=arguments, keywords=keywords):
                name = function_name(node)
                options = {str(key.arg).replace(".", "_"): value(key.value) for key in keywords}
                if name in TRANSFORMS:
                    return TRANSFORMS[name](*map(value, arguments), state=states[node], **options)
                if name == "quantile_groups":
                    options["weights"] = weights
                outermost = self._outermost if node is self._tree else {}
                function = outermost.get(name) or FUNCTIONS[name]
                return function(*map(value, arguments), **options)
        return getattr(node, "value")  # noqa: B009

    def _check(self, node: ast.expr, depth: int) -> None:
        """Refuse what is not listed, and note what the rest does.

        Saved fits list transforms by `depth`, in which arithmetic and keywords count twice.
        """
        children: list[tuple[ast.expr, int]] = []
        match node:
            case ast.Name(id=name):
                if name not in _CONSTANTS and column_name(node) not in self.columns:
                    self.columns.append(column_name(node))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                children = [(item, 1) for item in items]
            case ast.UnaryOp(operand=operand):
                children = [(operand, 2)]
            case ast.BinOp(left=left, op=op, right=right):
                self.has_steps |= isinstance(op, ast.FloorDiv | ast.Mod)
                children = [(left, 2), (right, 2)]
            case ast.Compare(left=left, ops=ops, comparators=rest):
                self.has_steps = True
                for link, pair in zip(ops, pairwise([left, *rest]), strict=True):
                    matches = isinstance(link, ast.Eq | ast.NotEq | ast.In | ast.NotIn)
                    self._note_levels(*pair, matches)
                    self._note_levels(pair[1], pair[0], matches)
                children = [(side, 1) for side in (left, *rest)]
            case ast.Call(args=arguments, keywords=keywords):
                self._check_call(node, depth)
                step = 2 if isinstance(getattr(np, function_name(node), None), np.ufunc) else 1
                children = [*((x, step) for x in arguments), *((x.value, 2) for x in keywords)]
            case _ if not isinstance(node, ast.Constant):
                raise InputError(f"Part of it is not understood. {GRAMMAR}")
        for child, step in children:
            self._check(child, depth + step)

    def _check_call(self, node: ast.Call, depth: int) -> None:
        name, arguments = function_name(node), node.args
        if name in self._outermost and name not in FUNCTIONS and depth:
            raise InputError(f"{name}() cannot stand inside another function or a calculation.")
        if name not in (known := [*FUNCTIONS, *TRANSFORMS, *self._outermost]):
            raise _unknown_function(name, list(dict.fromkeys(known)))
        counts = UNNAMED_ARGUMENTS.get(name)
        if counts and (len(arguments) not in counts or node.keywords):
            hint = " Write == to test for equality." if node.keywords else ""
            raise InputError(f"{name}() takes {counts[-1]} unnamed argument(s).{hint}")
        self.has_steps |= name in _STEPS
        if name == "isin":
            self._note_levels(arguments[0], arguments[1], True)
        if name == "is.na" and isinstance(arguments[0], ast.Name):
            self.tested_for_missing.add(column_name(arguments[0]))
        if name in TRANSFORMS:
            self._learners.append((depth, node))

    def _note_levels(self, side: ast.expr, other: ast.expr, matches: bool) -> None:
        if isinstance(side, ast.Name) and side.id not in _CONSTANTS:
            for item in getattr(other, "elts", [other]):
                if isinstance(item, ast.Constant) and (matches or isinstance(item.value, str)):
                    self.compared.append((column_name(side), item.value))


def evaluate(text: str, frame: pd.DataFrame, weights: Floats | None = None) -> pd.Series:
    """Compute an expression for each row of a frame, which may have missing values.

    A missing value gives a missing result, unless the rest decides it: ``a > 1 or b > 1`` is
    true wherever ``a > 1`` is. A test has the type ``boolean``. The name of a column, even one
    with spaces, stands for that column. Only ``quantile_groups`` needs the rows' `weights`.
    """
    try:
        return _evaluate(text, frame, weights)
    except InputError as error:
        raise InputError(f"Cannot compute {text!r}. {error}") from None


def rows_where(frame: pd.DataFrame, condition: str) -> Bools:
    """Mark the rows where a condition is known to be true."""
    return _truth_of(condition, frame).to_numpy(dtype=bool, na_value=False)


def true_and_unknown(frame: pd.DataFrame, condition: str) -> tuple[Bools, Gaps]:
    """Mark the rows where a condition is true, and those where a missing value leaves it unknown.

    The second are listed by the columns to blame, or else under `COMPUTED`.
    """
    holds = _truth_of(condition, frame)
    chosen, unknown = holds.to_numpy(dtype=bool, na_value=False), holds.isna().to_numpy()
    if not unknown.any():
        return chosen, {}
    if condition in frame.columns:
        return chosen, {condition: unknown}
    expression = Expression(condition)
    columns = _columns_for(expression, frame)
    gaps = expression.gaps(columns, np.ones(len(frame), dtype=bool))
    gaps = {name: rows for name, rows in gaps.items() if name in columns}
    return chosen, within(gaps | {COMPUTED: unknown & ~lacking(gaps)}, unknown)


def _truth_of(condition: str, frame: pd.DataFrame) -> pd.Series:
    try:
        return truth(_evaluate(condition, frame))
    except InputError as error:
        raise InputError(f"Cannot use the domain {condition!r}. {error}") from None


def columns_of(text: str, frame: pd.DataFrame) -> list[str]:
    """Name the columns that `evaluate` would read."""
    return [text] if text in frame.columns else list(Expression(text).columns)


def _evaluate(text: str, frame: pd.DataFrame, weights: Floats | None = None) -> pd.Series:
    if text in frame.columns:
        result = without_blanks(find_column(frame, text))
        return result.astype("boolean") if result.dtype.kind == "b" else result
    expression = Expression(text)
    columns = _columns_for(expression, frame)
    expression.refuse_unknown_levels(columns)
    result = expression.evaluate(columns, {}, weights)
    if isinstance(result, str | int | float):
        result = pd.Series(result, range(len(frame)))
    if not isinstance(result, pd.Series):
        raise InputError("It must give one value for each row. Check its brackets.")
    result = result.set_axis(frame.index)
    return result.astype("boolean") if result.dtype.kind == "b" else result


def _columns_for(expression: Expression, frame: pd.DataFrame) -> dict[str, pd.Series]:
    columns: dict[str, pd.Series] = {}
    blank = {name for name, x in expression.compared if isinstance(x, str) and not x.strip()}
    for name in expression.columns:
        try:
            values = find_column(frame, name).reset_index(drop=True)
        except InputError as error:
            if name in frame.columns or not columns:
                raise
            raise InputError(f"{error} If it is text, put it in quotes: {name!r}.") from None
        columns[name] = values if name in blank else without_blanks(values)
    return columns


@contextmanager
def _blaming_the_arguments() -> Iterator[None]:
    """Report what NumPy or pandas raises as the bad input that it is."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{str(error).rstrip('.')}. Check the arguments.") from error


def _unknown_function(name: str, known: list[str]) -> InputError:
    """Name the likely function, and list them all, since a near spelling may be no help."""
    near = get_close_matches(name.lower(), known, n=1)
    hint = ELSEWHERE.get(name) or (f"Did you mean {near[0]!r}?" if near else "")
    listing = f"The functions are {', '.join(known)}."
    return InputError(" ".join(filter(None, [f"There is no function {name!r}.", hint, listing])))
