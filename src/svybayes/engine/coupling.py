"""How each coordinate of a target moves and widens the later ones, as along a curved ridge.

The map is triangular, so its Jacobian is the product of the widening factors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from svybayes.numerics.arrays import Floats

_NEAR, _STEEPEST = 6.0, 0.5  # how far out a third derivative is followed, and its largest half
_WALK = (0.8, 1.7, 2.8, 4.2, 6, 9, 14, 22, 35, 60, 100, 200, 500, 2000, 1e4)
_PROBE = 0.5
_DEEPEST = 25.0  # the fall in log density at which a walk ends


class _Ridge(NamedTuple):
    """The later coordinates' modes and log sds, with a row for each of some `nodes` of one."""

    axis: int
    nodes: Floats
    modes: Floats
    log_sds: Floats


@dataclass(frozen=True, eq=False)
class Coupling:
    """The map, for a target whose mode is 0 and whose curvature there is the identity.

    Attributes
    ----------
    halves
        Half the third derivatives ∂ⱼ∂ₖ∂ₖ of the log density, with a row for each j.
    ridges
        What takes their place along the axes that reach too far for a derivative to follow.
    """

    halves: Floats
    ridges: Sequence[_Ridge] = ()

    @classmethod
    def of(
        cls, third: Floats, log_densities: Callable[[Floats], Floats], long: Sequence[int]
    ) -> Self:
        """Make it from the third derivatives, and from a walk along each of the `long` axes."""
        halves = np.clip(third / 2, -_STEEPEST, _STEEPEST)
        return cls(halves, [_walked(log_densities, axis, len(third)) for axis in long])

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Map each row, and give the log Jacobian."""
        modes, log_sds = self.given(x)
        return modes + x * np.exp(log_sds), log_sds.sum(axis=1)

    def given(self, x: Floats) -> tuple[Floats, Floats]:
        """Give each coordinate's mode and log sd, given the earlier ones in each row."""
        near, (widening, moving) = x.clip(-_NEAR, _NEAR), self._triangles
        log_sds, squares = near @ widening, near * near
        # A ridge that starts as a parabola seldom goes on as one.
        modes = squares / np.sqrt(1 + squares / 9) @ moving
        for axis, nodes, *tables in self.ridges:
            place = np.interp(x[:, axis], nodes, np.arange(len(nodes)))
            shares = np.maximum(1 - np.abs(place[:, None] - np.arange(len(nodes))), 0)
            for total, table in zip((modes, log_sds), tables, strict=True):
                total += shares @ table
        return modes, log_sds

    @cached_property
    def _triangles(self) -> tuple[Floats, Floats]:
        """How each coordinate without a ridge widens later ones, and its square moves them."""
        triangles = np.triu([self.halves, self.halves.T], 1)
        triangles[:, [ridge.axis for ridge in self.ridges]] = 0
        return triangles[0], triangles[1]


def _walked(log_densities: Callable[[Floats], Floats], axis: int, size: int) -> _Ridge:
    """Follow the crest of the density out along one axis, both ways."""
    along, later = np.eye(size)[axis], np.eye(size)[axis + 1 :]
    probes = _PROBE * np.vstack([np.zeros(size), later, -later])

    def crest(node: float, modes: Floats, log_sds: Floats) -> tuple[Floats, Floats, float]:
        """Give the later coordinates' modes and log sds from a guess, and the height there."""
        for _ in range(2):  # Newton's method, one coordinate at a time
            with np.errstate(all="ignore"):
                heights = log_densities(modes + node * along + probes)
            if not np.isfinite(heights).all():
                break
            up, down = np.split(heights[1:] - heights[0], 2)
            bends = np.clip(-(up + down) / _PROBE**2, 0.04, 100)
            steps = (up - down) / (2 * _PROBE) / bends
            modes = modes + steps.clip(-3, 3) @ later
            log_sds = -np.log(bends) / 2 @ later
            if np.abs(steps).max(initial=0) < 0.3:
                break
        return modes, log_sds, heights[0]

    # A spread is measured where the step starts from, so the second call finds it at the mode.
    guess, own_log_sds, top = crest(0.0, np.zeros(size), np.zeros(size))
    own_modes, own_log_sds, _ = crest(0.0, guess, own_log_sds)
    found = {0.0: (own_modes, own_log_sds)}
    for side in (-1, 1):
        last, slope = 0.0, np.zeros(size)
        for node in side * np.array(_WALK):
            modes, log_sds = found[last]
            reached, log_sds, height = crest(node, modes + slope * (node - last), log_sds)
            slope = (reached - modes) / (node - last)
            found[node], last = (reached, log_sds), node
            if not height > top - _DEEPEST:
                break
    nodes = np.array(sorted(found))
    modes, log_sds = np.array([found[node] for node in nodes]).swapaxes(0, 1)
    # Each coordinate has its own mode and spread before it is coupled, so only changes count.
    log_sds = log_sds - own_log_sds
    return _Ridge(axis, nodes, modes - own_modes * np.exp(log_sds), log_sds)
