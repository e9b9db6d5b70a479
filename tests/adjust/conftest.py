import numpy as np
import pytest

from svybayes.adjust import Sandwich


@pytest.fixture
def sandwich_of():
    """Make a Sandwich from H⁻¹ and V, with even PSUs and no prior, unless fields are given."""

    def make(model, design, centre=0.0, df=30, **fields):
        root, count = np.linalg.cholesky(model), len(model)
        whitened = np.linalg.solve(root, np.linalg.solve(root, design).T)
        defaults = {
            **dict.fromkeys(["centre", "peak", "mode", "anchor"], centre + np.zeros(count)),
            **dict.fromkeys(["root", "gain"], root),
            **dict.fromkeys(["sampling_variance", "expected", "retained"], whitened),
            "other_variance": np.zeros((count, count)),
            "satterthwaite_forms": whitened[None] / np.sqrt(df),
            "observed_forms": np.zeros((0, count, count)),
            "observed_total": whitened,
            "skew_basis": np.zeros((count, 0)),
            "skew_forms": np.zeros((0, 0, 0)),
            "unsupported": {},
            "df": df,
        }
        return Sandwich(**defaults | fields)

    return make


@pytest.fixture
def draws_of():
    """Make normal draws whose mean and covariance are exactly the sandwich's centre and H⁻¹."""

    def make(sandwich, count=4000):
        z = np.random.default_rng(0).standard_normal((count, len(sandwich.centre)))
        z -= z.mean(axis=0)
        z = np.linalg.solve(np.linalg.cholesky(np.atleast_2d(np.cov(z.T))), z.T).T
        return sandwich.centre + z @ sandwich.root.T

    return make
