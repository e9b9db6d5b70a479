"""The analyst's side of a sample: weights, variance strata and PSUs, and no size measure."""

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.numerics.arrays import Ints
from svybayes.sampling.selection import Selection
from svybayes.sampling.units import Units
from svybayes.survey import Design

WEIGHT = "weight"
STRATUM = "variance_stratum"
PSU = "variance_psu"
ROW = "population_row"


def as_design(sample: pd.DataFrame) -> Design:
    """Return the design of a frame from `Plan.sample`, such as one read back from a file."""
    return Design(sample, weights=WEIGHT, strata=STRATUM, psu=PSU)


def release(units: Units, selection: Selection, rows: Ints) -> pd.DataFrame:
    """Return the selected rows with the columns that describe their design."""
    strata, psus = selection.variance_units()
    _, first, psu = np.unique(psus[rows], return_index=True, return_inverse=True)
    added = {
        WEIGHT: 1 / selection.pi[rows],
        STRATUM: _collapse(strata[rows[first]])[psu],
        PSU: psu,
        ROW: rows,
    }
    sample = units.population.iloc[rows].drop(columns=list(units.size_columns))
    for name in added:
        if name in sample.columns:
            raise InputError(
                f"The population has a column {name!r}, which the sample needs for its design. "
                "Rename that column."
            )
    return sample.assign(**added)


def _collapse(strata: Ints) -> Ints:
    """Merge neighbouring strata, given PSU by PSU, until each has two PSUs.

    One PSU gives no estimate of variance. Collapsing is the usual remedy, and errs upwards.
    """
    _, stratum, counts = np.unique(strata, return_inverse=True, return_counts=True)
    merged = np.empty_like(counts)
    complete = waiting = 0
    for index, count in enumerate(counts.tolist()):
        merged[index] = complete
        waiting += count
        if waiting >= 2:
            complete, waiting = complete + 1, 0
    return np.minimum(merged, max(complete - 1, 0))[stratum]
