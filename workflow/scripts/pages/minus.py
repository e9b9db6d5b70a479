"""Give the numbers in the prose a true minus sign, as the tables have."""

import re
from pathlib import Path

_HYPHEN = re.compile(r'(?<=<span class="pasted-text">)-(?=\d)')


def set_minus_signs(page: Path) -> None:
    """Mend a built page. ``{glue:text}`` formats a number as Python does, with a hyphen."""
    page.write_text(_HYPHEN.sub("−", page.read_text("utf-8")), "utf-8")
