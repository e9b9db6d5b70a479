"""Hypotheses about a term's shape: ``trend(x)`` and ``nonlinear(x)``."""

import re
from functools import partial

import numpy as np
from scipy.linalg import orth

from svybayes.answers.contrasts import WeightedSum
from svybayes.answers.trends import median_scores, refuse_nonresponse, split_arguments
from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions import resolve_name
from svybayes.expressions.order import no_order
from svybayes.inference.posterior import Posterior
from svybayes.models import Model, Parameters
from svybayes.models.predictors import Predictors
from svybayes.numerics.arrays import Floats

_POINTS = 200  # of a predictor's values, at which its curve is compared with a line


def shape_sums(posterior: Posterior, text: str) -> list[WeightedSum]:
    """Give the sums that ``trend(x)`` or ``nonlinear(x)`` stands for; none, for other text."""
    match = re.fullmatch(r"\s*(trend|nonlinear)\s*\((.+)\)\s*", text)
    if match is None or text in posterior.model.terms:
        return []
    model = posterior.regression
    name, scored_by = split_arguments(match[2]) if match[1] == "trend" else (match[2].strip(), None)
    sums = []
    for position, (label, part) in enumerate(zip(model.family.labels, model.parts, strict=True)):
        alone = [term[0] for term in part.predictors.formula.terms if len(term) == 1]
        own = resolve_name(name, part.term_columns)
        texts = [x.text for x in alone if x.text == own or x.columns == [name.strip("`")]]
        if texts:
            names = [column for each in texts for column in part.term_columns[each]]
            shape = partial(_trend, scored_by=scored_by) if match[1] == "trend" else _departures
            for row in shape(posterior, position, texts, names):
                weights = dict(zip(model.named(label, names), row, strict=True))
                sums.append(WeightedSum(text, np.array([weights.get(x, 0) for x in model.terms])))
    if not sums:
        hint = suggestion(name, model.variables, "predictors")
        raise InputError(f"{text} needs a term in {name!r} alone, and there is none. {hint}")
    return sums


def refuse_variable_for_term(model: Parameters, text: str) -> None:
    """Name the terms that hold a variable, if it was given in place of one of them."""
    name = text.strip().strip("`")
    if not isinstance(model, Model) or name in model.terms or name not in model.variables:
        return
    terms = [
        ":".join(factor.text for factor in term)
        for formula in model.formulas
        for term in formula.terms
        if any(name in factor.columns for factor in term)
    ]
    if terms := list(dict.fromkeys(terms)):
        raise InputError(
            f"{name} has no coefficient of its own: it enters through {listed(terms)}. To test it, "
            f"write joint_test({terms[0] if len(terms) == 1 else terms!r}). In a contrast, name "
            f"coefficients, such as {model.members(terms[0])[0]!r}."
        )


def _trend(
    posterior: Posterior, position: int, texts: list[str], names: list[str], scored_by: str | None
) -> Floats:
    """Give the generalised least-squares slope of a factor's effects on its levels' scores."""
    model = posterior.regression
    columns = model.parts[position].level_columns(texts[0])
    if len(texts) > 1 or not columns:
        raise InputError(
            f"A trend runs over the levels of one factor, coded against a reference level, and "
            f"{' + '.join(texts)} is not one. A number's own coefficient is its trend."
        )
    predictors = model.parts[position].predictors
    if scored_by is None:
        scores = _scores(predictors, texts[0])
    else:
        sample = posterior.sample
        matrix = predictors.matrix(sample.columns)
        indicators = {name: matrix.values[:, matrix.names.index(name)] for name in names}
        at = {name: x > x.min() for name, x in indicators.items()}  # they may have been centred
        at_reference = ~np.any(list(at.values()), axis=0)
        levels = (at[name] if name else at_reference for name in columns.values())
        scores = median_scores(sample.read([scored_by])[scored_by], sample.weights, levels)
    by_column = dict(zip(columns.values(), scores, strict=True))
    line = np.array([[by_column[name] - by_column.get(None, 0)] for name in names])
    line = line if None in by_column else np.hstack([line, np.ones_like(line)])
    # Weighted by the likelihood's own precision, it is what fitting the scores would give.
    places = [
        model.coefficients.index(x) for x in model.named(model.family.labels[position], names)
    ]
    root = posterior.sandwich.root[places]
    weighted = np.linalg.solve(root @ root.T, line)
    return np.linalg.solve(line.T @ weighted, weighted.T)[:1]


def _scores(predictors: Predictors, term: str) -> Floats:
    """Score a factor's levels by their numbers, or else by their places in a stated order."""
    levels, ranks = predictors.levels[term], predictors.ranks.get(term)
    factor = next(each for each in predictors.formula.factors if each.text == term)
    name = factor.first_argument if factor.function in ("C", "factor") else term
    if all(type(level) in (int, float) for level in levels):
        scores = np.array(levels, dtype=float)
        if ranks is not None and len(set(np.sign(np.diff(scores)))) > 1:
            raise InputError(
                f"The levels of {name} are listed as {listed(levels)}, so their numbers give one "
                "order and the list another. To score the numbers, choose only the reference, "
                f"with C({name}, Treatment({levels[0]})). To score the list, give it labels, with "
                f"factor({name}, levels=[...], labels=[...])."
            )
        return scores
    refuse_nonresponse(name, levels)
    if ranks is None:
        raise no_order(name, levels, "A trend")
    return np.array(ranks, dtype=float)


def _departures(posterior: Posterior, position: int, texts: list[str], names: list[str]) -> Floats:
    """Give rows that span the ways in which a predictor's curve can leave a straight line."""
    model = posterior.regression
    predictors, columns = model.parts[position].predictors, posterior.sample.columns
    (x, *others) = {c for f in predictors.formula.factors if f.text in texts for c in f.columns}
    remedy = f"Fit a curve that includes the line, such as ns({x}, df=4)."
    if any(text in predictors.splines for text in texts):
        raise InputError(f"A penalty pulls s({x}) towards a line, which spoils the test. {remedy}")
    if others or columns[x].dtype.kind not in "iuf":
        raise InputError(f"Non-linearity is tested along one number, and {x} is not one.")
    distinct = columns.dropna(subset=x).drop_duplicates(x).sort_values(x)
    rows = distinct.iloc[np.unique(np.linspace(0, len(distinct) - 1, _POINTS).astype(int))]
    matrix = predictors.matrix(rows)
    basis = matrix.values[:, [matrix.names.index(name) for name in names]]
    basis = basis - basis.mean(axis=0)
    lengths, line = np.linalg.norm(basis, axis=0), rows[x].to_numpy(dtype=float)
    line = (line - line.mean()) / np.linalg.norm(line - line.mean())
    left = (basis - np.outer(line, line @ basis)) / lengths
    rank = np.linalg.matrix_rank(basis / lengths, tol=1e-7)
    if rank < 2 or np.linalg.matrix_rank(left, tol=1e-7) == rank:
        raise InputError(f"{' + '.join(texts)} cannot be both a line and a curve. {remedy}")
    return np.asarray(orth(left.T, rcond=1e-7).T * lengths)
