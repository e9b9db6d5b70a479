"""``trend(x)`` over descriptive estimates: their least-squares slope on a grouping's scores."""

import re
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from svybayes.answers.contrasts import WeightedSum
from svybayes.answers.trends import median_scores, refuse_nonresponse, split_arguments
from svybayes.descriptive.blocks import Rows
from svybayes.descriptive.groups import Groups
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.errors.messages import suggestion
from svybayes.expressions import evaluate, resolve_name
from svybayes.expressions.order import refuse_no_order
from svybayes.numerics.arrays import Floats


def trend_sums(text: str, rows: Rows, groups: Groups, terms: Sequence[str]) -> list[WeightedSum]:
    """Give the slope of each estimate, within each level of the other groupings; else nothing.

    Every level counts equally, as in a contrast by orthogonal polynomials.
    """
    match = re.fullmatch(r"\s*trend\s*\((.+)\)\s*", text, re.DOTALL)
    if match is None or text in terms:
        return []
    typed, scored_by = split_arguments(match[1])
    variables = {each.name: each for each in groups.by}
    if (name := resolve_name(typed, variables)) is None:
        hint = suggestion(typed, variables, "groupings") if variables else "There is none."
        raise InputError(f"A trend runs over a variable in by, and {typed!r} is not one. {hint}")
    scores = _scores(variables[name], groups, scored_by)[groups.levels[name].cat.codes]

    others = groups.levels.drop(columns=name).astype(object)
    named = [[f"{k}[{v}]" for k, v in zip(others, row, strict=True)] for row in others.to_numpy()]
    is_one_thing = len({(block.name, j) for block, j in rows.entries}) == 1
    series = defaultdict(list)
    for i, (block, j) in enumerate(rows.entries):
        own = block.name if block.shown[j] is None else f"{block.name}[{block.shown[j]}]"
        series[":".join([text, *[own] * (not is_one_thing), *named[block.group]])].append(i)
    sums = []
    for label, places in series.items():
        x = scores[[rows.entries[i][0].group for i in places]]
        weights = np.zeros(len(terms))
        if np.ptp(x):  # or else the sum is a constant, which its row will say
            weights[places] = (x - x.mean()) / np.sum((x - x.mean()) ** 2)
        sums.append(WeightedSum(label, weights))
    return sums


def _scores(variable: Variable, groups: Groups, scored_by: str | None) -> Floats:
    """Score the levels by a column's medians, by their own numbers, or by their stated order."""
    column = groups.levels[variable.name]
    levels, design = column.cat.categories.tolist(), groups.designs[0]
    refuse_nonresponse(variable.name, column.unique())
    if scored_by is not None:
        codes = np.full(len(design.weights), -1)
        for code, members in zip(column.cat.codes, groups.members[0], strict=True):
            codes[members] = code
        scores, used = np.full(len(levels), np.nan), np.unique(column.cat.codes)
        values = evaluate(scored_by, design.frame).rename(scored_by)
        scores[used] = median_scores(values, design.weights, (codes == code for code in used))
        return scores
    if all(isinstance(level, Real) for level in levels):
        return np.array(levels, dtype=float)
    values = variable.values[0]
    if values.dtype.kind == "M":
        return (pd.to_datetime(levels) - values.min()).days.to_numpy() / 365.25
    refuse_no_order(values, variable.name, "A trend")
    if not isinstance(values.dtype, pd.CategoricalDtype):  # the labels of 0 and 1
        return np.arange(len(levels), dtype=float)
    # A level with no rows keeps its place.
    return values.cat.categories.get_indexer(pd.Index(levels)).astype(float)
