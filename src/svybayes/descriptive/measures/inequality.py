"""``inequality``: Gini's index and its relatives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import read_variables
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.measures.incomes import Incomes
from svybayes.descriptive.measures.influence import Functional, as_statistic, shares_of
from svybayes.descriptive.measures.named import (
    Kind,
    Measure,
    blocks_of,
    read_measures,
)
from svybayes.descriptive.statistics import NO_ROWS, Statistic, unknown_statistic
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import argument_and_flag, listed
from svybayes.expressions.order import refuse_no_order
from svybayes.expressions.values import is_text, number
from svybayes.frames.codes import refuse_strays
from svybayes.inference.sample import PlausibleValues
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

MAX_POINTS = 200
"""The most points at which a Lorenz curve may be asked for."""

MEASURES = {
    "gini": Kind("Gini index", "logit"),
    "quintile_share": Kind("Quintile share ratio (S80/S20)", "log"),
    "palma": Kind("Palma ratio", "log"),
    "share": Kind("Share held between the {0:.4g} and {1:.4g} quantiles", "logit", (0.9, 1)),
    "theil": Kind("Theil index", "log"),
    "mean_log_deviation": Kind("Mean log deviation", "log"),
    "atkinson": Kind("Atkinson index, aversion {0:g}", "logit", (0.5,)),
    "concentration": Kind("Concentration index", "wald"),
    "lorenz": Kind("Share of the total", "logit"),
}
_MOST_AVERSION = 10
_ROUNDING = 1e-12  # of an influence, when every row has the same amount


def inequality(
    variables: Names,
    design: Designs,
    measures: Names = "gini",
    *,
    rank_by: str | None = None,
    probabilities: Sequence[float] | None = None,
    by: Names | None = None,
    domain: Domain = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate how unequally an amount, such as income, is shared. By default, Gini's index.

    Standard errors come from each measure's influence function, so they count the error of any
    quantile or rank that it rests on. The other arguments are those of `mean`.

    Parameters
    ----------
    measures
        One or a list of ``"gini"``; ``"quintile_share"``, which is S80/S20; ``"palma"``;
        ``"share(0.9, 1)"``, the share of the total between two quantiles; ``"theil"``;
        ``"mean_log_deviation"``; ``"atkinson(0.5)"``, with its aversion to inequality; and
        ``"concentration"``. A contrast knows them as ``gini(income)`` and so on.
        Or ``"lorenz"`` alone, for the Lorenz curve.
    rank_by
        For the concentration index, what ranks people from poorest to richest: a number or an
        ordered factor.
    probabilities
        For the Lorenz curve, the shares of the population; by default, each tenth.

    Examples
    --------
    >>> sb.inequality("income", design, ["gini", "quintile_share"], by="region").summary()
    >>> sb.inequality("stunted", design, "concentration", rank_by="wealth").summary()
    """
    chosen = _checked(read_measures(measures, MEASURES), rank_by, probabilities)
    used = [*as_names(variables, "The variables"), *as_names(rank_by, "rank_by")]
    groups = Groups.of(used, design, by, domain, plausible_values)
    ranking = None if rank_by is None else _read_ranking(rank_by, groups)
    blocks = [
        block
        for variable in read_variables(variables, groups)
        for block in _blocks(variable, chosen, ranking, groups)
    ]
    measure = MEASURES["lorenz"].title if chosen[0].name == "lorenz" else "Estimate"
    return Estimates(measure, groups, blocks, level_name="population_share")


def _checked(
    measures: list[Measure], rank_by: str | None, probabilities: Sequence[float] | None
) -> list[Measure]:
    """Check the measures' arguments, and put a curve's points in its place."""
    names = {measure.name for measure in measures}
    if ("concentration" in names) != isinstance(rank_by, str):
        raise InputError(
            f"The measure 'concentration' goes with {argument_and_flag('rank_by')}, one variable "
            "that ranks people from poorest to richest. Give both, or neither."
        )
    for each in measures:
        if each.name == "share" and not 0 <= each.arguments[0] < each.arguments[1] <= 1:
            raise InputError(
                f"{each} needs two rising probabilities from 0 to 1. The richest tenth's share is "
                "share(0.9, 1)."
            )
        if each.name == "atkinson" and not 0 < each.arguments[0] <= _MOST_AVERSION:
            raise InputError(f"{each} needs an aversion above 0 and at most {_MOST_AVERSION}.")
    if "lorenz" not in names:
        if probabilities is not None:
            raise InputError("The probabilities go with the measure 'lorenz'.")
        return measures
    if len(names) > 1:
        raise InputError("Ask for 'lorenz' alone. Beside others, a point of it is share(0, 0.4).")
    points = np.arange(1, 10) / 10 if probabilities is None else np.ravel(probabilities)
    valid = points.dtype.kind == "f" and ((points > 0) & (points < 1)).all()
    if not (valid and 0 < len(points) <= MAX_POINTS):
        raise InputError(
            f"Give 1 to {MAX_POINTS} shares of the population between 0 and 1, such as "
            f"[0.4, 0.9]; not {listed(points.tolist())}."
        )
    return [Measure("lorenz", (point,)) for point in np.unique(points).tolist()]


def _read_ranking(text: str, groups: Groups) -> list[Floats]:
    """Read what ranks the rows as numbers, and leave out the rows that lack it."""
    variable, found = groups.variable(text), []
    for values, eligible in zip(variable.values, groups.eligible, strict=True):
        refuse_no_order(values, variable.name, "A concentration index")
        if isinstance(values.dtype, pd.CategoricalDtype):
            if is_text(values):
                refuse_strays(values, variable.name, values[eligible].dropna().unique())
            values = values.cat.codes.where(values.notna())
        found.append(number(values).to_numpy())
    groups.leave_out(variable, [~np.isnan(each) for each in found])
    return found


def _blocks(
    variable: Variable, measures: list[Measure], ranking: list[Floats] | None, groups: Groups
) -> list[Block]:
    y = variable.numbers()
    counted = [each[eligible] for each, eligible in zip(y, groups.eligible, strict=True)]
    for measure in measures:
        _refuse_outside_range(measure, variable.name, counted)

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        if not len(rows):
            return unknown_statistic(design, rows, len(measures), NO_ROWS)
        ranks = None if ranking is None else ranking[i][rows]
        return as_statistic(
            design, rows, _indices(measures, y[i][rows], shares_of(design, rows), ranks)
        )

    kinds = MEASURES
    if any((each < 0).any() for each in counted):  # with debts, an index or share can pass 0 or 1
        kinds = {name: replace(kind, interval="wald") for name, kind in kinds.items()}
    by_group = groups.each(variable.name, [~np.isnan(each) for each in y], estimate)
    if measures[0].name != "lorenz":
        return blocks_of(variable, by_group, measures, kinds)
    points = {j: measure.arguments[0] for j, measure in enumerate(measures)}
    return [
        Block(variable.name, variable.label, group, copies, points, None, kinds["lorenz"].interval)
        for group, copies in enumerate(by_group)
    ]


def _indices(
    measures: list[Measure], y: Floats, shares: Floats, ranking: Floats | None
) -> list[Functional]:
    if (mean := Functional.mean(y, shares).estimate) <= 0:
        return [Functional.unknown(len(y), "its mean is not positive")] * len(measures)
    incomes, found = Incomes(y / mean, shares, ranking), []
    for measure in measures:
        index: Functional = getattr(incomes, measure.name)(*measure.arguments)
        if not index.reason and np.abs(index.influence).max() < _ROUNDING:
            index = Functional(round(index.estimate, 12) + 0.0, np.zeros(len(y)))
        found.append(index)
    return found


def _refuse_outside_range(measure: Measure, name: str, amounts: list[Floats]) -> None:
    """Refuse the amounts of which a measure would take a logarithm or a negative power."""
    if measure.name not in ("theil", "mean_log_deviation", "atkinson"):
        return
    takes_zero = measure.name == "theil" or (
        measure.name == "atkinson" and measure.arguments[0] < 1
    )
    if count := max(np.count_nonzero(y < 0 if takes_zero else y <= 0) for y in amounts):
        problem, condition = ("negative", ">=") if takes_zero else ("0 or less", ">")
        raise InputError(
            f"{measure} is undefined, because {name!r} is {problem} in {count:,} rows. Leave them "
            f"out with the domain '{name} {condition} 0', or use 'gini', which takes them."
        )
