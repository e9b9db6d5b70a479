"""Matrices of π_ij / (π_i π_j) − 1, for the three-stage plan and the sorted partitions."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Floats
from svybayes.populations import flat_logistic, nested_logistic
from svybayes.sampling import Brewer, Poisson, SortedPartition, SortedStrata, Stratified
from svybayes.simulation.cases import Settings
from svybayes.studies.plans import three_stage_plan


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return each matrix with a row per ordered pair of distinct units."""
    rng = np.random.default_rng(seed)
    return {
        "three_stage": _two_psus(nested_logistic(rng), settings["psus_sampled"]),
        "partitions": _partitions(flat_logistic(rng, settings["units"]), settings["strata"]),
    }


def _two_psus(population: pd.DataFrame, psus: int) -> pd.DataFrame:
    # Households in the order of the systematic pass, so that its pattern shows.
    household_size = population.groupby("household")["size"].transform("sum")
    rows = population.assign(order=household_size).query("psu < 2").sort_values(["psu", "order"])
    first_stages = {"independent": Poisson(psus, size="size"), "brewer": Brewer(psus, size="size")}
    tables = []
    for name, first_stage in first_stages.items():
        joint = three_stage_plan(first_stage).joint_probabilities(population, rows.index)
        pairs = _pairs(joint.deviation)
        psu = rows["psu"].to_numpy()
        same_psu = psu[pairs["i"] - 1] == psu[pairs["j"] - 1]
        tables.append(pairs.assign(first_stage=name, psus_sampled=psus, same_psu=same_psu))
    return pd.concat(tables)


def _partitions(population: pd.DataFrame, strata: list[int]) -> pd.DataFrame:
    population = population.sort_values("size")
    plans = {n: Stratified(SortedPartition("size"), SortedStrata("size", count=n)) for n in strata}
    return pd.concat(
        _pairs(plan.joint_probabilities(population).deviation).assign(strata=count)
        for count, plan in plans.items()
    )


def _pairs(deviation: Floats) -> pd.DataFrame:
    i, j = np.nonzero(~np.eye(len(deviation), dtype=bool))
    return pd.DataFrame({"i": i + 1, "j": j + 1, "deviation": deviation[i, j]})
