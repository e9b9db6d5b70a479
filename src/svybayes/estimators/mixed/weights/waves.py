"""Recognise a panel that people leave for good, from the pattern of its rows.

Two rows of a household answer separately, so the chance of both is the product of theirs. Under
attrition a row is there only if the earlier ones are, so the chance of both is the later one's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Floats, Ints

# The rows out of sequence, as a share of those that independent nonresponse would leave: up to the
# first it is plainly attrition, and from the second it is not.
_OUT_OF_SEQUENCE = (0.3, 0.6)
_BY_CHANCE = 5  # rows added to both counts, so that a nearly complete panel shows nothing
_MAX_WAVES = 100
_IRREGULAR = 0.1  # the share of rows that may repeat a wave, or lie off a common step


@dataclass(frozen=True, eq=False)
class Waves:
    """A predictor, read as the number of each row's wave.

    Attributes
    ----------
    name, codes
        The predictor's name, and each row's group.
    numbers
        Each row's wave, from 0.
    has_start
        Whether all groups share the first wave. If not, as with age, each counts from its own first
        row, so that any waves which it missed before that cannot be seen.
    """

    name: str
    codes: Ints
    numbers: Ints
    has_start: bool

    @cached_property
    def repeats(self) -> int:
        """The number of rows beyond one for a group and wave."""
        return len(self.codes) - len(pd.unique(self.codes * _MAX_WAVES + self.numbers))

    @cached_property
    def attrition(self) -> float:
        """Say from 0 to 1 how plainly a group that misses a wave misses all the later ones."""
        last = np.zeros(self.codes.max() + 1, dtype=np.intp)
        np.maximum.at(last, self.codes, self.numbers)
        skipped = np.sum(last + 1) - (len(self.codes) - self.repeats)
        absent = np.maximum(1 - np.bincount(self.numbers) / len(last), 0)
        never_again = np.append(np.cumprod(absent[::-1])[-2::-1], 1)
        expected = absent @ (1 - never_again)
        if self.has_start:
            # Where early waves are nearly complete, their own chances matter little either way.
            expected += absent.sum() / 4
        ratio = (skipped + self.repeats + _BY_CHANCE) / (len(last) * expected + _BY_CHANCE)
        return float(np.interp(ratio, _OUT_OF_SEQUENCE, (1, 0)))

    @property
    def cannot_show_attrition(self) -> bool:
        """Whether they are two waves of a panel, and a lone row might be from either."""
        counts = np.bincount(self.numbers)
        others = self.repeats + counts[2:].sum()
        return bool(not self.has_start and others <= _IRREGULAR * counts[1])

    def steps(self) -> tuple[Ints, Ints]:
        """Give the rows that have a later one in their group, and the next such row of each."""
        order = np.lexsort([self.numbers, self.codes])
        goes_on = np.diff(self.codes[order]) == 0
        return order[:-1][goes_on], order[1:][goes_on]


def read_waves(predictors: pd.DataFrame, codes: Ints) -> Waves | None:
    """Find the predictor that best shows attrition; or else one that may hide it, if any does."""
    readings = [
        waves
        for name, values in predictors.items()
        for waves in _readings(str(name), values, codes)
        if waves.repeats <= _IRREGULAR * len(codes)
    ]
    if any(waves.attrition for waves in readings):
        return max(readings, key=lambda waves: waves.attrition)
    if any(waves.has_start for waves in readings):
        return None
    return next((waves for waves in readings if waves.cannot_show_attrition), None)


def _readings(name: str, values: pd.Series, codes: Ints) -> Iterator[Waves]:
    """Read a predictor as the wave itself, and as a time that moves by one step in each wave."""
    levels = pd.factorize(values)[0]
    if levels.min() < 0:
        return
    if levels.max() < min(_MAX_WAVES, 2 * int(np.bincount(codes).max()) - 1):
        # Each wave has fewer rows than the last, whatever the waves are called.
        levels = pd.factorize(values, sort=True)[0]
        order = np.argsort(-np.bincount(levels), kind="stable")
        yield Waves(name, codes, np.argsort(order)[levels], has_start=True)
    if not pd.api.types.is_numeric_dtype(values):
        return
    times = values.to_numpy(np.float64)
    elapsed = times - _least(times, codes)[codes]
    if (later := elapsed > 0).any():
        first_steps = _least(elapsed[later], codes[later])
        numbers = np.rint(elapsed / np.median(first_steps[np.isfinite(first_steps)]))
        if numbers.max() < _MAX_WAVES:
            yield Waves(name, codes, numbers.astype(np.intp), has_start=False)


def _least(values: Floats, codes: Ints) -> Floats:
    least = np.full(codes.max() + 1, np.inf)
    np.minimum.at(least, codes, values)
    return least
