"""Parse a formula into its outcome, terms, offsets and varying terms."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions import Expression
from svybayes.expressions.gaps import Gaps, gaps_in, merged
from svybayes.expressions.syntax import Colon, DoubleBar, Tilde, Within, parse
from svybayes.models.columns import refuse_too_many
from svybayes.models.factors import factor_of
from svybayes.numerics.arrays import Bools

type Columns = pd.DataFrame | Mapping[str, pd.Series]
type Term = tuple[Expression, ...]
type _Terms = dict[frozenset[str], Term]
"""Terms in the order written, under a key that is the same for a:b and b:a."""

_INTERCEPT: _Terms = {frozenset(): ()}
_USAGE = "Write it as outcome ~ a + b, with backticks round a name that has spaces or symbols."


@dataclass(frozen=True)
class Varying:
    """Effects that vary by group: a term such as ``(1 + x | school)``.

    Attributes
    ----------
    effects
        The part before the bar, as a formula for the same outcome.
    groups
        The columns whose combinations make the groups. ``(1 | a/b)`` is two terms, with the
        groups ``("a",)`` and ``("a", "b")``.
    correlated
        False for ``||``.
    """

    effects: "Formula"
    groups: tuple[str, ...]
    correlated: bool = True

    @property
    def name(self) -> str:
        """The name of the grouping, such as ``a:b``."""
        return ":".join(self.groups)

    @property
    def text(self) -> str:
        """The whole term."""
        return f"({self.effects.text} {'|' if self.correlated else '||'} {self.name})"


@dataclass(frozen=True)
class Formula:
    """A model formula.

    Attributes
    ----------
    text
        The formula as typed.
    outcome
        Its left side.
    intercept
        Whether it has an intercept.
    terms
        The other fixed terms, each a product of expressions.
    offsets
        Expressions that enter the linear predictor with a coefficient of 1.
    varying
        The terms such as ``(1 | group)``.
    strata
        The columns in ``strata(...)``, whose combinations each have a baseline hazard.
    """

    text: str
    outcome: Expression
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]
    varying: tuple[Varying, ...] = ()
    strata: tuple[str, ...] = ()

    @cached_property
    def factors(self) -> list[Expression]:
        """The distinct expressions in the fixed terms."""
        return list({factor.text: factor for term in self.terms for factor in term}.values())

    @property
    def expressions(self) -> list[Expression]:
        """The expressions on the right side: fixed, offsets and varying."""
        slopes = [factor for term in self.varying for factor in term.effects.factors]
        return [*self.factors, *self.offsets, *slopes]

    @property
    def predictors(self) -> list[str]:
        """The columns on the right side, but for the groups'."""
        return list(dict.fromkeys(name for each in self.expressions for name in each.columns))

    @property
    def columns(self) -> list[str]:
        """The columns on either side."""
        groups = [name for term in self.varying for name in term.groups]
        return list(dict.fromkeys([*self.outcome.columns, *self.predictors, *groups, *self.strata]))

    def gaps(self, columns: Columns, among: Bools) -> Gaps:
        """Find which of the marked rows lack a value that the formula needs, by column."""
        return merged(
            [expression_gaps(self.outcome, columns, among), self.predictor_gaps(columns, among)]
        )

    def predictor_gaps(self, columns: Columns, among: Bools) -> Gaps:
        """Do the same for the right side alone."""
        groups = [name for term in self.varying for name in term.groups]
        labels = {name: columns[name] for name in (*groups, *self.strata)}
        found = [expression_gaps(each, columns, among) for each in self.expressions]
        return merged([*found, gaps_in(labels, among)])


def expression_gaps(
    expression: Expression,
    columns: Columns,
    among: Bools,
    state: Mapping[str, Any] | None = None,
) -> Gaps:
    """Find which of the marked rows lack a value that one part of a formula needs."""
    try:
        return expression.gaps({name: columns[name] for name in expression.columns}, among, state)
    except InputError as error:
        raise InputError(f"Cannot compute {expression.text} in the formula. {error}") from None


def parse_formula(text: str, outcome: Expression | str | None = None) -> Formula:
    """Parse a formula such as ``"y ~ age + C(race) * sex + offset(log(years)) + (1 | area)"``.

    Given the `outcome`, or a name for it, the text is a right side alone: ``"~ a + b"`` or
    ``"a + b"``.
    """
    if not isinstance(text, str):
        raise InputError(f"The formula must be text, not {type(text).__name__}. {_USAGE}")
    return _parsed(text, outcome)


@lru_cache(maxsize=64)  # subgroups and simulations fit one formula many times
def _parsed(text: str, outcome: Expression | str | None) -> Formula:
    bare = re.sub(r"^\s*~", "", text)
    if not bare.strip() or bare.rstrip().endswith("~"):
        raise InputError(f"The formula {text!r} has no terms. Write y ~ 1 for an intercept alone.")
    try:
        tree = parse(bare, terms=True)
    except InputError as error:
        raise InputError(f"Cannot read the formula {text!r}. {error}") from None
    two_sided = isinstance(tree, ast.BinOp) and isinstance(tree.op, Tilde)
    if outcome is not None:
        if two_sided:
            raise InputError(f"The formula {text!r} takes only the right side, as in '~ a + b'.")
        if isinstance(outcome, str):
            outcome = Expression(ast.Name(f"`{outcome}`"))
        return _right_side(text, outcome, tree)
    if not isinstance(tree, ast.BinOp) or not two_sided or bare != text:
        raise InputError(f"The formula {text!r} needs one ~. {_USAGE}")
    if not isinstance(tree.left, ast.Name | ast.Call | ast.Set):
        raise InputError(
            f"The formula {text!r} needs one outcome to the left of one ~. "
            "Wrap arithmetic in I(), as in I(a + b) ~ x."
        )
    return _right_side(text, factor_of(tree.left), tree.right)


def _right_side(text: str, outcome: Expression, tree: ast.expr) -> Formula:
    if _is_varying(tree) and not re.search(r"(^|~)\s*\(.*\)\s*$", text, re.DOTALL):
        raise InputError(f"In {text!r}, a | belongs in brackets, as in y ~ x + (1 | group).")
    summands = _summands(tree)
    bars = [node for adds, node in summands if adds and _is_varying(node)]
    varying = [term for node in bars for term in _varying(node, outcome)]
    every = _sum([(adds, node) for adds, node in summands if node not in bars], _INTERCEPT)
    terms, offsets, strata = [], [], []
    for term in sorted(filter(None, every.values()), key=len):
        functions = {factor.function for factor in term}
        if len(term) > 1 and functions & {"offset", "s", "strata"}:
            raise InputError(
                f"{_named(term)} cannot be an interaction: offset(), s() and strata() stand "
                "alone. For a curve per group, write s(x, by=group)."
            )
        if "Surv" in functions:
            raise InputError(f"Surv() is an outcome. In {text!r}, put it to the left of ~.")
        if any(factor.text == outcome.text for factor in term):
            raise InputError(
                f"{outcome.text} is on both sides of {text!r}. Remove it from the right."
            )
        if functions == {"offset"}:
            offsets.append(term[0])
        elif functions == {"strata"}:
            if term[0].text.replace("`", "") != f"strata({', '.join(term[0].columns)})":
                raise InputError(f"{term[0].text} takes columns' names. Derive the groups first.")
            strata += term[0].columns
        else:
            terms.append(term)
    intercept = frozenset() in every
    if not intercept and not terms:
        raise InputError(f"The formula {text!r} has no terms. Write y ~ 1 for an intercept alone.")
    if len({term.text for term in varying}) < len(varying):
        raise InputError(f"The formula {text!r} has one varying term twice. Remove one.")
    terms = _with_group_levels(terms)
    return Formula(
        text,
        outcome,
        intercept,
        tuple(terms),
        tuple(offsets),
        tuple(varying),
        tuple(dict.fromkeys(strata)),
    )


def _is_varying(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | DoubleBar)


def _varying(node: ast.expr, outcome: Expression) -> list[Varying]:
    assert isinstance(node, ast.BinOp)
    terms = _sum(_summands(node.left), _INTERCEPT)
    slopes = sorted(filter(None, terms.values()), key=len)
    text = " + ".join(["1" if frozenset() in terms else "0", *map(_named, slopes)])
    if not terms or any(
        x.function in ("offset", "s", "strata", "Surv") for term in slopes for x in term
    ):
        raise InputError(f"({text} | ...) must hold an intercept or slopes, as (1 + x | g) does.")
    effects = Formula(text, outcome, frozenset() in terms, tuple(slopes), ())
    groupings = _expanded(node.right).values()
    for group in groupings:
        if not group or any(factor.columns != [factor.text] for factor in group):
            raise InputError(
                f"The groups in ({text} | {_named(group) or 1}) must be given by a column's name, "
                "as in (1 | school). Compute them as a column first."
            )
        if shared := [factor.text for factor in group if factor.text in outcome.columns]:
            raise InputError(f"{shared[0]} is both the outcome and the group in the formula.")
    correlated = isinstance(node.op, ast.BitOr)
    return [Varying(effects, tuple(x.text for x in group), correlated) for group in groupings]


def _summands(node: ast.expr) -> list[tuple[bool, ast.expr]]:
    """List the parts of a sum, with whether each is added or removed."""
    parts = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        parts.append((isinstance(node.op, ast.Add), node.right))
        node = node.left
    signed = []
    for adds, part in [(True, node), *reversed(parts)]:
        while isinstance(part, ast.UnaryOp):
            adds, part = adds == isinstance(part.op, ast.UAdd), part.operand
        zero = isinstance(part, ast.Constant) and part.value == 0
        signed.append((not adds, ast.Constant(1)) if zero else (adds, part))
    return signed


def _sum(summands: Iterable[tuple[bool, ast.expr]], start: _Terms) -> _Terms:
    terms = dict(start)
    for adds, node in summands:
        for key, term in _expanded(node).items():
            if adds:
                terms.setdefault(key, term)
            elif terms.pop(key, None) is None and len(term) == 1 and _is_factor(node):
                raise InputError(
                    f"In a formula, - {_named(term)} removes a term and subtracts nothing. Write "
                    "I(a - b) or offset(-b), or put backticks round a name that has a hyphen."
                )
    return terms


def _expanded(node: ast.expr) -> _Terms:
    """Multiply out the algebra of terms."""
    match node:
        case ast.Constant(value=1):
            return _INTERCEPT
        case ast.Name(id="."):
            raise InputError("A dot would take in the weights and ids too; name each predictor.")
        case ast.UnaryOp() | ast.BinOp(op=ast.Add() | ast.Sub()):
            return _sum(_summands(node), {})
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int() as power)) if power:
            terms = result = _expanded(left)
            _refuse_power(terms, terms, power)
            for _ in range(min(power, len(terms)) - 1):
                result = _product(result, terms)
            return result
        case ast.BinOp(op=ast.Mult() | Colon() as op):
            first, second = _expanded(node.left), _expanded(node.right)
            _refuse_power(first, second, 2)
            crossed = _product(first, second)
            return crossed if isinstance(op, Colon) else _union(first, second, crossed)
        case (
            ast.BinOp(left=outer, op=ast.Div(), right=inner)
            | ast.BinOp(left=inner, op=Within(), right=outer)
        ):
            parents = _expanded(outer)
            common = _joined(factor for term in parents.values() for factor in term)
            return _union(parents, _product(common, _expanded(inner)))
        case ast.BinOp() if _is_varying(node):
            raise InputError("A term such as (1 | g) must be a term of its own: y ~ x + (1 | g).")
        case ast.BinOp() | ast.Subscript():
            raise InputError(
                "The terms of a formula are joined by +, -, *, /, : and ^ with a whole number. "
                "Wrap a calculation or a comparison in I(), as in I(x ** 0.5) or I(x == 1)."
            )
    return _joined([factor_of(node)])


def _is_factor(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Call | ast.Set)


def _joined(factors: Iterable[Expression]) -> _Terms:
    distinct = {factor.text: factor for factor in factors}
    return {frozenset(distinct): tuple(distinct.values())}


def _union(*parts: _Terms) -> _Terms:
    terms: _Terms = {}
    for part in parts:
        for key, term in part.items():
            terms.setdefault(key, term)
    refuse_too_many(len(terms))
    return terms


def _product(first: _Terms, second: _Terms) -> _Terms:
    return _union(*(_joined(a + b) for a in first.values() for b in second.values()))


def _refuse_power(first: _Terms, second: _Terms, power: int) -> None:
    """Refuse x^2 and x * x, which the algebra of terms reads as plain x."""
    if len(first) == 1 and first.keys() == second.keys() and (name := _named(*first.values())):
        raise InputError(
            f"In a formula, {name} crossed with itself is {name}. "
            f"For a power, write I({name}**{power})."
        )


def _named(term: Term) -> str:
    return ":".join(factor.text for factor in term)


def _with_group_levels(terms: list[Term]) -> list[Term]:
    """Add a main effect for each spline's groups: a spline has no constant of its own."""
    main_effects = [term[0] for term in terms if len(term) == 1 and term[0].function != "s"]
    completed: list[Term] = []
    for term in terms:
        by = term[0].keywords.get("by") if term[0].function == "s" else None
        if by is not None and Expression(by).columns:
            group = factor_of(parse(f"C({by})"))
            if not any(_codes(effect, group) for effect in main_effects):
                main_effects.append(group)
                completed.append((group,))
        completed.append(term)
    return completed


def _codes(effect: Expression, group: Expression) -> bool:
    """Tell whether a main effect is the factor `group`, as a bare column or in any coding."""
    if effect.function in ("C", "factor"):
        return effect.columns == group.columns
    return group.text in (f"C({effect.text})", f"C(`{effect.text}`)")
