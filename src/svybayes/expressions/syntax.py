"""Parse text typed as in R, Python or pandas into a syntax tree.

The nodes are Python's, so that `ast.unparse` writes each expression in one way however it was
typed. Coefficients are named, and saved fits are keyed, by that text.
"""

import ast
import keyword
import re
from typing import Any

from svybayes.errors import InputError

GRAMMAR = (
    "Use columns, numbers, quoted text, arithmetic, comparisons, in [...], and, or, not and "
    "functions such as log and is.na; compute anything else as a column first. Put backticks "
    "round a name that has spaces or symbols, as in `my col` > 1."
)

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")
    | (?P<quoted>`[^`]+`)
    | (?P<number>(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?(?![\w.]))
    | (?P<word>not\s+in\b|[\w.]+)
    | (?P<symbol>%in%|%%|%/%|[=!<>]=|&&|\|\||\*\*|//|\S|\Z))""",
    re.VERBOSE,
)
# The [T.b] of a coefficient's name. A level may itself hold brackets, as (20, 40] does.
_LABEL = re.compile(r"\[.*?\](?=\s*(?:$|[-+*/:=)]))")
_CONSTANTS = {"True": True, "False": False, "None": None}

# Precedence is R's: & and | bind less tightly than a comparison, where Python's bind more.
_NOT, _COMPARE, _SIGN = 3, 4, 8
_COMPARISONS: dict[str, type[ast.cmpop]] = {
    **{"==": ast.Eq, "!=": ast.NotEq, "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE},
    **{"in": ast.In, "%in%": ast.In, "not in": ast.NotIn},
}
_BINARY: dict[str, tuple[int, type[ast.operator]]] = {
    **dict.fromkeys(["|", "||", "or"], (1, ast.BitOr)),
    **dict.fromkeys(["&", "&&", "and"], (2, ast.BitAnd)),
    **{"+": (5, ast.Add), "-": (5, ast.Sub), "*": (6, ast.Mult), "/": (6, ast.Div)},
    # Each spelling binds as it does in its own language.
    **{"//": (6, ast.FloorDiv), "%": (6, ast.Mod), "%/%": (7, ast.FloorDiv), "%%": (7, ast.Mod)},
    **dict.fromkeys(["**", "^"], (9, ast.Pow)),
}


class Tilde(ast.operator):
    """The ``~`` between the sides of a formula."""


class Equals(ast.operator):
    """The ``=`` between the sides of a hypothesis."""


class Colon(ast.operator):
    """The ``:`` of an interaction."""


class Within(ast.operator):
    """The ``%in%`` of a nested term."""


class DoubleBar(ast.operator):
    """The ``||`` of uncorrelated varying effects."""


_BETWEEN_TERMS = {symbol: _BINARY[symbol] for symbol in ["|", "+", "-", "*", "/", "**", "^"]} | {
    **{"~": (0, Tilde), "=": (0, Equals), "||": (1, DoubleBar)},
    **{"%in%": (6, Within), ":": (7, Colon)},
}


def parse(text: str, *, terms: bool = False) -> ast.expr:
    """Parse an expression, or with `terms` a formula or contrast, whose calls hold expressions."""
    parser = _Parser(text)
    try:
        tree = parser.operation(0, terms)
    except RecursionError:
        raise InputError("It is nested too deeply. Compute a part as a column first.") from None
    parser.expect("", terms)
    return tree


def column_name(node: ast.Name) -> str:
    """Give the name without any backticks."""
    return node.id.strip("`")


def written(node: ast.expr) -> str:
    """Write an expression as it is shown in the name of a term."""
    return column_name(node) if isinstance(node, ast.Name) else ast.unparse(node)


def function_name(call: ast.Call) -> str:
    """Give the name of the function that is called, without any ``np.``."""
    return written(call.func).removeprefix("np.")


class _Parser:
    """Pratt's method: an operator takes as its right operand all that binds more tightly."""

    def __init__(self, text: str) -> None:
        self.text, self.end = text, 0
        self.kind = self.token = ""
        self.take()

    def take(self) -> str:
        match: Any = _TOKEN.match(self.text, self.end)
        taken, self.kind, self.end = self.token, match.lastgroup, match.end()
        self.start, self.token = match.start(self.kind), match[self.kind]
        if self.kind == "word":
            self.token = " ".join(self.token.split())
        return taken

    def expect(self, token: str, terms: bool) -> None:
        if self.token != token:
            raise self.unexpected(terms)
        self.take()

    def unexpected(self, terms: bool) -> InputError:
        if not self.token:
            return InputError("It is not complete. Check its brackets and its last operator.")
        if terms and self.token in (*_COMPARISONS, "&", "!"):
            return InputError("Wrap a comparison in I(), as in I(age > 65).")
        if self.token == "=":
            return InputError("Write == to test for equality, not a single =.")
        return InputError(f"{self.token!r} is not understood there. {GRAMMAR}")

    def operation(self, floor: int, terms: bool) -> ast.expr:
        left = self.operand(terms)
        operators = _BETWEEN_TERMS if terms else _BINARY
        while True:
            if self.token in operators and operators[self.token][0] >= floor:
                level, op = operators[self.take()]
                right = self.operation(_SIGN if op is ast.Pow else level + 1, terms)
                left = ast.BinOp(left, op(), right)
            elif not terms and self.token in _COMPARISONS and floor <= _COMPARE:
                left = self.comparison(left)
            else:
                return left

    def comparison(self, left: ast.expr) -> ast.expr:
        chain = ast.Compare(left, [], [])
        while self.token in _COMPARISONS:
            chain.ops.append(_COMPARISONS[self.take()]())
            chain.comparators.append(self.operation(_COMPARE + 1, False))
        return chain

    def operand(self, terms: bool) -> ast.expr:
        if self.token in ("-", "+"):
            sign = ast.USub() if self.take() == "-" else ast.UAdd()
            return ast.UnaryOp(sign, self.operation(_SIGN, terms))
        if not terms and self.token in ("not", "!", "~"):
            # As in pandas, ~a * b is (~a) * b; but ~a > b negates the comparison, like !a > b.
            negated = self.operation(_SIGN if self.take() == "~" else _NOT, terms)
            if self.token in _COMPARISONS:
                negated = self.comparison(negated)
            return ast.UnaryOp(ast.Invert(), negated)
        node = self.atom(terms)
        if terms and (label := _LABEL.match(self.text, self.start)):
            self.end = label.end()
            self.take()
            return ast.Subscript(node, ast.Constant(label[0]))
        return node

    def atom(self, terms: bool) -> ast.expr:
        if self.kind == "symbol" and self.token not in (("(", "{") if terms else ("(", "[")):
            raise self.unexpected(terms)
        kind, token = self.kind, self.take()
        if kind == "text":
            try:
                return ast.Constant(ast.literal_eval(token))
            except SyntaxError:
                raise InputError(f"Double each backslash in {token}.") from None
        if kind == "number":
            digits = token.removesuffix("L")
            return ast.Constant(float(digits) if re.search("[.eE]", digits) else int(digits))
        if kind == "quoted":
            plain = token[1:-1].isidentifier() and not keyword.iskeyword(token[1:-1])
            return ast.Name(token[1:-1] if plain else token)
        if kind == "word":
            if self.token == "(":
                self.take()
                return self.call(token)
            return ast.Constant(_CONSTANTS[token]) if token in _CONSTANTS else ast.Name(token)
        if token == "[":
            return ast.List(self.items("]"))
        inner = self.operation(0, terms and token == "(")
        if self.token == "," and not terms:
            self.take()
            return ast.Tuple([inner, *self.items(")")])
        self.expect(")" if token == "(" else "}", terms)
        return inner if token == "(" else ast.Set([inner])  # {a + b} is I(a + b)

    def call(self, name: str) -> ast.expr:
        named: list[ast.keyword] = []
        arguments = self.items(")", named, paired=name == "case_when")
        if name == "case_when":
            arguments, named = _without_dplyr_spellings(arguments, named)
        if name == "c" and not named:
            return ast.List(arguments)
        return ast.Call(ast.Name(name), arguments, named)

    def items(
        self, closing: str, named: list[ast.keyword] | None = None, *, paired: bool = False
    ) -> list[ast.expr]:
        """Read up to a closing bracket. If they are `paired`, ``a ~ b`` is ``a, b``."""
        items = []
        while self.token != closing:
            item = self.operation(0, False)
            if self.token == "=" and named is not None and isinstance(item, ast.Name):
                self.take()
                named.append(ast.keyword(item.id, self.operation(0, False)))
            else:
                items.append(item)
            if paired and self.token == "~" and len(items) % 2:
                self.take()
            elif self.token != closing:
                self.expect(",", False)
        self.take()
        return items


def _without_dplyr_spellings(
    pairs: list[ast.expr], named: list[ast.keyword]
) -> tuple[list[ast.expr], list[ast.keyword]]:
    """Write the default of ``case_when`` one way, for ``.default = x`` and for ``TRUE ~ x``."""
    if pairs and len(pairs) % 2 == 0 and not named and written(pairs[-2]) in ("TRUE", "True"):
        return pairs[:-2], [ast.keyword("default", pairs[-1])]
    return pairs, [ast.keyword(str(key.arg).removeprefix("."), key.value) for key in named]
