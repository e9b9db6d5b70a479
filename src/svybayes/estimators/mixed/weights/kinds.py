"""Tell groups that were sampled, such as households, from domains, such as states.

The two have different estimands, so no threshold here may change an answer unseen. A reading that
the design does not make plain stands only if the other one gives nearly the same estimates. Between
the samples that are read one way and those that are read the other, there always lie some for
which "nearly" is a tenth of a standard error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag
from svybayes.estimators.mixed.weights.clustering import Members
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Floats, Ints

# Each pair has the value at which groups are probably domains, and that at which they plainly are.
_ROWS_AWAY_FROM_HOME = (0.2, 0.3)
_TYPICAL_ROWS = (10, 15)
_STRATA_WITHIN_GROUPS = (0.9, 0.95)

_FEW_GROUPS = 10  # no survey samples so few
_CLUSTERED = 0.9  # a design with fewer PSUs per row has declared its clusters
_LEVELS_DIFFER = 0.1  # the correlation of the log weights within groups
_HAVE_HOMES = 1 / 3  # the share of rows in their group's main PSU, beyond the largest PSU's share
_OWN_THEIR_PSUS = 0.5  # the share of rows in their PSU's main group


class Reading(NamedTuple):
    """Whether some groups are taken to be sampled, and how far the other reading may differ.

    `tolerance` is in standard errors, and None where there is no doubt. Where moving a row to
    another PSU could change the reading, the `skew` of the variances' posteriors counts too.
    """

    sampled: bool
    tolerance: float | None = None
    skew: bool = False


SAMPLED, DOMAINS = Reading(True), Reading(False)
PROBABLY_SAMPLED, PROBABLY_DOMAINS = Reading(True, 0.5), Reading(False, 0.1)
BARELY_SPREAD = Reading(False, 0.08, skew=True)  # which leaves room for the move itself


def read_from_design(sample: Sample, codes: Ints, psus: Ints) -> Reading:
    """Say what the design shows of some groups."""
    sizes = np.bincount(codes)
    shared = sizes[codes] > 1
    if not shared.any():
        return SAMPLED
    settings, at_home = (
        sample.design.settings(),
        _share_in_largest_part(codes[shared], psus[shared]),
    )
    if settings["psu"] and at_home < 1:
        # A first stage that was taken whole is not among the variance units.
        first_stage = [name for name in (settings["strata"], settings["psu"][0]) if name]
        clusters = _codes_of(sample, first_stage)
        at_home = max(at_home, _share_in_largest_part(codes[shared], clusters[shared]))
    spread = _evidence(1 - at_home, _ROWS_AWAY_FROM_HOME)
    if spread <= 0:
        return SAMPLED
    strata = _codes_of(sample, [settings["strata"]] if settings["strata"] else [])
    large = _evidence(float(sizes @ sizes) / len(codes), _TYPICAL_ROWS)
    stratified = _evidence(_share_in_largest_part(strata, codes), _STRATA_WITHIN_GROUPS)
    if max(large, stratified) <= 0:
        return PROBABLY_SAMPLED
    if spread < 1:
        return BARELY_SPREAD
    if stratified >= 1:
        return DOMAINS
    # A long panel's people share PSUs and stay long in one. Counties own theirs, and age bands
    # have no home.
    has_homes = at_home - np.bincount(psus).max() / len(psus) > _HAVE_HOMES
    may_have_moved = has_homes and _share_in_largest_part(psus, codes) < _OWN_THEIR_PSUS
    may_be_sampled = len(sizes) > _FEW_GROUPS and (
        may_have_moved or _may_be_undeclared_psus(codes, psus, sample.weights)
    )
    return DOMAINS if large >= 1 and not may_be_sampled else PROBABLY_DOMAINS


def refuse_if_material(name: str, reading: Reading, gap: float, among_others: bool) -> None:
    """Refuse a doubtful reading, if the other moves an estimate too far. `gap` says how far."""
    if reading.tolerance is None or gap <= reading.tolerance:
        return
    sampled, domains = ({name: kind} if among_others else kind for kind in ("sampled", "domains"))
    raise InputError(
        f"The design does not show whether the groups of {name} were sampled, and an estimate "
        f"depends on that by {gap:.2g} standard errors. Say so with "
        f"{argument_and_flag('groups_are')}: {sampled!r} for people, households or schools, which "
        f"count by their weights; or {domains!r} for states or age bands, which count once each."
    )


def _evidence(value: float, scale: tuple[float, float]) -> float:
    """Rescale a value, so that groups are probably domains above 0, and plainly so from 1."""
    probably, plainly = scale
    return float((value - probably) / (plainly - probably))


def _share_in_largest_part(wholes: Ints, parts: Ints) -> float:
    """Give the share of rows that lie in the part which holds most of their whole."""
    members = Members(wholes, parts, np.ones(len(wholes)))
    largest = np.zeros(wholes.max() + 1, dtype=np.intp)
    np.maximum.at(largest, members.home, np.bincount(members.cells))
    return float(largest.sum() / len(wholes))


def _may_be_undeclared_psus(codes: Ints, psus: Ints, weights: Floats) -> bool:
    """Tell whether a design with no clusters has groups with their own levels of weight."""
    sizes, logs = np.bincount(codes), np.log(weights / weights[0])
    if psus.max() < _CLUSTERED * len(psus):
        return False
    levels = np.bincount(codes, logs) / sizes
    by_chance = len(sizes) / len(codes)
    return bool(levels[codes].var() > (by_chance + _LEVELS_DIFFER * (1 - by_chance)) * logs.var())


def _codes_of(sample: Sample, names: Sequence[str]) -> Ints:
    codes = np.zeros(len(sample.rows), dtype=np.intp)
    for name in names:
        values = sample.design.frame[name].array[sample.rows]
        own, levels = pd.factorize(values, use_na_sentinel=False)
        codes = pd.factorize(codes * len(levels) + own)[0] if codes.any() else own
    return codes
