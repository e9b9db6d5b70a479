"""The design conditions under which the pseudo-posterior is consistent, evaluated numerically."""

from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from svybayes.errors import InputError
from svybayes.numerics.arrays import Ints
from svybayes.sampling.allocation import require_count
from svybayes.sampling.plan import BLOCK_ROWS, JointProbabilities, Plan, require_generator, select
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units

_PAIRS_AT_ONCE = 1_000_000  # bounds the scratch memory for a very large population


def check_conditions(
    cases: Iterable[tuple[Plan, pd.DataFrame]], *, threshold: float
) -> pd.DataFrame:
    """Report the quantities in conditions A4, A5.1, A5.2 and A6, over growing populations.

    A condition holds if its quantity stays bounded as N grows (for A6, if it settles between 0
    and 1). Every pair is visited, so time grows as N², but memory only as N.

    Parameters
    ----------
    cases
        A plan and a population for each N.
    threshold
        The constant C: a pair is dependent if ``N |π_ij / (π_i π_j) − 1| > C``. Fixing the
        sample size makes every pair slightly dependent: for a fraction f of clusters of m units,
        that product is up to about m / (f (1 − f)). Choose C above this. Keep it below the
        smallest N, or even units that exclude each other will pass.

    Returns
    -------
    DataFrame
        A row per case, with columns

        ``population_size``, ``sample_size``
            N, and the expected n.
        ``max_weight``
            A4: the largest 1/π_i.
        ``dependent_pairs_per_unit``
            A5.1: the number of dependent unordered pairs, over N.
        ``max_scaled_deviation``
            A5.1: the largest ``N |deviation|`` among the other pairs, which is at most C.
        ``largest_block``
            A5.2: the most units that chains of dependent pairs connect.
        ``sampling_fraction``
            A6: n/N.
        ``exact``
            Whether the joint probabilities are exact.
    """
    _check_threshold(threshold)
    rows = [
        _quantities(select(plan, Units.elements(population)), threshold)
        for plan, population in cases
    ]
    if not rows:
        raise InputError("There are no cases to check. Give (plan, population) pairs.")
    return pd.DataFrame(rows)


def estimate_conditions(
    plan: Plan,
    population: pd.DataFrame,
    rng: np.random.Generator,
    *,
    threshold: float,
    max_pairs: int = 5_000_000,
) -> pd.DataFrame:
    """Give `check_conditions`' row for one population, however large.

    If there are more than `max_pairs` pairs, a random sample of the units, at least 32, is each
    compared with every other unit. ``dependent_pairs_per_unit`` is then an unbiased estimate, and
    ``max_scaled_deviation`` and ``largest_block`` are lower bounds.

    Returns
    -------
    DataFrame
        One row, with two more columns: ``units_examined``, and ``dependent_pairs_mcse``, the
        standard error of that estimate.
    """
    _check_threshold(threshold)
    require_count("max_pairs", max_pairs)
    require_generator(rng)
    selection = select(plan, Units.elements(population))
    count = len(selection.pi)
    examined = max(max_pairs // count, BLOCK_ROWS)
    if 2 * examined >= count:
        row = _quantities(selection, threshold) | {"dependent_pairs_mcse": 0.0}
        return pd.DataFrame([row | {"units_examined": count}])
    chosen = rng.choice(count, examined, replace=False)
    partners, largest_other, block = _dependence(selection, threshold, chosen)
    halves = partners / 2  # each pair has two ends
    mcse = halves.std(ddof=1) * np.sqrt(1 / examined - 1 / count)
    row = _row(selection, halves.mean(), largest_other, block)
    return pd.DataFrame([row | {"dependent_pairs_mcse": mcse, "units_examined": examined}])


def _check_threshold(threshold: float) -> None:
    if not (isinstance(threshold, Real) and 0 < threshold < np.inf):
        raise InputError(f"threshold is {threshold!r}. Give a positive number.")


def _quantities(selection: Selection, threshold: float) -> dict[str, float]:
    later_partners, largest_other, block = _dependence(selection, threshold)
    return _row(selection, later_partners.mean(), largest_other, block)


def _dependence(
    selection: Selection, threshold: float, chosen: Ints | None = None
) -> tuple[Ints, float, int]:
    """Compare each chosen unit with all others or, by default, every unit with the later ones.

    Returns the number of each one's dependent partners, the largest scaled deviation among its
    other pairs, and the size of the largest block.
    """
    count = len(selection.pi)
    units = np.arange(count)
    examined = units if chosen is None else chosen
    block: Ints = units
    partners, largest_other = [], 0.0
    step = int(np.clip(_PAIRS_AT_ONCE // count, 1, BLOCK_ROWS))
    for start in range(0, len(examined), step):
        rows, columns = examined[start : start + step], units[start if chosen is None else 0 :]
        counted = rows[:, None] < columns if chosen is None else rows[:, None] != columns
        deviation = JointProbabilities.between(selection, rows, columns).deviation
        scaled = count * np.abs(deviation) * counted
        i, j = np.nonzero(scaled > threshold)
        scaled[i, j] = 0
        partners.append(np.bincount(i, minlength=len(rows)))
        largest_other = max(largest_other, scaled.max())
        # Linking the blocks found so far, not the units, lets each batch of pairs be forgotten.
        links = coo_array((np.ones(len(i)), (block[rows[i]], block[columns[j]])), (count, count))
        block = connected_components(links, directed=False)[1][block].astype(np.intp)
    return np.concatenate(partners), largest_other, int(np.bincount(block).max())


def _row(selection: Selection, pairs: float, largest_other: float, block: int) -> dict[str, float]:
    return {
        "population_size": len(selection.pi),
        "sample_size": selection.pi.sum(),
        "max_weight": 1 / selection.pi.min(),
        "dependent_pairs_per_unit": pairs,
        "max_scaled_deviation": largest_other,
        "largest_block": block,
        "sampling_fraction": selection.pi.mean(),
        "exact": selection.exact,
    }
