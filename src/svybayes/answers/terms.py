"""Named estimates from one completed data set, as contrasts and tests need them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, override

import numpy as np

from svybayes.adjust import Function, Quantities, sums
from svybayes.adjust.sums import Part
from svybayes.errors import InputError
from svybayes.inference.posterior import Posterior
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design

NO_VARIANCE = "not estimable: it has no sampling variance"

ENDLESS_DF = 1e6
"""The degrees of freedom of a covariance that is taken as known, as that of draws is."""

_STEP = 1e-3  # in standard errors
_CANCELLED = 1e-12  # of the variance that the parts of a sum have alone


class JointSums(NamedTuple):
    """Some sums' estimates, their corrected covariance, and the df of a Wishart as noisy as it."""

    estimate: Floats
    covariance: Floats
    df: float

    @classmethod
    def of_draws(cls, values: Floats) -> "JointSums":
        """Summarise draws of some sums, a column each."""
        return cls(values.mean(axis=0), np.cov(values.T), ENDLESS_DF)


@dataclass(frozen=True, eq=False)
class Linearised:
    """The errors of some sums, to first order.

    Attributes
    ----------
    parts
        The sources of their sampling error.
    other_variance, model_variance
        The covariance that does not hang on the PSUs, such as a prior's share; and their
        covariance if the design is ignored.
    df
        The design's degrees of freedom in their rows.
    reason
        Why they are not estimable, if they are not.
    """

    parts: list[Part]
    other_variance: Floats
    model_variance: Floats
    df: float
    reason: str | None = None


class Terms(ABC):
    """Estimates that can be added and compared. By default this is done by linearising them.

    Throughout, `weights` has a row for each sum and a column for each estimate.
    """

    @property
    @abstractmethod
    def estimate(self) -> Floats:
        """The estimates."""

    @property
    @abstractmethod
    def scales(self) -> Floats:
        """Roughly, their standard errors."""

    @property
    @abstractmethod
    def design(self) -> Design:
        """The design whose sampling error they have."""

    @property
    def has_points(self) -> bool:
        """Whether their sums may take a shape from a posterior's points."""
        return False

    @abstractmethod
    def df(self, used: Ints) -> float:
        """Give the most degrees of freedom that a sum of some of them can have."""

    @abstractmethod
    def linearised(self, weights: Floats) -> Linearised:
        """Give the errors of some sums of them."""

    def sums(self, weights: Floats, constants: Floats) -> Quantities:
        """Evaluate some sums. Each has its own working model, so none affects another."""
        values = self.totals(weights, constants)
        pairs = zip(values, weights, strict=True)
        return Quantities.concatenated([self._one(value, row) for value, row in pairs])

    def curved(self, function: Function) -> Quantities:
        """Evaluate one smooth function of the estimates, by the delta method."""
        value, gradient = self.differentiated(function)
        return self._one(value[0], gradient[0])

    def jointly(self, weights: Floats, constants: Floats) -> JointSums:
        """Give the joint distribution of some sums, for a test."""
        errors = self.linearised(weights)
        if errors.reason:
            raise InputError(f"The joint test is {errors.reason}. Merge the groups concerned.")
        covariance = sums.design_covariance(errors.parts) + errors.other_variance
        if _is_singular(covariance):
            raise InputError("The joint test is not estimable: some contrast has no variance.")
        return JointSums(self.totals(weights, constants), *sums.jointly(errors.parts, covariance))

    def covariance(self, used: Ints) -> Floats:
        """Give the design's covariance of some of the estimates."""
        errors = self.linearised(np.eye(len(self.estimate))[used])
        return sums.design_covariance(errors.parts) + errors.other_variance

    def totals(self, weights: Floats, constants: Floats) -> Floats:
        """Give the sums' estimates. One that is unknown spoils only those that use it."""
        return np.where(weights != 0, weights * self.estimate, 0).sum(axis=1) + constants

    def differentiated(self, function: Function) -> tuple[Floats, Floats]:
        """Give the values of a function of the estimates, and a row of derivatives for each."""
        unknown = np.isnan(self.estimate)
        # A stand-in for an unknown estimate shows whether the function uses it.
        centre = np.where(unknown, 0.5 + 0.25 * np.cos(np.arange(len(unknown))), self.estimate)
        steps = _STEP * np.where(self.scales > 0, self.scales, 1e-3 * np.maximum(abs(centre), 1))
        values = function(np.vstack([centre, centre + np.diag(steps), centre - np.diag(steps)]))
        above, below = np.split(values[1:], 2)
        gradients = (above - below).T / (2 * steps)
        return np.where(gradients[:, unknown].any(axis=1), np.nan, values[0]), gradients

    def _one(self, value: float, weights: Floats) -> Quantities:
        reason: str | None = "not estimable: it is a constant"
        sampling, other, model, factor, own_df, df = np.nan, 0.0, np.nan, 1.0, 1.0, np.nan
        skewness = np.zeros(1)
        if weights.any() and not (reason := (errors := self.linearised(weights[None])).reason):
            sampling = sums.design_covariance(errors.parts).item()
            other, model, df = errors.other_variance.item(), errors.model_variance.item(), errors.df
            if sampling > _CANCELLED * sum(part.covariance.item() for part in errors.parts):
                factor, own_df = (each.item() for each in sums.few_psus(errors.parts))
                skewness = sums.skewness(errors.parts)
            else:
                reason = NO_VARIANCE
        return Quantities(
            estimate=np.array([value]),
            sampling_variance=np.array([sampling]),
            other_variance=np.array([other]),
            model_variance=np.array([model]),
            small_sample_factor=np.array([factor]),
            sampling_df=np.array([min(own_df, max(self.df(np.flatnonzero(weights)), 1))]),
            sampling_skewness=skewness,
            df=np.array([float(df)]),
            reasons=[reason],
        )


@dataclass(frozen=True, eq=False)
class ParameterTerms(Terms):
    """A fit's reported parameters. Their sums keep the posterior's shape, and need no rows."""

    posterior: Posterior

    @cached_property
    @override
    def estimate(self) -> Floats:
        return self.posterior.model.report(self.posterior.sandwich.centre[None])[0]

    @cached_property
    @override
    def scales(self) -> Floats:
        return np.linalg.norm(self._gradients, axis=1)

    @property
    @override
    def design(self) -> Design:
        return adjusted_design(self.posterior)

    @property
    @override
    def has_points(self) -> bool:
        return self.posterior.has_points

    @override
    def df(self, used: Ints) -> float:
        return self.posterior.sandwich.df

    @override
    def linearised(self, weights: Floats) -> Linearised:
        return through_parameters(self.posterior, self._moves, weights @ self._gradients)

    @override
    def sums(self, weights: Floats, constants: Floats) -> Quantities:
        used, report = weights.any(axis=0), self.posterior.model.report
        chosen = weights[:, used].T
        return self.posterior.quantities(lambda theta: report(theta)[:, used] @ chosen + constants)

    @override
    def curved(self, function: Function) -> Quantities:
        return self.posterior.curved(lambda theta: function(self.posterior.model.report(theta)))

    @override
    def jointly(self, weights: Floats, constants: Floats) -> JointSums:
        sandwich, used = self.posterior.sandwich, weights.any(axis=0)
        gradients = weights[:, used] @ self._gradients[used]
        directions = gradients / np.linalg.norm(gradients, axis=1, keepdims=True)
        if np.linalg.matrix_rank(directions, rtol=1e-8) < len(weights):
            raise InputError("Some of these hypotheses follow from the others. Remove them.")
        if reason := sandwich.joint_reason(directions):
            raise InputError(f"The joint test is {reason}. Merge the levels concerned.")
        if self.posterior.adjustment != "sandwich":
            draws = self.posterior.model.report(self.posterior.adjusted.plain)
            return JointSums.of_draws(draws[:, used] @ weights[:, used].T + constants)
        return JointSums(self.totals(weights, constants), *sandwich.jointly(gradients))

    @cached_property
    def _gradients(self) -> Floats:
        return self.posterior.sandwich.gradients(self.posterior.model.report)

    @cached_property
    def _moves(self) -> Floats:
        return self.posterior.moves()


def adjusted_design(posterior: Posterior) -> Design:
    """Give a posterior's design, refusing one whose variance is not that design's own."""
    if posterior.adjustment != "sandwich":
        raise InputError(
            "This needs the design's own variance, so it takes fits with the default adjustment. "
            "Use fit.readjust('sandwich')."
        )
    return posterior.sample.design


def through_parameters(posterior: Posterior, moves: Floats, gradients: Floats) -> Linearised:
    """Give the errors that θ causes, from the rows' `moves` of z and the gradients by z."""
    sample, sandwich = posterior.sample, posterior.sandwich
    part = Part(
        design=sample.design,
        rows=sample.rows,
        values=moves @ gradients.T / sample.weights.mean(),
        jacobian=np.eye(len(gradients)),
        sandwich=sandwich,
        gradients=gradients,
    )
    moved = gradients[gradients.any(axis=1)]
    reason = next(filter(None, sandwich.reasons(moved)), None) if len(moved) else None
    other = gradients @ sandwich.other_variance @ gradients.T
    return Linearised([part], other, gradients @ gradients.T, sandwich.df, reason)


def _is_singular(covariance: Floats) -> bool:
    scale = np.sqrt(np.diag(covariance).clip(np.finfo(float).tiny))
    return bool(np.linalg.eigvalsh(covariance / scale / scale[:, None]).min() < 1e-10)
