"""``kaplan_meier``: survival curves that rest on the design alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.statistics import NO_ROWS, Statistic, linearised, unknown_statistic
from svybayes.errors import InputError
from svybayes.estimators.survival.families import read_times
from svybayes.estimators.survival.risk_sets import BEYOND, NO_EVENT, RiskSets, choose_times
from svybayes.expressions.gaps import lacking
from svybayes.models import formula_columns, parse_formula
from svybayes.models.predictors import read_outcome
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

NONE_LEFT = "no interval: everyone at risk has had the event"

_CURVE_TIMES = 200


def kaplan_meier(
    outcome: str,
    design: Designs,
    times: ArrayLike | None = None,
    *,
    by: Names | None = None,
    domain: Domain = None,
) -> Estimates:
    """Estimate the share of the population that survives beyond each time.

    The curve is the weighted product-limit estimate. Its intervals are pointwise, on the logit
    scale, from the design's variance. The other arguments are those of `mean`.

    Parameters
    ----------
    outcome
        ``"Surv(time, event)"``, or ``"Surv(entry, time, event)"`` for delayed entry.
    times
        By default, up to 200 of the times of events.

    Examples
    --------
    >>> sb.kaplan_meier("Surv(months, dead)", design, [24, 60], by="sex").summary()
    """
    if not isinstance(outcome, str) or not outcome.lstrip().startswith("Surv"):
        raise InputError(f"Write the outcome as 'Surv(time, event)', not {outcome!r}.")
    if outcome.rstrip()[-1] != ")" or "~" in outcome.rpartition("(")[0].partition(")")[2]:
        raise InputError("Give the outcome alone, as 'Surv(time, event)', and the groups as by.")
    formula, groups = parse_formula(f"{outcome} ~ 1"), Groups.of(outcome, design, by, domain, None)
    name, y = formula.outcome.text, []
    for each, eligible in zip(groups.designs, groups.eligible, strict=True):
        columns = formula_columns(formula, each.frame)
        rows = np.flatnonzero(eligible & ~lacking(formula.gaps(columns, eligible)))
        y.append(np.full((len(columns), 3), np.nan))
        if len(rows):
            y[-1][rows] = read_times(pd.DataFrame(read_outcome(formula, columns.iloc[rows])), name)
    present = [~np.isnan(each[:, 1]) for each in y]
    if not present[0].any():
        raise InputError(f"{name} is missing in every row of the domain.")
    chosen = choose_times(times, y[0][present[0]], _CURVE_TIMES)

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        return _curve(design, rows, y[i][rows], chosen)

    shown = dict(enumerate((chosen if (chosen % 1).any() else chosen.astype(int)).tolist()))
    found = enumerate(groups.each(name, present, estimate))
    blocks = [Block(name, "Survival at time", group, copies, shown) for group, copies in found]
    return Estimates("Survival", groups, blocks, "logit", level_name="time")


def _curve(design: Design, rows: Ints, y: Floats, times: Floats) -> Statistic:
    """Estimate one group's curve.

    A row moves log S(t) by G(t) while it is at risk, and by a constant of its own once it has
    left, where G is Greenwood's sum. So its influence at every time is a multiple of a few sparse
    columns, which mark when it enters and leaves.
    """
    count = len(times)
    if not len(rows):
        return replace(unknown_statistic(design, rows, count, NO_ROWS), counts=np.zeros(count, int))
    weights, sets = design.weights[rows], RiskSets.of(y)
    at_risk, events = sets.at_risk(weights), sets.by_time(weights[sets.events])
    goes_on = sets.at_risk(np.ones(len(y))) > np.bincount(sets.slots, minlength=len(events))
    left = np.where(goes_on, at_risk - events, np.inf)
    greenwood = np.cumulative_sum(events / at_risk / left, include_initial=True)
    place = np.searchsorted(sets.times, times, "right")
    factors = np.where(goes_on, 1 - events / at_risk, 0)
    survival = np.cumulative_prod(factors, include_initial=True)[place]

    on_leaving = greenwood[sets.last]
    on_leaving[sets.events] -= 1 / left[sets.slots]
    leaves, enters, ones = (
        np.searchsorted(times, y[:, 1]),
        np.searchsorted(times, y[:, 0]),
        np.ones(len(y)),
    )
    entries = np.concatenate([on_leaving, -greenwood[sets.first], ones, -ones])
    columns = np.concatenate([leaves, enters, count + 1 + leaves, count + 1 + enters])
    places = np.tile(np.arange(len(y)), 4), columns
    values = csr_array((entries, places), (len(y), 2 * count + 2))
    done = np.tri(count, count + 1)
    jacobian = survival[:, None] * np.hstack([done, (1 - done) * greenwood[place, None]])

    simple = survival**2 * greenwood[place] * weights.mean()
    found = linearised(design, rows, survival, values, jacobian, simple)
    beyond = (times > y[:, 1].max()) & (survival > 0)
    reasons = np.select([beyond, survival == 1, survival == 0], [BEYOND, NO_EVENT, NONE_LEFT], "")
    entered, gone = (np.searchsorted(np.sort(column), times) for column in y.T[:2])
    return replace(
        found,
        estimate=np.where(beyond, np.nan, survival),
        counts=entered - gone,
        own_reasons=dict(enumerate(reasons.tolist())),
    )
