"""Published intervals for proportions and quantiles, and NCHS's standard of reliability."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, expit, logit, stdtrit

from svybayes.adjust.skewness import stretch
from svybayes.numerics.arrays import Bools, Floats

type _Map = Callable[[Floats], Floats]

# Each scale's map, its inverse, and the inverse's slope as a function of the estimate.
_SCALES: dict[str, tuple[_Map, _Map, _Map]] = {
    "logit": (logit, expit, lambda p: p * (1 - p)),
    "log": (np.log, np.exp, lambda x: x),
    "fisher": (np.arctanh, np.tanh, lambda r: 1 - r**2),
}


def effective_size(variance: Floats, simple_variance: Floats, n: Floats) -> Floats:
    """Return the size of a simple random sample that is as precise; n where nothing varies."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(simple_variance > 0, n * simple_variance / variance, n)


def korn_graubard(
    p: Floats,
    effective: Floats,
    n: Floats,
    df: Floats,
    tail: Floats | float,
    most: Floats,
    skewness: Floats | float = 0.0,
) -> tuple[Floats, Floats]:
    """Return Clopper and Pearson's limits at the effective sample size, with `tail` beyond each.

    That size is at `most` what a simple random sample of the n rows would have. On the long side of
    any `skewness` beyond the binomial's, it is smaller than Korn and Graubard's.
    """
    reach = -stdtrit(df, tail)
    size = np.minimum(most, effective * (stdtrit(n - 1, tail) / reach) ** 2)
    size = np.where((p == 0) | (p == 1), most, size)
    below, above = (size / stretch(t, skewness) ** 2 for t in (-reach, reach))
    lower = np.where(p == 0, 0, betaincinv(p * below, (1 - p) * below + 1, tail))
    return lower, np.where(p == 1, 1, betaincinv(p * above + 1, (1 - p) * above, 1 - tail))


def transformed(scale: str, estimate: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """Return limits that are symmetric on another scale, given the plain ones' `reach`.

    There are none at the end of that scale's range, such as for a proportion of 0 or 1.
    """
    forward, back, slope = _SCALES[scale]
    with np.errstate(divide="ignore", invalid="ignore"):
        centre, reach = forward(estimate), reach / slope(estimate)
        return back(centre - reach), back(centre + reach)


def nchs_flags(
    p: Floats, effective: Floats, n: Floats, df: Floats, most: Floats
) -> NDArray[np.str_]:
    """Apply NCHS's data presentation standards for proportions, which use 95% intervals."""
    lower, upper = korn_graubard(p, effective, n, df, 0.025, most)
    width = upper - lower
    enough = (np.minimum(n, effective) >= 30) & (width < 0.3) & (df > 0)
    return np.select(
        [
            ~enough | (width > np.maximum(0.05, 1.3 * p)),
            (p == 0) | (p == 1) | (df < 8),
            width > np.maximum(0.05, 1.3 * (1 - p)),
        ],
        ["suppress", "review", "complement unreliable"],
        "",
    )


@dataclass(frozen=True, eq=False)
class Distribution:
    """A weighted distribution function, which Woodruff's interval for a quantile inverts.

    Attributes
    ----------
    values, shares
        The values in order, and the share of the weight up to each.
    probabilities, errors
        The quantiles asked for, and the function's standard error at each.
    """

    values: Floats
    shares: Floats
    probabilities: Floats
    errors: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats, probabilities: Floats) -> "Distribution":
        """Sort the values. The standard errors are yet to be found."""
        order = np.argsort(values)
        running = np.cumsum(weights[order])
        return cls(values[order], running / running[-1], probabilities, np.nan * probabilities)

    def inverse(self, probabilities: Floats) -> Floats:
        """Return the least value with at least each share of the weight at or below it."""
        places = np.searchsorted(self.shares, probabilities - 1e-12)
        return self.values[np.minimum(places, len(self.values) - 1)]

    def limits(self, reach: Floats) -> tuple[Floats, Floats]:
        """Invert the probabilities ± `reach` standard errors. Beyond 0 or 1, there is no end."""
        # At the largest value the function is 1 with no error, which says nothing of the quantile.
        p = self.probabilities
        simple = np.sqrt(p * (1 - p) / len(self.values))
        errors = np.where(self.inverse(p) == self.values[-1], simple, self.errors)
        low, high = p - reach * errors, p + reach * errors
        return (
            np.where(low < 0, -np.inf, self.inverse(low)),
            np.where(high > 1, np.inf, self.inverse(high)),
        )

    def is_heaped(self, reach: Floats) -> Bools:
        """Tell which intervals hold only one or two distinct values, though many rows.

        Their width is then the step between values whatever the sample's size, and is no guide to
        a standard error.
        """
        lower, upper = self.limits(reach)
        between = np.searchsorted(self.values, upper) - np.searchsorted(self.values, lower, "right")
        return np.asarray(np.isfinite(upper - lower) & (between <= 0))
