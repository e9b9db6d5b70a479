import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb
from svybayes.estimators.areas.neighbours import read_neighbours


def test_milk_agrees_with_sae(data_file):
    """The figures are those of R's `sae`, by REML."""
    milk = sb.read_table(data_file("milk.rda"))
    fit = sb.fit_areas("yi ~ C(MajorArea)", milk, se="SD", area="SmallArea")
    assert fit.draws["sd(area)"].median() ** 2 == pytest.approx(0.018550335, rel=0.03)
    expected = [1.0219705, 1.047602, 1.0679514, 0.76081657, 0.84615704]
    assert fit.estimates()["mean"][:5].tolist() == pytest.approx(expected, abs=0.004)
    first = milk.query("MajorArea == 1")
    intercept = np.average(first["yi"], weights=1 / (first["SD"] ** 2 + 0.01855))
    assert fit.summary()["mean"][0] == pytest.approx(intercept, abs=0.004)


@pytest.fixture(scope="module")
def survey():
    """One to eight PSUs of ten rows in each of 180 areas, of 200 that lie in a line."""
    rng = np.random.default_rng(0)
    areas = pd.DataFrame({"area": [f"a{i:03d}" for i in range(200)], "x": rng.normal(size=200)})
    areas["eta"] = (
        -2 + 0.4 * areas["x"] + 0.7 * np.sin(np.arange(200) / 8) + rng.normal(0, 0.2, 200)
    )
    psus = np.repeat(np.arange(200), rng.integers(1, 9, 200) * (np.arange(200) % 10 > 0))
    rows = areas.iloc[psus.repeat(10)].assign(psu=np.arange(len(psus)).repeat(10))
    rows["y"] = rows["eta"] + rng.normal(0, 0.6, len(psus)).repeat(10) + rng.normal(size=len(rows))
    rows["ill"] = rng.binomial(1, expit(rows["eta"]))
    return areas, sb.Design(rows.assign(w=rng.uniform(5, 10, len(rows))), "w", psu="psu")


@pytest.mark.parametrize("y", ["y", "ill"])
def test_pooled_estimates_cover_and_beat_direct_ones(survey, y):
    areas, design = survey
    direct, truth = sb.mean(y, design, by="area"), areas["eta"] if y == "y" else expit(areas["eta"])
    fit = sb.fit_areas("estimate ~ x", direct, covariates=areas, draws=1000)
    table = fit.estimates(0.9)
    assert ("logit" in fit.describe()["Model"]) == (y == "ill")
    assert truth.between(table["lower"], table["upper"]).mean() == pytest.approx(0.9, abs=0.07)
    assert table["note"].str.startswith("no direct").tolist() == (table["n"] == 0).tolist()

    pairs = list(zip(areas["area"][1:], areas["area"].str.upper(), strict=False))
    spatial = sb.fit_areas("estimate ~ x", direct, covariates=areas, neighbours=pairs, draws=1000)
    estimates = (spatial.estimates()["mean"], table["mean"], table["direct"])
    errors = [((each - truth)[table["n"] > 0] ** 2).mean() for each in estimates]
    assert errors == sorted(errors)


@pytest.mark.parametrize("benchmark", [True, "size"])
def test_benchmarked_areas_average_to_the_direct_estimate(survey, benchmark):
    areas, design = survey
    direct, areas = (
        sb.proportion("ill == 1", design, by="area").summary(),
        areas.assign(size=range(200)),
    )
    fit = sb.fit_areas("estimate ~ x", direct, covariates=areas, benchmark=benchmark, draws=500)
    means = fit.estimates().dropna(subset="direct" if benchmark is True else "mean")["mean"]
    found = np.average(means, weights=direct["population"] if benchmark is True else areas["size"])
    assert found == pytest.approx(sb.mean("ill", design).summary()["estimate"][0])


@pytest.fixture(scope="module")
def towns():
    """Twelve towns of 20 rows. Towns 0 and 1 were counted in full; 1 and 2 have nobody ill."""
    rng, town = np.random.default_rng(0), np.arange(240) // 20
    rows = pd.DataFrame({"town": town, "N": np.where(town < 2, 20, 400)})
    rows["y"] = rng.normal(size=240) + 3 * (town == 0)
    rows["ill"] = rng.random(240) < np.select([town == 0, town < 3], [0.8, 0], 0.3)
    return sb.Design(rows.assign(w=rows["N"] / 20), "w", "town", fpc="N")


@pytest.mark.parametrize("y", ["y", "ill"])
@pytest.mark.parametrize("benchmark", [False, True])
def test_an_area_counted_in_full_keeps_its_estimate(towns, y, benchmark, tmp_path):
    direct = (sb.mean if y == "y" else sb.proportion)(y, towns, by="town").summary()
    direct.to_csv(path := tmp_path / "direct.csv", index=False)
    fit = sb.fit_areas("estimate ~ 1", sb.read_table(path), benchmark=benchmark, draws=200)
    table, truth = fit.estimates(), towns.frame.groupby("town")[y].mean()
    for column in ("mean", "lower", "upper"):
        assert table[column][:2].tolist() == pytest.approx(truth[:2].tolist(), abs=1e-14)
    assert (table["sd"] == 0).tolist() == [True] * 2 + [False] * 10
    assert (table["smoothed_se"] == 0).tolist() == table["note"].str.startswith("exact").tolist()
    if benchmark:
        overall = sb.mean(y, towns).summary()["estimate"][0]
        assert np.average(table["mean"], weights=direct["population"]) == pytest.approx(overall)


def test_a_bare_table_is_told_which_areas_were_counted_in_full(towns):
    direct = sb.proportion("ill", towns, by="town").summary()
    bare, options = direct.drop(columns="note"), {"formula": "estimate ~ 1", "draws": 200}
    with pytest.raises(sb.InputError, match=r"is 0 for 0, 1.* 2, which may have been counted"):
        sb.fit_areas(direct=bare, **options)
    told = sb.fit_areas(direct=bare, census="town < 2", **options)
    assert np.array_equal(told.area_draws, sb.fit_areas(direct=direct, **options).area_draws)
    assert (sb.fit_areas(direct=bare, census=False, **options).estimates()["sd"] > 0).all()


def test_exact_areas_inform_the_model():
    """With every area exact, the model is a normal sample, whose posterior is one integral."""
    y = np.random.default_rng(0).normal(50, 7, 30)
    frame = pd.DataFrame({"y": y, "design_se": 0.0})
    draws = sb.fit_areas("y ~ 1", frame, census="design_se == 0").draws
    sd = np.linspace(0.3, 3, 2000)
    mass = sd**-29 * np.exp(-15 / sd**2 - sd)
    assert draws["sd(area)"].mean() == pytest.approx(y.std() * sd @ mass / mass.sum(), rel=0.01)
    assert draws["Intercept"].mean() == pytest.approx(y.mean(), abs=0.05)


FRAME = pd.DataFrame({"a": [*"pqrstu"], "y": [1, 3, 2, 5, 4, 2.5], "x": range(6), "design_se": 1.0})


@pytest.mark.parametrize(
    ("formula", "frame", "options", "message"),
    [
        ("y ~ x", FRAME.assign(design_se=[0, 1, 1, 1, 1, 1]), {"area": "a"}, "is 0 for 'p'"),
        ("y ~ x", FRAME.assign(design_se=[0, 1, 1, 1, 1, 1], n=9), {"smooth": True}, "in full"),
        ("y ~ x", FRAME.assign(design_se=[0, 1, 1, 1, 1, 1]), {"census": False}, "be positive"),
        ("y ~ x", FRAME, {"census": True}, "a column or a condition"),
        ("y ~ x", FRAME.assign(y=[None, 3, 2, 5, 4, 1]), {"census": "x == 0"}, "no estimate"),
        ("y ~ x", FRAME, {"se": "error"}, "'error'"),
        ("y ~ x", FRAME, {"scale": "logit"}, "between 0 and 1"),
        ("y ~ x", FRAME, {"smooth": True}, "'n'"),
        ("y ~ x", FRAME, {"benchmark": True}, "areas' sizes"),
        ("y ~ x", FRAME, {"area": "a", "neighbours": {"p": ["z"]}}, "include 'z'"),
        ("y ~ x", FRAME, {"area": "a", "neighbours": ["p", "q"]}, "as pairs of areas"),
        ("y ~ x", FRAME.assign(a="p"), {"area": "a"}, "several rows"),
        ("y ~ x", FRAME.assign(x=[None, 1, 2, 3, 4, 5]), {}, "missing for some areas"),
        ("y ~ 1", FRAME, {"area": "a", "covariates": FRAME[["a"]][1:]}, "no row for 'p'"),
        ("log(y) ~ x", FRAME, {}, "itself"),
        ("y ~ x + (1 | a)", FRAME, {}, "has an effect already"),
        ("y ~ a", FRAME, {}, "Simplify"),
    ],
)
def test_refusals(formula, frame, options, message):
    with pytest.raises(sb.InputError) as refusal:
        sb.fit_areas(formula, frame, **options)
    assert message in str(refusal.value)


def test_the_levels_of_an_index_label_the_areas():
    index = pd.MultiIndex.from_product([["a", "b", "c"], range(5)], names=["state", "county"])
    table = pd.DataFrame({"y": np.sin(np.arange(15)), "se": 0.5}, index)
    found = sb.fit_areas("y ~ 1", table, se="se").estimates()
    assert found.set_index(["state", "county"]).index.equals(index)


NAMES = [*"pqrstu"]
LINE = pd.DataFrame(np.eye(6, k=1) + np.eye(6, k=-1), NAMES, NAMES)
SHUFFLED = LINE.loc[[*"tpursq"], [*"qusptr"]]
FORMS = {
    "matrix": SHUFFLED,
    "standardised": LINE.div(LINE.sum(axis=1), axis=0),
    "booleans": SHUFFLED > 0,
    "blanks": SHUFFLED.replace(0, np.nan),
    "names in a column": SHUFFLED.reset_index(),
    "names in the header alone": LINE.iloc[::-1, ::-1].reset_index(drop=True),
    "mapping of mappings": SHUFFLED.to_dict(),
    "stacked": SHUFFLED.stack(),
    "series of lists": pd.Series({a: list(LINE.columns[LINE[a] > 0]) for a in "utsrqp"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_neighbours_is_matched_by_label(form):
    pairs = read_neighbours(FORMS[form], FRAME[["a"]])
    assert pairs.tolist() == [[i, i + 1] for i in range(5)]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (LINE.to_numpy(), "never by position"),
        (LINE.to_dict("list"), "never by position"),
        (SHUFFLED.reset_index(drop=True), "no row"),
        (LINE + 1, "If these are distances"),
        (-LINE, "has 1 for areas"),
    ],
)
def test_neighbours_that_cannot_be_matched_are_refused(form, message):
    with pytest.raises(sb.InputError, match=message):
        read_neighbours(form, FRAME[["a"]])


def test_the_units_of_a_continuous_mean_do_not_choose_the_scale(survey):
    rows = survey[1].frame.assign(small=lambda f: expit(f["y"]), large=lambda f: 100 * f["small"])
    design = sb.Design(rows, "w", psu="psu")
    small, large = (
        sb.fit_areas("estimate ~ 1", sb.mean(y, design, by="area"), draws=200).estimates()["mean"]
        for y in ("small", "large")
    )
    np.testing.assert_allclose(100 * small, large)


@pytest.mark.parametrize("fpc", ["N", None])
def test_smoothed_variances_follow_the_sampling_fraction_if_the_design_does(fpc):
    rng, town = np.random.default_rng(0), np.arange(1200) // 10
    size = np.where(np.arange(120) % 2, 11, 1000)
    rows = pd.DataFrame({"town": town, "N": size[town], "w": size[town] / 10})
    design = sb.Design(rows.assign(y=rng.normal(size=1200)), "w", "town", fpc=fpc)
    table = sb.fit_areas("estimate ~ 1", sb.mean("y", design, by="town"), draws=100).estimates()
    ratios = table["smoothed_se"] ** 2 / ((1 - 10 / size if fpc else 1) / 10)
    # Each half has 540 degrees of freedom, so an error of 6%. The correction for a linearised
    # variance adds 11%, which areas that are strata do not need.
    assert ratios.groupby(size).mean().tolist() == pytest.approx([1, 1], abs=0.3)
