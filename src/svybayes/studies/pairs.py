"""Four weightings of a sample of spouse pairs, for a median that depends on the spouse."""

from functools import cache, partial

import numpy as np
import pandas as pd

from svybayes.fitting import fit
from svybayes.numerics.arrays import Floats
from svybayes.populations import spouses, spouses_location
from svybayes.sampling import Brewer, Pairs, pair_weights
from svybayes.simulation.cases import Case, derive_seed
from svybayes.simulation.stages import Estimator
from svybayes.studies.plans import HOUSEHOLDS_SAMPLED, three_stage_plan
from svybayes.survey import Design

SCENARIOS = ("all", "high", "low")
WEIGHTINGS = ["equal", "marginal", "full_pairwise", "pairwise"]
GRID = np.linspace(-2, 2, 17)
CUT = 10  # of the spouse's y, between the scenarios low and high


def population(case: Case) -> pd.DataFrame:
    """Generate 400 PSUs of 10 households, each of two spouses and a third person."""
    return spouses(case.rng("population"), psus=400).drop(columns="x2")


def of_interest(people: pd.DataFrame, scenario: str) -> pd.Series:
    """Mark the second spouses in the scenario's subpopulation."""
    high = people["spouse_y"] >= CUT
    return (people["person"] == 2) & {"all": high | ~high, "high": high, "low": ~high}[scenario]


def truth(case: Case, population: pd.DataFrame) -> pd.DataFrame:
    """Return the generating model's median of y given x1, in the scenario's subpopulation."""
    return pd.DataFrame({"target": "curve", "x": GRID, "truth": _medians()[case.scenario]})


@cache
def _medians() -> dict[str, Floats]:
    """Integrate over x2, which has no closed form here, with half a million couples.

    A person's x1 is independent of all else, so each couple serves at every point of the grid.
    """
    people = spouses(np.random.default_rng(derive_seed("pairs", "truth")), psus=50_000)
    medians = {}
    for scenario in SCENARIOS:
        x1, x2, y = people.loc[of_interest(people, scenario), ["x1", "x2", "y"]].to_numpy().T
        noise = y - spouses_location(x1, x2)
        medians[scenario] = np.median(spouses_location(GRID[:, None], x2) + noise, axis=1)
    return medians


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
    """Fit the median curve under each weighting."""
    lower, upper = min(sample["x1"].min(), GRID[0]), max(sample["x1"].max(), GRID[-1])
    formula = f"y ~ s(x1, knots=5, lower={lower}, upper={upper})"
    median = partial(fit, formula, family="quantile", cores=1, progress=False)
    grid = pd.DataFrame({"x1": GRID})

    def curve(weighting: str) -> pd.DataFrame:
        design = Design(sample, weighting)
        if case.algorithm == "nuts":
            seed = case.seed("fit")
            fitted = median(design, adjustment="none", algorithm="nuts", seed=seed, chains=2)
            return truth.assign(estimate=fitted.predict(grid)["mean"])
        # The mode needs no sampling. It is near the mean, though less so where x1 is sparse.
        fitted = median(design)
        X = fitted.model.predictors.matrix(grid).values
        return truth.assign(estimate=X @ fitted.components[0].sandwich.mode[: X.shape[1]])

    return {method: partial(curve, method) for method in WEIGHTINGS}
