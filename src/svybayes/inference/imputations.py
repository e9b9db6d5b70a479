"""What a fit does with imputations: gives them one model matrix, and says how they were made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import Advised, listed
from svybayes.expressions.expression import columns_of
from svybayes.inference.sample import Sample
from svybayes.models import Family, Formula, Model, build_model
from svybayes.models.columns import Level
from svybayes.models.model import Part
from svybayes.models.predictors import Predictors
from svybayes.survey import Design
from svybayes.survey.conditions import is_mask

IGNORED_TERMS = "ignored_by_imputations"
"""The key, among a fit's options, of the terms that its imputations did not allow for."""

WHOLE_GROUPS = "(imputed for whole groups)"
"""What follows such a term, if giving the formula would not help."""

DOMAIN = "the domain"
"""What precedes the condition of a subset that they did not allow for."""


def build_models(
    formula: Formula,
    family: Family,
    samples: Sequence[Sample],
    own_formulas: Mapping[Level | None, Formula] | None = None,
) -> list[Model]:
    """Bind the formula to each imputation, with centres, knots and ranges learnt from them all."""
    first, *others = (build_model(formula, family, s.columns, own_formulas) for s in samples)
    if not others:
        return [first]
    for number, other in enumerate(others, start=2):
        if (first.terms, first.predictors.levels) != (other.terms, other.predictors.levels):
            raise InputError(
                f"Imputations 1 and {number} have different levels, so they cannot be pooled: "
                f"{listed(first.terms)} against {listed(other.terms)}. Merge the rare levels."
            )
    frames = [sample.columns for sample in samples]
    own = {label: _common(part, frames) for label, part in first.own_parts.items()}
    predictors = _common(first, frames).predictors
    return [replace(model, predictors=predictors, own_parts=own) for model in (first, *others)]


def _common(first: Part, frames: list[pd.DataFrame]) -> Part:
    formula = first.predictors.formula
    if not first.predictors.splines and not any(first.predictors.transforms.values()):
        return first  # it has no centre, knot or range to learn
    stacked = Predictors.learn(formula, pd.concat(frames, ignore_index=True))
    # Stacking copies would change the scale of poly(), so what was not imputed is learnt once.
    transforms = dict(first.predictors.transforms)
    for expression in (*formula.factors, *formula.offsets):
        names = expression.columns
        if not all(frame[names].equals(frames[0][names]) for frame in frames):
            transforms[expression.text] = stacked.transforms[expression.text]
    common = replace(first.predictors, splines=stacked.splines, transforms=transforms)
    return replace(first, predictors=common)


def imputation_record(design: Mapping[str, Any]) -> dict[str, Any] | None:
    """Give what `impute` recorded in a design's settings, if it made the design."""
    steps = reversed(design.get("steps", []))
    return next((step for step in steps if step["step"] == "impute"), None)


def known_columns(
    record: Mapping[str, Any], steps: Sequence[Mapping[str, Any]], frame: pd.DataFrame
) -> set[str]:
    """Give the columns that took part, and any that were derived from those alone."""
    known = set(record["columns"])
    for step in steps:
        # An assigned array is recorded by a phrase in angle brackets.
        is_derived = step["step"] == "assign" and not step["expression"].startswith("<")
        if is_derived and known.issuperset(columns_of(step["expression"], frame)):
            known.add(step["name"])
    return known


def later_conditions(design: Design) -> list[str]:
    """Give the conditions of the subsets that were taken after imputing, and left out any row."""
    conditions: list[str] = []
    inside = design.weights > 0
    for step in design._steps:
        if step.name == "impute":
            conditions = []
        elif step.name == "subset":
            if (inside & ~step.result).any():
                conditions.append(step.arguments["condition"])
            inside = inside & step.result
    return conditions


def ignored_variables(design: Design, texts: Sequence[str]) -> list[str]:
    """List the variables and later subsets that read a column which the imputations did not."""
    settings = design.settings()
    if (record := imputation_record(settings)) is None:
        return []
    known = known_columns(record, settings["steps"], design.frame)
    known |= {settings["strata"], *(settings["psu"] or [])[:1]}

    def is_known(text: str) -> bool:
        return known.issuperset(columns_of(text, design.frame))

    domains = (text for text in later_conditions(design) if is_mask(text) or not is_known(text))
    return [*(text for text in texts if not is_known(text)), *(f"{DOMAIN} {x}" for x in domains)]


def imputation_notes(design: Mapping[str, Any], ignored: Sequence[str] = ()) -> list[str]:
    """Warn of chains that had not settled, and of a model's terms that they `ignored`."""
    record = imputation_record(design)
    notes: list[str] = []
    if record is not None and record["unsettled"]:
        fact = (
            f"The imputations had not settled after {record['sweeps']} sweeps, with a drift still "
            f"in {', '.join(record['unsettled'])}."
        )
        advice = "Allow impute more sweeps, or leave out a column that the others determine."
        notes.append(Advised(fact, advice))
    # Doubts are questions for the analyst, and no part of them is for a paper's readers.
    notes += [Advised("", doubt) for doubt in record.get("doubts", [])] if record else []
    return [*notes, ignored_note(ignored)] if ignored else notes


def ignored_note(terms: Sequence[str]) -> str:
    """Say that the imputations did not allow for some terms, and what to do."""
    remedy = "Give impute this model's formula and family."
    if all(term.endswith(WHOLE_GROUPS) or (term[0] == "(" and "|" in term) for term in terms):
        remedy = (
            "Given the formula, impute allows only for the intercepts of its finest groups, and "
            "for straight lines in a value that a whole group lacks."
        )
    if any(term.startswith(DOMAIN) for term in terms):
        alone = all(term.startswith(DOMAIN) for term in terms)
        remedy = "Take the subset before imputing." + ("" if alone else f" {remedy}")
    return Advised(
        f"The imputations did not allow for {', '.join(terms)}, so the estimates may be biased, "
        "most often towards zero.",
        remedy,
    )


def describe_imputation(design: Mapping[str, Any], ignored: Sequence[str] = ()) -> list[str]:
    """Say in a methods paragraph's sentences what was imputed, how, and with what shortcomings."""
    record = imputation_record(design)
    if record is None:
        return []
    if not record["gaps"]:
        return ["No value needed imputing."]
    gaps = ", ".join(f"{name} ({count:,})" for name, count in record["gaps"].items())
    sentences = [
        f"Missing values of {gaps} were taken to be missing at random, and imputed by predictive "
        f"mean matching in chained equations, from {', '.join(record['columns'])} and the design."
    ]
    if record["formulas"]:
        models = " and ".join(record["formulas"])
        sentences.append(
            f"The imputations were made compatible with the {record['family']} model {models} "
            "(Bartlett et al., 2015)."
        )
    sentences += [
        f"We imputed {name} only where {condition}." for name, condition in record["asked"].items()
    ]
    if record["unsettled"]:
        sentences.append(f"The chains had not settled after {record['sweeps']} sweeps.")
    if ignored:
        sentences.append(
            f"The imputations did not allow for {', '.join(ignored)}, which may bias the estimates."
        )
    return sentences
