"""Figures from R 4.5.3 with `survey` 4.5."""

import pytest
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb

US_2000 = {"RIDAGEYR": sb.us_standard_2000([20, 40, 60])}
TYPES = {"stype": {"E": 4421, "H": 755, "M": 1018}}


def agree(table, *expected):
    estimates, errors = zip(*expected, strict=True)
    assert_allclose(table["estimate"], estimates, rtol=1e-6)
    assert_allclose(table["design_se"], errors, rtol=1e-5)


@pytest.mark.parametrize("estimate", [sb.mean, sb.proportion])
def test_obesity(adults, estimate):
    agree(estimate("BMXBMI >= 30", adults).summary(), (0.3976981, 0.015662321))
    agree(estimate("obese", adults, standardise=US_2000).summary(), (0.3955805, 0.01648587))
    by_sex = estimate("obese", adults, by="sex")
    agree(by_sex.summary(), (0.37961525, 0.021935967), (0.41472083, 0.015391298))
    assert_allclose(by_sex.summary()["deff"], [5.27551743, 2.68681518])
    assert by_sex.summary()[["n", "df"]].to_numpy().tolist() == [[2583, 15], [2754, 15]]
    both = {"difference": "Men - Women", "ratio": lambda p: p["sex[Men]"] / p["sex[Women]"]}
    agree(by_sex.contrast(both), (-0.0351055845, 0.0210004152), (0.915351287, 0.0497715106))
    adjusted = estimate("obese", adults, by="sex", standardise=US_2000).summary()
    agree(adjusted, (0.378864008, 0.0226791736), (0.410994660, 0.0157354270))


def test_totals_and_levels(adults):
    agree(sb.total("obese", adults).summary(), (91061302, 5821676.1))
    shares = (0.354536697, 0.0135380933), (0.363636524, 0.0119232991), (0.281826778, 0.0149384375)
    agree(sb.proportion("band", adults).summary(), *shares)


def test_intervals(adults):
    def limits(estimates):
        return estimates.summary()[["estimate", "lower", "upper"]]

    oldest = sb.proportion("obese", adults, domain="RIDRETH3 == 6 and RIDAGEYR >= 70")
    assert_allclose(limits(oldest), [[0.12346253, 0.052360496, 0.23484866]], rtol=1e-6)
    logit = sb.proportion("obese", adults, interval="logit")
    assert_allclose(limits(logit), [[0.3976981, 0.364836356, 0.431508899]], rtol=1e-6)
    quantiles = sb.quantile("BMXBMI", adults, [0.25, 0.5, 0.9])
    assert_allclose(limits(quantiles), [[24.4, 24, 24.9], [28.3, 27.6, 29], [38.4, 37.7, 39.3]])


def test_rao_scott(adults):
    found = sb.crosstab("obese", "RIDRETH3", adults).test()
    assert_allclose(found, [[31.529438, 3.2594287, 48.891431, 6.4635584e-12]], rtol=1e-6)
    sparse = sb.crosstab("band", "RIDRETH3", adults, domain="BMXBMI > 45").test()
    assert_allclose(sparse.iloc[0, :3], [4.04460875, 3.98449065, 59.7673598])


def test_table_one(adults):
    table = sb.table_one(["RIDAGEYR", "sex", "INDFMPIR"], adults, by="obese", median="INDFMPIR")
    first = table.data.groupby("variable").first()
    assert first.loc["RIDAGEYR", "sd"] == pytest.approx(17.1178754)
    assert first.loc["sex", "p_value"] == pytest.approx(0.118449288)
    # svyttest and svyranktest give t = 2.072 and -1.979. Ours are corrected for few PSUs.
    ages = sb.mean("RIDAGEYR", adults, by="obese")
    gap = ages.contrast(f"{ages.terms[1]} - {ages.terms[0]}").iloc[0]
    assert gap["estimate"] / gap["design_se"] == pytest.approx(2.072, abs=5e-4)
    assert first.loc["RIDAGEYR", "p_value"] == pytest.approx(gap["p_value"])
    assert 2 * stats.t.sf(1.979, 15) < first.loc["INDFMPIR", "p_value"] < 2 * stats.t.sf(1.979, 10)


def test_replicate_weights(data_file):
    people = sb.read_table(data_file("phsample.RData"), table="dpus")
    design = sb.Design(people, "PWGTP", replicates="PWGTP[0-9]+", replicate_type="sdr")
    totals = (318732, 8441.5024), (326837, 9267.9635)
    agree(sb.total("C(SEX)", design).summary(), *totals)
    agree(sb.total("1", design, by="SEX").summary(), *totals)
    agree(
        sb.ratio("WAGP", "PINCP", design, domain="AGEP >= 18").summary(), (0.74083392, 0.01081783)
    )
    hours = sb.quantile("WKHP", design).summary().iloc[0]
    assert (hours["estimate"], hours["note"][:26]) == (40, "many rows share this value")


def test_plausible_values(data_file):
    pupils = sb.read_table(data_file("data.pisaNLD.rda"))
    design = sb.Design(pupils, "W_FSTUWT", replicates="W_FSTR", replicate_type="fay", fay_rho=0.5)
    values = {"maths": [f"PV{i}MATH" for i in range(1, 6)]}
    agree(sb.mean("maths", design, plausible_values=values).summary(), (537.82328, 3.130174))


def test_a_lonely_psu(data_file):
    men = sb.read_table(data_file("ZZMR61FL.DTA"), labels=False, columns=["mv0*", "mv614"])
    design = sb.Design(men, "mv005", "mv022", "mv021", lonely_psu="adjust")
    agree(sb.mean("mv614", design, domain="mv614 < 7").summary(), (4.3785244, 0.072418593))


@pytest.fixture(scope="module")
def schools(data_file):
    frame = sb.read_table(data_file("api.rda"), table="apiclus1")
    return sb.Design(frame, "pw", psu="dnum", fpc="fpc")


@pytest.fixture(scope="module")
def raked(schools):
    return schools.calibrate(TYPES | {"sch.wide": {"No": 1072, "Yes": 5122}})


def test_calibration(schools, raked):
    agree(sb.mean("api00", schools.calibrate(TYPES)).summary(), (642.31079, 23.920486))
    linear = schools.calibrate(TYPES | {"api99": 3914069}, "linear")
    agree(sb.mean("api00", linear).summary(), (665.30907, 3.4417531))
    agree(sb.mean("api00", raked).summary(), (641.23032, 23.703617))
    by_awards = sb.mean("api00", raked, by="awards").summary()
    agree(by_awards, (622.98036, 30.38792), (650.57872, 21.502395))


def test_a_fit_of_a_calibrated_design_is_saved_with_it(schools, raked, tmp_path):
    fit = sb.fit("api00 ~ ell + meals", raked)
    found, errors = fit.summary()[:3], [18.975834, 0.29415054, 0.32866235]
    assert_allclose(found["design_se"], errors, rtol=0.01)
    assert_allclose((found["mean"] - [807.89298, -0.38504111, -3.145211]) / errors, 0, atol=0.1)
    fit.save(tmp_path / "fit.zip")
    for design in (raked, schools):
        assert sb.load(tmp_path / "fit.zip", design).means().equals(fit.means())
