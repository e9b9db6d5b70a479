"""The covariance matrix of one group's effects, as unconstrained parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svybayes.numerics.arrays import Floats, Ints

LKJ_SHAPE = 2.0
"""The shape of the prior on a correlation matrix, which keeps it away from ±1."""


@dataclass(frozen=True)
class Covariance:
    """A block-diagonal covariance matrix, whose blocks have these `sizes`.

    Its parameters are the logs of the standard deviations, and then the inverse hyperbolic
    tangents of the canonical partial correlations, row by row. Each standard deviation has an
    Exponential(1) prior, and each block's correlations an LKJ prior.
    """

    sizes: tuple[int, ...]

    @property
    def width(self) -> int:
        """The number of effects in a group."""
        return sum(self.sizes)

    @property
    def n_parameters(self) -> int:
        """The number of standard deviations and correlations."""
        return self.width + len(self.correlated[0])

    @cached_property
    def correlated(self) -> tuple[Ints, Ints]:
        """The rows and columns, below the diagonal, of the correlations that are estimated."""
        block = np.repeat(np.arange(len(self.sizes)), self.sizes)
        rows, columns = np.nonzero(np.tril(block[:, None] == block, -1))
        return rows, columns

    def root(self, parameters: Floats) -> Floats:
        """Give the Cholesky factor. Any leading axes of `parameters` are kept."""
        if self.width == 1:
            return np.exp(parameters[..., None])
        partial, remaining = self._partial_correlations(parameters)
        return np.asarray(np.exp(parameters[..., : self.width, None]) * partial * remaining)

    def gradient(self, parameters: Floats, squares: Floats, count: float) -> Floats:
        """Differentiate the log density of `count` effects whose products add up to `squares`."""
        if self.width == 1:
            return np.asarray(squares[0] * np.exp(-2 * parameters) - count)
        partial, remaining = self._partial_correlations(parameters)
        sds = np.exp(parameters[: self.width, None])
        root = sds * partial * remaining
        inverse = np.linalg.inv(root)
        by_root = inverse.T @ (inverse @ squares @ inverse.T - count * np.eye(self.width))
        by_log = by_root * root
        to_the_right = by_log.sum(axis=1, keepdims=True) - by_log.cumsum(axis=1)
        by_partial = by_root * sds * remaining * (1 - partial**2) - partial * to_the_right
        return np.concatenate([by_log.sum(axis=1), by_partial[self.correlated]])

    def log_prior(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Give each parameter's log prior density, up to a constant, and its derivative."""
        logs, angles = parameters[..., : self.width], parameters[..., self.width :]
        shapes = self._shapes
        values = [logs - np.exp(logs), -2 * shapes * np.logaddexp(angles, -angles)]
        slopes = [1 - np.exp(logs), -2 * shapes * np.tanh(angles)]
        return np.concatenate(values, axis=-1), np.concatenate(slopes, axis=-1)

    @cached_property
    def _shapes(self) -> Floats:
        """Under the LKJ prior, each partial correlation is a scaled beta of this shape."""
        columns = self.correlated[1]
        ends = np.repeat(np.cumsum(self.sizes), self.sizes)[columns]
        return np.asarray(LKJ_SHAPE + (ends - columns - 2) / 2)

    def _partial_correlations(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Give them with a unit diagonal, and the length of each row that is left to them."""
        shape = (*parameters.shape[:-1], self.width, self.width)
        angles = np.zeros(shape)
        angles[..., *self.correlated] = parameters[..., self.width :]
        left = 1 / np.cosh(angles)
        return np.tanh(angles) + np.eye(self.width), np.cumprod(left, axis=-1) / left
