"""The variance of the score total that priors are weighed against.

The design's own, J, is right whatever the model. But it is noisy, and where it is small by chance
a prior would be given too little say. The working model's is steady, and may be wrong. So J is
trusted by how many PSUs really carry it for each direction in which it is needed.

This decides how much is borrowed from a prior, and how skewed the posterior is. The standard error
of what comes from the data is always J's.
"""

import numpy as np
from scipy.linalg import orth

from svybayes.adjust.influence import Expansion, Held, Influence
from svybayes.models.penalties import penalty_diagonal
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power, symmetric

_UNITS_FOR_ONE, _UNITS_FOR_EACH = 6, 30  # direction alone, and further one, to half trust J
_HELD = 0.05  # the prior's share of a direction's information at which it half counts as held
_NEVER_BY_CHANCE = 1e-3  # a ratio of J to the working variance, if J is far from singular
_LEAST_RATIO = 1e-8  # stands in for the zero of a calibrated mean
_ROUNDING = 1e-12  # a share of each variance that is well above the error in computing it


def weighing_variance(
    influence: Influence, J: Floats, steady: Floats, df: int, units: float
) -> Floats:
    """Blend J with the `steady` variance.

    J has `df` degrees of freedom, and is as noisy as if so many equal `units` had made it.
    """
    size, root = len(J), np.linalg.cholesky(steady)
    ratios = np.linalg.solve(root, np.linalg.solve(root, J).T)
    # Skewed residuals correlate a scale's score with the coefficients'. That must not let a prior
    # on the scale move them.
    is_coefficient = np.arange(size) < influence.information.n_coefficients
    same_kind = is_coefficient == is_coefficient[:, None]
    values, axes = np.linalg.eigh(ratios * same_kind)

    # Noise seldom takes a ratio far outside Marchenko and Pastur's range, so such a one is real.
    spread = np.sqrt(size / units)
    least = max(max(1 - spread, 0) ** 2 / 3, _NEVER_BY_CHANCE * (df > 2 * size))
    most = 2 * (1 + spread) ** 2
    believed = np.clip(values / least, _LEAST_RATIO, 1) if least else np.ones(size)
    believed *= np.clip((values / most) ** 2, 1, np.maximum(values, 1))
    root = root @ (axes * np.sqrt(believed)) @ axes.T
    ratios = axes * (np.maximum(values, _LEAST_RATIO) / believed) @ axes.T

    # The few directions that priors hold need less of J than all directions together do.
    held, axes = np.linalg.eigh(_prior_shares(influence.expansion, root) * same_kind)
    held = held.clip(0, 1)
    in_all, in_held = _trust(units, size), _trust(units, held.sum())
    if not influence.information.n_linear:  # the working model then knows of no PSU's own effect
        in_held = max(in_held, units / (units + size / 2))
    trust = in_all + (in_held - in_all) * (1 + _HELD) * held / (held + _HELD)
    taken = axes * np.sqrt(trust) @ axes.T
    blend = symmetric(root @ (np.eye(size) - taken @ taken + taken @ ratios @ taken) @ root.T)
    # Where a curve has no events it falls so far that some directions have neither information nor
    # variance. Their ratio must then be zero, and not that of two rounding errors.
    return blend + _ROUNDING * np.diag(np.diag(blend))


def lost_by_holding(held: Held, J: Floats, weighing: Floats, steadied: float) -> Floats:
    """Give what J lacks of the `weighing` variance, because priors hold the fitted values.

    Such a fit is less sure of its own rows than they bear out, so their squared scores fall short
    of their information, by the factor `steadied`. And it lifts its own events, so that none is
    left among the low fitted values. J then misses most of the variance of an intercept.
    """
    overall = max(1 - 1 / steadied, 0) * weighing
    root = np.linalg.cholesky(weighing).T
    basis = np.linalg.solve(root, orth(root @ held.directions))
    short = power(basis.T @ (weighing - J - overall) @ basis, 1)
    return held.share * symmetric(overall + weighing @ basis @ short @ basis.T @ weighing)


def _trust(units: float, directions: float) -> float:
    needed = _UNITS_FOR_ONE * directions + _UNITS_FOR_EACH * max(directions - 1.5, 0)
    return 1 / (1 + (needed / units) ** 4)


def _prior_shares(expansion: Expansion, root: Floats) -> Floats:
    """Give the priors' share of the information, for scores that are whitened by `root`."""
    H, size = expansion.curvature, len(root)
    penalty = np.diag(penalty_diagonal(expansion.penalties, expansion.precisions, size))
    whitened = np.linalg.solve(root, H)
    precision = whitened.T @ whitened + expansion.with_priors()[0] - H + penalty
    return symmetric(np.eye(size) - whitened @ np.linalg.solve(precision, whitened.T))
