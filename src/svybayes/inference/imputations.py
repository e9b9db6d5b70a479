"""Give every imputation the same model matrix, so that their coefficients mean the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.inference.sample import Sample
from svybayes.models import Family, Formula, Model, build_model
from svybayes.models.columns import Level
from svybayes.models.model import Part
from svybayes.models.predictors import Predictors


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
    stacked = Predictors.learn(formula, pd.concat(frames, ignore_index=True))
    # Stacking copies would change the scale of poly(), so what was not imputed is learnt once.
    transforms = dict(first.predictors.transforms)
    for expression in (*formula.factors, *formula.offsets):
        names = expression.columns
        if not all(frame[names].equals(frames[0][names]) for frame in frames):
            transforms[expression.text] = stacked.transforms[expression.text]
    common = replace(first.predictors, splines=stacked.splines, transforms=transforms)
    return replace(first, predictors=common)
