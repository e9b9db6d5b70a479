"""Stated priors for a mixed model's standard deviations, the family's own included."""

from collections.abc import Mapping

import numpy as np

from svybayes.estimators.mixed.likelihood.marginal import WeighedPrior
from svybayes.estimators.mixed.model import MultilevelModel
from svybayes.estimators.mixed.target import Multilevel
from svybayes.expressions import resolve_name
from svybayes.models import PriorChoice
from svybayes.models.priors import scale_prior
from svybayes.models.stated import assigned, by_key

type ScalePriors = Mapping[int, WeighedPrior]


def of_coefficients(model: MultilevelModel) -> PriorChoice:
    """Give the model's choice of prior, without any that is for a scale."""
    if isinstance(model.prior, str):
        return model.prior
    assigned(model.prior, model)  # which refuses a misspelt name, and knows those of the scales
    scales = list(_places_of_scales(model))
    return {key: x for key, x in by_key(model.prior).items() if not resolve_name(key, scales)}


def of_scales(target: Multilevel) -> ScalePriors:
    """Put the scales' stated priors in standard units, by their place among the hyperparameters."""
    model, places, found = target.model, _places_of_scales(target.model), {}
    for (name, *_), prior in assigned(model.prior, model):
        if name in places:
            place, factor = places[name]
            hyperparameter = (
                int(np.flatnonzero(target.positions == place)[0]) - model.n_coefficients
            )
            standard = scale_prior(prior, name, factor * target.flat.scale.unit)
            found[hyperparameter] = WeighedPrior(standard, target.design_effects[hyperparameter])
    return found


def _places_of_scales(model: MultilevelModel) -> dict[str, tuple[int, float]]:
    """Give each scale's place in θ, and the factor that takes it to the units of its column."""
    found = {name: (model.n_coefficients + j, 1.0) for j, name in enumerate(model.family.scales)}
    for term, place in zip(model.groupings, model.places, strict=True):
        for j in range(term.covariance.width):
            found[term.terms[j]] = (place.start + j, abs(float(term.basis[j, j])))
    return found
