"""A fit as ArviZ reads it: named variables, the observed outcome, and predictive draws.

There is never a group ``log_likelihood``. ArviZ would use it to leave out one row at a time, which
flatters a model when the rest of that row's cluster stays in, and takes no account of the weights.
"""

import math
import re
from collections import defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray

from svybayes.answers.outcomes import simulated
from svybayes.errors import InputError
from svybayes.inference.posterior import Posterior
from svybayes.models import Model, Parameters
from svybayes.numerics.arrays import Floats

PREDICTIVE_DRAWS = 200

type _Place = tuple[str, dict[str, Any]]
"""A term's variable, and its coordinate along each of that variable's dimensions."""


def parameter_group(draws: pd.DataFrame, model: Parameters, per_chain: int) -> xarray.Dataset:
    """Gather the terms into variables, such as a factor with a dimension for its levels."""
    places = _formula_places(model) if isinstance(model, Model) else {}
    members: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    # ArviZ can neither summarise nor draw a term that is not estimable.
    for term in draws.columns[draws.notna().any()]:
        name, coordinates = places.get(term) or _indexed_place(term, isinstance(model, Model))
        members[name][term] = coordinates
    variables = {}
    for name, own in members.items():
        labels = pd.DataFrame(list(own.values()), index=range(len(own)))
        variables[name] = _variable(draws[list(own)].to_numpy(), labels, name, per_chain)
    return _dataset(variables)


def effect_group(tables: Mapping[str, pd.DataFrame], per_chain: int) -> xarray.Dataset:
    """Give each grouping's effects a variable, from its table of `group_effects` with draws."""
    variables = {}
    for name, table in tables.items():
        ids = table.iloc[:, : len(name.split(":"))].astype(object).map(str)
        labels = pd.DataFrame({"group": ids.agg(":".join, axis=1)})
        if "effect" in table:
            labels["effect"] = table["effect"]
        draws = np.column_stack(table["draws"].tolist())
        variables[name] = _variable(draws, labels, name, per_chain)
    return _dataset(variables)


def _dataset(variables: Mapping[str, xarray.DataArray]) -> xarray.Dataset:
    dimensions = {dimension for each in variables.values() for dimension in each.dims}
    return xarray.Dataset({_legal(name, dimensions): each for name, each in variables.items()})


def _variable(draws: Floats, labels: pd.DataFrame, name: str, per_chain: int) -> xarray.DataArray:
    """Shape draws, whose columns have a row of `labels` each, by chain, draw and those labels."""
    values = draws.reshape(-1, per_chain, draws.shape[1])
    axes: dict[str, Any] = {"chain": range(len(values)), "draw": range(per_chain)}
    own = {_legal(f"{name}_{kind}"): each.unique().tolist() for kind, each in labels.items()}
    # A triangle of a matrix, say, would leave gaps in a grid.
    if math.prod(map(len, own.values())) != len(labels):
        own = {_legal(f"{name}_element"): labels.astype(str).agg(", ".join, axis=1).tolist()}
    elif own:
        grid = pd.MultiIndex.from_product(list(own.values()))
        values = values.take(pd.MultiIndex.from_frame(labels).get_indexer(grid), axis=2)
    shape = [*values.shape[:2], *map(len, own.values())]
    return xarray.DataArray(values.reshape(shape), axes | own, list(axes | own))


def row_groups(posterior: Posterior) -> dict[str, xarray.Dataset]:
    """Give one imputation's outcome and weights, and outcomes simulated for the same rows."""
    model, sample = posterior.regression, posterior.sample
    name = _legal(model.formula.outcome.text, ("chain", "draw", "row"))
    rows = sample.design.index[sample.rows]
    is_plain = rows.is_unique and rows.nlevels == 1
    axes: dict[str, Any] = {"row": rows.to_numpy() if is_plain else sample.rows}
    observed = xarray.DataArray(model.outcome(sample.columns), axes, ["row"])
    if categories := model.family.outcomes:
        observed.attrs["categories"] = list(map(str, categories))
    groups = {
        "observed_data": observed.to_dataset(name=name),
        "constant_data": xarray.Dataset({"weight": ("row", sample.weights.copy())}, axes),
    }
    with suppress(InputError):  # a quantile's fit, say, has no distribution to simulate from
        outcomes = np.array([y for _, y in simulated([posterior], PREDICTIVE_DRAWS, None)], float)
        axes = {"chain": [0], "draw": range(PREDICTIVE_DRAWS)} | axes
        predictive = xarray.DataArray(outcomes[None], axes, list(axes), attrs=observed.attrs)
        groups["posterior_predictive"] = predictive.to_dataset(name=name)
    if not (observed % 1).any() and not any((each[name] % 1).any() for each in _outcomes(groups)):
        for each in _outcomes(groups):  # ArviZ tells a discrete outcome by its type
            each[name] = each[name].astype(int)
    return groups


def _outcomes(groups: dict[str, xarray.Dataset]) -> list[xarray.Dataset]:
    return [each for name, each in groups.items() if name != "constant_data"]


def _formula_places(model: Model) -> dict[str, _Place]:
    places = {}
    for label, part in zip(model.family.labels, model.parts, strict=True):
        category = {} if label is None else {"part": str(label)}
        factors = {
            ":".join(factor.text for factor in term): [factor.text for factor in term]
            for term in part.predictors.formula.terms
        }
        for name, columns in {"Intercept": ["Intercept"], **part.term_columns}.items():
            for column, term in zip(columns, model.named(label, columns), strict=True):
                level = {} if column == name else {"level": _level(column, factors.get(name, []))}
                places[term] = name, category | level
    return places


def _level(column: str, factors: Sequence[str]) -> str:
    """Give what a column's name has in brackets: "b" for "race[T.b]", "b:x" in an interaction."""
    pattern = ":".join(rf"{re.escape(text)}(?:\[(?:T\.)?(.*)\])?" for text in factors)
    match = re.fullmatch(pattern, column, re.DOTALL)
    return (":".join(filter(None, match.groups())) if match else "") or column


def _indexed_place(term: str, is_formula: bool) -> _Place:
    """Read an element of an array, such as a program's ``L[2,1]``, or a cut point."""
    match = re.fullmatch(r"(\w+)\[(.+)\]", term)
    if match is None:
        return term, {}
    if is_formula:
        return match[1], {"level": match[2]}
    return match[1], {f"dim_{k}": int(index) for k, index in enumerate(match[2].split(","))}


def _legal(name: str, dimensions: Container[Hashable] = ()) -> str:
    """Rename what a tree would take for a path, or for the coordinate of one of its dimensions."""
    name = name.replace("/", "÷")
    return f"{name}_" if name in dimensions else name
