"""Choose δ₀, the design effect by which a program's weights are divided when it is run again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svybayes.adjust.points import followed
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.engine.evaluator import Evaluator
from svybayes.numerics.arrays import Floats

_FAR = 5.0  # a departure beyond which its size no longer matters


@dataclass(frozen=True, eq=False)
class Tempering:
    """How far the pseudo-posterior departs from its normal, as each parameter moves.

    Each column of `axes` moves one parameter by a standard deviation, and the others by their
    regression on it. It is in terms of z, where θ = centre + root z.
    """

    axes: Floats
    departures: Floats

    @classmethod
    def measured(cls, evaluator: Evaluator, centre: Floats, root: Floats) -> Self:
        """Compare the density with the normal's, two standard deviations either side."""
        axes = root.T / np.linalg.norm(root, axis=1)
        steps = 2 * (root @ axes).T
        heights = evaluator.density(centre + np.vstack([0 * centre, steps, -steps]))[0]
        # The normal falls by 2 there. Any excess moves the contour by half as much.
        misses = np.abs(heights[1:] - heights[0] + 2).reshape(2, -1).mean(axis=0) / 2
        return cls(axes, np.nan_to_num(misses, nan=_FAR).clip(max=_FAR))

    def __call__(self, closed: ClosedForm) -> Refined:
        """Give the closed form, with the design effect of the least normal axes."""
        scores = closed.expansion.curvature @ self.axes
        known = np.sum(scores * np.linalg.solve(closed.weighing, scores), axis=0)
        logs = np.log(np.sum(self.axes * scores, axis=0) / known)
        typical = np.average(logs, weights=self.departures**2 + 1e-12)
        # Skew grows as the root of a design effect. But as in a built-in family, it is followed
        # only by the share of the variance that independent rows would have.
        share = followed(np.max(self.departures * np.exp(-np.abs(logs) / 2)))
        return Refined(closed.estimate, deff=float(np.exp(share * typical)))
