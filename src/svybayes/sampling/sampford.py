"""Sampford's design, computed through its link with Poisson sampling.

The design gives a sample s of size n a probability proportional to Σ_{k∈s} (1 − π_k) times the
probability of s under Poisson sampling with the same π. A Poisson sample's size has mean n and
variance d = Σ π_k (1 − π_k), so size n is never a rare event. That makes the draw quick, and the
joint probabilities well conditioned, at any sampling fraction.
"""

import numpy as np
from numpy.typing import NDArray

from svybayes.numerics.arrays import Bools, Floats


def draw_sampford(pi: Floats, n: int, rng: np.random.Generator) -> Bools:
    """Mark `n` units, given probabilities below 1 that sum to `n`.

    Force in one unit, chosen in proportion to π(1 − π), take a Poisson sample of the others, and
    accept if there are `n` in all. That takes about √(2πd) tries, where Sampford's own rejection
    of repeated units takes a number exponential in `n`.
    """
    chances = np.cumsum(pi * (1 - pi))
    while True:
        selected = rng.random(len(pi)) < pi
        selected[chances.searchsorted(rng.random() * chances[-1], side="right")] = True
        if np.count_nonzero(selected) == n:
            return selected


class SampfordJoint:
    """The joint probabilities of Sampford's design, for probabilities `pi` below 1.

    With g_k(z) = 1 − π_k + π_k z, G = Π g_k and h_k = π_k (1 − π_k) / g_k,

        π_ij = π_i π_j [zⁿ⁻²] G (Σ h_k − h_i − h_j) / (g_i g_j)  ÷  [zⁿ] G Σ h_k,

    where [zᵐ] takes a polynomial's coefficient. A discrete Fourier transform on the unit circle
    gives those coefficients to rounding error. The textbook recursion, an alternating sum, loses
    every digit at high sampling fractions.
    """

    def __init__(self, pi: Floats) -> None:
        n, variances = round(pi.sum()), pi * (1 - pi)
        d = variances.sum()
        # By Bernstein's inequality, coefficients this far from n are too small to alias. An odd
        # count avoids z = −1, where g is zero for π = ½.
        count = int(10 * np.sqrt(d) + 40) | 1
        angles = 2 * np.pi * np.arange(count // 2 + 1) / count
        # |g_k| ≤ exp(−π_k (1 − π_k)(1 − cos t)), so at most a few dozen nodes contribute.
        angles = angles[(d - 1) * (1 - np.cos(angles)) < 50]
        self._z = np.exp(1j * angles)
        product, self._h_total = np.empty_like(self._z), np.empty_like(self._z)
        for node, z in enumerate(self._z):
            g = 1 + pi * (z - 1)
            product[node], self._h_total[node] = g.prod(), (variances / g).sum()
        # Each node but the first also stands for its complex conjugate.
        terms = np.where(angles == 0, 1, 2) * product * np.exp(-1j * n * angles)
        self._terms = terms * self._z**2 / (terms @ self._h_total).real

    def __call__(self, pi_i: Floats, pi_j: Floats) -> Floats:
        """Return π_ij for pairs of distinct units, given by their probabilities."""
        rows, i = np.unique(pi_i, return_inverse=True)
        columns, j = np.unique(pi_j, return_inverse=True)
        (a_i, h_i), (a_j, h_j) = self._factors(rows), self._factors(columns)
        a_i = a_i * self._terms
        table = (a_i * (self._h_total - h_i)) @ a_j.T - a_i @ (a_j * h_j).T
        joint: Floats = table.real[i, j]
        return joint.clip(0, np.minimum(pi_i, pi_j))

    def _factors(self, pi: Floats) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
        """Return π/g and h, with a row per unit and a column per node."""
        ratio = pi[:, None] / (1 + pi[:, None] * (self._z - 1))
        return ratio, ratio * (1 - pi[:, None])
