"""Restate a fit's posterior as the prior of a later one."""

import numpy as np

from svybayes.answers.fit import Fit
from svybayes.errors import InputError
from svybayes.errors.messages import listed, suggestion
from svybayes.expressions import resolve_name
from svybayes.inference.posterior import Posterior
from svybayes.models import JointNormal, Model
from svybayes.models.stated import meanings_in
from svybayes.numerics.arrays import Floats


def as_prior(fit: Fit, model: Model, names: list[str] | None) -> JointNormal:
    """Give the joint normal with some coefficients' adjusted means and spreads; by default, all."""
    available = [x for x in model.coefficients if x in model.terms and x not in model.spline_terms]
    if names is None:
        _refuse_learnt_terms(model)
    terms = (
        available if names is None else [x for n in names for x in _members(model, n, available)]
    )
    rows = fit.summary().set_index("term").loc[terms]
    if unknown := rows.index[~np.isfinite(rows["sd"])].tolist():
        raise InputError(
            f"The fit says too little of {listed(unknown)} to serve as a prior. Name the other "
            "terms, as in as_prior(['age', 'sex'])."
        )
    places = [model.coefficients.index(term) for term in terms]
    correlation = np.mean([_correlation(each, places) for each in fit.components], axis=0)
    sds = rows["sd"].to_numpy()
    return JointNormal(rows["mean"], correlation * np.outer(sds, sds))._meaning(meanings_in(model))


def _members(model: Model, name: str, available: list[str]) -> list[str]:
    own = resolve_name(name, available)
    members = [own] if own else model.members(name) or model.members(f"C({name})")
    if not members or not set(members) <= set(available):
        hint = suggestion(name, available, "coefficients that can")
        raise InputError(f"{name!r} cannot serve as a prior. {hint}")
    return members


def _refuse_learnt_terms(model: Model) -> None:
    parts = [part.predictors for part in model.parts]
    learnt = [name for each in parts for name, calls in each.transforms.items() if calls]
    if learnt := learnt + [name for each in parts for name in each.splines]:
        raise InputError(
            f"{listed(dict.fromkeys(learnt))} learnt a centre, a scale or knots from this sample, "
            "so in another the coefficients would mean something else. Name the terms that mean "
            "the same in both, as in as_prior(['sex'])."
        )


def _correlation(posterior: Posterior, places: list[int]) -> Floats:
    """Give the coefficients' correlations, steadied by the working model.

    With few PSUs the design's own are nearly singular, and would make some sum falsely precise.
    """
    sandwich = posterior.sandwich
    trust, root = sandwich.df / (sandwich.df + len(places)), sandwich.root[places]
    sampling = trust * sandwich.sampling_variance + (1 - trust) * sandwich.expected
    covariance = root @ (sampling + sandwich.other_variance) @ root.T
    sds = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sds, sds)
