"""Decide whether a column with value labels is a factor or a number, and which codes are in doubt.

The choice shows in the column itself, so it survives merging, subsetting and saving. A labelled
value counts as a number only on positive evidence. The words listed here can supply that evidence,
so a label in a language that they lack leads to a refusal, and never to a wrong number.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from svybayes.frames.codes import FAVOURITE_CODE, LEADING_CODE, marked, marks_in, off_scale
from svybayes.frames.indicator import Indicator
from svybayes.frames.labelled import Codebook, code_text
from svybayes.frames.nonresponse import is_nonresponse

_BOUND = (
    r"(?:[<>≤≥]|\b(?:more|less|fewer|over|under|older|younger|above|below|higher|lower|least|most"
    r"|(?:top|bottom)(?:\W?cod\w+)?|mehr|weniger|älter|jünger|über|unter|más|menos|mais|plus|moins"
    r"|più|meno|meer|ouder)\b)"
)
_AND = r"(?:or|and|&|oder|und|o|y|ou|et|e|of|en)"
_NONE = re.compile(r"none\b.*|nothing|zero|nil|keine?s?|ningun[oa]|nada|aucune?|nenhuma?|geen")
_NEVER = re.compile(r"never|not at all|no( \w+s| children| education| schooling| income)?")


def apply_labels(
    values: pd.Series, labels: Mapping[Any, str], valid: Collection[Any] = ()
) -> pd.Series:
    """Return a factor if the labels name categories, and the codes if they annotate a quantity.

    Parameters
    ----------
    values, labels
        The codes, and the labels of some of them.
    valid
        The codes that the user has declared to be true values.
    """
    observed = set(values.dropna().unique().tolist())
    if values.dtype.kind not in "iuf":
        return _factor(values, labels, observed, set(), valid)
    if observed <= {0, 1} <= observed | set(labels):
        return pd.Series(Indicator(values.to_numpy(np.float64, copy=True), _levels(labels, {0, 1})))

    wordings = {code: _wording(code, label) for code, label in labels.items()}
    named = _saying_more(wordings)
    unanswered = {code for code in named if is_nonresponse(labels[code])}
    if 2 * len(observed & named - unanswered) > len(observed - unanswered):
        return _factor(values, labels, observed, off_scale(observed | set(labels)), valid)
    plain = np.array(sorted(observed - named))
    numbers = _true_values({code: wordings[code] for code in named - unanswered}, plain)
    doubtful = observed & named - numbers - set(valid)
    return mark(values, {code: labels[code] for code in doubtful}) if doubtful else values


def mark(values: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Write a column of numbers as text, with these codes marked by their labels."""
    positions, codes = pd.factorize(values)
    words = [
        marked(code_text(c), labels[c]) if c in labels else code_text(c) for c in codes.tolist()
    ]
    return pd.Series(pd.array(words, dtype="str").take(positions, allow_fill=True))


def unmark(values: pd.Series) -> tuple[pd.Series, dict[Any, str]] | None:
    """Undo `mark`, returning the numbers and the labels; or None if this is other text."""
    if not (labels := marks_in(values)):
        return None
    codes = values.replace({marked(code, label): code for code, label in labels.items()})
    numbers = pd.to_numeric(codes, errors="coerce")
    if numbers.count() < values.count():
        return None
    return numbers, {float(code): label for code, label in labels.items()}


def _wording(code: Any, label: str) -> str:
    """Return a label in lower case, without a leading code or thousands separators."""
    if (leading := LEADING_CODE.match(label)) and int(leading[1]) == code:
        label = label[leading.end() :]
    return re.sub(r"(?<=\d)[,.'’ ](?=\d{3}\b)", "", label).lower()


def _saying_more(wordings: Mapping[Any, str]) -> set[Any]:
    """Find the codes whose labels say more than "34", "34 years" or, throughout, "34 Jahre"."""
    units = {
        code: match[1]
        for code, wording in wordings.items()
        if (
            match := re.fullmatch(
                rf"(?:0*{re.escape(code_text(code))}(?:\.0*)?|^$)(| \D+)", wording
            )
        )
    }
    uses = Counter(units.values())
    return set(wordings) - {
        code
        for code, unit in units.items()
        if re.fullmatch(r"( years?( old)?)?", unit) or uses[unit] > 10
    }


def _true_values(wordings: Mapping[Any, str], plain: np.ndarray) -> set[Any]:
    """Find the labelled codes that are plainly numbers, given the sorted values with no label."""
    if not plain.size:
        return set()
    low, high = plain[0], plain[-1]
    gap = np.diff(plain).max() if plain.size > 1 else 1

    def is_number(code: Any, wording: str) -> bool:
        own = rf"(?<![\d.]){re.escape(code_text(code))}(?!\d)"
        if re.search(rf"{own} ?(\w+ ?)?(\+|{_AND} {_BOUND})|{_BOUND}\D{{0,8}}{own}", wording):
            return True  # "80 or older", "80+"
        if code == 0 and _NONE.fullmatch(wording):
            return True
        if not low - gap <= code <= high + gap or code < 0 <= low:
            return False
        if re.search(own, wording) and not FAVOURITE_CODE.fullmatch(code_text(code)):
            return True  # "80 to 84"
        if code == 0 and _NEVER.fullmatch(wording):
            return True
        stated = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", wording)]
        is_bound = re.search(_BOUND, wording) and all(abs(n - code) <= gap for n in stated)
        return bool(is_bound) and not low < code < high  # "Top-coded", "Under 1 year"

    found = {code for code, wording in wordings.items() if is_number(code, wording)}
    return found | _rating_scale(wordings, low, high)


def _rating_scale(wordings: Mapping[Any, str], low: float, high: float) -> set[Any]:
    """Find the labelled points of a scale whose ends have names, such as 0 Left to 10 Right."""
    first = max((code for code in wordings if code < low), default=None)
    last = min((code for code in wordings if code > high), default=None)
    if first is None or last is None or _NONE.fullmatch(wordings[first]):
        return set()
    is_usual = (first, last) in ((0, 10), (1, 10), (0, 100))
    is_short = first == -last or (first == 1 and last <= 11) or (first == 0 and last <= 6)
    if is_usual or (is_short and low - first == 1 == last - high):
        return {code for code in wordings if first <= code <= last <= 11 or code in (first, last)}
    return set()


def _factor(
    values: pd.Series,
    labels: Mapping[Any, str],
    observed: set[Any],
    apart: set[Any],
    valid: Collection[Any],
) -> pd.Series:
    """Make a factor in code order, noting the levels that could not be steps on a scale."""
    levels = _levels(labels, observed)
    strays = {
        code_text(code): level
        for code, level in levels.items()
        if (code in apart or is_nonresponse(level)) and code not in valid
    }
    codebook = Codebook({level: code for code, level in levels.items()}, strays)
    positions = pd.Index(list(levels)).get_indexer(pd.Index(values))
    return pd.Series(pd.Categorical.from_codes(positions, codebook.categories(levels.values())))


def _levels(labels: Mapping[Any, str], observed: set[Any]) -> dict[Any, str]:
    """Give every code a name of its own, in the codes' order."""
    codes = sorted(
        code if isinstance(code, str) or code % 1 else int(code) for code in observed | set(labels)
    )
    names = [labels.get(code, code_text(code)) for code in codes]
    uses = Counter(names)
    return {
        code: name if uses[name] == 1 else f"{name} ({code_text(code)})"
        for code, name in zip(codes, names, strict=True)
    }
