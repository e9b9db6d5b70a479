"""Fitted values averaged over the population: predictive margins and marginal effects.

Such an average is uncertain because θ is, and because the rows that it averages over are a
sample. Both parts are counted, with their covariance (Graubard and Korn's linearisation).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar
from scipy.linalg import orth
from scipy.sparse import csr_array

from svybayes.adjust import Quantities, Unsupported
from svybayes.answers.counterfactuals import Counterfactuals, Fitted
from svybayes.answers.predictions import combinations, has_levels, predictor_names
from svybayes.errors import InputError
from svybayes.errors.messages import shown
from svybayes.expressions.values import number
from svybayes.inference.posterior import Posterior
from svybayes.models.columns import levels_of, plain
from svybayes.models.links import IDENTITY, ONTO
from svybayes.numerics.arrays import Floats, Ints

type Variables = str | Sequence[str] | Mapping[str, tuple[Any, Any]] | None

_COLUMNS_AT_ONCE = 32  # of rows' influences, which bounds the memory
_CANCELLED = 1e-6  # of the variance that comes through θ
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


def standardised_margins(posterior: Posterior, by: str | Sequence[str] | None) -> list[Margin]:
    """List the averages with everyone put in each group in turn."""
    names = predictor_names(posterior.regression.variables, by)
    grid = combinations(posterior.sample.columns, names)
    settings = ({name: grid[name].iloc[i] for name in names} for i in range(len(grid)))
    return [Margin(setting, setting) for setting in settings]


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
            ends = [None]
        for pair in ends:
            change = "slope" if pair is None else f"{_level(pair[1])} vs {_level(pair[0])}"
            margins.append(Margin({"term": name, "change": change}, {}, (name, pair), ratio))
    return margins


def averaged(posterior: Posterior, margins: Sequence[Margin], codes: Ints) -> Quantities:
    """Compute each margin within each group of rows, and there for each category of the outcome."""
    sample, sandwich, moves = posterior.sample, posterior.sandwich, posterior.moves()
    inside = np.flatnonzero(codes >= 0)
    share = (
        sample.weights[inside] / np.bincount(codes[inside], sample.weights[inside])[codes[inside]]
    )
    shares = csr_array((share, (codes[inside], inside)), (codes.max() + 1, len(codes)))
    counterfactuals = Counterfactuals(posterior.regression, sample.columns, sandwich.centre, shares)

    estimates, gradients, variances = [], [], []
    for margin in margins:
        if margin.is_ratio:
            values, gradient = _log_ratio(counterfactuals, margin, shares, codes)
        else:
            values, gradient = _fitted(counterfactuals, margin, sample.columns)
        estimate, gradient = (
            shares @ values,
            gradient.reshape(-1, len(sandwich.root)) @ sandwich.root,
        )
        for start in range(0, len(gradient), _COLUMNS_AT_ONCE):
            influence = moves @ gradient[start : start + _COLUMNS_AT_ONCE].T / sample.weights.mean()
            for column, own in enumerate(influence.T, start):
                group, category = divmod(column, values.shape[1])
                rows = shares.indices[shares.indptr[group] : shares.indptr[group + 1]]
                deviations = values[rows, category] - estimate[group, category]
                own[rows] += deviations / sample.weights[rows].sum()
            variances.append(np.diag(sample.design.total_variance(influence, sample.rows)))
        estimates.append(estimate.ravel())
        gradients.append(gradient)
    value, gradient, variance = map(np.concatenate, (estimates, gradients, variances))

    is_effect = margins[0].change is not None
    link = IDENTITY if is_effect else ONTO[posterior.regression.family.link.support]
    linked = link(value)
    slopes = np.exp(link.log_slope(linked))
    given = posterior.quantities(
        lambda theta: linked + sandwich.whiten(theta) @ gradient.T / slopes, link
    )
    found = replace(given, sampling_variance=variance / slopes**2)
    # A separated row's fitted value is so near its limit that its variance is falsely small.
    shifts = _shift_by_one_outcome(posterior, gradient) / slopes
    apart = shifts**2 > _MAX_SHIFT**2 * found.design_variance
    # In a group whose outcome is constant, the errors in θ and in the covariates cancel.
    flat = found.sampling_variance < _CANCELLED * given.sampling_variance
    reasons = [
        Unsupported.SEPARATION if a else reason or (Unsupported.NO_VARIATION if f else None)
        for a, f, reason in zip(apart, flat, found.reasons, strict=True)
    ]
    limits = None if is_effect else posterior.regression.family.limits
    found = found if limits is None else replace(found, limits=np.array(limits))
    return replace(found, reasons=reasons, plug_in=True)


def _fitted(counterfactuals: Counterfactuals, margin: Margin, columns: pd.DataFrame) -> Fitted:
    """Give each row's part in a margin, and the gradient of each group's average."""
    if margin.change is None:
        return counterfactuals.with_values(margin.setting)
    name, pair = margin.change
    if pair is not None:
        before, after = (counterfactuals.with_values({name: value}) for value in pair)
    else:
        x = number(columns[name]).to_numpy()  # a date is in days
        # Relative to each value too, so that log(income) is differenced well at small incomes; and
        # inside the observed range, beyond which a spline is not defined.
        step = 1e-4 * np.where(x == 0, x.std(), np.clip(np.abs(x), 1e-4 * x.std(), x.std()))
        low, high = np.maximum(x - step, x.min()), np.minimum(x + step, x.max())
        before, after = (
            counterfactuals.with_column(name, end, 1 / (high - low)) for end in (low, high)
        )
    return after[0] - before[0], after[1] - before[1]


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
