"""``poverty``: Foster, Greer and Thorbecke's measures, at a fixed or a relative line."""

from dataclasses import dataclass, replace
from functools import cache
from numbers import Real

import numpy as np

from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import read_variables
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.intervals import Distribution
from svybayes.descriptive.measures.influence import Functional, as_statistic, shares_of
from svybayes.descriptive.measures.named import Kind, Measure, blocks_of, read_measures
from svybayes.descriptive.statistics import NO_ROWS, Statistic, unknown_statistic
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import argument_and_flag
from svybayes.inference.sample import PlausibleValues
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey import Design
from svybayes.survey.columns import choice

MAX_INFLUENCES = 200_000_000
"""The most rows times groups times measures, when every row moves the groups' shared line."""

MEASURES = {
    "rate": Kind("Poverty rate", "korn_graubard"),
    "gap": Kind("Poverty gap", "log"),
    "severity": Kind("Poverty severity", "log"),
    "line": Kind("Poverty line", "log"),
}
HEAPED = (
    "Many amounts near the line are equal, so the rate jumps as the median moves. Its interval "
    "allows for the largest jump within the median's own."
)

_HEAP = (9, 20)  # rows with one amount: no more than a household has, and plainly a heap
_OUTWEIGHS = (0.5, 1)  # a heap's share of the population, in standard errors of the rate
_NEAR = 1.5  # times the reach of the line's interval
_REACH = 1.96  # standard errors
_ORDERS = {"rate": 0, "gap": 1, "severity": 2}
_ROUNDING = 1e-12  # of the line
_WHOSE = {"sample": "the whole population's", "domain": "the domain's", "group": "each group's own"}


def poverty(
    variables: Names,
    design: Designs,
    measures: Names = "rate",
    *,
    line: float | str | None = None,
    relative: float | None = None,
    median_of: str | None = None,
    by: Names | None = None,
    domain: Domain = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate the share of the population below a poverty line, and how far below it they are.

    Give `line` or `relative`. The other arguments are those of `mean`.

    Parameters
    ----------
    measures
        One or a list of ``"rate"``; ``"gap"``, the mean shortfall as a share of the line, which is
        0 for those who are not poor; ``"severity"``, the mean of its square; and ``"line"``, a
        relative line itself.
    line
        A fixed line: a number, or a column or expression that gives each row its own.
    relative
        The line as a share of the median, such as 0.6. The median's own error is counted.
    median_of : {"sample", "domain", "group"}
        Whose median that is. By default it is the whole sample's, so that groups share one line.
        If there is a domain, you must choose.

    Examples
    --------
    >>> sb.poverty("income", design, ["rate", "gap"], line=10_000).summary()
    >>> sb.poverty("income", design, relative=0.6, by="region").summary()
    """
    names = [measure.name for measure in read_measures(measures, MEASURES)]
    _check_line(names, line, relative, median_of)
    used = [*as_names(variables, "The variables"), *([line] if isinstance(line, str) else [])]
    groups = Groups.of(used, design, by, domain, plausible_values)
    lines = None if line is None else _read_lines(line, groups)
    blocks: list[Block] = []
    for variable in read_variables(variables, groups):
        if lines is not None:
            blocks += _at_fixed_lines(variable, names, lines, groups)
        elif relative is not None:
            blocks += _at_relative_line(variable, names, relative, median_of, groups)
    return Estimates("Proportion" if names == ["rate"] else "Estimate", groups, blocks)


def _check_line(names: list[str], line: object, relative: object, median_of: str | None) -> None:
    if (line is None) == (relative is None):
        raise InputError(
            f"Give one poverty line: an amount as {argument_and_flag('line')}, or a share of the "
            f"median, such as 0.6, as {argument_and_flag('relative')}."
        )
    if line is None:
        if not (isinstance(relative, Real) and 0 < float(relative) <= 2):
            raise InputError(f"relative is a share of the median, such as 0.6; not {relative!r}.")
        if median_of is not None:
            choice(median_of, list(_WHOSE), "median_of")
    elif median_of is not None or "line" in names:
        raise InputError(
            f"{argument_and_flag('median_of')} and the measure 'line' are for a line that is "
            f"estimated. Give {argument_and_flag('relative')}, or leave them out."
        )
    elif not (isinstance(line, str) or (isinstance(line, Real) and 0 < float(line) < np.inf)):
        raise InputError(f"The line must be a positive number or a column's name, not {line!r}.")


def _read_lines(line: float | str, groups: Groups) -> list[Floats]:
    """Give each row's line in each imputation, and leave out the rows that have none."""
    if isinstance(line, str):
        variable = groups.variable(line)
        lines = variable.numbers()
        groups.leave_out(variable, [~np.isnan(each) for each in lines])
        if any((x[kept] <= 0).any() for x, kept in zip(lines, groups.eligible, strict=True)):
            raise InputError(f"The line {line!r} is 0 or less in some rows. Correct them.")
    else:
        lines = [np.broadcast_to(float(line), len(each.weights)) for each in groups.designs]
    groups.notes.append(
        f"The poor are those below {line if isinstance(line, str) else f'{line:,}'}."
    )
    return lines


def _at_fixed_lines(
    variable: Variable, names: list[str], lines: list[Floats], groups: Groups
) -> list[Block]:
    y = variable.numbers()

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        if not len(rows):
            return _unknown(design, rows, names, NO_ROWS)
        amounts, shares = y[i][rows], shares_of(design, rows)
        found = [_shortfall(amounts, lines[i][rows], shares, _ORDERS[name]) for name in names]
        poor = _is_poor(amounts, lines[i][rows])
        return _with_rates(as_statistic(design, rows, found), names, poor)

    by_group = groups.each(variable.name, [~np.isnan(each) for each in y], estimate)
    return blocks_of(variable, by_group, list(map(Measure, names)), MEASURES)


@dataclass(frozen=True, eq=False)
class _RelativeLine:
    """A share of the median of some rows, with their influence on it.

    Attributes
    ----------
    below
        Each row's influence on the share of the population at or below the median.
    error
        The standard error of that share.
    limits
        The ends of its 95% interval, which is Woodruff's.
    """

    rows: Ints
    value: Functional
    below: Floats
    error: float
    limits: Floats

    @classmethod
    def of(cls, design: Design, rows: Ints, y: Floats, relative: float) -> "_RelativeLine":
        amounts, shares = y[rows], shares_of(design, rows)
        (median,) = _quantiles(amounts, shares, [0.5])
        below = Functional.mean((amounts <= median) * 1.0, shares)
        density = _density(amounts, shares, median)
        slope = -relative / density if density else 0  # it is 0 if no amount differs
        error = float(np.sqrt(np.nan_to_num(as_statistic(design, rows, [below]).variance[0])))
        half = min(_REACH * error, 0.49)
        limits = relative * _quantiles(amounts, shares, [0.5 - half, 0.5 + half])
        value = Functional(relative * median, slope * below.influence)
        return cls(rows, value, below.influence, error, limits)

    def jumps(self, amounts: Floats, shares: Floats) -> Floats:
        """Give each row's influence on a rate through the line, where amounts are heaped.

        The rate is then a step function of the line, with no slope. Its largest step within the
        line's interval is taken as the reach of an error that adds to the rate's own, since a jump
        cannot be relied on to offset that as a slope does.
        """
        rate, *others = (shares @ _is_poor(amounts, x) for x in (self.value.estimate, *self.limits))
        jump = np.abs(np.subtract(others, rate)).max()
        return self.below * (jump / (_REACH * self.error) if self.error else 0)

    def heaping(self, design: Design, rows: Ints, amounts: Floats) -> float:
        """Tell, from 0 to 1, how plainly a tie within the line's reach outweighs a rate's error."""
        line, shares = self.value.estimate, shares_of(design, rows)
        near = np.abs(amounts - line) <= _NEAR * np.abs(self.limits - line).max()
        _, value, counts = np.unique(amounts[near], return_inverse=True, return_counts=True)
        rate = shares @ _is_poor(amounts, line)
        error = np.sqrt(np.maximum(rate * (1 - rate), _ROUNDING) * (shares @ shares))
        sizes = np.interp(np.bincount(value, shares[near]) / error, _OUTWEIGHS, (0, 1))
        return float(np.minimum(sizes, np.interp(counts, _HEAP, (0, 1))).max(initial=0))


def _at_relative_line(
    variable: Variable, names: list[str], relative: float, median_of: str | None, groups: Groups
) -> list[Block]:
    y = variable.numbers()
    present = [~np.isnan(each) for each in y]
    whose = median_of or _implied_population(groups.designs, present)

    @cache
    def shared_line(i: int) -> _RelativeLine:
        design = groups.designs[i]
        counted = present[i] & (design.weights > 0) & (design.in_domain | (whose == "sample"))
        _refuse_too_many(int(counted.sum()), len(groups.levels), len(names))
        return _RelativeLine.of(design, np.flatnonzero(counted), y[i], relative)

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        if not len(rows):
            return _unknown(design, rows, names, NO_ROWS)
        line = (
            _RelativeLine.of(design, rows, y[i], relative) if whose == "group" else shared_line(i)
        )
        if line.value.estimate <= 0:
            reason = "not estimable: the median is not positive"
            return _unknown(design, rows, names, reason)
        heaping = line.heaping(design, rows, y[i][rows]) if "rate" in names else 0
        if heaping and HEAPED not in groups.notes:
            groups.notes.append(HEAPED)
        return _below_relative_line(design, rows, y[i][rows], line, names, heaping)

    by_group = list(groups.each(variable.name, present, estimate))
    note = f"The poor are those below {100 * relative:g}% of {_WHOSE[whose]} median {variable.name}"
    if whose == "sample":  # any other line is an estimate that may be suppressed
        value = np.mean([shared_line(i).value.estimate for i in range(len(y))])
        note += f", which puts the line at {value:,.{0 if value >= 1000 else 2}f}"
    groups.notes.append(f"{note}. The median's own error is counted.")
    return blocks_of(variable, by_group, list(map(Measure, names)), MEASURES)


def _implied_population(designs: list[Design], present: list[Bools]) -> str:
    """Take the whole sample's median, unless a domain leaves it in doubt."""
    for design, known in zip(designs, present, strict=True):
        if (known & (design.weights > 0) & ~design.in_domain).any():
            raise InputError(
                f"With a domain, say whose median sets the line, by "
                f"{argument_and_flag('median_of')}: 'sample', as for children against the national "
                "line; 'domain', as for one country or year in a file of several; or 'group'."
            )
    return "sample"


def _refuse_too_many(rows: int, groups: int, measures: int) -> None:
    if rows * groups * measures > MAX_INFLUENCES:
        raise InputError(
            f"Every row moves a relative line, so {rows:,} rows allow at most "
            f"{MAX_INFLUENCES // (rows * measures):,} groups, not {groups:,}. Ask for some at a "
            "time, with a domain and median_of='sample'; or fix the line."
        )


def _below_relative_line(
    design: Design,
    rows: Ints,
    amounts: Floats,
    line: _RelativeLine,
    names: list[str],
    heaping: float,
) -> Statistic:
    """Estimate one group's measures, which every row behind the line moves."""
    shares, threshold = shares_of(design, rows), line.value.estimate
    places = np.searchsorted(line.rows, rows)
    group_share = design.weights[rows].sum() / design.weights[line.rows].sum()
    parts = []
    for name in names:
        if name == "line":
            parts.append(line.value)
            continue
        order = _ORDERS[name]
        fixed = _shortfall(amounts, threshold, shares, order)
        if order:
            lower = _shortfall(amounts, threshold, shares, order - 1)
            influence = order * (lower.estimate - fixed.estimate) / threshold * line.value.influence
        else:
            smooth = _density(amounts, shares, threshold) * line.value.influence
            influence = smooth + heaping * (line.jumps(amounts, shares) - smooth)
        influence[places] += fixed.influence / group_share
        parts.append(Functional(fixed.estimate, influence))
    found = as_statistic(design, line.rows, parts)
    if len(rows) < len(line.rows):
        # The group's own rows say how well its error is known, as they do for a proportion.
        own = as_statistic(design, rows, [_shortfall(amounts, threshold, shares, 0)])
        found = replace(
            found, group_rows=rows, population=own.population, df=own.df, reason=own.reason
        )
    return _with_rates(found, names, _is_poor(amounts, threshold))


def _with_rates(found: Statistic, names: list[str], poor: Bools) -> Statistic:
    """Count the poor, and give a rate the binomial variance that its interval is set against."""
    binomial = found.estimate * (1 - found.estimate) / len(poor)
    simple = np.where([name == "rate" for name in names], binomial, found.simple_variance)
    return replace(found, simple_variance=simple, counts=np.full(len(names), poor.sum()))


def _unknown(design: Design, rows: Ints, names: list[str], reason: str) -> Statistic:
    found = unknown_statistic(design, rows, len(names), reason)
    return replace(found, counts=np.zeros(len(names), np.intp))


def _shortfall(amounts: Floats, lines: Floats | float, shares: Floats, order: int) -> Functional:
    """Average a power of the shortfall's share of the line, with the line held fixed."""
    shortfalls = np.where(_is_poor(amounts, lines), (1 - amounts / lines) ** order, 0.0)
    return Functional.mean(shortfalls, shares)


def _is_poor(amounts: Floats, lines: Floats | float) -> Bools:
    """Tell who is below the line. Those on it are not, although 0.55 × 100 rounds to above 55."""
    return amounts < lines * (1 - _ROUNDING)


def _quantiles(amounts: Floats, shares: Floats, probabilities: list[float]) -> Floats:
    chosen = np.array(probabilities)
    return Distribution.of(amounts, shares, chosen).inverse(chosen)


def _density(amounts: Floats, shares: Floats, at: float) -> float:
    """Estimate a density by a normal kernel, with Silverman's bandwidth at Kish's sample size."""
    deviation = np.sqrt(shares @ Functional.mean(amounts, shares).influence ** 2)
    low, high = _quantiles(amounts, shares, [0.25, 0.75])
    spread = min(deviation, (high - low) / 1.34) or deviation
    if not spread:
        return 0.0
    bandwidth = 0.9 * spread * (shares @ shares) ** 0.2
    heights = np.exp(-(((amounts - at) / bandwidth) ** 2) / 2)
    return float(shares @ heights / (bandwidth * np.sqrt(2 * np.pi)))
