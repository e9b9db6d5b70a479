"""Four weightings of a sample of spouse pairs, for a median that depends on the spouse."""

from functools import cache, partial

import numpy as np
import pandas as pd

from svybayes.numerics.arrays import Floats
from svybayes.populations import spouses, spouses_location
from svybayes.sampling import Brewer, Pairs, pair_weights
from svybayes.simulation.cases import Case, derive_seed
from svybayes.simulation.stages import Estimator
from svybayes.studies.plans import HOUSEHOLDS_SAMPLED, three_stage_plan
from svybayes.studies.talk_spline import QuantileSpline

SCENARIOS = ("all", "high", "low")
WEIGHTINGS = ["equal", "marginal", "full_pairwise", "pairwise"]
GRID = np.linspace(-2, 2, 17)
CUT = 10  # of the spouse's y, between the scenarios low and high
DRAWS = 150  # from each of Stan's two chains


def population(case: Case) -> pd.DataFrame:
    """Generate 400 PSUs of 10 households, each of two spouses and a third person."""
    return spouses(case.rng("population"), psus=400).drop(columns="x2")


def of_interest(people: pd.DataFrame, scenario: str) -> pd.Series:
    """Mark the second spouses in the scenario's subpopulation."""
    high = people["spouse_y"] >= CUT
    return (people["person"] == 2) & {"all": high | ~high, "high": high, "low": ~high}[scenario]


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the generating model's quantile of y given x1, in the scenario's subpopulation."""
    curve = _quantiles(case.settings["quantile"])[case.scenario]
    return pd.DataFrame({"target": "curve", "x": GRID, "truth": curve})


@cache
def _quantiles(p: float) -> dict[str, Floats]:
    """Integrate over x2, which has no closed form here, with half a million couples.

    A person's x1 is independent of all else, so each couple serves at every point of the grid.
    """
    people = spouses(np.random.default_rng(derive_seed("pairs", "truth")), psus=50_000)
    curves = {}
    for scenario in SCENARIOS:
        x1, x2, y = people.loc[of_interest(people, scenario), ["x1", "x2", "y"]].to_numpy().T
        noise = y - spouses_location(x1, x2)
        curves[scenario] = np.quantile(spouses_location(GRID[:, None], x2) + noise, p, axis=1)
    return curves


def sample(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Draw a pair from each of ``case.size`` households; keep those whose spouse was drawn too."""
    psus = Brewer(case.size // HOUSEHOLDS_SAMPLED, size="size")
    plan = three_stage_plan(psus, Pairs("household", size="size"))
    drawn = plan.sample(population, case.rng("sample"))
    people = population.assign(studied=of_interest(population, case.scenario))
    weights = pair_weights(plan, people, drawn, couple="couple", subpopulation="studied")
    seen = (weights["pairwise"] > 0) & of_interest(drawn, case.scenario)
    return drawn.loc[seen, ["y", "x1"]].join(weights.assign(equal=1.0)[WEIGHTINGS])


def estimators(case: Case, sample: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimator]:
    """Fit the talk's quantile spline under each weighting."""

    def curve(weighting: str) -> pd.DataFrame:
        model = QuantileSpline(
            sample["x1"],
            sample["y"],
            sample[weighting],
            span=(min(sample["x1"].min(), GRID[0]), max(sample["x1"].max(), GRID[-1])),
            knots=case.settings["knots"],
            quantile=case.settings["quantile"],
            prior=case.settings["gamma_prior"],
        )
        if case.algorithm == "nuts":
            return truth.assign(estimate=model.band(GRID, DRAWS, case.seed(weighting))["mean"])
        return truth.assign(estimate=model.fast_band(GRID)["mean"])

    return {method: partial(curve, method) for method in WEIGHTINGS}
