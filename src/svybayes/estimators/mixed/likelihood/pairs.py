"""The pairwise likelihood, for small groups whose rows were selected informatively.

Weights inside the integral over a group's effects bias the fit by the order of one over the group's
size, however many groups there are. The likelihood of a pair of rows needs no weight inside it, and
a weight outside is unbiased. So each pair becomes a group of its own in an ordinary mixed model.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, expit, logit

from svybayes.estimators.mixed.likelihood.clustering import Members, WeightLevels, of_groups
from svybayes.estimators.mixed.likelihood.layout import Grouping, Layout, members
from svybayes.estimators.mixed.likelihood.mode import Mode
from svybayes.estimators.mixed.likelihood.weights import Varying
from svybayes.numerics.arrays import Floats, Ints

TOLERATED_BIAS = 0.2
"""In standard errors. It lowers the coverage of a 90% interval to 89.3%."""

_LAGS = 4  # a row has twice as many partners, or all of its group if that is fewer
_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class Blocks:
    """Pairs of rows, and the rows that have no partner.

    Attributes
    ----------
    rows, codes
        Each member of a block: its row, and its block.
    weights
        Each block's weight.
    """

    rows: Ints
    codes: Ints
    weights: Floats


def is_biased(mode: Mode, cells: Ints) -> bool:
    """Tell whether selection within the innermost groups clearly biases a fit enough to matter.

    To first order, the bias of a weighted mean is minus the covariance of the shares of weight
    with the weighted residuals. It is estimated far more precisely than the parameters are, so it
    is detected well before it matters. `cells` are the units that were selected independently.
    """
    model, inner = mode.model, mode.model.layout.terms[0]
    shares = model.weights / inner.total(model.weights)[inner.codes]
    excess = (shares - 1 / np.bincount(inner.codes)[inner.codes]) * np.bincount(cells)[cells]
    if np.abs(excess).max() < 1e-9:
        return False
    count = len(mode.state.coefficients) + model.n_auxiliary
    # A heavy row draws its group's effect towards itself, so take residuals from an even fit.
    even = replace(model, weights=inner.weights[inner.codes], group_nodes=0)
    rows = even.solve(mode.state.hyperparameters, mode.state, 0.01).rows
    scores = np.hstack([mode.net_columns * rows.score[:, None], rows.by_auxiliary])
    scores *= model.weights[:, None]
    centred = scores - shares[:, None] * inner.total(scores)[inner.codes]
    root = np.linalg.cholesky(mode.curvature[:count, :count] * inner.typical_weight)
    terms = np.linalg.solve(root, (centred * excess[:, None]).T).T
    # Selection on the predictors alone is harmless, and leaves the groups' totals with mean zero.
    by_group = inner.total(terms)
    bias, noise = by_group.sum(axis=0), by_group.T @ by_group
    if bias @ bias - np.trace(noise) < TOLERATED_BIAS**2:
        return False
    return bool(bias @ np.linalg.lstsq(noise, bias)[0] > chdtri(count, _SIGNIFICANCE))


def pair_up(term: Varying, units: Members, order: Ints, correlation: float) -> Blocks:
    """Pair each row with a few others of its group, in other cells, and weight the pairs.

    Parameters
    ----------
    term, units
        The term, and its rows with their survey weights.
    order
        The rows in an order that depends only on their contents.
    correlation
        The intraclass correlation, by which a large group says less for each of its rows.
    """
    codes, counts = term.codes, np.bincount(term.codes)
    shuffled = order[np.random.default_rng(0).permutation(len(order))]
    ring = shuffled[np.argsort(codes[shuffled], kind="stable")]
    size, start = counts[codes[ring]], (np.cumsum(counts) - counts)[codes[ring]]
    place, firsts, seconds = np.arange(len(ring)) - start, [], []
    for lag in range(1, _LAGS + 1):
        new = (2 * lag < size) | ((2 * lag == size) & (place < lag))
        firsts.append(ring[new])
        seconds.append(ring[(start + (place + lag) % size)[new]])
    first, second = np.concatenate(firsts), np.concatenate(seconds)
    apart = units.cells[first] != units.cells[second]
    first, second = first[apart], second[apart]
    n_pairs = np.bincount(codes[first], minlength=len(counts))
    single = np.flatnonzero(n_pairs[codes] == 0)

    own = np.ones(len(counts)) if term.stated is None else term.stated
    logs = np.log(units.weights / own[codes])
    known = np.column_stack([np.ones(len(counts)), np.log(own)])
    levels = WeightLevels.of(logs, units.cells, units.home, known)
    # Without weights of their own, sampled groups are weighted by the level of their rows' weights.
    kept = float(term.sampled and term.stated is None)
    level = levels.level(codes[first], (units.cells[first], units.cells[second]))
    of_pairs = np.exp(logs[first] + logs[second] - (2 - kept) * level)
    if term.stated is not None and logs.min() > -1e-6:
        of_pairs /= _joint_excess(np.exp(-np.maximum(logs, 0)), codes, first, second)
    level = levels.level(codes[single], (units.cells[single],))
    # A pair's weight is the product of two that average exp(within / 2), and a single row's is one.
    of_singles = np.exp(logs[single] - (1 - kept) * level + levels.within / 2)

    # Halfway between the best weights for comparing rows, and for comparing groups.
    say = own * counts / np.sqrt(1 + np.maximum(counts - 2, 0) * correlation)
    doubt = levels.doubt(left_out=2)
    say *= np.exp(-(2 - kept) * np.minimum(doubt - doubt.min(), 3))
    of_pairs *= (say / np.maximum(2 * n_pairs, 1))[codes[first]]
    of_singles *= (say / counts)[codes[single]]
    pairs = np.arange(len(first))
    return Blocks(
        np.concatenate([first, second, single]),
        np.concatenate([pairs, pairs, len(pairs) + np.arange(len(single))]),
        np.concatenate([of_pairs, of_singles]),
    )


def _joint_excess(chances: Floats, codes: Ints, first: Ints, second: Ints) -> Floats:
    """Give how much likelier each pair is, without replacement, than with it (Hájek's formula)."""
    rest, counts = 1 - chances, np.bincount(codes)[codes[first]]
    total = np.maximum(np.bincount(codes, rest)[codes[first]], 1e-9)
    return np.asarray((1 - rest[first] * rest[second] / total) / (1 - 1 / counts))


def paired_layout(mode: Mode, blocks: Blocks, correlation: float) -> tuple[Layout, Floats]:
    """Lay out a model with the blocks as its innermost groups, and give its rows' weights."""
    model, layout, rows = mode.model, mode.model.layout, blocks.rows
    inner, *others = layout.terms
    weights = blocks.weights * model.weights.sum() / blocks.weights[blocks.codes].sum()
    # Pairs overstate what a group says about the effects above it, so those weigh more.
    totals = inner.total(model.weights)
    whole, paired = (1 + (n - 1) * correlation for n in (totals / inner.weights, 2))
    overstated = max(np.sum(totals / paired) / np.sum(totals / whole), 1)
    terms = [Grouping(blocks.codes, inner.Z[rows], inner.covariance, weights)]
    for k, term in enumerate(others, 1):
        factor = overstated if k < len(layout.nested) else 1
        terms.append(
            replace(term, codes=term.codes[rows], Z=term.Z[rows], weights=factor * term.weights)
        )
    return Layout(layout.X[rows], terms, len(layout.nested)), weights[blocks.codes]


def by_row(scores: Floats, blocks: Blocks, units: Members) -> Floats:
    """Divide the scores of the blocks' members among the rows, to first order in their weights.

    A row's weight moves every block that it is in, which counts each pair twice.
    """
    count = len(units.codes)
    totals = members(blocks.codes, len(blocks.weights)) @ scores
    to_rows, to_groups = members(blocks.rows, count), members(units.codes, len(units.totals))
    twice = to_rows @ totals[blocks.codes]
    surplus = to_groups @ (twice - to_rows @ scores)
    return np.asarray(twice - units.shares[:, None] * surplus[units.codes])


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
    sharing, rho = 2 * (partners - 1), expit(logit(icc) + 2 * np.append(offsets, 0))
    apart = size * partners / 2 - 1 - sharing
    repeats = 1 + (sharing * rho * (1 + rho) + 2 * apart * rho**2) / (1 + rho**2)
    return np.asarray(repeats[:-1] / repeats[-1])


def groups_of(blocks: Blocks, codes: Ints) -> Ints:
    """Give each block's group."""
    return of_groups(codes[blocks.rows], blocks.codes)
