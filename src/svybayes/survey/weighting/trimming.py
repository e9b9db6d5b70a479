"""Limit the weights, and scale those between the limits so that their sum is unchanged."""

from numbers import Real
from typing import override

import numpy as np

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.weighting.equations import Equations, in_rows
from svybayes.survey.weighting.step import Weighting


class Trimming(Weighting):
    """Trimming of some rows' weights. A weight at a limit no longer follows the earlier steps."""

    def __init__(
        self, before: Floats, rows: Ints, lower: float | None, upper: float | None
    ) -> None:
        low, high = 0 if lower is None else lower, np.inf if upper is None else upper
        mean, numbers = before[rows].mean(), isinstance(low, Real) and isinstance(high, Real)
        if not numbers or (lower is None and upper is None) or not low <= mean <= high:
            raise InputError(
                f"Give trim an upper limit above the mean weight ({mean:.6g}), a lower limit "
                "below it, or both, on the weights' own scale; not "
                f"lower={lower!r}, upper={upper!r}."
            )
        self.rows, self.before, self.after = rows, before, before.copy()
        self._limits = (float(low) or -np.inf, float(high))
        self.after[rows] = _trimmed(before[rows], np.ones(len(rows)), *self._limits)

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        # A row that counts twice is two people, and the limits apply to each of them.
        rows, trimmed = self.rows[counts[self.rows] != 0], weights.copy()
        times = counts[rows]
        trimmed[rows] = times * _trimmed(weights[rows] / times, times, *self._limits)
        return trimmed

    @override
    def linearise(self, earlier: Equations) -> Equations:
        before, after = self.before[self.rows], self.after[self.rows]
        if np.array_equal(before, after):
            return earlier
        free = ((self._limits[0] < after) & (after < self._limits[1])).astype(np.float64)
        elasticity = np.ones(len(self.before))
        elasticity[self.rows] = free
        # The one equation holds the sum. With every weight at a limit, nothing is estimated.
        width = int(free.any())
        scores, sensitivities, dependence = (
            in_rows(column[:, None][:, :width], self.rows, len(self.before))
            for column in (after - before, free, free * after - before)
        )
        system = np.full((width, width), free @ after)
        return earlier.extended(
            scores, sensitivities, system, elasticity=elasticity, dependence=dependence
        )


def _trimmed(weights: Floats, counts: Floats, low: float, high: float) -> Floats:
    """Clip weights, each of which occurs `counts` times, after scaling them to keep their sum."""
    from scipy.optimize import brentq

    if ((low <= weights) & (weights <= high)).all():
        return weights
    total = counts @ weights

    def excess(log_factor: float) -> float:
        return float(counts @ (weights * np.exp(log_factor)).clip(low, high) - total)

    reach = np.log(weights.max() / weights[weights > 0].min()) + 1
    if excess(-reach) * excess(reach) >= 0:  # the mean is at a limit or, in a replicate, past it
        return np.full(len(weights), np.clip(total / counts.sum(), low, high))
    return (weights * np.exp(brentq(excess, -reach, reach, xtol=1e-14))).clip(low, high)
