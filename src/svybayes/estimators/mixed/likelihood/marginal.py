"""A weighted mixed model's log density, with its effects and coefficients integrated out.

The integral is the Gaussian variational bound of Ormerod and Wand, with weights: the largest value,
over normal distributions q, of

    Σ_j w_j E_q log p(y_j | η_j)  +  Σ_g w_g E_q log [p(u_g) / q(u_g | later effects)].

For a Gaussian outcome it is exact, and is Σ_g w_g log ∫ Π_j p(y_j | u)^(w_j / w_g) p(u) du at every
nested level. For others, the innermost term is corrected by adaptive quadrature where it matters.
Being a maximum over q, its gradient needs no derivative of q.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError
from scipy.linalg.lapack import dtrtri

from svybayes.errors import ConvergenceError
from svybayes.estimators.mixed.likelihood.factor import Factor
from svybayes.estimators.mixed.likelihood.layout import Layout
from svybayes.estimators.mixed.likelihood.quadrature import (
    GROUP_NODES,
    Averages,
    RowLikelihood,
    Skew,
    average,
    skew,
)
from svybayes.estimators.mixed.likelihood.spread import Spread, spread_of
from svybayes.models.priors import ScalePrior
from svybayes.numerics.arrays import Bools, Floats

_MAX_STEPS = 300
_ROW_NODES = (2, 3, 5, 7, 11, 17, 25)
_NEGLIGIBLE = 0.03  # in standard errors


class WeighedPrior(NamedTuple):
    """A scale's stated prior, and its weight beside the likelihood, which is the design effect."""

    prior: ScalePrior
    weight: float


@dataclass(frozen=True, eq=False)
class FixedPrior:
    """The coefficients' normal prior, the splines' penalties, and any stated prior of a scale.

    Attributes
    ----------
    location, precision
        The normal part.
    penalised
        For each spline, which coefficients are independent normals of unknown precision.
    shape, rate
        The gamma prior of each such precision.
    scales
        The priors that replace the default, by their place among the hyperparameters.
    """

    location: Floats
    precision: Floats
    penalised: Bools
    shape: Floats | float = 1.0
    rate: Floats | float = 1.0
    scales: Mapping[int, WeighedPrior] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Sites:
    """Each row's log-likelihood as the parabola ``pull × η − curvature × η²/2``.

    `skew` is added to the pull on everything but the innermost effects.
    """

    curvature: Floats
    pull: Floats
    skew: Floats

    @classmethod
    def matching(cls, rows: Averages, eta: Floats, skew: Floats) -> "Sites":
        """Give the parabolas that have the rows' slopes and curvatures at `eta`."""
        curvature = np.maximum(rows.curvature, 0)
        return cls(curvature, rows.score + curvature * eta, skew)

    def towards(self, other: "Sites", share: float) -> "Sites":
        """Move part of the way to other sites."""
        if share == 1:
            return other
        return Sites(
            self.curvature + share * (other.curvature - self.curvature),
            self.pull + share * (other.pull - self.pull),
            self.skew + share * (other.skew - self.skew),
        )


@dataclass(frozen=True, eq=False)
class State:
    """The distribution of the effects and coefficients, given the hyperparameters.

    It is one step from the sites `origin`, and is the answer if its own `sites` are the same.
    """

    model: "MixedModel"
    hyperparameters: Floats
    origin: Sites
    precisions: list[Floats]
    factor: Factor
    effects: list[Floats]
    coefficients: Floats
    spread: Spread
    eta: Floats
    rows: Averages
    skew: Skew | None

    @cached_property
    def sites(self) -> Sites:
        """The parabolas that match the rows' log-likelihoods here."""
        tilt = np.zeros(len(self.eta)) if self.skew is None else self.skew.scores[:, 0]
        return Sites.matching(self.rows, self.eta - self.model.offset, tilt)

    @cached_property
    def distance(self) -> float:
        """How far its `sites` are from its `origin`, relative to their size."""
        old, new, weights = self.origin, self.sites, self.model.weights
        change = new.curvature - old.curvature
        score = new.pull - old.pull - change * (self.eta - self.model.offset)
        total = weights @ new.curvature
        by_score = weights @ (np.abs(score) + np.abs(new.skew - old.skew))
        return float(weights @ np.abs(change) / total + by_score / np.sqrt(total * weights.sum()))

    @cached_property
    def group_values(self) -> list[Floats]:
        """Each group's unweighted part of the log density, beyond that of its rows."""
        values = []
        parts = zip(self.precisions, self._squares, self._entropies[0], strict=True)
        for precision, squares, entropy in parts:
            fit = squares.reshape(len(squares), -1) @ precision.ravel()
            values.append(entropy + (np.linalg.slogdet(precision)[1] + len(precision) - fit) / 2)
        if self.skew is not None:
            values[0] = values[0] + self.skew.value
        return values

    @cached_property
    def log_density(self) -> float:
        """The log density of the hyperparameters, up to a constant."""
        model, prior, smoothing = self.model, self.model.prior, self._smoothing
        gap = self.coefficients - prior.location
        squares = np.vdot(prior.precision, np.outer(gap, gap) + self.spread.coefficients)
        splines = self._spline_shapes @ smoothing - self._spline_rates @ np.exp(smoothing)
        fixed = self._entropies[1] - squares / 2 + splines
        groups = zip(model.layout.terms, self.group_values, strict=True)
        return float(
            model.weights @ self.rows.value
            + sum(term.weights @ values for term, values in groups)
            + model.fixed_weight * fixed
            + model.prior_weights @ self._log_priors[0]
        )

    @cached_property
    def gradient(self) -> Floats:
        """The gradient of `log_density`."""
        model, by_auxiliary = self.model, self.rows.by_auxiliary
        if self.skew is not None:
            by_auxiliary = by_auxiliary + self.skew.scores[:, 1:]
        parts = [model.weights @ by_auxiliary]
        for k, (term, place) in enumerate(zip(model.layout.terms, model.places, strict=True)):
            squares = (self._squares[k].T @ term.weights).T
            if self.skew is not None and not k:
                squares += self.skew.squares
            values = self.hyperparameters[place]
            parts.append(term.covariance.gradient(values, squares, term.weights.sum()))
        by_smoothing = self._spline_shapes - self._spline_rates * np.exp(self._smoothing)
        reported = np.concatenate(parts) + model.prior_weights * self._log_priors[1]
        return np.append(reported, model.fixed_weight * by_smoothing)

    def reliabilities(self, k: int) -> Floats:
        """Give the share of each effect's variance that the rows explain, by group of term `k`."""
        variances = np.diagonal(self.spread.effects[k], axis1=1, axis2=2)
        return np.asarray(1 - variances * np.diag(self.precisions[k]))

    @cached_property
    def _log_priors(self) -> tuple[Floats, Floats]:
        return self.model.log_priors(self.hyperparameters)

    @cached_property
    def _squares(self) -> list[Floats]:
        return [u * u.mT + v for u, v in zip(self.effects, self.spread.effects, strict=True)]

    @cached_property
    def _entropies(self) -> tuple[list[Floats], float]:
        return self.factor.entropies()

    @property
    def _smoothing(self) -> Floats:
        return self.hyperparameters[self.model.n_reported :]

    @property
    def _spline_shapes(self) -> Floats:
        return np.asarray(self.model.prior.shape + self.model.prior.penalised.sum(axis=1) / 2)

    @property
    def _spline_rates(self) -> Floats:
        squares = self.coefficients**2 + np.diag(self.spread.coefficients)
        return np.asarray(self.model.prior.rate + self.model.prior.penalised @ squares / 2)


@dataclass(frozen=True, eq=False)
class MixedModel:
    """A weighted likelihood with normal effects.

    Its hyperparameters are the `n_auxiliary` logs of the family's parameters, each term's
    covariance parameters, and the logs of the splines' precisions.

    Attributes
    ----------
    nodes, group_nodes
        The quadrature's nodes for a row and for a group's effect, which `refined` raises as needed.
        Two for a row are exact for a Gaussian outcome. With none for a group, skew is left out.
    """

    layout: Layout
    likelihood: RowLikelihood
    weights: Floats
    offset: Floats
    n_auxiliary: int
    prior: FixedPrior
    nodes: int = 2
    group_nodes: int = 0

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's parameters are among the hyperparameters."""
        counts = [term.covariance.n_parameters for term in self.layout.terms]
        ends = (self.n_auxiliary + np.cumsum(counts)).tolist()
        return [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]

    @property
    def n_reported(self) -> int:
        """The number of hyperparameters, without the splines'."""
        return int(self.places[-1].stop)

    @cached_property
    def fixed_weight(self) -> float:
        """The weight of the coefficients' density.

        It is the least of the terms', so that integrating them out takes no more than one degree of
        freedom each from any term, as in restricted maximum likelihood.
        """
        return min(term.typical_weight for term in self.layout.terms)

    @cached_property
    def prior_weights(self) -> Floats:
        """The weight of each hyperparameter's prior, which is that of the data about it."""
        terms, weights = self.layout.terms, np.zeros(self.n_reported)
        weights[: self.n_auxiliary] = terms[0].typical_weight
        for term, place in zip(terms, self.places, strict=True):
            weights[place] = term.typical_weight
        for position, stated in self.prior.scales.items():
            weights[position] = stated.weight
        return weights

    @cached_property
    def is_log(self) -> Bools:
        """Which of those hyperparameters are logarithms. The others stand for correlations."""
        found = np.ones(self.n_reported, dtype=bool)
        for term, place in zip(self.layout.terms, self.places, strict=True):
            found[place][term.width :] = False
        return found

    def log_priors(self, hyperparameters: Floats) -> tuple[Floats, Floats]:
        """Give each one's unweighted log prior and its derivative, leaving out the splines'."""
        logs = hyperparameters[..., : self.n_auxiliary]
        parts = [(logs - np.exp(logs), 1 - np.exp(logs))] + [
            term.covariance.log_prior(hyperparameters[..., place])
            for term, place in zip(self.layout.terms, self.places, strict=True)
        ]
        values, slopes = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        for position, (prior, _) in self.prior.scales.items():
            values[..., position] = prior.log_density(hyperparameters[..., position])
            slopes[..., position] = prior.derivatives(hyperparameters[..., position])[0]
        return values, slopes

    def fixed_precision(self, hyperparameters: Floats) -> Floats:
        """Give the coefficients' weighted prior precision, with the splines' penalties."""
        penalty = np.exp(hyperparameters[self.n_reported :]) @ self.prior.penalised
        return np.asarray(self.fixed_weight * (self.prior.precision + np.diag(penalty)))

    def sites_at(self, eta: Floats, auxiliary: Floats) -> Sites:
        """Give the sites from which to start, at a linear predictor."""
        rows = average(self.likelihood, auxiliary, eta, np.full(len(eta), 1e-6), 2)
        return Sites.matching(rows, eta - self.offset, np.zeros(len(eta)))

    def solve(
        self,
        hyperparameters: Floats,
        start: "State | Sites",
        tolerance: float,
        earlier: State | None = None,
    ) -> State:
        """Integrate out the effects and coefficients, starting from a nearby state.

        The sites are updated until they move by less than `tolerance`, relative to their size. An
        `earlier` state shows how they change with the hyperparameters, which saves updates.
        """
        with np.errstate(over="ignore", invalid="ignore", divide="ignore", under="ignore"):
            sites = (
                start if isinstance(start, Sites) else self._moved(start, hyperparameters, earlier)
            )
            state, share, last = self._state(hyperparameters, sites), 1.0, np.inf
            for _ in range(_MAX_STEPS):
                if state is None or share < 1e-6:
                    break
                if (distance := state.distance) < tolerance:
                    return state
                # The updates can swing to and fro when the effects are large.
                share = max(share / 2, 0.1) if distance > 0.7 * last else min(1.2 * share, 1)
                while share >= 1e-6:
                    found = self._state(hyperparameters, state.origin.towards(state.sites, share))
                    if found is not None and (
                        distance < 0.01 or found.log_density > state.log_density - 1
                    ):
                        state, last = found, distance
                        break
                    share /= 3
        raise ConvergenceError(
            "The group effects could not be integrated out, as when the outcome hardly ever varies "
            "within a group. Simplify the model, or fit one row for each group."
        )

    def refined(self, state: State) -> "MixedModel":
        """Return the model with the cheapest quadrature that is accurate near `state`."""
        auxiliary, variance = state.hyperparameters[: self.n_auxiliary], state.spread.rows
        inner, rows, nodes = self.layout.terms[0], state.rows, self.nodes
        scale = np.sqrt(self.weights**2 @ state.sites.curvature)
        for finer in (count for count in _ROW_NODES if count > self.nodes):
            better = average(self.likelihood, auxiliary, state.eta, variance, finer)
            by_mean = self.weights @ np.abs(better.score - rows.score) / scale
            by_variance = self.weights @ (np.abs(better.curvature - rows.curvature) * variance)
            if max(by_mean, by_variance / np.linalg.norm(inner.weights)) < _NEGLIGIBLE:
                break
            rows, nodes = better, finer
        group_nodes = self._group_nodes(state) if nodes > 2 else 0
        if (nodes, group_nodes) == (self.nodes, self.group_nodes):
            return self
        return replace(self, nodes=nodes, group_nodes=group_nodes)

    def _group_nodes(self, state: State) -> int:
        """Give the fewest nodes, from those in use, that do the work of the most."""
        inner, auxiliary = self.layout.terms[0], state.hyperparameters[: self.n_auxiliary]
        counts = [each for each in GROUP_NODES.get(inner.width, ()) if each >= self.group_nodes]
        if not counts or counts[0] == self.group_nodes:
            return self.group_nodes
        at = (auxiliary, state.eta, state.factor, state.effects, state.precisions)
        chosen, best = counts[0], self._skew(*at, counts[0]).value
        # The gain grows as about the sixth power of the effects' standard deviation.
        negligible = _NEGLIGIBLE * np.linalg.norm(inner.weights) / 6
        if not self.group_nodes and not inner.weights @ best > negligible:
            return 0
        # A rule's error grows as about the tenth, and it must serve two standard errors further up.
        information = 2 * inner.weights @ state.reliabilities(0) ** 2 / inner.typical_weight
        allowed = negligible * min(np.exp(-20 / np.sqrt(information.min())), 0.1)
        for count in counts[1:]:
            if not inner.weights @ np.abs(self._skew(*at, count).value - best) < allowed:
                break
            chosen = count
        return chosen

    def _moved(self, state: State, hyperparameters: Floats, earlier: State | None) -> Sites:
        """Predict the sites at other hyperparameters, along the line from an `earlier` state."""
        auxiliary, eta, variance = hyperparameters[: self.n_auxiliary], state.eta, state.spread.rows
        tilt = state.sites.skew
        # Two nodes are used where the sites depend on little but the family's parameters.
        if earlier is not None and self.nodes > 2:
            line = state.hyperparameters - earlier.hyperparameters
            along = (hyperparameters - state.hyperparameters) @ line / (line @ line + 1e-12)
            along = np.clip(along, -1, 1.5)
            eta = eta + along * (eta - earlier.eta)
            variance = np.maximum(
                variance + along * (variance - earlier.spread.rows), variance / 10
            )
            tilt = tilt + along * (tilt - earlier.sites.skew)
        elif np.array_equal(auxiliary, state.hyperparameters[: self.n_auxiliary]):
            return state.sites
        rows = average(self.likelihood, auxiliary, eta, variance, self.nodes)
        return Sites.matching(rows, eta - self.offset, tilt)

    def _state(self, hyperparameters: Floats, sites: Sites) -> State | None:
        """Take one step from some sites, or return None if the likelihood overflows."""
        layout, prior, auxiliary = self.layout, self.prior, hyperparameters[: self.n_auxiliary]
        precisions = []
        for term, place in zip(layout.terms, self.places, strict=True):
            inverse = dtrtri(term.covariance.root(hyperparameters[place]), lower=1)[0]
            precisions.append(inverse.T @ inverse)
        curvature, fixed = self.weights * sites.curvature, self.fixed_precision(hyperparameters)
        try:
            factor = Factor(layout, curvature, precisions, fixed, self.fixed_weight)
        except LinAlgError:
            return None
        pull = self.weights * sites.pull
        outer = pull + self.weights * sites.skew if self.group_nodes else pull
        prior_pull = self.fixed_weight * prior.precision @ prior.location
        effects, coefficients = factor.backward(*factor.forward(pull, outer, prior_pull))
        eta, spread = layout.predictor(effects, coefficients)[:, 0] + self.offset, spread_of(factor)
        rows = average(self.likelihood, auxiliary, eta, spread.rows, self.nodes)
        gain = None
        if self.group_nodes:
            gain = self._skew(auxiliary, eta, factor, effects, precisions, self.group_nodes)
        if not np.isfinite(rows.value.sum() + rows.curvature.sum()):
            return None
        beta = coefficients[:, 0]
        return State(
            self, hyperparameters, sites, precisions, factor, effects, beta, spread, eta, rows, gain
        )

    def _skew(
        self,
        auxiliary: Floats,
        eta: Floats,
        factor: Factor,
        effects: list[Floats],
        precisions: list[Floats],
        count: int,
    ) -> Skew:
        inner, normal = self.layout.terms[0], (effects[0], factor.inner_root())
        return skew(
            self.likelihood, auxiliary, eta, self.weights, inner, normal, precisions[0], count
        )
