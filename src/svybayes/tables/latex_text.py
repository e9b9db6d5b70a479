"""Text as LaTeX: escaped, and in commands that need no package wherever there are any."""

import re
from unicodedata import normalize

from pylatexenc.latexencode import unicode_to_latex

from svybayes.tables.widths import LONGEST_WORD, text_width

# The Latin letters of Europe's languages, with the usual punctuation and mathematical signs.
_HAS_COMMAND = re.compile(r"(?![ĦħĸĿŀŉŦŧſ])[\x20-\x7e\xa0-\u017f–—‘’“”„…†‡•‰€™−∞≤≥≈≠]")
# These are missing from LaTeX's default fonts, and present in its T1 fonts.
_NEEDS_T1 = 'ĄąĘęĮįŲųÐðÞþĐđŊŋ«»„"'
_OWN = {"|": r"{\textbar}", '"': r"\textquotedbl", "`": r"{\textasciigrave}", "·": r"$\cdot$"}
_OWN |= {"ș": r"\textcommabelow{s}", "ț": r"\textcommabelow{t}"}
_OWN |= {"Ș": r"\textcommabelow{S}", "Ț": r"\textcommabelow{T}"}
# A Greek letter alone is a symbol. In a word it is text, which needs a Greek font.
_GREEK_SYMBOL = re.compile(r"(?<![Ͱ-Ͽ])[α-ξπρσ-ωΓΔΘΛΞΠΣΦΨΩ](?![Ͱ-Ͽ])")


def escaped(text: str) -> str:
    """Write text so that it prints as it stands. Letters that have no command stay in UTF-8."""
    return " ".join(map(_word, normalize("NFC", text).split(" ")))


def _word(word: str) -> str:
    symbols = {match.start() for match in _GREEK_SYMBOL.finditer(word)}
    written = [_character(each, i in symbols) for i, each in enumerate(word)]
    joint = r"\allowbreak{}" if text_width(word) > LONGEST_WORD else ""
    return re.sub(r"-(?=-)", "-{}", joint.join(written))  # two hyphens would make a dash


def _character(character: str, is_symbol: bool) -> str:
    if not (is_symbol or character in _OWN or _HAS_COMMAND.match(character)):
        return character
    command = _OWN.get(character) or unicode_to_latex(character, unknown_char_warning=False)
    return rf"{{\fontencoding{{T1}}\selectfont{command}}}" if character in _NEEDS_T1 else command
