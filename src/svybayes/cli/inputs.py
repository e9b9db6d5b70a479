"""Turn the command's files and options into the arguments of ``Design`` and ``fit``."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from svybayes.cli.strict import once_each
from svybayes.errors import InputError
from svybayes.files import join_tables, split_imputations
from svybayes.files.options import Options
from svybayes.files.reading import check_layout, read_file
from svybayes.models.stated import DISTRIBUTIONS, SLOPES, PriorChoice
from svybayes.survey import Design, pool_cycles
from svybayes.survey.columns import column
from svybayes.survey.replicates.weights import find_columns

_PRIOR = re.compile(r"(?:(.+?)\s*[=~])?\s*(\w+)\(([^()]*)\)\s*")


def read_beside(file: Path, options: Options) -> pd.DataFrame:
    """Read a further file by the survey file's options, apart from its choice of parts."""
    return read_file(file, replace(options, table=None, columns=(), layout=()))


def as_subsample(frame: pd.DataFrame, weights: str, replicates: str | None) -> pd.DataFrame:
    """Give the rows that have no weight one of zero, in the replicates too."""
    outside = column(frame, weights, "weight").isna()
    names = [weights, *(find_columns(frame, replicates, weights) if replicates else ())]
    return frame.assign(**{n: frame[n].mask(outside & frame[n].isna(), 0) for n in names})


def read_joined(
    files: list[Path], joins: list[Path], keys: list[str], options: Options
) -> list[pd.DataFrame]:
    """Read each file, with the columns of the files that join it."""
    if bool(joins) != bool(keys):
        raise InputError("--join and --on go together, as in --join BMX_H.xpt --on SEQN.")
    if len(joins) % len(files):
        raise InputError(f"With {len(files)} files, give a --join for each of them, in turn.")
    check_layout([*files, *joins], options)
    if options.columns:
        options = replace(options, columns=(*options.columns, *keys))
    frames = []
    for i, file in enumerate(files):
        others = [read_file(join, replace(options, table=None)) for join in joins[i :: len(files)]]
        frames.append(join_tables(read_file(file, options), *others, on=keys))
    options.check_names({name for frame in frames for name in frame.columns})
    return frames


def stacked_imputations(frames: list[pd.DataFrame], column: str) -> list[pd.DataFrame]:
    """Split the one file of stacked imputations into a frame for each."""
    if len(frames) > 1:
        raise InputError("--imputation splits one file. For several, use --files-are imputations.")
    return split_imputations(frames[0], column)


def combine(
    designs: list[Design], files_are: str | None, strata: str | None, shares: str | None
) -> list[Design]:
    """Pool cycles into one design, or keep a design for each imputation."""
    if files_are == "cycles":
        years = None if shares is None else parse_numbers(shares, "--cycle-shares")
        return [pool_cycles(designs, shares=years, strata=strata)]
    if strata or shares:
        raise InputError("--cycle-strata and --cycle-shares go with --files-are cycles.")
    if len(designs) > 1 and files_are is None:
        raise InputError(
            "Say what the files are: --files-are cycles, or --files-are imputations. "
            "To add a file's columns to the first, use --join FILE --on KEY."
        )
    return designs


def column_list(given: list[str] | None, frame: pd.DataFrame) -> list[str] | None:
    """Read a repeated option whose values may also list columns with commas."""
    if not given:
        return None
    return [
        name.strip() for text in given for name in ([text] if text in frame else text.split(","))
    ]


def parse_multiplier(text: str | None) -> float | list[float] | None:
    """Read one multiplier, or one for each replicate."""
    if text is None:
        return None
    numbers = parse_numbers(text, "--multiplier")
    return numbers[0] if len(numbers) == 1 else numbers


def parse_priors(texts: list[str]) -> PriorChoice:
    """Read ``flat``, or a distribution such as ``TERM=normal(MEAN, SD)`` for each of some terms."""
    if texts in ([], ["default"], ["flat"]):
        return "flat" if texts == ["flat"] else "default"
    priors = []
    for text in texts:
        term, kind, given = match.groups("") if (match := _PRIOR.fullmatch(text)) else ("", "", "")
        numbers = parse_numbers(given, "--prior") if given.strip() else []
        try:
            priors.append((term.strip() or SLOPES, DISTRIBUTIONS[kind.lower()](*numbers)))
        except (KeyError, TypeError):
            raise InputError(
                f"Cannot read --prior {text!r}. Write flat alone, or 'TERM=normal(MEAN, SD)', "
                "'TERM=student_t(DF, LOCATION, SCALE)' or 'TERM=shrinkage()'."
            ) from None
    return once_each(priors, "--prior")


def match_plausible_values(texts: list[str], frame: pd.DataFrame) -> dict[str, list[str]]:
    """Find the columns of each ``NAME=REGEX``, in the order of the numbers in their names."""
    found = []
    for text in texts:
        name, _, pattern = text.partition("=")
        try:
            columns = [column for column in frame.columns if re.fullmatch(pattern, column)]
        except re.error as error:
            raise InputError(f"Cannot read the regular expression {pattern!r}: {error}.") from error
        if len(columns) < 2:
            raise InputError(
                f"--plausible-values {text!r} must match the whole names of two or more columns, "
                "as in 'maths=PV[0-9]+MATH'."
            )
        columns.sort(key=lambda c: [*map(int, re.findall(r"\d+", c))])
        found.append((name.strip(), columns))
    return once_each(found, "--plausible-values")


def parse_numbers(text: str, option: str) -> list[float]:
    """Read numbers that are separated by commas."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers separated by commas, not {text!r}.") from None


def parse_labels(texts: list[str] | None) -> dict[str, str]:
    """Read each ``--label NAME=TEXT``."""
    pairs = [text.partition("=") for text in texts or []]
    if not all(label for *_, label in pairs):
        raise InputError("Write each --label as NAME=TEXT, such as 'age=Age, years'.")
    return once_each(((name.strip(), label.strip()) for name, _, label in pairs), "--label")


def split_variables(texts: list[str], frame: pd.DataFrame) -> list[str]:
    """Split lists of variables at the commas that are outside brackets and quotes."""
    found = []
    for text in texts:
        parts, depth = [""], 0
        tokens = [text] if text in frame else re.findall(r"'.*?'|\".*?\"|`.*?`|.", text, re.DOTALL)
        for token in tokens:
            depth += (token in ("(", "[")) - (token in (")", "]"))
            if token == "," and not depth:
                parts.append("")
            else:
                parts[-1] += token
        found += [part if part in frame else part.strip() for part in parts if part.strip()]
    return found


def parse_by_grouping(texts: list[str], flag: str, value: str) -> Any:
    """Read one `value` for a mixed model's groupings, or ``GROUP=value`` for each of some."""
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    pairs = [text.partition("=") for text in texts]
    if not all(name for *_, name in pairs):
        raise InputError(f"For several levels, write each {flag} as GROUP={value}.")
    return once_each(((group.strip(), name.strip()) for group, _, name in pairs), flag) or None
