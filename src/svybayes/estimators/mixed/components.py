"""Variance components, and the intraclass correlations that they imply."""

import numpy as np

from svybayes.errors import InputError
from svybayes.estimators.mixed import MultilevelModel
from svybayes.numerics.arrays import Floats


def names(model: MultilevelModel) -> list[str]:
    """Name the sources of variance: each grouping, and then any residual."""
    has_residual = model.family.latent_variance(np.ones((1, model.family.n_auxiliary))) is not None
    return [term.name for term in model.groupings] + ["residual"] * has_residual


def log_variances(model: MultilevelModel, theta: Floats) -> Floats:
    """Give the variance of η from each source, averaged over the population where slopes vary."""
    variances = []
    for term, place in zip(model.groupings, model.places, strict=True):
        root = term.root(theta[:, place])
        variances.append(np.sum(term.moments @ root * root, axis=(1, 2)))
    residual = model.family.latent_variance(model.aux(theta))
    return np.log(np.column_stack(variances + ([] if residual is None else [residual])))


def log_odds_of_shares(model: MultilevelModel, theta: Floats) -> Floats:
    """Give the log odds of each grouping's share of the whole variance."""
    if len(names(model)) == len(model.groupings):
        raise InputError(
            f"The {model.family.name} family, with the {model.family.link.name} link, has no "
            "residual variance on the scale of its effects. Use variance_components."
        )
    logs = log_variances(model, theta)
    rest = [np.logaddexp.reduce(np.delete(logs, k, axis=1), axis=1) for k in range(len(logs.T) - 1)]
    return logs[:, :-1] - np.column_stack(rest)
