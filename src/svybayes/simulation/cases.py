"""The cases of a simulation study, and the random numbers that belong to each."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

type Settings = Mapping[str, Any]


def derive_seed(*labels: str | int) -> int:
    """Return a 128-bit seed that depends on the labels alone, on any machine."""
    return int.from_bytes(hashlib.sha256(json.dumps(labels).encode()).digest()[:16])


@dataclass(frozen=True)
class Case:
    """One replication of one scenario at one size, with its study's settings."""

    root_seed: int
    study: str
    scenario: str
    size: int
    replication: int
    settings: Settings
    algorithm: Literal["auto", "nuts"] = "auto"  # "nuts" asks the study for its fits by Stan

    @property
    def key(self) -> tuple[str, int, int]:
        """The scenario, size and replication, which identify the case within its study."""
        return self.scenario, self.size, self.replication

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a new generator for the purpose, independent of every other case and purpose."""
        return np.random.default_rng(derive_seed(self.root_seed, self.study, *self.key, purpose))

    def seed(self, purpose: str) -> int:
        """Return a seed for the purpose, in the range that Stan accepts."""
        return int(self.rng(purpose).integers(2**31))


def list_cases(
    root_seed: int, study: str, settings: Settings, replications: Iterable[int]
) -> list[Case]:
    """Return the given replications of every scenario and size in the study's settings.

    If they list ``designs`` too, each scenario is crossed with each, as in ``poisson/df7``.
    """
    scenarios = settings["scenarios"]
    if "designs" in settings:
        scenarios = list(map("/".join, itertools.product(scenarios, settings["designs"])))
    cells = itertools.product(scenarios, settings["sizes"], replications)
    return [Case(root_seed, study, *cell, settings) for cell in cells]


def by_scenario(cases: Iterable[Case]) -> list[list[Case]]:
    """Split cases that are in the order of `list_cases` into those of each scenario."""
    return [list(alike) for _, alike in itertools.groupby(cases, lambda case: case.scenario)]
