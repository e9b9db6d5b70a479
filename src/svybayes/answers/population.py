"""Poststratification: fitted values averaged over a table of the population's cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from scipy.special import ndtri

from svybayes.adjust import AdjustedDraws, Function, Quantities
from svybayes.adjust.shape import Shape, even_quantiles
from svybayes.answers.counterfactuals import Counterfactuals
from svybayes.answers.matching import respelled
from svybayes.answers.thinned import Followed, averaged_at, rough_averages, thin
from svybayes.errors import InputError
from svybayes.frames.distinct import distinct_rows
from svybayes.frames.labelled import is_indicator, with_answers
from svybayes.inference.posterior import Posterior
from svybayes.models import Model
from svybayes.models.columns import is_factor, read_columns, refuse_two_spellings
from svybayes.models.links import IDENTITY, ONTO, Link
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.columns import read_ids, read_numbers, refuse_rows

VALUES_AT_ONCE = 2_000_000
"""The most fitted values that are held at once."""

_AVERAGED_AT_ONCE = 500_000  # fitted values, which then stay in cache


@dataclass(frozen=True, eq=False)
class Cells:
    """The distinct cells of some areas, sorted by area.

    Attributes
    ----------
    rows
        The columns that the model reads.
    areas, counts
        Each cell's area, numbered from 0, and its number of units.
    by
        The columns whose values make the areas.
    """

    rows: pd.DataFrame
    areas: Ints
    counts: Floats
    by: tuple[str, ...] = ()

    @cached_property
    def units(self) -> Floats:
        """Each area's number of units."""
        return np.bincount(self.areas, self.counts).astype(np.float64)

    @cached_property
    def shares(self) -> csr_array:
        """Each cell's share of each area, with a row per cell."""
        places = (np.arange(len(self.areas)), self.areas)
        return csr_array((self.counts / self.units[self.areas], places))

    def split(self, size: int) -> list["Cells"]:
        """Divide the areas into runs of at most `size`."""
        starts = np.searchsorted(self.areas, np.arange(0, len(self.units) + size, size))
        runs = (slice(*pair) for pair in pairwise(starts))
        return [
            Cells(
                self.rows.iloc[run],
                self.areas[run] - self.areas[run.start],
                self.counts[run],
                self.by,
            )
            for run in runs
            if run.stop > run.start
        ]

    def average(self, fitted: Callable[[slice], Floats], draws: int) -> Floats:
        """Average by area the fitted values of runs of cells, shaped (draws, cells, outcomes)."""
        step, fractions = max(_AVERAGED_AT_ONCE // draws, 1), self.counts / self.units[self.areas]
        total = np.empty(0)
        for start in range(0, len(self.areas), step):
            values = fitted(run := slice(start, start + step))
            values = values.swapaxes(0, 1).reshape(values.shape[1], -1)
            if not start:
                total = np.zeros((len(self.units), values.shape[1]))
            present, places = np.unique(self.areas[run], return_inverse=True)
            entries = fractions[run].astype(values.dtype), places, np.arange(len(places) + 1)
            total[present] += csc_array(entries, (len(present), len(places))) @ values
        by_area = np.reshape(total, (len(self.units), draws, -1))
        return by_area.swapaxes(0, 1).reshape(draws, -1)


def read_cells(
    frame: pd.DataFrame, columns: pd.DataFrame, counts: str | None, by: Sequence[str]
) -> tuple[pd.DataFrame, Cells]:
    """Give the areas' labels, and their cells, given the `columns` that the model reads."""
    if not len(frame):
        raise InputError("Give the population as a DataFrame with at least one row.")
    sizes, labels = _read_counts(frame, counts), read_columns(frame, by).reset_index(drop=True)
    areas = np.zeros(len(frame), dtype=np.intp)
    for name in by:
        refuse_two_spellings(labels[name], "rename one")
        codes = read_ids(labels, name, "group")
        areas = np.unique(areas * (codes.max() + 1) + codes, return_inverse=True)[1]
    labels = with_answers(
        labels.iloc[np.unique(areas, return_index=True)[1]].reset_index(drop=True)
    )
    if not (units := np.bincount(areas, sizes)).all():
        raise InputError(
            f"The counts of {area_name(labels, int(units.argmin()))} add up to 0. Give its number "
            "of units, or remove its rows."
        )
    # A cell with nobody in it may have a level that the fit never saw.
    kept = np.flatnonzero(sizes > 0)
    kept = kept[np.argsort(areas[kept], kind="stable")]
    columns, areas, sizes = columns.iloc[kept], areas[kept], sizes[kept]
    keys = [pd.Series(areas), *(columns[name] for name in columns)]
    first, cells = distinct_rows(keys, len(areas))
    rows = columns.iloc[first].reset_index(drop=True)
    totals = np.bincount(cells, sizes).astype(np.float64)
    return labels, Cells(rows, areas[first], totals, tuple(by))


def refuse_shares(labels: pd.DataFrame, cells: Cells) -> None:
    """Refuse counts that are shares or percentages, rounded or not, where units are needed."""
    units, are_whole = cells.units, not (cells.counts % 1).any()
    too_few = units < (1 if are_whole else 1.05)
    percentages = not are_whole and (np.allclose(units, 100, atol=1) or abs(units.sum() - 100) < 1)
    if too_few.any() or percentages:
        area = area_name(labels, int(units.argmin()))
        raise InputError(
            f"The counts of {area} add up to {units.min():g}. With finite, give numbers of units, "
            "not shares or percentages; if they are numbers of units, round them."
        )


def area_name(labels: pd.DataFrame, area: int) -> str:
    """Name an area in a message."""
    return ", ".join(f"{name} {labels[name].iloc[area]}" for name in labels) or "the population"


def spelt_as_fitted(
    frame: pd.DataFrame,
    names: Sequence[str],
    posteriors: Sequence[Posterior],
    ids: Sequence[str] = (),
) -> pd.DataFrame:
    """Read some predictors and `ids`, with their levels spelt as they are in the fit."""
    rows = read_columns(frame, list(dict.fromkeys([*names, *ids]))).reset_index(drop=True)
    for name in ids:
        remedy = "Fill it in; any new name stands for a group that was not sampled."
        refuse_rows(rows[name].isna().to_numpy(), rows[name], "group", "a missing value", remedy)
    if all(posterior.attached is not None for posterior in posteriors):
        for name in rows.columns:
            known = pd.concat([each.sample.columns[name] for each in posteriors])
            has_labels = is_indicator(known) and is_indicator(rows[name])
            if name in ids or has_labels or is_factor(known) or is_factor(rows[name]):
                rows[name] = respelled(rows[name], known)
    return rows


def link_of_averages(model: Model) -> Link:
    """Give the scale on which an average of fitted values gets its interval."""
    model.family.check_averages()
    return ONTO[model.family.link.support]


def poststratified(posterior: Posterior, cells: Cells, with_draws: bool = False) -> Quantities:
    """Give each area's mean fitted value, and there that of each category of the outcome."""
    model = posterior.regression
    link = link_of_averages(model)
    if posterior.adjustment != "sandwich":
        matrices = model.matrices(cells.rows)

        def function(theta: Floats) -> Floats:
            def fitted(run: slice) -> Floats:
                some = [replace(m, columns=m.values[run], offset=m.offset[run]) for m in matrices]
                return model.response(theta, model.eta(theta, some), some)

            return link(cells.average(fitted, len(theta)))

        return posterior.quantities(function, link, with_draws=with_draws)

    origin, shares = averaged_at(posterior), csr_array(cells.shares.T)
    values, by_theta = Counterfactuals(model, cells.rows, origin, shares).with_values({})
    value = link((shares @ values).reshape(1, -1))
    by_z = by_theta.reshape(value.size, -1) @ posterior.sandwich.root
    gradients = by_z / np.exp(link.log_slope(value)).T

    def thinned() -> Function:
        order = model.eta(origin[None], model.matrices(cells.rows))[0, :, 0]
        rows, own = thin(shares, order)
        return rough_averages(posterior, cells.rows.iloc[rows], own)

    followed = Followed(posterior, link.inverse(value[0]), by_z, link, thinned)
    return posterior.quantities(
        lambda theta: value + posterior.sandwich.whiten(theta) @ gradients.T,
        link,
        with_draws=with_draws,
        exact=lambda theta: link(followed(theta)),
    )


class Seen(NamedTuple):
    """The share of each area's units whose outcomes are known, and a row of their mean outcomes."""

    shares: Floats
    means: Floats


def realised(
    means: Quantities,
    posterior: Posterior,
    cells: Cells,
    eta: Floats,
    rng: np.random.Generator,
    clustering: Floats | float = 1.0,
    seen: Seen | None = None,
) -> Quantities:
    """Turn expected values into the means of the areas' actual outcomes.

    `eta` is each cell's typical linear predictor. `clustering` is the design effect of an area's
    own mean, if its units are not independent. If some outcomes are `seen`, `means` are those
    of the other units.
    """
    family, aux = posterior.regression.family, posterior.regression.aux(posterior.sandwich.centre)
    family.check_simulates()
    scores = ndtri(even_quantiles(posterior.n_draws))[:, None]
    draws = replace(means, small_sample_factor=np.ones(len(means.df))).at(scores)
    draws = draws if means.drawn is None else means.drawn.plain  # which are joint
    expected = means.shown(draws)
    n_outcomes = expected.shape[1] // len(cells.units)
    unseen = np.repeat(1 - seen.shares if seen else np.ones(len(cells.units)), n_outcomes)
    units = np.repeat(cells.units / clustering, n_outcomes) * np.where(unseen > 0, unseen, 1)
    if means.link.support == "probability":
        whole = np.maximum(np.round(units), 1).astype(np.int64)
        values = rng.binomial(whole, expected) / whole
    else:
        copies = int(np.clip(VALUES_AT_ONCE // 10 // len(eta), 2, 4000))
        outcomes = family.simulate(np.tile(eta, (copies, 1)), aux, rng).reshape(copies, -1)
        variance = outcomes.var(axis=0, ddof=1) @ cells.shares / units
        if means.link == IDENTITY:
            values = rng.normal(expected, np.sqrt(variance))
        else:
            shape = expected.mean(axis=0) ** 2 / np.maximum(variance, np.finfo(float).tiny)
            values = expected * rng.gamma(shape, 1 / shape, expected.shape)
    if seen:
        values = unseen * values + (1 - unseen) * seen.means.ravel()
    squares = (unseen * means.slopes()) ** 2
    given = replace(
        means,
        sampling_variance=squares * means.sampling_variance,
        other_variance=squares * means.other_variance,
        model_variance=squares * means.model_variance,
        link=IDENTITY,
    )
    return from_draws(given, values, posterior.adjustment != "none")


def from_draws(given: Quantities, values: Floats, adjusted: bool) -> Quantities:
    """Give quantities these draws. The variance that `given` does not explain is the model's."""
    total = values.var(axis=0)
    sampling, mean = np.minimum(given.sampling_variance, total), values.mean(axis=0)
    tails = np.random.default_rng(0).permutation(even_quantiles(len(values))) if adjusted else None
    own = np.maximum(total - (given.design_variance if adjusted else given.model_variance), 0)
    return replace(
        given,
        estimate=mean,
        sampling_variance=sampling if adjusted else given.sampling_variance,
        other_variance=total - sampling if adjusted else given.other_variance + own,
        model_variance=given.model_variance + own,
        shape=Shape.of_draws(values - mean, total),
        drawn=AdjustedDraws(values, values, tails),
        unadjusted=None if adjusted else values,
    )


def _read_counts(population: pd.DataFrame, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(population))
    remedy = "Give the number of units that the row stands for."
    counts = read_numbers(population, name, "count", remedy)
    bad = ~np.isfinite(counts) | (counts < 0)
    refuse_rows(bad, population[name], "count", "a negative or infinite value", remedy)
    return counts
