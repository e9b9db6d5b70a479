"""The map that carries normal points to a target."""

import numpy as np
import pytest
from scipy.special import softmax

from svybayes.adjust.points import normal_points
from svybayes.engine.transport import Transport


def effective_share(transport):
    masses = softmax(transport.log_ratios(normal_points(2000, transport.dimension)))
    return 1 / (masses @ masses) / len(masses)


def test_a_walk_does_not_move_coordinates_that_are_independent_of_its_axis():
    # Sixty log rates of 4.5 events, expanded about 4: each has its mode away from the origin.
    def log_densities(x):
        return np.sum(4.5 * x / 2 - 4 * np.exp(x / 2), axis=1)

    origin, axes = np.zeros(60), np.eye(60)
    transport = Transport.along(log_densities, origin, axes, third=-axes / 2, long=[0, 1, 2])
    assert effective_share(transport) > 0.9


@pytest.mark.parametrize("size", [20, 80])
def test_a_walk_follows_a_funnel_about_modes_that_are_off_the_origin(size):
    inside = np.isin(np.arange(1, size), np.linspace(1, size - 1, 19).round())

    def log_densities(x):
        log_sd, others = x[:, :1] / 2 * inside, x[:, 1:] - 0.2
        return -(x[:, 0] ** 2) / 2 - np.sum((others / np.exp(log_sd)) ** 2 / 2 + log_sd, axis=1)

    origin, axes = np.zeros(size), np.eye(size)
    transport = Transport.along(log_densities, origin, axes, third=0 * axes, long=[0])
    assert effective_share(transport) > 0.9


def test_every_coordinate_is_followed_down_a_heavy_tail():
    def log_densities(x):
        drift = 0.02 * np.sqrt(1 + x[:, :1] ** 2)
        return -np.log1p(x[:, 0] ** 2 / 2) - np.sum((x[:, 1:] - drift) ** 2, axis=1) / 2

    origin, axes = np.zeros(120), np.eye(120)
    transport = Transport.along(log_densities, origin, axes, third=0 * axes, long=[0])
    z = normal_points(4000, 120)
    beyond = softmax(transport.log_ratios(z)) @ (np.abs(transport.theta(z)[:, 0]) > 30)
    assert beyond == pytest.approx(1 - 2 / np.pi * np.arctan(30 / np.sqrt(2)), rel=0.15)
