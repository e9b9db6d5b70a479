"""A skipped question is not a missing answer."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

N = 2000
ASKED = {"smokes": "ever == 'Yes'", "cigarettes": "smokes == 1"}
COLUMNS = ["y", "age", "ever", "smokes", "cigarettes"]


@pytest.fixture(scope="module")
def full():
    """Only those who ever smoked are asked whether they do now, and only smokers how much."""
    rng = np.random.default_rng(0)
    ever, age = rng.random(N) < 0.6, rng.uniform(12, 80, N).round(1)
    smokes = np.where(ever, rng.random(N) < 0.6, np.nan)
    cigarettes = np.where(smokes == 1, 1 + rng.poisson(age / 4), np.nan)
    y = 0.1 * np.nan_to_num(cigarettes) + rng.normal(size=N)
    columns = {"ever": np.where(ever, "Yes", "No"), "smokes": smokes, "cigarettes": cigarettes}
    return pd.DataFrame({"y": y, "age": age, **columns, "w": 1.0, "psu": np.arange(N) % 50})


def with_gaps(frame):
    """Lose answers at each question. Most who give no answer are not asked the next one."""
    rng, frame, lost = np.random.default_rng(1), frame.copy(), np.zeros(N, dtype=bool)
    for name in ["ever", "smokes", "cigarettes"]:
        lost = lost & (rng.random(N) < 0.9) | (rng.random(N) < 0.1)
        frame[name] = frame[name].mask(lost)
    return frame


def design(frame):
    return sb.Design(frame, "w", psu="psu")


@pytest.mark.parametrize("formula", [None, "y ~ age + where(is.na(cigarettes), 0, cigarettes)"])
def test_every_imputation_follows_the_questionnaire(full, formula):
    gaps = with_gaps(full)
    completed = sb.impute(design(gaps), COLUMNS, 5, formula=formula, asked=ASKED)
    for frame in (each.frame for each in completed):
        assert frame["ever"].notna().all()
        assert frame["smokes"].notna().equals(frame["ever"] == "Yes")
        assert frame["cigarettes"].notna().equals(frame["smokes"] == 1)
        pd.testing.assert_frame_equal(frame.mask(gaps.isna()), gaps)
    daily = "where(is.na(cigarettes), 0, cigarettes)"
    for answer in (
        lambda data: sb.mean(["cigarettes", daily], data).summary(),
        lambda data: sb.fit(f"y ~ age + {daily}", data).summary(),
    ):
        found, wanted = answer(completed), answer(design(full))
        estimate = "mean" if "mean" in found else "estimate"
        assert ((found[estimate] - wanted[estimate]).abs() < 2 * found["design_se"]).all()


@pytest.mark.parametrize("formula", [None, "y ~ cigarettes"])
def test_the_value_of_those_who_were_not_asked_follows_an_imputed_answer(full, formula):
    zeros = full.assign(smokes=full["smokes"].fillna(0), cigarettes=full["cigarettes"].fillna(0))
    lost = zeros.index % 5 == 0
    gaps = zeros.assign(
        smokes=zeros["smokes"].mask(lost), cigarettes=zeros["cigarettes"].mask(lost)
    )
    columns, asked = ["y", "smokes", "cigarettes"], {"cigarettes": "smokes == 1"}
    for each in sb.impute(design(gaps), columns, 2, formula=formula, asked=asked):
        assert (each.frame["cigarettes"] == 0).equals(each.frame["smokes"] == 0)
        assert each.frame["cigarettes"].notna().all()


def test_a_skip_that_was_not_declared_is_refused_with_a_remedy_that_works(full):
    with pytest.raises(sb.InputError, match=r"""asked={"smokes": "not \(ever == 'No'\)"}"""):
        sb.impute(design(full), ["ever", "smokes"], 2)
    (first, _) = sb.impute(
        design(full), ["ever", "smokes"], 2, asked={"smokes": "not (ever == 'No')"}
    )
    assert first.frame.equals(full)
    (first, _) = sb.impute(design(full), ["ever", "smokes"], 2, asked={"smokes": "TRUE"})
    assert first.frame["smokes"].notna().all()


def test_a_question_for_adults_is_noticed_but_answers_that_thin_out_are_not(full):
    adults = full.assign(y=full["y"].mask(full["age"] < 18))
    with pytest.raises(sb.InputError, match=r"y is missing in all \d+ rows where age < 18"):
        sb.impute(design(adults), ["y", "age"], 2)
    lost = np.random.default_rng(2).logistic(65, 2, N) < full["age"]
    assert lost[full["age"] > 78].all()
    thinning = sb.impute(design(full.assign(y=full["y"].mask(lost))), ["y", "age"], 2)
    assert thinning[0].frame["y"].notna().all()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"w": "age > 20"}, "not among the columns"),
        ("smokes == 1", "as a condition"),
        ({"smokes": "smokes == 1"}, "itself"),
        ({"smokes": "ever == 'yes'"}, "'Yes'"),
        ({"smokes": "cigarettes > 0", "cigarettes": "smokes == 1"}, "each decides"),
    ],
)
def test_refusals(full, asked, message):
    with pytest.raises(sb.InputError, match=message):
        sb.impute(design(with_gaps(full)), ["smokes", "cigarettes"], 2, asked=asked)


def test_a_skip_that_an_unlisted_column_shows_is_noted(full):
    odd = full.assign(lists=[[1]] * N, day=pd.Timestamp("2020-01-01"), blank=None)
    (note, *_) = sb.mean("smokes", sb.impute(design(odd), ["y", "smokes"], 2)).notes
    assert """asked={"smokes": "not (ever == 'No')"}""" in note
    assert not sb.impute(design(odd), ["y", "smokes"], 2, asked={"smokes": "TRUE"}).notes


def test_a_question_that_all_were_asked_is_still_one_value_for_a_household(full):
    shared = full.assign(income=(full["psu"] ** 2).mask(full["psu"] < 5))
    for each in sb.impute(design(shared), ["y", "income"], 2, asked={"income": "TRUE"}):
        assert (each.frame.groupby("psu")["income"].nunique() == 1).all()
