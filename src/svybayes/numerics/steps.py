"""A gradual switch, so that no answer jumps where one method gives way to another."""

import numpy as np

from svybayes.numerics.arrays import Floats


def smooth_step(x: Floats | float) -> Floats:
    """Rise from 0 to 1 as x does, with no corner at either end."""
    rise = np.clip(x, 0, 1)
    return np.asarray(rise**2 * (3 - 2 * rise))
