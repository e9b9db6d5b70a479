"""Make replicate weights from strata and PSUs.

Every stage that adds variance is perturbed, in proportion to its share, so the replicates
reproduce the linearised variance of a total: exactly, or for the bootstrap in expectation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy.linalg import hadamard

from svybayes.errors import InputError
from svybayes.numerics.arrays import Ints
from svybayes.survey.columns import choice
from svybayes.survey.grouping import members
from svybayes.survey.linearisation import Linearisation
from svybayes.survey.replicates.methods import METHODS, read_type
from svybayes.survey.replicates.variance import Replication

TYPES = ("jkn", "jk1", "jk2", "brr", "fay", "bootstrap")

UNCORRECTED = "without the last stage's finite-population correction"

MAX_REPLICATES = 5_000
MAX_WEIGHTS = 250_000_000  # two gigabytes


@dataclass(frozen=True)
class _Stratum:
    """A stratum that adds variance: its stage, its units and the multiplier of its variance."""

    stage: int
    units: Ints
    share: float


def make_replicates(
    design: Linearisation, replicate_type: str, count: int | None, fay_rho: float | None, seed: int
) -> Replication:
    """Make the replicates of a design's weights, as they are before any weighting step."""
    name = choice(replicate_type, TYPES, "replicate_type")
    # Fay's coefficient damps a bootstrap as it does balanced halves, so no weight becomes zero.
    read_type("fay" if name == "bootstrap" else name, fay_rho, has_multiplier=False)
    strata = list(_strata(design))
    if name == "fay" and fay_rho is None:
        fay_rho = 0.5
    count = _count(name, strata, count, design)
    rng = np.random.default_rng(seed)
    multipliers = np.full(count, 1 / (count - 1 if name == "bootstrap" else count))
    multipliers /= (1 - (fay_rho or 0)) ** 2
    # A replicate's factor is 1 plus these changes: one row for each unit of each stage.
    changes = [np.zeros((len(stage.stratum), count)) for stage in design.stages]
    signs = hadamard(count) if name in ("brr", "fay") else None
    start = 0
    for number, stratum in enumerate(strata):
        size, root = len(stratum.units), np.sqrt(stratum.share) * (1 - (fay_rho or 0))
        if name == "bootstrap" and size > 1:  # Rao and Wu's, which draws n − 1 units
            drawn = rng.multinomial(size - 1, np.full(size, 1 / size), count).T
            change = root * (drawn * size / (size - 1) - 1)
        elif name == "bootstrap":
            change = root * rng.choice([-1.0, 1.0], (1, count))
        elif signs is not None:
            change = root * np.outer([1, -1][:size], signs[number + 1])
        else:
            own, start = slice(start, start + size), start + size
            change = np.zeros((size, count))
            change[:, own] = np.where(np.eye(size), -1, 1 / max(size - 1, 1))
            multipliers[own] = stratum.share * max(size - 1, 1) / size
        changes[stratum.stage][stratum.units] += change
        if size == 1:  # a lonely PSU is measured from the mean of all PSUs
            changes[stratum.stage] -= change / len(changes[stratum.stage])

    replicates = np.empty((len(design.weights), count), order="F")
    for r, replicate in enumerate(replicates.T):
        moves = (each[:, r][stage.unit] for each, stage in zip(changes, design.stages, strict=True))
        replicate[:] = design.weights * (1 + sum(moves))
    label = METHODS[name](replicates, design.weights, None, fay_rho).describe()
    return Replication(replicates, design.weights, multipliers, label, origin=design)


def _strata(design: Linearisation) -> Iterator[_Stratum]:
    for number, stage in enumerate(design.stages):
        share, lonely = stage.share, stage.lonely
        if design.lonely_psu == "average" and not lonely.all():
            share = share / (1 - lonely.mean())
        for h, units in enumerate(members(stage.stratum, len(stage.size))):
            if share[h] > 0 and (design.lonely_psu == "adjust" or not lonely[h]):
                yield _Stratum(number, units, float(share[h]))


def _count(name: str, strata: list[_Stratum], asked: int | None, design: Linearisation) -> int:
    """Return the number of replicates, refusing a method that the design does not allow."""
    sizes = [len(stratum.units) for stratum in strata]
    if not sizes:
        raise InputError("Every unit was taken with certainty, so there is nothing to replicate.")
    if name == "jk1" and len(design.stages[0].size) > 1:
        raise InputError("The jackknife 'jk1' ignores strata, which this design has. Use 'jkn'.")
    if name == "jk2" and max(sizes) > 2:
        raise InputError(
            f"The paired jackknife needs two PSUs in every stratum, and one has {max(sizes):,}. "
            "Use 'jkn'."
        )
    if name in ("brr", "fay") and max(sizes) > 2:
        raise InputError(
            f"Balanced replicates need two PSUs in every stratum, and one has {max(sizes):,}. "
            "Use 'jkn' or 'bootstrap'."
        )
    if name == "bootstrap":
        count = 500 if asked is None else asked
        if not isinstance(count, Integral) or count < 2:
            raise InputError(f"count must be a whole number from 2 up, not {count!r}.")
    elif asked is not None:
        raise InputError(f"The design sets the number of {name!r} replicates. Leave count out.")
    else:
        count = 2 ** len(sizes).bit_length() if name in ("brr", "fay") else sum(sizes)
    most = min(MAX_REPLICATES, MAX_WEIGHTS // len(design.weights))
    if count > most:
        raise InputError(
            f"That needs {count:,} replicates, and the limit for {len(design.weights):,} rows is "
            f"{most:,}. Use 'bootstrap' with a smaller count."
        )
    return int(count)
