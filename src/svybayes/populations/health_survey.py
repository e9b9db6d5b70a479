"""A synthetic health survey, for examples that need no download."""

import numpy as np
import pandas as pd
from scipy.special import expit

from svybayes.frames.conversion import with_labels
from svybayes.frames.labelled import Codebook

SEED = 2026
REGIONS = ("North", "East", "South", "West")
COUNTIES = 20
STRATA = 40
PSUS_PER_STRATUM = 2
LISTED_HOUSEHOLDS = 250  # in each sampled PSU
FOLLOW_UP_MONTHS = 120
EDUCATION = ("Basic", "Secondary", "Degree")
HEALTH = ("Poor", "Fair", "Good", "Very good", "Excellent")
LABELS = {
    "weight": "Sampling weight",
    "region": "Region",
    "county": "County",
    "income": "Household income per adult",
    "age": "Age (years)",
    "sex": "Sex",
    "education": "Education",
    "smoker": "Smoker",
    "cigarettes": "Cigarettes a day",
    "bmi": "Body mass index (kg/m²)",
    "diabetes": "Diabetes",
    "highbp": "High blood pressure",
    "health": "Self-rated health",
    "months": "Months of follow-up",
    "died": "Died during follow-up",
}


def example_survey() -> pd.DataFrame:
    """Make a synthetic health survey of about 5,000 adults, to try the library on.

    The people are simulated, so no result from it says anything about real health. It needs no
    file and no network, and is the same in every call and on every machine.

    Two PSUs were drawn in each of 40 strata, then households, and then all their adults. The
    weights are informative: poorer households, and those where someone has diabetes or high blood
    pressure, were taken more often.

    Returns
    -------
    pandas.DataFrame
        A row for each adult, with variable labels.

        ============================== ======================================================
        Columns                        Hold
        ============================== ======================================================
        ``stratum``, ``psu``           The design. PSUs are numbered 1 and 2 in each stratum
        ``weight``                     The sampling weight
        ``household``                  An id, which one to three adults share
        ``region``, ``county``         North, East, South or West; and 20 numbered areas
        ``income``                     The household's yearly income per adult
        ``age``, ``sex``               18 to 85; Female or Male
        ``education``                  Basic, Secondary or Degree
        ``smoker``                     0 or 1
        ``cigarettes``                 A day. Only smokers were asked, and a few did not say
        ``bmi``                        Body mass index, missing more often for the old
        ``diabetes``, ``highbp``       0 or 1. A few lack ``diabetes``
        ``health``                     A labelled rating, from 1 Poor to 5 Excellent
        ``months``, ``died``           Follow-up, of up to ten years, and whether death ended it
        ============================== ======================================================

    Examples
    --------
    >>> design = sb.Design(sb.example_survey(), "weight", strata="stratum", psu="psu")
    >>> sb.fit("highbp ~ age + diabetes", design, family="bernoulli").ratios()
    """
    # NumPy keeps this generator's stream fixed across its versions, and not that of `default_rng`.
    random = np.random.RandomState(SEED)
    sample = select_households(list_adults(random), random)
    return _as_released(_with_gaps(sample, random))


def list_adults(random: np.random.RandomState) -> pd.DataFrame:
    """Simulate every adult in the sampled PSUs. ``weight`` is that of the PSU."""
    psus = STRATA * PSUS_PER_STRATUM
    stratum = np.arange(psus) // PSUS_PER_STRATUM
    county = stratum * COUNTIES // STRATA
    region = county * len(REGIONS) // COUNTIES
    psu_weight = random.uniform(60, 140, STRATA)[stratum]
    # Neighbours are alike in their means and in their health, which gives the design effects.
    affluence = random.normal(0, 0.2, COUNTIES)[county] + random.normal(0, 0.15, psus)
    local_risk = (
        np.array([0, 0.1, 0.4, -0.1])[region]
        + random.normal(0, 0.25, COUNTIES)[county]
        + random.normal(0, 0.15, psus)
    )

    psu_of_household = np.repeat(np.arange(psus), LISTED_HOUSEHOLDS)
    households = len(psu_of_household)
    wealth = affluence[psu_of_household] + random.normal(0, 0.55, households)
    usual_age = 18 + 67 * random.beta(1.3, 1.7, households)
    habits = random.normal(0, 1, households)
    adults = 1 + np.searchsorted([0.33, 0.87], random.uniform(size=households))

    household = np.repeat(np.arange(households), adults)
    psu = psu_of_household[household]
    people = _simulate_people(
        random, usual_age[household], wealth[household], habits[household], local_risk[psu]
    )
    places = {
        "stratum": stratum[psu] + 1,
        "psu": psu % PSUS_PER_STRATUM + 1,
        "weight": psu_weight[psu],
        "household": household,
        "region": region[psu],
        "county": county[psu] + 1,
        "income": np.round(28_000 * np.exp(wealth[household]), -1),
    }
    return pd.DataFrame(places | people)


def _simulate_people(
    random: np.random.RandomState,
    usual_age: np.ndarray,
    wealth: np.ndarray,
    habits: np.ndarray,
    local_risk: np.ndarray,
) -> dict[str, np.ndarray]:
    """Simulate each adult's answers, from what their household and their neighbours share."""
    count = len(usual_age)

    def happens(log_odds: np.ndarray) -> np.ndarray:
        return (random.uniform(size=count) < expit(log_odds)).astype(np.int64)

    age = np.round(usual_age + random.normal(0, 4, count)).clip(18, 85)
    decades = (age - 50) / 10
    male = happens(np.zeros(count))
    education = np.searchsorted([-1.1, 0.9], 1.2 * wealth + random.logistic(size=count))
    smoker = happens(-1.2 + 0.3 * male - 0.45 * education + 0.6 * habits - 0.1 * decades)
    cigarettes = np.ceil(np.exp(2.2 + 0.2 * male + random.normal(0, 0.55, count))).clip(max=60)
    log_bmi = np.log(27.5) + 0.012 * decades - 0.02 * education + 0.06 * habits
    bmi = np.round(np.exp(log_bmi + random.normal(0, 0.15, count)), 1)
    excess = (bmi - 27) / 5
    diabetes = happens(-2.7 + 0.45 * decades + 0.5 * excess - 0.4 * wealth + local_risk)
    highbp = happens(
        -0.9
        + 0.55 * decades
        + 0.4 * excess
        + 0.3 * male
        + 0.6 * diabetes
        - 0.15 * education
        + local_risk
    )
    wellness = 0.6 * wealth - 0.25 * decades - 0.9 * diabetes - 0.4 * highbp - 0.5 * smoker
    health = np.searchsorted([-3.4, -1.8, -0.1, 1.5], wellness + random.logistic(size=count))
    log_hazard = -7.8 + 0.75 * decades + 0.35 * male + 0.65 * smoker + 0.5 * diabetes
    lifetime = random.exponential(np.exp(-log_hazard))
    followed = random.uniform(FOLLOW_UP_MONTHS - 24, FOLLOW_UP_MONTHS, count)
    return {
        "age": age.astype(np.int64),
        "sex": male,
        "education": education,
        "smoker": smoker,
        "cigarettes": np.where(smoker == 1, cigarettes, np.nan),
        "bmi": bmi,
        "diabetes": diabetes,
        "highbp": highbp,
        "health": health,
        "months": np.ceil(np.minimum(lifetime, followed)).astype(np.int64),
        "died": (lifetime <= followed).astype(np.int64),
    }


def select_households(adults: pd.DataFrame, random: np.random.RandomState) -> pd.DataFrame:
    """Draw whole households, with chances that depend on their income and their health."""
    households = adults.groupby("household")[["income", "diabetes", "highbp"]].max()
    poor = households["income"] < 18_000
    chance = 0.075 * (1 + 0.8 * poor + 1.2 * households["diabetes"] + 0.7 * households["highbp"])
    taken = chance[random.uniform(size=len(chance)) < chance]
    sample = adults[adults["household"].isin(taken.index)].reset_index(drop=True)
    return sample.assign(
        weight=(sample["weight"] / sample["household"].map(taken)).round(1),
        household=pd.factorize(sample["household"])[0] + 1,
    )


def _with_gaps(sample: pd.DataFrame, random: np.random.RandomState) -> pd.DataFrame:
    """Leave some answers out, at random given those that are always known."""
    chances: dict[str, np.ndarray | float] = {
        "bmi": expit(-3 + 0.03 * (sample["age"] - 50) + 0.5 * sample["highbp"]),
        "cigarettes": 0.04,
        "diabetes": 0.01,
    }
    gaps = {name: random.uniform(size=len(sample)) < chance for name, chance in chances.items()}
    return sample.assign(**{name: sample[name].mask(gap) for name, gap in gaps.items()})


def _as_released(sample: pd.DataFrame) -> pd.DataFrame:
    """Name the factors' levels and the columns, as an agency's labelled file does."""
    ratings = Codebook({label: code for code, label in enumerate(HEALTH, start=1)})
    levels = {
        "region": pd.Index(REGIONS),
        "sex": pd.Index(["Female", "Male"]),
        "education": pd.Index(EDUCATION),
        "health": ratings.categories(HEALTH),
    }
    factors = {
        name: pd.Categorical.from_codes(sample[name].to_numpy(), names, name == "education")
        for name, names in levels.items()
    }
    released = with_labels(sample.assign(**factors), LABELS)
    released.attrs["title"] = "A synthetic health survey, made by svybayes. Nobody in it is real."
    return released
