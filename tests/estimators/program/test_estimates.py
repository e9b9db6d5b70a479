"""A user's program against the built-in family, R's values and closed forms."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb
from svybayes.engine.programs import STAN_FOLDER

QUIET = {"cores": 1, "progress": False}
QUICK = {"chains": 2, "draws": 700}  # where the ends of intervals are not what is tested


def assert_agrees(own, built_in):
    own, built_in = own.summary().iloc[:2], built_in.summary()
    assert own["design_se"].to_numpy() == pytest.approx(built_in["design_se"], rel=0.01)
    assert own["df"].tolist() == built_in["df"].tolist()
    for column in ("mean", "lower", "upper"):
        assert np.all(np.abs(own[column] - built_in[column]) < 0.1 * built_in["sd"])


def test_logistic_program_matches_the_family(logistic, fitted):
    assert isinstance(fitted, sb.Fit)
    assert fitted.terms == ["beta[1]", "beta[2]", "odds_ratio"]
    prior = dict.fromkeys(["Intercept", "age"], sb.Normal(0, 10))  # the program's own
    assert_agrees(fitted, sb.fit("y ~ age", logistic.design, family="bernoulli", prior=prior))


@pytest.mark.parametrize("as_function", [True, False])
def test_domain_stays_in_the_design(logistic, as_function):
    data = logistic.data if as_function else logistic.data(logistic.frame)
    domain = "age > 45 and psu != 3"
    built_in = sb.fit(
        "y ~ age", logistic.design, family="bernoulli", prior="flat", domain=domain, **QUIET
    )
    own = logistic.fit(data, domain=domain)
    assert own.rows == built_in.rows
    assert_agrees(own, built_in)


def test_imputations_are_pooled(logistic):
    rng = np.random.default_rng(2)
    frames = [logistic.frame.assign(age=lambda f: f["age"] + rng.normal(0, 5, 600)) for _ in "abc"]
    designs = list(map(logistic.design_of, frames))
    own, built_in = (
        logistic.fit(design=designs, **QUICK),
        sb.fit("y ~ age", designs, family="bernoulli"),
    )
    expected = built_in.summary()["design_se"]
    assert own.summary()["design_se"][:2].to_numpy() == pytest.approx(expected, rel=0.01)


def test_units_of_a_predictor_do_not_matter(logistic, fitted):
    design = logistic.design_of(logistic.frame.assign(age=logistic.frame["age"] * 1e4))
    scaled = logistic.fit(design=design, **QUICK).summary()["design_se"][:2] * [1, 1e4]
    assert scaled.to_numpy() == pytest.approx(fitted.summary()["design_se"][:2], rel=1e-3)


@pytest.mark.parametrize(
    "rows", [lambda f: f["psu"] == 7, lambda f: (f["y"] == 0) & (f.index % 40 == 0)]
)
def test_single_psu_or_separation_is_never_precise(logistic, rows):
    frame = logistic.frame.assign(odd=lambda f: rows(f) * 1.0)
    data = partial(logistic.data, columns=["age", "odd"])
    table = logistic.fit(data, logistic.design_of(frame), report="beta", **QUICK).summary()
    assert table["design_se"][:2].notna().all()
    odd = table.iloc[2]
    assert odd["note"].startswith("not estimable") or odd["sd"] > 0.9 * odd["unadjusted_sd"]


def test_simplex_of_school_types_matches_r(data_file, tmp_path):
    frame = sb.read_table(data_file("api.rda"), table="apiclus1")
    design = sb.Design(frame, weights="pw", psu="dnum", fpc="fpc")
    data = {"N": len(frame), "K": 3, "y": frame["stype"].cat.codes + 1}
    fit = sb.fit_stan(STAN_FOLDER / "examples" / "shares.stan", data, design, **QUIET)
    table = fit.summary().set_index("term").loc[["p[1]", "p[2]", "p[3]"]]
    # The linearised errors of a mean. R's jackknife gives 0.051, 0.028 and 0.033.
    shares = pd.get_dummies(frame["stype"]).to_numpy(float)
    residuals = (shares - shares.mean(axis=0)) / frame["pw"].sum()
    linearised = np.sqrt(np.diag(design.total_variance(residuals, np.arange(len(frame)))))
    assert table["design_se"].to_numpy() == pytest.approx(linearised, rel=0.03)
    assert table["mean"].to_numpy() == pytest.approx([0.787, 0.077, 0.137], abs=0.01)
    assert table["sd"].to_numpy() == pytest.approx([0.051, 0.028, 0.033], rel=0.2)
    draws = fit.draws[table.index]
    assert (draws > 0).all(axis=None)
    assert draws.sum(axis=1).to_numpy() == pytest.approx(1)
    assert fit.draws["diversity"].to_numpy() == pytest.approx(1 - (draws**2).sum(axis=1))
    assert sb.model_table(fit).data["p_value"].isna().all()  # no share can be zero
    assert (
        fit.to_arviz()["posterior"]["p"].sel(p_dim_0=2).to_numpy().ravel() == draws["p[2]"]
    ).all()
    fit.save(tmp_path / "fit.zip")
    pd.testing.assert_frame_equal(sb.load(tmp_path / "fit.zip").draws, fit.draws)


@pytest.mark.parametrize("copies", [1, 4])
def test_a_rare_share_has_its_beta_posterior_however_often_rows_are_copied(copies, tmp_path):
    people = pd.DataFrame({"y": np.repeat([1, 2], [398, 2]), "w": 1.0})
    frame = people.loc[people.index.repeat(copies)].reset_index(names="person")
    data = {"N": len(frame), "K": 2, "y": frame["y"]}
    design = sb.Design(frame, "w", psu="person")
    fit = sb.fit_stan(STAN_FOLDER / "examples" / "shares.stan", data, design, **QUIET)
    row, exact = fit.summary().set_index("term").loc["p[2]"], stats.beta(2.5, 398.5)
    assert row["mean"] == pytest.approx(exact.mean(), abs=0.1 * exact.std())
    assert row["lower"] == pytest.approx(exact.ppf(0.025), abs=0.05 * exact.std())
    # The long tail's end has a Monte Carlo error of its own, beside the 0.15 sd that is allowed.
    assert row["upper"] == pytest.approx(exact.ppf(0.975), abs=0.15 * exact.std() + 3 * row["mcse"])
    assert "run on to" in fit.describe()["Draws"]
    assert len(fit.draws) == 4000
    fit.save(tmp_path / "fit.zip")
    pd.testing.assert_frame_equal(sb.load(tmp_path / "fit.zip").summary(), fit.summary())


def bivariate(frame, groups=None, centred=False, prior_sd=1e4, seed=1, draws=1000, **design):
    data = {"N": len(frame), "y": frame[["a", "b"]], "G": 0, "group": np.ones(len(frame))}
    data |= {"centred": int(centred), "prior_sd": prior_sd}
    if groups is not None:
        data |= {"G": groups.max() + 1, "group": groups + 1}
    program = Path(__file__).with_name("bivariate.stan")
    return sb.fit_stan(
        program,
        data,
        sb.Design(frame, weights="w", **design),
        chains=2,
        draws=draws,
        seed=seed,
        **QUIET,
    )


def test_correlation_has_its_influence_function_error():
    rng = np.random.default_rng(3)
    psu = np.repeat(np.arange(100), 10)
    a, b = (rng.normal(size=(2, 1000)) + rng.normal(size=(2, 100))[:, psu]) * [[1], [50]]
    frame = pd.DataFrame({"a": a, "b": b + 40 * a, "psu": psu, "w": rng.gamma(5, size=1000)})
    fit = bivariate(frame, psu="psu")

    share = (frame["w"] / frame["w"].sum()).to_numpy()
    z = frame[["a", "b"]].to_numpy() - share @ frame[["a", "b"]].to_numpy()
    z /= np.sqrt(share @ z**2)
    rho = share @ z.prod(axis=1)
    totals = np.bincount(psu, share * (z.prod(axis=1) - rho * np.sum(z**2, axis=1) / 2))
    row = fit.summary().set_index("term").loc["Omega[1,2]"]
    assert row["design_se"] == pytest.approx(10 * totals.std(ddof=1), rel=0.01)
    assert row["mean"] == pytest.approx(rho, abs=0.2 * row["sd"])
    assert "Omega[1,1]" not in fit.terms


def copied_rows(groups, rng):
    """Rows that each appear three times, so that the model counts every one thrice."""
    a = rng.normal(size=len(groups)) + rng.normal(0, 0.7, groups.max() + 1)[groups]
    frame = pd.DataFrame({"a": a, "b": rng.normal(size=len(a)), "group": groups, "w": 1.0})
    return frame.loc[frame.index.repeat(3)].reset_index(names="person")


def test_group_effects_within_psus_are_averaged_out():
    frame = copied_rows(np.repeat(np.arange(40), 2), np.random.default_rng(4))
    fit = bivariate(frame, frame["group"], psu="group")
    # Balanced groups make each mean the mean of the groups' means. H⁻¹ comes from draws with
    # ESS ≥ 400, and V is quadratic in it, so a standard error is good to 7%; allow thrice that.
    expected = frame.groupby("group")[["a", "b"]].mean().sem()
    table = fit.summary().set_index("term")
    assert table["design_se"][["mu[1]", "mu[2]"]].to_numpy() == pytest.approx(expected, rel=0.21)
    assert table["deff"]["mu[2]"] > 1.8
    assert "z (particular to rows or PSUs), effect (particular" in fit.notes[-1]
    effects, tau = fit.variable("effect"), fit.draws["tau[1]"]
    assert effects["effect[9]"].to_numpy() == pytest.approx(tau * fit.variable("z")["z[9]"])


def test_group_effects_that_cross_psus_are_adjusted():
    frame = copied_rows(np.tile(np.arange(8), 12), np.random.default_rng(5))
    table = bivariate(frame, frame["group"], psu="person").summary().set_index("term")
    expected = frame.groupby("person")["b"].mean().sem()
    assert table["design_se"]["mu[2]"] == pytest.approx(expected, rel=0.21)
    # The spread between groups is the prior's to judge, and must not be narrowed.
    assert table["sd"]["mu[1]"] > 0.85 * table["unadjusted_sd"]["mu[1]"]
    assert table.loc["effect[1]":"effect[8]", "design_se"].notna().all()


@pytest.mark.parametrize(("deff", "tightness"), [(0.01, 0.2), (0.01, 5), (1, 5), (100, 1)])
def test_a_prior_is_weighed_against_the_design(deff, tightness):
    rng, psu = (
        np.random.default_rng(6),
        np.repeat(np.arange(50 if deff > 1 else 200), 100 if deff > 1 else 2),
    )
    b = 3 + rng.normal(size=200)[psu] * (deff > 1) + rng.normal(size=len(psu)) * (deff <= 1)
    if deff < 1:  # the rows of a PSU all but cancel
        b[::2] = 6 - b[1::2] + rng.normal(0, 0.14, 200)
    frame = pd.DataFrame({"a": rng.normal(size=len(psu)), "b": b, "psu": psu, "w": 1.0})
    se = frame.groupby("psu")["b"].mean().sem()
    frame["b"] += 3 * se - b.mean()
    table = (
        bivariate(frame, prior_sd=se / tightness, draws=500, psu="psu").summary().set_index("term")
    )
    sd = se / np.sqrt(1 + tightness**2)
    assert table["mean"]["mu[2]"] == pytest.approx(3 * se / (1 + tightness**2), abs=0.1 * sd)
    assert table["sd"]["mu[2]"] == pytest.approx(sd, rel=0.05)


def test_a_case_control_sample_has_the_flat_priors_answer(logistic):
    rng = np.random.default_rng(7)
    y = np.repeat([1, 0], 300)
    frame = pd.DataFrame({"y": y, "age": rng.normal(0.7 * y), "w": np.where(y, 1, 50)})
    design = sb.Design(frame, "w", strata="y")
    assert_agrees(
        logistic.fit(design=design), sb.fit("y ~ age", design, family="bernoulli", prior="flat")
    )


def test_the_seed_hardly_moves_an_interval_and_tests_agree_with_them(logistic, fitted):
    table, other = fitted.summary(), logistic.fit(seed=2).summary()
    for end in ("lower", "upper"):
        assert (abs(table[end] - other[end]) < 0.03 * table["sd"]).all()
        assert (table["mcse"] < 0.03 * table["sd"]).all()
        assert table[end][2] == pytest.approx(np.exp(table[end][1]), rel=1e-5)
        p_value = fitted.joint_test(f"odds_ratio - {table[end][2]}").p_value
        assert p_value == pytest.approx(0.05, rel=1e-3)


def test_hyperparameters_are_adjusted_in_either_form():
    rng, group = np.random.default_rng(8), np.repeat(np.arange(150), 4)
    psu = group // 5
    a = rng.normal(size=30)[psu] + rng.normal(0, 0.3, 150)[group] + rng.normal(0, 0.7, 600)
    frame = pd.DataFrame({"a": a, "b": rng.normal(size=600), "psu": psu, "w": 1.0})

    def between_groups(rows):
        by_group = rows.groupby(rows.index // 4)["a"]
        return np.sqrt(by_group.mean().var(ddof=0) - by_group.var().mean() / 4)

    jackknife = np.sqrt(29 * np.var([between_groups(frame[psu != p]) for p in range(30)]))
    first, second = (
        bivariate(frame, group, centred, seed=1 + centred, draws=700, psu="psu")
        .summary()
        .set_index("term")
        for centred in (False, True)
    )
    assert second["design_se"]["tau[1]"] == pytest.approx(jackknife, rel=0.08)
    assert second["design_se"]["mu[1]"] == pytest.approx(
        frame.groupby("psu")["a"].mean().sem(), rel=0.02
    )
    assert second["effective_df"]["mu[1]"] > 25  # the PSUs are alike
    for end in ("lower", "upper"):
        assert (abs(first[end] - second[end]) < 4 * np.hypot(first["mcse"], second["mcse"])).all()
