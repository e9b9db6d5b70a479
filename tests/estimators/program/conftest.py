from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb


class Logistic:
    """A clustered, unequally weighted sample, and the logistic model as a user's program."""

    path = Path(__file__).with_name("logistic.stan")

    def __init__(self):
        rng = np.random.default_rng(1)
        psu = np.repeat(np.arange(40), 15)
        age = rng.normal(50, 12, 600)
        y = rng.binomial(1, expit(-3 + 0.05 * age + rng.normal(0, 0.8, 40)[psu]))
        columns = {"y": y, "age": age, "psu": psu, "stratum": psu // 4}
        self.frame = pd.DataFrame(columns | {"w": 100 * rng.gamma(4, size=600) * (1 + y)})
        self.design = self.design_of(self.frame)

    def design_of(self, frame):
        return sb.Design(frame, weights="w", strata="stratum", psu="psu")

    def data(self, rows, columns=("age",), mistake=0):
        X = np.column_stack([np.ones(len(rows)), rows[list(columns)]])
        return {"N": len(rows), "K": X.shape[1], "X": X, "y": rows["y"], "mistake": mistake}

    def fit(self, data=None, design=None, **options):
        data, design = self.data if data is None else data, design or self.design
        return sb.fit_stan(self.path, data, design, cores=1, progress=False, **options)


@pytest.fixture(scope="session")
def logistic():
    return Logistic()


@pytest.fixture(scope="session")
def fitted(logistic):
    return logistic.fit()
