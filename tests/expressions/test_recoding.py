import numpy as np
import pandas as pd
import pytest

import svybayes as sb
from svybayes.expressions import evaluate

FRAME = pd.DataFrame(
    {
        "age": [10, 30, np.nan, 70],
        "sex": [2, 1, 1, np.nan],
        "q1": [1, 2, np.nan, np.nan],
        "q2": pd.array([3, None, None, 1], "Int8"),
        "q3": [True, False, True, True],
    }
)
STAGES = ["Young", "Adult", None, "Old"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("case_when(age < 18, 'Young', age < 65, 'Adult', default='Old')", STAGES),
        ("case_when(age < 18 ~ 'Young', age < 65 ~ 'Adult', TRUE ~ 'Old')", STAGES),
        ("case_when(age < 18 ~ 'Young', age < 65 ~ 'Adult', .default = 'Old')", STAGES),
        ("case_when(is.na(age), 0, age < 18, q1, sex == 1, 5)", [1, 5, 0, None]),
        ("case_when(age < 18, 1)", [1, None, None, None]),
        ("row_sum(q1, q2, q3)", [5, None, None, None]),
        ("row_sum(q1, q2, q3, min_valid=2)", [5, 2, None, 2]),
        ("row_mean(q1, q2, min_valid=1)", [2, 2, None, 1]),
        ("factor(sex, levels=[1, 2], labels=['M', 'F'])", ["F", "M", "M", None]),
        ("factor(sex, c(2, 1), c('F', 'M')) > 'F'", [False, True, True, None]),
        ("factor(age, [10, 30, 70], ['a', 'a', 'b'])", ["a", "a", None, "b"]),
        ("factor(sex)", [2, 1, 1, None]),
    ],
)
def test_derived_values(text, expected):
    assert [None if pd.isna(x) else x for x in evaluate(text, FRAME)] == expected


def test_case_when_shows_its_levels_as_written_but_gives_them_no_order():
    found = evaluate("case_when(age < 18, 'Young', age < 65, 'Adult', default='Old')", FRAME).cat
    assert (list(found.categories), found.ordered) == (["Young", "Adult", "Old"], False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case_when(age < 18, 'a', 'b')", "Follow each test by its value"),
        ("case_when(age < 18, 'a', default=0)", "chooses between"),
        ("row_sum(q1, q2, min_valid=3)", "from 1 to 2"),
        ("factor(sex, labels=['M', 'F'])", "which value each label is for"),
        ("factor(sex, levels=[1, 2], labels=['M'])", "2 labels"),
        ("factor(age, levels=[10, 30])", r"70, .* where\(age in \[10, 30\], age, None\)"),
        ("quantile_groups(age, 2)", "design.assign"),
        ("ntile(age, 4)", r"Write quantile_groups"),
        ("bands(age)", "The functions are where, .*cut, .*sqrt, .*rcs"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(sb.InputError, match=message):
        evaluate(text, FRAME)


def test_quantile_groups_are_those_of_the_domains_population():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=200).round(1), "w": rng.integers(0, 9, 200)})
    frame.loc[:4, "x"] = np.nan
    design = sb.Design(frame, "w").subset(np.arange(200) < 150)
    groups = design.assign(g="quantile_groups(x, 4)").frame["g"]
    population = np.repeat(frame["x"][5:150], frame["w"][5:150])
    breaks = np.quantile(population, [0.25, 0.5, 0.75], method="inverted_cdf")
    assert groups.cat.ordered
    assert groups[:5].isna().all()
    assert groups[5:].tolist() == [1 + np.sum(x > breaks) for x in frame["x"][5:]]
    named = design.assign(g="quantile_groups(x, 2, labels=['low', 'high'])").frame["g"]
    assert (named == "high").equals(groups > 2)
    with pytest.raises(sb.InputError, match="value 0 that one of the 4 groups would be empty"):
        design.assign(g="quantile_groups(maximum(x, 0) * (x > 0.5), 4)")


def test_numbered_levels_in_another_order_cannot_be_compared():
    assert evaluate("factor(sex, levels=[1, 2]) >= 2", FRAME)[:2].tolist() == [True, False]
    with pytest.raises(sb.InputError, match="could mean either"):
        evaluate("factor(sex, levels=[2, 1]) >= 2", FRAME)
