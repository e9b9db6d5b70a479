"""``Estimates``: descriptive estimates, and the questions that can be asked of them."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, override

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from svybayes.adjust import Function, Quantities
from svybayes.adjust.rubin import rubin_covariance
from svybayes.adjust.shape import t_quantile
from svybayes.answers.contrasts import (
    Comparable,
    Contrast,
    Contrasts,
    WeightedSum,
    group_differences,
    refuse_many,
    sum_by_name_or_level,
)
from svybayes.answers.summaries import COUNTED, FEW_PSUS, FIXED, check_level, on_few_psus, tested
from svybayes.descriptive import comparisons, exact, intervals, layout, suppression, trends
from svybayes.descriptive.blocks import Block, Rows
from svybayes.descriptive.groups import Groups
from svybayes.descriptive.statistics import NO_DF, TIED
from svybayes.errors import InputError
from svybayes.expressions import resolve_name
from svybayes.frames.labelled import value_labels
from svybayes.frames.results import ResultFrame
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.tables import Table
from svybayes.tables.rules import SUPPRESSED, Rules

NO_VARIANCE = "no interval: it does not vary between PSUs"
HEAPED = "many rows share this value, so the interval has no width"
SKEWED = "lengthened on one side, since its PSUs' totals are skewed"
UNBOUNDED = "too few rows to bound this quantile"

# These keep their published intervals, on the design's degrees of freedom.
_UNCORRECTED = ("Total", "Proportion", "Quantile", "Survival")
_CONTRAST_COLUMNS = ["term", "estimate", "design_se", "lower", "upper", "df", "effective_df"]
_FARTHEST = 8.0  # the normal score beyond which a p-value by inversion is below 1e-15
_INTERVALS = {
    "wald": "Student's t",
    "korn_graubard": "Korn–Graubard",
    "logit": "logit",
    "log": "log-scale",
    "fisher": "Fisher's z",
    "woodruff": "Woodruff",
}


class Estimates(Comparable):
    """Descriptive estimates, such as `mean` returns: one for each variable, group and level.

    Attributes
    ----------
    measure : str
        What they are, such as "Mean".
    by : list of str
        The variables that make the groups.
    notes : list of str
        Sentences on the rows that were left out, and on any standardisation or pooling.
    """

    def __init__(
        self,
        measure: str,
        groups: Groups,
        blocks: list[Block],
        interval: str = "wald",
        *,
        level_name: str = "level",
    ) -> None:
        self.measure, self.by = measure, [variable.name for variable in groups.by]
        self.notes = list(dict.fromkeys(groups.notes))
        self._rows, self._groups = Rows(blocks, groups.designs), groups.levels
        self._grouping = groups
        self._names = {each.name: each.label for each in groups.by}
        self._value_labels = {each.name: value_labels(each.values[0]) for each in groups.by}
        self._level_name, self._rules = level_name, Rules()
        # The adjusted interval is Korn and Graubard's, lengthened for any skew among the PSUs.
        self._is_published = interval == "korn_graubard"
        interval = "korn_graubard" if interval == "adjusted" else interval
        self._intervals = np.array([block.interval or interval for block, _ in self._rows.entries])
        self._certainty = exact.exact_notes(self._rows, groups)
        self._exact: Bools = np.isin(self._certainty, [COUNTED, FIXED])
        if len(groups.designs) > 1:
            self.notes.append(
                f"Pooled over {len(groups.designs)} {groups.copies} by Rubin's rules."
            )
            self._intervals = np.where(self._intervals == "woodruff", "wald", self._intervals)

    @cached_property
    @override
    def terms(self) -> list[str]:
        """The name by which a contrast knows each row of the summary."""
        return comparisons.name_terms(self._rows, self._groups)

    def labels(self) -> pd.DataFrame:
        """Say in words what each row of the summary estimates: its variable, group and level."""
        quantiles = self.measure == "Quantile"
        return layout.row_labels(self._rows, self._groups, self._names, quantiles=quantiles)

    @override
    def summary(
        self,
        level: float = 0.95,
        *,
        against: float | None = None,
        moe: bool = False,
        cv: bool = False,
        nchs: bool = False,
    ) -> pd.DataFrame:
        """Tabulate the estimates, with their standard errors and confidence intervals.

        Parameters
        ----------
        level
            The intervals' probability.
        against
            A value to test each estimate against. Its ``p_value`` is below 0.05 just when the 95%
            interval leaves that value out.
        moe, cv
            Whether to add the margin of error, which is half the interval's width, and the
            coefficient of variation, ``design_se / |estimate|``.
        nchs
            Whether to add the verdict of NCHS's standard on each proportion.
        """
        check_level(level)
        q, n = self._corrected[0], self._rows.mean("n")
        lower, upper = self._limits((1 - level) / 2)
        known = np.isin(self._reasons, ["", NO_DF, NO_VARIANCE])
        variance = np.select([self._exact, known], [0, q.design_variance], np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            simple = np.where(q.model_variance > 0, q.model_variance * n / (n - 1), np.nan)
        # The columns are gathered first, since adding each to a frame costs more than its numbers.
        table: dict[str, Any] = {"estimate": q.estimate, "design_se": np.sqrt(variance)}
        table["lower"], table["upper"] = lower, upper
        if moe:
            table["moe"] = (upper - lower) / 2
        if cv:
            table["cv"] = table["design_se"] / np.where(q.estimate == 0, np.nan, np.abs(q.estimate))
        table["df"], table["deff"] = _whole(self._df), variance / simple
        if corrected := self.measure not in _UNCORRECTED:
            inferred = (self._reasons == "") & ~self._exact
            table["effective_df"] = np.where(inferred, q.effective_df, np.nan)
        if count := {"Proportion": "count", "Survival": "at_risk"}.get(self.measure):
            table[count] = _whole(self._rows.mean("counts"))
        table["n"], table["population"] = _whole(n), self._rows.mean("population")
        if against is not None:
            table["p_value"] = self._p_values(against)
        if nchs or self._rules.nchs:
            table["nchs"] = self._nchs()
        remarks = np.select([np.isinf(upper - lower), lower == upper], [UNBOUNDED, HEAPED], "")
        if corrected:
            widened = [FEW_PSUS.format(df) for df in q.effective_df]
            remarks = np.where(on_few_psus(q) | (self._df == 0), widened, "")
        remarks = np.where(
            (self._intervals == "korn_graubard") & (q.skewness != 0), SKEWED, remarks
        )
        remarks = np.where(self._certainty == "", remarks, self._certainty)
        table["note"] = np.where(self._reasons == "", remarks, self._reasons)
        labels = self._rows.label_columns(self._groups, self._level_name)
        labels = {f"{name}_data" if name in table else name: x for name, x in labels.items()}
        return ResultFrame(
            labels | suppression.blanked(table, self._rows, self.measure, self._rules)
        )

    @override
    def contrast(
        self,
        contrasts: Contrasts,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Estimate differences between rows, or other functions of them, using their covariance.

        Parameters
        ----------
        contrasts
            A sum of multiples of `terms`, such as ``"sex[Male] - sex[Female]"``, or
            ``"Male - Female"`` where the levels alone tell the rows apart; or a function of a frame
            that has a column for each term. Several go in a list, or in a dict by name.
            ``"trend(year)"`` is the slope over a variable in `by`, and ``"trend(band, bmi)"``
            scores its levels by their medians of a column.
        level
            The intervals' probability.
        exponentiate
            Whether to report each one's exponential, as for the log of a ratio.
        against
            The value that ``p_value`` tests, such as 1 for a ratio. By default it is no difference.
        """
        against = int(exponentiate) if against is None else against
        table = super().contrast(contrasts, level, exponentiate=exponentiate, against=against)
        return table[[*_CONTRAST_COLUMNS, "p_value", "note"]]

    def _quantities(self) -> Quantities:
        """Give the estimates as a fit's tables take them."""
        return replace(
            self._corrected[0], reasons=[reason or None for reason in self._reasons.tolist()]
        )

    def covariance(self) -> pd.DataFrame:
        """Return the estimates' design covariance, with a row and a column for each term."""
        known = np.flatnonzero(~np.isnan(self._rows.pooled.design_variance))
        refuse_many(len(known))
        whole = np.full((len(self.terms),) * 2, np.nan)
        if len(known):
            within = np.array([each.covariance(known) for each in self._completed])
            estimates = self._rows.collect("estimate")[:, known]
            whole[np.ix_(known, known)] = rubin_covariance(estimates, within)
        return pd.DataFrame(whole, self.terms, self.terms)

    def suppress(
        self,
        *,
        nchs: bool = False,
        min_n: int | None = None,
        min_count: int | None = None,
        max_cv: float | None = None,
        also: ArrayLike | None = None,
    ) -> Self:
        """Return the estimates without those that may not be published.

        No summary, table, figure or contrast of the result has them, and a note says why. Where one
        level of a factor would follow from the others by subtraction, a second is suppressed.

        Parameters
        ----------
        nchs
            Whether to suppress the proportions that fail NCHS's standard of reliability.
        min_n
            The fewest sampled rows in a group: the denominator of a proportion.
        min_count
            The fewest sampled rows that a proportion or a total may count, or that a condition may
            leave out. For other estimates, it applies to the group's rows.
        max_cv
            The largest coefficient of variation, such as 0.3.
        also
            True for any further rows of the summary, such as those that another table suppresses.
        """
        rules = Rules(nchs, min_n, min_count, max_cv)
        summary, kept = self.summary(nchs=nchs), copy(self)
        for cached in ("_df", "_corrected", "_reasons", "_completed"):
            vars(kept).pop(cached, None)
        kept._rows = suppression.suppressed_rows(self._rows, summary, self.measure, rules, also)
        kept._exact = self._exact & ~np.isnan(kept._rows.pooled.estimate)
        kept._rules = self._rules | rules
        return kept

    def table(
        self,
        level: float = 0.95,
        *,
        across: str | None = None,
        columns: str | Sequence[str] | None = None,
        digits: int | None = None,
        nchs: bool = False,
    ) -> Table:
        """Lay the estimates out for a paper, with proportions as percentages.

        Parameters
        ----------
        level
            The intervals' probability.
        across
            What goes across the top of a wide table: a variable in `by`, such as the year;
            ``"level"``, for a factor's levels or the quantiles; or ``"variable"``.
        columns
            Any of ``"estimate"``, ``"estimate (ci)"``, ``"estimate (se)"``, ``"se"``, ``"moe"``,
            ``"cv"``, ``"count"``, ``"n"`` and ``"population"``, the weighted count. By default, n,
            the estimate with its interval, and its standard error; in a wide table, the second.
        digits
            The number of decimals. By default it suits the intervals' widths.
        nchs
            Whether to `suppress` the proportions that fail NCHS's standard.
        """
        summary = (self.suppress(nchs=True) if nchs else self).summary(level, moe=True, cv=True)
        kinds = " or ".join(_INTERVALS[kind] for kind in dict.fromkeys(self._intervals))
        method = f"Intervals are {kinds} intervals."
        is_skewed = (self._intervals == "wald") & (self._corrected[0].skewness != 0)
        if (is_skewed & (summary["upper"] > summary["lower"])).any():
            method += " Where the errors are skewed, one side is lengthened."
        notes = [*self._context(), *self.notes, method]
        words = layout.Layout(summary, self.labels(), self._names, self.measure, level)
        table = words.table(across, columns, digits, notes)
        if how := self._grouping.standardised:
            return table.titled(f"{table.title or 'Estimates'}, {how}")
        return table

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def _context(self) -> list[str]:
        return layout.domain_note(self._rows.designs[0])

    @cached_property
    def _df(self) -> Floats:
        return np.where(self._rows.collect("df").min(axis=0) > 0, self._rows.pooled.df, 0)

    @cached_property
    def _corrected(self) -> tuple[Quantities, list[str]]:
        """The pooled estimates, corrected for few PSUs; and why any of them has no interval."""
        rows = self._rows
        reasons = [[each.reason_for(j) for each in block.copies] for block, j in rows.entries]
        factors, own_df = np.ones((len(rows.designs), len(reasons))), rows.collect("df")
        skews, is_binomial = np.zeros(factors.shape), self._intervals == "korn_graubard"
        for i in range(len(rows.designs)):
            terms = comparisons.EstimateTerms(rows, i)
            if is_binomial.any() and not self._is_published:
                shares = np.flatnonzero((terms.scales > 0) & is_binomial).tolist()
                for k, skewness in terms.skewness_of_psus(shares).items():
                    skews[i, k] = skewness
            if self.measure in _UNCORRECTED:
                continue
            varying = np.flatnonzero((terms.scales > 0) & ~is_binomial)
            # The working model can see degrees of freedom where PSUs less strata give none.
            chosen = [k for k in varying.tolist() if reasons[k][i] in ("", NO_DF)]
            for k, found in terms.few_psus(chosen).items():
                factors[i, k], own_df[i, k] = found.factor, found.df
                # An interval on another scale has that scale's skew.
                skews[i, k] = found.skewness * (self._intervals[k] == "wald")
                reasons[k][i] = found.reason or ""
        pooled = rows.corrected(factors, own_df, skews)
        return pooled, [next(filter(None, x), "") for x in reasons]

    @cached_property
    def _reasons(self) -> "np.ndarray[tuple[int], np.dtype[np.str_]]":
        """Why each row has no interval, or nothing."""
        found, variance = np.array(self._corrected[1]), self._rows.pooled.design_variance
        open_ = (found == "") & ~np.isin(self._intervals, ["korn_graubard", "woodruff"])
        found = np.where(open_ & np.isnan(variance), f"no interval: {UNBOUNDED}", found)
        found = np.where(open_ & (variance == 0) & ~self._is_heaped, NO_VARIANCE, found)
        return np.where(self._exact, "", found)

    @cached_property
    def _is_heaped(self) -> Bools:
        entries = self._rows.entries
        return np.array([any(j in each.incomparable for each in b.copies) for b, j in entries])

    @cached_property
    @override
    def _completed(self) -> list[comparisons.EstimateTerms]:
        q = self._rows.pooled
        # A total that no PSU moves is taken as known too. Elsewhere, no variance is no information.
        fixed: Bools = (q.estimate != 0) & (self.measure == "Total") & (q.design_variance == 0)
        fixed |= self._exact & ~np.isnan(q.design_variance)
        reasons = np.where(fixed & (self._reasons == NO_VARIANCE), "", self._reasons)
        reasons = np.where((reasons == "") & ~fixed & self._is_heaped, TIED, reasons)
        silent = (reasons == "") & ~fixed & ~(q.design_variance > 0)
        reasons = np.where(silent, "it has no standard error", reasons)
        worded = [
            reason and f"not estimable: for {term}, {reason.split(': ')[-1]}"
            for term, reason in zip(self.terms, reasons, strict=True)
        ]
        return [
            comparisons.EstimateTerms(self._rows, i, worded) for i in range(len(self._rows.designs))
        ]

    @override
    def _most_df(self, used: Ints) -> float:
        # `_completed` would first correct every group for few PSUs, which a refusal need not await.
        copies = range(len(self._rows.designs))
        return min(comparisons.EstimateTerms(self._rows, i).df(used) for i in copies)

    @override
    def _sum(self, text: str) -> WeightedSum:
        labels = pd.DataFrame(self._rows.label_columns(self._groups, "level"))
        return sum_by_name_or_level(text, self.terms, labels, self._value_labels)

    @override
    def _rows_of(self, label: str, contrast: Contrast) -> Mapping[str, WeightedSum | Function]:
        text = contrast if isinstance(contrast, str) else ""
        slopes = trends.trend_sums(text, self._rows, self._grouping, self.terms)
        named = {label + slope.text.removeprefix(text): slope for slope in slopes}
        return named or super()._rows_of(label, contrast)

    @override
    def _several(self, text: str) -> list[WeightedSum] | None:
        if slopes := trends.trend_sums(text, self._rows, self._grouping, self.terms):
            return slopes
        if (name := resolve_name(text, self._groups.columns)) is None:
            return None
        entries, are_shares = self._rows.entries, self.measure == "Proportion"
        labels = self._groups.iloc[[block.group for block, _ in entries]]
        labels = labels.assign(**{" estimate": [f"{block.name} {j}" for block, j in entries]})
        is_last = np.array([0 < j == len(block.shown) - 1 for block, j in entries])
        return group_differences(self.terms, labels, name, is_last & are_shares)

    @override
    def _has_own_interval(self, place: int) -> bool:
        return bool(self._intervals[place] != "wald" or self._exact[place])

    def _sizes(self) -> tuple[Floats, Floats, Floats]:
        """Give each proportion's effective sample size, its rows, and the most that the first is.

        A simple random sample of a fraction f of the population counts as n / (1 − f) rows.
        """
        q, n = self._rows.pooled, self._rows.mean("n")
        effective = intervals.effective_size(q.design_variance, q.model_variance, n)
        return effective, n, n / np.maximum(1 - self._sampling_fractions, 1e-9)

    @cached_property
    def _sampling_fractions(self) -> Floats:
        """Each row's share of its population that was sampled, as far as `fpc` tells."""
        design = self._rows.designs[0]
        if design.settings()["fpc"] is None:
            return np.zeros(len(self._rows.entries))

        def of(rows: Ints) -> float:
            squares = design.weights[rows] ** 2  # each row's part in the variance goes with this
            if not len(rows):
                return 0
            return float(squares @ design.sampling_fractions(rows) / squares.sum())

        return np.array([of(block.copies[0].described) for block, _ in self._rows.entries])

    def _limits(self, tail: Floats | float) -> tuple[Floats, Floats]:
        """Give each row's interval, with this probability beyond each end."""
        q, limits = self._corrected[0], np.full((2, len(self._intervals)), np.nan)
        reach = -t_quantile(q.effective_df, tail)
        for kind in set(self._intervals):
            if kind == "korn_graubard":
                effective, n, most = self._sizes()
                found = intervals.korn_graubard(
                    q.estimate, effective, n, q.df, tail, most, q.skewness
                )
            elif kind == "woodruff":
                found = self._woodruff(reach)
            elif kind == "wald":
                found = q.at(-reach), q.at(reach)
            else:
                found = intervals.transformed(kind, q.estimate, reach * np.sqrt(q.variance))
            limits = np.where(self._intervals == kind, found, limits)
        if self._is_heaped.any():  # no t interval holds there, even after pooling imputations
            limits = np.where(self._is_heaped, self._woodruff(reach), limits)
        limits = np.where(self._reasons == "", limits, np.nan)
        lower, upper = np.where(self._exact, q.estimate, limits)
        return lower, upper

    def _woodruff(self, reach: Floats) -> tuple[Floats, Floats]:
        """Give Woodruff's limits; with imputations, the outermost of them."""
        limits = np.full((2, len(reach)), np.nan)
        for i, (block, j) in enumerate(self._rows.entries):
            if known := [each.distribution for each in block.copies if each.distribution]:
                lower, upper = np.array([each.limits(reach[i]) for each in known])[:, :, j].T
                limits[:, i] = lower.min(), upper.max()
        return limits[0], limits[1]

    def _p_values(self, against: float) -> Floats:
        """Find the level at which each interval just reaches a value, by bisection."""
        by_t = tested(self._corrected[0], against)["p_value"]
        near, far = np.zeros(len(by_t)), np.full(len(by_t), _FARTHEST)
        for _ in range(40 if (self._intervals != "wald").any() or self._is_heaped.any() else 0):
            middle = (near + far) / 2
            lower, upper = self._limits(ndtr(-middle))
            holds = (lower <= against) & (against <= upper)
            near, far = np.where(holds, near, middle), np.where(holds, middle, far)
        found = np.where((self._intervals == "wald") & ~self._is_heaped, by_t, 2 * ndtr(-far))
        return np.where((self._reasons == "") & ~self._exact, found, np.nan)

    def _nchs(self) -> list[str]:
        if self.measure != "Proportion":
            raise InputError("NCHS's standard is for proportions. Estimate them with proportion.")
        effective, n, most = self._sizes()
        flags = intervals.nchs_flags(self._rows.pooled.estimate, effective, n, self._df, most)
        notes = pd.Series(self._reasons)
        flags = np.where(notes.str.startswith(SUPPRESSED), "suppress", flags)
        return [str(flag) for flag in np.where(self._exact, "", flags)]


def _whole(values: Floats) -> Floats:
    """Return counts as integers, unless pooling imputations has made them fractions."""
    return values if (values % 1).any() else values.astype(int)
