"""From a sample size and a size measure to first-order inclusion probabilities."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from svybayes.errors import InputError
from svybayes.numerics.arrays import Floats, Ints
from svybayes.sampling.groups import Groups
from svybayes.sampling.plan import Plan
from svybayes.sampling.units import Units

# A probability this near 1 is a certainty that rounding has spoilt.
_CERTAIN = 1 - 1e-12


@dataclass(frozen=True)
class SizedPlan(Plan):
    """A plan that selects `n` units from each stratum or cluster.

    Parameters
    ----------
    n
        The sample size, or a column giving that of each row's stratum or cluster. A stratum or
        cluster with fewer units is taken whole.
    """

    n: int | str

    def __post_init__(self) -> None:
        if not isinstance(self.n, str):
            require_count("n", self.n)

    def allocate(self, units: Units, groups: Groups) -> Ints:
        """Return the number to select from each group."""
        if isinstance(self.n, str):
            by_unit = units.counts(self.n)
            if not groups.is_constant(by_unit):
                raise InputError(
                    f"Column {self.n!r} varies within a stratum or cluster. "
                    "Give all its rows the one sample size."
                )
            wanted = groups.first(by_unit)
        else:
            wanted = np.full(len(groups.counts), self.n)
        if (wanted > groups.counts).all():
            raise InputError(
                f"{self!r} asks for {wanted[0]} units where there are {groups.counts[0]}. "
                "Lower n, which counts units per stratum or cluster if the plan has any."
            )
        return np.minimum(wanted, groups.counts)


def require_count(name: str, value: object) -> None:
    """Refuse anything but a positive whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least 1.")


def proportional(sizes: Floats, n: Ints, groups: Groups) -> Floats:
    """Return probabilities proportional to size that sum to `n` in each group.

    Those that reach 1 become certainties and the rest are rescaled, until none exceeds 1.
    """
    certain = (n == groups.counts)[groups.codes]
    while True:
        remaining = (n - groups.total(certain.astype(np.float64)))[groups.codes]
        total = groups.total(np.where(certain, 0, sizes))[groups.codes]
        pi = np.divide(remaining * sizes, total, out=np.ones_like(sizes), where=~certain)
        reached = pi >= _CERTAIN
        if np.array_equal(reached, certain):
            break
        certain = reached
    if pi.min() == 0:
        raise InputError(
            f"Sizes run from {sizes.min():g} to {sizes.max():g}, so the smallest units have no "
            "chance of selection. Raise their sizes, or remove them."
        )
    return pi
