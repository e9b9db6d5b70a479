"""The values that a mediator may take, over which an outcome's fitted value is averaged."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from svybayes.errors import InputError
from svybayes.inference.posterior import Posterior
from svybayes.models import ModelMatrix
from svybayes.models.families.bernoulli import Bernoulli
from svybayes.numerics.arrays import Floats

# These three are in the mediator's residual standard deviations.
_REACH = 5.25
_SPACING = 0.75
_SPACING_IN_A_FUNCTION = 0.25  # which may bend sharply, as a linear spline does

_MOST_BEYOND = 0.01  # of the mediator's distribution, where the outcome's formula has no value


class Node(NamedTuple):
    """A value of the mediator in each row, with its probability and how that moves with θ.

    Attributes
    ----------
    scores
        The derivatives of the log probability, by the linear predictor and any log σ.
    """

    values: pd.Series | Floats
    chances: Floats
    scores: Floats


def nodes(
    mediator: Posterior, matrices: Sequence[ModelMatrix], outcome: Posterior, name: str
) -> Iterator[Node]:
    """List the mediator's values, given the matrices of its model at one value of the exposure."""
    model, theta = mediator.regression, mediator.sandwich.centre
    family, eta, aux = model.family, model.eta(theta[None], matrices)[0], model.aux(theta)
    means, column = family.link.inverse(eta[:, 0]), outcome.sample.columns[name]
    if isinstance(family, Bernoulli):
        observed = model.outcome(mediator.sample.columns)
        for y, chances in enumerate((1 - means, means)):
            level = column.iloc[np.full(len(eta), np.argmax(observed == y))].set_axis(column.index)
            yield Node(level, chances, family.derivatives(np.full(len(eta), float(y)), eta, aux))
        return

    # This is the trapezoidal rule, on one lattice for both values of the exposure. Gauss and
    # Hermite's nodes would shift with the mean, and miss how much of it crosses a knot.
    sd, spacing = aux[0], _spacing(outcome, name)
    low, high = _limits(outcome, name, means, sd)
    nearest, count = np.round(means / (spacing * sd)), round(_REACH / spacing)
    lattice = [(nearest + k) * spacing * sd for k in range(-count, count + 1)]

    def height(values: Floats) -> Floats:
        return np.exp(-(((values - means) / sd) ** 2) / 2)

    total = sum(map(height, lattice))
    for values in lattice:
        scores = family.derivatives(values, eta, aux)
        yield Node(values.clip(low, high), height(values) / total, scores)


def _spacing(outcome: Posterior, name: str) -> float:
    """Choose how far apart the values are, refusing a formula whose jumps would fall between."""
    formulas = outcome.regression.formulas
    factors = [each for formula in formulas for each in (*formula.factors, *formula.offsets)]
    functions = [each for each in factors if name in each.columns and each.text.strip("`") != name]
    for function in functions:
        if function.has_steps:
            raise InputError(
                f"{function.text} takes {name} in steps, and a gaussian mediator must enter "
                f"without any: as it is, or as in ns({name}, 3) or maximum({name}, 30). Or make "
                "the step a column with two values, and fit that in the bernoulli family."
            )
    return _SPACING_IN_A_FUNCTION if functions else _SPACING


def _limits(outcome: Posterior, name: str, means: Floats, sd: float) -> tuple[float, float]:
    """Give the range that the mediator is held to.

    A logarithm or a penalised spline has no value in the normal's far tail. That tail is then put
    at the end of the sample's range, provided that it is slight.
    """
    columns, weights = outcome.sample.columns, outcome.sample.weights
    limits = []
    for sign, end in ((-1, columns[name].min()), (1, columns[name].max())):
        try:
            farthest = means + sign * (_REACH + _SPACING) * sd
            outcome.regression.matrices(columns.assign(**{name: farthest}))
            limits.append(sign * np.inf)
        except InputError as error:
            beyond = np.average(ndtr(sign * (means - end) / sd), weights=weights)
            if beyond > _MOST_BEYOND:
                raise InputError(
                    f"The mediator's model takes {name} to be normal, which puts {beyond:.0%} of "
                    f"it {'below' if sign < 0 else 'above'} {end:.4g}, the end of its range. The "
                    "outcome's formula has no value so far out. Assign a column that is nearer to "
                    f"normal, such as log({name}), and use that in both fits."
                ) from error
            limits.append(float(end))
    return limits[0], limits[1]
