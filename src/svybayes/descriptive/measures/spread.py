"""``sd`` and ``correlation``."""

from itertools import combinations

import numpy as np

from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import read_variables
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.measures.influence import Functional, as_statistic, shares_of
from svybayes.descriptive.statistics import NO_ROWS, Statistic, unknown_statistic
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.inference.sample import PlausibleValues
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

MAX_CORRELATED = 50

_ON_A_LINE = 1e-12  # 1 − |r|, below which what is left is rounding error


def sd(
    variables: Names,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate the population's standard deviations, with intervals on the log scale.

    Each is the root of what R's ``svyvar`` gives, which has the factor n / (n − 1). The arguments
    are those of `mean`.

    Examples
    --------
    >>> sb.sd("BMXBMI", design, by="sex").summary()
    """
    groups = Groups.of(variables, design, by, domain, plausible_values)
    blocks = [block for x in read_variables(variables, groups) for block in _deviations(x, groups)]
    return Estimates("Standard deviation", groups, blocks, "log")


def correlation(
    variables: Names,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate Pearson's correlation for each pair of variables, from the rows that have both.

    Intervals are on Fisher's scale, and assume no normality. A contrast knows a pair as
    ``cor(a, b)``. The arguments are those of `mean`.

    Examples
    --------
    >>> sb.correlation(["BMXBMI", "BMXWAIST"], design, by="sex").summary()
    """
    groups = Groups.of(variables, design, by, domain, plausible_values)
    read = read_variables(variables, groups)
    if not 2 <= len(read) <= MAX_CORRELATED:
        raise InputError(
            f"List 2 to {MAX_CORRELATED} different variables, as in correlation(['bmi', 'waist'], "
            "design)."
        )
    groups.note_if_ignored(*read)
    numbers = {variable: variable.numbers() for variable in read}
    blocks = [
        block
        for first, second in combinations(read, 2)
        for block in _correlations(first, second, numbers, groups)
    ]
    return Estimates("Correlation", groups, blocks, "fisher")


def _deviations(variable: Variable, groups: Groups) -> list[Block]:
    y = variable.numbers()

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        if not len(rows):
            return unknown_statistic(design, rows, 1, NO_ROWS)
        return as_statistic(design, rows, [_deviation(y[i][rows], shares_of(design, rows))])

    found = groups.each(variable.name, [~np.isnan(each) for each in y], estimate)
    return [
        Block(variable.name, variable.label, group, copies, {0: None})
        for group, copies in enumerate(found)
    ]


def _correlations(
    first: Variable, second: Variable, numbers: dict[Variable, list[Floats]], groups: Groups
) -> list[Block]:
    x, y = numbers[first], numbers[second]

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        if not len(rows):
            return unknown_statistic(design, rows, 1, NO_ROWS)
        found = _pearson(x[i][rows], y[i][rows], shares_of(design, rows))
        return as_statistic(design, rows, [found])

    present = [~np.isnan(a) & ~np.isnan(b) for a, b in zip(x, y, strict=True)]
    found = groups.each(f"{first.name} or {second.name}", present, estimate)
    name, label = f"cor({first.name}, {second.name})", f"{first.label} and {second.label}"
    return [Block(name, label, group, copies, {0: None}) for group, copies in enumerate(found)]


def _deviation(y: Floats, shares: Floats) -> Functional:
    if len(y) < 2:
        return Functional.unknown(len(y), "it has one row")
    squares = Functional.mean(y, shares).influence ** 2 * len(y) / (len(y) - 1)
    variance = Functional.mean(squares, shares)
    root = float(np.sqrt(variance.estimate))
    return Functional(root, variance.influence / (2 * root)) if root else variance


def _pearson(x: Floats, y: Floats, shares: Floats) -> Functional:
    u, v = (Functional.mean(values, shares).influence for values in (x, y))
    if not (u.any() and v.any()):
        return Functional.unknown(len(x), "a variable is the same in every row")
    u, v = u / np.sqrt(shares @ u**2), v / np.sqrt(shares @ v**2)
    r = float(shares @ (u * v))
    if 1 - abs(r) < _ON_A_LINE:
        return Functional(float(np.sign(r)), np.zeros(len(x)))
    return Functional(r, u * v - r * (u**2 + v**2) / 2)
