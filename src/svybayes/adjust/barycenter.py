"""The Wasserstein-2 barycenter: the distribution nearest, in mean squared distance, to several."""

import numpy as np

from svybayes.errors import ConvergenceError, InputError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power

_MAX_STEPS = 500
_TOLERANCE = 1e-8  # on the mean of the transport maps, which is the identity at the barycenter


def barycenter(draws: Floats) -> Floats:
    """Give draws from the barycenter of several distributions, weighted equally.

    For a scalar it is exact: the average of the quantile functions. For a vector it is that of a
    location-scatter family, such as the normal, and it depends on the coordinates: put them on
    comparable scales first.

    Parameters
    ----------
    draws
        Shape (distributions, draws, dimension).

    Returns
    -------
    ndarray of shape (draws, dimension)
        In an order that keeps the autocorrelation of the draws given.
    """
    if draws.ndim != 3 or not draws.size or draws.shape[1] <= draws.shape[2]:
        raise InputError(
            "Give draws of shape (distributions, draws, dimension), with more draws than "
            f"dimensions; not {draws.shape}."
        )
    count, length, dimension = draws.shape
    if dimension == 1:
        ranks = draws[0, :, 0].argsort().argsort()
        return np.sort(draws, axis=1).mean(axis=0)[ranks]

    means = draws.mean(axis=1)
    covariances = np.array([np.cov(each.T) for each in draws])
    scatter = barycenter_covariance(covariances)
    # Each distribution, carried onto the barycenter, supplies a run of the draws.
    runs = np.array_split(np.arange(length), count)
    moved = np.vstack(
        [
            (each[run] - mean) @ _optimal_map(covariance, scatter)
            for each, run, mean, covariance in zip(draws, runs, means, covariances, strict=True)
        ]
    )
    # The moments rest on all the draws, so those kept are made to match them.
    moved -= moved.mean(axis=0)
    return means.mean(axis=0) + moved @ _optimal_map(np.cov(moved.T), scatter)


def barycenter_covariance(covariances: Floats) -> Floats:
    """Solve S = mean of (√S Σₖ √S)^½ for a stack of positive definite matrices Σₖ.

    The iteration is that of Álvarez-Esteban, del Barrio, Cuesta-Albertos and Matrán (2016).
    """
    if not (np.isfinite(covariances).all() and np.linalg.eigvalsh(covariances).min() > 0):
        raise InputError("Each distribution must have a finite spread in every direction.")
    scatter = covariances.mean(axis=0)
    for _ in range(_MAX_STEPS):
        step = _optimal_map(scatter, covariances).mean(axis=0)
        scatter = step @ scatter @ step
        if np.abs(step - np.eye(len(step))).max() < _TOLERANCE:
            return (scatter + scatter.T) / 2
    raise ConvergenceError(
        "The barycenter's covariance did not converge. Put the coordinates on comparable scales."
    )


def _optimal_map(source: Floats, targets: Floats) -> Floats:
    """Give the symmetric T with T source T = target: the cheapest map between their normals."""
    root, inverse = power(source, 0.5), power(source, -0.5)
    return inverse @ power(root @ targets @ root, 0.5) @ inverse
