"""The weights of the pairwise likelihood's pairs, and of the rows that stand alone in it.

If rows were selected for their outcomes, so was the number of them that a group has in the sample.
So no weight here lets that number decide how much a group's effect counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svybayes.estimators.mixed.weights.waves import Waves
from svybayes.estimators.mixed.weights.within import SelectionWithin
from svybayes.numerics.arrays import Floats, Ints

# The variance of the groups' estimated sizes, as a multiple of what sampling alone would give it:
# up to the first the groups are taken to be of one size, and from the second to differ.
_SIZES_DIFFER = (1.1, 1.3)


@dataclass(frozen=True, eq=False)
class PairWeights:
    """Some rows and their pairs. Each method gives a weight for every pair, and for every row.

    Attributes
    ----------
    codes
        Each row's group.
    weights
        Each row's weight, divided by its group's if that is known.
    first, second
        The rows of each pair.
    """

    codes: Ints
    weights: Floats
    first: Ints
    second: Ints
    within: SelectionWithin

    def derived(self) -> tuple[Floats, Floats]:
        """Weight groups that have no weights of their own, so that every row keeps its weight.

        Each row's weight includes its group's, so their product is divided by the level once.
        """
        return self._product / self._level * self._per_partner, self.weights * self._is_alone

    def conditional(self, lost_rows: float) -> tuple[Floats, Floats]:
        """Give the weights that multiply the groups' own.

        The inverse of a pair's chance is right however rows were selected, but counts a group by
        the square of its size. So as far as sizes differ, the level is divided out instead;
        but not as far as it is known, from 0 to 1, to make up for `lost_rows`.
        """
        sizes, product = self._sizes[self._groups], self._product / self._joint_excess()
        by_chance = product * (sizes - 1) * self._per_partner
        by_level = product / self._level**2 * self._per_partner
        by_chance *= by_level.sum() / by_chance.sum()
        differ = self._sizes_differ() * (1 - lost_rows)
        # Rows alone are a biased sample by themselves, so by their chances every row stands alone.
        every_row = self.weights / self.weights.mean() / 2
        alone = np.exp(self._explained) * self._is_alone
        of_rows = (1 - differ) * every_row + differ * alone
        return by_chance ** (1 - differ) * by_level**differ, of_rows

    def in_sequence(self, waves: Waves) -> tuple[Floats, Floats]:
        """Weight a panel with attrition, in which a pair's chance is that of its later row.

        Each group's first row also stands alone, so that those who left at once are not lost. Any
        factor for a whole wave leaves the fit consistent. So each wave counts by its effective
        size, as later ones have very unequal weights, and shares that among the waves before it.
        """
        numbers = waves.numbers
        sums, squares = (np.bincount(numbers, self.weights**k)[numbers] for k in (1, 2))
        weights = self.weights * sums / squares
        later = np.where(numbers[self.first] > numbers[self.second], self.first, self.second)
        of_pairs = weights[later] / np.maximum(numbers[later], 1)
        weights[waves.steps()[1]] = 0
        return of_pairs * (self._sizes[self._groups] - 1) * self._per_partner, weights

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.codes)

    @cached_property
    def _groups(self) -> Ints:
        return self.codes[self.first]

    @property
    def _is_alone(self) -> Floats:
        return (self._sizes[self.codes] == 1).astype(np.float64)

    @property
    def _product(self) -> Floats:
        return self.weights[self.first] * self.weights[self.second]

    @cached_property
    def _per_partner(self) -> Floats:
        """One over the number of pairs that each row of a pair is in."""
        groups = self._groups
        return self._sizes[groups] / (2 * np.bincount(groups)[groups])

    @cached_property
    def _explained(self) -> Floats:
        return self.within.explained(np.log(self.weights))

    @cached_property
    def _level(self) -> Floats:
        """The geometric mean of the weights in each pair's group.

        It must not depend on the pair's own residuals, or it would undo part of the correction:
        half of it, in a couple. So what those residuals explain is taken out of it.
        """
        totals = np.bincount(self.codes, np.log(self.weights))[self._groups]
        totals = totals - self._explained[self.first] - self._explained[self.second]
        return np.exp(totals / self._sizes[self._groups])

    def _sizes_differ(self) -> float:
        """Say from 0 to 1 how clearly the groups differ in size in the population."""
        codes, weights, sizes = self.codes, self.weights, self._sizes
        totals = np.bincount(codes, weights)
        # Rows that are selected independently make a total this noisy. A fixed number make it less.
        if_independent = weights @ np.maximum(weights - 1, 0) / len(sizes)
        spread = np.sum((weights - (totals / sizes)[codes]) ** 2) / (len(codes) - len(sizes))
        as_seen = sizes.mean() * spread + weights.mean() ** 2 * sizes.var()
        noise = max(min(float(if_independent), float(as_seen)), 1e-12 * float(totals.mean()) ** 2)
        by_chance = np.array([2, 4]) * 2 / np.sqrt(len(sizes))  # that many of the ratio's errors
        return float(np.interp(totals.var() / noise, _SIZES_DIFFER + by_chance, (0, 1)))

    def _joint_excess(self) -> Floats | float:
        """Give how much likelier a pair is than its rows' chances imply, beside its group's others.

        This is Hájek's formula for sampling without replacement.
        """
        if self.weights.min() < 1 - 1e-6:  # they are not inverse probabilities
            return 1.0
        rest, groups = np.maximum(1 - 1 / self.weights, 0), self._groups
        total = np.maximum(np.bincount(self.codes, rest)[groups], 1e-9)
        excess = 1 - rest[self.first] * rest[self.second] / total
        return np.asarray(
            excess * np.bincount(groups)[groups] / np.bincount(groups, excess)[groups]
        )
