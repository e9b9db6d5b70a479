"""Weighted concordance: how often a score puts two rows in the order of their outcomes.

The area under an ROC curve and Harrell's C are both this. Pairs are counted by sorting, in time
that grows as n log² n.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svybayes.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of rows that can be compared: a case, and another that outlasts it.

    Attributes
    ----------
    exits, entries
        The ranks at which each row leaves and enters. A row outlasts the cases of its stratum
        whose exits lie strictly between those.
    is_case, strata
        Which rows can be the first of a pair, and each row's stratum.
    """

    exits: Ints
    entries: Ints | None
    is_case: Bools
    strata: Ints

    @classmethod
    def of_outcomes(cls, y: Floats) -> Self:
        """Compare any two rows whose outcomes differ. The higher one is the case."""
        ranks = np.unique(-y, return_inverse=True)[1]
        return cls(ranks, None, ranks < ranks.max(), np.zeros(len(y), dtype=np.intp))

    @classmethod
    def of_times(cls, entry: Floats, time: Floats, event: Bools, strata: Ints) -> Self:
        """Compare each event with those still at risk, which one censored at that time is."""
        clock = np.unique(time[event])
        # Events get the odd ranks, and every other time the even one that follows.
        exits = 2 * np.searchsorted(clock, time, "right") - event
        entries = 2 * np.searchsorted(clock, entry, "right")
        return cls(exits, entries if entries.any() else None, event, strata)

    def value(self, scores: Floats, weights: Floats) -> float:
        """Give the weighted share of pairs in which the case scores higher. Ties count a half."""
        wins, pairs = self._as_case(_ranks(scores), weights)
        # With no pair to compare, only rounding error is left of their weight.
        total = weights @ pairs
        return float(weights @ wins / total) if total > 1e-12 * weights.sum() ** 2 else np.nan

    def influence(self, scores: Floats, weights: Floats) -> Floats:
        """Give the derivative of `value` by each row's weight."""
        ranks = _ranks(scores)
        own = self._as_case(ranks, weights)
        wins, pairs = own + self._as_other(ranks, weights)
        total = weights @ own[1]
        return (wins - weights @ own[0] / total * pairs) / total

    def _as_case(self, ranks: Ints, weights: Floats) -> Floats:
        found = _above(self.exits, self.exits, self.strata, ranks, weights)
        if self.entries is not None:
            found -= _above(self.entries, self.exits, self.strata, ranks, weights)
        return found * self.is_case

    def _as_other(self, ranks: Ints, weights: Floats) -> Floats:
        # Turning both orders round makes the earlier cases those that lie above.
        last, ranks, weights = self.exits.max() + 1, ranks.max() - ranks, weights * self.is_case
        found = _above(last - self.exits, last - self.exits, self.strata, ranks, weights)
        if self.entries is not None:
            found -= _above(last - self.exits, last - self.entries, self.strata, ranks, weights)
        return found


def _ranks(scores: Floats) -> Ints:
    """Rank the scores, taking those that differ only by rounding error to be tied."""
    unit = max(float(np.abs(scores).max()), np.finfo(float).tiny)
    return np.unique(np.round(scores / unit, 11), return_inverse=True)[1]


def _above(places: Ints, marks: Ints, strata: Ints, ranks: Ints, weights: Floats) -> Floats:
    """For each row, weigh the rows of its stratum whose places lie above its mark.

    The first row of the result counts those of lower rank, and half of those of equal rank. The
    second counts them all.
    """
    found, count = np.zeros((2, len(marks))), int(ranks.max()) + 1
    most = int(max(places.max(), marks.max()))
    # A place is above a mark if they agree down to some bit, where the place alone has a 1.
    for bit in range(most.bit_length()):
        held, asking = (places >> bit) % 2 == 1, (marks >> bit) % 2 == 0
        blocks = (most >> bit + 1) + 1
        keys = ((strata * blocks + (places >> bit + 1)) * count + ranks)[held]
        order = np.argsort(keys)
        keys, running = keys[order], np.cumulative_sum(weights[held][order], include_initial=True)
        start = ((strata * blocks + (marks >> bit + 1)) * count)[asking]
        own = start + ranks[asking]
        first, lower, tied, last = (
            running[np.searchsorted(keys, each)] for each in (start, own, own + 1, start + count)
        )
        found[:, asking] += [(lower + tied) / 2 - first, last - first]
    return found
