"""The map that carries normal points to a target."""

import numpy as np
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


def test_a_walk_follows_a_funnel_about_modes_that_are_off_the_origin():
    def log_densities(x):
        log_sd, others = x[:, :1] / 2, x[:, 1:] - 0.2
        return -(x[:, 0] ** 2) / 2 - np.sum((others / np.exp(log_sd)) ** 2 / 2 + log_sd, axis=1)

    origin, axes = np.zeros(20), np.eye(20)
    transport = Transport.along(log_densities, origin, axes, third=0 * axes, long=[0])
    assert effective_share(transport) > 0.9
