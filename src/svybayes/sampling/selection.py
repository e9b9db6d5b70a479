"""A plan applied to one population: the arrays and algorithms behind its methods."""

from abc import ABC, abstractmethod

import numpy as np

from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.sampling.groups import Groups


class Selection(ABC):
    """A random selection of units, made independently in each group.

    Attributes
    ----------
    pi
        Each unit's inclusion probability; exactly 1 for a certainty.
    groups
        The strata or clusters within which units are selected.
    exact
        Whether `joint` is exact.
    """

    exact = True

    def __init__(self, pi: Floats, groups: Groups) -> None:
        self.pi = pi
        self.groups = groups

    @abstractmethod
    def draw(self, rng: np.random.Generator, eligible: Bools) -> Bools:
        """Mark the selected units.

        Only the marks of `eligible` units, those whose cluster an earlier stage selected, are
        read. A costly method can skip the other groups.
        """

    @abstractmethod
    def joint_within(self, i: Ints, j: Ints) -> Floats:
        """Return π_ij for pairs of distinct units that share a group and are not certainties."""

    def joint(self, i: Ints, j: Ints) -> Floats:
        """Return π_ij for the pairs (i[k], j[k]), where π_ii is π_i."""
        pi_i, pi_j, same = self.pi[i], self.pi[j], i == j
        joint = np.where(same, pi_i, pi_i * pi_j)
        linked = (self.groups.codes[i] == self.groups.codes[j]) & ~same & (pi_i < 1) & (pi_j < 1)
        if linked.any():
            joint[linked] = self.joint_within(i[linked], j[linked])
        return joint

    def variance_units(self) -> tuple[Ints, Ints]:
        """Return each unit's stratum and PSU for variance estimation.

        A group's certainties were not drawn against its other units, so they stand apart.
        """
        return 2 * self.groups.codes + (self.pi < 1), np.arange(len(self.pi))

    @property
    def last_stage(self) -> "Selection":
        """The stage that selects the units themselves."""
        return self
