"""Correct a sampler's draws of the pseudo-posterior for the design.

The closed form says how the design changes the posterior's mean and covariance. The draws are moved
by that much, and keep whatever the closed form lacks: their skew, their tails, and the effect of
any change to the program that made them. If the design changes nothing, nor does this.

Moving draws cannot change their shape. So where that matters the program is run again, with its
weights divided by the design effect δ₀, and only the rest of the way is left to move. It also runs
on until the ends of intervals are precise.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import softmax

from svybayes.adjust.influence import Influence
from svybayes.adjust.points import Points
from svybayes.adjust.refinement import ClosedForm, Refined, Refinement
from svybayes.errors import ConvergenceError
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import covariance_map, quadratic

MOST_VALUES = 16_000_000
"""The most numbers, over all its draws, that running on may add to a fit."""

_PRECISE = 16_000  # independent draws, with which the end of a 95% interval errs by 0.021 sd
_MOST_RUNS = 8
_SAME_DEFF = 0.05  # the log of a design effect that is not worth another run
_EVEN = 0.7  # the share of the draws that must stay effective when they are weighted to a normal
_TAIL = 0.025  # beyond the end of a 95% interval
_GAPS = 5.0  # over √n, the share of an end's variance that the gaps between n draws always leave
_REACH = 6.0  # standard deviations beyond a normal point's usual distance
_NOISE_SEED = 25_000_000_000  # one that no sampler's own draws are likely to share


class Source(Protocol):
    """The Stan program that made some draws. Its θ is on the scale of the influence."""

    @property
    def is_quick(self) -> bool:
        """Whether so few draws were asked for that one run must do."""

    def tempered(self, deff: float) -> "Source":
        """Give the program with its weights divided by a design effect."""

    def runs(self) -> Iterator[Floats]:
        """Give new draws, chain after chain, a run at a time."""

    def effective_sizes(self, run: Floats) -> tuple[Floats, Floats]:
        """Give each column's effective number of draws in a run: in its bulk, and in its tails."""

    def log_densities(self, theta: Floats) -> Floats | None:
        """Give the program's log density at each row, if it is that of θ alone and smooth."""


class _Drawn(NamedTuple):
    """Draws, and how many of them would be as precise without a control variate.

    Under any `masses` they stand for a normal about `middle`, whose quantiles are known. That is a
    control variate, which cancels most of their Monte Carlo error.
    """

    theta: Floats
    size: float
    middle: Floats
    masses: Floats | None = None


@dataclass(frozen=True, eq=False)
class Sampled:
    """A refinement by draws of θ.

    Attributes
    ----------
    own
        Any refinement that the target has by itself. It measures the design's change better than
        the closed form does, and says what δ₀ is.
    n_scales
        How many entries, at the end of θ, are the logarithms of a likelihood's scales.
    kink
        The mode, if the density has kinks. A few rows then set the draws' spread by chance, so
        they are measured against themselves and not against the closed form.
    source
        Their program, if it can be run again.
    """

    theta: Floats
    method: str
    own: Refinement | None = None
    n_scales: int = 0
    kink: Floats | None = None
    source: Source | None = None

    @classmethod
    def of(cls, influence: Influence, theta: Floats, method: str) -> Self:
        """Take draws that are on the user's scale to that of an influence."""
        assert influence.slope is not None
        assert influence.shift is not None
        return cls(np.linalg.solve(influence.slope, (theta - influence.shift).T).T, method)

    def __call__(self, closed: ClosedForm) -> Refined:
        """Move the draws to the closed form."""
        adjusted = self._refined(closed)
        if self.source is None or abs(np.log(adjusted.deff)) < _SAME_DEFF:
            runs = iter(()) if self.source is None else self.source.runs()
            return self._moved(closed, adjusted, 1.0, runs)
        try:
            source = self.source.tempered(adjusted.deff)
            runs = source.runs()
            tempered = replace(self, theta=next(runs), source=source)
        except ConvergenceError:  # with less information, a funnel can become too narrow for Stan
            return self._moved(closed, adjusted, 1.0, self.source.runs())._replace(is_rough=True)
        return tempered._moved(closed, adjusted, adjusted.deff, runs)

    def _refined(self, closed: ClosedForm) -> Refined:
        return Refined(closed.estimate) if self.own is None else self.own(closed)

    def _moved(
        self, closed: ClosedForm, adjusted: Refined, deff: float, runs: Iterator[Floats]
    ) -> Refined:
        """Move these draws, whose weights were divided by `deff`, and any further `runs` needed."""
        plain = closed.without_design(deff)
        unadjusted = self._refined(plain)
        is_rough = adjusted.is_rough or unadjusted.is_rough
        start, before = _moments(unadjusted, plain.weighing, is_rough)
        end, after = _moments(adjusted, closed.weighing, is_rough)
        drawn = self._enough(runs, before if self.kink is None else None)
        if self.kink is not None:
            start, before = self.kink, np.atleast_2d(np.cov(drawn.theta.T))
        theta = _at_modal_scales(drawn.theta, _mode(unadjusted), self.n_scales)

        errors = corrected(theta - start, before, after)
        covariance = adjusted.estimate.covariance(closed.weighing)
        shift, linear = errors.mean(axis=0), None
        if drawn.masses is not None:
            linear = corrected(drawn.theta - drawn.middle, before, after)
            shift -= drawn.masses @ linear
            linear = linear @ covariance_map(after, covariance).T
        points = Points(
            plain=errors - shift,
            tailed=errors - shift,
            linear=linear,
            linear_masses=drawn.masses,
            covariance=covariance,
            method=self.method,
            size=drawn.size,
        )
        peak = None if adjusted.peak is None else adjusted.peak + shift
        return Refined(replace(adjusted.estimate, mean=end + shift), points, peak)

    def _enough(self, runs: Iterator[Floats], covariance: Floats | None) -> _Drawn:
        """Add as many runs as the ends of intervals need, given a normal's covariance."""
        first, source = self.theta, self.source
        if source is None:
            return _Drawn(first, len(first), first.mean(axis=0))
        heights = None if covariance is None else source.log_densities(first)
        drawn = _controlled(first, heights, covariance)
        in_bulk, in_tails = source.effective_sizes(first)
        needed = ceil(_PRECISE * len(first) / (drawn.size * in_tails.min()))
        most = 1 if source.is_quick else min(_MOST_RUNS, 1 + MOST_VALUES // first.size)
        further: list[Floats] = []
        with suppress(ConvergenceError):  # the runs that did pass their checks still stand
            further.extend(islice(runs, min(needed, most) - 1))
        if further:
            theta = np.vstack([first, *further])
            heights = None if drawn.masses is None else source.log_densities(theta)
            drawn = _controlled(theta, heights, covariance)
        # Tables allow for the chains' bulk efficiency, and NUTS mixes more slowly in the tails.
        return drawn._replace(size=drawn.size * min(np.median(in_tails / in_bulk), 1))


def _mode(refined: Refined) -> Floats:
    return refined.estimate.mean if refined.peak is None else refined.peak


def _moments(refined: Refined, weighing: Floats, at_mode: bool) -> tuple[Floats, Floats]:
    """Give a posterior's mean and covariance, as far as it follows any points that it has."""
    normal, points = refined.estimate.covariance(weighing), refined.points
    if at_mode or points is None:
        return _mode(refined) if at_mode else refined.estimate.mean, normal
    # A heavy tail has no variance to speak of, so the furthest points are drawn in.
    lengths = np.sqrt(quadratic(points.plain, np.linalg.inv(normal)))
    reach = _REACH + np.sqrt(len(normal))
    near = points.plain * (reach / np.maximum(lengths, reach))[:, None]
    own = np.atleast_2d(np.cov(near.T, aweights=points.masses))
    return refined.estimate.mean, normal + points.share * (own - normal)


def _at_modal_scales(theta: Floats, mode: Floats, n_scales: int) -> Floats:
    """Give the coefficients the spread that they have where the scales are at their mode.

    A scale's uncertainty gives them t tails. The design's degrees of freedom stand for those
    already, and its correction for the fitted coefficients for the scale's mean.
    """
    if not n_scales:
        return theta
    coefficients, scales = np.hsplit(theta, [-n_scales])
    gaps = scales - mode[-n_scales:]
    ones = np.ones((len(theta), 1))
    curve, line = np.hstack([ones, gaps, gaps**2]), np.hstack([ones, gaps])
    expected = curve @ np.linalg.lstsq(curve, coefficients)[0]
    root = np.linalg.cholesky(np.atleast_2d(np.cov((coefficients - expected).T)))
    z = np.linalg.solve(root, (coefficients - expected).T).T
    slopes = np.linalg.lstsq(line, np.log(np.abs(z)))[0][1:]
    return np.hstack([expected + (z * np.exp(-gaps @ slopes)) @ root.T, scales])


def _controlled(theta: Floats, log_densities: Floats | None, covariance: Floats | None) -> _Drawn:
    """Weight draws to a normal about their mean, if that leaves their ends less noisy."""
    count, middle = len(theta), theta.mean(axis=0)
    alone = _Drawn(theta, count, middle)
    if log_densities is None or covariance is None:
        return alone
    masses = softmax(-quadratic(theta - middle, np.linalg.inv(covariance)) / 2 - log_densities)
    if not 1 / (masses @ masses) > _EVEN * count:
        return alone
    # An end errs as the share of the draws in its tail does, less the same under the masses.
    ranks, left = np.arange(count), 0.0
    for order in np.argsort(theta.T):
        for own in (masses[order], masses[order[::-1]]):
            in_tail, in_normal_tail = ranks < _TAIL * count, np.cumsum(own) < _TAIL
            misses = (in_tail - _TAIL) - count * own * (in_normal_tail - _TAIL)
            left = max(left, float(np.mean(misses**2)) / (_TAIL * (1 - _TAIL)))
    left += _GAPS / np.sqrt(count)
    return _Drawn(theta, count / left, middle, masses) if left < 1 else alone


def corrected(errors: Floats, before: Floats, after: Floats) -> Floats:
    """Take deviations that stand for one covariance to another, whatever θ's order and units.

    Where the design knows less than the rows suggest, they are stretched. Where it knows more, they
    are updated by that further information, as in an ensemble Kalman filter. That thins out their
    skew, which in such a direction is the weights' doing and not the data's.
    """
    root = np.linalg.cholesky(before)
    whiten = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(whiten @ after @ whiten.T)
    ratios = np.maximum(ratios, 0)
    kept = np.minimum(ratios, np.sqrt(ratios))
    z = errors @ whiten.T
    # The further information's own error is borrowed from no sampler, so it is the same each time.
    noise = np.random.default_rng(_NOISE_SEED).standard_normal(z.shape)
    noise -= noise.mean(axis=0)
    moved = z @ axes * kept + noise @ axes * np.sqrt(np.maximum(ratios - kept**2, 0))
    return moved @ (root @ axes).T
