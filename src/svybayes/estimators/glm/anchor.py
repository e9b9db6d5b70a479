"""The point at which a regression's design effects are measured.

That is the likelihood's maximum, where no prior can leave residuals that pass for a design effect.
But with many coefficients on few events, the maximum follows single rows, and the heaviest most
closely. They then have neither residuals nor information, so their weights seem to cost nothing,
and no correction for leverage restores them. There the stated priors hold the point back, as far
as the data agree with them.
"""

from dataclasses import replace

import numpy as np

from svybayes.adjust.influence import Held
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.models.priors import Prior
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import block_diagonal
from svybayes.numerics.newton import Mode, find_mode

_CROWDED = (0.04, 0.1)  # coefficients with priors for each effective row: none held, and all
_FIRMER = 2.0  # than at the posterior's mode, which still follows its own events part of the way
_MOST_SHORT = 4.0  # beyond which small residuals are the data's doing, and not the priors'
_FLAT = 0.2  # a spread of the linear predictor too small to show any trend
_TINY = 1e-100
_SETTLED, _MOST_ROUNDS = 0.02, 30


def anchor(
    posterior: PseudoPosterior, weak: Prior, maximum: Mode, start: Floats
) -> tuple[Mode, Held | None]:
    """Give the likelihood's derivatives at that point, and say how it is held, if it is.

    The `maximum` was found under a `weak` prior, and `start` is the pseudo-posterior's mode.
    """
    share = _crowding(posterior, maximum.theta)
    if not share:
        return maximum, None
    stated, location = _stated_precision(posterior.prior), posterior.prior.location
    count, rank, firmer = len(location), len(posterior.prior.stated), _FIRMER**share
    theta, precisions, hold = start, weak.precisions, share
    deff = _design_effect(posterior, theta) ** share
    for _ in range(_MOST_ROUNDS):
        prior = replace(weak, precision=weak.precision / deff, precisions=precisions)
        density = replace(
            posterior,
            weights=posterior.weights / deff,
            prior=prior.tightened(firmer * hold * stated, location),
        )
        mode = find_mode(density, theta, 1e-4)
        theta, used, before = mode.theta, deff, np.append(precisions, [deff, hold])
        deff = _design_effect(posterior, theta) ** share
        precisions = firmer * density.next_precisions(mode)
        if rank:  # MacKay's estimate of the prior's precision loosens one that the data dispute
            covariance, gap = np.linalg.inv(mode.curvature), theta[:count] - location
            informed = rank - firmer * hold * float(np.vdot(covariance[:count, :count], stated))
            hold = min(share, max(informed, 1e-12) / max(float(gap @ stated @ gap), 1e-300))
        if np.allclose(np.append(precisions, [deff, hold]), before, rtol=_SETTLED, atol=0):
            break
    _, gradient, curvature = density.likelihood_at(mode)
    squares, information = _squares(posterior, theta), _information(posterior, theta)
    held = Held(
        share=share,
        curvature=used * (mode.curvature - curvature),
        directions=_levels_and_fits(posterior, theta),
        shortfall=float(np.clip(information.sum() / squares.sum(), 1, _MOST_SHORT)) ** share,
        square_factors=_square_factors(posterior, theta, squares, information) ** share,
    )
    return Mode(theta, used * gradient, used * curvature), held


def _crowding(posterior: PseudoPosterior, maximum: Floats) -> float:
    """Tell how far the priors must hold the point, from 0 to 1, by the leverage they relieve."""
    prior = posterior.prior
    count = len(prior.stated) + len(prior.mixed_normal) - int(prior.heavy_tailed.sum())
    if not (count and posterior.family.can_separate):
        return 0.0
    sizes = _information(posterior, maximum)
    leverage = count * np.sum(sizes**2) / sizes.sum() ** 2
    return float(np.interp(leverage, _CROWDED, [0, 1]))


def _information(posterior: PseudoPosterior, theta: Floats) -> Floats:
    """Give each row's weighted information about each linear predictor."""
    own = np.einsum("naa->na", posterior.information(theta).per_row)[:, : len(posterior.X)]
    return (np.abs(own) + _TINY) * posterior.weights[:, None]


def _squares(posterior: PseudoPosterior, theta: Floats) -> Floats:
    """Give the weighted squared scores, which have that information for their mean."""
    scores = posterior.derivatives(theta)[:, : len(posterior.X)]
    return (scores**2 + _TINY) * posterior.weights[:, None]


def _design_effect(posterior: PseudoPosterior, theta: Floats) -> float:
    """Give that of the weights alone: their mean over the rows that carry the scores' variance."""
    return float(np.average(posterior.weights, weights=_squares(posterior, theta).sum(axis=1)))


def _square_factors(
    posterior: PseudoPosterior, theta: Floats, squares: Floats, information: Floats
) -> Floats:
    """Let the weights' design effect change with the fitted value, as the squared scores show.

    At a low risk the variance comes from the events, and at a high one from the other rows. If
    events are heavier, the design effect therefore falls as the risk rises, although the mean
    weight rises. Taken the wrong way round, that turns the slopes' pull into a bias of the
    intercept. With equal weights every factor is 1.
    """
    logs, factors = np.log(posterior.weights), np.ones(len(posterior.y))
    columns = (posterior.eta(theta), posterior.derivatives(theta), squares, information)
    for eta, scores, seen, expected in zip(*(each.T for each in columns), strict=False):
        # Only the weights' trend in the score is used. The rest of them would add much noise, and
        # a false trend too, since the fit lifts the heaviest events furthest.
        centred = scores - scores.mean()
        trend = centred * (centred @ logs) / (centred @ centred + _TINY)
        # Under an exponential tilt, the mean of η moves by the slope times its variance.
        heavy, plain = (
            np.average(eta, weights=seen * each) - np.average(eta, weights=expected * each)
            for each in (np.exp(trend.clip(logs.min() - logs.mean(), logs.max() - logs.mean())), 1)
        )
        gaps = eta - np.average(eta, weights=expected)
        slope = (heavy - plain) / (np.average(gaps**2, weights=expected) + _FLAT**2)
        factors *= np.exp(np.clip(slope * gaps * expected.sum() / information.sum(), -1, 1))
    return factors


def _stated_precision(prior: Prior) -> Floats:
    """Give the precision of the stated normal and t priors, without the default's."""
    precision = prior.precision
    if prior.default is not None:
        shared = precision @ prior.default
        precision = precision - shared @ np.linalg.solve(prior.default.T @ shared, shared.T)
    return precision + np.diag(prior.penalty * prior.heavy_tailed)


def _levels_and_fits(posterior: PseudoPosterior, theta: Floats) -> Floats:
    """Give the directions of θ that shift each linear predictor, and those that stretch it."""
    ones, pairs = np.ones(len(posterior.y)), []
    for X, beta in zip(posterior.X, posterior.split(theta)[0], strict=True):
        level = np.linalg.lstsq(X.T @ X, ones @ X)[0] * posterior.family.has_intercept
        pairs.append(np.column_stack([level, beta]))
    directions = block_diagonal(*pairs, np.zeros((posterior.family.n_auxiliary, 0)))
    return directions[:, directions.any(axis=0)]
