"""What replicate factors (a replicate weight over the main weight) reveal of their method."""

from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.replicates.storage import Stored

# Factors closer than this differ only by the precision to which the weights were stored.
ROUNDING = 1e-4

_SAMPLE = 5_000


def sample_factors(replicates: Stored, weights: Floats) -> Floats:
    """Return the factors of evenly spaced rows, among those whose weight the replicates change."""
    # A large file is searched whole only if few rows move, as when most were certain to be taken.
    for step in (len(weights) // _SAMPLE + 1, 1):
        main = weights[::step]
        moves = np.zeros(len(main), dtype=bool)
        for column in replicates.T:
            moves |= np.abs(column[::step] - main) > ROUNDING * main
        rows = step * np.flatnonzero((main > 0) & moves)
        if step == 1 or len(rows) > _SAMPLE / 10:
            break
    rows = rows[:: len(rows) // _SAMPLE + 1]
    return replicates[rows] / weights[rows, None]


def spread(factors: Floats, multipliers: Floats) -> Floats:
    """Return each row's Σ multiplier (factor − 1)², which is about 1 under the right multipliers.

    It is the variance that the replicates give the total of a variable that is 1/w in that row
    and 0 elsewhere, for which the with-replacement formula gives exactly 1 in any design.
    """
    return (factors - 1) ** 2 @ multipliers


@dataclass(frozen=True)
class Halves:
    """Factors that gather at ρ and 2 − ρ: `exact` unless calibration has scattered them."""

    rho: float
    exact: bool


def find_halves(factors: Floats) -> Halves | None:
    """Recognise half-sample replicates, Fay's among them."""
    low, high = factors[factors < 1], factors[factors > 1]
    if min(len(low), len(high)) == 0:
        return None
    gap = 1 - float(np.median(low))
    misses = np.abs(np.abs(factors - 1) / gap - 1)
    if abs((np.median(high) - 1) / gap - 1) > 0.2 or np.mean(misses < 0.5) < 0.75:
        return None
    return Halves(1 - gap, exact=bool(np.mean(misses < 0.01) > 0.75))


def shortfall(factors: Floats, multipliers: Floats) -> float | None:
    """Return the mean `spread` if it is plainly below 1, although rows are dropped outright.

    A finite-population correction also lowers the spread, but by pulling the factors in from zero.
    """
    dropped = factors[(factors == 0).any(axis=1)]
    if 2 * len(dropped) < len(factors):
        return None
    mean, error = _mean_spread(dropped, multipliers)
    return mean if mean < min(0.95, 1 - 3 * error) else None


def _mean_spread(factors: Floats, multipliers: Floats) -> tuple[float, float]:
    """Return the rows' mean `spread` and its standard error, were the replicates random."""
    terms = ((factors - 1) ** 2).mean(axis=0) * multipliers
    return float(terms.sum()), float(terms.std() * np.sqrt(len(terms)))


def resampled_psus(replicates: Stored, weights: Floats, sample: Floats) -> float | None:
    """Recognise a bootstrap that draws n of a stratum's n PSUs, and return their harmonic mean.

    Its factors count how often each PSU was drawn, so a stratum's sum to n in every replicate.
    `sample` holds its `sample_factors`. None means that these are other factors, or that they do
    not show the strata.
    """
    if np.mean(np.abs(sample - sample.round()) < 0.005) < 0.99 or not (sample.round() == 1).any():
        return None
    rows = np.flatnonzero(weights > 0)
    # The rows of a PSU have the same counts, and so the same random sum of them.
    sums = np.zeros(len(rows), dtype=np.int64)
    keys = np.random.default_rng(0).integers(2**62, size=(replicates.shape[1],))
    for column, key in zip(replicates.T, keys, strict=True):
        sums += np.rint(column[rows] / weights[rows]).astype(np.int64) * key
    psus = rows[np.sort(np.unique(sums, return_index=True)[1])]
    excess = np.rint(replicates[psus] / weights[psus, None]) - 1
    excess = excess[excess.any(axis=1)]  # a PSU that is always drawn once is in no stratum
    # Files are often sorted by stratum, which splits the search into small ones.
    ends = np.flatnonzero(~excess.cumsum(axis=0).any(axis=1)) + 1
    if not ends.size or ends[-1] < len(excess):
        return None
    shares = [_shares_of_stratum(block) for block in np.split(excess, ends[:-1])]
    if any(each is None for each in shares):
        return None
    share = np.concatenate([each for each in shares if each is not None])
    return float(share.sum() / (share**2).sum())


def _shares_of_stratum(excess: Floats) -> Floats | None:
    """Return 1/n for each of some whole strata's PSUs, given its counts less one."""
    psus, count = excess.shape
    if psus <= count:
        # The strata's indicators span the null space, whose projection has 1/n on its diagonal.
        share = 1 - np.einsum("ij,ji->i", excess, np.linalg.pinv(excess, rtol=1e-9))
        is_whole = share.min() > 1e-9 and np.allclose(1 / share, np.rint(1 / share))
        return share if is_whole else None
    # With fewer replicates than PSUs, only pairs show, or a spread that fits a single stratum.
    if np.array_equal(np.unique(excess, axis=0), np.unique(-excess, axis=0)):
        return np.full(psus, 1 / 2)
    mean, error = _mean_spread(excess + 1, np.full(count, 1 / count))
    return np.full(psus, 1 / psus) if abs(mean - (1 - 1 / psus)) < 4 * error else None


def jackknife_strata(replicates: Stored, weights: Floats, strata: Ints | None) -> Ints | None:
    """Find the stratum in which each replicate deletes a PSU, or None if that is not evident.

    Without `strata`, two replicates share a stratum when each raises the weight of the PSU that
    the other deletes, and leaves every other stratum alone. Calibration hides this.
    """
    count, undeleted = replicates.shape[1], weights > 0
    labels = -1 - np.arange(count)  # a replicate that changes nothing stands alone
    psu_factors = np.ones((count, count))
    for r, column in enumerate(replicates.T):
        rows = np.flatnonzero(column == 0)
        rows = rows[weights[rows] > 0]
        if not undeleted[rows].all():  # a jackknife deletes no row twice
            return None
        undeleted[rows] = False
        if len(rows) == 0:
            if not np.allclose(column, weights, rtol=ROUNDING, atol=0):
                return None
        elif strata is None:
            psu_factors[r] = replicates[rows].sum(axis=0) / weights[rows].sum()
        elif (strata[rows] == strata[rows[0]]).all():
            labels[r] = strata[rows[0]]
        else:
            return None
    if strata is not None:
        return labels
    np.fill_diagonal(psu_factors, 2)
    together = psu_factors > 1 + ROUNDING
    labels = together.argmax(axis=1)
    in_blocks = np.array_equal(together, labels[:, None] == labels)
    return labels if in_blocks and psu_factors.min() > 1 - ROUNDING else None
