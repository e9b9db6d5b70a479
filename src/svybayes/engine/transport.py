"""A map that carries standard normal numbers to nearly a target's distribution.

It starts from the normal approximation at the mode, follows the target's own shape along the axes
that are furthest from normal, and widens or narrows each penalised term with its precision. An
error in it costs time but changes no answer, since the sampler accounts for the change of
variables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtr

from svybayes.models.penalties import Penalty
from svybayes.numerics.arrays import Floats

type LogDensities = Callable[[Floats], Floats]

_STEP, _REACH = 0.02, 5.0
_SCORES = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_DEPTHS = (1.2, 2.4, 3.6, 5.5)  # where an axis is probed, in standard deviations of a normal
_DEEPEST = 30.0
_TURNS = 15


@dataclass(frozen=True, eq=False)
class Transport:
    """The map from z, which has an entry for each of θ and then one for each penalty.

    Attributes
    ----------
    mode, root
        The normal approximation, under which θ is ``mode + root @ x`` for a standard normal x.
    tables
        For each entry of z, the x or the log precision that each of `_SCORES` is carried to.
    """

    log_densities: LogDensities
    mode: Floats
    root: Floats
    tables: Floats
    terms: Sequence["_PenalisedTerm"]

    @classmethod
    def fitted(
        cls,
        log_densities: LogDensities,
        mode: Floats,
        covariance: Floats,
        penalties: Sequence[Penalty] = (),
        precisions: Sequence[float] | Floats = (),
        suspects: Floats | None = None,
    ) -> Self:
        """Fit the map to a target, at the cost of eight evaluations for each parameter.

        Parameters
        ----------
        log_densities
            Gives the log density at each row of an array, with the precisions integrated out.
        mode, covariance
            The mode and the inverse of the curvature there, given the penalties' `precisions`.
        suspects
            Linear functions of θ that may be far from normal, a row each. The axes are turned
            towards those with the largest variances.
        """
        root = np.linalg.cholesky(covariance)
        suspects = np.eye(len(mode)) if suspects is None else suspects
        root = root @ _axes(suspects @ root)
        pairs = list(zip(penalties, precisions, strict=True))

        def given_precisions(x: Floats) -> Floats:
            theta = mode + x @ root.T
            given = (_log_conditional(each, np.log(at), theta) for each, at in pairs)
            return sum(given, log_densities(theta))

        grids = (penalty.posterior(at, mode, covariance) for penalty, at in pairs)
        tables = [
            *_profiles(given_precisions, len(mode)),
            *(_quantiles(grid, _with_heavier_tails(mass)) for grid, mass in grids),
        ]
        terms = [_PenalisedTerm.of(penalty, at, mode, root) for penalty, at in pairs]
        return cls(log_densities, mode, root, np.array(tables), terms)

    @property
    def dimension(self) -> int:
        """The length of z."""
        return len(self.tables)

    def theta(self, z: Floats) -> Floats:
        """Carry each row of z to θ."""
        return self._carry(z)[0]

    def log_ratios(self, z: Floats) -> Floats:
        """Give the target's log density of each row of z, less the standard normal's."""
        with np.errstate(all="ignore"):  # a draw that overflows shows in its ratio
            theta, rest = self._carry(z)
            return self.log_densities(theta) + rest + np.vecdot(z, z) / 2

    def _carry(self, z: Floats) -> tuple[Floats, Floats]:
        """Give θ, and the log of the Jacobian times the precisions' density given θ."""
        position = (z + _REACH) / _STEP
        cell = np.clip(position, 0, len(_SCORES) - 2).astype(np.intp)
        entries = np.arange(self.dimension)
        below = self.tables[entries, cell]
        rise = self.tables[entries, cell + 1] - below
        x, log_precisions = np.hsplit(below + rise * (position - cell), [len(self.mode)])
        rest = np.log(rise).sum(axis=1)
        for term, log_precision in zip(self.terms, log_precisions.T, strict=True):
            rest += term.rescale(x, np.exp(log_precision))
        theta = self.mode + x @ self.root.T
        for term, log_precision in zip(self.terms, log_precisions.T, strict=True):
            rest += _log_conditional(term.penalty, log_precision, theta)
        return theta, rest


@dataclass(frozen=True, eq=False)
class _PenalisedTerm:
    """A term on its principal `axes` in x, along which it has these `means` and `sds`."""

    penalty: Penalty
    precision: float
    axes: Floats
    means: Floats
    sds: Floats

    @classmethod
    def of(cls, penalty: Penalty, precision: float, mode: Floats, root: Floats) -> Self:
        own = np.flatnonzero(penalty.members)
        rotation, sds, axes = np.linalg.svd(root[own], full_matrices=False)
        return cls(penalty, precision, axes, mode[own] @ rotation, sds)

    def rescale(self, x: Floats, precisions: Floats) -> Floats:
        """Move each row of x, in place, to suit another precision. Give the log Jacobian."""
        from_data = np.maximum(1 - self.precision * self.sds**2, 0)
        gain = from_data + np.outer(precisions, self.sds**2)
        along = x @ self.axes.T
        moved = along / np.sqrt(gain) + self.means / self.sds * (1 / gain - 1)
        x += (moved - along) @ self.axes
        return -np.log(gain).sum(axis=1) / 2


def _log_conditional(penalty: Penalty, log_precision: Floats, theta: Floats) -> Floats:
    """Give the log density of a penalty's log precision, given each row of θ."""
    own = theta[:, np.flatnonzero(penalty.members)]
    normal = (own.shape[1] * log_precision - np.exp(log_precision) * np.vecdot(own, own)) / 2
    return penalty.log_prior(log_precision) + normal - penalty.log_marginal(theta)


def _axes(loadings: Floats) -> Floats:
    """Give the rotation under which each row loads on as few axes as it can (quartimax)."""
    axes = qr(loadings.T, pivoting=True)[0]
    for _ in range(_TURNS):
        along = loadings @ axes
        pull = loadings.T @ (along * along * along)
        left, _, right = np.linalg.svd(pull + 1e-9 * np.abs(pull).max() * axes)
        axes = left @ right
    return np.asarray(axes)


def _profiles(log_densities: LogDensities, size: int) -> list[Floats]:
    """Tabulate the quantiles of the target along each axis through its mode.

    A depth is the root of twice the fall in log density. The distance from the mode is nearly
    linear in it, even towards a cliff or down a long tail, so a few probes settle the whole curve.
    """
    from scipy.interpolate import PchipInterpolator  # slow to import

    axes = np.vstack([-np.eye(size), np.eye(size)])
    top = log_densities(np.zeros((1, size)))[0]
    distances, depths, slope = [np.zeros(2 * size)], [np.zeros(2 * size)], np.ones(2 * size)
    for wanted in _DEPTHS:
        step = np.maximum(wanted - depths[-1], 0.5) * slope
        fall = top - log_densities((distances[-1] + step)[:, None] * axes)
        depth = np.nan_to_num(np.sqrt(2 * np.clip(fall, 0, _DEEPEST**2)), nan=_DEEPEST)
        deeper = np.maximum(depth - depths[-1], 0.3)
        slope = step / deeper
        distances.append(distances[-1] + step)
        depths.append(depths[-1] + deeper)

    def across(walks: list[Floats]) -> Floats:
        down, up = np.hsplit(np.array(walks), 2)
        return np.vstack([-down[:0:-1], up]).T

    tables = []
    for depth, distance in zip(across(depths), across(distances), strict=True):
        grid = np.linspace(max(depth[0], -7), min(depth[-1], 7), 1000)
        curve = PchipInterpolator(depth, distance)
        tables.append(_quantiles(curve(grid), np.exp(-(grid**2) / 2) * curve(grid, 1)))
    return tables


def _with_heavier_tails(mass: Floats) -> Floats:
    """Keep in reach a second mode that the normal approximation has underrated."""
    return np.maximum(mass / mass.max(), 0.02 * (mass / mass.max()) ** 0.3)


def _quantiles(grid: Floats, mass: Floats) -> Floats:
    """Give the quantiles at `_SCORES` of the distribution with this mass round each point."""
    below = np.append(0, np.cumsum(mass[1:] + mass[:-1]))
    table = np.interp(ndtr(_SCORES), below / below[-1], grid)
    # Where the grid ends short of a tail, the map must still go on rising.
    rise = np.diff(table)
    rise = np.maximum(rise, np.median(rise) / 20)
    table, centre = np.append(0, np.cumsum(rise)), table[len(table) // 2]
    return np.asarray(table - table[len(table) // 2] + centre)
