"""Hamiltonian chains, for a target in many dimensions that is a little off the normal in all.

Many small departures add up, and no weights can follow their sum. A gradient can. The normal part
of the motion is a rotation, which is exact, so that only the remainder needs small steps.

Every move is accepted or refused by the exact density. The gradient may therefore be rough: an
error in it costs time, and changes no answer.
"""

from collections.abc import Callable

import numpy as np

from svybayes.engine.metropolis import efficiency
from svybayes.numerics.arrays import Floats

_WARM_UP, _KEPT = 12, 40  # moves of each chain
_FIRST_STEPS, _MOST_STEPS = 4, 24  # in one move
_ACCEPTANCE = 0.75
_LEAST_EFFICIENCY = 0.1  # four times that of chains which never move
_PROBE = 0.01


def run_hamiltonian(
    log_densities: Callable[[Floats], Floats],
    remainder_gradients: Callable[[Floats], Floats],
    starts: Floats,
    rng: np.random.Generator,
) -> Floats | None:
    """Run a chain from each start, and give a row of draws for each; or None if they do not mix.

    `remainder_gradients` gives roughly the gradient of the log density less the standard normal's,
    at each row of an array. It may be off by a constant, which is measured.
    """
    x, heights, steps, kept = starts.copy(), log_densities(starts), float(_FIRST_STEPS), []
    for move in range(_WARM_UP + _KEPT):
        if move in (0, _WARM_UP // 2):
            constant = _missed_slope(log_densities, remainder_gradients, x.mean(axis=0))
            pushes = remainder_gradients(x) + constant
        momenta = rng.standard_normal(x.shape)
        energies = np.vecdot(momenta, momenta) / 2 - heights
        # A quarter turn gives an independent draw of a normal. No one length suits every axis.
        count = int(np.ceil(steps))
        angles = np.pi / 2 / count * rng.uniform(0.8, 1.4, (len(x), 1))
        proposed, push = x, pushes
        for _ in range(count):
            momenta = momenta + angles / 2 * push
            proposed, momenta = (
                proposed * np.cos(angles) + momenta * np.sin(angles),
                momenta * np.cos(angles) - proposed * np.sin(angles),
            )
            push = remainder_gradients(proposed) + constant
            momenta += angles / 2 * push
        reached = log_densities(proposed)
        moves = np.vecdot(momenta, momenta) / 2 - reached < energies + rng.exponential(size=len(x))
        x[moves], heights[moves], pushes[moves] = proposed[moves], reached[moves], push[moves]
        if move >= _WARM_UP:
            kept.append(np.column_stack([x, heights]))
        elif (steps := max(steps * np.exp(_ACCEPTANCE - moves.mean()), 1)) > _MOST_STEPS:
            return None
    draws = np.stack(kept, axis=1)
    # Squares show a chain that is stuck in a tail, and heights one that is in another mode.
    checked = np.dstack([draws, (draws - draws.mean(axis=(0, 1))) ** 2])
    return draws[..., :-1] if efficiency(checked).min() >= _LEAST_EFFICIENCY else None


def _missed_slope(
    log_densities: Callable[[Floats], Floats],
    remainder_gradients: Callable[[Floats], Floats],
    point: Floats,
) -> Floats:
    """Give what the rough gradient lacks of the exact one at a point."""
    probes = _PROBE * np.eye(len(point))
    exact = (log_densities(point + probes) - log_densities(point - probes)) / (2 * _PROBE)
    return np.nan_to_num(exact + point - remainder_gradients(point[None])[0], posinf=0, neginf=0)
