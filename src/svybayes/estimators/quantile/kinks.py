"""What the quantile family needs because its loss has a kink where others have curvature."""

from dataclasses import dataclass, field, replace
from typing import override

import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.special import erf, ndtri

from svybayes.adjust import Expansion
from svybayes.errors import InputError
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.quantile.family import Quantile, typical_size
from svybayes.estimators.quantile.inversion import ScoreInversion
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import quadratic
from svybayes.numerics.newton import Mode, find_mode

_MISSED = 0.025  # the greatest chance that every row lies on one side of the quantile
_ROWS_EACH = 50  # beyond the quantile, for each coefficient, with which the score is linear
_LEAST_BLUR = 1e-4  # ten times the step over which the curvature is differenced
_FEW_ROWS = 20
_HALF_TRUSTED = 50  # rows near the fit, for each coefficient, that show a density well
_MAX_ROUNDS = 30
_DESIGN_ROUNDS = 3


@dataclass(frozen=True)
class _Blurred(Quantile):
    """The check loss averaged over a normal error, of standard deviation `sd`, in each residual."""

    sd: Floats = field(kw_only=True)

    @override
    def distance(self, u: Floats) -> tuple[Floats, Floats]:
        if self.resolution < _LEAST_BLUR:
            return self._moments(u)[1:]
        # Rounding averages each function over an interval: a difference of its integral.
        high, low = self._moments(u + self.resolution / 2), self._moments(u - self.resolution / 2)
        return (high[0] - low[0]) / self.resolution, (high[1] - low[1]) / self.resolution

    def _moments(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """Give the mean of |u + error|, between its integral and its slope."""
        slope = erf(u / self.sd / np.sqrt(2))
        bump = self.sd * np.sqrt(2 / np.pi) * np.exp(-((u / self.sd) ** 2) / 2)
        return ((u**2 + self.sd**2) * slope + u * bump) / 2, u * slope + bump, slope


class _BlurredPosterior(PseudoPosterior):
    """A pseudo-posterior whose family has a blur for each row."""

    @classmethod
    def of(cls, posterior: PseudoPosterior, sd: Floats) -> "_BlurredPosterior":
        family = _quantile(posterior)
        return replace(cls(**vars(posterior)), family=_Blurred(family.p, family.resolution, sd=sd))

    @override
    def family_of(self, rows: slice) -> _Blurred:
        assert isinstance(self.family, _Blurred)
        return replace(self.family, sd=self.family.sd[rows])


def _quantile(posterior: PseudoPosterior) -> Quantile:
    assert isinstance(posterior.family, Quantile)
    return posterior.family


def has_ties(posterior: PseudoPosterior) -> bool:
    """Tell whether the outcome has heaps."""
    return bool(_quantile(posterior).resolution)


def _spread(posterior: PseudoPosterior, theta: Floats) -> float:
    return typical_size(posterior.y - posterior.eta(theta)[:, 0], posterior.weights)


def smoothed_mode(posterior: PseudoPosterior, start: Floats) -> tuple[PseudoPosterior, Mode]:
    """Find the mode of a stand-in whose kink is rounded off, and the penalties' precisions.

    Each residual is blurred by its own posterior spread, which follows in turn from the stand-in's
    curvature. The fixed point is the closest normal approximation (the variational one), so it
    suits the sampler wherever the outcome is dense, sparse or heaped.
    """
    family, n, (X,) = _quantile(posterior), round(posterior.weights.sum()), posterior.X
    if (further := max(family.p, 1 - family.p)) ** n > _MISSED:
        raise InputError(
            f"The {family.p:g} quantile is not estimable from {n:,} rows: it could lie beyond them "
            f"all. It needs {np.ceil(np.log(_MISSED) / np.log(further)):,.0f}. Choose a quantile "
            "nearer 0.5, or widen the domain."
        )
    sd = np.ones(len(X))
    for _ in range(_MAX_ROUNDS):
        mode = find_mode(_BlurredPosterior.of(posterior, sd), start, tolerance=1e-3)
        variances = quadratic(X, np.linalg.inv(mode.curvature)[:-1, :-1])
        # One wild value inflates the scale, and the pseudo-posterior's spread with it.
        variances *= min(_spread(posterior, mode.theta) / np.exp(mode.theta[-1]), 1)
        wanted, precisions = np.sqrt(variances + _LEAST_BLUR**2), _next_precisions(posterior, mode)
        settled = np.allclose(precisions, posterior.prior.precisions, rtol=0.05)
        if settled and np.allclose(wanted, sd, rtol=0.1):
            break
        # Half steps, on the log scale, keep each mode within reach of the last.
        sd, start, last = np.sqrt(sd * wanted), mode.theta, posterior
        posterior = posterior.with_prior(precisions=precisions)
    else:
        posterior = last
    return posterior, mode


def _next_precisions(posterior: PseudoPosterior, mode: Mode) -> Floats:
    """Give the penalties' precisions, doubting a small sample, whose curve could join its rows."""
    penalty, n = np.diag(np.append(posterior.prior.penalty, 0)), posterior.weights.sum()
    trust = n / (n + _FEW_ROWS)
    curvature = penalty + trust * (mode.curvature - penalty)
    gradient = trust * mode.gradient - (1 - trust) * penalty @ mode.theta
    return posterior.next_precisions(Mode(mode.theta, gradient, curvature))


def rounded_off(posterior: PseudoPosterior, start: Floats) -> tuple[PseudoPosterior, Floats]:
    """Give a stand-in with no prior and a rounded kink, and its mode, to find constant cells by."""
    family = _quantile(posterior)
    family = replace(family, resolution=max(family.resolution, 1))
    flat = replace(posterior, family=family, prior=posterior.prior.flattened())
    return flat, find_mode(flat, start, 1e-14).theta


def curvature_for_design(
    posterior: PseudoPosterior, mode: Floats, curvature: Floats, score_variance: Floats
) -> Floats:
    """Give the curvature over the range of the adjusted draws.

    The curvature at a kink is the density of outcomes near the fit. The pseudo-posterior feels it
    only across its own narrow spread, where a few rows decide it by chance. So each residual is
    blurred by the half-width of its fitted value's design-based interval, which in turn depends
    on the curvature.
    """
    (X,), weights, aux = posterior.X, posterior.weights, posterior.split(mode)[1]
    prior, eta = posterior.prior_curvature(mode), posterior.eta(mode)
    pulls = weights * posterior.derivatives(mode)[:, 0]
    # About half a standard deviation: a wider blur would flatten the density that it measures.
    widest = 0.65 * (spread := _spread(posterior, mode))
    # A few rows say little of their density, so that of a normal with their spread has a share.
    z, doubt = ndtri(p := _quantile(posterior).p), _FEW_ROWS / (_FEW_ROWS + 2 * weights.sum())
    height = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    normal = height * (2 * height + z * (2 * p - 1)) / max(spread, _LEAST_BLUR) / aux[0]
    # Away from the stand-in's own mode, its cross terms with the scale are noise.
    curvature = block_diag(curvature[:-1, :-1], curvature[-1, -1])
    for _ in range(_DESIGN_ROUNDS):
        influence = X @ np.linalg.inv(curvature)[:-1]
        variances = quadratic(influence, score_variance + prior)
        sd = np.hypot(np.minimum(2 * np.sqrt(variances), widest), _LEAST_BLUR)
        # A row draws the fit towards itself, which would pass for density, so that is undone.
        y = posterior.y + np.clip(np.vecdot(influence[:, :-1], X) * pulls, -sd, sd)
        family = _BlurredPosterior.of(posterior, sd).family
        seen = np.maximum(family.curvatures(y, eta, aux)[:, 0, 0], 0)
        densities = weights * ((1 - doubt) * seen + doubt * normal)
        curvature[:-1, :-1] = _steadied(X, weights, densities, prior[:-1, :-1])
    return curvature


def _steadied(X: Floats, weights: Floats, densities: Floats, prior: Floats) -> Floats:
    """Sum the rows' curvatures and the prior's, doubting peaks that rest on few rows.

    Wherever the density seems higher than its average, it is drawn towards that average.
    """
    pooled = X.T * weights @ X * densities.sum() / weights.sum()
    ratios, axes = eigh(X.T * densities @ X + prior, pooled + prior)
    rows_each = densities.sum() ** 2 / (densities @ densities) / np.vdot(axes, pooled @ axes)
    ratios = np.minimum(ratios, np.abs(ratios) ** (rows_each / (rows_each + _HALF_TRUSTED)))
    back = (pooled + prior) @ axes
    return back * ratios @ back.T


def tie_variance(posterior: PseudoPosterior, theta: Floats) -> Floats:
    """Give the variance that the score total would gain if ties at the fit were broken at random.

    Rows on the fit share a score between the two usual ones. When the fit is about to leave their
    heap, which is when its variance matters, each of them has one or the other.
    """
    family, (X,), scale = _quantile(posterior), posterior.X, np.exp(theta[-1])
    above = posterior.derivatives(theta)[:, 0] * scale + 1 - family.p
    variances = (posterior.weights / scale) ** 2 * np.maximum(above * (1 - above), 0)
    return np.pad(X.T * variances @ X, (0, 1))


def inversion(posterior: PseudoPosterior, expansion: Expansion) -> ScoreInversion | None:
    """Give the score's own inverse, unless it is near enough to linear.

    It is so for an outcome without heaps, given a penalty or enough rows to show its density.
    """
    family, prior = _quantile(posterior), posterior.prior
    beyond = len(posterior.y) * min(family.p, 1 - family.p)
    if not family.resolution and (prior.penalties or beyond > _ROWS_EACH * len(prior.location)):
        return None
    return ScoreInversion.of(posterior, family.p, expansion)


def exact_mode(posterior: PseudoPosterior, near: Floats) -> Floats:
    """Give the least point of the check loss itself, from a θ near it."""
    flat = Expansion(near, 0 * near, np.eye(len(near)))
    return ScoreInversion.of(posterior, _quantile(posterior).p, flat).estimate(near)[0]
