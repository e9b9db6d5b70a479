"""Points for a target that weights cannot follow."""

import numpy as np
import pytest
from scipy import stats

from svybayes.adjust.points import normal_points
from svybayes.engine.hamiltonian import run_hamiltonian
from svybayes.engine.transport import Transport
from svybayes.engine.weighted import weighted_sample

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
