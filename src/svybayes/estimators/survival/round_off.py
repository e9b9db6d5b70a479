"""Tie the times that differ only by round-off, as R's survival package does with ``timefix``.

An exit at age 63.1 less an entry at 62.1 is not exactly 1. Left alone, such noise would decide who
is still at risk when another dies.
"""

import numpy as np

from svybayes.numerics.arrays import Floats

_DIGITS = 10
_TOLERANCE = 10.0 ** (1 - _DIGITS)  # relative; times further apart stay apart when they are rounded
_ZERO = 1e-11  # of the typical time


def without_round_off(times: Floats) -> Floats:
    """Give each run of nearly equal times one value, rounded so that a time of 1 is just that."""
    if (times == np.round(times)).all():
        return times
    distinct, places = np.unique(times, return_inverse=True)
    distinct[np.abs(distinct) <= _ZERO * np.median(np.abs(distinct))] = 0
    starts_a_run = np.diff(distinct, prepend=-np.inf) > _TOLERANCE * np.abs(distinct)
    runs = np.cumsum(starts_a_run) - 1
    return np.asarray(rounded_times(distinct[starts_a_run])[runs[places]])


def rounded_times(times: Floats) -> Floats:
    """Round to ten significant digits, so that a time that is asked for meets its equal."""
    exponents = np.floor(np.log10(np.abs(times), out=np.zeros_like(times), where=times != 0))
    scales = 10.0 ** np.clip(_DIGITS - 1 - exponents, 0, 22)  # powers that a float holds exactly
    return np.round(times * scales) / scales
