"""Sample a user's program on its unconstrained scale."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from svybayes.engine import Sampler
from svybayes.engine.evaluator import Evaluator
from svybayes.estimators.program.contract import Program
from svybayes.estimators.program.normal import NormalApproximation, approximate, climb
from svybayes.numerics.arrays import Bools, Floats

_NEGLIGIBLE = 20  # a mode whose log density is this far below the best holds no mass to speak of


def find_modes(evaluator: Evaluator, starts: Floats) -> tuple[NormalApproximation | None, Floats]:
    """Climb from each start. Give the approximation at the best mode, and the other modes."""
    tops = np.array([climb(evaluator, start) for start in starts])
    heights = evaluator.density(tops)[0]
    best = approximate(evaluator, tops[heights.argmax()])
    if best is None:
        return None, tops[:0]
    # Short of a mode, the density is as low as the distance says. Another mode is higher.
    drop = evaluator.density(best.mode[None])[0] - heights
    rival = (drop < _NEGLIGIBLE) & (np.sum(best.whiten(tops) ** 2, axis=1) > 2 * drop + 16)
    return best, tops[rival]


def runs(
    program: Program,
    evaluator: Evaluator,
    starts: Floats,
    normal: NormalApproximation | None,
    rivals: Floats,
    latent: Bools,
    sampler: Sampler,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Give runs of unconstrained draws, chain after chain. They do not need the evaluator.

    The chains start apart, and in rival modes if there are any, so that R-hat can tell.
    """
    covariance, adaptive = np.ones(len(latent)), True
    if normal is not None:
        z = rng.standard_normal((50 + len(starts), len(latent)))
        nearby = normal.mode + z @ normal.root.T
        errors = evaluator.density(nearby)[0] + np.sum(z**2, axis=1) / 2
        # In a funnel the mode is no guide to the rest, and Stan's own warm-up does better.
        if np.isfinite(errors).all() and errors.std() < 1:
            covariance, adaptive = normal.root @ normal.root.T, False
        usable = nearby[np.nan_to_num(errors, nan=-np.inf) > np.nanmax(errors) - _NEGLIGIBLE]
        starts = np.vstack([usable[:1], rivals, usable[1:], starts])[: len(starts)]
    found = sampler.runs(
        program.executable,
        program.stan_data(),
        mode=[{"theta": start} for start in starts],
        covariance=covariance,
        monitor=lambda chains: chains[..., ~latent],
        names=_numbered(evaluator.coordinates[~latent].tolist()),
        rng=rng,
        adaptive=adaptive,
    )
    return (values.reshape(-1, len(latent)) for values in found)


def _numbered(variables: list[str]) -> list[str]:
    sizes, seen, names = Counter(variables), Counter[str](), []
    for name in variables:
        seen[name] += 1
        names.append(name if sizes[name] == 1 else f"{name} (free coordinate {seen[name]})")
    return names
