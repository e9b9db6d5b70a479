import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

from svybayes.adjust import rescale_as_published
from svybayes.adjust.draws import draw, points_for
from svybayes.adjust.sampled import corrected
from svybayes.errors import InputError

MODEL = np.array([[1.0, 0.6, -0.2], [0.6, 2.0, 0.3], [-0.2, 0.3, 0.5]])
DESIGN = np.array([[3.0, -0.5, 0.1], [-0.5, 1.0, 0.2], [0.1, 0.2, 0.9]])
CENTRE = np.array([1.0, -2.0, 30.0])


def rng():
    return np.random.default_rng(1)


def skewed(sandwich):
    return sandwich.restore(rng().exponential(size=(2000, 3)) - 0.8)


def test_corrected_draws_have_the_designs_covariance(sandwich_of, draws_of):
    count = 40_000
    errors = corrected(draws_of(sandwich_of(MODEL, MODEL), count), MODEL, DESIGN)
    np.testing.assert_allclose(errors.mean(axis=0), 0, atol=1e-12)
    sds = np.sqrt(np.diag(DESIGN))
    gaps = (np.cov(errors.T) - DESIGN) / np.outer(sds, sds)
    np.testing.assert_allclose(gaps, 0, atol=4 * np.sqrt(2 / count))


def test_nothing_moves_when_the_model_is_right(sandwich_of):
    errors = skewed(sandwich_of(MODEL, MODEL))
    np.testing.assert_allclose(corrected(errors, MODEL, MODEL), errors, atol=1e-6)


def test_skew_is_kept_where_the_design_knows_less_and_thinned_where_it_knows_more():
    errors = rng().exponential(size=(40_000, 2)) - 1
    found = stats.skew(corrected(errors, np.eye(2), np.diag([9, 0.25])))
    # Four times the information halves the sd, and leaves the third derivative as it was.
    np.testing.assert_allclose(found, stats.skew(errors) * [1, 0.5**3], atol=0.05)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations(range(3)), st.lists(st.integers(-6, 6), min_size=3, max_size=3))
def test_order_and_units_do_not_matter(sandwich_of, order, powers):
    change, wider = (np.eye(3) * 10.0 ** np.array(powers))[order], MODEL + DESIGN
    errors = skewed(sandwich_of(MODEL, DESIGN))
    got = corrected(errors @ change.T, change @ MODEL @ change.T, change @ wider @ change.T)
    np.testing.assert_allclose(
        got @ np.linalg.inv(change).T, corrected(errors, MODEL, wider), atol=1e-7
    )


@pytest.mark.parametrize("df", [1, 3, 15])
def test_the_tails_are_students(sandwich_of, df):
    sandwich, count = sandwich_of(MODEL, DESIGN, CENTRE, df), 20_000
    widened = draw(sandwich, count, rng()).tailed
    t = (widened - CENTRE) / np.sqrt(np.diag(DESIGN))
    for p in (0.025, 0.25, 0.95):
        below = (t < stats.t.ppf(p, df)).mean(axis=0)
        np.testing.assert_allclose(below, p, atol=4 * np.sqrt(p * (1 - p) / count))


def test_the_published_map_is_the_talks_formula(sandwich_of):
    sandwich = sandwich_of(MODEL, DESIGN, CENTRE)
    theta = skewed(sandwich)
    R1, R2, mean = np.linalg.cholesky(DESIGN).T, np.linalg.cholesky(MODEL).T, theta.mean(axis=0)
    adjusted = rescale_as_published(theta, sandwich, sandwich.sampling_variance)
    np.testing.assert_allclose(adjusted.tailed, (theta - mean) @ np.linalg.inv(R2) @ R1 + mean)


def test_the_published_map_refuses_a_singular_variance(sandwich_of):
    sandwich = sandwich_of(MODEL, DESIGN)
    with pytest.raises(InputError, match="singular"):
        rescale_as_published(skewed(sandwich), sandwich, np.ones((3, 3)))


def test_draws_in_closed_form_have_the_exact_mean_and_covariance(sandwich_of):
    plain = draw(sandwich_of(MODEL, DESIGN, CENTRE), 1000, rng()).plain
    np.testing.assert_allclose(plain.mean(axis=0), CENTRE)
    np.testing.assert_allclose(np.cov(plain.T, ddof=0), DESIGN)


def test_draws_along_a_gradient_are_a_multivariate_t_with_no_noise_there(sandwich_of):
    sandwich = sandwich_of(MODEL, DESIGN, CENTRE)
    tailed = sandwich.restore(points_for(sandwich, sandwich.root[0], 2 * DESIGN[0, 0], 4))
    t = (tailed - CENTRE) / np.sqrt(2 * np.diag(DESIGN))
    below = (t < stats.t.ppf(0.05, 4)).mean(axis=0)
    assert below[0] == pytest.approx(0.05, abs=1 / len(t))
    np.testing.assert_allclose(below, 0.05, atol=4 * np.sqrt(0.05 * 0.95 / len(t)))
