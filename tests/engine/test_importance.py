"""The samplers that need no Stan, on targets whose answers are known."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from svybayes.engine import Sampler, metropolis
from svybayes.engine.importance import smoothed_weights
from svybayes.engine.transport import Transport
from svybayes.models.penalties import Penalty


def approximate(log_density, size=1, seed=1, **options):
    """Draw from independent copies of a target, with the standard normal as the proposal."""
    return Sampler(**{"cores": 1, "progress": False} | options).approximate(
        lambda z: np.sum(log_density(z) + z**2 / 2, axis=1), size, np.random.default_rng(seed)
    )


def log_rate(events):
    """The posterior of a Poisson log rate under a flat prior, with mode 0 and curvature 1."""
    return lambda z: z * np.sqrt(events) - events * np.exp(z / np.sqrt(events))


def exact_log_rate(events):
    return stats.loggamma(events, loc=-np.log(events) * np.sqrt(events), scale=np.sqrt(events))


def assert_follows(draws, exact):
    error = 1 / np.sqrt(metropolis.MIN_EFFICIENCY * draws.size)
    for p in (0.025, 0.5, 0.975):
        below = np.mean(draws < exact.ppf(p))
        assert below == pytest.approx(p, abs=4 * error * np.sqrt(p * (1 - p)))


@pytest.mark.parametrize(
    ("log_density", "size", "exact", "method"),
    [
        (log_rate(1e5), 1, exact_log_rate(1e5), "laplace"),
        (log_rate(20), 1, exact_log_rate(20), "importance"),
        (log_rate(2), 10, exact_log_rate(2), "metropolis"),
        (lambda z: -3 * np.log1p(z**2 / 5), 5, stats.t(5), "metropolis"),
        (lambda z: np.where(z < 0, -(z**2) / 2, np.nan), 3, stats.truncnorm(-9, 0), "metropolis"),
    ],
    ids=["normal", "skewed", "very skewed", "heavy-tailed", "bounded"],
)
def test_a_target_gets_the_cheapest_method_that_is_right(log_density, size, exact, method):
    draws, used = approximate(log_density, size, draws=5000)
    assert draws.shape == (20_000, size)
    assert used == method
    assert_follows(draws, exact)


def test_a_normal_target_costs_few_evaluations():
    sizes = []
    approximate(lambda z: sizes.append(len(z)) or -(z**2) / 2)
    assert sum(sizes) <= 100


def test_chains_that_disagree_are_refused(monkeypatch):
    monkeypatch.setattr(metropolis, "_MAX_THINNING", 8)
    assert approximate(lambda z: -1e4 * (np.abs(z) - 1) ** 2, size=3) is None
    assert approximate(lambda z: z * np.nan) is None


def test_a_heavy_tail_is_refused_however_even_the_weights():
    rng = np.random.default_rng(1)
    assert smoothed_weights(np.log1p(1e-6 * rng.pareto(1 / 1.2, 4000))) is None
    assert smoothed_weights(np.log1p(1e-6 * rng.pareto(1 / 0.2, 4000))) is not None


def test_weights_that_fall_as_the_ratios_rise_are_refused(monkeypatch):
    ratios, smooth = np.random.default_rng(1).normal(0, 0.1, 4000), array_stats.psislw
    assert np.corrcoef(ratios, smoothed_weights(ratios))[0, 1] > 0.99
    monkeypatch.setattr(array_stats, "psislw", lambda values: smooth(-values))
    assert smoothed_weights(ratios) is None


@pytest.mark.parametrize("events", [2, 100])
def test_draws_depend_on_the_seed_and_not_on_cores(events):
    draws = approximate(log_rate(events), 3)[0]
    np.testing.assert_array_equal(approximate(log_rate(events), 3, cores=3)[0], draws)
    assert not np.array_equal(approximate(log_rate(events), 3, seed=2)[0], draws)


def test_the_transport_straightens_many_sparse_cells():
    # Twenty cells with one event each, in coordinates that mix them all.
    rng = np.random.default_rng(1)
    cells = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    transport = Transport.fitted(
        lambda theta: log_rate(1)(theta @ cells.T).sum(axis=1),
        np.zeros(20),
        np.eye(20),
        suspects=cells,
    )
    z = rng.normal(size=(2000, 20))
    assert transport.log_ratios(z).std() < 0.2
    assert_follows(transport.theta(z) @ cells.T, exact_log_rate(1))


def test_a_penalty_on_its_own_gives_students_t():
    penalty = Penalty(np.ones(4, bool), shape=1.5, rate=1.5)
    transport = Transport.fitted(penalty.log_marginal, np.zeros(4), np.eye(4), [penalty], [1.0])
    sampler = Sampler(draws=5000, cores=1, progress=False)
    z, _ = sampler.approximate(transport.log_ratios, 5, np.random.default_rng(1))
    assert_follows(transport.theta(z)[:, 0], stats.t(3))
