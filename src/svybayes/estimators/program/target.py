"""A user's program as a target: its draws, and each row's influence on its parameters."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self, override

import numpy as np

from svybayes.adjust import Influence
from svybayes.adjust.sampled import MOST_VALUES, Sampled
from svybayes.engine import Sampler
from svybayes.engine.evaluator import Evaluator
from svybayes.errors import ConvergenceError, InputError
from svybayes.errors.messages import listed
from svybayes.estimators.program import contract, draws
from svybayes.estimators.program.contract import Program
from svybayes.estimators.program.influence import far_from_normal, near_normal, summit
from svybayes.estimators.program.marginal import Integrated
from svybayes.estimators.program.normal import STEP, NormalApproximation
from svybayes.estimators.program.outputs import MAX_REPORTED
from svybayes.estimators.program.surfaces import Plain, Surface, averaged_prior
from svybayes.estimators.program.tempering import Tempering
from svybayes.inference.sample import Sample
from svybayes.inference.target import Target
from svybayes.models import Parameters
from svybayes.numerics.arrays import Bools, Floats, Ints

MAX_ADJUSTED = 500
"""The most unconstrained parameters that a program may have, latent ones aside."""

_AVERAGED = 400  # draws over which the latent variables are averaged out
_VALUES_AT_ONCE = 4_000_000  # of log_lik, which bounds the memory
_MAX_MARGINAL = 30  # parameters whose curvature is taken with the latent ones integrated out
_MAX_BIAS = 0.5  # of Laplace's method, in posterior standard deviations


@dataclass(eq=False)
class ProgramTarget(Target, Parameters):
    """A program on its unconstrained scale. θ is the coordinates that are not latent.

    The sampler has to run before the rest is known, so `draw` and `influence` fill these in.

    Attributes
    ----------
    units
        The PSU of each row in the fit, numbered from 0.
    points, latent
        The draws of every coordinate, and which coordinates are left unadjusted.
    row_scores
        Each row's score at the posterior's mode or mean, on the unconstrained scale.
    unshared
        The variables that the design could not judge, as they enter only the latent ones' density.
    """

    program: Program
    units: Ints
    points: Floats = field(init=False)
    latent: Bools = field(init=False)
    row_scores: Floats = field(init=False)
    unshared: list[str] = field(init=False, default_factory=list)
    _owners: Ints = field(init=False)
    _normal: NormalApproximation | None = field(init=False)

    needs_draws = True

    def __post_init__(self) -> None:
        self.model = self

    @property
    @override
    def terms(self) -> list[str]:
        return [f"theta[{i + 1}]" for i in np.flatnonzero(~self.latent)]

    @override
    def data_for_seed(self, sample: Sample) -> list[Any]:
        arrays = [x for x in self.program.data.values() if isinstance(x, np.ndarray)]
        return [sample.rows, self.program.weights, *(np.real(x) for x in arrays)]

    @override
    def scores(self, theta: Floats, sample: Sample) -> Floats:
        return self.row_scores

    @override
    def draw(self, sampler: Sampler, rng: np.random.Generator) -> tuple[Floats, str]:
        program = self.program
        with program.running() as evaluator:
            contract.check_length(program, evaluator)
            starts = contract.starting_points(evaluator, sampler.chains, len(self.units), rng)
            contract.check_weighting(program, evaluator, starts, rng)
            latent, self._owners = contract.latent_coordinates(
                program, evaluator, starts[0], self.units
            )
            if not 0 < (count := int(np.sum(~latent))) <= MAX_ADJUSTED:
                raise InputError(
                    f"The program has {count:,} parameters that PSUs share, and must have from 1 "
                    f"to {MAX_ADJUSTED}. Its variables are "
                    f"{listed(np.unique(evaluator.coordinates))}."
                )
            self.latent = latent
            normal, runs = self._started(evaluator, starts, sampler, rng)
            self.points = next(runs)
        self._normal = normal if normal is not None and normal.describes(self.points) else None
        return self.points[:, ~latent], "nuts"

    @override
    def influence(self, sample: Sample) -> Influence:
        weights, theta = sample.weights / sample.weights.mean(), self.points[:, ~self.latent]
        root = np.linalg.cholesky(np.atleast_2d(np.cov(theta.T)))
        moments = NormalApproximation(theta.mean(axis=0), root)
        with self.program.running() as once, self.program.running(2) as twice:
            surface, normal = self._surface(once, twice, moments)
            if surface is not None and normal is not None:
                with suppress(ConvergenceError):
                    found = near_normal(surface, normal, weights, self.units, not self.latent.any())
                    self._keep(surface.scores(normal.mode, normal.root), normal.root)
                    return found
            return self._from_draws(once, twice, surface, moments, weights)

    @override
    def following(self, influence: Influence, theta: Floats, method: str) -> Influence:
        sampled = Sampled.of(influence, theta, method)
        # Smaller weights would change what latent parameters mean, and not just what is known.
        if not self.latent.any():
            assert influence.shift is not None
            assert influence.slope is not None
            frame = NormalApproximation(influence.shift, influence.slope)
            tempering = Tempering.measured(self.program, frame, influence.mode is not None)
            sampled = replace(sampled, own=tempering)
        return replace(influence, refine=sampled)

    @override
    def tempered(self, deff: float) -> Self:
        target = copy(self)
        target.program = replace(self.program, weights=self.program.weights / deff)
        return target

    @override
    def runs(self, sampler: Sampler, rng: np.random.Generator) -> Iterator[Floats]:
        with self.program.running() as evaluator:
            _, runs = self._started(evaluator, self.points[:: sampler.draws], sampler, rng)
            # The fit will hold what it reports at every draw, which may be far more than θ.
            sizes = np.unique(evaluator.variables, return_counts=True)[1]
        reported = min(int(sizes[sizes < len(self.program.weights)].sum()), MAX_REPORTED)
        most = 1 + MOST_VALUES // (len(self.points) * max(reported, 1))
        return (points[:, ~self.latent] for points in islice(runs, most))

    @override
    def stan_log_densities(self, theta: Floats) -> Floats | None:
        if self.latent.any():
            return None
        with self.program.running() as evaluator:
            return evaluator.density(theta)[0]

    def _started(
        self, evaluator: Evaluator, starts: Floats, sampler: Sampler, rng: np.random.Generator
    ) -> tuple[NormalApproximation | None, Iterator[Floats]]:
        """Give any normal approximation at the mode, and the runs of chains that it guides."""
        latent = self.latent
        normal, rivals = (None, starts[:0]) if latent.any() else draws.find_modes(evaluator, starts)
        return normal, draws.runs(
            self.program, evaluator, starts, normal, rivals, latent, sampler, rng
        )

    def _surface(
        self, once: Evaluator, twice: Evaluator, moments: NormalApproximation
    ) -> tuple[Surface | None, NormalApproximation | None]:
        """Give the surface of θ, if it can be had, and a normal that describes it, if one does."""
        latent = self.latent
        if not latent.any():
            return Plain(self.program, once, twice, self.units), self._normal
        spread, owners = self.points[:, latent].std(axis=0), self._owners[latent]
        marginal = Integrated(self.program, once, twice, self.units, latent, owners, spread)
        surface = marginal.separated(self.points[-1])
        if surface is None or len(moments.mode) > _MAX_MARGINAL:
            return surface, None
        normal = summit(surface, moments)
        fits = normal is not None and normal.describes(self.points[:, ~latent], _MAX_BIAS)
        return surface, normal if fits else None

    def _from_draws(
        self,
        once: Evaluator,
        twice: Evaluator,
        surface: Surface | None,
        at: NormalApproximation,
        weights: Floats,
    ) -> Influence:
        """Give the influence on a posterior that no mode describes."""
        program, latent, centre, root = self.program, self.latent, at.mode, at.root
        if latent.any() and surface is not None:
            with suppress(ConvergenceError):
                scores = self._keep(surface.scores(centre, root), root)
                if len(root) > _MAX_MARGINAL:
                    return far_from_normal(centre, root, scores, weights, np.eye(len(root)))
                likelihood, own = surface.parts(centre, root)
                return far_from_normal(centre, root, scores, weights, likelihood.curvature, own)
        prior = None
        if latent.any():
            # Fisher's identity: the marginal score is the posterior mean of the complete one.
            steps = np.zeros((len(root), len(latent)))
            steps[:, ~latent] = root.T
            scores = _scores(program, once, self.points[:: len(self.points) // _AVERAGED], steps)
            unseen = once.coordinates[~latent & (self._owners > self.units.max())]
            self.unshared = list(dict.fromkeys(unseen))
        else:
            # The derivative of a posterior mean by a row's weight is its covariance with that row.
            z, blocks = at.whiten(self.points), _blocks(len(self.points), len(program.rows))
            products = (program.log_lik(once, self.points[b]).T @ z[b] for b in blocks)
            scores = np.asarray(sum(products)) / len(z)
            prior = averaged_prior(once, twice, self.points, at)
        return far_from_normal(
            centre, root, self._keep(scores, root), weights, scores.T * weights @ scores, prior
        )

    def _keep(self, scores: Floats, root: Floats) -> Floats:
        self.row_scores = np.linalg.solve(root.T, scores.T).T
        return scores


def _scores(program: Program, evaluator: Evaluator, points: Floats, steps: Floats) -> Floats:
    """Differentiate each row's log_lik along each row of `steps`, averaging over the points."""
    scores = np.zeros((len(steps), len(program.rows)))
    for total, step in zip(scores, STEP * steps, strict=True):
        for block in _blocks(len(points), len(program.rows)):
            up, down = (program.log_lik(evaluator, points[block] + s) for s in (step, -step))
            total += (up - down).sum(axis=0)
    return scores.T / (2 * STEP * len(points))


def _blocks(points: int, rows: int) -> list[slice]:
    size = max(_VALUES_AT_ONCE // rows, 1)
    return [slice(first, first + size) for first in range(0, points, size)]
