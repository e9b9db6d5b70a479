"""``Estimates``: descriptive estimates, and the questions that can be asked of them."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.adjust.quantities import t_quantile
from svybayes.answers.contrasts import Contrasts, JointTest
from svybayes.answers.summaries import COUNTED, FEW_PSUS, FIXED, check_level, on_few_psus
from svybayes.descriptive import comparisons, exact, intervals, layout, suppression
from svybayes.descriptive.blocks import Block, Rows
from svybayes.descriptive.groups import Groups
from svybayes.descriptive.statistics import NO_DF
from svybayes.errors import InputError
from svybayes.numerics.arrays import Bools, Floats
from svybayes.tables import Table

NO_VARIANCE = "no interval: it does not vary between PSUs"
HEAPED = "many rows share this value, so the interval has no width"
UNBOUNDED = "too few rows to bound this quantile"

_LEVELS = {"Quantile": "quantile", "Survival": "time"}
_INTERVALS = {
    "wald": "Student's t",
    "korn_graubard": "Korn–Graubard",
    "logit": "logit",
    "woodruff": "Woodruff",
}


class Estimates:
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
        self, measure: str, groups: Groups, blocks: list[Block], interval: str = "wald"
    ) -> None:
        self.measure, self.by = measure, [variable.name for variable in groups.by]
        self.notes = list(dict.fromkeys(groups.notes))
        self._rows, self._groups = Rows(blocks, groups.designs), groups.levels
        self._names = {each.name: each.label for each in groups.by}
        self._interval, self._rules = interval, suppression.Rules()
        self._certainty = exact.exact_notes(self._rows, groups)
        self._exact: Bools = np.isin(self._certainty, [COUNTED, FIXED])
        if len(groups.designs) > 1:
            self.notes.append(f"Pooled over {len(groups.designs)} imputations by Rubin's rules.")
            self._interval = "wald" if interval == "woodruff" else interval

    @cached_property
    def terms(self) -> list[str]:
        """The name by which a contrast knows each row of the summary."""
        return comparisons.name_terms(self._rows, self._groups)

    def labels(self) -> pd.DataFrame:
        """Say in words what each row of the summary estimates: its variable, group and level."""
        quantiles = self.measure == "Quantile"
        return layout.row_labels(self._rows, self._groups, self._names, quantiles=quantiles)

    def summary(
        self, level: float = 0.95, *, moe: bool = False, cv: bool = False, nchs: bool = False
    ) -> pd.DataFrame:
        """Tabulate the estimates, with their standard errors and confidence intervals.

        Parameters
        ----------
        level
            The intervals' probability.
        moe, cv
            Whether to add the margin of error, which is half the interval's width, and the
            coefficient of variation, ``design_se / |estimate|``.
        nchs
            Whether to add the verdict of NCHS's standard on each proportion.
        """
        check_level(level)
        q, n = self._rows.pooled, self._rows.mean("n")
        lower, upper = self._limits(level)
        known = np.isin(self._reasons, ["", NO_DF, NO_VARIANCE])
        variance = np.select([self._exact, known], [0, q.design_variance], np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            simple = np.where(q.model_variance > 0, q.model_variance * n / (n - 1), np.nan)
        table = pd.DataFrame({"estimate": q.estimate, "design_se": np.sqrt(variance)})
        table["lower"], table["upper"] = lower, upper
        if moe:
            table["moe"] = (upper - lower) / 2
        if cv:
            table["cv"] = table["design_se"] / table["estimate"].abs().replace(0, np.nan)
        table["df"], table["deff"] = _whole(self._df), variance / simple
        if corrected := self.measure in ("Mean", "Ratio"):
            inferred = (self._reasons == "") & ~self._exact
            table["effective_df"] = np.where(inferred, q.effective_df, np.nan)
        if count := {"Proportion": "count", "Survival": "at_risk"}.get(self.measure):
            table[count] = _whole(self._rows.mean("counts"))
        table["n"], table["population"] = _whole(n), self._rows.mean("population")
        if nchs or self._rules.nchs:
            table["nchs"] = self._nchs()
        remarks = np.select([np.isinf(upper - lower), lower == upper], [UNBOUNDED, HEAPED], "")
        if corrected:
            widened = [FEW_PSUS.format(df) for df in q.effective_df]
            remarks = np.where(on_few_psus(q) | (self._df == 0), widened, "")
        remarks = np.where(self._certainty == "", remarks, self._certainty)
        table["note"] = np.where(self._reasons == "", remarks, self._reasons)
        table = suppression.blanked(table, self.measure, self._rules)
        labels = self._rows.labels(self._groups, _LEVELS.get(self.measure, "level"))
        labels = labels.rename(columns={name: f"{name}_data" for name in table.columns})
        return pd.concat([labels, table], axis=1)

    def contrast(
        self, contrasts: Contrasts, level: float = 0.95, *, against: float = 0
    ) -> pd.DataFrame:
        """Estimate differences between rows, or other functions of them, using their covariance.

        Parameters
        ----------
        contrasts
            A sum of multiples of `terms`, such as ``"sex[Male] - sex[Female]"``, or
            ``"Male - Female"`` where the levels alone tell the rows apart; or a function of a frame
            that has a column for each term. Several go in a list, or in a dict by name.
        level
            The intervals' probability.
        against
            The value that `p_value` tests, such as 1 for a ratio.
        """
        check_level(level)
        return self._comparer.contrast(contrasts, level, against)

    def joint_test(self, hypotheses: str | Sequence[str]) -> JointTest:
        """Test that contrasts are all zero, or that the groups of a variable in `by` are alike."""
        return self._comparer.joint_test(hypotheses)

    def covariance(self) -> pd.DataFrame:
        """Return the estimates' design covariance, with a row and a column for each term."""
        return pd.DataFrame(self._comparer.covariance(), self.terms, self.terms)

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
        rules = suppression.Rules(nchs, min_n, min_count, max_cv)
        summary, kept = self.summary(nchs=nchs), copy(self)
        for cached in ("_df", "_reasons", "_comparer"):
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
        method = f"Intervals are {_INTERVALS[self._interval]} intervals."
        notes = [*self._context(), *self.notes, method]
        words = layout.Layout(summary, self.labels(), self._names, self.measure, level)
        return words.table(across, columns, digits, notes)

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
    def _reasons(self) -> "np.ndarray[tuple[int], np.dtype[np.str_]]":
        """Why each row has no interval, or nothing."""
        stated = [
            next(filter(None, (each.reason_for(j) for each in block.copies)), "")
            for block, j in self._rows.entries
        ]
        found = np.array(stated)
        variance = self._rows.pooled.design_variance
        if self._interval in ("wald", "logit"):
            found = np.where((found == "") & np.isnan(variance), f"no interval: {UNBOUNDED}", found)
            found = np.where((found == "") & (variance == 0), NO_VARIANCE, found)
        return np.where(self._exact, "", found)

    @cached_property
    def _comparer(self) -> comparisons.Comparer:
        q = self._rows.pooled
        # A total that no PSU moves is taken as known too. Elsewhere, no variance is no information.
        fixed: Bools = (q.estimate != 0) & (self.measure == "Total") & (q.design_variance == 0)
        fixed |= self._exact & ~np.isnan(q.design_variance)
        reasons = np.where(fixed & (self._reasons == NO_VARIANCE), "", self._reasons)
        silent = (reasons == "") & ~fixed & ~(q.design_variance > 0)
        reasons = np.where(silent, "it has no standard error", reasons)
        shares = self.measure == "Proportion"
        return comparisons.Comparer(self._rows, self._groups, self.terms, list(reasons), shares)

    def _effective_size(self) -> tuple[Floats, Floats]:
        q, n = self._rows.pooled, self._rows.mean("n")
        return intervals.effective_size(q.design_variance, q.model_variance, n), n

    def _limits(self, level: float) -> tuple[Floats, Floats]:
        q, tail = self._rows.pooled, (1 - level) / 2
        if self._interval == "korn_graubard":
            limits = intervals.korn_graubard(q.estimate, *self._effective_size(), q.df, level)
        elif self._interval == "logit":
            limits = intervals.logit_limits(q.estimate, q.design_variance, q.df, level)
        elif self._interval == "woodruff":
            limits = self._woodruff(t_quantile(q.df, 1 - tail))
        else:
            limits = q.quantile(tail), q.quantile(1 - tail)
        found = np.where(self._reasons == "", limits, np.nan)
        lower, upper = np.where(self._exact, q.estimate, found)
        return lower, upper

    def _woodruff(self, reach: Floats) -> tuple[Floats, Floats]:
        limits = np.full((2, len(reach)), np.nan)
        for i, (block, j) in enumerate(self._rows.entries):
            if distribution := block.copies[0].distribution:
                limits[:, i] = np.array(distribution.limits(reach[i]))[:, j]
        return limits[0], limits[1]

    def _nchs(self) -> list[str]:
        if self.measure != "Proportion":
            raise InputError("NCHS's standard is for proportions. Estimate them with proportion.")
        flags = intervals.nchs_flags(self._rows.pooled.estimate, *self._effective_size(), self._df)
        notes = pd.Series(self._reasons)
        flags = np.where(notes.str.startswith(suppression.SUPPRESSED), "suppress", flags)
        return [str(flag) for flag in np.where(self._exact, "", flags)]


def _whole(values: Floats) -> Floats:
    """Return counts as integers, unless pooling imputations has made them fractions."""
    return values if (values % 1).any() else values.astype(int)
