import re
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest

from svybayes import InputError
from svybayes.models import formula_columns, parse_formula
from svybayes.models.predictors import Predictors, read_outcome

N = 60
rng = np.random.default_rng(6)
x, z, b = rng.normal(size=N), rng.integers(1, 4, N), rng.random(N) < 0.5
g, sex = rng.choice(["a", "b", "c"], N), rng.choice(["Male", "Female"], N)
NAMES = ["my x", "api.stu", "log", "s", "C", "Sum", "class", "it's", "a-b", "Intercept"]
FRAME = pd.DataFrame(
    {
        "y": rng.normal(size=N),
        **{"x": x, "z": z, "b": b, "g": g},
        "sex": pd.Categorical(sex, ["Unused", "Male", "Female"]),
        "grade": pd.Categorical.from_codes(z - 1, ["low", "mid", "high"], ordered=True),
        "nullable": pd.array(z, "Int8"),
        "flag": pd.array(b, "boolean"),
        "single": pd.array(x, "Float64"),
        "boxed": pd.Series(x, dtype=object),
        "digits": z.astype(str),
        "stray": ["refused", *x[1:].round(2).astype(str)],
        "date": pd.date_range("2020-01-01", periods=N),
        "iso": pd.date_range("2020-01-01", periods=N).astype(str),
        "undated": ["?", *pd.date_range("2020-01-02", periods=N - 1).astype(str)],
        "a1c": np.float32([5.5, 5.7, 5.9])[z - 1],
        "one": "same",
    }
    | dict.fromkeys(NAMES, x)
).set_axis(rng.permutation(N) // 2)  # shuffled, with each label twice


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("x + g", {"x": x, "g[T.b]": g == "b", "g[T.c]": g == "c"}),
        ("sex", {"sex[T.Female]": sex == "Female"}),
        ("grade", {"grade[T.mid]": z == 2, "grade[T.high]": z == 3}),
        ("factor(z)", {"factor(z)[T.2]": z == 2, "factor(z)[T.3]": z == 3}),
        ("C(digits)", {"C(digits)[T.2]": z == 2, "C(digits)[T.3]": z == 3}),
        ("C(b, Treatment(True))", {"C(b, Treatment(True))[T.False]": ~b}),
        (
            "x * sex",
            {"x": x, "sex[T.Female]": sex == "Female", "x:sex[T.Female]": x * (sex == "Female")},
        ),
        ("x:sex", {"x:sex[Male]": x * (sex == "Male"), "x:sex[Female]": x * (sex == "Female")}),
        ("(x + z)^2", {"x": x, "z": z, "x:z": x * z}),
        ("x * z - x:z", {"x": x, "z": z}),
        ("b + nullable", {"b": b, "nullable": z}),
        ("flag + single", {"flag": b, "single": x}),
        ("boxed", {"boxed": x}),
    ],
)
def test_columns_are_named_and_coded(right, expected, bind):
    matrix = bind(f"y ~ {right}", FRAME)[1][0]
    assert matrix.names == ["Intercept", *expected]
    np.testing.assert_allclose(matrix.values, np.column_stack([np.ones(N), *expected.values()]))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("C(g, Treatment('b'))", [g == "a", g == "c"]),
        ("C(g, contr.treatment(base='c'))", [g == "a", g == "b"]),
        ("C(z, Treatment(2))", [z == 1, z == 3]),
        ("C(g, levels=['c', 'unused', 'b', 'a'])", [g == "b", g == "a"]),
        ("C(g, Sum)", [1.0 * (g == "a") - (g == "c"), 1.0 * (g == "b") - (g == "c")]),
        ("log(z)", [np.log(z)]),
        ("np.sqrt(z)", [np.sqrt(z)]),
        ("center(log(z))", [np.log(z) - np.log(z).mean()]),
        ("scale(x)", [(x - x.mean()) / x.std(ddof=1)]),
        ("round(x, 1)", [x.round(1)]),
        ("clip(x, -1, 1)", [x.clip(-1, 1)]),
        ("where(x > 0, x, 0)", [x.clip(0)]),
        ("I(nullable**50)", [z**50.0]),
        ("power(z, 50)", [z**50.0]),
        ("power(z, -1)", [1 / z]),
        ("exp(b)", [np.e**b]),
        ("I(b + flag)", [2 * b]),
        ("I(-b)", [-1 * b]),
        ("I(~b)", [~b]),
        ("I(~(z // 3))", [z < 3]),
        ("I((x > 0) & (z == 2) | b)", [(x > 0) & (z == 2) | b]),
        ("I(b == TRUE)", [b]),
        ("I(sex != 'Male')", [sex == "Female"]),
        ("I(grade > 'low')", [z > 1]),
        ('I(digits == "2")', [z == 2]),
        ("isin(g, ['a', 'c'])", [g != "b"]),
        ("isin(z, [1, 7])", [z == 1]),
        ("cut(x, [-Inf, 0, 1, Inf])", [(x > 0) & (x <= 1), x > 1]),
        ("I(x^2)", [x**2]),
        ("I(x > 0 & z == 2)", [(x > 0) & (z == 2)]),
        ("I(1 < z < 3)", [z == 2]),
        ("I(z in [1, 2]) + I(not b)", [z < 3, ~b]),
        ("I(g %in% c('a', 'b') and !b)", [(g != "c") & ~b]),
        ("I(~b * x)", [~b * x]),
        ("ifelse(b, 'yes', 'no')", [b]),
        ("I(a1c >= 5.7) + I(a1c * 10 == 59)", [z > 1, z == 3]),
        *[(day, [18262 + np.arange(N)]) for day in ("date", "iso")],
        *[(f"I({day} - '2020-01-11')", [np.arange(N) - 10]) for day in ("date", "iso")],
        *[(f"I({day} >= '2020-01-11')", [np.arange(N) >= 10]) for day in ("date", "iso")],
        ("exp(api.stu) + I(log * s + C + Sum)", [np.exp(x), x * x + 2 * x]),
        *[(f"`{name}` + exp(`{name}`)", [x, np.exp(x)]) for name in NAMES[:-1]],
    ],
)
def test_terms_have_their_values_in_the_fit_and_in_predictions(term, expected, bind):
    model, (matrix,), _ = bind(f"y ~ {term}", FRAME)
    np.testing.assert_allclose(matrix.values[:, 1:], np.column_stack(expected))
    np.testing.assert_allclose(model.predictors.matrix(FRAME.iloc[[7]]).values, matrix.values[[7]])


@pytest.mark.parametrize(
    "term", ["poly(x, 3)", "bs(x, df=5)", "ns(x, 3)", "rcs(x)", "s(x, by=g)", "g * sex"]
)
def test_one_row_gets_the_basis_of_the_fit(term, bind):
    model, (matrix,), _ = bind(f"y ~ {term}", FRAME)
    np.testing.assert_allclose(model.predictors.matrix(FRAME.iloc[[7]]).values, matrix.values[[7]])


@pytest.mark.parametrize("formula", ["y ~ 0 + g", "y ~ g - 1", "y ~ -1 + g"])
def test_without_an_intercept_every_level_has_a_column(formula, bind):
    assert bind(formula, FRAME)[1][0].names == ["g[a]", "g[b]", "g[c]"]


@pytest.mark.parametrize("intercept", ["1", "0"])
@pytest.mark.parametrize(
    "right",
    [
        "g:sex",
        "g + g:sex + x:g:sex",
        "g:sex:C(z) + sex",
        "x * g * sex - g",
        "g / sex + C(z) / x",
        "(x + g + sex + b)^3",
        "sex %in% g",
        "C(g, Sum) * C(z, contr.helmert) + poly(x, 2):sex",
        'bs(x,df=4):C(g, Treatment("b")) + {x+z} + I((x>1e-3)&(z==2)|b) + exp(`my x`)',
    ],
)
def test_matrix_is_formulaics(right, intercept):
    rows = FRAME[["x", "z", "g", "my x"]].assign(sex=sex, b=1.0 * b).reset_index(drop=True)
    right = right.replace("|b", "|(b==1)")
    expected = formulaic.model_matrix(f"{intercept} + {right}", rows)
    matrix = Predictors.learn(parse_formula(f"y ~ {intercept} + {right}"), rows).matrix(rows)
    assert matrix.names == list(expected.columns)
    np.testing.assert_allclose(matrix.values, expected.to_numpy(dtype=float))


@pytest.mark.parametrize(
    ("right", "fixed", "varying"),
    [
        ("(1|g)", [], ["(1 | g)"]),
        ("x + (x | g) + (0 + z | `a (b|c)`)", ["x"], ["(1 + x | g)", "(0 + z | a (b|c))"]),
        ("(1 + x * z || a.b) + I(b | flag)", ["I(b | flag)"], ["(1 + x + z + x:z || a.b)"]),
        (
            "(1 | a/b/c) + (x - 1 | a:g)",
            [],
            ["(1 | a)", "(1 | a:b)", "(1 | a:b:c)", "(0 + x | a:g)"],
        ),
        ("`(1 | g)` + {b | flag}", ["(1 | g)", "b | flag"], []),
    ],
)
def test_varying_terms_are_parsed_with_the_rest(right, fixed, varying):
    for formula in (parse_formula(f"y ~ {right}"), parse_formula(right, outcome="y")):
        assert [factor.text for factor in formula.factors] == fixed
        assert [term.text for term in formula.varying] == varying
        assert formula.intercept


def test_a_survival_outcome_has_two_or_three_columns():
    outcome = read_outcome(parse_formula("Surv(z, event=g == 'a') ~ x"), FRAME)
    assert outcome.to_dict("list") == {"time": list(z), "event": list(g == "a")}
    outcome = read_outcome(parse_formula("Surv(x, x + z, b) ~ g"), FRAME)
    assert outcome.to_dict("list") == {"entry": list(x), "time": list(x + z), "event": list(b)}


def test_a_column_read_beside_is_na_may_be_missing():
    formula = parse_formula("y ~ is.na(x) + where(is.na(x), 0, x) + is.na(z) + z")
    rows = pd.DataFrame({"x": [1.5, np.nan], "z": 1})
    assert list(formula.predictor_gaps(rows.assign(z=[1, None]), np.ones(2, bool))) == ["z"]
    values = Predictors.learn(formula, rows).matrix(rows).values
    assert values[:, 1:3].tolist() == [[0, 1.5], [1, 0]]


def test_transforms_are_listed_in_the_order_that_format_2_saved_them():
    term = "I(center(a) * scale(b) + sqrt(center(c)) + where(b, scale(center(d)), 0))"
    (factor,) = parse_formula(f"y ~ {term}").factors
    assert [call[-3:].strip("()") for call in factor.calls] == ["d", "d", "a", "b", "c"]


def test_offsets_add_up_and_have_no_column(bind):
    matrix = bind("y ~ offset(log(z)) + b + offset(-x)", FRAME)[1][0]
    assert matrix.names == ["Intercept", "b"]
    np.testing.assert_allclose(matrix.offset, np.log(z) - x)


def test_numbers_and_booleans_beside_none_are_not_text(bind):
    frame = pd.DataFrame({"y": [1, 2, 4, 8], "a": [1, 5, 2, None], "b": [True, False, True, None]})
    columns = formula_columns(parse_formula("y ~ a + b"), frame.astype(object)).dropna()
    assert bind("y ~ a + b", columns)[1][0].names == ["Intercept", "a", "b"]


def test_blank_text_is_missing():
    frame = pd.DataFrame({"y": [1, 2, 3], "g": ["a", " ", ""]})
    assert formula_columns(parse_formula("y ~ g"), frame)["g"].isna().tolist() == [0, 1, 1]


REFUSED = {
    # Not a formula
    "y": "needs one ~",
    "~ x": "needs one ~",
    "y ~": "has no terms",
    "y ~ 0": "has no terms",
    "y + x ~ z": "needs one outcome",
    "y ~ my x": "backticks round a name that has spaces",
    "y ~ x > 1": "Wrap a comparison in I()",
    "y ~ 'x'": "formula",
    "y ~ X": "Did you mean 'x'",
    "y ~ y + x": "on both sides",
    "s(y) ~ x": "must be a single column",
    # Habits from R and from algebra
    "y ~ .": "name each predictor",
    "y ~ x^2": "write I(x**2)",
    "y ~ x + log(z)**2": "write I(log(z)**2)",
    "y ~ x + x*x": "write I(x**2)",
    "y ~ x - z": "subtracts nothing",
    "y ~ a-b": "backticks round a name that has a hyphen",
    "y ~ x - offset(z)": "subtracts nothing",
    "y ~ I(z & b)": "column 'z' where it needs a test",
    "y ~ I(~z)": "where it needs a test",
    "y ~ as.factor(z)": "Write C(x) for R's as.factor(x)",
    "y ~ relevel(g, ref='b')": "C(x, Treatment(level))",
    "y ~ x | g": "a | belongs in brackets",
    "y ~ x:(1 | g)": "a term of its own",
    "y ~ x - (1 | g)": "a term of its own",
    "y ~ (1 | log(z))": "a column's name",
    "y ~ (0 | g)": "an intercept or slopes",
    "y ~ (1 | y)": "both the outcome and the group",
    "y ~ Surv(x, b)": "Surv() is an outcome",
    "Surv(y) ~ x": "Write Surv(time, event)",
    "y ~ log(z, 2)": "log() takes 1",
    "y ~ sqrt(z, x) + x": "sqrt() takes 1",
    # Comparisons that cannot mean what was intended
    "y ~ I(sex == 2)": "with the number 2, which can never match",
    "I(sex == 2) ~ x": "'Male', 'Female') with the number 2, which can never match",
    "y ~ I(z == '2')": "with the text '2', which can never match",
    "y ~ I(sex != 'male')": "has no level 'male'. Did you mean 'Male'",
    "y ~ isin(g, ['a', 'B'])": "has no level 'B'",
    "y ~ isin(g, ['a', 2])": "can never match",
    "y ~ I(g > 'a')": "There is no order",
    "y ~ I(log(x) > 0)": "is undefined in",
    # Columns
    "y ~ stray": "holds numbers but also 'refused'",
    "y ~ s(stray)": "holds numbers but also 'refused'",
    "y ~ I(stray * (g == 'a'))": "holds numbers but also 'refused'",
    "y ~ digits": "holds numbers as text",
    "y ~ undated": "as dates: it holds '?'",
    "y ~ cut(z, [1, 2, 3])": "beyond the breaks",
    "y ~ one": "is 'same' in every row",
    "y ~ I(2 * g)": "The column 'g' must be numeric",
    "y ~ log(z - 1)": "as after the log of zero",
    "y ~ offset(g)": "must be a single numeric column",
    "y ~ offset(poly(x, 2))": "must be a single numeric column",
    "y ~ x:offset(z)": "cannot be an interaction",
    "y ~ I(offset(z))": "cannot stand inside",
    "y ~ Intercept": "Two parameters would be called 'Intercept'",
    # Factors
    "y ~ C(g, 'b')": "C(x, Treatment(level))",
    "y ~ C(z, Treatment(7))": "not among the provided levels",
    "y ~ C(g, levels=['c', 'b'])": "has the value 'a'",
    "y ~ C(g, levels='abc')": "List each level once",
    "y ~ C(g, levels=['a', 'a', 'b', 'c'])": "List each level once",
    # Collinearity
    "y ~ x + z + I(x - 2 * z)": "'I(x - 2 * z)' is collinear with 'x', 'z'",
    "y ~ grade + C(z)": "'C(z)[T.2]' is collinear with 'grade[T.mid]'",
    "y ~ I(z > 0)": "is the same in every row",
    "y ~ x + I(2 * y)": "determine the outcome exactly",
    "y ~ C(x)": "60 coefficients and only 60 rows",
    # Anything off the list
    "y ~ open('notes.txt')": "no function 'open'",
    "y ~ x.mean()": "no function 'x.mean'",
    "y ~ np.load(x)": "no function 'load'",
    "y ~ I(x.values)": "'x.values' is not in the data",
    "y ~ I(x[0])": "compute anything else as a column first",
    "y ~ I(lambda: x)": "compute anything else as a column first",
    "y ~ I([v for v in x])": "compute anything else as a column first",
    "y ~ I(f'{x}')": "compute anything else as a column first",
    "y ~ I([x])": "must give a value for each row",
    "y ~ Treatment(z)": "no function 'Treatment'",
}


@pytest.mark.parametrize("formula", REFUSED)
def test_bad_formula_is_refused_with_its_cause(formula, target_of):
    before = FRAME.copy()
    with pytest.raises(InputError, match=re.escape(REFUSED[formula])):
        target_of(formula, FRAME)
    pd.testing.assert_frame_equal(FRAME, before)


@pytest.mark.parametrize(
    ("term", "row", "message"),
    [
        ("g", {"g": "d"}, "'d', which is not among its levels"),
        ("x", {"x": np.nan}, "'x' is missing"),
        ("x", {"x": "tall"}, "must be numeric"),
        ("I(sex == 'Male')", {"sex": 1}, "can never match"),
        ("I(grade > 'low')", {"grade": "high"}, "There is no order"),
        ("I(sex == 'Male')", {"sex": "male"}, "Spell them the same way"),
        ("isin(g, ['a', 'b'])", {"g": "B "}, "Spell them the same way"),
    ],
)
def test_bad_row_to_predict_is_refused(term, row, message, bind):
    model = bind(f"y ~ {term}", FRAME)[0]
    with pytest.raises(InputError, match=message):
        model.predictors.matrix(pd.DataFrame([row]))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("id", "20,000 levels"),
        ("C(number)", "20,000 levels"),
        ("C(number % 150) * C(number % 149)", "the limit is 500"),
        (":".join(f"C(number // {2**k} % 2)" for k in range(12)), "the limit is 500"),
        ("s(y * 2, by=number % 150)", "the limit is 500"),
        ("poly(number, 2000)", "the limit is 500"),
    ],
)
def test_huge_model_is_refused_before_its_matrix_is_built(right, message, bind):
    number = np.arange(20_000)
    frame = pd.DataFrame({"y": np.sin(number), "number": number, "id": [f"p{i}" for i in number]})
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            bind(f"y ~ {right}", frame)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # a matrix at the limit would take 80 MB


@pytest.mark.parametrize("typed", ["female", "Female.", "Female ", "Ｆemale"])
@pytest.mark.parametrize("formula", ["y ~ sex", "y ~ I(sex == 'Female')"])
def test_one_level_spelt_two_ways_is_refused(formula, typed):
    frame = pd.DataFrame({"y": range(4), "sex": ["Female", "Male", typed, None]})
    with pytest.raises(InputError, match="look like one level"):
        formula_columns(parse_formula(formula), frame)
    assert formula_columns(parse_formula("y ~ C(sex)"), frame)["sex"].nunique() == 3


@pytest.mark.parametrize("formula", ["y ~ state", "y ~ I(state == 'New York')"])
def test_a_doubled_space_makes_no_new_level(formula):
    frame = pd.DataFrame({"y": range(3), "state": ["New York", "New  York", "Ohio"]})
    with pytest.raises(InputError, match="look like one level"):
        formula_columns(parse_formula(formula), frame)


def test_a_date_has_a_slope_per_day_and_a_curve_of_dates(fit):
    frame = FRAME.assign(days=np.arange(N), gaps=np.where(b, x, np.nan))
    right = "where(is.na(gaps), 0, gaps) + I({0} - {1})"
    dated = fit("y ~ " + right.format("iso", "'2020-01-01'"), frame)
    counted = fit("y ~ " + right.format("days", 0), frame)
    assert dated.n == N
    slopes = dated.marginal_effects("iso")["mean"], counted.marginal_effects("days")["mean"]
    np.testing.assert_allclose(*slopes, rtol=1e-5)
    curve = dated.curve("iso", points=N)
    assert curve["iso"].dt.round("s").tolist() == FRAME["date"].tolist()
    assert curve["gaps"][0] in x[b]
    np.testing.assert_allclose(curve["mean"], counted.curve("days", points=N)["mean"], rtol=1e-6)
