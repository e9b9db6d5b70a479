"""The exact likelihood, for the few directions in which a normal one will not do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from svybayes.adjust.combine import Combination, combine
from svybayes.adjust.influence import Expansion
from svybayes.adjust.marginals import Marginal, _bent, points_along, with_marginals
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import covariance_map

_SKEWED = 0.25  # the skewness of a log rate with 16 events
_SINGULAR = 1e-12  # a curvature this small beside the largest is rounding error
_UNMOVED = 0.05  # in standard errors
_STEPS = np.sinh(np.linspace(-3.4, 3.4, 61))  # out to 15 standard deviations
_MOVES = 20
_LEAST_DEFF = 1e-4  # stands in for the zero of a census


class Exact(Protocol):
    """A pseudo-posterior itself, for wherever its expansion will not do."""

    def log_likelihoods(self, thetas: Floats) -> Floats:
        """Give the weighted log-likelihood at each row of `thetas`."""

    def log_priors(self, thetas: Floats) -> Floats:
        """Give the log prior there."""

    def expanded(self, power: float, precisions: Floats) -> Expansion:
        """Expand about the mode that the priors give when the likelihood has this power."""


@dataclass(frozen=True, eq=False)
class Profiled:
    """A refinement by the exact likelihood, along some linear functions of θ or by marginals."""

    exact: Exact
    count: int
    is_separated: bool
    skewed: Floats
    marginals: Sequence[Marginal] = ()

    def __call__(self, closed: ClosedForm) -> Refined:
        """Expand again if need be, and follow each skewed direction."""
        estimate, expansion = closed.estimate, closed.expansion
        observed, steady, extra, information = closed.parts
        if again := expansion_for(estimate, expansion, self.exact, steady, self.count):
            carry = covariance_map(expansion.penalised_curvature, again.penalised_curvature)
            estimate = combine(
                again, carry @ observed @ carry.T, carry @ steady @ carry.T, closed.df
            )
            estimate = replace(estimate, gain=estimate.gain @ carry)
        if self.marginals:
            estimate, skewed, shapes = with_marginals(estimate, self.marginals, closed.variance)
        else:
            regular, J = 0 if self.is_separated else self.count, closed.variance - extra
            estimate, skewed, shapes = profiled(
                estimate, self.exact, self.skewed, J, extra, information, regular
            )
        return Refined(estimate, points_along(estimate.covariance(closed.variance), skewed, shapes))


def expansion_for(
    estimate: Combination, expansion: Expansion, exact: Exact, working: Floats, count: int
) -> Expansion | None:
    """Expand again if the priors have moved the estimate across a likelihood far from normal.

    Only the move of the coefficients, the first `count` entries of θ, is judged.
    """
    H, move = expansion.curvature, estimate.mean - expansion.centre
    move[count:] = 0
    distance = float(np.sqrt(H @ move @ np.linalg.solve(working, H @ move)))
    if distance < _UNMOVED:
        return None
    step = move / distance
    deff = float(step @ H @ step)
    heights = exact.log_likelihoods(expansion.centre + np.outer([-2, -1, 1, 2], step))
    with np.errstate(invalid="ignore"):
        skewness = abs(heights @ [-1, 2, -2, 1]) / 2 / deff
    # A penalty is chosen afresh, and can move a curve by many standard errors.
    if skewness * (max(distance, 1) if expansion.penalties else 1) < _SKEWED:
        return None
    # Where the design has less information than its rows, it shows no more skew than they do.
    again = exact.expanded(max(1 / deff, 1), estimate.precisions)
    values = np.linalg.eigvalsh(again.penalised_curvature)
    return again if values[0] > _SINGULAR * values[-1] else None


def profiled(
    estimate: Combination,
    exact: Exact,
    skewed: Floats,
    J: Floats,
    extra: Floats,
    information: Floats,
    regular: int,
) -> tuple[Combination, Floats, Floats]:
    """Integrate the posterior along each skewed direction, with the design effect that it has.

    The likelihood has a maximum in the first `regular` entries of θ.

    Returns
    -------
    estimate
        With the mean and variance so found.
    directions, shapes : ndarray
        A column for each direction, one standard deviation long; and a row of its quantiles at
        `SCORES`, in those units.
    """

    def along(number: int, centre: Floats, step: Floats) -> tuple[Floats, Floats, Floats]:
        function, deff = skewed[number], (step @ J @ step) / (step @ information @ step)
        if not function[regular:].any():
            # A step that crosses several design effects must still give this function its own.
            own = np.linalg.solve(information[:regular, :regular], function[:regular])
            variance = (function @ step) ** 2
            deff = step @ information @ step * (own @ J[:regular, :regular] @ own) / variance
        deff = np.maximum(deff, _LEAST_DEFF)

        def log_densities(steps: Floats) -> Floats:
            points = centre + np.outer(steps, step)
            heights = np.nan_to_num(exact.log_likelihoods(points) / deff, nan=-np.inf)
            return np.maximum(heights + exact.log_priors(points), -1e100)

        fine, mass = _on_grid(log_densities)
        return fine, mass, fine

    return _bent(estimate, J + extra, skewed, along)


def _on_grid(log_densities: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """Give a fine grid that holds a density, and its masses. It is sought first near zero.

    A tight prior that is at odds with the data can put it far from its normal approximation.
    """
    origin, unit, moved = 0.0, 1.0, False
    for _ in range(_MOVES):
        steps = origin + unit * _STEPS
        heights, fine = log_densities(steps), np.linspace(steps[0], steps[-1], 6001)
        mass = np.exp(np.interp(fine, steps, heights - heights.max()))
        mass /= mass.sum()
        mean = fine @ mass
        sd = np.sqrt((fine - mean) ** 2 @ mass)
        if abs(mean - origin) < 4 * unit and (not moved or sd > unit / 2):
            break
        beyond = heights.argmax() in (0, len(steps) - 1)
        origin, unit, moved = mean, 4 * unit if beyond else max(sd, unit / 3), True
    return fine, mass
