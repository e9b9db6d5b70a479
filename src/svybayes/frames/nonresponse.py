"""Recognise the commonest labels that surveys give to a question left unanswered.

No list can hold them all, so a label that is not here proves nothing: `files.labels` judges a code
by where it lies, and uses this only to catch one that lies where an answer could.
"""

import re

_WORDS = re.compile(
    r"\b(refus\w*|declined?|prefer not|(don\W?t|do not|does not) (know|apply|remember)"
    r"|can(\W?t|\s?not) (choose|say|remember|recall)|(?-i:DK|NA)|^(dk|na)$|n/a|missing"
    r"|unknown|no (answer|response)|not (applicable|ascertained|asked|answered|available|known"
    r"|recorded|reported|stated|sure|in universe)|out of scope|n\.?i\.?u|iap|inap(plicable)?"
    r"|skip\w*|blank|bad data|inconsistent|invalid|omitted|suppressed|flagged"
    r"|no (sabe|contesta|responde|aplica|procede)|não (sabe|respond\w+|se aplica)"
    r"|ne sait pas|sans (réponse|objet)|keine angabe|wei(ß|ss) nicht|verweigert)\b",
    re.IGNORECASE,
)


def is_nonresponse(label: object) -> bool:
    """Tell whether a label, such as "Refused" or "Don't know", is known to stand for no answer."""
    return isinstance(label, str) and _WORDS.search(label) is not None
