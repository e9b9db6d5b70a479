"""The saved form of an area-level fit: its draws, and the table that it was fitted to."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from svybayes.answers.storage import Stored, attributes, entries

if TYPE_CHECKING:
    from svybayes.estimators.areas.result import AreaFit

KIND = "areas"

_PLAIN = ("area_draws", "description", "is_proportion", "suppressed")


def describe(fit: "AreaFit") -> Stored:
    """Lay out all of a fit but its settings."""
    frames = {
        "terms": list(fit.draws.columns),
        "draws": fit.draws.to_numpy(),
        "areas": {name: column.tolist() for name, column in fit.areas.items()},
        "direct": {name: column.to_numpy() for name, column in fit.direct.items()},
    }
    return frames | attributes(fit, _PLAIN)


def rebuild(part: Stored) -> dict[str, Any]:
    """Undo `describe`, giving the fit's fields."""
    frames = {
        "draws": pd.DataFrame(part["draws"], columns=part["terms"]),
        "areas": pd.DataFrame(part["areas"]),
        "direct": pd.DataFrame(part["direct"]),
    }
    return frames | entries(part, _PLAIN)
