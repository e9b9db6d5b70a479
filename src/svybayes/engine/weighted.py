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

_FEW, _MOST = 32, 8000  # points
_ENOUGH = 8000  # independent draws that would be as precise: an end then errs by 0.03 sd
_LEAST = 2000  # as many, below which the weights may have missed a tail, and chains do better
_EVEN = 0.5  # the share of effective points from which more of them do better than another proposal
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
    few = normal_points(_FEW, transport.dimension)
    transport = transport.with_exact_precisions(few, remainder_gradients)

    def log_ratios(z: Floats) -> Floats:
        return _finite(transport.log_ratios(z))

    def log_densities(x: Floats) -> Floats:
        return transport.log_densities(transport.mode + x @ transport.root.T)

    found, z, ratios = _importance(transport, normal_points, first)
    if found.size > _LEAST:
        return found

    rng = np.random.default_rng(0)
    cap = np.sort(ratios)[-_CHAINS]
    starts = resample(np.exp(np.minimum(ratios - cap, 0)), _CHAINS, rng)
    # If most of the ratios are far apart, and not just a tail's, blind moves are seldom accepted.
    if np.ptp(np.quantile(ratios, [0.25, 0.75])) > _FAR_APART:
        x = np.linalg.solve(transport.root, (found.points[starts[::2]] - transport.mode).T).T
        if (draws := run_hamiltonian(log_densities, remainder_gradients, x, rng)) is not None:
            points = transport.mode + np.concatenate(draws) @ transport.root.T
            return Weighted(points, None, None, effective_draws(draws), "metropolis")
    if (draws := run_metropolis(log_ratios, z[starts], rng, _MAX_THINNING, _TOLERATED)) is None:
        return found
    points = transport.theta(np.concatenate(draws))
    return Weighted(points, None, None, effective_draws(draws), "metropolis")


class _Attempt(NamedTuple):
    """Some weighted points, with the z that each was carried from and its log ratio."""

    found: Weighted
    z: Floats
    ratios: Floats


def _importance(
    transport: Transport, normal_points: Callable[[int, int], Floats], first: int
) -> _Attempt:
    """Weight normal points. While the weights are uneven, move them, and then take more."""
    centre, root = np.zeros(transport.dimension), np.eye(transport.dimension)

    def weighted(count: int, centre: Floats, root: Floats) -> _Attempt:
        normal = normal_points(count, transport.dimension)
        z = centre + normal @ root.T
        points, ratios = transport.with_log_ratios(z)
        ratios = _finite(ratios) + (np.vecdot(normal, normal) - np.vecdot(z, z)) / 2
        masses = softmax(ratios)
        # Set beside the normal points, only the weights' variation leaves any noise.
        size = count / max(count * float(masses @ masses) - 1, 1e-3)
        return _Attempt(Weighted(points, masses, normal, size, "importance"), z, ratios)

    def moved(attempt: _Attempt) -> tuple[Floats, Floats]:
        assert attempt.found.normal is not None
        shift, scale = _towards(attempt.found.normal, attempt.ratios)
        return centre + root @ shift, root @ scale

    best = weighted(first, centre, root)
    for _ in range(_ADAPTATIONS):
        if _effective_share(best.ratios) > _EVEN:
            break
        proposal = moved(best)
        again = weighted(first, *proposal)
        if again.found.size < best.found.size and best.found.size > _LEAST / 10:
            break
        best, (centre, root) = again, proposal
    if _needed(best) > first and best.found.size * _MOST / first > _LEAST / 2:
        best = weighted(_needed(best), centre, root)
    return best


def _needed(attempt: _Attempt) -> int:
    """Count the points with such weights that would be precise enough, in whole thousands."""
    count = len(attempt.z) * _ENOUGH / attempt.found.size
    return min(int(np.ceil(count / 1000)) * 1000, _MOST)


def _finite(ratios: Floats) -> Floats:
    return np.where(np.isfinite(ratios), ratios, _NEVER)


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
