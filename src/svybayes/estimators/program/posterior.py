"""Carry a program's posterior from its unconstrained scale to the numbers that it reports."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, override

import numpy as np

from svybayes.adjust import Function, Quantities, draws
from svybayes.adjust.points import Points
from svybayes.errors import InputError
from svybayes.estimators.program.outputs import Outputs, ProgramModel, choose_outputs
from svybayes.estimators.program.target import ProgramTarget
from svybayes.inference.posterior import Posterior, PseudoDraws
from svybayes.inference.settings import Adjustment
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Origin:
    """A program with its data, its unconstrained posterior, and the outputs that are reported."""

    target: ProgramTarget
    posterior: Posterior
    columns: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramPosterior(Posterior):
    """A posterior whose θ is a program's reported numbers. Its origin is never saved."""

    unconstrained: Origin | None = None

    @classmethod
    def of(cls, target: ProgramTarget, posterior: Posterior, wanted: list[str] | None) -> Self:
        """Compute the outputs at the draws, and carry the sandwich to them."""
        with target.program.running() as evaluator:
            model, columns = choose_outputs(evaluator, target.points, target.latent, wanted)
            outputs = Outputs(evaluator, columns, target.latent, target.points[0])
            theta, adjusted = outputs(posterior.theta), outputs.of_draws(posterior.adjusted)
            sandwich, ends = outputs.of_sandwich(posterior.sandwich)
            points, drawn = _as_drawn(posterior)
            at_points = outputs(drawn) if len(drawn) > posterior.n_draws else None
        known = np.vstack([ends, adjusted.tailed, *([] if at_points is None else [at_points])])
        limits = np.array([known.min(axis=0), known.max(axis=0)])
        changes: dict[str, Any] = {
            "model": replace(model, limits=limits, unshared=target.unshared, at_points=at_points),
            "sandwich": replace(sandwich, points=points),
            "pseudo": PseudoDraws((theta, posterior.method)),
            "stored": adjusted,
            "unconstrained": Origin(target, posterior, columns),
        }
        return cls(**{f.name: getattr(posterior, f.name) for f in fields(Posterior)} | changes)

    @property
    def origin(self) -> Origin:
        """The program, its data and its draws."""
        if self.unconstrained is None:
            raise InputError(
                "This needs the program's data, which a saved fit does not hold. Fit it again."
            )
        return self.unconstrained

    @override
    def quantities(
        self,
        function: Function,
        link: Link = IDENTITY,
        *,
        with_draws: bool = False,
        exact: Function | None = None,
        used: Bools | None = None,
        bent: Floats | None = None,
    ) -> Quantities:
        found = super().quantities(
            function, link, with_draws=with_draws, exact=exact, used=used, bent=bent
        )
        return replace(found, drawn=found.drawn and replace(found.drawn, constrained=True))

    @override
    def moves(self) -> Floats:
        return self.origin.posterior.moves()

    @override
    def _at(self, points: Points) -> Floats:
        assert isinstance(self.model, ProgramModel)
        if self.model.at_points is not None:
            return self.model.at_points
        return self.adjusted.tailed if points.linear is not None else self.adjusted.plain

    @override
    def readjusted(self, adjustment: Adjustment) -> Self:
        if adjustment == "none" and self.unconstrained is None:
            return super().readjusted(adjustment)
        origin = replace(self.origin, posterior=self.origin.posterior.readjusted(adjustment))
        target = origin.target
        with target.program.running() as evaluator:
            outputs = Outputs(evaluator, origin.columns, target.latent, target.points[0])
            adjusted = outputs.of_draws(origin.posterior.adjusted)
        return replace(self, adjustment=adjustment, stored=adjusted, unconstrained=origin)


def _as_drawn(posterior: Posterior) -> tuple[Points, Floats]:
    """Restate the points as adjusted draws, and give θ at each.

    Outputs are computed only at those, which have the sandwich's covariance. If Stan ran only
    once, they are the fit's own draws.
    """
    sandwich, points = posterior.sandwich, posterior.sandwich.points
    assert points is not None
    drawn = draws.draw(sandwich, len(points.plain), np.random.default_rng(posterior.seed))
    points = replace(points, covariance=sandwich.covariance)
    if points.linear is None:
        return points, drawn.plain
    shift = np.mean(points.linear - points.tailed, axis=0)
    return replace(points, linear=sandwich.whiten(drawn.tailed) + shift), drawn.tailed
