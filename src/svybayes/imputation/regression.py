"""The regression of one column on others, with a random effect for each cluster.

A chain fits thousands of these, and changes only a few rows between one and the next. So the sums
of squares and products are kept up to date, and no fit passes over the complete rows to find them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv, dtrtrs

from svybayes.imputation.clusters import Clusters, Subset
from svybayes.numerics.arrays import Floats, Ints

ROWS_PER_PREDICTOR = 20
"""The rows needed for each predictor, before a regression is widened by squares or products."""

_RIDGE = 0.25  # a weak prior, for predictors that repeat one another and levels with no rows
_LEAST_SQUARES = 1e-6  # of a response's residuals, so that a constant has a regression too
_BLUR = 20  # over √n: it then spans many donors, and its variance is of the order of 1/n


@dataclass(frozen=True)
class Draw:
    """One draw of a regression's parameters, as the rows' means and the slopes that give them.

    Attributes
    ----------
    means
        A row for each row of data, and a column for each response.
    slopes, weight_slopes
        The coefficients of every column, and of its product with the weight; zero if unused.
    blur
        The width of the noise that a match should add to the means.
    """

    means: Floats
    slopes: Floats
    weight_slopes: Floats
    blur: float


class Regressions:
    """Columns, the first of them constant, any of which can be regressed on others.

    Parameters
    ----------
    columns
        Their present values.
    weight
        The standardised weights.
    """

    def __init__(self, columns: Floats, weight: Floats, clusters: Clusters) -> None:
        self.weight, self._clusters, self._width = weight, clusters, columns.shape[1]
        self._values = np.hstack([columns, weight[:, None] * columns])
        self._gram = self._values.T @ self._values
        self._totals = clusters.subset(np.arange(len(columns))).members @ self._values

    @property
    def columns(self) -> Floats:
        """The present values."""
        return self._values[:, : self._width]

    @property
    def products(self) -> Floats:
        """The mean product of each pair of columns."""
        return self._gram[: self._width, : self._width] / len(self._values)

    def of_clusters(self) -> "Regressions":
        """Give the regressions among the clusters' means, with a row for each cluster."""
        means = self._totals / self._totals[:, :1]
        together = Clusters.of(np.zeros(len(means), dtype=np.intp), np.ones(len(means)))
        return Regressions(means[:, : self._width], means[:, self._width], together)

    def marked(self, rows: Ints) -> Subset:
        """Prepare to leave some rows out."""
        return self._clusters.subset(rows)

    def assign(self, rows: Ints, columns: Ints, values: Floats) -> None:
        """Change some columns in some rows."""
        columns = np.concatenate([columns, self._width + columns])
        values = np.concatenate([values.T, self.weight[rows] * values.T])
        block, clusters = self._values.take(rows, axis=0), self._clusters.codes[rows]
        old = block.T[columns]
        change = values - old
        products = change @ block
        products[:, columns] += values @ change.T
        self._gram[columns] += products
        self._gram[:, columns] = self._gram[columns].T
        for column, new, difference in zip(columns, values, change, strict=True):
            self._values[rows, column] = new
            self._totals[:, column] += np.bincount(clusters, difference, len(self._totals))

    def draw(
        self, responses: Ints, predictors: Ints, left_out: Subset | None, rng: np.random.Generator
    ) -> Draw:
        """Draw from the posterior that all the rows give, but for any that are `left_out`."""
        gram, totals, n = self._gram, self._totals, len(self._values)
        if left_out is not None:
            block = self._values.take(left_out.rows, axis=0)
            gram, totals = gram - block.T @ block, totals - left_out.members @ block
            n -= len(block)
        # With these products the residuals are orthogonal to the predictors in the population as
        # well as in the sample, which a weighted analysis needs if slopes differ along the weights.
        enough = n >= ROWS_PER_PREDICTOR * len(predictors)
        products = self._width + (predictors if enough else predictors[:1])
        # From here on the k predictors come first, and the responses last.
        used, k = np.concatenate([predictors, products, responses]), len(predictors) + len(products)
        gram, sizes = gram.take(used, axis=0).take(used, axis=1), totals[:, 0]
        diagonal = gram.ravel()[:: len(used) + 1]
        diagonal[:k] += _RIDGE
        diagonal[k:] += _LEAST_SQUARES
        centres = totals.take(used, axis=1) / np.maximum(sizes, 1)[:, None]
        x_bar, y_bar = centres[:, :k], centres[:, k:]

        # LAPACK is called directly, since checking these small matrices would take longer.
        beta = dposv(gram[:k, :k], gram[:k, k:])[1]
        squares = diagonal[k:].sum() - np.vdot(gram[:k, k:] + _RIDGE * beta, beta)
        ratio = self._clusters.variance_ratios(squares, y_bar - x_bar @ beta, sizes, k)
        shrinkage = sizes * ratio / (1 + sizes * ratio)

        # Generalised least squares, with the clusters' effects integrated out. One Cholesky factor
        # holds the predictors' own, the responses' projections, and a root of the residuals'.
        root = np.linalg.cholesky(gram - (centres.T * (sizes * shrinkage)) @ centres).T
        sigma = root[k:, k:] / np.sqrt(max(n - k, 1))
        noise = rng.standard_normal((k + len(sizes), len(responses))) @ sigma
        beta = dtrtrs(root[:k, :k], root[:k, k:] + noise[:k])[0]
        effects = shrinkage[:, None] * (y_bar - x_bar @ beta)
        doubts = np.sqrt(ratio * (1 - shrinkage))  # the effects' posterior sds, in units of σ
        effects += doubts[:, None] * noise[k:]
        # The rows of a small cluster may have one mean. Unless it is blurred they would be one
        # another's nearest donors, and the cluster would be made too much alike.
        blur = float(sigma[0, 0] * (doubts @ sizes) / n) * min(_BLUR / n**0.5, 1)

        every = np.zeros((2 * self._width, len(responses)))
        every[used[:k]] = beta
        means = self._values @ every + effects.take(self._clusters.codes, axis=0)
        return Draw(means, every[: self._width], every[self._width :], blur)
