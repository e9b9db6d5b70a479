"""Points that stand for a target which is roughly standard normal, the same for every seed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from svybayes.engine.hamiltonian import run_hamiltonian
from svybayes.engine.importance import resample
from svybayes.engine.metropolis import effective_draws, run_metropolis
from svybayes.engine.transport import Transport
from svybayes.numerics.arrays import Floats

_MOST = 8000  # points
_ENOUGH = 8000  # independent draws that would be as precise: an end then errs by 0.03 sd
_LEAST = 2000  # as many, below which the weights may have missed a tail, and chains do better
_EVEN = 0.7  # the share of effective points at which the proposal is left as it is
_ADAPTATIONS = 3
_NEVER = -1e30  # the log ratio of a point at which the density overflows
_CHAINS, _MAX_THINNING = 200, 16
_FAR_APART = 1.5  # the log ratios' interquartile range, beyond which chains follow a gradient
_TOLERATED = 0.1  # the chains' efficiency: twice that of chains which never move


class Weighted(NamedTuple):
    """Points with their masses, and the number of independent draws that would be as precise.

    If they are importance sampled, `normal` holds the standard normal points that they came from.
    """

    points: Floats
    masses: Floats | None
    normal: Floats | None
    size: float
    method: str


def weighted_sample(
    transport: Transport,
    normal_points: Callable[[int, int], Floats],
    first: int,
    remainder_gradients: Callable[[Floats], Floats],
) -> Weighted:
    """Sample a transport's target by weighting `first` or more points; or, failing that, by chains.

    `remainder_gradients` is as in `run_hamiltonian`, along the columns of the transport's root.
    """

    def log_ratios(z: Floats) -> Floats:
        ratios = transport.log_ratios(z)
        return np.where(np.isfinite(ratios), ratios, _NEVER)

    def log_densities(x: Floats) -> Floats:
        return transport.log_densities(transport.mode + x @ transport.root.T)

    found, ratios = _importance(log_ratios, transport.dimension, normal_points, first)
    if found.size > _LEAST:
        return found._replace(points=transport.theta(found.points))

    rng = np.random.default_rng(0)
    cap = np.sort(ratios)[-_CHAINS]
    starts = found.points[resample(np.exp(np.minimum(ratios - cap, 0)), _CHAINS, rng)]
    # If most of the ratios are far apart, and not just a tail's, blind moves are seldom accepted.
    if np.ptp(np.quantile(ratios, [0.25, 0.75])) > _FAR_APART:
        gaps = transport.theta(starts[::2]) - transport.mode
        x = np.linalg.solve(transport.root, gaps.T).T
        if (draws := run_hamiltonian(log_densities, remainder_gradients, x, rng)) is not None:
            points = transport.mode + np.concatenate(draws) @ transport.root.T
            return Weighted(points, None, None, effective_draws(draws), "metropolis")
    if (draws := run_metropolis(log_ratios, starts, rng, _MAX_THINNING, _TOLERATED)) is None:
        return found._replace(points=transport.theta(found.points))
    points = transport.theta(np.concatenate(draws))
    return Weighted(points, None, None, effective_draws(draws), "metropolis")


def _importance(
    log_ratios: Callable[[Floats], Floats],
    dimension: int,
    normal_points: Callable[[int, int], Floats],
    first: int,
) -> tuple[Weighted, Floats]:
    """Weight normal points, given the target's log density less theirs; and give their log ratios.

    While the weights are uneven, the points are moved and scaled towards the target, and then more
    are taken.
    """
    centre, root = np.zeros(dimension), np.eye(dimension)

    def weighted(count: int) -> tuple[Weighted, Floats]:
        normal = normal_points(count, dimension)
        z = centre + normal @ root.T
        ratios = log_ratios(z) + (np.vecdot(normal, normal) - np.vecdot(z, z)) / 2
        masses = softmax(ratios)
        # Set beside the normal points, only the weights' variation leaves any noise.
        size = count / max(count * float(masses @ masses) - 1, 1e-3)
        return Weighted(z, masses, normal, size, "importance"), ratios

    found, ratios = weighted(first)
    for _ in range(_ADAPTATIONS):
        if _effective_share(ratios) > _EVEN:
            break
        assert found.normal is not None
        before, (shift, scale) = (centre, root), _towards(found.normal, ratios)
        centre, root = centre + root @ shift, root @ scale
        again, others = weighted(first)
        if again.size < found.size and found.size > _LEAST / 10:
            centre, root = before
            break
        found, ratios = again, others
    if found.size < _ENOUGH and found.size * _MOST / first > _LEAST / 2:
        doublings = np.ceil(np.log2(_ENOUGH / found.size))
        found, ratios = weighted(min(first * 2 ** int(doublings), _MOST))
    return found, ratios


def _effective_share(log_weights: Floats) -> float:
    masses = softmax(log_weights)
    return float(1 / (masses @ masses) / len(masses))


def _towards(normal: Floats, ratios: Floats) -> tuple[Floats, Floats]:
    """Give a shift and a scaling that take normal points towards their weighted moments."""
    power = 1.0
    while _effective_share(power * ratios) < 0.2 and power > 0.01:  # a few must not decide it
        power *= 0.7
    masses, size = softmax(power * ratios), normal.shape[1]
    noise = float(masses @ masses) - 1 / len(masses)
    mean = masses @ normal
    excess = (normal - mean).T * masses @ (normal - mean) - normal.T @ normal / len(normal)
    values, vectors = np.linalg.eigh(excess)
    # Noise alone spreads the eigenvalues this far (Marchenko and Pastur).
    clear = np.abs(values) > 2 * np.sqrt(size * noise)
    scale = vectors * np.sqrt(np.maximum(1 + values * clear, 0.25)) @ vectors.T
    return mean * np.clip(1 - 2 * noise / np.maximum(mean**2, 1e-300), 0, 1), scale
