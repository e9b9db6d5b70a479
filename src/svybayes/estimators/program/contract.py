"""What a user's program must do, and the checks that it does.

It reads a vector ``weights``, writes a vector ``log_lik``, and its target is Σ wᵢ log_likᵢ plus
terms free of the weights. The weights are data, so running it on other weights shows all of that,
and shows too which parameters belong to a single PSU.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svybayes.engine.evaluator import Evaluator, evaluating
from svybayes.engine.source import Source
from svybayes.errors import InputError
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Bools, Floats, Ints

type Data = Mapping[str, Any] | Callable[[pd.DataFrame], Mapping[str, Any]]

_RECIPE = (
    "The model block must add `dot_product(weights, log_lik)` to the target, or the same sum "
    "written as a loop, and use the weights nowhere else."
)
_TRIES = 100  # as many random starts as Stan itself allows
_RADII = 2 * 0.25 ** np.arange(14)


def check_declarations(source: Source) -> None:
    """Refuse, before any compiling, a program that lacks ``weights`` or ``log_lik``."""
    if source.inputs.get("weights") != 1:
        raise InputError(
            f"{source.name} must declare `vector[N] weights;` in its data block, with an element "
            f"for each row. {_RECIPE}"
        )
    if source.outputs.get("log_lik") != 1:
        raise InputError(
            f"{source.name} must define `vector[N] log_lik`, each row's unweighted log-likelihood, "
            "in its transformed parameters or generated quantities."
        )


@dataclass(frozen=True, eq=False)
class Program:
    """A compiled program, with its data for one sample.

    Attributes
    ----------
    data
        All of its data but the weights.
    weights
        The weight of each of its rows. They sum to the number of rows in the fit.
    rows
        Which of its rows are in the fit. Any others have a weight of zero.
    """

    executable: Path
    data: Mapping[str, Any]
    weights: Floats
    rows: Ints

    def stan_data(self, factors: Floats | float = 1) -> dict[str, Any]:
        """Give the whole data block, with the weights of the rows in the fit multiplied."""
        weights = self.weights.copy()
        weights[self.rows] *= factors
        return {**self.data, "weights": weights}

    @contextmanager
    def running(self, factors: Floats | float = 1) -> Iterator[Evaluator]:
        """Start the program, with the weights as in `stan_data`."""
        with evaluating(self.executable, self.stan_data(factors)) as evaluator:
            yield evaluator

    def log_lik(self, evaluator: Evaluator, points: Floats) -> Floats:
        """Give the log-likelihood of each row in the fit, with a row per point."""
        values = evaluator.outputs(points, evaluator.columns("log_lik")[self.rows])
        if not np.isfinite(values).all():
            raise InputError(
                "log_lik must be finite for every row in the fit wherever the density is, and is "
                f"not. {evaluator.fault or 'Check that every element is assigned.'}"
            )
        return values


def lay_out(source: Source, data: Data, sample: Sample) -> tuple[dict[str, Any], Floats, Ints]:
    """Check the data, and give the fields of `Program` after its executable."""
    weights, rows = sample.weights / sample.weights.mean(), np.arange(len(sample.rows))
    given = data(sample.design.frame.iloc[sample.rows]) if callable(data) else data
    if not isinstance(given, Mapping):
        raise InputError(
            "The data must be a mapping such as {'N': 3, 'y': [0, 1, 1]}, or a function that makes "
            f"one from a frame of rows; not this {type(given).__name__}."
        )
    if not callable(data):
        rows = sample.rows
        weights = np.bincount(rows, weights, len(sample.design.weights)).astype(float)
    if absent := [name for name in source.inputs if name not in {*given, "weights"}]:
        raise InputError(f"{source.name} reads {', '.join(absent)}, which the data lack.")
    if "weights" in given:
        _check_given_weights(np.asarray(given["weights"]), weights, rows)
    kept = {name: _plain(given[name], name) for name in source.inputs if name != "weights"}
    return kept, weights, rows


def _check_given_weights(given: np.ndarray, weights: Floats, rows: Ints) -> None:
    if not (
        given.shape == weights.shape
        and np.issubdtype(given.dtype, np.number)
        and np.allclose(given[rows], weights[rows] * given[rows].mean(), rtol=1e-4, atol=0)
    ):
        raise InputError(
            "The weights in the data are not the design's, on any scale, in the design's order. "
            "Leave them out, and they are filled in; the other data must keep that order."
        )


def _plain(value: Any, name: str) -> Any:
    """Copy an array, so that later changes to it cannot reach the fit, and refuse its gaps."""
    if isinstance(value, tuple | Mapping):  # one of Stan's tuples
        return value
    try:
        array = np.array(value)
        if array.dtype == object and not np.any(pd.isna(array)):
            array = np.array(array.tolist())
    except ValueError as error:
        raise InputError(f"{name} is not numbers in rows of equal length.") from error
    if np.ma.is_masked(value) or np.any(pd.isna(array)):
        raise InputError(
            f"{name} has missing values. Leave those rows out with a domain, and give the data as "
            "a function of the rows, such as lambda rows: {'N': len(rows), 'y': rows['y']}."
        )
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} is not numbers. Stan reads categories as integer codes from 1.")
    # pandas turns a column of integers into floats at the first gap. Stan reads an int as a real.
    whole = np.isrealobj(array) and np.all(np.abs(array * 1.0) < 2**31) and np.all(array % 1 == 0)
    return array.astype(int) if whole else array


def starting_points(evaluator: Evaluator, count: int, n: int, rng: np.random.Generator) -> Floats:
    """Draw points as Stan does, within 2 of the origin, but no further out than n rows allow.

    With a predictor in the thousands, a coefficient of 2 would overflow a likelihood that is
    sound wherever it matters.
    """
    if not len(evaluator.coordinates):
        raise InputError("The Stan program has no parameters.")
    found: list[Floats] = []
    for _ in range(_TRIES):
        ray = _RADII[:, None] * rng.uniform(-1, 1, len(evaluator.coordinates))
        heights, gradients = evaluator.density(ray)
        if (finite := np.isfinite(heights) & np.isfinite(gradients).all(axis=1)).any():
            found.append(ray[finite][np.argmax(heights[finite] > heights[finite].max() - n)])
        if len(found) >= count:
            return np.array(found)
    raise InputError(
        f"The program's density is not finite at any starting point. {evaluator.fault}".strip()
        + " Give each parameter the constraints that its distribution needs."
    )


def check_length(program: Program, evaluator: Evaluator) -> None:
    """Refuse a ``log_lik`` that does not have an element for each weight."""
    if (length := len(evaluator.columns("log_lik"))) != len(program.weights):
        raise InputError(
            f"log_lik has {length:,} elements, and there are {len(program.weights):,} weights. "
            "It needs one for each row, in the same order."
        )


def check_weighting(
    program: Program, evaluator: Evaluator, points: Floats, rng: np.random.Generator
) -> None:
    """Refuse a program whose target does not answer a change of weights as ``log_lik`` says."""
    factors = rng.uniform(1, 3, len(program.rows))
    log_lik = program.log_lik(evaluator, points)
    with program.running(factors) as other:
        before, after = evaluator.density(points)[0], other.density(points)[0]
        if not np.allclose(program.log_lik(other, points), log_lik, rtol=1e-10, atol=0):
            raise InputError(f"log_lik must be unweighted, but changes with the weights. {_RECIPE}")
    if np.array_equal(before, after):
        raise InputError(f"The program's target does not depend on `weights`. {_RECIPE}")
    # Differences between points, because the target may drop constants that log_lik keeps.
    terms = np.diff(log_lik, axis=0) * program.weights[program.rows] * (factors - 1)
    rounding = 1e-12 * (np.abs(after).max() + np.abs(log_lik).sum(axis=1).max())
    gaps = np.abs(np.diff(after - before) - terms.sum(axis=1))
    if not np.all(gaps <= 1e-6 * np.abs(terms).sum(axis=1) + rounding):
        raise InputError(
            f"The program's target is not the weighted sum of its log_lik. {_RECIPE} The weights "
            "arrive scaled to the sample size, so do not scale them again."
        )


def latent_coordinates(
    program: Program, evaluator: Evaluator, at: Floats, units: Ints
) -> tuple[Bools, Ints]:
    """Mark the variables that have a value for each row, or for each group within a PSU.

    Multiply the weights in PSU p by 1 + cₚᵏ, and a coordinate's gradient gains gₖ = Σₚ cₚᵏ sₚ, sₚ
    being its score in that PSU. Then g₁/g₀ is some cₚ, and g₂/g₀ its square, if it has only one.

    Returns
    -------
    latent, owners
        The second holds that PSU, from 0; or one past the last, where no row is touched.
    """
    serial = 1 + units
    spacing, c = 1 / serial.max(), 1 + serial / serial.max()
    base, gains = evaluator.density(at[None])[1][0], []
    for k in range(3):
        with program.running(1 + c**k) as other:
            gains.append(other.density(at[None])[1][0] - base)
    touched = np.abs(gains[0]) > 1e-7 * np.abs(base)  # anything less is lost in rounding
    mean, square = (np.divide(g, gains[0], out=np.zeros(len(g)), where=touched) for g in gains[1:])
    shared = touched & (np.abs(square - mean**2) > 1e-7)
    # A coefficient for one PSU is not a set of group effects: those spread over several.
    psu = pd.Series(np.round(mean / spacing)).where(touched)
    several = psu.groupby(evaluator.coordinates).transform("nunique") > 1
    latent = several & ~pd.Series(shared).groupby(evaluator.coordinates).transform("any")
    owners = (psu - (count := int(serial.max())) - 1).clip(0, count - 1).fillna(count)
    return latent.to_numpy(), owners.to_numpy(dtype=np.intp)
