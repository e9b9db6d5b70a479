"""Trends over estimates and over a fit's levels, against slopes that are worked out by hand."""

import numpy as np
import pandas as pd
import pytest

import svybayes as sb


def medians(people, column):
    def median(rows):
        rows = rows.sort_values("x")
        return rows["x"][rows["w"].cumsum() >= rows["w"].sum() / 2].iloc[0]

    return people.groupby(column, observed=True).apply(median)


@pytest.fixture(scope="module")
def banded(people):
    band = pd.cut(people["x"], [1, 1.2, 1.5, 2, 3], labels=["d", "a", "c", "b"])
    return people.assign(band=band, year=np.array([2001, 2003, 2011])[people.index % 3])


def test_the_slope_over_years_has_the_variance_of_its_contrast(banded, declare):
    means = sb.mean("y", declare(banded), by=["ill", "year"])
    table = means.contrast("trend(year)").set_index("term")
    assert list(table.index) == ["trend(year):ill[False]", "trend(year):ill[True]"]
    weights = np.linalg.pinv(np.vander([2001.0, 2003, 2011], 2))[0]
    estimates, covariance = means.summary()["estimate"][3:], means.covariance().iloc[3:, 3:]
    expected = [weights @ estimates, np.sqrt(weights @ covariance @ weights)]
    assert table.iloc[1][["estimate", "design_se"]].tolist() == pytest.approx(expected)
    assert means.joint_test("trend(year)").df_numerator == 2


def test_levels_are_scored_in_their_order_or_by_their_medians(banded, declare):
    shares = sb.proportion("ill", declare(banded), by="band")
    estimates = shares.summary()["estimate"]
    table = shares.contrast(["trend(band)", "trend(band, x)"])
    expected = [np.polyfit(x, estimates, 1)[0] for x in (range(4), medians(banded, "band"))]
    assert table["estimate"].tolist() == pytest.approx(expected)
    assert shares.joint_test("trend(band)").p_value == pytest.approx(table["p_value"][0])


def test_a_fits_median_scores_give_the_coefficient_of_those_medians(banded, declare):
    design = declare(banded.assign(score=banded["band"].map(medians(banded, "band")).astype(float)))
    fit, scored = (sb.fit(f"y ~ {term} + ill", design) for term in ("band", "score"))
    trend, expected = fit.contrast("trend(band, x)", against=0), scored.contrast("score")
    assert abs(trend["estimate"] - expected["estimate"]).item() < 0.03 * expected["sd"].item()
    table = sb.model_table(fit, trend={"band": "x"})
    assert table.data.query("kind == 'trend'")["p_value"].item() == trend["p_value"].item()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trend(word)", "nothing says"),
        ("trend(x)", "a variable in by"),
        ("trend(word, g)", "not one"),
    ],
)
def test_refusals(banded, declare, text, message):
    means = sb.mean("y", declare(banded.assign(word=banded["band"].astype(str))), by="word")
    with pytest.raises(sb.InputError, match=message):
        means.contrast(text)
