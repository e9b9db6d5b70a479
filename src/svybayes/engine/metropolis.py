"""Many short Metropolis chains, run side by side on a target that is roughly standard normal.

A proposal turns the current point through some angle towards a fresh draw of Student's t (the
preconditioned Crank-Nicolson step). A right angle gives an independent draw, and a small one a
random walk. It needs no gradient, and slows with the target's distance from the normal, not with
its dimension.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Floats

KEPT = 20
"""The draws kept from each chain."""

MIN_EFFICIENCY = 0.4
"""The least effective sample size, as a share of the draws."""

_ACCEPTANCE = 0.35
_MAX_THINNING = 256


def run_metropolis(
    log_ratios: Callable[[Floats], Floats],
    starts: Floats,
    rng: np.random.Generator,
    max_thinning: int = _MAX_THINNING,
    tolerated: float = MIN_EFFICIENCY,
) -> Floats | None:
    """Run a chain from each start, and give `KEPT` draws of each; or None if they do not mix.

    `log_ratios` gives the target's log density less the standard normal's, at each row. Each run
    that is too short serves as the warm-up of a longer one, and tunes its proposal. The longest
    need only have the `tolerated` efficiency.
    """
    size = starts.shape[1]
    chains = _Chains(log_ratios, starts.copy(), np.zeros(size), np.eye(size))
    thinning, warm_up = 1, 0
    while thinning <= max_thinning:
        draws, heights = chains.run(thinning, rng)
        # Squares show a chain that is stuck in a tail, and heights one that is in another mode.
        centred = draws - draws.mean(axis=(0, 1))
        shares = efficiency(np.dstack([draws, centred**2, heights]))
        needed = tolerated if thinning == max_thinning else MIN_EFFICIENCY
        if shares.min() >= needed and 4 * warm_up >= thinning:
            return draws
        chains.refit(draws, float(np.median(shares)))
        warm_up += thinning
        wanted = 1.25 * thinning * MIN_EFFICIENCY / max(shares.min(), 1e-3)
        longest = max(min(3 * warm_up, max_thinning), thinning + 1)
        # Chains that pass by luck must not be helped by many tries at the same length.
        thinning = int(min(max(np.ceil(wanted), 1.3 * thinning + 0.7), longest))
    return None


def effective_draws(draws: Floats) -> float:
    """Give the number of independent draws that some chains are worth, where they are worst."""
    return float(min(efficiency(draws).min(), 1) * draws.shape[0] * draws.shape[1])


def efficiency(values: Floats) -> Floats:
    """Give each quantity's effective sample size as a share of its draws, or 0 if it is stuck.

    The chains are independent, so the spread of their means measures it directly. Like R-hat, it
    also shows chains that disagree.
    """
    between = values.shape[1] * values.mean(axis=1).var(axis=0, ddof=1)
    with np.errstate(all="ignore"):
        return np.nan_to_num(values.var(axis=(0, 1)) / between)


@dataclass
class _Chains:
    """The chains' points, and the t distribution of ``centre + root @ x`` in which they turn."""

    log_ratios: Callable[[Floats], Floats]
    points: Floats
    centre: Floats
    root: Floats
    angle: float = 1.0

    def run(self, thinning: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Advance them. Give the points kept and their log densities, with a row for each chain."""
        x = np.linalg.solve(self.root, (self.points - self.centre).T).T
        size, ratios, kept, heights, accepted = len(self.root), self._ratios(x), [], [], 0.0
        for step in range(1, KEPT * thinning + 1):
            # A mix of angles serves both the bulk and any narrow corner.
            angles = np.minimum(self.angle * rng.exponential(size=(len(x), 1)), np.pi / 2)
            # The t is a mixture of normals, and this is a variance drawn from it given x.
            variances = (self._df + np.vecdot(x, x)) / rng.chisquare(self._df + size, len(x))
            fresh = np.sqrt(variances)[:, None] * rng.standard_normal(x.shape)
            proposed = x * np.cos(angles) + fresh * np.sin(angles)
            reached = self._ratios(proposed)
            moves = reached > ratios - rng.exponential(size=len(x))
            x[moves], ratios[moves] = proposed[moves], reached[moves]
            accepted += moves.mean() / (KEPT * thinning)
            if step % thinning == 0:
                kept.append(self.centre + x @ self.root.T)
                heights.append(ratios + self._log_t(x))
        self.points = kept[-1]
        self.angle = min(self.angle * np.exp(4 * (accepted - _ACCEPTANCE)), 10)
        return np.stack(kept, axis=1), np.stack(heights, axis=1)

    def refit(self, draws: Floats, share_effective: float) -> None:
        """Move it towards the draws' mean and covariance, as far as their noise allows."""
        x = np.linalg.solve(self.root, (draws.reshape(-1, len(self.root)) - self.centre).T)
        size, effective = len(x), x.shape[1] * max(share_effective, 1 / KEPT)
        mean, excess = x.mean(axis=1), np.atleast_2d(np.cov(x)) - np.eye(size)
        values, vectors = np.linalg.eigh(excess)
        # Noise alone spreads the eigenvalues this far (Marchenko and Pastur).
        clear = np.abs(values) > 2 * np.sqrt(size / effective)
        share = max(1 - size / effective / (mean @ mean), 0)
        self.centre = self.centre + share * self.root @ mean
        self.root = self.root @ (vectors * np.sqrt(np.maximum(1 + values * clear, 0.1)))

    def _ratios(self, x: Floats) -> Floats:
        z = self.centre + x @ self.root.T
        return self.log_ratios(z) - np.vecdot(z, z) / 2 - self._log_t(x)

    @property
    def _df(self) -> int:
        return 3 + len(self.root) // 2

    def _log_t(self, x: Floats) -> Floats:
        return -(self._df + x.shape[1]) / 2 * np.log1p(np.vecdot(x, x) / self._df)
