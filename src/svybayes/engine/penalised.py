"""How a target moves and widens as the precision λ of a penalised term changes.

Under a normal likelihood that is known in closed form. But looser slopes on few events also lower
the intercept and carry the fitted values to where the rows say less. Weights cannot make up for a
proposal that stays behind in thirty dimensions at once, and they lose that tail without a sign.
So both changes are measured, at several values of λ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svybayes.models.penalties import Penalty
from svybayes.numerics.arrays import Bools, Floats

_ROUNDS = 4
_SETTLED = 0.3  # a step, in standard deviations, that leaves too little for another
_INFORMATION = (0.05, 5.0)  # the least and the most that the rows' information is multiplied by


@dataclass(frozen=True, eq=False)
class PenalisedTerm:
    """A term of a target that is roughly standard normal in x, given this `precision`.

    Attributes
    ----------
    axes, means, sds
        The term's principal axes in x, and its coefficients' means and sds along them.
    nodes
        Some values of log λ, in order.
    shifts, factors
        At each node, how far x lies from where a normal likelihood would put it, and what the
        rows' information about the term is multiplied by.
    """

    penalty: Penalty
    precision: float
    axes: Floats
    means: Floats
    sds: Floats
    nodes: Floats
    shifts: Floats
    factors: Floats

    @classmethod
    def of(cls, penalty: Penalty, precision: float, mode: Floats, root: Floats) -> Self:
        """Take the likelihood to be normal, where θ is ``mode + root @ x``."""
        own = np.flatnonzero(penalty.members)
        rotation, sds, axes = np.linalg.svd(root[own], full_matrices=False)
        unmoved = np.log([precision]), np.zeros((1, len(mode))), np.ones(1)
        return cls(penalty, precision, axes, mode[own] @ rotation, sds, *unmoved)

    def rescale(self, x: Floats, log_precisions: Floats) -> Floats:
        """Move each row of x, in place, to suit another precision. Give the log Jacobian."""
        places = np.arange(len(self.nodes))
        place = np.interp(log_precisions, self.nodes, places)
        shares = np.maximum(1 - np.abs(place[:, None] - places), 0)
        normal, gain = self._gains(log_precisions, shares @ self.factors)
        along = x @ self.axes.T
        moved = along / np.sqrt(gain) + self.means / self.sds * (1 / normal - 1)
        x += (moved - along) @ self.axes + shares @ self.shifts
        return -np.log(gain).sum(axis=1) / 2

    def followed(
        self, nodes: Floats, points: Floats, remainder_gradients: Callable[[Floats], Floats]
    ) -> Self:
        """Measure the shifts and the factors, from a few `points` of x at the term's own precision.

        At each node the points are moved until their mean gradient is what it was before, and
        widened to suit their mean curvature. `remainder_gradients` is as in `run_hamiltonian`.
        """
        shifts, factors = np.zeros((len(nodes), points.shape[1])), np.ones(len(nodes))
        before = np.mean(remainder_gradients(points) - points, axis=0)
        moving = np.arange(len(nodes))
        for _ in range(_ROUNDS):
            term = replace(
                self, nodes=nodes[moving], shifts=shifts[moving], factors=factors[moving]
            )
            steps, factors[moving], lengths = term._steps(points, remainder_gradients, before)
            shifts[moving] += steps
            # Some families take a gradient one point at a time, so a settled node is left alone.
            moving = moving[np.isfinite(lengths) & (lengths > _SETTLED)]
            if not len(moving):
                break
        term = replace(self, nodes=nodes, shifts=shifts, factors=factors)
        return term.only_at(np.isfinite(shifts).all(axis=1))

    def _steps(
        self, points: Floats, remainder_gradients: Callable[[Floats], Floats], before: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Give each node's Newton step to the gradient `before`, its factor, and the step's sds."""
        nodes, from_data = self.nodes, self._from_data
        x = np.tile(points, (len(nodes), 1))
        self.rescale(x, np.repeat(nodes, len(points)))
        pushes, x = (each.reshape(-1, *points.shape) for each in (remainder_gradients(x), x))
        centres = x.mean(axis=1)

        # The remainder's curvature is the slope of its gradient. Axes count as the rows' share.
        gaps, gain = (x - centres[:, None]) @ self.axes.T, self._gains(nodes, self.factors)[1]
        lost = np.vecdot(np.mean(gaps * (pushes @ self.axes.T), axis=1), from_data / gain)
        known = np.vecdot(np.mean(gaps**2, axis=1), from_data**2 / gain)
        factors = np.clip(1 - lost / (known + 1e-12), *_INFORMATION)

        normal, gain = self._gains(nodes, factors)
        pulls = (normal - 1) * (centres @ self.axes.T + self.means / self.sds)
        slopes = pushes.mean(axis=1) - centres - pulls @ self.axes - before
        steps = slopes + (slopes @ self.axes.T * (1 / gain - 1)) @ self.axes
        return steps, factors, np.sqrt(np.vecdot(slopes, steps))

    def only_at(self, kept: Bools) -> Self:
        """Take the likelihood to be normal again at the other nodes."""
        shifts, factors = np.where(kept[:, None], self.shifts, 0), np.where(kept, self.factors, 1)
        return replace(self, shifts=shifts, factors=factors)

    @property
    def _from_data(self) -> Floats:
        """The share of the precision along each axis that does not come from the penalty."""
        return np.maximum(1 - self.precision * self.sds**2, 0)

    def _gains(self, log_precisions: Floats, factors: Floats) -> tuple[Floats, Floats]:
        """Give the precisions along the axes at each λ, without those factors and with them."""
        from_penalty = np.outer(np.exp(log_precisions), self.sds**2)
        return self._from_data + from_penalty, np.outer(factors, self._from_data) + from_penalty
