"""The words that go above and below a table in a terminal."""

from svybayes.errors.messages import printable
from svybayes.fitting import Fit


def heading(fit: Fit, level: float) -> str:
    """Say what was fitted, a line to a topic."""
    lines = fit.describe() | {"Level": f"{100 * level:g}% intervals"}
    return "".join(f"{label + ':':<8}{printable(text)}\n" for label, text in lines.items())


def footnotes(fit: Fit) -> str:
    """List the fit's notes."""
    return "".join(f"\nNote: {printable(note)}\n" for note in fit.notes)
