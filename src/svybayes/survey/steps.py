"""The record of how a design was prepared: to describe it, to repeat it and to count its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats
from svybayes.survey.margins import recorded_totals

if TYPE_CHECKING:
    from svybayes.survey.design import Design


@dataclass(frozen=True)
class Step:
    """One call of a method of `Design` that returns a new design.

    Attributes
    ----------
    name, arguments
        The method, and its arguments as JSON can hold them. Values given row by row are recorded
        by a phrase in angle brackets.
    result
        What the call made: the domain's mask, the new weights or a `Calibration`.
    """

    name: str
    arguments: dict[str, Any]
    result: Any = None

    def record(self) -> dict[str, Any]:
        """Lay the step out for JSON."""
        return {"step": self.name, **self.arguments}


def outline(steps: Sequence[Step]) -> list[str]:
    """Say what was done to the weights."""
    phrases = []
    for step in steps:
        if step.name == "calibrate":
            margins = " and ".join(map(str, step.result.margins))
            phrases.append(f"calibrated to {margins} ({step.arguments['method']})")
        elif step.name == "trim":
            phrases.append("trimmed")
    return phrases


def replay(design: "Design", taken: Sequence[Step], settings: Mapping[str, Any]) -> "Design":
    """Take the steps in `settings` that are not among those already `taken`."""
    done = [step.record() for step in taken]
    simple = [{"step": "subset", "condition": c, "label": None} for c in settings["domain"]]
    simple += [{"step": "with_equal_weights"}] * settings["equal_weights"]
    for record in settings.get("steps", simple):
        if record in done:
            done.remove(record)
            continue
        arguments = dict(record)
        match arguments.pop("step"):
            case "subset":
                if not record["condition"].startswith("<"):
                    design = design.subset(record["condition"], record["label"])
            case "assign":
                if not record["expression"].startswith("<"):
                    design = design.assign(**{record["name"]: record["expression"]})
            case "calibrate":
                design = design.calibrate(recorded_totals(arguments.pop("margins")), **arguments)
            case "trim" | "with_replicates" | "with_equal_weights" as name:
                design = getattr(design, name)(**arguments)
            case "impute":  # imputed values are data, which the design must hold already
                pass
            case name:
                raise InputError(f"The design was prepared by {name!r}. Upgrade svybayes.")
    return design


def count_exclusions(steps: Sequence[Step], weights: Floats) -> pd.DataFrame:
    """Count the rows, and the population, that remain after each step that narrows the domain."""
    weighted = weights > 0
    stages = [("Whole sample", np.ones(len(weights), dtype=bool))]
    if not weighted.all():
        stages.append(("Weight above zero", weighted))
    for step in steps:
        if step.name == "subset":
            label = step.arguments["label"] or step.arguments["condition"]
            stages.append((label, step.result & weighted))
    labels, masks = zip(*stages, strict=True)
    counts = np.array([mask.sum() for mask in masks])
    return pd.DataFrame(
        {
            "excluded": -np.diff(counts, prepend=counts[0]),
            "n": counts,
            "population": [weights @ mask for mask in masks],
        },
        index=pd.Index(labels, name="step"),
    )
