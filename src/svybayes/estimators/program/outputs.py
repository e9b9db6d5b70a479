"""Which of a program's variables a fit reports, and their values at adjusted draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np

from svybayes.adjust import AdjustedDraws, Sandwich
from svybayes.engine.evaluator import Evaluator
from svybayes.errors import InputError
from svybayes.errors.messages import Advised, listed
from svybayes.expressions import resolve_name
from svybayes.models import Parameters
from svybayes.numerics.arrays import Bools, Floats, Ints

MAX_REPORTED = 2000
"""The most numbers that a fit reports."""

_FAR = 100  # standard deviations, where a bounded quantity has reached its bound


@dataclass(frozen=True, eq=False)
class ProgramModel(Parameters):
    """A program's reported numbers, which its fit holds in place of θ so as to need no Stan.

    Attributes
    ----------
    term_columns
        The reported elements of each variable, such as ``p[1]`` of ``p``.
    left_out
        Why each of the other variables is not reported.
    limits
        The least and the greatest value that each number can take, in two rows.
    unshared
        The variables that the design could not judge.
    at_points
        The numbers at each of the sandwich's points, if those outnumber the fit's draws.
    """

    term_columns: dict[str, list[str]]
    left_out: dict[str, str]
    limits: Floats | None = None
    unshared: Sequence[str] = ()
    at_points: Floats | None = None

    @property
    @override
    def terms(self) -> list[str]:
        return [term for terms in self.term_columns.values() for term in terms]

    @property
    @override
    def bounds(self) -> Floats | None:
        return self.limits

    @override
    def members(self, name: str) -> list[str]:
        return self.term_columns.get(resolve_name(name, self.term_columns) or name, [])

    @override
    def notes(self, df: int) -> list[str]:
        others = [f"{name} ({why})" for name, why in self.left_out.items() if name != "log_lik"]
        found = [f"Not reported: {', '.join(others)}."] if others else []
        if self.unshared:
            fact = (
                f"Not adjusted for the design: {listed(self.unshared)}. The latent parameters' "
                "density could not be divided among the PSUs."
            )
            found.append(Advised(fact, "Write the latent parameters in non-centred form."))
        return found


def choose_outputs(
    evaluator: Evaluator, draws: Floats, latent: Bools, wanted: list[str] | None
) -> tuple[ProgramModel, Ints]:
    """Pick the outputs that are smooth functions of the adjusted parameters, and their columns."""
    points = draws[:: len(draws) // 20]
    shuffled = np.where(latent, np.roll(points, 1, axis=0), points)
    n_rows = len(evaluator.columns("log_lik"))
    parameters = evaluator.variables[: evaluator.n_parameters]
    chosen, left_out = {}, {}
    for name in wanted or dict.fromkeys(evaluator.variables):
        columns = evaluator.columns(name)
        if not wanted and name not in parameters and len(columns) >= n_rows:
            left_out[name] = "a value for each row"
            continue
        values = evaluator.outputs(points, columns)
        varies = np.ptp(values, axis=0) > 1e-13 * np.abs(values).max(axis=0)
        if not np.isfinite(values).all():
            left_out[name] = "not finite"
        elif not np.array_equal(values, evaluator.outputs(points, columns, seed=1)):
            left_out[name] = "random"
        elif not np.array_equal(values, evaluator.outputs(shuffled, columns)):
            left_out[name] = "particular to rows or PSUs"
        elif not varies.any():
            left_out[name] = "constant"
        elif np.all(values % 1 == 0):
            left_out[name] = "whole numbers"
        else:  # less the fixed elements, such as a correlation matrix's diagonal
            chosen[name] = columns[varies]
    if not chosen or (wanted and left_out):
        reasons = "; ".join(f"{name} ({why})" for name, why in left_out.items())
        raise InputError(f"These variables have no design-based interval: {reasons}.")
    columns = np.concatenate(list(chosen.values()))
    if len(columns) > MAX_REPORTED:
        raise InputError(
            f"The program has {len(columns):,} numbers to report, and the limit is "
            f"{MAX_REPORTED:,}. Choose among {listed(list(chosen), 20)} with report=[...]."
        )
    elements = {name: evaluator.names(each) for name, each in chosen.items()}
    return ProgramModel(elements, left_out), columns


@dataclass(frozen=True, eq=False)
class Outputs:
    """The reported numbers, as a function of the coordinates that are not latent."""

    evaluator: Evaluator
    columns: Ints
    latent: Bools
    filler: Floats  # any whole point: no reported number depends on its latent coordinates

    def __call__(self, theta: Floats, *, finite: bool = True) -> Floats:
        """Evaluate them, with a row per draw."""
        points = np.tile(self.filler, (len(theta), 1))
        points[:, ~self.latent] = theta
        values = self.evaluator.outputs(points, self.columns)
        if finite and np.isnan(values).any():
            failed = self.evaluator.variables[self.columns[np.isnan(values).any(axis=0)]]
            raise InputError(
                f"{listed(list(dict.fromkeys(failed)))} cannot be computed at some adjusted draws. "
                f"{self.evaluator.fault} Constrain the parameters so that it always can, or leave "
                "it out with report=[...]."
            )
        return values

    def of_draws(self, adjusted: AdjustedDraws) -> AdjustedDraws:
        """Recompute them from adjusted draws."""
        plain = self(adjusted.plain)
        tailed = plain if adjusted.tails is None else self(adjusted.tailed)
        return AdjustedDraws(plain, tailed, adjusted.tails)

    def of_sandwich(self, sandwich: Sandwich) -> tuple[Sandwich, Floats]:
        """Carry a sandwich to them by the delta method, and find each one's two bounds."""
        gradients = sandwich.gradients(self)
        lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
        far = _FAR * gradients / np.where(lengths > 0, lengths, 1)
        ends = [self(sandwich.restore(sign * far), finite=False).diagonal() for sign in (-1, 1)]
        bounds = np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)
        centre = self(sandwich.centre[None])[0]
        places: dict[str, Any] = dict.fromkeys(("centre", "peak", "mode", "anchor"), centre)
        return replace(sandwich, **places, root=gradients), bounds
