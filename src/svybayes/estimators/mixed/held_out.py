"""How well a mixed model predicts the rows of PSUs that it has not seen.

A new PSU has new sampled groups, so their effects are integrated out of each row's density. It has
the same domains, so their effects are kept.
"""

from functools import partial

import numpy as np

from svybayes.answers.comparison import Predictive
from svybayes.estimators.mixed.likelihood.layout import members
from svybayes.estimators.mixed.likelihood.quadrature import RowLikelihood, average, normal_rule
from svybayes.estimators.mixed.model import MultilevelModel
from svybayes.estimators.mixed.solving import likelihood_of
from svybayes.estimators.mixed.target import Multilevel
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.inference.sample import Sample
from svybayes.models.links import IDENTITY
from svybayes.numerics.arrays import Floats

_NODES, _ROUNDS = 11, 40
_STEP = 1e-5


def predictive(model: MultilevelModel, theta: Floats, sample: Sample) -> Predictive:
    """Give each row's log density at `theta`, its gradient, and the optimism of the effects."""
    target, count = model.solved(sample), model.n_coefficients
    y, unit = model.outcome(sample.columns), target.flat.scale.unit
    fixed = model.predictors.matrix(sample.columns)
    kept, by_coefficients, owed = (unit * each for each in _domain_effects(target))
    # A domain's effect makes up for a change in the coefficients, as far as its rows insist.
    by_coefficients = by_coefficients @ np.linalg.inv(target.slope[:count, :count])
    change = theta[:count] - target.estimate[:count]
    eta = fixed.values @ theta[:count] + fixed.offset + kept + by_coefficients @ change

    steps = theta + _STEP * np.vstack([np.zeros(len(theta)), np.eye(len(theta))[count:]])
    sampled = {k: t.matrix(sample.columns) for k, t in enumerate(model.groupings) if t.sampled}
    sds = np.maximum(model.effects_sd(steps, sampled)[..., 0], 1e-4 * unit)
    sd = np.broadcast_to(sds[0], eta.shape)

    likelihood = likelihood_of(model.family, y, np.arange(len(y)))
    longest = np.inf if model.family.link == IDENTITY else 1.0
    integrated = partial(_integrated, likelihood, np.log(model.aux(theta)), sd, longest)
    densities, slopes = integrated(eta)
    by_hyperparameters = slopes[:, :1] * (sds[1:] - sds[0]).T / _STEP
    by_hyperparameters[:, : model.family.n_auxiliary] = slopes[:, 2:]
    scores = np.hstack([slopes[:, 1:2] * (fixed.values + by_coefficients), by_hyperparameters])
    gains = densities - integrated(eta - owed)[0] if owed.any() else np.zeros(len(y))
    optimism = float(sample.weights @ gains / sample.weights.mean())
    return Predictive(densities + model.family.log_constant(y), scores, optimism)


def _domain_effects(target: Multilevel) -> tuple[Floats, Floats, Floats]:
    """Give what the domains add to each row's η, in standard units.

    Also give its derivatives by the coefficients, and the part that it owes to the row's own PSU.
    """
    solution = target.solution
    whole, rows = solution.whole, solution.rows
    state, layout = whole.state, whole.model.layout
    curvature = whole.model.weights * state.sites.curvature
    kept, owed, slopes = np.zeros(len(rows.X)), np.zeros(len(rows.X)), np.zeros_like(rows.X)

    def products(left: Floats, right: Floats) -> Floats:
        return (curvature[:, None, None] * left[:, :, None] * right[:, None]).reshape(len(left), -1)

    def net_of_sampled_effects(Z: Floats) -> Floats:
        for k, term in enumerate(layout.terms):
            if rows.terms[k].sampled:
                shape = (len(term), term.width, -1)
                own = term.total(products(term.Z, term.Z)).reshape(shape)
                own += term.weights[:, None, None] * state.precisions[k]
                cross = term.total(products(term.Z, Z)).reshape(shape)
                Z = Z - term.times(np.linalg.solve(own, cross))
        return Z

    for k, term in enumerate(layout.terms):
        if rows.terms[k].sampled:
            continue
        kept += term.times(state.effects[k])[:, 0]
        slopes += term.times(whole.responses[k])
        # One Newton step takes the effects to where the domain's other PSUs would put them.
        units = Members(term.codes, rows.psus, rows.weights)
        to_cells, shape = members(units.cells, len(units.home)), (-1, term.width, term.width)
        by_row = products(term.Z, net_of_sampled_effects(term.Z))
        precision = term.total(by_row).reshape(shape)
        precision += term.weights[:, None, None] * state.precisions[k]
        of_others = precision[units.home] - (to_cells @ by_row).reshape(shape)
        pulls = to_cells @ (term.Z * (whole.model.weights * state.rows.score)[:, None])
        moves = np.linalg.solve(of_others, pulls[..., None])[..., 0]
        owed += np.vecdot(term.Z, moves[units.cells])
    return kept, slopes, owed


def _integrated(
    likelihood: RowLikelihood, auxiliary: Floats, sd: Floats, longest: float, eta: Floats
) -> tuple[Floats, Floats]:
    """Integrate each row's likelihood over a normal effect, by adaptive Gauss–Hermite quadrature.

    Return its logarithm, and the derivatives of that by `sd`, η and the `auxiliary` logs.
    """
    effect, variance = np.zeros(len(eta)), np.zeros(len(eta))
    for _ in range(_ROUNDS):  # which find the normal that is closest to each row's posterior
        rows = average(likelihood, auxiliary, eta + effect, variance, 3)
        variance = 1 / (np.maximum(rows.curvature, 0) + sd**-2)
        step = np.clip(variance * (rows.score - effect / sd**2), -longest, longest)
        effect += step
        if (step**2 < 1e-4 * variance).all():
            break
    nodes, weights = normal_rule(_NODES)
    effects = effect + nodes * np.sqrt(variance)
    heights, slopes = likelihood(eta + effects, auxiliary)
    heights += (nodes**2 - (effects / sd) ** 2 + np.log(variance / sd**2)) / 2
    top = heights.max(axis=0)
    masses = weights[:, None] * np.exp(heights - top)
    total = masses.sum(axis=0)
    slopes = np.concatenate([slopes[..., :1] * (effects / sd)[..., None], slopes], axis=2)
    return top + np.log(total), np.einsum("kj,kja->ja", masses / total, slopes)
