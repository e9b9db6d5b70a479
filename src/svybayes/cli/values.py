"""Read the values of predictors that the command's options name."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from svybayes.answers.predictions import predictor_names
from svybayes.errors import InputError
from svybayes.fitting import Fit
from svybayes.frames.labelled import as_stored, value_labels


def parse_value(fit: Fit, name: str, text: str | None) -> object:
    """Read a value of a predictor, as a number if that is what it holds, or by its label."""
    if text is None:
        return None
    column, text = fit.components[0].sample.columns[name], text.strip()
    if value_labels(column) and (answer := as_stored(column, text)) != text:
        return answer
    if pd.api.types.is_bool_dtype(column) and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not pd.api.types.is_numeric_dtype(column):
        return text
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} holds numbers, and {text!r} is not one.") from None


def parse_change(fit: Fit, text: str, option: str) -> str | dict[str, tuple[object, object]]:
    """Read ``NAME``, or ``NAME=FROM,TO``."""
    name, _, ends = text.partition("=")
    if not ends or name not in fit.components[0].sample.columns:
        return text
    try:
        start, end = (parse_value(fit, name, each) for each in ends.split(","))
    except ValueError:
        raise InputError(f"Cannot read {option} {text!r}. Write it as age=40,70.") from None
    return {name: (start, end)}


def parse_setting(fit: Any, texts: Sequence[str]) -> dict[str, object]:
    """Read each ``NAME=VALUE``."""
    pairs = [(name.strip(), value) for name, _, value in (text.partition("=") for text in texts)]
    if not all(value.strip() for _, value in pairs) or len(dict(pairs)) < len(pairs):
        raise InputError(
            "Write --attributable-fraction once for each exposure, with its value when it is "
            "absent, as in smoker=0."
        )
    predictor_names(fit.model.variables, list(dict(pairs)))
    return {name: parse_value(fit, name, value) for name, value in pairs}
