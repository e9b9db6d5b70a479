"""Read the options that derive columns, trim and calibrate."""

import re
from pathlib import Path
from typing import Any

from svybayes.cli.inputs import parse_numbers
from svybayes.errors import InputError
from svybayes.errors.messages import shown
from svybayes.files import read_table
from svybayes.files.options import Options
from svybayes.survey import Design
from svybayes.survey.columns import column

_ASSIGNMENT = re.compile(r"\s*(?P<name>[^=<>!]+?)\s*=(?!=)(?P<value>.+)", re.DOTALL)
# A level may hold commas and colons of its own, so each ends at a colon and a number.
_COUNT = re.compile(r"\s*(.+?)\s*:\s*([\d.eE+-]+)\s*(?:,|$)")


def assigned(design: Design, text: str) -> Design:
    """Add the column that ``NAME=EXPRESSION`` describes."""
    if not (match := _ASSIGNMENT.fullmatch(text)):
        raise InputError(f"Cannot read --assign {text!r}. Write it as in 'obese = bmi >= 30'.")
    return design.assign(**{match["name"]: match["value"].strip()})


def trimmed(design: Design, limits: str | None) -> Design:
    """Trim to ``LARGEST`` or ``LEAST,LARGEST``."""
    match [] if limits is None else parse_numbers(limits, "--trim"):
        case []:
            return design
        case [upper]:
            return design.trim(upper=upper)
        case [lower, upper]:
            return design.trim(lower=lower, upper=upper)
    raise InputError(f"--trim takes the largest weight, or the least and largest; not {limits!r}.")


def calibrated(
    design: Design, margins: list[str], method: str, bounds: str | None, options: Options
) -> Design:
    """Calibrate to each margin, which is typed or is in a file."""
    if not margins:
        if bounds is not None or method != "raking":
            raise InputError("--calibration and --bounds go with --calibrate.")
        return design
    totals = dict(_margin(text, design, options) for text in margins)
    if len(totals) < len(margins):
        raise InputError("--calibrate names a margin twice. Give all its levels at once.")
    limits = None if bounds is None else parse_numbers(bounds, "--bounds")
    return design.calibrate(totals, method, bounds=limits)


def parse_counts(text: str, option: str) -> dict[str, float]:
    """Read ``LEVEL:NUMBER,LEVEL:NUMBER``."""
    pairs = _COUNT.findall(text)
    if _COUNT.sub("", text).strip() or len(dict(pairs)) < max(len(pairs), 1):
        raise InputError(
            f"{option} takes each level once with its number, as in 'sex=F:5100,M:4900', with no "
            f"commas inside a number; not {text!r}."
        )
    return {level: parse_numbers(number, option)[0] for level, number in pairs}


def _margin(text: str, design: Design, options: Options) -> tuple[Any, Any]:
    match = _ASSIGNMENT.fullmatch(text)
    if match is None:
        # The survey's codes for no answer are not this file's: a count may well be 99.
        cells = read_table(Path(text), encoding=options.encoding, decimal=options.decimal)
        *factors, counts = cells.columns
        if not factors:
            raise InputError(f"{text} needs a column for each factor, and then one of counts.")
        return tuple(factors), cells.set_index(factors)[counts]
    name, value = match["name"], match["value"]
    if ":" not in value:
        total, *others = parse_numbers(value, "--calibrate")
        if others:
            raise InputError(f"Write the total in --calibrate {text!r} without commas.")
        return name, total
    levels = column(design.frame, name, "calibration").dropna().unique().tolist()
    typed = {level if isinstance(level, str) else shown(level): level for level in levels}
    return name, {typed.get(x, x): n for x, n in parse_counts(value, "--calibrate").items()}
