"""What each row of a mixed model says about θ, for the design's few-PSU correction."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy.sparse import coo_array

from svybayes.adjust import Information
from svybayes.estimators.mixed.likelihood.estimation import Solution
from svybayes.estimators.mixed.likelihood.layout import members
from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import weighted_product


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedInformation(Information):
    """The rows' own information, plus their shares of that of the groups and PSUs they are in.

    The blocks are for the orthogonal parameters of `likelihood.mode.Mode`.

    Attributes
    ----------
    shared
        For each further kind of information: the run of θ that it is about, a vector for each
        unit, each row's unit, and what each row adds to the two totals per product of that vector.
    by_weight
        Information about the hyperparameters that all rows share by their weights.
    to_orthogonal
        The derivatives of the orthogonal parameters by θ, which take their scores to θ's.
    """

    shared: list[tuple[slice, Floats, Ints, Floats]]
    by_weight: Floats
    to_orthogonal: Floats

    @override
    def totals(self, rows: Ints) -> Floats:
        own, fixed = self.blocks[0][rows], self.runs[0]
        rates = self.weights_and_squares(rows) * self.per_row[rows, 0, 0]
        totals = np.zeros((*rates.shape[:-1], *self.to_orthogonal.shape))
        totals[..., fixed, fixed] = weighted_product(own, own, rates)
        return totals

    @override
    def completed(self, totals: Floats, groups: Ints) -> Floats:
        count, hyper = totals.shape[1], self.runs[1]
        for run, vectors, codes, weights in self.shared:
            for total, own in zip(totals, weights, strict=True):
                by_unit = coo_array((own, (groups, codes)), (count, len(vectors))).tocsr()
                for j, column in enumerate(vectors.T, run.start or 0):
                    total[:, j, run] += by_unit @ (column[:, None] * vectors)
        shares = np.bincount(groups, self.weights, count) / len(self.weights)
        totals[:, :, hyper, hyper] += self.by_weight[:, None] * shares[:, None, None]
        return np.asarray(self.to_orthogonal.T @ totals @ self.to_orthogonal)

    @override
    def shifts(self, units: Ints) -> list[Floats]:
        return [each @ self.to_orthogonal for each in super().shifts(units)]


def grouped_information(solution: Solution, to_orthogonal: Floats) -> GroupedInformation:
    """Give the information about the coefficients, and the hyperparameters that θ has."""
    mode, rows = solution.whole, solution.rows
    model, state, count = mode.model, mode.state, len(mode.state.coefficients)
    fixed, hyper = slice(count), slice(count, len(to_orthogonal))
    scale = model.weights.mean()
    shared = []
    for k in (k for k, term in enumerate(rows.terms) if term.sampled):
        term = model.layout.terms[k]
        own = term.weights[term.codes]
        share = model.weights / term.total(model.weights)[term.codes]
        vectors = np.linalg.cholesky(state.precisions[k]).T @ mode.responses[k]
        weights = share * np.array([own, own**2 / scale])
        shared += [(fixed, each, term.codes, weights) for each in vectors.swapaxes(0, 1)]

    # A variance's score has long tails, so its sandwich is noisier than the PSUs' number suggests.
    # Half of each PSU's part is taken from its own score, and half from its weight.
    totals = members(rows.psus, int(rows.psus.max()) + 1) @ solution.scores[:, hyper]
    share = model.weights / np.bincount(rows.psus, model.weights)[rows.psus]
    units = np.array([1 / model.layout.terms[0].typical_weight, 1 / scale]) / 2
    shared.append((hyper, totals, rows.psus, np.outer(units, share)))
    by_weight = totals.T @ totals + 1e-6 * solution.mode.curvature[hyper, hyper]

    per_row = np.zeros((len(share), 2, 2))
    per_row[:, 0, 0] = scale * state.sites.curvature
    blocks = [mode.net_columns, np.zeros((len(share), len(to_orthogonal) - count))]
    return GroupedInformation(
        blocks,
        per_row,
        model.weights / scale,
        n_linear=1,
        shared=shared,
        by_weight=units[:, None, None] * by_weight,
        to_orthogonal=to_orthogonal,
    )
