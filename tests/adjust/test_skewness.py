"""Intervals are longer on the side to which the rows' or the PSUs' errors are skewed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb

ENDS = ["lower", "upper"]


def sides(row, centre="estimate"):
    return row[centre] - row["lower"], row["upper"] - row[centre]


def is_near(rate, nominal, count):
    """Tell whether a rate of errors is at most 2.5 Monte Carlo errors above the nominal one."""
    return rate <= nominal + 2.5 * np.sqrt(nominal * (1 - nominal) / count)


def small_group(y, size, **columns):
    frame = pd.DataFrame({"y": y, "few": (np.arange(len(y)) < size) * 1, "w": 1.0, **columns})
    return sb.Design(frame, "w")


@pytest.fixture(scope="module")
def rare_events():
    """Each of 600 samples has about 30 events in 15 strata of two PSUs, whose risks vary widely."""
    rng, (sample, psu, _) = np.random.default_rng(0), np.indices((600, 30, 40)).reshape(3, -1)
    rates = 0.025 * np.exp(1.5 * rng.normal(size=(600, 30)) - 1.125)
    y = rng.poisson(rates[sample, psu])
    frame = pd.DataFrame({"y": y, "sample": sample, "psu": psu, "h": psu // 2})
    frame["w"] = np.exp(0.5 * rng.normal(size=len(y)))
    return sb.Design(frame, "w", "h", "psu")


def test_means_of_rare_clustered_events_are_covered(rare_events):
    table = sb.mean("y", rare_events, by="sample").summary(0.9)
    assert is_near(np.mean((table["lower"] > 0.025) | (table["upper"] < 0.025)), 0.1, 600)
    plain = abs(table["estimate"] - 0.025) > stats.t.ppf(0.95, 15) * table["design_se"]
    assert plain.mean() > 0.18


def test_their_proportions_are_covered_unless_the_published_interval_is_asked_for(rare_events):
    truth = stats.norm.expect(lambda z: -np.expm1(-0.025 * np.exp(1.5 * z - 1.125)), lb=-9, ub=9)
    ours, published = (
        sb.proportion("y > 0", rare_events, by="sample", interval=kind).summary()
        for kind in ("adjusted", "korn_graubard")
    )
    assert is_near(np.mean((ours["lower"] > truth) | (ours["upper"] < truth)), 0.05, 600)
    assert_allclose(ours["lower"], published["lower"])
    longer = ours["upper"] > published["upper"] * (1 + 1e-9)
    assert longer.mean() > 0.5
    assert longer.equals(ours["note"].str.startswith("lengthened"))
    assert (published["note"] == "").all()


def test_a_fits_rate_reaches_further_up_when_a_few_psus_hold_the_events():
    psu, rng = np.repeat(np.arange(30), 100), np.random.default_rng(4)

    def row(y):
        design = sb.Design(pd.DataFrame({"y": y, "w": 1.0, "psu": psu}), "w", psu="psu")
        return sb.fit("y ~ 1", design, family="poisson").summary().iloc[0]

    below, above = sides(row(rng.poisson(np.where(psu < 3, 0.2, 0.003))))
    assert above > 1.4 * below
    below, above = sides(row((np.arange(len(psu)) % 37 == 0) * 1))  # as many, but spread out
    assert above <= 1.001 * below


def test_a_small_skewed_groups_test_keeps_its_size():
    rng, found = np.random.default_rng(1), []
    for _ in range(300):
        means = sb.mean("y", small_group(rng.lognormal(size=300), 18), by="few")
        row = means.contrast("few[1] - few[0]").iloc[0]
        plain = abs(row["estimate"]) > stats.t.ppf(0.975, row["effective_df"]) * row["design_se"]
        found.append([row["p_value"] < 0.05, plain])
    ours, plain = np.mean(found, axis=0)
    assert is_near(ours, 0.05, 300)
    assert not is_near(plain, 0.05, 300)


@pytest.mark.parametrize(("n", "others"), [(600, 0), (3000, 45), (150_000, 0)])
def test_the_rows_skewness_is_carried_to_a_small_group(n, others):
    """The larger cases keep only some directions, or only some rows."""
    rng, size = np.random.default_rng(2), 25
    columns = {f"x{j}": rng.normal(size=n) for j in range(others)}
    y = rng.exponential(size=n)
    design = small_group(y, size, **columns)
    fit = sb.fit(" + ".join(["y ~ few", *columns]), design, prior="flat")
    row = fit.contrast("few").iloc[0]

    X = np.column_stack([np.ones(n), np.arange(n) < size, *columns.values()])
    pulls = np.linalg.pinv(X)
    residuals = y - X @ (pulls @ y)
    skewness = stats.skew(residuals) * np.sum(pulls[1] ** 3) / np.sum(pulls[1] ** 2) ** 1.5
    expected = (
        2 * np.tanh((1.5 * skewness - 0.15) / 2) * stats.t.ppf(0.975, row["effective_df"]) / 3
    )
    below, above = sides(row)
    assert above / below - 1 == pytest.approx(expected, rel=0.03)


def test_every_route_gives_the_lengthened_interval_and_its_test(tmp_path):
    design = small_group(np.random.default_rng(3).lognormal(size=400), 20).assign(minus="-y")
    fit, means = sb.fit("y ~ few", design, prior="flat"), sb.mean("y", design, by="few")
    row = means.contrast("few[1] - few[0]").iloc[0]
    below, above = sides(row)
    assert above > 1.3 * below

    fit.save(tmp_path / "fit.zip")
    mirrored = sb.mean("minus", design, by="few").contrast("few[0] - few[1]")
    for table in (fit.contrast("few"), sb.load(tmp_path / "fit.zip").contrast("few"), mirrored):
        assert_allclose(table[ENDS].iloc[0], row[ENDS].astype(float), atol=0.01 * below)
    for end in row[ENDS]:
        assert means.contrast("few[1] - few[0]", against=end)["p_value"].item() == pytest.approx(
            0.05
        )
    assert fit.draws["few"].quantile(0.975) == pytest.approx(row["upper"], abs=0.15 * above)


def test_a_joint_test_allows_for_the_skew_of_the_group_that_drives_it():
    y = np.random.default_rng(5).lognormal(size=600)
    group = np.where(np.arange(600) < 15, "a", np.where(np.arange(600) % 2, "b", "c"))

    def p_value(shift):
        shifted = y - pd.Series(y).groupby(group).transform("mean") + shift * (group == "a")
        return sb.mean("y", small_group(shifted, 0, g=group), by="g").joint_test("g").p_value

    assert p_value(-1) > 3 * p_value(1)  # only a low mean comes with a low standard error


def test_symmetric_errors_leave_an_interval_symmetric():
    half = np.random.default_rng(6).standard_t(2, size=300)
    design = small_group(np.column_stack([half, -half]).ravel(), 16)
    below, above = sides(sb.fit("y ~ few", design).contrast("few").iloc[0])
    assert above == pytest.approx(below)


@pytest.mark.parametrize(("strata", "psus", "rows"), [(15, 2, 30), (10, 10, 10), (10, 6, 1)])
def test_skewed_differences_between_strata_are_no_error(strata, psus, rows):
    rng, (h, psu, _) = np.random.default_rng(7), np.indices((strata, psus, rows)).reshape(3, -1)
    levels = 5 * stats.lognorm.ppf((np.arange(strata) + 0.5) / strata, 1)
    y = levels[h] + 0.5 * rng.normal(size=(strata, psus))[h, psu] + rng.normal(size=len(h))
    frame = pd.DataFrame({"y": y, "h": h, "psu": h * psus + psu, "w": 1.0})
    below, above = sides(sb.mean("y", sb.Design(frame, "w", "h", "psu")).summary().iloc[0])
    assert above == pytest.approx(below)


@pytest.mark.parametrize(
    ("rows", "psus", "replicated"), [(12_000, 120, True), (16_000, 1600, False)]
)
def test_a_large_samples_mean_keeps_the_skew_that_its_regression_has(rows, psus, replicated):
    rng, psu = np.random.default_rng(0), np.arange(rows) % psus
    effects = 0.25 * stats.lognorm(0.8).ppf((rng.permutation(psus) + 0.5) / psus)
    y = effects[psu] + rng.normal(size=rows)
    frame = pd.DataFrame({"w": 1.0, "psu": psu, "stratum": psu // 2, "y": y})
    design = sb.Design(frame, "w", "stratum", "psu")
    design = design.with_replicates("fay") if replicated else design
    mean, fit = (each.summary().iloc[0] for each in (sb.mean("y", design), sb.fit("y ~ 1", design)))
    assert_allclose(sides(mean), sides(fit), rtol=0.02)
    assert mean["effective_df"] == pytest.approx(fit["effective_df"], rel=0.02)
