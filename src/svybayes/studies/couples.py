"""Incomes among American Community Survey couples, with pair selection simulated on top."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from svybayes.files import read_table
from svybayes.fitting import fit
from svybayes.sampling import Pairs, pair_weights
from svybayes.simulation.cases import Settings
from svybayes.simulation.performance import LEVEL
from svybayes.studies.talk_spline import QuantileSpline
from svybayes.survey import Design

YOUNGEST, MIDDLE, OLDEST = 30, 55, 75
AGES = np.arange(YOUNGEST, OLDEST + 1)
SPOUSES = ["Degree", "No degree"]
REPLICATES = [f"PWGTP{number}" for number in range(1, 81)]
BACHELORS = 21  # the code in SCHL for a bachelor's degree; higher degrees follow it
LARGEST_HOUSEHOLD = 5  # in a larger one, a couple's weight would dwarf all the others
PLAN = Pairs("SERIALNO", size="size")


def households_of_couples(people: pd.DataFrame) -> pd.DataFrame:
    """Return every member of each household whose reference person has a spouse."""
    members = people[people["SERIALNO"].isin(people.loc[people["RELP"] == 1, "SERIALNO"])]
    income = members["PINCP"].fillna(0) / 1000  # it is blank for children
    couple = members["SERIALNO"].where(members["RELP"] <= 1)
    degree = (members["SCHL"] >= BACHELORS).astype(int)
    spouses_degree = degree.groupby(couple).transform("sum") - degree
    return members[["SERIALNO", "AGEP", "PWGTP", *REPLICATES]].assign(
        income=income,
        couple=couple,
        spouse=spouses_degree.map({1: "Degree", 0: "No degree"}),
        size=1 + income.clip(lower=0) / 10,  # simulated
    )


def analyse(settings: Settings, seed: int, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Return the quantile curves from one selection of pairs, and a quantile's errors over many."""
    members = households_of_couples(read_table(files["phsample.RData"], "dpus"))
    members = members[members.groupby("SERIALNO").transform("size") <= LARGEST_HOUSEHOLD]
    partners, rng = members.dropna(subset="couple"), np.random.default_rng(seed)

    drawn = _select(members, rng)
    marginal, pairwise = (_design(drawn, drawn[name]) for name in ("marginal", "pairwise"))
    designs = {"equal": marginal.with_equal_weights(), "marginal": marginal, "pairwise": pairwise}
    p = settings["quantile"]
    truth = _quantiles(partners, partners["PWGTP"], p)
    errors = [
        (_quantiles(rows, weights, p) - truth).reset_index(name="error").assign(method=method)
        for rows in (_select(members, rng) for _ in range(settings["selections"]))
        for method, weights in {
            "equal": pd.Series(1.0, rows.index),
            "marginal": rows["PWGTP"] * rows["marginal"],
            "pairwise": rows["PWGTP"] * rows["pairwise"],
        }.items()
    ]
    persons = members.groupby("SERIALNO").size()
    counts = {
        "couples": len(persons),
        "living_alone": (persons == 2).sum(),
        "couples_drawn": len(drawn) // 2,
        "selections": settings["selections"],
    }
    return {
        "curves": pd.concat(
            _talks_curves(design, settings, seed).assign(method=method)
            for method, design in designs.items()
        ),
        "default": pd.concat(
            _default_curves(design, settings).assign(method=method)
            for method, design in designs.items()
        ),
        "everyone": _talks_curves(_design(partners, 1.0), settings, seed),
        "errors": pd.concat(errors),
        "counts": pd.DataFrame([counts]),
    }


def _select(members: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Draw a pair from each household, and return the complete couples with their weights."""
    drawn = PLAN.sample(members, rng)
    return drawn.join(pair_weights(PLAN, members, drawn, couple="couple")).query("pairwise > 0")


def _quantiles(rows: pd.DataFrame, weights: pd.Series, p: float) -> pd.Series:
    """Return a weighted quantile of income at the ages of raising children, by spouse."""
    chosen = rows[["spouse", "income"]].assign(w=weights)[rows["AGEP"].between(YOUNGEST, MIDDLE)]
    quantiles = {
        spouse: np.quantile(group["income"], p, weights=group["w"], method="inverted_cdf")
        for spouse, group in chosen.groupby("spouse")
    }
    return pd.Series(quantiles).rename_axis("spouse")


def _design(rows: pd.DataFrame, factor: pd.Series | float) -> Design:
    weights = rows[["PWGTP", *REPLICATES]].mul(factor, axis=0)
    frame = rows[["income", "AGEP", "spouse"]].join(weights)
    replicated = Design(frame, "PWGTP", replicates=REPLICATES, replicate_type="sdr")
    return replicated.subset(f"{YOUNGEST} <= AGEP <= {OLDEST}")


def _talks_curves(design: Design, settings: Settings, seed: int) -> pd.DataFrame:
    """Fit the talk's program to each kind of spouse by itself."""
    rows = design.frame.assign(weight=design.weights)[design.in_domain]
    curves = []
    for spouse in SPOUSES:
        group = rows[rows["spouse"] == spouse]
        model = QuantileSpline(
            group["AGEP"],
            group["income"],
            group["weight"],
            span=(YOUNGEST, OLDEST),
            knots=settings["knots"],
            quantile=settings["quantile"],
            prior=settings["gamma_prior"],
        )
        curves.append(model.band(AGES, settings["draws"], seed).assign(spouse=spouse, AGEP=AGES))
    return pd.concat(curves)


def _default_curves(design: Design, settings: Settings) -> pd.DataFrame:
    spline = f"s(AGEP, by=spouse, knots={settings['knots']}, lower={YOUNGEST}, upper={OLDEST})"
    quantile = settings["quantile"]
    fitted = fit(f"income ~ {spline}", design, family="quantile", quantile=quantile, progress=False)
    grid = pd.MultiIndex.from_product([SPOUSES, AGES.tolist()], names=["spouse", "AGEP"])
    return fitted.predict(grid.to_frame(index=False), LEVEL)
