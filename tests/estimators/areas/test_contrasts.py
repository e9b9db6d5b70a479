"""An area-level fit has the contrasts and the file that other fits have."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svybayes as sb


@pytest.fixture(scope="module")
def areas():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {"name": [f"a{i}" for i in range(30)], "x": rng.normal(size=30), "se": 0.5}
    )
    table["y"] = 3 + table["x"] + rng.normal(size=30)
    table.loc[0, "se"] = 0
    return sb.fit_areas("y ~ x", table, area="name", se="se", census="se == 0")


def test_contrasts_are_those_of_the_draws(areas):
    found = areas.contrast(
        {"gap": "a3 - a5", "ratio": lambda d: d["name[a3]"] / d["name[a5]"]}, 0.8, against=1
    )
    first, second = areas.area_draws[:, [3, 5]].T
    for row, draws in zip(found.itertuples(), (first - second, first / second), strict=True):
        assert_allclose(
            [row.estimate, row.lower, row.upper],
            [draws.mean(), *np.quantile(draws, [0.1, 0.9])],
            rtol=2e-3,
        )
        assert row.probability == pytest.approx(np.mean(draws > 1), abs=1e-3)
    assert areas.joint_test(["x", "a1 - a2"]).p_value < 1e-3


def test_an_exact_area_stays_exact(areas):
    first = areas.estimates(against=0).iloc[0]
    assert first[["estimate", "lower", "upper"]].tolist() == [first["direct"]] * 3
    assert first["sd"] == 0


def test_a_suppressed_area_is_in_no_contrast(areas):
    hidden = areas.suppress(max_cv=0.15)
    name = hidden.estimates().query("estimate.isna()")["name"].iloc[0]
    table = hidden.contrast({"sum": f"{name} - a0", "function": lambda d: 2 * d[f"name[{name}]"]})
    assert table["note"].str.startswith("suppressed").all()
    assert table.select_dtypes("number").isna().all(axis=None)


@pytest.mark.parametrize("max_cv", [1, 0.15])
def test_it_is_saved_whole(areas, tmp_path, max_cv):
    fit = areas.suppress(max_cv=max_cv)
    fit.save(tmp_path / "areas.zip")
    loaded = sb.load(tmp_path / "areas.zip")
    pd.testing.assert_frame_equal(loaded.estimates(), fit.estimates())
    assert (repr(loaded), loaded.settings) == (repr(fit), fit.settings)


def test_compare_says_what_it_takes(areas):
    with pytest.raises(sb.InputError, match="this AreaFit is not one"):
        sb.compare({"a": areas, "b": areas})
