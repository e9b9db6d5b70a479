"""Tell when two texts are one value, typed in two ways."""

import re
import unicodedata

NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:\.(\d*?)0*)?")
"""A number's sign, whole part and fraction, without their padding."""


def bare_spelling(text: str) -> str:
    """Drop case, extra spaces, final full stops and the choice among Unicode's forms."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def bare_id(text: str) -> str:
    """Drop a number's padding as well, as text, since an id may be too long for a float."""
    text = bare_spelling(text)
    number = NUMBER.fullmatch(text)
    return "{}{}.{}".format(*number.groups("")).rstrip(".") if number else text
