"""The replication methods. Each gives the multipliers cᵣ in the variance Σ cᵣ (θᵣ − θ)²."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import ClassVar

import numpy as np

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, listed
from svybayes.numerics.arrays import Floats, Ints
from svybayes.survey.columns import choice
from svybayes.survey.replicates.patterns import (
    find_halves,
    jackknife_strata,
    resampled_psus,
    sample_factors,
    shortfall,
    spread,
)
from svybayes.survey.replicates.storage import Stored


@dataclass(frozen=True)
class Method(ABC):
    """A way of making replicates, with the weights that are said to have been made that way."""

    replicates: Stored
    weights: Floats
    strata: Ints | None
    rho: float | None

    label: ClassVar[str]

    @property
    def count(self) -> int:
        """The number of replicates, R."""
        return int(self.replicates.shape[1])

    @cached_property
    def factors(self) -> Floats:
        """The replicate weights over the main weight, in a sample of the rows."""
        return sample_factors(self.replicates, self.weights)

    @abstractmethod
    def multiplier(self) -> float | Floats:
        """Return the multiplier of every replicate, or of each."""

    def describe(self) -> str:
        """Count and name the replicates."""
        rho = "" if self.rho is None else f" (rho = {self.rho:g})"
        return f"{self.count:,} {self.label} replicates{rho}"


class BRR(Method):
    """Balanced repeated replication: each replicate doubles one PSU of every pair."""

    label = "BRR"

    def multiplier(self) -> float:
        """Return 1/R."""
        return 1 / self.count


class Fay(Method):
    """Balanced replication with the gentler factors ρ and 2 − ρ."""

    label = "Fay"

    def multiplier(self) -> float:
        """Return 1/(R (1 − ρ)²)."""
        if self.rho is None:
            halves = find_halves(self.factors)
            hint = "" if halves is None else f" These look like {round(halves.rho, 2):g}."
            raise InputError(
                f"Fay replicates need {argument_and_flag('fay_rho')}, from the survey's "
                f"documentation.{hint}"
            )
        return 1 / (self.count * (1 - self.rho) ** 2)


class JK1(Method):
    """The unstratified jackknife: each replicate deletes one group and raises all the others."""

    label = "JK1"

    def multiplier(self) -> float:
        """Return (R − 1)/R."""
        strata = jackknife_strata(self.replicates, self.weights, None)
        if strata is not None and 1 < len(np.unique(strata)) < self.count:
            raise InputError(
                "Each replicate deletes a PSU and reweights only its own stratum, so these are "
                f"not JK1 replicates. Set {argument_and_flag('replicate_type')} to 'jkn'."
            )
        return 1 - 1 / self.count


class JK2(Method):
    """The paired jackknife: each replicate deletes one PSU of a pair and doubles the other.

    PIAAC, NAEP and TIMSS up to 2011 have one replicate for each pair. From 2015, TIMSS and PIRLS
    have two, which delete each PSU in turn.
    """

    label = "JK2"

    def multiplier(self) -> float:
        """Return 1, or 1/2 if each pair has two replicates."""
        # The margins allow for weights that were adjusted again in each replicate.
        factors = self.factors
        deleted, doubled = factors.min(axis=1) < 0.1, factors.max(axis=1) > 1.7
        # One replicate to a pair deletes about half of the rows, or two thirds of a triple's.
        if deleted.mean() < 0.9:
            return 1.0
        if (deleted & doubled).mean() < 0.9:
            raise InputError(
                "Nearly every row is deleted in some replicate, and many are doubled in none, so "
                f"these are not JK2 replicates. Set {argument_and_flag('replicate_type')} to 'jk1' "
                "(for PIAAC, see the country's VEMETHOD) or 'jkn'."
            )
        return 0.5


class JKn(Method):
    """The stratified jackknife: each replicate deletes a PSU and raises its stratum's others."""

    label = "JKn"

    def multiplier(self) -> Floats:
        """Return (n − 1)/n in a stratum with n replicates, or 1 for a pair that has just one."""
        strata = jackknife_strata(self.replicates, self.weights, self.strata)
        if strata is None:
            advice = f"Name the strata with {argument_and_flag('strata')}, or give"
            if self.strata is not None:
                advice = "Not every replicate deletes its own PSU from one stratum, so give"
            raise InputError(
                "A JKn replicate's multiplier is (n - 1)/n, for the n PSUs of its stratum, and "
                f"these weights do not show which stratum that is. {advice} the survey's "
                f"published values as {argument_and_flag('multiplier')}."
            )
        _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        return np.where(sizes > 1, 1 - 1 / sizes, 1.0)[stratum]


class SuccessiveDifference(Method):
    """Successive-difference replication, as in the ACS and the CPS."""

    label = "successive-difference"

    def multiplier(self) -> float:
        """Return 4/R."""
        return 4 / self.count


class Bootstrap(Method):
    """A bootstrap of PSUs within strata."""

    label = "bootstrap"

    def multiplier(self) -> float:
        """Return 1/(R − 1), times n/(n − 1) if all n of a stratum's PSUs were drawn again.

        Rao and Wu's bootstrap draws n − 1 and has that correction inside its factors. The default
        one of R's `survey` has it in the multiplier, with the harmonic mean of the strata's n.
        """
        n = resampled_psus(self.replicates, self.weights, self.factors)
        return (1 if n is None else n / (n - 1)) / (self.count - 1)


class Other(Method):
    """Any other method, whose multiplier the user gives."""

    label = "custom"

    def multiplier(self) -> float:
        """Refuse: there is no default."""
        raise InputError(
            f"Replicates of type 'other' need {argument_and_flag('multiplier')}: the constant in "
            "front of the sum of squares in the survey's variance formula."
        )


METHODS: dict[str, type[Method]] = {
    "brr": BRR,
    "fay": Fay,
    "jk1": JK1,
    "jk2": JK2,
    "jkn": JKn,
    "sdr": SuccessiveDifference,
    "bootstrap": Bootstrap,
    "other": Other,
}


def read_type(replicate_type: str | None, fay_rho: float | None, *, has_multiplier: bool) -> str:
    """Check the options that name a method, and return its key in `METHODS`."""
    if replicate_type is None and not has_multiplier:
        raise InputError(
            f"Replicate weights need {argument_and_flag('replicate_type')}: one of "
            f"{listed(METHODS)}. The survey's documentation says which."
        )
    name = choice(replicate_type or "other", list(METHODS), "replicate_type")
    if fay_rho is None:
        return name
    if name != "fay":
        raise InputError(
            f"{argument_and_flag('fay_rho')} goes with the replicate type 'fay', not {name!r}."
        )
    if has_multiplier:
        raise InputError(
            f"{argument_and_flag('fay_rho')} sets {argument_and_flag('multiplier')}. Give one or "
            "the other."
        )
    if not (isinstance(fay_rho, Real) and 0 <= fay_rho < 1):
        raise InputError(
            f"{argument_and_flag('fay_rho')} must be at least 0 and below 1, not {fay_rho!r}."
        )
    return name


def multipliers(method: Method, given: float | Sequence[float] | None) -> Floats:
    """Return a multiplier per replicate: the user's, or the method's if the weights bear it out."""
    if given is None:
        implied = np.full(method.count, method.multiplier())
        _check_against_weights(method, implied)
        return implied
    try:
        values = np.full(method.count, np.asarray(given, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(
            f"{argument_and_flag('multiplier')} must be one number, or one for each of the "
            f"{method.count} replicates, not "
            f"{listed(np.atleast_1d(np.asarray(given, dtype=object)), 3)}."
        ) from None
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise InputError(
            f"{argument_and_flag('multiplier')} must be positive and finite, not {given!r}."
        )
    return values


def _check_against_weights(method: Method, implied: Floats) -> None:
    """Refuse a method whose multipliers are plainly wrong for the way that the weights vary.

    A wrong name with the right multiplier passes, as when the ACS is declared Fay with ρ = 0.5.
    """
    factors = method.factors
    if halves := find_halves(factors):
        ratio = implied.sum() * (1 - halves.rho) ** 2
        # The bootstrap's R − 1, or a finite-population correction inside its factors, is no error.
        limit = 1.03 if halves.exact and isinstance(method, BRR | Fay) else 1.35
        wrong = not 1 / limit < ratio < limit
        rho = round(halves.rho, 3 if halves.exact else 2)
        found = f"Their factors gather at {rho:g} and {2 - rho:g}, which is " + (
            f"the type 'fay' with {argument_and_flag('fay_rho')} {rho:g}."
            if rho
            else "the type 'brr'."
        )
    else:
        # Calibration raises the spread a little; certainties and large fractions lower it.
        ratio, upper = np.quantile(spread(factors, implied), [0.5, 0.9])
        wrong = ratio > 1.7 or upper < 0.4
        found = f"Check {argument_and_flag('replicate_type')} against the survey's documentation."
    if wrong:
        raise InputError(
            f"These weights are not {method.describe()}: taken as such, they would give variances "
            f"about {ratio:.2g} times the right size. {found} If the survey publishes its own "
            f"constant, give it as {argument_and_flag('multiplier')}."
        )
    is_settled = isinstance(method, Bootstrap) and implied[0] > 1 / (method.count - 1)
    if not is_settled and (short := shortfall(factors, implied)):
        raise InputError(
            f"Taken as {method.describe()}, these weights would give variances about {short:.2g} "
            "times the right size. A bootstrap that draws all n of a stratum's PSUs again, as R's "
            "as.svrepdesign does, needs the multiplier n/((n - 1)(R - 1)), here about "
            f"{implied.mean() / short:.2g} if the sampling fraction is small. Give the survey's "
            f"own value (in R, the design's scale) as {argument_and_flag('multiplier')}."
        )
