"""The variance of a mixed model's score: the design's part, and the part that it cannot see.

A sampled group lies within a PSU, so its score is divided among its rows and left to the design. A
domain has the same effect in every PSU, and in every sample that the design might have drawn. That
effect's share of the variance comes from the model, which is steady even with five groups.
"""

from collections.abc import Sequence

import numpy as np

from svybayes.estimators.mixed.likelihood.layout import members
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.numerics.blocks import block_diagonal


def divide_scores(mode: Mode, modelled: Sequence[bool]) -> Floats:
    """Give each row its own score and a share of its groups', less what `model_variance` covers."""
    model, count = mode.model, len(mode.state.coefficients)
    scores = mode.row_scores.copy()
    for k, term in enumerate(model.layout.terms):
        shared = mode.group_scores(k) / term.total(model.weights)[:, None]
        if modelled[k]:
            shared[:, :count] = 0
        scores += model.weights[:, None] * shared[term.codes]
    chosen = _modelled_parameters(mode, modelled)[0]
    if chosen.any():
        curvature = mode.curvature
        scores -= scores[:, chosen] @ np.linalg.solve(
            curvature[np.ix_(chosen, chosen)], curvature[chosen]
        )
    return scores


def model_variance(mode: Mode, modelled: Sequence[bool], psus: Ints, scores: Floats) -> Floats:
    """Give the variance that the priors, and the `modelled` terms' effects, add to the score.

    `psus` and `scores` have a row for each of the likelihood's.
    """
    model, state = mode.model, mode.state
    curvature = model.weights * state.sites.curvature
    fixed = model.fixed_weight * model.fixed_precision(state.hyperparameters)
    hyper = np.zeros((len(state.hyperparameters),) * 2)
    auxiliary = np.s_[: model.n_auxiliary, : model.n_auxiliary]
    by_scales = scores[:, len(fixed) :][:, : model.n_auxiliary]
    for k in np.flatnonzero(modelled).tolist():
        fixed += effects_variance(mode, k)
        # Each PSU's residuals have lost the part that the estimated effects absorbed.
        term = model.layout.terms[k]
        units = Members(term.codes, psus, model.weights)
        root = _conditional_root(mode, k, curvature)[term.codes]
        to_cells = members(units.cells, len(units.home))
        columns = np.einsum("ja,jab->bj", term.Z, root)
        for column in columns:
            lost = to_cells @ (mode.net_columns * (curvature * column)[:, None])
            fixed += lost.T @ lost
        if k == 0:  # an outer term's effects rest on many rows each
            leverages = curvature * np.sum(columns**2, axis=0) / term.weights[term.codes]
            hyper[auxiliary] += _absorbed_from_scales(by_scales, units, leverages)
    chosen, weights = _modelled_parameters(mode, modelled)
    variance = block_diagonal(fixed, hyper + np.diag(_priors_share(mode) * ~chosen[len(fixed) :]))
    if chosen.any():
        own = mode.curvature[np.ix_(chosen, chosen)]
        slope = np.linalg.solve(own, mode.curvature[chosen]) * np.sqrt(weights[chosen, None])
        variance += slope.T @ own @ slope
    return np.asarray(variance)


def effects_variance(mode: Mode, k: int, factors: Floats | float = 1.0) -> Floats:
    """Give the variance of the coefficients' score that is due to one term's effects.

    `factors` multiply the variances of a group's effects.
    """
    precision, weights = mode.state.precisions[k], mode.model.layout.terms[k].weights
    root = np.linalg.cholesky(np.linalg.inv(precision)).T * np.sqrt(factors)
    parts = root @ precision @ mode.responses[k] * weights[:, None, None]
    parts = parts.reshape(-1, parts.shape[-1])
    return np.asarray(parts.T @ parts)


def between_psus(scores: Floats, units: Members) -> Floats:
    """Estimate the covariance of a group's scores in different PSUs, as in two-way clustering."""
    if not units.crosses.any():
        return np.zeros((scores.shape[1],) * 2)
    cells = members(units.cells, len(units.home)) @ scores
    groups = members(units.home, len(units.totals)) @ cells
    # No degrees of freedom go with this part, so it is given the variance of a t.
    return np.asarray(groups.T @ groups - cells.T @ cells) * len(groups) / max(len(groups) - 3, 1)


def _absorbed_from_scales(scores: Floats, units: Members, leverages: Floats) -> Floats:
    """Give the covariance, between the PSUs of a domain, of the `scores` of a scale such as σ.

    Residuals from one estimated effect are correlated, and so are their squares. As a share of the
    variance, that adds the rows' mean leverage, or twice it if weights are unequal. The empirical
    covariance is shrunk towards that, far in a few large domains and little in many small ones.
    """
    share = 2 * np.average(leverages, weights=units.weights)
    trust = share**2 / (share**2 + 2 / len(units.totals))
    observed = np.maximum(np.diag(between_psus(scores, units)), 0)
    in_other_psus = 1 - np.bincount(units.cells, units.shares)[units.cells]
    return np.diag(trust * observed + (1 - trust) * share * in_other_psus @ scores**2)


def _modelled_parameters(mode: Mode, modelled: Sequence[bool]) -> tuple[Bools, Floats]:
    """Mark the covariance parameters of the `modelled` terms and splines, with their weights."""
    model = mode.model
    weights = np.zeros(len(mode.state.hyperparameters))
    weights[model.n_reported :] = model.fixed_weight
    for term, place, chosen in zip(model.layout.terms, model.places, modelled, strict=True):
        weights[place] = chosen * term.typical_weight
    weights = np.concatenate([np.zeros(len(mode.state.coefficients)), weights])
    return weights > 0, weights


def _conditional_root(mode: Mode, k: int, curvature: Floats) -> Floats:
    """Give a root of the covariance of each group's effects, given those of the later terms."""
    term, levels = mode.model.layout.terms[k], mode.state.factor.levels
    if k < len(levels):
        inverse = levels[k].inverse_root
    else:
        own = (term.matrix.T @ (term.Z * curvature[:, None])).reshape(len(term), term.width, -1)
        prior = term.weights[:, None, None] * mode.state.precisions[k]
        inverse = np.linalg.inv(np.linalg.cholesky(own + prior))
    return np.asarray(inverse.mT * np.sqrt(term.weights)[:, None, None])


def _priors_share(mode: Mode) -> Floats:
    """Give the priors' share of the variance of each hyperparameter's score.

    That is the prior's own curvature, and more. At the mode the likelihood's slope in log τ cancels
    the prior's. Being smooth in τ², the likelihood then has a curvature of twice that slope, even
    near τ = 0, where the rows' scores are all zero and so show none of it.
    """
    model, point = mode.model, mode.state.hyperparameters
    slopes, further = (model.log_priors(point + step)[1] for step in (0, 1e-4))
    curvature = (slopes - further) / 1e-4 + 2 * np.maximum(slopes, 0) * model.is_log
    return np.pad(model.prior_weights**2 * np.maximum(curvature, 0), (0, len(point) - len(slopes)))
