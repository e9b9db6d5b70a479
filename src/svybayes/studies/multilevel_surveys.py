"""The `multilevel` study's scenarios of households, panels and domains, for the default alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from svybayes.populations.group_samples import domains, small_groups
from svybayes.survey import Design

type Sampler = Callable[[np.random.Generator, int], pd.DataFrame]


@dataclass(frozen=True)
class Survey:
    """A kind of sample, and what its analyst says about it.

    Attributes
    ----------
    label
        Its name in the chapter.
    draw
        Draws a sample, given the study's size.
    options
        The arguments of `fit`.
    replicates, declares_psus
        Whether the design has Fay's replicate weights, and whether it has its strata and PSUs.
    """

    label: str
    draw: Sampler
    options: Mapping[str, Any] = field(default_factory=dict)
    replicates: bool = False
    declares_psus: bool = True

    def design(self, sample: pd.DataFrame) -> Design:
        """Declare a sample's design."""
        if not self.declares_psus:
            return Design(sample, "weight")
        design = Design(sample, "weight", "stratum", "psu")
        return design.with_replicates("fay") if self.replicates else design


def _small(*sizes: int, **options: Any) -> Sampler:
    return lambda rng, size: small_groups(rng, max(3 * size, 240), sizes, **options)


def _domains(groups: int, rows: int, clustered: bool) -> Sampler:
    return lambda rng, size: domains(rng, groups, rows, clustered=clustered)


_HOUSEHOLDS = _small(1, 2, 3, 4, 5, nonresponse=True)
_COUPLES = _small(2, nonresponse=True)
_GIVEN, _DOMAINS = {"group_weights": "group_weight"}, {"groups_are": "domains"}

SURVEYS = {
    "households": Survey("Households", _HOUSEHOLDS),
    "households_given": Survey("Households, with group weights", _HOUSEHOLDS, _GIVEN),
    "households_replicates": Survey("Households, replicates", _HOUSEHOLDS, replicates=True),
    "households_binary": Survey(
        "Households, binary outcome",
        _small(1, 2, 3, 4, 5, nonresponse=True, binary=True),
        {"family": "bernoulli"},
    ),
    "households_effect": Survey(
        "Households that answer for their effect",
        _small(1, 2, 3, 4, 5, nonresponse=True, follows="effect"),
        _GIVEN,
    ),
    "couples": Survey("Couples", _COUPLES),
    "couples_given": Survey("Couples, with group weights", _COUPLES, _GIVEN),
    "two_waves": Survey("Two waves, no movers", _small(2, movers=0)),
    "two_waves_movers": Survey("Two waves, 20% move", _small(2, movers=0.2)),
    "four_waves": Survey("Four waves, 5% move", _small(4, movers=0.05, nonresponse=True)),
    "four_waves_movers": Survey("Four waves, 20% move", _small(4, movers=0.2, nonresponse=True)),
    "attrition": Survey(
        "Four waves, with attrition", _small(4, movers=0, nonresponse=True, follows="last_outcome")
    ),
    "domains": Survey("30 domains", _domains(30, 30, False), _DOMAINS, declares_psus=False),
    "domains_replicates": Survey("30 domains, replicates", _domains(30, 30, True), replicates=True),
    "small_domains": Survey(
        "100 domains of six rows", _domains(100, 6, False), _DOMAINS, declares_psus=False
    ),
}
