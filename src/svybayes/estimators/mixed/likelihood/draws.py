"""Draw every group's effects, jointly with the coefficients.

A group's own scores add up to nothing at its estimate, so a sandwich would find no variance in its
effect. The weights have been scaled so that the model's posterior is right for it instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrs

from svybayes.estimators.mixed.likelihood.estimation import Solution
from svybayes.estimators.mixed.likelihood.marginal import State
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.likelihood.selection import towards_the_sample
from svybayes.estimators.mixed.likelihood.variance import effects_variance
from svybayes.numerics.arrays import Floats

_TOLERANCE = 3e-3
_BATCHES, _FEW_BATCHES = 40, 10
_CERTAIN = 0.15  # the standard deviation of a hyperparameter below which few batches will do


@dataclass(frozen=True, eq=False)
class JointDraws:
    """Draws on the standardised scale.

    Attributes
    ----------
    coefficients, hyperparameters
        With a row per draw. The splines' precisions are left out.
    effects
        For each term, with shape (groups, width, draws).
    means, responses
        For each term, the effects at the mode, and their derivatives by the coefficients.
    """

    coefficients: Floats
    hyperparameters: Floats
    effects: list[NDArray[np.float32]]
    means: list[Floats]
    responses: list[Floats]


def draw_jointly(
    solution: Solution,
    shift: Floats,
    covariance: Floats,
    hyperparameters: Floats,
    count: int,
    rng: np.random.Generator,
) -> JointDraws:
    """Draw about `count` times, in batches that each have one value of the hyperparameters.

    Parameters
    ----------
    shift, covariance
        Given the hyperparameters, the coefficients' posterior mean less their value at the mode,
        and their covariance under the design.
    hyperparameters
        Draws from their posterior, one to a row.
    """
    centre = _whole_groups_without_bias(solution)
    model, size = centre.model, len(shift)
    # The effects make up for an error in the coefficients only as far as the model expects that
    # error. What the design adds to it, such as a PSU's effect, all domains share.
    root = _model_root(centre)
    ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariance).T))
    ratios = np.maximum(ratios, 0)
    expected = (
        ratios if all(term.sampled for term in solution.rows.terms) else np.minimum(ratios, 1)
    )
    shared = root @ axes * np.sqrt(ratios - expected)
    gap = solution.mode.state.coefficients - centre.coefficients

    values = _representatives(hyperparameters)
    each = 2 * -(-count // (2 * len(values)))
    coefficients = np.empty((len(values), each, size))
    effects = [
        np.empty((len(t), t.width, each * len(values)), np.float32) for t in model.layout.terms
    ]
    for batch, state in _states_at(values, centre):
        z = rng.standard_normal((2, size, each // 2))
        error = _model_root(state) @ axes * np.sqrt(expected) @ z[0]
        # Each draw is mirrored, so that the means have no Monte Carlo error to speak of.
        beta = (error + shared @ z[1]).T
        coefficients[batch] = state.coefficients + shift + gap + np.vstack([beta, -beta])
        moved, noise = state.factor.given(shift[:, None]), state.factor.given(error, rng)
        for out, mean, by_shift, spread in zip(effects, state.effects, moved, noise, strict=True):
            start, middle, end = batch * each + each // 2 * np.arange(3)
            np.add(mean + by_shift, spread, out=out[..., start:middle])
            np.subtract(mean + by_shift, spread, out=out[..., middle:end])
    moved = centre.factor.given(shift[:, None])
    means = [mean + by_shift for mean, by_shift in zip(centre.effects, moved, strict=True)]
    responses = centre.factor.given(np.eye(size))
    if solution.rows.terms[0].sampled and np.ptp(model.layout.terms[0].weights) > 1e-9:
        # Only the draws' own noise is rescaled: an error in the coefficients is made up as before.
        mean, rescale = towards_the_sample(centre)
        errors = coefficients.reshape(-1, size) - centre.coefficients - gap - shift
        kept, change = np.eye(rescale.shape[1]) - rescale, mean - centre.effects[0]
        line = np.concatenate([kept @ means[0] + change, kept @ responses[0]], axis=2)
        ones_and_errors = np.vstack([np.ones(len(errors)), errors.T], dtype=np.float32)
        effects[0] = np.einsum("gab,gbs->gas", rescale.astype(np.float32), effects[0])
        effects[0] += np.tensordot(line.astype(np.float32), ones_and_errors, 1)
        means[0] += change
    return JointDraws(
        coefficients.reshape(-1, size),
        np.repeat(values, each, axis=0),
        effects,
        means,
        responses,
    )


def _whole_groups_without_bias(solution: Solution) -> State:
    """Give the state of the whole groups' likelihood, without the bias that the pairs showed.

    That bias is in inverse proportion to a group's effective size.
    """
    whole, paired = solution.whole.state, solution.mode.state
    if solution.blocks is None:
        return whole
    model, inner = whole.model, whole.model.layout.terms[0]
    inverse_sizes = (inner.weights / inner.total(model.weights))[inner.codes]
    information = model.weights * whole.sites.curvature
    net = solution.whole.net_columns
    weighted = net.T * information
    slopes = np.linalg.solve(weighted * inverse_sizes @ model.layout.X, weighted @ model.layout.X)
    bias = inverse_sizes * (model.layout.X @ slopes @ (whole.coefficients - paired.coefficients))
    model = replace(model, offset=model.offset + bias)
    return model.solve(paired.hyperparameters, replace(whole, model=model), _TOLERANCE)


def _states_at(values: Floats, centre: State) -> Iterator[tuple[int, State]]:
    """Give each row's number and state, in an order that lets one start from its neighbours."""
    recent: list[State] = []
    for row in np.argsort(values[:, values.std(axis=0).argmax()]).tolist():
        point = np.append(values[row], centre.hyperparameters[values.shape[1] :])
        known = [centre, *recent]
        gaps = [np.linalg.norm(each.hyperparameters - point) for each in known]
        nearest, *others = (known[k] for k in np.argsort(gaps))
        recent = [*recent[-1:], centre.model.solve(point, nearest, _TOLERANCE, *others[:1])]
        yield row, recent[-1]


def _model_root(state: State) -> Floats:
    """Give a root of the coefficients' covariance, if the rows and effects vary as modelled."""
    model, mode, inner = state.model, Mode(state, []), state.model.layout.terms[0]
    by_row = model.weights * inner.weights[inner.codes] * state.sites.curvature
    variance = mode.net_columns.T * by_row @ mode.net_columns
    variance += sum(effects_variance(mode, k) for k in range(len(model.layout.terms)))
    variance += model.fixed_weight * model.fixed_precision(state.hyperparameters)
    root = state.factor.coefficient_root
    half = dpotrs(root, variance, lower=1)[0]
    return np.asarray(np.linalg.cholesky(dpotrs(root, half.T, lower=1)[0]))


def _representatives(draws: Floats) -> Floats:
    """Choose a few draws, and move each coordinate to the mean of its own slice of all of them."""
    count = _BATCHES if draws.std(axis=0).max() > _CERTAIN else _FEW_BATCHES
    slices = np.array([part.mean(axis=0) for part in np.array_split(np.sort(draws, axis=0), count)])
    return np.take_along_axis(slices, draws[:count].argsort(axis=0).argsort(axis=0), axis=0)
