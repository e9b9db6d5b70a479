"""Convergence checks on Markov chains, with Stan's recommended limits.

ArviZ is imported where it is used. That takes most of a second, which a job that only draws samples
or reads results need not spend.
"""

from collections.abc import Sequence

import numpy as np

from svybayes.numerics.arrays import Floats

MAX_R_HAT = 1.01
MIN_ESS = 400


def ess_bulk(chains: Floats) -> Floats:
    """Bulk effective sample size of each quantity in a (chains, draws, quantities) array."""
    from arviz_stats.base import array_stats

    return np.asarray(array_stats.ess(chains, chain_axis=0, draw_axis=1, method="bulk"))


def ess_tail(chains: Floats) -> Floats:
    """Effective sample size of the worse of each quantity's 5% and 95% quantiles."""
    from arviz_stats.base import array_stats

    return np.asarray(
        array_stats.ess(chains, chain_axis=0, draw_axis=1, method="tail", prob=(0.05, 0.95))
    )


def r_hat(chains: Floats) -> Floats:
    """Rank-normalised split R-hat of each quantity in a (chains, draws, quantities) array."""
    from arviz_stats.base import array_stats

    with np.errstate(divide="ignore", invalid="ignore"):  # chains that never move
        return np.asarray(array_stats.rhat(chains, chain_axis=0, draw_axis=1))


def convergence_fault(chains: Floats, names: Sequence[str], divergences: int) -> str | None:
    """Say which check the chains fail, or return None if they pass every one."""
    if divergences:
        return f"{divergences} of the transitions diverged"
    # argmax and argmin pick out a NaN, as from a stuck chain, and the comparisons then fail.
    ratios = r_hat(chains)
    worst = int(np.argmax(ratios))
    if not ratios[worst] <= MAX_R_HAT:
        return f"R-hat of {names[worst]} is {ratios[worst]:.3f} (the limit is {MAX_R_HAT})"
    sizes = ess_bulk(chains)
    worst = int(np.argmin(sizes))
    if not sizes[worst] >= MIN_ESS:
        return f"the bulk ESS of {names[worst]} is {sizes[worst]:.0f} (it must reach {MIN_ESS})"
    return None
