"""Each design recipe, in Python and as a command, on simulated files of its survey's layout."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.linalg import hadamard

import svybayes as sb

ROWS = 320
STRATUM, PSU = np.arange(ROWS) // 8, np.arange(ROWS) % 2
SIGNS = hadamard(128)[1:, :80]


def people(rng, weight, **columns):
    x = rng.normal(size=ROWS)
    values = {"x": x, "y": x + rng.normal(size=ROWS), weight: rng.integers(100, 900, ROWS)}
    return pd.DataFrame(values | columns)


def with_replicates(frame, weight, prefix, factors):
    replicates = pd.DataFrame(frame[[weight]].to_numpy() * factors)
    return frame.join(replicates.rename(columns=lambda r: f"{prefix}{r + 1}"))


def nhanes(rng):
    frame = people(rng, "WTMEC2YR", SDMVSTRA=STRATUM, SDMVPSU=PSU)
    frame["RIDAGEYR"] = rng.integers(80, size=ROWS)
    frame["RIDEXPRG"] = rng.choice([1, 2, np.nan], ROWS)
    pyreadstat.write_xport(frame, "DEMO_I.xpt", file_format_version=5)
    return "40 strata, 80 PSUs"


def nsduh(rng):
    for year in (2012, 2013):
        people(rng, "ANALWT_C", VESTR=STRATUM, VEREP=PSU).to_stata(f"nsduh{year}.dta")
    return "640 rows, 40 strata, 80 PSUs"


def acs(rng):
    row = np.arange(ROWS)
    factors = 1 + (SIGNS[row % 127] - SIGNS[(row + 1) % 127]) / 2**1.5
    with_replicates(people(rng, "PWGTP"), "PWGTP", "PWGTP", factors).to_csv("acs.csv", index=False)
    return "80 successive"


def dhs(rng):
    clusters = np.where(STRATUM == 0, 0, 2 * STRATUM + PSU)  # the first stratum has one
    people(rng, "v005", v022=STRATUM, v021=clusters).to_stata("ZZIR62FL.dta")
    return "40 strata, 79 PSUs"


def pisa(rng):
    frame = people(rng, "W_FSTUWT", CNT=np.where(STRATUM < 30, "FIN", "EST"))
    for number in range(1, 11):
        frame[f"PV{number}MATH"] = frame["y"] + rng.normal(0, 0.3, ROWS)
    factors = 1 + SIGNS[STRATUM] * (PSU[:, None] - 0.5)
    pyreadstat.write_sav(
        with_replicates(frame, "W_FSTUWT", "W_FSTURWT", factors),
        "CY07_MSU_STU_QQQ.sav",
        variable_value_labels={"CNT": {"FIN": "Finland", "EST": "Estonia"}},
    )
    return "80 Fay"


def piaac(rng):
    frame = people(rng, "SPFWT0")
    for number in range(1, 11):
        frame[f"PVLIT{number}"] = frame["y"] + rng.normal(0, 0.3, ROWS)
    factors = np.where(np.arange(80) == np.arange(ROWS)[:, None] // 4, 2 * PSU[:, None], 1)
    pyreadstat.write_sav(with_replicates(frame, "SPFWT0", "SPFWT", factors), "prgjpnp1.sav")
    return "80 JK2"


def timss(rng):
    frame = people(rng, "TOTWGT", JKZONE=STRATUM, JKREP=PSU)
    for number in range(1, 6):
        frame[f"BSMMAT0{number}"] = frame["y"] + rng.normal(0, 0.3, ROWS)
    pyreadstat.write_sav(frame, "bsgnorm7.sav")
    return "40 strata, 80 PSUs"


@pytest.mark.parametrize("write_files", [nhanes, nsduh, acs, dhs, pisa, piaac, timss])
def test_python_and_the_command_agree(page, write_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design = write_files(np.random.default_rng(1))
    recipe = page("how-to/recipes.md").section(write_files.__name__.upper())
    fit = recipe.run_python()["fit"]
    assert design in fit.describe()["Design"]
    numbers = ["term", "mean", "lower", "upper", "design_se", "df"]
    pd.testing.assert_frame_equal(
        recipe.run_command()[numbers], fit.summary()[numbers], check_frame_type=False
    )


def test_the_dhs_design_agrees_with_r_on_the_model_data_set(data_file):
    path = data_file("ZZMR61FL.DTA")

    def fit(**declared):
        frame = sb.read_table(path, columns=["mv0*", "mv614"], **declared)
        design = sb.Design(frame, "mv005", strata="mv022", psu="mv021", lonely_psu="adjust")
        return sb.fit("mv614 ~ mv012", design, cores=1)

    with pytest.raises(sb.InputError, match=r"code 7 \('non-numeric response'\)"):
        fit()
    assert_agrees(fit(missing="mv614=7"), [3.056416, 0.04290444], [0.1645009, 0.003763422])


def test_the_pisa_design_agrees_with_r_on_the_dutch_sample(data_file):
    frame = sb.read_table(data_file("data.pisaNLD.rda"), columns=["W_FST*", "PV?MATH", "HISEI"])
    design = sb.Design(
        frame, "W_FSTUWT", replicates="W_FSTR[0-9]+", replicate_type="fay", fay_rho=0.5
    )
    scores = {"maths": [f"PV{i}MATH" for i in range(1, 6)]}
    fit = sb.fit("maths ~ HISEI", design, plausible_values=scores, cores=1)
    assert_agrees(fit, [443.9961, 1.966066], [7.117163, 0.1235089])  # pooled by Rubin's rules


def assert_agrees(fit, estimates, errors):
    """Compare the coefficients with those of R's svyglm."""
    table = fit.summary()[:2]
    assert (abs(table["mean"] - estimates) < 0.1 * np.array(errors)).all()
    assert table["design_se"].tolist() == pytest.approx(errors, rel=0.03)


@pytest.mark.parametrize(
    ("source", "prefix"),
    [("Census Bureau", "PWWGT"), ("Census Bureau", "pwwgt"), ("IPUMS", "REPWTP")],
)
def test_the_asec_rows_accept_its_mixture_of_replicates(page, source, prefix):
    """Successive differences in some strata, and half samples in the others."""
    row = re.search(rf"\[ASEC, {source}\].*", page("how-to/recipes.md").text)[0]
    weight, pattern = re.findall("`(.+?)`", row)
    signs = hadamard(256)[1:, :160]
    differences = (signs[: ROWS // 2] - signs[1 : ROWS // 2 + 1]) / 2**1.5
    halves = (signs[STRATUM + 200] * (PSU[:, None] - 0.5))[ROWS // 2 :]
    frame = people(np.random.default_rng(1), weight)
    frame = with_replicates(frame, weight, prefix, 1 + np.vstack([differences, halves]))
    if source == "Census Bureau":
        frame[f"{prefix}0"] = frame[weight]  # the full-sample weight, which is no replicate
    design = sb.Design(frame, weight, replicates=pattern, replicate_type="sdr")
    assert design.multipliers.tolist() == pytest.approx([4 / 160] * 160)
