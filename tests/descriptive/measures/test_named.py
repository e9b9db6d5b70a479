"""The named measures against their plain definitions, differentiated numerically by the weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import svybayes as sb


def held(y, w, p):
    order = np.argsort(y)
    people, amounts = (np.append(0, np.cumsum(x[order])) / x.sum() for x in (w, w * y))
    return np.interp(p, people, amounts)


def mean(y, w):
    return np.average(y, weights=w)


def concentration(y, rank, w):
    fractional = ((rank[:, None] > rank) + (rank[:, None] == rank) / 2) @ w / w.sum()
    return 2 * np.cov(y, fractional, aweights=w, ddof=0)[0, 1] / mean(y, w)


INEQUALITY = {
    "gini": lambda y, w: w @ abs(y[:, None] - y) @ w / (2 * w.sum() * (w @ y)),
    "quintile_share": lambda y, w: (1 - held(y, w, 0.8)) / held(y, w, 0.2),
    "palma": lambda y, w: (1 - held(y, w, 0.9)) / held(y, w, 0.4),
    "share(0.5, 0.9)": lambda y, w: held(y, w, 0.9) - held(y, w, 0.5),
    "theil": lambda y, w: mean(y * np.log(y / mean(y, w)), w) / mean(y, w),
    "mean_log_deviation": lambda y, w: np.log(mean(y, w) / stats.gmean(y, weights=w)),
    "atkinson(0.5)": lambda y, w: 1 - stats.pmean(y, 0.5, weights=w) / mean(y, w),
    "atkinson(1)": lambda y, w: 1 - stats.gmean(y, weights=w) / mean(y, w),
    "atkinson(2)": lambda y, w: 1 - stats.hmean(y, weights=w) / mean(y, w),
}


def assert_linearises(estimates, definition, frame):
    """Check estimates and their covariance, by moving each PSU's weights a little."""
    w, psu, step = frame["w"].to_numpy(), frame["psu"].to_numpy(), 1e-6
    moved = [[definition(w * (1 + s * (psu == k))) for k in range(18)] for s in (step, -step)]
    totals = (np.subtract(*moved) / (2 * step)).reshape(6, 3, -1)
    deviations = (totals - totals.mean(axis=1, keepdims=True)).reshape(18, -1)
    assert_allclose(estimates.summary()["estimate"], definition(w), rtol=1e-9)
    assert_allclose(estimates.covariance(), 1.5 * deviations.T @ deviations, rtol=1e-4, atol=1e-10)


def test_inequality_by_group(homes, households):
    y, groups = households["income"].to_numpy(), [households["sex"] == x for x in "FM"]

    def definition(w):
        return [index(y[rows], w[rows]) for index in INEQUALITY.values() for rows in groups]

    found = sb.inequality("income", homes, list(INEQUALITY), by="sex")
    assert_linearises(found, definition, households)
    table = found.summary()
    assert table["variable"].iloc[[0, -1]].tolist() == ["gini(income)", "atkinson(income, 2)"]
    assert (table["lower"] > 0).all()
    difference = found.contrast("gini(income):sex[M] - gini(income):sex[F]")["estimate"][0]
    assert difference == pytest.approx(table["estimate"][1] - table["estimate"][0])


def test_the_lorenz_curve(homes, households):
    y, found = households["income"].to_numpy(), sb.inequality("income", homes, "lorenz")
    assert_linearises(found, lambda w: held(y, w, np.arange(1, 10) / 10), households)
    assert_allclose(found.summary()["population_share"], np.arange(1, 10) / 10)


@pytest.mark.parametrize("rank_by", ["income", "wealth"])
def test_the_concentration_index_with_tied_ranks(rank_by, homes, households):
    y, rank = households["visits"].to_numpy(), households[rank_by].rank(method="dense").to_numpy()
    found = sb.inequality("visits", homes, "concentration", rank_by=rank_by)
    assert_linearises(found, lambda w: [concentration(y, rank, w)], households)
    assert found.summary()["upper"][0] < 0


def test_spreads_and_correlations(homes, households):
    names, n = ["income", "visits", "age"], len(households)

    def moments(w):
        return np.cov(households[names].T, aweights=w, ddof=0) * n / (n - 1)

    def correlations(w):
        spreads = np.sqrt(np.diag(moments(w)))
        return (moments(w) / np.outer(spreads, spreads))[np.triu_indices(3, 1)]

    assert_linearises(sb.sd(names, homes), lambda w: np.sqrt(np.diag(moments(w))), households)
    found = sb.correlation(names, homes)
    assert_linearises(found, correlations, households)
    assert found.contrast("cor(income, age) - cor(income, visits)")["p_value"][0] < 0.01


def test_poverty_at_each_rows_own_line(homes, households):
    y, line = households["income"].to_numpy(), np.where(households["age"] < 18, 12, 16)

    def definition(w):
        return [mean((y < line) * (1 - y / line) ** order, w) for order in range(3)]

    found = sb.poverty("income", homes, ["rate", "gap", "severity"], line="where(age < 18, 12, 16)")
    assert_linearises(found, definition, households)


@pytest.mark.parametrize("line", [0.5, 15])
def test_a_poverty_rate_at_a_fixed_line_is_a_proportion(line, homes):
    shown = ["estimate", "design_se", "lower", "upper", "df", "deff", "count", "n"]
    for design in (homes, homes.with_replicates("jkn")):
        rate = sb.poverty("income", design, line=line, by="sex").summary()
        share = sb.proportion(f"income < {line}", design, by="sex").summary()
        assert_allclose(rate[shown], share[shown], rtol=1e-9)


def test_a_relative_lines_error_is_that_of_a_lognormal_population():
    """The rows lie at the population's quantiles, so the errors should be its asymptotic ones."""
    n, population = 40_000, stats.lognorm(0.7)
    y = population.ppf((np.arange(n) + 0.5) / n)
    design = sb.Design(pd.DataFrame({"y": y, "w": 1.0, "g": np.arange(n) % 2}), "w")
    on_line = 0.6 * (0.5 - (y <= 1)) / population.pdf(1)

    def gap(line, order):
        return population.expect(lambda x: (1 - x / line) ** order, lb=0, ub=line)

    found = sb.poverty("y", design, ["rate", "gap", "severity", "line"], relative=0.6, by="g")
    table, own = found.summary(), 2 * (np.arange(n) % 2 == 0)
    for order in range(3):
        slope = (gap(0.601, order) - gap(0.599, order)) / 0.002
        fixed = own * ((y < 0.6) * (1 - y / 0.6) ** order - gap(0.6, order))
        assert table["estimate"][2 * order] == pytest.approx(gap(0.6, order), rel=2e-3)
        error = np.std(fixed + slope * on_line) / n**0.5
        assert table["design_se"][2 * order] == pytest.approx(error, rel=0.01)
    assert table["design_se"][6] == pytest.approx(on_line.std() / n**0.5, rel=0.01)
    assert table["n"].tolist() == [n // 2] * 8


def test_whose_median_sets_the_line_is_never_guessed(homes):
    def rates(**options):
        found = sb.poverty("income", homes, relative=0.6, **options).summary()
        return found[["estimate", "design_se", "lower", "upper", "n"]].to_numpy()

    with pytest.raises(sb.InputError, match="whose median sets the line"):
        rates(domain="sex == 'F'")
    national, own = rates(by="sex"), rates(by="sex", median_of="group")
    assert_allclose(rates(domain="sex == 'F'", median_of="sample"), national[:1])
    assert_allclose(rates(domain="sex == 'F'", median_of="domain"), own[:1])
    assert own[0, 1] != pytest.approx(national[0, 1])


MEASURES = {
    "sd": lambda design, **options: sb.sd("income", design, **options),
    "correlation": lambda design, **options: sb.correlation(["income", "age"], design, **options),
    "gini": lambda design, **options: sb.inequality("income", design, **options),
    "gap": lambda design, **options: sb.poverty("income", design, "gap", relative=0.9, **options),
}


@pytest.mark.parametrize("name", MEASURES)
def test_replicates_and_calibration_enter_the_error(name, homes):
    """Calibrating to the squares and the poor's shortfalls leaves little of any such error."""
    estimate, frame = MEASURES[name], homes.frame
    plain = estimate(homes).summary()["design_se"][0]
    assert estimate(homes.with_replicates("jkn")).summary()["design_se"][0] == pytest.approx(
        plain, 0.1
    )
    known = {"a": "income", "b": "income^2", "c": "log(income)", "d": "income * age", "e": "age"}
    median = sb.quantile("income", homes).summary()["estimate"][0]
    known |= {"f": f"maximum(0.9 * {median} - income, 0)", "h": f"1 * (income <= {median})"}
    known |= {"one": "1 + 0 * age"}
    design = homes.assign(**known)
    totals = {column: design.frame[column] @ frame["w"] for column in known}
    assert estimate(design.calibrate(totals, "linear")).summary()["design_se"][0] < plain / 2


@pytest.mark.parametrize("name", MEASURES)
def test_plausible_values_are_pooled_by_rubins_rules(name, homes, households):
    rng, estimate = np.random.default_rng(1), MEASURES[name]
    values = {
        f"pv{k}": households["income"] * rng.lognormal(0, 0.3, len(households)) for k in "123"
    }
    design = homes.assign(**values)
    each = [estimate(design.assign(income=column), by="sex").summary() for column in values]
    estimates, errors = (np.array([x[key] for x in each]) for key in ("estimate", "design_se"))
    pooled = estimate(design, by="sex", plausible_values={"income": list(values)}).summary()
    assert_allclose(pooled["estimate"], estimates.mean(axis=0))
    variance = np.mean(errors**2, axis=0) + 4 / 3 * estimates.var(axis=0, ddof=1)
    assert_allclose(pooled["design_se"] ** 2, variance)


@pytest.mark.parametrize("name", MEASURES)
def test_every_row_is_used_or_counted_and_an_empty_group_says_so(name, homes):
    design = homes.assign(income="where(stratum > 0, income, None)")
    found, lost = MEASURES[name](design, by="stratum"), np.sum(homes.frame["stratum"] == 0)
    table = found.summary()
    assert table["n"].sum() == len(homes.frame) - lost
    assert any(f": {lost} of {len(homes.frame)} rows" in note for note in found.notes)
    assert table["note"][0] == "not estimable: it has no rows"
    assert "not estimable" in repr(found).lower()


def test_what_cannot_be_estimated_has_a_note_and_no_false_interval(homes):
    same = sb.inequality("0.1 + 0 * age", homes, ["gini", "theil", "quintile_share"]).summary()
    assert same["estimate"].tolist() == [0, 0, 1]
    assert same["lower"].isna().all()
    mostly_zero = sb.inequality("income * (age > 60)", homes, ["gini", "palma"]).summary()
    assert mostly_zero["note"][1] == "not estimable: the poorest 40% have no positive total"
    assert mostly_zero["lower"].notna().tolist() == [True, False]
    assert "mean is not positive" in sb.inequality("-income", homes).summary()["note"][0]
    debts = sb.inequality("income - 20", homes).summary().iloc[0]
    assert debts["lower"] < debts["estimate"] > 1
    pairs = sb.correlation(["age", "2 * age", "0 * age"], homes).summary()
    assert pairs["estimate"][0] == 1
    assert pairs["lower"].isna().all()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda d: sb.inequality("income", d, "ginni"), r"measures are 'gini', .*atkinson\(0.5\)"),
        (lambda d: sb.inequality("income", d, "atkinson"), r"form 'atkinson\(0.5\)'"),
        (lambda d: sb.inequality("income", d, "share(90, 100)"), "from 0 to 1"),
        (lambda d: sb.inequality("income", d, ["gini", "lorenz"]), "alone"),
        (lambda d: sb.inequality("visits", d, "atkinson(1)"), "domain 'visits > 0'"),
        (lambda d: sb.inequality("income - 20", d, "theil"), "is negative in"),
        (lambda d: sb.inequality("visits", d, "concentration"), "rank_by"),
        (lambda d: sb.inequality("visits", d, "concentration", rank_by="sex"), "low to high"),
        (lambda d: sb.inequality("sex", d), "numbers are needed"),
        (lambda d: sb.poverty("income", d), "Give one poverty line"),
        (lambda d: sb.poverty("income", d, relative=60), "such as 0.6"),
        (lambda d: sb.poverty("income", d, line=-1), "positive number"),
        (lambda d: sb.poverty("income", d, "line", line=5), "line that is estimated"),
        (lambda d: sb.correlation("income", d), "List 2 to 50"),
    ],
)
def test_refusals(ask, message, homes):
    with pytest.raises(sb.InputError, match=message):
        ask(homes)


@pytest.mark.parametrize("line", [{"relative": 0.55}, {"line": "1.1 * base"}])
def test_those_on_a_computed_line_are_not_poor(line):
    frame = pd.DataFrame({"y": [20, 55, 55, 100, 100, 100, 100, 200], "base": 50})
    found = sb.poverty("y", sb.Design(frame, None), **line).summary()
    assert found["estimate"].item() == 1 / 8


def test_a_heap_near_a_relative_line_is_noted():
    incomes = 20_400 * np.exp(0.7 * stats.norm.ppf((np.arange(3000) + 0.5) / 3000))
    for amounts, is_noted in [(incomes, False), (incomes.round(-3), True)]:
        found = sb.poverty("y", sb.Design(pd.DataFrame({"y": amounts}), None), relative=0.6)
        assert any("the rate jumps" in note for note in found.notes) == is_noted


def test_a_rate_of_heaped_incomes_covers():
    # Half are below 20,500, so each sample's median is 20,000 or 21,000, and its line jumps.
    rng, samples = np.random.default_rng(0), 100
    truth = stats.norm.cdf(np.log(12_500 / 20_550) / 0.6)  # those who report 12,000 or less
    covered = 0
    for _ in range(samples):
        frame = pd.DataFrame({"y": rng.lognormal(np.log(20_550), 0.6, 4000).round(-3)})
        row = sb.poverty("y", sb.Design(frame, None), relative=0.6).summary().iloc[0]
        covered += row["lower"] <= truth <= row["upper"]
    assert covered >= stats.binom.ppf(0.001, samples, 0.95)


def test_one_more_row_in_a_heap_moves_a_rates_error_a_little():
    incomes = 20_400 * np.exp(0.6 * stats.norm.ppf((np.arange(3000) + 0.5) / 3000))
    nearest, errors = np.argsort(abs(incomes - 12_240)), []
    for row in nearest[:30]:
        incomes[row] = 12_250
        found = sb.poverty("y", sb.Design(pd.DataFrame({"y": incomes}), None), relative=0.6)
        errors.append(found.summary()["design_se"].item())
    assert errors[-1] > 1.5 * errors[0]
    assert np.abs(np.diff(np.log(errors))).max() < 0.15
