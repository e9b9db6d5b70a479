"""Fitted values for given rows, and along a curve."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from svybayes.adjust import Quantities
from svybayes.answers.dependents import refuse_dependents
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names, check_count
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions.values import find_column, like_column, number
from svybayes.frames.distinct import distinct_rows
from svybayes.frames.indicator import Indicator
from svybayes.frames.labelled import as_stored, is_indicator, value_labels
from svybayes.inference.posterior import Posterior
from svybayes.models import Model, ModelMatrix
from svybayes.models.columns import Level, as_factor, is_factor, levels_of, plain
from svybayes.models.links import IDENTITY
from svybayes.numerics.arrays import Bools, Floats, Ints

type Scale = Literal["response", "link"]
type Interval = Literal["mean", "prediction"]


def predicted(
    posterior: Posterior, frame: pd.DataFrame, scale: Scale, with_draws: bool = False
) -> Quantities:
    """Give the fitted values of some rows, with each row's categories next to each other."""
    model = posterior.regression
    matrices = model.matrices(frame)
    function, link = (model.eta, IDENTITY) if scale == "link" else (model.linked, model.family.link)
    found = posterior.quantities(
        lambda theta: function(theta, matrices).reshape(len(theta), -1),
        link,
        with_draws=with_draws,
        used=_used(model, matrices),
    )
    if found.shape is not None and found.shape.stepped:
        gaps = model.family.nearby_heaps(found.estimate) - found.estimate
        found = replace(found, shape=found.shape.reaching(gaps))
    limits = None if model.family.limits is None else np.array(model.family.limits)
    return replace(found, plug_in=bool(model.family.outcomes), limits=limits)


def _used(model: Model, matrices: Sequence[ModelMatrix]) -> Bools | None:
    """Mark the entries of θ that some rows' fitted values may depend on, if there are any."""
    columns = np.concatenate([matrix.values.any(axis=0) for matrix in matrices])
    used = np.append(columns, np.ones(model.dimension - len(columns), dtype=bool))
    return used if used.any() else None


def kinds_of_row(model: Model, frames: Sequence[pd.DataFrame]) -> tuple[Ints, Ints]:
    """Give one row for each distinct prediction, and which of them serves each row of the frames.

    They are in order of the largest factor's levels, so that neighbours use few coefficients.
    """
    levels = {
        name: len(part.predictors.levels.get(factor.text, ()))
        for part in model.parts
        for factor in part.predictors.formula.factors
        for name in factor.columns
    }
    names = sorted(model.variables, key=lambda name: -levels.get(name, 0))
    different = {id(frame): frame for frame in frames}.values()
    columns = (find_column(frame, name) for name in names for frame in different)
    return distinct_rows(columns, len(frames[0]))


def differences(posterior: Posterior, frame: pd.DataFrame, base: pd.DataFrame) -> Quantities:
    """Give each row's linear predictors less those of the same row of `base`."""
    model = posterior.regression
    after, before = model.matrices(frame), model.matrices(base)
    return posterior.quantities(
        lambda theta: (model.eta(theta, after) - model.eta(theta, before)).reshape(len(theta), -1)
    )


def own_rows(posteriors: Sequence[Posterior]) -> list[pd.DataFrame]:
    """Give the predictors in each imputation's rows, under the index of the user's frame."""
    samples = [posterior.sample for posterior in posteriors]
    if any(not np.array_equal(sample.rows, samples[0].rows) for sample in samples):
        raise InputError("The imputations have different rows in the fit. Give the rows yourself.")
    model, index = posteriors[0].regression, samples[0].design.index[samples[0].rows]
    groups = [name for term in model.formula.varying for name in term.groups]
    names = list(dict.fromkeys([*model.variables, *groups]))
    return [sample.columns[names].set_axis(index) for sample in samples]


def shared_values(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Give the cells on which the imputations agree."""
    first, *others = frames
    for other in others:
        if other is not first:
            first = first.where((first == other).fillna(False).to_numpy(dtype=bool))
    return first


def predicted_outcomes(model: Model, scale: Scale) -> tuple[Level | None, ...]:
    """List the categories that each row has a prediction for; none if it has a single one."""
    if scale not in ("response", "link"):
        raise InputError(f"The scale must be 'response' or 'link', not {scale!r}.")
    if scale == "response":
        return model.family.outcomes
    return model.family.labels if len(model.family.labels) > 1 else ()


def predictor_names(known: list[str], names: str | Sequence[str] | None) -> list[str]:
    """Check that names are among a model's predictors, and return them as a list."""
    chosen = list(dict.fromkeys(as_names(names, "Predictors")))
    for name in chosen:
        if name not in known:
            hint = suggestion(name, known, "predictors") if known else ""
            raise InputError(f"{name!r} is not a predictor; add it to the formula. {hint}".strip())
    return chosen


def combinations(columns: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """List every combination of some columns' levels."""
    grid = pd.DataFrame(index=[0])
    for name in names:
        levels = like(columns[name], levels_of(plain(columns[name]), name))
        grid = grid.merge(levels.to_frame(name), how="cross")
    return grid


def like(column: pd.Series, values: Sequence[Any]) -> pd.Series:
    """Hold values of a predictor in its own type, so that categories keep their order."""
    if not all(is_scalar(value) for value in values):
        raise InputError(f"Give {column.name} one value at a time, not {listed(values)}.")
    values = [as_stored(column, value) for value in values]
    if is_indicator(column) and all(isinstance(value, Real) for value in values):
        return pd.Series(Indicator(np.array(values, dtype=np.float64), value_labels(column)))
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(values)
    categories = column.cat.remove_unused_categories().cat.categories
    codes = as_factor(pd.Series(values, dtype=object), list(categories), str(column.name)).cat.codes
    return pd.Series(pd.Categorical.from_codes(codes, categories, column.cat.ordered))


def with_values(
    rows: pd.DataFrame, values: Mapping[str, Any], sample: pd.DataFrame
) -> pd.DataFrame:
    """Set some of the sample's predictors to one value each in all of `rows`."""
    result = rows.copy()
    for name, value in values.items():
        result[name] = like(sample[name], [value]).array.repeat(len(rows))
    return result


def curve_grid(
    posterior: Posterior,
    x: str,
    by: str | Sequence[str] | None,
    at: Mapping[str, Any],
    points: int | Sequence[Any],
) -> pd.DataFrame:
    """Lay out rows along `x` for each group, with the other predictors at typical values."""
    model, sample = posterior.regression, posterior.sample
    groups = predictor_names(model.variables, by)
    if not isinstance(at, Mapping):
        raise InputError(f"at must map predictors to values, as in {{'age': 40}}; not {at!r}.")
    if len(predictor_names(model.variables, [x, *groups, *at])) < 1 + len(groups) + len(at):
        raise InputError("A predictor can be only one of: along the curve, in by, or in at.")
    refuse_dependents(posterior, [x, *groups, *at])
    values = plain(sample.columns[x])
    if is_list_like(points) and len(given := list(cast("Sequence[Any]", points))):
        along = like(sample.columns[x], given).to_frame(x)
    else:
        check_count(points, "points", least=2)
        along = (
            combinations(sample.columns, [x])
            if has_levels(model, values)
            else pd.DataFrame({x: _evenly(values, cast("int", points))})
        )
    fixed = {
        name: at[name]
        if name in at
        else _typical(model, plain(sample.columns[name]), sample.weights)
        for name in model.variables
        if name not in (x, *groups)
    }
    grid = combinations(sample.columns, groups).merge(along, how="cross")
    return with_values(grid, fixed, sample.columns)


def has_levels(model: Model, values: pd.Series) -> bool:
    """Tell whether a predictor is a factor, or has two values, and so has no values in between."""
    coded = any(
        factor.function in ("C", "factor")
        and factor.columns == [values.name]
        and len(part.predictors.levels[factor.text]) == values.nunique()
        for part in model.parts
        for factor in part.predictors.formula.factors
    )
    return coded or is_factor(values) or values.nunique() == 2


def _evenly(values: pd.Series, count: int) -> Any:
    numbers = number(values)
    return like_column(np.linspace(numbers.min(), numbers.max(), count), values)


def _typical(model: Model, values: pd.Series, weights: Floats) -> Any:
    """Give a factor's commonest level in the population, or a number's median."""
    if has_levels(model, values):
        return pd.Series(weights).groupby(values).sum().idxmax()
    known = values.notna().to_numpy()  # a column that is read beside is.na may have gaps
    ordered = np.argsort(values[known].to_numpy())
    shares = np.cumsum(weights[known][ordered])
    return values[known].iloc[ordered[np.searchsorted(shares, shares[-1] / 2)]]
