"""Fit a mixed model to weighted, clustered rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svybayes.estimators.mixed.likelihood import variance
from svybayes.estimators.mixed.likelihood.layout import Grouping, Layout
from svybayes.estimators.mixed.likelihood.marginal import FixedPrior, MixedModel, Sites
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.likelihood.quadrature import RowLikelihood
from svybayes.estimators.mixed.weights import pairs
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.estimators.mixed.weights.response import Response
from svybayes.estimators.mixed.weights.scaling import Varying, Weights, members_of, weigh
from svybayes.estimators.mixed.weights.scheme import Weighting
from svybayes.estimators.mixed.weights.waves import Waves
from svybayes.estimators.mixed.weights.within import SelectionWithin
from svybayes.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a fit, on the standardised scale.

    Attributes
    ----------
    X, offset, weights
        The fixed columns, the offset and the survey weights.
    psus
        Each row's PSU, numbered from 0. A row that is in no cluster has one of its own.
    likelihood
        Gives the likelihood of the rows at some positions.
    terms, n_nested
        The grouping terms, as `arrange` orders them.
    waves
        Each row's wave, if the innermost groups may be those of a panel with attrition.
    """

    X: Floats
    offset: Floats
    weights: Floats
    psus: Ints
    likelihood: Callable[[Ints], RowLikelihood]
    terms: Sequence[Varying]
    n_nested: int
    waves: Waves | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted mixed model.

    Attributes
    ----------
    mode
        The mode of the likelihood from which the parameters are estimated.
    whole
        The mode of the likelihood of whole groups, which says what their effects are. It is `mode`
        unless that is pairwise.
    response
        What that mode shows of the rows that the innermost groups lost.
    blocks
        The pairs, if there are any.
    """

    rows: Rows
    weights: Weights
    mode: Mode
    whole: Mode
    response: Response
    blocks: pairs.Blocks | None = None

    @property
    def pair_share(self) -> float:
        """The pairs' share of the likelihood."""
        return 0.0 if self.blocks is None else self.blocks.share

    @cached_property
    def scores(self) -> Floats:
        """Each row's weighted score, for the orthogonal parameters of `Mode`."""
        rows, scores = self.rows, variance.divide_scores(self.mode, self._domains)
        if self.blocks is None:
            return scores
        units = Members(rows.terms[0].codes, rows.psus, rows.weights)
        return pairs.by_row(scores, self.blocks, units)

    @cached_property
    def unseen_variance(self) -> Floats:
        """The variance of the score that the design's variance of `scores` leaves out."""
        rows = self.rows
        at = slice(None) if self.blocks is None else self.blocks.fitted_rows(len(rows.X))
        total = variance.model_variance(self.mode, self._domains, rows.psus[at], self.scores[at])
        if sampled := [term for term in rows.terms if term.sampled]:
            # A sampled group may have rows in several PSUs, as when a panel's member moves.
            outermost = min(sampled, key=lambda term: term.n_groups)
            units = Members(outermost.codes, rows.psus, rows.weights)
            between = variance.between_psus(self.scores, units)
            inverse = np.linalg.inv(root := np.linalg.cholesky(self.mode.curvature))
            values, vectors = np.linalg.eigh(inverse @ between @ inverse.T)
            positive = root @ vectors * np.sqrt(np.maximum(values, 0))
            total += positive @ positive.T
        return total

    @property
    def _domains(self) -> list[bool]:
        return [not term.sampled for term in self.rows.terms]


def solve_mixed(
    rows: Rows,
    prior: FixedPrior,
    coefficients: Floats,
    auxiliary: Floats,
    smoothing: Floats,
    weighting: Weighting,
    pair_share: float | None = None,
) -> Solution:
    """Find the mode, starting from that of a single-level fit, with its positive values as logs.

    `pair_share` repeats the choice of an earlier fit.
    """
    terms, likelihood = rows.terms, rows.likelihood(np.arange(len(rows.X)))
    parts = [auxiliary]
    for term in terms:
        parts.append(np.zeros(term.covariance.n_parameters))
        parts[-1][: term.covariance.width] = -1.0
    start = np.concatenate([*parts, smoothing])

    def weighted(weights: Weights) -> MixedModel:
        groupings = [
            Grouping(term.codes, term.Z, term.covariance, own)
            for term, own in zip(terms, weights.groups, strict=True)
        ]
        layout = Layout(rows.X, groupings, rows.n_nested)
        return MixedModel(layout, likelihood, weights.rows, rows.offset, len(auxiliary), prior)

    weights = weigh(terms, rows.n_nested, rows.weights, rows.psus)
    if weighting == "unit":
        ones = [np.ones(term.n_groups) for term in terms]
        weights = replace(weights, rows=rows.weights / rows.weights.mean(), groups=ones)
    model = weighted(weights)
    sites = model.sites_at(rows.X @ coefficients + rows.offset, auxiliary)
    if weighting != "unit" and (residuals := _residuals(rows, model, start, sites)):
        weights = weigh(terms, rows.n_nested, rows.weights, rows.psus, residuals)
        model = weighted(weights)
    mode = Mode.found_from(model, start, sites)
    response = Response(mode, terms[0], rows.weights, weights.inherited, rows.waves)
    whole, within = Solution(rows, weights, mode, mode, response), SelectionWithin(mode)
    if not terms[0].sampled:
        return whole
    if pair_share is None and weighting == "auto":
        by_outcomes = within.pair_share(has_group_weights=terms[0].stated is not None)
        pair_share = max(by_outcomes, response.pair_share)
    elif pair_share is None:
        pair_share = float(weighting == "pairwise")
    return _pairwise(whole, within, pair_share) if pair_share else whole


def _residuals(rows: Rows, model: MixedModel, start: Floats, sites: Sites) -> list[Floats]:
    """Give the residuals of each term's units in a rough fit, if any domain's are clustered."""
    terms, sizes = rows.terms, [model.weights, *(t.weights for t in model.layout.nested)]
    inside = [k if k < rows.n_nested else 0 for k in range(len(terms))]
    units = (members_of(terms, k, rows.n_nested, rows.psus, sizes[i]) for k, i in enumerate(inside))
    if not any(not t.sampled and each.is_clustered for t, each in zip(terms, units, strict=True)):
        return []
    state = model.solve(start, sites, 0.01)
    return [state.effects[i - 1][:, 0, 0] if i else state.rows.score for i in inside]


def _pairwise(whole: Solution, within: SelectionWithin, share: float) -> Solution:
    """Fit again, with a `share` of the likelihood from pairs of rows."""
    rows, mode, state = whole.rows, whole.mode, whole.mode.state
    blocks = pairs.pair_up(within, whole.response, share)
    layout, weights = pairs.paired_layout(mode, blocks)
    at = blocks.fitted_rows(len(rows.X))
    model = MixedModel(
        layout,
        rows.likelihood(at),
        weights,
        rows.offset[at],
        mode.model.n_auxiliary,
        mode.model.prior,
    )
    sites = Sites(state.sites.curvature[at], state.sites.pull[at], np.zeros(len(at)))
    return replace(whole, mode=Mode.found_from(model, state.hyperparameters, sites), blocks=blocks)
