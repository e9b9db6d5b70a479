import numpy as np
import pandas as pd
import pytest

import svybayes as sb


@pytest.fixture(scope="package")
def households():
    """People who share their household's income, in six strata of three PSUs."""
    rng = np.random.default_rng(27)
    home = np.repeat(np.arange(108), rng.integers(1, 4, 108))
    psu, n = home // 6, len(home)
    income = np.exp(rng.normal(3, 0.6, 108) + rng.normal(0, 0.2, 18).repeat(6))[home]
    return pd.DataFrame(
        {
            "stratum": psu // 3,
            "psu": psu,
            "w": rng.uniform(10, 50, n),
            "income": income,
            "visits": rng.poisson(40 / income + 1),
            "wealth": pd.cut(income * rng.lognormal(0, 0.3, n), [0, 14, 20, 30, np.inf]),
            "sex": rng.choice(["F", "M"], n),
            "age": rng.uniform(0, 90, n),
        }
    )


@pytest.fixture(scope="package")
def homes(households):
    return sb.Design(households, "w", "stratum", "psu")
