"""Weighted concordance: how often a score puts two rows in the order of their outcomes.

The area under an ROC curve and Harrell's C are both this. Pairs are counted by sorting, in time
that grows as n log n.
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
    count = int(ranks.max()) + 1
    order = np.argsort(strata * count + ranks)
    places, marks, weights, starts = (
        places[order],
        marks[order],
        weights[order],
        strata[order] * count,
    )
    keys = starts + ranks[order]
    # Each row follows four positions: the ends of its stratum, and of the rows tied with it.
    ends = np.searchsorted(keys, [starts, keys, keys + 1, starts + count])
    before = np.zeros(ends.shape)
    # A place is above a mark if they agree down to some bit, where the place alone has a 1. So the
    # places are split by each bit in turn, keeping their order, as in a wavelet matrix.
    for bit in reversed(range(int(max(places.max(), marks.max())).bit_length())):
        is_set, is_asking = (places >> bit) & 1 == 1, (marks >> bit) & 1 == 0
        before += is_asking * np.cumulative_sum(weights * is_set, include_initial=True).take(ends)
        if bit:
            clear = np.cumulative_sum(~is_set, include_initial=True)
            among_clear = clear.take(ends)
            ends = np.where(is_asking, among_clear, clear[-1] + ends - among_clear)
            split = np.argsort(is_set, kind="stable")
            places, weights = places[split], weights[split]
    (first, lower, tied, last), found = before, np.empty((2, len(marks)))
    found[:, order] = (lower + tied) / 2 - first, last - first
    return found
