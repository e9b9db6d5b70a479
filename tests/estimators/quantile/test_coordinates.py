"""The quantile program's coordinates change how fast it mixes, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from svybayes.engine import Sampler
from svybayes.estimators.families import prepare


def undecided(n, height):
    """Rows that cannot tell whether the curve is smooth or rough."""
    rng = np.random.default_rng(4)
    x, w = rng.random(n), rng.lognormal(0, 0.5, n)
    y = height * np.sin(3 * np.pi * x) + rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": y, "w": w, "g": rng.choice(["a", "b"], n)})


def members(target):
    return np.array([each.members for each in target.posterior.prior.penalties])


def metropolis(target, rng, chains=300, steps=3000):
    """Walk at random over θ, with the precisions integrated out and no change of variables."""
    rows, prior, p = target.sampled, target.sampled.prior, target.sampled.family.p

    def log_density(theta):
        beta, log_scale = theta[:, :-1], theta[:, -1]
        u, gap = rows.y - beta @ rows.X[0].T, beta - prior.location
        loss = (u * (p - (u < 0))) @ rows.weights
        roughness = beta**2 @ members(target).T
        return (
            (1 - rows.weights.sum()) * log_scale
            - loss * np.exp(-log_scale)
            - np.exp(log_scale)
            - np.sum(gap @ prior.precision * gap, axis=1) / 2
            - np.log(0.001 + roughness / 2) @ (0.25 + members(target).sum(axis=1) / 2)
        )

    root = np.linalg.cholesky(target.metric)
    theta = np.tile(target.mode, (chains, 1))
    height, kept = log_density(theta), []
    for step in range(2 * steps):
        stride = rng.lognormal(-0.5, 0.7, (chains, 1))
        proposal = theta + stride * rng.normal(size=theta.shape) @ root.T
        reached = log_density(proposal)
        accepted = reached - height > -rng.exponential(size=chains)
        theta = np.where(accepted[:, None], proposal, theta)
        height = np.where(accepted, reached, height)
        if step >= steps and step % 10 == 0:
            kept.append(theta)
    return np.stack(kept, axis=1)


@pytest.mark.parametrize("right", ["s(x, knots=4)", "s(x, by=g, knots=2, degree=2)"])
def test_draws_are_those_of_the_centred_posterior(right, bind):
    frame = undecided(50, 0.8)
    model, matrix, y = bind(f"y ~ {right}", frame, "quantile", 0.4)
    target = prepare(model, matrix, y, frame["w"].to_numpy(), "default")
    rng = np.random.default_rng(5)

    def features(theta):
        roughness = theta[..., :-1] ** 2 @ members(target).T
        return np.dstack([theta, np.abs(theta - target.mode), np.log(roughness)])

    sampler = Sampler(chains=2, draws=5000, cores=1, progress=False, algorithm="nuts")
    drawn = (target.draw(sampler, rng)[0] - target.scale.shift) @ np.linalg.inv(
        target.scale.slope
    ).T
    found = features(drawn.reshape(2, 5000, -1))
    expected = features(metropolis(target, rng)).mean(axis=1)
    assert np.ptp(found[..., -1]) > np.log(100)  # the draws do run the length of the funnel

    batches = found.reshape(50, 200, -1).mean(axis=1)
    error = np.sqrt(sum(means.var(axis=0, ddof=1) / len(means) for means in (batches, expected)))
    assert (np.abs(batches.mean(axis=0) - expected.mean(axis=0)) < 4 * error).all()


def test_a_curve_between_smooth_and_rough_mixes_without_longer_chains(fit, capsys):
    fitted = fit(
        "y ~ s(x)", undecided(150, 0.5), "quantile", chains=4, progress=True, algorithm="nuts"
    )
    assert "twice as long" not in capsys.readouterr().err
    assert fitted.summary()["ess_bulk"].min() > 1000


def test_the_chains_start_at_the_mode_with_independent_coordinates(target_of):
    target = target_of("y ~ g + s(x)", undecided(150, 1), "quantile")
    stan = target.stan_coordinates(target.sampled)
    np.testing.assert_allclose(stan.theta(np.hstack([*stan.start.values()]))[0], target.mode)
    sd = np.sqrt(np.diag(stan.metric))
    correlations = (stan.metric / np.outer(sd, sd))[1:-1]
    curve = np.flatnonzero(members(target)[0]) + 1
    np.testing.assert_allclose(correlations[:, curve], np.eye(len(sd))[1:-1, curve], atol=0.05)
