"""``table_one``: the characteristics of a population, overall and by group."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from svybayes.descriptive import layout
from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.estimators import few_levels, proportions_of, ratios_of, read_variables
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.intervals import Distribution
from svybayes.descriptive.rao_scott import independence
from svybayes.descriptive.standard import Standard
from svybayes.descriptive.variables import Factor, Variable
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_flag
from svybayes.inference.sample import PlausibleValues
from svybayes.numerics.arrays import Bools, Floats
from svybayes.tables import Table, bracketed, check_digits, decimals_for, fixed, p_value

MAX_COLUMNS = 30

_QUARTILES = np.array([0.5, 0.25, 0.75])


def table_one(
    variables: Names,
    design: Designs,
    *,
    by: str | None = None,
    domain: Domain = None,
    median: Names | None = None,
    tests: bool = True,
    smd: bool = True,
    se: bool = False,
    weighted_counts: bool = False,
    digits: int | None = None,
    plausible_values: PlausibleValues | None = None,
) -> Table:
    """Make a paper's Table 1, under the variables' labels.

    A factor has its counts and weighted percentages, and a number its weighted mean and standard
    deviation. Write ``C(x)`` for a factor that is coded by numbers.

    Parameters
    ----------
    variables
        The columns or expressions, in order.
    by
        The variable whose levels make the columns.
    median
        The numbers that are to have their median and quartiles instead.
    tests, smd
        Whether to compare the groups by design-based tests, and by standardised mean differences.
    se
        Whether means and percentages have their standard errors in brackets, in place of standard
        deviations and counts.
    weighted_counts
        Whether the counts are of the population, and not of the sample.
    digits
        The number of decimals. By default it suits each variable's spread.
    design, domain, plausible_values
        As in `mean`.

    Examples
    --------
    >>> sb.table_one(["age", "sex", "income"], design, by="smokes", median="income")
    """
    for name, flag in {
        "tests": tests,
        "smd": smd,
        "se": se,
        "weighted_counts": weighted_counts,
    }.items():
        check_flag(flag, name)
    check_digits(digits)
    medians = as_names(median, "median")
    texts = [*as_names(variables, "The variables"), *medians]
    groups = Groups.of(texts, design, by, domain, plausible_values)
    if len(groups.by) > 1 or len(groups.levels) > MAX_COLUMNS:
        raise InputError(f"by must be one variable, with at most {MAX_COLUMNS} levels.")
    listed = read_variables(texts, groups)
    columns = _Columns(groups, tests and len(groups.levels) > 1, se, weighted_counts)
    described = [columns.describe(variable, variable.name in medians) for variable in listed]
    return _laid_out(described, columns, smd and len(groups.levels) > 1, digits)


@dataclass(frozen=True, eq=False)
class _Described:
    """A variable's lines of the table.

    Attributes
    ----------
    statistic
        What its cells hold, such as "mean (SD)".
    levels
        Each line's level; None for a variable that needs only one line.
    numbers
        The numbers of each line and column, named by `parts`.
    """

    variable: Variable
    statistic: str
    levels: list[Any]
    parts: tuple[str, ...]
    numbers: Floats
    missing: float
    p_value: float
    smd: float


class _Columns:
    """The rows behind each column: the whole domain, then each group."""

    def __init__(self, groups: Groups, tests: bool, se: bool, weighted_counts: bool) -> None:
        self.se, self.weighted_counts = se, weighted_counts
        self.groups, self.tests, self.notes = groups, tests, list(groups.notes)
        self.members = [
            [np.flatnonzero(eligible), *(members if groups.by else [])]
            for eligible, members in zip(groups.eligible, groups.members, strict=True)
        ]

    def describe(self, variable: Variable, median: bool) -> _Described:
        if median or not (variable.is_factor or variable.is_binary):
            return self._number(variable, median)
        variable.refuse_numbers_as_text()
        factor = few_levels(variable)
        size = len(factor.levels)

        def counted(codes: Any, weights: Floats) -> Floats:
            totals = np.bincount(codes, weights, size)
            shares = totals / totals.sum() if len(codes) else np.nan * totals
            return np.column_stack([np.bincount(codes, minlength=size), 100 * shares])

        present = [codes >= 0 for codes in factor.codes]
        numbers = self._averaged(counted, factor.codes, present).swapaxes(0, 1)
        if self.weighted_counts:
            for level in range(size):
                at_level = [codes == level for codes in factor.codes]
                numbers[level, :, 0] = self._populations(at_level, present, [variable.name])
        shares = numbers[:, 1:, 1].T / 100
        spreads = [np.diag(p) - np.outer(p, p) for p in shares]
        p = self._rao_scott(factor) if self.tests else np.nan
        levels, statistic, parts = factor.levels, "n (%)", ("count", "percent")
        if self.se:
            errors = self._errors(partial(proportions_of, variable, factor=factor))
            numbers = np.dstack([numbers[:, :, 1], 100 * errors.reshape(-1, size).T])
            statistic, parts = "% (SE)", ("percent", "se")
        if variable.is_binary:
            numbers, levels = numbers[-1:] * bool(levels[-1]), [None]
        rest = self._missing(present), p, _standardised_difference(shares, spreads)
        return _Described(variable, statistic, levels, parts, numbers, *rest)

    def _number(self, variable: Variable, median: bool) -> _Described:
        y = variable.numbers()
        present = [~np.isnan(each) for each in y]
        if not all((a & b).any() for a, b in zip(present, self.groups.eligible, strict=True)):
            raise InputError(f"{variable.name!r} is missing in every row of the domain.")
        numbers = moments = self._averaged(_mean_and_sd, y, present)
        statistic, parts = "mean (SD)", tuple[str, ...](("mean", "sd"))
        if median:
            statistic, parts = "median (Q1, Q3)", ("median", "q1", "q3")
            numbers = self._averaged(_quartiles, y, present)
        elif self.se:
            statistic, parts = "mean (SE)", ("mean", "se")
            errors = self._errors(partial(ratios_of, variable.name, "", y, None))
            numbers = np.column_stack([moments[:, 0], errors])
        p = self._wald(variable, self._ranks(y) if median else y) if self.tests else np.nan
        smd = _standardised_difference(moments[1:, :1], moments[1:, 1:, None] ** 2)
        return _Described(
            variable, statistic, [None], parts, numbers[None], self._missing(present), p, smd
        )

    def sizes(self) -> Floats:
        """Count each column's rows, or the population that they stand for."""
        if self.weighted_counts:
            return self._populations(self.groups.eligible, self.groups.eligible, [])
        return np.mean([list(map(len, members)) for members in self.members], axis=0)

    def _populations(
        self, marked: list[Bools], present: list[Bools], level_of: list[str]
    ) -> Floats:
        """Estimate how many in each column's population are like the marked rows."""
        totals = np.zeros((len(self.members), len(self.members[0])))
        for i, design in enumerate(self.groups.designs):
            for column, members in enumerate(self.members[i]):
                if len(rows := members[marked[i][members]]):
                    groups = self.groups if column else self._overall
                    scale = groups.scale(i, rows, present[i], level_of=level_of)
                    totals[i, column] = scale * design.weights[rows].sum()
        return totals.mean(axis=0)

    @cached_property
    def _overall(self) -> Groups:
        """The rows of the first column, as one group."""
        groups = Groups(self.groups.designs, [])
        for variable in self.groups.by:
            groups.leave_out(variable, [codes >= 0 for codes in variable.factor().codes])
        groups.members = [members[:1] for members in self.members]
        return groups

    def _errors(self, estimate: Callable[[Groups, Standard], list[Block]]) -> Floats:
        """Give the standard errors of some estimates, overall and then in each group."""
        errors = []
        for groups in [self._overall, self.groups] if self.groups.by else [self.groups]:
            blocks = estimate(groups, Standard.of(None, groups))
            errors += list(Estimates("Mean", groups, blocks).summary()["design_se"])
        return np.array(errors)

    def _averaged(self, summarise: Any, values: list[Any], present: list[Any]) -> Floats:
        """Summarise each column's values, and average over the imputations."""
        found = []
        for i, design in enumerate(self.groups.designs):
            kept = (rows[present[i][rows]] for rows in self.members[i])
            found.append([summarise(values[i][rows], design.weights[rows]) for rows in kept])
        return np.mean(found, axis=0)

    def _missing(self, present: list[Any]) -> float:
        pairs = zip(present, self.members, strict=True)
        return float(np.mean([np.count_nonzero(~own[rows[0]]) for own, rows in pairs]))

    def _ranks(self, y: list[Floats]) -> list[Floats]:
        """Replace values by their estimated mid-ranks in the population, as Lumley and Scott do."""
        found = []
        for values, design, (rows, *_) in zip(y, self.groups.designs, self.members, strict=True):
            rows, ranks = rows[~np.isnan(values[rows])], np.full(len(values), np.nan)
            places = np.unique(values[rows], return_inverse=True)[1]
            tied = np.bincount(places, design.weights[rows])
            ranks[rows] = ((np.cumsum(tied) - tied / 2) / tied.sum())[places]
            found.append(ranks)
        return found

    def _wald(self, variable: Variable, y: list[Floats]) -> float:
        blocks = ratios_of(variable.name, "", y, None, self.groups, Standard.of(None, self.groups))
        blocks = [block for block in blocks if all(each.n for each in block.copies)]
        try:
            return Estimates("Mean", self.groups, blocks).joint_test(self.groups.by[0].name).p_value
        except InputError:  # the table's notes say what a dash means
            return np.nan

    def _rao_scott(self, factor: Factor) -> float:
        rows = [members[0] for members in self.members]
        return independence(self.groups.designs, rows, factor, self.groups.by[0].factor()).p_value


def _mean_and_sd(values: Floats, weights: Floats) -> Floats:
    if not len(values):
        return np.full(2, np.nan)
    mean, n = np.average(values, weights=weights), len(values)
    variance = np.average((values - mean) ** 2, weights=weights)
    return np.array([mean, np.sqrt(variance * n / (n - 1)) if n > 1 else np.nan])


def _quartiles(values: Floats, weights: Floats) -> Floats:
    if not len(values):
        return np.nan * _QUARTILES
    return Distribution.of(values, weights, _QUARTILES).inverse(_QUARTILES)


def _standardised_difference(means: Floats, spreads: Any) -> float:
    """Average, over pairs of groups, the Mahalanobis distance under their mean covariance."""
    distances = []
    known = [i for i in range(len(means)) if np.isfinite(spreads[i]).all()]
    for a, b in combinations(known, 2):
        gap, spread = means[a] - means[b], (spreads[a] + spreads[b]) / 2
        solved = np.linalg.pinv(spread, rtol=1e-12, hermitian=True) @ gap
        # Groups that share no level differ in a direction in which neither varies.
        apart = not np.allclose(spread @ solved, gap, atol=1e-9)
        distances.append(np.inf if apart else np.sqrt(max(gap @ solved, 0)))
    return float(np.mean(distances)) if distances else np.nan


def _laid_out(
    described: list[_Described], columns: _Columns, smd: bool, digits: int | None
) -> Table:
    groups = columns.groups
    levels = [str(x) for x in groups.levels.iloc[:, 0].astype(object)] if groups.by else []
    names = ["Overall", *levels]
    extras = {
        "Missing": any(each.missing for each in described),
        "P": columns.tests,
        "SMD": smd,
    }
    added = [name for name, wanted in extras.items() if wanted]
    rows, indented, records = [], [], []
    for each in described:
        beside = {
            "Missing": fixed(each.missing, 0),
            "P": p_value(each.p_value),
            "SMD": fixed(each.smd),
        }
        lines, label = (
            list(_cells(each, digits)),
            f"{each.variable.label_as_number}, {each.statistic}",
        )
        first = lines.pop() if each.levels == [None] else [""] * len(names)
        rows.append([label, *first, *(beside[name] for name in added)])
        for level, cells in zip(each.levels, lines, strict=False):
            indented.append(len(rows))
            rows.append([str(level), *cells, *[""] * len(added)])
        records += [
            {"variable": each.variable.name, "level": level, "group": name}
            | dict(zip(each.parts, numbers, strict=True))
            | {"missing": each.missing, "p_value": each.p_value, "smd": each.smd}
            for level, line in zip(each.levels, each.numbers, strict=True)
            for name, numbers in zip(names, line, strict=True)
        ]
    symbol, sizes = "N" if columns.weighted_counts else "n", columns.sizes()
    headings = [f"{x}\n({symbol} = {size:,.0f})" for x, size in zip(names, sizes, strict=True)]
    spanners = ["", "", *[groups.by[0].label] * len(levels), *[""] * len(added)] if levels else []
    notes = list(_notes(described, columns, smd))
    data = pd.DataFrame(records)
    table = Table(["", *headings, *added], rows, indented, spanners, notes=notes, data=data)
    return table.with_footnotes()


def _cells(each: _Described, digits: int | None) -> Iterator[list[str]]:
    if "percent" in each.parts:
        usual = 1
    elif each.parts[0] == "median":
        usual = decimals_for(np.ptp(each.numbers[0, 0]) / 5, 1)
    else:
        usual = decimals_for(each.numbers[0, 0, 1] * (2 if "se" in each.parts else 1 / 4), 1)
    decimals = [0 if x == "count" else usual if digits is None else digits for x in each.parts]
    for line in each.numbers:
        yield [bracketed(*map(fixed, cell, decimals)) for cell in line]


def _notes(described: list[_Described], columns: _Columns, smd: bool) -> Iterator[str]:
    if columns.weighted_counts:
        yield "All is weighted, apart from counts of missing values, which are left out."
    else:
        yield "Counts are of the sample. The rest is weighted, and leaves out missing values."
    yield from layout.domain_note(columns.groups.designs[0])
    yield from columns.notes
    if (count := len(columns.members)) > 1:
        yield f"Averaged over {count} {columns.groups.copies}; tests are pooled by Rubin's rules."
    if columns.tests:
        methods = {
            "mean": "Wald test for means",
            "median": "Wald test of ranks for medians",
            "percent": "Rao–Scott test for percentages",
        }
        parts = (part for each in described for part in each.parts if part in methods)
        tests = "; ".join(methods[part] for part in dict.fromkeys(parts))
        yield f"P: design-based {tests}."
        if any(np.isnan(each.p_value) for each in described):
            yield "A test is left out where a group has too few PSUs or no variation."
    if smd:
        pairs = ", averaged over pairs of groups" if len(columns.groups.levels) > 2 else ""
        yield f"SMD: absolute standardised mean difference{pairs}."
