"""What every weighting step provides, so that either kind of variance can allow for it."""

from abc import ABC, abstractmethod
from typing import override

import numpy as np

from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.weighting.equations import Equations


class Weighting(ABC):
    """A change of the weights, fitted to the full sample and ready to be repeated.

    Attributes
    ----------
    rows
        The rows whose weights it adjusts.
    before, after
        Every row's weight in the full sample.
    kept
        If it keeps only some of its rows by chance, what a flow diagram calls those.
    """

    rows: Ints
    before: Floats
    after: Floats
    kept: str | None = None

    @abstractmethod
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        """Take the step afresh in one replicate.

        Parameters
        ----------
        weights
            The replicate's weights after the steps before this one.
        counts
            How many times each row counts in the replicate: its factor before any step.
        replicate
            Its position, for messages.
        """

    @abstractmethod
    def linearise(self, earlier: Equations) -> Equations:
        """Add the step's estimating equations to those of the steps before it."""

    def scaled(self, weights: Floats, factors: Floats) -> Floats:
        """Multiply the weights of `rows`. They now stand for the population, so the rest are 0."""
        scaled = np.zeros(len(weights))
        scaled[self.rows] = weights[self.rows] * factors
        return scaled


class EqualWeights(Weighting):
    """Every positive weight becomes 1, whatever was estimated before."""

    def __init__(self, before: Floats) -> None:
        self.rows, self.before = np.flatnonzero(before > 0), before
        self.after = (before > 0).astype(np.float64)

    @override
    def repeat(self, weights: Floats, counts: Floats, replicate: int) -> Floats:
        return counts * self.after

    @override
    def linearise(self, earlier: Equations) -> Equations:
        return Equations.none(earlier.unseen)


def in_replicate(replicate: int | None) -> str:
    """Say in which replicate a step failed, if in any."""
    return "" if replicate is None else f" in replicate {replicate + 1}"
