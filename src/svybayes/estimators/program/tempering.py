"""What a program's density says of the design's effect, beyond the closed form.

It gives δ₀, by which the weights are divided when the program is run again, and the step from the
mode to the mean, which changes with the design too.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svybayes.adjust.points import followed
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.estimators.program.contract import Program
from svybayes.estimators.program.normal import NormalApproximation
from svybayes.numerics.arrays import Floats

_FAR = 5.0  # a departure beyond which its size no longer matters
_DIFFERENCE = 0.1  # the step of a third derivative, in posterior standard deviations
_LONGEST = 0.5  # as many, beyond which a first-order step to the mean is not trusted
_STEP = 0.75  # from a skewed density's mode to its mean, for each unit of its departure


@dataclass(frozen=True, eq=False)
class Tempering:
    """How far the pseudo-posterior departs from its normal, as each parameter moves.

    Attributes
    ----------
    frame, is_at_mode
        That normal, and whether it is taken at the mode or from the draws. All else is in terms
        of z, where θ = mode + root z.
    axes
        Each column moves one parameter by a standard deviation, and the others by their
        regression on it.
    """

    program: Program
    frame: NormalApproximation
    is_at_mode: bool
    axes: Floats
    departures: Floats

    @classmethod
    def measured(cls, program: Program, frame: NormalApproximation, is_at_mode: bool) -> Self:
        """Compare the density with the normal's, two standard deviations either side."""
        axes = frame.root.T / np.linalg.norm(frame.root, axis=1)
        steps = 2 * (frame.root @ axes).T
        with program.running() as evaluator:
            heights = evaluator.density(frame.mode + np.vstack([0 * frame.mode, steps, -steps]))[0]
        # The normal falls by 2 there. Any excess moves the contour by half as much.
        misses = np.abs(heights[1:] - heights[0] + 2).reshape(2, -1).mean(axis=0) / 2
        return cls(program, frame, is_at_mode, axes, np.nan_to_num(misses, nan=_FAR).clip(max=_FAR))

    def __call__(self, closed: ClosedForm) -> Refined:
        """Give the closed form, with the design effect of the least normal axes."""
        scores = closed.expansion.curvature @ self.axes
        known = np.sum(scores * np.linalg.solve(closed.weighing, scores), axis=0)
        logs = np.log(np.sum(self.axes * scores, axis=0) / known)
        typical = np.average(logs, weights=self.departures**2 + 1e-12)
        # Skew grows as the root of a design effect, and so does the mean's distance from the mode.
        departures = self.departures * np.exp(logs / 2)
        departures *= 1 + _STEP * departures
        # As in a built-in family, it counts by the share of the variance that is the rows' own.
        share = followed(np.max(departures * np.minimum(np.exp(-logs), 1)))
        estimate = closed.estimate
        if self.is_at_mode:
            estimate = replace(estimate, mean=estimate.mean + self._step_to_mean(closed))
        return Refined(estimate, deff=float(np.exp(share * typical)))

    def _step_to_mean(self, closed: ClosedForm) -> Floats:
        """Give the first-order step that the likelihood's third derivatives make."""
        root = np.linalg.cholesky(closed.estimate.covariance(closed.weighing))
        z = closed.estimate.mean + _DIFFERENCE * np.vstack([0 * root[0], root.T, -root.T])
        points = self.frame.mode + z @ self.frame.root.T
        with self.program.running() as once, self.program.running(2) as twice:
            gradients = (twice.density(points)[1] - once.density(points)[1]) @ self.frame.root
        bends = np.sum(gradients[1:] - gradients[0], axis=0) / _DIFFERENCE**2
        pull = closed.expansion.curvature @ np.linalg.solve(closed.weighing, np.nan_to_num(bends))
        return root @ np.clip(root.T @ pull / 2, -_LONGEST, _LONGEST)
