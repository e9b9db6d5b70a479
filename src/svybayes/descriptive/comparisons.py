"""Descriptive estimates as terms, which contrasts and tests can combine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from typing import Any, override

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from svybayes.adjust.means import CellMeans, FewPsus, correct_each, skewness_of_psus
from svybayes.adjust.sums import Part, design_covariance
from svybayes.answers.terms import Linearised, Terms
from svybayes.descriptive.blocks import Rows
from svybayes.descriptive.statistics import Statistic
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import Matrix, distinct

_GROUPS_AT_ONCE = 32  # in one working model, whose cost grows as the square of their number


def name_terms(rows: Rows, groups: pd.DataFrame) -> list[str]:
    """Name each row, as in ``race[White]:sex[Male]``, leaving out a variable that all share."""
    several = len({(block.name, j) for block, j in rows.entries}) > 1 or not groups.shape[1]
    by_group = [[f"{k}[{v}]" for k, v in level.items()] for level in _records(groups)]
    terms = []
    for block, j in rows.entries:
        level = block.shown[j]
        head = block.name if level is None else f"{block.name}[{level}]"
        terms.append(":".join([head] * several + by_group[block.group]))
    return terms


def _records(groups: pd.DataFrame) -> list[dict[Any, Any]]:
    return groups.astype(object).to_dict("records") or [{}]


@dataclass(frozen=True, eq=False)
class EstimateTerms(Terms):
    """The rows of a table of estimates, in one imputation.

    One variable's estimates in several groups share a working model, which is that of a regression
    on those groups. So a difference of means has the interval of that regression's coefficient.

    Attributes
    ----------
    reasons
        Why each row cannot be in a contrast, if it cannot.
    """

    rows: Rows
    imputation: int
    reasons: Sequence[str] = ()
    _domain_dfs: dict[str, int] = field(default_factory=dict)

    @cached_property
    @override
    def estimate(self) -> Floats:
        return np.array([statistic.estimate[j] for statistic, j in self._entries])

    @cached_property
    @override
    def scales(self) -> Floats:
        return np.sqrt([statistic.variance[j] for statistic, j in self._entries])

    @override
    def df(self, used: Ints) -> float:
        names = {self.rows.entries[k][0].name for k in used}
        return max(map(self._domain_df, names), default=0)

    @override
    def linearised(self, weights: Floats) -> Linearised:
        used, count = np.flatnonzero(weights.any(axis=0)), len(weights)
        none = np.zeros((count, count))
        if reason := next(filter(None, (self.reasons[k] for k in used.tolist())), None):
            return Linearised([], none, none, np.nan, reason)
        parts = [self._part(some, weights[:, some]) for some in self._alike(used)]
        simple = [self._entries[k][0].simple_variance[self._entries[k][1]] for k in used]
        model = weights[:, used] * simple @ weights[:, used].T
        df = self.design.degrees_of_freedom(self._described(used))
        reason = next(filter(None, map(_unsupported, parts)), None)
        return Linearised(parts, none, model, max(df, 1), reason)

    @override
    def covariance(self, used: Ints) -> Floats:
        return design_covariance([self._errors(used, np.eye(len(used)))])

    def few_psus(self, chosen: Sequence[int]) -> dict[int, FewPsus]:
        """Correct each of some rows by itself."""
        found = {}
        alike = defaultdict[tuple[str, int], dict[int, tuple[CellMeans, Floats]]](dict)
        for k in chosen:
            statistic, j = self._entries[k]
            own = statistic.as_cell_means(j)
            if own is None:
                found[k] = FewPsus(1.0, max(statistic.df, 1), 0.0, None)
            else:
                alike[self.rows.entries[k][0].name, len(own[1])][k] = own
        for (name, _), models in alike.items():
            means, slopes = zip(*models.values(), strict=True)
            corrections = correct_each(means, slopes, self.design, self._domain_df(name))
            found.update(zip(models, corrections, strict=True))
        return found

    def skewness_of_psus(self, chosen: Sequence[int]) -> dict[int, float]:
        """Give the skewness that clustering adds to some rows that are proportions, if any."""
        found: dict[int, float] = {}
        for some in batched(chosen, _GROUPS_AT_ONCE):
            models = {}
            for k in some:
                statistic, j = self._entries[k]
                own = statistic.as_cell_means(j)
                if own is not None:
                    models[k] = own
            if models:
                means, slopes = zip(*models.values(), strict=True)
                skews = skewness_of_psus(means, slopes, self.scales[[*models]] ** 2, self.design)
                found.update(zip(models, skews, strict=True))
        return found

    @property
    @override
    def design(self) -> Design:
        return self.rows.designs[self.imputation]

    @cached_property
    def _entries(self) -> list[tuple[Statistic, int]]:
        return [(block.copies[self.imputation], j) for block, j in self.rows.entries]

    def _described(self, chosen: Sequence[int] | Ints) -> Ints:
        rows = np.concatenate([self._entries[k][0].described for k in chosen])
        return distinct(rows, len(self.design.weights))

    def _domain_df(self, name: str) -> int:
        """Give the design's degrees of freedom in all the groups of one variable."""
        if name not in self._domain_dfs:
            own = {id(b): k for k, (b, _) in enumerate(self.rows.entries) if b.name == name}
            rows = self._described(list(own.values()))
            self._domain_dfs[name] = self.design.degrees_of_freedom(rows)
        return self._domain_dfs[name]

    def _alike(self, used: Ints) -> Iterator[list[int]]:
        """Gather the estimates that are of one thing, in groups that share no row."""
        found = defaultdict(list)
        for k in used.tolist():
            statistic, j = self._entries[k]
            alone = statistic.group_rows is not None or statistic.is_total
            alone = alone or not statistic.variance[j] > 0
            found[k if alone else (self.rows.entries[k][0].name, j)].append(k)
        for alike in found.values():
            yield from map(list, batched(alike, _GROUPS_AT_ONCE))

    def _part(self, chosen: Sequence[int], weights: Floats) -> Part:
        """Give the errors of some sums of estimates that are alike, with their working model."""
        entries, part = [self._entries[k] for k in chosen], self._errors(chosen, weights)
        found = [model for statistic, j in entries if (model := statistic.as_cell_means(j))]
        if len(found) < len(entries):
            return replace(part, df=min(statistic.df for statistic, _ in entries))
        models, slopes = zip(*found, strict=True)
        df = self._domain_df(self.rows.entries[chosen[0]][0].name)
        sandwich, by_cell = CellMeans.stacked(models).sandwich(self.design, df)
        gradients = np.hstack(list(map(np.outer, weights.T, slopes))) @ by_cell
        return replace(part, sandwich=sandwich, gradients=gradients)

    def _errors(self, chosen: Sequence[int] | Ints, weights: Floats) -> Part:
        entries, design = [self._entries[k] for k in chosen], self.design
        values: Matrix
        if len(entries) == 1:
            rows, values = entries[0][0].rows, entries[0][0].influence(entries[0][1])[:, None]
        else:
            rows = distinct(np.concatenate([s.rows for s, _ in entries]), len(design.weights))
            places = np.searchsorted(rows, np.concatenate([s.rows for s, _ in entries]))
            columns = np.repeat(np.arange(len(entries)), [len(s.rows) for s, _ in entries])
            influence = np.concatenate([s.influence(j) for s, j in entries])
            values = csr_array((influence, (places, columns)), (len(rows), len(entries)))
        replicates = None
        if design.multipliers is not None:
            replicates = (weights @ [np.asarray(s.replicates)[:, j] for s, j in entries]).T
        return Part(
            design=design, rows=rows, values=values, jacobian=weights, replicates=replicates
        )


def _unsupported(part: Part) -> str | None:
    if part.sandwich is None or part.gradients is None:
        return None
    gradients = part.gradients[part.gradients.any(axis=1)]
    if len(gradients) == 1:
        return part.sandwich.reasons(gradients)[0]
    return part.sandwich.joint_reason(gradients)
