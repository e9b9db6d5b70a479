import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import svybayes as sb

ROWS = pd.DataFrame({"school": [11, 0, 999], "x": 1.0, "z": 0.0})


def test_predictions_add_the_groups_effect(linear):
    within, effects = linear.predict(ROWS), linear.group_effects().set_index("school")
    without = linear.predict(ROWS, group_effect=False)
    assert without["mean"].tolist() == linear.predict(ROWS[["x", "z"]])["mean"].tolist()
    added = (within["mean"] - without["mean"]).tolist()
    assert added == pytest.approx([*effects["mean"][[11, 0]], 0], abs=0.05)
    assert effects["n"][[11, 0]].tolist() == [12, 1]
    assert within["sd"].is_monotonic_increasing
    unseen = np.sqrt(without["sd"][2] ** 2 + (linear.draws["sd(school)"] ** 2).mean())
    assert within["sd"][2] == pytest.approx(unseen, rel=0.05)
    assert within["note"].str.startswith("no sampled row").tolist() == [False, False, True]
    for labels in (
        ["11", "0", "new"],
        ["011", "0.0", "new"],
        [11.0, 0.0, 0.5],
    ):  # as another file might hold them
        other = linear.predict(ROWS.assign(school=labels))
        assert other["mean"][:2].equals(within["mean"][:2])
        assert other["note"].equals(within["note"])


def test_without_its_group_a_probability_is_averaged_over_groups(logistic, schools):
    draws = logistic.unadjusted_draws.to_numpy()
    expected = integrate.quad_vec(
        lambda z: expit(draws[:, 0] + draws[:, 1] + draws[:, 2] * z) * stats.norm.pdf(z), -8, 8
    )[0].mean()
    averaged = logistic.predict(ROWS, group_effect=False, adjusted=False)["mean"][0]
    assert averaged == pytest.approx(expected, abs=1e-4)
    assert logistic.predict(ROWS, adjusted=False)["mean"][2] == pytest.approx(expected, abs=0.005)
    prevalence = logistic.means().iloc[0]
    observed = np.average(schools["passed"], weights=schools["w"])
    assert abs(prevalence["mean"] - observed) < prevalence["sd"]


@pytest.mark.parametrize("name", ["linear", "logistic"])
def test_small_area_means_average_the_populations_fitted_values(request, name):
    result = request.getfixturevalue(name)
    cells = pd.DataFrame(
        {"school": [999, 11, 11, 999], "x": [0, -1, 2, 1], "z": 0, "N": [1, 3, 1, 4]}
    )
    table = result.group_means(cells, counts="N")
    fitted = result.predict(cells)["mean"]
    expected = [(3 * fitted[1] + fitted[2]) / 4, (fitted[0] + 4 * fitted[3]) / 5]
    assert table["mean"].tolist() == pytest.approx(expected)
    assert table[["school", "units", "n"]].to_numpy().tolist() == [[11, 4, 12], [999, 5, 0]]
    units = cells.loc[cells.index.repeat(cells["N"])]
    assert result.group_means(units)["upper"].tolist() == pytest.approx(table["upper"].tolist())

    p, variance = table["mean"], table["sd"] ** 2
    scatter = (result.draws["sigma"] ** 2).mean() if name == "linear" else p * (1 - p) - variance
    actual = result.group_means(cells, counts="N", finite=True)["sd"]
    assert actual.tolist() == pytest.approx(np.sqrt(variance + scatter / table["units"]), rel=0.06)


def test_bad_populations_are_refused(linear):
    with pytest.raises(sb.InputError, match="missing value"):
        linear.group_means(ROWS.assign(school=[1, None, 2]))
    with pytest.raises(sb.InputError, match="negative"):
        linear.group_means(ROWS.assign(N=[1, -1, 2]), counts="N")
    with pytest.raises(sb.InputError, match="Give that frame too"):
        linear.group_means(counts="N")
    with pytest.raises(sb.InputError, match="school 0 add up to 0"):
        linear.group_means(ROWS.assign(N=[1, 0, 2]), counts="N")


def test_the_adjustment_leaves_the_group_effects_their_width(linear):
    adjusted, plain = (linear.group_effects(adjusted=a)["sd"] for a in (True, False))
    assert (adjusted / plain).between(0.9, 1.2).all()


@pytest.mark.parametrize("name", ["linear", "logistic"])
def test_a_saved_fit_holds_no_group_and_needs_its_design_for_them(request, name, design, tmp_path):
    result, path = request.getfixturevalue(name), tmp_path / "fit.zip"
    result.save(path)
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")]
    assert arrays
    assert not any({60, result.n} & set(array.shape) for array in arrays)
    loaded = sb.load(path)
    assert repr(loaded) == repr(result)
    assert loaded.predict(ROWS[["x", "z"]]).equals(result.predict(ROWS[["x", "z"]]))
    with pytest.raises(sb.InputError, match="Load it with its design"):
        loaded.group_effects()
    assert sb.load(path, design).group_effects().equals(result.group_effects())
    regrouped = design.frame.assign(school=design.frame["school"] ^ (design.frame["x"] > 0))
    with pytest.raises(sb.InputError):
        sb.load(path, sb.Design(regrouped, "w", "stratum", "district"))


def test_plausible_values_are_pooled(fit, schools, linear):
    noise = np.random.default_rng(5).normal(0, 3, (3, len(schools)))
    frame = schools.assign(**{f"pv{i}": schools["y"] + e for i, e in enumerate(noise)})
    result = fit(
        "y ~ x + z + (1 | school)",
        sb.Design(frame, "w", "stratum", "district"),
        group_weights="school_weight",
        plausible_values={"y": ["pv0", "pv1", "pv2"]},
    )
    pooled, single = result.group_effects(), linear.group_effects()
    assert ((pooled["mean"] - single["mean"]).abs() < single["sd"]).all()
    assert (pooled["sd"] / single["sd"]).median() > 1
    assert (result.draws["sd(school)"] > 0).all()


def test_the_plots_draw_every_group(fit, design, linear):
    slopes = fit("y ~ x + (1 + x | school) + (1 | district)", design)
    assert sb.plots.group_effects(slopes, group="school").data.groupby(
        "effect"
    ).size().tolist() == [60, 60]
    plot, table = sb.plots.pooling(linear), linear.group_means()
    assert plot.data["direct"].tolist() == table["direct"].tolist()
    assert plot.data.sort_values("rank")["mean"].is_monotonic_increasing
    with pytest.raises(sb.InputError, match="Say which grouping"):
        sb.plots.pooling(slopes)
    with pytest.raises(sb.InputError, match="Give the table from group_means"):
        sb.plots.pooling(linear.summary())


@pytest.mark.parametrize("group_effect", [None, False])
def test_each_imputation_predicts_from_its_own_rows(group_effect):
    rng, school = np.random.default_rng(0), np.arange(300) // 15
    x, imputed = rng.normal(size=300), np.arange(300) % 10 == 0
    y = x + rng.normal(size=20)[school] + rng.normal(size=300)
    frame = pd.DataFrame({"y": y, "school": school, "w": 1.0})
    frames = [frame.assign(x=x + imputed * rng.normal(size=300)) for _ in range(2)]
    designs = [sb.Design(each, weights="w", psu="school") for each in frames]
    pooled, *alone = (
        sb.fit("y ~ x + (1 | school)", each).predict(group_effect=group_effect)
        for each in (designs, *designs)
    )
    assert pooled["x"].isna().tolist() == imputed.tolist()
    gaps = pooled["mean"] - (alone[0]["mean"] + alone[1]["mean"]) / 2
    assert (gaps.abs() < 4 * pooled["sd"] / np.sqrt(4000)).all()
