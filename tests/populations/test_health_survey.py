"""The synthetic survey that the manual's examples use."""

import hashlib

import numpy as np
import pytest

import svybayes as sb
from svybayes.populations import health_survey


@pytest.fixture(scope="module")
def people():
    return sb.example_survey()


@pytest.fixture(scope="module")
def design(people):
    return sb.Design(people, "weight", strata="stratum", psu="psu")


def test_it_is_the_same_on_every_machine(people):
    """Readers compare their output with the manual's, so any change to a value must be meant."""
    text = people.to_csv(index=False, lineterminator="\n")
    checksum = "935c4caf5459ffeadb8ce04a58f376434830d6db247451851c9703f2be96ce3b"
    assert hashlib.sha256(text.encode()).hexdigest() == checksum


def test_each_call_gives_a_frame_of_its_own(people):
    changed = sb.example_survey()
    changed.loc[:, "age"] = 0
    assert sb.example_survey().equals(people)


def test_it_says_that_it_is_synthetic_and_documents_every_column(people):
    assert "synthetic" in people.attrs["title"]
    assert [name for name in people if f"``{name}``" not in sb.example_survey.__doc__] == []


def test_households_lie_in_psus_and_strata_in_counties(people):
    assert people.groupby("stratum")["psu"].nunique().eq(2).all()
    assert people.groupby("stratum")[["county", "region"]].nunique().eq(1).all(axis=None)
    households = people.groupby("household")
    assert households[["stratum", "psu", "weight", "income"]].nunique().eq(1).all(axis=None)
    assert set(households.size()) == {1, 2, 3}


def test_the_weights_recover_the_listed_adults_and_the_plain_mean_does_not():
    adults = health_survey.list_adults(np.random.RandomState(health_survey.SEED))
    truth = np.average(adults["highbp"], weights=adults["weight"])
    random = np.random.RandomState(1)
    samples = [health_survey.select_households(adults, random) for _ in range(30)]
    weighted = [np.average(rows["highbp"], weights=rows["weight"]) for rows in samples]
    error = np.std(weighted, ddof=1) / np.sqrt(len(samples))
    assert np.mean(weighted) == pytest.approx(truth, abs=4 * error)
    assert min(rows["highbp"].mean() for rows in samples) > truth + 0.05


def test_a_regression_finds_the_coefficients_that_made_the_data(design):
    fit = sb.fit("Surv(months, died) ~ I(age / 10) + sex + smoker + diabetes", design, family="cox")
    table = fit.summary()
    assert (abs(table["estimate"] - [0.75, 0.35, 0.65, 0.5]) < 4 * table["design_se"]).all()


def test_a_few_answers_are_missing_and_only_smokers_were_asked_how_much(people):
    smokers = people[people["smoker"] == 1]
    assert people.loc[people["smoker"] == 0, "cigarettes"].isna().all()
    gaps = smokers.isna().mean()
    assert set(gaps.index[gaps > 0]) == {"bmi", "cigarettes", "diabetes"}
    assert gaps.max() < 0.1


def test_the_rating_answers_to_its_codes_and_its_labels(people, design):
    good = people["health"].isin(["Good", "Very good", "Excellent"])
    for condition in ("health >= 3", "health >= 'Good'"):
        assert np.array_equal(design.subset(condition).in_domain, good)
