"""A standard error from an estimate that is computed again under each replicate weight."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from svybayes.descriptive.groups import Designs
from svybayes.descriptive.statistics import Statistic, linearised, quantiles
from svybayes.errors import InputError
from svybayes.inference.sample import as_designs
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey import Design
from svybayes.survey.replicates.making import UNCORRECTED

MOST_FAILED = 0.1
"""The share of the replicates that may fail. Those that do are seldom typical of the rest."""

_REPLICATES, _FEWEST_REPLICATES = 500, 100
_WEIGHTS = 50_000_000  # in all the replicates, beyond which fewer are made
_DAMPING = 0.3  # more would magnify the steps of a quantile, and so overstate its error
_ROUNDING = 1e-12  # relative to the estimate


def with_replicates(design: Designs) -> tuple[list[Design], list[str]]:
    """Give each imputation's design replicate weights, with sentences that say which they are."""
    designs = as_designs(design)
    given = [each.multipliers is not None for each in designs]
    first = designs[0] if given[0] else _make(designs[0])
    others = [
        each if has_them else _like(first, designs[0], each) or _make(each)
        for each, has_them in zip(designs[1:], given[1:], strict=True)
    ]
    return [first, *others], _notes(first, made=not given[0])


def _make(design: Design) -> Design:
    """Make replicates that suit a median too, which a jackknife's do not.

    Fay's damping keeps every weight positive, so no small group or calibration cell empties.
    """
    count = len(design.weights)
    wanted = int(np.clip(_WEIGHTS // count, _FEWEST_REPLICATES, _REPLICATES))
    if design.degrees_of_freedom(np.arange(count)) < wanted:
        with suppress(InputError):  # unless some stratum has more than two PSUs
            return design.with_replicates("fay", fay_rho=_DAMPING)
    return design.with_replicates("bootstrap", count=wanted, fay_rho=_DAMPING)


def _like(replicated: Design, original: Design, other: Design) -> Design | None:
    """Share one set of replicates between imputations that differ only in their columns."""
    before, after = original.frame, other.frame
    same = original.settings() == other.settings() and before.columns.equals(after.columns)
    for name in ("weights", "in_domain"):
        same = same and np.array_equal(getattr(original, name), getattr(other, name))
    if not same or not all(isinstance(name, str) for name in after) or not after.columns.is_unique:
        return None
    imputed = {str(name): x.array for name, x in after.items() if not x.equals(before[name])}
    return replicated.assign(**imputed)


def _notes(design: Design, *, made: bool) -> list[str]:
    settings, count = design.settings(), len(np.asarray(design.multipliers))
    steps = {step["step"]: step for step in settings.get("steps", [])}
    kind = steps.get("with_replicates", settings)["replicate_type"]
    if not made:
        source = f"the design's {count:,} replicate weights"
    elif kind == "fay":
        source = f"{count:,} of Fay's balanced replicates (ρ = {_DAMPING}), made from the design"
    else:
        source = (
            f"{count:,} Rao–Wu bootstrap replicates (damped by ρ = {_DAMPING}), made from the "
            f"design; they have a Monte Carlo error of about {(2 * count) ** -0.5:.0%}"
        )
    notes = [f"Standard errors are from {source}."]
    if UNCORRECTED in design.describe():
        notes.append(
            f"To hold the variance of nonresponse or a second phase, they are {UNCORRECTED}, "
            "and so are too large if much of the population was sampled."
        )
    if "jk" in kind:
        notes.append("A jackknife is unreliable for a quantile, and for whatever rests on one.")
    return notes


def replicate_weights(design: Design, rows: Ints, replicate: int) -> Floats:
    """Give some rows' weights in one replicate."""
    return np.asarray(design.replicate_weights)[:, replicate][rows]


def replicated(design: Design, rows: Ints, estimate: Floats, repeats: Floats) -> Statistic:
    """Take the variance of estimates from their `repeats`, with NaN where a replicate failed."""
    multipliers, failed = np.asarray(design.multipliers), ~np.isfinite(repeats)
    deviations = np.where(failed, 0, repeats - estimate)
    deviations[:, ~(np.abs(deviations).max(axis=0) > _ROUNDING * np.abs(estimate))] = 0
    # The replicates that are left stand for them all.
    left = multipliers @ ~failed / multipliers.sum()
    deviations *= np.sqrt(multipliers[:, None] / np.where(left > 0, left, 1))
    reasons = {
        j: f"no interval: it failed in {count:,} of {len(failed):,} replicates"
        for j, count in enumerate(failed.sum(axis=0))
        if count > MOST_FAILED * len(failed)
    }
    no_influence, unknown = np.zeros((len(rows), 1)), np.full(len(estimate), np.nan)
    found = linearised(design, rows, estimate, no_influence, np.zeros((len(estimate), 1)), unknown)
    covariance = deviations.T @ deviations
    return replace(found, covariance=covariance, replicates=deviations, own_reasons=reasons)


def replicated_quantiles(design: Design, rows: Ints, y: Floats, probabilities: Floats) -> Statistic:
    """Estimate quantiles again under every replicate weight, from one sort."""
    woodruff = quantiles(design, rows, y, probabilities)
    if not len(rows):
        return woodruff
    order = np.argsort(y)
    ascending, sorted_rows = y[order], rows[order]

    def repeat(replicate: int) -> Floats:
        running = np.cumsum(replicate_weights(design, sorted_rows, replicate))
        if (total := running[-1]) <= 0:
            return np.nan * probabilities
        # A replicate weight may be negative, and then the running total can fall.
        places = np.searchsorted(np.maximum.accumulate(running), (probabilities - 1e-12) * total)
        return ascending[np.minimum(places, len(y) - 1)]

    repeats = np.array([repeat(r) for r in range(len(np.asarray(design.multipliers)))])
    found = replicated(design, rows, woodruff.estimate, repeats)
    # Where many rows are tied, no standard error gives an interval, so Woodruff's stands.
    return replace(found, incomparable=woodruff.incomparable, distribution=woodruff.distribution)
