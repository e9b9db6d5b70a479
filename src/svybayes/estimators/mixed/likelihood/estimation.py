"""Fit a mixed model to weighted, clustered rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from svybayes.estimators.mixed.likelihood import pairs, variance
from svybayes.estimators.mixed.likelihood.clustering import Members
from svybayes.estimators.mixed.likelihood.layout import Grouping, Layout
from svybayes.estimators.mixed.likelihood.marginal import FixedPrior, MixedModel, Sites
from svybayes.estimators.mixed.likelihood.mode import Mode, find_mode
from svybayes.estimators.mixed.likelihood.quadrature import RowLikelihood
from svybayes.estimators.mixed.likelihood.weights import Varying, Weights, members_of, weigh
from svybayes.numerics.arrays import Floats, Ints

type Weighting = Literal["auto", "double", "unit", "pairwise"]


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
    """

    X: Floats
    offset: Floats
    weights: Floats
    psus: Ints
    likelihood: Callable[[Ints], RowLikelihood]
    terms: Sequence[Varying]
    n_nested: int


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
    blocks
        The pairs, if there are any.
    """

    rows: Rows
    weights: Weights
    mode: Mode
    whole: Mode
    blocks: pairs.Blocks | None = None

    @cached_property
    def scores(self) -> Floats:
        """Each row's weighted score, for the orthogonal parameters of `Mode`."""
        scores = variance.divide_scores(self.mode, self._modelled)
        return scores if self.blocks is None else pairs.by_row(scores, self.blocks, self._units)

    @cached_property
    def unseen_variance(self) -> Floats:
        """The variance of the score that the design's variance of `scores` leaves out."""
        rows, modelled = self.rows, self._modelled
        at = slice(None) if self.blocks is None else self.blocks.rows
        total = variance.model_variance(self.mode, modelled, rows.psus[at])
        # The outermost groups that are left to the design hold all the others.
        if counted := [k for k in range(len(modelled)) if not modelled[k]]:
            coarsest = min((rows.terms[k] for k in counted), key=lambda term: term.n_groups)
            units = Members(coarsest.codes, rows.psus, rows.weights)
            # The leverage of sampled groups is left to the correction for few PSUs.
            jackknife = partial(variance.jackknifed, self.mode, coarsest.codes[at])
            between = variance.between_psus(
                self.scores, units, None if coarsest.sampled else jackknife
            )
            inverse = np.linalg.inv(root := np.linalg.cholesky(self.mode.curvature))
            values, vectors = np.linalg.eigh(inverse @ between @ inverse.T)
            positive = root @ vectors * np.sqrt(np.maximum(values, 0))
            total += positive @ positive.T
        return total

    @property
    def _modelled(self) -> list[bool]:
        """Which terms are domains. A model's variance does not hold for a composite likelihood."""
        domains = [not term.sampled for term in self.rows.terms]
        return [domains[0] and self.blocks is None, *domains[1:]]

    @property
    def _units(self) -> Members:
        return selected_units(self.rows)


def selected_units(rows: Rows) -> Members:
    """Give the innermost groups' rows, in cells that were selected independently of each other."""
    inner = rows.terms[0]
    psus = np.arange(len(rows.psus)) if inner.sampled else rows.psus
    return Members(inner.codes, psus, rows.weights)


def solve_mixed(
    rows: Rows,
    prior: FixedPrior,
    coefficients: Floats,
    auxiliary: Floats,
    smoothing: Floats,
    weighting: Weighting,
) -> Solution:
    """Find the mode, starting from that of a single-level fit, with its positive values as logs."""
    terms, everyone = rows.terms, np.arange(len(rows.X))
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
        layout, likelihood = Layout(rows.X, groupings, rows.n_nested), rows.likelihood(everyone)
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
    mode = find_mode(model, start, sites)
    solution = Solution(rows, weights, mode, mode)
    if weighting == "auto" and pairs.is_biased(mode, selected_units(rows).cells):
        weighting = "pairwise"
    return _pairwise(solution) if weighting == "pairwise" else solution


def _residuals(rows: Rows, model: MixedModel, start: Floats, sites: Sites) -> list[Floats]:
    """Give the residuals of each term's units in a rough fit, or nothing if none are clustered."""
    terms, sizes = rows.terms, [model.weights, *(t.weights for t in model.layout.nested)]
    inside = [k if k < rows.n_nested else 0 for k in range(len(terms))]
    units = (members_of(terms, k, rows.n_nested, rows.psus, sizes[i]) for k, i in enumerate(inside))
    if not any(members.is_clustered for members in units):
        return []
    state = model.solve(start, sites, 0.01)
    return [state.effects[i - 1][:, 0, 0] if i else state.rows.score for i in inside]


def _pairwise(whole: Solution) -> Solution:
    """Fit again by the pairwise likelihood."""
    rows, mode, inner = whole.rows, whole.mode, whole.rows.terms[0]
    state, correlation = mode.state, pairs.intraclass_correlation(mode)
    contents = np.round([rows.weights / rows.weights.mean(), state.eta, state.rows.score], 8)
    blocks = pairs.pair_up(inner, selected_units(rows), np.lexsort(contents), correlation)
    inherited = whole.weights.inherited[pairs.groups_of(blocks, inner.codes)]
    blocks = replace(blocks, weights=blocks.weights * inherited)
    layout, weights = pairs.paired_layout(mode, blocks, correlation)
    at = blocks.rows
    model = MixedModel(
        layout,
        rows.likelihood(at),
        weights,
        rows.offset[at],
        mode.model.n_auxiliary,
        mode.model.prior,
    )
    sites = Sites(state.sites.curvature[at], state.sites.pull[at], np.zeros(len(at)))
    return replace(whole, mode=find_mode(model, state.hyperparameters, sites), blocks=blocks)
