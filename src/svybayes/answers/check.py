"""Weighted predictive checks: the outcome's distribution, or any statistic, in any groups."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from svybayes.answers.groups import groups_of
from svybayes.answers.outcomes import PriorSampler, simulated
from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import listed
from svybayes.inference.posterior import Posterior
from svybayes.numerics.arrays import Floats
from svybayes.survey.grouping import members

type OfOutcomes = Callable[[Any, Floats], Any]
"""A function of some rows' outcomes and weights."""
type Statistics = str | OfOutcomes | Sequence[str] | Mapping[str, str | OfOutcomes]

_REPLICATES = 200
_BINS = 30
_MOST_GROUPS = 500


def _mean(y: Floats, weights: Floats) -> float:
    return float(weights @ y / weights.sum())


def _median(y: Floats, weights: Floats) -> float:
    """Give NumPy's weighted ``inverted_cdf`` quantile, without its cost for each call."""
    order = y.argsort()
    below = weights[order].cumsum()
    return float(y[order[(below / below[-1]).searchsorted(0.5)]])


_NAMED: dict[str, OfOutcomes] = {
    "mean": _mean,
    "sd": lambda y, weights: np.sqrt(_mean((y - _mean(y, weights)) ** 2, weights)),
    "median": _median,
    "min": lambda y, _: y.min(),
    "max": lambda y, _: y.max(),
    "zeros": lambda y, weights: _mean(1.0 * (y == 0), weights),
}


def predictive_check(
    posteriors: Sequence[Posterior],
    level: float,
    prior: PriorSampler | None,
    by: list[str],
    statistic: Statistics | None,
) -> pd.DataFrame:
    """Compare what is estimated from the observed outcomes with the same from simulated ones."""
    first = posteriors[0]
    first.regression.family.check_simulates()
    categories = pd.Index(first.regression.family.outcomes)
    summarise: OfOutcomes
    if statistic is None:
        edges = _edges(first.regression.outcome(first.sample.columns), first.sample.weights)
        middles = (edges[:-1] + edges[1:]) / 2
        values = pd.Categorical(categories, categories) if len(categories) else middles
        names, summarise = pd.DataFrame({"value": values}), partial(_shares, edges=edges)
    else:
        functions = _functions(statistic, len(categories) > 0)
        names = pd.DataFrame({"statistic": list(functions)})
        summarise = partial(_evaluated, functions, categories.to_numpy())
    groups, codes = groups_of([each.sample for each in posteriors], by)
    if len(groups) > _MOST_GROUPS:
        raise InputError(f"That makes {len(groups):,} groups, and the limit is {_MOST_GROUPS}.")
    rows = {}
    for each, own in zip(posteriors, codes, strict=True):
        known = np.flatnonzero(own >= 0)
        rows[each] = [known[places] for places in members(own[known], len(groups))]

    def in_groups(posterior: Posterior, y: Floats) -> Floats:
        weights = posterior.sample.weights
        return np.concatenate([summarise(y[own], weights[own]) for own in rows[posterior]])

    outcomes = ((each, each.regression.outcome(each.sample.columns)) for each in posteriors)
    observed = np.mean([in_groups(each, y) for each, y in outcomes], axis=0)
    replicates = np.array([in_groups(*pair) for pair in simulated(posteriors, _REPLICATES, prior)])
    lower, upper = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    table = pd.DataFrame({"observed": observed, "mean": replicates.mean(axis=0)})
    table = table.assign(lower=lower, upper=upper)
    if statistic is not None:  # a tie counts as half, so that a perfect fit gives a half
        table["probability"] = (1 + np.sign(replicates - observed).mean(axis=0)) / 2
    groups = groups.rename(columns={name: f"{name}_data" for name in (*names, *table)})
    return pd.concat([groups.merge(names, how="cross"), table], axis=1)


def _functions(statistic: Statistics, is_categorical: bool) -> dict[str, OfOutcomes]:
    """Give each statistic its name and its function."""
    given: Mapping[str, Any]
    if isinstance(statistic, Mapping):
        given = statistic
    elif callable(statistic):
        given = {"statistic": statistic}
    else:
        given = {name: name for name in as_names(statistic, "The statistics")}
    names = [each for each in given.values() if not callable(each)]
    if not given or not all(isinstance(name, str) and name in _NAMED for name in names):
        raise InputError(
            f"A statistic is one of {listed(_NAMED)}, or a function of the outcomes and weights."
        )
    if names and is_categorical:
        raise InputError(
            f"Categories have no {names[0]}. Leave the statistic out to check their shares, or "
            "give a function of the outcomes and weights."
        )
    return {str(name): each if callable(each) else _NAMED[each] for name, each in given.items()}


def _evaluated(
    functions: Mapping[str, OfOutcomes], categories: np.ndarray, y: Floats, weights: Floats
) -> Floats:
    outcomes, found = categories[y.astype(int)] if len(categories) else y, []
    for name, function in functions.items():
        try:
            found.append(float(function(outcomes, weights)))
        except Exception as error:  # the user's function can fail in any way
            raise InputError(
                f"The function for {name!r} failed with {error!r}. It is given arrays of the "
                "outcomes and the weights, and must return one number."
            ) from error
    return np.array(found)


def _edges(y: Floats, weights: Floats) -> Floats:
    """Choose equal bins; for whole numbers, each holds the same number of possible values."""
    low, high = y.min(), y.max()
    whole = not (y % 1).any()
    if not whole or high - low >= _BINS:
        ends = np.quantile(y, [0.001, 0.999], weights=weights, method="inverted_cdf")
        low, high = ends if ends[0] < ends[1] else (low, high)
    if not whole:
        return np.linspace(low, high, _BINS + 1)
    width = np.ceil((high - low + 1) / _BINS)
    return np.arange(low, high + width + 1, width) - 0.5


def _shares(y: Floats, weights: Floats, edges: Floats) -> Floats:
    """Give each bin's share of the weight; the end bins take whatever lies beyond them."""
    bins = np.digitize(y, edges[1:-1])
    return np.bincount(bins, weights, minlength=len(edges) - 1) / weights.sum()
