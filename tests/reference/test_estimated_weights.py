"""Estimated weights beside R 4.5.3 with `survey` 4.5.

For NHANES, R's errors are from a jackknife that fits the weights' model again in each replicate.
"""

import pytest
from numpy.testing import assert_allclose

import svybayes as sb


@pytest.fixture(scope="module")
def adults(data_file):
    tables = (sb.read_table(data_file(f"{name}_I.xpt.gz")) for name in ("DEMO", "BMX"))
    design = sb.Design(sb.join_tables(*tables, on="SEQN"), "WTMEC2YR", "SDMVSTRA", "SDMVPSU")
    return design.assign(female="RIAGENDR == 2", poor="INDFMPIR < 1.3").subset("RIDAGEYR >= 20")


@pytest.fixture(scope="module")
def case_cohort(data_file):
    cohort = sb.Design(sb.read_table(data_file("nwtco.rda")).assign(w=1), "w")
    return cohort.second_phase("`in.subcohort` or rel == 1", strata="rel")


def agree(table, estimates, errors, rtol):
    assert_allclose(table["estimate"], estimates, rtol=1e-6)
    assert_allclose(table["design_se"], errors, rtol=rtol)


def test_propensity_weights(adults):
    complete = adults.subset("not (is.na(BMXBMI) or is.na(BMXWAIST) or is.na(INDFMPIR))")
    balanced = complete.balance("poor ~ female + RIDAGEYR + C(RIDRETH1)")
    for design, rtol in ((balanced, 0.05), (balanced.with_replicates("jkn"), 1e-5)):
        difference = sb.mean("BMXBMI", design, by="poor").contrast("poor[True] - poor[False]")
        agree(difference, 0.36056859, 0.36160357, rtol)


def test_a_response_model(adults):
    adjusted = adults.adjust_nonresponse("not is.na(INDFMPIR) ~ RIDAGEYR + C(RIDRETH1)")
    for design, rtol in ((adjusted, 0.05), (adjusted.with_replicates("jkn"), 1e-5)):
        means = sb.mean(["INDFMPIR", "RIDAGEYR"], design).summary()
        agree(means, [2.983284, 47.938393], [0.10306497, 0.57458517], rtol)


def test_a_two_phase_proportion(case_cohort):
    agree(sb.proportion("histol == 2", case_cohort).summary(), 0.12324066, 0.010526898, 0.002)


def test_a_case_cohort_cox_model(case_cohort):
    formula = "Surv(edrel, rel) ~ C(histol) + C(stage) + I(age / 12)"
    table = sb.fit(formula, case_cohort, family="cox").summary()
    estimates = [1.4582927, 0.69265646, 0.62685179, 1.2995123, 0.046089721]
    errors = [0.1454807, 0.16279152, 0.16822568, 0.18897542, 0.023016308]
    assert_allclose((table["mean"] - estimates) / errors, 0, atol=0.05)
    assert_allclose(table["design_se"], errors, rtol=0.05)
