"""Fits that 0.2.0 saved open whole, and give the estimates that it gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

FOLDER = Path(__file__).with_name("format2")
SAMPLE = pd.read_csv(FOLDER / "sample.csv")
# Group effects are worked out afresh, so tests/multilevel compares what uses them.
ANSWERS = pd.read_csv(FOLDER / "answers.csv").query(
    "answer == 'summary' or ~fit.str.contains('multilevel')"
)
QUESTIONS = {
    "summary": lambda fit: fit.summary(),
    "predict": lambda fit: fit.predict(SAMPLE.iloc[[3, 50, 200]]),
    "standardised": lambda fit: fit.means("g", standardised=True),
}
NAMES = ANSWERS["fit"].unique().tolist()


@pytest.fixture(scope="module")
def design():
    return sb.Design(SAMPLE, "w", "stratum", "psu")


@pytest.mark.parametrize(("name", "answer"), ANSWERS.groupby(["fit", "answer"]).groups)
def test_the_answers_are_those_of_the_release(name, answer, design):
    old = ANSWERS.query("fit == @name and answer == @answer").reset_index(drop=True)
    fit = sb.load(FOLDER / f"{name}.zip", None if name == "program" else design)
    new = QUESTIONS[answer](fit).reset_index(drop=True)
    if answer == "summary":
        assert new["term"].tolist() == old["term"].tolist()
    assert new["lower"].isna().tolist() == old["lower"].isna().tolist()
    np.testing.assert_allclose(new[["design_se", "deff"]], old[["design_se", "deff"]], rtol=1e-6)
    # That release centred a fitted value, an average and a pooled estimate in its own way.
    close = 1e-6 if name != "imputations" and answer == "summary" else 0.05
    assert not (abs(new["mean"] - old["mean"]) > close * old["design_se"]).any()
    # The correction for few PSUs is today's, which has no threshold.
    widths = (new["upper"] - new["lower"]) / (old["upper"] - old["lower"])
    if name == "imputations":  # that release pooled them on fewer degrees of freedom
        assert widths.between(0.7, 1.05).all()
        return
    # That release also widened some of a program's rows for leverages that were only noise.
    assert widths.dropna().between(0.75 if name == "program" else 0.85, 1.25).all()
    assert widths.median() == pytest.approx(1, abs=0.15 if name == "regression" else 0.06)


@pytest.mark.parametrize("name", NAMES)
def test_a_migrated_fit_can_be_saved_again(name, tmp_path):
    fit = sb.load(FOLDER / f"{name}.zip")
    fit.save(tmp_path / "again.zip")
    again = sb.load(tmp_path / "again.zip")
    assert (type(again), repr(again)) == (type(fit), repr(fit))
    pd.testing.assert_frame_equal(again.draws, fit.draws)
    pd.testing.assert_frame_equal(again.readjust("none").summary(), fit.readjust("none").summary())


def test_the_joint_fit_keeps_its_check():
    assert sb.load(FOLDER / "joint.zip").selection_check()["term"].tolist() == [
        "Intercept",
        "x",
        "sigma",
    ]


def test_the_subsets_combine_as_they_did(design):
    division = sb.divide("y ~ x", design, 2, chains=2, draws=500)
    new = division.combine(FOLDER / f"subset-{k}.zip" for k in range(2))
    old = sb.load(FOLDER / "divided.zip")
    gaps = (new.unadjusted_draws - old.unadjusted_draws) / old.unadjusted_draws.std()
    assert gaps.abs().max(axis=None) < 0.01
