"""The stages of a stratified multistage sample, read from its id and fpc columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, listed, shown
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey.columns import read_ids, read_numbers, refuse_rows
from svybayes.survey.grouping import crossed

LONELY_RULES = ("fail", "adjust", "average", "remove", "certainty")

# A sampling fraction this close to 1 is a certainty; R's survey draws the line at the same place.
_CERTAIN = 1 - 1e-7


@dataclass(frozen=True)
class Stage:
    """One stage of sampling. After the first, the strata are the units of the stage before.

    Attributes
    ----------
    unit
        Each row's unit, numbered from 0.
    stratum
        Each unit's stratum.
    size
        Each stratum's number of sampled units, n.
    fraction
        Each stratum's sampling fraction, f; 0 for sampling with replacement.
    reach
        Each stratum's product of the earlier stages' fractions: the share of its variance that
        the earlier stages' terms do not already include.
    """

    unit: Ints
    stratum: Ints
    size: Ints
    fraction: Floats
    reach: Floats

    @property
    def clustered(self) -> bool:
        """Whether any unit has more than one row."""
        return len(self.stratum) < len(self.unit)

    @cached_property
    def place(self) -> Ints:
        """Each unit's position among its stratum's units."""
        rank = np.argsort(np.argsort(self.stratum, kind="stable"))
        return rank - (np.cumsum(self.size) - self.size)[self.stratum]

    @cached_property
    def share(self) -> Floats:
        """Each stratum's multiplier of its with-replacement variance."""
        return self.reach * (1 - self.fraction)

    @cached_property
    def correction(self) -> Floats:
        """Each stratum's n/(n − 1), or 0 if it has one unit."""
        return np.asarray((self.size > 1) * self.size / np.maximum(self.size - 1, 1))

    @cached_property
    def lonely(self) -> Bools:
        """The strata that add variance but have one unit, and so no estimate of it."""
        return np.asarray((self.size == 1) & (self.share > 0))


def read_stages(
    frame: pd.DataFrame, strata: str | None, psu: list[str], fpc: list[str], lonely_psu: str
) -> tuple[Stage, ...]:
    """Read the stages that add variance. Ids are nested: each is local to its stratum or unit."""
    if len(fpc) > max(len(psu), 1):
        raise InputError(
            f"{argument_and_flag('fpc')} names {len(fpc)} columns ({listed(fpc)}), one per stage, "
            f"but {argument_and_flag('psu')} names {len(psu)}. Name each stage's id column."
        )
    parent = np.zeros(len(frame), np.intp) if strata is None else read_ids(frame, strata, "stratum")
    reach = np.ones(parent.max() + 1)
    stages = []
    for depth, local in enumerate([read_ids(frame, name, "PSU") for name in psu] or [None]):
        if local is None:
            unit, stratum = np.arange(len(frame)), parent
        else:
            unit, stratum, _ = crossed(parent, local, int(local.max()) + 1)
        size = np.bincount(stratum)
        path = ([] if strata is None else [strata]) + psu[:depth]
        fraction = np.zeros(len(size))
        if depth < len(fpc):
            fraction = _read_fractions(frame, fpc[depth], parent, size, path)
        stage = Stage(unit, stratum, size, fraction, reach)
        if lonely_psu == "fail" and stage.lonely.any():
            raise InputError(_lonely_message(frame, stage, depth, path))
        stages.append(stage)
        if not (reach * fraction).any():
            break
        parent, reach = unit, (reach * fraction)[stratum]
    return tuple(stages)


def _place(frame: pd.DataFrame, path: list[str], row: int) -> str:
    """Name the stratum or unit that holds a row by its values in the columns `path`."""
    ids = ", ".join(f"{name} = {shown(frame[name].iloc[row])}" for name in path)
    return ids or "the whole sample"


def _read_fractions(
    frame: pd.DataFrame, name: str, parent: Ints, size: Ints, path: list[str]
) -> Floats:
    """Read each stratum's sampling fraction from a column of fractions or population sizes."""
    meaning = "Give every row its stratum's number of population units, or its sampling fraction."
    values = read_numbers(frame, name, "fpc", meaning)
    refuse_rows(values < 0, frame[name], "fpc", "a negative value", meaning)
    first = np.empty(len(size), dtype=np.intp)
    first[parent[::-1]] = np.arange(len(parent))[::-1]
    stated = values[first]
    varies = ~np.isclose(values, stated[parent], rtol=1e-6, atol=0)
    if varies.any():
        row = int(varies.argmax())
        raise InputError(
            f"The fpc column {name!r} varies within {_place(frame, path, row)}: it holds both "
            f"{shown(stated[parent[row]])} and {shown(values[row])}. {meaning}"
        )
    fraction = stated
    if (stated > 1).any():
        short = stated < size * _CERTAIN
        if short.any():
            h = int(short.argmax())
            raise InputError(
                f"The fpc column {name!r} has values above 1, so it holds population sizes, but "
                f"it is {shown(stated[h])} for {_place(frame, path, first[h])}, where {size[h]} "
                "units were sampled. Give population sizes throughout, or fractions throughout "
                "(not percentages)."
            )
        fraction = size / stated
    return np.where(fraction > _CERTAIN, 1.0, fraction)


def _lonely_message(frame: pd.DataFrame, stage: Stage, depth: int, path: list[str]) -> str:
    if not path:
        return (
            "The sample has only one PSU, so its variance cannot be estimated. Check the column "
            f"given as {argument_and_flag('psu')}, and use the whole file."
        )
    row = int((stage.stratum[stage.unit] == stage.lonely.argmax()).argmax())
    place, count = _place(frame, path, row), int(stage.lonely.sum())
    problem = f"Stratum {place} has only one PSU"
    if depth:
        problem = f"The cluster {place} has only one unit at stage {depth + 1}"
    others = f" (as do {count - 1:,} more)" if count > 1 else ""
    return (
        f"{problem}{others}, so its variance cannot be estimated. If rows were deleted to study "
        "a subgroup, use the whole file and give the subgroup as a domain. Otherwise merge it "
        "with a similar one, or choose a rule: lonely_psu='adjust' (--lonely-psu adjust) is "
        "conservative; the others are 'average', 'remove' and 'certainty'."
    )
