import numpy as np
import pandas as pd
import pytest

import svybayes as sb


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(["a", "b", "c"], 900), "psu": np.arange(900) // 15})
    y = (frame["kind"] == "b") + rng.normal(size=60)[frame["psu"]] + rng.logistic(size=900)
    frame = frame.assign(
        y=y, ill=1 * (y > 0), grade=np.digitize(y, [-1, 1]), w=rng.uniform(1, 3, 900)
    )
    return sb.Design(frame.assign(visits=rng.poisson(np.exp(y / 4))), "w", psu="psu")


CELLS = pd.DataFrame({"kind": [*"abcab"], "N": [50, 20, 30, 0, 40], "side": [*"eeeww"]})


@pytest.mark.parametrize(
    ("y", "family"), [("y", "gaussian"), ("ill", "bernoulli"), ("visits", "poisson")]
)
def test_a_saturated_model_gives_the_poststratified_mean(design, y, family):
    fit = sb.fit(f"{y} ~ kind", design, family=family, prior="flat")
    table = fit.poststratify(CELLS, counts="N", by="side")
    direct = sb.mean(y, design, by="kind")
    shares = np.array([[0.5, 0.2, 0.3], [0, 1, 0]])
    errors = np.sqrt(np.diag(shares @ direct.covariance().to_numpy() @ shares.T))
    np.testing.assert_allclose(table["design_se"], errors, rtol=1e-3)
    assert (np.abs(table["mean"] - shares @ direct.summary()["estimate"]) < 0.06 * errors).all()
    assert table[["side", "units"]].to_numpy().tolist() == [["e", 100], ["w", 40]]

    actual = fit.poststratify(CELLS, counts="N", by="side", finite=True)["design_se"]
    within = design.frame.groupby("kind")[y].agg("mean" if family == "poisson" else "var")
    np.testing.assert_allclose(actual, np.sqrt(errors**2 + shares @ within / [100, 40]), rtol=0.08)


def test_the_categories_of_an_outcome_add_up(design):
    table = sb.fit("grade ~ kind", design, family="ordinal").poststratify(
        CELLS, counts="N", by="side"
    )
    assert table["category"].tolist() == [0, 1, 2] * 2
    np.testing.assert_allclose(table.groupby("side")["mean"].sum(), 1, atol=0.005)


def test_levels_may_be_spelt_otherwise_and_empty_cells_may_be_unknown(design, tmp_path):
    fit = sb.fit("y ~ kind", design)
    other = pd.concat([CELLS, pd.DataFrame({"kind": ["z"], "N": 0})])
    other["kind"] = other["kind"].str.upper()
    assert fit.poststratify(other, counts="N").equals(fit.poststratify(CELLS, counts="N"))


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (CELLS.assign(kind="z"), {}, "not among its levels"),
        (CELLS.drop(columns="kind"), {}, "kind"),
        (CELLS, {"by": "sid"}, "Did you mean 'side'"),
        (CELLS.assign(N=[1, 1, 1, 0, 0]), {"by": "side", "counts": "N"}, "side w add up to 0"),
        (CELLS.assign(N=0.1), {"counts": "N", "finite": True}, "not shares"),
        (CELLS[:0], {}, "at least one row"),
    ],
)
def test_bad_cells_are_refused(design, cells, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.fit("y ~ kind", design).poststratify(cells, **options)


def test_quantiles_are_not_averaged(design):
    with pytest.raises(sb.InputError, match="no quantile of the population"):
        sb.fit("y ~ kind", design, family="quantile").poststratify(CELLS)


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_medians_and_relative_hazards_are_not_averaged(design, family):
    fit = sb.fit("Surv(exp(y), ill) ~ kind", design, family=family)
    with pytest.raises(sb.InputError, match="Average the curves"):
        fit.poststratify(CELLS, counts="N")


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_a_fraction_does_not_get_the_scatter_of_a_count(design, family):
    fit = sb.fit("I(w / 3) ~ kind", design, family=family)
    # The weighted mean of a uniform w on (1, 3) is E w² / E w = 13/6.
    assert fit.poststratify(CELLS, counts="N")["mean"][0] == pytest.approx(13 / 18, abs=0.02)
    with pytest.raises(sb.InputError, match="only its mean"):
        fit.poststratify(CELLS, counts="N", finite=True)


@pytest.mark.parametrize("share", [0.333, 0.3334, 33.3, 33.4])
def test_rounded_shares_are_not_units(fitted, share):
    cells = pd.DataFrame({"g": list("abc"), "x": 0.0, "share": share})
    with pytest.raises(sb.InputError, match="not shares or percentages"):
        fitted("bernoulli").poststratify(cells, counts="share", finite=True)
