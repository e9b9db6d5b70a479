"""Standard populations, for direct standardisation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from svybayes.descriptive.groups import Groups
from svybayes.descriptive.variables import Variable
from svybayes.errors import InputError
from svybayes.errors.messages import Advised, listed, shown
from svybayes.expressions import columns_of, rows_where
from svybayes.frames.conversion import column_labels
from svybayes.frames.labelled import as_stored, with_levels
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.tabulated import read_cells

type Standardise = Mapping[Any, Any]
"""For each variable, or a tuple of them, the standard population's size or share at each level."""

type Cells = Mapping[tuple[Any, ...], float]

_MOST_LISTED = 20  # levels, in a table's note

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
        crossings = [list(key) if isinstance(key, tuple) else [key] for key in standardise]
        named = [name for names in crossings for name in names]
        if not all(isinstance(name, str) for name in named) or len(set(named)) < len(named):
            raise InputError(_FORM)
        labels, tables = column_labels(groups.designs[0].frame), {}
        for names, population in zip(crossings, standardise.values(), strict=True):
            table, sizes, codes = _match(names, population, groups)
            tables[tuple(labels.get(name, name) for name in names)] = table
            shares = np.outer(shares, sizes / sizes.sum()).ravel()
            cells = [cell * len(sizes) + own for cell, own in zip(cells, codes, strict=True)]
        words = (_in_words(labels, table) for labels, table in tables.items())
        groups.notes.append(f"Directly standardised {', and '.join(words)}.")
        by = " and ".join(label for labels in tables for label in labels)
        is_by_age = all(map(_is_us_2000, tables.values()))
        groups.standardised = "age-adjusted" if is_by_age else f"standardised by {by}"
        return cls(shares, cells)

    def cells_of(self, imputation: int, rows: Ints) -> Ints:
        """Return some rows' cells."""
        if self.cells is None:
            return np.broadcast_to(np.intp(0), len(rows))
        return self.cells[imputation][rows]


def _is_us_2000(table: Cells) -> bool:
    """Know the 2000 US standard by its bands and shares."""
    bands = [cell[0] for cell in table]
    if not all(len(cell) == 1 and isinstance(cell[0], pd.Interval) for cell in table):
        return False
    try:
        shares = us_standard_2000([band.left for band in bands], bands[-1].right)
    except InputError:  # it has no such bands
        return False
    given = np.array(list(table.values()))
    return bands == list(shares) and np.allclose(given / given.sum(), list(shares.values()))


def _in_words(labels: Sequence[str], table: Cells) -> str:
    """Name a standard and its levels, so that a reader could repeat the standardisation."""
    if _is_us_2000(table):
        ages = (_ages(band) for (band,) in table)
        return f"to the 2000 US standard population by {labels[0]} ({', '.join(ages)})"
    whole = sum(table.values())
    if len(labels) == 1 and len(table) <= _MOST_LISTED:
        shares = (f"{_level(level)}: {size / whole:.1%}" for (level,), size in table.items())
        return f"by {labels[0]} ({'; '.join(shares)})"
    axes = (dict.fromkeys(axis) for axis in zip(*table, strict=True))
    levels = (
        "; ".join(map(_level, axis)) if len(axis) <= _MOST_LISTED else f"{len(axis):,} levels"
        for axis in axes
    )
    return "by " + " and ".join(f"{x} ({own})" for x, own in zip(labels, levels, strict=True))


def _ages(band: "pd.Interval[Any]") -> str:
    end = " and over" if band.right == np.inf else f"–{band.right - 1:g}"
    return f"{band.left:g}{end}"


def _level(level: object) -> str:
    return level if isinstance(level, str) else shown(level)


def _match(names: list[str], population: Any, groups: Groups) -> tuple[Cells, Floats, list[Ints]]:
    """Give one table as it was read, its cells' sizes, and each row's cell in each imputation."""
    subject = f"The standard population of {listed(names)}"
    table = read_cells(names, population, subject, _NEEDS)
    if min(table.values()) <= 0:
        raise InputError(_FORM)
    cells = [np.zeros(len(mask), np.intp) for mask in groups.eligible]
    axes = [list(dict.fromkeys(axis)) for axis in zip(*table, strict=True)]
    for name, keys in zip(names, axes, strict=True):
        codes = _match_levels(name, keys, groups)
        cells = [cell * len(keys) + own for cell, own in zip(cells, codes, strict=True)]
    if absent := [cell for cell in product(*axes) if cell not in table]:
        raise InputError(f"{subject} has no share for {listed(absent, 3)}. Give every combination.")
    return table, np.array([table[cell] for cell in product(*axes)]), cells


def _match_levels(name: str, given: list[Any], groups: Groups) -> list[Ints]:
    """Give each row's position among a standard's levels or bands of one variable."""
    variable = groups.variable(name)
    if variable.name in groups.levels:
        raise InputError(f"{name!r} cannot both make the groups and be standardised over.")
    factor, levelled = variable.factor(), with_levels(variable.values[0])
    keys = [as_stored(levelled, key) for key in given]
    if banded := all(isinstance(key, pd.Interval) for key in keys) and not variable.is_factor:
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
    if banded:
        _refuse_cut_bands(variable, bands, groups)
        groups.notes += _thin_bands(name, bands, np.array(factor.levels, float), places)
    groups.leave_out(variable, [codes >= 0 for codes in factor.codes])
    return [places[codes] for codes in factor.codes]


def _refuse_cut_bands(variable: Variable, bands: "pd.IntervalIndex[Any]", groups: Groups) -> None:
    """Refuse a domain that rules out part of a band, whose other rows would get its whole share."""
    design, values = groups.designs[0], variable.values[0]
    frame = design.frame
    sources = set(columns_of(variable.name, frame))
    for test in design.domain_requirements():
        if not sources.issuperset(columns_of(test, frame)):
            continue
        excluded = pd.Index(values[~rows_where(frame, test)].dropna().unique()).sort_values()
        # A code for no answer, such as 999, is in an open band but is nobody's age.
        excluded = excluded[excluded <= _reach(values[groups.eligible[0]])]
        if ((places := bands.get_indexer(excluded)) >= 0).any():
            band, cut = bands[places[places >= 0][0]], excluded[places >= 0]
            raise InputError(
                f"The domain ({test}) leaves out {variable.name} = {listed(cut.tolist(), 3)}, but "
                f"the standard population's band {band} counts them, and the rest of that band "
                "would get their share. Make the bands begin and end where the domain does, as in "
                "us_standard_2000([20, 40, 60], below=65) for the ages 20 to 64."
            )


def _reach(values: pd.Series) -> float:
    """Give the value beyond which an excluded one does not continue the domain's range."""
    return float(values.max() + (values.max() - values.min()) / 4)


def _thin_bands(
    name: str, bands: "pd.IntervalIndex[Any]", found: Floats, places: Ints
) -> list[str]:
    """Note an outer band of which the rows span under half, as when the survey itself ends at 64.

    An open band counts as wide as the others. One value alone in it is taken for a top code.
    """
    widths = np.asarray(bands.length, dtype=np.float64)
    usual = np.median(widths[np.isfinite(widths)]) if np.isfinite(widths).any() else 0
    notes: list[str] = []
    for place in dict.fromkeys(places[[found.argmin(), found.argmax()]]):
        own, width = found[places == place], widths[place] if np.isfinite(widths[place]) else usual
        if len(own) > 1 and np.ptp(own) + np.diff(np.sort(own)).min() < width / 2:
            fact = (
                f"The standard's band {bands[place]} has its whole share, though {name} runs only "
                f"from {shown(own.min().item())} to {shown(own.max().item())} in it."
            )
            advice = (
                f"If the population fills no more of {bands[place]} than the sample does, narrow "
                "the band, as us_standard_2000's below= does."
            )
            notes.append(Advised(fact, advice))
    return notes


_NEEDS = "a share or count for each level, as in {'sex': {'F': 0.51, 'M': 0.49}}"
_FORM = (
    "standardise gives a variable's standard population, with a share or count above zero for "
    "each level, as in {'sex': {'F': 0.51, 'M': 0.49}} or {'age': us_standard_2000([20, 40, 60])}."
)
