"""The methods paragraph says what was done to the weights, in order."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb


@pytest.fixture(scope="module")
def design():
    rng, row = np.random.default_rng(0), np.arange(200)
    frame = pd.DataFrame({"y": rng.normal(size=200), "age": row * 0.4, "sex": row % 2})
    return sb.Design(frame.assign(w=rng.lognormal(size=200), psu=row % 20), "w", psu="psu")


def says_in_order(design, *phrases):
    paragraph = sb.methods(sb.fit("y ~ age", design)).partition("\n")[0]
    places = [paragraph.index(phrase) for phrase in phrases]
    assert places == sorted(places)
    return paragraph


def test_pooling_keeps_the_domain_and_each_cycles_steps(design):
    cycle = design.subset("age >= 20").trim(upper=4)
    paragraph = says_in_order(
        sb.pool_cycles([cycle, cycle], strata="distinct"),
        "in the domain (age >= 20).",
        "trimmed the weights to at most 4",
        "in each cycle",
        "pooled 2 cycles (1 and 2) as independent samples, giving their weights (w) equal shares",
        "(400 rows, 2 strata, 40 PSUs)",
    )
    assert "mask" not in paragraph
    unlike = {"early": cycle.with_replicates(), "late": design.with_replicates()}
    says_in_order(
        sb.pool_cycles(unlike, shares=[1, 3], strata="shared"),
        "in cycle early, age >= 20",
        "in cycle early.",
        "the shares 0.25 and 0.75",
        "its replicate weights",
    )


def test_every_step_has_its_sentence(design):
    weighted = (
        design.second_phase("psu != 3", strata="sex")
        .adjust_nonresponse("y < 1.5 ~ age")
        .calibrate({"sex": {0: 0.499, 1: 0.5}}, bounds=(0.5, 2))
        .balance("sex ~ age", "att")
    )
    says_in_order(
        weighted,
        "had no weight",
        "second-phase sample (psu != 3)",
        "respondents (y < 1.5)",
        "shares of sex (scaling rounded shares to one sum)",
        "between 0.5 and 2 after rescaling",
        "the treated population",
        "linearised them too",
    )
    assert "We calibrated" not in says_in_order(weighted.with_equal_weights(), "were not used")
