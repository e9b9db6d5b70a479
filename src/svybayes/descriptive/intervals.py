"""Published intervals for proportions and quantiles, and NCHS's standard of reliability."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, expit, logit, stdtrit

from svybayes.numerics.arrays import Floats


def effective_size(variance: Floats, simple_variance: Floats, n: Floats) -> Floats:
    """Return the size of a simple random sample that is as precise; n where nothing varies."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(simple_variance > 0, n * simple_variance / variance, n)


def korn_graubard(
    p: Floats, effective: Floats, n: Floats, df: Floats, level: float
) -> tuple[Floats, Floats]:
    """Return Clopper and Pearson's limits at the effective sample size, which is at most n."""
    tail = (1 - level) / 2
    size = np.minimum(n, effective * (stdtrit(n - 1, tail) / stdtrit(df, tail)) ** 2)
    size = np.where((p == 0) | (p == 1), n, size)
    cases, others = p * size, (1 - p) * size
    lower = np.where(p == 0, 0, betaincinv(cases, others + 1, tail))
    return lower, np.where(p == 1, 1, betaincinv(cases + 1, others, 1 - tail))


def logit_limits(p: Floats, variance: Floats, df: Floats, level: float) -> tuple[Floats, Floats]:
    """Return t limits for the log odds, as proportions. There are none at 0 or 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = stdtrit(df, (1 + level) / 2) * np.sqrt(variance) / (p * (1 - p))
        return expit(logit(p) - reach), expit(logit(p) + reach)


def nchs_flags(p: Floats, effective: Floats, n: Floats, df: Floats) -> NDArray[np.str_]:
    """Apply NCHS's data presentation standards for proportions, which use 95% intervals."""
    lower, upper = korn_graubard(p, effective, n, df, 0.95)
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
