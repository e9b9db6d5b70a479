"""The study of real school districts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import svybayes as sb
from svybayes.sampling import Multistage, SimpleRandom, as_design
from svybayes.studies import districts


@pytest.mark.parametrize("family", districts.OUTCOMES)
def test_the_plain_sandwich_is_a_flat_fits_own(data_file, family):
    plan = Multistage("dnum", SimpleRandom(500), within=SimpleRandom(5))
    sample = plan.sample(districts.schools(data_file("api.rda")), np.random.default_rng(0))
    sample = sample.assign(weight=1.0)  # so that the posterior is as good as normal
    design = as_design(sample)
    estimate, error = districts.plain_sandwich(sample, design, family)
    formula = f"{districts.OUTCOMES[family]} ~ ell + meals + mobility"
    fit = sb.fit(formula, design, family=family, prior="flat")
    assert_allclose(fit.components[0].sandwich.anchor[:4], estimate, rtol=1e-4)  # its maximum
    assert_allclose(fit.summary()["design_se"][:4], error, rtol=0.02)


def test_the_default_covers_where_the_plain_sandwich_does_not(data_file):
    settings = {"districts": 40, "schools": 5, "samples": 60}
    cells = districts.analyse(settings, 0, {"api.rda": data_file("api.rda")})["coverage"]
    means = cells.groupby("method")[["value", "withheld"]].mean()
    # A mean over eight related coefficients of 60 samples errs by about 1.5 points.
    assert means.loc["adjusted", "value"] > 0.92 > means.loc["plain_sandwich", "value"]
    assert means.loc["adjusted", "withheld"] < 0.04
