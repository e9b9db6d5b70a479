"""Figures from R 4.5.3 with `survey` 4.5 and `convey` 1.0.1.

Estimates must be within 0.05 standard errors, and errors within 5%: the packages place a quantile's
boundary and estimate a density in other ways, and R's correlation is by the jackknife.
"""

import numpy as np
import pytest

import svybayes as sb


@pytest.fixture(scope="module")
def eusilc(data_file):
    return sb.Design(sb.read_table(data_file("eusilc.RData")), "rb050", "db040", "db030")


@pytest.fixture(scope="module")
def measured(data_file):
    tables = [sb.read_table(data_file(f"{name}_I.xpt.gz")) for name in ("DEMO", "BMX")]
    design = sb.Design(sb.join_tables(*tables, on="SEQN"), "WTMEC2YR", "SDMVSTRA", "SDMVPSU")
    return design.subset("RIDAGEYR >= 20 and not is.na(BMXBMI + BMXWAIST + INDFMPIR)")


def agree(table, *expected):
    estimates, errors = np.transpose(expected)
    np.testing.assert_array_less(abs(table["estimate"] - estimates), 0.05 * errors)
    np.testing.assert_allclose(table["design_se"], errors, rtol=0.05)


def test_gini(eusilc):
    agree(sb.inequality("eqIncome", eusilc).summary(), (0.26496517, 0.003082456))


def test_quintile_share(eusilc):
    agree(sb.inequality("eqIncome", eusilc, "quintile_share").summary(), (3.9700043, 0.068184061))


def test_theil(eusilc):
    found = sb.inequality("eqIncome", eusilc, "theil", domain="eqIncome > 0")
    agree(found.summary(), (0.12052692, 0.0031367021))


def test_relative_poverty(eusilc):
    agree(sb.poverty("eqIncome", eusilc, relative=0.6).summary(), (0.14444218, 0.0047595428))
    by_sex = sb.poverty("eqIncome", eusilc, relative=0.6, by="rb090").summary()
    agree(by_sex, (0.120266, 0.0049969567), (0.16733508, 0.0056421428))


def test_poverty_gap(eusilc):
    agree(sb.poverty("eqIncome", eusilc, "gap", line=10_000).summary(), (0.032085418, 0.0016677976))


def test_variance(measured):
    squared = sb.sd("BMXBMI", measured).contrast(lambda sd: sd["BMXBMI"] ** 2)
    np.testing.assert_allclose(squared[["estimate", "design_se"]], [[48.817289, 1.4330826]], 1e-6)


def test_correlation(measured):
    def pearson(rows, weights):
        moments = np.cov(rows["BMXBMI"], rows["BMXWAIST"], aweights=weights)
        return moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1])

    expected = (0.91060944, 0.0050096317)
    agree(sb.correlation(["BMXBMI", "BMXWAIST"], measured).summary(), expected)
    jackknifed = sb.statistic(pearson, measured.with_replicates("jkn")).summary()
    np.testing.assert_allclose(jackknifed[["estimate", "design_se"]], [expected], rtol=1e-4)
