"""Two models at once, an attributable fraction and the AUC, beside R 4.5.3 with `survey` 4.5.

R's errors are from a jackknife that fits each model again in each replicate.
"""

import pytest
from numpy.testing import assert_allclose

import svybayes as sb


@pytest.fixture(scope="module", params=["linearised", "jackknife"])
def fits(request, data_file):
    tables = (sb.read_table(data_file(f"{name}_I.xpt.gz")) for name in ("DEMO", "BMX"))
    design = sb.Design(sb.join_tables(*tables, on="SEQN"), "WTMEC2YR", "SDMVSTRA", "SDMVPSU")
    design = design.with_replicates("jkn") if request.param == "jackknife" else design
    design = design.assign(female="RIAGENDR == 2", poor="INDFMPIR < 1.3", obese="BMXBMI >= 30")
    design = design.subset("RIDAGEYR >= 20 and not is.na(BMXBMI + BMXWAIST + INDFMPIR)")
    formulas = {"crude": "obese ~ poor", "full": "obese ~ poor + female + RIDAGEYR"}
    return {name: sb.fit(text, design, family="bernoulli") for name, text in formulas.items()}


def agree(table, estimate, error):
    assert_allclose(table["estimate"], estimate, atol=0.05 * error)
    assert_allclose(table["design_se"], error, rtol=0.05)


def test_two_models(fits):
    both = sb.together(fits)
    agree(both.contrast("crude.poor"), 0.10047651, 0.094204649)
    agree(both.contrast("full.poor"), 0.11321092, 0.095347139)
    agree(both.contrast("crude.poor - full.poor"), -0.012734411, 0.011918921)


def test_an_attributable_fraction(fits):
    agree(fits["full"].attributable_fraction({"poor": 0}), 0.013899933, 0.012127021)


def test_the_auc(fits):
    agree(fits["full"].performance(), 0.53420327, 0.016525387)
