"""Formulas, families, links and priors. They know nothing of designs or samplers."""

from svybayes.models.families import Family
from svybayes.models.formula import Formula, parse_formula
from svybayes.models.model import Model, Parameters, build_model
from svybayes.models.predictors import ModelMatrix, formula_columns
from svybayes.models.stated import JointNormal, Normal, PriorChoice, Shrinkage, StudentT

__all__ = [
    "Family",
    "Formula",
    "JointNormal",
    "Model",
    "ModelMatrix",
    "Normal",
    "Parameters",
    "PriorChoice",
    "Shrinkage",
    "StudentT",
    "build_model",
    "formula_columns",
    "parse_formula",
]
