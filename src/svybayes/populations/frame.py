"""What the populations share: their nesting, their size measure and checks on settings."""

from math import isfinite
from numbers import Integral, Real

import numpy as np

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints

EXPONENTIAL_MEAN = 5.0


def nesting(psus: int, households: int, persons: int) -> dict[str, Ints]:
    """Label PSUs and households from 0 across the population, and persons from 1 per household."""
    unit = np.arange(psus * households * persons)
    return {
        "psu": unit // (households * persons),
        "household": unit // persons,
        "person": unit % persons + 1,
    }


def size_measure(x2: Floats) -> Floats:
    """Shift x2 so that the smallest size is 1."""
    return x2 - float(x2.min()) + 1


def check_settings(rng: object, counts: dict[str, int], numbers: dict[str, float]) -> None:
    """Refuse a bad generator, count or real parameter, by name."""
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng is {rng!r}. Give a generator: numpy.random.default_rng(seed).")
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} is {count!r}. Give a whole number of at least 1.")
    for name, number in numbers.items():
        if not isinstance(number, Real) or not isfinite(number):
            raise InputError(f"{name} is {number!r}. Give a finite number.")
