"""The regression of one column on others, with a random effect for each cluster.

A chain fits thousands of these, and changes only a few rows between one and the next. So the sums
of squares and products are kept up to date, and no fit passes over the complete rows to find them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from svybayes.numerics.arrays import Floats, Ints
from svybayes.numerics.matrices import inverse_root, power

ROWS_PER_PREDICTOR = 20
"""The rows needed for each predictor, before a regression is widened by squares or products."""

_RIDGE = 0.25  # a weak prior, for predictors that repeat one another and levels with no rows
_CONSTANT_WITHIN = 1e6  # the variance ratio of what never varies in a cluster


@dataclass(frozen=True)
class Draw:
    """One draw of a regression's parameters, as the rows' means and the slopes that give them.

    Attributes
    ----------
    means
        A row for each row of data, and a column for each response.
    slopes, weight_slopes
        The coefficients of every column, and of its product with the weight; zero if unused.
    """

    means: Floats
    slopes: Floats
    weight_slopes: Floats


class Regressions:
    """Columns, the first of them constant, any of which can be regressed on others.

    Parameters
    ----------
    columns
        Their present values.
    weight
        The standardised weights.
    clusters
        Each row's cluster, numbered from 0.
    """

    def __init__(self, columns: Floats, weight: Floats, clusters: Ints) -> None:
        self.weight, self._clusters, self._count = weight, clusters, int(clusters.max()) + 1
        self._width = columns.shape[1]
        self._values = np.hstack([columns, weight[:, None] * columns])
        self._gram = self._values.T @ self._values
        self._totals = cluster_totals(self._values, clusters, self._count)

    @property
    def products(self) -> Floats:
        """The mean product of each pair of columns."""
        return self._gram[: self._width, : self._width] / len(self._values)

    def of_clusters(self) -> "Regressions":
        """Give the regressions among the clusters' means, with a row for each cluster."""
        means = self._totals / self._totals[:, :1]
        together = np.zeros(self._count, dtype=np.intp)
        return Regressions(means[:, : self._width], means[:, self._width], together)

    def assign(self, rows: Ints, columns: Ints, values: Floats) -> None:
        """Change some columns in some rows."""
        columns = np.concatenate([columns, self._width + columns])
        values = np.hstack([values, self.weight[rows, None] * values])
        block = self._values.take(rows, axis=0)
        change = values - block[:, columns]
        cross = change.T @ block
        self._gram[columns] += cross
        self._gram[:, columns] += cross.T
        self._gram[np.ix_(columns, columns)] += change.T @ change
        for column, new, difference in zip(columns, values.T, change.T, strict=True):
            self._values[rows, column] = new
            self._totals[:, column] += np.bincount(self._clusters[rows], difference, self._count)

    def draw(
        self, responses: Ints, predictors: Ints, left_out: Ints, rng: np.random.Generator
    ) -> Draw:
        """Draw from the posterior that all but the rows `left_out` give."""
        block = self._values.take(left_out, axis=0)
        gram = self._gram - block.T @ block
        totals = self._totals - cluster_totals(block, self._clusters[left_out], self._count)
        sizes, n = np.round(totals[:, 0]), len(self._values) - len(left_out)
        # With these products the residuals are orthogonal to the predictors in the population as
        # well as in the sample, which a weighted analysis needs if slopes differ along the weights.
        enough = n >= ROWS_PER_PREDICTOR * len(predictors)
        x = np.concatenate([predictors, self._width + (predictors if enough else predictors[:1])])
        xx = gram[np.ix_(x, x)] + _RIDGE * np.eye(len(x))
        xy, yy = gram[np.ix_(x, responses)], gram[np.ix_(responses, responses)]
        divisor = np.maximum(sizes, 1)[:, None]
        x_bar, y_bar = totals[:, x] / divisor, totals[:, responses] / divisor

        beta = np.linalg.solve(xx, xy)
        squares = np.trace(yy - xy.T @ beta) - _RIDGE * np.sum(beta**2)
        ratio = variance_ratio(squares, y_bar - x_bar @ beta, sizes, len(x))
        shrinkage = sizes * ratio / (1 + sizes * ratio)

        # Generalised least squares, with the clusters' effects integrated out.
        pull = (sizes * shrinkage)[:, None]
        root = inverse_root(xx - x_bar.T @ (pull * x_bar))
        projected = root.T @ (xy - x_bar.T @ (pull * y_bar))
        residual = yy - y_bar.T @ (pull * y_bar) - projected.T @ projected
        sigma = power(residual / max(n - len(x), 1), 0.5)
        beta = root @ (projected + rng.standard_normal(projected.shape) @ sigma)
        noise = np.sqrt(ratio * (1 - shrinkage))[:, None] * rng.standard_normal(y_bar.shape) @ sigma
        effects = shrinkage[:, None] * (y_bar - x_bar @ beta) + noise

        every = np.zeros((2 * self._width, len(responses)))
        every[x] = beta
        means = self._values @ every + effects.take(self._clusters, axis=0)
        return Draw(means, every[: self._width], every[self._width :])


def cluster_totals(values: Floats, clusters: Ints, count: int) -> Floats:
    """Add up the rows of each cluster."""
    size = len(clusters)
    members = csc_array((np.ones(size), clusters, np.arange(size + 1)), shape=(count, size))
    return np.asarray(members @ values)


def variance_ratio(squares: float, means: Floats, sizes: Floats, predictors: int) -> float:
    """Estimate the variance between clusters over that within them, by analysis of variance.

    It needs the residuals' sum of `squares`, and their `means` in each cluster.
    """
    n, groups = sizes.sum(), np.count_nonzero(sizes)
    if groups < 2 or n - groups <= predictors:
        return 0.0
    between = float(sizes @ np.sum(means**2, axis=1))
    within = (squares - between) / (n - groups)
    if within * _CONSTANT_WITHIN <= between / n:  # as a household's income is
        return _CONSTANT_WITHIN
    typical = (n - sizes @ sizes / n) / (groups - 1)
    return max(float((between / (groups - 1) / within - 1) / typical), 0.0)
