"""Imputations made with a formula keep what a fit to the full data finds."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb

N = 3000


def people(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=N)
    frame = pd.DataFrame({"x": 0.5 * z + rng.normal(size=N), "z": z, "psu": np.arange(N) % 100})
    return rng, frame.assign(w=rng.uniform(1, 3, N), g=rng.choice(list("abc"), N))


def masked(rng, frame, columns, score):
    """Remove about 40% of some columns together, more often where the score is high."""
    lost = rng.random(len(frame)) < expit(-0.5 + 0.5 * (score - score.mean()) / score.std())
    return frame.assign(**{name: frame[name].mask(lost) for name in columns})


def design(frame):
    return sb.Design(frame, "w", psu="psu")


def distances(formula, full, completed, **options):
    """Give each estimate's distance from the full data's, in its own standard errors.

    If half of the information is missing, these have a standard deviation of about 0.8.
    """
    fit = sb.fit(formula, completed, **options)
    found, wanted = fit.summary(), sb.fit(formula, design(full), **options).summary()
    assert not [note for note in fit.notes if "imputations" in note]
    return (found["mean"] - wanted["mean"]).abs() / found["design_se"]


def survival(rng, eta):
    time, end = rng.exponential(np.exp(-eta)), rng.uniform(0, 3, N)
    return {"time": np.minimum(time, end), "event": time <= end}


OUTCOMES = {
    "gaussian": lambda rng, eta: {"y": eta + rng.normal(size=N)},
    "quantile": lambda rng, eta: {"y": eta + rng.normal(size=N)},
    "bernoulli": lambda rng, eta: {"y": rng.random(N) < expit(2 * eta - 1)},
    # Overdispersed, so a Poisson likelihood is right for the mean alone.
    "poisson": lambda rng, eta: {"y": rng.poisson(rng.gamma(1, np.exp(1 + eta / 2)))},
    "ordinal": lambda rng, eta: {"y": np.digitize(2 * eta + rng.logistic(size=N), [0, 1, 2])},
    "categorical": lambda rng, eta: {
        "y": np.argmax(np.outer(eta, [0, 2, -1]) + rng.gumbel(size=(N, 3)), axis=1)
    },
    "hurdle_gamma": lambda rng, eta: {
        "y": rng.gamma(2, np.exp(eta / 2)) * (rng.random(N) < expit(eta))
    },
    "cox": survival,
    "weibull": survival,
}


@pytest.mark.parametrize("family", OUTCOMES)
def test_a_square_is_kept_in_every_family(family):
    rng, frame = people(0)
    full = frame.assign(**OUTCOMES[family](rng, 0.3 * frame["x"] + 0.3 * frame["x"] ** 2))
    outcome = "y" if "y" in full else "Surv(time, event)"
    formula, score = f"{outcome} ~ x + I(x**2) + z", full["y" if "y" in full else "event"] * 1.0
    gaps = design(masked(rng, full, ["x"], score))
    completed = sb.impute(gaps, m=10, formula=formula, family=family)
    assert distances(formula, full, completed, family=family).max() < 2.5


def test_without_the_formula_the_square_shrinks_and_the_fit_says_so(capsys, tmp_path):
    rng, frame = people(1)
    full = frame.assign(y=0.5 * frame["x"] ** 2 + rng.normal(size=N))
    completed = sb.impute(design(masked(rng, full, ["x"], full["y"])), ["y", "x", "z"], 10)
    fit = sb.fit("y ~ x + I(x**2)", completed)
    assert fit.summary()["upper"][2] < 0.45
    fit.save(tmp_path / "fit.zip")
    for text in (
        capsys.readouterr().err,
        repr(fit),
        sb.methods(fit),
        str(sb.model_table({"": fit})),
        *sb.load(tmp_path / "fit.zip", completed).notes,
    ):
        assert "did not allow for I(x ** 2)" in text


@pytest.mark.parametrize(
    "formula", ["y ~ x * g", "y ~ ns(x, df=4) + g", "y ~ s(x, by=g, knots=4)", "y ~ I(x * z) + g"]
)
def test_interactions_and_splines_of_several_incomplete_columns(formula):
    rng, frame = people(2)
    x, is_b = frame["x"], frame["g"] == "b"
    mean = {"y ~ x * g": x * is_b, "y ~ I(x * z) + g": x * frame["z"] / 2}.get(
        formula, np.sin(2 * x)
    )
    full = frame.assign(y=mean + is_b + rng.normal(size=N))
    gaps = masked(rng, masked(rng, full, ["x"], full["y"]), ["g"], -full["y"])
    gaps["y"] = gaps["y"].mask(gaps["x"].notna() & gaps["g"].notna() & (gaps.index % 20 == 0))
    completed = sb.impute(design(gaps), m=5, formula=formula)
    assert not completed[0].frame.isna().any(axis=None)
    points = pd.DataFrame({"x": [-1, 0, 1, 1], "z": 1, "g": list("abbc")})
    found, wanted = (sb.fit(formula, x).predict(points) for x in (completed, design(full)))
    assert ((found["mean"] - wanted["mean"]).abs() < 2.5 * found["design_se"]).all()


@pytest.mark.parametrize("formula", [None, "y ~ bmi + I(bmi**2)"])
def test_columns_that_determine_one_another_and_are_missing_together(formula):
    rng, frame = people(3)
    bmi, height = 28 + 4 * frame["x"], rng.normal(1.7, 0.09, N)
    curve = 0 if formula is None else 0.4 * frame["x"] ** 2
    full = frame.assign(bmi=bmi, height=height, weight=bmi * height**2)
    full["y"] = 0.1 * bmi + curve + rng.normal(size=N)
    measured = ["bmi", "weight", "height"]
    gaps = masked(rng, full, measured, full["y"])
    gaps[measured] = gaps[measured].mask(rng.random((N, 3)) < 0.01)
    completed = sb.impute(design(gaps), ["y", *measured], 5, formula=formula)
    assert distances(formula or "y ~ bmi", full, completed).max() < 2.5


def test_a_listed_column_that_the_outcome_causes_does_no_harm():
    rng, frame = people(4)
    full = frame.assign(y=frame["x"] + rng.normal(size=N))
    full["later"] = full["y"] + rng.normal(size=N)
    gaps = design(masked(rng, full, ["x"], full["later"]))
    completed = sb.impute(gaps, ["x", "later"], 5, formula="y ~ x")
    assert distances("y ~ x", full, completed).max() < 2.5


def test_waves_of_a_panel_keep_their_variances():
    rng, frame = people(5)
    person = np.arange(N) // 3
    full = frame.assign(person=person, psu=person % 100)
    full["y"] = full["x"] + rng.normal(0, 2, N // 3)[person] + rng.normal(size=N)
    formula = "y ~ x + (1 | person)"
    completed = sb.impute(
        design(masked(rng, full, ["x"], full["z"])), ["x", "z"], 5, formula=formula
    )
    assert distances(formula, full, completed).max() < 2.5


def test_cox_strata_and_late_entry():
    rng, frame = people(6)
    entry = rng.uniform(0, 1, N)
    times = survival(rng, frame["x"] + 2 * (frame["g"] == "a") - 1)
    full = frame.assign(entry=entry, time=entry + times["time"], event=times["event"])
    formula = "Surv(entry, time, event) ~ x + strata(g)"
    gaps = design(masked(rng, full, ["x"], full["event"] * 1.0))
    completed = sb.impute(gaps, m=5, formula=formula, family="cox")
    assert distances(formula, full, completed, family="cox").max() < 2.5


def test_chains_run_on_until_they_settle_and_say_if_they_have_not(capsys):
    # The chains start with no interaction, and with so much missing they find it only slowly.
    rng, frame = people(7)
    y = frame["x"] * frame["z"] / 2 + rng.normal(size=N)
    gaps = design(frame.assign(y=y, x=frame["x"].mask(rng.random(N) < 0.9)))
    short = sb.impute(gaps, m=4, formula="y ~ x * z", sweeps=10)
    fit = sb.fit("y ~ x * z", short)
    for text in (capsys.readouterr().err, repr(short), *fit.notes, sb.methods(fit)):
        assert "had not settled after 10 sweeps" in text
    longer = sb.impute(gaps, m=4, formula="y ~ x * z")
    assert longer[0].settings()["steps"][-1]["sweeps"] > 10
    found = sb.fit("y ~ x * z", longer).summary().set_index("term").loc["x:z"]
    assert found["mean"] == pytest.approx(0.5, abs=2.5 * found["design_se"])


def test_only_the_listed_columns_are_filled():
    rng, frame = people(8)
    full = frame.assign(y=frame["x"] + rng.normal(size=N))[:300]
    gaps = full.assign(**full[["x", "y", "z"]].mask(rng.random((300, 3)) < 0.2))
    listed = sb.impute(design(gaps), ["x"], 2, formula="y ~ x + z")[0].frame
    assert listed.isna().sum()[["x", "y", "z"]].tolist() == [0, *gaps[["y", "z"]].isna().sum()]
    # This formula says itself what a missing z means.
    default = sb.impute(design(gaps), m=2, formula="y ~ x + is.na(z)")[0].frame
    assert default.isna().sum()[["x", "y", "z"]].tolist() == [0, 0, gaps["z"].isna().sum()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "List the columns"),
        ({"formula": ["x ~ z", "z ~ x"]}, "one outcome"),
        ({"formula": "x ~ zz"}, "Did you mean 'z'"),
        ({"formula": "Surv(w, psu > 3) ~ x"}, "cox or weibull"),
        ({"formula": "z ~ x", "family": "bernoulli"}, "The outcome z"),
        ({"columns": ["x"], "family": "cox"}, "Give its formula"),
        ({"columns": ["x"], "sweeps": 2}, "from 10 up"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.impute(design(people(9)[1]), **options)


@pytest.mark.parametrize("formula", [None, "y ~ income + x + (1 | home)"])
def test_a_household_shares_one_value(formula):
    rng, frame = people(10)
    home = np.arange(N) // 3
    full = frame.assign(home=home, psu=home if formula is None else home % 100)
    full["income"] = rng.normal(size=N // 3)[home]
    full["y"] = full["income"] + full["x"] + rng.normal(size=N // 3)[home] + rng.normal(size=N)
    refused = (rng.random(N // 3) < 0.3)[home]
    gaps = masked(rng, full, ["x"], full["z"])
    gaps["income"] = gaps["income"].mask(refused | (rng.random(N) < 0.1))
    completed = sb.impute(design(gaps), ["y", "x", "z", "income"], 5, formula=formula)
    incomes = completed[0].frame["income"]
    assert (incomes.groupby(home).nunique() == 1).all()
    was_told = gaps["income"].groupby(home).transform("count") > 0
    assert incomes[was_told].equals(full["income"][was_told])
    assert distances(formula or "y ~ income + x", full, completed).max() < 2.5
    assert "income:x (imputed for whole groups)" in sb.fit("y ~ income * x", completed).notes[0]


@pytest.mark.parametrize("size", [np.exp, lambda effect: 0.3 + effect**2])
def test_groups_drawn_by_their_effects_keep_the_populations_variance(size):
    rng, groups = np.random.default_rng(12), 4000
    effects = rng.normal(size=100_000)
    chances = size(0.7 * effects) / size(0.7 * effects).sum()
    drawn = rng.choice(len(effects), groups, p=chances)
    y = effects[drawn, None] + rng.normal(size=(groups, 4))
    frame = pd.DataFrame(
        {"g": np.repeat(np.arange(groups), 4), "w": np.repeat(1 / chances[drawn], 4)}
    )
    frame = frame.assign(y=np.where(rng.random(y.size) < 0.4, np.nan, y.ravel()))
    completed = sb.impute(sb.Design(frame, "w", psu="g"), m=5, formula="y ~ 1 + (1 | g)")

    def variances(values):
        within = values.var(axis=1, ddof=1)
        between = values.mean(axis=1) ** 2 - within / 4
        return np.average([between, within], axis=1, weights=1 / chances[drawn])

    found = np.mean([variances(each.frame["y"].to_numpy().reshape(-1, 4)) for each in completed], 0)
    # Masking alone moves each by about 0.025.
    np.testing.assert_allclose(found, variances(y), atol=0.07)


def test_the_cores_change_no_answer(monkeypatch, capsys):
    monkeypatch.setattr("svybayes.engine.threads._LEAST_ROWS", 0)
    monkeypatch.setattr("svybayes.engine.progress._FIRST_REPORT", 1e-3)
    rng, frame = people(13)
    frame = frame.assign(y=frame["x"] + rng.normal(size=N), half=np.arange(N) // 200 % 2)
    gaps, tables = design(masked(rng, frame, ["x"], frame["z"])), []
    for cores in (1, 3):
        options = {"cores": cores, "progress": cores > 1}
        fit = sb.fit("y ~ x", sb.impute(gaps, m=3, formula="y ~ x * half", **options), **options)
        tables.append(sb.subgroups(fit, "x", "half", **options).data)
        said = {line.partition(":")[0] for line in capsys.readouterr().err.splitlines()}
        assert said == ({"Imputing", "Fitting", "Fitting subgroups"} if cores > 1 else set())
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_predictor_keeps_a_spread_that_differs_between_groups_of_one_mean():
    rng, frame = people(14)
    spread = frame["g"].map({"a": 0.5, "b": 1, "c": 2})
    full = frame.assign(x=frame["z"] + spread * rng.normal(size=N))
    full["y"] = 0.2 * full["x"] + rng.normal(size=N)
    gaps = masked(rng, full, ["x"], full["y"])
    completed = sb.impute(design(gaps), m=3, formula="y ~ x + z + g")
    drawn = pd.concat([each.frame[gaps["x"].isna()] for each in completed])
    found = (drawn["x"] - drawn["z"]).groupby(drawn["g"]).std()
    # Matching on the mean alone gives 1.3 in each. Four bands straddle the three groups a little.
    np.testing.assert_allclose(found, [0.5, 1, 2], atol=0.2)


def test_an_outcome_with_no_residual():
    rng, frame = people(15)
    gaps = masked(rng, frame[:300], ["x"], frame["z"][:300])
    first, _ = sb.impute(design(gaps.assign(y=2 * gaps["z"])), m=2, formula="y ~ x + z", sweeps=10)
    assert first.frame["x"].std() == pytest.approx(frame["x"][:300].std(), rel=0.2)
    with pytest.raises(sb.InputError, match="the same in every row"):
        sb.impute(design(gaps.assign(y=1.0)), formula="y ~ x + z")
