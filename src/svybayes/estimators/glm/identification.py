"""Find the directions of θ about which the sample cannot say how uncertain it is.

In each of them the scores are near zero, so the sandwich would claim a precision that is false.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh, orth

from svybayes.adjust import Information
from svybayes.errors import ConvergenceError
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.models.priors import Prior
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import weighted_product
from svybayes.numerics.newton import Mode, find_mode
from svybayes.numerics.scaled_rows import ScaledRows

_VANISHED = 1e-3  # the share of its curvature that a separated direction keeps without the prior
_FLAT = 1e-11  # what is left to climb. Near a cloglog's limit, the curvature is 1,000 times that
_FAINT = 1e-9  # a precision far below any curvature that counts as kept
_AT_LIMIT = 0.05  # of the mean curvature, below which a separated row is at its limit
_RIDGE = 1e-2
_FEW_ROWS = 4096
_FAR_SHORT = 0.3  # of their information, below which squared scores are made up towards it
_EXACT = 1e-6  # a residual this small beside the others is rounding


def separated_directions(posterior: PseudoPosterior, mode: Mode) -> Floats:
    """Return orthonormal columns that span the directions in which the likelihood has no maximum.

    Without the prior, Newton's method runs off along these and their curvature vanishes.
    """
    count = posterior.n_coefficients
    # In such a direction the likelihood only just balances the prior, in curvature as in slope.
    share = np.vdot(posterior.prior.precision, np.linalg.inv(mode.curvature[:count, :count]))
    if not posterior.family.can_separate or share < 2e-3:
        return np.zeros((count, 0))
    return _vanishing(replace(posterior, prior=posterior.prior.flattened()), mode)


def not_held_by_stated_priors(posterior: PseudoPosterior, directions: Floats) -> Floats:
    """Return the separated `directions` that remain when the user's own priors are kept."""
    if not directions.size or not posterior.prior.stated.size:
        return directions
    start = np.pad(posterior.prior.location, (0, posterior.family.n_auxiliary))
    held = replace(posterior, prior=stated_only(posterior.prior))
    return _vanishing(held, find_mode(posterior, start))


def _vanishing(loose: PseudoPosterior, mode: Mode) -> Floats:
    """Find the directions that lose their curvature under a looser prior."""
    own = np.s_[: loose.n_coefficients, : loose.n_coefficients]
    try:
        furthest = find_mode(loose, mode.theta, _FLAT)
    except ConvergenceError:
        # A curve can fall for ever where it has no events, but so slowly near a knot that the climb
        # never ends. The faintest of priors stops it, long after the curvature has gone.
        faint = loose.prior.precision + _FAINT * np.eye(loose.n_coefficients)
        furthest = find_mode(loose.with_prior(precision=faint), mode.theta, 1e-8)
    far, near = furthest.curvature[own], mode.curvature[own]
    shares, directions = eigh(far, near + _RIDGE * np.eye(len(near)))
    return orth(directions[:, shares < _VANISHED])


def rows_at_limit(density: PseudoPosterior, information: Information, directions: Floats) -> Bools:
    """Mark, for each linear predictor, the rows that separated `directions` take to a limit."""
    marks = []
    for a, part in enumerate(density.split(directions)[0]):
        moves, bends = np.abs(density.X[a] @ part).sum(axis=1), information.per_row[:, a, a]
        marks.append((moves > 1e-3 * moves.max() + 1e-6) & (bends < _AT_LIMIT * bends.mean()))
    return np.column_stack(marks)


def clustered_as_others(
    density: PseudoPosterior, information: Information, separated: Floats
) -> Information:
    """Give separated rows the design effect that they would have at the others' fitted values.

    A PSU's effect hardly moves a fitted value that is at its limit, so they would pass for
    independent. But what matters is how surely they rule out fitted values like the others'.
    """
    if not separated.size:
        return information
    bends = np.einsum("naa->na", information.per_row)[:, : information.n_linear]
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = np.sqrt(bends.mean(axis=0) / bends)
    raised = rows_at_limit(density, information, separated) & np.isfinite(factors)
    return replace(information, shift_factors=np.where(raised, factors, 1))


def stated_only(prior: Prior) -> Prior:
    """Keep the prior only where the user set it, and there firmly enough to be noticed."""
    precisions = np.maximum(np.diag(prior.stated @ prior.precision @ prior.stated.T), 1)
    return replace(prior, precision=prior.stated.T * precisions @ prior.stated)


def hold_still(posterior: PseudoPosterior, mode: Floats, directions: Floats) -> PseudoPosterior:
    """Keep the sampler near the mode in separated directions.

    They are never reported and the likelihood is flat along them, so nothing else moves; but
    left free they end in a cliff, where NUTS diverges.
    """
    if not directions.size:
        return posterior
    pairs = zip(posterior.X, posterior.split(directions)[0], strict=True)
    reach = max(np.linalg.norm(X @ part, axis=1).max() for X, part in pairs)
    precision = (2 * reach) ** 2 * directions @ directions.T  # no eta's sd is above one half
    prior = posterior.prior.tightened(precision, mode[: posterior.n_coefficients])
    return replace(posterior, prior=prior)


def hidden_by_penalties(
    posterior: PseudoPosterior, scores: Floats | ScaledRows, information: Information
) -> Floats | None:
    """Give the variance that J lacks where a penalty holds rows that have no events.

    They are not separated, since the penalty keeps their fitted values finite. But their residuals
    are all alike, and their squares fall far short of their information. So do those of a level
    whose outcome is constant, under shrinkage in any family.
    """
    prior = posterior.prior
    is_penalised = not all(each.is_t_prior for each in prior.penalties)
    is_shrunk = len(prior.mixed_normal) > prior.heavy_tailed.sum()
    if not (is_shrunk or (is_penalised and posterior.family.can_separate)):
        return None
    own = np.s_[: len(prior.location), : len(prior.location)]
    scores = scores[:]
    squares = weighted_product(scores, scores, posterior.weights**2)[own]
    expected = information.totals(np.arange(len(scores)))[1][own]
    expected *= np.trace(squares) / np.trace(expected)
    floor = 1e-9 * np.trace(expected) * np.eye(len(expected))
    shares, axes = eigh(squares + floor, expected + floor)
    lacking = expected @ axes * np.sqrt(np.maximum(_dispersion(shares) - shares / _FAR_SHORT, 0))
    return np.pad(lacking @ lacking.T, (0, posterior.family.n_auxiliary))


def _dispersion(shares: Floats) -> float:
    """Give the mean of some rising ratios, once those far short of it have been made up.

    Their plain mean would take empty cells for a sign that the other rows vary little. Under an
    identity link, those cells hold most of the information.
    """
    knots = np.maximum(shares, 0) / _FAR_SHORT
    means = shares.mean() + np.maximum(knots[:, None] - knots, 0).mean(axis=1)
    return float(np.interp(0, knots - means, knots, left=shares.mean()))


def constant_directions(posterior: PseudoPosterior, theta: Floats, separated: Floats) -> Floats:
    """Return columns that span the directions whose rows are all fitted without error at θ.

    The coefficient of a cell whose outcome is constant is one. Separated directions are left out.
    """
    residuals, X, weights = posterior.derivatives(theta)[:, 0], posterior.X[0], posterior.weights
    exact = np.abs(residuals) < _EXACT * np.sqrt(weights @ residuals**2 / weights.sum())
    # A t prior does not move the maximum, so its coefficient is as free there as the others.
    free = np.flatnonzero((posterior.prior.free | posterior.prior.heavy_tailed)[: X.shape[1]])
    nothing = np.zeros((posterior.n_coefficients, 0))
    if not (exact.any() and free.size):
        return nothing

    total = weights.sum()

    def squares(rows: Ints) -> Floats:
        blocks = (rows[each] for each in row_blocks(len(rows), X.shape[1], least=1024))
        parts = ((X[some][:, free], weights[some] / total) for some in blocks)
        return sum((weighted_product(x, x, w) for x, w in parts), np.zeros((len(free),) * 2))

    # These rows hold all of a direction where their share of its sum of squares is 1. In a large
    # sample some rows are exact by chance, and a few of the others show that they hold none.
    own, others = squares(np.flatnonzero(exact)), np.flatnonzero(~exact)
    for some in (others[:: 1 + len(others) // _FEW_ROWS], others):
        shares, vectors = eigh(own, own + squares(some) + _EXACT**2 * np.eye(len(free)))
        if not (shares > 1 - _EXACT).any():
            return nothing
    vectors = np.linalg.qr(vectors[:, shares > 1 - _EXACT])[0]
    directions = np.eye(posterior.n_coefficients)[:, free] @ vectors
    left = directions - separated @ (separated.T @ directions)
    axes, lengths, _ = np.linalg.svd(left, full_matrices=False)
    return axes[:, lengths > 0.1]
