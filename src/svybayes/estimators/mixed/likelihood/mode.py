"""Find a mixed model's mode, and how each row and group moves it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svybayes.errors import ConvergenceError
from svybayes.estimators.mixed.likelihood.marginal import MixedModel, Sites, State
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import block_diagonal
from svybayes.numerics.newton import find_mode

_STEP = 1e-3  # of the finite differences
_ROUGH, _FINE = 1e-4, 3e-7  # tolerances of the integral, for the search and for the differences
_NEAR = 1e-4  # the squared distance from the mode, in posterior standard deviations
_MAX_STEPS, _MAX_ROUNDS = 100, 10


@dataclass(frozen=True, eq=False)
class Mode:
    """The mode of a mixed model, and the states a small step along each hyperparameter from it.

    Curvatures and scores are for the *orthogonal* parameters: the coefficients less their
    regression on the hyperparameters, and then the hyperparameters.
    """

    state: State
    neighbours: list[State]

    @staticmethod
    def found_from(model: MixedModel, start: Floats, sites: Sites) -> "Mode":
        """Climb from the hyperparameters `start`, refining the quadrature on arrival."""
        state = model.solve(start, sites, _ROUGH)
        curvature = _guessed_curvature(state)
        for _ in range(_MAX_ROUNDS):
            state, curvature = _climb(state, curvature)
            if (finer := state.model.refined(state)) is not state.model:
                state = finer.solve(state.hyperparameters, state, _ROUGH)
                continue
            mode = expanded(state)
            values, vectors = np.linalg.eigh(mode.hyper_curvature)
            if values[0] > 0 and (mode.state.gradient @ vectors) ** 2 @ (1 / values) < 100 * _NEAR:
                return mode
            state, curvature = mode.state, vectors * np.maximum(np.abs(values), 0.1) @ vectors.T
        raise ConvergenceError(
            "The search for the variances' mode did not converge. Check that the outcome varies "
            "within groups, given the predictors, or simplify the model."
        )

    @property
    def model(self) -> MixedModel:
        """The model, with the quadrature that it turned out to need."""
        return self.state.model

    @cached_property
    def slope(self) -> Floats:
        """The derivatives of the coefficients by the hyperparameters."""
        moved = np.column_stack([near.coefficients for near in self.neighbours])
        return (moved - self.state.coefficients[:, None]) / _STEP

    @cached_property
    def hyper_curvature(self) -> Floats:
        """The negative Hessian of the hyperparameters' log density."""
        rows = (self.state.gradient - [near.gradient for near in self.neighbours]) / _STEP
        return np.asarray((rows + rows.T) / 2)

    @cached_property
    def responses(self) -> list[Floats]:
        """The derivatives of each term's effects by the coefficients."""
        return self.state.factor.given(np.eye(len(self.state.coefficients)))

    @cached_property
    def net_columns(self) -> Floats:
        """The fixed columns, less what the effects absorb of them."""
        return self.model.layout.predictor(self.responses, np.eye(len(self.state.coefficients)))

    @cached_property
    def curvature(self) -> Floats:
        """The negative Hessian of the log density, priors included."""
        state, inner = self.state, self.model.layout.terms[0]
        root = state.factor.coefficient_root
        fixed = root @ root.T
        if self.model.nodes > 2:
            # A coefficient also changes the rows' curvature, and so each effect's variance.
            scaled = np.einsum("ja,jab->jb", inner.Z, state.factor.inner_root()[inner.codes])
            third = self.net_columns * (self.model.weights * state.rows.third)[:, None]
            for products in (scaled[:, :, None] * scaled[:, None]).reshape(len(scaled), -1).T:
                change = inner.total(third * products[:, None])
                fixed -= change.T / (2 * inner.weights) @ change
        return block_diagonal(fixed, self.hyper_curvature)

    @cached_property
    def row_scores(self) -> Floats:
        """The derivative of the score by each row's weight, times that weight."""
        state, model = self.state, self.model
        fixed = self.net_columns * state.rows.score[:, None]
        if state.skew is not None:
            outer = self.net_columns - model.layout.terms[0].times(self.responses[0])
            fixed += outer * state.skew.scores[:, :1]
        hyper = [(near.rows.value - state.rows.value) / _STEP for near in self.neighbours]
        return np.column_stack([fixed, *hyper]) * model.weights[:, None]

    def group_scores(self, k: int) -> Floats:
        """Give the same for the weight of each group of term `k`."""
        state = self.state
        fixed = -np.einsum(
            "ga,gap->gp", state.effects[k][..., 0] @ state.precisions[k], self.responses[k]
        )
        hyper = [(near.group_values[k] - state.group_values[k]) / _STEP for near in self.neighbours]
        return np.column_stack([fixed, *hyper]) * self.model.layout.terms[k].weights[:, None]


def expanded(state: State) -> Mode:
    """Take the differences around a state that is at the mode."""
    model, centre = state.model, state.hyperparameters
    if not state.distance < _FINE:  # a Gaussian outcome's integral is exact already
        state = model.solve(centre, state, _FINE)
    steps = _STEP * np.eye(len(centre))
    return Mode(state, [model.solve(centre + step, state, _FINE) for step in steps])


def _guessed_curvature(state: State) -> Floats:
    """Approximate the curvature from the rows' scores and the shrinkage of the effects."""
    model, count = state.model, state.model.n_auxiliary
    diagonal = np.full(len(state.hyperparameters), 2 * model.fixed_weight)
    for k, (term, place) in enumerate(zip(model.layout.terms, model.places, strict=True)):
        kept = state.reliabilities(k)
        rows, columns = term.covariance.correlated
        sums = term.weights @ np.hstack([2 * kept**2, kept[:, rows] * kept[:, columns]])
        diagonal[place] = np.abs(sums) + term.typical_weight
    curvature, scores = np.diag(diagonal), state.rows.by_auxiliary
    curvature[:count, :count] += scores.T * model.weights @ scores
    return curvature


def _climb(state: State, curvature: Floats) -> tuple[State, Floats]:
    """Take quasi-Newton steps, none of which changes a hyperparameter by more than 1."""
    path, near = _SecantPath(state, curvature), _NEAR * state.model.fixed_weight
    with suppress(ConvergenceError):  # the caller checks the end, and may go on from it
        find_mode(path, state.hyperparameters, near, longest=1, steps=_MAX_STEPS)
    return path.state, path.curvature


class _SecantPath:
    """The hyperparameters' density as Newton's method sees it, with a curvature learnt by BFGS.

    The true Hessian would cost an integral for each hyperparameter at every step. Each integral
    starts from the highest state so far, which this keeps.
    """

    def __init__(self, state: State, curvature: Floats) -> None:
        self.state, self.curvature, self._height = state, curvature, 0.0
        self._earlier: State | None = None

    def expansion(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """Move to `theta` if it is higher. If not, give it no density."""
        step = theta - self.state.hyperparameters
        if step.any() and not self._move(step):
            return -np.inf, self.state.gradient, self.curvature
        return self._height, self.state.gradient, self.curvature

    def _move(self, step: Floats) -> bool:
        state = self.state
        tolerance = max(np.abs(step).max() / 100, _ROUGH)  # a long step needs no fine slope
        try:
            found = state.model.solve(state.hyperparameters + step, state, tolerance, self._earlier)
        except ConvergenceError:
            return False
        rise = found.log_density - state.log_density
        # Near the mode the slopes are more accurate than the difference of two heights.
        if 0 < (by_slopes := float((found.gradient + state.gradient) @ step / 2)) < 1:
            rise = by_slopes
        if not rise > 0:
            return False
        self.curvature = _updated(self.curvature, step, state.gradient - found.gradient)
        self.state, self._earlier, self._height = found, state, self._height + rise
        return True


def _updated(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """Give the BFGS update, after a `step` over which the gradient fell by `change`."""
    expected = curvature @ step
    # Powell's damping keeps the curvature positive where the density is not concave.
    if change @ step < 0.2 * expected @ step:
        share = 0.8 * (expected @ step) / ((expected - change) @ step)
        change = share * change + (1 - share) * expected
    gained = np.outer(change, change) / (change @ step)
    return np.asarray(curvature + gained - np.outer(expected, expected) / (expected @ step))
