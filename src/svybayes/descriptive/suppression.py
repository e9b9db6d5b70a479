"""Take the suppressed estimates out of descriptive statistics, so that nothing can show them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.descriptive.blocks import Block, Rows
from svybayes.errors import InputError
from svybayes.expressions import columns_of, evaluate
from svybayes.expressions.values import number
from svybayes.numerics.arrays import Bools, Floats
from svybayes.tables.rules import SUPPRESSED, Rules, is_suppressed

_GIVES_AWAY = f"{SUPPRESSED}it would give away another estimate that is suppressed"


def suppressed_rows(
    rows: Rows, summary: pd.DataFrame, measure: str, rules: Rules, also: ArrayLike | None
) -> Rows:
    """Take the estimates that fail the rules out of their statistics, so that nothing has them."""
    counts = _counts(rows, summary, measure) if rules.min_count else None
    reasons = np.array(rules.reasons(summary, counts), dtype=object)
    reasons = np.where(is_suppressed(summary), summary["note"], reasons)
    if also is not None:
        marked = np.asarray(also)
        if marked.dtype != bool or marked.shape != reasons.shape:
            raise InputError(f"also needs True or False for each of the {len(summary):,} rows.")
        reasons[marked & (reasons == "")] = _GIVES_AWAY
    blocks, sizes = [], summary["estimate"].to_numpy()
    for block, own in _by_block(rows):
        if measure in ("Proportion", "Total"):
            _suppress_a_second(reasons[own], sizes[own])
        hidden = {j: reason for j, reason in zip(block.shown, reasons[own], strict=True) if reason}
        blocks.append(_without(block, hidden) if hidden else block)
    return replace(rows, blocks=blocks)


def blanked(columns: dict[str, Any], rows: Rows, measure: str, rules: Rules) -> dict[str, Any]:
    """Blank the counts and the other details from which a suppressed estimate would follow."""
    if not (hidden := np.strings.startswith(columns["note"], SUPPRESSED)).any():
        return columns
    too_few = hidden & (columns["n"] < (rules.min_count or 0))
    masks = dict.fromkeys(["count", "at_risk", "deff"], hidden)
    masks |= dict.fromkeys(["n", "df", "population"], too_few)
    if measure == "Total":  # every variable's row has the group's weighted size, which is a total
        groups = np.array([block.group for block, _ in rows.entries])
        masks["population"] = np.isin(groups, groups[hidden])
    return {
        name: np.where(masks[name], np.nan, values) if np.any(masks.get(name)) else values
        for name, values in columns.items()
    }


def _by_block(rows: Rows) -> Iterator[tuple[Block, slice]]:
    start = 0
    for block in rows.blocks:
        yield block, slice(start, start := start + len(block.shown))


def _counts(rows: Rows, summary: pd.DataFrame, measure: str) -> Floats:
    """Count the rows that each estimate adds up; for a share, or those that it leaves, if fewer."""
    if measure == "Total":
        counts = [
            [x.values.astype(bool).sum(axis=0) for x in block.copies] for block in rows.blocks
        ]
        added = np.concatenate([np.mean(each, axis=0) for each in counts])
        return np.minimum(added, _counts_of_rarer_values(rows))
    # A proportion counts the rows that meet its condition, and a measure of poverty the poor.
    if measure != "Survival" and all(len(block.copies[0].counts) for block in rows.blocks):
        is_alone = np.array([len(block.shown) == 1 for block, _ in rows.entries])
        met = rows.mean("counts")
        return np.minimum(met, np.where(is_alone, rows.mean("n") - met, np.inf))
    if measure == "Mean":
        return _counts_of_rarer_values(rows)
    return summary["at_risk" if measure == "Survival" else "n"].to_numpy(float)


def _counts_of_rarer_values(rows: Rows) -> Floats:
    """Count each estimate's rows; or, where a variable has two values, those with the rarer."""
    numeric = {block.name for block in rows.blocks if None in block.shown.values()}
    marks = {name: _one_of_two_values(name, rows) for name in numeric}
    counts = []
    for block, _ in rows.entries:
        count = n = np.mean([each.n for each in block.copies])
        if marked := marks.get(block.name):
            ones = np.mean(
                [y[each.rows].sum() for y, each in zip(marked, block.copies, strict=True)]
            )
            count = min(ones, n - ones)
        counts.append(count)
    return np.array(counts)


def _one_of_two_values(name: str, rows: Rows) -> list[Bools]:
    """Mark the rows that have a variable's lower value in each imputation, if it has only two."""
    copies = [number(evaluate(name, design.frame)).to_numpy() for design in rows.designs]
    distinct = np.unique(copies[0][~np.isnan(copies[0])])
    is_constant = not columns_of(name, rows.designs[0].frame)  # as in the total of 1
    # Nobody in the sample may meet a condition, or everybody.
    is_share = len(distinct) == 2 or (np.isin(distinct, [0, 1]).all() and len(distinct) == 1)
    return [y == distinct[0] for y in copies] if is_share and not is_constant else []


def _suppress_a_second(reasons: np.ndarray, sizes: Floats) -> None:
    """Hide the smallest of a factor's other levels, if the rest would reveal one by subtraction."""
    hidden, occurs = reasons != "", sizes != 0
    candidates = np.flatnonzero(~hidden & (sizes > 0))
    if hidden.any() and np.sum(hidden & occurs) < 2 and len(candidates):
        reasons[candidates[sizes[candidates].argmin()]] = _GIVES_AWAY


def _without(block: Block, reasons: dict[int, str]) -> Block:
    copies = []
    for statistic in block.copies:
        gone = np.isin(np.arange(len(statistic.estimate)), list(reasons))
        others = {j: statistic.reason_for(j) for j in block.shown}
        copies.append(
            replace(
                statistic,
                estimate=np.where(gone, np.nan, statistic.estimate),
                covariance=np.where(gone | gone[:, None], np.nan, statistic.covariance),
                reason="",
                own_reasons=others | reasons,
            )
        )
    return replace(block, copies=copies)
