"""The joint distribution of several results, against the jackknife and against pooled fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb

ENDS = ["estimate", "design_se", "lower", "upper"]


def survey(seed, psus=40, size=25, first=0):
    rng, psu = np.random.default_rng(seed), np.repeat(np.arange(psus), size)
    z, u = rng.normal(size=len(psu)), rng.normal(size=psus)[psu]
    x = 0.6 * z + 0.5 * u + rng.normal(size=len(psu))
    frame = pd.DataFrame(
        {"psu": psu + first, "x": x, "z": z, "g": rng.choice(["a", "b"], len(psu))}
    )
    frame["y"] = 0.4 * x + 0.7 * z + u + rng.normal(size=len(psu))
    return frame.assign(w=rng.lognormal(0, 0.4, len(psu)), other=rng.lognormal(0, 0.4, len(psu)))


@pytest.fixture(scope="module")
def people():
    return survey(1)


@pytest.fixture(scope="module")
def design(people):
    return sb.Design(people, "w", psu="psu")


def slope(frame, weights, columns):
    X = np.c_[np.ones(len(frame)), frame[columns]] * np.sqrt(weights)[:, None]
    return np.linalg.lstsq(X, frame["y"] * np.sqrt(weights))[0][1]


def derivative_error(frame, statistic):
    """The linearised error, from the statistic's numerical derivative by each PSU's weight."""
    psus, step = frame["psu"].unique(), 1e-6
    moves = [
        (statistic(1 + step * (frame["psu"] == k).to_numpy()) - statistic(1)) / step for k in psus
    ]
    return np.std(moves, ddof=1) * np.sqrt(len(psus))


def test_two_models_of_one_sample(people, design):
    fits = {
        "crude": sb.fit("y ~ x", design, prior="flat"),
        "full": sb.fit("y ~ x + z", design, prior="flat"),
    }
    row, w = sb.together(fits).contrast("crude.x - full.x").iloc[0], people["w"].to_numpy()

    def change(factors):
        return slope(people, w * factors, ["x"]) - slope(people, w * factors, ["x", "z"])

    assert_allclose(
        row[ENDS[:2]].astype(float), [change(1), derivative_error(people, change)], 2e-3
    )
    assert row["effective_df"] <= 39


def test_a_fit_and_a_mean_under_different_weights_and_domains(people, design):
    other = sb.Design(people, "other", psu="psu")
    both = sb.together(
        {"fit": sb.fit("y ~ x", design, prior="flat"), "mean": sb.mean("y", other, domain="z > 0")}
    )
    row = both.contrast(lambda d: d["fit.x"] * d["mean.y"]).iloc[0]

    def product(factors):
        mean = np.average(people["y"], weights=people["other"] * factors * (people["z"] > 0))
        return slope(people, people["w"].to_numpy() * factors, ["x"]) * mean

    assert_allclose(
        row[ENDS[:2]].astype(float), [product(1), derivative_error(people, product)], 2e-3
    )
    assert_allclose(np.sqrt(np.diag(both.covariance())), both.summary()["design_se"], rtol=0.01)


def test_independent_samples_follow_welch(design):
    later = sb.Design(survey(2, psus=8, first=100), "w", psu="psu")
    means = {"before": sb.mean("y", design), "after": sb.mean("y", later)}
    both, own = sb.together(means), pd.concat(each.summary() for each in means.values())
    row = both.contrast("after.y - before.y").iloc[0]
    variances = ((own["upper"] - own["estimate"]) / stats.t.ppf(0.975, own["effective_df"])) ** 2
    df = variances.sum() ** 2 / (variances**2 / own["effective_df"]).sum()
    assert_allclose(row["design_se"], np.hypot(*own["design_se"]))
    assert_allclose(row["upper"] - row["estimate"], stats.t.ppf(0.975, df) * variances.sum() ** 0.5)
    assert "independent" in both.notes[0]


def test_it_never_guesses_whether_samples_overlap(people, design):
    alike = sb.Design(survey(2), "w", psu="psu")
    with pytest.raises(sb.InputError, match=r"PSUs with the same labels.*independent=True"):
        sb.together({"a": sb.mean("y", design), "b": sb.mean("y", alike)})
    told = sb.together({"a": sb.mean("y", design), "b": sb.mean("y", alike)}, independent=True)
    assert told.covariance().iloc[0, 1] == 0
    whole, part = sb.Design(people, "w"), sb.Design(people[people["z"] > 0], "w")
    with pytest.raises(sb.InputError, match="rows with the same"):
        sb.together({"a": sb.mean("y", whole), "b": sb.mean("y", part)})
    with pytest.raises(sb.InputError, match="the same rows"):
        sb.together({"a": sb.mean("y", design), "b": sb.mean("y", design.with_replicates("jk1"))})


def test_one_result_keeps_its_own_intervals_and_tests(design):
    fit, means = sb.fit("y ~ x + g", design), sb.mean("y", design, by="g")
    both = sb.together({"fit": fit, "by": means})
    assert_allclose(both.contrast("2 * fit.g[T.b]")[ENDS], fit.contrast("2 * g[T.b]")[ENDS])
    assert_allclose(both.contrast("by.g[b] - by.g[a]")[ENDS], means.contrast("b - a")[ENDS])
    ours, its = both.joint_test(["fit.x", "fit.g[T.b]"]), fit.joint_test(["x", "g"])
    assert_allclose([ours.statistic, ours.df_denominator], [its.statistic, its.df_denominator])


def test_replicates_and_imputations(people, design):
    noisy = [design.assign(y=people["y"] + 0.3 * np.cos(k * people.index)) for k in (1, 2, 3)]
    both = sb.together({"y": sb.mean("y", noisy), "x": sb.mean("x", design)})
    direct = sb.mean("y - x", noisy).summary()
    assert_allclose(both.contrast("y.y - x.x")[ENDS[:2]], direct[ENDS[:2]])
    replicated = design.with_replicates("jk1")
    both = sb.together({"y": sb.mean("y", replicated), "x": sb.mean("x", replicated)})
    assert_allclose(
        both.contrast("y.y - x.x")[ENDS[:2]], sb.mean("y - x", replicated).summary()[ENDS[:2]]
    )


def test_refusals(design):
    fit = sb.fit("y ~ x", design)
    for given, cause in [
        ([fit, fit], "by name"),
        ({"Model 1": fit}, "one word"),
        ({"a": fit.readjust("none")}, "default adjustment"),
        ({"a": sb.fit_areas("y ~ 1", design.frame[:20].assign(se=1.0), se="se")}, "no design"),
        ({"a": sb.mean("y", [design] * 2), "b": sb.mean("y", [design] * 3)}, "imputations"),
    ]:
        with pytest.raises(sb.InputError, match=cause):
            sb.together(given)


def test_parts_of_one_file_are_not_taken_for_independent_samples(people, design):
    def notes(one, other, **options):
        return sb.together({"a": sb.mean("y", one), "b": sb.mean("y", other)}, **options).notes[0]

    plain = people[["x", "y", "g", "w"]].round(1).assign(w=lambda f: f["w"] + 1)
    layered = people.assign(stratum=people["psu"] // 4)
    weights = pd.DataFrame(design.with_replicates("jk1").replicate_weights).add_prefix("r")
    halves = [
        sb.Design(rows, "w", replicates=list(weights), replicate_type="jk1")
        for _, rows in plain.assign(w=people["w"]).join(weights).groupby("g")
    ]
    for one, other, cause in [
        (sb.Design(plain, "w"), sb.Design(plain.query("x > 0"), "w"), "agree in every column"),
        (sb.Design(plain, "w"), sb.Design(plain.sort_values("x"), "w"), "agree in every column"),
        (sb.Design(layered[::2], "w", "stratum", "psu"), design, "PSUs with the same labels"),
        (design, sb.Design(people[:500], "w"), "PSUs with the same labels"),
        (*halves, "replicate weights"),
    ]:
        with pytest.raises(sb.InputError, match=cause):
            notes(one, other)
    assert "independent" in notes(*(sb.Design(rows, "w") for _, rows in plain.groupby("g")))
    with pytest.raises(sb.InputError, match="all from one sample"):
        notes(design, design.subset("x > 0"), independent=True)


def test_results_of_one_design_stay_correlated_beside_an_independent_one(design):
    own = {"all": sb.mean("y", design), "some": sb.mean("y", design, domain="x > -1")}
    later = {"later": sb.mean("y", sb.Design(survey(2), "w", psu="psu"))}
    found = sb.together(own | later, independent=True).covariance().to_numpy()
    assert_allclose(found[:2, :2], sb.together(own).covariance())
    assert not found[2, :2].any()
