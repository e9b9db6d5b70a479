"""A model fitted to a whole population: the truth that a sample's fit estimates."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from svybayes.engine import Sampler, one_blas_thread
from svybayes.errors import InputError
from svybayes.estimators.families import regression
from svybayes.fitting.regression import set_up
from svybayes.models import Model
from svybayes.sampling import WEIGHT
from svybayes.survey import Design


@dataclass(frozen=True, eq=False)
class Census:
    """The population's own fit.

    Attributes
    ----------
    model
        The formula, with the population's levels, centres and knots.
    truth
        ``target`` and ``truth``, with a row per parameter.
    """

    model: Model
    truth: pd.DataFrame


def fit_census(formula: str, population: pd.DataFrame, **options: Any) -> Census:
    """Find the mode under a flat prior, with no sampling. `options` are those of `fit`."""
    if WEIGHT in population:
        raise InputError(
            f"The population has a column {WEIGHT!r}, which a sample needs for its design. "
            "Rename that column."
        )
    design = Design(population.assign(**{WEIGHT: 1.0}), WEIGHT)
    _, (model,), (sample,) = set_up(formula, design, Sampler(), **options)
    if model.predictors.splines:
        raise InputError(
            "A penalised spline's coefficients have no true values, since its smoothness depends "
            "on the sample's size. Use bs() or poly() in place of s()."
        )
    with one_blas_thread():
        prior = options.get("prior", "default")
        if regression(model, sample, prior).separated.size:
            raise InputError(
                f"The population's own fit has no solution: {model.formula.outcome.text} never "
                "varies in some group of rows. Merge levels, or leave that group out with a domain."
            )
        problem = regression(model, sample, "flat")
    values = model.report(problem.scale.to_natural(problem.exact_mode)[None])[0]
    return Census(model, pd.DataFrame({"target": model.terms, "truth": values}))
