"""Averages over the population of what a model fits, with the design's variance of each.

Such an average is uncertain because θ is, and because the rows that it averages over are a
sample. Both parts are counted, with their covariance (Graubard and Korn's linearisation).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array, hstack

from svybayes.adjust import Function, Quantities, Unsupported, sums
from svybayes.adjust.means import CellMeans, correct_each
from svybayes.adjust.points import followed
from svybayes.adjust.sums import Part
from svybayes.answers.terms import (
    ENDLESS_DF,
    JointSums,
    Linearised,
    Terms,
    adjusted_design,
    through_parameters,
)
from svybayes.answers.thinned import thin
from svybayes.inference.posterior import Posterior
from svybayes.models.links import IDENTITY, Link
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.grouping import dense, members

_AT_ONCE, _VALUES_AT_ONCE = 32, 500_000  # columns of the rows' influences, and numbers in them
_CANCELLED = 1e-6  # of the variance that comes through θ


@dataclass(frozen=True, eq=False)
class Averaging:
    """A posterior, and the groups of its rows that are averaged over; −1 marks a row in none."""

    posterior: Posterior
    codes: Ints

    @cached_property
    def moves(self) -> Floats:
        """How far each row moves z, for each unit of its weight."""
        return self.posterior.moves()

    @cached_property
    def sizes(self) -> Floats:
        """Each group's total weight."""
        return np.bincount(self.codes + 1, self.posterior.sample.weights)[1:].astype(np.float64)

    @cached_property
    def shares(self) -> csr_array:
        """Each row's share of each group's weight, with a row for each group."""
        inside, weights = np.flatnonzero(self.codes >= 0), self.posterior.sample.weights
        own, shape = self.codes[inside], (self.codes.max() + 1, len(self.codes))
        shares = weights[inside] / self.sizes[own]
        return csr_array((shares, (own, inside)), shape)

    @cached_property
    def thinned(self) -> tuple[Ints, csr_array]:
        """A few rows that stand for each group, and their shares of it."""
        return thin(self.shares, self._predictor)

    def means(self, values: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """Give each group's means of some columns, and their gradients by z, given those by θ."""
        means = (self.shares @ values).ravel()
        return means, gradients.reshape(len(means), -1) @ self.posterior.sandwich.root

    @cached_property
    def few_psus(self) -> list[tuple[float, float]]:
        """Each group's factor and degrees of freedom for few PSUs, in a mean over its predictors.

        The linear predictor stands for whatever is averaged, so that they are found only once.
        """
        sample, count = self.posterior.sample, int(self.codes.max()) + 1
        found, models = [(1.0, 1.0)] * count, {}
        for group, own in enumerate(members(self.codes + 1, count + 1)[1:]):
            if len(own) < 2:
                continue
            values, weights = self._predictor[own], sample.weights[own]
            values = values if np.ptp(values) else np.cos(own)
            residuals = values - weights @ values / weights.sum()
            models[group] = CellMeans(sample.rows[own], 0 * own, residuals, np.ones(len(own)))
        if models:
            slopes = [np.ones(1)] * len(models)
            corrections = correct_each(list(models.values()), slopes, sample.design, sample.df)
            for group, correction in zip(models, corrections, strict=True):
                found[group] = correction.factor, correction.df
        return found

    @cached_property
    def _predictor(self) -> Floats:
        model, centre = self.posterior.regression, self.posterior.sandwich.centre
        return model.eta(centre[None], model.matrices(self.posterior.sample.columns))[0, :, 0]


@dataclass(frozen=True, eq=False, kw_only=True)
class Averages(Terms):
    """Some averages, in one imputation.

    Attributes
    ----------
    averaging, groups
        What they are of, and the group that each is over.
    values, gradients
        Their estimates, and their gradients by z.
    direct
        How each row of the fit moves each other than through θ, for each unit of its weight.
    baseline
        If the model has more unknowns than θ, as Cox's has: a root of the covariance that those
        give the averages when the design is ignored.
    at
        Gives them at each row of a matrix of θ. Without it they are taken to be linear in θ.
    departures
        How far from normal each is, or either of its two terms, even if θ is normal.
    reasons
        Why each is not estimable, besides any reason that θ gives.
    """

    averaging: Averaging
    groups: Ints
    values: Floats
    gradients: Floats
    direct: Floats | csc_array
    baseline: Floats | None = None
    at: Function | None = None
    departures: Floats | float = 0.0
    reasons: list[str | None]

    @classmethod
    def of_rows(
        cls, averaging: Averaging, values: Floats, gradients: Floats, at: Function | None = None
    ) -> "Averages":
        """Average each column of the rows' values by group, given the means' gradients by θ."""
        width = values.shape[1]
        means, gradients = averaging.means(values, gradients)
        means, shares = means.reshape(-1, width), averaging.shares
        # A row moves its own group's mean by its deviation, over the group's total weight.
        rows, counts = shares.indices, np.diff(shares.indptr)
        deviations = values[rows] - np.repeat(means, counts, axis=0)
        deviations /= np.repeat(averaging.sizes, counts)[:, None]
        by_category = [
            csc_array((each, rows, shares.indptr), (len(values), len(means)))
            for each in deviations.T
        ]
        order = np.arange(means.size).reshape(width, -1).T.ravel()
        direct = hstack(by_category, format="csc")[:, order] if width > 1 else by_category[0]
        return cls(
            averaging=averaging,
            groups=np.repeat(np.arange(len(means)), width),
            values=means.ravel(),
            gradients=gradients,
            direct=direct,
            at=at,
            reasons=[None] * means.size,
        )

    @classmethod
    def joined(cls, parts: Sequence["Averages"]) -> "Averages":
        """Put together averages that are of the same groups."""
        roots = [each.baseline for each in parts if each.baseline is not None]
        functions = [each.at for each in parts if each.at is not None]

        def at(theta: Floats) -> Floats:
            return np.hstack([each(theta) for each in functions])

        return cls(
            averaging=parts[0].averaging,
            groups=np.concatenate([each.groups for each in parts]),
            values=np.concatenate([each.values for each in parts]),
            gradients=np.vstack([each.gradients for each in parts]),
            direct=hstack([csc_array(each.direct) for each in parts], format="csc"),
            baseline=np.vstack(roots) if roots else None,
            at=at if len(functions) == len(parts) else None,
            departures=np.concatenate([each.departures + 0 * each.groups for each in parts]),
            reasons=[reason for each in parts for reason in each.reasons],
        )

    def complements(self) -> "Averages":
        """Give 1 less each."""
        at = self.at
        return replace(
            self,
            values=1 - self.values,
            gradients=-self.gradients,
            direct=-self.direct,
            at=None if at is None else lambda theta: 1 - at(theta),
        )

    def withheld_beyond(self, shifts: Floats) -> "Averages":
        """Withhold those that one separated row could shift by over a standard error.

        Such a row's fitted value is so near its limit that its variance is falsely small.
        """
        if not shifts.any():
            return self
        apart = shifts**2 > replace(self, at=None).quantities(IDENTITY).design_variance
        return replace(self, reasons=[Unsupported.SEPARATION if each else None for each in apart])

    @property
    @override
    def estimate(self) -> Floats:
        return self.values

    @property
    @override
    def scales(self) -> Floats:
        return np.linalg.norm(self.gradients, axis=1)

    @property
    @override
    def design(self) -> Design:
        return adjusted_design(self.averaging.posterior)

    @property
    @override
    def has_points(self) -> bool:
        return self.averaging.posterior.has_points

    @override
    def df(self, used: Ints) -> float:
        return self.averaging.posterior.sandwich.df

    @override
    def linearised(self, weights: Floats) -> Linearised:
        averaging, used = self.averaging, np.flatnonzero(weights.any(axis=0))
        weights = weights[:, used]
        found = through_parameters(
            averaging.posterior, averaging.moves, weights @ self.gradients[used]
        )
        (first,), parts = found.parts, list(found.parts)
        for group in np.unique(self.groups[used]):
            own = self.groups[used] == group
            if (values := dense(self.direct[:, used[own]]) @ weights[:, own].T).any():
                factor, df = averaging.few_psus[group]
                part = Part(
                    design=first.design, rows=first.rows, values=values, jacobian=first.jacobian
                )
                parts.append(replace(part, small_sample_factor=factor, df=df))
        root = weights[:, :0] if self.baseline is None else weights @ self.baseline[used]
        return replace(
            found,
            parts=parts,
            model_variance=found.model_variance + root @ root.T,
            reason=next(filter(None, (self.reasons[k] for k in used)), found.reason),
        )

    @override
    def sums(self, weights: Floats, constants: Floats) -> Quantities:
        return self.quantities(IDENTITY, csc_array(weights), constants)

    @override
    def curved(self, function: Function) -> Quantities:
        found = super().curved(function)
        if self.averaging.posterior.adjustment == "sandwich" or found.reasons[0]:
            return found
        # The function's tangent is a sum, and sums follow the fit's adjustment.
        value, gradient = self.differentiated(function)
        return self.sums(gradient, value - self.totals(gradient, np.zeros(1)))

    @override
    def jointly(self, weights: Floats, constants: Floats) -> JointSums:
        found, posterior = super().jointly(weights, constants), self.averaging.posterior
        if self.baseline is not None and posterior.adjustment == "none":
            return JointSums(found.estimate, self.linearised(weights).model_variance, ENDLESS_DF)
        if self.baseline is not None or posterior.adjustment == "sandwich":
            return found
        used = np.flatnonzero(weights.any(axis=0))
        values = self._values_at(posterior.adjusted.plain)
        return JointSums.of_draws(values[:, used] @ weights[:, used].T + constants)

    def quantities(
        self, link: Link, weights: csc_array | None = None, constants: Floats | float = 0
    ) -> Quantities:
        """Give the averages, or some sums of them, with their intervals on a link's scale."""
        posterior, count = self.averaging.posterior, len(self.values)
        chosen = (eye_array(count) if weights is None else weights).tocsr()
        linked = link(chosen @ self.values + constants)
        slopes, gradients = np.exp(link.log_slope(linked)), chosen @ self.gradients
        with np.errstate(divide="ignore", invalid="ignore"):
            on_scale = gradients.T / slopes

            def linear(theta: Floats) -> Floats:
                return linked + posterior.sandwich.whiten(theta) @ on_scale

            def exact(theta: Floats) -> Floats:
                if self.at is None:
                    return linear(theta)
                return link((chosen @ self.at(theta).T).T + constants)

            # What comes through θ has the posterior's own shape.
            found = posterior.quantities(linear, link, exact=exact, bent=self._bent(chosen, link))
        variance, factor, df = self._sampling(chosen)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance /= slopes**2
        # In a group whose outcome is constant, the errors in θ and in the covariates cancel.
        cancelled = variance <= _CANCELLED * found.sampling_variance
        # One that θ does not move is estimable whatever θ's own troubles.
        moved = zip(found.reasons, gradients.any(axis=1), strict=True)
        of_theta = [reason if is_moved else None for reason, is_moved in moved]
        reasons = [
            next(filter(None, (self.reasons[k] for k in used)), None)
            or through_theta
            or (Unsupported.NO_VARIATION if flat else None)
            for used, through_theta, flat in zip(
                np.split(chosen.indices, chosen.indptr[1:-1]), of_theta, cancelled, strict=True
            )
        ]
        found = replace(found, sampling_variance=variance, reasons=reasons, plug_in=True)
        if self.baseline is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                own = np.sum((chosen @ self.baseline) ** 2, axis=1) / slopes**2
            # The draws of θ say nothing of this part, so the distribution is in closed form.
            found = replace(found, drawn=None, shape=None, unadjusted=None)
            found = replace(found, model_variance=found.model_variance + own)
        elif posterior.adjustment != "sandwich":
            return found
        elif found.shape is not None:  # Stan's draws give the estimate that any other points do
            found = replace(found, shape=replace(found.shape, are_draws=False))
        return replace(found, small_sample_factor=factor, sampling_df=np.minimum(df, found.df))

    def _bent(self, chosen: csr_array, link: Link) -> Floats | None:
        """Tell how far each sum must follow its terms' own curves, which a link would have done."""
        if link != IDENTITY or self.at is None or not np.any(shares := followed(self.departures)):
            return None
        return np.asarray(
            dense(csr_array(chosen.astype(bool).multiply(shares)).max(axis=1))
        ).ravel()

    def _values_at(self, theta: Floats) -> Floats:
        if self.at is not None:
            return self.at(theta)
        return self.values + self.averaging.posterior.sandwich.whiten(theta) @ self.gradients.T

    def _sampling(self, weights: csr_array) -> Floats:
        """Give rows of some sums' sampling variances, and of their factors and df for few PSUs."""
        groups, starts = self.groups[weights.indices], weights.indptr[:-1]
        first, last = np.minimum.reduceat(groups, starts), np.maximum.reduceat(groups, starts)
        # The sums that are each over one group go together, and the others by their first group.
        kinds = np.where(first == last, -1, first)
        at_once = int(np.clip(_VALUES_AT_ONCE // len(self.averaging.codes), 1, _AT_ONCE))
        found = np.empty((3, len(kinds)))
        for alike in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
            for run in np.split(alike, range(at_once, len(alike), at_once)):
                if kinds[run[0]] < 0:
                    parts = self._parts_within(first[run], weights[run])
                else:
                    parts = self.linearised(weights[run].toarray()).parts
                found[:, run] = np.diag(sums.design_covariance(parts)), *sums.few_psus(parts)
        return found

    def _parts_within(self, groups: Ints, weights: csr_array) -> list[Part]:
        """Give the errors of sums that are each over one of these `groups`, to be taken singly."""
        averaging = self.averaging
        gradients = weights @ self.gradients
        (first,) = through_parameters(averaging.posterior, averaging.moves, gradients).parts
        values = np.ascontiguousarray(dense(self.direct @ weights.T))
        factors, dfs = np.transpose([averaging.few_psus[group] for group in groups])
        direct = Part(design=first.design, rows=first.rows, values=values, jacobian=first.jacobian)
        return [first, replace(direct, small_sample_factor=factors, df=dfs)]
