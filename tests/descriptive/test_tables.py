import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

import svybayes as sb
from svybayes import plots


def test_rao_scott_is_pearsons_test_in_a_simple_random_sample(people):
    table = pd.crosstab(people["ill"], people["g"])
    test = sb.crosstab("ill", "g", sb.Design(people.assign(w=1.0), "w")).test().iloc[0]
    assert test["statistic"] * 2 == pytest.approx(chi2_contingency(table).statistic * 239 / 240)
    assert test["df_numerator"] == pytest.approx(2)


def test_copying_each_row_within_its_psu_changes_no_test(people, declare, design):
    copied = declare(pd.concat([people] * 50))
    assert_allclose(sb.crosstab("ill", "g", copied).test(), sb.crosstab("g", "ill", design).test())


def test_each_group_has_its_own_table_and_test(people, declare):
    part = pd.cut(people["stratum"], [-1, 0, 3, 7], labels=["first", "early", "late"])
    design = declare(people.assign(part=part, g=people["g"].mask(part == "first")))
    grouped, late = (
        sb.crosstab("ill", "g", design, **k) for k in ({"by": "part"}, {"domain": "stratum > 3"})
    )
    assert grouped.test()["part"].tolist() == ["early", "late"]
    assert_allclose(grouped.test().iloc[1, 1:].astype(float), late.test().iloc[0])
    assert list(grouped.table().rows[-3:]) == [["late", "", "", ""], *late.table().rows]
    assert sb.crosstab("ill", "g", design, domain="ill").test()["p_value"].isna().all()


def test_imputations_that_disagree_weaken_the_test(people, declare):
    same = declare(people.assign(z=people["g"] == "low")).assign(z="z or ill")
    other = same.assign(z="g == 'mid' or ill")
    alone, alike, unlike = (
        sb.crosstab("z", "g", d).test()["statistic"][0] for d in (same, [same] * 2, [same, other])
    )
    assert alike == pytest.approx(alone)
    assert unlike < alone / 5


@pytest.fixture(scope="module")
def small():
    frame = pd.DataFrame(
        {
            "w": [1, 1, 2, 1, 1, 2],
            "arm": list("aaabbb"),
            "age": [20, 40, 30, 40, 60, 50],
            "pay": [1000, 2000, 9000, 3000, None, 4000],
            "ill": [0, 0, 1, 0, 1, 1],
            "tier": [1, 2, 2, 1, 1, 2],
        }
    )
    frame.attrs["labels"] = {"age": "Age in years", "arm": "Study arm"}
    return sb.Design(frame, "w")


def test_table_one_cell_by_cell(small):
    table = sb.table_one(
        ["age", "pay", "ill", "C(tier)"], small, by="arm", median="pay", tests=False
    )
    assert list(table.header) == [
        "",
        "Overall\n(n = 6)",
        "a\n(n = 3)",
        "b\n(n = 3)",
        "Missing",
        "SMD",
    ]
    assert table.spanners[2] == "Study arm"
    quartiles = ["4,000 (2,000 to 9,000)", "2,000 (1,000 to 9,000)", "4,000 (3,000 to 4,000)"]
    assert list(table.rows) == [
        ["Age in years, mean (SD)", "40.0 (13.4)", "30.0 (8.7)", "50.0 (8.7)", "0", "2.31"],
        ["pay, median (Q1, Q3)", *quartiles, "1", "0.48"],
        ["ill, n (%)", "3 (62.5)", "1 (50.0)", "2 (75.0)", "0", "0.53"],
        ["tier, n (%)", "", "", "", "0", "0.53"],
        ["1", "3 (37.5)", "1 (25.0)", "2 (50.0)", "", ""],
        ["2", "3 (62.5)", "2 (75.0)", "1 (50.0)", "", ""],
    ]
    assert list(table.indented) == [4, 5]


def test_table_one_leaves_out_a_test_that_it_cannot_make(design):
    table = sb.table_one(["y", "y > 999"], design, by="psu == 0")
    assert [row[-2] for row in table.rows] == ["–", "–"]
    assert table.rows[1][1] == "0 (0.0)"
    assert any("A test is left out" in note for note in table.notes)


def test_labels_stay_text_in_a_notebook(people, declare):
    design = declare(people.assign(tag=np.where(people["ill"], "<b>", "$1")))
    for shown in (sb.mean("y", design, by="tag"), sb.crosstab("g", "tag", design)):
        assert "&lt;b&gt;" in shown._repr_html_()


def test_the_plot_draws_every_estimate(design):
    for estimates in (sb.mean(["y", "x"], design, by="g"), sb.crosstab("ill", "g", design)):
        figure = plots.estimates(estimates)
        scale = 100 if estimates.measure == "Proportion" else 1
        assert_allclose(figure.data["upper"], scale * estimates.summary()["upper"])
        assert len(figure.draw().axes) == estimates.summary()["variable"].nunique()


def test_table_one_with_standard_errors_or_weighted_counts(design):
    table = sb.table_one(["y", "ill", "g"], design, by="x > 2", se=True, digits=3)
    for row, column, estimates, scale in [
        (0, 1, sb.mean("y", design), 1),
        (0, 3, sb.mean("y", design, domain="x > 2"), 1),
        (1, 2, sb.proportion("ill", design, domain="x <= 2"), 100),
        (4, 3, sb.proportion("g == 'mid'", design, domain="x > 2"), 100),
    ]:
        estimate, se = scale * estimates.summary().loc[0, ["estimate", "design_se"]]
        assert table.rows[row][column] == f"{estimate:.3f} ({se:.3f})"
    weighted = sb.table_one("ill", design, weighted_counts=True)
    everyone, ill = sb.total(["1", "ill"], design).summary()["estimate"]
    assert weighted.header[1] == f"Overall\n(N = {everyone:,.0f})"
    assert weighted.rows[0][1] == f"{ill:,.0f} ({100 * ill / everyone:.1f})"


def test_table_one_tests_a_small_skewed_group_as_its_means_do():
    y = np.random.default_rng(0).lognormal(size=600)
    design = sb.Design(pd.DataFrame({"y": y, "few": np.arange(600) < 18, "w": 1.0}), "w")
    table, ranks = (sb.table_one("y", design, by="few", median=x) for x in (None, "y"))
    wald = sb.mean("y", design, by="few").joint_test("few").p_value
    assert table.data["p_value"][0] == pytest.approx(wald)
    assert 0 < ranks.data["p_value"][0] < 1
