"""Contrasts and tests, which fits, descriptive estimates, margins and area models all share."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from svybayes.adjust import Function, Quantities, pool
from svybayes.answers import summaries
from svybayes.answers.terms import Terms
from svybayes.answers.wald import JointTest, refuse_beyond, wald_test
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_flag
from svybayes.errors.messages import listed
from svybayes.expressions import linear_contrast
from svybayes.frames.labelled import Code, code_text
from svybayes.models.links import LOG
from svybayes.numerics.arrays import Bools, Floats, Ints

type OfDraws = Callable[[pd.DataFrame], ArrayLike]
type Contrast = str | OfDraws
type Contrasts = Contrast | Sequence[str] | Mapping[str, Contrast]

MAX_COMPARED = 2_000


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """A sum of multiples of some terms, and a constant, with the text that it came from."""

    text: str
    weights: Floats
    constant: float = 0.0

    @property
    def lone_term(self) -> int | None:
        """The position of the only term in it, as in ``100 * p`` or ``1 - p``, if it has one."""
        used = np.flatnonzero(self.weights)
        return int(used[0]) if len(used) == 1 else None


class Comparable(ABC):
    """A result whose terms can be contrasted and tested."""

    @property
    @abstractmethod
    def terms(self) -> list[str]:
        """The name by which a contrast knows each row of the summary."""

    @abstractmethod
    def summary(self, level: float = 0.95, *, against: float | None = None) -> pd.DataFrame:
        """Tabulate the terms."""

    def contrast(
        self,
        contrast: Contrasts,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        against: float | None = None,
    ) -> pd.DataFrame:
        """Tabulate differences between `terms`, or other functions of them.

        Parameters
        ----------
        contrast
            A sum such as ``"10 * age"`` or ``"sex[Male] - sex[Female]"``; a smooth function of a
            frame with a column for each term, such as ``lambda d: d["a"] / d["b"]``; a list of
            sums; or a mapping from labels to either kind.
        level
            The intervals' probability.
        exponentiate
            Whether to report each one's exponential, such as an odds ratio. The table then gains
            ``ratio``, the exponential of the contrast's mean, which is the figure to quote: the
            exponential's own ``mean`` is pulled up by its skew.
        against
            A value to test each row against, on the table's own scale: 1 for no effect in a ratio.
        """
        check_flag(exponentiate, "exponentiate")
        summaries.check_level(level)
        named: dict[str, WeightedSum | Function] = {}
        for label, typed in by_name(contrast).items():
            named |= self._rows_of(label, typed)
        parts = []
        # Sums are evaluated together, and each function with draws of its own.
        for is_function, run in groupby(named.values(), callable):
            for some in ([each] for each in run) if is_function else [list(run)]:
                parts.append(self._table(self._evaluated(some), level, against, exponentiate))
        table = pd.concat(parts, ignore_index=True)
        summary_against = cache(lambda value: self.summary(level, against=value))
        for row, each in enumerate(() if exponentiate else named.values()):
            if (own := self._own_row(each, summary_against, against)) is not None:
                shared = table.columns.intersection(own.index)
                table.loc[row, shared] = own[shared]
        table.insert(0, "term", list(named))
        return table

    def joint_test(self, hypotheses: str | Sequence[str]) -> JointTest:
        """Test that several quantities are all zero, by the design's adjusted Wald F.

        A fit under another `adjustment` is tested by that adjustment's covariance, as its
        intervals are made.

        Parameters
        ----------
        hypotheses
            Sums as in `contrast`. In a fit, a formula's term such as ``"C(race)"`` stands for all
            its coefficients, ``"trend(grade)"`` for a linear trend over a factor's levels, and
            ``"nonlinear(bmi)"`` for a curve's departures from a line. Elsewhere, a variable that
            makes the groups stands for their differences. There may be no more quantities than
            degrees of freedom.
        """
        texts = as_names(hypotheses, "The hypotheses")
        found = []
        for text in texts:
            several = self._several(text)
            found += [self._sum(text)] if several is None else several
        if not found:
            raise InputError(
                "Name at least one term or contrast to test, or a variable that makes two or more "
                "groups."
            )
        weights, constants = _stacked(found)
        used = np.flatnonzero(weights.any(axis=0))
        refuse_many(len(used))
        refuse_beyond(len(found), max(self._most_df(used), 1))
        if len(found) > 1 and np.linalg.matrix_rank(_unit_rows(weights[:, used])) < len(found):
            raise InputError("Some of these hypotheses follow from the others. Remove them.")
        if len(found) == 1:
            own = self._own_row(found[0], lambda value: self.summary(against=value), 0)
            return _test_of_one(self._evaluated(found), np.nan if own is None else own["p_value"])
        joints = [each.jointly(weights, constants) for each in self._completed]
        estimates, covariances, dfs = map(np.array, zip(*joints, strict=True))
        if len(found) > dfs.min():
            fewest = found[self._evaluated(found).effective_df.argmin()].text
            raise InputError(
                f"The joint test is not estimable: {fewest!r} rests on only a few PSUs. "
                "Merge the levels concerned, or read each interval alone."
            )
        covariances *= self._allowance_for_shape(weights, constants, estimates, covariances)
        return wald_test(estimates, covariances, round(dfs.min(), 1))

    def _allowance_for_shape(
        self, weights: Floats, constants: Floats, estimates: Floats, covariances: Floats
    ) -> float:
        """Give the factor for a joint test's covariance that allows for skew, or any other shape.

        Wald's statistic is the squared t score of the combination that lies furthest from zero. So
        that combination is given the score that its own interval would.
        """
        if not estimates.any():
            return 1.0
        furthest = np.linalg.solve(covariances.mean(axis=0), estimates.mean(axis=0))[None]
        combined = self._pool(
            each.sums(furthest @ weights, furthest @ constants) for each in self._completed
        )
        has_points = any(each.has_points for each in self._completed)
        if combined.shape is not None and (combined.shape.stepped or not has_points):
            combined = replace(combined, shape=None)  # it is in the covariance already
        if combined.shape is None and not combined.skewness.any():
            return 1.0
        linear = combined.estimate**2 / combined.variance
        return float((linear / np.maximum(combined.score(0) ** 2, 1e-6 * linear)).item())

    @property
    @abstractmethod
    def _completed(self) -> Sequence[Terms]:
        """The terms in each imputation; or just once, if there are none."""

    @property
    def _is_adjusted(self) -> bool:
        return True

    def _most_df(self, used: Ints) -> float:
        """Give the most degrees of freedom that a test of some terms can have."""
        return min(each.df(used) for each in self._completed)

    def _sum(self, text: str) -> WeightedSum:
        """Read a sum of the terms."""
        return WeightedSum(text, *linear_contrast(text, self.terms))

    def _several(self, text: str) -> list[WeightedSum] | None:
        """Give the sums that a name in a joint test stands for, or None if it is no such name."""
        return None

    def _has_own_interval(self, place: int) -> bool:
        """Tell whether the summary gives a term an interval on a scale of its own."""
        return False

    def _own_row(
        self,
        contrast: WeightedSum | Function,
        summary_against: Callable[[float | None], pd.DataFrame],
        against: float | None,
    ) -> "pd.Series[Any] | None":
        """Give the summary's row for a contrast that only rescales a term with its own interval."""
        if not isinstance(contrast, WeightedSum):
            return None
        if (place := contrast.lone_term) is None or not self._has_own_interval(place):
            return None
        slope, constant = float(contrast.weights[place]), contrast.constant
        summary = summary_against(None if against is None else (against - constant) / slope)
        return _rescaled(summary.iloc[place], slope, constant)

    def _pool(self, parts: Iterable[Quantities]) -> Quantities:
        with np.errstate(invalid="ignore", divide="ignore"):
            return pool(list(parts), np.random.default_rng(0))

    def _table(
        self,
        quantities: Quantities,
        level: float,
        against: float | None = None,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        shown = replace(quantities, link=LOG) if exponentiate else quantities
        table = summaries.tabulate(shown, level, self._is_adjusted, against=against)
        if exponentiate:
            table["estimate"] = np.exp(self._table(quantities, level)["mean"])
            table.insert(0, "ratio", table["estimate"])
        return table

    def _rows_of(self, label: str, contrast: Contrast) -> Mapping[str, WeightedSum | Function]:
        """Read one contrast, which usually makes one row of the table."""
        return {label: self._parsed(contrast)}

    def _parsed(self, contrast: Contrast) -> WeightedSum | Function:
        if isinstance(contrast, str):
            return self._sum(contrast)
        refuse_many(len(self.terms))
        return checked_function(contrast, self.terms)

    def _evaluated(self, contrasts: Sequence[WeightedSum | Function]) -> Quantities:
        """Evaluate some sums, or one function, in each imputation, and pool them."""
        if callable(function := contrasts[0]):
            return self._pool(each.curved(function) for each in self._completed)
        weights, constants = _stacked([x for x in contrasts if isinstance(x, WeightedSum)])
        return self._pool(each.sums(weights, constants) for each in self._completed)


def by_name(contrasts: Contrasts) -> dict[str, Contrast]:
    """Give each contrast a name: its own text, unless the user chose one."""
    if isinstance(contrasts, str):
        return {contrasts: contrasts}
    if callable(contrasts):
        return {"contrast": contrasts}
    if isinstance(contrasts, Mapping):
        named = dict(contrasts)
    else:
        named = {text: text for text in as_names(contrasts, "The contrasts")}
    if not named or not all(isinstance(c, str) or callable(c) for c in named.values()):
        raise InputError("Write each contrast as text, such as 'a - b', or as a function of draws.")
    return named


def sum_by_name_or_level(
    text: str,
    terms: Sequence[str],
    labels: pd.DataFrame,
    codes: Mapping[str, Mapping[Code, str]] | None = None,
) -> WeightedSum:
    """Read a sum of terms, which may be named by a level alone if that text tells them apart.

    `codes` has the columns' value labels, by which ``area[1]`` can stand for ``area[Urban]``.
    """
    try:
        return WeightedSum(text, *linear_contrast(_with_labels(text, codes or {}), terms))
    except InputError:
        labels = labels.astype(object)
        varying = [name for name in labels if labels[name].nunique(dropna=False) > 1]
        if len(varying) == 1 and all(isinstance(x, str) for x in labels[varying[0]]):
            with suppress(InputError):
                return WeightedSum(text, *linear_contrast(text, list(labels[varying[0]])))
        raise


def _with_labels(text: str, codes: Mapping[str, Mapping[Code, str]]) -> str:
    labelled = {
        f"{name}[{code_text(code)}]": f"{name}[{label}]"
        for name, labels in codes.items()
        for code, label in labels.items()
        if code_text(code) not in labels.values()
    }
    return re.sub(r"[\w.]+\[[^]]*\]", lambda term: labelled.get(term[0], term[0]), text)


def group_differences(
    terms: Sequence[str], labels: pd.DataFrame, name: str, redundant: Bools
) -> list[WeightedSum]:
    """Compare each level of one of the terms' labels with the first, where all else is the same.

    A term is `redundant` if it follows from others, as the last of some shares does.
    """
    refuse_many(len(terms))
    alike, found = defaultdict(list), []
    for i, others in enumerate(labels.drop(columns=name).astype(object).to_numpy()):
        if not redundant[i]:
            alike[tuple(others)].append(i)
    for first, *rest in alike.values():
        for i in rest:
            found.append(WeightedSum(f"{terms[i]} - {terms[first]}", np.zeros(len(terms))))
            found[-1].weights[[first, i]] = -1, 1
    return found


def checked_function(function: OfDraws, terms: list[str]) -> Function:
    """Wrap a user's function of the terms, so that its failures are explained."""
    columns = pd.Index(terms)

    def checked(points: Floats) -> Floats:
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(function(pd.DataFrame(points, columns=columns)), dtype=float)
        except Exception as error:  # the user's function can fail in any way
            raise InputError(
                f"The contrast's function failed with {error!r}. It is given a frame of draws, "
                f"whose columns are {listed(terms, 20)}."
            ) from error
        if values.shape != (len(points),) or np.isnan(values).any():
            raise InputError(
                "The contrast's function must give one number for each draw, and never NaN, as "
                "the log of a negative draw is."
            )
        return values[:, None]

    return checked


def refuse_many(count: int) -> None:
    """Refuse to work with the covariance of too many estimates."""
    if count > MAX_COMPARED:
        raise InputError(
            f"That compares {count:,} estimates, and the limit is {MAX_COMPARED:,}. Estimate "
            "fewer groups at once."
        )


def _stacked(found: Sequence[WeightedSum]) -> tuple[Floats, Floats]:
    return np.array([each.weights for each in found]), np.array([each.constant for each in found])


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _rescaled(row: "pd.Series[Any]", slope: float, constant: float) -> "pd.Series[Any]":
    """Turn a summary's row for x into that for slope × x + constant."""
    row = row.copy()
    values = row.index.intersection(["estimate", "mean", "lower", "upper"])
    spreads = row.index.intersection(["sd", "design_se", "unadjusted_sd", "mcse"])
    row[values], row[spreads] = slope * row[values] + constant, abs(slope) * row[spreads]
    if slope < 0:
        row["lower"], row["upper"] = row["upper"], row["lower"]
        if "probability" in row:
            row["probability"] = 1 - row["probability"]
    return row


def _test_of_one(quantity: Quantities, own_p_value: float) -> JointTest:
    """Test one contrast so as to agree with its interval: the summary's, unless that is NaN."""
    if reason := quantity.reasons[0]:
        raise InputError(f"The joint test is {reason}. Merge the levels concerned.")
    p_value, df = summaries.tested(quantity, 0)["p_value"].item(), quantity.effective_df.item()
    if not np.isnan(own_p_value):
        p_value = float(own_p_value)
    if p_value > 0:
        return JointTest(float(stdtrit(df, p_value / 2) ** 2), 1, round(df, 1), p_value)
    return JointTest((quantity.estimate**2 / quantity.variance).item(), 1, round(df, 1), 0.0)
