"""One informative sample from one population, fitted with and without its weights."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from svybayes.populations import flat_logistic
from svybayes.sampling import WEIGHT, Brewer
from svybayes.simulation.cases import Settings
from svybayes.simulation.performance import tabulate_draws
from svybayes.studies.logistic import GRID, TERMS, curves, population_fit
from svybayes.studies.talk_logistic import Logistic

SIZE_GROUPS = 5
DRAWS = 1000  # per chain


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return the sample's make-up by size, the coefficients and the fitted curves."""
    rng = np.random.default_rng(seed)
    population = flat_logistic(rng, settings["population_size"], x2_slope=settings["x2_slope"])
    population["group"] = pd.qcut(population["size"], SIZE_GROUPS, labels=False) + 1
    weighted = Brewer(settings["sample_size"], size="size").draw(population, rng)
    sample = weighted.frame

    weights = {
        "truth": population.assign(**{WEIGHT: 1.0}),
        "equal": sample.assign(**{WEIGHT: 1.0}),
        "weighted": sample,
    }
    shares = [
        (rows.groupby("group")[WEIGHT].sum() / rows[WEIGHT].sum())
        .reset_index(name="share")
        .assign(method=method)
        for method, rows in weights.items()
    ]
    totals = [
        {"method": method, "rows": len(rows), "mean": np.average(rows["y"], weights=rows[WEIGHT])}
        for method, rows in weights.items()
    ]

    grid = pd.DataFrame({"x1": GRID})
    beta = population_fit(population)
    lines = [grid.assign(method="truth", mean=curves(beta[None])[0])]
    coefficients = [pd.DataFrame({"term": TERMS, "mean": beta, "method": "truth"})]
    for method, design in {"equal": weighted.with_equal_weights(), "weighted": weighted}.items():
        draws = Logistic.of(design, "y", ["x1"], settings["prior"]).draw(DRAWS, seed)
        lines.append(grid.join(tabulate_draws(curves(draws))).assign(method=method))
        means = {"term": TERMS, "mean": draws.mean(axis=0), "method": method}
        coefficients.append(pd.DataFrame(means))
    return {
        "shares": pd.concat(shares),
        "totals": pd.DataFrame(totals),
        "coefficients": pd.concat(coefficients),
        "curves": pd.concat(lines),
    }
