"""Standard populations, for direct standardisation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from svybayes.descriptive.groups import Groups
from svybayes.errors import InputError
from svybayes.errors.messages import listed
from svybayes.frames.labelled import as_stored, with_levels
from svybayes.numerics.arrays import Floats, Ints

type Standardise = Mapping[str, Any]
"""For each variable, the standard population's size or share at each level."""

# Thousands of people from each age up to the next (Klein and Schoenborn, Statistical Notes 20).
_US_2000 = {
    **{0: 3795, 1: 3759, 2: 11433, 5: 3896, 6: 11800, 9: 4224, 10: 8258, 12: 11799, 15: 11819},
    **{18: 8001, 20: 18257, 25: 17722, 30: 19511, 35: 22180, 40: 22479, 45: 19806, 50: 17224},
    **{55: 13307, 60: 10654, 65: 9410, 70: 8726, 75: 7415, 80: 4900, 85: 4259},
}


def us_standard_2000(ages: Sequence[int], below: int | None = None) -> dict[Any, float]:
    """Return the 2000 US standard population's share in each age band, for ``standardise=``.

    Parameters
    ----------
    ages
        The age at which each band begins.
    below
        The age at which the last band ends. By default it has no end.

    Examples
    --------
    >>> sb.proportion("obese", adults, standardise={"age": sb.us_standard_2000([20, 40, 60])})
    """
    edges = [*np.ravel(ages).tolist(), np.inf if below is None else below]
    known = all(age in (*_US_2000, np.inf) for age in edges)
    if not known or len(edges) < 3 or any(a >= b for a, b in pairwise(edges)):
        raise InputError(
            "Give two or more rising ages at which the 2000 US standard has a break, as in "
            f"[20, 40, 60]. Its breaks are {listed(_US_2000, 30)}."
        )
    counts = {
        pd.Interval(low, high, "left"): sum(n for age, n in _US_2000.items() if low <= age < high)
        for low, high in pairwise(edges)
    }
    return {band: count / sum(counts.values()) for band, count in counts.items()}


@dataclass(frozen=True, eq=False)
class Standard:
    """A standard population's share in each cell, and each row's cell in each imputation."""

    shares: Floats
    cells: list[Ints] | None

    @classmethod
    def of(cls, standardise: Standardise | None, groups: Groups) -> "Standard":
        """Match a standard to the rows. Several variables are crossed, as if independent."""
        if standardise is None:
            return cls(np.ones(1), None)
        if not isinstance(standardise, Mapping) or not standardise:
            raise InputError(_FORM)
        shares, cells = np.ones(1), [np.zeros(len(mask), np.intp) for mask in groups.eligible]
        for name, population in standardise.items():
            sizes, codes = _match(name, population, groups)
            shares = np.outer(shares, sizes / sizes.sum()).ravel()
            cells = [cell * len(sizes) + own for cell, own in zip(cells, codes, strict=True)]
        groups.notes.append(f"Directly standardised by {' and '.join(standardise)}.")
        return cls(shares, cells)

    def cells_of(self, imputation: int, rows: Ints) -> Ints:
        """Return some rows' cells."""
        if self.cells is None:
            return np.broadcast_to(np.intp(0), len(rows))
        return self.cells[imputation][rows]


def _match(name: Any, population: Any, groups: Groups) -> tuple[Floats, list[Ints]]:
    entries: dict[Any, Any] = (
        dict(population.items()) if isinstance(population, Mapping | pd.Series) else {}
    )
    positive = all(isinstance(n, Real) and 0 < float(n) < np.inf for n in entries.values())
    if not (isinstance(name, str) and entries and positive):
        raise InputError(_FORM)
    variable = groups.variable(name)
    if variable.name in groups.levels:
        raise InputError(f"{name!r} cannot both make the groups and be standardised over.")
    factor, levelled = variable.factor(), with_levels(variable.values[0])
    keys = [as_stored(levelled, key) for key in entries]
    if all(isinstance(key, pd.Interval) for key in keys) and not variable.is_factor:
        bands = pd.IntervalIndex(keys)
        if bands.is_overlapping:
            raise InputError(f"The standard population's bands of {name!r} overlap.")
        places = bands.get_indexer(pd.Index(factor.levels))
    else:
        # A level may be typed as its text, as on the command line.
        known = {form: i for i, key in enumerate(keys) for form in (str(key), key)}
        places = np.array([known.get(x, known.get(str(x), -1)) for x in factor.levels])
    if strays := [level for level, i in zip(factor.levels, places, strict=True) if i < 0]:
        raise InputError(
            f"The standard population has no share for {name!r} = {listed(strays)}; it has "
            f"{listed(keys)}. Add the level, or leave those rows out with a domain."
        )
    if empty := [key for i, key in enumerate(keys) if i not in places]:
        raise InputError(
            f"The standard population has {name!r} = {listed(empty)}, but no row of the domain "
            "does. Take it out of the standard, or merge it with a neighbour."
        )
    groups.leave_out(variable, [codes >= 0 for codes in factor.codes])
    return np.array(list(entries.values()), float), [places[codes] for codes in factor.codes]


_FORM = (
    "standardise gives a variable's standard population, with a share or count above zero for "
    "each level, as in {'sex': {'F': 0.51, 'M': 0.49}} or {'age': us_standard_2000([20, 40, 60])}."
)
