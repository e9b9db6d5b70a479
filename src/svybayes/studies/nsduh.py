"""Smoking and depression among adults in the 2014 National Survey on Drug Use and Health."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from svybayes.files import read_table
from svybayes.fitting import fit
from svybayes.simulation.cases import Settings
from svybayes.simulation.performance import tabulate_draws
from svybayes.studies.talk_logistic import Logistic
from svybayes.survey import Design

SMOKES, DEPRESSED = "CIGMON", "AMDEY2_U"
TERMS = ["Intercept", DEPRESSED]
LEVEL = 0.95
SHOWN = 2000  # draws in each cloud
# Williams and Savitsky (2021), International Statistical Review.
PUBLISHED_DEFF = {"Mean": 1.87, "Intercept": 1.88, DEPRESSED: 1.12}


def adults(file: Path) -> Design:
    """Return the survey's design, with the adults as its domain."""
    design = Design(read_table(file), weights="ANALWT_C", strata="VESTR", psu="VEREP")
    return design.subset("CATAG6 > 1")


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return the coefficients, prevalences and draws by method, and the design effects.

    Stan's draws give ``equal``, ``weighted`` and ``published``. ``adjusted`` is the library's.
    """
    design, rng = adults(files["dat14.rda"]), np.random.default_rng(seed)
    prior, count, halves = settings["prior"], settings["draws"], settings["half_samples"]

    equal = Logistic.of(design.with_equal_weights(), SMOKES, [DEPRESSED], prior).draw(count, seed)
    model = Logistic.of(design, SMOKES, [DEPRESSED], prior)
    weighted = model.draw(count, seed)
    published = model.adjust(weighted, rng, halves)
    by_stan = {"equal": equal, "weighted": weighted, "published": published.draws}
    default = fit(f"{SMOKES} ~ {DEPRESSED}", design, family="bernoulli", seed=seed, cores=1)

    # An intercept alone is the logit of the mean, and to first order has the mean's design effect.
    mean = Logistic.of(design, SMOKES, [], prior)
    published_mean = mean.adjust(mean.draw(count, seed), rng, halves)
    default_mean = fit(f"{SMOKES} ~ 1", design, family="bernoulli", seed=seed, cores=1)
    design_effects = pd.DataFrame(PUBLISHED_DEFF.items(), columns=["term", "paper"]).assign(
        half_sample=[*published_mean.deff, *published.deff],
        sandwich=[*default_mean.summary()["deff"], *default.summary()["deff"]],
    )

    groups = pd.DataFrame({DEPRESSED: [0.0, 1.0]})
    coefficients, prevalences, draws = {}, {}, {}
    for method, values in by_stan.items():
        coefficients[method] = tabulate_draws(values, LEVEL).assign(term=TERMS)
        prevalences[method] = groups.join(tabulate_draws(expit(values.cumsum(axis=1)), LEVEL))
        draws[method] = pd.DataFrame(values[:SHOWN], columns=TERMS)
    coefficients["adjusted"] = default.summary(LEVEL)
    prevalences["adjusted"] = default.predict(groups, LEVEL)
    draws["adjusted"] = default.draws.head(SHOWN)
    tables = {"coefficients": coefficients, "prevalences": prevalences, "draws": draws}
    return {
        **{
            name: pd.concat(parts, names=["method"]).reset_index(0)
            for name, parts in tables.items()
        },
        "design_effects": design_effects,
        "counts": pd.DataFrame({"n": [len(model.rows)], "df": default.df}),
    }
