"""Phrases that error messages and notes share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class Advised(str):
    """A note that ends with advice to the analyst, which a table for a paper leaves out.

    Attributes
    ----------
    fact
        What the paper's reader should be told. It may be empty.
    advice
        What to do about it, in words that make sense without the fact.
    """

    fact: str
    advice: str

    def __new__(cls, fact: str, advice: str = "") -> Self:
        """Make the note, whose text is both parts."""
        note = super().__new__(cls, f"{fact} {advice}".strip())
        note.fact, note.advice = str(fact), advice
        return note


def shown(value: object) -> str:
    """Write a value as its user knows it: text in quotes, an id read as 104.0 as 104."""
    if isinstance(value, str):
        return repr(str(value))
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def listed(values: Iterable[object], limit: int = 8) -> str:
    """List the first few values and count the rest."""
    items = list(values)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(shown, items[:limit])) + more


def suggestion(name: object, known: Iterable[object], noun: str) -> str:
    """Name the near matches of `name` whatever their case, or else what there is."""
    options = list(known)
    near = get_close_matches(str(name).lower(), {str(option).lower() for option in options})
    matches = [option for match in near for option in options if str(option).lower() == match]
    if matches:
        return f"Did you mean {' or '.join(map(shown, matches))}?"
    return f"The {noun} are {listed(options)}."


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    unprintable = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"  # the last are not text in XML
    return re.sub(unprintable, lambda match: repr(match[0])[1:-1], text)


def argument_and_flag(argument: str) -> str:
    """Spell an argument for Python and for the command line."""
    return f"{argument}= (--{argument.replace('_', '-')})"
