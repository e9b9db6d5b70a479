"""The formulas that the imputations are made to suit, given those of the models to come."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.arguments import as_names
from svybayes.errors.messages import listed
from svybayes.imputation.derived import Derivation, with_terms
from svybayes.models import Formula, parse_formula
from svybayes.models.columns import read_columns


def read_formulas(given: str | Sequence[str] | None) -> list[Formula]:
    """Parse some formulas, which must share their outcome."""
    formulas = [parse_formula(text) for text in as_names(given, "The formula")]
    if len(outcomes := dict.fromkeys(each.outcome.text for each in formulas)) > 1:
        raise InputError(
            f"One set of imputations suits models of one outcome, not of {listed(outcomes)}. "
            "Call impute for each."
        )
    return formulas


def modelled_columns(formulas: Sequence[Formula]) -> list[str]:
    """List the columns that formulas read, but for those that label strata or groups."""
    labels = {name for each in formulas for name in each.strata}
    labels |= {name for each in formulas for term in each.varying for name in term.groups}
    used = dict.fromkeys(name for each in formulas for name in each.columns)
    return [name for name in used if name not in labels]


def in_terms_of_sources(
    formulas: Sequence[Formula],
    columns: Collection[str],
    imputed: Collection[str],
    derived: Mapping[str, Derivation],
    recorded: pd.DataFrame,
) -> list[Formula]:
    """Write out each column that will be derived again, from those that are `imputed`.

    An outcome is written out even if it is among the listed `columns`. Its source would otherwise
    be among its predictors, and leave the formula's terms nothing to explain.
    """
    if not formulas:
        return []
    used, outcome = modelled_columns(formulas), formulas[0].outcome.columns
    chosen = {
        name: each
        for name, each in derived.items()
        if name in used
        and not each.sources.isdisjoint(imputed)
        and (name in outcome or (name not in columns and recorded[name].hasnans))
    }
    return [parse_formula(with_terms(each.text, chosen)) for each in formulas]


def with_own_outcome(formulas: Sequence[Formula], recorded: pd.DataFrame) -> list[Formula] | None:
    """Give other formulas, if the outcome is made from a predictor that has gaps.

    A change from baseline is the usual case. The likelihood can weigh a baseline only while the
    outcome stands still, so the later value takes the place of the change.
    """
    if not formulas:
        return None
    outcome = formulas[0].outcome
    predictors = {name for each in formulas for name in each.predictors}
    shared = [name for name in outcome.columns if name in predictors]
    if not shared or read_columns(recorded, shared).notna().all(axis=None):
        return None
    own = [name for name in outcome.columns if name not in shared]
    if len(own) != 1:
        raise InputError(
            f"{listed(shared)} cannot be imputed both as a predictor and as part of the outcome "
            f"{outcome.text}. Leave out the rows that lack it, or give a formula with another "
            "outcome."
        )
    name = own[0] if own[0].isidentifier() else f"`{own[0]}`"
    return [parse_formula(f"{name} ~{each.text.partition('~')[2]}") for each in formulas]
