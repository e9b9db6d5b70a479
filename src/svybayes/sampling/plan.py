"""What every sampling plan can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svybayes.errors import InputError
from svybayes.frames.conversion import as_pandas
from svybayes.numerics.arrays import Floats, Ints
from svybayes.sampling.groups import Groups
from svybayes.sampling.release import as_design, release
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units
from svybayes.survey import Design

# Joint probabilities are worked out this many rows at a time, which bounds the scratch memory.
BLOCK_ROWS = 32


@dataclass(frozen=True, eq=False)
class JointProbabilities:
    """Second-order inclusion probabilities, for chosen units.

    Attributes
    ----------
    values
        The matrix of π_ij, holding π_i where a unit meets itself.
    deviation
        The matrix of π_ij / (π_i π_j) − 1: zero for independent units, −1 for units that exclude
        each other, and 1/π_i − 1 where a unit meets itself.
    exact
        False if any stage of the plan approximates its joint probabilities.
    """

    values: Floats
    deviation: Floats
    exact: bool

    @classmethod
    def between(cls, selection: Selection, rows: Ints, columns: Ints) -> "JointProbabilities":
        """Evaluate a selection for every pairing of `rows` with `columns`."""
        values = np.empty((len(rows), len(columns)))
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            pairs = np.repeat(block, len(columns)), np.tile(columns, len(block))
            values[start : start + BLOCK_ROWS] = selection.joint(*pairs).reshape(len(block), -1)
        deviation = values / np.outer(selection.pi[rows], selection.pi[columns]) - 1
        # Independent units must show a true zero, since rounding error has a sign.
        deviation[np.abs(deviation) < 1e-13] = 0
        return cls(values, deviation, selection.exact)


class Plan(ABC):
    """An immutable rule for drawing a probability sample from a population's rows."""

    @abstractmethod
    def bind(self, units: Units, groups: Groups) -> Selection:
        """Apply the plan independently within each group. A new plan defines only this."""

    def inclusion_probabilities(self, population: pd.DataFrame) -> Floats:
        """Return π_i for every row of the population."""
        return select(self, Units.elements(population)).pi

    def joint_probabilities(
        self,
        population: pd.DataFrame,
        rows: ArrayLike | None = None,
        columns: ArrayLike | None = None,
    ) -> JointProbabilities:
        """Return π_ij and its deviation from independence, building only the block asked for.

        Parameters
        ----------
        population
            One row per unit.
        rows
            The units i, as positions in the population or as a Boolean mask. By default, all.
        columns
            The units j, likewise. By default, the same as `rows`.
        """
        selection = select(self, Units.elements(population))
        count = len(selection.pi)
        i = np.arange(count) if rows is None else positions(rows, count)
        j = i if columns is None else positions(columns, count)
        return JointProbabilities.between(selection, i, j)

    def sample(self, population: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Draw a sample, as the file that an analyst would be given.

        Returns
        -------
        DataFrame
            The selected rows in frame order, without the columns used as size measures, and with
            ``weight`` (1/π), ``variance_stratum``, ``variance_psu`` and ``population_row`` (the
            row's position in the population). `as_design` turns it into a design.
        """
        require_generator(rng)
        population = as_pandas(population, "population")
        units = Units.elements(population)
        selection = select(self, units)
        selected = selection.draw(rng, np.ones(len(units), dtype=np.bool_))
        return release(units, selection, np.flatnonzero(selected))

    def draw(self, population: pd.DataFrame, rng: np.random.Generator) -> Design:
        """Draw a sample, as an analyst's design over the frame that `sample` describes."""
        return as_design(self.sample(population, rng))


def select(plan: Plan, units: Units) -> Selection:
    """Apply a plan to all the units as one group."""
    require_plan(plan)
    return plan.bind(units, Groups(np.zeros(len(units), dtype=np.intp)))


def require_plan(value: object) -> None:
    """Refuse anything but a plan."""
    if not isinstance(value, Plan):
        raise InputError(f"{value!r} is not a sampling plan. Give one such as SimpleRandom(10).")


def require_generator(rng: object) -> None:
    """Refuse anything but a NumPy generator."""
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng is {rng!r}. Give a generator: numpy.random.default_rng(seed).")


def positions(chosen: ArrayLike, count: int) -> Ints:
    """Return checked positions among `count` rows, from positions or a Boolean mask."""
    values = np.atleast_1d(np.asarray(chosen))
    if values.dtype == np.bool_ and values.shape == (count,):
        return np.flatnonzero(values)
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iu"):
        raise InputError(
            f"Units were chosen by {values.dtype} values of shape {values.shape}. "
            f"Give a list of row positions, or a Boolean mask of length {count}."
        )
    outside = values[(values < 0) | (values >= count)]
    if outside.size:
        raise InputError(
            f"The population has no row at position {outside[0]}. Use 0 to {count - 1}."
        )
    return values.astype(np.intp)
