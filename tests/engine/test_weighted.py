"""Points for a target that weights cannot follow."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

from svybayes.adjust.points import normal_points
from svybayes.engine.hamiltonian import run_hamiltonian
from svybayes.engine.transport import Transport
from svybayes.engine.weighted import weighted_sample
from svybayes.models.penalties import Penalty

SIZE, EVENTS = 80, 2
TURN = stats.ortho_group.rvs(SIZE, random_state=0) / np.sqrt(EVENTS)
LOG_RATE = stats.loggamma(EVENTS, loc=-np.log(EVENTS))


def log_densities(x):
    """Independent log rates, seen along axes that each mix them all."""
    rates = x @ TURN
    return EVENTS * np.sum(rates - np.exp(rates), axis=1)


def remainder_gradients(x):
    return EVENTS * (1 - np.exp(x @ TURN)) @ TURN.T + x


@pytest.mark.parametrize("roughness", [0, 0.15])
def test_chains_give_the_exact_quantiles_where_weights_fail_even_with_a_wrong_gradient(roughness):
    transport = Transport.along(log_densities, np.zeros(SIZE), np.eye(SIZE))
    found = weighted_sample(
        transport,
        normal_points,
        1000,
        lambda x: (1 - roughness) * remainder_gradients(x) + roughness,
    )
    assert found.masses is None
    assert found.size > 500
    for tail in (0.025, 0.5, 0.975):
        below = np.mean(found.points @ TURN < LOG_RATE.ppf(tail), axis=0)
        error = np.sqrt(tail * (1 - tail) / found.size)
        assert np.abs(below - tail).max() < 4.5 * error
        assert abs(below.mean() - tail) < 4.5 * error / np.sqrt(SIZE)


def test_chains_that_cannot_move_give_no_draws():
    rng = np.random.default_rng(1)

    def needle(x):
        return -1e8 * np.vecdot(x, x)

    assert run_hamiltonian(needle, np.zeros_like, 1e-4 * rng.normal(size=(100, 3)), rng) is None


class ShrunkLogit:
    """A flat intercept and 30 slopes with a shared precision, on about 25 events in 150 rows."""

    penalty = Penalty(np.arange(31) > 0, 0.5, 0.005)

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.X = np.column_stack([np.ones(150), rng.normal(0, 0.5, (150, 30))])
        self.y = rng.random(150) < expit(self.X @ np.append(-2, rng.normal(0, 0.6, 30)))

    def log_likelihoods(self, theta):
        eta = theta @ self.X.T
        return eta @ self.y - np.logaddexp(0, eta).sum(axis=1)

    def scores(self, theta):
        return (self.y - expit(theta @ self.X.T)) @ self.X

    def laplace(self, precision):
        """Give the mode at one precision, and a root of the covariance there."""
        theta, prior = np.zeros(31), np.diag(precision * self.penalty.members)
        for _ in range(15):
            risks = expit(self.X @ theta)
            covariance = np.linalg.inv(self.X.T * (risks * (1 - risks)) @ self.X + prior)
            theta = theta + covariance @ (self.scores(theta) - prior @ theta)
        return theta, np.linalg.cholesky(covariance)

    def by_quadrature(self):
        """Give points, their log precisions and their masses: a t sample at each node of a grid."""
        t, points, logs = stats.multivariate_t(np.zeros(31), df=30, seed=0), [], []
        grid = np.arange(-3, 8, 0.25)
        for node in grid:
            (mode, root), z = self.laplace(np.exp(node)), t.rvs(3000)
            theta = mode + z @ root.T
            prior = 15 * node - np.exp(node) * np.sum(theta[:, 1:] ** 2, axis=1) / 2
            proposal = t.logpdf(z) - np.log(np.diag(root)).sum()
            prior += self.penalty.log_prior(node)
            logs.append(self.log_likelihoods(theta) + prior - proposal)
            points.append(theta)
        return np.vstack(points), np.repeat(grid, 3000), softmax(np.concatenate(logs))


@pytest.mark.parametrize("seed", range(3))
def test_weights_reach_the_loose_end_of_a_shared_precision_on_few_events(seed):
    model = ShrunkLogit(seed)
    exact, log_precisions, masses = model.by_quadrature()
    precision = np.exp(masses @ log_precisions)
    mode, root = model.laplace(precision)
    risks, along = expit(model.X @ mode), model.X @ root
    information = along.T * (risks * (1 - risks)) @ along
    transport = Transport.along(
        lambda theta: model.log_likelihoods(theta) + model.penalty.log_marginal(theta),
        mode,
        root,
        [model.penalty],
        [precision],
        third=-along.T * (risks * (1 - risks) * (1 - 2 * risks)) @ along**2,
    )
    found = weighted_sample(
        transport,
        normal_points,
        4000,
        lambda x: (model.scores(mode + x @ root.T) - model.scores(mode)) @ root + x @ information,
    )
    assert found.method == "importance"
    # The intercept's lower tail and the slopes' upper one both come from the low precisions.
    for of in (lambda theta: -theta[:, 0], lambda theta: np.sum(theta[:, 1:] ** 2, axis=1)):
        end = np.quantile(of(exact), 0.975, weights=masses, method="inverted_cdf")
        beyond = found.masses @ (of(found.points) > end)
        # Each side is worth about 4,000 draws, so this is three standard errors of their gap.
        assert beyond == pytest.approx(0.025, abs=0.01)
