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
from svybayes.estimators.mixed.weights.clustering import Members, WeightLevels
from svybayes.estimators.mixed.weights.scaling import Varying
from svybayes.estimators.mixed.weights.within import SelectionWithin
from svybayes.numerics.arrays import Floats, Ints

_LAGS = 4  # a row has twice as many partners, or all of its group if that is fewer


@dataclass(frozen=True, eq=False)
class Blocks:
    """Pairs of rows, and the rows that have no partner.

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


def pair_up(
    term: Varying, weights: Floats, inherited: Floats, within: SelectionWithin, share: float
) -> Blocks:
    """Pair each row with a few others of its group, and weight the pairs.

    Parameters
    ----------
    term, weights
        The innermost term, and the rows' survey weights.
    inherited
        The factor that each group's weight owes to the levels above it.
    """
    codes, sizes, state = term.codes, np.bincount(term.codes), within.mode.state
    contents = np.round([weights / weights.mean(), state.eta, state.rows.score], 8)
    first, second = _partners(codes, np.lexsort(contents))
    single = np.flatnonzero(sizes[codes] == 1)
    if term.stated is None:
        of_pairs = _derived_pair_weights(codes, weights, first, second, within)
        of_singles = weights[single]
    else:
        of_pairs, of_singles = _stated_pair_weights(codes, weights, term.stated, first, second)

    # What a group's blocks count for together is halfway between the best for comparing rows, which
    # is its size, and the best for comparing groups.
    repetition = 1 + np.maximum(sizes - 2, 0) * intraclass_correlation(within.mode)
    group_total = inherited * sizes / np.sqrt(repetition)
    pair_counts = np.bincount(codes[first], minlength=len(sizes))
    of_pairs = of_pairs * (group_total / np.maximum(2 * pair_counts, 1))[codes[first]]
    pairs = np.arange(len(first))
    return Blocks(
        np.concatenate([first, second, single]),
        np.concatenate([pairs, pairs, len(pairs) + np.arange(len(single))]),
        np.concatenate([of_pairs, of_singles * group_total[codes[single]]]),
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


def _derived_pair_weights(
    codes: Ints, weights: Floats, first: Ints, second: Ints, within: SelectionWithin
) -> Floats:
    """Weight the pairs of groups that have no weights of their own.

    Each row's weight includes its group's, so their product is divided by the group's usual weight
    once. That level must not depend on the pair's own residuals, or it would undo part of the
    correction: half of it, in a couple. So what those residuals explain is taken out of it.
    """
    logs, sizes = np.log(weights), np.bincount(codes)[codes[first]]
    explained = within.explained(logs)
    total = np.bincount(codes, logs)[codes[first]] - explained[first] - explained[second]
    return np.asarray(np.exp(logs[first] + logs[second] - total / sizes))


def _stated_pair_weights(
    codes: Ints, weights: Floats, stated: Floats, first: Ints, second: Ints
) -> tuple[Floats, Floats]:
    """Weight the pairs, and the rows that are alone, given the groups' own weights.

    A group counts by its own weight whatever share of it was sampled. So its rows' conditional
    weights are taken relative to their level, which is estimated from the other rows.
    """
    logs, groups = np.log(weights / stated[codes]), codes[first]
    known = np.column_stack([np.ones(len(stated)), np.log(stated)])
    levels = WeightLevels.of(logs, np.arange(len(codes)), codes, known)
    # A level that is uncertain makes a group's weights noisy, so that group counts for less.
    level_variance = levels.variance(left_out=2)
    group_weight = stated * np.exp(-2 * np.minimum(level_variance - level_variance.min(), 3))

    level = levels.level(groups, (first, second))
    of_pairs = group_weight[groups] * np.exp(logs[first] + logs[second] - 2 * level)
    if logs.min() > -1e-6:  # the conditional weights are inverse probabilities
        of_pairs /= _joint_excess(np.exp(-np.maximum(logs, 0)), codes, first, second)
    # A pair's weight is the product of two that average exp(within / 2), and a single row's is one.
    single = np.flatnonzero(np.bincount(codes)[codes] == 1)
    relative = np.exp(logs[single] - levels.expected[codes[single]] + levels.within / 2)
    return of_pairs, group_weight[codes[single]] * relative


def _joint_excess(chances: Floats, codes: Ints, first: Ints, second: Ints) -> Floats:
    """Give how much likelier each pair is, without replacement, than with it (Hájek's formula)."""
    rest, counts = 1 - chances, np.bincount(codes)[codes[first]]
    total = np.maximum(np.bincount(codes, rest)[codes[first]], 1e-9)
    return np.asarray((1 - rest[first] * rest[second] / total) / (1 - 1 / counts))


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


def intraclass_correlation(mode: Mode) -> float:
    """Give the share of a typical row's variance, on the scale of η, that is its group's."""
    state, inner = mode.state, mode.model.layout.terms[0]
    between = np.sum(inner.Z @ np.linalg.inv(state.precisions[0]) * inner.Z, axis=1)
    ratio = np.average(between * state.sites.curvature, weights=mode.model.weights)
    return float(ratio / (1 + ratio))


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
