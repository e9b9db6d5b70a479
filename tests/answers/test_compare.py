"""compare, against refits that really leave out each PSU."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import svybayes as sb

NOISE = ["z0", "z1", "z2", "z3", "z4"]


def clustered(rng, psus):
    psu = np.repeat(np.arange(psus), 20)
    x = rng.normal(size=len(psu))
    y = 0.5 * x + 0.5 * rng.normal(size=psus)[psu] + rng.normal(size=len(psu))
    frame = pd.DataFrame(rng.normal(size=(psus, 5))[psu], columns=NOISE)
    return frame.assign(x=x, y=y, w=rng.uniform(1, 3, len(psu)), psu=psu)


def fits_of(frame):
    design = sb.Design(frame, "w", psu="psu")
    formulas = {"noise": "y ~ x + " + " + ".join(NOISE), "true": "y ~ x"}
    return {name: sb.fit(formula, design) for name, formula in formulas.items()}


def left_out(frame, columns):
    X, y, w = np.c_[np.ones(len(frame)), frame[columns]], frame["y"].values, frame["w"].values
    densities = np.empty(len(frame))
    for rows in frame.groupby("psu").indices.values():
        kept = np.where(np.isin(np.arange(len(w)), rows), 0, w)
        residuals = y - X @ np.linalg.solve(X.T * kept @ X, X.T * kept @ y)
        sigma = np.sqrt(np.average(residuals**2, weights=kept))
        densities[rows] = stats.norm.logpdf(residuals[rows], 0, sigma)
    return densities * w / w.mean()


def test_agrees_with_leaving_out_each_psu():
    frame = clustered(np.random.default_rng(0), 150)
    table = sb.compare(fits_of(frame)).set_index("model")
    exact = {"true": left_out(frame, ["x"]), "noise": left_out(frame, ["x", *NOISE])}
    for name, densities in exact.items():
        assert abs(table.loc[name, "elpd"] - densities.sum()) < 0.06 * table.loc[name, "optimism"]
    totals = np.bincount(frame["psu"], exact["noise"] - exact["true"])
    assert table["design_se"].max() == pytest.approx(totals.std() * np.sqrt(150), rel=0.15)
    assert table["elpd"].is_monotonic_decreasing


def test_does_not_favour_noise_as_leaving_out_rows_does():
    rng, by_psus, by_rows = np.random.default_rng(1), [], []
    for _ in range(40):
        table = sb.compare(fits_of(clustered(rng, 40))).set_index("model")
        by_psus.append(table.index[0] == "noise")
        fitted = table["elpd"] + table["optimism"]
        by_rows.append(fitted["noise"] - fitted["true"] > len(NOISE))  # Akaike's rule
    # Even with independent rows, Akaike's rule takes five noise terms 7.5% of the time.
    assert np.mean(by_psus) < 0.3 < 0.65 < np.mean(by_rows)


def test_families_of_one_measure_are_on_one_scale(frame, design_of):
    design, w = design_of(frame), frame["w"] / frame["w"].mean()
    for outcome, families in [("count", "poisson negative_binomial"), ("cost", "gaussian gamma")]:
        fits = {name: sb.fit(f"{outcome} ~ 1", design, family=name) for name in families.split()}
        table, y = sb.compare(fits).set_index("model"), frame[outcome]
        mean = np.average(y, weights=w)
        for name, fit in fits.items():
            s = fit.summary()["mean"].iloc[-1]
            exact = {
                "poisson": stats.poisson(mean).logpmf,
                "negative_binomial": stats.nbinom(s**-2, 1 / (1 + mean * s**2)).logpmf,
                "gaussian": stats.norm(mean, s).logpdf,
                "gamma": stats.gamma(s**-2, scale=mean * s**2).logpdf,
            }[name]
            fitted = table.loc[name, ["elpd", "optimism"]].sum()
            assert fitted == pytest.approx(w @ exact(y), abs=0.1)


def test_cox_models_against_the_partial_likelihood_by_hand(frame, design_of):
    w, time, died = (frame[name].to_numpy(float) for name in ("w", "cost", "event"))
    fits = {x: sb.fit(f"Surv(cost, event) ~ {x}", design_of(frame), family="cox") for x in "xz"}
    etas = {x: frame[x].to_numpy() * fit.summary()["mean"][0] for x, fit in fits.items()}
    at_risk = time >= time[:, None]

    def gap(w):
        a, b = ((w * died) @ (eta - np.log(at_risk @ (w * np.exp(eta)))) for eta in etas.values())
        return (a - b) / w.mean()

    table = sb.compare(fits).set_index("model")
    fitted = table["elpd"] + table["optimism"]
    assert fitted["x"] - fitted["z"] == pytest.approx(gap(w))
    sign = (-1.0) ** frame["psu"].to_numpy()
    steps = [w * (1 + 1e-4 * sign * (frame["stratum"] == h).to_numpy()) for h in range(20)]
    se = np.linalg.norm([gap(step) - gap(w) for step in steps]) / 1e-4
    assert table["design_se"].max() == pytest.approx(se, rel=1e-3)


def test_a_term_for_each_psu_is_charged_for(frame, design_of):
    design = design_of(frame)
    fits = {"psus": sb.fit("y ~ x + C(psu)", design), "none": sb.fit("y ~ x", design)}
    optimism = sb.compare(fits).set_index("model")["optimism"]
    assert optimism["psus"] - optimism["none"] > 30  # at least about 1 for each of 39 terms


def test_imputations_are_pooled(frame, design_of):
    design = design_of(frame.assign(x=frame["x"].mask(frame.index % 4 == 0)))
    completed, small = sb.impute(design, ["y", "x"], 3), sb.fit("y ~ g", design)
    each = [sb.compare({"x": sb.fit("y ~ x", one), "g": small}).iloc[1] for one in completed]
    pooled = sb.compare({"x": sb.fit("y ~ x", completed), "g": small}).iloc[1]
    differences, errors = (np.array([row[k] for row in each]) for k in ("difference", "design_se"))
    assert pooled["difference"] == pytest.approx(differences.mean())
    total = np.mean(errors**2) + 4 / 3 * differences.var(ddof=1)
    assert pooled["design_se"] ** 2 == pytest.approx(total)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("count ~ x", {"domain": "z > 1.1"}, "different rows"),
        ("log1p(count) ~ x", {}, "two scales"),
        ("count ~ x", {"family": "poisson"}, "not on one scale"),
    ],
)
def test_refusals(frame, design_of, formula, options, message):
    design = design_of(frame)
    with pytest.raises(sb.InputError, match=message):
        sb.compare({"a": sb.fit("count ~ x", design), "b": sb.fit(formula, design, **options)})


def test_a_design_is_known_by_its_variances():
    frame = clustered(np.random.default_rng(0), 12).assign(N=20)
    design = sb.Design(frame, "w", psu="psu")
    fit, finite = sb.fit("y ~ x", design), sb.Design(frame, "w", psu="psu", fpc="N")
    with pytest.raises(sb.InputError, match="different designs"):
        sb.compare({"a": fit, "b": sb.fit("y ~ x", finite)})
    scaled = sb.Design(frame.assign(w=1e6 * frame["w"]), "w", psu="psu")
    table = sb.compare({"a": fit, "b": sb.fit("y ~ x", scaled)})
    assert table["difference"][1] == pytest.approx(0, abs=1e-6)
