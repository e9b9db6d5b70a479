"""Numbers as journals print them."""

import math
import re
from numbers import Integral

from svybayes.errors import InputError
from svybayes.tables.cells import Cell, Number

MISSING = "–"
MAX_DECIMALS = 12


def fixed(value: float, decimals: int = 2, *, separated: bool = True) -> Cell:
    """Write a number with thousands separated, and with no sign if it rounds to zero."""
    if math.isnan(value):
        return Cell(MISSING)
    return _written(value, f"{value:z{',' * separated}.{decimals}f}".replace("inf", "∞"))


def bracketed(first: Cell, *others: Cell) -> Cell:
    """Write a number with one or two more after it, as in ``5.1 (0.2)`` or ``5 (3, 8)``."""
    if not first.numbers:
        return first
    # Beside a comma between thousands, another between the limits would be hard to see.
    separator = " to" if any("," in each for each in others) else ","
    numbers = list(first.numbers)
    for i, each in enumerate(others):
        value = each.numbers[0].value if each.numbers else math.nan
        after = ")" if i == len(others) - 1 else separator
        numbers.append(Number(value, str(each), "" if i else "(", after))
    return Cell(" ".join(x.before + x.text + x.after for x in numbers), numbers)


def with_interval(
    estimate: float, lower: float, upper: float, decimals: int = 2, is_ratio: bool = False
) -> Cell:
    """Write an estimate and its interval, as in ``1.23 (0.98, 1.55)``."""
    if math.isnan(estimate) or math.isnan(lower) or math.isnan(upper):
        return Cell(MISSING)
    write = _ratio if is_ratio else fixed
    return bracketed(*(write(x, decimals) for x in (estimate, lower, upper)))


def _ratio(value: float, decimals: int) -> Cell:
    """Never round a ratio to zero, nor spell out the limit of an interval that says nothing."""
    least = 10.0**-decimals
    if value < least / 2:
        return _written(value, f"<{fixed(least, decimals)}")
    return _written(value, ">999") if value > 999 else fixed(value, decimals)


def p_value(value: float) -> Cell:
    """Write a p-value or a probability to three decimals, never as 0 or 1."""
    if value < 0.001:
        return _written(value, "<0.001")
    return _written(value, ">0.999") if value > 0.999 else fixed(value, 3)


def p_relation(value: float) -> str:
    """Write a p-value as it follows "P" in a sentence: ``= 0.032`` or ``< 0.001``."""
    text = p_value(value)
    return f"{text[0]} {text[1:]}" if text[0] in "<>" else f"= {text}"


def decimals_for(width: float, usual: int = 2) -> int:
    """Give the decimals that an interval of this width needs: more if its limits would merge."""
    if not 0 < width < math.inf:
        return usual
    return 0 if width >= 100 else min(max(usual, -math.floor(math.log10(width / 2))), MAX_DECIMALS)


def check_digits(digits: object) -> None:
    """Refuse a choice of decimals that is neither None nor a small whole number."""
    is_whole = isinstance(digits, Integral) and not isinstance(digits, bool)
    if digits is not None and not (is_whole and digits in range(MAX_DECIMALS + 1)):
        raise InputError(
            f"digits is the number of decimals, from 0 to {MAX_DECIMALS}; not {digits!r}."
        )


def typeset(cell: str) -> str:
    """Give the negative numbers in a cell a true minus sign in place of the hyphen."""
    return re.sub(r"(?<![^ (])-(?=[\d∞])", "−", cell)


def _written(value: float, text: str) -> Cell:
    return Cell(text, [Number(float(value), text)])
