"""Stack several cycles of a survey into one design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, cast

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.frames.conversion import column_labels, with_labels
from svybayes.frames.stacking import stack
from svybayes.numerics.arrays import Floats
from svybayes.survey.columns import as_text
from svybayes.survey.conditions import is_mask
from svybayes.survey.design import Design
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.parts import Parts
from svybayes.survey.replicates.pooled import PooledReplicates
from svybayes.survey.replicates.variance import Replicates, Replication
from svybayes.survey.steps import Step
from svybayes.survey.undecided import stacked
from svybayes.survey.weighting.chain import Chain, Pooling

_CHOOSE = (
    "Pass strata='shared' (--cycle-strata shared) if the same id means the same stratum, PSU or "
    "replicate in every cycle (NSDUH), or strata='distinct' if the cycles are independent samples "
    "that happen to reuse the numbers (DHS)."
)


def pool_cycles(
    cycles: Mapping[Any, Design] | Sequence[Design],
    *,
    shares: Sequence[float] | None = None,
    strata: str | None = None,
) -> Design:
    """Stack survey cycles into one design for the average population over their period.

    Parameters
    ----------
    cycles
        Each cycle's design, by label or in a list (labelled 1, 2, ...). Their design columns may
        have different names, and each keeps its domain and its weighting steps.
    shares
        Each cycle's share of the period, on any scale: ``[4, 2]`` pools a four-year weight with
        a two-year one. By default the shares are equal.
    strata : {"distinct", "shared"}, optional
        Whether a stratum, PSU or replicate id means the same thing in every cycle. It must be
        given if any id occurs in two cycles.

    Returns
    -------
    Design
        Its frame gains the factor ``cycle``, and design columns whose names begin ``pooled_``.
        A total by cycle, or in a domain of some cycles, is of those cycles' own population.
    """
    designs = dict(cycles) if isinstance(cycles, Mapping) else dict(enumerate(cycles, start=1))
    if len(designs) < 2 or not all(isinstance(design, Design) for design in designs.values()):
        raise InputError("Give two or more cycles, each a Design, in a list or a dict by label.")
    if strata not in (None, "distinct", "shared"):
        raise InputError(f"strata={strata!r} is not an option. {_CHOOSE}")
    _check_alike(designs)
    if strata is None:
        _refuse_overlap(designs)
    pooling = Pooling(
        [each._chain for each in designs.values()], _read_shares(shares, len(designs))
    )
    replicated = next(iter(designs.values())).multipliers is not None
    added, arguments = pd.DataFrame(), dict[str, Any]()
    if not replicated:
        added, arguments = _pool_stages(designs, shared=strata == "shared")
    codes = np.repeat(np.arange(len(designs)), [len(each.weights) for each in designs.values()])
    cycle = pd.Categorical.from_codes(codes, pd.Index(list(designs)))
    added = added.assign(cycle=cycle, pooled_weight=pooling.after)
    frame = stack({label: design.frame for label, design in designs.items()})
    if taken := [name for name in added if name in frame]:
        raise InputError(f"Pooling adds {listed(taken)}, which the data already have. Rename it.")
    labels = column_labels(*(design.frame for design in designs.values()))
    frame = with_labels(pd.concat([frame, added], axis=1), labels)

    # The frame shows the pooled weights, but the variance starts from each cycle's own.
    pooled = Design(frame, "pooled_weight", **arguments)
    if replicated:
        chain = _pool_replicates(pooling, shared=strata == "shared")
        multiplier = cast(Replicates, chain.start).multipliers.tolist()
        pooled._settings |= {"replicate_type": "other", "multiplier": multiplier}
    else:
        stages = cast(Linearisation, pooled._declared)
        chain = Chain.of(replace(stages, weights=pooling.before), [pooling])
    pooled._declared, pooled._chain = chain.start, chain
    record = {
        "cycles": [str(label) for label in designs],
        "weights": [design._settings["weights"] for design in designs.values()],
        "shares": pooling.shares.tolist(),
        "strata": strata,
        "steps": [[step.record() for step in design._steps] for design in designs.values()],
    }
    parts = Parts("pooled cycles", codes, pooling.shares, np.ones(len(designs), dtype=bool))
    pooled = _with_domains(pooled._after(Step("pool_cycles", record, pooling), (parts,)), designs)
    sizes = [len(each.weights) for each in designs.values()]
    pooled._undecided = stacked([each._undecided for each in designs.values()], sizes)
    return pooled


def _with_domains(pooled: Design, designs: dict[Any, Design]) -> Design:
    """Narrow the pooled design by the subsets that every cycle took, and then by any others."""
    subsets = [[s for s in design._steps if s.name == "subset"] for design in designs.values()]
    common = 0
    for first, *others in zip(*subsets, strict=False):
        condition, label = first.arguments["condition"], first.arguments["label"]
        if is_mask(condition) or any(each.arguments != first.arguments for each in others):
            break
        chosen = np.concatenate([each.result for each in (first, *others)])
        pooled, common = pooled._narrowed(condition, chosen, label), common + 1
    rest = [
        f"in cycle {label}, {' and '.join(design.domain_labels()[common:])}"
        for label, design in designs.items()
        if design.domain_labels()[common:]
    ]
    if not rest:
        return pooled
    in_domain = np.concatenate([design.in_domain for design in designs.values()])
    return pooled._narrowed(f"<{'; '.join(rest)}>", in_domain, "; ".join(rest))


def _read_shares(shares: Sequence[float] | None, count: int) -> Floats:
    values = np.ones(count) if shares is None else np.asarray(shares)
    numbers = values.shape == (count,) and values.dtype.kind in "iuf"
    if not (numbers and np.isfinite(values).all() and values.min() > 0):
        raise InputError(
            f"shares must list a positive number for each of the {count} cycles, such as the "
            f"years that its weight covers, not {shares!r}."
        )
    return np.asarray(values / values.sum())


def _check_alike(designs: dict[Any, Design]) -> None:
    def outline(design: Design) -> dict[str, object]:
        if design.multipliers is not None:
            return {"replicates": True}
        settings = design.settings()
        return {
            "replicates": False,
            "strata": settings["strata"] is not None,
            "psu": len(settings["psu"] or []),
            "fpc": len(settings["fpc"] or []),
            "lonely_psu": settings["lonely_psu"],
        }

    (first, expected), *others = ((label, outline(design)) for label, design in designs.items())
    for label, found in others:
        if differing := [key for key in expected if found.get(key) != expected[key]]:
            raise InputError(
                f"Cycles {shown(first)} and {shown(label)} differ in their use of "
                f"{differing[0]}=. Declare every cycle's design in the same way."
            )
    if any(design.settings()["equal_weights"] for design in designs.values()):
        raise InputError("Pool the weighted designs, then call with_equal_weights() on the result.")
    if any(design._parts for design in designs.values()):
        raise InputError(
            "A cycle has been balanced or pooled already. Pool the cycles once, and then call "
            "balance on the result, with 'cycle' in its formula."
        )


def _refuse_overlap(designs: dict[Any, Design]) -> None:
    ids = {}
    for label, design in designs.items():
        settings = design.settings()
        if design.multipliers is not None:
            raise InputError(f"Replicates may or may not correspond across cycles. {_CHOOSE}")
        name = settings["strata"] or (settings["psu"] or [None])[0]
        ids[label] = set(as_text(design.frame[name])) if name else set()
    for first, second in combinations(ids, 2):
        if common := ids[first] & ids[second]:
            raise InputError(
                f"Cycles {shown(first)} and {shown(second)} both use the ids "
                f"{listed(sorted(common), 3)} in {name!r}. {_CHOOSE}"
            )


def _pool_stages(
    designs: dict[Any, Design], *, shared: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the pooled id and fpc columns, and the arguments of `Design` that name them."""
    parts = []
    for label, design in designs.items():
        frame, settings = design.frame, design.settings()
        if shared and settings["fpc"]:
            raise InputError(
                "Each cycle's finite-population correction does not hold for strata shared "
                "between cycles. Leave fpc= out, which is conservative."
            )
        stratum = pd.Series(["all"] * len(design.weights))
        if settings["strata"] is not None:
            stratum = as_text(frame[settings["strata"]])
        psu = {f"pooled_psu{i}": as_text(frame[c]) for i, c in enumerate(settings["psu"] or [], 1)}
        fpc = {f"pooled_fpc{i}": frame[c] for i, c in enumerate(settings["fpc"] or [], 1)}
        stratum = stratum if shared else f"{label}/" + stratum
        parts.append(pd.DataFrame({"pooled_stratum": stratum} | psu | fpc))
    arguments = {"strata": "pooled_stratum", "psu": list(psu), "fpc": list(fpc)}
    return pd.concat(parts, ignore_index=True), arguments | {"lonely_psu": settings["lonely_psu"]}


def _pool_replicates(pooling: Pooling, *, shared: bool) -> Chain:
    """Stack replicates that correspond, or set those of independent cycles side by side."""
    starts = [cast(Replicates, cycle.start) for cycle in pooling.cycles]
    if not shared:
        finals = [cast(Replicates, cycle.variance) for cycle in pooling.cycles]
        start = PooledReplicates(starts, np.ones(len(starts)))
        return Chain(start, PooledReplicates(finals, pooling.shares), (pooling,))
    multipliers = starts[0].multipliers
    if not all(np.array_equal(multipliers, other.multipliers) for other in starts):
        raise InputError(
            "The cycles' replicates differ in number or in multiplier, so they cannot be "
            "shared. If the cycles are independent samples, pass strata='distinct'."
        )
    replicates = np.empty((len(pooling.before), len(multipliers)), order="F")
    for column, *parts in zip(replicates.T, *(cycle.each() for cycle in starts), strict=True):
        np.concatenate(parts, out=column)
    return Chain.of(
        Replication(replicates, pooling.before, multipliers, starts[0].label), [pooling]
    )
