"""``mean``, ``proportion``, ``total``, ``ratio`` and ``quantile``."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from svybayes.descriptive import statistics
from svybayes.descriptive.blocks import Block
from svybayes.descriptive.estimates import Estimates
from svybayes.descriptive.groups import Designs, Domain, Groups, Names
from svybayes.descriptive.measures.replication import replicated_quantiles, with_replicates
from svybayes.descriptive.populations import scaled_totals, totals_notes
from svybayes.descriptive.standard import Standard, Standardise
from svybayes.descriptive.statistics import Statistic
from svybayes.descriptive.variables import Factor, Variable
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import listed
from svybayes.inference.sample import PlausibleValues
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey import Design
from svybayes.survey.columns import choice
from svybayes.survey.grouping import members

MAX_LEVELS = 500


def mean(
    variables: Names,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    standardise: Standardise | None = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate population means.

    Parameters
    ----------
    variables
        A column or an expression, or a list of them. Each uses the rows in which it is not missing.
    design
        The sample's design, or a list with one for each imputation.
    by
        The columns or expressions that make the groups.
    domain
        The subpopulation, as in `Design.subset`.
    standardise
        A standard population over which to average, such as ``{"sex": {"F": 0.51, "M": 0.49}}``
        or ``{"age": us_standard_2000([20, 40, 60])}``.
    plausible_values
        For a name, the columns that stand for it in turn.

    Examples
    --------
    >>> sb.mean("BMXBMI", design, by="sex", domain="age >= 20").summary()
    """
    groups = Groups.of(variables, design, by, domain, plausible_values)
    standard = Standard.of(standardise, groups)
    blocks = [
        block
        for each in read_variables(variables, groups)
        for block in ratios_of(
            each.name, each.label_as_number, each.numbers(), None, groups, standard, [each.name]
        )
    ]
    return Estimates("Mean", groups, blocks)


def proportion(
    variables: Names,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    standardise: Standardise | None = None,
    interval: str = "adjusted",
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate the share of the population that meets a condition, or is at a factor's levels.

    A condition, or a column of 0 and 1, gives one proportion. Any other variable gives one for
    each of its values. The other arguments are those of `mean`.

    Parameters
    ----------
    interval : {"adjusted", "korn_graubard", "logit", "wald"}
        Korn and Graubard's interval has an upper limit even when no row meets the condition. The
        default is theirs, but where a few PSUs hold most of the cases, one side is lengthened and a
        note says so. ``"korn_graubard"`` is never lengthened, and is exactly as NCHS computes it.

    Examples
    --------
    >>> sb.proportion("BMXBMI >= 30", design, by="sex").summary(nchs=True)
    """
    interval = choice(interval, ["adjusted", "korn_graubard", "logit", "wald"], "interval")
    groups = Groups.of(variables, design, by, domain, plausible_values)
    standard = Standard.of(standardise, groups)
    blocks = [
        block
        for variable in read_variables(variables, groups)
        for block in proportions_of(variable, groups, standard)
    ]
    return Estimates("Proportion", groups, blocks, interval)


def total(
    variables: Names,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate population totals: of a number, of those who meet a condition, or of each level.

    ``total("1", design)`` is the population's size. The arguments are those of `mean`. Rows with
    a missing value add nothing, so a total falls short by their share. After `pool_cycles`, a
    total is an average over the cycles that its group and domain name.
    """
    groups = Groups.of(variables, design, by, domain, plausible_values)
    blocks = [
        block for each in read_variables(variables, groups) for block in _totals(each, groups)
    ]
    groups.notes += totals_notes(groups.populations[0])
    return Estimates("Total", groups, blocks)


def ratio(
    numerators: Names,
    denominator: str,
    design: Designs,
    *,
    by: Names | None = None,
    domain: Domain = None,
    standardise: Standardise | None = None,
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate the ratio of each numerator's total to the denominator's, in the rows with both.

    The other arguments are those of `mean`.
    """
    if not isinstance(denominator, str):
        raise InputError("Give one denominator, as in ratio('wages', 'income', design).")
    both = [*as_names(numerators, "The numerators"), denominator]
    groups = Groups.of(both, design, by, domain, plausible_values)
    standard, below = Standard.of(standardise, groups), groups.variable(denominator)
    blocks = []
    for above in read_variables(numerators, groups):
        name, label = (
            f"{above.name} / {below.name}",
            f"{above.label_as_number} / {below.label_as_number}",
        )
        y, x, sources = above.numbers(), below.numbers(), [above.name, below.name]
        blocks += ratios_of(name, label, y, x, groups, standard, sources)
    return Estimates("Ratio", groups, blocks)


def quantile(
    variables: Names,
    design: Designs,
    probabilities: float | Sequence[float] = 0.5,
    *,
    by: Names | None = None,
    domain: Domain = None,
    interval: str = "woodruff",
    plausible_values: PlausibleValues | None = None,
) -> Estimates:
    """Estimate quantiles, by default the median, with Woodruff's intervals.

    A quantile is the least value with at least that share of the weight at or below it. The
    other arguments are those of `mean`.

    Parameters
    ----------
    probabilities
        One or several, each between 0 and 1.
    interval : {"woodruff", "replicated"}
        ``"replicated"`` takes the standard error from the quantile in each replicate, as PISA's
        reports do, and gives a *t* interval. Replicates are made if need be, as in `statistic`.
    """
    given = np.ravel(probabilities)
    if given.dtype.kind != "f" or not given.size or not ((given > 0) & (given < 1)).all():
        raise InputError(
            f"Quantiles lie between 0 and 1, such as [0.25, 0.5]; not {listed(given.tolist())}."
        )
    distinct = list(dict.fromkeys(given.tolist()))
    replicated = choice(interval, ["woodruff", "replicated"], "interval") == "replicated"
    design, notes = with_replicates(design) if replicated else (design, [])
    groups = Groups.of(variables, design, by, domain, plausible_values)
    method = replicated_quantiles if replicated else statistics.quantiles
    blocks = [
        block
        for variable in read_variables(variables, groups)
        for block in quantiles_of(variable, groups, distinct, method)
    ]
    groups.notes += notes
    return Estimates(
        "Quantile", groups, blocks, "wald" if replicated else "woodruff", level_name="quantile"
    )


def read_variables(variables: Names, groups: Groups) -> list[Variable]:
    """Read one variable or several."""
    if not (texts := as_names(variables, "The variables")):
        raise InputError("Name at least one variable.")
    return [groups.variable(text) for text in dict.fromkeys(texts)]


def ratios_of(
    name: str,
    label: str,
    y: list[Floats],
    x: list[Floats] | None,
    groups: Groups,
    standard: Standard,
    sources: list[str] | None = None,
) -> list[Block]:
    """Estimate each group's ratio of `y` to `x`; with no `x`, its mean."""
    present = _present(y if x is None else [a + b for a, b in zip(y, x, strict=True)])

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        below, cells = None if x is None else x[i][rows], standard.cells_of(i, rows)
        return statistics.ratio(design, rows, y[i][rows], below, cells, standard.shares)

    return _blocks(name, label, groups, present, estimate, sources=sources)


def proportions_of(
    variable: Variable, groups: Groups, standard: Standard, factor: Factor | None = None
) -> list[Block]:
    """Estimate each group's proportions: at every level, or where a binary variable is true."""
    if binary := factor is None and variable.is_binary:
        codes = [np.nan_to_num(x, nan=-1).astype(np.intp) for x in variable.numbers()]
        factor = Factor([False, True], codes)
    factor = factor or few_levels(variable, keep_unused=True)

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        codes, cells = factor.codes[i][rows], standard.cells_of(i, rows)
        return statistics.proportions(
            design, rows, codes, len(factor.levels), cells, standard.shares
        )

    present = [codes >= 0 for codes in factor.codes]
    shown: dict[int, Any] = {1: None} if binary else dict(enumerate(factor.levels))
    label = variable.label_as_number if binary else variable.label
    return _blocks(variable.name, label, groups, present, estimate, shown, [variable.name])


def quantiles_of(
    variable: Variable,
    groups: Groups,
    probabilities: list[float],
    method: Callable[[Design, Ints, Floats, Floats], Statistic] = statistics.quantiles,
) -> list[Block]:
    """Estimate each group's quantiles."""
    y = variable.numbers()

    def estimate(i: int, design: Design, rows: Ints) -> Statistic:
        return method(design, rows, y[i][rows], np.array(probabilities))

    shown = dict(enumerate(probabilities))
    return _blocks(variable.name, variable.label, groups, _present(y), estimate, shown)


def few_levels(variable: Variable, *, keep_unused: bool = False) -> Factor:
    """Read a factor, refusing what is plainly a measurement."""
    factor = variable.factor(keep_unused=keep_unused)
    if len(factor.levels) > MAX_LEVELS:
        raise InputError(
            f"{variable.name!r} has {len(factor.levels):,} values, and the limit for a factor is "
            f"{MAX_LEVELS}. Give a condition on it, or put it in bands with cut()."
        )
    return factor


def _totals(variable: Variable, groups: Groups) -> list[Block]:
    if not variable.is_factor:
        y = variable.numbers()

        def total(i: int, design: Design, rows: Ints) -> Statistic:
            scale = groups.scale(i, rows, counted=[variable.name])
            return scaled_totals(statistics.total(design, rows, y[i][rows]), np.array([scale]))

        label = "Population" if variable.label == "1" else variable.label_as_number
        return _blocks(variable.name, label, groups, _present(y), total, sources=[variable.name])
    variable.refuse_numbers_as_text()
    factor = few_levels(variable, keep_unused=True)

    def count(i: int, design: Design, rows: Ints) -> Statistic:
        codes, size = factor.codes[i][rows], len(factor.levels)
        found = statistics.counts(design, rows, codes, size)
        if not groups.populations[i].nouns:
            return found
        scales = [
            groups.scale(i, rows[own], level_of=[variable.name]) for own in members(codes, size)
        ]
        return scaled_totals(found, np.array(scales))

    present, shown = [codes >= 0 for codes in factor.codes], dict(enumerate(factor.levels))
    return _blocks(variable.name, variable.label, groups, present, count, shown, [variable.name])


def _present(values: list[Floats]) -> list[Bools]:
    return [~np.isnan(each) for each in values]


def _blocks(
    name: str,
    label: str,
    groups: Groups,
    present: list[Bools],
    estimate: Callable[[int, Design, Ints], Statistic],
    shown: dict[int, Any] | None = None,
    sources: list[str] | None = None,
) -> list[Block]:
    found = enumerate(groups.each(name, present, estimate))
    return [
        Block(name, label, group, copies, shown or {0: None}, sources) for group, copies in found
    ]
