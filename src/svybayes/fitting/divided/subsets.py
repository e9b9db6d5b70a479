"""Each subset's pseudo-posterior, and how near their barycenter will come to the whole sample's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svybayes.adjust.barycenter import barycenter_covariance
from svybayes.errors import InputError
from svybayes.estimators.glm.target import Regression
from svybayes.numerics.arrays import Floats, Ints

_LEAST_INFORMATION = 0.02  # in any direction, as a share of the whole sample's
_STEP = 1e-3  # in posterior standard deviations


@dataclass(frozen=True)
class Forecast:
    """The error that dividing will bring, from the subsets' modes and curvatures.

    Attributes
    ----------
    shift
        The most that any linear combination of the parameters moves, in standard deviations of
        the whole sample's pseudo-posterior.
    stretch
        The most that any such combination's standard deviation changes, as a proportion.
    term
        The parameter that moves most.
    """

    shift: float
    stretch: float
    term: str

    def is_within(self, tolerance: float) -> bool:
        """Tell whether the shift is at most `tolerance`, and the stretch at most half of it."""
        return self.shift <= tolerance and self.stretch <= tolerance / 2


def subset_target(whole: Regression, rows: Ints) -> Regression:
    """Give the target of some rows, whose weights are scaled to stand for the whole sample.

    The scale and the prior stay the whole sample's. So do the splines' precisions, which are held
    fixed: a subset would take its own magnified noise for the shape of the curve.
    """
    full = whole.sampled
    held = full.prior.tightened(np.diag(full.prior.penalty), np.zeros(full.n_coefficients))
    prior = replace(held, penalties=(), precisions=held.precisions[:0])
    weights = full.weights[rows] * len(full.y) / full.weights[rows].sum()
    density = replace(full.of_rows(rows, weights), prior=prior)
    mode, _, curvature = whole.mode_of(density, whole.mode)
    root = np.linalg.cholesky(whole.metric)
    shares, directions = np.linalg.eigh(root.T @ curvature @ root)
    if shares[0] < _LEAST_INFORMATION:
        raise InputError(
            f"A subset of {len(rows):,} rows says almost nothing about "
            f"{_most_moved(whole, directions[:, 0])!r}, as when a level is rare, its "
            "outcome seldom varies, or a spline's end has few rows. Use fewer subsets, merge rare "
            "levels, or fit the sample whole."
        )
    nowhere = whole.unidentified[:, :0]  # the prior holds them still already
    return replace(whole, posterior=density, mode=mode, curvature=curvature, unidentified=nowhere)


def forecast(whole: Regression, subsets: Sequence[Regression]) -> Forecast:
    """Compare the barycenter of the subsets' normal approximations with the whole sample's."""
    whiten = np.linalg.inv(np.linalg.cholesky(whole.metric))
    gap = whiten @ (np.mean([each.mode for each in subsets], axis=0) - whole.mode)
    scatter = barycenter_covariance(np.array([whiten @ s.metric @ whiten.T for s in subsets]))
    stretch = np.abs(np.sqrt(np.linalg.eigvalsh(scatter)) - 1).max()
    return Forecast(float(np.linalg.norm(gap)), float(stretch), _most_moved(whole, gap))


def _most_moved(whole: Regression, direction: Floats) -> str:
    """Name the parameter that a whitened direction moves most, in its own standard deviations."""
    steps = _STEP * np.linalg.cholesky(whole.metric).T
    up, down = (whole.model.report(whole.scale.to_natural(whole.mode + s)) for s in (steps, -steps))
    gradients = (up - down) / np.linalg.norm(up - down, axis=0)
    return whole.model.terms[int(np.abs(direction @ gradients).argmax())]
