"""The means of areas' actual outcomes, some of which the sample has seen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svybayes.adjust import Quantities
from svybayes.answers.population import Cells, Seen, realised
from svybayes.estimators.mixed.effects import GroupEffects, keys_of
from svybayes.frames.distinct import distinct_rows
from svybayes.models.columns import is_factor
from svybayes.numerics.arrays import Floats, Ints

_NEGLIGIBLE = 0.002  # a sampling fraction moves an estimate by about that many standard errors


def actual_means(
    effects: GroupEffects, cells: Cells, within: list[int], rng: np.random.Generator
) -> Quantities:
    """Predict the units that were not sampled, and add the outcomes of those that were."""
    sample, family = effects.posterior.sample, effects.model.family
    rows, areas, counts = _sampled_units(effects, cells, within)
    outcomes = family.observed(effects.model.outcome(sample.columns))[rows]
    sampled = np.bincount(areas, counts, len(cells.units))
    totals = np.column_stack([np.bincount(areas, counts * y, len(sampled)) for y in outcomes.T])
    seen = Seen(np.minimum(sampled / cells.units, 1), totals / np.fmax(sampled, 1)[:, None])

    # The rest of an area is its cells less its sampled units. One that has no rest keeps its cells.
    taken = seen.shares[areas] < 1
    columns = sample.columns[list(cells.rows.columns)].iloc[rows[taken]]
    rest = _less(cells, columns, areas[taken], counts[taken])
    eta, deff = effects.typical_predictor(cells.rows, within), effects.clustering(cells.units)
    return realised(effects.averages(rest, within), effects.posterior, cells, eta, rng, deff, seen)


def _sampled_units(
    effects: GroupEffects, cells: Cells, within: list[int]
) -> tuple[Ints, Ints, Floats]:
    """Give the rows of the fit that lie in the areas, each one's area, and the units it counts for.

    A row lies in the area that has its groups and its factors' levels. If the areas are made by a
    column that the model lacks, no row can be placed.
    """
    sample, count = effects.posterior.sample, len(cells.units)
    groups = [name for k in within for name in effects.model.groupings[k].groups]
    factors = [str(name) for name in cells.rows if is_factor(sample.columns[name])]
    areas = np.full(len(sample.rows), -1)
    if groups and set(cells.by) <= set(cells.rows.columns):
        names = list(dict.fromkeys([*groups, *cells.by, *factors]))
        keys = keys_of(cells.rows, names)
        distinct = ~keys.duplicated()
        places = keys[distinct].get_indexer(keys_of(sample.columns, names))
        areas = np.append(cells.areas[distinct], -1)[places]
    rows = np.flatnonzero(areas >= 0)
    areas, weights = areas[rows], sample.weights[rows]
    sizes = np.bincount(areas, minlength=count)
    # The weighted mean tells as much of an area as its effective number of units would.
    scale = np.bincount(areas, weights)[areas] / np.bincount(areas, weights**2)[areas]
    counts = np.where((sizes == cells.units)[areas], 1, weights * scale)
    # An area with more rows than units cannot be the one that they were sampled from.
    kept = ((sizes <= cells.units) & (sizes > _NEGLIGIBLE * cells.units))[areas]
    return rows[kept], areas[kept], counts[kept]


def _less(cells: Cells, rows: pd.DataFrame, areas: Ints, counts: Floats) -> Cells:
    """Take units out of some cells, by adding them with negative counts."""
    if not len(rows):
        return cells
    first, codes = distinct_rows([pd.Series(areas), *(rows[name] for name in rows)], len(rows))
    return replace(
        cells,
        rows=pd.concat([cells.rows, rows.iloc[first]], ignore_index=True),
        areas=np.append(cells.areas, areas[first]),
        counts=np.append(cells.counts, -np.bincount(codes, counts)),
    )
