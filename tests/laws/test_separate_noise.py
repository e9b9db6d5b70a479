"""Fits to different samples have independent draws, and one call repeats its own."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb

MODELS = {
    "linear": ("y ~ 1", {}),
    "logistic": ("I(y > 0) ~ 1", {"family": "bernoulli"}),
    "unadjusted": ("y ~ x", {"adjustment": "none"}),
    "published": ("y ~ x", {"adjustment": "half_sample"}),
    "skewed scale": ("count ~ x", {"family": "negative_binomial"}),
    "heaped quantile": ("count ~ x", {"family": "quantile"}),
    "mixed": ("y ~ x + (1 | psu)", {}),
    "imputed": ("v ~ x", {"plausible_values": {"v": ["y", "x2"]}}),
}


def sample(number):
    rng = np.random.default_rng(number)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "x2", "y"])
    frame = frame.assign(count=rng.poisson(3, 200), psu=np.arange(200) % 25, w=1.0)
    return sb.Design(frame, "w", psu="psu")


def assert_independent(a, b):
    ranks = a.rank().corrwith(b.rank())
    assert ranks.abs().max() < 5 / np.sqrt(len(a))


@pytest.mark.parametrize("name", MODELS)
def test_two_samples_share_no_noise(name):
    formula, options = MODELS[name]
    first, again, second = (sb.fit(formula, sample(k), **options).draws for k in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert_independent(first, second)


def test_two_models_of_one_sample_share_no_noise():
    fits = sb.fit("y ~ 1", sample(1), family="quantile", quantile=[0.25, 0.75])
    assert_independent(fits[0.25].draws, fits[0.75].draws)


def test_two_sets_of_areas_share_no_noise():
    tables = (sample(k).frame[:30].assign(se=0.5) for k in (1, 2))
    assert_independent(*(sb.fit_areas("y ~ 1", each, se="se").draws for each in tables))
