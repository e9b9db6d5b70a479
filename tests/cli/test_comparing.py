"""The command's comparisons, mediation and measures of performance are those of the library."""

import numpy as np
import pytest

import svybayes as sb

OUTCOME = "ill ~ older * y + group"


@pytest.fixture(scope="module")
def cohort(people):
    time = np.random.default_rng(5).exponential(np.exp(-0.2 * people["y"] + 2)).round(3) + 0.01
    return people.assign(older=(people["age"] > 50) * 1, time=time, b=(people["y"] > 5) * 1)


@pytest.fixture(scope="module")
def design(cohort):
    return sb.Design(cohort, "w", "stratum", "psu")


def agree(table, expected):
    for column in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(table[column], expected[column], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "ask"),
    [
        (["--performance"], lambda fit: fit.performance()),
        (
            ["--attributable-fraction", "older=0", "--by", "group"],
            lambda fit: fit.attributable_fraction({"older": 0}, "group"),
        ),
        (
            ["--attributable-fraction", "older=0", "--attributable-fraction", "group=a"],
            lambda fit: fit.attributable_fraction({"older": 0, "group": "a"}),
        ),
        (
            ["--standardised-means", "--by", "group", "--contrast", "b - a"],
            lambda fit: fit.margins("group").contrast("b - a"),
        ),
    ],
)
def test_answers_from_one_fit(fit_files, cohort, design, options, ask):
    options = ["--family", "bernoulli", *options]
    table = fit_files(cohort, *options, formula=OUTCOME).table
    agree(table, ask(sb.fit(OUTCOME, design, family="bernoulli")))
    assert fit_files(cohort, *options, formula=OUTCOME, form="table").status == 0


def test_variance_inflation(fit_files, cohort):
    table = fit_files(cohort, "--vif", formula="ill ~ age + y").table
    covariance = np.cov(cohort[["age", "y"]].T, aweights=cohort["w"])
    share = covariance[0, 1] ** 2 / (covariance[0, 0] * covariance[1, 1])
    assert table["vif"].tolist() == pytest.approx([1 / (1 - share)] * 2)
    assert "se_factor" in fit_files(cohort, "--vif", formula="ill ~ age + y", form="table").out


@pytest.mark.parametrize(("mediator", "family"), [("y", "gaussian"), ("b", "bernoulli")])
def test_mediation_uses_the_outcomes_rows(fit_files, cohort, mediator, family):
    gaps = cohort.assign(ill=cohort["ill"].mask(cohort["id"] % 9 == 0))
    outcome, of_mediator = f"ill ~ age + {mediator}", f"{mediator} ~ age"
    options = ["--family", "bernoulli", "--mediation", "age=40,60", "--mediator", of_mediator]
    options += ["--mediator-family", family, "--ratios"]
    known = sb.Design(gaps, "w", "stratum", "psu").subset("not is.na(ill)")
    fits = sb.fit(of_mediator, known, family=family), sb.fit(outcome, known, family="bernoulli")
    expected = sb.mediation(*fits, {"age": (40, 60)}, ratio=True).summary()
    agree(fit_files(gaps, *options, formula=outcome).table, expected)
    assert "share_mediated" in fit_files(gaps, *options, formula=outcome, form="table").out


def test_two_models(fit_files, cohort, design):
    options = ["--formula", "y ~ older + age", "--contrast", "crude.older - full.older"]
    names = ["--name", "crude", "--name", "full"]
    fits = {"crude": sb.fit("y ~ older", design), "full": sb.fit("y ~ older + age", design)}
    table = fit_files(cohort, *options, *names, formula="y ~ older").table
    agree(table, sb.together(fits).contrast("crude.older - full.older"))
    assert "a --name of one word" in fit_files(cohort, *options, formula="y ~ older").err


def test_survival(fit_files, cohort, design):
    formula = "Surv(time, ill) ~ older + group"
    fit = sb.fit(formula, design, family="cox")

    def table(*options):
        return fit_files(cohort, "--family", "cox", "--times", "2", *options, formula=formula).table

    agree(table("--attributable-fraction", "older=0"), fit.attributable_fraction({"older": 0}, [2]))
    agree(
        table("--survival", "--by", "group", "--contrast", "b - a"),
        fit.margins([2], "group").contrast("b - a"),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--attributable-fraction", "age"], "with its value when it is absent"),
        (["--attributable-fraction", "aeg=40"], "age"),
        (["--attributable-fraction", "age=old"], "'old' is not one"),
        (["--mediation", "age"], "needs the mediator's formula"),
        (["--mediator", "y ~ age"], "--mediator goes with --mediation"),
        (["--vif", "--performance"], "one table at a time"),
    ],
)
def test_refusals(fit_files, cohort, options, message):
    done = fit_files(cohort, *options)
    assert (done.status, done.out) == (1, "")
    assert message in done.err
