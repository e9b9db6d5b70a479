"""The saved form of a regression: what its formula and family learnt from the rows."""

from copy import deepcopy
from dataclasses import fields, replace
from typing import Any

from svybayes.answers.storage import SavedForm, Stored, attributes, entries
from svybayes.errors import InputError
from svybayes.estimators.families import FAMILIES
from svybayes.expressions import Expression
from svybayes.inference.settings import Settings
from svybayes.models import Formula, Model, parse_formula
from svybayes.models.model import Part
from svybayes.models.predictors import Predictors
from svybayes.models.splines import Spline

_SPLINE = ("knots", "degree", "lower", "upper", "groups", "leeway")


def describe_part(part: Part) -> Stored:
    """Lay out what a formula learnt from its rows."""
    predictors = part.predictors
    return {
        **attributes(part, ("columns", "term_columns")),
        "levels": predictors.levels,
        "ranks": predictors.ranks,
        "centre": predictors.centre,
        "splines": {name: attributes(each, _SPLINE) for name, each in predictors.splines.items()},
        "transforms": {
            name: list(calls.values()) for name, calls in predictors.transforms.items() if calls
        },
    }


def rebuild_part(formula: Formula, part: Stored) -> Part:
    """Undo `describe_part`."""
    levels = {name: _levels(stored) for name, stored in part["levels"].items()}
    splines = {
        name: replace(
            Spline(name, **entries(s, _SPLINE)), groups=s["groups"] and _levels(s["groups"])
        )
        for name, s in part["splines"].items()
    }
    transforms = {
        expression.text: _by_call(expression, part["transforms"].get(expression.text, []))
        for expression in (*formula.factors, *formula.offsets)
    }
    predictors = Predictors(formula, levels, splines, transforms, part.get("centre"), part["ranks"])
    return Part(predictors, part["columns"], part["term_columns"])


def describe_regression(model: Model) -> Stored:
    """Lay out a formula and its family."""
    own = {
        label: describe_part(part) | {"formula": part.predictors.formula.text}
        for label, part in model.own_parts.items()
    }
    names = [field.name for field in fields(FAMILIES[model.family.name])]
    return describe_part(model) | {"family": attributes(model.family, names), "own_parts": own}


def rebuild_regression(settings: Settings, part: Stored) -> Model:
    """Undo `describe_regression`."""
    formula = parse_formula(settings.formula)
    options: Stored = {
        k: tuple(_levels(v)) if isinstance(v, list) else v for k, v in part["family"].items()
    }
    own = {
        label: rebuild_part(_own_formula(formula, each["formula"]), each)
        for label, each in part["own_parts"].items()
    }
    family = FAMILIES[settings.family](**options)
    return Model(**vars(rebuild_part(formula, part)), family=family, own_parts=own)


def _own_formula(formula: Formula, text: str) -> Formula:
    return formula if text == formula.text else parse_formula(text, formula.outcome)


def _levels(stored: list[Any]) -> list[Any]:
    """Restore levels that are tuples, such as those of crossed factors, which JSON makes lists."""
    return [tuple(_levels(level)) if isinstance(level, list) else level for level in stored]


def _by_call(expression: Expression, states: list[dict[str, Any]]) -> dict[str, Any]:
    """File the states of an expression's transforms under the keys that this release uses."""
    return dict(zip(expression.calls, map(_Learnt, states), strict=True))


class _Learnt(dict[str, Any]):
    """A transform's saved state, to which nothing can be added.

    If formulaic came to look for a centre or knots under another name, it would otherwise learn
    them again from the rows to be predicted, and the predictions would be silently wrong.
    """

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self:
            raise InputError(
                f"The saved fit lacks {key!r}, which this version of formulaic needs in order to "
                "predict. Use the versions in the fit's settings, or fit the model again."
            )
        super().__setitem__(key, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Learnt":
        return _Learnt({key: deepcopy(value, memo) for key, value in self.items()})


SAVED_REGRESSION = SavedForm("regression", describe_regression, rebuild_regression)
