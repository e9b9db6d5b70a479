"""The functions that only a formula has: ``C``, ``s``, ``offset``, ``strata`` and ``Surv``."""

import ast
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.expressions import Expression
from svybayes.expressions.order import has_order
from svybayes.expressions.recoding import factor
from svybayes.expressions.syntax import written
from svybayes.frames.labelled import codebook_in
from svybayes.models.columns import Level, refuse_too_many
from svybayes.models.splines import USAGE, SplineRequest
from svybayes.numerics.arrays import Floats

_CODINGS = ("Helmert", "Sum", "Treatment", "contr.helmert", "contr.sum", "contr.treatment")


@dataclass(frozen=True)
class Coding:
    """A choice of contrasts, such as ``Treatment('b')``."""

    name: str
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def needs_order(self) -> bool:
        """Whether it compares each level with those before it."""
        return self.name in ("Helmert", "contr.helmert")

    def columns(self, levels: list[Level]) -> tuple[list[str], Floats]:
        """Give the label of each contrast, and its value at each level."""
        from formulaic.transforms import TRANSFORMS

        module, _, name = self.name.rpartition(".")
        make = getattr(TRANSFORMS[module], name) if module else TRANSFORMS[name]
        try:
            contrasts = make(*self.arguments, **self.options)
            labels = contrasts.get_coding_column_names(levels)
            matrix = contrasts.get_coding_matrix(levels).to_numpy(dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Could not code the formula's factors: {error} "
                f"Choose a reference level with C(x, Treatment(level)), among {listed(levels)}."
            ) from error
        form = contrasts.get_factor_format(levels)
        return [form.format(name="", field=label) for label in labels], matrix


@dataclass(frozen=True)
class Coded:
    """What ``C(...)`` evaluates to: values to treat as a factor, and how to code it."""

    values: pd.Series
    contrasts: Coding | None = None
    levels: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.values, pd.Series):
            raise InputError("C() takes a single column first, as in C(race).")
        levels = [] if self.levels is None else self.levels
        if not isinstance(levels, list | tuple) or len(set(levels)) < len(levels):
            raise InputError("List each level once, as in C(x, levels=['low', 'mid', 'high']).")

    def ranks(self, present: list[Level]) -> list[int] | None:
        """Give the places of some levels in the order that they were given, if they were."""
        if self.levels is not None:
            return [list(self.levels).index(level) for level in present]
        if not has_order(self.values):
            return None
        if not isinstance(self.values.dtype, pd.CategoricalDtype):
            return list(range(len(present)))
        codebook = codebook_in(self.values.dtype)
        if codebook and set(present) & set(codebook.strays.values()):
            return None  # a code such as 8, "Can't choose", is no step on the scale
        categories = self.values.cat.categories
        return np.flatnonzero(categories.isin(self.values.unique())).tolist()


def _coded(
    values: pd.Series,
    contrasts: Coding | None = None,
    levels: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    ordered: bool | None = None,
) -> Coded:
    """Evaluate ``C`` or ``factor``, which means in a formula what it does in a derived column."""
    if labels is None and ordered is None:
        return Coded(values, contrasts, levels)
    return Coded(factor(values, levels, labels, ordered=ordered), contrasts)


def _survival(*columns: Any, **named: Any) -> pd.DataFrame:
    """Gather ``Surv(time, event)`` or ``Surv(entry, time, event)``, by position or by name."""
    names = ["entry", "time", "event"][-len(columns) - len(named) :]
    given = dict(zip([name for name in names if name not in named], columns, strict=False)) | named
    counted = len(columns) + len(named) in (2, 3) and set(given) == set(names)
    if not counted or not all(isinstance(x, pd.Series) for x in given.values()):
        raise InputError("Write Surv(time, event), or Surv(entry, time, event) for delayed entry.")
    return pd.DataFrame({name: given[name] for name in names})


def _together(*columns: Any) -> tuple[Any, ...]:
    return columns


def _unchanged(values: Any) -> Any:
    return values


_OUTERMOST: dict[str, Callable[..., Any]] = {
    "C": _coded,
    "factor": _coded,
    "s": SplineRequest,
    "offset": _unchanged,
    "strata": _together,
    "Surv": _survival,
}


def factor_of(node: ast.expr) -> Expression:
    """Check one factor of a formula, or its outcome."""
    node = node.elts[0] if isinstance(node, ast.Set) else node
    text = written(node)
    try:
        _refuse_wide_transforms(node)
        if isinstance(node, ast.Call) and written(node.func) in ("C", "factor"):
            node = _with_coding(deepcopy(node))
        if isinstance(node, ast.Call) and written(node.func) == "s":
            options = {key.arg for key in node.keywords}
            if len(node.args) != 1 or options - {each.name for each in fields(SplineRequest)}:
                raise InputError(USAGE)
        expression = Expression(node, _OUTERMOST)
    except InputError as error:
        raise InputError(f"Cannot use {text} in a formula. {error}") from None
    if not expression.columns:
        raise InputError(
            f"{text} in the formula is not a column. Wrap arithmetic in I(), as in I(2 * x), and "
            "put backticks, not quotes, round a column's name."
        )
    expression.text = text
    return expression


def default_contrasts(levels: list[Level]) -> tuple[list[str], Floats]:
    """Compare each level with the first."""
    return [f"[T.{level}]" for level in levels[1:]], np.eye(len(levels))[:, 1:]


def _refuse_wide_transforms(tree: ast.expr) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and written(node.func) in ("bs", "ns", "poly", "rcs"):
            for size in (
                *node.args,
                *(x.value for x in node.keywords if x.arg in ("degree", "df")),
            ):
                if isinstance(size, ast.Constant) and isinstance(size.value, int):
                    refuse_too_many(size.value)


def _with_coding(call: ast.Call) -> ast.Call:
    """Replace the second argument of ``C``, whose names are not columns, by its `Coding`."""
    if len(call.args) > 1 and isinstance(call.args[1], ast.List):  # R's factor(x, levels, labels)
        call.args.insert(1, ast.Constant(None))
    else:
        call.args[1:2] = map(_coding, call.args[1:2])
    for key in call.keywords:
        if key.arg == "contrasts":
            key.value = _coding(key.value)
    return call


def _coding(node: ast.expr) -> ast.expr:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    values = [Expression(x) for x in (*call.args, *(key.value for key in call.keywords))]
    if written(call.func) not in _CODINGS or any(value.columns for value in values):
        raise InputError(
            "Choose a reference level with C(x, Treatment(level)), with text in quotes; an order "
            "with C(x, levels=[...]); or the coding Sum or Helmert."
        )
    given = [value.evaluate({}, {}) for value in values]
    options = dict(zip((str(x.arg) for x in call.keywords), given[len(call.args) :], strict=True))
    coding: Any = Coding(written(call.func), tuple(given[: len(call.args)]), options)
    return ast.Constant(coding)
