"""Quantities whose error is not linear in the score total, as a quantile's is not on a heap.

A target carries some points from the linear posterior to where they truly belong. For any one
quantity, the k-th least linear value is then matched with the k-th least true one. Reading an exact
t quantile through that map leaves little of the points' own noise, and none of the seed's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svybayes.numerics.arrays import Floats

_DIGITS = 2  # kept below the first of a standard error
_SLACK = 0.02  # of the last digit: the error with which the points were found


@dataclass(frozen=True, eq=False)
class Warp:
    """An increasing map of each quantity's error.

    Attributes
    ----------
    linear, exact
        The errors that it matches, in order, with a column for each quantity.
    variance
        The sandwich variance of the linear errors.
    has_atoms
        Whether it may be flat or steep at the centre, so that the sandwich says little alone.
    """

    linear: Floats
    exact: Floats
    variance: Floats
    has_atoms: bool = True

    @classmethod
    def of(cls, linear: Floats, exact: Floats, variance: Floats) -> "Warp":
        """Match the errors at some points, a row each."""
        return cls(np.sort(linear, axis=0), np.sort(exact, axis=0), variance)

    @classmethod
    def averaged(cls, parts: Sequence["Warp"]) -> "Warp":
        """Average the maps of several imputations, on as many points as the shortest has."""
        count = min(len(part.linear) for part in parts)
        places = [np.linspace(0, len(part.linear) - 1, count).round().astype(int) for part in parts]
        pairs = [(part.linear[at], part.exact[at]) for part, at in zip(parts, places, strict=True)]
        linear, exact = np.mean(pairs, axis=0)
        variance = np.mean([part.variance for part in parts], axis=0)
        return cls(linear, exact, variance, parts[0].has_atoms)

    def __call__(self, errors: Floats, variance: Floats) -> Floats:
        """Map linear errors of this sandwich variance. Any excess over its own stays linear."""
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num(np.minimum(self.variance / variance, 1), nan=1)
        own = errors * np.sqrt(share)
        inside = own.clip(self.linear[0], self.linear[-1])
        pairs = zip(inside.T, self.linear.T, self.exact.T, strict=True)
        mapped = np.transpose([np.interp(*each) for each in pairs]) + own - inside
        excess = np.hypot(mapped, errors * np.sqrt(1 - share)) - np.abs(mapped)
        return mapped + np.sign(errors) * excess

    def reaching(self, errors: Floats) -> "Warp":
        """Stretch one side of each map, from its quartile outwards, to reach some error."""
        count, exact = len(self.exact) // 4, self.exact.copy()
        exact[:count] = np.minimum(exact[:count], np.where(errors < 0, errors, np.inf))
        exact[-count:] = np.maximum(exact[-count:], np.where(errors > 0, errors, -np.inf))
        return replace(self, exact=exact)

    def rounded(self, values: Floats, side: Floats | float = 0) -> Floats:
        """Round to the digits that are known, so that 40 is exactly 40; or else to one side."""
        if not self.has_atoms:
            return values
        digits = _DIGITS - np.floor(np.log10(np.maximum(self.variance, 1e-200)) / 2)
        up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
        return np.round(values * up / down + side * (0.5 - _SLACK)) * down / up + 0.0
