import numpy as np
import pytest
from scipy.special import expit

from svybayes.estimators.mixed.likelihood.covariance import Covariance
from svybayes.estimators.mixed.likelihood.estimation import Rows, solve_mixed
from svybayes.estimators.mixed.likelihood.marginal import FixedPrior
from svybayes.estimators.mixed.weights.scaling import Varying, arrange


def gaussian(y):
    def likelihood(eta, log_sd):
        z = (y - eta) / np.exp(log_sd[0])
        return -log_sd[0] - z**2 / 2, np.dstack([z / np.exp(log_sd[0]), z**2 - 1])

    return likelihood


def bernoulli(y):
    return lambda eta, _: (y * eta - np.logaddexp(0, eta), (y - expit(eta))[..., None])


def make_term(codes, Z=None, sampled=True, stated=None, sizes=None):
    Z = np.ones((len(codes), 1)) if Z is None else Z
    codes = np.unique(codes, return_inverse=True)[1]
    return Varying("g", codes, Z, Covariance(sizes or (Z.shape[1],)), sampled, stated)


def solve_arrays(y, X, terms, weights=None, psus=None, weighting="auto"):
    """Fit a logistic model to an outcome of 0s and 1s, and otherwise a linear one."""
    binary, (n, p) = set(y) <= {0, 1}, X.shape
    weights = np.ones(n) if weights is None else weights
    psus = np.arange(n) if psus is None else np.unique(psus, return_inverse=True)[1]
    order, n_nested = arrange(terms)
    family = bernoulli if binary else gaussian
    terms = [terms[k] for k in order]
    rows = Rows(X, np.zeros(n), weights, psus, lambda at: family(y[at]), terms, n_nested)
    prior = FixedPrior(np.zeros(p), np.eye(p) / 100, np.zeros((0, p), bool))
    return solve_mixed(rows, prior, np.zeros(p), np.zeros(1 - binary), np.zeros(0), weighting)


@pytest.fixture
def term():
    return make_term


@pytest.fixture
def solve():
    return solve_arrays
