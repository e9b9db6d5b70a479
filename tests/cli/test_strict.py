"""No option is passed over in silence."""

import shlex

import pytest

FIT = "fit {file} --weights w --formula 'y ~ age + group' "
DESCRIBE = "describe {file} --weights w "
MEAN = DESCRIBE + "--mean y "
MARGINS = FIT + "--standardised-means --by group "


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FIT + "--strata stratum --strata group", "--strata is given 2 times"),
        (FIT + "--curve ''", "--curve is empty"),
        (MEAN + "--by group --by ''", "--by is empty"),
        (MARGINS + "--contrast 'a - b' --times 5", "--times goes with --survival"),
        (MARGINS + "--joint-test group --times 5", "--times goes with --survival"),
        (FIT + "--imputations 20", "--imputations goes with --impute"),
        (FIT + "--sweeps 80", "--sweeps goes with --impute"),
        (FIT + "--effects --effect age", "not both"),
        (FIT + "--common-rows", "--common-rows goes with several"),
        (FIT + "--joint-test group --level 0.9", "this table has none"),
        (FIT + "--weighting double", "--weighting goes with"),
        (FIT + "--prior 'age=normal(0, 1)' --prior 'age=normal(0, 2)'", "twice for age"),
        (FIT + "--model-table --label age=Age --label age=Years", "twice for age"),
        (FIT + "--model-table --label agee=Age", "--label names 'agee'"),
        (FIT + "--impute y --asked 'y=age > 30' --asked 'y=age > 40'", "twice for y"),
        (FIT + "--files-are imputations", "goes with several files"),
        (FIT + "--imputation id --files-are cycles", "splits one file"),
        (FIT + "--positions bytes", "--positions goes with --layout"),
        (FIT + "--calibrate age=1e6 --rescale", "--rescale goes with --bounds"),
        (FIT + "--replicates r --lonely-psu adjust", "--lonely-psu does not go"),
        (FIT + "--make-replicates jk1 --replicate-count 50", "count"),
        (FIT + "--nonresponse 'ill ~ age' --classes group", "classes"),
        (FIT + "--second-phase ill --phase-strata group --phase-chance w", "chance"),
        (FIT + "--quantile 0.3", "quantile"),
        (FIT + "--link log", "link"),
        (MEAN + "--digits 1", "--save or --out"),
        (MEAN + "--by group --across group", "--save or --out"),
        (MEAN + "--standardise group=a:1,b:1,c:1 --standardise group=a:1,b:2,c:1", "twice"),
        (DESCRIBE + "--table-one age --moe", "--moe goes with estimates"),
        (DESCRIBE + "--table-one age --level 0.9", "--level goes with estimates"),
        (DESCRIBE + "--table-one age --median age --interval replicated", "not for the medians"),
        (DESCRIBE + "--poverty w --line 99 --measure gap --nchs", "--nchs judges proportions"),
        (DESCRIBE + "--poverty w --line 99 --median-of sample", "median"),
        (DESCRIBE + "--survival 'Surv(age, ill)' --plausible-values 'v=y|w'", "does not go"),
        ("weights {file} --weights w --plausible-values 'v=y|w'", "changes no weight"),
        ("areas {file} --formula 'y ~ age' --parameters --benchmark", "move the areas"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(run, people, tmp_path, command, message):
    people.to_csv(file := tmp_path / "people.csv", index=False)
    outcome = run(*(word.format(file=file) for word in shlex.split(command)))
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_digits_reach_table_one(run, people, tmp_path):
    people.to_csv(file := tmp_path / "people.csv", index=False)
    printed = run("describe", file, "--no-weights", "--table-one", "age", "--digits", 4).out
    assert f"{people['age'].mean():.4f}" in printed


def test_cores_hold_for_the_models_that_an_answer_fits(fit_files, people, monkeypatch):
    monkeypatch.setattr("svybayes.engine.threads._LEAST_ROWS", 0)
    monkeypatch.setattr("svybayes.engine.threads.ThreadPoolExecutor", None)  # so none can start
    gaps = people.assign(y=people["y"].mask(people["id"] % 7 == 0))
    options = "--impute", "y", "--imputations", 2, "--subgroups", "group", "--term", "age"
    assert len(fit_files(gaps, *options, "--cores", 1).table) == 4


@pytest.mark.parametrize("question", [["--performance"], ["--attributable-fraction", "age=20"]])
def test_against_reaches_performance_and_fractions(fit_files, people, question):
    options = "--family", "bernoulli", "--against", 0.5, *question
    (row,) = fit_files(people, *options, formula="ill ~ age").table.to_dict("records")
    assert row["lower"] > 0.5
    assert row["probability"] > 0.975


def test_a_datum_that_the_program_does_not_read_is_refused(run, people, tmp_path):
    people.to_csv(file := tmp_path / "people.csv", index=False)
    (program := tmp_path / "a.stan").write_text("data { int N; int K; vector[N] weights; }")
    data = "--data", "K=ncol(X)", "--data", "X=~ age", "--data", "scale=2"
    outcome = run("fit", file, "--weights", "w", "--stan", program, *data)
    assert "--data gives scale, which a.stan does not read" in outcome.err
