import datetime
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import svybayes as sb


def reloaded(fit, tmp_path, design=None):
    fit.save(tmp_path / "fit.zip")
    return sb.load(tmp_path / "fit.zip", design)


def assert_same_answers(loaded, fit, rows):
    assert (loaded.settings, loaded.rows, repr(loaded)) == (fit.settings, fit.rows, repr(fit))
    for answer in (sb.Fit.summary, lambda f: f.draws, lambda f: f.predict(rows)):
        pd.testing.assert_frame_equal(answer(loaded), answer(fit), check_exact=True)


def test_every_family_survives(fitted, family, frame, design_of, tmp_path):
    fit = fitted(family)
    loaded = reloaded(fit, tmp_path, design_of(frame))
    assert_same_answers(loaded, fit, frame[:3])
    assert loaded.joint_test("g") == fit.joint_test("g")
    if family == "bernoulli":
        for answer in (
            sb.RegressionFit.means,
            sb.RegressionFit.predictive_check,
            lambda f: f.curve("x"),
        ):
            pd.testing.assert_frame_equal(answer(loaded), answer(fit), check_exact=True)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ center(x) + scale(log(z)) + poly(years, 2) + bs(cost, df=4) + C(g, Sum)",
        "y ~ s(z, by=g, knots=3) + I(center(x) * scale(center(cost))) + C(grade, Treatment(1))",
    ],
)
def test_every_transform_survives(fitted, frame, tmp_path, formula):
    fit = fitted("gaussian", formula)
    assert_same_answers(reloaded(fit, tmp_path), fit, frame[:3])


def test_every_kind_of_level_survives(frame, fit_to, tmp_path):
    rng = np.random.default_rng(0)
    kinds = {
        "flag": [False, True],
        "half": [0.5, 2.0],
        "whole": [3, 1],
        "$array": ["$array", "é 1"],
        "day": [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        "moment": pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True),
    }
    for name, levels in kinds.items():
        frame[name] = pd.Categorical.from_codes(rng.integers(2, size=len(frame)), levels)
    frame["band"] = pd.cut(frame["y"], [-np.inf, -1, 1, np.inf])
    fit = fit_to("band ~ " + " + ".join(f"`{name}`" for name in kinds), frame, "ordinal")
    assert_same_answers(reloaded(fit, tmp_path), fit, frame[:3])


def test_levels_that_are_tuples_survive(frame, fit_to, tmp_path):
    frame["cell"] = list(zip(frame["g"], frame["event"].tolist(), strict=True))
    frame["half"] = [("positive", value) for value in (frame["x"] > 0).tolist()]
    fit = fit_to("y ~ cell + s(z, by=half, knots=2)", frame)
    assert_same_answers(reloaded(fit, tmp_path), fit, frame[:3])


def test_imputations_priors_domains_and_notes_survive(frame, design_of, fit_to, tmp_path):
    frame["u"] = frame["psu"] == 7
    frame["v"] = frame["psu"].isin([2, 4])
    options = {"plausible_values": {"score": ["y", "cost"]}, "prior": {"x": sb.Normal(0, 1)}}
    fit = fit_to("score ~ x + u + v", frame, domain="z > 2", **options)
    loaded = reloaded(fit, tmp_path, design_of(frame))
    assert "single PSU" in fit.notes[0]
    assert loaded.notes == fit.notes
    assert_same_answers(loaded, fit, frame[:3])
    pd.testing.assert_frame_equal(loaded.means("v"), fit.means("v"))


def test_the_archive_is_open_and_holds_no_rows(fitted, frame, tmp_path):
    fitted("gaussian").save(tmp_path / "fit.zip")
    with zipfile.ZipFile(tmp_path / "fit.zip") as archive:
        json.loads(text := archive.read("fit.json"), parse_constant=pytest.fail)
        names = set(archive.namelist()) - {"fit.json"}
        arrays = [np.load(io.BytesIO(archive.read(name)), allow_pickle=False) for name in names]
    assert len(text) < 5000
    values = frame[["x", "y", "w"]].to_numpy()
    assert not any(len(frame) in array.shape or np.isin(array, values).any() for array in arrays)


def test_the_design_must_be_the_one_fitted(fitted, frame, design_of, tmp_path):
    with pytest.raises(sb.InputError, match=r"load\(path, design\)"):
        reloaded(fitted("gaussian"), tmp_path).means()
    assert sb.load(tmp_path, design_of(frame[::-1].assign(w=frame["w"] * 1e6))).n == len(frame)
    for wrong in (
        design_of(frame[1:]),
        design_of(frame, "weights"),
        design_of(frame.assign(w=1)),
        design_of(frame.assign(y=frame["y"] + 0.1)),
        [design_of(frame)] * 2,
    ):
        with pytest.raises(sb.InputError, match="does not reproduce"):
            sb.load(tmp_path, wrong)


def test_an_existing_file_is_kept(fitted, tmp_path):
    path = tmp_path / "fit.zip"
    path.write_text("mine")
    with pytest.raises(sb.InputError, match="already exists"):
        fitted("gaussian").save(path)
    assert path.read_text() == "mine"
    fitted("gaussian").save(path, overwrite=True)
    assert sb.load(path).n == 600


def test_a_failed_write_leaves_nothing(frame, fit_to, tmp_path):
    frame["month"] = pd.Categorical.from_codes(
        frame["event"], pd.period_range("2020-01", periods=2, freq="M")
    )
    with pytest.raises(sb.InputError, match="Cannot save"):
        fit_to("y ~ month", frame).save(tmp_path / "fit.zip")
    assert list(tmp_path.iterdir()) == []


# Format 1, as released. Every later version must open it: never edit this to suit the code.
FORMAT_1 = """{
 "format_version": 1,
 "settings": {
  "formula":
   "y ~ I(center(x) * scale(z)) + poly(z, 1) + bs(t, df=3) + g + s(u, knots=1, degree=1)",
  "family": "ordinal", "quantile": null, "prior": "default", "plausible_values": {},
  "adjustment": "sandwich", "seed": 1, "chains": 2, "draws": 4,
  "design": {"weights": "w", "strata": null, "psu": null, "fpc": null, "lonely_psu": "fail",
   "replicates": null, "replicate_type": null, "fay_rho": null, "multiplier": null,
   "domain": ["x > 0"], "equal_weights": false},
  "design_summary": "60 rows, no strata, no clusters", "versions": {"svybayes": "0.1.0"}
 },
 "components": [{
  "family": {"levels": ["low", "mid", "high"]},
  "columns": ["Intercept", "I(center(x) * scale(z))", "poly(z, 1)[1]", "bs(t, df=3)[1]",
   "bs(t, df=3)[2]", "bs(t, df=3)[3]", "g[T.(1.0, inf]]", "s(u, knots=1, degree=1)[1]"],
  "term_columns": {
   "I(center(x) * scale(z))": ["I(center(x) * scale(z))"], "poly(z, 1)": ["poly(z, 1)[1]"],
   "bs(t, df=3)": ["bs(t, df=3)[1]", "bs(t, df=3)[2]", "bs(t, df=3)[3]"],
   "g": ["g[T.(1.0, inf]]"], "s(u, knots=1, degree=1)": ["s(u, knots=1, degree=1)[1]"]},
  "levels": {"g": [{"$interval": [0.0, 1.0, "right"]},
   {"$interval": [1.0, {"$float": "inf"}, "right"]}]},
  "splines": {"s(u, knots=1, degree=1)":
   {"knots": 1, "degree": 1, "lower": 0.0, "upper": 10.0, "groups": null}},
  "transforms": {
   "I(center(x) * scale(z))": [
    {"ddof": 1, "center": 3.0, "scale": null}, {"ddof": 1, "center": 1.0, "scale": 2.0}],
   "poly(z, 1)":
    [{"alpha": {"$pairs": [[0, 2.0]]}, "norms2": {"$pairs": [[0, 50.0], [1, 16.0]]}}],
   "bs(t, df=3)":
    [{"lower_bound": 0.0, "upper_bound": 2.0, "knots": [0, 0, 0, 0, 2, 2, 2, 2]}]},
  "rows": {"used": 50, "outside_domain": 7, "zero_weight": 1, "incomplete": 2, "missing": {"y": 2}},
  "seed": 5,
  "sandwich": {
   "centre": {"$array": "centre"}, "root": {"$array": "root"},
   "score_variance": {"$array": "score_variance"}, "prior_curvature": {"$array": "zeros"},
   "rounding": {"$array": "zeros"},
   "separated": {"$array": "none"}, "unidentified": {"$array": "none"},
   "constant": {"$array": "none"}, "influential": {"$array": "none"},
   "leverages": {"$array": "leverages"}, "holders": {"$array": "holders"}, "df": 49},
  "theta": {"$array": "theta"},
  "adjusted": {"rescaled": {"$array": "rescaled"}, "widened": {"$array": "rescaled"},
   "tails": {"$array": "tails"}}
 }]
}"""
CENTRE = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, np.log(2)])


def format_1(path, document=FORMAT_1, **changes):
    noise = np.outer(np.linspace(-1, 1, 8), np.ones(9)) / 1e4
    arrays = {
        "centre": CENTRE,
        "root": np.eye(9) / 10,
        "score_variance": 4 * np.eye(9),
        "zeros": np.zeros((9, 9)),
        "none": np.zeros((9, 0)),
        "leverages": np.zeros(0),
        "holders": np.zeros(0, dtype=np.int64),
        "theta": CENTRE + noise,
        "rescaled": CENTRE + 2 * noise,
        "tails": (np.arange(8) + 0.5) / 8,
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fit.json", document)
        for name, array in (arrays | changes).items():
            with archive.open(name, "w") as file:
                np.save(file, array)
    return path


ROW = pd.DataFrame({"x": 5.0, "z": 4.0, "t": 1.0, "g": pd.cut([2.0], [0, 1, np.inf]), "u": 7.5})


def test_format_1_opens(tmp_path):
    fit = sb.load(format_1(tmp_path / "fit.zip"))
    summary = fit.summary()
    assert summary["term"].tolist()[-2:] == ["low|mid", "mid|high"]
    np.testing.assert_allclose(summary["mean"], [*CENTRE[1:-1], -0.1, 1.9], atol=1e-6)
    np.testing.assert_allclose(summary["design_se"][:-1], 0.2)
    assert (fit.n, fit.df, fit.describe()["Domain"]) == (50, 49, "(x > 0)")

    # A linear spline on one interval is a line, centred and scaled to a mean square of 1.
    spline = 0.25 / np.sqrt(np.mean(np.linspace(-0.5, 0.5, 201) ** 2))
    eta = CENTRE[:-1] @ [1, (5 - 3) * (4 - 1) / 2, (4 - 2) / 4, 3 / 8, 3 / 8, 1 / 8, 1, spline]
    expected = np.diff([0, expit(-eta), expit(2 - eta), 1])
    np.testing.assert_allclose(fit.predict(ROW)["mean"], expected, atol=1e-6)


def test_a_results_folder_of_format_1_opens(tmp_path):
    format_1(tmp_path / "fit.zip")
    assert sb.load(tmp_path).describe()["Draws"].startswith("2 chains of 4 by NUTS")


def test_a_transform_never_learns_again_from_the_rows_to_predict(tmp_path):
    fit = sb.load(format_1(tmp_path / "fit.zip", FORMAT_1.replace('"center"', '"renamed"')))
    with pytest.raises(sb.InputError, match="formulaic"):
        fit.predict(ROW)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(sb.InputError, match="Upgrade"):
        sb.load(format_1(tmp_path / "fit.zip", '{"format_version": 99}'))


def test_an_unknown_kind_asks_for_an_upgrade(tmp_path):
    document = json.loads(FORMAT_1) | {"format_version": 2, "kind": "other"}
    document["settings"]["options"] = {}
    with pytest.raises(sb.InputError, match=r"kind 'other'\. Upgrade"):
        sb.load(format_1(tmp_path / "fit.zip", json.dumps(document)))


@pytest.mark.parametrize(
    "changes",
    [
        *({"document": text} for text in ["", "[]", "{}", '{"format_version": "1"}']),
        {"document": FORMAT_1.replace('"ordinal"', '"other"')},
        {"document": FORMAT_1.replace('"$array": "theta"', '"$array": "absent"')},
        {"theta": np.zeros((8, 3))},
        {"theta": np.array([{}], dtype=object)},
    ],
)
def test_a_foreign_archive_is_refused(tmp_path, changes):
    with pytest.raises(sb.InputError, match="not a saved fit"):
        sb.load(format_1(tmp_path / "fit.zip", **changes))


def test_a_damaged_or_missing_file_is_refused(tmp_path):
    path = format_1(tmp_path / "fit.zip")
    whole = path.read_bytes()
    for damaged in (b"", b"a,b\n", whole[:-100], whole.replace(CENTRE.tobytes(), bytes(72))):
        path.write_bytes(damaged)
        with pytest.raises(sb.InputError, match="damaged"):
            sb.load(path)
    with pytest.raises(sb.InputError, match="Cannot open"):
        sb.load(tmp_path / "absent.zip")
