"""Coverage of every kind of model under awkward designs, beside the plain sandwich's.

A scenario is a model and a design, as in ``poisson/df7``. The models are in `atlas_models`, and
what is derived from them is in `atlas_comparisons`.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats import binom

from svybayes.populations.copula import clustered_sample, unclustered_sample
from svybayes.simulation.cases import Case
from svybayes.simulation.performance import LEVEL, score_intervals
from svybayes.simulation.stages import Estimator
from svybayes.studies.atlas_comparisons import COMPARISONS
from svybayes.studies.atlas_hard import HARD
from svybayes.studies.atlas_models import MODELS, Row
from svybayes.studies.atlas_program import PROGRAMS
from svybayes.survey import Design

ROWS = MODELS | COMPARISONS | HARD | PROGRAMS
"""Each row of the atlas, by its name in a scenario."""

DESIGNS: dict[str, tuple[str, Callable[[np.random.Generator, int], pd.DataFrame]]] = {
    "df15": ("30 unequal PSUs", partial(clustered_sample, strata=15)),
    "df7": ("14 unequal PSUs", partial(clustered_sample, strata=7)),
    "weights": ("Very unequal weights", partial(unclustered_sample, spread=1)),
    "oversampled": ("Oversampled stratum", partial(unclustered_sample, oversampling=50)),
    "replicates": ("Fay replicates", partial(clustered_sample, strata=31)),
}
"""Each design's label, and how to draw a sample of some size under it."""

BAND = (0.87, 0.93)
"""The coverage that a cell should have as measured, with no allowance for Monte Carlo error."""

_LISTED = 12  # cells on each side of the band, at most


def population(case: Case) -> pd.DataFrame:
    """Give the infinite population's parameters, which are drawn from any stated prior."""
    return pd.DataFrame([_row(case).parameters(case.rng("population"))])


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the model's estimands."""
    return _row(case).estimands(population.iloc[0])


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw ``case.size`` people, and give them the model's outcome."""
    rng = case.rng("sample")
    people = DESIGNS[_design(case)][1](rng, case.size)
    return _row(case).with_outcome(people, population.iloc[0], rng).drop(columns="rank")


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Take both intervals from one table, as an analyst would get it."""
    design = Design(sample, "weight", "stratum", "psu")
    if _design(case) == "replicates":
        design = design.with_replicates("fay")
    table = cache(partial(_row(case).answer, design, truth))

    def plain() -> pd.DataFrame:
        rows = table()
        mean, se, df = (rows[name].to_numpy(float) for name in ("mean", "design_se", "df"))
        half = stdtrit(df, (1 + LEVEL) / 2) * se
        ends = {"mean": mean, "lower": mean - half, "upper": mean + half}
        return score_intervals(truth, pd.DataFrame(ends))

    return {"adjusted": lambda: score_intervals(truth, table()), "plain_sandwich": plain}


def cells(summary: pd.DataFrame) -> pd.DataFrame:
    """Give a row for each model, design, target and method, and say whether it is within `BAND`."""
    keys = ["scenario", "target", "method"]
    wide = summary.set_index([*keys, "measure"]).unstack("measure")
    found = (
        wide["value"][["coverage", "width"]]
        .assign(replications=wide["replications"]["coverage"])
        .dropna()
        .reset_index()
    )
    names = found["scenario"].str.partition("/")
    return found.assign(
        model=pd.Categorical(names[0], [*ROWS]).rename_categories(lambda name: ROWS[name].label),
        design=pd.Categorical(names[2], [*DESIGNS]).rename_categories(
            lambda name: DESIGNS[name][0]
        ),
        width=found["width"].replace(float("inf"), float("nan")),  # Fieller's can be unbounded
        is_hard=names[0].isin(HARD | PROGRAMS),
        within=found["coverage"].round(9).between(*BAND),
    ).sort_values(["design", "model", "target"])


def by_design(cells: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each method's mean and lowest coverage, and the default's relative width."""
    wide = cells.pivot(
        index=["design", "model", "target"], columns="method", values=["coverage", "width"]
    )
    ours, plain = (
        wide["coverage"][name].groupby("design") for name in ("adjusted", "plain_sandwich")
    )
    widths = (wide["width"]["adjusted"] / wide["width"]["plain_sandwich"]).groupby("design").mean()
    columns = {
        "Default, mean": ours.mean(),
        "Lowest": ours.min(),
        "Plain, mean": plain.mean(),
        "Its lowest": plain.min(),
    }
    table = pd.DataFrame(columns).map("{:.1%}".format).assign(Width=widths.map("{:.2f}".format))
    return table.rename_axis("Design").reset_index()


def by_difficulty(cells: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the share of each method's cells within `BAND`, and its lowest coverage."""
    rows = cells["is_hard"].map({False: "Ordinary", True: "Hard"}).rename("Rows")
    ours, plain = (
        cells[cells["method"] == name].groupby(rows) for name in ("adjusted", "plain_sandwich")
    )
    columns = {
        "Default, within 87–93%": ours["within"].mean(),
        "Lowest": ours["coverage"].min(),
        "Plain, within 87–93%": plain["within"].mean(),
        "Its lowest": plain["coverage"].min(),
    }
    table = pd.DataFrame(columns).map("{:.1%}".format).assign(Cells=ours.size())
    return table.sort_index(ascending=False).reset_index()


def by_chance(cells: pd.DataFrame) -> float:
    """Give the share of cells that would be within `BAND` if each covered at exactly `LEVEL`."""
    counts = cells["replications"].to_numpy(int)
    least, most = (np.round(edge * counts, 9) for edge in BAND)
    below, up_to = (binom.cdf(x, counts, LEVEL) for x in (np.ceil(least) - 1, np.floor(most)))
    return float(np.mean(up_to - below))


def worst(cells: pd.DataFrame) -> str:
    """Name the cell that covers least, in Markdown."""
    cell = cells.sort_values("coverage", kind="stable").iloc[0]
    return f"{cell['coverage']:.1%}, for `{cell['target']}` in {cell['model']} ({cell['design']})"


def outside(cells: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the models whose cells lie furthest outside `BAND`, on each side of it."""
    tables = []
    for side, is_low in (("Too seldom", True), ("Too often", False)):
        own = cells[~cells["within"] & ((cells["coverage"] < LEVEL) == is_low)]
        own = own.sort_values("coverage", ascending=is_low, kind="stable")
        furthest = own.drop_duplicates("model").head(_LISTED)
        models = furthest["model"].astype(str)
        counts = [each["model"].astype(str).value_counts() for each in (own, cells)]
        columns = {
            "Covers": [side * (k == 0) for k in range(len(models))],
            "Model": models.tolist(),
            "Cells": [f"{counts[0][model]} of {counts[1][model]}" for model in models],
            "Furthest": [f"{value:.1%}" for value in furthest["coverage"]],
            "Where": [f"`{each.target}`, {each.design}" for each in furthest.itertuples()],
        }
        tables.append(pd.DataFrame(columns, dtype=str))
    return pd.concat(tables, ignore_index=True)


def _row(case: Case) -> Row:
    return ROWS[case.scenario.partition("/")[0]]


def _design(case: Case) -> str:
    return case.scenario.partition("/")[2]
