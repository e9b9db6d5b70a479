"""Predictive margins and marginal effects: which averages of fitted values they are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar
from scipy.linalg import orth
from scipy.sparse import csr_array

from svybayes.adjust import Function, Quantities, Unsupported
from svybayes.answers.averages import Averages, Averaging
from svybayes.answers.counterfactuals import Counterfactuals, Fitted
from svybayes.answers.dependents import refuse_dependents
from svybayes.answers.predictions import (
    combinations,
    has_levels,
    like,
    predictor_names,
    with_values,
)
from svybayes.answers.thinned import Followed, averaged_at, rough_averages
from svybayes.errors import InputError
from svybayes.errors.messages import listed, shown
from svybayes.expressions.values import like_column, number
from svybayes.frames.labelled import value_labels, with_answers
from svybayes.inference.posterior import Posterior
from svybayes.models import Model
from svybayes.models.columns import levels_of, plain
from svybayes.models.links import IDENTITY, LOG, ONTO
from svybayes.numerics.arrays import Floats, Ints

type Settings = str | Sequence[str] | Mapping[str, Sequence[Any]] | None
type Variables = str | Sequence[str] | Mapping[str, tuple[Any, Any]] | None

_STEP = 1e-4  # of a predictor's spread, over which a slope is taken
_SUSPECTS = 50  # values of a predictor, and rows of each, at which its slope is checked
_MAX_SHIFT = 1  # the standard errors by which one separated row's outcome may move an average


@dataclass(frozen=True)
class Margin:
    """What to average.

    Attributes
    ----------
    label
        The columns that name it in a table.
    setting
        Predictors that are set to one value in every row.
    change
        A predictor, and the two values between which its effect is taken; or None for its slope.
    is_ratio
        Whether that effect is the ratio of two averages, and not their difference.
    """

    label: dict[str, Any]
    setting: dict[str, Any]
    change: tuple[str, tuple[Any, Any] | None] | None = None
    is_ratio: bool = False

    @property
    def changed(self) -> tuple[str, ...]:
        """The predictors that do not keep their own values."""
        return tuple(self.setting) if self.change is None else (*self.setting, self.change[0])


def standardised_margins(posterior: Posterior, by: Settings) -> list[Margin]:
    """List the averages with everyone put in each group, or at each given value, in turn."""
    grid = settings_grid(posterior.regression.variables, posterior.sample.columns, by)
    labels, settings = (
        [{str(name): each[name].iloc[i] for name in each} for i in range(len(each))]
        for each in (with_answers(grid), grid)
    )
    return list(map(Margin, labels, settings))


def settings_grid(known: list[str], columns: pd.DataFrame, by: Settings) -> pd.DataFrame:
    """List every combination of some predictors' levels, or of the values given for them."""
    if not isinstance(by, Mapping):
        return combinations(columns, predictor_names(known, by))
    grid = pd.DataFrame(index=[0])
    for name in predictor_names(known, list(by)):
        values = list(dict.fromkeys(by[name])) if is_list_like(by[name]) else [by[name]]
        if not values:
            raise InputError(f"Give at least one value of {name}, as in {{{name!r}: [40, 70]}}.")
        grid = grid.merge(like(columns[name], values).to_frame(name), how="cross")
    return grid


def effect_margins(
    posterior: Posterior, variables: Variables, by: list[str], ratio: bool = False
) -> list[Margin]:
    """List the averages that make a table of marginal effects."""
    model = posterior.regression
    factors = [factor for formula in model.formulas for factor in formula.factors]
    if variables is None:
        variables = [name for factor in factors for name in factor.columns if name not in by]
    names = predictor_names(
        model.variables, list(variables) if isinstance(variables, Mapping) else variables
    )
    if not names:
        raise InputError("There is no predictor whose effect could be taken.")
    margins = []
    for name in names:
        values = plain(posterior.sample.columns[name])
        ends: list[tuple[Any, Any] | None]
        if isinstance(variables, Mapping):
            ends = [_pair(name, variables[name])]
        elif has_levels(model, values):
            first, *others = levels_of(values, name)
            ends = [(first, other) for other in others]
        elif ratio:
            raise InputError(
                f"A ratio compares two values of {name}. Give them, as in {{{name!r}: (40, 70)}}."
            )
        elif any(factor.has_steps and name in factor.columns for factor in factors):
            raise InputError(
                f"{name} enters the formula in steps, so it has no slope. "
                f"Give two values to compare, as in {{{name!r}: (40, 70)}}."
            )
        elif values.nunique() == 1:
            raise InputError(f"{name} is the same in every row, so it has no slope.")
        else:
            _refuse_infinite_slope(model, posterior.sample.columns, name)
            ends = [None]
        for pair in ends:
            answers = [value_labels(values).get(end, end) for end in reversed(pair or ())]
            change = " vs ".join(map(_level, answers)) or "slope"
            margins.append(Margin({"term": name, "change": change}, {}, (name, pair), ratio))
    return margins


def two_values(posterior: Posterior, exposure: object) -> tuple[str, tuple[Any, Any]]:
    """Read an exposure, and the values without it and with it."""
    names: list[Any] = list(exposure) if isinstance(exposure, Mapping) else [exposure]
    if len(names) != 1:
        raise InputError(f"Name one exposure, as in 'poor' or {{'age': (40, 70)}}; not {names!r}.")
    (name,) = predictor_names(posterior.regression.variables, names)
    if isinstance(exposure, Mapping):
        return name, _pair(name, exposure[name])
    values = plain(posterior.sample.columns[name])
    if values.nunique() != 2:
        raise InputError(
            f"{name} has more than two values. Give the one without the exposure and then the one "
            f"with it, as in {{{name!r}: {tuple(values.dropna().unique()[:2].tolist())!r}}}."
        )
    first, second = levels_of(values, name)
    return name, (first, second)


def averaged(averaging: Averaging, margins: Sequence[Margin]) -> Iterator[Averages]:
    """Compute each margin in turn: in each group, and there for each category of the outcome."""
    posterior, shares = averaging.posterior, averaging.shares
    columns = posterior.sample.columns
    for changed in dict.fromkeys(margin.changed for margin in margins):
        refuse_dependents(posterior, changed)
    counterfactuals = Counterfactuals(posterior.regression, columns, averaged_at(posterior), shares)
    for margin in margins:
        found = _averages(averaging, counterfactuals, margin)
        yield found.withheld_beyond(_shift_by_one_outcome(posterior, found.gradients) / _MAX_SHIFT)


def _averages(averaging: Averaging, counterfactuals: Counterfactuals, margin: Margin) -> Averages:
    if margin.change is None:
        fitted = counterfactuals.with_values(margin.setting)
        at = _followed(averaging, fitted, margin.setting)
        return replace(Averages.of_rows(averaging, *fitted, at), departures=at.departures)
    name, pair = margin.change
    if pair is None:
        return _average_slopes(averaging, counterfactuals, name)
    first, second = (counterfactuals.with_values({name: value}) for value in pair)
    before = _followed(averaging, first, {name: pair[0]})
    after = _followed(averaging, second, {name: pair[1]})
    if margin.is_ratio:
        fitted = _log_ratio(counterfactuals, margin, averaging.shares, averaging.codes)
    else:
        fitted = second[0] - first[0], second[1] - first[1]
    scale = LOG if margin.is_ratio else IDENTITY
    found = Averages.of_rows(
        averaging, *fitted, lambda theta: scale(after(theta)) - scale(before(theta))
    )
    if margin.is_ratio:
        return found
    return replace(found, departures=np.maximum(before.departures, after.departures))


def _followed(averaging: Averaging, fitted: Fitted, setting: Mapping[str, Any]) -> Followed:
    """Give the averages under a setting as a function of θ."""
    posterior = averaging.posterior

    def thinned() -> Function:
        columns, (rows, shares) = posterior.sample.columns, averaging.thinned
        return rough_averages(posterior, with_values(columns.iloc[rows], setting, columns), shares)

    scale = ONTO[posterior.regression.family.link.support]
    return Followed(posterior, *averaging.means(*fitted), scale, thinned)


def _average_slopes(averaging: Averaging, counterfactuals: Counterfactuals, name: str) -> Averages:
    """Average each row's slope along a predictor."""
    posterior, columns = averaging.posterior, averaging.posterior.sample.columns
    low, high = _either_side(columns[name], _STEP)
    # A row that skipped the question does not depend on it.
    per_unit = np.nan_to_num(1 / (high - low))
    before, after = (counterfactuals.with_column(name, end, per_unit) for end in (low, high))
    slopes = after[0] - before[0], after[1] - before[1]

    def thinned() -> Function:
        rows, shares = averaging.thinned
        kept, shares = columns.iloc[rows], csr_array(shares * per_unit[rows])
        moved = (kept.assign(**{name: like_column(end[rows], kept[name])}) for end in (low, high))
        below, above = (rough_averages(posterior, each, shares) for each in moved)
        return lambda theta: above(theta) - below(theta)

    at = Followed(posterior, *averaging.means(*slopes), IDENTITY, thinned)
    return Averages.of_rows(averaging, *slopes, at)


def as_quantities(averages: Averages, margin: Margin) -> Quantities:
    """Give one margin's averages on the scale that suits them."""
    if margin.change is not None:
        return averages.quantities(IDENTITY)
    family = averages.averaging.posterior.regression.family
    found = averages.quantities(ONTO[family.link.support])
    return found if family.limits is None else replace(found, limits=np.array(family.limits))


def _either_side(column: pd.Series, relative_step: float) -> tuple[Floats, Floats]:
    """Give the values between which each row's slope is taken."""
    x = number(column).to_numpy()  # a date is in days
    # The step is relative to each value too, so that log(income) is differenced well at small
    # incomes. It stays inside the observed range, beyond which a spline is not defined.
    sd = np.nanstd(x)
    step = relative_step * np.where(x == 0, sd, np.clip(np.abs(x), _STEP * sd, sd))
    return np.maximum(x - step, np.nanmin(x)), np.minimum(x + step, np.nanmax(x))


def _refuse_infinite_slope(model: Model, columns: pd.DataFrame, name: str) -> None:
    """Refuse a slope that the step would decide, as that of a square root at zero."""
    terms = [each for f in model.formulas for each in (*f.factors, *f.offsets)]
    curved = [each.text for each in terms if name in each.columns and each.text != name]
    if not curved:
        return
    # Only a value that many rows share, or the first or last, can lie on a singularity.
    values = number(columns[name])
    suspects = [*values.value_counts().index[:_SUSPECTS], values.min(), values.max(), 0]
    sampled = columns.groupby(values).head(_SUSPECTS).index
    chosen = np.flatnonzero(values.isin(suspects) & values.index.isin(sampled))

    def steepness(relative_step: float) -> Floats:
        ends = [end[chosen] for end in _either_side(columns[name], relative_step)]
        rows = columns.iloc[chosen]
        low, high = (
            np.hstack([np.c_[each.values, each.offset] for each in model.matrices(frame)])
            for frame in (rows.assign(**{name: like_column(end, rows[name])}) for end in ends)
        )
        return np.abs(high - low).max(axis=1) / (ends[1] - ends[0])

    coarse, fine = steepness(_STEP), steepness(_STEP / 100)
    if (steep := fine > 1.2 * coarse + 1e-6 * coarse.max()).any():
        value = values.iloc[chosen[steep.argmax()]]
        raise InputError(
            f"The slope of {listed(dict.fromkeys(curved))} is infinite where {name} is {value:g}, "
            f"so it has no average. Give two values to compare, as in {{{name!r}: ({value:g}, "
            f"{value + 1:g})}}."
        )


def _log_ratio(
    counterfactuals: Counterfactuals, margin: Margin, shares: csr_array, codes: Ints
) -> Fitted:
    """Linearise the log of a ratio of averages, so that it is an average itself."""
    name, pair = margin.change or ("", None)
    logs = []
    for values, gradient in (counterfactuals.with_values({name: value}) for value in pair or ()):
        means = shares @ values
        if (means <= 0).any():
            raise InputError(f"A ratio needs positive averages, and those along {name} are not.")
        logs.append((np.log(means)[codes] + values / means[codes], gradient / means[..., None]))
    return logs[1][0] - logs[0][0], logs[1][1] - logs[0][1]


def _shift_by_one_outcome(posterior: Posterior, gradients: Floats) -> Floats:
    """Give the most that each average would move if one separated row had another outcome."""
    sandwich, model, sample = posterior.sandwich, posterior.regression, posterior.sample
    shifts, span = np.zeros(len(gradients)), sandwich.unsupported[Unsupported.SEPARATION]
    if not span.size:
        return shifts
    span, weights = orth(span), sample.weights / sample.weights.mean()
    if model.family.link.support == "positive":  # a count that is not zero is often more than one
        y = model.family.observed(model.outcome(sample.columns))[:, 0]
        weights = weights * np.average(y, weights=weights * (y > 0))
    start = 0
    for matrix in model.matrices(sample.columns):
        X, own = matrix.values, slice(start, start := start + len(matrix.names))
        rows = np.array(sandwich.reasons(X @ sandwich.root[own])) == Unsupported.SEPARATION
        changes = np.abs(X[rows] @ sandwich.gain[own] @ span @ (gradients @ span).T)
        shifts = np.maximum(shifts, np.max(changes * weights[rows, None], axis=0, initial=0))
    return shifts


def _pair(name: str, values: Any) -> tuple[Any, Any]:
    if (
        not isinstance(values, tuple | list)
        or len(values) != 2
        or not all(map(is_scalar, values))
        or len(set(values)) == 1
    ):
        raise InputError(
            f"Give two values of {name} to compare, as in {{{name!r}: (40, 70)}}; not {values!r}."
        )
    return values[0], values[1]


def _level(value: object) -> str:
    return value if isinstance(value, str) else shown(value)
