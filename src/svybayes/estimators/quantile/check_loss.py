"""Minimise the check loss exactly, for many values of its score at once."""

from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Floats

_GAP = 1e-11  # of each row's complementarity, in the outcome's standardised units
_MAX_STEPS = 60
_INSIDE = 0.9995  # the share of the way to a bound that one step may go
_VALUES_AT_ONCE = 60_000  # so that the arrays of one batch stay in the processor's cache
_MAX_PRODUCTS = 4_000_000


@dataclass(frozen=True, eq=False)
class CheckLoss:
    """The equations Σ wᵢ aᵢ xᵢ + c = P β, where aᵢ is 1 above the fit, 0 below, and free on it.

    They hold at the least point of a weighted check loss plus β′Pβ/2, tilted by a linear term. P
    is `precision`, which must be positive definite.
    """

    X: Floats
    y: Floats
    weights: Floats
    precision: Floats

    def solve(self, tilts: Floats, start: Floats) -> tuple[Floats, Floats]:
        """Give β and the aᵢ for each row c of `tilts`, from a β near them all."""
        (n, count), products = self.X.shape, None
        if len(tilts) > 1 and n * count**2 <= _MAX_PRODUCTS:
            first, second = np.triu_indices(count)
            products = self.X[:, first] * self.X[:, second]
        batches = np.array_split(tilts, min(len(tilts) * n // _VALUES_AT_ONCE + 1, len(tilts)))
        betas, shares = zip(*(self._batch(each, start, products) for each in batches), strict=True)
        return np.vstack(betas), np.vstack(shares)

    def _batch(
        self, tilts: Floats, start: Floats, products: Floats | None
    ) -> tuple[Floats, Floats]:
        """Follow Mehrotra's interior-point path. A residual is ``over - under``, and b is 1 − a."""
        X, w, share = self.X, self.weights, self.weights / self.weights.sum()
        residuals = self.y - X @ start
        root = np.hypot(residuals, 2 * (gap := 0.05))
        near, far = gap + 2 * gap**2 / (root + np.abs(residuals)), gap + (root + abs(residuals)) / 2
        slacks = np.where(residuals > 0, [near, far], [far, near])
        beta, under, over = (np.tile(each, (len(tilts), 1)) for each in (start, *slacks))
        a, b, left = gap / under, gap / over, np.arange(len(tilts))
        betas, shares = beta.copy(), a.copy()
        for _ in range(_MAX_STEPS):
            low, high = under / a, over / b
            q = 1 / (low + high)
            matrix = self._gram(q * w, products) + self.precision
            residuals, excess = self.y - beta @ X.T, (a * w) @ X + tilts - beta @ self.precision
            aim_low, aim_high, gaps = 0.0, 0.0, (a * under + b * over) @ share
            for corrector in (False, True):
                pull = q * (residuals + aim_low - aim_high)
                move = np.linalg.solve(matrix, (excess + (pull * w) @ X)[..., None])[..., 0]
                da = pull - q * (move @ X.T)
                d_under, d_over = aim_low - under - low * da, aim_high - over + high * da
                step = _longest(da / a, -da / b, d_under / under, d_over / over)
                if not corrector:
                    aim = gaps[:, None] / 2 * np.clip(1 - step, 0.01, 0.7) ** 2
                    aim_low = (aim - step * da * d_under) / a
                    aim_high = (aim + step * da * d_over) / b
            da *= step
            beta, a, b = beta + step * move, a + da, b - da
            under, over = under + step * d_under, over + step * d_over
            betas[left], shares[left] = beta, a
            if not (going := (a * under + b * over) @ share > _GAP).all():
                state = (beta, a, b, under, over, tilts, left)
                beta, a, b, under, over, tilts, left = (each[going] for each in state)
            if not len(left):
                break
        return betas, shares

    def _gram(self, weights: Floats, products: Floats | None) -> Floats:
        """Give X′WX for each row of `weights`, kept invertible however unequal they are."""
        count = self.X.shape[1]
        if products is None:
            roots = (self.X * np.sqrt(each)[:, None] for each in weights)
            grams = np.array([root.T @ root for root in roots])
        else:
            grams, (first, second) = np.empty((len(weights), count, count)), np.triu_indices(count)
            grams[:, first, second] = grams[:, second, first] = weights @ products
        return grams + 1e-15 * np.trace(grams, 0, 1, 2)[:, None, None] * np.eye(count)


def _longest(*changes: Floats) -> Floats:
    """Give the longest step, up to 1, that keeps values with these relative changes positive."""
    worst = np.array([each.min(axis=1) for each in changes]).min(axis=0)
    return _INSIDE / np.maximum(-worst, _INSIDE)[:, None]
