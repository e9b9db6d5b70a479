"""The variance step on plain arrays, against closed forms and the exact Satterthwaite formula."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svybayes import Design
from svybayes.adjust import Expansion, Influence, Information, Quantities, design_sandwich
from svybayes.adjust import Unsupported as Why


def least_squares(X, y, psu, strata=None, weights=None):
    """Give the coefficients of a linear model with unit variance, as quantities."""
    w = np.ones(len(y)) if weights is None else weights / weights.mean()
    frame = pd.DataFrame({"w": w, "psu": psu, "stratum": 0 if strata is None else strata})
    H = X.T * w @ X
    beta = np.linalg.solve(H, X.T @ (w * y))
    influence = Influence(
        expansion=Expansion(beta, 0 * beta, H),
        scores=X * (y - X @ beta)[:, None],
        information=Information([X], np.ones((len(y), 1, 1)), w, n_linear=1),
    )
    sandwich = design_sandwich(influence, Design(frame, "w", "stratum", "psu"), np.arange(len(y)))
    # The exact results below are the working model's, whatever the PSUs' totals happen to be.
    sandwich = replace(sandwich, observed_forms=sandwich.observed_forms[:0])
    return Quantities.of(sandwich.centre, sandwich.root, sandwich)


def test_the_delta_method(sandwich_of):
    model, design = np.array([[1, 0.3], [0.3, 2]]) / 100, np.array([[4, -1], [-1, 3]]) / 100
    sandwich = sandwich_of(model, design, np.array([2.0, 4.0]))
    gradients = sandwich.gradients(lambda theta: theta[:, :1] / theta[:, 1:])
    found, exact = Quantities.of(np.array([0.5]), gradients, sandwich), np.array([1 / 4, -2 / 16])
    assert found.design_variance.item() == pytest.approx(exact @ design @ exact)
    assert found.model_variance.item() == pytest.approx(exact @ model @ exact)


@pytest.mark.parametrize("total", [60, 128, 129, 3000])
@pytest.mark.parametrize("count", [2, 3, 5, 9, 14, 15, 16, 30])
def test_a_mean_over_k_psus_gets_students_interval_in_any_design(count, total):
    rng = np.random.default_rng(count)
    psu = np.repeat(np.arange(total), 4)
    level, y = psu < count, rng.normal(size=total)[psu] + rng.normal(size=len(psu))
    found = least_squares(np.column_stack([level, ~level]) * 1.0, y, psu)
    means = y[level].reshape(count, 4).mean(axis=1)
    assert found.variance[0] == pytest.approx(stats.sem(means) ** 2, rel=0.01)
    # The design's other PSUs are not quite infinitely many.
    assert found.effective_df[0] == pytest.approx(count - 1, rel=2 * count / min(total, 128))


@pytest.mark.parametrize("per_stratum", [2, 24])
def test_the_correction_is_near_the_exact_one_for_unequal_psus(per_stratum):
    rng = np.random.default_rng(3)
    psu = np.repeat(np.arange(24), rng.integers(3, 40, 24))
    X = np.column_stack([np.ones(len(psu)), rng.normal(size=24)[psu], rng.normal(size=len(psu))])
    w = rng.lognormal(0, 0.5, len(psu))
    # Deviations from each PSU's mean leave the working model no shared effect to find.
    y = pd.Series(rng.normal(size=len(psu))).groupby(psu).transform(lambda e: e - e.mean())
    found = least_squares(X, y.to_numpy(), psu, psu // per_stratum, w)

    bread = np.linalg.solve(X.T * w @ X, X.T * w)
    same = (strata := np.arange(24) // per_stratum)[:, None] == strata
    Q = (np.eye(24) - same / per_stratum) * per_stratum / (per_stratum - 1)
    for j, row in enumerate(bread):
        totals = (np.eye(24)[psu].T * row) @ (np.eye(len(psu)) - X @ bread)
        QC = Q @ totals @ totals.T
        assert found.small_sample_factor[j] == pytest.approx(max(row @ row / np.trace(QC), 1))
        assert found.sampling_df[j] == pytest.approx(
            np.trace(QC) ** 2 / np.trace(QC @ QC), rel=0.15
        )


def test_what_leans_on_one_psu_is_withheld_and_nothing_else():
    rng = np.random.default_rng(0)
    psu = np.repeat(np.arange(30), 5)
    X = np.column_stack([np.ones(len(psu)), rng.normal(size=len(psu)), psu == 3])
    assert least_squares(X, rng.normal(size=len(psu)), psu).reasons == [None, None, Why.SINGLE_PSU]


def test_a_psu_that_only_outweighs_the_rest_leaves_its_neighbours_their_intervals():
    rng = np.random.default_rng(0)
    psu = np.repeat(np.arange(30), 5)
    z, x = rng.normal(size=(2, len(psu)))
    x *= np.where(psu == 3, 25, 1)  # one PSU has about 95% of its variance
    X = np.column_stack([np.ones(len(psu)), z, x + 5 * z])  # so z's slope leans on it in part
    found = least_squares(X, rng.normal(size=len(psu)), psu)
    assert found.reasons == [None, None, Why.SINGLE_PSU]


def test_scores_that_cancel_in_every_stratum_are_no_evidence_of_precision():
    psu = np.repeat(np.arange(20), 5)
    found = least_squares(np.ones((100, 1)), psu // 2 * 1.0, psu, psu // 2)
    assert found.reasons == [Why.NO_VARIATION]
