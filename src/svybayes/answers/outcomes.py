"""Simulated outcomes: intervals for a new one, and whole samples from the posterior or prior."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.inference.posterior import Posterior
from svybayes.models import Model
from svybayes.numerics.arrays import Floats

type PriorSampler = Callable[[Posterior, int, np.random.Generator], Floats]
"""Draws θ some number of times from the prior of a posterior."""

_PARAMETER_DRAWS = 400
_MOST_REPEATS, _LEAST_REPEATS = 100, 5  # outcomes for each row and draw
_VALUES_AT_ONCE, _VALUES_IN_ALL = 8_000_000, 4_000_000


def simulated(
    posteriors: Sequence[Posterior], count: int, prior: PriorSampler | None
) -> Iterator[tuple[Posterior, Floats]]:
    """Simulate the fit's own rows `count` times, from the posterior or from the given prior."""
    for posterior, own in zip(posteriors, _shares(count, len(posteriors)), strict=True):
        model, sample = posterior.regression, posterior.sample
        model.family.check_simulates()
        rng, matrices = np.random.default_rng([posterior.seed, 2]), model.matrices(sample.columns)
        if prior is None:
            draws = posterior.sandwich.held_at_limits(posterior.adjusted.plain)
            thetas = rng.choice(draws, own, replace=own > len(draws))
        else:
            thetas = prior(posterior, own, rng)
        for theta in thetas:
            yield posterior, model.simulate(theta, matrices, rng)


def prediction_intervals(
    posteriors: Sequence[Posterior], frames: Sequence[pd.DataFrame], level: float
) -> dict[str, Floats]:
    """Give the spread and interval of a new outcome in each row of each imputation's frame."""
    first, rows = posteriors[0].regression, len(frames[0])
    refuse_groups(first, "An interval for a new outcome")
    first.family.check_simulates()
    if first.family.outcomes:
        raise InputError("A category has no interval. Predict each one's probability instead.")
    repeats = int(np.clip(_VALUES_IN_ALL / _PARAMETER_DRAWS / rows, _LEAST_REPEATS, _MOST_REPEATS))
    count, rng = _PARAMETER_DRAWS * repeats, np.random.default_rng([posteriors[0].seed, 3])
    tails = np.array([1 - level, 1 + level]) / 2
    # The draws within three standard errors of each end give the density there.
    reach = np.minimum(3 * np.sqrt(tails[0] * tails[1] / count), tails[0])
    marks, step, found = np.r_[tails, tails - reach, tails + reach], _VALUES_AT_ONCE // count, []
    for start in range(0, rows, step):
        blocks = [frame.iloc[start : start + step] for frame in frames]
        y = np.sort(np.hstack([*_new_outcomes(posteriors, blocks, repeats, rng)]), axis=1)
        at = y[:, np.minimum((marks * count).astype(int), count - 1)].T
        found.append([y.std(axis=1), *at[:2], np.max(at[4:] - at[2:4], axis=0) / 6])
    return dict(zip(("sd", "lower", "upper", "mcse"), np.hstack(found), strict=True))


def _new_outcomes(
    posteriors: Sequence[Posterior],
    frames: Sequence[pd.DataFrame],
    repeats: int,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    counts = _shares(_PARAMETER_DRAWS, len(posteriors))
    for posterior, frame, count in zip(posteriors, frames, counts, strict=True):
        model = posterior.regression
        draws = posterior.sandwich.held_at_limits(posterior.adjusted.tailed)
        thetas = rng.choice(draws, count, replace=count > len(draws))
        for theta, eta in zip(thetas, model.eta(thetas, model.matrices(frame)), strict=True):
            y = model.family.simulate(eta.repeat(repeats, axis=0), model.aux(theta), rng)
            yield y.reshape(len(frame), repeats)


def _shares(count: int, parts: int) -> list[int]:
    return [len(range(part, count, parts)) for part in range(parts)]


def refuse_groups(model: Model, what: str) -> None:
    """Refuse to simulate what would need the effects of groups."""
    if model.formula.varying:
        raise InputError(f"{what} is not available with {model.formula.varying[0].text}.")
