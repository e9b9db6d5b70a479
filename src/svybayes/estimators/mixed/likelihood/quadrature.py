"""Average the rows' log-likelihoods over the uncertainty in their effects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import roots_hermitenorm

from svybayes.estimators.mixed.likelihood.layout import Grouping
from svybayes.numerics.arrays import Floats

type RowLikelihood = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""Maps η, with shape (nodes, rows), and the log auxiliary parameters to the log-likelihoods, and to
their derivatives by both, with shape (nodes, rows, 1 + auxiliary)."""

GROUP_NODES = {1: (15, 11, 7, 5), 2: (7, 5)}
"""The choices of nodes for each effect of a group, by their number. More are not corrected."""

_AT_ONCE = (
    12_000  # values of the likelihood: enough to pay for a call, and few enough for the cache
)
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Averages:
    """Each row's expected log-likelihood, and expected derivatives, when its η is normal."""

    value: Floats
    score: Floats
    curvature: Floats
    third: Floats
    by_auxiliary: Floats


@dataclass(frozen=True, eq=False)
class Skew:
    """What the exact integral over each group's effects adds to the normal approximation.

    Attributes
    ----------
    value
        To each group's log-likelihood.
    scores
        To each row's derivatives by η and by the auxiliary parameters.
    squares
        To the weighted total of the effects' expected products.
    """

    value: Floats
    scores: Floats
    squares: Floats


def average(
    likelihood: RowLikelihood, auxiliary: Floats, mean: Floats, variance: Floats, count: int
) -> Averages:
    """Average by Gauss–Hermite quadrature, with higher derivatives from Stein's identity."""
    sd = np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
    value, curvature, third = np.zeros((3, len(mean)))
    first = np.zeros((len(mean), 1 + len(auxiliary)))
    nodes, weights = normal_rule(count)
    for run in _runs(count, len(mean)):
        found = likelihood(mean + nodes[run] * sd, auxiliary)
        for node, weight, height, slopes in zip(nodes[run, 0], weights[run], *found, strict=True):
            value += weight * height
            first += weight * slopes
            curvature -= weight * node * slopes[:, 0]
            if count > 2:
                third += weight * (node**2 - 1) * slopes[:, 0]
    return Averages(value, first[:, 0], curvature / sd, third / sd**2, first[:, 1:])


def skew(
    likelihood: RowLikelihood,
    auxiliary: Floats,
    mean: Floats,
    weights: Floats,
    term: Grouping,
    normal: tuple[Floats, Floats],
    precision: Floats,
    count: int,
) -> Skew:
    """Integrate one term by adaptive quadrature, around each group's `normal` mean and root."""
    nodes, masses = normal_rule(count, term.width)
    centre, root = normal
    steps = root @ nodes.T
    effects = centre + steps
    heights = (
        np.sum(nodes**2, axis=1) - np.einsum("gak,gak->gk", precision @ effects, effects)
    ) / 2
    slopes, runs = [], list(_runs(len(nodes), len(mean)))
    for run in runs:
        height, slope = likelihood(
            np.add(term.times(steps[..., run]).T, mean, order="C"), auxiliary
        )
        heights[:, run] += term.total((weights * height).T) / term.weights[:, None]
        slopes.append(slope)
    top = heights.max(axis=1)
    ratios = np.exp(heights - top[:, None])
    total = ratios @ masses
    excess = masses * (ratios / total[:, None] - 1)
    scores = sum(
        np.einsum("kj,kja->ja", excess.T[run].take(term.codes, axis=1), slope)
        for run, slope in zip(runs, slopes, strict=True)
    )
    squares = np.einsum("gak,gbk->ab", effects * (excess.T * term.weights).T[:, None], effects)
    return Skew(top + np.log(total) - heights @ masses, np.asarray(scores), squares)


@cache
def normal_rule(count: int, dimensions: int = 1) -> tuple[Floats, Floats]:
    """Give nodes, one to a row, and weights for the mean of a function of standard normals."""
    nodes, weights = roots_hermitenorm(count)
    grid = np.array(list(product(range(count), repeat=dimensions)))
    return nodes[grid], np.prod(weights[grid] / weights.sum(), axis=1)


def _runs(nodes: int, rows: int) -> Iterator[slice]:
    """Divide the nodes into runs to be evaluated together."""
    step = max(_AT_ONCE // rows, 1)
    return (slice(start, start + step) for start in range(0, nodes, step))
