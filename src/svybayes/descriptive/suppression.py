"""Take the suppressed estimates out of descriptive statistics, so that nothing can show them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.descriptive.blocks import Block, Rows
from svybayes.errors import InputError
from svybayes.expressions import evaluate
from svybayes.expressions.values import number
from svybayes.numerics.arrays import Floats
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


def blanked(summary: pd.DataFrame, measure: str, rules: Rules) -> pd.DataFrame:
    """Blank the counts and the other details from which a suppressed estimate would follow."""
    if not (hidden := is_suppressed(summary)).any():
        return summary
    too_few = hidden & (summary["n"] < (rules.min_count or 0)).to_numpy()
    masks = dict.fromkeys(["count", "at_risk", "deff"], hidden)
    masks |= {"n": too_few, "df": too_few, "population": hidden if measure == "Total" else too_few}
    return summary.assign(**{k: summary[k].mask(v) for k, v in masks.items() if k in summary})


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
        return np.concatenate([np.mean(each, axis=0) for each in counts])
    # A proportion counts the rows that meet its condition, and a measure of poverty the poor.
    if measure != "Survival" and all(len(block.copies[0].counts) for block in rows.blocks):
        is_alone = np.array([len(block.shown) == 1 for block, _ in rows.entries])
        met = rows.mean("counts")
        return np.minimum(met, np.where(is_alone, rows.mean("n") - met, np.inf))
    if measure == "Mean":
        return _counts_in_means(rows)
    return summary["at_risk" if measure == "Survival" else "n"].to_numpy(float)


def _counts_in_means(rows: Rows) -> Floats:
    """Count each mean's rows; but that of a 0/1 variable is a share, so count its rarer value."""
    values = {
        name: [number(evaluate(name, design.frame)).to_numpy() for design in rows.designs]
        for name in {block.name for block in rows.blocks}
    }
    is_binary = {name: np.isin(x[0][~np.isnan(x[0])], [0, 1]).all() for name, x in values.items()}
    counts = []
    for block in rows.blocks:
        pairs = zip(values[block.name], block.copies, strict=True)
        ones, n = np.mean([(y[each.rows].sum(), each.n) for y, each in pairs], axis=0)
        counts.append(min(ones, n - ones) if is_binary[block.name] else n)
    return np.array(counts)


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
