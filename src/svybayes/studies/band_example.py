"""One sample from the bands study, with its median curve and both bands."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from svybayes.populations import wave_quantile
from svybayes.simulation.cases import Case, Settings
from svybayes.studies import bands

DRAWS = 1000  # per chain


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return the sample, and the true and fitted curves."""
    case = Case(seed, "band_example", "median", settings["size"], 1, settings)
    sample = bands.sample(case, bands.population(case))
    x = np.linspace(0, 1, 101)
    grid = pd.DataFrame({"x": x})
    talks = bands.talks_model(case, sample).band(x, DRAWS, seed)
    curves = [
        grid.assign(method="truth", mean=wave_quantile(x, 0.5)),
        grid.join(talks).assign(method="unadjusted"),
        bands.default_band(case, sample, x).assign(method="adjusted"),
    ]
    return {"sample": sample, "curves": pd.concat(curves)}
