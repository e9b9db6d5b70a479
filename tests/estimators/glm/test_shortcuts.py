"""What a regression does to save time and memory changes no number."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.numerics.scaled_rows import ScaledRows
from svybayes.survey.grouping import add_rows


def sample(rows, columns=2):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({f"x{j}": rng.normal(size=rows) for j in range(columns)})
    psu, g = rng.integers(40, size=rows), rng.integers(4, size=rows)
    y = rng.poisson(rng.gamma(3, (1 + g) / 3))
    return frame.assign(psu=psu, stratum=psu // 2, g=g, y=y, w=rng.lognormal(0, 0.5, rows))


def test_unstored_scores_give_the_rows_and_totals_of_the_stored():
    rng, frame = np.random.default_rng(2), sample(300)
    first, second, factors = (rng.normal(size=(300, width)) for width in (3, 2, 4))
    stored = np.hstack([factors[:, :1] * first, factors[:, 1:2] * second, factors[:, 2:]])
    scores, rows = ScaledRows(factors, [first, second]), np.arange(300)
    assert scores.shape == stored.shape
    for some in (slice(None), slice(7, 90), rng.integers(-1, 300, (4, 5))):
        assert_allclose(scores[some], stored[some])
    psu, weights = frame["psu"].to_numpy(), frame["w"].to_numpy()
    assert_allclose(add_rows(scores, psu, 40, weights), np.eye(40)[psu].T * weights @ stored)
    clustered = sb.Design(frame, "w", "stratum", "psu")
    calibrated = clustered.calibrate({"g": dict.fromkeys(range(4), 100)})
    replicated = clustered.with_replicates("fay")
    for design in (clustered, sb.Design(frame, "w", "stratum"), calibrated, replicated):
        assert_allclose(design.total_variance(scores, rows), design.total_variance(stored, rows))


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial", "ordinal"])
def test_a_search_on_merged_rows_finds_the_same_answer(family, monkeypatch):
    frame = sample(3000)
    design = sb.Design(frame.assign(y=frame["y"].clip(upper=8)), "w", "stratum", "psu")
    sizes, condensed = [], PseudoPosterior.condensed

    def counted(density):
        sizes.append(len(condensed(density).y))
        return condensed(density)

    monkeypatch.setattr(PseudoPosterior, "condensed", counted)
    merged = sb.fit("y ~ C(g)", design, family=family).summary()
    assert sizes == [len(design.frame[["y", "g"]].drop_duplicates())]
    monkeypatch.setattr(PseudoPosterior, "condensed", lambda density: density)
    whole = sb.fit("y ~ C(g)", design, family=family).summary()
    numbers = ["mean", "lower", "upper", "design_se"]
    assert_allclose(merged[numbers], whole[numbers], atol=1e-6)


def test_a_large_fit_holds_one_number_for_each_row_and_coefficient():
    rows, columns = 100_000, 40
    design = sb.Design(sample(rows, columns), "w", "stratum", "psu")
    formula = "y ~ " + " + ".join(f"x{j}" for j in range(columns))
    sb.fit("y ~ x0", design, family="poisson")  # so that no import is counted
    tracemalloc.start()
    sb.fit(formula, design, family="poisson").summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.9 * 8 * rows * columns
