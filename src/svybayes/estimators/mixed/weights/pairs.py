"""The pairwise likelihood, for small sampled groups whose rows were selected informatively.

Weights inside the integral over a group's effects bias the fit by the order of one over the group's
size, however many groups there are. The likelihood of a pair of rows needs no weight inside it, and
a weight outside is unbiased. So each pair becomes a group of its own in an ordinary mixed model.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from svybayes.estimators.mixed.likelihood.layout import Grouping, Layout, members
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.estimators.mixed.weights.pair_weights import PairWeights
from svybayes.estimators.mixed.weights.response import Response
from svybayes.estimators.mixed.weights.within import SelectionWithin, intraclass_correlation
from svybayes.numerics.arrays import Floats, Ints

_LAGS = 4  # a row has twice as many partners, or all of its group if that is fewer


@dataclass(frozen=True, eq=False)
class Blocks:
    """Pairs of rows, and rows by themselves.

    Attributes
    ----------
    rows, codes
        Each member of a block: its row, and its block.
    weights
        Each block's weight.
    share
        The blocks' share of the likelihood. Whole groups have the rest.
    """

    rows: Ints
    codes: Ints
    weights: Floats
    share: float

    def fitted_rows(self, count: int) -> Ints:
        """List the rows of the likelihood: the members, then all `count` if whole groups count."""
        return np.append(self.rows, np.arange(count if self.share < 1 else 0))


def pair_up(within: SelectionWithin, response: Response, share: float) -> Blocks:
    """Pair each row with a few others of its group, and weight the pairs."""
    term, weights, inherited = response.term, response.weights, response.inherited
    codes, sizes, state = term.codes, np.bincount(term.codes), within.mode.state
    contents = np.round([weights / weights.mean(), state.eta, state.rows.score], 8)
    first, second = _partners(codes, np.lexsort(contents))
    own = np.ones(len(sizes)) if term.stated is None else term.stated
    weigher = PairWeights(codes, weights / own[codes], first, second, within)
    if term.stated is None:
        of_pairs, of_rows = weigher.derived()
    else:
        of_pairs, of_rows = weigher.conditional(response.share_for_lost_rows)
    if response.waves is not None and (attrition := response.attrition):
        in_pairs, alone = weigher.in_sequence(response.waves)
        scale = of_pairs.sum() / in_pairs.sum()
        of_pairs = of_pairs ** (1 - attrition) * (scale * in_pairs) ** attrition
        of_rows = (1 - attrition) * of_rows + attrition * scale * alone
    # A row in a pair says less about the mean than a row alone, which must not count for more.
    of_rows = of_rows / (1 + intraclass_correlation(within.mode))
    single, pairs, of_groups = np.flatnonzero(of_rows), np.arange(len(first)), own * inherited
    return Blocks(
        np.concatenate([first, second, single]),
        np.concatenate([pairs, pairs, len(pairs) + np.arange(len(single))]),
        np.append(of_pairs * of_groups[codes[first]], (of_rows * of_groups[codes])[single]),
        share,
    )


def _partners(codes: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Seat each group's rows in a ring, and pair every row with its nearest neighbours there.

    `order` depends only on the rows' contents. Each group is shuffled from it in the same way, so
    the order of the file does not matter, and a further row changes only its own group's pairs.
    """
    sizes = np.bincount(codes)
    by_group = order[np.argsort(codes[order], kind="stable")]
    size, start = sizes[codes[by_group]], (np.cumsum(sizes) - sizes)[codes[by_group]]
    place = np.arange(len(codes)) - start
    lots = np.random.default_rng(0).random(2 * sizes.max())[place + size]
    ring = by_group[np.lexsort([lots, start])]
    firsts, seconds = [], []
    for lag in range(1, _LAGS + 1):
        new = (2 * lag < size) | ((2 * lag == size) & (place < lag))
        firsts.append(ring[new])
        seconds.append(ring[(start + (place + lag) % size)[new]])
    return np.concatenate(firsts), np.concatenate(seconds)


def paired_layout(whole: Mode, blocks: Blocks) -> tuple[Layout, Floats]:
    """Lay out a model with the blocks among its innermost groups, and give its rows' weights."""
    model, layout, share = whole.model, whole.model.layout, blocks.share
    inner, *others = layout.terms
    rows, codes = blocks.fitted_rows(len(model.weights)), blocks.codes
    of_groups = share * blocks.weights * model.weights.sum() / blocks.weights[codes].sum()
    of_rows = of_groups[codes]
    if share < 1:
        codes = np.append(codes, len(of_groups) + inner.codes)
        of_groups = np.append(of_groups, (1 - share) * inner.weights)
        of_rows = np.append(of_rows, (1 - share) * model.weights)

    # Pairs overstate what a group says about the effects above it, so those weigh more.
    totals, correlation = inner.total(model.weights), intraclass_correlation(whole)
    in_groups, in_pairs = (1 + (n - 1) * correlation for n in (totals / inner.weights, 2))
    overstated = max(np.sum(totals / in_pairs) / np.sum(totals / in_groups), 1)
    terms = [Grouping(codes, inner.Z[rows], inner.covariance, of_groups)]
    for k, term in enumerate(others, 1):
        factor = 1 + share * (overstated - 1) if k < len(layout.nested) else 1
        terms.append(
            replace(term, codes=term.codes[rows], Z=term.Z[rows], weights=factor * term.weights)
        )
    return Layout(layout.X[rows], terms, len(layout.nested)), of_rows


def by_row(scores: Floats, blocks: Blocks, units: Members) -> Floats:
    """Divide the scores of the likelihood's rows among the sample's, to first order in the weights.

    A row's weight moves every block that it is in, which counts each pair twice.
    """
    of_members, of_whole_groups = np.split(scores, [len(blocks.rows)])
    totals = members(blocks.codes, len(blocks.weights)) @ of_members
    to_rows = members(blocks.rows, len(units.codes))
    twice = to_rows @ totals[blocks.codes]
    surplus = members(units.codes, len(units.totals)) @ (twice - to_rows @ of_members)
    divided = np.asarray(twice - units.shares[:, None] * surplus[units.codes])
    return divided + of_whole_groups if len(of_whole_groups) else divided


def overlap(whole: Mode, offsets: Floats) -> Floats:
    """Give how the design effect of log τ changes as it moves by `offsets` from the mode.

    The more alike a group's rows are, the more its pairs repeat each other.
    """
    counts, icc = np.bincount(whole.model.layout.terms[0].codes), intraclass_correlation(whole)
    size = max(float(np.sum(counts**2) / counts.sum()), 2)
    partners = min(size - 1, 2 * _LAGS)
    # Of the group's other pairs, some share a row with a given pair, and the rest do not.
    sharing = 2 * (partners - 1)
    apart = size * partners / 2 - 1 - sharing
    rho = expit(logit(icc) + 2 * np.append(offsets, 0))
    repeats = 1 + (sharing * rho * (1 + rho) + 2 * apart * rho**2) / (1 + rho**2)
    return np.asarray(repeats[:-1] / repeats[-1])
