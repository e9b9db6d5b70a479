"""Mark the labelled codes that may be no answer, and refuse to compute with them.

An age of 999, "No contesta", is no age, but only the analyst can call it missing. The reader
therefore marks such a code, and an analysis that would use it as a number or as a step on a scale
stops until it is declared either way. The marks are in the column itself, so they survive
whatever the analyst merges, stacks or renames.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

import pandas as pd

from svybayes.errors import InputError
from svybayes.frames.labelled import Code, codebook_in
from svybayes.frames.nonresponse import is_nonresponse

LEADING_CODE = re.compile(r"[\[(]?(-?\d+)(?:[\])]\s*|\s*[.:=]\s+|\s+-\s+|\.(?=[^\W\d]))")
"""The code with which many labels begin, as in "[-1] keine Angabe" or "999. No contesta"."""

FAVOURITE_CODE = re.compile(r"-.*|0|9*[6-9]|9+\d|6+|7+|8+")
"""The codes that agencies like to give to no answer."""

_MARKED = r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?) \[(.+)\]"


def marked(code: str, label: str) -> str:
    """Write a code so that it is a word among its column's numbers: ``999 [No contesta]``."""
    return f"{code} [{' '.join(label.split())}]"


def marks_in(values: pd.Series) -> dict[str, str]:
    """Return the label of each code that `marked` wrote among a column's numbers."""
    if not (values.dtype == object or isinstance(values.dtype, pd.StringDtype)):
        return {}
    words = pd.Series(values.dropna().unique()).astype("str")
    is_marked = words.str.fullmatch(_MARKED)
    # If every value is so written, as in "1 [Yes]" and "2 [No]", they are a factor's levels.
    if not is_marked.any() or is_marked.all():
        return {}
    pairs = words[is_marked].str.extract(_MARKED).to_numpy().tolist()
    return dict(sorted(pairs, key=lambda pair: float(pair[0])))


def refuse_codes(values: pd.Series) -> None:
    """Refuse to use as numbers, or unasked as a factor, a column that holds a marked code."""
    if codes := marks_in(values):
        raise _refusal(f"The column {values.name!r}", str(values.name), codes, "a true value")


def off_scale(codes: Iterable[float]) -> set[float]:
    """Find the codes that lie apart from a scale's run, such as 8 and -1 beside 1 to 5."""
    every = sorted(set(codes))
    run = [code for code in every if code >= 0] or every
    run = run[: _length_of_run(run)]
    run = run[len(run) - _length_of_run([-code for code in reversed(run)]) :]
    # Negative codes are steps only on a scale that is symmetric about zero, such as -2 to 2.
    mirrored = {-code for code in run}
    is_symmetric = mirrored <= set(every) and (0 in run or len(every) == 2 * len(run))
    return set(every) - set(run) - (mirrored if is_symmetric else set())


def _length_of_run(codes: list[float]) -> int:
    """Count the codes before the first jump: any break in even steps, or a large one in others."""
    steps = [high - low for low, high in pairwise(codes)]
    for i, step in enumerate(steps[1:], 1):
        is_even = len(set(steps[:i])) == 1 and (i > 1 or steps[0] == 1)
        if step > max(steps[:i]) * (1.01 if is_even else 3):
            return i + 1
    return len(codes)


def refuse_unanswered(values: pd.Series, codes: Collection[Code]) -> None:
    """Refuse to use these codes of a factor as numbers, if a row has one that may be no answer."""
    codebook = codebook_in(values.dtype)
    doubtful = {
        code: level
        for code, level in (codebook.strays.items() if codebook else ())
        # The codes of unordered categories often have gaps, so lying apart is not enough here.
        if float(code) in codes and (FAVOURITE_CODE.fullmatch(code) or is_nonresponse(level))
    }
    if given := {code: level for code, level in doubtful.items() if (values == level).any()}:
        raise _refusal(f"The column {values.name!r}", str(values.name), given, "a true value")


def refuse_strays(values: pd.Series, name: str, levels: Iterable[object]) -> None:
    """Refuse to order `levels` if one of them, such as 8 "Can't choose", is off the scale."""
    words = [level for level in levels if isinstance(level, str)]
    if (codebook := codebook_in(values.dtype)) is not None:
        if codes := {code: level for code, level in codebook.strays.items() if level in words}:
            raise _refusal(f"The ordered outcome {name}", name, codes, "a step on the scale")
        return
    # R's factors and text files keep no codes, unless the levels begin with them.
    declared = values.cat.categories if values.dtype == "category" else words
    numbered = {int(m[1]): level for level in declared if (m := LEADING_CODE.match(str(level)))}
    apart = [numbered[int(code)] for code in off_scale(numbered)]
    if stray := next((word for word in words if word in apart or is_nonresponse(word)), None):
        raise InputError(
            f"The outcome {name} has the level {stray!r}, which has no place in an order. "
            f"Make it missing, as with --missing {stray!r} (in Python, read_table's "
            "missing=), or if it does have one, rename it."
        )


def _refusal(subject: str, name: str, codes: Mapping[str, str], otherwise: str) -> InputError:
    found = ", ".join(f"{code} ({label!r})" for code, label in list(codes.items())[:8])
    declared = f'"{name}={",".join(codes)}"'
    return InputError(
        f"{subject} has the labelled code{'s' * (len(codes) > 1)} {found}, which may stand for "
        f"no answer. If so, give --missing {declared} (in Python, read_table's "
        f"missing={declared}). For a code that is {otherwise}, give --valid (valid=) instead."
    )
