"""Turn columns of text into numbers or dates, where that is what they hold.

The work is done on each column's distinct values, which in a survey are usually few.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svybayes.errors import InputError
from svybayes.files.columns import Column
from svybayes.files.dates import parse_dates
from svybayes.files.grid import Grid
from svybayes.files.options import Options, spell
from svybayes.frames.exact import LARGEST_EXACT, safe_for_gaps
from svybayes.numerics.arrays import Bools

ALWAYS_MISSING = ["", ".", "NaN", "nan", "NULL", "null", "#N/A", "#NULL!", "<NA>"]
# Among words these may be answers. "None" and "-" are not here, since they can mean zero.
MISSING_NUMBER = pa.array(
    ALWAYS_MISSING
    + ["NA", "na", "N/A", "n/a"]
    + [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"]
)
LOGICAL = pa.array(["FALSE", "TRUE", "False", "True", "false", "true"])
GROUPING = {".": ",'’ \u00a0\u202f", ",": ".'’ \u00a0\u202f"}  # by decimal mark
NUMBER = {
    mark: rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([{grouping}]\d{{2,3}})*[{grouping}]\d{{3}})"
    rf"([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, grouping in GROUPING.items()
}
TWO_READINGS = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class _Text:
    """A column as its distinct values and each row's index into them."""

    name: str
    values: pa.Array
    index: np.ndarray
    blank: Bools  # values that are missing if the column is numeric
    numbers: pa.Array | None  # the other values, if all are plain numbers such as -12.5

    @property
    def present(self) -> pa.Array:
        return self.values.filter(~self.blank)


def parse_columns(
    grid: Grid, options: Options, separator: str, descriptions: Mapping[str, str] | None = None
) -> list[Column]:
    """Give each column its type. This empties `grid`, to keep the use of memory down."""
    texts = [_encode(name, grid.cells.pop(0), options) for name in grid.names]
    lists = {text.name for text in texts if _is_select_all(text, separator, options.decimal)}
    mark = options.decimal or _decimal_mark(
        [text for text in texts if text.name not in lists], grid, separator
    )
    columns = []
    while texts:
        text = texts.pop(0)
        values = _words(text, text.values) if text.name in lists else _parse(text, mark)
        columns.append(
            Column(text.name, values, description=(descriptions or {}).get(text.name, ""))
        )
    return columns


def _encode(name: str, cells: pa.ChunkedArray, options: Options) -> _Text:
    if len(cells[:1000].unique()) > 990:  # few repeats, as in weights: not worth finding them
        values, index = cells.combine_chunks(), np.arange(len(cells))
    else:
        encoded = cells.dictionary_encode().combine_chunks()
        values, index = encoded.dictionary, np.asarray(encoded.indices)
    values = pc.utf8_trim_whitespace(values)
    for listed in options.lists_in(name):
        if pc.any(pc.equal(values, listed)).as_py():
            raise InputError(
                f"the missing codes {listed!r} are also one value in column {name!r}. Give each "
                "code on its own, with a point for decimals."
            )
    if missing := options.missing_in(name):
        values = pc.if_else(pc.is_in(values, pa.array(missing)), ".", values)
    blank = np.asarray(pc.is_in(values, MISSING_NUMBER))
    try:
        numbers = values.filter(~blank).cast(pa.float64())
    except pa.ArrowInvalid:
        numbers, values = None, _without_unit(values)
    return _Text(name, values, index.astype(np.min_scalar_type(len(values))), blank, numbers)


def _without_unit(values: pa.Array) -> pa.Array:
    """Remove a currency or per cent sign that every number carries, as a spreadsheet does."""
    values = pc.replace_substring_regex(values, r'^"([^"]*)"$', r"\1")  # quoted after a space
    has_digit = _matches(values, r"\d")
    for sign, suffix in (("$", ""), ("€", ""), ("£", ""), ("%", "e-2")):
        amount = rf"^([-+−]?)[{sign}]?[\s\pZ]?([-+−]?[\d.,'’\pZ]*\d)[\s\pZ]?[{sign}]?$"
        signed = np.asarray(pc.match_substring(values, sign))
        if signed.any() and (signed & _matches(values, amount) == has_digit).all():
            return pc.replace_substring_regex(values, amount, rf"\1\2{suffix}")
    return values


def _matches(values: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(values, pattern))


def _is_select_all(text: _Text, separator: str, decimal: str | None) -> bool:
    """Tell the ticked boxes of a select-all question, such as "1,2" or "2 999", from numbers."""
    if text.numbers is not None:
        return False
    return (
        _is_joined_by_spaces(text, decimal)
        or _is_long_codes_with_commas(text, decimal)
        or _is_short_codes_with_commas(text, separator, decimal)
    )


def _is_joined_by_spaces(text: _Text, decimal: str | None) -> bool:
    """Take spaces between digits to part codes, unless something shows that they part thousands."""
    joined = _matches(text.values, r"^-?\d+( -?\d+)+$")
    if not joined.any():
        return False
    if not _matches(text.values.filter(joined), NUMBER["."]).all():
        return True  # such as "1 2", which is no number
    shows_thousands = _matches(text.values, r"\d 0\d\d\b|\d[.,]\d|\d[\x{a0}\x{202f}]\d").any()
    return not (shows_thousands or decimal)


def _is_long_codes_with_commas(text: _Text, decimal: str | None) -> bool:
    """Recognise "101,102" by its codes, which rise, and of which most also come first or alone."""
    if decimal or not _matches(text.present, r"^[1-9]\d\d(,[1-9]\d\d)*$").all():
        return False
    answers = [each.split(",") for each in text.present.to_pylist()]
    firsts, later = {boxes[0] for boxes in answers}, {x for boxes in answers for x in boxes[1:]}
    return all(x == sorted(set(x)) for x in answers) and 2 * len(later & firsts) > len(later)


def _is_short_codes_with_commas(text: _Text, separator: str, decimal: str | None) -> bool:
    """Tell "1,2" from a decimal comma by the rest of its column."""
    is_list = _matches(text.values, r"^(0|[1-9]\d?)(,(0|[1-9]\d?))*$")
    if (_matches(text.values, NUMBER[","]) & ~is_list).any():
        return False
    answers = [[*map(int, each.split(","))] for each in text.values.filter(is_list).to_pylist()]
    several = [boxes for boxes in answers if len(boxes) > 1]
    if any(len(boxes) > 2 for boxes in several):
        return True
    later = {second for _, second in several}
    are_halves = later == {5} and len(several) > 1
    if not several or decimal == "," or are_halves or any(a == b for a, b in several):
        return False
    if separator == "," and all(0 < first < second for first, second in several):
        return True
    # A box that is ticked second in one row is ticked first, or alone, in others.
    firsts = {boxes[0] for boxes in answers}
    return len(several) < len(answers) and 2 * len(later & firsts) > len(later)


def _decimal_mark(texts: list[_Text], grid: Grid, separator: str) -> str:
    """Settle the file's decimal mark from the numbers that can be read in one way only."""
    if separator == "," and all(
        text.numbers is not None or not _matches(text.values, r"\d,\d").any() for text in texts
    ):
        return "."

    def cite(text: _Text, found: Bools) -> str:
        row = found[text.index].argmax()
        value = text.values[text.index[row]].as_py()
        return f"{value!r} in column {text.name!r} on line {grid.lines[row]}"

    evidence: dict[str, str] = {}
    doubt = None
    for text in texts:
        if text.numbers is not None and "." in evidence:
            continue
        point, comma = (_matches(text.values, NUMBER[mark]) for mark in ".,")
        if not _mostly(text, point | comma):
            continue
        only = {".": point & ~comma, ",": comma & ~point}
        mark = max(only, key=lambda candidate: only[candidate].sum())
        if only[mark].any():
            evidence.setdefault(mark, cite(text, only[mark]))
        elif (either := _matches(text.values, TWO_READINGS)).any():
            if separator == "," and not _matches(text.values.filter(either), ",").any():
                evidence.setdefault(".", cite(text, either))  # between commas, 1.234 has decimals
            else:
                doubt = doubt or cite(text, either)

    remedy = f"Give the decimal mark with {spell('decimal', '.')} or {spell('decimal', ',')}."
    if len(evidence) > 1:
        raise InputError(
            f"{evidence['.']} has a decimal point, but {evidence[',']} has a comma. {remedy}"
        )
    if doubt and not evidence:
        raise InputError(f"{doubt} could hold either decimals or thousands. {remedy}")
    return next(iter(evidence), ".")


def _mostly(text: _Text, found: Bools) -> bool:
    """Say whether these make up half of the column, by distinct values or by rows."""
    rows = np.bincount(text.index, minlength=len(found))
    present = ~text.blank
    return bool(2 * found.sum() >= present.sum() or 2 * rows[found].sum() >= rows[present].sum())


def _parse(text: _Text, mark: str) -> pd.Series:
    values, numbers = text.values, text.numbers
    if numbers is None or mark == ",":
        logical = pc.index_in(text.present, LOGICAL)
        if logical.null_count == 0:
            return _spread(text, np.asarray(logical).astype(np.int64) % 2)
        is_number = _matches(values, NUMBER[mark])
        if not _mostly(text, is_number):
            dates = parse_dates(pd.Series(text.present, dtype="str"))
            return _words(text, values) if dates is None else _spread(text, dates.to_numpy())
        # Numbers are rewritten even beside a stray word, so that they are still seen as numbers.
        plain = pc.replace_substring_regex(values, f"[{GROUPING[mark]}]", "")
        plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-")
        values = pc.if_else(is_number, plain, values)
        if not (is_number | text.blank).all():
            return _words(text, pc.if_else(text.blank, "", values))
        numbers = values.filter(~text.blank).cast(pa.float64())

    spellings = pc.utf8_ltrim(values.filter(~text.blank), "+")
    if np.abs(np.asarray(numbers)).max(initial=0) >= LARGEST_EXACT:  # long ids that end in .0
        spellings = pc.replace_substring_regex(spellings, r"\.0*$", "")
    if not pc.all(pc.ascii_is_decimal(pc.utf8_ltrim(spellings, "-"))).as_py():
        return _spread(text, np.asarray(numbers))
    # Whole numbers may be ids, which must stay distinct: 01 beside 1, or those of many digits.
    largest = np.abs(np.asarray(numbers)).max()
    if largest < 2**63:
        integers = spellings.cast(pa.int64())
        is_padded = pc.any(pc.starts_with(spellings.filter(pc.not_equal(spellings, "0")), "0"))
        if not is_padded.as_py() or len(integers.unique()) == len(spellings.unique()):
            return _spread(text, np.asarray(integers))
    return _words(text, pc.if_else(text.blank, "", values))


def _spread(text: _Text, numbers: np.ndarray) -> pd.Series:
    """Give each row its number or date, from those of the distinct values that are not blank."""
    if not text.blank.any():
        return pd.Series(numbers.take(text.index), copy=False)
    present = safe_for_gaps(pd.Series(numbers, np.flatnonzero(~text.blank)))
    distinct = present.reindex(range(len(text.blank))).array
    return pd.Series(distinct.take(text.index), copy=False)


def _words(text: _Text, values: pa.Array) -> pd.Series:
    missing = ALWAYS_MISSING if _na_is_a_level(text) else [*ALWAYS_MISSING, "NA"]
    values = pc.if_else(pc.is_in(values, pa.array(missing)), None, values)
    words = pd.Series(values, dtype="str").str.normalize("NFC")  # an accent has two spellings
    return words.take(text.index).reset_index(drop=True)


def _na_is_a_level(text: _Text) -> bool:
    """Say whether NA stands among codes like it (ZA, EMEA), or beside blanks for missing."""
    if "" in text.values.filter(text.blank).to_pylist():
        return True
    codes = _matches(text.present, r"^[A-Z]{2,5}$") & ~_matches(text.present, "^(YES|MALE)$")
    return bool(codes.all())
