"""Predictive mean matching: find donors whose predictions are like the recipient's."""

import math
from dataclasses import dataclass

import numpy as np

from svybayes.numerics.arrays import Floats, Ints

_NEAREST = 10
_JITTER = 1e-7  # puts equal predictions in a random order, or a few donors would give to them all
_APART = 1e4  # between bands, so that no match crosses from one to the next
_LEAST_CHANCE = 0.01  # a linear regression can predict that no level is left


@dataclass(frozen=True)
class Donors:
    """The rows that can give a value.

    Attributes
    ----------
    rows
        Their positions.
    means, values
        Every row's predictions and coded values, with a column for a number, or for each level
        but the last.
    blur
        The width of any noise to add to the predictions.
    """

    rows: Ints
    means: Floats
    values: Floats
    blur: float

    def match(
        self,
        wanted: Floats,
        count: int,
        rng: np.random.Generator,
        bands: tuple[Ints, Ints] | None = None,
    ) -> Ints:
        """Draw `count` donors for each recipient, given its predictions in the last axis.

        The second axis of `wanted` has length 1, or a prediction for each of the `count` draws.
        Given the `bands` of every row and of the recipients, each gets donors from its own.
        """
        # The donors are a sample too. Resampling them (the approximate Bayesian bootstrap) carries
        # that uncertainty into the variance between imputations.
        copies = np.bincount(rng.integers(len(self.rows), size=len(self.rows)))
        drawn = (copies > 0).nonzero()[0]
        pool, copies, shape = self.rows[drawn], copies[drawn], (len(wanted), count)
        means, jitter = self.means.take(pool, axis=0), _JITTER + self.blur
        reach = self._reach(pool, means[:, 0], 0) if count > 1 else 0
        theirs, own = means[:, 0], wanted[..., 0]
        if bands is not None:
            theirs, own = theirs + _APART * bands[0][pool], own + _APART * bands[1][:, None]
        chosen = pool[_near(theirs, copies, own, shape, reach, jitter, rng)]
        if self.values.shape[1] == 1:
            return chosen

        # A factor is settled a level at a time: the first or not, then the second or not, and so
        # on. Each step matches on that level's chance among the levels that remain.
        wanted = np.broadcast_to(wanted, (*shape, wanted.shape[-1]))
        unsettled = np.ones(shape, dtype=bool)
        for level in range(1, self.values.shape[1]):
            unsettled &= self.values[chosen, level - 1] == 0
            if not unsettled.any():
                break
            remain = np.flatnonzero(self.values[pool, level - 1] == 0)
            pool, copies, means = pool[remain], copies[remain], means.take(remain, axis=0)
            own = _chance_among_rest(wanted[unsettled], level)[:, None]
            theirs = _chance_among_rest(means, level)
            reach = self._reach(pool, theirs, level) if count > 1 else 0
            chosen[unsettled] = pool[
                _near(theirs, copies, own, own.shape, reach, jitter, rng)[:, 0]
            ]
        return chosen

    def _reach(self, pool: Ints, means: Floats, column: int) -> float:
        """Give the scale of the distances within which every donor is a candidate.

        Candidates that are then weighed by a likelihood must span the whole distribution, which
        the ten nearest cannot.
        """
        return min(_sd(means), _sd(self.values[pool, column] - means))


def _sd(values: Floats) -> float:
    centred = values - values.sum() / len(values)
    return math.sqrt(centred @ centred / len(values))


def _chance_among_rest(chances: Floats, level: int) -> Floats:
    rest = 1 - chances[:, :level] @ np.ones(level)
    return chances[:, level] / np.maximum(rest, _LEAST_CHANCE)


def _near(
    means: Floats,
    copies: Ints,
    wanted: Floats,
    shape: tuple[int, ...],
    reach: float,
    jitter: float,
    rng: np.random.Generator,
) -> Ints:
    """Pick at random among the donors whose `means` are nearest to each that is `wanted`."""
    means = means + jitter * rng.random(len(means))
    sought = wanted.ravel() + jitter * rng.random(wanted.size)
    order, sequence = means.argsort(), sought.argsort()
    sought = sought[sequence]  # a search is several times quicker in order
    order = order.repeat(copies[order])
    ranked = means[order]
    nearest = min(max(len(order) // 5, 2), _NEAREST, len(order))
    # The nearest lie in a run, which moves up by one when its far end is nearer than its first.
    first = (ranked[:-nearest] + ranked[nearest:]).searchsorted(2 * sought)
    stop = first + nearest
    if reach:
        reach /= len(order) ** 0.25  # the bias is of the order of its square, and so of 1/√n
        first = np.minimum(first, ranked.searchsorted(sought - reach))
        stop = np.maximum(stop, ranked.searchsorted(sought + reach))
    offsets = rng.random((len(sought), math.prod(shape) // max(len(sought), 1)))
    picks = np.empty(offsets.shape, dtype=np.intp)
    picks[sequence] = order[first[:, None] + (offsets * (stop - first)[:, None]).astype(np.intp)]
    return picks.reshape(shape)
