"""Tell an estimate that has no sampling error from one whose variance is zero by chance."""

from functools import cache

import numpy as np
import pandas as pd

from svybayes.answers.summaries import ADJUSTED, COUNTED, FIXED
from svybayes.descriptive.blocks import Block, Rows
from svybayes.descriptive.groups import Groups
from svybayes.descriptive.statistics import Statistic
from svybayes.expressions import columns_of
from svybayes.expressions.values import find_column
from svybayes.numerics.arrays import Bools
from svybayes.survey import Design
from svybayes.survey.known_totals import KnownTotals

_SAME = 1e-7  # relative to an estimate, the tolerance of calibration


def exact_notes(rows: Rows, groups: Groups) -> "np.ndarray[tuple[int], np.dtype[np.str_]]":
    """Give each row `COUNTED`, `FIXED`, `ADJUSTED` or nothing."""
    imputations = range(len(groups.designs))
    in_full = np.all([_counted_in_full(groups, i) for i in imputations], axis=0)

    @cache
    def known(i: int) -> KnownTotals | None:
        return groups.designs[i].known_totals()

    @cache
    def determined(i: int, *sources: str) -> KnownTotals | None:
        totals, texts = known(i), [*sources, *(each.name for each in groups.by)]
        return totals if totals is not None and totals.determine(texts) else None

    def fixed(block: Block, j: int, i: int) -> bool:
        statistic = block.copies[i]
        # A constant has no simple variance against which to tell rounding error.
        still = statistic.variance[j] == 0 or statistic.simple_variance[j] == 0
        if block.sources is None or not still or (totals := determined(i, *block.sources)) is None:
            return False
        return totals.span(statistic.values @ statistic.jacobian[j], statistic.rows)

    def note(block: Block, j: int) -> str:
        counted = in_full[block.group]
        if not (counted or all(fixed(block, j, i) for i in imputations)):
            return ""
        estimates = np.array([each.estimate[j] for each in block.copies])
        if np.isnan(estimates).any():
            return ""
        agreed = np.ptp(estimates) <= _SAME * abs(estimates[0])
        if not counted:
            return FIXED if agreed else ""
        return COUNTED if agreed and all(_is_still(each, j) for each in block.copies) else ADJUSTED

    return np.array([note(block, j) for block, j in rows.entries])


def _is_still(statistic: Statistic, j: int) -> bool:
    errors = statistic.distribution.errors if statistic.distribution else statistic.variance
    return bool(errors[j] == 0)


def _counted_in_full(groups: Groups, i: int) -> Bools:
    """Mark the groups whose every member, in the population, was taken with certainty.

    That a group's rows were is not enough. A county may have only its large firms in the sample
    because none of its small ones was drawn. So a certainty stratum does not count if the columns
    that make the groups and the domain are seen to cut across it and a sampled one.
    """
    design = groups.designs[i]
    if (strata := design.certainty_strata()) is None:
        return np.zeros(len(groups.levels), dtype=bool)
    columns = [*(each.values[i] for each in groups.by), *_domain_columns(design)]
    sampled = pd.Series((strata < 0) & (design.weights > 0))
    mixed = sampled.groupby(columns).transform("any").eq(True) if columns else sampled
    in_full = (strata >= 0) & ~np.isin(strata, strata[mixed.to_numpy()])
    return np.array([in_full[rows].all() for rows in groups.members[i]])


def _domain_columns(design: Design) -> list[pd.Series]:
    frame, found = design.frame, list[pd.Series]()
    for condition in design.settings()["domain"]:
        if condition.startswith("<"):  # as a mask is recorded
            found.append(pd.Series(design.in_domain))
        else:
            found += [find_column(frame, name) for name in columns_of(condition, frame)]
    return found
