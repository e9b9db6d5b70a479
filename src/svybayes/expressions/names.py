"""Find a term or coefficient however its name is typed, and read a contrast of them."""

import ast
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions.syntax import Colon, Equals, parse, written
from svybayes.numerics.arrays import Floats


def resolve_name(typed: str, known: Iterable[str]) -> str | None:
    """Give the one known name that is meant, or None.

    Spaces, the kind of quotes, backticks and the order within an interaction do not matter.
    """
    names = list(known)
    if typed in names:
        return typed
    if not isinstance(typed, str):
        return None
    matches = [name for name in names if _key(name) == _key(typed)]
    return matches[0] if len(matches) == 1 else None


def linear_contrast(text: str, names: Sequence[str]) -> tuple[Floats, float]:
    """Read text such as ``2*a - b + 1``, or ``a = b``, into a weight per name and a constant."""
    try:
        if (name := resolve_name(text, names)) is not None:
            return np.array([float(each == name) for each in names]), 0.0
        with np.errstate(all="ignore"):
            combination = _combination(parse(text, terms=True), names)
        if not np.isfinite(combination).all():
            raise InputError("It divides by zero.")
    except InputError as error:
        raise InputError(
            f"Cannot read the contrast {text!r}. {error} Write one sum of multiples of terms, "
            f"such as 2 * a - g[T.b]. The terms are {listed(names, 20)}."
        ) from None
    if not combination[:-1].any():
        raise InputError(f"The contrast {text!r} is a constant.")
    return combination[:-1], float(combination[-1])


def _combination(node: ast.expr, names: Sequence[str]) -> Floats:
    """Give the weights, followed by the constant."""
    unit = np.zeros(len(names) + 1)
    match node:
        case ast.Constant(value=int() | float() as constant):
            unit[-1] = constant
            return unit
        case ast.UnaryOp(op=op, operand=operand):
            return _combination(operand, names) * (-1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(op=op) if not isinstance(op, Colon):
            left, right = _combination(node.left, names), _combination(node.right, names)
            if isinstance(op, ast.Add | ast.Sub | Equals):
                return left + right if isinstance(op, ast.Add) else left - right
            if isinstance(op, ast.Mult | ast.Div) and not right[:-1].any():
                return np.asarray(left * right[-1] ** (1 if isinstance(op, ast.Mult) else -1))
            if isinstance(op, ast.Mult) and not left[:-1].any():
                return np.asarray(left[-1] * right)
            raise InputError("It is not linear; for a product or ratio, give a function of draws.")
    sign, parts = _parts(node)
    typed = ":".join(parts)
    if (name := resolve_name(typed, names)) is None:
        hint = suggestion(typed, names, "terms")
        raise InputError(f"There is no term {typed!r}. {hint if '?' in hint else ''}".strip())
    unit[list(names).index(name)] = sign
    return unit


def _parts(node: ast.expr) -> tuple[int, list[str]]:
    """Split an interaction. A sign binds to its first factor, but stands for the whole."""
    match node:
        case ast.BinOp(left=left, op=Colon(), right=right):
            (first, before), (second, after) = _parts(left), _parts(right)
            return first * second, before + after
        case ast.UnaryOp(op=op, operand=operand):
            sign, parts = _parts(operand)
            return -sign if isinstance(op, ast.USub) else sign, parts
        case ast.Subscript(value=factor, slice=ast.Constant(value=str() as label)):
            return 1, [":".join(_parts(factor)[1]) + label]
        case ast.Name() | ast.Call() | ast.Constant():
            return 1, [written(node)]
        case ast.Set(elts=[inner]):
            return 1, [written(inner)]
    raise InputError("Part of it is not the name of a term.")


@lru_cache(maxsize=4096)
def _key(name: str) -> tuple[str, ...]:
    try:
        tree = parse(name, terms=True)
        if isinstance(tree, ast.Name) and name.strip().startswith("`"):
            return _key(written(tree))
        sign, parts = _parts(tree)
    except InputError:  # such as a column's name with spaces, which is shown without backticks
        sign, parts = 1, name.split(":")
    return (*sorted(part.strip().replace(", ", ",") for part in parts), str(sign))
