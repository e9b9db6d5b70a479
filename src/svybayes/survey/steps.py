"""The record of how a design was prepared: to describe it, to repeat it and to count its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats
from svybayes.survey.conditions import is_mask
from svybayes.survey.weighting.chain import Pooling
from svybayes.survey.weighting.margins import recorded_totals
from svybayes.survey.weighting.step import Weighting

if TYPE_CHECKING:
    from svybayes.survey.design import Design

_REPEATED_AS_RECORDED = (
    *("trim", "adjust_nonresponse", "second_phase", "balance"),
    *("with_replicates", "with_equal_weights"),
)


@dataclass(frozen=True)
class Step:
    """One call of a method of `Design` that returns a new design.

    Attributes
    ----------
    name, arguments
        The method, and its arguments as JSON can hold them. Values given row by row are recorded
        by a phrase in angle brackets.
    result
        What the call made: the domain's mask, or a `Weighting`. For `assign`, the domain's weights
        at the time, with which its column can be derived again.
    scale
        What then turns the sum of the domain's weights into the size of its population.
    """

    name: str
    arguments: dict[str, Any]
    result: Any = None
    scale: float = 1.0

    def record(self) -> dict[str, Any]:
        """Lay the step out for JSON."""
        return {"step": self.name, **self.arguments}


def derived_columns(steps: Sequence[Step]) -> dict[str, str]:
    """Give the expression from which each assigned column was last made, if from columns alone."""
    made = {s.arguments["name"]: s.arguments["expression"] for s in steps if s.name == "assign"}
    return {name: text for name, text in made.items() if "quantile_groups(" not in text}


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
                if not is_mask(record["condition"]):
                    design = design.subset(record["condition"], record["label"])
            case "assign":
                if not is_mask(record["expression"]):
                    design = design.assign(**{record["name"]: record["expression"]})
            case "calibrate":
                totals = recorded_totals(arguments.pop("margins"))
                arguments.setdefault("rescale", False)  # it is recorded only where it was done
                design = design.calibrate(totals, **arguments)
            case "impute":
                pass  # imputed values are data, and are not made again
            case "pool_cycles":
                raise InputError(
                    "The design was pooled from cycles, and this one was not pooled in the same "
                    "way. Prepare each cycle as before, and give pool_cycles the same labels and "
                    "shares."
                )
            case name if name in _REPEATED_AS_RECORDED:
                design = getattr(design, name)(**arguments)
            case name:
                raise InputError(f"The design was prepared by {name!r}. Upgrade svybayes.")
    return design


@dataclass
class _Line:
    """One box of a flow diagram: its rows, and the population that they stand for."""

    label: str
    rows: Bools
    population: float


def _eligibility_first(steps: Sequence[Step], pooling: Pooling) -> list[Step]:
    """Move pooling, which holds the cycles' weighting, after the subsets that came before that."""
    pooled, *later = steps
    left, place = pooling.ineligible, 0
    while left.any():
        left, place = left & later[place].result, place + 1
    return [*later[:place], pooled, *later[place:]]


def count_exclusions(steps: Sequence[Step], weights: Floats) -> pd.DataFrame:
    """Count the rows, and the population, that remain after each step that leaves some out."""
    if steps and isinstance(pooling := steps[0].result, Pooling):
        steps, weights = _eligibility_first(steps, pooling), pooling.shared
    lines = [_Line("Whole sample", np.ones(len(weights), dtype=bool), weights.sum())]
    if not weights.all():
        lines.append(_Line("Weight above zero", weights > 0, weights.sum()))
    current = lines[:]  # those whose rows all still have their weights
    for step in steps:
        if step.name == "subset":
            rows = lines[-1].rows & step.result
            label = step.arguments["label"] or step.arguments["condition"]
            lines.append(_Line(label, rows, step.scale * float(weights @ rows)))
            current.append(lines[-1])
        elif isinstance(step.result, Weighting):
            dropped, weights = (weights > 0) & (step.result.after == 0), step.result.after
            current = [line for line in current if not (line.rows & dropped).any()]
            if not current:
                label = step.result.kept or "Weight above zero after calibration"
                lines.append(_Line(label, lines[-1].rows & ~dropped, 0))
                current = [lines[-1]]
            for line in current if step.name != "trim" else ():  # which keeps every sum
                line.population = step.scale * float(weights @ line.rows)
    counts = np.array([line.rows.sum() for line in lines])
    return pd.DataFrame(
        {
            "excluded": -np.diff(counts, prepend=counts[0]),
            "n": counts,
            "population": [line.population for line in lines],
        },
        index=pd.Index([line.label for line in lines], name="step"),
    )
