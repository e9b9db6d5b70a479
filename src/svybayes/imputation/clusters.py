"""The clusters that have random effects, and the variance between them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from svybayes.numerics.arrays import Floats, Ints

_CONSTANT_WITHIN = 1e6  # the variance ratio of what never varies in a cluster


@dataclass(frozen=True, eq=False)
class Subset:
    """Some rows, and a matrix that marks the members of each cluster among them."""

    rows: Ints
    members: csc_array


@dataclass(frozen=True, eq=False)
class Clusters:
    """The rows' clusters, whose effects may have a variance that changes with their weights.

    A weighted fit estimates the population's variance between clusters. If large effects are
    commoner among those with small weights, one variance for all would give it the sample's.

    Attributes
    ----------
    codes
        Each row's cluster, numbered from 0.
    excess
        Each cluster's share of the population, less its share of the sample.
    tilt
        How far each one's variance moves, for each unit by which the population's exceeds the
        sample's.
    """

    codes: Ints
    excess: Floats
    tilt: Floats

    @classmethod
    def of(cls, codes: Ints, weights: Floats) -> "Clusters":
        """Gather rows that have these sampling weights."""
        sampled = np.bincount(codes) / len(codes)
        represented = np.bincount(codes, weights) / weights.sum()
        excess = represented - sampled
        # The variance is a line in this bounded measure of a cluster's weight.
        heaviness = represented / np.maximum(represented + sampled, np.finfo(float).tiny)
        heaviness -= sampled @ heaviness
        # Its slope would make the sample's variance and the population's both right. It is shrunk
        # for its noise, so that it vanishes if the clusters are few or their weights are alike.
        signal, noise = excess @ heaviness, excess @ excess / 2
        return cls(codes, excess, heaviness * signal / (signal**2 + noise + 1e-12))

    def subset(self, rows: Ints) -> Subset:
        """Prepare to add up some rows by cluster."""
        entries = np.ones(len(rows)), self.codes[rows], np.arange(len(rows) + 1)
        return Subset(rows, csc_array(entries, shape=(len(self.excess), len(rows))))

    def variance_ratios(
        self, squares: float, means: Floats, sizes: Floats, predictors: int
    ) -> Floats:
        """Estimate the variance of each one's effect over that within, by analysis of variance.

        It needs the residuals' sum of `squares`, and their `means` in clusters of these `sizes`.
        """
        n, groups = float(sizes.sum()), np.count_nonzero(sizes)
        if groups < 2 or n - groups <= predictors:
            return np.zeros(len(sizes))
        squared_means = np.vecdot(means, means)
        between = float(sizes @ squared_means)
        within = (squares - between) / (n - groups)
        if within * _CONSTANT_WITHIN <= between / n:  # as a household's income is
            return np.full(len(sizes), _CONSTANT_WITHIN)
        typical = (n - sizes @ sizes / n) / (groups - 1)
        ratio = (between / (groups - 1) / within - 1) / typical
        own = squared_means / within - 1 / np.maximum(sizes, 1)
        difference = self.excess @ np.where(sizes, own - ratio, 0)
        return np.asarray(np.maximum(ratio + difference * self.tilt, 0))
