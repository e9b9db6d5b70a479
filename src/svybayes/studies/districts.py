"""Coverage in samples of California's school districts, whose sizes are very unequal."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, stdtrit

from svybayes.files import read_table
from svybayes.fitting import fit
from svybayes.numerics.arrays import Floats
from svybayes.sampling import Multistage, SimpleRandom, as_design
from svybayes.simulation.cases import Settings
from svybayes.survey import Design

LEVEL = 0.95
PREDICTORS = ["ell", "meals", "mobility"]
TERMS = ["Intercept", *PREDICTORS]
OUTCOMES = {"gaussian": "api00", "bernoulli": "met_target"}
_NEWTON_STEPS = 15


def schools(file: Path) -> pd.DataFrame:
    """Return every school of ``apipop`` that has all the models' variables."""
    table = read_table(file, "apipop")
    table = table.assign(met_target=(table["sch.wide"] == "Yes") * 1)
    return table[["dnum", *OUTCOMES.values(), *PREDICTORS]].dropna().reset_index(drop=True)


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return each coefficient's coverage by method, and some facts about the population."""
    population, rng = schools(files["api.rda"]), np.random.default_rng(seed)
    within = SimpleRandom(settings["schools"])
    plan = Multistage("dnum", SimpleRandom(settings["districts"]), within=within)
    truths = {
        family: _maximum(population, np.ones(len(population)), family)[0] for family in OUTCOMES
    }
    scores = []
    for _ in range(settings["samples"]):
        sample = plan.sample(population, rng)
        design = as_design(sample)
        scores += [_scored(sample, design, family, truths[family]) for family in OUTCOMES]
    cells = pd.concat(scores).groupby(["family", "term", "method"], sort=False)
    coverage = cells.agg(
        value=("covered", "mean"),
        mcse=("covered", "sem"),
        width=("width", "median"),
        withheld=("covered", lambda covered: covered.isna().mean()),
    )
    sizes = population["dnum"].value_counts()
    counts = {"population": len(population), "all_districts": len(sizes), "largest": sizes.max()}
    return {"coverage": coverage.reset_index(), "counts": pd.DataFrame([counts])}


def plain_sandwich(sample: pd.DataFrame, design: Design, family: str) -> tuple[Floats, Floats]:
    """Give the weighted estimates and their linearised standard errors, as R's `svyglm` does."""
    estimate, influence = _maximum(sample, design.weights, family)
    return estimate, np.sqrt(np.diag(design.total_variance(influence, np.arange(len(sample)))))


def _scored(sample: pd.DataFrame, design: Design, family: str, truth: Floats) -> pd.DataFrame:
    """Score both methods' intervals. One that is withheld neither covers nor misses."""
    formula = f"{OUTCOMES[family]} ~ {' + '.join(PREDICTORS)}"
    table = fit(formula, design, family=family).summary(LEVEL).head(len(TERMS))
    estimate, error = plain_sandwich(sample, design, family)
    # svyglm takes a degree of freedom from the design's for each slope.
    reach = error * stdtrit(table["df"].iloc[0] - len(PREDICTORS), (1 + LEVEL) / 2)
    lower = np.append(table["lower"], estimate - reach)
    upper = np.append(table["upper"], estimate + reach)
    covered = (lower <= np.tile(truth, 2)) & (np.tile(truth, 2) <= upper)
    return pd.DataFrame(
        {
            "family": family,
            "term": TERMS * 2,
            "method": np.repeat(["adjusted", "plain_sandwich"], len(TERMS)),
            "covered": np.where(np.isnan(lower), np.nan, covered),
            "width": (upper - lower) / np.tile(2 * reach, 2),
        }
    )


def _maximum(rows: pd.DataFrame, weights: Floats, family: str) -> tuple[Floats, Floats]:
    """Maximise the weighted likelihood, and give how each row moves the maximum."""
    X = np.column_stack([np.ones(len(rows)), rows[PREDICTORS].to_numpy(float)])
    y, beta = rows[OUTCOMES[family]].to_numpy(float), np.zeros(len(TERMS))
    is_linear = family == "gaussian"
    for _ in range(2 if is_linear else _NEWTON_STEPS):
        mean = X @ beta if is_linear else expit(X @ beta)
        slopes = weights if is_linear else weights * mean * (1 - mean)
        influence = (X * (y - mean)[:, None]) @ np.linalg.inv(X.T * slopes @ X)
        beta += weights @ influence
    return beta, influence
