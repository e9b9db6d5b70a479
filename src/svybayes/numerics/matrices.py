"""Functions of symmetric matrices, or of stacks of them."""

import numpy as np

from svybayes.numerics.arrays import Floats


def power(matrices: Floats, exponent: float) -> Floats:
    """Raise symmetric matrices to a power, taking any negative eigenvalue for zero."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 0)[..., None, :] ** exponent) @ vectors.mT


def inverse_root(matrix: Floats) -> Floats:
    """Give an R with R R′ the inverse of a positive definite matrix."""
    return np.linalg.inv(np.linalg.cholesky(matrix)).mT


def covariance_map(source: Floats, target: Floats) -> Floats:
    """Give the C nearest the identity, whatever the coordinates, with C source C′ = target."""
    root = inverse_root(source)
    return np.linalg.solve(root.mT, power(root.mT @ target @ root, 0.5) @ root.mT)


def symmetric(matrix: Floats) -> Floats:
    """Remove the asymmetry that rounding leaves."""
    return (matrix + matrix.mT) / 2


def quadratic(rows: Floats, matrix: Floats) -> Floats:
    """Give r′ matrix r for each row r."""
    return np.vecdot(rows @ matrix, rows)


def weighted_product(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Give left′ diag(weights) right."""
    if left is right and weights.min(initial=0) >= 0:  # BLAS then computes only one triangle
        scaled = left * np.sqrt(weights)[..., None]
        return scaled.mT @ scaled
    if right.shape[-1] < left.shape[-1]:  # the narrower is quicker to scale
        return weighted_product(right, left, weights).mT
    return (left.mT * weights[..., None, :]) @ right
