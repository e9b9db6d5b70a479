"""The NHANES tutorial, followed from its page and checked by calculations that share no code."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.interpolate import BSpline
from scipy.special import expit

LEVELS = {"RIAGENDR": [2], "RIDRETH3": [1, 2, 4, 6, 7], "DMDEDUC2": [2, 3, 4, 5]}


@pytest.fixture(scope="module")
def reader(tutorial):
    return tutorial("nhanes")


@pytest.fixture(scope="module")
def adults(data_file):
    def read(name):
        return pd.read_sas(data_file(f"{name}.xpt.gz"), format="xport")

    raw = pd.concat(read(f"DEMO_{cycle}").merge(read(f"BMX_{cycle}"), on="SEQN") for cycle in "HI")
    rows = raw.query("RIDAGEYR >= 20 and RIDEXPRG != 1").dropna(subset="BMXBMI")
    return rows.assign(obese=(rows["BMXBMI"] >= 30) * 1.0).reset_index(drop=True)


@pytest.fixture(scope="module")
def sample(adults):
    return adults.query("DMDEDUC2 <= 5").reset_index(drop=True)


def variance_of_total(values, rows):
    """With two PSUs in each stratum, it is the sum of their totals' squared differences."""
    totals = pd.DataFrame(values).groupby([rows["SDMVSTRA"], rows["SDMVPSU"]]).sum()
    differences = (totals.xs(1, level=1) - totals.xs(2, level=1)).to_numpy()
    return differences.T @ differences


@pytest.fixture(scope="module")
def classical(sample):
    """The weighted maximum-likelihood fit, with an unpenalised spline, and its sandwich."""
    dummies = [sample[name] == code for name, codes in LEVELS.items() for code in codes]
    ages = BSpline.design_matrix(sample["RIDAGEYR"], np.arange(-25, 126, 15.0), 3).toarray()
    x, w = np.column_stack([*dummies, ages]), sample["WTMEC2YR"].to_numpy()
    fit = sm.GLM(sample["obese"], x, sm.families.Binomial(), freq_weights=w / w.mean()).fit()
    p = np.asarray(fit.fittedvalues)
    bread = np.linalg.inv(x.T * (w * p * (1 - p)) @ x)
    meat = variance_of_total(x * (w * (sample["obese"].to_numpy() - p))[:, None], sample)
    return SimpleNamespace(x=x, w=w, beta=fit.params.to_numpy(), covariance=bread @ meat @ bread)


def test_the_page_writes_what_it_says(reader):
    report = f"{reader.folder}/report.html"
    assert {"table1.docx", "table2.docx", "figure1.pdf", report} <= reader.written
    pd.testing.assert_frame_equal(reader.saved.ratios(), reader.ratios)


def test_the_command_prints_the_same_table(reader):
    numbers = ["ratio", "lower", "upper", "design_se", "deff", "df"]
    pd.testing.assert_frame_equal(
        reader.printed[numbers], reader.ratios[numbers], check_frame_type=False
    )


def test_prevalence_is_the_published_one(reader):
    assert reader.check["estimate"].item() == pytest.approx(0.398, abs=0.001)


def test_odds_ratios_match_maximum_likelihood(reader, sample, classical):
    assert reader.fit.n == len(sample)
    se = np.sqrt(np.diag(classical.covariance))[:10]
    ours = reader.fit.summary().set_index("term").loc[reader.ratios["term"]]
    np.testing.assert_allclose(ours["design_se"], se, rtol=0.03)
    np.testing.assert_array_less(abs(np.log(reader.ratios["ratio"]) - classical.beta[:10]), se / 5)


def test_the_joint_test_matches_a_wald_test(reader, classical):
    beta, covariance = classical.beta[6:10], classical.covariance[6:10, 6:10]
    wald = beta @ np.linalg.solve(covariance, beta)
    df = reader.test.df_denominator + 4 - 1  # the few-PSU correction takes some of the design's 30
    assert 15 < df <= 30
    assert reader.test.statistic == pytest.approx(wald * (df - 4 + 1) / (df * 4), rel=0.06)


def test_the_effect_of_sex_matches_a_plug_in_average(reader, classical):
    as_men = classical.x[:, 1:] @ classical.beta[1:]
    effect = np.average(expit(as_men + classical.beta[0]) - expit(as_men), weights=classical.w)
    ours = reader.effects.iloc[0]
    assert ours["mean"] == pytest.approx(effect, abs=ours["design_se"] / 10)


@pytest.mark.parametrize("code", range(1, 6))
def test_prevalences_match_weighted_proportions(reader, sample, code):
    w = sample["WTMEC2YR"] * (sample["DMDEDUC2"] == code)
    share = np.average(sample["obese"], weights=w)
    se = np.sqrt(variance_of_total(w * (sample["obese"] - share) / w.sum(), sample).item())
    ours = reader.observed.iloc[code - 1]
    assert ours["mean"] == pytest.approx(share, abs=se / 10)
    assert ours["design_se"] == pytest.approx(se, rel=0.01)


@pytest.mark.parametrize(("sex", "code"), [("Men", 1), ("Women", 2)])
@pytest.mark.parametrize("percentile", [10, 50, 90])
def test_each_curve_has_its_share_of_the_population_below_it(reader, adults, sex, code, percentile):
    curve = reader.curves.query(f"sex == '{sex}' and percentile == '{percentile}th'")
    rows, p = adults[adults["RIAGENDR"] == code], percentile / 100
    below = rows["BMXBMI"] < np.interp(rows["RIDAGEYR"], curve["age"], curve["mean"])
    for half in (rows["RIDAGEYR"] < 50, rows["RIDAGEYR"] >= 50):
        share = np.average(below[half], weights=rows.loc[half, "WTMEC2YR"])
        assert share == pytest.approx(p, abs=2 * np.sqrt(p * (1 - p) / half.sum()))
