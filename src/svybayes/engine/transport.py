"""A map that carries standard normal numbers to nearly a target's distribution.

It starts from the normal approximation at the mode, follows the target's own shape along the axes
that are furthest from normal, and widens or narrows each penalised term with its precision. An
error in it costs time but changes no answer, since the sampler accounts for the change of
variables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import qr
from scipy.special import logsumexp, ndtr

from svybayes.engine.coupling import Coupling
from svybayes.engine.penalised import PenalisedTerm
from svybayes.models.penalties import Penalty
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import row_blocks

type LogDensities = Callable[[Floats], Floats]

_STEP, _REACH = 0.02, 5.0
_SCORES = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_CHECKED = np.linspace(-_REACH, _REACH, 13)  # the scores at which a precision's table is checked
_NOISIEST = 3.0  # the largest variance of log ratios that earns a precision more points
_NODES, _FEWEST_NODES, _MOST_NODES = 300, 8, 60  # on each side: of all axes, and of one
_FURTHEST = 1e4  # in standard deviations, as a Cauchy tail needs
_BETWEEN = 8  # points at which the density is interpolated, for each node
_DEEPEST = 30.0
_TURNS = 15
_LEAST_AT_ONCE = 256  # points, so that matrices are multiplied at full speed


@dataclass(frozen=True, eq=False)
class Transport:
    """The map from z, which has an entry for each of θ and then one for each penalty.

    Attributes
    ----------
    mode, root
        The normal approximation, under which θ is ``mode + root @ x`` for a standard normal x.
    tables
        For each entry of z, the x or the log precision that each of `_SCORES` is carried to.
    coupling
        How each entry of x then moves and widens the later ones, if that is known.
    """

    log_densities: LogDensities
    mode: Floats
    root: Floats
    tables: Floats
    terms: Sequence[PenalisedTerm]
    coupling: Coupling | None = None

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
        """Fit the map to a target, choosing its axes.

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
        return cls.along(log_densities, mode, root, penalties, precisions)

    @classmethod
    def along(
        cls,
        log_densities: LogDensities,
        mode: Floats,
        root: Floats,
        penalties: Sequence[Penalty] = (),
        precisions: Sequence[float] | Floats = (),
        third: Floats | None = None,
        count: int | None = None,
        long: Sequence[int] = (),
    ) -> Self:
        """Fit the map along the columns of `root`, of which the first `count` may be skewed.

        `third` holds the third derivatives ∂ⱼ∂ₖ∂ₖ along them, with a row for each j. The
        `long` axes are too far from normal for those to describe.
        """
        pairs, count = list(zip(penalties, precisions, strict=True)), count or len(mode)

        def given_precisions(x: Floats) -> Floats:
            theta = mode + x @ root.T
            given = (_log_conditional(each, np.log(at), theta) for each, at in pairs)
            return sum(given, log_densities(theta))

        coupling = None if third is None else Coupling.of(third, given_precisions, long)

        def along_axes(x: Floats) -> Floats:
            x = np.pad(x, [(0, 0), (0, len(mode) - count)])
            x, log_jacobian = (x, 0) if coupling is None else coupling(x)
            return given_precisions(x) + log_jacobian

        grids = (penalty.posterior(at, mode, root @ root.T) for penalty, at in pairs)
        tables = [
            *_profiles(along_axes, count),
            *[_SCORES] * (len(mode) - count),
            *(_quantiles(grid, _with_heavier_tails(mass)) for grid, mass in grids),
        ]
        terms = [PenalisedTerm.of(penalty, at, mode, root) for penalty, at in pairs]
        return cls(log_densities, mode, root, np.array(tables), terms, coupling)

    @property
    def dimension(self) -> int:
        """The length of z."""
        return len(self.tables)

    def with_exact_precisions(
        self, normal: Floats, remainder_gradients: Callable[[Floats], Floats]
    ) -> Self:
        """Fit what each penalty's precision does, and its table, to the target at a few points.

        At first the likelihood was taken to be normal, which misplaces both if events are few.
        `remainder_gradients` is as in `run_hamiltonian`, along the columns of the root.
        """
        transport = self
        for k, term in enumerate(self.terms):
            entry, points = len(self.mode) + k, self._coupled(normal)[0]
            nodes = np.interp(_CHECKED, _SCORES, self.tables[entry])
            with np.errstate(all="ignore"):
                followed = term.followed(nodes, points, remainder_gradients)
            # The gradient is rough, so a move is kept only where the exact density bears it out.
            plain, moved = (
                transport._with_term(k, each)._checked(entry, normal) for each in (term, followed)
            )
            is_better = moved.mean(axis=1) > plain.mean(axis=1)
            transport = transport._with_term(k, followed.only_at(is_better))
            ratios = np.where(is_better[:, None], moved, plain)
            # Where ratios vary, so few understate their mean, and more points are needed besides.
            # If they are lognormal, each of those is worth up to half of the variance.
            with np.errstate(invalid="ignore"):
                heights = logsumexp(ratios, axis=1) + np.fmin(ratios.var(axis=1), _NOISIEST)
            if not np.isfinite(heights).all():
                continue
            heights = np.interp(_SCORES, _CHECKED, heights) - _SCORES**2 / 2
            scores = _quantiles(_SCORES, _with_heavier_tails(np.exp(heights - heights.max())))
            tables = transport.tables.copy()
            tables[entry] = _rising(np.interp(scores, _SCORES, tables[entry]))
            transport = replace(transport, tables=tables)
        return transport

    def _with_term(self, k: int, term: PenalisedTerm) -> Self:
        return replace(self, terms=[*self.terms[:k], term, *self.terms[k + 1 :]])

    def _checked(self, entry: int, normal: Floats) -> Floats:
        """Give some points' log ratios, with a row for each of `_CHECKED` put in one entry."""
        z = np.tile(normal, (len(_CHECKED), 1))
        z[:, entry] = np.repeat(_CHECKED, len(normal))
        ratios = self.log_ratios(z).reshape(len(_CHECKED), -1)
        return np.where(np.isfinite(ratios), ratios, -np.inf)

    def theta(self, z: Floats) -> Floats:
        """Carry each row of z to θ."""
        return np.vstack([self._carry(z[rows])[0] for rows in self._blocks(z)])

    def log_ratios(self, z: Floats) -> Floats:
        """Give the target's log density of each row of z, less the standard normal's."""
        return self.with_log_ratios(z)[1]

    def with_log_ratios(self, z: Floats) -> tuple[Floats, Floats]:
        """Give both `theta` and `log_ratios`."""
        theta, ratios = np.empty((len(z), len(self.mode))), np.vecdot(z, z) / 2
        with np.errstate(all="ignore"):  # a draw that overflows shows in its ratio
            for rows in self._blocks(z):
                theta[rows], rest = self._carry(z[rows])
                ratios[rows] += self.log_densities(theta[rows]) + rest
        return theta, ratios

    def _blocks(self, z: Floats) -> list[slice]:
        """Take a few points at a time, so that the dozen arrays of their size stay in cache."""
        return row_blocks(len(z), 4 * self.dimension, least=_LEAST_AT_ONCE)

    def _coupled(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Give x before the precisions move it, the log precisions, and the log Jacobian."""
        position = (z + _REACH) / _STEP
        cell = np.clip(position, 0, len(_SCORES) - 2).astype(np.intp)
        places = cell + len(_SCORES) * np.arange(self.dimension)
        below = self.tables.take(places)
        rise = self.tables.take(places + 1) - below
        x, log_precisions = np.hsplit(below + rise * (position - cell), [len(self.mode)])
        x, log_jacobian = (x, 0) if self.coupling is None else self.coupling(x)
        return x, log_precisions, np.log(rise).sum(axis=1) + log_jacobian

    def _carry(self, z: Floats) -> tuple[Floats, Floats]:
        """Give θ, and the log of the Jacobian times the precisions' density given θ."""
        x, log_precisions, rest = self._coupled(z)
        for term, log_precision in zip(self.terms, log_precisions.T, strict=True):
            rest += term.rescale(x, log_precision)
        theta = self.mode + x @ self.root.T
        for term, log_precision in zip(self.terms, log_precisions.T, strict=True):
            rest += _log_conditional(term.penalty, log_precision, theta)
        return theta, rest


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
    linear in it, even towards a cliff or down a long tail, so a few nodes settle the whole curve.
    """
    count = int(np.clip(_NODES // size, _FEWEST_NODES, _MOST_NODES))

    def distances(positions: Floats) -> Floats:
        near = positions * 4
        return near + np.sign(near) * _FURTHEST * positions**20 + 20 * positions**5

    nodes, fine = (np.linspace(-1, 1, 2 * count * each + 1) for each in (1, _BETWEEN))
    nodes, fine = distances(nodes), distances(fine)
    along_axes = np.kron(np.eye(size), nodes[:, None]).astype(np.float64)
    with np.errstate(all="ignore"):
        heights = log_densities(along_axes).reshape(size, -1)
    heights = np.nan_to_num(heights, nan=-np.inf, posinf=-np.inf)
    # Nothing beyond a cliff is reached, whatever rounding and overflow make of it.
    for outwards in (heights[:, count:], heights[:, count::-1]):
        outwards[np.logical_or.accumulate(outwards < outwards[:, :1] - 100, axis=1)] = -np.inf
    tables = []
    for own in heights:
        top = int(own.argmax())
        peak = own[top]
        if 0 < top < len(own) - 1 and own[top - 1 : top + 2].min() > peak - 5:
            # The highest point lies between nodes, on the parabola through the three nearest.
            a, b, c = np.polyfit(nodes[top - 1 : top + 2] - nodes[top], own[top - 1 : top + 2], 2)
            peak, side = (
                (c - b**2 / (4 * a), nodes[top] - b / (2 * a)) if a < 0 else (peak, nodes[top])
            )
        else:
            side = nodes[top]
        depths = np.sqrt(2 * np.clip(peak - own, 0, _DEEPEST**2)) * np.sign(nodes - side)
        density = np.exp(-(np.interp(fine, nodes, depths) ** 2) / 2)
        tables.append(_quantiles(fine, density))
    return tables


def _with_heavier_tails(mass: Floats) -> Floats:
    """Keep in reach a second mode that the normal approximation has underrated."""
    return np.maximum(mass / mass.max(), 0.02 * (mass / mass.max()) ** 0.3)


def _quantiles(grid: Floats, density: Floats) -> Floats:
    """Give the quantiles at `_SCORES` of the distribution with this density on a grid."""
    below = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(grid)))
    return _rising(np.interp(ndtr(_SCORES), below / below[-1], grid))


def _rising(table: Floats) -> Floats:
    """Make a table go on rising where its grid ended short of a tail."""
    rise = np.diff(table)
    rise = np.maximum(rise, np.median(rise) / 20)
    table, centre = np.append(0, np.cumsum(rise)), table[len(table) // 2]
    return np.asarray(table - table[len(table) // 2] + centre)
