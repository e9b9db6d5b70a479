"""Fits that 0.3.0 saved open whole, and give the answers that it gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

FOLDER = Path(__file__).with_name("format3")
SAMPLE = pd.read_csv(FOLDER / "sample.csv")
ANSWERS = pd.read_csv(FOLDER / "answers.csv")
ROWS = SAMPLE.assign(high=SAMPLE["z"] > 1).iloc[[3, 50, 200]].drop(columns=["psu", "area"])
QUESTIONS = {
    "summary": lambda fit: fit.summary(),
    "unadjusted": lambda fit: fit.readjust("none").summary(),
    "predict": lambda fit: fit.predict(ROWS),
    "standardised": lambda fit: fit.means("g", standardised=True),
    "survival": lambda fit: fit.survival([1, 3]),
}
NAMES = ANSWERS["fit"].unique().tolist()
# That release read these fits' shapes off 1,000 draws, or off fewer points. So they agree to twice
# the Monte Carlo error of a mean or of an interval's end, in standard errors.
FROM_DRAWS = {"stated_prior", "skewed_scale", "hurdle", "heaped_quantile", "half_sample", "program"}
FROM_DRAWS |= {"multilevel", "multilevel_domains", "divided"}
NOISE = {"mean": 0.063, "lower": 0.17, "upper": 0.17, "design_se": 0.01}


@pytest.fixture(scope="module")
def design():
    return sb.Design(SAMPLE, "w", "stratum", "psu")


@pytest.mark.parametrize("name", NAMES)
def test_the_answers_are_those_of_the_release(name, design):
    fit = sb.load(FOLDER / f"{name}.zip", None if name == "program" else design)
    for answer, old in ANSWERS.query("fit == @name").groupby("answer"):
        new, errors = QUESTIONS[answer](fit), old["design_se"].fillna(1).to_numpy()
        if answer == "summary":
            assert new["term"].tolist() == old["term"].tolist()
        columns = ["mean", "design_se", "lower", "upper"]
        if name == "imputations":  # that release pooled them on fewer degrees of freedom
            assert (new["lower"].to_numpy() >= old["lower"].to_numpy() - 1e-3 * errors).all()
            assert (new["upper"].to_numpy() <= old["upper"].to_numpy() + 1e-3 * errors).all()
            columns = columns[:2]
        for column in columns:
            found, wanted = new[column].to_numpy() / errors, old[column].to_numpy() / errors
            # An average takes the rows' scores afresh, and its degrees of freedom by today's rule.
            close = 0.01 if (name, answer) == ("multilevel_domains", "standardised") else 1e-3
            if answer in ("standardised", "survival") and column in ("lower", "upper"):
                close = 0.1
            if name in FROM_DRAWS:  # a long side of an interval is that much noisier
                reach = np.nanmax(abs(old[column] - old["mean"]) / errors) * (column != "design_se")
                close = NOISE[column] * max(reach / 1.96, 1) ** 2
            np.testing.assert_allclose(found, wanted, atol=close, err_msg=f"{answer}: {column}")


@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_saved_again(name, tmp_path):
    fit = sb.load(FOLDER / f"{name}.zip")
    fit.save(tmp_path / "again.zip")
    again = sb.load(tmp_path / "again.zip")
    assert (type(again), repr(again)) == (type(fit), repr(fit))
    pd.testing.assert_frame_equal(again.draws, fit.draws)


def test_the_subsets_combine_as_they_did(design):
    division = sb.divide("y ~ x", design, 2, chains=2, draws=500)
    new = division.combine(FOLDER / f"subset-{k}.zip" for k in range(2))
    old = sb.load(FOLDER / "divided.zip")
    gaps = (new.unadjusted_draws - old.unadjusted_draws) / old.unadjusted_draws.std()
    assert gaps.abs().max(axis=None) < 0.01


def test_domains_that_were_fitted_by_pairs_keep_their_effects(design):
    """No fit takes that likelihood now. The means and standard deviations are the release's."""
    fit = sb.load(FOLDER / "paired_domains.zip", design)
    assert fit.describe()["Groups"] == "8 values of area, as domains; pairwise likelihood"
    means, sds = np.array([[0.339, 0.272], [-0.201, 0.225], [-0.025, 0.208]]).T
    assert (np.abs(fit.group_effects()["mean"][:3] - means) < 0.2 * sds).all()
    with pytest.raises(sb.InputError, match="does not reproduce"):
        sb.load(
            FOLDER / "paired_domains.zip",
            sb.Design(SAMPLE.assign(x=-SAMPLE["x"]), "w", "stratum", "psu"),
        )
