import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.estimators.survival.round_off import without_round_off


@pytest.fixture(scope="module")
def design():
    """Whole years of follow-up, recorded as ages to one decimal place."""
    rng = np.random.default_rng(2)
    x, born = rng.integers(0, 2, 400), rng.uniform(55, 70, 400).round(1)
    years = np.ceil(rng.exponential(np.exp(1.5 - x)))
    late = rng.integers(0, 2, 400) * (years > 1)
    whole = pd.DataFrame({"x": x, "late": late, "years": years.clip(max=6), "died": years <= 6})
    ages = {"first": born, "seen": (born + late).round(1), "last": (born + whole["years"]).round(1)}
    frame = whole.assign(**ages, w=1.0)
    assert (frame["last"] - frame["first"]).nunique() > 6
    return sb.Design(frame, "w")


@pytest.mark.parametrize("unit", [1, 1 / 12, 365.25])
@pytest.mark.parametrize(
    ("noisy", "exact"),
    [
        ("(last - first) * u", "years * u"),
        ("(seen - first) * u, (last - first) * u", "late * u, years * u"),
    ],
)
def test_round_off_changes_no_curve_or_model(noisy, exact, unit, design):
    design, times = design.assign(u=np.full(400, unit)), np.array([1, 2, 5]) * unit

    def answers(clock):
        fit = sb.fit(f"Surv({clock}, died) ~ x", design, family="cox")
        curve = sb.kaplan_meier(f"Surv({clock}, died)", design, times).summary()
        parts = fit.summary()["mean"], fit.survival(times)["mean"], curve["estimate"]
        return np.concatenate([*parts, curve["at_risk"]])

    np.testing.assert_allclose(answers(noisy), answers(exact), rtol=1e-8)
    whole = sb.kaplan_meier(f"Surv({exact.replace(' * u', '')}, died)", design, [1, 2, 5])
    np.testing.assert_array_equal(answers(noisy)[-3:], whole.summary()["at_risk"])


def test_only_round_off_is_merged_on_any_scale():
    distinct = np.array([1e-9, 1.1e-9, 0.5, 0.50000001, 1e9 + 0.5, 1e9 + 30])
    assert (np.diff(without_round_off(distinct)) > 0).all()
    assert without_round_off(np.array([0.3 - 0.1 - 0.2, 0.1 + 0.2, 0.3])).tolist() == [0, 0.3, 0.3]
