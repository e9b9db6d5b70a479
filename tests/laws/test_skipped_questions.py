"""The laws of account and of agreement, on a questionnaire that skips questions.

Account: every row is used, or counted with its reason. Agreement: an expression gives one answer,
whether it is written inline or assigned to a column first.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.inference.sample import select_samples
from svybayes.models import parse_formula

N = 480


@pytest.fixture(scope="module")
def frame():
    """Only the dead have a cause, and only smokers a brand and a count. Some answers are lost."""
    rng = np.random.default_rng(22)
    psu = np.repeat(np.arange(24), N // 24)
    age = rng.normal(size=N) + rng.normal(size=24)[psu] / 2
    dead, smokes = rng.random(N) < expit(age), rng.random(N) < 0.45

    def lost(values, dtype="float64"):
        return pd.Series(values).astype(dtype).mask(rng.random(N) < 0.04)

    return pd.DataFrame(
        {
            "stratum": psu // 2,
            "psu": psu,
            "w": rng.uniform(1, 4, N) * (rng.random(N) > 0.03),
            "sex": rng.choice(["F", "M"], N),
            "age": age,
            "months": np.ceil(rng.exponential(20 * np.exp(-age / 2))),
            "score": lost(age + smokes + rng.normal(size=N)),
            "visits": rng.poisson(np.exp(1 + age / 3)) * (rng.random(N) < 0.7),
            "dead": lost(dead),
            "cause": lost(np.where(dead, rng.integers(1, 3, N), np.nan), "Int8"),
            "smokes": lost(smokes, "boolean"),
            "count": lost(np.where(smokes, rng.integers(1, 30, N), np.nan)),
            "brand": lost(np.where(smokes, rng.choice(["a", "b"], N), ""), "str"),
        }
    )


@pytest.fixture(scope="module", params=["linearised", "replicate", "calibrated", "imputed"])
def designs(request, frame):
    design = sb.Design(frame, "w", "stratum", "psu")
    if request.param == "replicate":
        design = design.with_replicates("fay")
    if request.param == "calibrated":
        design = design.calibrate({"sex": {"F": 700, "M": 500}})
    design = design.subset("age > -1.5")
    return sb.impute(design, ["score", "age"], m=2) if request.param == "imputed" else [design]


DERIVED = {
    "heart": "dead == 1 and cause == 1",
    "dose": "where(smokes, count, 0)",
    "exposure": "where(smokes, log(count), 0)",
    "habit": "case_when(not smokes, 'never', brand == 'a', 'mild', default='strong')",
    "level": "case_when(dead == 0, 0, cause == 1, 1, cause == 2, 2)",
    "burden": "row_mean(score, count / 10, age, min_valid=2)",
    "kept": "where(not smokes or count < 25, score, None)",
}
INLINE = {name: f"I({text})" for name, text in DERIVED.items()}
ASSIGNED = {name: name for name in DERIVED}


def with_columns(designs):
    return [design.assign(**DERIVED) for design in designs]


def assert_same(inline, assigned):
    numbers = [table.select_dtypes("number").to_numpy(float) for table in (inline, assigned)]
    assert np.isfinite(numbers[0]).any()
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-9)


MODELS = {
    "gaussian": ("{kept} ~ {dose} + {habit} + {heart}:age", {}),
    "bernoulli": ("{heart} ~ {burden}", {}),
    "poisson": ("visits ~ age + offset({exposure})", {}),
    "ordinal": ("{level} ~ {dose}", {}),
    "quantile": ("{burden} ~ {heart}", {}),
    "hurdle_poisson": ("visits ~ {heart}", {"hurdle": "~ {dose}"}),
    "cox": ("Surv(months, {heart}) ~ {dose} + strata(sex)", {}),
    "weibull": ("Surv(months, {heart}) ~ ns({burden}, df=2)", {}),
}


def fitted(formula, designs, names, family="gaussian", **options):
    options = {key: text.format(**names) for key, text in options.items()}
    return sb.fit(formula.format(**names), designs, family=family, cores=1, **options)


@pytest.mark.parametrize("family", MODELS)
def test_a_model_is_the_same_inline_and_assigned_and_counts_every_row(family, designs):
    (formula, options), designs = MODELS[family], with_columns(designs)
    inline, assigned = (fitted(formula, designs, x, family, **options) for x in (INLINE, ASSIGNED))
    assert_same(inline.summary()[["design_se", "df"]], assigned.summary()[["design_se", "df"]])
    errors = (inline.summary()["mean"] - assigned.summary()["mean"]) / inline.summary()["design_se"]
    assert errors.abs().max() < 0.01

    design, counts = designs[0], inline.rows
    needed = parse_formula(f"{formula} + {options.get('hurdle', '~ 1')[1:]}".format(**ASSIGNED))
    complete = design.frame[needed.columns].notna().all(axis=1).to_numpy()
    inside, weighted = design.in_domain, design.weights > 0
    assert counts.used == np.sum(inside & weighted & complete)
    assert counts.incomplete == np.sum(inside & weighted & ~complete) > 0
    assert counts.used + counts.incomplete + counts.zero_weight + counts.outside_domain == N
    assert max(counts.missing.values()) <= counts.incomplete <= sum(counts.missing.values())


def test_a_mixed_model_is_the_same_inline_and_assigned(frame):
    designs = with_columns([sb.Design(frame, "w", "stratum", "psu")])
    inline, assigned = (
        fitted("score ~ {dose} + (1 | psu)", designs, names) for names in (INLINE, ASSIGNED)
    )
    assert inline.n == assigned.n
    assert_same(inline.summary()[["design_se"]], assigned.summary()[["design_se"]])


def test_predictions_and_margins_are_the_same_inline_and_assigned(designs):
    designs = with_columns(designs)
    inline, assigned = (
        fitted("{heart} ~ {dose} + {habit} + sex + age", designs, names, "bernoulli")
        for names in (INLINE, ASSIGNED)
    )
    rows = designs[0].frame.dropna(subset=["dose", "habit"]).head(12)
    assert rows["count"].hasnans
    for ask in (
        lambda fit: fit.predict(),
        lambda fit: fit.predict(rows),
        lambda fit: fit.marginal_effects(["sex", "age"]),
        lambda fit: fit.means(by="sex"),
        lambda fit: fit.poststratify(rows, by="sex"),
    ):
        assert_same(ask(inline)[["design_se"]], ask(assigned)[["design_se"]])


ESTIMATES = {
    "mean": lambda d, x: sb.mean(x["dose"], d, by=x["habit"]),
    "total": lambda d, x: sb.total(x["kept"], d, by=x["heart"]),
    "proportion": lambda d, x: sb.proportion(x["habit"], d, domain=f"not {x['heart']}"),
    "ratio": lambda d, x: sb.ratio(x["dose"], x["burden"], d),
    "quantile": lambda d, x: sb.quantile(x["dose"], d),
    "kaplan_meier": lambda d, x: sb.kaplan_meier(f"Surv(months, {x['heart']})", d, [5, 20]),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_an_estimate_is_the_same_inline_and_assigned_and_counts_every_row(name, designs):
    designs = with_columns(designs)
    inline, assigned = (ESTIMATES[name](designs, names) for names in (INLINE, ASSIGNED))
    assert_same(inline.summary(), assigned.summary())

    wanted = designs[0].in_domain & (designs[0].weights > 0)
    if name == "proportion":  # the rows for which its domain is unknown are counted too
        wanted &= ~designs[0].frame["heart"].to_numpy(dtype=bool, na_value=False)
    sizes = inline.summary()["n"]
    used = sizes.sum() if inline.by else sizes.iloc[0]
    notes = [note for note in inline.notes if note.startswith("Left out")]
    left_out = sum(int(note.rpartition(": ")[2].split()[0]) for note in notes)
    assert left_out > 0
    assert used + left_out == np.sum(wanted)


def random_expression(rng, depth, test):
    """Give an expression's text, and a plain function of a row that gives None for unknown."""

    def part(is_test):
        return random_expression(rng, depth - 1, is_test)

    def strict(function, *parts):
        return lambda row: None if None in (x := [f(row) for f in parts]) else function(*x)

    kind = rng.integers(4) if depth else -1
    if kind == -1 and not test:
        name = rng.choice(["score", "count", "cause", "age"])
        return name, lambda row: row[name]
    if test and kind in (-1, 0):
        (text, f), limit = random_expression(rng, max(depth - 1, 0), False), rng.integers(3)
        if rng.random() < 0.2:
            return f"is.na({text})", lambda row: f(row) is None
        return f"({text} > {limit})", strict(lambda x: x > limit, f)
    if test:
        (a, f), (b, g), decisive = part(True), part(True), bool(kind % 2)
        rest = strict(lambda *_: not decisive, f, g)
        text = f"({a} {'or' if decisive else 'and'} {b})"
        return text, lambda row: decisive if decisive in (f(row), g(row)) else rest(row)
    (a, f), (b, g) = part(False), part(False)
    if kind == 0:
        return f"({a} + {b})", strict(lambda x, y: x + y, f, g)
    if kind == 1:
        return (
            f"row_sum({a}, {b}, min_valid=1)",
            lambda row: (
                None if f(row) is None and g(row) is None else (f(row) or 0) + (g(row) or 0)
            ),
        )
    condition, holds = part(True)
    b, g = ("None", lambda row: None) if rng.random() < 0.2 else (b, g)
    return (
        f"where({condition}, {a}, {b})",
        lambda row: None if holds(row) is None else f(row) if holds(row) else g(row),
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_row_is_left_out_just_if_a_random_expression_has_no_value_there(seed, frame):
    text, value = random_expression(np.random.default_rng(seed), 3, test=seed % 2 == 0)
    design = sb.Design(frame.head(120), "w").subset("age > -1")
    rows = design.frame.astype(object).where(design.frame.notna(), None).to_dict("records")
    known = np.array([value(row) is not None for row in rows])
    assert (design.assign(x=text).frame["x"].notna() == known).all()
    expected = np.flatnonzero(known & design.in_domain & (design.weights > 0))
    formulas = [parse_formula(f"months ~ I({text})")]
    if not len(expected):
        with pytest.raises(sb.InputError, match="No row can enter"):
            select_samples(formulas, [design], {})
        return
    assert select_samples(formulas, [design], {})[0].rows.tolist() == expected.tolist()


def test_a_column_is_blamed_only_for_the_rows_that_need_it(frame):
    rows = frame.query("w > 0")
    counts = sb.fit("age ~ I(dead == 1 and cause == 1)", sb.Design(frame, "w")).rows
    assert counts.missing == {
        "dead": np.sum(rows["dead"].isna() & (rows["cause"] != 2).fillna(True)),
        "cause": np.sum(rows["cause"].isna() & (rows["dead"] != 0)),
    }


def test_an_undefined_value_is_refused_and_never_passed_off_as_a_skipped_question(frame):
    with pytest.raises(sb.InputError, match="is undefined in"):
        sb.fit("months ~ where(smokes, count, log(age))", sb.Design(frame, "w"))


def test_changing_the_answer_that_skipped_a_question_is_refused_with_a_remedy_that_works(frame):
    design = sb.Design(frame, "w")
    with pytest.raises(sb.InputError, match=r"'count' is missing .* where\(is.na\(x\), 0, x\)"):
        sb.fit("age ~ where(smokes, count, 0)", design).marginal_effects("smokes")
    filled = sb.fit("age ~ where(smokes, where(is.na(count), 0, count), 0)", design)
    assert filled.marginal_effects("smokes")["design_se"].notna().all()


def test_a_hurdle_whose_zeros_skip_a_question_is_refused_with_a_remedy_that_works(frame):
    design = sb.Design(frame, "w").assign(fee="where(visits > 0, months, None)")
    options = {"family": "hurdle_poisson", "hurdle": "~ age"}
    with pytest.raises(sb.InputError, match=r"where\(visits > 0, x, 0\)"):
        sb.fit("visits ~ fee", design, **options)
    filled, whole = (
        sb.fit(f"visits ~ {term}", design, prior="flat", **options)
        for term in ("where(visits > 0, fee, 0)", "months")
    )
    assert filled.n == whole.n
    np.testing.assert_allclose(filled.summary()["design_se"], whole.summary()["design_se"], 1e-3)


def test_a_fit_saved_without_the_rows_that_skipped_a_question_finds_its_rows_again(frame, tmp_path):
    """Releases up to format 3 left those rows out, as hiding their first answer does here."""
    formula, hidden = "age ~ where(smokes, count, 0)", frame["smokes"].mask(frame["count"].isna())
    old = sb.fit(formula, sb.Design(frame.assign(smokes=hidden), "w"))
    old.save(tmp_path / "old.zip")
    loaded = sb.load(tmp_path / "old.zip", sb.Design(frame, "w"))
    assert_same(loaded.predict(), old.predict())
