"""The units that one stage selects, and their checked values of the population's columns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.frames.conversion import as_pandas
from svybayes.numerics.arrays import Floats, Ints
from svybayes.sampling.groups import Groups


@dataclass(frozen=True, eq=False)
class Units:
    """The population's rows, or clusters of them.

    Attributes
    ----------
    population
        One row per element.
    rows
        The rows grouped into units.
    size_columns
        The columns that any stage has read as a size measure, to be kept from the analyst.
    """

    population: pd.DataFrame
    rows: Groups
    size_columns: set[str] = field(default_factory=set)

    @classmethod
    def elements(cls, population: pd.DataFrame) -> "Units":
        """Return the units that are the population's rows."""
        population = as_pandas(population, "population")
        if len(population) == 0:
            raise InputError("The population has no rows. Give one row per unit.")
        return cls(population, Groups(np.arange(len(population))))

    def __len__(self) -> int:
        return len(self.rows.counts)

    @property
    def places(self) -> Ints:
        """Each unit's place in the frame: the position of its first row."""
        return self.rows.order[self.rows.starts]

    def merge(self, clusters: Groups) -> "Units":
        """Return the clusters of these units, as units themselves."""
        return Units(self.population, Groups(clusters.codes[self.rows.codes]), self.size_columns)

    def sizes(self, name: str | None) -> Floats:
        """Return the size measure, summed over each unit's rows; all ones if there is none."""
        if name is None:
            return np.ones(len(self))
        values = self._numbers(name)
        if values.min() <= 0:
            raise InputError(
                f"Size column {name!r} holds {values.min():g}, but every size must be positive. "
                "Shift the column, or remove the rows that must never be sampled."
            )
        self.size_columns.add(name)
        return self.rows.total(values)

    def labels(self, name: str) -> Ints:
        """Return codes for a column's values, in their sorted order."""
        return self._shared(name, pd.factorize(self._complete(name), sort=True)[0])

    def counts(self, name: str) -> Ints:
        """Return a column of positive whole numbers."""
        values = self._numbers(name)
        wrong = values[(values < 1) | (values % 1 != 0)]
        if wrong.size:
            raise InputError(
                f"Column {name!r} holds {wrong[0]:g}, which is not a sample size. "
                "Use whole numbers of at least 1."
            )
        return self._shared(name, values.astype(np.intp))

    def sort_key(self, name: str) -> Floats | Ints:
        """Return the value that each unit's rows share or, where numbers vary, their sum."""
        if not pd.api.types.is_numeric_dtype(self.column(name)):
            return self.labels(name)
        values = self._numbers(name)
        return self.rows.first(values) if self.rows.is_constant(values) else self.rows.total(values)

    def column(self, name: str) -> pd.Series:
        """Return one of the population's columns, row by row."""
        names = list(self.population.columns)
        if name not in names:
            raise InputError(
                f"The population has no column {name!r}. Choose from: {', '.join(map(str, names))}."
            )
        if names.count(name) > 1:
            raise InputError(f"The population has several columns named {name!r}. Keep one.")
        return self.population[name]

    def _complete(self, name: str) -> pd.Series:
        column = self.column(name)
        if missing := int(column.isna().sum()):
            raise InputError(
                f"Column {name!r} is missing in {missing} of the population's rows. "
                "Fill them in, or remove those rows."
            )
        return column

    def _numbers(self, name: str) -> Floats:
        column = self._complete(name)
        if not pd.api.types.is_numeric_dtype(column):
            raise InputError(
                f"Column {name!r} has type {column.dtype}, with values such as "
                f"{column.iloc[0]!r}. Convert it to numbers."
            )
        values = column.to_numpy(dtype=np.float64)
        if np.isinf(values).any():
            raise InputError(f"Column {name!r} holds an infinite value. Replace it with a number.")
        return values

    def _shared(self, name: str, values: Ints) -> Ints:
        if not self.rows.is_constant(values):
            raise InputError(
                f"Column {name!r} varies within a cluster, but the plan uses it to select whole "
                "clusters. Give all the rows of a cluster one value."
            )
        return self.rows.first(values)
