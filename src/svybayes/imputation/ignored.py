"""Find the terms of a fit that its imputations knew nothing of.

Imputed rows lack any relation that the imputations left out, so its coefficient shrinks.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.expressions.expression import columns_of
from svybayes.imputation.derived import derivations, with_sources
from svybayes.imputation.terms import Terms
from svybayes.imputation.variables import Variable, standardised
from svybayes.inference.imputations import (
    DOMAIN,
    WHOLE_GROUPS,
    imputation_record,
    known_columns,
    later_conditions,
)
from svybayes.inference.sample import Sample
from svybayes.models import Formula, Model, parse_formula
from svybayes.models.formula import Varying
from svybayes.numerics.arrays import Floats
from svybayes.survey.conditions import is_mask

_SPANNED = 1e-8  # the share of a term's variance that may be left over, for rounding


def ignored_terms(model: Model, samples: Sequence[Sample]) -> list[str]:
    """List the outcome and terms of a model that `impute` did not allow for, if it made the rows.

    A term counts as allowed for if it is a linear combination of those that were, so it may be
    coded in another way, or be a column that was derived afterwards.
    """
    sample, settings = samples[0], samples[0].design.settings()
    record = imputation_record(settings)
    if record is None or not _reads_imputed_values(samples, record):
        return []
    outcome, ignored = model.formula.outcome, []
    formulas = [parse_formula(text) for text in record["formulas"]]
    formulas = [x for x in formulas if _has_outcome(x, outcome.columns, sample, record)]
    known = known_columns(record, settings["steps"], sample.design.frame)
    # A time to an event is related to its predictors in a way that no listing of columns gives.
    if not known.issuperset(outcome.columns) or (model.family.outcome_columns and not formulas):
        ignored.append(outcome.text)
    ignored += _fixed_terms(model, sample, record, formulas)
    ignored += [f"{term} {WHOLE_GROUPS}" for term in _curves_of_whole_groups(model, record)]
    ignored += [x.text for x in model.formula.varying if not _had_effects(x, sample, record)]
    ignored += [f"{DOMAIN} {text}" for text in _domains(model, sample, record, formulas)]
    return list(dict.fromkeys(ignored))


def _has_outcome(
    formula: Formula, columns: Sequence[str], sample: Sample, record: Mapping[str, Any]
) -> bool:
    """Tell whether an outcome is made from a formula's, and at most its predictors besides."""
    own, derived = set(formula.outcome.columns), derivations(sample.design, record["columns"])
    roots = with_sources(columns, derived) - derived.keys()
    return any(own <= each <= {*own, *formula.predictors} for each in (set(columns), roots))


def _domains(
    model: Model, sample: Sample, record: Mapping[str, Any], formulas: Sequence[Formula]
) -> Iterator[str]:
    """List the subsets, taken after imputing, whose rows were given the slopes of all the rest."""
    derived = derivations(sample.design)
    imputed = with_sources(model.formula.columns, derived) & record["gaps"].keys()
    terms = [{name for x in term for name in x.columns} for f in formulas for term in f.terms]
    for text in later_conditions(sample.design) if imputed else ():
        if is_mask(text):
            yield text
            continue
        read = with_sources(columns_of(text, sample.design.frame), derived)
        took_part = read & record["columns"].keys()
        has_slopes = bool(model.formula.terms) and not imputed <= read
        if not took_part or (has_slopes and not any(took_part < term for term in terms)):
            yield text


def _reads_imputed_values(samples: Sequence[Sample], record: Mapping[str, Any]) -> bool:
    first, *others = (sample.columns for sample in samples)
    if not others:
        return any(name in record["gaps"] for name in first)
    # Weights that were balanced or calibrated afterwards may read them too.
    same_weights = all(np.array_equal(samples[0].weights, each.weights) for each in samples)
    return not (same_weights and all(first.equals(other) for other in others))


def _fixed_terms(
    model: Model, sample: Sample, record: Mapping[str, Any], formulas: Sequence[Formula]
) -> Iterator[str]:
    kinds = record["columns"]
    written = {frozenset([name]) for name in kinds}
    written |= {frozenset([f"C({name})"]) for name, kind in kinds.items() if kind == "factor"}
    for formula in formulas:
        written |= {frozenset(factor.text for factor in term) for term in formula.terms}
    basis = None
    for part in (model, *model.own_parts.values()):
        formula = part.predictors.formula
        terms = ([factor.text for factor in term] for term in formula.terms)
        if unwritten := [":".join(term) for term in terms if frozenset(term) not in written]:
            basis = _allowed_for(sample, kinds, formulas) if basis is None else basis
            matrix = part.predictors.matrix(sample.columns)
            for term in unwritten:
                own = standardised(matrix.values[:, np.isin(matrix.names, matrix.terms[term])])
                left = own - basis @ np.linalg.lstsq(basis, own)[0]
                if np.mean(left**2, axis=0).max(initial=0) > _SPANNED:
                    yield term
        others = [*formula.strata, *(name for each in formula.offsets for name in each.columns)]
        yield from (name for name in others if name not in kinds)


def _curves_of_whole_groups(model: Model, record: Mapping[str, Any]) -> Iterator[str]:
    """List the terms, other than plain ones, in a column that was imputed for whole groups."""
    for term in model.formula.terms:
        text = ":".join(factor.text for factor in term)
        for name in record["whole_groups"]:
            is_plain = len(term) == 1 and (text == name or text.startswith(f"C({name}"))
            if not is_plain and any(name in factor.columns for factor in term):
                yield text


def _allowed_for(sample: Sample, kinds: Mapping[str, str], formulas: Sequence[Formula]) -> Floats:
    """Evaluate the imputations' terms on a fit's rows, as standardised columns."""
    frame = sample.read(list(kinds))
    variables = [
        Variable.read(frame[name], as_levels=kind == "factor", fill=False)
        for name, kind in kinds.items()
        if frame[name].notna().any()
    ]
    blocks = [Terms(variables, [], frame, {}).matrix({})]
    for formula in formulas:
        for term in formula.terms:
            with suppress(InputError):  # in a subgroup, a factor may have only one level left
                alone = replace(formula, terms=(term,), offsets=())
                blocks.append(Terms([], [alone], frame, {}).matrix({}))
    return standardised(np.hstack(blocks))


def _had_effects(term: Varying, sample: Sample, record: Mapping[str, Any]) -> bool:
    """Tell whether a varying term is an intercept, for groups that the imputations kept apart.

    Effects for finer groups carry those of the groups that they lie in.
    """
    if term.effects.terms:
        return False
    if record["groups"] is not None:
        used = sample.read(record["groups"]).groupby(record["groups"], dropna=False).ngroup()
    else:
        used = pd.Series(sample.design.variance_units(sample.rows))
        if used.is_unique:  # with no clusters, the strata had the effects
            strata = sample.design.settings()["strata"]
            used = 0 * used if strata is None else sample.read([strata])[strata]
    groups = sample.columns.groupby(list(term.groups), observed=True).ngroup()
    return bool(groups.groupby(used, observed=True).nunique().max() == 1)
