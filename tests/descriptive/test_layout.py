"""Estimates laid out long and wide, against their own summaries."""

import pytest

import svybayes as sb


def test_the_chosen_columns_and_digits(design):
    means = sb.mean("y", design.with_labels(y="Score", g="Grade"), by="g")
    table = means.table(0.9, columns=["population", "estimate (se)", "moe", "cv"], digits=3)
    row = means.summary(0.9, moe=True, cv=True).iloc[1]
    assert table.title == "Score"
    assert table.header == ["Grade", "Weighted n", "Mean (SE)", "Margin of error (90%)", "CV (%)"]
    assert table.rows[1] == [
        "mid",
        f"{row['population']:,.0f}",
        f"{row['estimate']:.3f} ({row['design_se']:.3f})",
        f"{row['moe']:.3f}",
        f"{100 * row['cv']:.1f}",
    ]


def test_a_wide_table_keeps_the_levels_order_where_a_cell_is_empty(design):
    means = sb.mean("y", design, by=["ill", "g"], domain="ill or g != 'low'")
    values = means.summary().set_index(["ill", "g"])["estimate"]
    by_grade, by_illness = (
        means.table(across=name, columns="estimate", digits=4) for name in ("g", "ill")
    )
    assert [text.split("\n")[0] for text in by_grade.header] == ["ill", "low", "mid", "high"]
    assert by_grade.rows[0][:3] == ["False", "–", f"{values[False, 'mid']:.4f}"]
    assert by_illness.rows[0] == ["low", "–", f"{values[True, 'low']:.4f}"]


def test_levels_or_variables_across_the_top(design):
    shares = sb.proportion("g", design, by="ill")
    table = shares.table(across="level", columns=["estimate", "n"], digits=2)
    assert table.spanners == ["", "low", "mid", "high", "none", ""]
    own = shares.summary().query("ill")
    assert table.rows[1][1:] == [*(f"{100 * p:.2f}" for p in own["estimate"]), str(own["n"].max())]
    both = sb.mean(["y", "x"], design, by="g").table(across="variable")
    assert (both.spanners, len(both.rows)) == (["", "y", "x"], 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"across": "gg"}, "Did you mean 'g'"),
        ({"columns": "count"}, "Choose among"),
        ({"digits": -1}, "decimals"),
    ],
)
def test_refusals(design, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.mean("y", design, by="g").table(**options)


def test_each_variable_keeps_its_levels_order(design):
    design = design.assign(a="where(x > 2, 3, 2)", b="where(x > 2.5, 3, where(x > 2, 2, 1))")
    both = sb.proportion(["C(a)", "C(b)"], design)
    assert [row[0] for row in both.table().rows] == ["a", "2", "3", "b", "1", "2", "3"]
    assert list(both.table(across="level").spanners) == ["", "1", "2", "3"]


def test_variables_with_one_label_are_told_apart(design):
    means = sb.mean(["x", "y"], design.with_labels(x="Score", y="Score"), by="g")
    assert list(means.table(across="variable").spanners) == ["", "Score (x)", "Score (y)"]
