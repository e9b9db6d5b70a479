"""Many rows are predicted together exactly as each is alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.estimators.glm import formula_fit
from svybayes.frames.distinct import distinct_rows

COLUMNS = ["lower", "upper", "design_se", "unadjusted_sd", "effective_df"]


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(3), 4000
    psu, state, x = rng.integers(40, size=n), rng.integers(12, size=n), rng.integers(30, size=n)
    smokes, eta = rng.random(n) < 0.3, x / 30 - 1 + rng.normal(0, 0.4, 40)[psu]
    return pd.DataFrame(
        {"w": rng.lognormal(0, 0.5, n), "psu": psu, "state": state, "x": x, "smokes": smokes}
        | {"common": rng.random(n) < expit(eta), "rare": rng.random(n) < expit(eta - 3)}
        | {"brand": np.where(smokes, rng.choice(["a", "b"], n), None)}
    )


@pytest.mark.parametrize("outcome", ["common", "rare"])
def test_rows_in_blocks_have_the_intervals_of_their_own_contrasts(people, outcome, monkeypatch):
    design = sb.Design(people, "w", psu="psu")
    fit = sb.fit(f"{outcome} ~ x + C(state)", design, family="bernoulli")
    assert fit.components[0].has_points == (outcome == "rare")
    width = fit.components[0].values_per_quantity
    monkeypatch.setattr(formula_fit, "_VALUES_AT_ONCE", 100 * width)
    table = fit.predict(people, scale="link")
    chosen = people[people["state"] > 0].head(25)
    sums = {
        str(row.Index): f"Intercept + {row.x + 1} * x - x + C(state)[T.{row.state}]"
        for row in chosen.itertuples()
    }
    np.testing.assert_allclose(table.loc[chosen.index, COLUMNS], fit.contrast(sums)[COLUMNS], 1e-6)


def test_rows_that_all_skipped_a_question_can_be_predicted_alone(people):
    habit = "I(case_when(not smokes, 'never', brand == 'a', 'mild', default='strong'))"
    fit = sb.fit(f"common ~ {habit}", sb.Design(people, "w", psu="psu"), family="bernoulli")
    alone = fit.predict(pd.DataFrame({"smokes": [False], "brand": [np.nan]}))
    among_others = fit.predict(people)[~people["smokes"]].head(1)
    np.testing.assert_allclose(alone[COLUMNS], among_others[COLUMNS], 1e-8)


@pytest.mark.parametrize("levels", [2, 7, 1000])
def test_distinct_rows_are_those_that_pandas_finds(levels):
    rng = np.random.default_rng(levels)
    kinds = pd.DataFrame(rng.integers(levels, size=(300, 12))).replace(0, np.nan)
    frame = kinds.sample(2000, replace=True, random_state=0, ignore_index=True)
    first, kind = distinct_rows((frame[name] for name in frame), len(frame))
    assert sorted(first) == frame.drop_duplicates().index.tolist()
    pd.testing.assert_frame_equal(frame.iloc[first[kind]].reset_index(drop=True), frame)
