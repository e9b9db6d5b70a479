"""Numbers as journals print them."""

import math
import re

MISSING = "–"


def fixed(value: float, decimals: int = 2) -> str:
    """Write a number with thousands separated, and with no sign if it rounds to zero."""
    return MISSING if math.isnan(value) else f"{value:z,.{decimals}f}".replace("inf", "∞")


def with_interval(
    estimate: float, lower: float, upper: float, decimals: int = 2, is_ratio: bool = False
) -> str:
    """Write an estimate and its interval, as in ``1.23 (0.98, 1.55)``."""
    if math.isnan(estimate) or math.isnan(lower) or math.isnan(upper):
        return MISSING
    centre, low, high = (
        (_ratio if is_ratio else fixed)(x, decimals) for x in (estimate, lower, upper)
    )
    # Beside a comma between thousands, another between the limits would be hard to see.
    return f"{centre} ({low}{' to ' if ',' in low + high else ', '}{high})"


def _ratio(value: float, decimals: int) -> str:
    """Never round a ratio to zero, nor spell out the limit of an interval that says nothing."""
    least = 10.0**-decimals
    return (
        f"<{fixed(least, decimals)}"
        if value < least / 2
        else ">999"
        if value > 999
        else fixed(value, decimals)
    )


def p_value(value: float) -> str:
    """Write a p-value or a probability to three decimals, never as 0 or 1."""
    return "<0.001" if value < 0.001 else ">0.999" if value > 0.999 else fixed(value, 3)


def p_relation(value: float) -> str:
    """Write a p-value as it follows "P" in a sentence: ``= 0.032`` or ``< 0.001``."""
    text = p_value(value)
    return f"{text[0]} {text[1:]}" if text[0] in "<>" else f"= {text}"


def decimals_for(width: float, usual: int = 2) -> int:
    """Give the decimals that an interval of this width needs: more if its limits would merge."""
    if not 0 < width < math.inf:
        return usual
    return 0 if width >= 100 else min(max(usual, -math.floor(math.log10(width / 2))), 12)


def typeset(cell: str) -> str:
    """Give the negative numbers in a cell a true minus sign in place of the hyphen."""
    return re.sub(r"(?<![^ (])-(?=[\d∞])", "−", cell)
