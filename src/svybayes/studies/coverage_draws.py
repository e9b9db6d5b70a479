"""One sample from each of the coverage study's designs, with its draws before and after."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from svybayes.simulation.cases import Case, Settings
from svybayes.studies import coverage


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return the draws by scenario and method, and each population's own fit."""
    draws, truths = [], []
    for scenario in coverage.SCENARIOS:
        case = Case(seed, "coverage_draws", scenario, settings["size"], 1, settings)
        population = coverage.population(case)
        sample = coverage.sample(case, population)
        default = coverage.by_library(case, sample)["adjusted"]
        methods = coverage.by_stan(case, sample) | {"adjusted": default}
        truth = coverage.truth(case, population).set_index("target").T
        truths.append(truth.assign(scenario=scenario))
        draws += [
            method().draws.assign(scenario=scenario, method=name)
            for name, method in methods.items()
        ]
    return {"draws": pd.concat(draws), "truths": pd.concat(truths)}
