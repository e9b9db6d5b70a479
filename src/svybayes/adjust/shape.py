"""The one way to say that a quantity is not normal: an increasing map from its t score.

A quantity's quantile is its estimate plus the error that the map gives for that quantile of
Student's t. With no map, the error is the score times the standard error.

A map is read off some values of the quantity. Where each value is paired with the one that a linear
posterior would give at the same random numbers, the k-th least of one kind is matched with the k-th
least of the other. Most of the noise is then the same in both, and cancels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from svybayes.numerics.arrays import Floats, Ints

UNBOUNDED = 1e100
"""Stands for an infinite error among the knots, between which infinity cannot be interpolated."""

_DIGITS = 2  # kept below the first of a standard error
_SLACK = 0.02  # of the last digit: the error with which the points were found
_MANY_DF = 200  # beyond which two terms of its expansion give a t quantile to five digits
_COMMON_SCORES = np.sinh(np.linspace(-3, 3, 801))  # on which several maps are averaged


@dataclass(frozen=True, eq=False)
class Shape:
    """The maps of those among some quantities that are not normal.

    Attributes
    ----------
    columns
        Which of the quantities they are.
    scores, errors
        The knots of each map, in order, with a column for each of those quantities.
    variance
        The sandwich variance, whose root a score counts in.
    size
        The number of independent draws that would leave as much noise in the knots.
    stepped
        Whether the errors may stay on one value for a range of scores, as a quantile does on a
        heap. The sandwich then says little by itself.
    are_draws
        Whether the errors are joint draws, so that their means keep any sum that they share.
    """

    columns: Ints
    scores: Floats
    errors: Floats
    variance: Floats
    size: float = np.inf
    stepped: bool = False
    are_draws: bool = False

    @classmethod
    def of_draws(cls, errors: Floats, variance: Floats, df: float = np.inf) -> Self:
        """Give quantities the distribution of some draws, whose tails have these `df`."""
        scores = t_quantile(np.array(df), rank_probabilities(len(errors)))
        scores = np.broadcast_to(scores[:, None], errors.shape)
        columns = np.arange(len(variance))
        return cls(columns, scores, _sorted(errors), variance, len(errors), are_draws=True)

    @classmethod
    def of_pairs(
        cls,
        linear: Floats,
        exact: Floats,
        variance: Floats,
        masses: Floats | None = None,
        linear_masses: Floats | None = None,
    ) -> Self:
        """Match `linear` errors with `exact` ones. Either kind may have unequal masses."""
        if masses is not None:
            exact, linear = _matched(exact, masses, _sorted(linear))
        elif linear_masses is not None:
            linear, exact = _matched(linear, linear_masses, _sorted(exact))
        else:
            linear, exact = _sorted(linear), _sorted(exact)
        scores = linear / np.sqrt(np.maximum(variance, np.finfo(float).tiny))
        return cls(np.arange(len(variance)), scores, exact, variance)

    @classmethod
    def averaged(
        cls, parts: Sequence["Shape | None"], variances: Floats, shares: Floats | None = None
    ) -> Self | None:
        """Average the maps of the same quantities, given their variances with a row for each."""
        shapes = [part for part in parts if part is not None]
        if not shapes:
            return None
        columns = np.unique(np.concatenate([shape.columns for shape in shapes]))
        scores = np.broadcast_to(_COMMON_SCORES[:, None], (len(_COMMON_SCORES), variances.shape[1]))
        errors = [
            (scores * np.sqrt(own) if part is None else part(scores, own, own))[:, columns]
            for part, own in zip(parts, variances, strict=True)
        ]
        return cls(
            columns,
            scores[:, columns],
            np.average(errors, axis=0, weights=shares),
            np.average(variances, axis=0, weights=shares)[columns],
            sum(shape.size for shape in shapes),
            shapes[0].stepped,
            all(shape.are_draws for shape in shapes),
        )

    @classmethod
    def summed(cls, parts: Sequence["Shape"], variance: Floats) -> Self:
        """Add up the departures from a straight line of several maps of the same quantities."""
        mean = cls.averaged(parts, np.array([variance] * len(parts)))
        assert mean is not None
        linear = mean.scores * np.sqrt(mean.variance)
        errors = linear + len(parts) * (mean.errors - linear)
        return replace(mean, errors=errors, size=min(part.size for part in parts))

    def __call__(self, scores: Floats, variance: Floats, design_variance: Floats) -> Floats:
        """Give the errors of all the quantities at some t scores, with a column for each.

        `variance` is the square of the t's scale, and `design_variance` the sandwich before any
        correction. If that has grown, as by pooling imputations, the excess is normal.
        """
        errors = scores * np.sqrt(variance)
        has_all = np.array_equal(self.columns, np.arange(len(variance)))
        own_columns = slice(None) if has_all else self.columns  # a slice copies nothing
        scores = np.broadcast_to(scores, errors.shape)[..., own_columns]
        with np.errstate(divide="ignore", invalid="ignore"):
            design = design_variance[self.columns]
            share = np.nan_to_num(np.minimum(self.variance / design, 1), nan=1)
            stretch = np.nan_to_num(variance[self.columns] * share / self.variance, nan=1, posinf=1)
        median = self._interpolated(np.zeros(len(self.columns)))
        own = self._interpolated(scores * np.sqrt(stretch)) - median
        excess = errors[..., own_columns] * np.sqrt(1 - share)
        errors[..., own_columns] = median + np.sign(scores) * np.sqrt(own**2 + excess**2)
        return errors

    def rescaled(self, variance: Floats) -> Self:
        """Count the scores in the root of another variance."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = self.variance / variance
        ratios = np.where(np.isfinite(ratios) & (ratios > 0), ratios, 1)
        return replace(self, scores=self.scores * np.sqrt(ratios), variance=variance)

    def faded(self, shares: Floats) -> Self:
        """Keep only a share of each map's departure from a straight line."""
        if (shares >= 1).all():
            return self
        linear = self.scores * np.sqrt(self.variance)
        return replace(
            self, errors=np.where(shares < 1, linear + shares * (self.errors - linear), self.errors)
        )

    def reaching(self, errors: Floats) -> Self:
        """Stretch one side of each map, from its quartile outwards, to reach some error."""
        count, own, errors = len(self.errors) // 4, self.errors.copy(), errors[self.columns]
        own[:count] = np.minimum(own[:count], np.where(errors < 0, errors, np.inf))
        own[-count:] = np.maximum(own[-count:], np.where(errors > 0, errors, -np.inf))
        return replace(self, errors=own)

    def rounded(self, values: Floats, side: Floats | float = 0) -> Floats:
        """Round steps to the digits that are known, so that 40 is exactly 40; or to one side."""
        if not self.stepped:
            return values
        digits = _DIGITS - np.floor(np.log10(np.maximum(self.variance, 1e-200)) / 2)
        up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
        return np.round(values * up / down + side * (0.5 - _SLACK)) * down / up + 0.0

    def _interpolated(self, scores: Floats) -> Floats:
        """Read each map between its knots. Beyond them it goes on as a normal's would."""
        inside = np.nan_to_num(scores).clip(self.scores[0], self.scores[-1])
        offsets, keys, errors = self._end_to_end
        between = np.interp((inside + offsets).T, keys, errors).T  # it is quickest map by map
        return between + (scores - inside) * np.sqrt(self.variance)

    @cached_property
    def _end_to_end(self) -> tuple[Floats, Floats, Floats]:
        """Each map's offset, and their scores and errors in one line, for one search of all."""
        scores = np.nan_to_num(self.scores)
        spans = scores[-1] - scores[0] + 1
        offsets = np.cumsum(spans) - spans - scores[0]
        return offsets, (scores + offsets).T.ravel(), self.errors.T.ravel()


def even_quantiles(count: int) -> Floats:
    """Give evenly spaced probabilities, which add less noise than random ones."""
    return (np.arange(count) + 0.5) / count


def rank_probabilities(count: int) -> Floats:
    """Give the probability that NumPy's quantile gives each of some draws, but never 0 or 1."""
    return np.clip(np.arange(count), 0.25, count - 1.25) / (count - 1)


def t_quantile(df: Floats, probability: float | Floats) -> Floats:
    """Give a quantile of Student's t, quickly when the degrees of freedom are many."""
    df, probability = np.broadcast_arrays(np.maximum(df, 1), probability)
    z = ndtri(probability)
    found = z * (1 + (z**2 + 1) / (4 * df) + (5 * z**4 + 16 * z**2 + 3) / (96 * df**2))
    few = df < _MANY_DF
    found[few] = stdtrit(df[few], probability[few])
    return found


def _matched(values: Floats, masses: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Sort values that have masses, and give the same quantiles of as many sorted others."""
    values, others = np.ascontiguousarray(values.T), others.T.ravel()  # far quicker along rows
    count, order = len(masses), np.argsort(values)
    starts, own = count * np.arange(len(values))[:, None], (count * masses).take(order)
    place = np.clip(np.cumsum(own, axis=1) - (own + 1) / 2, 0, count - 1)
    cell = np.minimum(place.astype(np.intp), count - 2)
    low, high = others.take(cell + starts), others.take(cell + starts + 1)
    return values.take(order + starts).T, (low + (high - low) * (place - cell)).T


def _sorted(values: Floats) -> Floats:
    return np.sort(np.ascontiguousarray(values.T)).T  # far quicker along rows
