"""Read the options that derive columns, narrow the domain and change the weights."""

import re
from pathlib import Path
from typing import Any

from svybayes.cli.inputs import column_list, parse_numbers
from svybayes.cli.survey import SurveyOptions
from svybayes.errors import InputError
from svybayes.errors.messages import shown
from svybayes.files import read_table
from svybayes.files.options import Options
from svybayes.survey import Design
from svybayes.survey.columns import column

_ASSIGNMENT = re.compile(r"\s*(?P<name>[^=<>!]+?)\s*=(?!=)(?P<value>.+)", re.DOTALL)
# A level may hold commas and colons of its own, so each ends at a colon and a number.
_COUNT = re.compile(r"\s*(.+?)\s*:\s*([\d.eE+-]+)\s*(?:,|$)")

# Options that only say how another is to act.
_GOES_WITH = {
    **dict.fromkeys(["bounds", "rescale", "household"], "calibrate"),
    **dict.fromkeys(["phase_strata", "phase_chance"], "second_phase"),
    **dict.fromkeys(["estimand", "trim_balanced"], "balance"),
    "classes": "nonresponse",
    "positions": "layout",
    "replicate_count": "make_replicates",
}


def refuse_strays(options: SurveyOptions) -> None:
    """Refuse an option that would do nothing."""
    for name, main in _GOES_WITH.items():
        if getattr(options, name) is not None and getattr(options, main) is None:
            raise InputError(f"--{name} goes with --{main}.".replace("_", "-"))
    if options.calibration != "raking" and not options.calibrate:
        raise InputError("--calibration goes with --calibrate.")
    if options.rescale is not None and options.bounds is None:
        raise InputError("--rescale goes with --bounds.")
    if options.lonely_psu != "fail" and options.replicates is not None:
        raise InputError("--lonely-psu does not go with --replicates, which stand for the design.")
    if options.imputation is not None and options.files_are == "cycles":
        raise InputError("--imputation splits one file, so does not go with --files-are cycles.")
    if options.files_are is not None and options.imputation is None and len(options.files) < 2:
        raise InputError(
            "--files-are goes with several files. For imputations that are stacked in one, give "
            "--imputation and the column that numbers them."
        )
    modelled = options.balance is not None or "~" in (options.nonresponse or "")
    if options.least_probability is not None and not modelled:
        raise InputError("--least-probability goes with --balance, or a model in --nonresponse.")


def prepared(design: Design, options: SurveyOptions) -> Design:
    """Take every step that the options ask for, in the order in which a survey is weighted."""
    for text in options.assign or []:
        design = assigned(design, text)
    for condition in options.eligible or []:
        design = design.subset(condition)
    frame, least = design.frame, options.least_probability
    if options.second_phase is not None:
        strata = column_list(options.phase_strata, frame)
        design = design.second_phase(
            options.second_phase, strata=strata, chance=options.phase_chance
        )
    if options.nonresponse is not None:
        design = design.adjust_nonresponse(
            options.nonresponse,
            classes=column_list(options.classes, frame),
            least_probability=least if "~" in options.nonresponse else None,
        )
    design = calibrated(trimmed(design, options.trim, "--trim"), options)
    for condition in options.domain or []:
        design = design.subset(condition)
    # The groups are made alike in the population that is studied, so this follows the domain.
    if options.balance is not None:
        design = design.balance(options.balance, options.estimand or "ate", least_probability=least)
        design = trimmed(design, options.trim_balanced, "--trim-balanced")
    if options.make_replicates is not None:
        design = design.with_replicates(options.make_replicates, count=options.replicate_count)
    return design


def assigned(design: Design, text: str) -> Design:
    """Add the column that ``NAME=EXPRESSION`` describes."""
    if not (match := _ASSIGNMENT.fullmatch(text)):
        raise InputError(f"Cannot read --assign {text!r}. Write it as in 'obese = bmi >= 30'.")
    return design.assign(**{match["name"]: match["value"].strip()})


def trimmed(design: Design, limits: str | None, option: str) -> Design:
    """Trim to ``LARGEST`` or ``LEAST,LARGEST``."""
    match [] if limits is None else parse_numbers(limits, option):
        case []:
            return design
        case [upper]:
            return design.trim(upper=upper)
        case [lower, upper]:
            return design.trim(lower=lower, upper=upper)
    raise InputError(
        f"{option} takes the largest weight, or the least and largest; not {limits!r}."
    )


def calibrated(design: Design, options: SurveyOptions) -> Design:
    """Calibrate to each margin, which is typed or is in a file."""
    if not (margins := options.calibrate):
        return design
    totals = dict(_margin(text, design, options.reading()) for text in margins)
    if len(totals) < len(margins):
        raise InputError("--calibrate names a margin twice. Give all its levels at once.")
    return design.calibrate(
        totals,
        options.calibration,
        bounds=None if options.bounds is None else parse_numbers(options.bounds, "--bounds"),
        rescale=options.rescale,
        household=column_list(options.household, design.frame),
    )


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
