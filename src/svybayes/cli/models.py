"""Turn the command's options into a call of ``fit``, ``fit_joint`` or ``fit_stan``."""

import json
import re
from collections.abc import Callable
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svybayes.cli.strict import once_each
from svybayes.engine.source import read_source
from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.expressions import evaluate
from svybayes.expressions.gaps import lacking
from svybayes.fitting import Fit, fit, fit_joint, fit_stan
from svybayes.models import parse_formula
from svybayes.models.columns import is_factor, level_codes, levels_of, plain, read_columns
from svybayes.models.predictors import Predictors
from svybayes.survey import Design

type Fitter = Callable[[str | None, list[Design], dict[str, list[str]]], Fit]

_DATUM = re.compile(r"\s*(\w+)\s*=(?!=)\s*(.+?)\s*", re.DOTALL)
_SIZE = re.compile(r"(ncol|max)\((\w+)\)")


def by_name(formulas: list[str], names: list[str], has_program: bool) -> dict[str, str | None]:
    """Name each formula; or None, for a Stan program."""
    if bool(formulas) == has_program:
        raise InputError("Give the model either as --formula 'y ~ x' or as --stan FILE.")
    given: list[str | None] = [*formulas] or [None]
    names = names or ([f"Model {i + 1}" for i in range(len(given))] if len(given) > 1 else [""])
    if not len(names) == len(set(names)) == len(given):
        raise InputError("Give each --formula a --name of its own, or give none a name.")
    return dict(zip(names, given, strict=True))


def at_quantiles(
    formulas: dict[str, str | None], quantiles: list[float]
) -> dict[str, tuple[str | None, float | None]]:
    """Pair each formula with each quantile, which joins its name if there are several."""
    if len(quantiles) < 2:
        return {name: (text, next(iter(quantiles), None)) for name, text in formulas.items()}
    return {
        f"{name}, quantile {p:g}" if name else f"Quantile {p:g}": (text, p)
        for name, text in formulas.items()
        for p in quantiles
    }


def check_weighting(weighting: str, formulas: list[str | None]) -> None:
    """Refuse a way to weight groups, if no formula has any."""
    if weighting != "auto" and not any(text and parse_formula(text).varying for text in formulas):
        raise InputError("--weighting goes with a term such as (1 | school) in the formula.")


def choose(*, joint: bool, stan: Path | None, **options: Any) -> Fitter:
    """Choose the call, and refuse any option that it would ignore."""
    if joint and stan:
        raise InputError("--joint goes with a --formula, not with --stan.")
    call: Callable[..., Fit] = fit_stan if stan else fit_joint if joint else fit
    kind = "--stan" if stan else "--joint" if joint else "a weighted --formula"
    own, usual = signature(call).parameters, signature(fit).parameters
    for name, value in options.items():
        if name not in own and value != (usual[name].default if name in usual else None):
            raise InputError(f"--{name.replace('_', '-')} does not go with {kind}.")
    options = {name: value for name, value in options.items() if name in own}
    data = _read_data(options.pop("data", None) or [])

    def fitter(formula: str | None, designs: list[Design], plausible: dict[str, list[str]]) -> Fit:
        if plausible and call is not fit:
            raise InputError(f"--plausible-values does not go with {kind}.")
        if stan:
            _refuse_unread(data, stan)
            complete = [_complete_rows(design, data) for design in designs]
            return fit_stan(stan, partial(_stan_data, data), complete, **options)
        design = designs[0] if len(designs) == 1 else designs
        return call(
            formula, design, **options | ({"plausible_values": plausible} if plausible else {})
        )

    return fitter


def _read_data(texts: list[str]) -> dict[str, str]:
    data = []
    for text in texts:
        if not (match := _DATUM.fullmatch(text)):
            raise InputError(f"Cannot read --data {text!r}. Write NAME=VALUE, as in 'y=income'.")
        data.append((match[1], match[2]))
    return once_each(data, "--data")


def _refuse_unread(data: dict[str, str], program: Path) -> None:
    """Refuse a datum that neither the program nor another datum's size reads."""
    source = read_source(program)
    measured = {size[2] for text in data.values() if (size := _size(text, data))}
    if unread := [name for name in data if name not in {*source.inputs, *measured}]:
        hint = suggestion(unread[0], list(source.inputs), "data")
        raise InputError(f"--data gives {unread[0]}, which {source.name} does not read. {hint}")


def _constant(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _size(text: str, data: dict[str, Any]) -> re.Match[str] | None:
    match = _SIZE.fullmatch(text)
    return match if match and match[2] in data else None


def _complete_rows(design: Design, data: dict[str, str]) -> Design:
    """Leave the rows that lack a value out of the fit, as a formula would."""
    known = np.ones(len(design.weights), dtype=bool)
    for name, text in data.items():
        if text.startswith("~"):
            formula = parse_formula(text, name)
            columns = read_columns(design.frame, formula.predictors)
            known &= ~lacking(formula.predictor_gaps(columns, design.in_domain))
        elif _constant(text) is None and not _size(text, data):
            known &= evaluate(text, design.frame).notna().to_numpy()
    return design if known[design.in_domain].all() else design.subset(known, "Complete rows")


def _stan_data(data: dict[str, str], rows: pd.DataFrame) -> dict[str, Any]:
    """Evaluate each datum on the rows in the fit. ``N`` is their number, unless it is given."""
    found: dict[str, Any] = {"N": len(rows)}
    for name, text in sorted(data.items(), key=lambda pair: bool(_size(pair[1], data))):
        if size := _size(text, data):
            values = np.asarray(found[size[2]])
            found[name] = values.shape[-1] if size[1] == "ncol" else values.max()
        elif text.startswith("~"):
            formula = parse_formula(text, name)
            columns = read_columns(rows, formula.predictors).reset_index(drop=True)
            found[name] = Predictors.learn(formula, columns).matrix(columns).values
        elif (constant := _constant(text)) is not None:
            found[name] = constant
        else:
            found[name] = _column(plain(evaluate(text, rows)), text)
    return found


def _column(values: pd.Series, text: str) -> np.ndarray:
    """Give a factor's levels as 1, 2, ..., and whole numbers as integers, as Stan needs them."""
    if is_factor(values):
        return level_codes(values, levels_of(values, text), text) + 1
    array = values.to_numpy(dtype=float)
    return array if (array % 1).any() else array.astype(int)
