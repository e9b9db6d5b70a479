"""The coordinates in which Stan samples a quantile regression."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from svybayes.estimators.glm.coordinates import Coordinates
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.numerics.arrays import Bools, Floats

_KINK_STEP = 2 / 3  # of the step that suits a smooth density: leapfrogs lose accuracy at a kink


def non_centred(target: PseudoPosterior, mode: Floats, covariance: Floats) -> Coordinates:
    """Take the funnel out of a spline's prior.

    As a curve's precision τ grows, its coefficients close in on zero, and no one step size suits
    both ends. So Stan samples each one's distance from its mean given τ, in standard deviations
    given τ. These are exact for a normal likelihood. For another, an error in them costs speed
    but changes no answer, since Stan accounts for the change of variables.
    """
    prior, count = target.prior, target.n_coefficients
    unpenalised = np.linalg.inv(covariance)[:count, :count] - np.diag(prior.penalty)
    penalised = np.array([each.members for each in prior.penalties], bool).reshape(-1, count)
    basis = _decoupling_basis(unpenalised, penalised)
    inverse = np.linalg.inv(basis)
    beta = inverse @ mode[:count]
    information = np.maximum(np.sum(basis * (unpenalised @ basis), axis=0), 0)
    precision = information + prior.penalty
    rotated = replace(
        prior, location=inverse @ prior.location, precision=basis.T @ prior.precision @ basis
    )
    data = replace(target, X=(target.X[0] @ basis,), prior=rotated).stan_data()
    data |= {"information": information, "pull": precision * beta}

    start = target.family.stan_parameters([beta], np.exp(mode[count:]))
    if curves := len(penalised):
        scaled = prior.precisions * [each.rate for each in prior.penalties]
        start = {"smoothness": np.log(np.expm1(scaled))} | start
    to_stan = block_diag(np.sqrt(precision)[:, None] * inverse, np.eye(1))
    # Fisher's information on each smoothness: 1/3 from its logistic prior, and the rest from the
    # coefficients that the data determine.
    variances = 1 / (1 / 3 + penalised @ (information / precision) ** 2 / 2)
    metric = _KINK_STEP**2 * block_diag(np.diag(variances), to_stan @ covariance @ to_stan.T)
    return Coordinates(data, start, (metric + metric.T) / 2, basis, curves)


def _decoupling_basis(information: Floats, penalised: Bools) -> Floats:
    """Find a basis in which a curve's coefficients are independent, whatever its precision.

    The free coefficients are measured from their regression on the penalised ones. Each curve's
    are then rotated to their principal axes, which leaves their sum of squares as it was.
    """
    held, basis = penalised.any(axis=0), np.eye(len(information))
    basis[np.ix_(~held, held)] = -np.linalg.solve(
        information[np.ix_(~held, ~held)], information[np.ix_(~held, held)]
    )
    for curve in penalised:
        columns = basis[:, curve]
        basis[:, curve] = columns @ np.linalg.eigh(columns.T @ information @ columns)[1]
    return basis
