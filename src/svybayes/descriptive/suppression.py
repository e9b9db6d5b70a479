"""Suppression: which estimates a release withholds, and estimates with those taken out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.descriptive.blocks import Block, Rows
from svybayes.errors import InputError
from svybayes.errors.arguments import check_count, check_flag
from svybayes.numerics.arrays import Bools, Floats

SUPPRESSED = "suppressed: "
"""How the note of every suppressed estimate begins."""

_NCHS = f"{SUPPRESSED}it does not meet NCHS's standard of reliability"
_GIVES_AWAY = f"{SUPPRESSED}it would give away another estimate that is suppressed"


@dataclass(frozen=True)
class Rules:
    """The rules that an estimate must meet to be published; see `Estimates.suppress`."""

    nchs: bool = False
    min_n: int | None = None
    min_count: int | None = None
    max_cv: float | None = None

    def __post_init__(self) -> None:
        check_flag(self.nchs, "nchs")
        for name in ("min_n", "min_count"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        cv = self.max_cv
        if cv is not None and not (isinstance(cv, Real) and 0 < cv <= 1):
            raise InputError(f"max_cv is a fraction up to 1, such as 0.3 for 30%; not {cv!r}.")

    def __or__(self, other: "Rules") -> "Rules":
        """Add further rules, keeping the stricter of two of a kind."""
        return Rules(
            self.nchs or other.nchs,
            max(self.min_n or 0, other.min_n or 0) or None,
            max(self.min_count or 0, other.min_count or 0) or None,
            min(filter(None, (self.max_cv, other.max_cv)), default=None),
        )

    def reasons(self, table: pd.DataFrame, counts: Floats) -> list[str]:
        """Say which rule each row of a table fails, if any.

        The table has the columns ``estimate``, ``design_se`` and ``n``, and for NCHS's standard its
        verdicts. `counts` holds the sampled rows that each estimate counts.
        """
        failures = {"": np.zeros(len(table), dtype=bool)}
        if self.min_n:
            reason = f"{SUPPRESSED}it rests on fewer than {self.min_n:,} rows of the sample"
            failures[reason] = table["n"].to_numpy() < self.min_n
        if self.min_count:
            reason = f"{SUPPRESSED}it counts, or leaves out, fewer than {self.min_count:,} rows"
            failures[reason] = counts < self.min_count
        if self.nchs:
            failures[_NCHS] = (table["nchs"] == "suppress").to_numpy()
        if self.max_cv:
            reason = f"its coefficient of variation is above {100 * self.max_cv:g}%, or unknown"
            is_exact = table["lower"] == table["upper"]
            varies = table["design_se"] > 0  # a variance of 0 may be chance, as with no cases
            passes = table["design_se"] <= self.max_cv * table["estimate"].abs()
            failures[SUPPRESSED + reason] = ~(passes & (varies | is_exact)).to_numpy()
        estimated = table["estimate"].notna().to_numpy()
        reasons = np.select([each & estimated for each in failures.values()], list(failures), "")
        return reasons.tolist()


def is_suppressed(summary: pd.DataFrame) -> Bools:
    """Mark the rows of a table whose estimates have been taken out."""
    return summary["note"].str.startswith(SUPPRESSED).to_numpy(dtype=bool)


def suppressed_rows(
    rows: Rows, summary: pd.DataFrame, measure: str, rules: Rules, also: ArrayLike | None
) -> Rows:
    """Take the estimates that fail the rules out of their statistics, so that nothing has them."""
    reasons = np.array(rules.reasons(summary, _counts(rows, summary, measure)), dtype=object)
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
        counts = [[(x.values != 0).sum(axis=0) for x in block.copies] for block in rows.blocks]
        return np.concatenate([np.mean(each, axis=0) for each in counts])
    if measure == "Proportion":
        is_alone = np.array([len(block.shown) == 1 for block, _ in rows.entries])
        others = np.where(is_alone, summary["n"] - summary["count"], np.inf)
        return np.minimum(summary["count"].to_numpy(float), others)
    return summary["at_risk" if measure == "Survival" else "n"].to_numpy(float)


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
