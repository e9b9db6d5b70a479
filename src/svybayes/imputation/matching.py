"""Predictive mean matching: find donors whose predictions are like the recipient's."""

from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Floats, Ints

_NEAREST = 10
_JITTER = 1e-7  # puts equal predictions in a random order, or a few donors would give to them all
_LEAST_CHANCE = 0.01  # a linear regression can predict that no level is left


@dataclass(frozen=True)
class Donors:
    """The rows that can give a value.

    Attributes
    ----------
    rows
        Their positions.
    means, values
        Their predictions and their coded values, with a column for a number, or for each level
        but the last.
    """

    rows: Ints
    means: Floats
    values: Floats

    def match(self, wanted: Floats, count: int, rng: np.random.Generator) -> Ints:
        """Draw `count` donors for each recipient, given its predictions in the last axis.

        The second axis of `wanted` has length 1, or a prediction for each of the `count` draws.
        """
        # The donors are a sample too. Resampling them (the approximate Bayesian bootstrap) carries
        # that uncertainty into the variance between imputations.
        copies = np.bincount(rng.integers(len(self.rows), size=len(self.rows)))
        pool = np.flatnonzero(copies)
        means, values = self.means.take(pool, axis=0), self.values.take(pool, axis=0)
        copies, shape = copies[pool], (len(wanted), count)
        chosen = pool[_near(means[:, 0], values[:, 0], copies, wanted[..., 0], shape, rng)]

        # A factor is settled a level at a time: the first or not, then the second or not, and so
        # on. Each step matches on that level's chance among the levels that remain.
        wanted = np.broadcast_to(wanted, (*shape, wanted.shape[-1]))
        unsettled = np.ones(shape, dtype=bool)
        for level in range(1, self.values.shape[1]):
            unsettled &= self.values[chosen, level - 1] == 0
            if not unsettled.any():
                break
            remain = np.flatnonzero(values[:, level - 1] == 0)
            pool, copies = pool[remain], copies[remain]
            means, values = means.take(remain, axis=0), values.take(remain, axis=0)
            own = _chance_among_rest(wanted[unsettled], level)[:, None]
            theirs = _chance_among_rest(means, level)
            picks = _near(theirs, values[:, level], copies, own, own.shape, rng, wide=count > 1)
            chosen[unsettled] = pool[picks[:, 0]]
        return self.rows[chosen]


def _chance_among_rest(chances: Floats, level: int) -> Floats:
    rest = 1 - chances[:, :level] @ np.ones(level)
    return chances[:, level] / np.maximum(rest, _LEAST_CHANCE)


def _near(
    means: Floats,
    values: Floats,
    copies: Ints,
    wanted: Floats,
    shape: tuple[int, ...],
    rng: np.random.Generator,
    wide: bool = False,
) -> Ints:
    """Pick at random among the donors whose `means` are nearest to each that is `wanted`."""
    means = means + _JITTER * rng.random(len(means))
    sought = wanted.ravel() + _JITTER * rng.random(wanted.size)
    order, sequence = np.argsort(means), np.argsort(sought)
    sought = sought[sequence]  # a search is several times quicker in order
    order = np.repeat(order, copies[order])
    ranked = means[order]
    nearest = min(max(len(order) // 5, 2), _NEAREST, len(order))
    # The nearest lie in a run, which moves up by one when its far end is nearer than its first.
    first = np.searchsorted((ranked[:-nearest] + ranked[nearest:]) / 2, sought)
    stop = first + nearest
    if wide or shape[1] > 1:
        # Candidates that are then weighed by a likelihood must span the whole distribution, which
        # ten cannot. The bias from this reach is of the order of its square, and so of 1/√n.
        reach = min(means.std(), (values - means).std()) / len(order) ** 0.25
        first = np.minimum(first, np.searchsorted(ranked, sought - reach))
        stop = np.maximum(stop, np.searchsorted(ranked, sought + reach))
    starts, lengths = np.empty((2, *wanted.shape), dtype=np.intp)
    starts.flat[sequence], lengths.flat[sequence] = first, stop - first
    return order[starts + (rng.random(shape) * lengths).astype(np.intp)]
