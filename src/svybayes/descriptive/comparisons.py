"""Contrasts and joint tests of descriptive estimates."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers.contrasts import (
    Contrast,
    Contrasts,
    JointTest,
    by_name,
    checked_function,
    wald_test,
)
from svybayes.answers.summaries import FEW_PSUS, on_few_psus
from svybayes.descriptive.blocks import Rows, pooled
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.expressions import linear_contrast, resolve_name
from svybayes.numerics.arrays import Floats, Ints

MAX_COMPARED = 2_000

_STEP = 1e-3  # in standard errors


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
class Comparer:
    """The rows of a table, their names, and why any of them cannot be compared.

    Attributes
    ----------
    shares
        Whether a factor's levels sum to 1, so that the last says nothing new.
    """

    rows: Rows
    groups: pd.DataFrame
    terms: list[str]
    reasons: list[str]
    shares: bool

    def contrast(self, contrasts: Contrasts, level: float, against: float) -> pd.DataFrame:
        """Tabulate each contrast, with its interval and its test of a value."""
        named = by_name(contrasts)
        found = [self._contrast(contrast, level, against) for contrast in named.values()]
        columns = ["estimate", "design_se", "lower", "upper", "df", "p_value", "note"]
        return pd.DataFrame(found, pd.Index(named, name="term"), columns).reset_index()

    def joint_test(self, hypotheses: str | Sequence[str]) -> JointTest:
        """Test that contrasts are all zero."""
        linear: list[tuple[Floats, float]] = []
        for text in as_names(hypotheses, "The hypotheses"):
            name = resolve_name(text, self.groups.columns)
            linear += [self._linear(text)] if name is None else self._differences(name)
        if not linear:
            raise InputError("Name a contrast, or a variable that makes two or more groups.")
        weights, constants = (np.array(part) for part in zip(*linear, strict=True))
        used = np.flatnonzero(weights.any(axis=0))
        if reason := self._reason(used):
            raise InputError(f"The joint test is {reason}. Merge the groups concerned.")
        weights, (covariances, df) = weights[:, used], self._covariance(used)
        widened = weights * np.sqrt(self.rows.collect("small_sample_factor")[:, None, used])
        estimates = self.rows.collect("estimate")[:, used] @ weights.T + constants
        if np.linalg.matrix_rank(weights) < len(weights):
            raise InputError("Some of these hypotheses follow from the others. Remove them.")
        covariances = widened @ covariances @ widened.mT
        # A variance is as noisy as its own df say, and a covariance as the steadier of its two.
        own = np.array([self._few_psus(each, used)[1].min() for each in weights]).clip(1, df)
        noise = np.sum((1 + np.eye(len(own))) / np.maximum.outer(own, own))
        shared = float(len(own) * (len(own) + 1) / noise)
        if len(own) <= shared and _is_singular(covariances.mean(axis=0)):
            raise InputError("The joint test is not estimable: some contrast has no variance.")
        return wald_test(estimates, covariances, round(shared, 1))

    def covariance(self) -> Floats:
        """Give the covariance of every row, by Rubin's rules if there are imputations."""
        known = np.flatnonzero(~np.isnan(self.rows.pooled.design_variance))
        whole = np.full((len(self.terms),) * 2, np.nan)
        if len(known):
            estimates = self.rows.collect("estimate")[:, known]
            whole[np.ix_(known, known)] = rubin_covariance(estimates, self._covariance(known)[0])
        return whole

    def _contrast(self, contrast: Contrast, level: float, against: float) -> list[Any]:
        estimates = self.rows.collect("estimate")
        if callable(contrast):
            values, weights = self._linearised(contrast, estimates)
        else:
            weights, constant = self._linear(str(contrast))
            values = estimates[:, weights != 0] @ weights[weights != 0] + constant
        used = np.flatnonzero(weights)
        if reason := self._reason(used):
            return [values.mean(), *[np.nan] * 5, reason]
        weights, (covariances, df) = weights[used], self._covariance(used)
        variance, (small_sample_factor, own) = (
            weights @ covariances @ weights,
            self._few_psus(weights, used),
        )
        if not (variance > 1e-12 * (np.diagonal(covariances, 0, 1, 2) @ weights**2)).all():
            return [values.mean(), *[np.nan] * 5, "not estimable: it has no sampling variance"]
        parts = (values, variance, variance, small_sample_factor, own.clip(1, df), df + 0 * own)
        q, tail = pooled(*(part[:, None] for part in parts)), (1 - level) / 2
        below = q.below(against)
        found = (q.estimate, q.design_variance**0.5, q.quantile(tail), q.quantile(1 - tail), q.df)
        note = FEW_PSUS.format(q.effective_df.item()) if on_few_psus(q).item() else ""
        return [*(each.item() for each in (*found, 2 * np.minimum(below, 1 - below))), note]

    def _few_psus(self, weights: Floats, used: Ints) -> tuple[Floats, Floats]:
        """Combine the rows' corrections for few PSUs, by Welch and Satterthwaite's rule."""
        variance, small_sample_factor, df = (
            self.rows.collect(name)[:, used]
            for name in ("variance", "small_sample_factor", "own_df")
        )
        parts = weights**2 * variance + np.finfo(float).tiny
        parts /= parts.sum(axis=1, keepdims=True)
        corrected = parts * small_sample_factor
        df = df.clip(np.finfo(float).tiny)  # an exact estimate may have none, and adds nothing
        return corrected.sum(axis=1), corrected.sum(axis=1) ** 2 / (corrected**2 / df).sum(axis=1)

    def _covariance(self, used: Ints) -> tuple[Floats, int]:
        self._refuse_many(len(used))
        covariances, df = self.rows.covariance(used)
        return covariances, max(df, 1)

    def _refuse_many(self, count: int) -> None:
        if count > MAX_COMPARED:
            raise InputError(
                f"That compares {count:,} estimates, and the limit is {MAX_COMPARED:,}. Estimate "
                "fewer groups at once."
            )

    def _reason(self, used: Ints) -> str:
        for i in used:
            if self.reasons[i]:
                return f"not estimable: for {self.terms[i]}, {self.reasons[i].split(': ')[-1]}"
        return "" if len(used) else "not estimable: it is a constant"

    def _linear(self, text: str) -> tuple[Floats, float]:
        try:
            return linear_contrast(text, self.terms)
        except InputError:
            with suppress(InputError):
                return linear_contrast(text, self._short_terms())
            raise

    def _short_terms(self) -> list[str]:
        """Name each row by its text level alone, if that tells the rows apart."""
        labels = self.rows.labels(self.groups, "level").astype(object)
        varying = [name for name in labels if labels[name].nunique(dropna=False) > 1]
        if len(varying) == 1 and all(isinstance(x, str) for x in labels[varying[0]]):
            return list(labels[varying[0]])
        return self.terms

    def _linearised(self, contrast: Any, estimates: Floats) -> tuple[Floats, Floats]:
        """Give a function's value in each imputation, and its gradient at the pooled estimates."""
        self._refuse_many(len(self.terms))
        function, q = checked_function(contrast, self.terms), self.rows.pooled
        steps = _STEP * np.sqrt(np.where(q.design_variance > 0, q.design_variance, 1e-6))
        points = np.vstack([estimates, q.estimate + np.diag(steps), q.estimate - np.diag(steps)])
        values = np.asarray(function(pd.DataFrame(points, columns=self.terms)))
        above, below = values[len(estimates) :].reshape(2, -1)
        return values[: len(estimates)], (above - below) / (2 * steps)

    def _differences(self, name: str) -> list[tuple[Floats, float]]:
        """Compare each group of a variable with the first, wherever all else is the same."""
        self._refuse_many(len(self.terms))
        others = [tuple(level.values()) for level in _records(self.groups.drop(columns=name))]
        alike = defaultdict(list)
        for i, (block, j) in enumerate(self.rows.entries):
            if not (self.shares and len(block.shown) > 1 and j == len(block.shown) - 1):
                alike[block.name, j, others[block.group % len(others)]].append(i)
        found = []
        for first, *rest in alike.values():
            for i in rest:
                weights = np.zeros(len(self.terms))
                weights[[first, i]] = -1, 1
                found.append((weights, 0.0))
        return found


def _is_singular(covariance: Floats) -> bool:
    scale = np.sqrt(np.diag(covariance).clip(np.finfo(float).tiny))
    return bool(np.linalg.eigvalsh(covariance / scale / scale[:, None]).min() < 1e-10)


def rubin_covariance(estimates: Floats, covariances: Floats) -> Floats:
    """Add the covariance between imputations to the mean of that within them."""
    m, deviations = len(estimates), estimates - estimates.mean(axis=0)
    return covariances.mean(axis=0) + (1 + 1 / m) * deviations.T @ deviations / max(m - 1, 1)
