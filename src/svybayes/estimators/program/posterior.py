"""Carry a program's posterior from its unconstrained scale to the numbers that it reports."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, override

import numpy as np

from svybayes.adjust import Function, Quantities, draws
from svybayes.adjust.warp import Warp
from svybayes.errors import InputError
from svybayes.estimators.program.outputs import Outputs, choose_outputs
from svybayes.estimators.program.target import ProgramTarget
from svybayes.inference.posterior import Posterior, PseudoDraws
from svybayes.inference.settings import Adjustment
from svybayes.numerics.arrays import Floats, Ints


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
        if not posterior.keeps_shape:
            posterior = _with_points(posterior)
        with target.program.running() as evaluator:
            model, columns = choose_outputs(evaluator, target.points, target.latent, wanted)
            outputs = Outputs(evaluator, columns, target.latent, target.points[0])
            theta, adjusted = outputs(posterior.theta), outputs.of_draws(posterior.adjusted)
            sandwich, ends = outputs.of_sandwich(posterior.sandwich)
        known = np.vstack([ends, adjusted.tailed])
        limits = np.array([known.min(axis=0), known.max(axis=0)])
        changes: dict[str, Any] = {
            "model": replace(model, limits=limits, unshared=target.unshared),
            "keeps_shape": True,
            "sandwich": sandwich,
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
    def _warp(self, function: Function, gradients: Floats, linear: Quantities) -> Warp | None:
        if self.sandwich.carried is None or self.adjustment != "sandwich":
            return None
        errors = function(self.adjusted.tailed) - linear.estimate
        warp = Warp.of(self.sandwich.carried[0] @ gradients.T, errors, linear.design_variance)
        return replace(warp, has_atoms=False)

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


def _with_points(posterior: Posterior) -> Posterior:
    """Record where the closed form's draws lie, so that any function's quantiles can be exact."""
    sandwich = posterior.sandwich
    z = sandwich.whiten(draws.draw(sandwich, posterior.n_draws, np.random.default_rng(0)).tailed)
    return replace(posterior, sandwich=replace(sandwich, carried=np.stack([z, z])))
