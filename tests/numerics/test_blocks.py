"""Work on blocks of rows, or on many draws at once, gives what the plain computation gives."""

import numpy as np
import pytest

from svybayes.estimators.families import FAMILIES
from svybayes.models.links import log1p_exp
from svybayes.numerics import blocks


@pytest.mark.parametrize("family", FAMILIES)
def test_many_draws_at_once(survey, target_of, outcome_of, family, monkeypatch):
    target = target_of(f"{outcome_of(family)} ~ x + g + offset(log(exposure))", survey, family)
    thetas = target.mode + 0.2 * np.random.default_rng(1).normal(size=(7, len(target.mode)))
    monkeypatch.setattr(blocks, "_BLOCK", 150)
    expected = [target.posterior.expansion(theta)[0] for theta in thetas]
    np.testing.assert_allclose(target.posterior.log_densities(thetas), expected, rtol=1e-12)


def test_a_target_does_not_depend_on_the_blocks(survey, target_of, monkeypatch):
    # Sorted, so that the first blocks lack a level.
    arguments = "ordinal ~ x * g", survey.sort_values("g"), "ordinal"
    whole = target_of(*arguments)
    monkeypatch.setattr(blocks, "_BLOCK", 50)
    blocked = target_of(*arguments)
    np.testing.assert_allclose(blocked.scale.slope, whole.scale.slope, atol=1e-12)
    np.testing.assert_allclose(blocked.mode, whole.mode, atol=1e-8)
    np.testing.assert_allclose(blocked.curvature, whole.curvature, atol=1e-6)


@pytest.mark.parametrize("largest", [699, 1e4])
def test_log1p_exp_is_exact_in_both_tails(largest):
    x = np.array([-np.inf, -700, -40, 0, 40, largest])
    expected = [0, np.exp(-700), np.exp(-40), np.log(2), 40, largest]
    np.testing.assert_allclose(log1p_exp(x), expected, rtol=1e-14)
