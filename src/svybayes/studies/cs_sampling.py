"""Our rerun of the authors' method, beside the results of their own R package, csSampling."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from svybayes.files import read_table
from svybayes.numerics.newton import find_mode
from svybayes.simulation.cases import Settings
from svybayes.studies import nsduh
from svybayes.studies.talk_logistic import Logistic
from svybayes.survey import Design

# csSampling at commit 308b9da, with a weighted logistic program, a flat prior and half samples.
# For the schools it had 20,000 draws and 2,000 half samples, and for the NSDUH 4,000 and 500.
PACKAGE = pd.DataFrame(
    [
        ("schools", "Intercept", 2.434, 0.486, 0.798),
        ("schools", "meals", -0.0622, 0.0103, 0.0108),
        ("nsduh", "Intercept", -1.282, 0.0119, 0.0163),
        ("nsduh", nsduh.DEPRESSED, 0.712, 0.0415, 0.0429),
    ],
    columns=["data", "term", "mean", "unadjusted_sd", "adjusted_sd"],
)


def schools(file: Path) -> Design:
    """Return the two-stage sample of California's schools, marking those that score over 700."""
    rows = read_table(file, "apiclus2")
    return Design(rows.assign(high=(rows["api00"] > 700).astype(float)), "pw", psu="dnum")


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return the package's figures and ours, in the same shape."""
    models = [
        Logistic.of(schools(files["api.rda"]), "high", ["meals"]),
        Logistic.of(nsduh.adults(files["dat14.rda"]), nsduh.SMOKES, [nsduh.DEPRESSED]),
    ]
    ours = pd.concat((_rerun(model, settings, seed) for model in models), ignore_index=True)
    return {"package": PACKAGE, "ours": PACKAGE[["data", "term"]].join(ours)}


def _rerun(model: Logistic, settings: Settings, seed: int) -> pd.DataFrame:
    draws = model.draw(settings["draws"], seed)
    mean = draws.mean(axis=0)
    # The same draws and half samples, moved so that H and J are taken at the mode.
    moved = draws - mean + find_mode(model, mean).theta
    at_mean, at_mode = (
        model.adjust(values, np.random.default_rng(seed), settings["half_samples"]).draws
        for values in (draws, moved)
    )
    spreads = {"unadjusted_sd": draws, "adjusted_sd": at_mean, "adjusted_sd_at_mode": at_mode}
    return pd.DataFrame({"mean": mean} | {name: x.std(axis=0) for name, x in spreads.items()})
