from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb


@pytest.fixture(scope="session")
def fit():
    return partial(sb.fit, chains=2, cores=1, progress=False)


@pytest.fixture(scope="session")
def schools():
    """Sixty schools of 1 to 12 pupils, two to a district, with weights at both levels."""
    rng = np.random.default_rng(1904)
    school = np.repeat(np.arange(60), np.arange(60) % 12 + 1)
    x, e = rng.standard_normal((2, len(school)))
    z, u = rng.standard_normal((2, 60))[:, school]
    school_weight = rng.uniform(5, 20, 60)[school]
    return pd.DataFrame(
        {
            "school": school,
            "district": school // 2,
            "stratum": school // 4,
            "x": x,
            "z": z,
            "y": 50 + 10 * (x + z / 2 + 0.8 * u + e),
            "passed": rng.binomial(1, expit(0.3 + x + 1.2 * u)),
            "school_weight": school_weight,
            "w": school_weight * rng.uniform(2, 5, len(school)),
            "one": 1.0,
        }
    )


@pytest.fixture(scope="session")
def design(schools):
    return sb.Design(schools, "w", "stratum", "district")


@pytest.fixture(scope="session")
def linear(fit, design):
    return fit("y ~ x + z + (1 | school)", design, group_weights="school_weight")


@pytest.fixture(scope="session")
def logistic(fit, design):
    return fit("passed ~ x + (1 | school)", design, family="bernoulli")
