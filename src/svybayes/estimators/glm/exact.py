"""Compute a regression's adjusted posterior as closely as its measured departure demands.

`tempered` defines that posterior. Each step below is taken only if the one before falls short:

1. The closed form, with the likelihood expanded about its own maximum.
2. The same about the posterior's mode, if the priors have moved it to where that expansion is off.
3. Points with importance weights, if the likelihood is not quadratic across the posterior.

The first two are followed by the first-order step from a mode to a mean.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from svybayes.adjust import Information
from svybayes.adjust.combine import Combination, normal_posterior
from svybayes.adjust.points import NEGLIGIBLE, PLAIN, Points, followed, normal_points
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.engine.transport import Transport
from svybayes.engine.weighted import weighted_sample
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.glm.likelihood import Likelihood
from svybayes.estimators.glm.tempered import DesignEffects, Tempered, at_its_mode
from svybayes.numerics.arrays import Floats
from svybayes.numerics.blocks import row_blocks
from svybayes.numerics.matrices import covariance_map, symmetric
from svybayes.numerics.newton import Mode

_OFF = 0.02  # an error in the expansion's slope or curvature, as a share of the posterior's own
_UNMOVED = 0.005  # in standard deviations
_USABLE = 100  # independent draws that the points must be worth
_STEEPEST = 4.0  # slope of a first-order term, beyond which a corner in the density has made it
_FAR = 5.0  # a departure beyond which its size no longer matters
_REACH = 6.0  # the standard deviations over which a first-order term is trusted
_GENEROUS = 2.0  # squared, it multiplies a quantity's departure, which the axes can understate
_POINTS = 1000  # to begin with, near the normal; and more for a plain skew or a shared penalty
_MOST_WALKS = 3  # along the axes of t priors, and others whose departure is over 1
_PROBES = np.arange(-2.0, 3)
_DIFFERENCES = (
    np.array(
        [[1, -8, 0, 8, -1], [-1, 16, -30, 16, -1], [-6, 12, 0, -12, 6], [12, -48, 72, -48, 12]]
    )
    / 12
)
"""Turns heights at `_PROBES` into the first four derivatives."""


class _Normal(NamedTuple):
    """A normal approximation, with the expansion of the likelihood that it rests on.

    `tempering` turns a score there into the gradient of what the design knows.
    """

    estimate: Combination
    covariance: Floats
    likelihood: Mode
    tempering: Floats


class _Measured(NamedTuple):
    """How a normal approximation errs along each of its axes, which are one sd long."""

    axes: Floats
    deffs: Floats
    slope_errors: Floats
    bend_errors: Floats
    departures: Floats

    @property
    def misfit(self) -> float:
        """The largest error in the expansion's slope or curvature."""
        return float(max(self.slope_errors.max(), self.bend_errors.max()))

    @property
    def typical(self) -> float:
        """δ₀, the design effect of the least normal axes.

        A slope's error does not count, since it is large wherever strata leave a tiny variance.
        Nor does an axis whose δ is far from the rest's, since no δ₀ between them would suit either.
        """
        weights = (self.departures + self.bend_errors) ** 2 + 1e-12
        logs = np.log(self.deffs)
        centre = np.average(logs, weights=weights)
        for _ in range(3):
            centre = np.average(logs, weights=weights / (1 + (logs - centre) ** 2))
        return float(np.exp(centre))


@dataclass(frozen=True, eq=False)
class Exact:
    """The refinement of a regression by its exact likelihood.

    Attributes
    ----------
    density, start
        The pseudo-posterior, and its mode.
    maximum, information
        The likelihood's derivatives at its maximum, and each row's information there.
    curvature
        The part of the curvature there that the scores' variance is to be compared with.
    unidentified
        Columns that span the directions in which nothing bounds θ.
    """

    density: PseudoPosterior
    start: Floats
    maximum: Mode
    curvature: Floats
    information: Information
    unidentified: Floats

    def __call__(self, closed: ClosedForm) -> Refined:
        """Give the adjusted posterior."""
        with np.errstate(all="ignore"):  # a point that overflows shows in its density
            return _Steps(self, closed).refined()


class _Steps:
    """The steps from one closed form to the adjusted posterior."""

    def __init__(self, exact: Exact, closed: ClosedForm) -> None:
        self.exact, self.closed = exact, closed
        self.density = exact.density.with_prior(precisions=closed.estimate.precisions)
        self.covariance = closed.estimate.covariance(closed.weighing)
        self.likelihood = self._likelihood(exact.maximum, merged=False)

    def refined(self) -> Refined:
        """Take as many steps as are needed."""
        closed, expansion = self.closed, self.closed.expansion
        tempering = np.linalg.solve(closed.weighing, expansion.curvature).T
        quadratic = Mode(expansion.centre, expansion.gradient, expansion.curvature)
        normal = _Normal(closed.estimate, self.covariance, quadratic, tempering)
        measured, at_mode = (
            self._measured(normal, expansion.centre, self.exact.curvature, closed.weighing),
            None,
        )
        if measured.misfit > _OFF:
            at_mode = self._at_mode(measured)
            normal = self._expanded_again(*at_mode, tempering)
            effects = at_mode[0].effects
            measured = self._measured(
                normal, at_mode[1][: len(tempering)], effects.H, effects.weighing
            )

        mode, axes = normal.estimate.mean, measured.axes
        pull = normal.tempering @ self.likelihood.bends(mode, axes).sum(axis=1) / 2
        pull += self.likelihood.jeffreys_tilt(mode, normal.covariance, normal.tempering)
        steps = axes.T @ pull
        # The step to the mean errs by about its own size times the departure.
        along_axes = measured.departures * (1 + np.abs(steps)) * self._from_events(measured)
        departures = self._departures(normal, along_axes, axes)
        worst = np.linalg.norm(np.linalg.solve(axes, departures), 2) ** 2
        share = float(followed(float(worst)))
        # A step too short to matter is left out, so a large sample gives the design's estimate.
        scales = len(mode) - self.density.n_coefficients
        taken = [
            each * followed(3 * float(np.linalg.norm(each))) for each in np.split(steps, [scales])
        ]
        mean = mode + axes @ np.concatenate(taken).clip(-_REACH, _REACH)
        if not share:
            mean = _unless_unmoved(mean, mode, axes)
            return Refined(replace(normal.estimate, mean=mean), peak=mode)

        tempered, point = at_mode or self._at_mode(measured)
        points, deff = self._points(tempered, point, measured), tempered.effects.typical**share
        if not points.size > _USABLE:  # and nor can a first-order step then be trusted
            return Refined(normal.estimate, is_rough=True, deff=deff)
        # A heavy tail would take the mean to where no linear approximation holds.
        gaps = np.linalg.solve(axes, (points.plain - mean).T).clip(-_REACH, _REACH)
        centre = mean + share * axes @ np.average(gaps, axis=1, weights=points.masses)
        centre = _unless_unmoved(centre, mode, axes)
        errors = points.plain - centre
        points = replace(
            points, plain=errors, tailed=errors, departures=_GENEROUS * departures, share=share
        )
        return Refined(replace(normal.estimate, mean=centre), points, mode, deff=deff)

    def _likelihood(self, about: Mode, merged: bool) -> Likelihood:
        exact = self.exact
        return Likelihood.of(
            self.density,
            about,
            exact.information,
            self.covariance,
            exact.unidentified,
            merged,
        )

    def _measured(
        self, normal: _Normal, prior_point: Floats, curvature: Floats, weighing: Floats
    ) -> _Measured:
        """Compare the exact density with its expansion, at two sds either side of the mean.

        The priors were expanded about `prior_point`. The design effects are those of a
        likelihood with this `curvature`, whose score has the variance `weighing`.
        """
        mean, axes = normal.estimate.mean, self._axes(normal.covariance)
        centre, gradient, H = normal.likelihood
        deffs = _deffs_along(axes, curvature, weighing)

        points = (mean + _PROBES[:, None, None] * axes.T).reshape(-1, len(mean))
        count, scale_prior = self.density.n_coefficients, self.density.prior.scale
        slopes, curvatures = scale_prior.derivatives(prior_point[count:])
        with np.errstate(all="ignore"):
            gaps = points - centre
            of_rows = (
                self.likelihood.values(points) - gaps @ gradient + np.vecdot(gaps @ H, gaps) / 2
            )
            gaps = points[:, count:] - prior_point[count:]
            of_scales = scale_prior.log_density(points[:, count:]) - gaps * slopes
            of_scales = np.sum(of_scales + gaps**2 * curvatures / 2, axis=1)
            remainders = of_rows.reshape(5, -1) / deffs + of_scales.reshape(5, -1)
            errors = np.abs(_DIFFERENCES @ (remainders - remainders[2]))
        first, second, third, fourth = np.nan_to_num(errors, nan=_FAR).clip(max=_FAR)
        # A term of the log density moves its contour at 2 by half of the term's value there.
        departures = third * 2**3 / 6 / 2 + fourth * 2**4 / 24 / 2
        return _Measured(axes, deffs, first, second, departures)

    def _axes(self, covariance: Floats) -> Floats:
        """Give a root of a covariance whose columns follow what is likeliest to be skewed.

        First come the scales, the coefficients with t priors, and each linear predictor's level.
        The least certain fitted values follow in turn.
        """
        rows, size, root = self.likelihood.rows, len(covariance), np.linalg.cholesky(covariance)
        count, information = rows.n_coefficients, self.exact.information
        own = [*range(count, size), *np.flatnonzero(rows.prior.heavy_tailed)]
        first, fitted = [root[own]], []
        for a, (X, run) in enumerate(zip(rows.X, information.runs, strict=False)):
            level = (information.weights * information.per_row[:, a, a]) @ self.density.X[a]
            first.append(level[None] @ root[run])
            fitted.append(X @ root[run])
        leading = np.vstack(first)[:size]
        basis = _signed(*np.linalg.qr(leading.T, mode="complete"))
        others = basis[:, len(leading) :]
        if others.size:
            others = others @ _signed(*qr((np.vstack(fitted) @ others).T, pivoting=True)[:2])
        return root @ np.hstack([basis[:, : len(leading)], others])

    def _from_events(self, measured: _Measured) -> Floats:
        """Give the share of each axis's variance that its rows would have at their mean weight.

        A likelihood's skew is that of independent events, and shortens the side on which more of
        them would lie. Clusters and unequal weights skew a total the other way. So the more of
        the variance is theirs, the sparser must the data be for that skew to be followed.
        """
        shares, information = np.ones(len(measured.deffs)), self.exact.information
        scales = len(shares) - self.density.n_coefficients
        skewed = np.flatnonzero(measured.departures[scales:] > NEGLIGIBLE / 2) + scales
        if not len(skewed):
            return shares
        totals, weighted = np.zeros((2, len(skewed)))
        for a, (block, run) in enumerate(zip(information.blocks, information.runs, strict=True)):
            axes = measured.axes[run, skewed]
            for rows in row_blocks(len(block), len(skewed)):
                squares, sizes = (block[rows] @ axes) ** 2, np.abs(information.per_row[rows, a, a])
                totals += sizes @ squares
                weighted += sizes * information.weights[rows] @ squares
        own = np.minimum(weighted / totals / measured.deffs[skewed], 1)
        shares[skewed] = np.nan_to_num(own, nan=1)
        return shares

    def _departures(self, normal: _Normal, along_axes: Floats, axes: Floats) -> Floats:
        """Give the departures of the likelihood and of the priors, as `Points` holds them."""
        departures, mixed = axes * np.sqrt(along_axes), normal.estimate.departures
        own = list(self.density.prior.mixed_normal)
        if mixed is None or not len(own):
            return departures
        scales = np.sqrt(mixed[own] / np.diag(normal.covariance)[own])
        return np.hstack([departures, normal.covariance[:, own] * scales])

    def _at_mode(self, measured: _Measured) -> tuple[Tempered, Floats]:
        """Build the definition's density, with the design effect of its least normal axes."""
        effects = DesignEffects.of(self.closed.weighing, self.exact.curvature, measured.typical)
        # At the maximum an empty cell has no curvature, so its axis shows its neighbours' δ.
        H = self.likelihood.expansion(self.exact.start)[2]
        carried = effects.at(H)
        deffs = _deffs_along(measured.axes, carried.H, carried.weighing)
        effects = replace(effects, typical=measured._replace(deffs=deffs).typical)
        about, start = self.exact.maximum, self.exact.start
        if measured.misfit > 1 and not self.exact.unidentified.size:
            # A sample of the rows gives the remainder well only near where the rest is expanded.
            about = Mode(start, *self.density.likelihood_expansion(start)[1:])
        return at_its_mode(
            self._likelihood(about, merged=True), self.density, effects, self.exact.start
        )

    def _expanded_again(self, tempered: Tempered, point: Floats, tempering: Floats) -> _Normal:
        """Give the closed form at the mode, where the scores at the maximum had this tempering."""
        expansion, effects = tempered.of_theta(point), tempered.effects
        estimate, floor = normal_posterior(expansion), effects.floor / effects.typical
        before = symmetric(tempering @ self.closed.expansion.curvature)
        carry = covariance_map(before + floor, expansion.curvature + floor)
        covariance = estimate.covariance(expansion.curvature)
        estimate = replace(estimate, gain=estimate.gain @ carry @ tempering)
        quadratic = Mode(expansion.centre, *self.likelihood.expansion(expansion.centre)[1:])
        return _Normal(estimate, covariance, quadratic, effects.tempering(1 / effects.values))

    def _points(self, tempered: Tempered, point: Floats, measured: _Measured) -> Points:
        """Sample the definition. The points are θ itself, and not yet errors about a centre."""
        axes, departures = measured.axes, measured.departures.copy()
        is_shared = not all(each.is_t_prior for each in self.density.prior.penalties)
        count = _POINTS * (4 if is_shared else 2 if departures.max() > PLAIN else 1)
        scales = len(axes) - self.density.n_coefficients
        departures[scales : scales + self.density.prior.heavy_tailed.sum()] += 1
        long = [k for k in np.argsort(-departures)[:_MOST_WALKS].tolist() if departures[k] > 1]
        size, likelihood, effects = len(axes), tempered.likelihood, tempered.effects
        theta, t = point[:size], tempered.to_t @ point
        # Turn the noise to the axes, so that no choice of coding decides which point is which.
        left, _, right = np.linalg.svd(np.linalg.solve(axes, tempered.noise))
        turn = right.T @ left.T
        tempered = replace(tempered, noise=tempered.noise @ turn)
        point = np.append(theta, point[size:] @ turn)
        root = _conditional_root(tempered, point, axes)
        bends = likelihood.bends(t, tempered.to_t @ root) / effects.typical

        # The closed form's step to the mean counts all of θ's uncertainty, and the definition's
        # only t's. A linear term makes up the difference, which is none if the δ are all alike.
        tempering, covariance = effects.tempering(1 / effects.values), root[:size] @ root[:size].T
        wanted = tempering @ likelihood.bends(t, root[:size, :size]).sum(axis=1) / 2
        wanted += likelihood.jeffreys_tilt(t, covariance, tempering)
        own = root.T @ tempered.to_t.T @ bends.sum(axis=1) / 2
        tilts, whiten = (
            root[:size, :size].T @ wanted - own[:size],
            np.linalg.inv(root[:size, :size]),
        )

        def log_densities(points: Floats) -> Floats:
            along = ((points[:, :size] - theta) @ whiten.T).clip(-_REACH, _REACH)
            return tempered.log_densities(points) + along @ tilts.clip(-_STEEPEST, _STEEPEST)

        prior, third = tempered.priors.prior, root.T @ tempered.to_t.T @ bends
        shared = [k for k, each in enumerate(prior.penalties) if not each.is_t_prior]
        penalties = [prior.penalties[k] for k in shared]
        transport = Transport.along(
            log_densities, point, root, penalties, prior.precisions[shared], third, size, long
        )
        remainder = likelihood.remainder_gradients(t, tempered.to_t @ root)
        found = weighted_sample(
            transport, normal_points, count, lambda x: remainder(x) / effects.typical
        )
        exact = found.points[:, :size]
        linear, precise_as = None, found.size
        if found.normal is not None:
            # A scale's uncertainty gives the coefficients t tails. The design's own degrees of
            # freedom stand for some of those already, so the linear points are given as much.
            along = (exact - theta) @ whiten.T
            assert transport.coupling is not None
            alone = np.pad(along[:, :scales], [(0, 0), (0, 2 * size - scales)])
            spreads = np.exp(self._tails_in_design() * transport.coupling.given(alone)[1][:, :size])
            spreads[:, :scales] = 1
            linear = (found.normal[:, :size] * spreads) @ axes.T
            # What a point and its pair do not share does not cancel.
            apart = np.var(along - found.normal[:, :size] * spreads, axis=0).clip(max=1).max()
            precise_as = 1 / (1 / found.size + apart / len(exact))
        return Points(
            plain=exact,
            tailed=exact,
            linear=linear,
            masses=found.masses,
            covariance=axes @ axes.T,
            size=precise_as,
            method=found.method,
        )

    def _tails_in_design(self) -> float:
        """Give the share of the scales' uncertainty that a normal model's σ would have too.

        Each row has an information of 2 about log σ. A censored one says far less of its scale.
        """
        information = np.diag(self.exact.curvature)[self.density.n_coefficients :]
        return float(np.clip(information.sum() / (2 * self.density.weights.sum()), 0, 1))


def _deffs_along(axes: Floats, curvature: Floats, weighing: Floats) -> Floats:
    """Divide the rows' information along each axis by the design's."""
    scores = curvature @ axes
    bends = np.sum(axes * scores, axis=0)
    known = np.sum(scores * np.linalg.solve(weighing, scores), axis=0)
    return np.where((bends > 0) & (known > 0), bends / np.maximum(known, 1e-300), 1)


def _unless_unmoved(mean: Floats, mode: Floats, axes: Floats) -> Floats:
    """Leave at the mode whatever only noise has moved from it, such as a linear model's slopes."""
    return np.where(np.abs(mean - mode) < _UNMOVED * np.linalg.norm(axes, axis=1), mode, mean)


def _conditional_root(tempered: Tempered, point: Floats, axes: Floats) -> Floats:
    """Give the lower triangular root of the covariance of θ along its axes, and then of e."""
    size, (_, _, curvature) = len(axes), tempered.expansion(point)
    frame = np.eye(2 * size)
    frame[:size, :size] = axes
    values, vectors = np.linalg.eigh(frame.T @ curvature @ frame)
    covariance = vectors / np.maximum(np.abs(values), 1e-2) @ vectors.T
    return frame @ np.linalg.cholesky(symmetric(covariance))


def _signed(basis: Floats, triangle: Floats) -> Floats:
    """Point each column of a QR factor the way of the vector that it came from."""
    signs = np.ones(basis.shape[1])
    signs[: min(triangle.shape)] = np.where(np.diag(triangle) < 0, -1, 1)
    return basis * signs
